"""Run the contract on one or more models."""

import warnings
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mdlbench.bench.configs import resolved
from mdlbench.bench.contract import CATEGORIES, Check, check_model, check_on
from mdlbench.bench.schedule import compose_points
from mdlbench.bench.tuning import Tuner
from mdlbench.cli.command import Command
from mdlbench.datasets.sample import Sample
from mdlbench.datasets.source import open_source
from mdlbench.datasets.targets import takes


class _OnCategories:
    """Gives a model the contract's numbers as the benchmark gives it a table of categories."""

    def __init__(self, config: dict[str, Any], seed: int) -> None:
        self.config, self.seed = config, seed

    def _table(self, rows: np.ndarray) -> pd.DataFrame:
        columns = rows.T.astype(int)
        return pd.DataFrame({f"x{i}": pd.Categorical.from_codes(codes, [*"abc"]) for i, codes in enumerate(columns)})

    def fit(self, rows: np.ndarray) -> None:
        table = self._table(rows)
        names = tuple(table.columns)
        sample = Sample(table, names, families=dict.fromkeys(names, "categorical"))
        self.model = Tuner(self.config, sample).makers[0](self.seed)
        self.model.fit(table)

    def score_samples(self, rows: np.ndarray) -> np.ndarray:
        return self.model.score_samples(self._table(rows))


def _checks(config: dict[str, Any]) -> list[Check]:
    """A model that takes a `family` is tried on categories if the dataset has some, or if it takes no numbers."""
    model = config["model"]
    on_categories = partial(check_on, partial(_OnCategories, model), CATEGORIES)
    if not takes(model, "family"):
        return check_model(Tuner(model).makers[0])
    if open_source(config["dataset"]).example.discrete:
        return on_categories()
    checks = check_model(lambda seed: Tuner(model).makers[0](seed))
    if checks[0].passed:
        return checks
    categorical_checks = on_categories()
    return categorical_checks if categorical_checks[0].passed else checks


def run(command: Command) -> int:
    passed = True
    for config in [resolved(composed) for _, composed in compose_points([command.sweep])]:
        with warnings.catch_warnings(action="ignore"):
            checks = _checks(config)
        print(config["model_name"])
        for check in checks:
            print(f"  {'pass' if check.passed else 'FAIL'}  {check.name}: {check.detail}")
            passed &= check.passed
    return 0 if passed else 1
