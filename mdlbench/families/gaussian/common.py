"""What all Gaussian families do alike with rows, whatever the structure of their covariance.

Rows are normally *expanded* to t(x). A pass is then two matrix products, and the sums are moments about zero. Where
that would cancel, a `precise` family centres the rows on each cell, and the sums are moments about the cell's mean.
"""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mdlbench.arrays import Array, namespace, shares, trees
from mdlbench.families.base.column import Column
from mdlbench.families.base.family import IMPOSSIBLE_CELLS, EStep, Family, Moments, NumPyroForm, Sums
from mdlbench.families.base.geometry import Side
from mdlbench.families.base.rows import Rows
from mdlbench.families.gaussian.algebra import GaussianGeometry
from mdlbench.families.gaussian.conjugate import BLOCKS, Location, NormalBelief, NormalConjugate, Scatter
from mdlbench.families.gaussian.export import normal_form
from mdlbench.families.gaussian.normal import Normal, NormalBlur, Pair, is_positive_definite, stretched
from mdlbench.families.gaussian.start import starting_moments
from mdlbench.families.gaussian.tails import FIRST_DOF, next_dof, squared_distances, student_e_step

_LEAST_MASS = 1e-6  # holds a tied cell that has neither rows nor parents in its place


@dataclass(frozen=True, kw_only=True)
class Gaussian(GaussianGeometry, Family):
    name = "gaussian"
    is_gaussian = True
    has_rough_start = True
    attribute_names = ("dof_", "loadings_")

    @abstractmethod
    def normal_e_step(self, rows: Rows, cells: Normal, offset: Array, blur: NormalBlur | None) -> EStep:
        """`e_step` without tails.

        Its `collect` takes the weights of the observed values. Under tails it also takes, as `hidden`, the weights
        of what is not observed: missing values, and factors.
        """

    @abstractmethod
    def unpack(self, sums: Array) -> Pair:
        """Split sums into the first and the second moments."""

    @abstractmethod
    def conditional(self, rows: Rows, cells: Normal) -> Pair:
        """The mean and the variance of each missing value, given the rest of its row, without tails.

        Both broadcast to `(fits, cells, columns, rows)`.
        """

    def observed_distances(self, rows: Rows, cells: Normal, means: Array) -> Array:
        """`(fits, cells, rows)`: the observed values' squared distances. `means` are those of `conditional`."""
        return squared_distances(self.normal_e_step(rows, cells, 0 * cells.mean[..., 0], None))

    # The iteration.

    def e_step(self, rows: Rows, cells: Normal, offset: Array, blur: NormalBlur | None) -> EStep:
        if cells.dof is None:
            return self.normal_e_step(rows, cells, offset, blur)
        return student_e_step(self.normal_e_step(rows, cells, 0 * cells.dof, blur), rows, cells, offset)

    def normal_m_step(self, sums: Sums, mass: Array, cells: Normal, blur: NormalBlur) -> Normal:
        """`m_step` without tails."""
        estimated = self.from_expectation(self.unpack(sums / mass[..., None]))
        mean = cells.mean + estimated.mean if self.precise else estimated.mean
        return Normal(mean, estimated.covariance + self.from_variances(blur.variance[:, None]))

    def m_step(self, sums: Sums, mass: Array, cells: Normal, blur: NormalBlur) -> Normal:
        if cells.dof is None:
            return self.normal_m_step(sums, mass, cells, blur)
        estimated = self.normal_m_step(sums.normal, sums.mass, cells, blur).widened(sums.mass / mass)
        return estimated._replace(dof=next_dof(sums, cells.dof, self.width))

    def unless_empty(self, mass: Array, estimated: Normal, old: Normal) -> Normal:
        """All cells share the degrees of freedom, the empty ones too."""
        return super().unless_empty(mass, estimated, old)._replace(dof=estimated.dof)

    def interpolate(self, pairs: Normal, shares: Array, mean_rate: Array) -> Normal:
        cells = super().interpolate(pairs, shares, mean_rate)
        if pairs.loadings is not None:
            cells = cells._replace(loadings=trees.mix(shares, pairs.loadings)[:, :, 0])
        if pairs.dof is not None:
            cells = cells._replace(dof=1 / ((1 - mean_rate) / pairs.dof[..., 0] + mean_rate / pairs.dof[..., 1]))
        return cells

    def cancellation(self, cells: Normal) -> np.ndarray | float:
        if self.precise:
            return 1.0
        second_moments = cells.mean**2 + self.variances(cells.covariance)
        return (self.variances(self.precision(cells)) * second_moments).mean(-1).max(-1)

    # A tied covariance.

    @property
    def shared_dimension(self) -> int:
        return self.dimension - self.width if self.tied else 0

    def seen_by_parents(self, cells: Normal, blur: NormalBlur) -> Normal:
        """Tied cells show their parents a fixed covariance, the start's, so that links move their means alone."""
        if not self.tied:
            return cells
        fixed = self.from_variances(blur.spread[:, None])
        return self.prepare(Normal(cells.mean, namespace(fixed).broadcast_to(fixed, cells.covariance.shape)))

    def relocate_shared(self, cells: Normal, blur: NormalBlur, lefts: list[Side], rights: list[Side]) -> Normal | None:
        """Solve for the means at the present covariance, and then pool the rows' scatter about them."""
        if not self.tied:
            return None
        (mass, of_rows), *left_parents = lefts
        fixed_precision = self.from_variances(1 / blur.spread[:, None])
        # At a fixed covariance, a parent on the left pulls as one on the right does.
        as_rights = [
            Side(weight, (self.apply(fixed_precision, parent.mean), -fixed_precision / 2))
            for weight, parent in left_parents
        ]
        pulls = [trees.scale(weight, natural) for weight, natural in (*as_rights, *rights)]
        if not pulls:
            return self.share(of_rows, mass)
        linear, quadratic = trees.total(*pulls)
        stiffness = trees.scale(namespace(mass).maximum(mass, _LEAST_MASS), self.precision(cells)) - 2 * quadratic
        shift = self.apply(self.invert(stiffness)[0], linear + 2 * self.apply(quadratic, of_rows.mean))
        return self.share(Normal(of_rows.mean + shift, of_rows.covariance + self.outer(shift, shift)), mass)

    # The conjugate link.

    def conjugate(self, mass: Array, cells: Normal) -> NormalConjugate:
        return NormalConjugate(self, mass, cells)

    def belief_from(self, arrays: Sequence[np.ndarray]) -> NormalBelief:
        return NormalBelief(Scatter(*arrays[:2]), Location(*arrays[2:]))

    def block_names(self, columns: Sequence[Column]) -> list[str | int]:
        return list(BLOCKS)

    # The start, and the blur.

    def embed(self, values: Array) -> Array:
        return values

    def locate(self, cells: Normal) -> Array:
        return cells.mean

    def start(self, rows: Rows, responsibilities: Array, blur: Array, soften: bool) -> tuple[Normal, NormalBlur]:
        mean, variances, normal_blur = starting_moments(rows, responsibilities, blur)
        return Normal(mean, self.from_variances(variances)), normal_blur

    def widen_start(self, cells: Normal, mass: Array) -> Normal:
        whole = self.pool(cells, shares(mass)[:, None]).covariance
        return cells._replace(covariance=namespace(mass).broadcast_to(whole, cells.covariance.shape))

    def start_tails(self, cells: Normal, mass: Array) -> Normal:
        return cells._replace(dof=namespace(mass).full_like(mass, FIRST_DOF))

    def scale_blur(self, blur: NormalBlur, factors: Array) -> NormalBlur:
        return blur._replace(variance=blur.variance * factors)

    # Fitted cells.

    def sample(self, random: np.random.Generator, cell: Normal, count: int) -> np.ndarray:
        return cell.mean + self.apply(self.root(cell.covariance), random.standard_normal((count, self.width)))

    def add_tails(
        self, random: np.random.Generator, drawn: np.ndarray, cells: Normal, chosen: np.ndarray
    ) -> np.ndarray:
        if cells.dof is None:
            return drawn
        dof, mean = cells.dof[chosen, None], cells.mean[chosen]
        return mean + (drawn - mean) * np.sqrt(dof / random.chisquare(dof))

    def fill(self, rows: Rows, cells: Normal, responsibilities: Array) -> Array:
        means, _ = self.conditional(rows, cells)
        return namespace(responsibilities).einsum("...kdn,...kn->...dn", means, responsibilities)

    def moved_alike(self, cells: Normal, start: Normal, end: Normal, share: float) -> Normal:
        """The way is measured in the spread of `start`, and gone in that of the cells."""
        whitener = self.compose(self.transposed(self.root(start.covariance)), self.precision(start))
        carry = self.compose(self.root(cells.covariance), whitener)
        carried = self.symmetrised(self.compose(carry, self.compose(end.covariance, self.transposed(carry))))
        moved = cells._replace(
            mean=cells.mean + share * self.apply(carry, end.mean - start.mean),
            covariance=(1 - share) * cells.covariance + share * carried,
        )
        if cells.loadings is None or start.loadings is None or end.loadings is None:
            return moved
        return moved._replace(loadings=cells.loadings + share * (end.loadings - start.loadings))

    def extra_parameters(self, cells: Normal) -> int:
        return int(cells.dof is not None)

    def moments(self, cells: Normal, centre: np.ndarray, scale: np.ndarray) -> Moments:
        """Cells with factors show only their variances."""
        from_factors = 0 if cells.loadings is None else (cells.loadings**2).sum(1)
        return Moments(centre + scale * cells.mean, stretched(cells.covariance + from_factors, scale))

    def attributes(self, cells: Normal, units: np.ndarray) -> dict[str, Any]:
        return {
            "dof_": None if cells.dof is None else float(cells.dof[0]),
            "loadings_": None if cells.loadings is None else cells.loadings * units[:, None],
        }

    def numpyro_form(self, cells: Normal, centre: np.ndarray, scale: np.ndarray) -> NumPyroForm:
        return normal_form(cells, centre, scale)

    # The stored form.

    def to_arrays(self, cells: Normal) -> dict[str, np.ndarray | None]:
        return {"mean": cells.mean, "covariance": cells.covariance, "loadings": cells.loadings, "dof": cells.dof}

    def from_arrays(self, arrays: Mapping[str, np.ndarray]) -> Normal:
        return Normal(arrays["mean"], arrays["covariance"], loadings=arrays.get("loadings"), dof=arrays.get("dof"))

    def blur_from_array(self, array: np.ndarray) -> NormalBlur:
        return NormalBlur(*array)

    def _loadings_shape(self, count: int) -> tuple[int, ...]:
        """That of layer 1's loadings. It is empty if there are none."""
        return ()

    def fault(self, cells: Normal, count: int, is_first_layer: bool) -> str | None:
        matrix_shape = self.from_variances(np.ones(self.width)).shape
        if cells.mean.shape != (count, self.width) or cells.covariance.shape != (count, *matrix_shape):
            return IMPOSSIBLE_CELLS
        if not is_positive_definite(cells.covariance):
            return IMPOSSIBLE_CELLS
        if getattr(cells.loadings, "shape", ()) != (self._loadings_shape(count) if is_first_layer else ()):
            return "the loadings are wrong"
        if cells.dof is not None and not (cells.dof.shape == (count,) and (cells.dof > 0).all()):
            return "the tails are impossible"
        return None
