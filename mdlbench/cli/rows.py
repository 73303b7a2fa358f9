"""`rows.csv`: what a fitted model says about each row of a table."""

import pandas as pd

from mdlbench.estimators.base import MixtureEstimator
from mdlbench.estimators.clustering.estimator import ClusterN
from mdlbench.tables.checks import renumbering


def describe_rows(
    model: MixtureEstimator, table: pd.DataFrame, carried: pd.DataFrame | None, before: int
) -> pd.DataFrame:
    """The identifiers and labels in `carried`, then each layer's cluster, the scores and the memberships.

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
    if carried is None:
        return pd.DataFrame(found)
    # The user's own column called "cluster" must not be lost, nor mistaken for ours.
    carried = carried.rename(columns=lambda name: f"input_{name}" if name in found else name)
    return pd.concat([carried, pd.DataFrame(found)], axis=1)
