"""`task=inference` in the benchmark's terms: a posterior is the dataset, a method is the model, and a seed a repeat."""

import hashlib
import json
import logging
import pkgutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import chdir
from functools import partial
from importlib.resources import files
from inspect import signature
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd
from omegaconf import DictConfig

from mdlbench.adapters.inputs import check_counts
from mdlbench.arrays.backends import load_jax
from mdlbench.bench import store
from mdlbench.bench.configs import KEYS_FOR_RUNS, READ_BY_US, resolved, searched, unknown_key
from mdlbench.bench.evaluate import recorded
from mdlbench.bench.job import Job
from mdlbench.bench.settings import Overrides
from mdlbench.bench.timing import Stopwatch
from mdlbench.datasets.targets import build, source_digest
from mdlbench.errors import InputError, describe_error
from mdlbench.inference import Draws, Posterior, reference
from mdlbench.inference.files import find_file, read_data
from mdlbench.inference.scores import Judge

_REFERENCE_DRAWS = 2500  # from each long chain
_BUILT_IN = Path(str(files("mdlbench.conf") / "posterior")).resolve()
_log = logging.getLogger(__name__)


class Problem(NamedTuple):
    posterior: Posterior
    reference: pd.DataFrame
    fingerprint: str  # of the model's code, the data and the reference


def _model(name: object) -> Callable:
    try:
        model = pkgutil.resolve_name(str(name))
    except Exception as error:
        raise InputError(f"Cannot import posterior.model, {name!r}: {describe_error(error)}") from error
    if not callable(model):
        raise InputError(f"posterior.model must name a function, as in my_module.my_model; got {name!r}.")
    return model


def _files(config: Mapping[str, Any]) -> dict[str, Path]:
    """A file may lie in the working directory, in the user's config folder, or beside a posterior's YAML file."""
    config_dir, _ = searched()
    folders = [Path.cwd(), *([config_dir, config_dir / "posterior"] if config_dir else [])]
    folders.append(_BUILT_IN)
    return {key: find_file(key, config[key], folders) for key in ("data", "reference") if config.get(key) is not None}


def _stored_reference(posterior: Posterior, n_draws: int, path: Path) -> pd.DataFrame:
    """Make it once, for all methods and for any later command."""
    if not path.exists():
        _log.info("Making a reference by long chains of NUTS.")
        store.write_frame(reference.from_long_chains(posterior, n_draws), path)
    return store.read_frame(path)[0]


def open_problem(config: Mapping[str, Any], out: Path) -> Problem:
    if unknown := sorted(config.keys() - READ_BY_US["posterior"]):
        raise unknown_key(f"posterior.{unknown[0]}", READ_BY_US["posterior"])
    if config.get("model") is None:
        raise InputError("Its YAML file needs the key `model`, as in `model: my_module.my_model`.")
    n_draws = config.get("reference_draws", _REFERENCE_DRAWS)
    check_counts(minimum=reference.FEWEST_DRAWS, reference_draws=n_draws)
    load_jax()
    paths = _files(config)
    posterior = Posterior(_model(config["model"]), read_data(paths["data"]) if "data" in paths else {})
    built_in = [key for key, path in paths.items() if path.is_relative_to(_BUILT_IN)]
    if built_in == ["reference"]:
        raise InputError("The built-in reference is for the built-in data. Give posterior.reference=FILE, or null.")
    contents = {key: hashlib.sha256(path.read_bytes()).hexdigest() for key, path in paths.items()}
    code = source_digest({"_target_": config["model"]})
    fingerprint = store.digest({"model": config["model"], "code": code, "draws": n_draws, **contents})
    if "reference" in paths:
        return Problem(posterior, reference.from_file(posterior, paths["reference"]), fingerprint)
    summary = _stored_reference(posterior, n_draws, out / "references" / f"{fingerprint}.parquet")
    return Problem(posterior, summary, fingerprint)


