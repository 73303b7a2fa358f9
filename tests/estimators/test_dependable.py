"""Restarts, criteria, intervals and warnings that say how far to trust a fit."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.datasets import load_iris
from sklearn.metrics import adjusted_rand_score

from mdlbench import HardN, SoftN
from mdlbench.engine.bootstrap import matched_groups
from mdlbench.errors import DataWarning


@pytest.mark.parametrize("kind", [SoftN, HardN])
def test_auto_finds_groups_that_differ_across_a_long_axis(kind):
    random, truth = np.random.default_rng(0), np.repeat([0, 1], 80)
    rows = 10 * random.normal(size=(160, 1)) + 0.3 * random.normal(size=(160, 3)) + np.outer(truth, [2, -2, 0])
    one = kind((2, 1), init="kmeans", random_state=0).fit(rows)
    assert (one.n_starts_, adjusted_rand_score(truth, one.predict(rows)) < 0.1) == (1, True)
    for seed in range(3):
        net = kind((2, 1), random_state=seed).fit(rows)
        assert adjusted_rand_score(truth, net.predict(rows)) == 1
        assert 1 < net.n_recurrences_ <= net.n_starts_


def test_a_rare_start_that_collapses_on_rounded_values_does_not_win():
    rows, species = load_iris(return_X_y=True)
    for seed in (1, 5):  # with each, one start finds the 29 flowers whose petals are 0.2 wide
        assert adjusted_rand_score(species, SoftN(random_state=seed).fit_predict(rows)) > 0.9


def test_a_large_table_gets_one_start_and_a_number_keeps_its_meaning(base):
    assert SoftN(8, random_state=0).fit(np.tile(base, (100, 1)) + np.linspace(0, 1, 30_000)[:, None]).n_starts_ == 1
    assert SoftN(n_init=3, random_state=0).fit(base).n_starts_ == 3


def test_criteria_follow_their_definitions_and_weights_repeat_rows(base):
    rows, weights = base * 0.4 + np.random.default_rng(1).normal(size=base.shape), np.arange(300) % 3
    net = SoftN(3, n_init=1, random_state=0).fit(rows)
    likelihood, entropy = net.score_samples(rows).sum(), stats.entropy(net.predict_proba(rows), axis=1).sum()
    assert net.aic(rows) == pytest.approx(2 * 17 - 2 * likelihood)
    assert net.icl(rows) == pytest.approx(17 * np.log(300) - 2 * likelihood + 2 * entropy)
    assert entropy > 1
    for criterion in (net.aic, net.bic, net.icl, net.mdl, net.entropy):
        assert criterion(rows, sample_weight=weights) == pytest.approx(criterion(rows.repeat(weights, 0)))


def test_intervals_of_clear_clusters_are_those_of_a_mean_and_a_share(base, truth):
    table = pd.DataFrame({"x": base[:, 0], "y": base[:, 1], "coin": np.arange(300) % 4 == 0})
    net = SoftN(3, family="auto", n_init=1, random_state=0).fit(table)
    found = net.bootstrap(table, n_resamples=600).assign(width=lambda each: each["high"] - each["low"])
    for cell, own in found.groupby("cluster"):
        members = table[net.predict(table) == cell].astype(float)
        np.testing.assert_allclose(own["estimate"], [1 / 3, *members.mean()], atol=1e-6)
        np.testing.assert_allclose(own["width"], 3.92 * np.array([(2 / 9 / 300) ** 0.5, *members.sem()]), rtol=0.15)


def test_a_resample_whose_labels_switched_is_matched(truth):
    links = np.eye(3)[truth].T
    np.testing.assert_array_equal(matched_groups(links[[2, 0, 1]], links), [1, 2, 0])


def test_a_cell_of_one_row_and_copies_are_named(base, truth):
    with pytest.warns(DataWarning) as caught:
        SoftN(4, init=[*truth, 3]).fit(np.vstack([base, [[60, -60]]]))
    assert any(str(each.message).startswith("Cells [3] hold one row") for each in caught)
    with pytest.warns(DataWarning, match=r"Cells \[2, 3\] are copies"):
        SoftN(4, init=np.eye(3)[truth][:, [0, 1, 2, 2]]).fit(base)
