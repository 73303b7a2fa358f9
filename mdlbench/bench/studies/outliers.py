"""How well each detector ranks known anomalies, when it is fitted to all rows and never sees their labels."""

import warnings
from collections.abc import Callable
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from omegaconf import DictConfig
from scipy.stats import rankdata
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import scale

from mdlbench import progress
from mdlbench.bench import store
from mdlbench.datasets.labelled import table_names
from mdlbench.datasets.source import open_source
from mdlbench.errors import InputError, check_number
from mdlbench.estimators.auto import AutoN
from mdlbench.estimators.clusters import ClusterN

_NEIGHBOUR = 20
_ANOMALIES = 0.05  # of the other rows, to which a built-in table's smallest class is thinned
_FEWEST_ANOMALIES = 5


def _ecod(rows: np.ndarray, seed: int) -> np.ndarray:
    """Li et al. (2022), as PyOD has it: the sum over the columns of the lesser empirical tail's surprise."""
    left, right = (-np.log(rankdata(sign * rows, "max", axis=0) / len(rows)) for sign in (1, -1))
    return np.maximum(left, right).sum(1)


def _neighbour_distance(rows: np.ndarray, seed: int) -> np.ndarray:
    distances, _ = NearestNeighbors(n_neighbors=min(_NEIGHBOUR, len(rows) - 1)).fit(scale(rows)).kneighbors()
    return distances[:, -1]


# Each gives a score that is higher for odder rows.
OURS: dict[str, Callable[[np.ndarray, int], np.ndarray]] = {
    "AutoN": lambda rows, seed: -AutoN(random_state=seed).fit(rows).outlier_pvalues(rows),
    "ClusterN": lambda rows, seed: -ClusterN(random_state=seed).fit(rows).outlier_pvalues(rows),
}
PEERS: dict[str, Callable[[np.ndarray, int], np.ndarray]] = {
    "Isolation Forest": lambda rows, seed: -IsolationForest(random_state=seed).fit(rows).score_samples(rows),
    "ECOD": _ecod,
    "nearest neighbours": _neighbour_distance,
}


def _table(name: str, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Its rows, and which are anomalies: in a file those with the label 1, or else a few of the smallest class."""
    config = {"_target_": "mdlbench.datasets.labelled.labelled_table", "table": name, "family": "gaussian"}
    sample = open_source(config).example
    rows, labels = np.asarray(sample.values), np.asarray(sample.labels)
    if Path(name).suffix:
        if sorted(sample.classes) != ["0", "1"] or (labels < 0).any():
            raise InputError(f"{name}: the column 'label' must be 1 for each anomaly, and 0 for each other row.")
        return rows, labels == sample.classes.index("1")
    is_odd = labels == np.bincount(labels).argmin()
    count = max(int(_ANOMALIES * np.count_nonzero(~is_odd)), _FEWEST_ANOMALIES)
    kept = np.concatenate([np.flatnonzero(~is_odd), random.permutation(np.flatnonzero(is_odd))[:count]])
    return rows[kept], is_odd[kept]


def _record(name: str, rows: np.ndarray, is_anomaly: np.ndarray, detector: str, seed: int) -> dict[str, Any]:
    if detector in PEERS:  # which take no gaps
        rows = np.where(np.isnan(rows), np.nanmedian(rows, 0), rows)
    start = perf_counter()
    with warnings.catch_warnings(action="ignore"):
        scores = (OURS | PEERS)[detector](rows, seed)
    found = {"auc": roc_auc_score(is_anomaly, scores), "seconds": perf_counter() - start}
    return {"table": name, "detector": detector, "seed": seed, **found}


def run(config: DictConfig, out: Path) -> None:
    check_number("outliers.seeds", config.outliers.seeds, 1, kind=int)
    names = table_names(config.tables)
    if config.tables is None:
        names = [name for name in names if name.startswith("real/")]
    shown = [Path(name).stem for name in names]
    shown = shown if len(set(shown)) == len(names) else names
    work = []
    for name, title in zip(names, shown, strict=True):
        for seed in range(config.seed, config.seed + config.outliers.seeds):
            table = _table(name, np.random.default_rng(seed))
            work += [delayed(_record)(title, *table, detector, seed) for detector in OURS | PEERS]
    records = list(progress.counted(Parallel(-1, return_as="generator")(work), "Outliers", len(work), "fits"))
    store.write_frame(pd.DataFrame(records), out / "studies" / "outliers.parquet", seed=config.seed)
