"""A folder's stored results, reduced to what the sections of a report draw on."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from mdlbench.bench import store
from mdlbench.plots import style
from mdlbench.report import statistics
from mdlbench.report.floats import floats
from mdlbench.report.names import in_display_names, unsaid_settings, with_names
from mdlbench.report.page import Section
from mdlbench.report.quantities import Quantity
from mdlbench.report.spreadsheets import write_csv
from mdlbench.report.tables import footnote, for_latex, for_markdown, marked, readable, write_text


@dataclass(frozen=True)
class Evidence:
    """The results in one measure. An *entry* is a model, with its shape if it was run with several."""

    out: Path
    shown: Quantity  # the measure
    reference: str | None  # as the user named it
    summary: pd.DataFrame  # a row for each setting, from `statistics.summarise` and `statistics.standings`
    comparisons: pd.DataFrame  # a row for each setting that was tested against its task's reference

    @property
    def unmixed(self) -> pd.Series:
        """For each entry, in how many repeats of all tasks its chains did not mix."""
        return self.summary.groupby("entry")["unmixed"].sum()

    @property
    def labels(self) -> pd.Series:
        return self.summary.groupby("entry")["entry_label"].first()

    @property
    def names(self) -> dict[str, str]:
        """What to call each entry in print, with a mark if its chains ever failed to mix."""
        return marked(self.summary.groupby("entry")["display_name"].first(), self.unmixed).to_dict()

    @cached_property
    def looks(self) -> dict[str, dict[str, Any]]:
        """Each entry's colour and marker, which are the same in every figure."""
        return style.looks(self.summary.groupby("entry")["model_name"].first().to_dict())

    def with_table(
        self, section: Section, name: str, values: pd.DataFrame, shown: pd.DataFrame | None = None
    ) -> Section:
        return with_table(section, self.out, name, values, shown, self.summary)

    def measured(self, titles: Mapping[str, str], required: str, keys: Sequence[str]) -> pd.DataFrame:
        """The model, these keys and the titled measures, for each setting that has the `required` one."""
        table = self.summary.reindex(columns=["entry_label", *keys, *titles]).dropna(subset=required)
        return table.rename(columns={"entry_label": "model", **titles})


def means_over_datasets(table: pd.DataFrame, titles: Mapping[str, str]) -> pd.DataFrame:
    """A line for each model of a table from `Evidence.measured`."""
    return table.groupby("model")[list(titles.values())].mean().reset_index().assign(dataset="mean")


def _comparable_tasks(out: Path, settings: pd.DataFrame) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """Yield the settings of each task, with their repeats.

    A mass cannot be compared with a density. So models that give a mass to other columns than the dataset's discrete
    ones are kept apart, in a task for each such set of columns.
    """
    for (dataset, _), task in settings.groupby(statistics.TASK):
        results = store.read_results(out, task[["setting"]])
        masses = results.reindex(columns=["mass_columns"]).groupby(results["setting"]).first()["mass_columns"]
        groups = task.groupby(task["setting"].map(masses).astype(object).fillna(""))
        for mass_columns, group in groups:
            kept_apart = mass_columns if len(groups) > 1 else ""
            label = f"{dataset} mass={kept_apart}".replace('"', "") if kept_apart else dataset
            group = group.assign(kept_apart=kept_apart, dataset=label)
            yield group, results[results["setting"].isin(group["setting"])]


def gather(out: Path, settings: pd.DataFrame, reference: str | None, shown: Sequence[Quantity]) -> list[Evidence]:
    """Return the evidence for each quantity. Only one task's repeats are in memory at a time."""
    summaries = []
    standings: dict[Quantity, list[pd.DataFrame]] = {quantity: [] for quantity in shown}
    comparisons: dict[Quantity, list[dict]] = {quantity: [] for quantity in shown}
    added = list(store.added_measures(out))
    for task, results in _comparable_tasks(out, settings):
        results = statistics.with_times(task, results)
        summary = statistics.summarise(task, results, added)
        summaries.append(summary)
        for quantity in shown:
            outcomes = statistics.Outcomes.of(summary, results, quantity.name, quantity.sign)
            standing = statistics.standings(summary, outcomes)
            standings[quantity].append(standing)
            chosen = statistics.choose_reference(summary.join(standing), reference, "shown_rank")
            comparisons[quantity] += statistics.compare(summary, outcomes, chosen)
    all_tasks = with_names(pd.concat(summaries))
    return [
        Evidence(
            out,
            quantity,
            reference,
            all_tasks.join(pd.concat(standings[quantity])),
            statistics.with_corrected_p_values(comparisons[quantity]),
        )
        for quantity in shown
    ]


def with_table(
    section: Section,
    out: Path,
    name: str,
    values: pd.DataFrame,
    shown: pd.DataFrame | None = None,
    settings: pd.DataFrame | None = None,
    is_float: bool = False,
) -> Section:
    """Give a section its table, and write that as CSV, Markdown and LaTeX.

    The LaTeX has the display names of the `settings` that the table is about. It is a bare tabular, or else floats
    that join the report's document.
    """
    section.table = for_print = readable(values) if shown is None else shown
    if settings is not None:
        section.text = f"{section.text} {unsaid_settings(settings)}".rstrip()
        for_print = in_display_names(section.table, settings)
    write_csv(values, out / f"{name}.csv")
    write_text(out / f"{name}.md", for_markdown(section.table, section.text))
    latex = for_latex(for_print, section.text)
    section.text = f"{section.text} {footnote(section.table)}".rstrip()
    if is_float:
        titled = for_print.rename(columns=lambda title: (title[:1].upper() + title[1:]).replace("_", " "))
        section.floats = floats(section.title, name, section.text, titled)
        latex = "\n\n".join(section.floats)
    write_text(out / f"{name}.tex", latex)
    return section
