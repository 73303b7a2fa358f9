"""What a fit is given, and what it keeps. Every array begins with an axis of fits."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from mdlbench.arrays import Array
from mdlbench.geometry.family import Cells
from mdlbench.geometry.observer import Blur, Rows, Sums
from mdlbench.geometry.product import Product, ProductObserver


@dataclass(frozen=True)
class Plan:
    """What all fits of a batch have in common. With the arrays' shapes, it decides what JAX compiles."""

    observer: ProductObserver
    widths: tuple[int, ...]  # room for this many cells in each layer
    link: str = "kl"
    max_parents: int | None = None  # 1 is HardN, None is SoftN
    exact: bool = True  # whether cells are relocated in closed form where they can be
    learn_upper_weights: bool = False
    tails: bool = False  # whether layer 1 fits Student-t tails
    drops_links: bool = False
    probes_columns: bool = False  # whether the first start also tries one-column splits
    starts_wide: bool = False  # whether layer 1 starts with equal weights and the covariance of all the rows
    starts_roughly: bool = False  # whether k-means stops at once, as suits one of many fits that are averaged
    starts_white: bool = False  # whether k-means sees the rows whitened, and so finds groups that lie side by side
    softens_start: bool = True  # not a user's own links
    restarts: int = 1
    finalists: int = 0  # so many of the cheapest restarts get a last, longer run
    fades_blur: bool = False  # whether that run takes the blur of discrete columns nearly away
    history: int = 0  # room for this many iterations' costs
    dtype: str = "float64"

    @property
    def family(self) -> Product:
        return self.observer.family

    def precise(self) -> "Plan":
        return replace(self, observer=ProductObserver.of(*self.observer.parts, precise=True))


class Settings(NamedTuple):
    """What may differ from fit to fit."""

    seed: Array
    cells: Array  # (fits, layers) how many cells of each layer are in use
    blur: Array  # NaN for "auto"
    strength: Array  # (fits, 2) the second is that of the shape link's diagonal parent
    unit: Array  # (fits, columns) a standardised column's variance, in the fitted units
    dropout: Array
    tol: Array
    max_iter: Array
    draws: tuple[Array, ...] = ()  # for each layer, the `(fits, restarts, cells, trials)` that seed it
    blur_shares: Array | None = None  # (fits, columns) of the blur, that are kept after the start


class Block(NamedTuple):
    """Some rows in the fitted units, along the last axis of each array. Padding has weight 0."""

    rows: Rows
    weights: Array
    positions: Array  # where each row is in its table
    links: Array | None = None  # (fits, restarts, cells, rows) to layer 1, if the start is given


Blocks = tuple[Block, ...]  # one for each group of rows with like gaps


class Layer(NamedTuple):
    weights: Array
    cells: Cells
    diagonal: Array | None = None  # the shape link's diagonal parents, as covariances
    dof: Array | None = None  # gives layer 1 Student-t tails


class Statistics(NamedTuple):
    """All that an iteration needs to know of some rows."""

    cost: Array
    mass: Array  # (fits, cells)
    sums: Sums


class State(NamedTuple):
    settings: Settings
    blur: Blur
    layers: tuple[Layer, ...]
    cost: Array  # per unit of row weight, when the links were last set
    iterations: Array
    converged: Array
    history: Array
