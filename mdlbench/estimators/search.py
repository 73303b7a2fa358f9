"""AutoN's search: from a checked table to one readable network and a density."""

from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from tqdm import tqdm

from mdlbench.errors import InputError
from mdlbench.estimators import selection
from mdlbench.estimators.base import Training
from mdlbench.estimators.folds import Candidate, Folds, Predictive, Trial, predictive, room_for
from mdlbench.estimators.mixture import Mixture
from mdlbench.estimators.networks import SoftN
from mdlbench.geometry import trees
from mdlbench.network.blocks import gaps_last
from mdlbench.network.compiling import compiled

if TYPE_CHECKING:
    from mdlbench.estimators.auto import AutoN

FOLDS = 5
# The search sees at most this many rows, and fewer of a wide table. The chosen networks see all.
_SEARCH_ROWS, _SEARCH_NUMBERS = 4096, 2**20
_REFITTED, _RESTARTS = 3, 4
_FEW_ROWS = 500  # below this the last fit gets one start and a looser tolerance
_PAPERS_LINK = ("kl", (1.0, 0.0))

_predictive = compiled("family", "tails")(predictive)


class Found(NamedTuple):
    network: SoftN
    density: Mixture
    results: dict[str, np.ndarray]


def _results(candidates: list[Candidate], **measures: Any) -> dict[str, np.ndarray]:
    cells, links, strengths = zip(*candidates, strict=True)
    full, diagonal = np.transpose(strengths)
    columns = {"cells": cells, "link": links, "strength": full, "diagonal_strength": diagonal, **measures}
    return {name: np.array(column) for name, column in columns.items()}


