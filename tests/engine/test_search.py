"""The one fit and the one search, without an estimator around them."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from mdlbench import SoftN
from mdlbench.data.data import Data
from mdlbench.data.schema import Schema
from mdlbench.engine.fit import fit, fit_one
from mdlbench.engine.spec import Spec, Starts
from mdlbench.search.description_length import DescriptionLength
from mdlbench.search.evidence import Evidence
from mdlbench.search.held_out import HeldOut
from mdlbench.search.search import Search, View, best_first


@pytest.fixture
def view(base):
    shuffled = np.random.default_rng(0).permutation(base)
    return View(Data.of(Schema.of_measurements("xy", "full"), shuffled[None]), Spec((1,), blur=0.0))


def test_fit_changes_nothing_and_an_estimator_only_wraps_it(view):
    network, numbers = SoftN((3, 1), random_state=4), view.data.numbers
    for array in (numbers, view.data.weights):
        array.flags.writeable = False
    scores = [fit(network.to_spec(), view.data, Starts.lone(4)).log_density(numbers[0]) for _ in range(2)]
    np.testing.assert_array_equal(*scores)
    np.testing.assert_allclose(network.fit(numbers[0]).score_samples(numbers[0]), scores[0])


def test_each_spec_of_a_batch_is_fitted_as_it_would_be_alone(view):
    specs = [Spec((cells, 1), strength=(strength, 0), padded_layers=(4, 1)) for cells, strength in ((2, 0.5), (3, 20))]
    together = fit(specs, view.data, Starts(np.array([5, 6]))).mixture.log_density(view.data.numbers)
    for spec, seed, scores in zip(specs, (5, 6), together, strict=True):
        np.testing.assert_allclose(fit_one(spec, view.data, seed).log_density(view.data.numbers[0]), scores)


def test_specs_that_cannot_share_a_batch_are_refused_by_fit_and_kept_apart_by_a_search(view):
    candidates = [view.candidate(3, padded_width=4, tails=tails) for tails in (False, True)]
    with pytest.raises(ValueError, match="may differ only"):
        fit([candidate.spec for candidate in candidates], view.data, Starts(np.array([5, 6])))
    trials = Search(HeldOut.in_folds(300, 2, True), np.random.default_rng(0)).fit_and_score(candidates)
    assert [trial.fits.gaussian_cells().dof is not None for trial in trials] == [False, True]


@pytest.mark.parametrize("folds", [1, 7])
def test_a_held_out_row_is_scored_by_the_gaussian_of_the_other_rows(view, folds):
    rows, (numbers,) = np.arange(300), view.data.numbers
    scorer = HeldOut.in_folds(300, folds, False) if folds > 1 else HeldOut.in_one_split(rows[50:], rows[:50], False)
    (trial,) = Search(scorer, np.random.default_rng(0)).fit_and_score([view.candidate(1, padded_width=1)])
    for fold in range(folds):
        held_out = scorer.scored[fold::folds]
        others = np.delete(numbers, held_out, 0)
        expected = stats.multivariate_normal(others.mean(0), np.cov(others.T, bias=True)).logpdf(numbers[held_out])
        np.testing.assert_allclose(trial.row_scores[fold::folds], expected, rtol=1e-7)


@pytest.mark.parametrize("scorer", ["held out", "evidence", "description length"])
def test_widening_stops_one_rung_past_the_true_width_under_every_scorer(view, scorer):
    view = View(view.data, replace(view.spec, layers=(1, 1), link="shape", strength=(0, 1), blur=None))
    scorers = {
        "held out": HeldOut.in_folds(300, 5, False),
        "evidence": Evidence(),
        "description length": DescriptionLength(),
    }
    search = Search(scorers[scorer], np.random.default_rng(0))
    rungs = ([view.candidate(cells, padded_width=cells)] for cells in (1, 3, 12, 24))
    search.widen(rungs, lambda last, rung: best_first(search.trials)[0] in search.latest)
    assert [trial.cells for trial in search.trials] == [1, 3, 12]
