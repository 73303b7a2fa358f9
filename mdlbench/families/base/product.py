"""The family of a whole table: the product of one family for each kind of column that it has."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import accumulate, chain, pairwise, repeat, starmap
from typing import Any

import numpy as np

from mdlbench.arrays import Array, namespace, trees
from mdlbench.families.base.conjugate import ConjugateProduct, Estimates
from mdlbench.families.base.family import EStep, Family, Moments, NumPyroForm
from mdlbench.families.base.geometry import Geometry, Side
from mdlbench.families.base.rows import Rows


@dataclass(frozen=True, kw_only=True)
class Product(Geometry):
    """Cells, blurs and sums are tuples with an entry for each part, and each part has consecutive columns.

    Every network has a product, even of one part. Its methods are those of `Family`, applied part by part.
    """

    parts: tuple[Family, ...]

    @classmethod
    def of(cls, *parts: Family) -> "Product":
        return cls(parts=parts, width=sum(part.width for part in parts))

    def with_precision(self, precise: bool) -> "Product":
        return Product.of(*(replace(part, precise=precise) for part in self.parts))

    def entry_of(self, name: str, entries: Sequence) -> Any:
        """From a tuple with an entry for each part, take that of the family of this name. None if there is none."""
        return next((entry for part, entry in zip(self.parts, entries, strict=True) if part.name == name), None)

    def part(self, name: str) -> Any:
        return self.entry_of(name, self.parts)

    def columns_of(self, name: str) -> slice:
        return self.entry_of(name, self.columns)

    @cached_property
    def columns(self) -> tuple[slice, ...]:
        """The columns of each part."""
        edges = accumulate((part.width for part in self.parts), initial=0)
        return tuple(starmap(slice, pairwise(edges)))

    def split(self, rows: Rows) -> list[Rows]:
        return [Rows(rows.values[..., columns, :], rows.missing) for columns in self.columns]

    def _each(self, method: str, *per_part: Iterable, **shared: Any) -> tuple:
        """Call a method of every part, with that part's entry of each positional argument."""
        calls = zip(self.parts, *per_part, strict=False)
        return tuple(getattr(part, method)(*arguments, **shared) for part, *arguments in calls)

    # The geometry.

    @property
    def dimension(self) -> int:
        return sum(part.dimension for part in self.parts)

    @property
    def shared_dimension(self) -> int:
        return sum(part.shared_dimension for part in self.parts)

    def natural(self, cells: tuple) -> tuple:
        return self._each("natural", cells)

    def expectation(self, cells: tuple) -> tuple:
        return self._each("expectation", cells)

    def from_natural(self, natural: tuple) -> tuple:
        return self._each("from_natural", natural)

    def from_expectation(self, expectation: tuple) -> tuple:
        return self._each("from_expectation", expectation)

    def inner(self, natural: tuple, expectation: tuple) -> Array:
        return trees.total(*self._each("inner", natural, expectation))

    def log_partition(self, natural: tuple) -> Array:
        return trees.total(*self._each("log_partition", natural))

    def negative_entropy(self, expectation: tuple) -> Array:
        return trees.total(*self._each("negative_entropy", expectation))

    def metric_product(self, cells: tuple, vector: tuple) -> tuple:
        return self._each("metric_product", cells, vector)

    def log_metric_determinant(self, cells: tuple) -> Array:
        return trees.total(*self._each("log_metric_determinant", cells))

    def prepare(self, cells: tuple) -> tuple:
        return self._each("prepare", cells)

    def bare(self, cells: tuple) -> tuple:
        return self._each("bare", cells)

    def with_row_parameters(self, cells: tuple, source: tuple | None) -> tuple:
        return self._each("with_row_parameters", cells, source or repeat(None))

    def divergence(self, first: tuple, second: tuple) -> Array:
        return trees.total(*self._each("divergence", first, second))

    def pool(self, cells: tuple, shares: Array) -> tuple:
        return self._each("pool", cells, shares=shares)

    # The iteration.

    @property
    def coupled(self) -> int:
        return sum(part.coupled for part in self.parts)

    def footprint(self, most_missing: int | None = None) -> tuple[int, int]:
        shared, per_cell = zip(*self._each("footprint", most_missing=most_missing), strict=True)
        return sum(shared), sum(per_cell)

    def prepare_for_rows(self, cells: tuple) -> tuple:
        return self._each("prepare_for_rows", cells)

    def e_step(self, rows: Rows, cells: tuple, offset: Array, blur: tuple | None) -> EStep:
        offsets = chain([offset], repeat(namespace(offset).zeros_like(offset)))  # so that it is added once
        steps = self._each("e_step", self.split(rows), cells, offsets, blur or repeat(None))

        def collect(responsibilities: Array) -> tuple:
            return tuple(step.collect(responsibilities) for step in steps)

        return EStep(trees.total(*(step.scores for step in steps)), collect)

    def m_step(self, sums: tuple, mass: Array, cells: tuple, blur: tuple) -> tuple:
        """A cell that has no mass stays as it is."""
        estimated = self._each("m_step", sums, repeat(mass), cells, blur)
        return self._each("unless_empty", repeat(mass), estimated, cells)

    def interpolate(self, pairs: tuple, shares: Array, mean_rate: Array) -> tuple:
        return self._each("interpolate", pairs, shares=shares, mean_rate=mean_rate)

    def cancellation(self, cells: tuple) -> np.ndarray | float:
        return reduce(np.maximum, self._each("cancellation", cells))

    def collapsed(self, cells: tuple, blur: tuple, varying: np.ndarray) -> np.ndarray | bool:
        by_part = (varying[:, columns] for columns in self.columns)
        return reduce(np.logical_or, self._each("collapsed", cells, blur, by_part))

    def share(self, cells: tuple, mass: Array) -> tuple:
        return self._each("share", cells, mass=mass)

    def seen_by_parents(self, cells: tuple, blur: tuple) -> tuple:
        return self._each("seen_by_parents", cells, blur)

    # The conjugate link.

    def conjugate(self, mass: Array, cells: tuple) -> ConjugateProduct:
        return ConjugateProduct(self._each("conjugate", repeat(mass), cells))

    @property
    def row_dimension(self) -> int:
        return sum(part.row_dimension for part in self.parts)

    def with_shared_parameters(self, estimates: Estimates, mass: Array, old: tuple, blur: tuple) -> Estimates:
        """Move `old` cells that share ordinal intercepts towards the estimates, so that they still do."""

        def shared(part: Family, cells: Any, predictive: Any, old: Any, blur: Any) -> tuple:
            moved = None if part.is_gaussian else part.relocate_shared(old, blur, [Side(mass, cells)], [])
            return (cells, predictive) if moved is None else (moved, trees.select(mass > 0, moved, predictive))

        return Estimates(*zip(*map(shared, self.parts, *estimates, old, blur), strict=True))

    # The start, and the blur.

    def embed(self, values: Array) -> Array:
        by_part = (values[..., columns, :] for columns in self.columns)
        return trees.join(list(self._each("embed", by_part)), -2)

    def locate(self, cells: tuple) -> Array:
        return trees.join(list(self._each("locate", cells)), -1)

    def start(self, rows: Rows, responsibilities: Array, blur: Array, soften: bool) -> tuple[tuple, tuple]:
        started = self._each("start", self.split(rows), responsibilities=responsibilities, blur=blur, soften=soften)
        cells, blurs = zip(*started, strict=True)
        return cells, blurs

    def widen_start(self, cells: tuple, mass: Array) -> tuple:
        return self._each("widen_start", cells, mass=mass)

    def start_tails(self, cells: tuple, mass: Array) -> tuple:
        return self._each("start_tails", cells, mass=mass)

    def scale_blur(self, blur: tuple, factors: Array) -> tuple:
        return self._each("scale_blur", blur, (factors[:, columns] for columns in self.columns))

    def fade_blur(self, blur: tuple, share: float) -> tuple:
        return self._each("fade_blur", blur, share=share)

    # Fitted cells.

    def sample(self, random: np.random.Generator, cell: tuple, count: int) -> np.ndarray:
        return np.hstack(self._each("sample", repeat(random), cell, count=count))

    def add_tails(self, random: np.random.Generator, drawn: np.ndarray, cells: tuple, chosen: np.ndarray) -> np.ndarray:
        by_part = (drawn[:, columns] for columns in self.columns)
        return trees.join(list(self._each("add_tails", repeat(random), by_part, cells, chosen=chosen)), 1)

    def fill(self, rows: Rows, cells: tuple, responsibilities: Array) -> Array:
        return trees.join(list(self._each("fill", self.split(rows), cells, responsibilities=responsibilities)), -2)

    def moved_alike(self, cells: tuple, start: tuple, end: tuple, share: float) -> tuple:
        return self._each("moved_alike", cells, start, end, share=share)

    def extra_parameters(self, cells: tuple) -> int:
        return sum(self._each("extra_parameters", cells))

    def _in_data_units(self, method: str, cells: tuple, centre: np.ndarray, scale: np.ndarray) -> tuple:
        centres = (centre[columns] for columns in self.columns)
        scales = (scale[columns] for columns in self.columns)
        return self._each(method, cells, centres, scales)

    def moments(self, cells: tuple, centre: np.ndarray, scale: np.ndarray) -> tuple[Moments, ...]:
        return self._in_data_units("moments", cells, centre, scale)

    def numpyro_forms(self, cells: tuple, centre: np.ndarray, scale: np.ndarray) -> tuple[NumPyroForm, ...]:
        return self._in_data_units("numpyro_form", cells, centre, scale)

    def to_arrays(self, cells: tuple) -> dict[str, np.ndarray | None]:
        return {name: array for arrays in self._each("to_arrays", cells) for name, array in arrays.items()}

    def from_arrays(self, arrays: Mapping[str, np.ndarray]) -> tuple:
        return self._each("from_arrays", arrays=arrays)

    def fault(self, cells: tuple, count: int, is_first_layer: bool) -> str | None:
        return next(filter(None, self._each("fault", cells, count=count, is_first_layer=is_first_layer)), None)
