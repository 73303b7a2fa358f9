"""`rows.csv`: what a fitted model says about each row of a table."""

import pandas as pd

from mdlbench.estimators.base import MixtureEstimator


def describe_rows(model: MixtureEstimator, table: pd.DataFrame, carried: pd.DataFrame | None) -> pd.DataFrame:
    """The identifiers and labels in `carried`, then each layer's cluster and the log-density."""
    found = {"cluster": model.predict(table)}
    found |= {f"cluster_{layer}": model.predict(table, layer) for layer in range(2, len(model.layers_) + 1)}
    found |= {"probability": model.predict_proba(table).max(1), "log_density": model.score_samples(table)}
    if carried is None:
        return pd.DataFrame(found)
    # The user's own column called "cluster" must not be lost, nor mistaken for ours.
    carried = carried.rename(columns=lambda name: f"input_{name}" if name in found else name)
    return pd.concat([carried, pd.DataFrame(found)], axis=1)
