"""From a folder's stored results to its tables, figures and page."""

import json
import shlex
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from mdlbench import __version__, progress, seals
from mdlbench.atomic import check_replaceable, protecting
from mdlbench.bench import configs, store
from mdlbench.errors import InputError, check_choice, check_format
from mdlbench.plots import style
from mdlbench.report import (
    ablation,
    clustering,
    curves,
    density,
    depth,
    latex,
    leaderboard,
    overview,
    paper,
    posteriors,
    questions,
    ranks,
    shapes,
    studies,
    tables,
    wide,
)
from mdlbench.report.evidence import Evidence, gather
from mdlbench.report.names import with_labels
from mdlbench.report.page import Section, write_page
from mdlbench.report.quantities import USUAL, known_quantities

View = Callable[[Evidence], Iterator[Section]]
VIEWS: dict[str, View] = {
    "figure5": paper.figure5,
    "figure6": paper.figure6,
    "shapes": shapes.shapes,
    "ablation": ablation.ablation,
    "leaderboard": leaderboard.leaderboard,
    "binary": density.binary,
    "imputation": density.imputation,
    "samples": density.samples,
    "questions": questions.held_out,
    "depth": depth.depth,
}
# The views of every report. Each gives no section where it has nothing to show.
_ALWAYS: tuple[View, ...] = (
    overview.errors,
    overview.kept_apart,
    overview.failures,
    overview.tuning,
    overview.inference,
    curves.learning_curves,
    wide.wins,
    ranks.mean_ranks,
    overview.comparisons,
    overview.networks,
)
_FORMAT = 1
# The titles of the sections whose tables are also printed.
_PRINTED = {"Waits", "Testing error", "Failures", "Inference", "Mean ranks", "Ablation", "Leaderboard", "Consistency"}
_PRINTED |= {"Speed", "Scaling", "Memory", "Clustering", "Means", "Tuning", "Wins, ties and losses"}
_PRINTED |= {"Binary benchmark", "Imputation", "Recovery", "Constants", "Leads", "Accuracy and time", "Diagnostics"}
# A report of only some results may not write these files. It deletes them first, lest those of the whole mislead.
_OPTIONAL = ("comparisons", "ranks", "wins", "inference", "figures/ranks", "figures/learning_curves")
_SUFFIXES = (".csv", ".md", ".tex", ".png", ".pdf")
_FILE_TARGETS = {"mdlbench.datasets.own.read_file": "file", "mdlbench.datasets.labelled.labelled_table": "labelled"}


def _read_notes(out: Path) -> dict[str, Any]:
    if not (path := out / "report.json").exists():
        return {"format": _FORMAT, "commands": [], "views": [], "reference": None}
    with seals.unsealed(path, "Delete it: the results stay, and running their commands again restores it") as content:
        notes = json.loads(content)
        check_format(notes["format"], _FORMAT, path)
        texts = notes["commands"] + notes["views"] + [notes["reference"] or ""]
        if not all(isinstance(text, str) for text in texts) or set(notes["views"]) - set(VIEWS):
            raise ValueError("these are not a report's notes")
        return notes


def note_command(out: Path, typed: list[str], views: list[str], reference: str | None, show: str | None = None) -> None:
    """Record what `build_report` cannot learn from the results: the commands, and the views asked for."""
    for view in views:
        check_choice("A view", view, VIEWS)
    notes = _read_notes(out)
    command = shlex.join(["python", "-m", "mdlbench", *(word for word in typed if not word.startswith("out="))])
    notes["commands"] = list(dict.fromkeys([*notes["commands"], command]))
    notes["views"] = list(dict.fromkeys([*notes["views"], *views]))
    notes["reference"] = reference or notes["reference"]
    notes["show"] = show or notes.get("show")
    seals.write_json(out / "report.json", notes)


def _picked(settings: pd.DataFrame, only: Mapping[str, list[str]]) -> pd.DataFrame:
    """Keep the datasets and models that `only` gives, by name or by label.

    The new column `place` is each model's position in that list, which orders the columns of the wide tables.
    """
    files = settings["config"].map(lambda config: _FILE_TARGETS.get(config["dataset_config"].get("_target_")))
    settings = settings.assign(place=0, dataset_file=files)
    for group, wanted in only.items():
        names = settings.filter([group, f"{group}_name", f"{group}_file"])
        for name in wanted:
            check_choice(f"For a report, {group}", name, sorted(set(names.stack().dropna())))
        place_of_name = {name: place for place, name in enumerate(wanted)}
        places = names.map(place_of_name.get).astype(float).min(axis=1)
        if group == "model":
            settings = settings.assign(place=places)
        settings = settings[places.notna()]
    return settings


