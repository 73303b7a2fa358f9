"""Conjugate beliefs about Gaussian cells: an inverse Wishart for the covariance, and a normal for the mean.

The mean's prior has the shape of the whole table, and not the cell's own. Under the usual normal-inverse-Wishart, a
thin cell would have to thicken in order to lie far from its parent.
"""

import math
from typing import NamedTuple

from mdlbench.arrays import Array, namespace, ratio, shares, trees
from mdlbench.families.base.conjugate import Conjugate, Estimates, in_series
from mdlbench.families.gaussian.algebra import GaussianGeometry
from mdlbench.families.gaussian.normal import Normal
from mdlbench.families.gaussian.tails import FEWEST_DOF

BLOCKS = ("covariance", "mean")
_USUAL_STRENGTHS = (2.0, 1.0)
_MOST_FIRST_STRENGTH = 50
# A child speaks to its parent as if it had at most so many rows for each degree of freedom of its prior. The slope of
# more would be truer, but the parent would hardly move in an iteration.
_MOST_ROWS_A_DOF = 4


class Scatter(NamedTuple):
    """About a covariance. A new row would be Student t, with `mass` degrees of freedom and scale `total / mass`."""

    mass: Array  # (...) of rows
    total: Array  # (..., matrix) their scatter


class Location(NamedTuple):
    """About a mean. It is normal, with the table's covariance T divided by `mass`."""

    mass: Array  # (...) of rows that are spread as the whole table is
    total: Array  # (..., columns) the sum of their offsets from the table's mean
    dual: Array  # (..., columns) T⁻¹ times that sum


class NormalBelief(NamedTuple):
    covariance: Scatter
    mean: Location


