"""The folder that `task=fit` writes, which holds the files of one fit and perhaps others of the user's."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from mdlbench.engine.streams.checkpoints import read_checkpoint
from mdlbench.errors import InputError

MODEL, CHECKPOINT = "model.npz", "checkpoint.npz"
# Not every fit writes these, and a user's own files of such names begin otherwise.
_BEGINNINGS = {
    "clusters.csv": b"cluster,quantity,column,level,",
    "selection.csv": b"n_clusters,",
    "outcomes.csv": b"outcome,level,cluster,",
}


def earlier_files(out: Path) -> Iterator[Path]:
    """Those of an earlier fit that a new one may not write again."""
    for name, beginning in _BEGINNINGS.items():
        with suppress(OSError), (out / name).open("rb") as file:
            if file.read(len(beginning)) == beginning:
                yield out / name
    if (out / "cells.csv").exists():
        yield from (
            out / "figures" / f"{name}.{kind}" for name in ("layers", "tree", "outcomes") for kind in ("png", "pdf")
        )
    with suppress(InputError):
        if read_checkpoint(out / CHECKPOINT):
            yield out / CHECKPOINT
