"""The tables for a paper: datasets by models, and one model's wins, ties and losses."""

import math
from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd

from mdlbench.report import latex, tables
from mdlbench.report.evidence import Evidence
from mdlbench.report.page import Section
from mdlbench.report.spreadsheets import write_csv
from mdlbench.report.statistics import TASK

_MOST_MODELS, _MOST_ROWS = 7, 40  # in one float
_TESTS = {
    "overlapping": "Nadeau and Bengio's corrected t-test where one table is split again and again",
    "fresh": "a paired t-test where each repeat draws new data",
    "fixed": "a paired t-test where the test rows are fixed, so that only the training varies",
    None: "an uncorrected paired t-test where the kind of split was not recorded",
}


def _how_tested(summary: pd.DataFrame) -> str:
    kinds = {notes.get("splits") for notes in summary["notes"]}
    tests = ", and by ".join(text for kind, text in _TESTS.items() if kind in kinds)
    alone = " With a single repeat, any difference counts." * bool((summary["shown_count"] == 1).any())
    failed = " A model that failed more often also takes a sign test." * bool(summary["failed"].any())
    return f"at the 5% level, on common splits, by {tests}.{alone}{failed}"


def _section(
    evidence: Evidence, title: str, name: str, caption: str, table: pd.DataFrame, bold: pd.DataFrame, keys: int
) -> Section:
    """Write it as Markdown, and as floats that each repeat the first `keys` columns."""
    section = Section(title, f"{caption} {tables.footnote(table)}".rstrip(), table=table, bold=bold)
    rows, columns = np.arange(len(table)), np.arange(keys, table.shape[1])
    blocks = (
        np.array_split(own, math.ceil(len(own) / most)) for own, most in ((rows, _MOST_ROWS), (columns, _MOST_MODELS))
    )
    for part, (some, models) in enumerate(product(*blocks)):
        where = some, [*range(keys), *models]
        cells = table.iloc[where].replace(r"^-(?=[\d.]+( ±| †| ‡|$))", "−", regex=True)
        body = latex.tabular(cells, tables.text_columns(cells), bold.iloc[where])
        text, label = (f"{title}, continued.", f"{name}-{part + 1}") if part else (section.text, name)
        section.floats.append(latex.captioned(body, text, label))
    tables.write_text(evidence.out / f"{name}.tex", "\n\n".join(section.floats))
    tables.write_text(evidence.out / f"{name}.md", tables.for_markdown(table, caption, bold))
    return section


def _decimals(means: pd.Series) -> int:
    size = means.abs().median()
    return 1 if size >= 100 else min(2 - math.floor(math.log10(size)), 8) if 0 < size < 0.1 else 3


def wide_table(evidence: Evidence) -> Iterator[Section]:
    summary, shown = evidence.summary, evidence.shown
    if summary["shown_mean"].isna().all():
        return
    decimals = summary.groupby(TASK)["shown_mean"].transform(_decimals).astype(int)
    texts = map(tables.mean_and_error, summary["shown_mean"], summary["shown_se"], summary["failed"], decimals)
    cells = summary.assign(text=tables.marked(pd.Series(list(texts), summary.index), summary["unmixed"]))
    models = cells.sort_values(["place", "entry"]).drop_duplicates("entry").set_index("entry")["display_name"]
    text, bold = (cells.pivot(index=TASK, columns="entry", values=own)[models.index] for own in ("text", "near_best"))
    tasks = cells.drop_duplicates(TASK).set_index(TASK).loc[text.index, "dataset_display_name"].reset_index()
    rows = np.column_stack([tasks["dataset_display_name"], tasks["n_train"].astype(str), text.fillna("")])
    table = pd.DataFrame(rows, columns=["Dataset", "Training rows", *models])
    bold = pd.DataFrame(np.pad(bold.eq(True).to_numpy(), ((0, 0), (2, 0))))
    counts = sorted(set(summary["shown_count"]) - {0})
    repeats = f"{counts[0]:,}" + f" to {counts[-1]:,}" * (len(counts) > 1)
    title = shown.title[0].upper() + shown.title[1:]
    caption = (
        f"{title}; {shown.better} is better. Mean ± standard error over {repeats} repeats. Bold marks the best of a "
        f"row, and those that are not worse {_how_tested(summary)}"
    ) + " † Some fits failed: they are left out of the mean, and rank last in the test." * bool(summary["failed"].any())
    columns = {"shown_mean": "mean", "shown_se": "se", "shown_count": "repeats", "near_best": "bold"}
    values = summary[[*TASK, "model", "layers", "display_name", *columns, "failed", "unmixed"]].rename(columns=columns)
    write_csv(values, evidence.out / f"table_{shown.name}.csv")
    yield _section(evidence, title, f"table_{shown.name}", caption, table, bold, 2)


def wins(evidence: Evidence) -> Iterator[Section]:
    duels = evidence.comparisons
    if duels.empty or not (evidence.reference or duels["reference"].nunique() == 1):
        return
    outcomes = {"wins": duels["worse"] > 0, "ties": duels["worse"] == 0, "losses": duels["worse"] < 0}
    counts = duels.assign(**outcomes).groupby(["reference", "entry"], as_index=False)[list(outcomes)].sum()
    values = counts.rename(columns={"reference": "model", "entry": "against"})
    write_csv(values.assign(measure=evidence.shown.name), evidence.out / "wins.csv")
    names = evidence.names("display_name")
    table = tables.readable(values.assign(model=values["model"].map(names), against=values["against"].map(names)))
    caption = (
        f"Wins, ties and losses in {evidence.shown.title}, one for each dataset and training size. A tie is a "
        f"difference that is not significant {_how_tested(evidence.summary)}"
    )
    table = table.rename(columns=str.capitalize)
    yield _section(evidence, "Wins, ties and losses", "wins", caption, table, table.map(lambda cell: False), 2)
