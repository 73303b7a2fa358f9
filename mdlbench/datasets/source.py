"""From a dataset's config to its rows, whatever its `_target_` returns."""

import hashlib
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from mdlbench.datasets.files import Table
from mdlbench.datasets.own import as_sample
from mdlbench.datasets.sample import Sample
from mdlbench.datasets.splits import TEST, TRAIN, VALIDATION
from mdlbench.datasets.targets import COLUMN_OPTIONS, accepts, build, lacking_arguments, takes
from mdlbench.errors import InputError, check_choice
from mdlbench.families import GAUSSIAN

# Keys of a dataset's config that are for the benchmark, not for its `_target_`.
DEFAULTS_FOR_RUNS = ("layers", "train_size", "max_repeats", "covariance_type", "protocol", "display_name")
_PUBLIC_TARGETS = re.compile(
    r"mdlbench\.datasets\.(public|synthetic)\.\w+|sklearn\.datasets\.(make_\w+|load_(iris|wine|digits|breast_cancer))"
)
_ROLES = ("group", "outcomes")  # of columns, which a file's reader takes itself
_PARTS = {"train": TRAIN, "validation": VALIDATION, "test": TEST}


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
        for name in ("weights", "units", "parts"):
            if (column := getattr(self.example, name)) is not None:
                frame[f"_{name}"] = column
        return hashlib.sha256(pd.util.hash_pandas_object(frame).to_numpy().tobytes()).hexdigest()[:12]


def _is_table(loaded: Any) -> bool:
    return not isinstance(loaded, tuple | Mapping) and np.ndim(loaded) == 2


def _with_outcomes(table: Table, outcomes: str | list[str] | None) -> Table:
    """Take these columns out of those that are modelled."""
    names = [outcomes] if isinstance(outcomes, str) else list(outcomes or ())
    for name in names:
        check_choice("Each of dataset.outcomes", name, list(table.frame))
    return replace(table, frame=table.frame.drop(columns=names), outcomes=table.frame[names]) if names else table


def _as_table(loaded: Any, group: str | None) -> Table:
    if isinstance(loaded, Mapping) and "data" in loaded:  # scikit-learn's Bunch
        loaded = loaded["data"], loaded.get("target")
    values, labels = loaded if isinstance(loaded, tuple) and len(loaded) == 2 else (loaded, None)
    if not _is_table(values) or (labels is not None and np.size(labels) != len(values)):
        raise InputError(
            "A dataset must return a table of rows by columns, or (table, labels). For a fixed split, return "
            "(train, test) or (train, validation, test) of either."
        )
    frame = (values if isinstance(values, pd.DataFrame) else pd.DataFrame(values).add_prefix("x")).reset_index(
        drop=True
    )
    if group is not None:
        check_choice("dataset.group", group, list(frame))
    groups = None if group is None else frame.pop(group)
    labels = None if labels is None else pd.Series(np.ravel(labels), name="label")
    return Table(frame, labels, {}, pd.DataFrame(index=frame.index), groups=groups)


def _by_part(loaded: Any) -> dict[int, Any]:
    if isinstance(loaded, Mapping) and "train" in loaded and loaded.keys() <= _PARTS.keys():
        return {part: loaded[name] for name, part in _PARTS.items() if name in loaded}
    if not isinstance(loaded, tuple | list) or not 2 <= len(loaded) <= 4:
        return {TRAIN: loaded}
    if len(loaded) == 4:  # as from train_test_split
        tables = _is_table(loaded[0]) and _is_table(loaded[1])
        return {TRAIN: tuple(loaded[::2]), TEST: tuple(loaded[1::2])} if tables else {TRAIN: loaded}
    if not all(isinstance(own, tuple) or _is_table(own) for own in loaded):
        return {TRAIN: loaded}
    return dict(zip((TRAIN, TEST) if len(loaded) == 2 else (TRAIN, VALIDATION, TEST), loaded, strict=True))


def _as_sample(loaded: Any, group: str | None, outcomes: list[str] | None, options: dict[str, Any]) -> Sample:
    if isinstance(loaded, Sample):
        if outcomes:
            raise InputError("This dataset generates only the columns to model. Remove dataset.outcomes.")
        return loaded
    if isinstance(loaded.get(TRAIN) if isinstance(loaded, dict) else loaded, Table):
        tables = loaded if isinstance(loaded, dict) else {TRAIN: loaded}
        return as_sample({part: _with_outcomes(table, outcomes) for part, table in tables.items()}, **options)
    tables = {part: _with_outcomes(_as_table(own, group), outcomes) for part, own in _by_part(loaded).items()}
    if len(columns := {frozenset(table.frame) for table in tables.values()}) > 1:
        odd = sorted(map(str, frozenset.union(*columns) - frozenset.intersection(*columns)))
        raise InputError(f"The parts of the split differ in their columns: {odd[:10]}. Labels must have one axis.")
    return as_sample(tables, **{"family": GAUSSIAN, **options})


def is_public(config: Mapping[str, Any]) -> bool:
    """Whether a dataset's rows are surely no one's own, because a library holds or generates them."""
    return _PUBLIC_TARGETS.fullmatch(config.get("_target_", "")) is not None


def target_config(config: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in config.items() if key not in DEFAULTS_FOR_RUNS + COLUMN_OPTIONS}


def open_source(config: Mapping[str, Any]) -> Source:
    """A target with a `random_state` argument that the config leaves open is a generator."""
    options, target = {key: config[key] for key in COLUMN_OPTIONS if key in config}, target_config(config)
    group, outcomes = (target.pop(key) if key in target and not takes(target, key) else None for key in _ROLES)
    load = build(target)
    if lacking := lacking_arguments(load, "random_state"):
        raise InputError(
            f"{target['_target_']} needs {', '.join(lacking)}. Give each a key in the dataset's YAML file."
        )
    if "random_state" in target or not accepts(load, "random_state"):
        table = _as_sample(load(), group, outcomes, options)
        return Source(lambda random: table, table)

    def draw(random: np.random.Generator) -> Sample:
        return _as_sample(load(random_state=int(random.integers(2**32))), group, outcomes, options)

    return Source(draw, draw(np.random.default_rng(0)), generated=True)
