"""What a family supplies to the conjugate link. docs/method.md derives it.

A *belief* is a conjugate distribution of one cell's parameters, held as the statistics of some rows, real or imagined.
Beliefs multiply as their statistics add. A *block* is a group of parameters that has one strength, such as a covariance
or one column's shares. The leading axes of beliefs and of strengths broadcast.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import accumulate, pairwise, starmap
from typing import Any, NamedTuple, TypeAlias

from mdlbench.arrays import Array, kernels, namespace, trees
from mdlbench.families.base.geometry import Cells

Belief: TypeAlias = Any  # a tree of arrays, which only its own family can read
PRIOR_ROWS_A_CELL = 0.5  # of Jeffreys' Dirichlet prior on a layer's weights


class Estimates(NamedTuple):
    cells: Cells  # at the centre of their posterior
    predictive: Cells  # the distribution of a new row, with the parameters integrated out


class Conjugate(ABC):
    """One family's beliefs, for one iteration of a batch of fits."""

    usual_strength: Array  # (fits, blocks) the centre of the prior of learned strengths

    def first_strength(self, mass: Array) -> Array:
        """`(fits, blocks)`: where the strengths of layer 1 start, if its cells have this mass."""
        return self.usual_strength

    @abstractmethod
    def summarise(self, mass: Array, rows: Cells) -> Belief:
        """What each cell's rows say, given their `(fits, cells)` weight and the cells that they alone would make."""

    @abstractmethod
    def pass_up(self, own: Belief, prior: Belief, strength: Array) -> Belief:
        """What a child, with its `own` belief and its present `prior`, says about its parent."""

    @abstractmethod
    def pass_down(self, parent: Belief, strength: Array) -> Belief:
        """The prior that a parent gives to a child. It is worth less than both the strength and the parent's rows."""

    @abstractmethod
    def root(self, top: Belief, strength: Array) -> Belief:
        """The `(fits, 1)` parent of the top layer, from that layer's own beliefs. Its columns are independent."""

    @abstractmethod
    def log_marginal(self, own: Belief, prior: Belief) -> Array:
        """`(..., blocks)`: the log-likelihood of a belief's rows, with the parameters integrated out."""

    @abstractmethod
    def log_likelihood(self, mass: Array, rows: Cells, cells: Cells) -> Array:
        """`(fits, cells)`, of the rows that `summarise` takes. It leaves out the same terms as `log_marginal`."""

    @abstractmethod
    def log_constant(self, own: Belief) -> Array:
        """`(fits, cells)`: the term of `log_marginal` that no prior affects, if it does not add as beliefs do."""

    def table_price(self, cells: Array) -> Array:
        """`(fits,)` nats for whatever the priors of so many cells borrow from the whole table."""
        return 0 * cells

    @abstractmethod
    def centre(self, posterior: Belief) -> Cells:
        """The cells that stand for these beliefs."""

    @abstractmethod
    def estimate(self, mass: Array, rows: Cells, prior: Belief) -> Estimates:
        """Layer 1, from the arguments of `summarise` and each cell's prior."""


def summed(beliefs: Belief) -> Belief:
    """Add `(fits, cells)` beliefs up to `(fits, 1)`."""
    return trees.apply(lambda leaf: leaf.sum(1, keepdims=True), beliefs)


def in_series(rows: Array, strength: Array) -> Array:
    """The share of so many rows that crosses a link of this strength."""
    return strength / (rows + strength)


class ConjugateProduct(Conjugate):
    """Beliefs and cells are tuples with an entry for each part. The parts' blocks lie end to end."""

    def __init__(self, parts: Sequence[Conjugate]) -> None:
        self._parts = parts
        self.usual_strength = trees.join([part.usual_strength for part in parts], -1)
        edges = accumulate((part.usual_strength.shape[-1] for part in parts), initial=0)
        self._blocks = list(starmap(slice, pairwise(edges)))

    def _each(self, method: str, *per_part: Sequence) -> tuple:
        return tuple(getattr(part, method)(*arguments) for part, *arguments in zip(self._parts, *per_part, strict=True))

    def _by_part(self, strength: Array) -> list[Array]:
        return [strength[..., blocks] for blocks in self._blocks]

    def first_strength(self, mass: Array) -> Array:
        return trees.join([part.first_strength(mass) for part in self._parts], -1)

    def summarise(self, mass: Array, rows: tuple) -> tuple:
        return self._each("summarise", [mass] * len(rows), rows)

    def pass_up(self, own: tuple, prior: tuple, strength: Array) -> tuple:
        return self._each("pass_up", own, prior, self._by_part(strength))

    def pass_down(self, parent: tuple, strength: Array) -> tuple:
        return self._each("pass_down", parent, self._by_part(strength))

    def root(self, top: tuple, strength: Array) -> tuple:
        return self._each("root", top, self._by_part(strength))

    def log_marginal(self, own: tuple, prior: tuple) -> Array:
        return trees.join(list(self._each("log_marginal", own, prior)), -1)

    def log_likelihood(self, mass: Array, rows: tuple, cells: tuple) -> Array:
        return trees.total(*self._each("log_likelihood", [mass] * len(rows), rows, cells))

    def log_constant(self, own: tuple) -> Array:
        return trees.total(*self._each("log_constant", own))

    def table_price(self, cells: Array) -> Array:
        return trees.total(*(part.table_price(cells) for part in self._parts))

    def centre(self, posterior: tuple) -> tuple:
        return self._each("centre", posterior)

    def estimate(self, mass: Array, rows: tuple, prior: tuple) -> Estimates:
        return Estimates(*zip(*self._each("estimate", [mass] * len(rows), rows, prior), strict=True))


def weights_price(mass: Array, is_used: Array) -> Array:
    """`(fits,)`: the log-likelihood of these masses at their own shares, less their log marginal likelihood."""
    xp, gammaln = namespace(mass), kernels(mass).gammaln
    total, prior_total = mass.sum(-1), PRIOR_ROWS_A_CELL * is_used.sum(-1)
    at_shares = (mass * xp.log(xp.where(mass > 0, mass / total[:, None], 1))).sum(-1)
    of_cells = (gammaln(mass + PRIOR_ROWS_A_CELL) - gammaln(PRIOR_ROWS_A_CELL)).sum(-1)
    return at_shares - of_cells + gammaln(total + prior_total) - gammaln(prior_total)
