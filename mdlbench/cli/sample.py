"""Write a synthetic table, with the columns of the one that a saved model was fitted to."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from mdlbench import progress
from mdlbench.atomic import clear_leftovers, protecting
from mdlbench.bench.configs import named_files
from mdlbench.cli.command import Command
from mdlbench.cli.saved_model import load_model, names_in_files
from mdlbench.datasets.files.cells import fold
from mdlbench.errors import InputError, check_number
from mdlbench.estimators.base import MixtureEstimator
from mdlbench.limits import check_limit
from mdlbench.report.spreadsheets import writing_csv

_VALUES_AT_A_TIME = 2**21


def _given(model: MixtureEstimator, typed: Any) -> dict | None:
    """In the model's own terms. Hydra reads `1` and `true` as a number and a boolean, where a file has text."""
    if not isinstance(typed, Mapping):
        return typed
    key_of = {fold(name): key for key, name in names_in_files(model).items()}
    given: dict = {key_of.get(fold(str(name)), name): value for name, value in typed.items()}
    for key in given.keys() & model.probabilities_.keys():
        if model.probabilities_[key].columns.inferred_type == "string":
            given[key] = str(given[key]).lower() if isinstance(given[key], bool) else str(given[key])
    return given


def run(command: Command) -> int:
    config = command.single()
    if config["model_file"] is None:
        raise InputError("task=sample needs a model: model_file=DIR/model.npz rows=1000")
    check_number("rows", rows := config["rows"], 1, kind=Integral)
    check_number("seed", config["seed"], 0, kind=Integral)
    model, random = load_model(config), np.random.default_rng(config["seed"])
    names, given = list(names_in_files(model).values()), _given(model, config["given"])
    check_limit("sampled values", rows * len(names))
    size = _VALUES_AT_A_TIME // len(names) + 1
    with protecting(named_files([config["model_file"]])):
        out = command.out("sample")
        with writing_csv(out / "sample.csv") as add:
            for first in progress.counted(firsts := range(0, rows, size), "Sampling", len(firsts), "pieces"):
                drawn, _ = model.sample(min(size, rows - first), random, given=given)
                frame = pd.DataFrame(drawn).set_axis(names, axis=1)
                add(frame.iloc[random.permutation(len(frame))])  # they come sorted by cell
    clear_leftovers(out)
    print(f"Wrote {rows:,} synthetic rows to {out / 'sample.csv'}")
    command.leave_record(out, f"Sampled from {config['model_file']}")
    return 0
