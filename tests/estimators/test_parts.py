"""Tails, factors, warps, bounds and spikes, against SciPy and quadrature."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import logsumexp
from sklearn.decomposition import FactorAnalysis

from mdlbench import AutoN, SoftN, load
from mdlbench.data.joint_warps import learn_joint_warps
from mdlbench.data.rounding import dequantize_column
from mdlbench.errors import InputError
from mdlbench.search.density.views import DENSITY_SPREAD

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
ONCE = {"n_init": 1, "random_state": 0}


def with_gaps(rows, share=0.2):
    return np.where(np.random.default_rng(1).random(rows.shape) < share, np.nan, rows)


def covariances(model):
    if model.loadings_ is None:
        return model.covariances_
    shared = model.loadings_.mT @ model.loadings_
    return np.where(np.eye(shared.shape[1]), model.covariances_[:, None], shared)


def by_scipy(model, row):
    """The row's log-density, and its gaps' means."""
    seen, joint, means = ~np.isnan(row), [], []
    for weight, mean, whole in zip(model.weights_, model.means_, covariances(model), strict=True):
        own = whole[seen][:, seen]
        joint.append(np.log(weight) + stats.multivariate_t(mean[seen], own, model.dof_ or np.inf).logpdf(row[seen]))
        means.append(mean + whole[:, seen] @ np.linalg.solve(own, row[seen] - mean[seen]))
    return logsumexp(joint), np.exp(joint - logsumexp(joint)) @ np.array(means)


@pytest.fixture(scope="module")
def factored():
    random = np.random.default_rng(0)
    return random.normal(size=(600, 2)) @ random.normal(size=(2, 7)) + random.normal(size=(600, 7)) * 0.5


@pytest.mark.parametrize("gaps", [0, 0.1])
def test_fitted_tails_recover_a_student_t(gaps):
    truth = stats.multivariate_t([1, -2], [[2, 1], [1, 3]], 4)
    model = SoftN(1, tails=True, blur=0, tol=1e-7, **ONCE).fit(with_gaps(truth.rvs(4000, 0), gaps))
    assert model.dof_ == pytest.approx(4, abs=0.5)
    np.testing.assert_allclose(model.covariances_[0], truth.shape, atol=0.2)


def test_tails_reach_scipys_maximum_and_leave_gaussians_alone():
    values = stats.t(5, 2, 3).rvs((500, 1), 0)
    model = SoftN(1, tails=True, blur=0, tol=1e-12, max_iter=999, **ONCE).fit(values)
    found = model.dof_, model.means_[0, 0], model.covariances_[0, 0, 0] ** 0.5
    np.testing.assert_allclose(found, stats.t.fit(values), rtol=1e-3)
    assert model.bic(values) == pytest.approx(3 * np.log(500) - 2 * stats.t(*found).logpdf(values).sum())
    assert SoftN(1, tails=True, **ONCE).fit(stats.norm.rvs(size=(2000, 4), random_state=0)).dof_ > 25


def test_factors_reach_scikit_learns_maximum(factored):
    model = SoftN(1, covariance_type="factor", n_factors=2, blur=0, tol=1e-10, max_iter=999, **ONCE).fit(factored)
    peer = FactorAnalysis(2, tol=1e-9, svd_method="lapack", max_iter=9999).fit(factored)
    np.testing.assert_allclose(covariances(model)[0], peer.get_covariance(), atol=1e-3)
    np.testing.assert_allclose(np.cov(model.sample(20_000, random_state=0)[0].T), peer.get_covariance(), atol=0.12)


@pytest.mark.parametrize(
    ("kind", "tails", "gaps"), [("factor", False, 0), ("factor", True, 0), ("factor", True, 0.3), ("full", True, 0.3)]
)
def test_costs_fall_and_marginals_and_imputations_are_scipys(factored, kind, tails, gaps, tmp_path):
    rows = factored + 4 * (np.arange(600) % 2)[:, None]
    model = SoftN((2, 1), covariance_type=kind, n_factors=2, tails=tails, link="shape", **ONCE)
    assert np.diff(model.fit(with_gaps(rows, gaps)).cost_history_).max() < 1e-9
    model.save(tmp_path / "model.npz")
    scores, means = zip(*(by_scipy(model, row) for row in with_gaps(rows[:12])), strict=True)
    for each in (model, load(tmp_path / "model.npz")):
        np.testing.assert_allclose(each.score_samples(with_gaps(rows[:12])), scores)
        np.testing.assert_allclose(each.impute(with_gaps(rows[:12])), means, atol=1e-9)


@pytest.mark.parametrize("kind", ["full", "factor"])
def test_draws_follow_the_conditional_t(factored, kind):
    heavy = factored / np.sqrt(np.random.default_rng(0).chisquare(4, (600, 1)) / 4)
    model, row = SoftN(1, covariance_type=kind, n_factors=2, tails=True, **ONCE).fit(heavy), 3 * factored[0]
    row[2:] = np.nan
    (whole,), offset, dof = covariances(model), (row - model.means_[0])[:2], model.dof_
    rest = whole[2:, 2:] - whole[2:, :2] @ np.linalg.solve(whole[:2, :2], whole[:2, 2:])
    scale = np.sqrt(rest.sum() * (dof + offset @ np.linalg.solve(whole[:2, :2], offset)) / (dof + 2))
    drawn = model.impute([row], draws=3000, random_state=0)[:, 0]
    assert (drawn[:, :2] == row[:2]).all()
    assert (
        stats.kstest(drawn[:, 2:].sum(1), stats.t(dof + 2, by_scipy(model, row)[1][2:].sum(), scale).cdf).pvalue > 0.01
    )


def test_joint_warps_straighten_a_product_and_leave_a_sum():
    sides = np.random.default_rng(0).uniform(1, 3, (300, 2))
    noise, links, free = np.random.default_rng(1).normal(1, 0.005, 300), np.ones((300, 1)), np.ones(3, bool)
    warps = learn_joint_warps(np.column_stack([sides, sides.prod(1) * noise]), links, free)
    np.testing.assert_allclose([warp.origin for warp in warps.values()], 0, atol=0.1)
    warps = learn_joint_warps(np.column_stack([sides, sides.sum(1) * noise]), links, free)
    assert all(abs(warp.origin) > 30 for warp in warps.values())  # so far away that it is nearly straight


@pytest.fixture(scope="module")
def claims():
    random = np.random.default_rng(0)
    share = random.beta(0.8, 2, 300)
    cost = np.exp(random.normal(2 * share, 0.6)) * (random.random(300) < 0.4 + 0.5 * share)
    return pd.DataFrame({"cost": cost, "share": share, "kind": np.where(share + random.random(300) > 0.8, "a", "b")})


@pytest.fixture(scope="module", params=[SoftN(2, warp=True, tails=True, **ONCE), AutoN(max_cells=3, random_state=0)])
def declared(request, claims):
    limits = {"cost": (0, None), "share": (0, 1)}
    return request.param.set_params(family="auto", bounds=limits, zero_inflated=["cost"]).fit(claims)


def test_a_bounded_spiked_density_sums_to_one_and_imputes_its_mean(declared):
    costs, shares = np.exp(np.linspace(-25, 12, 1500)), 1 / (1 + np.exp(np.linspace(25, -25, 1500)))

    def density(cost=np.nan, share=np.nan):
        cost, share = np.atleast_1d(*np.broadcast_arrays(cost, share))
        return np.exp(declared.score_samples(pd.DataFrame({"cost": cost, "share": share, "kind": None})))

    assert np.trapezoid(density(share=shares), shares) == pytest.approx(1, abs=1e-3)
    assert density(0.0)[0] + np.trapezoid(density(costs), costs) == pytest.approx(1, abs=1e-3)
    given = density(costs, 0.3) / density(share=0.3)
    assert density(0.0, 0.3)[0] / density(share=0.3)[0] + np.trapezoid(given, costs) == pytest.approx(1, abs=1e-3)
    gappy = pd.DataFrame({"cost": [np.nan, 0], "share": [0.3, np.nan], "kind": None})
    filled = declared.impute(gappy)
    assert filled["cost"].tolist() == [pytest.approx(np.trapezoid(given * costs, costs), rel=0.01), 0]
    assert filled["share"][1] == pytest.approx(
        np.trapezoid(density(0.0, shares) * shares, shares) / density(0.0)[0], rel=0.01
    )
    drawn = pd.concat(declared.impute(gappy[:1], draws=400, random_state=0))["cost"]
    assert (drawn == 0).mean() == pytest.approx(density(0.0, 0.3)[0] / density(share=0.3)[0], abs=0.08)


def test_samples_and_imputations_keep_to_what_is_declared(declared, claims, tmp_path):
    gappy = claims.mask(np.random.default_rng(0).random(claims.shape) < 0.3)
    drawn, copies = declared.sample(5000, random_state=0)[0], declared.impute(gappy, draws=3, random_state=0)
    assert (drawn["cost"] == 0).mean() == pytest.approx((claims["cost"] == 0).mean(), abs=0.04)
    for table in (drawn, declared.impute(gappy), *copies):
        assert (table["cost"] >= 0).all()
        assert table["share"].between(0, 1).all()
    pd.testing.assert_frame_equal(copies[0].where(gappy.notna()), gappy, check_exact=True)
    assert declared.families_ == {"cost": "zero_inflated", "share": "gaussian", "kind": "bernoulli"}
    assert declared.means_.shape[1] == 3
    assert np.isfinite(declared.score(claims.assign(share=1.0)))
    declared.save(tmp_path / "model.npz")
    for again in (load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(declared))):
        assert again.get_params() == declared.get_params()
        np.testing.assert_array_equal(again.score_samples(gappy), declared.score_samples(gappy))
    with pytest.raises(InputError, match=r"Row 0.*, column 'cost': -1.0 is outside its bounds \(0.0, None\)"):
        declared.score(claims.assign(cost=-1.0))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"bounds": {"price": (0, 1)}}, "names 'price'"),
        ({"bounds": {"kind": (0, 1)}}, "'kind' is bernoulli"),
        ({"bounds": {"cost": (1, 0)}}, "low, high"),
        ({"bounds": 0}, "low, high"),
        ({"bounds": (0, 1)}, "outside its bounds"),
        ({"zero_inflated": "cost"}, "list of column"),
        ({"zero_inflated": [0], "bounds": {0: (0.01, None)}}, "must include 0"),
        ({"covariance_type": "factor", "n_factors": 0}, "n_factors"),
    ],
)
def test_bad_declarations_name_their_cause(claims, arguments, cause):
    with pytest.raises(InputError, match=cause):
        SoftN(family="auto", **arguments).fit(claims)


def test_only_repeated_values_are_spread_and_a_spike_more_widely():
    random = np.random.default_rng(0)
    values = random.normal(size=1000)
    assert dequantize_column(values, DENSITY_SPREAD, random) is values
    assert (
        stats.kstest(
            dequantize_column(values.round(1), DENSITY_SPREAD, random) - values.round(1), stats.uniform(-0.05, 0.1).cdf
        ).pvalue
        > 0.01
    )
    assert np.ptp(dequantize_column(np.maximum(values, 0), DENSITY_SPREAD, random)[values < 0]) > 0.05
