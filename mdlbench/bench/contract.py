"""The contract that makes a model's scores comparable: a true density or mass, repeatable, with no side effects."""

from collections.abc import Callable
from functools import cache, partial, reduce
from itertools import product
from typing import Any, NamedTuple

import numpy as np

# Enough rows for nine components, and few enough that an estimate's missing mass still shows.
N_ROWS = 60
MASS_TOLERANCE = 0.005

# The quadrature works in u, where x = centre + spread × sinh(u). This reaches 80,000 spreads each way.
REACH = 12
CELL_TOLERANCE = 2e-6
MAX_HIDDEN_MASS = 0.01
MAX_EVALUATIONS = 2_000_000
MAX_DEPTH = 40
# Every call scores this many rows, so that a compiled model compiles once.
BLOCK_ROWS = 2048
SIMPSON_COARSE = np.array([1, 0, 4, 0, 1]) / 6
SIMPSON_FINE = np.array([1, 4, 2, 4, 1]) / 12

CATEGORIES = "three categories"
# How many values each has, and the highest mean of a cluster. The strict tolerance keeps a density from passing.
SUPPORTS = {"counts": (256, 4.0), "0 and 1": (2, 0.8), CATEGORIES: (3, 1.6)}
SUM_TOLERANCE = 1e-4


class Check(NamedTuple):
    name: str
    passed: bool
    detail: str


def check_model(make_model: Callable[[int], Any]) -> list[Check]:
    """Run every check on fresh, unfitted models from `make_model(seed)`. An exception fails its check.

    A model that is no density may be a probability mass, and is then judged on the values that it sums to 1 over.
    """
    checks = check_on(make_model, None)
    if not (checks[0].passed or checks[1].passed):
        for support in SUPPORTS:
            if (as_mass := check_on(make_model, support))[0].passed:
                return as_mass
    return checks


def check_on(make_model: Callable[[int], Any], support: str | None) -> list[Check]:
    sample = partial(_discrete_sample, support) if support else _sample
    is_whole, says = (partial(_sums_to_one, support), "sums") if support else (_integrates_to_one, "integrates")

    @cache
    def fitted(n_columns: int) -> Any:
        return _fit(make_model, sample(n_columns))

    checks: dict[str, Callable[[], tuple[bool, str]]] = {
        f"{says} to 1 in one dimension": lambda: is_whole(fitted(1), sample(1)),
        f"{says} to 1 in two dimensions": lambda: is_whole(fitted(2), sample(2)),
        "same seed, same result": lambda: _agree(fitted(2), _fit(make_model, sample(2)), sample(2)),
        "input left unchanged": lambda: _leaves_input_unchanged(make_model, sample(2)),
    }
    results = []
    for name, check in checks.items():
        try:
            results.append(Check(name, *check()))
        except Exception as error:
            results.append(Check(name, False, f"{type(error).__name__}: {error}"))
    return results


def total_mass(log_density: Callable[[np.ndarray], Any], rows: np.ndarray) -> float:
    """The integral of a density fitted to `rows`, by adaptive Simpson quadrature over all of space.

    A cell is split while two rules disagree on it. A narrow component could slip between the nodes of
    both, but it would lie on a row, so cells are also split while they are large for a row's density.
    """
    d = rows.shape[1]
    centre, spread = rows.mean(axis=0), rows.std(axis=0)

    def density(u: np.ndarray) -> np.ndarray:
        log_densities = _score_in_blocks(log_density, centre + spread * np.sinh(u))
        return np.exp(log_densities) * (spread * np.cosh(u)).prod(axis=1)

    def lattice(ticks: Any) -> np.ndarray:
        return np.array(list(product(ticks, repeat=d)), dtype=float)

    peaks = np.arcsinh((rows - centre) / spread)
    heights = density(peaks)
    nodes = lattice(np.linspace(-0.5, 0.5, 5))
    coarse, fine = (reduce(np.kron, [rule] * d) for rule in (SIMPSON_COARSE, SIMPSON_FINE))

    cells, width = lattice(np.arange(1 - REACH, REACH, 2)), 2.0
    mass, n_evaluations = 0.0, 0
    for _ in range(MAX_DEPTH):
        n_evaluations += len(cells) * len(nodes)
        if n_evaluations > MAX_EVALUATIONS:
            break
        # Neighbouring cells share nodes.
        points, where = np.unique((cells[:, None] + width * nodes).reshape(-1, d), axis=0, return_inverse=True)
        masses = density(points)[where].reshape(len(cells), -1) * width**d
        sharp_peaks = peaks[heights * width**d > MAX_HIDDEN_MASS]
        is_near_peak = (np.abs(cells[:, None] - sharp_peaks).max(axis=2) < width).any(axis=1)
        split = is_near_peak | (np.abs(masses @ (fine - coarse)) > CELL_TOLERANCE)
        mass += (masses[~split] @ fine).sum()
        if not split.any():
            return float(mass)
        cells, width = (cells[split, None] + width * lattice([-0.25, 0.25])).reshape(-1, d), width / 2
    raise ValueError("the density is too rough to integrate")


