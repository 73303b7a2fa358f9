"""What a user asks of the search for a density."""

from dataclasses import dataclass

from mdlbench.engine.spec import Spec

FOLDS = 5


@dataclass(frozen=True)
class DensityOptions:
    spec: Spec  # what all networks share: the blur, the precision and the back end
    links: tuple[str, ...]
    max_cells: int | None
    stacks: bool  # whether the density is a stack, or the readable network alone
    predictive_tails: bool  # whether cells are widened for the error of their estimates
    fits_tails: bool  # whether further views learn Student-t tails
    tries_warps: bool
    tries_factors: bool
    effort: float

    @property
    def sharpens(self) -> bool:
        """Whether any view besides the plain one and those with factors is tried."""
        return self.tries_warps or self.fits_tails
