"""AutoN: a network that chooses its own shape, links and strengths from the training rows."""

from collections.abc import Sequence
from itertools import groupby
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted
from tqdm import tqdm

from mdlbench.errors import InputError, check_choice, check_number
from mdlbench.estimators import selection
from mdlbench.estimators.base import MixtureEstimator, Training
from mdlbench.estimators.encoding import GAUSSIANS, Layout
from mdlbench.estimators.folds import Candidate, Folds, Predictive, Trial, predictive, room_for
from mdlbench.estimators.mixture import Mixture
from mdlbench.estimators.networks import SoftN
from mdlbench.geometry import trees
from mdlbench.network.blocks import gaps_last
from mdlbench.network.compiling import compiled
from mdlbench.network.iteration import LINKS

_FOLDS = 5
_WIDEST_FULL = 64
# The search sees at most this many rows, and fewer of a wide table. The chosen networks see all.
_SEARCH_ROWS, _SEARCH_NUMBERS = 4096, 2**20
_REFITTED, _RESTARTS = 3, 4
_FEW_ROWS = 500  # below this the last fit gets one start and a looser tolerance
_FROM_NETWORK = (
    "weights_",
    "means_",
    "covariances_",
    "probabilities_",
    "families_",
    "layers_",
    "cost_history_",
    "n_iter_",
    "converged_",
    "empty_cells_",
    "collapsed_cells_",
)

_predictive = compiled("family", "tails")(predictive)


