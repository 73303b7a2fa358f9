"""Conjugate beliefs about independent columns that are fixed by their means: Beta, Dirichlet and Gamma."""

from typing import Any, NamedTuple, TypeAlias

from mdlbench.arrays import Array, matmul, namespace, trees
from mdlbench.families.base.conjugate import Conjugate, Estimates, in_series, summed
from mdlbench.families.base.geometry import Cells

IndependentFamily: TypeAlias = Any  # see `independent.py`, which imports this module


class Totals(NamedTuple):
    mass: Array  # (..., columns) of rows
    total: Array  # (..., entries) their sum of t(x)


class TotalsConjugate(Conjugate):
    """Each column is a block, so one that does not tell the cells apart is tied to their parent, and costs nothing."""

    def __init__(self, family: IndependentFamily, mass: Array, cells: Cells) -> None:
        self._family = family
        rows = mass.sum(-1)[:, None, None]
        # One more row, which is all blur, keeps the table's means off the boundary.
        _, blurred_row = family.blurring(namespace(mass).ones_like(rows))
        self._means = (matmul(mass[:, None], family.expectation(cells)) + blurred_row) / (rows + 1)
        self.usual_strength = family.usual_strength(self._means[:, 0])

    def _times(self, factors: Array, belief: Totals) -> Totals:
        return Totals(factors * belief.mass, self._family.by_entry(factors) * belief.total)

    def summarise(self, mass: Array, rows: Cells) -> Totals:
        count = namespace(mass).broadcast_to(mass[..., None], (*mass.shape, self._family.width))
        return Totals(count, mass[..., None] * self._family.expectation(rows))

    def pass_up(self, own: Totals, prior: Totals, strength: Array) -> Totals:
        return self.pass_down(own, strength)

    def pass_down(self, parent: Totals, strength: Array) -> Totals:
        return self._times(in_series(parent.mass, strength), parent)

    def root(self, top: Totals, strength: Array) -> Totals:
        pooled = summed(self.pass_down(top, strength[:, None]))
        count = self.usual_strength[:, None]
        return trees.total(pooled, Totals(count, self._family.by_entry(count) * self._means))

    def log_marginal(self, own: Totals, prior: Totals) -> Array:
        return self._family.log_normaliser(*trees.total(own, prior)) - self._family.log_normaliser(*prior)

    def log_likelihood(self, mass: Array, rows: Cells, cells: Cells) -> Array:
        family, natural = self._family, self._family.natural(cells)
        return mass * (family.inner(natural, family.expectation(rows)) - family.log_partition(natural))

    def log_constant(self, own: Totals) -> Array:
        return 0 * own.mass[..., 0]

    def centre(self, posterior: Totals) -> Cells:
        return self._family.from_expectation(posterior.total / self._family.by_entry(posterior.mass))

    def estimate(self, mass: Array, rows: Cells, prior: Totals) -> Estimates:
        posterior = trees.total(self.summarise(mass, rows), prior)
        cells = self._family.with_row_parameters(self.centre(posterior), rows)
        return Estimates(cells, self._family.predictive(cells, posterior.total))
