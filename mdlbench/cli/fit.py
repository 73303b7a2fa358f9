"""Fit a whole table, and save the model, each row's clusters and a report."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd

from mdlbench import progress
from mdlbench.atomic import protecting, replacing_together
from mdlbench.bench.configs import named_files
from mdlbench.bench.models import Estimator
from mdlbench.bench.tuning import Tuner
from mdlbench.cli.columns import print_columns
from mdlbench.cli.command import Command
from mdlbench.cli.fit_folder import MODEL, earlier_files
from mdlbench.cli.rows import describe_rows, places_of
from mdlbench.cli.streams import READER, fit_stream, naming_rows, open_stream, streams
from mdlbench.data.columns import asked_families
from mdlbench.datasets.files.streamed import StreamedTable
from mdlbench.datasets.own import carried_columns
from mdlbench.datasets.sample import Repeats, Sample
from mdlbench.datasets.source import open_source
from mdlbench.datasets.splits import TRAIN
from mdlbench.errors import InputError
from mdlbench.estimators.clusters import ClusterN
from mdlbench.estimators.networks import Network
from mdlbench.report.fitted import report_fit
from mdlbench.report.spreadsheets import writing_csv
from mdlbench.report.tally import Tally

_REMEMBERED = ("missing", "decimal")  # the reader's options that decide what a cell means


class Piece(NamedTuple):
    """Some rows, with all that is known of them."""

    values: pd.DataFrame
    places: pd.DataFrame
    carried: pd.DataFrame | None
    labels: pd.Series | None
    weights: np.ndarray | None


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
    return choice.make(config["seed"])


def _whole(config: dict[str, Any], clusters: bool) -> tuple[Estimator, Sample]:
    with progress.step("Reading"):
        sample = open_source(config["dataset"] | {"find_ordinals": clusters}).example
    print_columns(sample)
    model = _model(config, sample)
    sample = sample if sample.parts is None else sample.take(sample.roles.rows_of(TRAIN))
    return model.fit(pd.DataFrame(sample.values, columns=sample.names), **sample.weighing()), sample


def _note_reading(model: Estimator, config: dict[str, Any], sample: Sample) -> None:
    """Tell a fitted model how its table was read, and which families were only guessed, so that new rows fare alike."""
    dataset = config["dataset"]
    if dataset["_target_"] == READER:
        model.read_options_ = {key: dataset[key] for key in _REMEMBERED if dataset.get(key) is not None}
    if sample.families:
        own = asked_families(sample.names, config["model"].get("family") or "auto")
        guessed = [
            name for name, kind in zip(sample.names, own, strict=True) if kind == "auto" and name in sample.guessed
        ]
        model.set_params(family=model.family | dict.fromkeys(guessed, "auto"))


def _pieces(sample: Sample, source: StreamedTable | None) -> Iterator[Piece]:
    if source is None:
        names = dict(enumerate(sample.classes)) or (lambda label: str(label) if label >= 0 else None)
        labels = None if sample.labels is None else pd.Series(sample.labels).map(names)
        values = pd.DataFrame(sample.values, columns=sample.names)
        numbers = np.arange(len(values)) + 1 if sample.row_numbers is None else sample.row_numbers.astype(int)
        yield Piece(values, pd.DataFrame({"row": numbers}), sample.carried, labels, sample.weights)
        return
    for file, table in source.tables("Writing"):
        values, weights = table.frame[list(sample.names)], None if table.weights is None else table.weights.to_numpy()
        yield Piece(values, places_of(source, file, table), carried_columns(table), table.labels, weights)


def _write_rows(model: Estimator, pieces: Iterator[Piece], outcomes: list[str], path: Path) -> Tally:
    tally: Tally | None = None
    with writing_csv(path) as add:
        for values, places, carried, labels, weights in pieces:
            add(rows := describe_rows(model, values, places, carried, tally.rows if tally else 0))
            own = Tally.of(
                model, rows, places, labels, weights, carried[outcomes] if outcomes and carried is not None else None
            )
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
        _note_reading(model, config, sample)
        table = pd.DataFrame(sample.values, columns=sample.names)
        if isinstance(model, Network):  # so that task=sample and task=impute write what the columns can hold
            model.note_domains(table, sample.weights)
        with replacing_together(out, MODEL, list(earlier_files(out))) as new:
            with progress.step("Saving the model"):
                model.save(new / MODEL)
            with progress.step("Describing the rows"):
                tally = _write_rows(model, _pieces(sample, source), list(sample.outcomes), new / "rows.csv")
            with progress.step("Writing the report"):
                report_fit(new, config["dataset_name"], model, table, tally, sample, notes, sampled)
    command.leave_record(out, f"Fitted {config['model_name']} to {tally.rows:,} rows")
    own = "clusters.csv, selection.csv, " * clusters + "outcomes.csv, " * (out / "outcomes.csv").exists()
    print(f"\nFiles in {out}: report.html, rows.csv, {own}cells.csv, model.npz, figures/")
    return 0
