"""Measure held-out error: one setting, a sweep, or a whole experiment."""

import re
import sys
from copy import deepcopy
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from omegaconf import OmegaConf

from mdlbench.atomic import replacing
from mdlbench.bench import store
from mdlbench.bench.configs import GROUPS, Sweep, compose, is_search
from mdlbench.bench.job import Job
from mdlbench.bench.job_folder import set_folder
from mdlbench.bench.launch import launch
from mdlbench.bench.schedule import (
    Schedule,
    compose_points,
    experiment_sweeps,
    make_schedule,
    narrow,
    on_labelled_tables,
)
from mdlbench.bench.studies import study_module
from mdlbench.bench.unread_keys import check_unread_keys
from mdlbench.cli.columns import print_columns
from mdlbench.cli.command import Command
from mdlbench.cli.search import search
from mdlbench.datasets.sample import ALL_ROWS
from mdlbench.errors import InputError, check_choice, describe_error
from mdlbench.report.build import build_report, note_command
from mdlbench.report.quantities import known_quantities


def _default_name(command: Command) -> str:
    chosen = command.config.hydra.runtime.choices
    names = ["+".join(command.sweep.get(group, [chosen.get(group) or group])) for group in ("dataset", "model")]
    return chosen.get("experiment") or re.sub(r"[^\w+-]", "_", "-".join(names))[:100]


def _contents(command: Command) -> tuple[list[Sweep], list[Sweep], list[str], list[str]]:
    """Of the experiment and its parts: the sweeps to run, those that it lists, its studies and its extra views."""
    sweeps, studies, views = [], [], []
    parts = [compose({"experiment": name}) for name in command.config.parts]
    for part in parts:
        check_unread_keys(part)
    for config in (command.config, *parts):
        name = config.hydra.runtime.choices.get("experiment")
        sweeps += [({"experiment": [name]} if name else {}) | sweep for sweep in experiment_sweeps(config)]
        studies += config.studies
        views += config.views
    chosen = {key: values for key, values in command.sweep.items() if key != "experiment" or not parts}
    if sweeps and chosen.keys() & {"dataset", "model"}:
        studies = []  # they have no dataset or model to narrow
    if not sweeps and studies:
        list(compose_points([chosen]))  # which refuses keys that nothing reads
    if command.config.train_size == ALL_ROWS:
        sweeps = on_labelled_tables(sweeps or [{}], chosen, command.config.tables)
    elif command.config.tables is not None:
        raise InputError("tables=DIR is for experiment=clustering, or train_size=all.")
    return narrow(sweeps or ([] if studies else [{}]), chosen), sweeps, studies, views


def _failed_settings(schedule: Schedule, out: Path) -> tuple[list[str], int]:
    """Settings in which every stored fit failed, or a measure did, and how many settings have results."""
    failures, working = [], 0
    for folder, job in {job.setting.folder(out): job for job in schedule.jobs}.items():
        if store.missing_ranges(folder, job.repeats) == [job.repeats]:
            continue
        repeats = store.read_repeats(folder, store.added_measures(out))
        if (worked := repeats["status"] == "ok").any():
            working += 1
            errors = repeats[worked].filter([f"{name}_error" for name in job.measures]).dropna(axis=1)
            failures += [f"{job}: {name.removesuffix('_error')} failed. {own.iloc[0]}" for name, own in errors.items()]
        else:
            failures.append(
                f"{job}: every fit failed. {repeats['message'].iloc[0]}\n  To try again, add retry_failed=true"
            )
    return failures, working


def _launch(command: Command, schedule: Schedule, out: Path) -> list[tuple[Job, str]]:
    for path, notes in schedule.notes.items():
        store.write_notes(path, notes)
    for folder, planned in {own: job.planned for job in schedule.jobs for own in job.folders.values()}.items():
        store.reopen(folder, planned if command.config.retry_failed else 0)
    config, folder, jobs = deepcopy(command.config), command.hydra_dir or out, []
    numbered = command.multirun or len(schedule.jobs) > 1
    folder = folder / "best" if is_search(config) else folder
    for number, job in enumerate(schedule.jobs):
        jobs.append(replace(job, origin=job.origin._replace(folder=folder, number=number if numbered else None)))
    set_folder(config, folder)
    if numbered:
        with replacing(folder / "multirun.yaml") as temporary:
            OmegaConf.save(config, temporary)
    return launch(jobs, config.hydra)


def run(command: Command) -> int:
    out, config = command.out(_default_name(command)), command.config
    check_choice("retry_failed", config.retry_failed, (True, False))
    searched = search(command, command.hydra_dir or out) if is_search(config) else None
    if searched:
        command = replace(command, sweep=command.sweep | searched.best)
    sweeps, listed, studies, views = _contents(command)
    study_modules = {study: study_module(study) for study in studies}
    # An experiment's own keys may be meant for the models that the command leaves out.
    listed = [{key: own for key, own in sweep.items() if key not in command.sweep or key in GROUPS} for sweep in listed]
    schedule = make_schedule(sweeps, out, any("=glob(" in word for word in command.typed), listed)
    if searched and searched.choices:
        schedule = searched.applied_to(schedule)
    failures = list(schedule.refused)
    if (failures or schedule.left_out) and not schedule.jobs:
        raise InputError("\n".join(failures + schedule.left_out))
    for line in schedule.left_out:
        print(line)
    if config.reference and "reference" in command.sweep:
        models = {job.setting.model for job in schedule.jobs} | set(store.list_settings(out)["model_name"])
        check_choice("reference", str(config.reference).split()[0], sorted(models))
    if config.show is not None:
        check_choice(
            "show", config.show, [*known_quantities(out), *(own for job in schedule.jobs[:1] for own in job.measures)]
        )
    for source in schedule.sources.values():
        if source.example.left_out or source.example.families or "dataset.path" in command.sweep:
            print_columns(source.example)
    if schedule.jobs:
        failures += dict.fromkeys(f"{job}: {reason}" for job, reason in _launch(command, schedule, out))
    for study in studies:
        try:
            import_module(study_modules[study]).run(config, out)
        except Exception as error:
            failures.append(f"{study}: {describe_error(error)}")
    if not schedule.jobs:
        command.leave_record(out, f"Ran {', '.join(studies)}")
    hopeless, working = _failed_settings(schedule, out)
    if working or hopeless or studies:
        note_command(out, command.typed, views, config.reference, config.show)
        build_report(out)
    for failure in failures + hopeless:
        print(f"Failed: {failure}", file=sys.stderr)
    return 1 if failures or hopeless else 0
