"""One network fitted and scored on many repeats at once, which is how a sweep runs it."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from mdlbench.bench.measures import LABELLED_ROWS, against_truth
from mdlbench.bench.models import Estimator
from mdlbench.bench.timing import Stopwatch
from mdlbench.datasets.sample import Repeats
from mdlbench.estimators.diagnosis import findings
from mdlbench.estimators.model import Model
from mdlbench.estimators.networks import BROKE_DOWN, HardN, Network, SoftN
from mdlbench.estimators.training import Training
from mdlbench.geometry import trees
from mdlbench.network.backends import choose_backend
from mdlbench.network.driver import batch_size, fit_networks
from mdlbench.network.fitted import FittedNetwork
from mdlbench.plots.picture import keep_picture
from mdlbench.tables.checks import check_memory
from mdlbench.tables.kinds import GAUSSIAN


def can_batch(model: Estimator) -> bool:
    """Not if each table needs starts or warps of its own."""
    if type(model) not in (SoftN, HardN) or model.family != GAUSSIAN or not isinstance(model.init, str):
        return False
    return not model.warp and (model.n_init, model.init) != ("auto", "auto")


class Batches:
    """One network's settings, fitted to equally large, complete, Gaussian tables."""

    def __init__(self, network: Network, example: np.ndarray, n_train: int, repeats: int) -> None:
        widths = network._check_settings()
        self.network, self.n_train, self.schema = network, n_train, network._schema(example)
        check_memory(self.schema, n_train, widths, network.dtype, network._starts())
        self.plan = replace(network._plan(self.schema, n_train), history=0)
        self.size = batch_size(self.plan, n_train, example.size)
        self.backend = choose_backend(network.backend, repeats)

    def _padded(self, stacked: np.ndarray) -> np.ndarray:
        """A short batch is filled up rather than compiled anew."""
        short = self.backend.COMPILES and len(stacked) < self.size
        return stacked[np.arange(self.size) % len(stacked)] if short else stacked

    def fit(self, tables: np.ndarray, seeds: np.ndarray) -> tuple[Training, FittedNetwork]:
        """As `Network.fit` would, with each seed as `random_state`."""
        training = Training.of(self.schema, self._padded(tables), None, self.network.standardize, self.network.dtype)
        settings = self.network._settings(training, self._padded(seeds))
        return training, fit_networks(self.plan, training.tables, settings, self.backend)

    def evaluate(self, repeats: Repeats, picture: Path | None) -> pd.DataFrame:
        count, rows, values = len(repeats.numbers), self.n_train, repeats.values()
        with Stopwatch() as watch:
            training, network = self.fit(values[:, :rows], np.array(repeats.model_seeds))
        values, density = self._padded(values), network.density
        scores = density.log_density(values, self.backend)[:count]
        cells = density.ask("likeliest", values[:, : rows + LABELLED_ROWS], self.backend)
        warned = findings(training, network, self.plan.link, likeliest=cells[:, :rows])[:count]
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
            "bic": 2 * total + network.parameters * np.log(rows),
            "converged": network.converged[:count],
            **against_truth(repeats, rows, clusters, groups, self.backend),
        }
        sound, broken = network.sound[:count], BROKE_DOWN.format(training.dtype)
        if picture and sound[0]:
            model = Model(training.schema, trees.take(network, np.s_[:1]))
            frame = pd.DataFrame(values[0, :rows], columns=repeats.samples[0].names)
            if trouble := keep_picture(picture, model, frame, seen[0]):
                warned[0].append(UserWarning(trouble))
        messages = [str(own[0] if own else "") if ok else broken for own, ok in zip(warned, sound, strict=True)]
        measures = {name: np.where(sound, column, np.nan) for name, column in measures.items()}
        return pd.DataFrame({"status": np.where(sound, "ok", "error"), "message": messages, **measures})
