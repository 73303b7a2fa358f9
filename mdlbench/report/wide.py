"""The tables for a paper: datasets by models, and one model's wins, ties and losses."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from mdlbench.report import tables
from mdlbench.report.evidence import Evidence
from mdlbench.report.floats import floats
from mdlbench.report.names import unsaid_settings
from mdlbench.report.page import Section
from mdlbench.report.spreadsheets import write_csv
from mdlbench.report.statistics import TASK

_TESTS = {
    "overlapping": "Nadeau and Bengio's corrected t-test where one table is split again and again",
    "fresh": "a paired t-test where each repeat draws new data",
    "fixed": "a paired t-test where the test rows are fixed, so that only the training varies",
    None: "an uncorrected paired t-test where the kind of split was not recorded",
}


def _how_tested(summary: pd.DataFrame) -> str:
    kinds = {notes.get("splits") for notes in summary["notes"]}
    tests = ", and by ".join(text for kind, text in _TESTS.items() if kind in kinds)
    text = f"at the 5% level, on common splits, by {tests}."
    if (summary["shown_count"] == 1).any():
        text += " With a single repeat, any difference counts."
    if summary["failed"].any():
        text += " A model that failed more often also takes a sign test."
    return text


def _section(
    evidence: Evidence, title: str, name: str, caption: str, table: pd.DataFrame, bold: pd.DataFrame | None = None
) -> Section:
    """Write a table, whose first two columns name its rows, as Markdown and as LaTeX floats."""
    caption = f"{caption} {unsaid_settings(evidence.summary)}".rstrip()
    section = Section(title, f"{caption} {tables.footnote(table)}".rstrip(), table=table, bold=bold)
    section.floats = floats(title, name, section.text, table, bold)
    tables.write_text(evidence.out / f"{name}.tex", "\n\n".join(section.floats))
    tables.write_text(evidence.out / f"{name}.md", tables.for_markdown(table, caption, bold))
    return section


def _decimals(means: pd.Series) -> int:
    """Return three decimals, but one for large means, and enough for three digits of small ones."""
    size = means.abs().median()
    if size >= 100:
        return 1
    if 0 < size < 0.1:
        return min(2 - math.floor(math.log10(size)), 8)
    return 3


def _tasks_by_models(summary: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the table's text, and which of its cells are bold. Its first two columns name the task."""
    decimals = summary.groupby(TASK)["shown_mean"].transform(_decimals).astype(int)
    texts = map(tables.mean_and_error, summary["shown_mean"], summary["shown_se"], summary["failed"], decimals)
    cells = summary.assign(text=tables.marked(pd.Series(list(texts), summary.index), summary["unmixed"]))
    models = cells.sort_values(["place", "entry"]).drop_duplicates("entry").set_index("entry")["display_name"]
    text = cells.pivot(index=TASK, columns="entry", values="text")[models.index]
    near_best = cells.pivot(index=TASK, columns="entry", values="near_best")[models.index]
    tasks = cells.drop_duplicates(TASK).set_index(TASK).loc[text.index, "dataset_display_name"].reset_index()
    rows = np.column_stack([tasks["dataset_display_name"], tasks["n_train"].astype(str), text.fillna("")])
    table = pd.DataFrame(rows, columns=["Dataset", "Training rows", *models])
    bold = np.pad(near_best.eq(True).to_numpy(), ((0, 0), (2, 0)))
    return table, pd.DataFrame(bold)


def wide_table(evidence: Evidence) -> Iterator[Section]:
    summary, shown = evidence.summary, evidence.shown
    if summary["shown_mean"].isna().all():
        return
    table, bold = _tasks_by_models(summary)
    counts = sorted(set(summary["shown_count"]) - {0})
    repeats = f"{counts[0]:,} to {counts[-1]:,}" if len(counts) > 1 else f"{counts[0]:,}"
    title = shown.title[0].upper() + shown.title[1:]
    caption = (
        f"{title}; {shown.better} is better. Mean ± standard error over {repeats} repeats. Bold marks the best of a "
        f"row, and those that are not worse {_how_tested(summary)}"
    )
    if summary["failed"].any():
        caption += " † Some fits failed: they are left out of the mean, and rank last in the test."
    columns = {"shown_mean": "mean", "shown_se": "se", "shown_count": "repeats", "near_best": "bold"}
    values = summary[[*TASK, "model", "layers", "display_name", *columns, "failed", "unmixed"]].rename(columns=columns)
    write_csv(values, evidence.out / f"table_{shown.name}.csv")
    yield _section(evidence, title, f"table_{shown.name}", caption, table, bold)


def wins(evidence: Evidence) -> Iterator[Section]:
    pairs = evidence.comparisons
    if pairs.empty or not (evidence.reference or pairs["reference"].nunique() == 1):
        return
    outcomes = {"wins": pairs["worse"] > 0, "ties": pairs["worse"] == 0, "losses": pairs["worse"] < 0}
    counts = pairs.assign(**outcomes).groupby(["reference", "entry"], as_index=False)[list(outcomes)].sum()
    values = counts.rename(columns={"reference": "model", "entry": "against"})
    write_csv(values.assign(measure=evidence.shown.name), evidence.out / "wins.csv")
    names = evidence.names
    table = tables.readable(values.assign(model=values["model"].map(names), against=values["against"].map(names)))
    caption = (
        f"Wins, ties and losses in {evidence.shown.title}, one for each dataset and training size. A tie is a "
        f"difference that is not significant {_how_tested(evidence.summary)}"
    )
    table = table.rename(columns=str.capitalize)
    yield _section(evidence, "Wins, ties and losses", "wins", caption, table)
