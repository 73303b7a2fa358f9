"""What a fit is given, and what it keeps. Only `Plan` and array shapes cause a new compilation."""

from dataclasses import dataclass
from typing import NamedTuple

from jax import Array
from jax.typing import ArrayLike

from mdlbench.geometry.family import Blur, Cells, Family


@dataclass(frozen=True)
class Plan:
    family: Family
    widths: tuple[int, ...]  # room for this many cells in each layer
    link: str = "kl"
    max_parents: int | None = None  # 1 is HardN, None is SoftN
    solver: str = "auto"
    learn_upper_weights: bool = False
    drops_links: bool = False
    probes_columns: bool = False  # whether the first start also tries one-column splits
    restarts: int = 1
    history: int = 0  # room for this many iterations' costs


class Settings(NamedTuple):
    """The traced arguments of a fit. In a batch, each has a leading axis."""

    seed: ArrayLike
    cells: ArrayLike  # (layers,) how many cells of each layer are in use
    blur: ArrayLike  # NaN for "auto"
    strength: ArrayLike  # (2,) the second is that of the shape link's diagonal parent
    unit: ArrayLike  # (Gaussian columns,) a standardised column's variance, in the fitted units
    dropout: ArrayLike
    tol: ArrayLike
    max_iter: ArrayLike


class Rows(NamedTuple):
    """Layer 0 in blocks, padded with rows of weight 0."""

    values: Array  # (blocks, columns, rows in a block)
    weights: Array  # (blocks, rows in a block)


class Layer(NamedTuple):
    weights: Array
    cells: Cells
    diagonal: Array | None = None  # the shape link's diagonal parents, as covariances


class State(NamedTuple):
    layers: tuple[Layer, ...]
    blur: Blur
    cost: Array  # per unit of row weight, when the links were last set
    iterations: Array
    converged: Array
    history: Array | None
