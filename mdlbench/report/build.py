"""From a folder's stored results to its tables, figures and page."""

import json
import shlex
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from mdlbench import __version__, seals
from mdlbench.atomic import protecting
from mdlbench.bench import configs, store
from mdlbench.errors import InputError, check_choice, check_format
from mdlbench.plots import style
from mdlbench.report import ablation, clustering, leaderboard, overview, paper, ranks, shapes, studies, tables
from mdlbench.report.evidence import Evidence, gather
from mdlbench.report.page import Section, write_page

View = Callable[[Evidence], Iterator[Section]]
VIEWS: dict[str, View] = {
    "figure5": paper.figure5,
    "figure6": paper.figure6,
    "shapes": shapes.shapes,
    "ablation": ablation.ablation,
    "leaderboard": leaderboard.leaderboard,
}
_ALWAYS: tuple[View, ...] = (
    overview.errors,
    overview.failures,
    overview.inference,
    overview.learning_curves,
    ranks.mean_ranks,
    overview.comparisons,
    overview.networks,
)
_FORMAT = 1
_PRINTED = {"Testing error", "Failures", "Inference", "Mean ranks", "Ablation", "Leaderboard", "Consistency"}
_PRINTED |= {"Speed", "Scaling", "Memory", "Clustering"}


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


def note_command(out: Path, typed: list[str], views: list[str], reference: str | None) -> None:
    """Record what `build_report` cannot learn from the results: the commands, and the views asked for."""
    for view in views:
        check_choice("A view", view, VIEWS)
    notes = _read_notes(out)
    command = shlex.join(["python", "-m", "mdlbench", *(word for word in typed if not word.startswith("out="))])
    notes["commands"] = list(dict.fromkeys([*notes["commands"], command]))
    notes["views"] = list(dict.fromkeys([*notes["views"], *views]))
    notes["reference"] = reference or notes["reference"]
    seals.write_json(out / "report.json", notes)


def build_report(out: Path, reference: str | None = None) -> None:
    """Write everything, and print the main tables and where the files are."""
    notes, settings = _read_notes(out), store.list_settings(out)
    sections: list[Section] = []
    inputs = [path for config in settings["config"] for path in configs.named_files(config["dataset_config"])]
    clustered = settings["config"].map(lambda config: store.Setting(**config).clusters_only).astype(bool)
    with protecting(inputs), style.theme():
        if len(settings) and reference is not None:
            check_choice("reference", reference, sorted({*settings["model_name"], *settings["model"]}))
        if clustered.any():
            sections += clustering.sections(out, settings[clustered], reference or notes["reference"])
        if not clustered.all():
            evidence = gather(out, settings[~clustered], reference or notes["reference"])
            for view in (*(VIEWS[name] for name in notes["views"]), *_ALWAYS):
                sections += view(evidence)
        sections += studies.sections(out)
        if not sections:
            raise InputError(f"There are no stored results in {out}.")
        closing = [*notes["commands"], f"mdlbench {__version__}", *store.stored_versions(out)]
        write_page(out, "mdlbench report", sections, closing)
    for section in sections:
        if section.title in _PRINTED and section.table is not None:
            print(f"\n{section.title}\n{tables.for_terminal(section.table)}")
    print(f"\nFiles in {out}\n  report.html   everything on one page\n  figures/      PNG and PDF")
    if clustered.any():
        print("  clustering.csv, clustering_tables.csv   the means, and each table (also .md and .tex)")
    if not clustered.all():
        print("  summary.csv   a row for each setting, in nats a row (also .md and .tex)")
    if len(settings):
        print("  store/        a row for each repeat: mdlbench.load_results(folder)")