class NormalConjugate(Conjugate):
    def __init__(self, family: GaussianGeometry, mass: Array, cells: Normal) -> None:
        """`cells` are layer 1 as it stands, prepared."""
        xp, self._family = namespace(mass), family
        table = family.pool(cells, shares(mass)[:, None])
        self._table = table._replace(inverse=family.invert_anywhere(table.covariance))
        self.usual_strength = xp.broadcast_to(xp.asarray(_USUAL_STRENGTHS), (len(mass), len(BLOCKS)))
        # For a cell's mean, each of its own rows is worth so many of the table's. This matches their volumes.
        self._row_worth = xp.exp((family.log_determinant(self._table) - family.log_determinant(cells)) / family.width)
        self._factors = 0 if cells.loadings is None else cells.loadings.shape[-2]

    def first_strength(self, mass: Array) -> Array:
        """Large cells start strongly tied. A weak tie teaches the parent little, and so has no cause to grow."""
        xp = namespace(mass)
        typical_rows = (mass * mass).sum(-1) / mass.sum(-1)
        of_covariance, of_mean = _by_block(self.usual_strength)
        return xp.stack([xp.clip(typical_rows / 4, of_covariance, _MOST_FIRST_STRENGTH), of_mean], -1)

    def _location(self, count: Array, mean: Array) -> Location:
        total = count[..., None] * (mean - self._table.mean)
        return Location(count, total, self._family.apply(self._family.precision(self._table), total))

    def _scatter(self, mass: Array, rows: Normal) -> Scatter:
        """The mean uses up one row, and so does each factor."""
        count = namespace(mass).maximum(mass - 1 - self._factors, 0)
        return Scatter(count, trees.scale(mass, self._family.share(rows, mass).covariance))

    def summarise(self, mass: Array, rows: Normal) -> NormalBelief:
        return NormalBelief(self._scatter(mass, rows), self._location(mass * self._row_worth, rows.mean))

    def pass_up(self, own: NormalBelief, prior: NormalBelief, strength: Array) -> NormalBelief:
        """Rows whose likelihood has the slope of the child's marginal likelihood, at its present prior.

        Where the child is far wider than that prior, what it says levels off, as a Student t's pull does.
        """
        family, (of_covariance, of_mean) = self._family, _by_block(strength)
        dof = of_covariance + family.extra_dof
        count = own.covariance.mass * in_series(own.covariance.mass, dof)
        heard = _weakened(own.covariance, _MOST_ROWS_A_DOF * dof)
        prior_scatter = trees.scale(dof / (prior.covariance.mass + family.extra_dof), prior.covariance.total)
        factor = (1 + heard.mass / dof) * ratio(count, heard.mass, 1.0)
        levelled = trees.scale(factor, self._parallel_sum(prior_scatter, heard.total))
        return NormalBelief(Scatter(count, levelled), _weakened(own.mean, of_mean))

    def _parallel_sum(self, first: Array, second: Array) -> Array:
        """`(first⁻¹ + second⁻¹)⁻¹`, although the second may be singular."""
        inverse, _ = self._family.invert_anywhere(first + second)
        return self._family.symmetrised(self._family.compose(first, self._family.compose(inverse, second)))

    def pass_down(self, parent: NormalBelief, strength: Array) -> NormalBelief:
        (count, total), (of_covariance, of_mean) = parent.covariance, _by_block(strength)
        weaker_count = count * in_series(count, of_covariance)
        # This keeps the mean of the precision.
        share = (weaker_count + self._family.extra_dof) / (count + self._family.extra_dof)
        return NormalBelief(Scatter(weaker_count, trees.scale(share, total)), _weakened(parent.mean, of_mean))

    def root(self, top: NormalBelief, strength: Array) -> NormalBelief:
        """Its covariance has no correlation, and its mean is worth one row of the table."""
        family, (count, scatter) = self._family, top.covariance
        # Adding nothing makes JAX wait for the cells' inverses: jaxlib can deadlock on two LAPACK calls at once.
        scatter = scatter + trees.scale(0 * self._row_worth[:, 0], scatter)
        covariance = family.root_covariance(count, scatter, strength[:, :1] + family.extra_dof)
        rows = count.sum(1, keepdims=True) + 1
        of_covariance = Scatter(rows, trees.scale(rows + family.extra_dof, covariance))
        return NormalBelief(of_covariance, self._location(namespace(rows).ones_like(rows), self._table.mean))

    def _log_normaliser(self, belief: Scatter) -> Array:
        family = self._family
        dof = belief.mass + family.extra_dof
        log_determinant = family.log_determinant_of(belief.total) - family.width * math.log(2)
        return family.log_gamma(dof / 2) - dof / 2 * log_determinant

    def log_marginal(self, own: NormalBelief, prior: NormalBelief) -> Array:
        xp = namespace(prior.mean.mass)
        posterior = trees.total(own.covariance, prior.covariance)
        of_covariance = self._log_normaliser(posterior) - self._log_normaliser(prior.covariance)
        narrowing = own.mean.mass / prior.mean.mass
        misfit = own.mean.mass / (1 + narrowing) * _squared_distance(own.mean, prior.mean)
        return xp.stack([of_covariance, -(self._family.width * xp.log1p(narrowing) + misfit) / 2], -1)

    def log_likelihood(self, mass: Array, rows: Normal, cells: Normal) -> Array:
        family, (count, scatter) = self._family, self._scatter(mass, rows)
        precision, log_determinant = family.inverse(cells)
        offset = rows.mean - cells.mean
        misfit = mass * (offset * family.apply(precision, offset)).sum(-1)
        return -(count * log_determinant + family.trace(precision, scatter) + misfit) / 2

    def log_constant(self, own: NormalBelief) -> Array:
        """A mean's likelihood is taken as 1 at its peak, which keeps its digits."""
        return -ratio((own.mean.total * own.mean.dual).sum(-1), own.mean.mass) / 2

    def table_price(self, cells: Array) -> Array:
        """The means' prior borrows the table's covariance. It pays as if that were learned from the means alone."""
        family, table = self._family, self._table
        count = namespace(cells).maximum(cells[:, None] - 1, 0)
        variances = family.from_variances(family.variances(table.covariance))
        prior = Scatter(1 + 0 * count, (1 + family.extra_dof) * variances)
        posterior = trees.total(prior, Scatter(count, trees.scale(count, table.covariance)))
        at_table = -count * (family.log_determinant(table) + family.width) / 2
        return (at_table - self._log_normaliser(posterior) + self._log_normaliser(prior))[:, 0]

    def centre(self, posterior: NormalBelief) -> Normal:
        """The covariance is the inverse of the mean precision."""
        covariance, mean = posterior
        return Normal(
            self._table.mean + trees.scale(1 / mean.mass, mean.total),
            trees.scale(1 / (covariance.mass + self._family.extra_dof), covariance.total),
        )

    def estimate(self, mass: Array, rows: Normal, prior: NormalBelief) -> Estimates:
        family, xp = self._family, namespace(mass)
        scatter = self._scatter(mass, rows)
        posterior = trees.total(scatter, prior.covariance)
        prior_mean, covariance = self.centre(NormalBelief(posterior, prior.mean))[:2]
        covariance = family.share(Normal(rows.mean, covariance), mass).covariance

        # Given the covariance, the mean's posterior is normal.
        prior_spread = trees.scale(1 / prior.mean.mass, self._table.covariance)
        inverse, _ = family.invert_anywhere(covariance + trees.scale(mass, prior_spread))
        shrinkage = family.compose(covariance, inverse)
        mean = rows.mean + family.apply(shrinkage, prior_mean - rows.mean)
        uncertainty = family.symmetrised(family.compose(shrinkage, prior_spread))
        cells = family.with_row_parameters(self._sized_for_rows(Normal(mean, covariance), scatter), rows)

        # 1 / dof measures the spread of a hidden precision, and fitted tails are a second one.
        dof = posterior.mass if cells.dof is None else 1 / (1 / posterior.mass + 1 / cells.dof)
        scale = trees.scale(1 + family.extra_dof / xp.maximum(posterior.mass, FEWEST_DOF), covariance + uncertainty)
        return Estimates(
            cells, family.with_row_parameters(Normal(mean, scale), rows)._replace(dof=xp.maximum(dof, FEWEST_DOF))
        )

    def _sized_for_rows(self, cells: Normal, scatter: Scatter) -> Normal:
        """Multiply all covariances by the one factor that makes the rows likeliest.

        The E-step would take any error of size for a sign of heavy tails.
        """
        family = self._family
        precision, log_determinant = family.invert_anywhere(cells.covariance)
        distances = family.trace(precision, scatter.total).sum(1, keepdims=True) / family.width
        factor = (distances + 1) / (scatter.mass.sum(1, keepdims=True) + 1)
        inverse = trees.scale(1 / factor, precision), log_determinant + family.width * namespace(factor).log(factor)
        return Normal(cells.mean, trees.scale(factor, cells.covariance), inverse)


def _by_block(strength: Array) -> tuple[Array, Array]:
    return strength[..., 0], strength[..., 1]


def _weakened(belief: trees.Tree, strength: Array) -> trees.Tree:
    return trees.scale(in_series(belief.mass, strength), belief)  # type: ignore[attr-defined]


def _squared_distance(first: Location, second: Location) -> Array:
    """Between their means, under the table's covariance."""
    xp = namespace(first.mass)
    first_mass, second_mass = (xp.where(mass > 0, mass, xp.inf)[..., None] for mass in (first.mass, second.mass))
    offset = first.total / first_mass - second.total / second_mass
    return xp.vecdot(offset, first.dual / first_mass - second.dual / second_mass)
