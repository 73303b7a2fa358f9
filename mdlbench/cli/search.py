"""A search by one of Hydra's sweepers, such as Optuna, for the keys with the least validation error."""

import logging
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

from mdlbench.bench import configs, store
from mdlbench.bench.job_folder import Origin, job_log, passing_root_logger
from mdlbench.bench.schedule import Schedule, make_schedule
from mdlbench.bench.tuning import Chosen, Tuner
from mdlbench.cli.command import Command
from mdlbench.datasets.sample import Repeats
from mdlbench.errors import InputError

# Keys that decide which rows a trial sees, and so cannot be searched.
_DECIDING_ROWS = ("dataset", "seed", "train_size", "folds", "stratify", "repeats")


def _checked_schedule(sweep: configs.Sweep, folder: Path) -> Schedule:
    schedule = make_schedule([sweep], folder, "bench")
    if not schedule.jobs:
        raise InputError("\n".join(schedule.refused + schedule.left_out))
    return schedule


def _validation_error(origin: Origin, repeat: int | None, config: DictConfig) -> float:
    """A trial's error in one repeat, or its mean over all. It scores none of their test rows, and stores nothing."""
    overrides = list(HydraConfig.get().overrides.task)
    origin.allow_imports()
    with configs.searching(origin.config_dir, origin.primary):
        job = _checked_schedule(configs.parse_sweep(overrides), origin.folder).jobs[0]
    setting = job.setting
    source = job.open_source()
    tuner = Tuner(setting.model_config, source.example)
    errors = []
    for number in range(job.planned) if repeat is None else [repeat]:
        drawn = Repeats(source.draw, setting.seed, range(number, number + 1), setting.splitting)
        errors.append(tuner.validate(drawn, setting.n_train).record["validation_nll"])
    error = float(np.mean(errors))
    job_log.info("Validation error %.6g", error)
    return error


def _sweeper_overrides(config: DictConfig, repeat: int | None) -> list[str]:
    """Give the sweeper a seed if it lacks one, and each repeat a study of its own."""
    sweeper = config.hydra.sweeper
    overrides = []
    if OmegaConf.select(sweeper, "sampler.seed", default="none") is None:
        seed = np.random.default_rng([config.seed, repeat or 0]).integers(2**31)
        overrides.append(f"hydra.sweeper.sampler.seed={seed}")
    if repeat is not None and sweeper.get("study_name"):  # or a stored study would hand one repeat another's trials
        overrides.append(f"hydra.sweeper.study_name={configs.quoted(f'{sweeper.study_name}-repeat-{repeat}')}")
    return overrides


def _searched(command: Command, folder: Path, repeat: int | None) -> tuple[dict[str, Any], float]:
    """Run the sweeper for one repeat, or for all at once. Return the best values, and their validation error."""
    origin = Origin.here({})._replace(folder=folder)
    hydra = GlobalHydra.instance().hydra
    assert hydra is not None
    typed = [str(configs.parse(word).input_line) for word in command.typed]
    added = configs.keys_to_add(command.first)
    overrides = [f"++{word}" if word.partition("=")[0] in added else word for word in typed]
    overrides += [*_sweeper_overrides(command.config, repeat), f"hydra.sweep.dir={configs.quoted(str(folder))}"]
    logging.getLogger("alembic").setLevel(logging.WARNING)  # which Optuna imports
    with passing_root_logger():
        hydra.multirun(origin.primary, partial(_validation_error, origin, repeat), overrides)
    found: Any = OmegaConf.to_container(OmegaConf.load(folder / "optimization_results.yaml"))
    as_typed = {f"++{key}": key for key in added}
    best = {as_typed.get(key, key): value for key, value in found.get("best_params", {}).items()}
    return best, found.get("best_value", np.nan)


def _as_sweep(values: dict[str, Any]) -> configs.Sweep:
    return {key: ["null" if value is None else str(value)] for key, value in values.items()}


class Search(NamedTuple):
    best: configs.Sweep  # for all repeats, or for the first
    choices: dict[int, Chosen]  # by repeat, if each was searched separately
    space: dict[str, Any]  # what was searched and how, which stands for the chosen values in the stored setting

    def applied_to(self, schedule: Schedule) -> Schedule:
        """Turn the schedule of the first repeat's choice into one that gives each repeat its choice."""
        if len({job.setting.key for job in schedule.jobs}) != 1:
            raise InputError("A search for each repeat serves one setting. Name one dataset, model and train_size.")
        first = schedule.jobs[0]
        setting = replace(first.setting, model_config=first.setting.model_config | self.space)
        notes = schedule.notes.pop(first.setting.folder(first.out) / "about.json")
        searched = [key for key in configs.flattened(self.space) if key != "search"]
        overridden = sorted({*notes["overridden"], *searched})
        schedule.notes[setting.folder(first.out) / "about.json"] = notes | {"overridden": overridden}
        return replace(schedule, jobs=[replace(job, setting=setting, choices=self.choices) for job in schedule.jobs])


def _ranges(command: Command) -> dict[str, str]:
    """The keys that are searched, in the sweeper's config or on the command line, each with its range."""
    listed = [f"{key}={text}" for key, text in (command.config.hydra.sweeper.get("params") or {}).items()]
    words = (word for word in (*listed, *command.typed) if configs.parse(word).is_sweep_override())
    return {key: text for key, _, text in (word.partition("=") for word in words)}


def _space(command: Command, keys: list[str], model_config: dict[str, Any]) -> dict[str, Any]:
    """The searched arguments of the model, each with the text that describes its range."""
    ranges = _ranges(command)
    space = OmegaConf.create(model_config)
    method = store.digest({"sweeper": OmegaConf.to_yaml(command.config.hydra.sweeper)})[:6]
    names = [key.lstrip("+").removeprefix("model.") for key in keys]
    for name, key in zip(names, keys, strict=True):
        OmegaConf.update(space, name, ranges.get(key, "searched"), merge=False)
    plain: Any = OmegaConf.to_container(space)
    arguments = [name.split(".")[0] for name in names]
    return {argument: plain[argument] for argument in arguments} | {"search": method}


def search(command: Command, folder: Path) -> Search:
    """Search once for all repeats; or once for each, if some train on rows that others test on."""
    for key in _ranges(command):
        if key.lstrip("+").split(".")[0] in _DECIDING_ROWS:
            raise InputError(f"A search compares its trials on the same rows, so {key} takes one value.")
    schedule = _checked_schedule({key: [value] for key, value in command.first.items()}, folder)
    setting = schedule.jobs[0].setting
    repeats = schedule.jobs[0].planned
    splits = schedule.notes[setting.folder(folder) / "about.json"]["splits"]
    if repeats == 1 or splits != "overlapping" or setting.clusters_only:
        values, _ = _searched(command, folder, None)
        return Search(_as_sweep(values), choices={}, space={})
    choices = {}
    for repeat in range(repeats):
        values, error = _searched(command, folder / f"repeat-{repeat}" if repeat else folder, repeat)
        chosen = _checked_schedule(command.sweep | _as_sweep(values), folder).jobs[0].setting
        choices[repeat] = Chosen(chosen.model_config, values, error)
    first = choices[0]
    return Search(_as_sweep(first.values), choices, _space(command, list(first.values), first.model_config))