@dataclass
class Search:
    options: "AutoN"
    training: Training
    links: list[str]
    random: np.random.Generator

    @property
    def _tails(self) -> bool:
        return bool(self.options.tails) and self.training.layout.gaussians > 0

    def _network(self, candidate: Candidate, groups: int = 1, restarts: int = _RESTARTS) -> SoftN:
        """A candidate fitted to all rows. With groups the link must see the means, so "shape" gives way to "kl"."""
        width, link, strength = candidate
        if groups > 1 and link == "shape":
            link, strength = _PAPERS_LINK
        network = SoftN(
            (width, groups, 1) if groups > 1 else (width, 1),
            family=self.options.family,
            covariance_type=self.training.layout.covariance_type,
            standardize=self.options.standardize,
            n_init=restarts,
            tol=1e-3 if len(self.training.numbers) < _FEW_ROWS else 1e-4,
            random_state=int(self.random.integers(2**31)),
            link=link,
            strength=strength if link == "shape" else strength[0],
            dtype=self.options.dtype,
        )
        for name in {"n_features_in_", "feature_names_in_"} & vars(self.options).keys():
            setattr(network, name, getattr(self.options, name))
        room = room_for(width)
        network._fit(self.training, None, (room, room // 2, 1) if groups > 1 else (room, 1))
        return network

    def _as_member(self, network: SoftN) -> Predictive:
        """A stack of one fit."""
        (weights, cells, _), rows = network._layers[0], self.training.weights.sum()
        family, strength = self.training.layout.family(), np.array(network.strength, float)
        return trees.take(_predictive(family, weights, cells, len(weights), rows, strength, self._tails), None)

    def _folds(self) -> Folds:
        """Of shuffled rows, fewer the more each costs. With full covariances, a gap costs a matrix inverse."""
        training, layout = self.training, self.training.layout
        cost = float(len(layout.columns))
        if training.missing and layout.covariance_type == "full":
            cost += 30 * layout.gaussians**2 * np.isnan(training.numbers).any(1).mean()
        count = int(np.clip(_SEARCH_NUMBERS / cost, 256, _SEARCH_ROWS))
        seen = self.random.permutation(len(training.numbers))[:count]
        seen = seen[gaps_last(training.numbers[seen])]
        some = training._replace(numbers=training.numbers[seen], weights=training.weights[seen])
        return Folds(some, min(FOLDS, len(seen)), self._tails, self.options.dtype, self.random)

    def _trials(self, folds: Folds) -> list[Trial]:
        """Widths are tried in batches, from the narrowest; past 16, only while the widest are needed."""
        weights = folds.training.weights
        candidates = selection.candidates(self.links, self.training.layout, len(weights), self.options.max_cells)
        trials: list[Trial] = []
        with tqdm(total=len(candidates), desc="AutoN", unit="network", disable=not self.options.verbose) as progress:
            for room, batch in groupby(candidates, lambda candidate: room_for(candidate.cells)):
                if room > 16 and selection.simplest_good(trials, weights, folds.count).candidate.cells <= room // 4 + 2:
                    progress.total = progress.n
                    break
                for _, same_link in groupby(sorted(batch, key=lambda each: each.link), lambda each: each.link):
                    tried = folds.run(list(same_link))
                    trials += [trial for trial in tried if np.isfinite(trial.held_out).all()]
                    progress.update(len(tried))
                if not trials:
                    raise InputError(f"No network could be fitted in {self.options.dtype}. Remove the extreme rows.")
        return trials

    def _stack(self, trials: list[Trial], weights: np.ndarray) -> tuple[list[Predictive], np.ndarray]:
        """The members of the density, and every trial's share of it."""
        shares = selection.stacking_shares(trials, weights)
        if len(weights) == len(self.training.numbers):
            return [trials[i].fits for i in np.flatnonzero(shares)], shares
        shares[np.argsort(-shares)[_REFITTED:]] = 0  # the fold fits saw a sample only
        refits = [self._network(trials[i].candidate, restarts=1) for i in np.flatnonzero(shares)]
        return list(map(self._as_member, refits)), shares / shares.sum()

    def by_held_out_error(self) -> Found:
        folds, layout, units = self._folds(), self.training.layout, self.training.units
        trials, weights = self._trials(folds), folds.training.weights
        best = selection.simplest_good(trials, weights, folds.count)
        best_fold = np.argmax([best.held_out[fold :: folds.count].mean() for fold in range(folds.count)])
        groups = selection.group_count(layout, *trees.take(best.fits, best_fold)[:2])
        network = self._network(best.candidate, groups, 1 if len(self.training.numbers) < _FEW_ROWS else _RESTARTS)
        if self.options.stack:
            members, shares = self._stack(trials, weights)
        else:
            members, shares = [self._as_member(network)], np.array([trial is best for trial in trials], float)
        density = Mixture(layout, units, *selection.blend(members, list(shares[shares > 0])))
        log_scales = ~np.isnan(folds.training.numbers) @ np.log(units.scale)
        scores = [np.average(trial.held_out - log_scales, weights=weights) for trial in trials]
        results = _results([trial.candidate for trial in trials], mean_test_score=scores, share=shares)
        return Found(network, density, results)

    def by_description_length(self) -> Found:
        """The paper's link under one top cell, widened until three widths in a row are no shorter."""
        layout, numbers, weights = self.training[:3]
        tried, networks, lengths = [], [], []
        widths = selection.widths(len(numbers), self.options.max_cells, every=True)
        for width in tqdm(widths, "AutoN", unit="network", disable=not self.options.verbose):
            tried.append(Candidate(width, *_PAPERS_LINK))
            networks.append(network := self._network(tried[-1]))
            lengths.append(network._model_length(weights.sum()) - network._mixture.log_density(numbers) @ weights)
            if len(lengths) - np.argmin(lengths) > 3:
                break
        best = int(np.argmin(lengths))
        network = networks[best]
        if (groups := selection.group_count(layout, network.weights_, network._mixture.cells)) > 1:
            network = self._network(tried[best], groups)
        return Found(network, network._mixture, _results(tried, mdl=lengths, share=np.eye(len(tried))[best]))