class PosteriorSettings:
    """What `Settings` is for datasets: it makes the settings of one command, and opens each posterior only once."""

    def __init__(self, out: Path) -> None:
        self.out = out
        self.sources: dict[str, Any] = {}  # no tables, whose columns the command would print
        self._problems: dict[str, Problem | InputError] = {}
        self._overrides = Overrides("method")

    def _problem(self, config: dict[str, Any]) -> Problem:
        key = json.dumps(config, sort_keys=True)
        if key not in self._problems:
            try:
                self._problems[key] = open_problem(config, self.out)
            except Exception as error:  # kept, or each method would run the long chains again
                _log.debug("The posterior was refused", exc_info=True)
                self._problems[key] = InputError(describe_error(error))
        if isinstance(problem := self._problems[key], InputError):
            raise problem
        return problem

    def of(self, composed: DictConfig) -> tuple[store.Setting, None, dict[str, Any]]:
        config = resolved(composed)
        posterior, method = (
            {key: value for key, value in config[group].items() if key not in KEYS_FOR_RUNS}
            for group in ("posterior", "method")
        )
        problem = self._problem(posterior)
        setting = store.Setting(
            dataset=config["dataset_name"],
            dataset_config=posterior,
            data=problem.fingerprint,
            n_train=problem.posterior.n_observations,
            model=config["model_name"],
            model_config=method,
            code=source_digest(method),
            layers=[],
            seed=config["seed"],
            task="inference",
        )
        notes = {
            "display_names": {group: config[group].get("display_name") for group in ("dataset", "model")},
            "overridden": self._overrides.of(composed),
            "shape": [],
        }
        return setting, None, notes


class MethodEvaluator:
    """Runs repeats of one method on one posterior. The clock stops while its draws are judged."""

    size = 1

    def __init__(self, setting: store.Setting, problem: Problem) -> None:
        self.posterior = problem.posterior
        self.judge = Judge(problem.posterior, problem.reference)
        self.method = build(setting.model_config)
        try:
            signature(self.method).bind("posterior", "key")
        except TypeError as error:
            raise InputError(
                f"A method is a function of (posterior, key) and its YAML file's keys: {error}."
            ) from error

    def __call__(self, seeds: dict[int, int], picture: object) -> pd.DataFrame:
        return pd.DataFrame([recorded(partial(self._run, seed), number) for number, seed in seeds.items()])

    def _stages(self, key: jax.Array) -> Iterator[Draws]:
        found = self.method(self.posterior, key)
        for draws in found if isinstance(found, Iterator) else [found]:
            if not isinstance(draws, Draws):
                raise InputError(f"A method yields or returns mdlbench.inference.Draws; got {type(draws).__name__}.")
            yield jax.device_get(draws)

    def _run(self, seed: int) -> dict[str, object]:
        seconds = compile_seconds = 0.0
        curve, last = [], None
        with jax.enable_x64(True):
            stages = self._stages(jax.random.key(seed))
            while True:
                with Stopwatch() as clock:
                    draws = next(stages, None)
                if draws is None:
                    break
                seconds, compile_seconds = seconds + clock.seconds, compile_seconds + clock.compile_seconds
                last, errors = draws, self.judge.errors(draws)
                worst = errors.abs().max(skipna=False)
                curve.append([seconds, *worst])
        if last is None:
            raise InputError("The method gave no draws.")
        if not np.isfinite(errors["mean_error"]).all():
            raise InputError(f"The draws of {errors.index[~np.isfinite(errors['mean_error'])][0]} are not finite.")
        return {
            **worst,
            **self.judge.diagnostics(last),
            "fit_seconds": seconds,
            "compile_seconds": compile_seconds,
            "curve": json.dumps(curve),
            "scalars": json.dumps(dict(zip(errors.index, errors.round(4).to_numpy().tolist(), strict=True))),
        }


class Seeds:
    """What a job opens in `task=inference`: a posterior, and a seed for each repeat."""

    def __init__(self, job: Job) -> None:
        self.seed = job.setting.seed
        with chdir(job.origin.cwd):
            self.problem = open_problem(job.setting.dataset_config, job.out)

    def draw(self, numbers: range) -> dict[int, int]:
        return {number: int(np.random.default_rng([self.seed, number]).integers(2**31)) for number in numbers}

    def evaluator(self, job: Job) -> MethodEvaluator:
        return MethodEvaluator(job.setting, self.problem)
