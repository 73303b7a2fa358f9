"""The problems on which ClusterN is measured: sweeps of one factor, and a mixed suite in which all vary at once."""

from dataclasses import replace

import numpy as np

from mdlbench.datasets.problems.generate import LAWS, Problem
from mdlbench.datasets.problems.shapes import BLOBS, SHAPES

SWEEPS: dict[str, tuple] = {
    "groups": (1, 2, 4, 10, 25, 60, 150),
    "rows": (40, 100, 300, 1000, 10_000),
    "columns": (1, 2, 5, 15, 50, 200),
    "overlap": (0.001, 0.01, 0.03, 0.07, 0.12, 0.2),
    "imbalance": (1, 3, 10, 30),
    "shape": tuple(SHAPES),
    "skew": (0, 0.3, 0.6, 1),
    "tails": (0, 0.1, 0.2, 0.33, 0.5),
    "rounding": (0, 0.1, 0.3, 0.6),
    "noise_columns": (0, 3, 10, 30, 100),
    "background": (0, 0.05, 0.15, 0.3),
    "gaps": (0, 0.05, 0.15, 0.3),
    "discrete": (0, 0.25, 0.5, 0.75, 1),
}
_ROWS_A_GROUP = 30
_CURVE_OVERLAP = 0.002


def swept(factor: str, value: float | str) -> Problem:
    """The default problem with one factor changed, and with what else that value needs."""
    problem = Problem()
    if factor == "groups":
        problem = replace(problem, rows=max(problem.rows, _ROWS_A_GROUP * int(value)))
    if factor == "shape" and value not in BLOBS:
        problem = replace(problem, groups=2, columns=2, overlap=_CURVE_OVERLAP)
    if factor == "discrete":
        problem = replace(problem, columns=8)
    return replace(problem, **{factor: value})  # type: ignore[arg-type]


def _between(random: np.random.Generator, low: float, high: float) -> float:
    """Evenly on a logarithmic scale."""
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def _sometimes(random: np.random.Generator, chance: float, low: float, high: float) -> float:
    return _between(random, low, high) if random.random() < chance else 0.0


def _lump(random: np.random.Generator) -> Problem:
    """Gaussian, heavy-tailed, skewed or uniform, with or without correlation."""
    rows = round(_between(random, 60, 1500))
    if random.random() < 0.1:
        return Problem(1, rows, 2, shape="flat")
    law = str(random.choice(list(LAWS)))
    shape = "round" if law == "uniform" else str(random.choice(["round", "parallel"]))
    skew = _sometimes(random, 0.7, 0.2, 0.8)
    tails = 0.0 if skew else _sometimes(random, 0.3, 0.1, 0.25)
    return Problem(1, rows, round(_between(random, 1, 12)), shape=shape, skew=skew, law=law, tails=tails)


def _figure(random: np.random.Generator) -> Problem:
    """Curves and patches in a plane."""
    shape = str(random.choice([name for name in SHAPES if name not in BLOBS]))
    groups = int(random.integers(2, 8 if shape in ("flat", "scene") else 4))
    return Problem(
        groups=groups,
        rows=round(groups * _between(random, 150 if shape == "spirals" else 80, 500)),
        columns=int(random.choice([2, 2, 3])),
        overlap=_between(random, 1e-9, 1e-2),
        imbalance=_between(random, 1, 3),
        shape=shape,
        background=_sometimes(random, 0.25, 0.03, 0.15),
    )


def _blobs(random: np.random.Generator) -> Problem:
    """With the flaws of real tables."""
    groups = round(_between(random, 1.6, 8) if random.random() < 0.8 else _between(random, 8, 60))
    columns = round(_between(random, 1.6, 30 if groups < 12 else 10))
    return Problem(
        groups=groups,
        rows=min(round(groups * _between(random, max(20, 3 * columns), 300)), 2000),
        columns=columns,
        overlap=_between(random, 0.002, 0.15),
        imbalance=_between(random, 1, 6),
        shape=str(random.choice(BLOBS, p=[0.15, 0.25, 0.3, 0.3])),
        skew=_sometimes(random, 0.5, 0.15, 0.8),
        law=str(random.choice(["lognormal", "gamma"])),
        tails=_sometimes(random, 0.4, 0.08, 0.3),
        rounding=_sometimes(random, 0.3, 0.03, 0.4),
        noise_columns=round(_sometimes(random, 0.2, 1, 30)),
        background=_sometimes(random, 0.15, 0.02, 0.15),
        gaps=_sometimes(random, 0.1, 0.02, 0.15) if columns <= 8 else 0.0,
        discrete=min(_sometimes(random, 0.2, 0.2, 1.6), 1) if columns >= 5 else 0.0,
    )


_MAKERS = {"lumps": _lump, "figures": _figure, "blobs": _blobs}
_TURNS = ("blobs", "figures", "blobs", "lumps", "blobs", "figures")


def mixed_problem(index: int, random: np.random.Generator) -> tuple[str, Problem]:
    """One problem of the mixed suite, and its kind. The kinds take turns."""
    kind = _TURNS[index % len(_TURNS)]
    return kind, _MAKERS[kind](random)
