"""Each short cut against the long way round."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from mdlbench import AutoN, ClusterN, SoftN
from mdlbench.data.copies import merged_copies
from mdlbench.engine.bootstrap import predicted_refits
from mdlbench.engine.fit import fit, fit_one
from mdlbench.engine.preparation import prepare_data
from mdlbench.engine.spec import Spec, Starts
from mdlbench.families.gaussian.pairs import expanded, pair_places
from mdlbench.search.clusters.tree import Tree
from mdlbench.search.clusters.voters import _completed
from mdlbench.search.held_out import HeldOut


def data_of(table, **arguments):
    return prepare_data(table, None, SoftN(**arguments).table_options(), Spec((1,)))[0]


@pytest.mark.parametrize("share", [1, 0.1])
def test_the_sums_of_wide_rows_are_their_weighted_products(share):
    random = np.random.default_rng(0)
    values, weights = random.normal(size=(1, 37, 50)), random.random((2, 3, 50))
    weights *= random.random(weights.shape) < share
    rows = np.vstack([values[0], np.ones(50)])
    sums = expanded(values, 6)[1](weights)[..., pair_places(37).of_pair]
    np.testing.assert_allclose(sums, np.einsum("fkn,in,jn->fkij", weights, rows, rows), atol=1e-12)


def test_merged_copies_are_counted_by_their_weights():
    random = np.random.default_rng(0)
    data = data_of(np.where(random.random((200, 3)) < 0.1, np.nan, random.random((200, 3)) < 0.5), family="bernoulli")
    data = data.reweighted(random.random((2, 200)))
    merged = merged_copies(data)

    def totals(data):
        return pd.DataFrame(data.weights.T).groupby(list(np.nan_to_num(data.numbers[0], nan=2).T)).sum()

    assert merged.rows == len(totals(data))
    pd.testing.assert_frame_equal(totals(merged), totals(data))


def test_each_scored_row_is_held_out_of_its_own_fold():
    scorer = HeldOut.in_folds(23, 5, has_tails=False, tried=2)
    assert not scorer.counted[np.arange(len(scorer.scored)) % 2, scorer.scored].any()
    assert scorer.counted.sum(1).tolist() == [18, 18, 23]


def test_a_fit_from_learned_strengths_ends_sooner_in_the_same_place(base, truth):
    data, spec = data_of(base), Spec((3, 1), link="conjugate", strength=None, tol=1e-6)
    starts = Starts.lone(0, np.eye(3)[truth])
    first = fit(spec, data, starts)
    again = fit(spec, data, starts._replace(strengths=first.strengths))
    assert again.outcome.iterations < first.outcome.iterations
    np.testing.assert_allclose(again.model_length(300), first.model_length(300), atol=0.05)


def test_tight_far_cells_keep_float64(base, truth):
    far = base + 1e3 * truth[:, None]
    found = [fit_one(Spec((3,)), data_of(rows), 0).mixture.cheapest_dtype() for rows in (base, far)]
    assert found == ["float32", "float64"]


def test_gaps_are_filled_by_draws_from_their_own_cell(base, truth):
    rows = base.copy()
    rows[::2, 0] = np.nan
    data = data_of(rows)
    guide = fit_one(replace(Spec((3,)), tails=True), data, 0, np.eye(3)[truth]).mixture
    (filled,) = _completed(data, guide, np.random.default_rng(0)).numbers
    np.testing.assert_array_equal(filled[~np.isnan(rows)], rows[~np.isnan(rows)])
    assert np.std(filled[::2, 0] - 8 * truth[::2]) == pytest.approx(1, abs=0.25)
    assert adjusted_rand_score(truth, ClusterN(random_state=0).fit_predict(rows)) == 1


def test_two_cells_that_are_twins_make_no_jump():
    joins, of_cells = [60.0, 4.0, 0.5], [70.0, 70.0, 5.0, 5.0]
    tree = Tree(np.array([[0, 1], [2, 4], [3, 5]]), np.array(of_cells + joins), np.ones(7), floor=0.1)
    assert tree.jumps_under(tree.root).argmax() == 0


def test_a_few_refits_predict_the_spread_of_many():
    random = np.random.default_rng(0)
    held = random.normal(size=(400, 500))
    refitted = 5 + 1.5 * held + 2 * random.normal(size=held.shape)
    refitted[3] = np.nan  # it broke down
    drawn = predicted_refits(held, refitted[:25], random)
    low, high = np.quantile(drawn - np.median(drawn, 0), [0.025, 0.975], axis=0)
    errors = refitted[25:] - 5
    assert np.mean((low < errors) & (errors < high)) == pytest.approx(0.95, abs=0.01)


def test_intervals_of_overlapping_cells_are_as_wide_as_refitting_every_resample():
    random = np.random.default_rng(0)
    rows = random.normal(size=(400, 1)) + 3 * (np.arange(400) % 2)[:, None]
    net = SoftN(2, n_init=1, tol=1e-6, random_state=0).fit(rows)

    def sizes(memberships):
        return memberships.sum(2) / memberships.sum((1, 2))[:, None]

    few, every = net.resampling(rows, None).errors(sizes, 800), net.resampling(rows, None).joint_errors(sizes, 400)
    assert every.std() > 1.2 * 0.5 / 20  # more than the share of known groups would vary
    assert few.std() == pytest.approx(every.std(), rel=0.2)


def test_a_long_table_gets_no_restarts_that_would_all_end_alike(monkeypatch):
    monkeypatch.setattr("mdlbench.search.density.long._WORK_AN_EFFORT", 2e8)  # enough for some 30 of them
    rows = np.random.default_rng(0).normal(size=(6000, 1))
    model = AutoN(max_cells=1, warp=False, random_state=0).fit(rows).model_
    assert sum(mixture.width for mixture in model.stack) <= 4
