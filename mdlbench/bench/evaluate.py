"""Fitting and scoring some repeats of one setting: any model one by one, or a network in batches."""

import logging
import threading
import warnings
from collections.abc import Callable
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd

from mdlbench.bench.measures import LABELLED_ROWS, against_truth
from mdlbench.bench.models import Estimator
from mdlbench.bench.timing import Stopwatch
from mdlbench.datasets.sample import Repeats, Sample
from mdlbench.datasets.targets import accepts
from mdlbench.errors import InputError, describe_error
from mdlbench.estimators.base import MixtureEstimator
from mdlbench.estimators.diagnosis import findings
from mdlbench.estimators.model import Model
from mdlbench.estimators.networks import BROKE_DOWN, HardN, Network, SoftN
from mdlbench.estimators.training import Training
from mdlbench.geometry import trees
from mdlbench.network.backends import choose_backend
from mdlbench.network.driver import batch_size, fit_networks
from mdlbench.network.fitted import FittedNetwork
from mdlbench.plots.picture import take_picture, write_picture
from mdlbench.tables.checks import check_memory
from mdlbench.tables.kinds import GAUSSIAN

_LARGEST_BATCHED_TABLE = 2**16
_catching_warnings = threading.Lock()
_log = logging.getLogger(__name__)


def _judged(records: pd.DataFrame) -> pd.DataFrame:
    errors = records.reindex(columns=["train_nll", "test_nll"]).to_numpy(float)
    for i in np.flatnonzero(~np.isfinite(errors).all(1) & (records["status"] == "ok")):
        message = "The errors are {:g} in training and {:g} in testing.".format(*errors[i])
        records.loc[i, ["status", "message"]] = "non-finite", message
    return records


def _error(model: Estimator, rows: np.ndarray | pd.DataFrame) -> float:
    scores = np.asarray(model.score_samples(rows.copy()), float)
    if scores.shape != (len(rows),):
        raise InputError(f"score_samples returned shape {scores.shape} for {len(rows)} rows.")
    return -float(scores.mean())


def _clusters(model: Estimator, rows: np.ndarray | pd.DataFrame, **layer: int) -> np.ndarray:
    return pd.factorize(np.asarray(model.predict(rows.copy(), **layer)), use_na_sentinel=False)[0][None]


class Batches:
    """One network's settings, fitted to equally large, complete, Gaussian tables."""

    def __init__(self, network: Network, example: np.ndarray, n_train: int, repeats: int) -> None:
        widths, self.network = network._check_settings(), network
        self.schema = network._schema(example)
        check_memory(self.schema, n_train, sum(widths), network.dtype)
        self.plan = replace(network._plan(self.schema), history=0)
        self.size = batch_size(self.plan, n_train, example.size)
        self.backend = choose_backend(network.backend, repeats)

    def padded(self, stacked: np.ndarray) -> np.ndarray:
        """A short batch is filled up rather than compiled anew."""
        short = self.backend.COMPILES and len(stacked) < self.size
        return stacked[np.arange(self.size) % len(stacked)] if short else stacked

    def fit(self, tables: np.ndarray, seeds: np.ndarray) -> tuple[Training, FittedNetwork]:
        """As `Network.fit` would, with each seed as `random_state`."""
        training = Training.of(self.schema, self.padded(tables), None, self.network.standardize, self.network.dtype)
        settings = self.network._settings(training, self.padded(seeds))
        return training, fit_networks(self.plan, training.tables, settings, self.backend)


