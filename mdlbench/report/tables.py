"""Tables for people: the terminal, Markdown and LaTeX. Users' names stay text in each."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from mdlbench.adapters.diagnostics import MOST_R_HAT
from mdlbench.atomic import replacing
from mdlbench.report import latex
from mdlbench.report.quantities import USUAL

_COLUMNS_SHOWN = 40
UNMIXED = "‡"
_FOOTNOTE = f"{UNMIXED} From chains that did not mix (R-hat above {MOST_R_HAT}, or divergences) in some repeats."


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
    if np.isnan(value):
        return ""
    return f"{value:.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.4g}"


def in_short(frame: pd.DataFrame) -> pd.DataFrame:
    """The first columns as text, with numbers of any size to four digits."""
    cells = frame.iloc[:, :_COLUMNS_SHOWN].astype(object)
    return cells.map(lambda cell: short_number(cell) if isinstance(cell, float) else str(cell))


def mean_and_error(mean: float, error: float, failed: int, decimals: int = 3) -> str:
    text = number(mean, decimals)
    if pd.notna(error):
        text += f" ± {number(error, decimals)}"
    if failed > 0:
        text += " †"
    return text.strip()


def error_table(summary: pd.DataFrame, shown: str, added: Sequence[str]) -> pd.DataFrame:
    means = map(mean_and_error, summary["shown_mean"], summary["shown_se"], summary["failed"])
    columns = {
        "model": marked(summary["label"], summary["unmixed"]),
        f"{'test error' if shown == USUAL else shown} ± s.e.": list(means),
        **({"median": summary["test_nll_median"]} if shown == USUAL else {"test error": summary["test_nll"]}),
        "train error": summary["train_nll"],
        "time a fit": summary["fit_seconds"].map(duration),
        "with compiling": summary["seconds_with_compiling"].map(duration),
        "a lone fit": summary["lone_fit_seconds"].map(duration),
    }
    others = {"ari": "ARI", "ari_groups": "ARI layer 2", "floor_nll": "floor", **{name: name for name in added}}
    columns |= {title: summary[name] for name, title in others.items() if name != shown and summary[name].notna().any()}
    return readable(summary[["dataset", "n_train", "model", "layers", "repeats", "failed"]].assign(**columns))


def inference_table(summary: pd.DataFrame) -> pd.DataFrame:
    def among_fits(counts: pd.Series) -> pd.Series:
        return counts.map(lambda count: number(count, 0)) + (" of " + fits.astype(str)).where(counts.notna(), "")

    fits = summary["repeats"] - summary["failed"]
    columns = {
        "model": marked(summary["entry_label"], summary["unmixed"]),
        "largest r_hat": summary["r_hat"],
        "least ess": summary["ess"].map(lambda size: number(size, 0)),
        "divergences": summary["divergences"].map(lambda count: number(count, 0)),
        "mixed in": among_fits((fits - summary["unmixed"]).where(summary["r_hat"].notna())),
        "ELBO levelled off in": among_fits(fits * summary["elbo_levelled"]),
    }
    if summary["score_error"].notna().any():
        columns["error of a row's score"] = summary["score_error"]
    return readable(summary[["dataset", "n_train"]].assign(**columns))


def _interval(comparisons: pd.DataFrame, middle: str, name: str) -> list[str]:
    ends = zip(comparisons[middle], comparisons[f"{name}_low"], comparisons[f"{name}_high"], strict=True)
    return [number(mid) + (f" [{number(low)}, {number(high)}]" if pd.notna(low) else "") for mid, low, high in ends]


def p_value(p: float) -> str:
    if pd.isna(p):
        return ""
    return "< 0.001" if p < 1e-3 else f"{p:.3f}"


def failure_marks(comparisons: pd.DataFrame) -> pd.Series:
    """Return a dagger for each difference that leaves out failed repeats."""
    return (comparisons["failed"] + comparisons["reference_failed"] > 0).map({True: " †", False: ""})


def comparison_table(comparisons: pd.DataFrame, labels: pd.Series) -> pd.DataFrame:
    table = comparisons[["dataset", "n_train", "entry", "reference", "splits"]].rename(columns={"entry": "model"})
    table["model"] = marked(table["model"].map(labels), comparisons["unmixed"])
    table["reference"] = marked(table["reference"].map(labels), comparisons["reference_unmixed"])
    table["difference [95%]"] = _interval(comparisons, "difference", "difference") + failure_marks(comparisons)
    table["ratio [95%]"] = _interval(comparisons, "ratio", "ratio")
    table["corrected p"] = comparisons["p_corrected"].map(p_value)
    if (corrected := comparisons["nadeau_bengio_low"].notna()).any():
        table["Nadeau-Bengio [95%]"] = np.where(corrected, _interval(comparisons, "difference", "nadeau_bengio"), "")
        table["Nadeau-Bengio p"] = comparisons["nadeau_bengio_p"].map(p_value)
    return readable(table)


def text_columns(table: pd.DataFrame) -> list[bool]:
    """Which columns hold words, and so align left."""
    return [bool(values.str.match(r"(?!inf$)[^\d<†\-−]").any()) for _, values in table.items()]


def _laid_out(table: pd.DataFrame, style: str, is_words: list[bool]) -> str:
    alignment = ["left" if words else "right" for words in is_words]
    return table.to_markdown(index=False, tablefmt=style, disable_numparse=True, colalign=alignment)


def for_terminal(table: pd.DataFrame) -> str:
    return f"{_laid_out(table, 'simple', text_columns(table))}\n{footnote(table)}".rstrip()


def for_markdown(table: pd.DataFrame, caption: str = "", bold: pd.DataFrame | None = None) -> str:
    def escape(text: str) -> str:
        return re.sub(r"([\\`*|$&~]|<(?! )|\](?=[(\[])|(?<![^\W_])_)", r"\\\1", " ".join(text.split()))

    cells = table.map(escape).rename(columns=escape)
    cells = cells if bold is None else cells.mask(bold.to_numpy(), cells.map("**{}**".format).to_numpy())
    return f"{_laid_out(cells, 'pipe', text_columns(table))}\n\n{escape(f'{caption} {footnote(table)}')}".rstrip()


def for_latex(table: pd.DataFrame, caption: str = "") -> str:
    """A bare tabular, to go in the user's own float. So the caption is a comment."""
    return f"% {latex.escape(caption)}\n{latex.tabular(table, text_columns(table))}\n\n{latex.escape(footnote(table))}"


def write_text(path: Path, text: str) -> None:
    with replacing(path) as temporary:
        temporary.write_text(text.rstrip() + "\n", encoding="utf-8")
