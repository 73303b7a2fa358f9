"""Fit a whole table, and save the model, each row's clusters and a report."""

import sys
import warnings

import pandas as pd

from mdlbench.bench.models import model_maker
from mdlbench.cli.columns import print_columns
from mdlbench.cli.command import Command
from mdlbench.cli.rows import describe_rows
from mdlbench.datasets.source import open_source
from mdlbench.errors import InputError
from mdlbench.report.fitted import report_fit
from mdlbench.report.spreadsheets import write_csv


def run(command: Command) -> int:
    config = command.single()
    if config["dataset"].get("complete_rows"):
        raise InputError("task=fit gives every row a cluster, with or without gaps. Remove dataset.complete_rows.")
    out = command.out(f"fit-{config['dataset_name']}-{config['model_name']}")
    sample = open_source(config["dataset"]).example
    print_columns(sample)
    model = model_maker(config["model"], sample)(config["seed"])
    if not hasattr(model, "save"):
        raise InputError(f"{config['model_name']} is a baseline and cannot be saved. Use model=auton, softn or hardn.")
    if "verbose" in model.get_params():
        model.set_params(verbose=True)
    table = pd.DataFrame(sample.values, columns=sample.names)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        model.fit(table)
    notes = [str(warning.message) for warning in caught]
    for note in notes:
        print(f"Warning: {note}", file=sys.stderr)
    model.save(out / "model.npz")
    rows = describe_rows(model, table, sample.carried)
    write_csv(rows, out / "rows.csv")
    report_fit(out, config["dataset_name"], model, table, rows, sample, notes)
    print(f"\nFiles in {out}: model.npz, rows.csv, cells.csv, report.html, figures/")
    return 0
