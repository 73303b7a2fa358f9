"""The fit loop, through the estimators, against plain NumPy and scikit-learn."""

from itertools import pairwise

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp
from sklearn.mixture import GaussianMixture

from mdlbench import HardN, SoftN
from mdlbench.bench.studies.consistency import distances
from mdlbench.datasets.synthetic import blobs

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
ROWS = blobs(120, 0).values
PLAIN = {"standardize": False, "blur": 0.01, "init": "kmeans", "random_state": 0}


def kl(first, second):
    (mean, covariance), (other_mean, other_covariance) = first, second
    precision, gap = np.linalg.inv(other_covariance), mean - other_mean
    ratio = precision @ covariance
    return (np.trace(ratio) + gap @ precision @ gap - len(mean) - np.linalg.slogdet(ratio)[1]) / 2


LINK_COSTS = {"kl": kl, "reverse": lambda a, b: kl(b, a), "symmetric": lambda a, b: (kl(a, b) + kl(b, a)) / 2}


def cells_of(layer):
    return list(zip(layer.cells.means, layer.cells.covariances, strict=True))


def plain_cost(net, parents, cells=None):
    """The stated cost, each child keeping its best `parents` links."""
    cells = cells or [cells_of(layer) for layer in net.layers_]
    ground = [
        stats.multivariate_normal(*cell).logpdf(ROWS) - net.blur * np.trace(np.linalg.inv(cell[1])) / 2
        for cell in cells[0]
    ]
    scores = [np.array(ground)]
    for below, above in pairwise(cells):
        scores.append(-net.strength * np.array([[LINK_COSTS[net.link](a, b) for a in below] for b in above]))
    joint = [np.log(layer.weights)[:, None] + score for layer, score in zip(net.layers_, scores, strict=True)]
    return sum(-logsumexp(np.sort(score, 0)[::-1][:parents], 0).sum() for score in joint) / len(ROWS)


@pytest.mark.parametrize(
    ("net", "parents"),
    [
        (SoftN((6, 3, 1)), None),
        (HardN((6, 3, 1), upper_weights="learned"), 1),
        (SoftN((6, 3, 1), link="reverse", strength=2.5, max_parents=2), 2),
        (SoftN((6, 3, 1), link="symmetric", strength=0.5), None),
    ],
    ids=["soft", "hard", "reverse-sparse", "symmetric"],
)
def test_the_stated_cost_never_rises_and_ends_at_a_minimum(net, parents):
    net.set_params(**PLAIN, tol=1e-13, max_iter=1000).fit(ROWS)
    assert np.diff(net.cost_history_).max() < 1e-12
    cost = plain_cost(net, parents)
    assert net.cost_history_[-1] == pytest.approx(cost, abs=1e-9)
    assert cost >= plain_cost(net, None) - 1e-12
    for layer in net.layers_[:-1]:
        np.testing.assert_allclose(layer.links.sum(1), 1)
        assert np.count_nonzero(layer.links, 1).max() <= (parents or 3)
    random = np.random.default_rng(0)
    for depth in range(3):
        for step in (1e-3, -1e-3):
            cells = [cells_of(layer) for layer in net.layers_]
            cells[depth] = [(mean + step * random.normal(size=2), cov * (1 + step)) for mean, cov in cells[depth]]
            assert plain_cost(net, parents, cells) > cost


def test_the_solvers_agree():
    options = {**PLAIN, "tol": 1e-12, "max_iter": 1000}
    exact, descent = (SoftN((3, 1), solver=solver, **options).fit(ROWS) for solver in ("exact", "natural_gradient"))
    assert np.diff(descent.cost_history_).max() < 1e-12
    np.testing.assert_allclose(descent.means_, exact.means_, atol=1e-4)
    np.testing.assert_allclose(descent.covariances_, exact.covariances_, atol=1e-3)


def test_the_shape_link_reaches_its_closed_form():
    rows = ROWS / ROWS.std(0)
    net = SoftN((3, 1), link="shape", strength=(4, 2), blur=0, tol=1e-14, max_iter=1000, random_state=0).fit(rows)
    assert np.diff(net.cost_history_).max() < 1e-12
    precision = np.linalg.inv(net.covariances_).mean(0)
    pull = 4 * np.linalg.inv(precision) + 2 * np.diag(1 / np.diag(precision))
    root = np.diag(stats.median_abs_deviation(rows) ** 2)
    for links, mean, covariance in zip(net.predict_proba(rows).T, net.means_, net.covariances_, strict=True):
        np.testing.assert_allclose(mean, np.average(rows, 0, links), atol=1e-6)
        scatter = (rows - mean).T * links @ (rows - mean)
        np.testing.assert_allclose(covariance, (scatter + pull + 0.01 * root) / (links.sum() + 6.01), atol=1e-6)


