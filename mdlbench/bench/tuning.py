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

_USUAL_FOLDS = 5
_log = logging.getLogger(__name__)


class Choice(NamedTuple):
    make: Callable[[int], Estimator]
    record: dict[str, Any]


def tuned_values(config: Mapping[str, Any]) -> dict[str, list]:
    """By dotted name. A `tune` that is no mapping is an ordinary argument, as some samplers have."""
    listed = flattened(config["tune"]) if isinstance(config.get("tune"), Mapping) else {}
    for name, values in listed.items():
        if not isinstance(values, list) or not values:
            raise InputError(f"tune.{name} must list the values to try, as in [0.01, 0.1]; got {values!r}.")
    check_limit("candidates to tune", math.prod(map(len, listed.values())))
    return listed


def candidates(config: Mapping[str, Any]) -> list[tuple[dict[str, Any], dict[str, Any]]]:
    """Each combination of values, with the model's config under it."""
    listed, found = tuned_values(config), []
    ours = [key for key in KEYS_FOR_TUNING if key != "tune" or isinstance(config.get(key), Mapping)]
    for values in product(*listed.values()):
        own: Any = OmegaConf.create({key: value for key, value in config.items() if key not in ours})
        for name, value in (chosen := dict(zip(listed, values, strict=True))).items():
            OmegaConf.update(own, name, value, merge=False)
        found.append((chosen, OmegaConf.to_container(own)))
    return found  # type: ignore[return-value]


class Tuner:
    def __init__(self, config: Mapping[str, Any], example: Sample | None = None, scored: bool = True) -> None:
        self.values, configs = zip(*candidates(config), strict=True)
        self.searches, self.folds = bool(self.values[0]), config.get("tune_folds", _USUAL_FOLDS)
        check_number("tune_folds", self.folds, 2, kind=Integral)
        self.makers = [model_maker(own, example, scored or self.searches) for own in configs]

    def choose(self, repeat: Repeats, n_train: int) -> Choice:
        return self.validate(repeat, n_train) if self.searches else Choice(self.makers[0], {})

    def validate(self, repeat: Repeats, n_train: int) -> Choice:
        """The first candidate with the least error on the validation rows, or else over folds of the training rows."""
        (sample,), (seed,), (train, validation, _) = repeat.samples, repeat.model_seeds, repeat.split(0, n_train)
        pairs = [(train, validation)]
        if not len(validation):
            folds = repeat.splitting.fold_numbers(sample.roles, train, self.folds)
            pairs = [(train[folds != fold], train[folds == fold]) for fold in range(self.folds)]
        shares = [len(held) if sample.weights is None else sample.weights[held].sum() for _, held in pairs]

        def error_of(model: Estimator, fitted: np.ndarray, held: np.ndarray) -> np.ndarray:
            model.fit(sample.rows(fitted), **sample.weighing(fitted))
            return mean_error(model, sample.rows(held), **sample.weighing(held))

        errors, reason = np.full(len(self.makers), np.inf), "no finite error"
        for i, make in enumerate(self.makers):
            try:
                with warnings.catch_warnings(action="ignore"):
                    total = sum(
                        share and share * error_of(make(seed), *pair) for share, pair in zip(shares, pairs, strict=True)
                    )
                errors[i] = total / sum(shares) if np.isfinite(total) else np.inf
            except Exception as error:
                if is_interruption(error):
                    raise
                reason = describe_error(error)
                _log.debug("The candidate %s failed: %s", self.values[i], reason)
        if not np.isfinite(errors[best := int(errors.argmin())]):
            raise InputError(f"Every candidate failed in validation: {reason}")
        return Choice(self.makers[best], {"validation_nll": errors[best], "tuned": json.dumps(self.values[best])})


class Chosen(NamedTuple):
    """What a search on one repeat's training rows has found."""

    model_config: dict[str, Any]
    values: dict[str, Any]
    validation_nll: float


class Searched(Tuner):
    """Gives each repeat the model that its own search chose."""

    def __init__(self, choices: Mapping[int, Chosen], example: Sample) -> None:
        super().__init__(next(iter(choices.values())).model_config, example)
        self.choices, self.example, self.searches = choices, example, True

    def choose(self, repeat: Repeats, n_train: int) -> Choice:
        config, values, error = self.choices[repeat.numbers[0]]
        make, record = Tuner(config, self.example).choose(repeat, n_train)
        tuned = values | json.loads(record.get("tuned", "{}"))
        return Choice(make, {"validation_nll": error, "tuned": json.dumps(tuned)})
