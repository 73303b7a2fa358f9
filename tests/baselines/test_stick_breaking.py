import jax
import numpy as np
import pytest
from scipy import stats

from mdlbench.baselines import _stick_breaking
from mdlbench.baselines._stick_breaking import Layout, coefficients, moments, priors
from mdlbench.errors import InputError


@pytest.mark.parametrize("is_full", [True, False], ids=["full", "diag"])
def test_coefficients_give_the_weighted_gaussian_densities(is_full):
    rng, layout = np.random.default_rng(0), Layout(3, 3, is_full)
    latents = {
        "sticks": np.array([0.5, 0.4]),
        "means": rng.standard_normal((3, 3)),
        "scales": np.array([0.5, 1.0, 2.0]),
        "pivots": rng.uniform(1, 5, (3, 3)),
        "couplings": rng.standard_normal((3, layout.n_couplings)),
    }
    rows, blur = rng.standard_normal((5, 3)), np.array([0.1, 0.0, 0.3])
    with jax.enable_x64(True):
        components = np.asarray(jax.jit(coefficients, static_argnums=1)(latents, layout))
    for index, weight in enumerate([0.5, 0.2, 0.3]):
        factor = np.diag(np.sqrt(latents["pivots"][index]))
        if is_full:
            factor[np.tril_indices(3, -1)] = latents["couplings"][index]
        precision = factor @ factor.T * np.outer(latents["scales"], latents["scales"]) / (5 if is_full else 3)
        gaussian = stats.multivariate_normal(latents["means"][index], np.linalg.inv(precision))
        expected = np.log(weight) + gaussian.logpdf(rows)
        np.testing.assert_allclose(moments(rows, layout) @ components[index], expected)
        blurred = expected - np.diag(precision) @ blur / 2
        np.testing.assert_allclose(moments(rows, layout, blur) @ components[index], blurred)


def test_the_prior_of_the_factors_has_the_mean_of_a_wishart():
    prior = priors(Layout(1, 4, True))
    # Row i of Bartlett's factor holds a pivot and i couplings of unit variance.
    diagonal = np.asarray(prior["pivots"].mean)[0] + np.arange(4)
    np.testing.assert_allclose(diagonal, np.diag(stats.wishart(6, np.eye(4)).mean()))


def test_diagonal_dp_copes_with_more_columns_than_rows(build):
    rng = np.random.default_rng(0)
    rows, fresh = rng.standard_normal((2, 40, 120)) + 4 * (np.arange(40) % 2)[:, None]
    true_score = -np.log(2) - 120 * stats.norm.entropy()
    assert build("dp", covariance_type="diag").fit(rows).score(fresh) > true_score - 60
    with pytest.raises(InputError, match="covariance_type=diag"):
        build("dp").fit(rows)


@pytest.mark.parametrize("name", ["dp", "dp_nuts"])
def test_a_second_fit_of_one_shape_traces_nothing(build, clusters, monkeypatch, name):
    first = build(name, seed=0).fit(clusters[0])
    traces = []
    monkeypatch.setattr(_stick_breaking, "priors", lambda layout: traces.append(layout) or priors(layout))
    second = build(name, seed=1).fit(clusters[0][::-1] * 2)
    assert traces == []
    assert not np.array_equal(first.draws_, second.draws_)


@pytest.mark.parametrize("name", ["dp", "dp_nuts"])
def test_fits_in_float64_without_changing_the_global_setting(build, clusters, name):
    before = jax.config.jax_enable_x64
    assert build(name).fit(clusters[0]).draws_.dtype == np.float64
    assert jax.config.jax_enable_x64 == before


def test_nuts_reports_its_diagnostics(build, clusters):
    diagnostics = build("dp_nuts").fit(clusters[0]).diagnostics_
    assert diagnostics.keys() == {"divergences", "r_hat", "ess"}
    assert 0 <= diagnostics["divergences"] < 20
    assert 0.9 < diagnostics["r_hat"] < 3
    assert diagnostics["ess"] > 1
