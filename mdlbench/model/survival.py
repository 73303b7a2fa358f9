"""From a score to a p-value: the share of training rows that score as high, carried on beyond the highest of them."""

from typing import NamedTuple

import numpy as np

# The highest few scores may be those of outliers, so they have no say. They are this share, within these limits.
_DOUBTED_SHARE = 0.01
_FEWEST_DOUBTED = 4
_MOST_DOUBTED = 9
_TAIL_LENGTH = 4  # the tail's scale is fitted down to so many times the rank at which it begins
_PRIOR_ROWS = 4  # what the usual scale is worth
_KNOTS = 64
_DECIMALS = 9  # scores that agree to so many are a tie

_LOG_UNDERFLOW = -575.0  # about 1e-250
_SQUEEZE = 19


class Survival(NamedTuple):
    """A survival function that is linear between its knots, and falls exponentially beyond the last."""

    knots: np.ndarray  # (knots,) rising scores. They may repeat
    shares: np.ndarray  # (knots,) of the rows that score at least as high
    scale: np.ndarray  # () of the exponential tail

    @classmethod
    def of(cls, scores: np.ndarray, weights: np.ndarray, usual_scale: float) -> "Survival":
        """The scores' tail should be no heavier than an exponential one, of about the usual scale. NaN is left out."""
        is_known = ~np.isnan(scores)
        if not is_known.any():
            return cls(np.zeros(_KNOTS), np.ones(_KNOTS), np.array(np.inf))
        order = np.argsort(-scores[is_known])
        falling, weights = scores[is_known][order].round(_DECIMALS), weights[is_known][order]
        ranks, count = weights.cumsum() / weights.mean(), len(falling)

        first = min(int(np.clip(_DOUBTED_SHARE * count, _FEWEST_DOUBTED, _MOST_DOUBTED)), count // 4) + 1
        # Under an exponential tail, each rank times its distance to the next score is an exponential draw.
        # The tail runs on to the end of a tie, since rounded values have all their spacing there.
        end = np.searchsorted(-falling, -falling[min(_TAIL_LENGTH * first - 1, count // 2)], "right")
        tail = np.arange(first - 1, min(end, count - 1))
        spacings = ranks[tail] * (falling[tail] - falling[tail + 1])
        scale = (spacings.sum() + _PRIOR_ROWS * usual_scale) / (len(spacings) * spacings.any() + _PRIOR_ROWS)

        knots = falling[np.geomspace(count, first, _KNOTS).round().astype(int) - 1]
        last_of_ties = np.searchsorted(-falling, -knots, "right") - 1
        return cls(knots, np.minimum(ranks[last_of_ties] / (count + 1), 1), np.array(scale))

    def log_p(self, scores: np.ndarray) -> np.ndarray:
        """A score that is NaN is no evidence, and has a p-value of 1."""
        excess = np.maximum(scores - self.knots[-1], 0) / self.scale
        # Below the first knot p rises to 1, and keeps the order of the scores.
        shortfall = np.tanh(np.maximum(self.knots[0] - scores, 0)) * (1 - self.shares[0])
        return np.nan_to_num(np.log(np.interp(scores, self.knots, self.shares) + shortfall) - excess, nan=0.0)


def without_underflow(log_probabilities: np.ndarray) -> np.ndarray:
    """Probabilities. Those that would underflow are squeezed in between 1e-250 and 1e-305, in their order."""
    depth = np.clip(log_probabilities / _LOG_UNDERFLOW, 1, np.finfo(float).max)
    return np.exp(np.maximum(log_probabilities, _LOG_UNDERFLOW) - _SQUEEZE * np.log1p(np.log(depth)))
