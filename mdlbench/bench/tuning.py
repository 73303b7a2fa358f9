"""Choosing among the values that a model's `tune` lists. Nothing here is given a test row."""

import json
import logging
import math
import warnings
from collections.abc import Callable, Mapping
from itertools import product
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from omegaconf import OmegaConf

from mdlbench.bench.configs import KEYS_FOR_TUNING, flattened
from mdlbench.bench.interruptions import is_interruption
from mdlbench.bench.measures import mean_error
from mdlbench.bench.models import Estimator, model_maker
from mdlbench.datasets.sample import Repeats, Sample
from mdlbench.errors import InputError, check_number, describe_error
from mdlbench.limits import check_limit

Folds = list[tuple[np.ndarray, np.ndarray]]  # the training rows and the held-out rows of each
_USUAL_FOLDS = 5
_log = logging.getLogger(__name__)


class Choice(NamedTuple):
    make: Callable[[int], Estimator]  # from a seed to the chosen model, not yet fitted
    record: dict[str, Any]  # columns for the repeat's results: the chosen values and their validation error


def tuned_values(config: Mapping[str, Any]) -> dict[str, list]:
    """Return the values to try for each argument, by its dotted name.

    A `tune` that is not a mapping is an ordinary argument of the model, as some samplers have.
    """
    listed = flattened(config["tune"]) if isinstance(config.get("tune"), Mapping) else {}
    for name, values in listed.items():
        if not isinstance(values, list) or not values:
            raise InputError(f"tune.{name} must list the values to try, as in [0.01, 0.1]; got {values!r}.")
    check_limit("candidates to tune", math.prod(map(len, listed.values())))
    return listed


def candidates(config: Mapping[str, Any]) -> list[tuple[dict[str, Any], dict[str, Any]]]:
    """Return each combination of the tuned values, with the model's config for it."""
    listed = tuned_values(config)
    tuning_keys = [key for key in KEYS_FOR_TUNING if key != "tune" or isinstance(config.get(key), Mapping)]
    fixed = {key: value for key, value in config.items() if key not in tuning_keys}
    found = []
    for combination in product(*listed.values()):
        values = dict(zip(listed, combination, strict=True))
        candidate: Any = OmegaConf.create(fixed)
        for name, value in values.items():
            OmegaConf.update(candidate, name, value, merge=False)
        found.append((values, OmegaConf.to_container(candidate)))
    return found  # type: ignore[return-value]


def _validation_error(make: Callable[[int], Estimator], repeat: Repeats, folds: Folds) -> float:
    """Return the mean error of all held-out rows, each under a model fitted to its fold's training rows."""
    sample = repeat.samples[0]
    weights = [len(held_out) if sample.weights is None else sample.weights[held_out].sum() for _, held_out in folds]
    total = 0.0
    for weight, (train, held_out) in zip(weights, folds, strict=True):
        if weight:
            model = make(repeat.model_seeds[0])
            model.fit(sample.rows(train), **sample.weighing(train))
            total += weight * mean_error(model, sample.rows(held_out), **sample.weighing(held_out))
    return total / sum(weights) if np.isfinite(total) else np.inf


class Tuner:
    """Chooses a model's arguments for each repeat. A model without `tune` has one candidate, and needs no search."""

    def __init__(self, config: Mapping[str, Any], example: Sample | None = None, scored: bool = True) -> None:
        self.values, configs = zip(*candidates(config), strict=True)
        self.searches = bool(self.values[0])
        self.folds = config.get("tune_folds", _USUAL_FOLDS)
        check_number("tune_folds", self.folds, 2, kind=Integral)
        self.makers = [model_maker(candidate, example, scored or self.searches) for candidate in configs]

    def choose(self, repeat: Repeats, n_train: int) -> Choice:
        return self.validate(repeat, n_train) if self.searches else Choice(self.makers[0], {})

    def _validation_folds(self, repeat: Repeats, n_train: int) -> Folds:
        """Hold out the dataset's validation rows if it has some, or else each fold of the training rows."""
        train, validation, _ = repeat.split(0, n_train)
        if len(validation):
            return [(train, validation)]
        fold_of_row = repeat.splitting.fold_numbers(repeat.samples[0].roles, train, self.folds)
        return [(train[fold_of_row != fold], train[fold_of_row == fold]) for fold in range(self.folds)]

    def validate(self, repeat: Repeats, n_train: int) -> Choice:
        """Choose the candidate with the least validation error; of equals, the first."""
        folds = self._validation_folds(repeat, n_train)
        errors = np.full(len(self.makers), np.inf)
        reason = "no finite error"
        for i, make in enumerate(self.makers):
            try:
                with warnings.catch_warnings(action="ignore"):
                    errors[i] = _validation_error(make, repeat, folds)
            except Exception as error:
                if is_interruption(error):
                    raise
                reason = describe_error(error)
                _log.debug("The candidate %s failed: %s", self.values[i], reason)
        best = int(errors.argmin())
        if not np.isfinite(errors[best]):
            raise InputError(f"Every candidate failed in validation: {reason}")
        return Choice(self.makers[best], {"validation_nll": errors[best], "tuned": json.dumps(self.values[best])})


class Chosen(NamedTuple):
    """What a search on one repeat's training rows has found."""

    model_config: dict[str, Any]
    values: dict[str, Any]
    validation_nll: float


class Searched(Tuner):
    """Gives each repeat the model that a sweeper chose for that repeat."""

    def __init__(self, choices: Mapping[int, Chosen], example: Sample) -> None:
        super().__init__(next(iter(choices.values())).model_config, example)
        self.choices = choices
        self.example = example
        self.searches = True

    def choose(self, repeat: Repeats, n_train: int) -> Choice:
        config, values, error = self.choices[repeat.numbers[0]]
        make, record = Tuner(config, self.example).choose(repeat, n_train)
        tuned = values | json.loads(record.get("tuned", "{}"))
        return Choice(make, {"validation_nll": error, "tuned": json.dumps(tuned)})