def _score_in_blocks(log_density: Callable[[np.ndarray], Any], points: np.ndarray) -> np.ndarray:
    padded = np.pad(points, ((0, -len(points) % BLOCK_ROWS), (0, 0)), mode="edge")
    blocks = [np.asarray(log_density(block), dtype=float) for block in np.split(padded, len(padded) // BLOCK_ROWS)]
    if blocks[0].shape != (BLOCK_ROWS,):
        raise ValueError(f"score_samples gave shape {blocks[0].shape} for {BLOCK_ROWS} rows")
    scores = np.concatenate(blocks)[: len(points)]
    if not (scores < np.inf).all():
        raise ValueError("score_samples gave NaN or +inf")
    return scores


def _sample(n_columns: int) -> np.ndarray:
    """Three clusters, off centre and off unit scale, so that a forgotten Jacobian shows."""
    rng = np.random.default_rng(0)
    centres = np.array([[-3.0, 0.0], [0.0, 3.0], [4.0, 1.0]])
    rows = centres[np.arange(N_ROWS) % 3] + rng.standard_normal((N_ROWS, 2))
    return np.ascontiguousarray((rows * [3.0, 0.8] + [20.0, -7.0])[:, :n_columns])


def _discrete_sample(support: str, n_columns: int) -> np.ndarray:
    values, highest = SUPPORTS[support]
    means = highest * np.array([[0.1, 1.0], [1.0, 0.2], [0.3, 0.5]])[np.arange(N_ROWS) % 3, :n_columns]
    return np.random.default_rng(0).poisson(means).clip(max=values - 1).astype(float)


def _sums_to_one(support: str, model: Any, rows: np.ndarray) -> tuple[bool, str]:
    points = np.array(list(product(range(SUPPORTS[support][0]), repeat=rows.shape[1])), float)
    mass = np.exp(_score_in_blocks(model.score_samples, points)).sum()
    return abs(mass - 1) <= SUM_TOLERANCE, f"the sum over {support} is {mass:.4f}"


def _fit(make_model: Callable[[int], Any], rows: np.ndarray) -> Any:
    model = make_model(0)
    # A model's `fit` need not return it.
    model.fit(rows)
    return model


def _integrates_to_one(model: Any, rows: np.ndarray) -> tuple[bool, str]:
    mass = total_mass(model.score_samples, rows)
    return abs(mass - 1) <= MASS_TOLERANCE, f"the integral is {mass:.4f}"


def _agree(first: Any, second: Any, rows: np.ndarray) -> tuple[bool, str]:
    scores, again = (_score_in_blocks(model.score_samples, rows) for model in (first, second))
    # Threaded sums may round differently from run to run.
    if np.allclose(scores, again, rtol=1e-9, atol=1e-9):
        return True, "two fits gave the same scores"
    return False, f"two fits' scores differ by up to {np.abs(scores - again).max():.3g}"


def _leaves_input_unchanged(make_model: Callable[[int], Any], original: np.ndarray) -> tuple[bool, str]:
    model, rows = make_model(0), original.copy()
    methods = []
    for method in ("fit", "score_samples", "predict"):
        # Some models know only once they are fitted whether they can predict.
        if method == "predict" and not hasattr(model, method):
            break
        getattr(model, method)(rows)
        methods.append(method)
        if not np.array_equal(rows, original):
            return False, f"{method} changed its rows"
    return True, f"{', '.join(methods)} left their rows as they were"
