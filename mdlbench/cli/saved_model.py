"""A saved model, and a file that is read for it: its columns are matched by name, and read as in the fit."""

from collections import Counter
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from mdlbench.atomic import is_half_replaced
from mdlbench.cli.columns import print_uses
from mdlbench.cli.streams import open_stream
from mdlbench.datasets.files import Table
from mdlbench.datasets.files.cells import fold
from mdlbench.datasets.files.grids import Grid
from mdlbench.datasets.files.streamed import StreamedTable
from mdlbench.errors import InputError, check_choice
from mdlbench.estimators.base import MixtureEstimator
from mdlbench.estimators.loading import load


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


def load_model(config: dict[str, Any]) -> MixtureEstimator:
    path = Path(str(config["model_file"])).expanduser()
    if not path.exists() and is_half_replaced(path.parent):
        raise InputError(f"The fit in {path.parent} was stopped while it wrote its files. Run that command again.")
    return load(path)


def names_in_files(model: MixtureEstimator) -> dict[Any, str]:
    """What a file calls each of the model's columns."""
    return {key: str(key) if hasattr(model, "feature_names_in_") else f"x{key}" for key in model.families_}


def check_model_and_file(config: dict[str, Any]) -> None:
    task = f"task={config['task']}"
    for key in ("unseen", "absent"):
        check_choice(key, config[key], ("error", "missing"))
    if config["model_file"] is None or "path" not in config["dataset"]:
        raise InputError(f"{task} needs a model and rows: model_file=DIR/model.npz dataset=file dataset.path=new.csv")
    if config["dataset"].get("test_path") or config["dataset"].get("validation_path"):
        raise InputError(f"{task} reads the one file in dataset.path. Remove test_path and validation_path.")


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


class ReadPiece(NamedTuple):
    """Some rows of a file."""

    file: Path
    grid: Grid  # all their cells
    table: Table
    frame: pd.DataFrame  # the model's columns, as it takes them


class FileForModel:
    def __init__(self, model: MixtureEstimator, config: dict[str, Any], out: Path) -> None:
        self._model, self.names = model, names_in_files(model)
        names, used = self.names, list(self.names.values())
        self._levels = {names[key]: table.columns for key, table in model.probabilities_.items() if key in names}
        self._closed = self._levels.keys() - {names[column.name] for column in model.guessed_columns().values()}
        text = [name for name, values in self._levels.items() if values.inferred_type in ("string", "boolean")]
        options = {"columns": used, "categorical": text, "numeric": [name for name in used if name not in text]}
        options |= _remembered(model, config["dataset"], used)
        self.decimal = (config["dataset"] | options).get("decimal")
        self.in_seconds = model.durations_in_seconds_
        self.source = open_stream(config["dataset"], out, may_lack=used, in_seconds=self.in_seconds, **options)
        _check_absent(self.source, used, config["absent"])
        left_out = dict.fromkeys(self.source.first.left_out, "not in the model")
        print_uses({names[key]: kind for key, kind in model.families_.items()}, left_out)
        self._unseen = _Unseen(config["unseen"], len(self.source.files) > 1)

    def pieces(self, title: str) -> Iterator[ReadPiece]:
        for file, grid, table in self.source.pieces(title):
            frame = table.frame.copy(deep=False)
            for name, known in self._levels.items():
                if known.inferred_type == "boolean":
                    frame[name] = frame[name].replace({"true": True, "false": False})
                if name in self._closed:
                    frame[name] = self._unseen.without(frame[name], known, file, table.row_numbers)
            is_named = hasattr(self._model, "feature_names_in_")
            yield ReadPiece(file, grid, table, frame if is_named else frame.set_axis(list(self.names), axis=1))
        self._unseen.tell()