class Evaluator:
    """Every model gets its own copy of the same rows, so none can change what another sees."""

    def __init__(
        self, make_model: Callable[[int], Estimator], example: Sample, n_train: int, depth: int, repeats: int
    ) -> None:
        self.make_model, self.n_train, self.depth, self.batches = make_model, n_train, depth, None
        model, values = make_model(0), example.values
        if type(model) in (SoftN, HardN) and model.family == GAUSSIAN and isinstance(model.init, str):
            model._check_settings()
            if isinstance(values, np.ndarray) and values[:n_train].size <= _LARGEST_BATCHED_TABLE:
                self.batches = Batches(model, values, n_train, repeats) if np.isfinite(values).all() else None
        self.size = self.batches.size if self.batches else 1
        # The stopwatch can set compiling apart only once JAX is loaded.
        eager = (
            isinstance(model, MixtureEstimator)
            and model.backend != "jax"
            and values[:n_train].size <= _LARGEST_BATCHED_TABLE
        )
        if not eager:
            import_module("jax")

    def __call__(self, repeats: Repeats, picture: Path | None) -> pd.DataFrame:
        """A record for each of at most `size` repeats. The first is drawn to `picture`, if that is given."""
        if self.batches:
            try:
                return _judged(self._together(self.batches, repeats, picture))
            except InputError:  # which only some of the repeats may deserve
                _log.debug("A batch was refused", exc_info=True)
        return _judged(
            pd.DataFrame([self._one(repeats, i, None if i else picture) for i in range(len(repeats.numbers))])
        )

    def _one(self, repeats: Repeats, index: int, picture: Path | None) -> dict[str, object]:
        try:
            with _catching_warnings, warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always", UserWarning)
                record = self._fit_and_score(repeats.only(index), picture)
            return {**record, "status": "ok", "message": str(caught[0].message) if caught else ""}
        except Exception as error:
            _log.debug("A fit failed", exc_info=True)
            return {"status": "error", "message": describe_error(error)}

    def _fit_and_score(self, repeat: Repeats, picture: Path | None) -> dict[str, object]:
        model, sample = self.make_model(repeat.model_seeds[0]), repeat.samples[0]
        train, test = map(sample.rows, np.split(repeat.orders[0], [self.n_train]))
        given = train.copy()
        with Stopwatch() as watch:
            model.fit(given)
        record = {"fit_seconds": watch.seconds, "compile_seconds": watch.compile_seconds}
        record |= {"train_nll": _error(model, train), "test_nll": _error(model, test)}
        clusters = groups = None
        if hasattr(model, "predict"):
            record["occupied"] = _clusters(model, train).max() + 1
            if sample.labels is not None:
                clusters = _clusters(model, test[:LABELLED_ROWS])
            depth = len(model.layers_) if hasattr(model, "layers_") else self.depth
            if sample.groups is not None and depth != 1 and accepts(model.predict, "layer"):
                groups = _clusters(model, test[:LABELLED_ROWS], layer=2)
            if picture and all(hasattr(model, name) for name in ("weights_", "means_", "covariances_")):
                write_picture(
                    take_picture(model, pd.DataFrame(train, columns=sample.names), model.predict(train)), picture
                )
        record |= {name: getattr(model, name)(train) for name in ("mdl", "bic") if hasattr(model, name)}
        if hasattr(model, "converged_"):
            record["converged"] = float(model.converged_)
        measures = trees.take(tuple(against_truth(repeat, self.n_train, clusters, groups).items()), 0)
        return {**getattr(model, "diagnostics_", {}), **record, **dict(measures)}

    def _together(self, batches: Batches, repeats: Repeats, picture: Path | None) -> pd.DataFrame:
        count, rows, values = len(repeats.numbers), self.n_train, repeats.values()
        with Stopwatch() as watch:
            training, network = batches.fit(values[:, :rows], np.array(repeats.model_seeds))
        values, density = batches.padded(values), network.density
        scores = density.log_density(values, batches.backend)[:count]
        cells = density.ask("likeliest", values[:, : rows + LABELLED_ROWS], batches.backend)
        warned = findings(training, network, batches.plan.link, likeliest=cells[:, :rows])[:count]
        seen, clusters, total = cells[:count, :rows], cells[:count, rows:], -scores[:, :rows].sum(1)
        nested = network.links and repeats.samples[0].groups is not None
        groups = np.take_along_axis(network.links[0][:count].argmax(2), clusters, 1) if nested else None
        measures = {
            "fit_seconds": np.full(count, watch.seconds / len(values)),
            "compile_seconds": watch.compile_seconds * (np.arange(count) == 0),
            "train_nll": total / rows,
            "test_nll": -scores[:, rows:].mean(1),
            "occupied": 1 + np.count_nonzero(np.diff(np.sort(seen)), 1),
            "mdl": total + network.model_length(rows)[:count],
            "bic": 2 * total + network.bic_penalty(rows),
            "converged": network.converged[:count],
            **against_truth(repeats, rows, clusters, groups, batches.backend),
        }
        sound, broken = network.sound[:count], BROKE_DOWN.format(training.dtype)
        if picture and sound[0]:
            model = Model(training.schema, trees.take(network, np.s_[:1]))
            write_picture(
                take_picture(model, pd.DataFrame(values[0, :rows], columns=repeats.samples[0].names), seen[0]), picture
            )
        messages = [str(own[0] if own else "") if ok else broken for own, ok in zip(warned, sound, strict=True)]
        measures = {name: np.where(sound, column, np.nan) for name, column in measures.items()}
        return pd.DataFrame({"status": np.where(sound, "ok", "error"), "message": messages, **measures})
