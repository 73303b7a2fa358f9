"""Score new rows with a saved model, and say whether they have drifted from its training rows."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mdlbench.arrays import trees
from mdlbench.atomic import clear_leftovers, protecting
from mdlbench.bench.configs import named_files
from mdlbench.cli.command import Command
from mdlbench.cli.rows import describe_rows, places_of
from mdlbench.cli.saved_model import FileForModel, check_model_and_file, load_model, names_in_files
from mdlbench.cli.streams import naming_rows
from mdlbench.datasets.own import carried_columns
from mdlbench.errors import InputError
from mdlbench.estimators.base import MixtureEstimator
from mdlbench.model.drift import Census, has_moved
from mdlbench.report.estimates import in_words
from mdlbench.report.spreadsheets import write_csv, writing_csv

_CHANGES_PRINTED = 20


def _tell_drift(model: MixtureEstimator, census: Census, path: Path) -> None:
    of_columns, of_clusters = model.changes(census)
    names = list(names_in_files(model).values())
    changes = pd.DataFrame([*of_columns, of_clusters])
    changes.insert(0, "column", [*names, ""])
    changes["moved"] = has_moved(changes["p_value"].to_numpy())
    write_csv(changes, path)
    if not changes["moved"].any():
        return
    print(f"Drift: these rows are not like those that the model was fitted to. {path.name} has every test.")
    moved = changes.assign(subject=[*(f"Column {name!r} has" for name in names), "The clusters' shares have"])
    for change in moved[moved["moved"]].sort_values("p_value", kind="stable")[:_CHANGES_PRINTED].itertuples():
        now, then = (in_words("share", share) for share in (change.after, change.before))
        print(f"    {change.subject} moved: {now} are {change.question}, against {then} in the fit.")


def _apply(config: dict[str, Any], out: Path) -> None:
    model = load_model(config)
    file = FileForModel(model, config, out)
    count, total, mass, censuses = 0, 0.0, 0.0, list[Census]()
    with naming_rows(file.source), writing_csv(out / "rows.csv") as add:
        for path, _, table, frame in file.pieces("Scoring"):
            add(rows := describe_rows(model, frame, places_of(file.source, path, table), carried_columns(table), count))
            weights = np.ones(len(rows)) if table.weights is None else table.weights.to_numpy()
            count, total, mass = count + len(rows), total + weights @ rows["log_density"], mass + weights.sum()
            if model.has_reference:
                censuses = [trees.total(*censuses, model.take_census(frame, weights))]
        if not mass:
            raise InputError(f"Every weight in column {config['dataset']['weight']!r} is 0.")
    clear_leftovers(out)
    print(f"Scored {count:,} rows: mean log-density {total / mass:.4f}.")
    if censuses:
        _tell_drift(model, censuses[0], out / "drift.csv")
    else:
        print("An earlier release stored this model. Refit it to have new rows compared with its training rows.")
    print(f"Wrote {out / 'rows.csv'}")


def run(command: Command) -> int:
    config = command.single()
    check_model_and_file(config)
    with protecting(named_files([config["dataset"], config["model_file"]])):
        _apply(config, out := command.out(f"apply-{config['dataset_name']}"))
    command.leave_record(out, f"Applied {config['model_file']}")
    return 0
