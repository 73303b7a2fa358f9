"""What the report on a fit says of the columns that were kept out of it."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from mdlbench.engine.misclassification import misclassification_doubts
from mdlbench.estimators.base import MixtureEstimator
from mdlbench.report.bch import compare_outcomes
from mdlbench.report.estimates import by_cluster, draw_estimates, entry_names
from mdlbench.report.page import Section
from mdlbench.report.spreadsheets import write_csv
from mdlbench.report.tables import p_value
from mdlbench.report.tally import Tally

_MOST_ENTRIES = 200
_LEVELS_SHOWN = 10


def sections(
    out: Path, model: MixtureEstimator, table: pd.DataFrame, weights: np.ndarray | None, tally: Tally
) -> Iterator[Section]:
    if tally.outcomes is None:
        return
    if not tally.outcomes.sums["weight"].any():
        yield Section("Outcomes", "No row that counts has a value of an outcome.")
        return
    doubts = misclassification_doubts(model.resampling(table, weights))
    compared = compare_outcomes(tally.outcomes, doubts, tally.count_scale)
    write_csv(compared, out / "outcomes.csv")

    is_share = compared["level"] != ""
    compared = compared.assign(column=compared["outcome"], quantity=np.where(is_share, "share", "mean"))
    # Of two levels, the second says it all.
    levels = compared.groupby("outcome")["level"]
    compared = compared[(levels.transform("nunique") != 2) | (compared["level"] == levels.transform("max"))]
    # Of many, the commonest will do.
    ranks = compared.groupby(["outcome", "cluster"])["overall"].rank(method="first", ascending=False)
    compared = compared[ranks <= _LEVELS_SHOWN]
    compared = compared.assign(entry=entry_names(compared))
    shown = by_cluster(compared)
    shown["p of no difference"] = compared.groupby("entry", sort=False)["p_value"].first().map(p_value).to_numpy()
    text = (
        "These columns took no part in finding the clusters. Each has its mean, or the shares of its commonest "
        "categories, with a 95% interval. Both allow for the rows that may belong to another cluster than their "
        "likeliest, by the BCH correction. A difference shows what goes with a cluster, and not what causes it."
    )
    figure = draw_estimates(out, "outcomes", compared)
    yield Section("Outcomes", text, [figure], shown.rename(columns={"column": "outcome"})[:_MOST_ENTRIES])
