"""Measure held-out error: one setting, a sweep, or a whole experiment."""

import re
import sys
from copy import deepcopy
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from omegaconf import OmegaConf

from mdlbench import progress
from mdlbench.atomic import replacing
from mdlbench.bench import store
from mdlbench.bench.configs import GROUPS, Sweep, compose, is_search, roles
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


class _Contents(NamedTuple):
    """What a command asks for, through its experiment and that experiment's parts."""

    sweeps: list[Sweep]  # to run
    listed_sweeps: list[Sweep]  # as the experiment lists them, before the command line narrows them
    studies: list[str]
    views: list[str]  # sections of the report, besides those that every report has


def _default_name(command: Command) -> str:
    """Name the output folder for the experiment, or else for the datasets and the models."""
    chosen = command.config.hydra.runtime.choices
    groups = roles(command.config).values()
    names = ["+".join(command.sweep.get(group, [chosen.get(group) or group])) for group in groups]
    return chosen.get("experiment") or re.sub(r"[^\w+-]", "_", "-".join(names))[:100]


def _contents(command: Command) -> _Contents:
    listed, studies, views = [], [], []
    parts = [compose({"experiment": name}) for name in command.config.parts]
    for part in parts:
        check_unread_keys(part)
    for config in (command.config, *parts):
        name = config.hydra.runtime.choices.get("experiment")
        experiment = {"experiment": [name]} if name else {}
        listed += [experiment | sweep for sweep in experiment_sweeps(config)]
        studies += config.studies
        views += config.views
    chosen = dict(command.sweep)
    if parts:  # each sweep keeps the experiment of its part
        chosen.pop("experiment", None)
    if listed and chosen.keys() & {"dataset", "model"}:
        studies = []  # a study has no dataset or model to narrow
    if not listed and studies:
        list(compose_points([chosen]))  # only to refuse keys that nothing reads
    if command.config.train_size == ALL_ROWS:
        listed = on_labelled_tables(listed or [{}], chosen, command.config.tables)
    elif command.config.tables is not None and "outliers" not in studies:
        raise InputError("tables=DIR is for experiment=clustering, experiment=outliers, or train_size=all.")
    # Without an experiment, the command line is the only sweep.
    sweeps = narrow(listed if listed or studies else [{}], chosen)
    return _Contents(sweeps, listed, studies, views)


def _schedule(command: Command, contents: _Contents, out: Path) -> Schedule:
    # A key that the experiment sets may be meant for a model that the command leaves out. A typed key may not.
    typed_keys = command.sweep.keys() - {*GROUPS}
    whole = [{key: sweep[key] for key in sweep if key not in typed_keys} for sweep in contents.listed_sweeps]
    globbed = any("=glob(" in word for word in command.typed)
    return make_schedule(contents.sweeps, out, command.config.task, globbed, whole)


def _check_report_keys(command: Command, schedule: Schedule, out: Path) -> None:
    """Refuse a wrong `reference` or `show` now, and not after all the fits."""
    config = command.config
    if config.reference and "reference" in command.sweep:
        models = {job.setting.model for job in schedule.jobs} | set(store.list_settings(out)["model_name"])
        check_choice("reference", str(config.reference).split()[0], sorted(models))
    if config.show is not None:
        added = schedule.jobs[0].measures if schedule.jobs else {}
        check_choice("show", config.show, [*known_quantities(out), *added])


def _check_same_task(out: Path, task: str) -> None:
    """The reports of `task=bench` and `task=inference` have file names in common."""
    if (earlier := store.stored_task(out)) not in (None, task):
        raise InputError(
            f"{out} holds results of task={earlier}, whose report this would replace. Choose another out=DIR."
        )


def _stored_failures(schedule: Schedule, out: Path) -> tuple[list[str], int]:
    """Describe each setting in which every stored fit failed, or a measure did. Also count the settings that worked."""
    failures = []
    working = 0
    job_by_folder = {job.setting.folder(out): job for job in schedule.jobs}
    for folder, job in job_by_folder.items():
        if store.missing_ranges(folder, job.repeats) == [job.repeats]:  # nothing is stored
            continue
        repeats = store.read_repeats(folder, store.added_measures(out))
        worked = repeats[repeats["status"] == "ok"]
        if worked.empty:
            reason = repeats["message"].iloc[0]
            failures.append(f"{job}: every fit failed. {reason}\n  To try again, add retry_failed=true")
            continue
        working += 1
        for name in job.measures:
            reasons = worked.get(f"{name}_error")
            if reasons is not None and reasons.notna().all():
                failures.append(f"{job}: {name} failed. {reasons.iloc[0]}")
    return failures, working


def _prepare_store(schedule: Schedule, retry_failed: bool) -> None:
    """Write the notes, and remove the results that are to be done again."""
    for path, notes in schedule.notes.items():
        store.write_notes(path, notes)
    planned_by_folder = {folder: job.planned for job in schedule.jobs for folder in job.folders.values()}
    for folder, planned in planned_by_folder.items():
        store.reopen(folder, planned if retry_failed else 0)


def _launch(command: Command, schedule: Schedule, out: Path) -> list[tuple[Job, str]]:
    """Give each job its Hydra folder, and run them. Return the jobs that failed, with why."""
    config = deepcopy(command.config)
    folder = command.hydra_dir or out
    if is_search(config):  # the trials have the numbered folders
        folder /= "best"
    numbered = command.multirun or len(schedule.jobs) > 1
    jobs = []
    for number, job in enumerate(schedule.jobs):
        origin = job.origin._replace(folder=folder, number=number if numbered else None)
        jobs.append(replace(job, origin=origin))
    set_folder(config, folder)
    if numbered:
        with replacing(folder / "multirun.yaml") as temporary:
            OmegaConf.save(config, temporary)
    return launch(jobs, config.hydra)


def run(command: Command) -> int:
    config = command.config
    out = command.out(_default_name(command))
    _check_same_task(out, config.task)
    check_choice("retry_failed", config.retry_failed, (True, False))
    searched = search(command, command.hydra_dir or out) if is_search(config) else None
    if searched:
        command = replace(command, sweep=command.sweep | searched.best)
    contents = _contents(command)
    study_modules = {study: study_module(study) for study in contents.studies}
    with progress.step("Planning", unit="settings"):
        schedule = _schedule(command, contents, out)
    if searched and searched.choices:
        schedule = searched.applied_to(schedule)
    if (schedule.refused or schedule.left_out) and not schedule.jobs:
        raise InputError("\n".join(schedule.refused + schedule.left_out))
    for line in schedule.left_out:
        print(line)
    _check_report_keys(command, schedule, out)
    for source in schedule.sources.values():
        if source.example.left_out or source.example.families or "dataset.path" in command.sweep:
            print_columns(source.example)

    failures = list(schedule.refused)
    if schedule.jobs:
        _prepare_store(schedule, config.retry_failed)
        failed_jobs = _launch(command, schedule, out)
        failures += dict.fromkeys(f"{job}: {reason}" for job, reason in failed_jobs)  # once for all shards
    for study in contents.studies:
        try:
            import_module(study_modules[study]).run(config, out)
        except Exception as error:
            failures.append(f"{study}: {describe_error(error)}")
    if not schedule.jobs:
        command.leave_record(out, f"Ran {', '.join(contents.studies)}")

    stored_failures, working = _stored_failures(schedule, out)
    if working or stored_failures or contents.studies:
        note_command(out, command.typed, contents.views, config.reference, config.show)
        build_report(out)
    failures += stored_failures
    for failure in failures:
        print(f"Failed: {failure}", file=sys.stderr)
    return 1 if failures else 0
