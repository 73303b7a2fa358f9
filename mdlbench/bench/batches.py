"""One network fitted and scored on many repeats at once, which is how a sweep runs it."""

import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from mdlbench.arrays import trees
from mdlbench.arrays.backends import choose_backend
from mdlbench.arrays.protocol import Backend
from mdlbench.bench.measures import LABELLED_ROWS
from mdlbench.bench.measuring import ONE_AT_A_TIME, Measure, Occasion
from mdlbench.bench.models import Estimator
from mdlbench.bench.timing import Stopwatch
from mdlbench.data.data import Data
from mdlbench.datasets.sample import Repeats
from mdlbench.engine.fit import breakdown_message, fit, fit_batch_size
from mdlbench.engine.preparation import check_memory
from mdlbench.engine.spec import Starts
from mdlbench.errors import InputError
from mdlbench.estimators.diagnosis import findings
from mdlbench.estimators.networks import HardN, Network, SoftN
from mdlbench.families import GAUSSIAN
from mdlbench.model.mixture import Mixture
from mdlbench.model.model import Model
from mdlbench.model.numbering import numbered_by_size
from mdlbench.plots.picture import PictureFile, keep_picture
from mdlbench.search.reference.pending import PendingReference, TrainingSample

BATCHED_TARGETS = ("mdlbench.SoftN", "mdlbench.HardN")
_TIMED_ALONE = 3  # of a setting's repeats
Query = Callable[[Mixture, np.ndarray, Backend], np.ndarray]


def can_batch(model: Estimator) -> bool:
    """Not if each table needs starts, warps or bounds of its own."""
    if type(model) not in (SoftN, HardN) or model.family != GAUSSIAN or not isinstance(model.init, str):
        return False
    has_own_units = model.warp or model.bounds is not None or model.zero_inflated is not None
    return not has_own_units and (model.n_init, model.init) != ("auto", "auto")


class FittedBatch:
    """What the batched form of a measure gets for a model. Arguments and answers begin with an axis of repeats."""

    def __init__(self, batches: "Batches", model: Model, values: np.ndarray) -> None:
        self._batches, self._model, self._values = batches, model, values
        self.converged_ = model.outcome.converged[: len(values)]
        # Several measures ask about the same rows, which are therefore answered once.
        self._answers: dict[Query, np.ndarray] = {
            Mixture.log_density: self._ask(Mixture.log_density, values),
            Mixture.likeliest: self._ask(Mixture.likeliest, values[:, : batches.n_train + LABELLED_ROWS]),
        }

    def _ask(self, query: Query, rows: np.ndarray) -> np.ndarray:
        mixture = self._model.predictive if query is Mixture.log_density else self._model.mixture
        return query(mixture, self._batches.padded(rows), self._batches.backend)[: len(rows)]

    def _answer(self, query: Query, rows: np.ndarray) -> np.ndarray:
        """Cut the answer from the known ones if the rows are a view of the training or the test rows."""
        values, known = self._values, self._answers[query]
        if rows.strides == values.strides and rows.shape[::2] == values.shape[::2]:
            for first in (0, self._batches.n_train):
                if rows.ctypes.data == values[:, first:].ctypes.data and first + rows.shape[1] <= known.shape[1]:
                    return known[:, first : first + rows.shape[1]].copy()
        return self._ask(query, rows)

    def score_samples(self, X: np.ndarray) -> np.ndarray:
        return self._answer(Mixture.log_density, X)

    def predict(self, X: np.ndarray, layer: int = 1) -> np.ndarray:
        return self._model.ancestors(self._answer(Mixture.likeliest, X), layer)

    def _log_likelihoods(self, X: np.ndarray) -> np.ndarray:
        """Under layer 1 itself, which is what scores rows unless it has a predictive."""
        if self._model.layers[0].learned is None:
            return self.score_samples(X).sum(1)
        return self._model.mixture.log_density(self._batches.padded(X), self._batches.backend)[: len(X)].sum(1)

    def mdl(self, X: np.ndarray) -> np.ndarray:
        return self._model.model_length(X.shape[1])[: len(X)] - self._log_likelihoods(X)

    def bic(self, X: np.ndarray) -> np.ndarray:
        return self._model.parameters * np.log(X.shape[1]) - 2 * self._log_likelihoods(X)

    def lone(self, index: int, seed: int) -> Network:
        """The estimator that a fit of one repeat would have left."""
        model = trees.take(self._model, np.s_[index : index + 1])
        rows = self._values[None, index, : self._batches.n_train]
        estimator = copy(self._batches.network).set_params(random_state=seed).set_model(model, named=False)
        sample = partial(Data.of, model.schema, rows, None, estimator.standardize)
        estimator.set_reference(PendingReference(model, lambda: TrainingSample.of(sample(), seed), seed))
        return estimator