def _sections(
    out: Path, settings: pd.DataFrame, views: list[str], reference: str | None, show: str | None
) -> Iterator[Section]:
    """Yield the sections on methods of inference; or those on clusterings of whole tables, and on held-out error."""
    if store.stored_task(out) == "inference":
        yield from posteriors.sections(out, settings)
        return
    quantities = known_quantities(out)
    check_choice("show", show or USUAL, quantities)
    clustered = settings["config"].map(lambda config: store.Setting(**config).clusters_only).astype(bool)
    if clustered.any():
        yield from clustering.sections(out, settings[clustered], reference, quantities[show or "ari"])
    if not clustered.all():
        # Each of these measures gets a wide table. All other sections are about the first.
        names = dict.fromkeys([show or USUAL, USUAL, *store.added_measures(out)])
        by_measure = gather(out, settings[~clustered], reference, [quantities[name] for name in names])
        main = by_measure[0]
        if show and main.summary["shown_mean"].isna().all():
            raise InputError(f"No result here has a value of {show}. Choose another, as in show={USUAL}.")
        for view in (*(VIEWS[name] for name in views), *_ALWAYS):
            yield from view(main)
        for evidence in by_measure:
            yield from wide.wide_table(evidence)


def _delete_optional_files(out: Path) -> None:
    for name in _OPTIONAL:
        for path in out.glob(f"{name}.*"):
            if path.suffix in _SUFFIXES:
                check_replaceable(path)
                path.unlink()


def _print_tables(sections: list[Section]) -> None:
    for section in sections:
        if section.title.startswith("Kept apart"):
            print(f"\n{section.title}\n{section.text}\n{tables.for_terminal(section.table)}")
        elif section.title in _PRINTED and section.table is not None:
            print(f"\n{section.title}\n{tables.for_terminal(section.table)}")


def _print_files(out: Path, sections: list[Section], has_store: bool) -> None:
    print(f"\nFiles in {out}\n  report.html   everything on one page\n  figures/      PNG and PDF")
    if any(section.title == "Clustering" for section in sections):
        print("  clustering.csv, clustering_tables.csv   the means, and each table (also .md and .tex)")
    if store.stored_task(out) == "inference":
        print("  summary.csv   a row for each posterior and method (also .md and .tex)")
        print("  scalars.csv, curves.csv   the errors of each scalar, and the worst over time")
    elif any(section.floats for section in sections):
        print("  summary.csv   a row for each setting; errors are in nats a row (also .md and .tex)")
        print("  table_*.tex   datasets by models, for a paper; pdflatex all_tables.tex shows them")
    if has_store:
        print("  store/        a row for each repeat: mdlbench.load_results(folder)")


def build_report(
    out: Path, reference: str | None = None, show: str | None = None, only: Mapping[str, list[str]] | None = None
) -> None:
    """Write everything, or what concerns `only` some datasets and models. Print the main tables and the files."""
    notes = _read_notes(out)
    settings = store.list_settings(out)
    inputs = [path for config in settings["config"] for path in configs.named_files(config["dataset_config"])]
    sections: list[Section] = []
    with progress.step("Writing the report"), protecting(inputs), style.theme():
        if len(settings):
            settings = _picked(with_labels(out, settings), only or {})
            if reference is not None:
                check_choice("reference", reference, sorted({*settings["model_name"], *settings["model"]}))
            if only:
                _delete_optional_files(out)
            sections += _sections(
                out, settings, notes["views"], reference or notes["reference"], show or notes.get("show")
            )
        sections += studies.sections(out)
        if not sections:
            raise InputError(f"There are no stored results in {out}.")
        footer = [*notes["commands"], f"mdlbench {__version__}", *store.stored_versions(out)]
        write_page(out, "mdlbench report", sections, footer)
        floats = [text for section in sections for text in section.floats]
        if floats:
            tables.write_text(out / "all_tables.tex", latex.document(floats))
    _print_tables(sections)
    _print_files(out, sections, has_store=not settings.empty)