class AutoN(MixtureEstimator):
    """A density and a clustering with nothing to tune.

    The density (`score_samples`, `sample`, `impute`) is a stack of cross-validated networks. The
    clustering (`predict`, `layers_`, `means_` and the other fitted attributes of `SoftN`) is that of
    `best_estimator_`, one readable network. docs/auton.md states the rules.

    Parameters
    ----------
    family, standardize, random_state, dtype : as for `SoftN`.
    covariance_type : as for `SoftN`, or "auto": full up to 64 Gaussian columns, and diagonal beyond.
    criterion : "cv", or "mdl" to fit one network whose first width minimises the description length.
    max_cells : the widest first layer to try. By default that grows with the rows, up to 64.
    links : the links to try. "auto" is "shape" if a column is Gaussian, and "reverse" if none is.
    stack : whether the density is the stack, or `best_estimator_` alone.
    tails : whether the density's cells have Student-t tails, to allow for the error of their estimates.
    verbose : show progress.

    Attributes
    ----------
    best_estimator_ : a fitted `SoftN`.
    best_params_ : its `layers`, `link` and `strength`.
    cv_results_ : a dict of arrays with an entry for each candidate, ready for `pandas.DataFrame`.
    """

    weights_: np.ndarray
    layers_: list

    def __init__(
        self,
        *,
        family: Any = "gaussian",
        covariance_type: str = "auto",
        criterion: str = "cv",
        max_cells: int | None = None,
        links: str | Sequence[str] = "auto",
        stack: bool = True,
        tails: bool = True,
        standardize: bool = True,
        random_state: Any = None,
        verbose: bool = False,
        dtype: str = "float64",
    ) -> None:
        self.family = family
        self.covariance_type = covariance_type
        self.criterion = criterion
        self.max_cells = max_cells
        self.links = links
        self.stack = stack
        self.tails = tails
        self.standardize = standardize
        self.random_state = random_state
        self.verbose = verbose
        self.dtype = dtype

    def _check_settings(self) -> None:
        self._check_shared_settings(("auto", *GAUSSIANS))
        check_choice("criterion", self.criterion, ("cv", "mdl"))
        for name in ("stack", "tails"):
            check_choice(name, getattr(self, name), (True, False))
        if self.max_cells is not None:
            check_number("max_cells", self.max_cells, 1, kind=Integral)

    def _layout(self, table: Any, covariance_type: str) -> Layout:
        layout = super()._layout(table, "full" if covariance_type == "auto" else covariance_type)
        return (
            Layout(layout.columns, "diag") if covariance_type == "auto" and layout.gaussians > _WIDEST_FULL else layout
        )

    def _links(self, layout: Layout) -> list[str]:
        if self.links == "auto":
            return ["shape" if layout.gaussians else "reverse"]
        links = [self.links] if isinstance(self.links, str) else list(self.links)
        for link in links or [""]:
            check_choice("Each of links", link, LINKS)
        if "shape" in links and not layout.gaussians:
            raise InputError('The "shape" link ties covariances, and no column is Gaussian. Use links="auto".')
        return links

    def fit(self, X: Any, y: None = None, sample_weight: Any = None) -> Self:
        """Fit to `(rows, columns)` data, where NaN is missing. `sample_weight` counts each row."""
        self._check_settings()
        training = self._training(X, sample_weight, 1, 16 * _FOLDS, self.covariance_type)
        if len(training.numbers) < 2:
            raise InputError("AutoN needs at least 2 rows of positive weight, to hold one out.")
        random = np.random.default_rng(self._seed())
        search = self._by_description_length if self.criterion == "mdl" else self._by_held_out_error
        self._adopt(*search(training, random))
        self.best_estimator_._warn(training)
        return self

    def _adopt(self, network: SoftN, density: Mixture, results: dict[str, np.ndarray]) -> None:
        self.best_estimator_, self._mixture, self.cv_results_ = network, density, results
        self.best_params_ = {name: getattr(network, name) for name in ("layers", "link", "strength")}
        for name in _FROM_NETWORK:
            setattr(self, name, getattr(network, name))

    def _network(
        self,
        training: Training,
        candidate: Candidate,
        groups: int,
        restarts: int,
        random: np.random.Generator,
    ) -> SoftN:
        """A candidate fitted to all rows. With groups the link must see the means, so "shape" gives way to "kl"."""
        width, link, strength = candidate
        if groups > 1 and link == "shape":
            link, strength = "kl", (1.0, 0.0)
        network = SoftN(
            (width, groups, 1) if groups > 1 else (width, 1),
            family=self.family,
            covariance_type=training.layout.covariance_type,
            standardize=self.standardize,
            n_init=restarts,
            tol=1e-3 if len(training.numbers) < _FEW_ROWS else 1e-4,
            random_state=int(random.integers(2**31)),
            link=link,
            strength=strength if link == "shape" else strength[0],
            dtype=self.dtype,
        )
        network.__dict__.update(
            {name: vars(self)[name] for name in ("n_features_in_", "feature_names_in_") if name in vars(self)}
        )
        room = room_for(width)
        network._fit(training, None, (room, room // 2, 1) if groups > 1 else (room, 1))
        return network

    def _search(self, training: Training, random: np.random.Generator) -> tuple[list[Trial], Folds]:
        """Widths are tried in batches, from the narrowest, for as long as the last batch holds the best."""
        seen = _search_rows(training, random)
        some = training._replace(numbers=training.numbers[seen], weights=training.weights[seen])
        folds = Folds(some, min(_FOLDS, len(seen)), self.tails and training.layout.gaussians > 0, self.dtype, random)
        candidates = selection.candidates(self._links(training.layout), training.layout, len(seen), self.max_cells)
        trials: list[Trial] = []
        with tqdm(total=len(candidates), desc="AutoN", unit="network", disable=not self.verbose) as progress:
            for room, batch in groupby(candidates, lambda candidate: room_for(candidate.cells)):
                if (
                    room > 16
                    and max(trials, key=lambda trial: trial.held_out @ some.weights).candidate.cells <= room // 3 + 2
                ):
                    progress.total = progress.n
                    break
                for _, same_link in groupby(sorted(batch, key=lambda each: each.link), lambda each: each.link):
                    tried = folds.run(list(same_link))
                    trials += [trial for trial in tried if np.isfinite(trial.held_out).all()]
                    progress.update(len(tried))
        if not trials:
            raise InputError(f"No network could be fitted in {self.dtype}. Remove extreme rows or constant columns.")
        return trials, folds

    def _by_held_out_error(self, training: Training, random: np.random.Generator) -> tuple[SoftN, Mixture, dict]:
        trials, folds = self._search(training, random)
        layout, weights, total = training.layout, folds.training.weights, len(training.numbers)
        best = selection.simplest_good(trials, weights, folds.count)
        fold_scores = [best.held_out[fold :: folds.count].mean() for fold in range(folds.count)]
        groups = selection.group_count(layout, *trees.take(best.fits, np.argmax(fold_scores))[:2])
        network = self._network(training, best.candidate, groups, 1 if total < _FEW_ROWS else _RESTARTS, random)

        shares = (
            selection.stacking_shares(trials, weights) if self.stack else np.array([t is best for t in trials], float)
        )
        if not self.stack:
            members = [self._alone(network, training, folds.tails)]
        elif total > len(weights):  # the fold fits saw a sample only
            shares[np.argsort(-shares)[_REFITTED:]] = 0
            shares /= shares.sum()
            refits = [self._network(training, trials[i].candidate, 1, 1, random) for i in np.flatnonzero(shares)]
            members = [self._alone(refit, training, folds.tails) for refit in refits]
        else:
            members = [trials[i].fits for i in np.flatnonzero(shares)]
        density = Mixture(layout, training.units, *selection.blend(members, list(shares[shares > 0])))

        log_scales = ~np.isnan(folds.training.numbers) @ np.log(training.units.scale)
        scores = [np.average(trial.held_out - log_scales, weights=weights) for trial in trials]
        return (
            network,
            density,
            _results([trial.candidate for trial in trials], mean_test_score=scores, share=shares),
        )

    def _alone(self, network: SoftN, training: Training, tails: bool) -> Predictive:
        first, strength = network._layers[0], np.array(network.strength, float)
        found = _predictive(
            training.layout.family(),
            first.weights,
            first.cells,
            len(first.weights),
            training.weights.sum(),
            strength,
            tails,
        )
        return trees.take(found, None)

    def _by_description_length(self, training: Training, random: np.random.Generator) -> tuple[SoftN, Mixture, dict]:
        """The paper's link under one top cell, widened until three widths in a row are no shorter."""
        networks: list[SoftN] = []
        lengths: list[float] = []
        widths = selection.widths(max(len(training.numbers), 2), self.max_cells)
        for width in tqdm(widths, "AutoN", unit="network", disable=not self.verbose):
            networks.append(self._network(training, Candidate(width, "kl", (1.0, 0.0)), 1, _RESTARTS, random))
            likelihood = networks[-1]._mixture.log_density(training.numbers) @ training.weights
            lengths.append(networks[-1]._model_length(training.weights.sum()) - likelihood)
            if len(lengths) - np.argmin(lengths) > 3:
                break
        tried = [Candidate(width, "kl", (1.0, 0.0)) for width in widths[: len(lengths)]]
        best = int(np.argmin(lengths))
        network = networks[best]
        if (groups := selection.group_count(training.layout, network.weights_, network._mixture.cells)) > 1:
            network = self._network(training, tried[best], groups, _RESTARTS, random)
        return network, network._mixture, _results(tried, mdl=lengths, share=np.eye(len(tried))[best])

    def predict(self, X: Any, layer: int = 1) -> np.ndarray:
        """Each row's cell in a layer of `best_estimator_`."""
        check_is_fitted(self)
        return self.best_estimator_.predict(X, layer)

    def predict_proba(self, X: Any, layer: int = 1) -> np.ndarray:
        check_is_fitted(self)
        return self.best_estimator_.predict_proba(X, layer)

    def bic(self, X: Any) -> float:
        check_is_fitted(self)
        return self.best_estimator_.bic(X)

    def mdl(self, X: Any) -> float:
        check_is_fitted(self)
        return self.best_estimator_.mdl(X)

    def _sampled_cells(self, numbers: np.ndarray, drawn_from: np.ndarray) -> np.ndarray:
        return self.best_estimator_._mixture.likeliest_cell(numbers)


def _search_rows(training: Training, random: np.random.Generator) -> np.ndarray:
    """Shuffled rows, fewer the more each costs. One with a gap costs a matrix inverse if covariances are full."""
    (total, columns), layout = training.numbers.shape, training.layout
    cost = float(columns)
    if training.missing and layout.covariance_type == "full":
        cost += 30 * layout.gaussians**2 * np.isnan(training.numbers).any(1).mean()
    seen = random.permutation(total)[: int(np.clip(_SEARCH_NUMBERS / cost, 256, _SEARCH_ROWS))]
    return seen[gaps_last(training.numbers[seen])]


def _results(candidates: list[Candidate], **measures: Any) -> dict[str, np.ndarray]:
    cells, links, strengths = zip(*candidates, strict=True)
    full, diagonal = np.transpose(strengths)
    columns = {"cells": cells, "link": links, "strength": full, "diagonal_strength": diagonal, **measures}
    return {name: np.array(column) for name, column in columns.items()}
