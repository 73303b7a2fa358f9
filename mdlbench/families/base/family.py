"""Everything that the rest of mdlbench asks of a family, beyond the geometry of its cells.

Shapes name their axes: `fits` are fitted side by side, `cells` are those of one layer, and `entries` are a column's
number itself or the indicators of its categories. Rows are in scaled units, unless a method says otherwise.
"""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from mdlbench.arrays import Array, trees
from mdlbench.families.base.column import Column
from mdlbench.families.base.conjugate import Belief, Conjugate
from mdlbench.families.base.geometry import Cells, Geometry, Side
from mdlbench.families.base.laws import CountLaw
from mdlbench.families.base.rows import Rows

# Trees of arrays, with a leading axis of fits, that only their own family can read.
Blur: TypeAlias = Any
Sums: TypeAlias = Any


class EStep(NamedTuple):
    """Rows scored under cells. The caller turns the scores into responsibilities, and hands those to `collect`."""

    scores: Array
    """`(fits, cells, rows)`: the offset, plus each row's log-density under each cell."""
    collect: Callable[..., Sums]
    """From weighted `(fits, cells, rows)` responsibilities to sufficient statistics, which add up over any rows."""
    peak: Any = None
    """Of a Gaussian cell: the score at its own mean, without blur."""


class Moments(NamedTuple):
    """Cells in the data's units."""

    means: np.ndarray  # (cells, entries)
    covariances: np.ndarray  # (cells, entries, entries), or the (cells, entries) variances alone


class NumPyroForm(NamedTuple):
    """`build(*parameters)` gives a NumPyro distribution with a batch axis of cells and an event axis of columns."""

    build: Callable[..., Any]  # a module's own function, so that it can key compiled code; it imports NumPyro itself
    parameters: tuple[np.ndarray, ...]  # each with a leading axis of cells


