"""Wrote the files beside it, when it was run with the code of commit a0abc2f. They must never be written again."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd

import mdlbench

MODELS = {
    "warped": ("SoftN", {"layers": (3, 1), "warp": True, "covariance_type": "tied", "family": {"grade": "ordinal"}}),
    "stack": ("AutoN", {"family": "auto", "max_cells": 2}),
    "clusters": ("ClusterN", {}),
}


def table():
    random, group = np.random.default_rng(0), np.arange(120) % 3
    spend = np.exp(random.normal(group))
    return pd.DataFrame(
        {"size": random.normal(8 * group), "spend": spend, "grade": group + random.integers(2, size=120)}
    )


def answers(model):
    rows = table()[:20]
    imputed = model.impute(rows.assign(size=np.nan))
    return np.column_stack([model.score_samples(rows), model.predict_proba(rows), imputed["size"]])


if __name__ == "__main__":
    here = Path(__file__).parent
    for name, (kind, arguments) in MODELS.items():
        model = getattr(mdlbench, kind)(random_state=0, **arguments).fit(table())
        model.save(here / f"{name}.npz")
        (here / f"{name}.pickle").write_bytes(pickle.dumps(model))
        np.save(here / f"{name}.answers.npy", answers(model))
