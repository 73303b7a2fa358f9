"""From a dataset's config to its rows, whatever its `_target_` returns."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from mdlbench.datasets.files import Table
from mdlbench.datasets.own import as_sample
from mdlbench.datasets.sample import Sample
from mdlbench.datasets.targets import accepts, build
from mdlbench.errors import InputError
from mdlbench.tables.kinds import GAUSSIAN

# Keys of a dataset's config that are for the benchmark, not for its `_target_`.
DEFAULTS_FOR_RUNS = ("layers", "train_size", "max_repeats", "covariance_type", "protocol")
_COLUMN_OPTIONS = ("family", "complete_rows", "find_ordinals")


@dataclass(frozen=True)
class Source:
    draw: Callable[[np.random.Generator], Sample]
    example: Sample
    """The whole table, or one fixed draw of a generator."""
    generated: bool = False

    @cached_property
    def fingerprint(self) -> str:
        """Changes with the data, so that an edited file never meets its old results."""
        frame = pd.DataFrame(self.example.values).assign(_labels=self.example.labels)
        if self.example.weights is not None:
            frame["_weights"] = self.example.weights
        return hashlib.sha256(pd.util.hash_pandas_object(frame).to_numpy().tobytes()).hexdigest()[:12]


def _as_sample(loaded: Any, options: dict[str, Any]) -> Sample:
    if isinstance(loaded, Sample):
        return loaded
    if isinstance(loaded, Table):
        return as_sample(loaded, **options)
    if isinstance(loaded, Mapping):  # scikit-learn's Bunch
        loaded = loaded["data"], loaded.get("target")
    values, labels = loaded if isinstance(loaded, tuple) else (loaded, None)
    if np.ndim(values) != 2:
        raise InputError("A dataset must return a table of rows by columns, or a pair of that and labels.")
    frame = values if isinstance(values, pd.DataFrame) else pd.DataFrame(values).add_prefix("x")
    labels = None if labels is None else pd.Series(np.asarray(labels), name="label")
    table = Table(frame.reset_index(drop=True), labels, {}, pd.DataFrame(index=range(len(frame))))
    return as_sample(table, **{"family": GAUSSIAN, **options})


def target_config(config: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in config.items() if key not in DEFAULTS_FOR_RUNS + _COLUMN_OPTIONS}


def open_source(config: Mapping[str, Any]) -> Source:
    """A target with a `random_state` argument that the config leaves open is a generator."""
    options = {key: config[key] for key in _COLUMN_OPTIONS if key in config}
    target = target_config(config)
    load = build(target)
    if "random_state" in target or not accepts(load, "random_state"):
        table = _as_sample(load(), options)
        return Source(lambda random: table, table)

    def draw(random: np.random.Generator) -> Sample:
        return _as_sample(load(random_state=int(random.integers(2**32))), options)

    return Source(draw, draw(np.random.default_rng(0)), generated=True)
