"""Fit a whole table, and save the model, each row's clusters and a report."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd

from mdlbench.atomic import protecting, replacing_together
from mdlbench.bench.configs import named_files
from mdlbench.bench.models import Estimator
from mdlbench.bench.tuning import Tuner
from mdlbench.cli.columns import print_columns
from mdlbench.cli.command import Command
from mdlbench.cli.rows import describe_rows
from mdlbench.cli.streams import CHECKPOINT, fit_stream, naming_rows, open_stream, streams
from mdlbench.datasets.files.streamed import StreamedTable
from mdlbench.datasets.own import carried_columns
from mdlbench.datasets.sample import Repeats, Sample
from mdlbench.datasets.source import open_source
from mdlbench.datasets.splits import TRAIN
from mdlbench.errors import InputError
from mdlbench.estimators.checkpoints import read_checkpoint
from mdlbench.estimators.clustering.estimator import ClusterN
from mdlbench.estimators.streaming import Streaming
from mdlbench.report.fitted import report_fit
from mdlbench.report.spreadsheets import writing_csv
from mdlbench.report.tally import Tally

Piece = tuple[pd.DataFrame, pd.DataFrame | None, pd.Series | None, np.ndarray | None]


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


def _whole(config: dict[str, Any], clusters: bool) -> tuple[Estimator, Sample]:
    sample = open_source(config["dataset"] | {"find_ordinals": clusters}).example
    print_columns(sample)
    model = _model(config, sample)
    sample = sample if sample.parts is None else sample.take(sample.roles.rows_of(TRAIN))
    return model.fit(pd.DataFrame(sample.values, columns=sample.names), **sample.weighing()), sample


def _pieces(sample: Sample, source: StreamedTable | None) -> Iterator[Piece]:
    """Of all the rows: their values, carried columns, labels and weights."""
    if source is None:
        names = dict(enumerate(sample.classes)) or (lambda label: str(label) if label >= 0 else None)
        labels = None if sample.labels is None else pd.Series(sample.labels).map(names)
        yield pd.DataFrame(sample.values, columns=sample.names), sample.carried, labels, sample.weights
        return
    for _, table in source.tables("Writing"):
        weights = None if table.weights is None else table.weights.to_numpy()
        yield table.frame[list(sample.names)], carried_columns(table), table.labels, weights


def _write_rows(model: Estimator, pieces: Iterator[Piece], path: Path) -> Tally:
    tally: Tally | None = None
    with writing_csv(path) as add:
        for table, carried, labels, weights in pieces:
            add(rows := describe_rows(model, table, carried, tally.rows if tally else 0))
            own = Tally.of(model, table, rows, labels, weights)
            tally = tally.then(own) if tally else own
    return cast(Tally, tally)


def run(command: Command) -> int:
    config = command.single()
    if config["dataset"].get("complete_rows"):
        raise InputError("task=fit gives every row a cluster, with or without gaps. Remove dataset.complete_rows.")
    if not hasattr(blank := Tuner(config["model"], scored=False).makers[0](0), "save"):
        raise InputError(f"{config['model_name']} is a baseline and cannot be saved. Use clustern, auton or softn.")
    clusters, source, sampled = isinstance(blank, ClusterN), None, None
    with protecting(named_files(config["dataset"])), ExitStack() as stack:
        out = command.out(f"fit-{config['dataset_name']}-{config['model_name']}")
        with _noting() as notes:
            if streams(config):
                stack.enter_context(naming_rows(source := open_stream(config["dataset"], out)))
                model, sample, sampled = fit_stream(config, source, partial(_model, config), clusters, out)
            else:
                model, sample = _whole(config, clusters)
        with replacing_together(out) as new:
            model.save(new / "model.npz")
            tally = _write_rows(model, _pieces(sample, source), new / "rows.csv")
            table = pd.DataFrame(sample.values, columns=sample.names)
            report_fit(new, config["dataset_name"], model, table, tally, sample, notes, sampled)
        if source and isinstance(model, Streaming) and read_checkpoint(out / CHECKPOINT):
            (out / CHECKPOINT).unlink()
    command.leave_record(out, f"Fitted {config['model_name']} to {tally.rows:,} rows")
    own = "clusters.csv, selection.csv, " * clusters
    print(f"\nFiles in {out}: report.html, rows.csv, {own}cells.csv, model.npz, figures/")
    return 0
