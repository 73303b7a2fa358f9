from itertools import count

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp
from sklearn.mixture import BayesianGaussianMixture

from mdlbench.bench.contract import check_model, total_mass

ONE, TWO = "integrates to 1 in one dimension", "integrates to 1 in two dimensions"
ROWS = np.random.default_rng(0).normal(5, 2, (60, 2))


class Normal:
    def fit(self, X):
        self.mean, self.scale = X.mean(axis=0), X.std(axis=0)

    def score_samples(self, X):
        return stats.norm.logpdf(X, self.mean, self.scale).sum(axis=1)


class ForgetsTheJacobian(Normal):
    def score_samples(self, X):
        return stats.norm.logpdf((X - self.mean) / self.scale).sum(axis=1)


class IgnoresItsSeed(Normal):
    fits = count()

    def fit(self, X):
        super().fit(X + 1e-3 * next(self.fits))


class SortsItsRows(Normal):
    def fit(self, X):
        X.sort(axis=0)
        super().fit(X)


class ScoresNaN(Normal):
    def score_samples(self, X):
        return np.full(len(X), np.nan)


def failures(make_model):
    return {check.name: check.detail for check in check_model(make_model) if not check.passed}


@pytest.mark.parametrize(
    ("model_class", "expected"),
    [
        (Normal, set()),
        (ForgetsTheJacobian, {ONE, TWO}),
        (IgnoresItsSeed, {"same seed, same result"}),
        (SortsItsRows, {"input left unchanged"}),
        (ScoresNaN, {ONE, TWO, "same seed, same result"}),
    ],
)
def test_each_fault_fails_its_own_checks(model_class, expected):
    assert failures(lambda seed: model_class()).keys() == expected


@pytest.mark.parametrize("n_components", [1, 9])
def test_catches_the_raw_bayesian_mixture(n_components):
    failed = failures(lambda seed: BayesianGaussianMixture(n_components=n_components, random_state=seed))
    assert failed.keys() == {ONE, TWO}


def test_an_exception_is_a_failed_check_with_its_message():
    def make_model(seed):
        raise RuntimeError("no licence")

    assert list(failures(make_model).values()) == ["RuntimeError: no licence"] * 4


@pytest.mark.parametrize("d", [1, 2])
def test_quadrature_reaches_heavy_tails(d):
    cauchy = stats.multivariate_t(np.full(d, 5.0), df=1)
    assert total_mass(cauchy.logpdf, ROWS[:, :d]) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("d", [1, 2])
def test_quadrature_finds_spikes_on_the_rows(d):
    def log_density(X):
        return logsumexp(stats.norm.logpdf(X[:, None], ROWS[:5, :d], 1e-5).sum(axis=2), axis=1) - np.log(5)

    assert total_mass(log_density, ROWS[:, :d]) == pytest.approx(1, abs=1e-3)


def test_quadrature_follows_a_ridge_between_two_rows():
    ridge = stats.multivariate_normal(ROWS[:2].mean(axis=0), np.cov(ROWS[:2].T, ddof=0) + 1e-5 * np.eye(2))
    rest = stats.multivariate_normal([5, 5], 4)

    def log_density(X):
        return np.logaddexp(np.log(2 / 60) + ridge.logpdf(X), np.log(58 / 60) + rest.logpdf(X))

    assert total_mass(log_density, ROWS) == pytest.approx(1, abs=1e-3)
