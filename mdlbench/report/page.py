"""Sections of a report, and the self-contained page that shows them."""

import base64
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path

import pandas as pd
from jinja2 import Environment

from mdlbench.atomic import replacing
from mdlbench.report.tables import text_columns


@dataclass
class Section:
    title: str
    text: str
    figures: list[Path] = field(default_factory=list)
    table: pd.DataFrame | None = None  # of text
    bold: pd.DataFrame | None = None  # for each of its cells
    floats: list[str] = field(default_factory=list)  # the table in LaTeX, with its caption
    points: list[str] = field(default_factory=list)  # a list, below the text
    cautions: list[str] = field(default_factory=list)  # paragraphs that stand out


def _embedded(path: Path) -> str:
    return "data:image/png;base64," + base64.b64encode(path.read_bytes()).decode()


def write_page(out: Path, title: str, sections: list[Section], notes: list[str]) -> None:
    """`notes` close the page, in monospace: commands and versions."""
    source = (files("mdlbench.report") / "page.html.jinja").read_text(encoding="utf-8")
    template = Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True).from_string(source)
    html = template.render(title=title, sections=sections, notes=notes, embedded=_embedded, words=text_columns)
    with replacing(out / "report.html") as temporary:
        temporary.write_text(html, encoding="utf-8")
