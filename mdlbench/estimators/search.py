"""AutoN's search: from a checked table to one readable network and a density."""

from copy import copy
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from tqdm import tqdm

from mdlbench.arrays import trees
from mdlbench.estimators import distant, selection
from mdlbench.estimators.candidates import MOST_CAREFUL_CELLS, Candidate, Setup, Trial, predictive, room_for
from mdlbench.estimators.networks import SoftN
from mdlbench.estimators.setups import without_repeats
from mdlbench.estimators.stack import Stacker
from mdlbench.estimators.stacking import Blend, merged
from mdlbench.estimators.training import Training
from mdlbench.estimators.views import View, Views

_RESTARTS = 4
_FEW_ROWS = 500  # below this the last fit gets one start and a looser tolerance
_PAPERS_LINK = ("kl", (1.0, 0.0))


class Found(NamedTuple):
    network: SoftN
    stack: Views
    results: dict[str, np.ndarray]


def _results(candidates: list[Candidate], **measures: ArrayLike) -> dict[str, np.ndarray]:
    cells, links, strengths = zip(*candidates, strict=True)
    full, diagonal = np.transpose(strengths)
    columns = {"cells": cells, "link": links, "strength": full, "diagonal_strength": diagonal, **measures}
    return {name: np.array(column) for name, column in columns.items()}


def _described(blend: Blend) -> dict[str, np.ndarray]:
    candidates, setups, _, held_out = zip(*blend.trials, strict=True)
    return _results(
        list(candidates),
        warped=[bool(setup.training.schema.warps) for setup in setups],
        fitted_tails=[setup.fits_tails for setup in setups],
        factors=[setup.training.schema.factors for setup in setups],
        mean_test_score=[np.average(own, weights=blend.weights) for own in held_out],
        share=blend.shares,
    )


@dataclass
class Search:
    template: SoftN  # with the arguments that all networks share
    training: Training
    random: np.random.Generator
    max_cells: int | None
    verbose: bool

    def _network(
        self, candidate: Candidate, groups: int = 1, restarts: int = _RESTARTS, links: np.ndarray | None = None
    ) -> SoftN:
        """A candidate fitted to all rows. With groups the link must see the means, so "shape" gives way to "kl"."""
        (width, link, strength), room = candidate, room_for(candidate.cells) if links is None else len(links)
        if groups > 1 and link == "shape":
            link, strength = _PAPERS_LINK
        network = copy(self.template).set_params(
            layers=(width, groups, 1) if groups > 1 else (width, 1),
            n_init=restarts,
            tol=1e-3 if self.training.rows < _FEW_ROWS else 1e-4,
            random_state=int(self.random.integers(2**31)),
            link=link,
            strength=strength if link == "shape" else strength[0],
        )
        rooms = (room, max(room // 2, groups), 1) if groups > 1 else (room, 1)
        network._adopt(network._fitted(self.training, rooms, network._seed(), trees.take(links, np.s_[None, None])))
        return network

    def _readable(self, trials: list[Trial], folds: int) -> tuple[Candidate, SoftN]:
        best = selection.simplest_good(trials, folds)
        best_fold = np.argmax([best.held_out[fold::folds].mean() for fold in range(folds)])
        cells = trees.take((best.fits.weights, best.fits.cells), best_fold)
        is_careful = self.training.rows >= _FEW_ROWS and best.candidate.cells <= MOST_CAREFUL_CELLS
        upper = selection.group_count(self.training.schema, *cells)
        return best.candidate, self._network(best.candidate, upper, _RESTARTS if is_careful else 1)

    def _with_groups(self, candidate: Candidate, network: SoftN, groups: list[np.ndarray]) -> SoftN | None:
        """A network of the other rows, fitted again to all with a cell for each group, if `max_cells` allows."""
        cells, upper = (
            network._model.network.density.ask("likeliest", self.training.tables.numbers)[0],
            network.layers_[1],
        )
        for number, rows in enumerate(groups, candidate.cells):
            cells[rows] = number
        links = (cells == np.unique(cells)[:, None]).astype(self.training.dtype)
        if len(links) > (self.max_cells or len(links)):
            return None
        above = min(len(upper.weights) + len(groups), len(links) - 1) if len(upper.weights) > 1 else 1
        return self._network(candidate._replace(cells=len(links)), above, 1, links)

    def _plain(self, tails: bool) -> Setup:
        """A blur that the user has set takes the place of `without_repeats`."""
        training, blur = self.training, self.template.blur
        if not training.schema.continuous and training.rows >= _FEW_ROWS:  # probabilities need few digits
            training = training._replace(dtype="float32")
        if blur == "auto":
            return Setup(without_repeats(training, self.random.spawn(1)[0]), tails, np.nan)
        return Setup(training, tails, float(blur))

    def _as_stack(self, network: SoftN, tails: bool) -> Views:
        used, pull = np.array([len(network.weights_)]), np.sum(network.strength, keepdims=True).reshape(1)
        rows = self.training.tables.weights.sum(1)
        return (View(self.training.schema, predictive(network._model.network, used, rows, pull, tails)),)

    def by_error(self, stacker: Stacker, stack: bool, tails: bool) -> Found:
        """The networks with the least held-out error. If distant groups turn up, the rest is searched without them."""
        plain, folds = self._plain(tails), stacker.folds.count
        best, network = self._readable(trials := stacker.plain_trials(plain), folds)
        groups, usual = distant.distant_groups(network._model, self.training), plain
        if groups:
            others = np.delete(np.arange(self.training.rows), np.concatenate(groups))
            trials = stacker.plain_trials(usual := plain.some(others))
            best, without = replace(self, training=self.training.some(others))._readable(trials, folds)
            network = self._with_groups(best, without, groups) or network
        if not stack:
            shares = np.array([trial.candidate == best for trial in trials], float)
            blend = Blend(trials, trials[0].setup.training.tables.weights[0], shares, [])
            return Found(network, self._as_stack(network, tails), _described(blend))
        setups = [usual, *map(plain.some, groups)]
        blends = [stacker.stack(usual, trials, self.training), *map(stacker.one_cell, setups[1:])]
        masses = np.array([setup.training.tables.weights.sum() for setup in setups])
        pairs = zip(blends, masses / masses.sum(), strict=True)
        members = (view.scaled(share) for blend, share in pairs for view in blend.members)
        return Found(network, merged(members), _described(blends[0]))

    def by_description_length(self) -> Found:
        """The paper's link under one top cell, widened until three widths in a row are no shorter."""
        numbers, (weights,) = self.training.tables[:2]
        tried, networks, lengths = [], [], []
        widths = selection.widths(self.training.rows, self.max_cells, every=True)
        for width in tqdm(widths, "AutoN", unit="network", disable=not self.verbose):
            tried.append(Candidate(width, *_PAPERS_LINK))
            networks.append(self._network(tried[-1]))
            fitted = networks[-1]._model.network
            lengths.append((fitted.model_length(weights.sum()) - fitted.density.log_density(numbers) @ weights)[0])
            if len(lengths) - np.argmin(lengths) > 3:
                break
        best = int(np.argmin(lengths))
        network = networks[best]
        if (
            groups := selection.group_count(self.training.schema, *trees.take(network._model.network.layers[0], 0)[:2])
        ) > 1:
            network = self._network(tried[best], groups)
        return Found(network, network._model.views, _results(tried, mdl=lengths, share=np.eye(len(tried))[best]))
