"""One look for all figures, with one colour for each model."""

import math
import re
import textwrap
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any

import matplotlib as mpl
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mdlbench.atomic import replacing

_MOST_LINES = 10
_NO_GLYPH = "The figures' font lacks some characters of your text, and draws boxes. The tables show them."

# From the colour-blind safe palettes of Okabe and Ito, and of Paul Tol. No palette keeps twenty colours
# apart for every reader, so each figure also tells models by position, marker or label.
_MODEL_COLOURS = {
    "auton": "#000000",
    "softn": "#0072B2",
    "soft1": "#56B4E9",
    "hardn": "#D55E00",
    "hard1": "#E69F00",
    "dp": "#009E73",
    "dp_nuts": "#225522",
    "dp_sklearn": "#99DDCC",
    "gmm_paper": "#777777",
    "gmm": "#BBBBBB",
    "gmm_bic": "#CC79A7",
    "gmm_stacked": "#882255",
    "agglomerative": "#999933",
    "two_stage": "#DDCC77",
    "kde": "#332288",
    "clustern": "#CC3311",
    "student_t": "#EE3377",
    "pitman_yor": "#44AA99",
    "mfa": "#663333",
    "flow": "#AA4499",
}
_OTHER_COLOURS = ["#AA4499", "#44AA99", "#CC6677", "#6699CC", "#997700", "#663333"]
_MARKERS = "*osDd^v<PXph>8Hds^PX"
CELL_COLOURS = [*sns.color_palette("colorblind").as_hex(), "#332288", "#882255"]


def colour(model_name: str) -> str:
    return _MODEL_COLOURS.get(model_name, _OTHER_COLOURS[zlib.crc32(model_name.encode()) % len(_OTHER_COLOURS)])


def cell_colour(cell: int) -> str:
    return CELL_COLOURS[cell % len(CELL_COLOURS)]


def cluster_name(cluster: int) -> str:
    return "outliers" if cluster < 0 else f"cluster {cluster}"


def marker(model_name: str) -> str:
    return dict(zip(_MODEL_COLOURS, _MARKERS, strict=True)).get(model_name, "o")


def plain(text: object, longest: int = 60) -> str:
    """A user's text, short enough to fit, that Matplotlib will not read as a formula or hide from a legend."""
    text = str(text)
    text = text if len(text) <= longest else text[: longest // 2] + "…" + text[-longest // 2 :]
    return (" " if text.startswith("_") else "") + text.replace("$", r"\$")


def wrapped(text: object, width: int) -> str:
    """As `plain`, but on several lines instead of cut. Only a text that would fill the figure is shortened."""
    lines = textwrap.wrap(str(text), width, max_lines=_MOST_LINES, placeholder="…")
    return "\n".join(plain(line, width) for line in lines)


@contextmanager
def theme() -> Iterator[None]:
    with sns.axes_style("ticks"), sns.plotting_context("paper"), warnings.catch_warnings(record=True) as caught:
        extra: Any = {
            "axes.spines.top": False,
            "axes.spines.right": False,
            "legend.frameon": False,
            "pdf.fonttype": 42,
        }
        with mpl.rc_context({**extra, "font.sans-serif": ["DejaVu Sans"], "grid.color": "0.92"}):
            yield
    found = {re.sub("Glyph .*|.* natively.", _NO_GLYPH, str(own.message)): own.category for own in caught}
    for text, category in found.items():
        warnings.warn(text, category, stacklevel=3)


def panels(count: int, width: float, height: float, across: int = 3) -> tuple[Figure, list[Axes]]:
    """A figure with `count` panels of this size, in inches."""
    across = min(count, across)
    down = math.ceil(count / across)
    figure = Figure(figsize=(width * across, height * down), layout="constrained")
    return figure, [figure.add_subplot(down, across, i + 1) for i in range(count)]


def save(figure: Figure, folder: Path, name: str) -> Path:
    """Write PDF and PNG, and return the path of the PNG."""
    figure.draw_without_rendering()
    figure.set_layout_engine(None)  # or each format would lay the figure out twice more
    box = figure.get_tightbbox().padded(0.1)
    for kind, metadata in (("pdf", {"CreationDate": None}), ("png", {})):
        path = folder / "figures" / f"{name}.{kind}"
        # In memory first: on a full disk, the PDF writer hides the cause behind an error of its own.
        figure.savefig(content := BytesIO(), format=kind, dpi=130, bbox_inches=box, metadata=metadata)
        with replacing(path) as temporary:
            temporary.write_bytes(content.getvalue())
    return path
