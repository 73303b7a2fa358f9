"""Tables for people: the terminal, Markdown and LaTeX. Users' names stay text in each."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from mdlbench.adapters.diagnostics import MOST_R_HAT
from mdlbench.atomic import replacing

_COLUMNS_SHOWN = 40
UNMIXED = "‡"
_FOOTNOTE = f"{UNMIXED} From chains that did not mix (R-hat above {MOST_R_HAT}) in some repeats."


def number(value: float, decimals: int = 3) -> str:
    if pd.isna(value):
        return ""
    return f"{value:.{decimals}f}" if abs(value) < 1e6 else f"{value:.3g}"


def duration(seconds: float) -> str:
    if pd.isna(seconds):
        return ""
    return f"{seconds:.2f} s" if seconds >= 0.9995 else f"{seconds * 1e3:.3g} ms"


def marked(texts: pd.Series, unmixed: pd.Series) -> pd.Series:
    """With a mark on each text that rests on chains that did not mix."""
    return texts.where(~(unmixed > 0), texts.astype(str) + f" {UNMIXED}")


def footnote(table: pd.DataFrame) -> str:
    return _FOOTNOTE if table.map(lambda cell: UNMIXED in str(cell)).any(axis=None) else ""


def readable(frame: pd.DataFrame, decimals: int = 3) -> pd.DataFrame:
    """Every cell as text."""
    return frame.map(lambda cell: number(cell, decimals) if isinstance(cell, float) else str(cell))


def short_number(value: float) -> str:
    return "" if np.isnan(value) else f"{value:.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.4g}"


def in_short(frame: pd.DataFrame) -> pd.DataFrame:
    """The first columns as text, with numbers of any size to four digits."""
    cells = frame.iloc[:, :_COLUMNS_SHOWN].astype(object)
    return cells.map(lambda cell: short_number(cell) if isinstance(cell, float) else str(cell))


def error_table(summary: pd.DataFrame) -> pd.DataFrame:
    spread = summary["test_nll_se"].map(lambda error: f" ± {number(error)}" if pd.notna(error) else "")
    table = summary[["dataset", "n_train", "model", "layers", "repeats", "failed"]].assign(
        **{
            "model": marked(summary["model"], summary["unmixed"]),
            "test error ± s.e.": summary["test_nll"].map(number) + spread + np.where(summary["failed"] > 0, " †", ""),
            "median": summary["test_nll_median"],
            "train error": summary["train_nll"],
            "time a fit": summary["fit_seconds"].map(duration),
        }
    )
    for name, column in {"ARI": "ari", "ARI layer 2": "ari_groups", "floor": "floor_nll"}.items():
        if summary[column].notna().any():
            table[name] = summary[column]
    return readable(table)


def inference_table(summary: pd.DataFrame) -> pd.DataFrame:
    def among_fits(counts: pd.Series) -> pd.Series:
        return counts.map(lambda count: number(count, 0)) + (" of " + fits.astype(str)).where(counts.notna(), "")

    fits = summary["repeats"] - summary["failed"]
    columns = {
        "model": marked(summary["entry"], summary["unmixed"]),
        "largest r_hat": summary["r_hat"],
        "least ess": summary["ess"].map(lambda size: number(size, 0)),
        "divergences": summary["divergences"].map(lambda count: number(count, 0)),
        "mixed in": among_fits((fits - summary["unmixed"]).where(summary["r_hat"].notna())),
        "ELBO levelled off in": among_fits(fits * summary["elbo_levelled"]),
    }
    return readable(summary[["dataset", "n_train"]].assign(**columns))


def _interval(comparisons: pd.DataFrame, name: str) -> list[str]:
    ends = zip(comparisons[name], comparisons[f"{name}_low"], comparisons[f"{name}_high"], strict=True)
    return [number(mid) + (f" [{number(low)}, {number(high)}]" if pd.notna(low) else "") for mid, low, high in ends]


def comparison_table(comparisons: pd.DataFrame) -> pd.DataFrame:
    table = comparisons[["dataset", "n_train", "entry", "reference", "splits"]].rename(columns={"entry": "model"})
    table["model"] = marked(table["model"], comparisons["unmixed"])
    table["reference"] = marked(table["reference"], comparisons["reference_unmixed"])
    table["difference [95%]"] = _interval(comparisons, "difference")
    table["ratio [95%]"] = _interval(comparisons, "ratio")
    table["corrected p"] = [
        "" if pd.isna(p) else "< 0.001" if p < 1e-3 else f"{p:.3f}" for p in comparisons["p_corrected"]
    ]
    return readable(table)


def text_columns(table: pd.DataFrame) -> list[bool]:
    """Which columns hold words, and so align left."""
    return [bool(values.str.match(r"[^\d<†\-−]").any()) for _, values in table.items()]


def _laid_out(table: pd.DataFrame, style: str) -> str:
    alignment = ["left" if words else "right" for words in text_columns(table)]
    return table.to_markdown(index=False, tablefmt=style, disable_numparse=True, colalign=alignment)


def for_terminal(table: pd.DataFrame) -> str:
    return f"{_laid_out(table, 'simple')}\n{footnote(table)}".rstrip()


def for_markdown(table: pd.DataFrame) -> str:
    def escape(text: str) -> str:
        return re.sub(r"([\\`*|$&~]|<(?! )|\](?=[(\[])|(?<![^\W_])_)", r"\\\1", " ".join(text.split()))

    return f"{_laid_out(table.map(escape).rename(columns=escape), 'pipe')}\n\n{footnote(table)}".rstrip()


def for_latex(table: pd.DataFrame) -> str:
    alignment = "".join("l" if words else "r" for words in text_columns(table))
    latex = table.to_latex(index=False, escape=True, column_format=alignment)
    latex += f"\n{footnote(table)}".rstrip()
    # pandas leaves these, which the default font encoding would print as other signs.
    signs = {
        "±": r"$\pm$",
        "†": r"$\dagger$",
        UNMIXED: r"$\ddagger$",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
    return latex.translate(str.maketrans(signs))


def write_for_papers(table: pd.DataFrame, stem: Path) -> None:
    for suffix, render in ((".md", for_markdown), (".tex", for_latex)):
        with replacing(stem.with_suffix(suffix)) as temporary:
            temporary.write_text(render(table).rstrip() + "\n", encoding="utf-8")
