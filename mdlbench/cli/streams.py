"""`task=fit` on a file or a folder that is read piece by piece."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mdlbench.bench.models import Estimator
from mdlbench.cli.columns import print_columns
from mdlbench.cli.fit_folder import CHECKPOINT
from mdlbench.data.checks import renumbering
from mdlbench.data.stream import Stream
from mdlbench.data.survey import survey, survey_of_all
from mdlbench.datasets.files.pieces import is_large
from mdlbench.datasets.files.reader import naming
from mdlbench.datasets.files.streamed import StreamedTable
from mdlbench.datasets.own import as_sample, check_file_keys
from mdlbench.datasets.sample import Sample
from mdlbench.datasets.source import target_config
from mdlbench.engine.streams.team import Team
from mdlbench.errors import InputError, RowError, check_choice
from mdlbench.estimators.inputs import seed_from
from mdlbench.estimators.networks import Network

READER = "mdlbench.datasets.own.read_file"
_WEIGHT = -1  # no column of a file has a number for a name


def streams(config: dict[str, Any]) -> bool:
    check_choice("stream", config["stream"], ("auto", True, False))
    dataset = config["dataset"]
    can = dataset.get("_target_") == READER and dataset.get("path") is not None
    can = can and not (dataset.get("test_path") or dataset.get("validation_path"))
    if config["stream"] is True and not can:
        raise InputError("stream=true is for dataset=file with a dataset.path, and no test_path or validation_path.")
    if config["stream"] != "auto" or not can:
        return config["stream"] is True
    with naming(dataset["path"]):
        return is_large(Path(str(dataset["path"])).expanduser())


def open_stream(dataset: dict[str, Any], out: Path, **fixed: Any) -> StreamedTable:
    options = target_config(dataset)
    path = options.pop("path")
    own = {key: value for key, value in options.items() if key not in ("_target_", "test_path", "validation_path")}
    check_file_keys(path, own)
    if (folder := Path(str(path)).expanduser().resolve()).is_dir() and out.resolve().is_relative_to(folder):
        raise InputError(f"{out} is inside {path}, where its files would be read as rows. Choose another out=DIR.")
    return StreamedTable(str(path), **own | fixed)


@contextmanager
def naming_rows(source: StreamedTable) -> Iterator[None]:
    try:
        yield
    except RowError as error:
        raise error.in_file({error.args[0]: source.row_name(error.args[0])}) from None


def fit_stream(
    config: dict[str, Any], source: StreamedTable, make: Callable[[Sample], Estimator], clusters: bool, out: Path
) -> tuple[Estimator, Sample, int | None]:
    """The fitted model, a random sample of the rows, and the sample's size if the model has seen no others."""
    family, names, passes = config["dataset"].get("family", "auto"), list(source.first.frame), count(0)

    def batches() -> Iterator[pd.DataFrame]:
        for _, table in source.tables(f"Pass {number}" if (number := next(passes)) else "Sampling"):
            weights = [] if table.weights is None else [table.weights.rename(_WEIGHT)]
            yield pd.concat([table.frame[names], *weights], axis=1)

    stream = Stream(batches, None if source.first.weights is None else _WEIGHT)
    found = survey_of_all([survey(stream, family, np.random.default_rng([config["seed"], 0]), digests=True)], family)
    kept = replace(source.first, frame=found.piece.frame, labels=None, weights=None, row_numbers=None, groups=None)
    outcomes = () if kept.outcomes is None else tuple(kept.outcomes)
    with renumbering(found.piece.positions.item):
        sample = as_sample(replace(kept, identifiers=kept.frame[[]], outcomes=None), family, find_ordinals=clusters)
    names = list(sample.names)
    found = found._replace(piece=found.piece._replace(frame=pd.DataFrame(sample.values, columns=names)))
    drawn = found.drawn()
    sample = replace(sample.take(np.flatnonzero(found.is_drawn)), weights=drawn.sample_weight, outcomes=outcomes)
    print_columns(sample, stream.rows)
    if isinstance(model := make(sample), Network):
        return model.fit_surveyed(stream, found, seed_from(model.random_state), out / CHECKPOINT, Team()), sample, None
    with renumbering(drawn.positions.item):
        return model.fit(drawn.frame, **sample.weighing()), sample, None if found.whole else len(drawn.frame)
