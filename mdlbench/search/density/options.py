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
    has_tails: bool  # whether the density keeps the Student-t tails of the posterior predictive
    fits_tails: bool  # whether the views learn tails from the rows
    tries_warps: bool
    tries_factors: bool
    effort: float
