"""A batch's specs as the iteration takes them: a `Plan` that JAX compiles in, and `Settings` that it does not."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mdlbench.arrays import Array, round_up
from mdlbench.data.data import Data
from mdlbench.data.schema import Schema
from mdlbench.engine.spec import Restarts, Spec, check_spec
from mdlbench.families.base.product import Product

LAST_RUN_ITERATIONS = 5  # times `max_iter`, for the finalists among varied restarts
_SHORTEST_HISTORY = 1024


@dataclass(frozen=True)
class Plan:
    """What all fits of a batch have in common. See `Spec` for the fields that it has too."""

    family: Product
    widths: tuple[int, ...]  # room for this many cells in each layer
    link: str
    max_parents: int | None
    exact: bool
    learns_upper_weights: bool
    tails: bool
    has_dropout: bool
    start: Restarts  # whose count is known by now, and is `restarts`
    softens_start: bool
    history: int  # room for the costs of this many iterations
    dtype: str
    finalists: int = 0  # so many of the cheapest restarts get a last, longer run
    fades_blur: bool = False  # whether that run all but drops discrete columns' blur, to reach the likeliest fit

    @property
    def restarts(self) -> int:
        return self.start.count or 1

    def precise(self) -> "Plan":
        """The same plan, with arithmetic that is slower but cannot cancel."""
        return replace(self, family=self.family.with_precision(True))


class Settings(NamedTuple):
    """What may differ from fit to fit, and changes no compiled code. Each is `(fits,)` unless it says otherwise."""

    seed: Array
    cells: Array  # (fits, layers) how many cells of each layer are in use
    blur: Array  # NaN for "auto"
    strength: Array  # (fits, 2), NaN for "auto"
    unit_variance: Array  # (fits, columns), as in `Data`
    dropout: Array
    tol: Array
    max_iter: Array
    blur_multipliers: Array | None = None  # (fits, columns)
    first_strengths: tuple[Array, ...] = ()  # as in `Starts`
    draws: tuple[Array, ...] = ()  # for each layer, the (fits, restarts, cells, trials) uniform draws of its k-means


def _history_room(spec: Spec) -> int:
    if not spec.keeps_history:
        return 0
    iterations = spec.max_iter * (LAST_RUN_ITERATIONS if spec.restarts.count is None else 1)
    return max(_SHORTEST_HISTORY, round_up(iterations, 1))


def plan_for(specs: Sequence[Spec], schema: Schema, softens_start: bool = True) -> Plan:
    """Specs that mean the same give the same plan, and so share one compiled program."""
    spec = specs[0]
    check_spec(spec, schema)
    widths = spec.padded_layers or tuple(map(max, zip(*(each.layers for each in specs), strict=True)))
    limits_parents = spec.max_parents is not None and spec.max_parents < widths[0]
    probes_columns = spec.restarts.probes_columns and schema.continuous > 0
    return Plan(
        family=schema.family,
        widths=widths,
        link=spec.link,
        max_parents=spec.max_parents if limits_parents else None,
        exact=spec.exact,
        learns_upper_weights=spec.learns_upper_weights,
        tails=spec.tails and schema.continuous > 0,
        has_dropout=spec.dropout > 0,
        start=replace(spec.restarts, count=spec.restarts.count or 1, probes_columns=probes_columns),
        softens_start=softens_start,
        history=_history_room(spec),
        dtype=spec.dtype,
    )


def settings_for(specs: Sequence[Spec], data: Data, seeds: np.ndarray) -> Settings:
    """For one spec, or for one for each seed."""
    spec = specs[0]

    def for_each_fit(values: ArrayLike, dtype: str = spec.dtype) -> np.ndarray:
        return np.full((len(seeds), *np.shape(values)[1:]), values, dtype)

    return Settings(
        seed=for_each_fit(seeds, "int64"),
        cells=for_each_fit([each.layers for each in specs], "int64"),
        blur=for_each_fit([np.nan if each.blur is None else each.blur for each in specs]),
        strength=for_each_fit([each.strength or (np.nan, np.nan) for each in specs]),
        unit_variance=for_each_fit(data.unit_variance),
        dropout=for_each_fit([spec.dropout]),
        tol=for_each_fit([spec.tol]),
        max_iter=for_each_fit([spec.max_iter], "int64"),
        blur_multipliers=None if spec.blur_multipliers is None else for_each_fit([spec.blur_multipliers]),
    )
