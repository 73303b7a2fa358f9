"""One network fitted and scored on many repeats at once, which is how a sweep runs it."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace

import numpy as np
import pandas as pd

from mdlbench.arrays import trees
from mdlbench.arrays.backends import choose_backend
from mdlbench.bench.measures import LABELLED_ROWS
from mdlbench.bench.measuring import ONE_AT_A_TIME, Measure, Occasion
from mdlbench.bench.models import Estimator
from mdlbench.bench.timing import Stopwatch
from mdlbench.datasets.sample import Repeats
from mdlbench.errors import InputError
from mdlbench.estimators.diagnosis import findings
from mdlbench.estimators.model import Model
from mdlbench.estimators.networks import HardN, Network, SoftN
from mdlbench.estimators.streaming import BROKE_DOWN
from mdlbench.estimators.training import Training
from mdlbench.network.driver import batch_size, fit_networks
from mdlbench.network.fitted import FittedNetwork
from mdlbench.network.numbering import by_size
from mdlbench.plots.picture import PictureFile, keep_picture
from mdlbench.tables.checks import check_memory
from mdlbench.tables.kinds import GAUSSIAN

BATCHED_TARGETS = ("mdlbench.SoftN", "mdlbench.HardN")
_TIMED_ALONE = 3  # of a setting's repeats


def can_batch(model: Estimator) -> bool:
    """Not if each table needs starts, warps or bounds of its own."""
    if type(model) not in (SoftN, HardN) or model.family != GAUSSIAN or not isinstance(model.init, str):
        return False
    has_own_units = model.warp or model.bounds is not None or model.zero_inflated is not None
    return not has_own_units and (model.n_init, model.init) != ("auto", "auto")


class FittedBatch:
    """What the batched form of a measure gets for a model. Arguments and answers begin with an axis of repeats."""

    def __init__(self, batches: "Batches", network: FittedNetwork, values: np.ndarray) -> None:
        self._batches, self._network, self._values = batches, network, values
        self.converged_ = network.converged[: len(values)]
        # Several measures ask about the same rows, which are therefore answered once.
        self._answers = {
            "log_density": self._ask("log_density", values),
            "likeliest": self._ask("likeliest", values[:, : batches.n_train + LABELLED_ROWS]),
        }

    def _ask(self, query: str, rows: np.ndarray) -> np.ndarray:
        return self._network.density.ask(query, self._batches.padded(rows), self._batches.backend)[: len(rows)]

    def _answer(self, query: str, rows: np.ndarray) -> np.ndarray:
        values, known = self._values, self._answers[query]
        if rows.strides == values.strides and rows.shape[::2] == values.shape[::2]:
            for first in (0, self._batches.n_train):
                if rows.ctypes.data == values[:, first:].ctypes.data and first + rows.shape[1] <= known.shape[1]:
                    return known[:, first : first + rows.shape[1]].copy()
        return self._ask(query, rows)

    def score_samples(self, X: np.ndarray) -> np.ndarray:
        return self._answer("log_density", X)

    def predict(self, X: np.ndarray, layer: int = 1) -> np.ndarray:
        cells = self._answer("likeliest", X)
        for links in self._network.links[: layer - 1]:
            cells = np.take_along_axis(links[: len(X)].argmax(2), cells, 1)
        return cells

    def mdl(self, X: np.ndarray) -> np.ndarray:
        return self._network.model_length(X.shape[1])[: len(X)] - self.score_samples(X).sum(1)

    def bic(self, X: np.ndarray) -> np.ndarray:
        return self._network.parameters * np.log(X.shape[1]) - 2 * self.score_samples(X).sum(1)

    def lone(self, index: int, seed: int) -> Network:
        """The estimator that a fit of one repeat would have left."""
        estimator = copy(self._batches.network).set_params(random_state=seed)
        estimator._table(self._values[index, :1], continuous=True, reset=True)
        estimator._adopt(Model(self._batches.schema, trees.take(self._network, np.s_[index : index + 1])))
        return estimator


class Batches:
    """One network's settings, fitted to equally large, complete, Gaussian tables."""

    def __init__(self, network: Network, example: np.ndarray, n_train: int, repeats: int) -> None:
        widths = network._check_settings()
        self.network, self.n_train, self.schema = network, n_train, network._schema(example)
        check_memory(self.schema, n_train, widths, network.dtype, network._starts())
        self.plan = replace(network._plan(self.schema, n_train), history=0)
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
        return training, by_size(fit_networks(self.plan, training.tables, settings, self.backend))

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
            training, network = self.fit(values[:, :rows], np.array(seeds))
        models, sound = FittedBatch(self, network, values), network.sound[:count]
        seen = models.predict(values[:, :rows])
        warned = findings(training, network, self.plan.link, likeliest=self.padded(seen))[:count]
        timed = [
            self._lone_seconds(values[i, :rows], seeds[i]) for i in range(count) if repeats.numbers[i] < _TIMED_ALONE
        ]
        times = {
            "fit_seconds": np.full(count, watch.seconds / len(network.sound)),
            "compile_seconds": watch.compile_seconds * (np.arange(count) == 0),
            "lone_fit_seconds": pd.Series(timed, dtype=float),
        }
        records, layers = pd.DataFrame(times, range(count)), self.plan.widths
        for measure in (measure for measure in measures if measure.batched):
            records = records.assign(**measure.of_batch(Occasion(models, sample, rows, layers, np.array(seeds))))
        if singly := [measure for measure in measures if not measure.batched]:

            def measured(i: int) -> dict[str, object]:
                own = repeats.samples[i].take(repeats.orders[i])
                return Occasion(models.lone(i, seeds[i]), own, rows, layers, seeds[i]).measured(singly)

            with ONE_AT_A_TIME:
                records = records.join(pd.DataFrame([measured(i) if sound[i] else {} for i in range(count)]))
        if picture and sound[0]:
            frame = pd.DataFrame(values[0, :rows], columns=sample.names)
            if trouble := keep_picture(picture, models.lone(0, seeds[0])._model, frame, seen[0]):
                warned[0].append(UserWarning(trouble))
        broken = BROKE_DOWN.format(training.dtype)
        messages = [str(own[0] if own else "") if ok else broken for own, ok in zip(warned, sound, strict=True)]
        return records[sound].reindex(records.index).assign(status=np.where(sound, "ok", "error"), message=messages)
