"""Fitting and scoring some repeats of one setting: any model one by one, or a network in batches."""

import json
import logging
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from mdlbench.adapters.diagnostics import is_unmixed
from mdlbench.arrays.backends import load_jax
from mdlbench.bench.batches import Batches, can_batch
from mdlbench.bench.interruptions import is_out_of_memory, is_out_of_time
from mdlbench.bench.masses import columns_with_mass
from mdlbench.bench.measures import adjusted_rand, mean_error
from mdlbench.bench.measuring import ONE_AT_A_TIME, Measure, Occasion
from mdlbench.bench.models import Estimator
from mdlbench.bench.store import Setting
from mdlbench.bench.timing import Stopwatch
from mdlbench.bench.tuning import Chosen, Searched, Tuner
from mdlbench.datasets.sample import Repeats, Rows, Sample
from mdlbench.datasets.splits import TRAIN, VALIDATION
from mdlbench.errors import InputError, describe_error
from mdlbench.estimators.base import MixtureEstimator
from mdlbench.plots.picture import PictureFile, keep_picture

# The status of a fit that ran out of memory. It is never stored, so the next command tries again.
UNFINISHED = "unfinished"
_LARGEST_BATCHED_TABLE = 2**16  # training rows × columns
_log = logging.getLogger(__name__)


def _fail_non_finite(records: pd.DataFrame) -> pd.DataFrame:
    """Mark as failed each fit that ended normally, but whose training or testing error is not finite."""
    errors = records.reindex(columns=["train_nll", "test_nll"]).to_numpy(float)
    for i in np.flatnonzero(~np.isfinite(errors).all(1) & (records["status"] == "ok")):
        message = "The errors are {:g} in training and {:g} in testing.".format(*errors[i])
        records.loc[i, ["status", "message"]] = "non-finite", message
    return records


def recorded(work: Callable[[], dict[str, object]], number: int) -> dict[str, object]:
    """Return one repeat's record, with its status. Its message is its error, or else its first warning."""
    try:
        with ONE_AT_A_TIME, warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            record = work()
        return {**record, "status": "ok", "message": str(caught[0].message) if caught else ""}
    except Exception as error:
        if is_out_of_time(error):
            raise
        _log.debug("Repeat %d failed", number, exc_info=True)
        return {"status": UNFINISHED if is_out_of_memory(error) else "error", "message": describe_error(error)}


def _worst_diagnostics(models: Sequence[Estimator]) -> dict[str, float]:
    """Return the diagnostics of the model whose chains mixed least."""
    diagnostics = [getattr(model, "diagnostics_", {}) for model in models]
    return max(diagnostics, key=lambda found: (is_unmixed(found), found.get("r_hat", 0)))


def _cluster(model: Estimator, sample: Sample, order: np.ndarray) -> np.ndarray:
    """Fit the model to the rows in this order, and return their clusters."""
    if hasattr(model, "fit_predict"):
        return np.asarray(model.fit_predict(sample.rows(order), **sample.weighing(order)))
    model.fit(sample.rows(order), **sample.weighing(order))
    return np.asarray(model.predict(sample.rows(order)))


class _Clustered:
    """A fitted model whose `predict` repeats, for the rows that it clustered, what `fit_predict` gave.

    Measures call `predict`, which some clusterers lack.
    """

    def __init__(self, model: Estimator, rows: Rows, labels: np.ndarray) -> None:
        self._model = model
        self._rows = pd.DataFrame(rows)
        self._labels = labels

    def __getattr__(self, name: str) -> object:
        return getattr(self._model, name)

    def predict(self, X: Rows, **layer: int) -> np.ndarray:
        if self._rows.equals(pd.DataFrame(X)) and not layer:
            return self._labels.copy()
        return self._model.predict(X, **layer)


def _has_simple_splits(setting: Setting, example: Sample) -> bool:
    """Whether in every repeat the first `n_train` rows train, and all others test."""
    roles = example.roles
    if roles.units is not None or setting.splitting.folds or setting.clusters_only:
        return False
    if roles.parts is None:
        return True
    return len(roles.rows_of(TRAIN)) == setting.n_train and len(roles.rows_of(VALIDATION)) == 0


