"""The consistency theorem, measured: layer 1 approaches the true blobs as the rows grow."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from omegaconf import DictConfig
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from mdlbench import progress
from mdlbench.bench import store
from mdlbench.datasets.synthetic import BLOB_MEANS, blobs
from mdlbench.estimators.networks import HardN, Network, SoftN

_FRESH_ROWS = 50_000
# The theorem is about the best network, so a fit gets enough restarts to find it.
_RESTARTS = 8


def distances(network: Network, rows: int, seed: list[int]) -> dict[str, float]:
    random = np.random.default_rng(seed)
    fresh = blobs(_FRESH_ROWS, random)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        network.set_params(random_state=int(random.integers(2**31))).fit(blobs(rows, random).values)
    assert fresh.true_log_density is not None
    log_ratio = network.score_samples(fresh.values) - fresh.true_log_density(fresh.values)
    apart = cdist(network.means_, BLOB_MEANS)
    # exp(r) − 1 has mean zero; adding it makes every term positive and removes most of the noise.
    return {
        "divergence": np.mean(np.expm1(log_ratio) - log_ratio),
        "mean_distance": apart[linear_sum_assignment(apart)].mean(),
    }


def run(config: DictConfig, out: Path) -> None:
    options: dict[str, Any] = {"blur": 1e-3, "standardize": False, "init": "kmeans", "n_init": _RESTARTS, "tol": 1e-5}
    networks = {"softn": SoftN((9, 3, 1), **options), "hardn": HardN((9, 3, 1), **options)}
    study = config.consistency
    work = [(name, rows, repeat) for name in networks for rows in study.rows for repeat in range(study.repeats)]
    records = [
        {
            "model": name,
            "rows": rows,
            "repeat": repeat,
            **distances(networks[name], rows, [config.seed, repeat]),
        }
        for name, rows, repeat in progress.counted(work, "Consistency", len(work), "fits")
    ]
    store.write_frame(pd.DataFrame(records), out / "studies" / "consistency.parquet", seed=config.seed)
