"""Score new rows with a saved model, matching columns by name."""

from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd

from mdlbench.atomic import protecting
from mdlbench.bench.configs import named_files
from mdlbench.cli.columns import print_uses
from mdlbench.cli.command import Command
from mdlbench.cli.rows import describe_rows
from mdlbench.datasets.files import Table
from mdlbench.datasets.own import carried_columns, read_file
from mdlbench.datasets.source import target_config
from mdlbench.errors import InputError, RowError, check_choice
from mdlbench.estimators.loading import load
from mdlbench.report.spreadsheets import write_csv


def _without_unseen(values: pd.Series, known: pd.Index, row_numbers: Any, policy: str) -> pd.Series:
    if (unseen := (values.notna() & ~values.isin(known)).to_numpy()).any():
        first = f"Row {row_numbers[unseen][0]}, column {values.name!r}: {values[unseen].tolist()[0]!r}"
        if policy == "error":
            mend = "Correct it, or pass unseen=missing to treat such values as missing"
            raise InputError(f"{first} is an unseen category (the model knows {known.tolist()[:8]}). {mend}.")
        print(
            f"{first} is an unseen category. Unseen values in this column, {unseen.sum():,} in all, count as missing."
        )
    return values.mask(unseen)


def _apply(config: dict[str, Any], out: Path) -> None:
    model = load(str(config["model_file"]))
    named = hasattr(model, "feature_names_in_")
    names = {key: str(key) if named else f"x{key}" for key in model.families_}
    levels = {names[key]: table.columns for key, table in model.probabilities_.items() if key in names}
    text = [name for name, values in levels.items() if values.inferred_type in ("string", "boolean")]
    options = {key: value for key, value in target_config(config["dataset"]).items() if key != "_target_"}
    options |= {"columns": list(names.values()), "categorical": text}
    options["numeric"] = [name for name in names.values() if name not in text]
    table = cast(Table, read_file(**options))
    frame = table.frame
    for name in text:
        if levels[name].inferred_type == "boolean":
            frame[name] = frame[name].replace({"true": True, "false": False})
    for name, known in levels.items():
        frame[name] = _without_unseen(frame[name], known, table.row_numbers, config["unseen"])
    left_out = dict.fromkeys(table.left_out, "not in the model")
    print_uses({names[key]: kind for key, kind in model.families_.items()}, left_out)
    try:
        rows = describe_rows(model, frame if named else frame.set_axis(list(names), axis=1), carried_columns(table))
    except RowError as error:
        raise error.in_file(table.row_numbers) from None
    write_csv(rows, out / "rows.csv")
    mean = np.average(rows["log_density"], weights=table.weights)
    print(f"Scored {len(rows):,} rows: mean log-density {mean:.4f}.\nWrote {out / 'rows.csv'}")


def run(command: Command) -> int:
    config = command.single()
    check_choice("unseen", config["unseen"], ("error", "missing"))
    if config["model_file"] is None or "path" not in config["dataset"]:
        raise InputError(
            "task=apply needs a model and rows: model_file=DIR/model.npz dataset=file dataset.path=new.csv"
        )
    if config["dataset"].get("test_path") or config["dataset"].get("validation_path"):
        raise InputError("task=apply scores the one file in dataset.path. Remove test_path and validation_path.")
    with protecting(named_files([config["dataset"], config["model_file"]])):
        _apply(config, out := command.out(f"apply-{config['dataset_name']}"))
    command.leave_record(out, f"Applied {config['model_file']}")
    return 0
