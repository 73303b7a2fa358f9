"""The shipped measures against closed forms."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from mdlbench.bench.imputation import coverage, imputation_error, peer_error
from mdlbench.bench.measures import nmi
from mdlbench.bench.outliers import labelled_auc, planted_auc
from mdlbench.datasets.sample import Sample

LAW = stats.multivariate_normal([0, 0], [[1, 8], [8, 100]])  # a correlation of 0.8
ROWS = LAW.rvs(4000, random_state=0)
TRAIN, TEST, SAMPLE = ROWS[:2000], ROWS[2000:], Sample(ROWS, ("a", "b"))


class Truth:
    def score_samples(self, X):
        return LAW.logpdf(X)

    def predict(self, X):
        return np.where(X[:, 0] > 0, "right", "left")


class Imputer(Truth):
    def impute(self, X):
        return np.where(np.isnan(X), X[:, ::-1] * [0.08, 8], X)


def test_imputation_by_quadrature_finds_the_conditional_mean():
    found, exact = (imputation_error(model, TRAIN, TEST, SAMPLE, 0, rows=1000) for model in (Truth(), Imputer()))
    assert found == pytest.approx(exact, rel=1e-6)
    assert found == pytest.approx(np.sqrt(1 - 0.8**2), abs=0.03)


def test_the_iterative_peer_finds_the_regression_and_true_draws_cover():
    class Drawer:
        def impute(self, X, draws):
            noise = np.random.default_rng(0).normal(size=(draws, *X.shape)) * [0.6, 6]
            return Imputer().impute(X) + noise * np.isnan(X)

    exact = imputation_error(Imputer(), TRAIN, TEST, SAMPLE, 0)
    assert peer_error(None, TRAIN, TEST, SAMPLE, 0, "IterativeImputer") == pytest.approx(exact, abs=0.01)
    assert exact < peer_error(None, TRAIN, TEST, SAMPLE, 0, "KNNImputer") < 1.25 * exact
    assert coverage(Drawer(), TRAIN, TEST, SAMPLE, 0, rows=2000) == pytest.approx(0.89, abs=0.02)
    assert coverage(Imputer(), TRAIN, TEST, SAMPLE, 0) is None


def test_a_wrong_category_counts_as_1():
    class Commonest:
        def score_samples(self, X):
            return np.log(np.where(X["kind"] == "a", 0.75, 0.25))

    rows = pd.DataFrame({"kind": pd.Categorical(list("aaab") * 10)})
    sample = Sample(rows, ("kind",), families={"kind": "categorical"})
    assert imputation_error(Commonest(), rows[:20], rows[20:], sample, 0) == pytest.approx(np.sqrt(0.25))


def test_the_auc_is_the_chance_that_an_outlier_scores_lower():
    planted = np.random.default_rng(1).uniform(TRAIN.min(0), TRAIN.max(0), (2000, 2))
    chance = (LAW.logpdf(planted)[:, None] < LAW.logpdf(TEST)).mean()
    assert planted_auc(Truth(), TRAIN, TEST, SAMPLE, 0) == pytest.approx(chance, abs=0.015)

    labels = (ROWS[:, 0] > 1).astype(int)
    sample, scores, rare = (
        Sample(ROWS, ("a", "b"), labels, classes=("usual", "odd")),
        LAW.logpdf(TEST),
        labels[2000:] == 1,
    )
    chance = (scores[rare, None] < scores[~rare]).mean()
    assert labelled_auc(Truth(), TRAIN, TEST, labels[2000:], sample) == pytest.approx(chance)
    assert labelled_auc(Truth(), TRAIN, TEST, labels[2000:], sample, "usual") == pytest.approx(1 - chance)


def test_nmi_leaves_out_rows_without_a_class():
    labels = np.where(np.arange(2000) % 5, TEST[:, 1] > 0, -1)
    counts = pd.crosstab(labels, TEST[:, 0] > 0).drop(-1).to_numpy()
    margins = stats.entropy(counts.sum(0)) + stats.entropy(counts.sum(1))
    assert nmi(Truth(), TRAIN, TEST, labels) == pytest.approx(2 - 2 * stats.entropy(counts.ravel()) / margins)