def test_a_deep_shape_link_with_missing_values_never_raises_its_cost():
    rows = np.where(np.random.default_rng(0).random(ROWS.shape) < 0.2, np.nan, ROWS)
    net = SoftN((5, 2, 1), link="shape", strength=(3, 1), **PLAIN, tol=0, max_iter=60).fit(rows)
    assert net.n_iter_ == 60
    assert np.diff(net.cost_history_).max() < 1e-12


def test_dropout_perturbs_the_start_and_then_ends():
    plain, dropped = (SoftN((3, 1), dropout=rate, **PLAIN).fit(ROWS) for rate in (0, 0.4))
    assert dropped.cost_history_[1] > plain.cost_history_[1] + 0.01
    assert dropped.converged_
    assert dropped.n_iter_ > 20
    assert np.diff(dropped.cost_history_[20:]).max(initial=0) < 1e-12


@pytest.mark.parametrize("covariance_type", ["full", "diag", "spherical"])
def test_soft1_without_blur_is_scikit_learns_em(covariance_type):
    rows = blobs(9000, 1).values  # more than one block
    links = np.random.default_rng(0).dirichlet([0.3] * 4, len(rows))
    means = links.T @ rows / links.sum(0)[:, None]
    full = np.array([np.cov(rows.T, aweights=weights, bias=True) for weights in links.T])
    variances = np.diagonal(full, 0, 1, 2)
    precisions = {"full": np.linalg.inv(full), "diag": 1 / variances, "spherical": 1 / variances.mean(1)}
    shared = {"covariance_type": covariance_type, "max_iter": 25, "tol": 0}
    start = {
        "weights_init": links.mean(0),
        "means_init": means,
        "precisions_init": precisions[covariance_type],
    }
    gmm = GaussianMixture(4, reg_covar=0, **start, **shared).fit(rows)
    net = SoftN((4,), blur=0, init=links, **shared).fit(rows)
    for name in ("weights_", "means_", "covariances_"):
        np.testing.assert_allclose(getattr(net, name), getattr(gmm, name), rtol=1e-7)
    np.testing.assert_allclose(net.score_samples(rows), gmm.score_samples(rows), rtol=1e-8)
    np.testing.assert_allclose(net.predict_proba(rows), gmm.predict_proba(rows), atol=1e-7)
    assert net.bic(rows) == pytest.approx(gmm.bic(rows))


def test_the_global_start_has_equal_weights_and_the_covariance_of_all_rows():
    rng = np.random.default_rng(0)
    groups = [rng.normal(size=(count, 2)) + centre for count, centre in ((30, [0, 0]), (90, [12, 5]))]
    rows, shared = np.concatenate(groups), {"max_iter": 1, "tol": 0}
    start = {
        "weights_init": [0.5, 0.5],
        "means_init": [group.mean(0) for group in groups],
        "precisions_init": [np.linalg.inv(np.cov(rows.T, bias=True))] * 2,
    }
    gmm = GaussianMixture(2, reg_covar=0, **start, **shared).fit(rows)
    net = SoftN((2,), blur=0, standardize=False, init="global", random_state=0, **shared).fit(rows)
    np.testing.assert_allclose(net.score_samples(rows), gmm.score_samples(rows), rtol=1e-8)


def test_mdl_follows_its_formula():
    net = SoftN((6, 3, 1), **PLAIN).fit(ROWS)
    net.blur = 0
    expected = plain_cost(net, None) * 120 + 5 / 2 * (6 * np.log(120) + 3 * np.log(6) + np.log(3))
    assert net.mdl(ROWS) == pytest.approx(expected)


def test_consistency_theorem_with_restarts_and_a_sampled_start():
    net = SoftN((9, 3, 1), **PLAIN, n_init=6)
    few, many = (distances(net, rows, [0]) for rows in (300, 30_000))
    assert many["divergence"] < min(few["divergence"] / 20, 0.003)
    assert many["mean_distance"] < min(few["mean_distance"] / 4, 0.1)
