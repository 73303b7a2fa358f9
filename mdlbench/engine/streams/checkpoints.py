"""A streamed fit's progress in a file, from which a killed fit goes on. See docs/formats.md."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mdlbench.engine.passes import Progress
from mdlbench.errors import InputError, check_format, describe_error
from mdlbench.model import saving

FORMAT = 1


class Checkpoint(NamedTuple):
    digest: str  # of the fit's arguments and rows
    seed: int
    progress: Progress

    def to_arrays(self) -> tuple[saving.Header, saving.Arrays]:
        header = {"checkpoint": FORMAT, "fit": self.digest, "seed": self.seed}
        arrays = {"iterations": self.progress.iterations, "leaps": self.progress.extrapolates}
        for name, model in (("network", self.progress.model), ("ahead", self.progress.ahead)):
            header[name], model_arrays = saving.to_arrays(model)
            arrays |= saving.prefixed(name, model_arrays)
        return header, arrays

    @classmethod
    def from_arrays(cls, header: saving.Header, arrays: saving.Arrays) -> "Checkpoint":
        model, ahead = (saving.from_arrays(header[name], saving.under(name, arrays)) for name in ("network", "ahead"))
        return cls(header["fit"], header["seed"], Progress(model, ahead, arrays["iterations"], arrays["leaps"]))

    def write(self, path: str | Path) -> None:
        saving.write_archive(path, *self.to_arrays())


def read_checkpoint(path: str | Path | None) -> Checkpoint | None:
    """Return None if there is no such file. Any other file is refused, since it would be written over."""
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
