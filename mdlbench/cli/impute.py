"""Write completed copies of a file: its own columns and values, with a saved model's in its gaps."""

from collections.abc import Iterable
from contextlib import ExitStack
from functools import partial
from numbers import Integral
from operator import add
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mdlbench.atomic import check_replaceable, clear_leftovers, protecting
from mdlbench.bench.configs import named_files
from mdlbench.cli.command import Command
from mdlbench.cli.completed import copies_of
from mdlbench.cli.saved_model import FileForModel, check_model_and_file, load_model
from mdlbench.cli.streams import naming_rows
from mdlbench.data.checks import renumbering
from mdlbench.errors import check_number
from mdlbench.limits import check_limit
from mdlbench.report.tables import write_text

_LIST_OF_COPIES = ".imputed"  # so that the next run removes them, and no file of the user's with such a name


def _earlier_copies(out: Path) -> list[Path]:
    listed = (out / _LIST_OF_COPIES).read_text(encoding="utf-8").split() if (out / _LIST_OF_COPIES).exists() else []
    return [path for path in out.glob("imputed*") if path.name in listed]


def _file_stems(draws: int | None) -> list[str]:
    return [f"imputed_{number:0{len(str(draws))}}" for number in range(1, draws + 1)] if draws else ["imputed"]


def _impute(config: dict[str, Any], out: Path) -> None:
    model, draws, random = load_model(config), config["draws"], np.random.default_rng(config["seed"])
    file = FileForModel(model, config, out)
    copies = copies_of(file)
    paths = [out / f"{stem}{copies.suffix}" for stem in _file_stems(draws)]
    outdated = [path for path in _earlier_copies(out) if path not in paths]
    for path in outdated:
        check_replaceable(path)

    # A copy has the same parameters in all its pieces.
    densities = model.plausible_densities(random) if draws else []

    def completions(frame: pd.DataFrame) -> Iterable[tuple[int, Any]]:
        return model.completions(frame, densities, draws, random) if draws else [(0, model.impute(frame))]

    rows = gaps = 0
    with naming_rows(file.source), ExitStack() as stack:
        writers = [stack.enter_context(copies.writing(path)) for path in paths]
        for piece in file.pieces("Imputing"):
            completed = copies.completer(piece)
            with renumbering(partial(add, rows)):
                for number, frame in completions(piece.frame):
                    writers[number](completed(pd.DataFrame(frame).set_axis(list(file.names.values()), axis=1)))
            rows, gaps = rows + len(piece.frame), gaps + int(piece.table.frame.isna().sum().sum())
    for path in outdated:  # or they would be pooled with the new ones
        path.unlink()
    write_text(out / _LIST_OF_COPIES, "\n".join(path.name for path in paths))
    clear_leftovers(out)

    how = f"{draws:,} draws of each" if draws else "a best guess for each. To allow for their error, add draws=20"
    names = paths[0].name + f" to {paths[-1].name}" * (len(paths) > 1)
    print(f"Filled {gaps:,} gaps in {rows:,} rows, with {how}." if gaps else "The model's columns have no gaps.")
    print(f"Wrote {out / names}")


def run(command: Command) -> int:
    config = command.single()
    check_model_and_file(config)
    check_number("seed", config["seed"], 0, kind=Integral)
    if config["draws"] is not None:
        check_number("draws", config["draws"], 1, kind=Integral)
        check_limit("completed copies of a file", config["draws"])
    with protecting(named_files([config["dataset"], config["model_file"]])):
        _impute(config, out := command.out(f"impute-{config['dataset_name']}"))
    command.leave_record(out, f"Imputed with {config['model_file']}")
    return 0
