"""AutoN's search: from a checked table to one readable network and a density."""

from copy import copy
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from tqdm import tqdm

from mdlbench.errors import InputError
from mdlbench.estimators import selection
from mdlbench.estimators.folds import Candidate, Folds, Trial, predictive, room_for
from mdlbench.estimators.networks import SoftN
from mdlbench.estimators.stacking import stacking_shares
from mdlbench.estimators.training import Training
from mdlbench.geometry import trees
from mdlbench.network.backends import choose_backend
from mdlbench.network.density import Density

FOLDS = 5
# The search sees at most this many rows, and fewer of a wide table. The chosen networks see all.
_SEARCH_ROWS, _SEARCH_NUMBERS = 4096, 2**20
_REFITTED, _RESTARTS = 3, 4
_FEW_ROWS = 500  # below this the last fit gets one start and a looser tolerance
_PAPERS_LINK = ("kl", (1.0, 0.0))
_STACKING_STEPS, _SMALLEST_SHARE = 30, 0.004  # stopped early, so that the blend stays spread out


class Found(NamedTuple):
    network: SoftN
    density: Density
    results: dict[str, np.ndarray]


def _results(candidates: list[Candidate], **measures: ArrayLike) -> dict[str, np.ndarray]:
    cells, links, strengths = zip(*candidates, strict=True)
    full, diagonal = np.transpose(strengths)
    columns = {"cells": cells, "link": links, "strength": full, "diagonal_strength": diagonal, **measures}
    return {name: np.array(column) for name, column in columns.items()}


@dataclass
class Search:
    template: SoftN  # with the arguments that all networks share
    training: Training
    random: np.random.Generator
    max_cells: int | None
    verbose: bool

    def _network(self, candidate: Candidate, groups: int = 1, restarts: int = _RESTARTS) -> SoftN:
        """A candidate fitted to all rows. With groups the link must see the means, so "shape" gives way to "kl"."""
        (width, link, strength), room = candidate, room_for(candidate.cells)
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
        rooms = (room, room // 2, 1) if groups > 1 else (room, 1)
        network._adopt(network._fitted(self.training, rooms, network._seed()))
        return network

    def _as_member(self, network: SoftN, tails: bool) -> Density:
        used, pull = np.array([len(network.weights_)]), np.sum(network.strength, keepdims=True).reshape(1)
        return predictive(network._model.network, used, self.training.tables.weights.sum(1), pull, tails)

    def _folds(self, tails: bool) -> Folds:
        """Of shuffled rows, fewer the more each costs. With full covariances, a row with a gap costs far more."""
        schema, tables = self.training[:2]
        gappy = np.isnan(tables.numbers[0]).any(1)
        cost = len(schema.columns) + 30 * schema.observer.coupled**2 * gappy.mean()
        seen = self.random.permutation(len(gappy))[: int(np.clip(_SEARCH_NUMBERS / cost, 256, _SEARCH_ROWS))]
        seen = seen[np.argsort(gappy[seen], kind="stable")]  # so that the folds' gaps are in the same places
        backend = choose_backend(self.template.backend)
        return Folds(self.training.some(seen), min(FOLDS, len(seen)), tails, backend, self.random)

    def _trials(self, folds: Folds, links: list[str]) -> list[Trial]:
        """Widths are tried in batches, from the narrowest; past 16, only while the widest are needed."""
        weights = folds.training.tables.weights[0]
        candidates = selection.candidates(links, self.training.schema, len(weights), self.max_cells)
        trials: list[Trial] = []
        with tqdm(total=len(candidates), desc="AutoN", unit="network", disable=not self.verbose) as progress:
            for room, batch in groupby(candidates, lambda candidate: room_for(candidate.cells)):
                if room > 16 and selection.simplest_good(trials, weights, folds.count).candidate.cells <= room // 4 + 2:
                    progress.total = progress.n
                    break
                for _, same_link in groupby(sorted(batch, key=lambda each: each.link), lambda each: each.link):
                    tried = folds.run(list(same_link))
                    trials += [trial for trial in tried if np.isfinite(trial.held_out).all()]
                    progress.update(len(tried))
                if not trials:
                    raise InputError(f"No network could be fitted in {self.training.dtype}. Remove the extreme rows.")
        return trials

    def _stack(self, trials: list[Trial], weights: np.ndarray, tails: bool) -> tuple[list[Density], np.ndarray]:
        """The members of the density, and every trial's share of it."""
        shares = stacking_shares(
            np.array([trial.held_out for trial in trials]), weights, _STACKING_STEPS, _SMALLEST_SHARE
        )
        if len(weights) == self.training.rows:
            return [trials[i].fits for i in np.flatnonzero(shares)], shares
        shares[np.argsort(-shares)[_REFITTED:]] = 0  # the fold fits saw a sample only
        refits = [self._network(trials[i].candidate, restarts=1) for i in np.flatnonzero(shares)]
        return [self._as_member(network, tails) for network in refits], shares / shares.sum()

    def by_error(self, links: list[str], stack: bool, tails: bool) -> Found:
        """The networks with the least held-out error."""
        folds = self._folds(tails)
        trials, weights = self._trials(folds, links), folds.training.tables.weights[0]
        best = selection.simplest_good(trials, weights, folds.count)
        best_fold = np.argmax([best.held_out[fold :: folds.count].mean() for fold in range(folds.count)])
        groups = selection.group_count(
            self.training.schema, *trees.take((best.fits.weights, best.fits.cells), best_fold)
        )
        network = self._network(best.candidate, groups, 1 if self.training.rows < _FEW_ROWS else _RESTARTS)
        if stack:
            members, shares = self._stack(trials, weights, tails)
        else:
            members, shares = [self._as_member(network, tails)], np.array([trial is best for trial in trials], float)
        scores = [np.average(trial.held_out, weights=weights) for trial in trials]
        results = _results([trial.candidate for trial in trials], mean_test_score=scores, share=shares)
        return Found(network, selection.blend(members, list(shares[shares > 0])), results)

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
        return Found(network, network._model.density, _results(tried, mdl=lengths, share=np.eye(len(tried))[best]))
