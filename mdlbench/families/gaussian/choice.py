"""The Gaussian family for each `covariance_type`."""

from collections.abc import Callable, Sequence
from functools import partial

from mdlbench.families.base.column import Column
from mdlbench.families.gaussian.common import Gaussian
from mdlbench.families.gaussian.diagonal import DiagonalGaussian, SphericalGaussian
from mdlbench.families.gaussian.factors import FactorGaussian
from mdlbench.families.gaussian.full import FullGaussian

COVARIANCES: dict[str, Callable[..., Gaussian]] = {
    "full": FullGaussian,
    "diag": DiagonalGaussian,
    "spherical": SphericalGaussian,
    "tied": partial(FullGaussian, tied=True),
    "tied_diag": partial(DiagonalGaussian, tied=True),
}


class AnyGaussian(FullGaussian):
    """The entry for "gaussian" among the families. It makes the one that the covariance type asks for."""

    @classmethod
    def for_columns(cls, columns: Sequence[Column], covariance_type: str, factors: int) -> Gaussian:
        if factors:
            return FactorGaussian(width=len(columns), factors=factors)
        return COVARIANCES[covariance_type](width=len(columns))
