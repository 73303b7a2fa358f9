import numpy as np
import pytest
from numpyro import handlers
from scipy import stats
from sklearn.datasets import load_breast_cancer

from mdlbench.adapters.inspection import check_rows
from mdlbench.baselines._stick_breaking import stick_weights
from mdlbench.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def pooled(model):
    return {name: own.reshape(-1, *own.shape[2:]) for name, own in model.posterior_.items()}


@pytest.mark.parametrize(
    ("name", "covariance_type"), [("dp", "full"), ("pitman_yor", "diag"), ("dp_nuts", "full"), ("mfa", "")]
)
def test_named_draws_in_the_datas_units_give_the_score(build, clusters, name, covariance_type):
    rows = clusters[0] * [10, 0.5]
    model = build(name, covariance_type=covariance_type).fit(rows)
    draws = pooled(model)
    if name == "mfa":
        draws["covariances"] = draws["loadings"].mT @ draws["loadings"] + draws["noise"][..., None] * np.eye(2)
    parts = zip(*(np.concatenate(draws[part]) for part in ("weights", "means", "covariances")), strict=True)
    density = sum(weight * stats.multivariate_normal(mean, spread).pdf(rows) for weight, mean, spread in parts)
    np.testing.assert_allclose(model.score_samples(rows), np.log(density / len(draws["weights"])))
    check_rows(model._inspected().program, model._rows, model._given, True)


def test_sticks_have_the_mean_weights_of_a_pitman_yor_process():
    with handlers.seed(rng_seed=0), handlers.trace() as sites:
        weights = stick_weights(4, 2.0, 0.5)
    sticks = np.asarray(sites["sticks"]["value"])
    np.testing.assert_allclose(sites["sticks"]["fn"].mean, stats.beta(0.5, [2.5, 3, 3.5]).mean(), rtol=1e-6)
    np.testing.assert_allclose(weights, np.append(sticks, 1) * np.cumprod([1, *(1 - sticks)]), rtol=1e-4)


def test_a_learned_concentration_has_its_conjugate_mean_given_the_sticks(build, clusters):
    draws = pooled(build("dp", concentration="learned", n_starts=1, n_steps=1000, n_draws=500).fit(clusters[0]))
    expected = (2 + 9) / (1 - np.log1p(-draws["sticks"]).sum(1).mean())
    assert draws["concentration"].mean() == pytest.approx(expected, rel=0.1)
    assert draws["concentration"].std() < 1  # the prior's is 1.41


def test_diagonal_dp_copes_with_more_columns_than_rows(build):
    rng = np.random.default_rng(0)
    rows, fresh = rng.standard_normal((2, 40, 120)) + 4 * (np.arange(40) % 2)[:, None]
    true_score = -np.log(2) - 120 * stats.norm.entropy()
    assert build("dp", covariance_type="diag").fit(rows).score(fresh) > true_score - 60
    with pytest.raises(InputError, match="covariance_type=diag"):
        build("dp").fit(rows)


def test_dp_learns_a_wide_table_from_few_rows(build):
    rows = np.random.default_rng(0).permutation(load_breast_cancer().data)
    assert build("dp", n_sticks=4, n_steps=1000, n_draws=100).fit(rows[:50]).score(rows[50:]) > 20


def test_nuts_reports_its_diagnostics(build, clusters):
    diagnostics = build("dp_nuts").fit(clusters[0]).diagnostics_
    assert diagnostics.keys() == {"divergences", "r_hat", "ess"}
    assert 0 <= diagnostics["divergences"] < 20
    assert 0.9 < diagnostics["r_hat"] < 3
    assert diagnostics["ess"] > 1
