"""Whether intervals from multiple imputations, pooled by Rubin's rules, hold the truth as often as they claim."""

import warnings
from collections.abc import Callable
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from omegaconf import DictConfig
from scipy import stats
from scipy.special import expit

from mdlbench import progress
from mdlbench.bench import store
from mdlbench.errors import check_choice, check_number
from mdlbench.estimators.auto import AutoN
from mdlbench.estimators.clusters import ClusterN
from mdlbench.estimators.networks import SoftN

_DRAWS = 20
_MISSING = 0.7
_INTERCEPT = 1.02  # of the logistic model, under which that share of values is missing
_POPULATION = 2 * 10**6


def _linear(rows: int, random: np.random.Generator) -> np.ndarray:
    x, z, noise = random.normal(size=(3, rows))
    return np.column_stack([x, z, 0.6 * x + 0.3 * z + 0.7 * noise])


def _groups(rows: int, random: np.random.Generator) -> np.ndarray:
    centres = np.array([[0, 0, 0], [2, 4, 3], [4, -1, 1]])
    return _linear(rows, random) + centres[random.integers(3, size=rows)]


# Each gives the columns x, z and y, and has so many groups. Values of y go missing.
PROBLEMS: dict[str, tuple[Callable, int]] = {"linear": (_linear, 1), "groups": (_groups, 3)}
MECHANISMS = ("at random", "by x")
MODELS: dict[str, Callable] = {
    "softn": lambda groups, seed: SoftN((groups, 1), random_state=seed),
    "auton": lambda groups, seed: AutoN(random_state=seed),
    "clustern": lambda groups, seed: ClusterN(random_state=seed),
}


def _estimates(table: np.ndarray) -> np.ndarray:
    """`(2, 2)`: the mean of y and its slope on x, and under them their squared standard errors."""
    x, y = table[:, 0] - table[:, 0].mean(), table[:, 2] - table[:, 2].mean()
    slope = x @ y / (x @ x)
    sandwich = ((x * (y - slope * x)) ** 2).sum() / (x @ x) ** 2
    return np.array([[table[:, 2].mean(), slope], [y.var(ddof=1) / len(y), sandwich]])


@cache
def _truth(problem: str) -> np.ndarray:
    return _estimates(PROBLEMS[problem][0](_POPULATION, np.random.default_rng(0)))[0]


def pooled(estimates: np.ndarray, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rubin's rules along the first axis: the estimate, and half the width of its 95% interval."""
    draws = len(estimates)
    between = (1 + 1 / draws) * estimates.var(0, ddof=1)
    total = variances.mean(0) + between
    return estimates.mean(0), stats.t.ppf(0.975, (draws - 1) * (total / between) ** 2) * np.sqrt(total)


def _records(model: str, problem: str, mechanism: str, rows: int, seed: list[int]) -> list[dict[str, Any]]:
    random, (generate, groups) = np.random.default_rng(seed), PROBLEMS[problem]
    table = generate(rows, random)
    chances = _MISSING if mechanism == "at random" else expit(_INTERCEPT + stats.zscore(table[:, 0]))
    table[random.random(rows) < chances, 2] = np.nan
    with warnings.catch_warnings(action="ignore"):
        copies = MODELS[model](groups, seed[-1]).fit(table).impute(table, _DRAWS, random)
    estimate, reach = pooled(*np.stack([_estimates(copy) for copy in copies], 1))
    errors = estimate - _truth(problem)
    about = {"model": model, "problem": problem, "missing": mechanism, "table": seed[-1]}
    pairs = zip(("mean", "slope"), errors, reach, strict=True)
    return [{**about, "quantity": name, "error": error, "half_width": half} for name, error, half in pairs]


def run(config: DictConfig, out: Path) -> None:
    study = config.pooling
    for model in study.models:
        check_choice("Each of pooling.models", model, list(MODELS))
    check_number("pooling.tables", study.tables, 1, kind=int)
    check_number("pooling.rows", study.rows, 50, kind=int)
    work = [
        delayed(_records)(model, problem, mechanism, study.rows, [config.seed, setting, table])
        for table in range(study.tables)
        for setting, (problem, mechanism) in enumerate(product(PROBLEMS, MECHANISMS))
        for model in study.models
    ]
    done = progress.counted(Parallel(-1, return_as="generator")(work), "Pooling", len(work), "fits")
    records = pd.DataFrame([record for records in done for record in records])
    store.write_frame(records, out / "studies" / "pooling.parquet", seed=config.seed)
