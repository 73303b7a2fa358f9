"""A search by one of Hydra's sweepers, such as Optuna, for the keys with the least validation error."""

import logging
from functools import partial
from pathlib import Path

import numpy as np
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

from mdlbench.bench import configs
from mdlbench.bench.job_folder import Origin, job_log, passing_root_logger
from mdlbench.bench.schedule import make_schedule
from mdlbench.bench.tuning import Tuner
from mdlbench.cli.command import Command
from mdlbench.datasets.sample import Repeats
from mdlbench.errors import InputError


def _validation_error(origin: Origin, config: DictConfig) -> float:
    """A trial's mean over its repeats. It scores no test row, and stores nothing."""
    overrides, errors = list(HydraConfig.get().overrides.task), []
    origin.allow_imports()
    with configs.searching(origin.config_dir, origin.primary):
        schedule = make_schedule([configs.parse_sweep(overrides)], origin.folder)
    if not schedule.jobs:
        raise InputError("\n".join(schedule.refused + schedule.left_out))
    for job in schedule.jobs:
        setting, source = job.setting, job.open_source()
        tuner = Tuner(setting.model_config, source.example)
        for number in job.repeats:
            repeat = Repeats(source.draw, setting.seed, range(number, number + 1), setting.splitting)
            errors.append(tuner.validate(repeat, setting.n_train).record["validation_nll"])
    job_log.info("Validation error %.6g", error := float(np.mean(errors)))
    return error


def best_point(command: Command, folder: Path) -> configs.Sweep:
    for key in ("dataset", "seed", "train_size"):
        if len(command.sweep.get(key, ())) > 1:
            raise InputError(f"A search compares its trials on the same rows, so {key} takes one value.")
    hydra, origin = GlobalHydra.instance().hydra, Origin.here({})._replace(folder=folder)
    assert hydra is not None
    typed = [str(configs.parse(word).input_line) for word in command.typed]
    overrides = [*typed, f"hydra.sweep.dir={configs.quoted(str(folder))}"]
    logging.getLogger("alembic").setLevel(logging.WARNING)  # which Optuna imports
    with passing_root_logger():
        hydra.multirun(origin.primary, partial(_validation_error, origin), overrides)
    best = OmegaConf.select(OmegaConf.load(folder / "optimization_results.yaml"), "best_params", default={})
    return {key: ["null" if value is None else str(value)] for key, value in best.items()}
