"""Tables of text as LaTeX that needs only booktabs. Users' names stay text."""

import re
import textwrap
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

# pandas' `escape="latex"` covers only the first two lines. It also cannot be applied to a caption.
_ESCAPES = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {"\\": r"\textbackslash ", "~": r"\textasciitilde ", "^": r"\textasciicircum "}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}  # the default font has other signs there
    | {"±": r"$\pm$", "†": r"$\dagger$", "‡": r"$\ddagger$", "×": r"$\times$", "−": "$-$"}
)
_HEADER_WIDTH = 16
_BOLD = "textbf:--rwrap;"  # how Styler spells \textbf{cell}
_DOCUMENT = r"""\documentclass{article}
\usepackage[T1]{fontenc}
\usepackage[margin=2cm]{geometry}
\usepackage{booktabs,graphicx}
\begin{document}
%s
\end{document}"""


def escape(text: object) -> str:
    """Return LaTeX that prints the text as it is, on one line."""
    return " ".join(str(text).split()).translate(_ESCAPES)


def _escape_first_cell(text: object) -> str:
    """LaTeX would read a row's leading `[`, `*` or `(` as an option of the line above, so `{}` goes before it."""
    return re.sub(r"^[\[*(]", r"{}\g<0>", escape(text))


def _header_lines(text: object) -> list[str]:
    return textwrap.wrap(str(text), _HEADER_WIDTH, break_long_words=False, break_on_hyphens=False) or [""]


def _header(text: object, is_words: bool) -> str:
    """A long header takes several lines, or it would widen its column."""
    lines = list(map(_escape_first_cell, _header_lines(text)))
    if len(lines) == 1:
        return lines[0]
    return r"\begin{tabular}[b]{@{}%s@{}}%s\end{tabular}" % ("l" if is_words else "r", r"\\".join(lines))  # noqa: UP031


def width(header: object, cells: Iterable[object]) -> int:
    """Of a column, in characters."""
    return max(len(str(text)) for text in (*_header_lines(header), *cells))


def tabular(table: pd.DataFrame, is_words: Sequence[bool], bold: pd.DataFrame | None = None) -> str:
    """Return a `tabular` environment. Columns of words align left, and the others right."""
    headers = [_header(*each) for each in zip(table.columns, is_words, strict=True)]
    # Styler needs unique labels, and two models may share a display name. So it gets rows and columns by position.
    styler = pd.DataFrame(table.to_numpy()).style.hide(axis="index")
    styler.format_index(headers.__getitem__, axis="columns")
    styler.format(escape)
    styler.format(_escape_first_cell, subset=[0])
    if bold is not None:
        styler.apply(lambda _: np.where(bold, _BOLD, ""), axis=None)
    alignment = "".join("l" if words else "r" for words in is_words)
    with pd.option_context("styler.render.max_elements", table.size + 1):  # or Styler cuts a long table short
        return styler.to_latex(column_format=alignment, hrules=True).rstrip()


def captioned(body: str, caption: str, label: str) -> str:
    """Return a float that shrinks to the line's width if the document loads graphicx.

    Styler's floats cannot do that: they have no way to put a box around the `tabular`.
    """
    return "\n".join(
        [
            r"\begin{table*}",
            r"\centering\small\setlength{\tabcolsep}{4pt}",
            rf"\caption{{{escape(caption)}}}",
            rf"\label{{tab:{re.sub('[^A-Za-z0-9]', '-', label)}}}\smallskip",
            r"\providecommand{\resizebox}[3]{#3}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            body + "}",
            r"\end{table*}",
        ]
    )


def document(floats: Iterable[str]) -> str:
    """Return a whole document, with a page for each float."""
    return _DOCUMENT % "\n\\clearpage\n".join(floats)
