"""The one door through which every measure, built in or a user's, meets a fitted model."""

import logging
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from functools import cache
from inspect import signature
from typing import Any, NamedTuple

import numpy as np

from mdlbench.bench.configs import built_in
from mdlbench.bench.interruptions import is_interruption
from mdlbench.bench.models import Estimator
from mdlbench.datasets.sample import Sample
from mdlbench.datasets.targets import accepts, build
from mdlbench.errors import InputError, describe_error

ALWAYS_MEASURED = ("train_nll", "test_nll", "occupied", "ari", "ari_groups", "floor_nll", "mdl", "bic", "converged")
KEYS_FOR_REPORTS = ("display_name", "higher_is_better")
ONE_AT_A_TIME = threading.RLock()  # for catching warnings, and for users' code, which may not expect threads
_KEYWORDS = ("labels", "sample", "layers", "random_state")
_log = logging.getLogger(__name__)


class Occasion(NamedTuple):
    """A fit, or a batch of fits."""

    model: Estimator
    sample: Sample  # the training rows, and then the test rows
    n_train: int
    layers: Sequence[int]
    seed: int | np.ndarray

    def measured(self, measures: Sequence["Measure"]) -> dict[str, object]:
        """Each measure of a lone fit gets its own copy of the rows."""
        found, everything = dict[str, object](), np.arange(len(self.sample.values))
        for measure in measures:
            own = measure.of(self._replace(sample=self.sample.take(everything)), measure.function, 1)
            found |= {name: value if isinstance(value, str) else value.item() for name, value in own.items()}
        return found


def _bound(name: str, config: Mapping[str, Any]) -> Callable:
    function = build(config)
    try:
        signature(function).bind(*range(3), **{key: None for key in _KEYWORDS if accepts(function, key)})
    except TypeError as error:
        raise InputError(
            f"The measure {name} must be a function of (model, train, test), and of any of {', '.join(_KEYWORDS)} "
            f"and the keys in its YAML file: {error}."
        ) from error
    return function


class Measure:
    def __init__(self, name: str, config: Mapping[str, Any]) -> None:
        self.name, self.is_added, batched = name, name not in ALWAYS_MEASURED, config.get("batched")
        target = {key: value for key, value in config.items() if key not in (*KEYS_FOR_REPORTS, "batched")}
        self.function = _bound(name, target)
        self.batched: Any = batched and (
            self.function if batched is True else _bound(name, target | {"_target_": batched})
        )

    def _call(self, function: Any, occasion: Occasion) -> object:
        model, sample, n_train, layers, seed = occasion
        labels = None if sample.labels is None else sample.labels[..., n_train:]
        offered, named = (
            zip(_KEYWORDS, (labels, sample, tuple(layers), seed), strict=True),
            signature(function).parameters,
        )
        if labels is None and "labels" in named and named["labels"].default is named["labels"].empty:
            return None
        values = sample.values
        parts = (
            np.split(values, [n_train], -2) if isinstance(values, np.ndarray) else (values[:n_train], values[n_train:])
        )
        return function(model, *parts, **{key: own for key, own in offered if key in named.keys() - function.keywords})

    def of(self, occasion: Occasion, function: Callable, fits: int) -> dict[str, Any]:
        """The column of values, if it applies. An added measure that fails gives its error instead."""
        try:
            if (found := self._call(function, occasion)) is None:
                return {}
            if (values := np.asarray(found)).size != fits or values.dtype.kind not in "biuf":
                raise InputError(f"{self.name} must return a number for each fit; got {found!r:.60}.")
            return {self.name: values.astype(float).reshape(fits)}
        except Exception as error:
            if not self.is_added or is_interruption(error):
                raise
            _log.debug("The measure %s failed", self.name, exc_info=True)
            return {f"{self.name}_error": describe_error(error)}

    def of_batch(self, occasion: Occasion) -> dict[str, Any]:
        with ONE_AT_A_TIME if self.is_added else nullcontext():
            return self.of(occasion, self.batched, len(occasion.sample.values))


@cache
def usual_measures() -> list[Measure]:
    return [Measure(name, built_in("measure", name)) for name in ALWAYS_MEASURED]
