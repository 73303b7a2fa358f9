"""The map between a user's table and the numbers that a family is fitted on."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mdlbench.errors import RowError
from mdlbench.estimators.scaling import centre_and_scale
from mdlbench.families import KINDS, Column
from mdlbench.geometry.bernoulli import Bernoulli
from mdlbench.geometry.categorical import Categorical
from mdlbench.geometry.diagonal_gaussian import DiagonalGaussian, SphericalGaussian
from mdlbench.geometry.family import Cells, Family
from mdlbench.geometry.full_gaussian import FullGaussian
from mdlbench.geometry.poisson import Poisson
from mdlbench.geometry.product import Product

GAUSSIANS: dict[str, Callable[..., Family]] = {
    "full": FullGaussian,
    "diag": DiagonalGaussian,
    "spherical": SphericalGaussian,
}


class CellParameters(NamedTuple):
    """A layer's cells in the data's units."""

    means: np.ndarray
    """`(cells, columns)`: a mean, a rate, or the probability of a Bernoulli column's second value.
    NaN for a categorical column."""
    covariances: np.ndarray | None
    """Of the Gaussian columns, shaped as in scikit-learn's `GaussianMixture`."""
    probabilities: dict[str | int, pd.DataFrame]
    """For each Bernoulli or categorical column, a table of cells by values."""


@dataclass(frozen=True)
class Layout:
    """The columns, regrouped by family into the order in which they are fitted."""

    columns: tuple[Column, ...]
    covariance_type: str

    @cached_property
    def groups(self) -> dict[str, list[int]]:
        """The positions of each family's columns."""
        found = {kind: [i for i, column in enumerate(self.columns) if column.kind == kind] for kind in KINDS}
        return {kind: positions for kind, positions in found.items() if positions}

    @property
    def order(self) -> list[int]:
        return [position for positions in self.groups.values() for position in positions]

    @property
    def gaussians(self) -> int:
        return len(self.groups.get("gaussian", ()))

    def family(self, missing: bool = False, precise: bool = False) -> Family:
        def part(kind: str, positions: list[int]) -> Family:
            options: dict[str, Any] = {"width": len(positions), "missing": missing, "precise": precise}
            if kind == "categorical":
                return Categorical(levels=tuple(len(self.columns[i].levels) for i in positions), **options)
            makers = {"gaussian": GAUSSIANS[self.covariance_type], "bernoulli": Bernoulli, "poisson": Poisson}
            return makers[kind](**options)

        parts = [part(*group) for group in self.groups.items()]
        return parts[0] if len(parts) == 1 else Product.of(*parts)

    def parts(self, tree: Any) -> dict[str, Any]:
        """Cells or blurs, by family."""
        return dict(zip(self.groups, tree if len(self.groups) > 1 else [tree], strict=True))

    def encode(self, table: np.ndarray | pd.DataFrame) -> np.ndarray:
        """The `(rows, columns)` numbers in fitting order. An array holds Gaussian columns and is not copied."""
        if isinstance(table, pd.DataFrame):
            table = np.column_stack([self.columns[i].encode(table.iloc[:, i]) for i in self.order])
        if (infinite := np.isinf(table)).any():
            row, position = np.argwhere(infinite)[0]
            name = self.columns[self.order[position]].name
            raise RowError(int(row), f"column {name!r} is infinite. Mend it, or make it NaN to treat it as missing.")
        return table

    def decode(self, numbers: np.ndarray) -> pd.DataFrame:
        regrouped = numbers[:, np.argsort(self.order)]
        return pd.DataFrame({column.name: column.decode(regrouped[:, i]) for i, column in enumerate(self.columns)})


class Units(NamedTuple):
    """Fitted units are `(value − centre) / scale`, column by column in fitting order."""

    centre: np.ndarray
    scale: np.ndarray


def choose_units(
    layout: Layout, numbers: np.ndarray, weights: np.ndarray | None, standardize: bool
) -> tuple[Units, np.ndarray]:
    """Units for `(..., rows, columns)` numbers, and a standardised Gaussian column's variance in them.

    Columns are centred even when they are not standardised: it changes no result, and keeps digits.
    """
    centre, spread = centre_and_scale(numbers[..., : layout.gaussians], weights)
    if layout.covariance_type == "spherical" and layout.gaussians:  # one scale keeps a sphere a sphere
        spread = np.broadcast_to(np.median(spread, -1, keepdims=True), spread.shape)
    scale = spread if standardize else np.ones_like(spread)
    others = [(0, 0)] * (centre.ndim - 1) + [(0, len(layout.columns) - layout.gaussians)]
    return Units(np.pad(centre, others), np.pad(scale, others, constant_values=1)), (spread / scale) ** 2


def in_data_units(layout: Layout, units: Units, cells: Cells) -> CellParameters:
    parts = layout.parts(cells)
    count = len(parts["gaussian"].mean if layout.gaussians else next(iter(parts.values())))
    means, covariances, probabilities = np.full((count, len(layout.columns)), np.nan), None, {}
    for kind, positions in layout.groups.items():
        part, columns = parts[kind], [layout.columns[i] for i in positions]
        if kind == "gaussian":
            centre, scale = units.centre[: len(positions)], units.scale[: len(positions)]
            means[:, positions] = centre + scale * part.mean
            covariances = part.covariance * (np.outer(scale, scale) if part.covariance.ndim == 3 else scale**2)
            covariances = covariances[:, 0] if layout.covariance_type == "spherical" else covariances
            continue
        if kind == "categorical":
            tables = np.split(part, np.cumsum([len(column.levels) for column in columns[:-1]], dtype=int), 1)
        else:
            means[:, positions] = part
            tables = [np.column_stack([1 - chance, chance]) for chance in part.T]
        for column, table in zip(columns, tables, strict=True):
            if column.levels:
                probabilities[column.name] = pd.DataFrame(table, columns=list(column.levels))
    return CellParameters(means, covariances, probabilities)
