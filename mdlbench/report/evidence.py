"""A folder's stored results, reduced to what the sections of a report draw on."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from mdlbench.bench import store
from mdlbench.report import statistics
from mdlbench.report.page import Section
from mdlbench.report.spreadsheets import write_csv
from mdlbench.report.tables import footnote, marked, readable, write_for_papers


@dataclass(frozen=True)
class Evidence:
    out: Path
    summary: pd.DataFrame
    comparisons: pd.DataFrame

    @property
    def unmixed(self) -> pd.Series:
        """For each entry, in how many repeats of all tasks its chains did not mix."""
        return self.summary.groupby("entry")["unmixed"].sum()

    @property
    def shown_entries(self) -> dict[str, str]:
        return marked(self.unmixed.index.to_series(), self.unmixed).to_dict()


def gather(out: Path, settings: pd.DataFrame, reference: str | None) -> Evidence:
    """Only one task's repeats are in memory at a time."""
    summaries, comparisons = [], []
    for _, task in settings.groupby(statistics.TASK):
        results = store.read_results(out, task[["setting"]])
        summary = statistics.summarise(task, results)
        errors = statistics.errors_by_split(summary, results)
        summaries.append(summary.join(statistics.adjusted_errors(errors).rename("adjusted_nll"), on="setting"))
        comparisons += statistics.compare(summary, errors, statistics.choose_reference(summary, reference))
    return Evidence(out, pd.concat(summaries, ignore_index=True), statistics.with_corrected_p_values(comparisons))


def with_table(
    section: Section, out: Path, name: str, values: pd.DataFrame, shown: pd.DataFrame | None = None
) -> Section:
    """Give a section its table, and write that as CSV, Markdown and LaTeX."""
    section.table = readable(values) if shown is None else shown
    section.text = f"{section.text} {footnote(section.table)}".rstrip()
    write_csv(values, out / f"{name}.csv")
    write_for_papers(section.table, out / name)
    return section
