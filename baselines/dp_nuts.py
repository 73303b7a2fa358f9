"""The Dirichlet-process Gaussian mixture of `dp`, by the No-U-Turn sampler."""

from typing import Any

from mdlbench.baselines.dp import DirichletProcess, dirichlet_process, start


class NutsDP(DirichletProcess):
    """Averages the draws of `n_chains` chains. See `NumPyroDensity` for its draws and diagnostics.

    Parameters
    ----------
    n_sticks : int, default=10
        The most components.
    covariance_type : {"full", "diag"}, default="full"
    n_chains, n_warmup, n_draws, max_tree_depth : int, default=4, 200, 200 and 6
    random_state : int, optional
    concentration : float or "learned", default=1.0

    Examples
    --------
    >>> sorted(NutsDP(2, n_chains=1, n_warmup=10, n_draws=10).fit([[0.0], [1.0], [5.0]]).diagnostics_)
    ['divergences', 'ess', 'r_hat']
    """

    def __init__(
        self,
        n_sticks: int = 10,
        covariance_type: str = "full",
        n_chains: int = 4,
        n_warmup: int = 200,
        n_draws: int = 200,
        max_tree_depth: int = 6,
        random_state: int | None = None,
        concentration: float | str = 1.0,
    ) -> None:
        effort: dict[str, Any] = {
            "n_chains": n_chains,
            "n_warmup": n_warmup,
            "n_draws": n_draws,
            "max_tree_depth": max_tree_depth,
        }
        super().__init__(dirichlet_process, inference="nuts", start=start, random_state=random_state, **effort)
        self.n_sticks = n_sticks
        self.covariance_type = covariance_type
        self.concentration = concentration
