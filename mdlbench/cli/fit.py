"""Fit a whole table, and save the model, each row's clusters and a report."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pandas as pd

from mdlbench.atomic import protecting, replacing_together
from mdlbench.bench.configs import named_files
from mdlbench.bench.models import Estimator
from mdlbench.bench.tuning import Tuner
from mdlbench.cli.columns import print_columns
from mdlbench.cli.command import Command
from mdlbench.cli.rows import describe_rows
from mdlbench.datasets.sample import Repeats, Sample
from mdlbench.datasets.source import open_source
from mdlbench.datasets.splits import TRAIN
from mdlbench.errors import InputError
from mdlbench.estimators.clustering.estimator import ClusterN
from mdlbench.report.fitted import report_fit
from mdlbench.report.spreadsheets import write_csv


@contextmanager
def _noting() -> Iterator[list[str]]:
    """Warnings are shown as they come, and kept for the report."""
    notes, show = [], warnings.showwarning

    def note(message: Warning | str, *details: Any) -> None:
        notes.append(str(message))
        show(message, *details)

    with warnings.catch_warnings(action="always", category=UserWarning):
        warnings.showwarning = note  # type: ignore[assignment]
        yield notes


def _model(config: dict[str, Any], sample: Sample) -> Estimator:
    repeat = Repeats(lambda random: sample, config["seed"], range(1))
    choice = Tuner(config["model"], sample).choose(repeat, len(sample.values))
    if choice.record:
        print(f"Tuned: {choice.record['tuned']}")
    model = choice.make(config["seed"])
    return model.set_params(verbose=True) if "verbose" in model.get_params() else model


def run(command: Command) -> int:
    config = command.single()
    if config["dataset"].get("complete_rows"):
        raise InputError("task=fit gives every row a cluster, with or without gaps. Remove dataset.complete_rows.")
    if not hasattr(blank := Tuner(config["model"], scored=False).makers[0](0), "save"):
        raise InputError(f"{config['model_name']} is a baseline and cannot be saved. Use clustern, auton or softn.")
    clusters = isinstance(blank, ClusterN)
    with protecting(named_files(config["dataset"])):
        out = command.out(f"fit-{config['dataset_name']}-{config['model_name']}")
        with _noting() as notes:
            sample = open_source(config["dataset"] | {"find_ordinals": clusters}).example
            print_columns(sample)
            model = _model(config, sample)
            sample = sample if sample.parts is None else sample.take(sample.roles.rows_of(TRAIN))
            table = pd.DataFrame(sample.values, columns=sample.names)
            model.fit(table, **sample.weighing())
        with replacing_together(out) as new:
            model.save(new / "model.npz")
            rows = describe_rows(model, table, sample.carried)
            write_csv(rows, new / "rows.csv")
            report_fit(new, config["dataset_name"], model, table, rows, sample, notes)
    command.leave_record(out, f"Fitted {config['model_name']} to {len(table):,} rows")
    own = "clusters.csv, selection.csv, " * clusters
    print(f"\nFiles in {out}: report.html, rows.csv, {own}cells.csv, model.npz, figures/")
    return 0
