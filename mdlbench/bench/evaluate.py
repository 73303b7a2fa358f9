"""Fitting and scoring some repeats of one setting: any model one by one, or a network in batches."""

import logging
import threading
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from mdlbench.bench.batches import Batches, can_batch
from mdlbench.bench.measures import LABELLED_ROWS, adjusted_rand, against_truth
from mdlbench.bench.models import Estimator
from mdlbench.bench.timing import Stopwatch
from mdlbench.datasets.sample import Repeats, Sample
from mdlbench.datasets.targets import accepts
from mdlbench.errors import InputError, describe_error
from mdlbench.estimators.base import MixtureEstimator
from mdlbench.network.backends import load_jax
from mdlbench.plots.picture import keep_picture

UNFINISHED = "unfinished"  # the status of a fit that the machine failed, which is never stored
_LARGEST_BATCHED_TABLE = 2**16
_catching_warnings = threading.Lock()
_log = logging.getLogger(__name__)


def _judged(records: pd.DataFrame) -> pd.DataFrame:
    errors = records.reindex(columns=["train_nll", "test_nll"]).to_numpy(float)
    for i in np.flatnonzero(~np.isfinite(errors).all(1) & (records["status"] == "ok")):
        message = "The errors are {:g} in training and {:g} in testing.".format(*errors[i])
        records.loc[i, ["status", "message"]] = "non-finite", message
    return records


def _error(model: Estimator, rows: np.ndarray | pd.DataFrame, sample_weight: np.ndarray | None = None) -> float:
    scores = np.asarray(model.score_samples(rows.copy()), float)
    if scores.shape != (len(rows),):
        raise InputError(f"score_samples returned shape {scores.shape} for {len(rows)} rows.")
    return -float(np.average(scores, weights=sample_weight))


def _clusters(model: Estimator, rows: np.ndarray | pd.DataFrame, **layer: int) -> np.ndarray:
    return pd.factorize(np.asarray(model.predict(rows.copy(), **layer)), use_na_sentinel=False)[0][None]


class Evaluator:
    """Every model gets its own copy of the same rows, so none can change what another sees."""

    def __init__(
        self, make_model: Callable[[int], Estimator], example: Sample, n_train: int, depth: int, repeats: int
    ) -> None:
        self.make_model, self.n_train, self.depth, self.batches = make_model, n_train, depth, None
        model, values = make_model(0), example.values
        small = values[:n_train].size <= _LARGEST_BATCHED_TABLE
        plain = small and isinstance(values, np.ndarray) and np.isfinite(values).all() and example.weights is None
        self.clusters_only = n_train == len(values)
        if plain and can_batch(model) and not self.clusters_only:
            self.batches = Batches(model, values, n_train, repeats)
        self.size = self.batches.size if self.batches else 1
        if not (small and isinstance(model, MixtureEstimator) and model.backend != "jax"):
            load_jax()  # the stopwatch can set compiling apart only once it is loaded

    def __call__(self, repeats: Repeats, picture: Path | None) -> pd.DataFrame:
        """A record for each of at most `size` repeats. The first is drawn to `picture`, if that is given."""
        if self.batches:
            try:
                return _judged(self.batches.evaluate(repeats, picture))
            except InputError:  # which only some of the repeats may deserve
                _log.debug("A batch was refused", exc_info=True)
        records = [self._one(repeats.only(i), None if i else picture) for i in range(len(repeats.numbers))]
        return pd.DataFrame(records) if self.clusters_only else _judged(pd.DataFrame(records))

    def _one(self, repeat: Repeats, picture: Path | None) -> dict[str, object]:
        try:
            with _catching_warnings, warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always", UserWarning)
                record = self._cluster_twice(repeat) if self.clusters_only else self._fit_and_score(repeat, picture)
            return {**record, "status": "ok", "message": str(caught[0].message) if caught else ""}
        except Exception as error:
            if type(error).__module__.startswith("submitit"):  # the job's time is up
                raise
            _log.debug("A fit failed", exc_info=True)
            out_of_memory = isinstance(error, MemoryError) or "RESOURCE_EXHAUSTED" in str(error)
            return {"status": UNFINISHED if out_of_memory else "error", "message": describe_error(error)}

    def _cluster_twice(self, repeat: Repeats) -> dict[str, object]:
        """With two seeds, to see how far they agree. Rows that a model calls noise count as one more cluster."""
        (sample,), (order,), (seed,), found = repeat.samples, repeat.orders, repeat.model_seeds, []
        diagnostics = []
        with Stopwatch() as watch:
            for model in map(self.make_model, (seed, seed ^ 1)):
                if hasattr(model, "fit_predict"):
                    labels = model.fit_predict(sample.rows(order), **sample.weighing(order))
                else:
                    model.fit(sample.rows(order), **sample.weighing(order))
                    labels = model.predict(sample.rows(order))
                found.append(pd.factorize(np.asarray(labels), use_na_sentinel=False)[0])
                diagnostics.append(getattr(model, "diagnostics_", {}))
        both, classes = np.array(found), repeat.ordered("labels").repeat(2, 0)
        weights = None if sample.weights is None else repeat.ordered("weights").repeat(2, 0)
        return {
            **max(diagnostics, key=lambda own: own.get("r_hat", 0)),
            "fit_seconds": watch.seconds / 2,
            "compile_seconds": watch.compile_seconds,
            "occupied": both.max(1).mean() + 1,
            "ari": adjusted_rand(classes, both, weights).mean(),
            "agreement": adjusted_rand(both, both[::-1], weights)[0],
        }

    def _fit_and_score(self, repeat: Repeats, picture: Path | None) -> dict[str, object]:
        model, sample = self.make_model(repeat.model_seeds[0]), repeat.samples[0]
        parts = np.split(repeat.orders[0], [self.n_train])
        (train, test), (weighing, test_weighing) = map(sample.rows, parts), map(sample.weighing, parts)
        given, given_weighing = train.copy(), sample.weighing(parts[0])  # copies, which a model may write to
        with Stopwatch() as watch:
            model.fit(given, **given_weighing)
        record = {"fit_seconds": watch.seconds, "compile_seconds": watch.compile_seconds}
        record |= {"train_nll": _error(model, train, **weighing), "test_nll": _error(model, test, **test_weighing)}
        clusters = groups = None
        if hasattr(model, "predict"):
            record["occupied"] = _clusters(model, train).max() + 1
            if sample.labels is not None:
                clusters = _clusters(model, test[:LABELLED_ROWS])
            depth = len(model.layers_) if hasattr(model, "layers_") else self.depth
            if sample.groups is not None and depth != 1 and accepts(model.predict, "layer"):
                groups = _clusters(model, test[:LABELLED_ROWS], layer=2)
            if picture and all(hasattr(model, name) for name in ("weights_", "means_", "covariances_")):
                frame = pd.DataFrame(train, columns=sample.names)
                if trouble := keep_picture(picture, model, frame, model.predict(train)):
                    warnings.warn(trouble, stacklevel=1)
        for name in ("mdl", "bic"):
            if hasattr(model, name) and all(accepts(getattr(model, name), key) for key in weighing):
                record[name] = getattr(model, name)(train, **weighing)
        if hasattr(model, "converged_"):
            record["converged"] = float(model.converged_)
        record |= {name: own for name, (own,) in against_truth(repeat, self.n_train, clusters, groups).items()}
        return {**getattr(model, "diagnostics_", {}), **record}
