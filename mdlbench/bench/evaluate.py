"""Fitting and scoring some repeats of one setting: any model one by one, or a network in batches."""

import json
import logging
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace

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

UNFINISHED = "unfinished"  # the status of a fit that the machine failed, which is never stored
_LARGEST_BATCHED_TABLE = 2**16
_log = logging.getLogger(__name__)


def _judged(records: pd.DataFrame) -> pd.DataFrame:
    errors = records.reindex(columns=["train_nll", "test_nll"]).to_numpy(float)
    for i in np.flatnonzero(~np.isfinite(errors).all(1) & (records["status"] == "ok")):
        message = "The errors are {:g} in training and {:g} in testing.".format(*errors[i])
        records.loc[i, ["status", "message"]] = "non-finite", message
    return records


def _doubt(diagnostics: dict[str, float]) -> tuple[bool, float]:
    return is_unmixed(diagnostics), diagnostics.get("r_hat", 0)


class _Clustered:
    """A model that predicts, for the rows that it clustered, what `fit_predict` gave."""

    def __init__(self, model: Estimator, rows: Rows, labels: np.ndarray) -> None:
        self._model, self._rows, self._labels = model, pd.DataFrame(rows), labels

    def __getattr__(self, name: str) -> object:
        return getattr(self._model, name)

    def predict(self, X: Rows, **layer: int) -> np.ndarray:
        return (
            self._labels.copy() if self._rows.equals(pd.DataFrame(X)) and not layer else self._model.predict(X, **layer)
        )


def _splits_alike(setting: Setting, example: Sample) -> bool:
    """Whether in every repeat the first `n_train` rows train, and all others test."""
    roles = example.roles
    whole = roles.parts is None or (len(roles.rows_of(TRAIN)), len(roles.rows_of(VALIDATION))) == (setting.n_train, 0)
    return whole and roles.units is None and not setting.splitting.folds and not setting.clusters_only


class Evaluator:
    """Every model gets its own copy of the same rows, so none can change what another sees."""

    def __init__(
        self,
        setting: Setting,
        example: Sample,
        measures: Sequence[Measure],
        repeats: int,
        choices: Mapping[int, Chosen],
    ) -> None:
        self.setting, self.measures, self.batches = setting, measures, None
        self.tuner = (
            Searched(choices, example) if choices else Tuner(setting.model_config, example, not setting.clusters_only)
        )
        model, values = self.tuner.makers[0](0), example.values
        small = values[: setting.n_train].size <= _LARGEST_BATCHED_TABLE
        plain = small and isinstance(values, np.ndarray) and np.isfinite(values).all() and example.weights is None
        if plain and can_batch(model) and _splits_alike(setting, example) and not self.tuner.searches:
            self.batches = Batches(model, values, setting.n_train, repeats)
        self.size = self.batches.size if self.batches else 1
        if not (small and isinstance(model, MixtureEstimator) and model.backend != "jax"):
            load_jax()  # the stopwatch can set compiling apart only once it is loaded

    def __call__(self, repeats: Repeats, picture: PictureFile | None) -> pd.DataFrame:
        """A record for each of at most `size` repeats. The first is drawn to `picture`, if that is given."""
        if self.batches:
            try:
                return _judged(self.batches.evaluate(repeats, self.measures, picture))
            except InputError:  # which only some of the repeats may deserve
                _log.debug("A batch was refused", exc_info=True)
        records = [self._one(repeats.only(i), None if i else picture) for i in range(len(repeats.numbers))]
        return pd.DataFrame(records) if self.setting.clusters_only else _judged(pd.DataFrame(records))

    def _one(self, repeat: Repeats, picture: PictureFile | None) -> dict[str, object]:
        try:
            with ONE_AT_A_TIME, warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always", UserWarning)
                record = self._cluster_twice(repeat) if self.setting.clusters_only else self._score(repeat, picture)
            return {**record, "status": "ok", "message": str(caught[0].message) if caught else ""}
        except Exception as error:
            if is_out_of_time(error):
                raise
            _log.debug("Repeat %d failed", repeat.numbers[0], exc_info=True)
            return {"status": UNFINISHED if is_out_of_memory(error) else "error", "message": describe_error(error)}

    def _cluster_twice(self, repeat: Repeats) -> dict[str, object]:
        """With two seeds, to see how far they agree. Rows that a model calls noise count as one more cluster."""
        (sample,), (order,), (seed,), fits = repeat.samples, repeat.orders, repeat.model_seeds, []
        with Stopwatch() as choosing:
            choice = self.tuner.choose(repeat, len(order))
        with Stopwatch() as watch:
            for model in map(choice.make, (seed, seed ^ 1)):
                if hasattr(model, "fit_predict"):
                    labels = model.fit_predict(sample.rows(order), **sample.weighing(order))
                else:
                    model.fit(sample.rows(order), **sample.weighing(order))
                    labels = model.predict(sample.rows(order))
                fits.append(_Clustered(model, sample.rows(order), np.asarray(labels)))
        both = np.array([pd.factorize(own._labels, use_na_sentinel=False)[0] for own in fits])
        weights = None if sample.weights is None else repeat.ordered("weights").repeat(2, 0)
        occasion = Occasion(fits[0], sample.take(np.tile(order, 2)), len(order), self.setting.layers, seed)
        return {
            **max((getattr(own, "diagnostics_", {}) for own in fits), key=_doubt),
            **choice.record,
            **occasion.measured([measure for measure in self.measures if measure.is_added]),
            "fit_seconds": choosing.seconds + watch.seconds / 2,
            "compile_seconds": choosing.compile_seconds + watch.compile_seconds,
            "occupied": both.max(1).mean() + 1,
            "ari": adjusted_rand(repeat.ordered("labels").repeat(2, 0), both, weights).mean(),
            "agreement": adjusted_rand(both, both[::-1], weights)[0],
        }

    def _score(self, repeat: Repeats, picture: PictureFile | None) -> dict[str, object]:
        (sample,), (seed,), split = repeat.samples, repeat.model_seeds, repeat.split(0, self.setting.n_train)
        given, weighing = sample.rows(split.train), sample.weighing(split.train)  # copies, which a model may write to
        with Stopwatch() as choosing:
            model = (choice := self.tuner.choose(repeat, self.setting.n_train)).make(seed)
        with Stopwatch() as watch:
            model.fit(given, **weighing)
        seconds = watch.seconds + choosing.seconds * self.tuner.searches
        record = {"fit_seconds": seconds, "lone_fit_seconds": seconds, **choice.record}
        record["compile_seconds"] = watch.compile_seconds + choosing.compile_seconds
        if len(split.validation) and not self.tuner.searches:
            record["validation_nll"] = mean_error(
                model, sample.rows(split.validation), **sample.weighing(split.validation)
            )
        used = sample.take(np.concatenate([split.train, split.test]))
        if used.true_log_density is not None:
            used = replace(used, true_scores=used.true_log_density(np.asarray(used.values)))
        if (masses := columns_with_mass(model, sample.rows(split.train), sample)) != sample.discrete:
            record["mass_columns"] = json.dumps(masses, ensure_ascii=False)
        record |= Occasion(model, used, len(split.train), self.setting.layers, seed).measured(self.measures)
        if picture and all(hasattr(model, name) for name in ("predict", "weights_", "means_", "covariances_")):
            frame = pd.DataFrame(sample.rows(split.train), columns=sample.names)
            if trouble := keep_picture(picture, model, frame, model.predict(sample.rows(split.train))):
                warnings.warn(trouble, stacklevel=1)
        return {**getattr(model, "diagnostics_", {}), **record}
