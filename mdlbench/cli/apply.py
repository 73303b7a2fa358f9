"""Score new rows with a saved model, matching columns by name."""

from collections import Counter
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mdlbench.atomic import clear_leftovers, is_half_replaced, protecting
from mdlbench.bench.configs import named_files
from mdlbench.cli.columns import print_uses
from mdlbench.cli.command import Command
from mdlbench.cli.rows import describe_rows, places_of
from mdlbench.cli.streams import naming_rows, open_stream
from mdlbench.datasets.files.cells import fold
from mdlbench.datasets.files.streamed import StreamedTable
from mdlbench.datasets.own import carried_columns
from mdlbench.errors import InputError, check_choice
from mdlbench.estimators.base import MixtureEstimator
from mdlbench.estimators.loading import load
from mdlbench.report.spreadsheets import writing_csv


class _Unseen:
    """Refuses the categories that a model does not know, or makes them missing and counts them."""

    def __init__(self, policy: str, several_files: bool) -> None:
        self.policy, self.several_files = policy, several_files
        self.firsts: dict[object, str] = {}
        self.counts: Counter = Counter()

    def without(self, values: pd.Series, known: pd.Index, file: Path, row_numbers: Any) -> pd.Series:
        if (unseen := (values.notna() & ~values.isin(known)).to_numpy()).any():
            row = f"Row {row_numbers[unseen][0]}{f' of {file}' if self.several_files else ''}"
            first = f"{row}, column {values.name!r}: {values[unseen].tolist()[0]!r} is an unseen category"
            if self.policy == "error":
                mend = "Correct it, or pass unseen=missing to treat such values as missing"
                raise InputError(f"{first} (the model knows {known.tolist()[:8]}). {mend}.")
            self.firsts.setdefault(values.name, first)
            self.counts[values.name] += int(unseen.sum())
        return values.mask(unseen)

    def tell(self) -> None:
        for name, first in self.firsts.items():
            print(f"{first}. Unseen values in this column, {self.counts[name]:,} in all, count as missing.")


def _load(path: Path) -> MixtureEstimator:
    if not path.exists() and is_half_replaced(path.parent):
        raise InputError(f"The fit in {path.parent} was stopped while it wrote its files. Run that command again.")
    return load(path)


def _remembered(model: MixtureEstimator, dataset: dict[str, Any], names: list[str]) -> dict[str, Any]:
    """The options that the model's table was read with, but for those that this command gives."""
    options = {key: value for key, value in model.read_options_.items() if dataset.get(key) is None}
    if isinstance(codes := options.get("missing"), Mapping):  # the new file need not have the columns left out
        modelled = set(map(fold, names))
        own = {name: values for name, values in codes.items() if fold(name) in modelled}
        options["missing"] = own or None
    if options:
        print(f"Read as in the fit: {', '.join(f'dataset.{key}={value}' for key, value in options.items())}")
    return options


def _check_absent(source: StreamedTable, names: list[str], policy: str) -> None:
    if not source.absent:
        return
    lack = f"{source.path} has no column {', '.join(map(repr, source.absent[:10]))}"
    lack += f" nor {len(source.absent) - 10:,} more" * (len(source.absent) > 10)
    others = list(source.first.left_out)
    if len(source.absent) == len(names):
        raise InputError(f"{lack}, and so none of the model's. Its columns begin {others[:20]}.")
    if policy == "error":
        near = "".join(f" Did you mean {name!r}?" for name in get_close_matches(source.absent[0], others, 1))
        raise InputError(f"{lack}.{near} Add or rename it, or pass absent=missing to treat it as missing in every row.")
    print(f"{lack}, which counts as missing in every row.")


def _apply(config: dict[str, Any], out: Path) -> None:
    model = _load(Path(str(config["model_file"])).expanduser())
    named = hasattr(model, "feature_names_in_")
    names = {key: str(key) if named else f"x{key}" for key in model.families_}
    levels = {names[key]: table.columns for key, table in model.probabilities_.items() if key in names}
    closed = levels.keys() - {names[column.name] for column in model.guessed_columns().values()}
    used = list(names.values())
    text = [name for name, values in levels.items() if values.inferred_type in ("string", "boolean")]
    options = {"columns": used, "categorical": text, "numeric": [name for name in used if name not in text]}
    options |= _remembered(model, config["dataset"], used)
    source = open_stream(config["dataset"], out, may_lack=used, in_seconds=model.durations_in_seconds_, **options)
    _check_absent(source, used, config["absent"])
    left_out = dict.fromkeys(source.first.left_out, "not in the model")
    print_uses({names[key]: kind for key, kind in model.families_.items()}, left_out)
    unseen, count, total, mass = _Unseen(config["unseen"], len(source.files) > 1), 0, 0.0, 0.0
    with naming_rows(source), writing_csv(out / "rows.csv") as add:
        for file, table in source.tables("Scoring"):
            frame = table.frame
            for name, known in levels.items():
                if known.inferred_type == "boolean":
                    frame[name] = frame[name].replace({"true": True, "false": False})
                if name in closed:
                    frame[name] = unseen.without(frame[name], known, file, table.row_numbers)
            frame = frame if named else frame.set_axis(list(names), axis=1)
            add(rows := describe_rows(model, frame, places_of(source, file, table), carried_columns(table), count))
            weights = np.ones(len(rows)) if table.weights is None else table.weights.to_numpy()
            count, total, mass = count + len(rows), total + weights @ rows["log_density"], mass + weights.sum()
        if not mass:
            raise InputError(f"Every weight in column {config['dataset']['weight']!r} is 0.")
    clear_leftovers(out)
    unseen.tell()
    print(f"Scored {count:,} rows: mean log-density {total / mass:.4f}.\nWrote {out / 'rows.csv'}")


def run(command: Command) -> int:
    config = command.single()
    for key in ("unseen", "absent"):
        check_choice(key, config[key], ("error", "missing"))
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
