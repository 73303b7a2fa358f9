"""A streamed fit's progress in a file, from which a killed fit goes on. See docs/formats.md."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mdlbench.errors import InputError, check_format, describe_error
from mdlbench.estimators import saving
from mdlbench.estimators.model import Model
from mdlbench.network.passes import Progress
from mdlbench.tables.schema import Schema

FORMAT = 1


class Checkpoint(NamedTuple):
    fit: str  # a digest of the arguments and the rows
    seed: int
    schema: Schema
    progress: Progress

    def to_arrays(self) -> tuple[saving.Header, saving.Arrays]:
        header = {"checkpoint": FORMAT, "fit": self.fit, "seed": self.seed}
        arrays = {"iterations": self.progress.iterations, "leaps": self.progress.leaps}
        for name in ("network", "ahead"):
            header[name], own = saving.to_arrays(Model(self.schema, getattr(self.progress, name)))
            arrays |= saving.prefixed(name, own)
        return header, arrays

    @classmethod
    def from_arrays(cls, header: saving.Header, arrays: saving.Arrays) -> "Checkpoint":
        last, ahead = (saving.from_arrays(header[name], saving.under(name, arrays)) for name in ("network", "ahead"))
        progress = Progress(last.network, ahead.network, arrays["iterations"], arrays["leaps"])
        return cls(header["fit"], header["seed"], last.schema, progress)

    def write(self, path: str | Path) -> None:
        saving.write(path, *self.to_arrays())


def read_checkpoint(path: str | Path | None) -> Checkpoint | None:
    """Any other file is refused, since it would be written over."""
    if path is None or not Path(path).exists():
        return None
    try:
        with open(path, "rb") as file:
            arrays = dict(np.lib.npyio.NpzFile(file, allow_pickle=False))
        header = json.loads(str(arrays["header"]))
        check_format(header["checkpoint"], FORMAT, path)
        return Checkpoint.from_arrays(header, arrays)
    except InputError:
        raise
    except Exception as error:  # the libraries raise all kinds
        cause = describe_error(error).partition("\n")[0]
        raise InputError(f"{path} is damaged, or is not a checkpoint ({cause}). Move it to start afresh.") from error
