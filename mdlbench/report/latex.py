"""Tables of text as LaTeX that needs only booktabs. Users' names stay text."""

import re
from collections.abc import Iterable, Sequence

import pandas as pd

_SIGNS = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {"\\": r"\textbackslash ", "~": r"\textasciitilde ", "^": r"\textasciicircum "}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}  # the default font has other signs there
    | {"±": r"$\pm$", "†": r"$\dagger$", "‡": r"$\ddagger$", "×": r"$\times$", "−": "$-$"}
)
_DOCUMENT = r"""\documentclass{article}
\usepackage[T1]{fontenc}
\usepackage[margin=2cm]{geometry}
\usepackage{booktabs,graphicx}
\begin{document}
%s
\end{document}"""


def escape(text: object) -> str:
    return " ".join(str(text).split()).translate(_SIGNS)


def _row(cells: Iterable[str]) -> str:
    return re.sub(r"^[\[*(]", r"{}\g<0>", " & ".join(cells)) + r" \\"  # or it is read as an option of the line above


def tabular(table: pd.DataFrame, is_words: Sequence[bool], bold: pd.DataFrame | None = None) -> str:
    cells = table.map(escape)
    if bold is not None:
        cells = cells.mask(bold.to_numpy(), cells.map(lambda cell: rf"\textbf{{{cell}}}").to_numpy())
    alignment = "".join("l" if words else "r" for words in is_words)
    head = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", _row(map(escape, table.columns)), r"\midrule"]
    return "\n".join([*head, *map(_row, cells.to_numpy()), r"\bottomrule", r"\end{tabular}"])


def captioned(body: str, caption: str, label: str) -> str:
    """A float that shrinks to the line's width if the document loads graphicx."""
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
    return _DOCUMENT % "\n\\clearpage\n".join(floats)
