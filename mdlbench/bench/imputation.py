"""How well a model restores a hidden value of a held-out row."""

import numpy as np
import pandas as pd

from mdlbench.bench.models import Estimator
from mdlbench.datasets.sample import Rows, Sample
from mdlbench.tables.kinds import GAUSSIAN

_GRID_POINTS = 256


def _by_quadrature(model: Estimator, rows: pd.DataFrame, known: pd.Series, kind: str, as_frame: bool) -> np.ndarray:
    """The conditional mean or mode of the column `known`, from the joint density alone."""
    if is_category := isinstance(known.dtype, pd.CategoricalDtype):
        grid = pd.Categorical(known.cat.categories, dtype=known.dtype)
    else:
        margin = (known.max() - known.min()) / 2
        grid = np.linspace(known.min() - margin, known.max() + margin, _GRID_POINTS)
        grid = grid if kind == GAUSSIAN else np.unique(grid[grid > -0.5].round().clip(0))
    tried = rows.iloc[np.arange(len(rows)).repeat(len(grid))].reset_index(drop=True)
    tried[known.name] = grid[np.tile(np.arange(len(grid)), len(rows))]
    scores = np.asarray(model.score_samples(tried if as_frame else tried.to_numpy()), float).reshape(len(rows), -1)
    if is_category:
        return np.asarray(grid)[scores.argmax(1)]
    shares = np.exp(scores - scores.max(1, keepdims=True))
    return shares @ grid / shares.sum(1)


def imputation_error(
    model: Estimator, train: Rows, test: Rows, sample: Sample, random_state: int, rows: int = 200
) -> float | None:
    """The root mean square of the misses: in training standard deviations, or 1 for a wrong category."""
    if not hasattr(model, "score_samples"):
        return None
    random, as_frame = np.random.default_rng(random_state), isinstance(test, pd.DataFrame)
    chosen, known = random.permutation(len(test))[:rows], pd.DataFrame(train)
    held = pd.DataFrame(test).iloc[chosen]
    usable = held.notna().to_numpy() & (known.nunique() > 1).to_numpy()
    hidden, misses = np.where(usable.any(1), (random.random(held.shape) * usable).argmax(1), -1), np.zeros(len(held))
    for place in np.unique(hidden[hidden >= 0]):
        some, column = held[hidden == place].copy(), known.iloc[:, place]
        truth = some.iloc[:, place].to_numpy(copy=True)
        if hasattr(model, "impute"):
            some[column.name] = some[column.name].mask(np.ones(len(some), bool))
            guesses = pd.DataFrame(model.impute(some if as_frame else some.to_numpy())).iloc[:, place].to_numpy()
        else:
            kind = (sample.families or {}).get(sample.names[place], GAUSSIAN)
            guesses = _by_quadrature(model, some, column, kind, as_frame)
        is_category = isinstance(column.dtype, pd.CategoricalDtype)
        misses[hidden == place] = guesses != truth if is_category else (guesses - truth) / column.std()
    weights = (hidden >= 0) * (1 if sample.weights is None else sample.weights[len(train) + chosen])
    return float(np.sqrt(np.average(misses**2, weights=weights))) if weights.any() else None
