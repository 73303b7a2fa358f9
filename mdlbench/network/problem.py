"""What a fit is given, and what it keeps. Only `Plan` and array shapes cause a new compilation."""

from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from jax import Array

from mdlbench.geometry.family import Blur, Cells, Family

Numbers: TypeAlias = Any  # a NumPy array outside a compiled function, and a JAX array inside it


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
    starts_wide: bool = False  # whether layer 1 starts with equal weights and the covariance of all the rows
    restarts: int = 1
    history: int = 0  # room for this many iterations' costs


class Settings(NamedTuple):
    """The traced arguments of a fit. In a batch, each has a leading axis."""

    seed: Numbers
    cells: Numbers  # (layers,) how many cells of each layer are in use
    blur: Numbers  # NaN for "auto"
    strength: Numbers  # (2,) the second is that of the shape link's diagonal parent
    unit: Numbers  # (Gaussian columns,) a standardised column's variance, in the fitted units
    dropout: Numbers
    tol: Numbers
    max_iter: Numbers
    emphasis: Numbers | None = None  # (features,) stretches the points of layer 1's k-means


class Rows(NamedTuple):
    """Layer 0 in blocks, padded with rows of weight 0."""

    values: Numbers  # (blocks, columns, rows in a block)
    weights: Numbers  # (blocks, rows in a block)


class Layer(NamedTuple):
    weights: Numbers
    cells: Cells
    diagonal: Array | None = None  # the shape link's diagonal parents, as covariances


class State(NamedTuple):
    layers: tuple[Layer, ...]
    blur: Blur
    cost: Array  # per unit of row weight, when the links were last set
    iterations: Array
    converged: Array
    history: Array | None