class Evaluator:
    """Fits and measures repeats of one setting, at most `size` in a call.

    Every model gets a copy of the rows, so none can change what another sees.
    """

    def __init__(
        self,
        setting: Setting,
        example: Sample,
        measures: Sequence[Measure],
        repeats: int,
        choices: Mapping[int, Chosen],
    ) -> None:
        self.setting = setting
        self.measures = measures
        self.batches = None
        self.tuner = (
            Searched(choices, example) if choices else Tuner(setting.model_config, example, not setting.clusters_only)
        )
        model = self.tuner.makers[0](0)
        values = example.values
        small = values[: setting.n_train].size <= _LARGEST_BATCHED_TABLE
        plain = small and isinstance(values, np.ndarray) and np.isfinite(values).all() and example.weights is None
        if plain and can_batch(model) and _has_simple_splits(setting, example) and not self.tuner.searches:
            self.batches = Batches(model, values, setting.n_train, repeats)
        self.size = self.batches.size if self.batches else 1
        if not (small and isinstance(model, MixtureEstimator) and model.backend != "jax"):
            load_jax()  # the stopwatch can set compiling apart only once it is loaded

    def __call__(self, repeats: Repeats, picture: PictureFile | None) -> pd.DataFrame:
        """Return a record for each repeat. If a `picture` is given, the first repeat's cells are kept in it."""
        if self.batches:
            try:
                return _fail_non_finite(self.batches.evaluate(repeats, self.measures, picture))
            except InputError:  # perhaps only some repeats are at fault, so each is tried alone
                _log.debug("A batch was refused", exc_info=True)
        records = pd.DataFrame(
            [self._evaluate_one(repeats.only(i), picture if i == 0 else None) for i in range(len(repeats.numbers))]
        )
        return records if self.setting.clusters_only else _fail_non_finite(records)

    def _evaluate_one(self, repeat: Repeats, picture: PictureFile | None) -> dict[str, object]:
        if self.setting.clusters_only:
            return recorded(partial(self._cluster_twice, repeat), repeat.numbers[0])
        return recorded(partial(self._score, repeat, picture), repeat.numbers[0])

    def _cluster_twice(self, repeat: Repeats) -> dict[str, object]:
        """Cluster all rows with two seeds, to see how far they agree. Rows called noise count as one more cluster."""
        sample = repeat.samples[0]
        order = repeat.orders[0]
        seed = repeat.model_seeds[0]
        with Stopwatch() as tuning:
            choice = self.tuner.choose(repeat, len(order))
        with Stopwatch() as fitting:
            models = [choice.make(seed), choice.make(seed ^ 1)]
            labels = [_cluster(model, sample, order) for model in models]
        # These three have shape (2 seeds, rows).
        clusters = np.array([pd.factorize(found, use_na_sentinel=False)[0] for found in labels])
        classes = repeat.ordered("labels").repeat(2, 0)
        weights = None if sample.weights is None else repeat.ordered("weights").repeat(2, 0)
        # Added measures get the first fit, and all rows both as its training rows and as its test rows.
        first_fit = _Clustered(models[0], sample.rows(order), labels[0])
        occasion = Occasion(first_fit, sample.take(np.tile(order, 2)), len(order), self.setting.layers, seed)
        return {
            **_worst_diagnostics(models),
            **choice.record,
            **occasion.measured([measure for measure in self.measures if measure.is_added]),
            "fit_seconds": tuning.seconds + fitting.seconds / 2,
            "compile_seconds": tuning.compile_seconds + fitting.compile_seconds,
            "occupied": clusters.max(1).mean() + 1,
            "ari": adjusted_rand(classes, clusters, weights).mean(),
            "agreement": adjusted_rand(clusters, clusters[::-1], weights)[0],
        }

    def _score(self, repeat: Repeats, picture: PictureFile | None) -> dict[str, object]:
        """Fit a model to the training rows, and take every measure of it."""
        sample = repeat.samples[0]
        seed = repeat.model_seeds[0]
        split = repeat.split(0, self.setting.n_train)
        # These are copies, which a model may write to.
        train_rows = sample.rows(split.train)
        train_weights = sample.weighing(split.train)
        with Stopwatch() as tuning:
            choice = self.tuner.choose(repeat, self.setting.n_train)
            model = choice.make(seed)
        with Stopwatch() as fitting:
            model.fit(train_rows, **train_weights)
        seconds = fitting.seconds + (tuning.seconds if self.tuner.searches else 0)
        record = {"fit_seconds": seconds, "lone_fit_seconds": seconds, **choice.record}
        record["compile_seconds"] = fitting.compile_seconds + tuning.compile_seconds
        if len(split.validation) and not self.tuner.searches:
            record["validation_nll"] = mean_error(
                model, sample.rows(split.validation), **sample.weighing(split.validation)
            )
        used = sample.take(np.concatenate([split.train, split.test]))
        if used.true_log_density is not None:
            used = replace(used, true_scores=used.true_log_density(np.asarray(used.values)))
        mass_columns = columns_with_mass(model, sample.rows(split.train), sample)
        if mass_columns != sample.discrete:
            record["mass_columns"] = json.dumps(mass_columns, ensure_ascii=False)
        record |= Occasion(model, used, len(split.train), self.setting.layers, seed).measured(self.measures)
        if picture and all(hasattr(model, name) for name in ("predict", "weights_", "means_", "covariances_")):
            frame = pd.DataFrame(sample.rows(split.train), columns=sample.names)
            if trouble := keep_picture(picture, model, frame, model.predict(sample.rows(split.train))):
                warnings.warn(trouble, stacklevel=1)
        return {**getattr(model, "diagnostics_", {}), **record}
