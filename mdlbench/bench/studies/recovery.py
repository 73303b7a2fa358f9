"""How well each clusterer recovers generated groups, as one property of the table changes at a time."""

import warnings
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from omegaconf import DictConfig

from mdlbench import progress
from mdlbench.bench import store
from mdlbench.bench.configs import built_in
from mdlbench.bench.models import model_maker
from mdlbench.datasets.problems.generate import generate
from mdlbench.datasets.problems.suites import SWEEPS, swept
from mdlbench.datasets.targets import installed
from mdlbench.errors import check_choice, check_number
from mdlbench.estimators.clusters import ClusterN

_PEERS = ("kmeans_silhouette", "hdbscan", "mclust")


def _as_numbers(table: pd.DataFrame) -> np.ndarray:
    """For the peers, as their users would prepare it: categories as indicators, and each gap as its column's mean."""
    numbers = pd.get_dummies(table, dtype=float)
    numbers = numbers.loc[:, numbers.nunique() > 1]
    return numbers.fillna(numbers.mean()).to_numpy()


def _records(factor: str, value: Any, seed: list[int], peers: dict[str, dict]) -> list[dict[str, Any]]:
    """One for each model, on one table."""
    generated = generate(swept(factor, value), seed)
    runs = {"clustern": (ClusterN(random_state=seed[-1]), generated.table)}
    for name, config in peers.items():
        runs[name] = model_maker(config, scored=False)(seed[-1]), _as_numbers(generated.table)

    records: list[dict[str, Any]] = [{"model": "bayes", "ari": generated.rand_index(generated.bayes_labels)}]
    for name, (model, table) in runs.items():
        start = perf_counter()
        with warnings.catch_warnings(action="ignore"):
            labels = model.fit_predict(table)
        seconds, clusters = perf_counter() - start, len(np.unique(labels[labels >= 0]))
        records.append({"model": name, "ari": generated.rand_index(labels), "clusters": clusters, "seconds": seconds})
    return [{"factor": factor, "value": str(value), "draw": seed[-1], **record} for record in records]


def run(config: DictConfig, out: Path) -> None:
    study = config.recovery
    factors = list(study.factors or SWEEPS)
    for factor in factors:
        check_choice("Each of recovery.factors", factor, list(SWEEPS))
    check_number("recovery.draws", study.draws, 1, kind=int)
    peers = {name: built_in("model", name) for name in _PEERS}
    peers = {name: peer for name, peer in peers.items() if "needs" not in peer or installed(peer["needs"])}

    # The values of a factor share their seeds, so that a curve shows that factor and not the luck of the draw.
    work = [
        delayed(_records)(factor, value, [config.seed, 1, list(SWEEPS).index(factor), draw], peers)
        for factor in factors
        for value in SWEEPS[factor]
        for draw in range(study.draws)
    ]
    done = progress.counted(Parallel(-1, return_as="generator")(work), "Recovery", len(work), "tables")
    records = pd.DataFrame([record for records in done for record in records])
    store.write_frame(records, out / "studies" / "recovery.parquet", seed=config.seed)