class Batches:
    """One network's settings, fitted to equally large, complete, Gaussian tables."""

    def __init__(self, network: Network, example: np.ndarray, n_train: int, repeats: int) -> None:
        self.network, self.n_train = network, n_train
        spec = network.to_spec()
        self.backend = choose_backend(spec.backend, repeats)
        self.spec = replace(spec, backend=self.backend.NAME, keeps_history=False)
        self.schema = network.table_options().schema_of(example)
        check_memory(self.spec, self.schema, n_train)
        self.size = fit_batch_size(self.spec, self.schema, n_train, extra_numbers=example.size)

    def padded(self, stacked: np.ndarray) -> np.ndarray:
        """A short batch is filled up rather than compiled anew."""
        short = self.backend.COMPILES and len(stacked) < self.size
        return stacked[np.arange(self.size) % len(stacked)] if short else stacked

    def fit(self, tables: np.ndarray, seeds: np.ndarray) -> tuple[Data, Model]:
        """Fit as `Network.fit` would, with each seed as `random_state`."""
        data = Data.of(self.schema, self.padded(tables), None, self.network.standardize, self.spec.dtype)
        return data, numbered_by_size(fit(self.spec, data, Starts(self.padded(seeds))))

    def _lone_seconds(self, rows: np.ndarray, seed: int) -> float:
        with ONE_AT_A_TIME, suppress(InputError), warnings.catch_warnings(action="ignore"):
            with Stopwatch() as watch:
                copy(self.network).set_params(random_state=seed).fit(rows)
            return watch.seconds
        return np.nan

    def evaluate(self, repeats: Repeats, measures: Sequence[Measure], picture: PictureFile | None) -> pd.DataFrame:
        count, rows, seeds = len(repeats.numbers), self.n_train, repeats.model_seeds
        values = (sample := repeats.stacked(self.backend)).values
        with Stopwatch() as watch:
            data, model = self.fit(values[:, :rows], np.array(seeds))
        models, sound = FittedBatch(self, model, values), model.outcome.sound[:count]
        seen = models.predict(values[:, :rows])
        warned = findings(data, model, self.spec.link, labels=self.padded(seen))[:count]
        timed = [
            self._lone_seconds(values[i, :rows], seeds[i]) for i in range(count) if repeats.numbers[i] < _TIMED_ALONE
        ]
        columns = {
            "fit_seconds": np.full(count, watch.seconds / len(model.outcome.sound)),
            "compile_seconds": watch.compile_seconds * (np.arange(count) == 0),
            "lone_fit_seconds": pd.Series(timed, dtype=float),
        }
        layers = self.spec.layers
        for measure in (measure for measure in measures if measure.batched):
            columns |= measure.of_batch(Occasion(models, sample, rows, layers, np.array(seeds)))
        records = pd.DataFrame(columns, range(count))
        if singly := [measure for measure in measures if not measure.batched]:

            def measured(i: int) -> dict[str, object]:
                ordered = repeats.samples[i].take(repeats.orders[i])
                return Occasion(models.lone(i, seeds[i]), ordered, rows, layers, seeds[i]).measured(singly)

            with ONE_AT_A_TIME:
                records = records.join(pd.DataFrame([measured(i) if sound[i] else {} for i in range(count)]))
        if picture and sound[0]:
            frame = pd.DataFrame(values[0, :rows], columns=sample.names)
            if trouble := keep_picture(picture, models.lone(0, seeds[0]).model_, frame, seen[0]):
                warned[0].append(UserWarning(trouble))
        broken = breakdown_message(self.spec)
        messages = [str(found[0] if found else "") if ok else broken for found, ok in zip(warned, sound, strict=True)]
        return records[sound].reindex(records.index).assign(status=np.where(sound, "ok", "error"), message=messages)
