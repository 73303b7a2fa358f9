"""How well a model restores a hidden value of a held-out row."""

from importlib import import_module
from types import SimpleNamespace

import numpy as np
import pandas as pd
from sklearn import impute
from sklearn.preprocessing import StandardScaler

from mdlbench.bench.models import Estimator
from mdlbench.datasets.sample import Rows, Sample
from mdlbench.datasets.targets import accepts
from mdlbench.families import GAUSSIAN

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


def _hidden(train: Rows, test: Rows, random_state: int, rows: int) -> tuple[np.ndarray, pd.DataFrame, np.ndarray]:
    """Some test rows: their positions, themselves, and the column to hide in each, or −1."""
    random = np.random.default_rng(random_state)
    held = pd.DataFrame(test).iloc[chosen := random.permutation(len(test))[:rows]]
    usable = held.notna().to_numpy() & (pd.DataFrame(train).nunique() > 1).to_numpy()
    return chosen, held, np.where(usable.any(1), (random.random(held.shape) * usable).argmax(1), -1)


def _mean(values: np.ndarray, counted: np.ndarray, sample: Sample, positions: np.ndarray) -> float | None:
    weights = counted * (1 if sample.weights is None else sample.weights[positions])
    return float(np.average(values, weights=weights)) if weights.any() else None


def imputation_error(
    model: Estimator, train: Rows, test: Rows, sample: Sample, random_state: int, rows: int = 200
) -> float | None:
    """The root mean square of the misses: in training standard deviations, or 1 for a wrong category."""
    if not hasattr(model, "score_samples") and not hasattr(model, "impute"):
        return None
    (chosen, held, hidden), known = _hidden(train, test, random_state, rows), pd.DataFrame(train)
    misses, as_frame = np.zeros(len(held)), isinstance(test, pd.DataFrame)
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
    square = _mean(misses**2, hidden >= 0, sample, len(train) + chosen)
    return square and square**0.5


def peer_error(
    model: Estimator, train: Rows, test: Rows, sample: Sample, random_state: int, peer: str, rows: int = 200
) -> float | None:
    """That of an imputer from `sklearn.impute`, with its defaults, on standardised columns. It takes numbers only."""
    if isinstance(train, pd.DataFrame):
        return None
    import_module("sklearn.experimental.enable_iterative_imputer")
    scaler = StandardScaler().fit(train)
    imputer = getattr(impute, peer)(keep_empty_features=True).fit(scaler.transform(train))
    stand_in = SimpleNamespace(impute=lambda rows: scaler.inverse_transform(imputer.transform(scaler.transform(rows))))
    return imputation_error(stand_in, train, test, sample, random_state, rows)


def coverage(
    model: Estimator, train: Rows, test: Rows, sample: Sample, random_state: int, rows: int = 200, draws: int = 200
) -> float | None:
    """The share of hidden values between the 5th and 95th percentiles of their draws. For tables of numbers only."""
    if isinstance(train, pd.DataFrame) or not hasattr(model, "impute") or not accepts(model.impute, "draws"):
        return None
    chosen, held, hidden = _hidden(train, test, random_state, rows)
    values, each = held.to_numpy(), np.arange(len(held))
    seeding = {"random_state": random_state} if accepts(model.impute, "random_state") else {}
    drawn = model.impute(np.where(hidden[:, None] == np.arange(held.shape[1]), np.nan, values), draws=draws, **seeding)
    (low, high), truth = np.quantile(drawn[:, each, hidden], [0.05, 0.95], axis=0), values[each, hidden]
    return _mean((low <= truth) & (truth <= high), hidden >= 0, sample, len(train) + chosen)