@dataclass(frozen=True, kw_only=True)
class Family(Geometry):
    """A family over some columns of a table. Most new ones need only the few methods that `Independent` leaves open."""

    name: ClassVar[str]  # what users give as `family`
    is_gaussian: ClassVar[bool] = False  # no other family sets it: only Gaussian columns are scaled, warped and coupled
    has_levels: ClassVar[bool] = False  # whether its columns hold categories, and not numbers
    has_rough_start: ClassVar[bool] = False  # whether the cells of `start` need an M-step to fit their rows
    attribute_names: ClassVar[tuple[str, ...]] = ()  # of the estimators' attributes that `attributes` may give

    precise: bool = False  # asks for arithmetic that is slower, but cannot cancel

    # Columns: between a user's values and numbers.

    @classmethod
    def for_columns(cls, columns: Sequence[Column], covariance_type: str, factors: int) -> "Family":
        return cls(width=len(columns))

    @classmethod
    def find_levels(cls, name: str | int, values: pd.Series) -> tuple:
        """The categories of a column, in the order of their codes."""
        return ()

    @classmethod
    def encode(cls, column: Column, values: pd.Series) -> np.ndarray:
        """Turn a column's values into numbers, with NaN where missing. Refuse any that the family cannot have."""
        readable = values if values.dtype.kind in "iuf" else pd.to_numeric(values.astype(object), errors="coerce")
        numbers = readable.to_numpy(float, na_value=np.nan)
        mend = 'Mend it; or, for categories, use family="auto" or "categorical"'
        column.refuse(values, np.isnan(numbers), f"not a number. {mend}")
        return numbers

    @classmethod
    def decode(cls, column: Column, numbers: np.ndarray) -> np.ndarray:
        return numbers

    @classmethod
    def entries(cls, column: Column) -> tuple:
        """The category that each of a column's entries indicates. None stands for the number itself."""
        return (None,)

    @classmethod
    def probabilities(cls, means: np.ndarray) -> np.ndarray | None:
        """A column's `(cells, levels)` probabilities, from the `(cells, entries)` means of its entries."""
        return None

    @classmethod
    def column_mean(cls, column: Column, means: np.ndarray) -> np.ndarray | float:
        """The one number that stands for a column in each cell, from the `(cells, entries)` means of its entries."""
        return means[:, 0]

    # The iteration.

    @property
    def coupled(self) -> int:
        """How many leading columns depend on one another in a cell, so that a missing one needs a linear solve."""
        return 0

    def footprint(self, most_missing: int | None = None) -> tuple[int, int]:
        """About how many numbers an E-step holds for one row: whatever the cells, and for each cell."""
        return self.dimension + self.width, 2

    def prepare_for_rows(self, cells: Cells) -> Cells:
        """Return the same cells, with a cache of what every block of rows will need."""
        return self.prepare(cells)

    @abstractmethod
    def e_step(self, rows: Rows, cells: Cells, offset: Array, blur: Blur | None) -> EStep:
        """Score rows under prepared cells, marginalising missing values, and add a `(fits, cells)` offset.

        Without blur the scores are normalised log-densities. With it they are those of the blurred rows, and may
        leave out terms that are the same for all cells and parameters.
        """

    @abstractmethod
    def m_step(self, sums: Sums, mass: Array, cells: Cells, blur: Blur) -> Cells:
        """Estimate cells from the statistics that `cells` collected, for rows of this `(fits, cells)` weight."""

    def unless_empty(self, mass: Array, estimated: Cells, old: Cells) -> Cells:
        """Take the estimated cells, but keep the old ones where there is no mass."""
        return trees.select(mass > 0, estimated, old)

    def interpolate(self, pairs: Cells, shares: Array, mean_rate: Array) -> Cells:
        """Average `(fits, cells, 2)` old and new cells of layer 1 by `(fits, cells, 1, 2)` shares.

        A parameter that all cells have in common moves towards the new one by the `(fits, 1)` mean rate.
        """
        return trees.take(self.pool(pairs, shares), np.s_[:, :, 0])

    def cancellation(self, cells: Cells) -> np.ndarray | float:
        """By what factor each fit's E-step magnifies rounding errors."""
        return 1.0

    def collapsed(self, cells: Cells, blur: Blur, varying: np.ndarray) -> np.ndarray | bool:
        """`(fits, cells)`: which owe over half of their variance to the blur, along some of the `varying` columns."""
        return False

    # Parameters that the cells of layer 1 have in common, such as a tied covariance.

    def share(self, cells: Cells, mass: Array) -> Cells:
        """Return the nearest cells, of this `(fits, cells)` mass, that have the shared parameters in common."""
        return cells

    def seen_by_parents(self, cells: Cells, blur: Blur) -> Cells:
        """Return the cells of layer 1 as their links see them."""
        return cells

    def relocate_shared(self, cells: Cells, blur: Blur, lefts: list[Side], rights: list[Side]) -> Cells | None:
        """Relocate layer 1 and keep its shared parameters shared; None if it has none. `lefts[0]` is its rows."""
        return None

    # The conjugate link.

    @abstractmethod
    def conjugate(self, mass: Array, cells: Cells) -> Conjugate:
        """The beliefs for one iteration, in which the prepared cells of layer 1 have this `(fits, cells)` mass."""

    @abstractmethod
    def belief_from(self, arrays: Sequence[np.ndarray]) -> Belief:
        """Undo `trees.leaves(belief)`."""

    def block_names(self, columns: Sequence[Column]) -> list[str | int]:
        """What each of the link's strengths is for."""
        return [column.name for column in columns]

    @property
    def row_dimension(self) -> int:
        """How many of a cell's free parameters are among its `row_parameters`, and so have no prior."""
        return 0

    # The start, and the blur.

    @abstractmethod
    def embed(self, values: Array) -> Array:
        """Turn `(fits, columns, rows)` values into `(fits, features, rows)` points for k-means, NaN where missing."""

    @abstractmethod
    def locate(self, cells: Cells) -> Array:
        """The cells' `(fits, cells, features)` means, in the space of `embed`."""

    @abstractmethod
    def start(self, rows: Rows, responsibilities: Array, blur: Array, soften: bool) -> tuple[Cells, Blur]:
        """Make cells from weighted `(fits, starts, cells, rows)` responsibilities, and one blur for all starts.

        `blur` is what the user asked of each fit, with NaN for "auto". `soften` lets the responsibilities be spread
        out, where hard ones would lock the fit in.
        """

    def widen_start(self, cells: Cells, mass: Array) -> Cells:
        """Give every starting cell the spread of all the rows, if its spread is a parameter."""
        return cells

    def start_tails(self, cells: Cells, mass: Array) -> Cells:
        """Give starting cells Student-t tails, if the family has them."""
        return cells

    @abstractmethod
    def scale_blur(self, blur: Blur, factors: Array) -> Blur:
        """Multiply the blur by `(fits, columns)` factors."""

    def fade_blur(self, blur: Blur, share: float) -> Blur:
        """Keep this share of an "auto" blur, if that is large enough to hold a fit back from the maximum."""
        return blur

    # Fitted cells.

    @abstractmethod
    def sample(self, random: np.random.Generator, cell: Cells, count: int) -> np.ndarray:
        """Draw `(count, columns)` rows from one cell, as if it had no tails."""

    def add_tails(self, random: np.random.Generator, drawn: np.ndarray, cells: Cells, chosen: np.ndarray) -> np.ndarray:
        """Give `(rows, columns)` draws of `sample` the tails of the cells that they were `chosen` from."""
        return drawn

    @abstractmethod
    def fill(self, rows: Rows, cells: Cells, responsibilities: Array) -> Array:
        """`(fits, columns, rows)`: each missing value's conditional mean, or its mode if it is a category."""

    def count_law(self, cells: Cells) -> CountLaw:
        """The `(cells, columns)` law of one fit's cells. Only a family of whole numbers needs it."""
        raise NotImplementedError(f"The {self.name} family gives no conditional distributions.")

    @abstractmethod
    def moved_alike(self, cells: Cells, start: Cells, end: Cells, share: float) -> Cells:
        """Move the cells by this share of the way from `start` to `end`, so that they stay inside the family."""

    def extra_parameters(self, cells: Cells) -> int:
        """How many free parameters layer 1 has beyond those that `dimension` counts."""
        return 0

    @abstractmethod
    def moments(self, cells: Cells, centre: np.ndarray, scale: np.ndarray) -> Moments:
        """Describe one fit's cells in the data's units, given each column's centre and scale."""

    def attributes(self, cells: Cells, units: np.ndarray) -> dict[str, Any]:
        """What else an estimator shows of one fit's layer 1. A scaled unit is `(cells, columns)` of the data's."""
        return {}

    def column_parameters(self, cells: Cells) -> dict[str, np.ndarray]:
        """The `(cells, columns)` parameters of one fit's layer 1 that a report lists beside the means, by name."""
        return {}

    @abstractmethod
    def numpyro_form(self, cells: Cells, centre: np.ndarray, scale: np.ndarray) -> NumPyroForm:
        """One fit's cells in the data's units. A category is its code."""

    # The stored form, of one fit. Array names must differ from those of every other family.

    @abstractmethod
    def to_arrays(self, cells: Cells) -> dict[str, np.ndarray | None]: ...

    @abstractmethod
    def from_arrays(self, arrays: Mapping[str, np.ndarray]) -> Cells: ...

    def blur_from_array(self, array: np.ndarray) -> Blur:
        """Undo `np.array(blur)`."""
        return array

    @abstractmethod
    def fault(self, cells: Cells, count: int, is_first_layer: bool) -> str | None:
        """Say what keeps arrays from a file from being this many cells of the family, if anything does."""


IMPOSSIBLE_CELLS = "a covariance, a probability or a rate is impossible"


def are_shares(array: np.ndarray) -> bool:
    """Whether the last axis holds probabilities that sum to 1."""
    return bool((array >= 0).all() and np.allclose(array.sum(-1), 1, rtol=0, atol=1e-5))
