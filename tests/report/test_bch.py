"""Outcomes by the BCH correction, against StepMix and against the truth."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

from mdlbench import SoftN
from mdlbench.engine.misclassification import misclassification_doubts
from mdlbench.report.bch import OutcomeSums, compare_outcomes


def overlapping(rows, seed):
    """Two groups whose means are two standard deviations apart, their true memberships, and an outcome of 0 or 2."""
    random = np.random.default_rng(seed)
    group = random.integers(2, size=rows)
    x = 2 * group - 1 + random.normal(size=rows)
    outcomes = pd.DataFrame({"spend": 2 * group + random.normal(size=rows)})
    return x[:, None], np.column_stack([expit(-2 * x), expit(2 * x)]), outcomes


def compared(outcomes, memberships):
    return compare_outcomes(OutcomeSums.of(outcomes, memberships, np.ones(len(outcomes))))


def test_the_estimates_are_stepmixs():
    stepmix = pytest.importorskip("stepmix.stepmix")
    rows, _, outcomes = overlapping(800, 0)
    options = {"n_steps": 3, "correction": "BCH", "assignment": "modal", "progress_bar": 0, "random_state": 0}
    theirs = stepmix.StepMix(2, measurement="gaussian_unit", structural="gaussian_unit", **options).fit(rows, outcomes)
    ours = compared(outcomes, theirs.predict_proba(rows))
    np.testing.assert_allclose(ours["estimate"], theirs.get_parameters()["structural"]["means"][:, 0], atol=1e-6)


def test_intervals_hold_the_truth_that_plain_means_miss():
    tables = [overlapping(500, seed)[1:] for seed in range(100)]
    found = pd.concat([compared(outcomes, memberships) for memberships, outcomes in tables])
    assert 0.91 < (2 * found["cluster"]).between(found["low"], found["high"]).mean() < 0.99
    memberships, outcomes = overlapping(5000, 0)[1:]
    assert outcomes["spend"][memberships[:, 1] > 0.5].mean() < 1.75


def test_a_boundary_in_the_wrong_place_is_corrected_and_widens_the_intervals():
    rows, _, outcomes = overlapping(1500, 0)
    model = SoftN.from_parameters([0.5, 0.5], [[-1.2], [1.2]], [0.5, 0.5])  # too sure of each row
    sums = OutcomeSums.of(outcomes, model.predict_proba(rows), np.ones(1500))
    doubts = misclassification_doubts(model.set_params(random_state=0).resampling(rows, None))
    trusting, doubting = compare_outcomes(sums), compare_outcomes(sums, doubts)
    assert not (2 * trusting["cluster"]).between(trusting["low"], trusting["high"]).any()
    assert (2 * doubting["cluster"]).between(doubting["low"], doubting["high"]).all()


def test_pieces_add_up_and_sure_memberships_give_plain_shares():
    outcomes = pd.DataFrame({"left": ["yes", "no", None, "no", "no", "maybe"]})
    memberships, weights = np.eye(3)[[0, 0, 0, 2, 2, 2]], np.array([3.0, 1, 1, 1, 1, 2])
    first, second = (
        OutcomeSums.of(outcomes[rows], memberships[rows], weights[rows]) for rows in (np.s_[:3], np.s_[3:])
    )
    found = compare_outcomes(first.then(second)).set_index(["level", "cluster"])
    assert found["estimate"].unstack().to_numpy() == pytest.approx(np.array([[0, 0.5], [0.25, 0.5], [0.75, 0]]))
    assert (found["low"] < found["high"]).all()


def test_one_value_gives_no_interval_and_no_test():
    found = compared(pd.DataFrame({"spend": np.append(np.arange(20.0), 50)}), np.eye(2)[[0] * 20 + [1]])
    interval = stats.ttest_1samp(np.arange(20.0), 0).confidence_interval()
    np.testing.assert_allclose(found[["low", "high"]], [interval, [np.nan, np.nan]])
    assert found["p_value"].isna().all()
