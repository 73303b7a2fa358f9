"""Calling a measure, built in or a user's, on a fitted model."""

import logging
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from functools import cache
from inspect import Parameter, signature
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
    """What a measure is taken of: a fit, or a batch of fits, with its rows."""

    model: Estimator
    sample: Sample  # the training rows, and then the test rows
    n_train: int
    layers: Sequence[int]
    seed: int | np.ndarray

    def measured(self, measures: Sequence["Measure"]) -> dict[str, object]:
        """Take the measures of a single fit, each on a fresh copy of the rows. Return their values and errors."""
        record: dict[str, object] = {}
        all_rows = np.arange(len(self.sample.values))
        for measure in measures:
            with_copied_rows = self._replace(sample=self.sample.take(all_rows))
            columns = measure.of(with_copied_rows, measure.function, fits=1)
            record |= {name: value if isinstance(value, str) else value.item() for name, value in columns.items()}
        return record


def _build_function(name: str, config: Mapping[str, Any]) -> Callable:
    """Return the measure's function with its YAML file's arguments filled in. Refuse one that we could not call."""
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
    """A named function of a fit. An *added* measure is one that is taken only if `measures=[…]` names it."""

    def __init__(self, name: str, config: Mapping[str, Any]) -> None:
        self.name = name
        self.is_added = name not in ALWAYS_MEASURED
        target = {key: value for key, value in config.items() if key not in (*KEYS_FOR_REPORTS, "batched")}
        self.function = _build_function(name, target)
        # In the config, `batched` is true if the same function can measure a batch of fits, or names one that can.
        batched = config.get("batched")
        self.batched: Any = None
        if batched is True:
            self.batched = self.function
        elif batched:
            self.batched = _build_function(name, target | {"_target_": batched})

    def _call(self, function: Any, occasion: Occasion) -> object:
        """Call the function with the keywords that it names. Return None if it needs labels, and there are none."""
        model, sample, n_train, layers, seed = occasion
        parameters = signature(function).parameters
        needs_labels = "labels" in parameters and parameters["labels"].default is Parameter.empty
        if needs_labels and sample.labels is None:
            return None
        test_labels = None if sample.labels is None else sample.labels[..., n_train:]
        if isinstance(sample.values, np.ndarray):  # which may begin with an axis of fits
            train, test = np.split(sample.values, [n_train], axis=-2)
        else:
            train, test = sample.values[:n_train], sample.values[n_train:]
        offered = dict(zip(_KEYWORDS, (test_labels, sample, tuple(layers), seed), strict=True))
        unfilled = parameters.keys() - function.keywords  # the YAML file's values take precedence
        return function(model, train, test, **{key: value for key, value in offered.items() if key in unfilled})

    def of(self, occasion: Occasion, function: Callable, fits: int) -> dict[str, Any]:
        """Return a value for each fit, under the measure's name; or nothing, if the measure does not apply.

        An added measure that fails returns its error instead, under NAME_error.
        """
        try:
            result = self._call(function, occasion)
            if result is None:
                return {}
            values = np.asarray(result)
            if values.size != fits or values.dtype.kind not in "biuf":
                raise InputError(f"{self.name} must return a number for each fit; got {result!r:.60}.")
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
