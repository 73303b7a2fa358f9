"""`rows.csv`: what a fitted model says about each row of a table."""

from pathlib import Path

import numpy as np
import pandas as pd

from mdlbench.data.checks import renumbering
from mdlbench.datasets.files import Table
from mdlbench.datasets.files.streamed import StreamedTable
from mdlbench.estimators.base import MixtureEstimator
from mdlbench.estimators.clusters import ClusterN
from mdlbench.report.odd_rows import reasons


def places_of(source: StreamedTable, file: Path, table: Table) -> pd.DataFrame:
    """Each row's number in its file; and of a folder, that file."""
    places = pd.DataFrame({"row": table.row_numbers})
    return places if file == source.path else places.assign(file=str(file.relative_to(source.path)))


def describe_rows(
    model: MixtureEstimator, table: pd.DataFrame, places: pd.DataFrame, carried: pd.DataFrame | None, before: int
) -> pd.DataFrame:
    """The `places`, the identifiers and labels in `carried`, each layer's cluster, the scores and the memberships.

    An error counts so many rows `before` these.
    """
    with renumbering(lambda row: before + row):
        scores = model.score_samples(table)
    found, memberships = {"cluster": model.predict(table)}, model.predict_proba(table)
    if isinstance(model, ClusterN):
        found["cell"], strangeness = model.predict(table, 1), model.outlier_scores(table)
    else:
        found |= {f"cluster_{layer}": model.predict(table, layer) for layer in range(2, len(model.layers_) + 1)}
        # Filled, so that rows with and without gaps compare.
        strangeness = -(model.score_samples(model.impute(table)) if table.isna().any(axis=None) else scores)
    found |= {"probability": memberships.max(1), "log_density": scores}
    found |= {"outlier_score": strangeness, **{f"probability_{i}": own for i, own in enumerate(memberships.T)}}
    if model.has_reference:
        found["outlier_pvalue"] = model.outlier_pvalues(table)
        is_outlier = strangeness > getattr(model, "noise_level_", np.inf)
        found["outlier_reason"] = reasons(model, table, found["outlier_pvalue"], is_outlier)
    if carried is not None:  # the user's own column called "cluster" must not be lost, nor mistaken for ours
        carried = carried.rename(columns=lambda name: f"input_{name}" if name in found or name in places else name)
    return pd.concat([places, carried, pd.DataFrame(found)], axis=1)
