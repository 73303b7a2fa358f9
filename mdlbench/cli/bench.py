"""Measure held-out error: one setting, a sweep, or a whole experiment."""

import re
import sys
from importlib import import_module
from pathlib import Path

import pandas as pd

from mdlbench.bench import store
from mdlbench.bench.configs import Sweep, compose
from mdlbench.bench.launch import launch
from mdlbench.bench.schedule import Schedule, experiment_sweeps, make_schedule, narrow, on_labelled_tables
from mdlbench.cli.columns import print_columns
from mdlbench.cli.command import Command
from mdlbench.datasets.sample import ALL_ROWS
from mdlbench.errors import InputError, check_choice, describe_error
from mdlbench.report.build import build_report, note_command


def _default_name(command: Command) -> str:
    chosen = command.config.hydra.runtime.choices
    names = ["+".join(command.sweep.get(group, [chosen[group]])) for group in ("dataset", "model")]
    return chosen.experiment or re.sub(r"[^\w+-]", "_", "-".join(names))[:100]


def _contents(command: Command) -> tuple[list[Sweep], list[str], list[str]]:
    """The sweeps, the studies and the extra views of the experiment and its parts."""
    sweeps, studies, views = [], [], []
    parts = [compose({"experiment": name}) for name in command.config.parts]
    for config in (command.config, *parts):
        name = config.hydra.runtime.choices.experiment
        sweeps += [{"experiment": [name], **sweep} for sweep in experiment_sweeps(config)]
        studies += config.studies
        views += config.views
    chosen = {key: values for key, values in command.sweep.items() if key != "experiment" or not parts}
    if sweeps and chosen.keys() & {"dataset", "model"}:
        studies = []  # they have no dataset or model to narrow
    if command.config.train_size == ALL_ROWS:
        sweeps = on_labelled_tables(sweeps or [{}], chosen, command.config.tables)
    elif command.config.tables is not None:
        raise InputError("tables=DIR is for experiment=clustering, or train_size=all.")
    return narrow(sweeps or ([] if studies else [{}]), chosen), studies, views


def _failed_settings(schedule: Schedule, out: Path) -> tuple[list[str], int]:
    """Settings whose every stored repeat failed, and how many others have results."""
    failures, working = [], 0
    for folder, job in {job.setting.folder(out): job for job in schedule.jobs}.items():
        if store.missing_ranges(folder, job.repeats) == [job.repeats]:
            continue
        repeats: pd.DataFrame = store.read_repeats(folder)
        if (repeats["status"] == "ok").any():
            working += 1
        else:
            failures.append(
                f"{job}: every fit failed. {repeats['message'].iloc[0]}\n  To try again, add retry_failed=true"
            )
    return failures, working


def run(command: Command) -> int:
    out = command.out(_default_name(command))
    sweeps, studies, views = _contents(command)
    check_choice("retry_failed", command.config.retry_failed, (True, False))
    compose({"hydra/launcher": "joblib", **command.launcher}, "launch")  # refuse a bad launcher before any work
    schedule = make_schedule(sweeps, out, command.import_paths)
    failures = list(schedule.refused)
    absent = [f"{name} is left out: it needs {need}, which is not installed." for name, need in schedule.absent.items()]
    if (failures or absent) and not schedule.jobs:
        raise InputError("\n".join(failures + absent))
    for line in absent:
        print(line)
    if (reference := command.config.reference) and "reference" in command.sweep:
        models = {job.setting.model for job in schedule.jobs} | set(store.list_settings(out)["model_name"])
        check_choice("reference", str(reference).split()[0], sorted(models))
    for source in schedule.sources.values():
        if source.example.left_out or source.example.families or "dataset.path" in command.sweep:
            print_columns(source.example)
    if schedule.jobs:
        for folder, planned in {job.setting.folder(out): job.planned for job in schedule.jobs}.items():
            store.reopen(folder, planned if command.config.retry_failed else 0)
        crashed = launch(schedule.jobs, command.launcher)
        failures += dict.fromkeys(f"{job}: {reason}" for job, reason in crashed)
    for study in studies:
        try:
            import_module(f"mdlbench.bench.studies.{study}").run(command.config, out)
        except Exception as error:
            failures.append(f"{study}: {describe_error(error)}")
    hopeless, working = _failed_settings(schedule, out)
    if working or hopeless or studies:
        note_command(out, command.typed, views, command.config.reference)
        build_report(out)
    for failure in failures + hopeless:
        print(f"Failed: {failure}", file=sys.stderr)
    return 1 if failures or hopeless else 0
