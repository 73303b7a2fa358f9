"""A folder's stored results, reduced to what the sections of a report draw on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from mdlbench.bench import store
from mdlbench.report import statistics
from mdlbench.report.names import with_names
from mdlbench.report.page import Section
from mdlbench.report.quantities import Quantity
from mdlbench.report.spreadsheets import write_csv
from mdlbench.report.tables import footnote, marked, readable, write_for_papers


@dataclass(frozen=True)
class Evidence:
    out: Path
    shown: Quantity
    reference: str | None  # as the user named it
    summary: pd.DataFrame
    comparisons: pd.DataFrame

    @property
    def unmixed(self) -> pd.Series:
        """For each entry, in how many repeats of all tasks its chains did not mix."""
        return self.summary.groupby("entry")["unmixed"].sum()

    @property
    def labels(self) -> pd.Series:
        return self.summary.groupby("entry")["entry_label"].first()

    def names(self, column: str = "entry_label") -> dict[str, str]:
        """What to call each entry, with a mark if its chains ever failed to mix."""
        return marked(self.summary.groupby("entry")[column].first(), self.unmixed).to_dict()


def _comparable_tasks(out: Path, settings: pd.DataFrame) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """Each with its repeats. Models that give other columns a mass than the rest do have a task of their own."""
    for (dataset, _), task in settings.groupby(statistics.TASK):
        results = store.read_results(out, task[["setting"]])
        masses = results.reindex(columns=["mass_columns"]).groupby(results["setting"]).first()["mass_columns"]
        readings = task.groupby(task["setting"].map(masses).astype(object).fillna(""))
        for columns, own in readings:
            apart = columns if len(readings) > 1 else ""
            own = own.assign(kept_apart=apart, dataset=f"{dataset} mass={apart}".replace('"', "") if apart else dataset)
            yield own, results[results["setting"].isin(own["setting"])]


def gather(out: Path, settings: pd.DataFrame, reference: str | None, shown: Sequence[Quantity]) -> list[Evidence]:
    """For each quantity. Only one task's repeats are in memory at a time."""
    summaries, judged, comparisons = [], {own: [] for own in shown}, {own: [] for own in shown}  # type: ignore[var-annotated]
    added = list(store.added_measures(out))
    for task, results in _comparable_tasks(out, settings):
        results = statistics.with_times(task, results)
        summaries.append(summary := statistics.summarise(task, results, added))
        for quantity in shown:
            outcomes = statistics.Outcomes.of(summary, results, quantity.name, quantity.sign)
            judged[quantity].append(standing := statistics.standings(summary, outcomes))
            chosen = statistics.choose_reference(summary.join(standing), reference, "shown_rank")
            comparisons[quantity] += statistics.compare(summary, outcomes, chosen)
    summary = with_names(pd.concat(summaries))
    return [
        Evidence(
            out,
            own,
            reference,
            summary.join(pd.concat(judged[own])),
            statistics.with_corrected_p_values(comparisons[own]),
        )
        for own in shown
    ]


def with_table(
    section: Section, out: Path, name: str, values: pd.DataFrame, shown: pd.DataFrame | None = None
) -> Section:
    """Give a section its table, and write that as CSV, Markdown and LaTeX."""
    section.table = readable(values) if shown is None else shown
    write_csv(values, out / f"{name}.csv")
    write_for_papers(section.table, out / name, section.text)
    section.text = f"{section.text} {footnote(section.table)}".rstrip()
    return section
