"""A Pitman-Yor Gaussian mixture: the program of `dp`, with weights that fall as a power law."""

from mdlbench.baselines.dp import DP


class PitmanYor(DP):
    """`DP` with a discount, which makes room for many small components.

    Parameters
    ----------
    n_sticks : int, default=16
    covariance_type : {"full", "diag"}, default="full"
    n_starts, n_steps, n_draws : int, default=8, 1000 and 100
    random_state : int, optional
    concentration, discount : float or "learned", default="learned"

    Examples
    --------
    >>> PitmanYor(2, n_starts=1, n_steps=20).fit([[0.0], [1.0], [5.0]]).posterior_["discount"].shape
    (1, 100)
    """

    def __init__(
        self,
        n_sticks: int = 16,
        covariance_type: str = "full",
        n_starts: int = 8,
        n_steps: int = 1000,
        n_draws: int = 100,
        random_state: int | None = None,
        concentration: float | str = "learned",
        discount: float | str = "learned",
    ) -> None:
        super().__init__(n_sticks, covariance_type, n_starts, n_steps, n_draws, random_state, concentration)
        self.discount = discount
