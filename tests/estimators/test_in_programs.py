"""Models built from parameters, and densities handed to NumPyro."""

import pickle

import jax
import numpy as np
import numpyro
import pandas as pd
import pytest
from scipy import optimize, stats

from mdlbench import AutoN, ClusterN, NumPyroDensity, SoftN, load
from mdlbench.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
WEIGHTS, MEANS = [0.2, 0.0, 0.8], np.array([[1e6, 0], [1e6 + 1, 9], [1e6 + 3, -2]])
FULL = stats.wishart(3, np.eye(2)).rvs(3, random_state=0)


@pytest.mark.parametrize(
    ("covariances", "declared"),
    [(FULL, None), (FULL[:, [0, 1], [0, 1]], None), (FULL[:, 0, 0], None), (FULL[0], "tied"), ([2, 3], "tied_diag")],
)
def test_a_model_from_parameters_agrees_with_scipy(covariances, declared, tmp_path):
    rows = MEANS[2] + 3 * np.random.default_rng(0).standard_normal((20, 2))
    parts = list(map(stats.multivariate_normal, MEANS, [covariances] * 3 if declared else covariances))
    joint = np.array([weight * part.pdf(rows) for weight, part in zip(WEIGHTS, parts, strict=True)])
    SoftN.from_parameters(WEIGHTS, MEANS, covariances, declared).save(tmp_path / "given.npz")
    model = pickle.loads(pickle.dumps(load(tmp_path / "given.npz")))
    np.testing.assert_allclose(model.score_samples(rows), np.log(joint.sum(0)))
    np.testing.assert_allclose(model.predict_proba(rows), (joint / joint.sum(0)).T, atol=1e-9)
    np.testing.assert_allclose(model.covariances_, covariances)
    first = sum(
        w * stats.norm.pdf(1e6, part.mean[0], part.cov[0, 0] ** 0.5) for w, part in zip(WEIGHTS, parts, strict=True)
    )
    assert model.score([[1e6, np.nan]]) == pytest.approx(np.log(first))
    assert np.isfinite(model.bic(rows)) and model.sample(3)[0].shape == (3, 2)


def test_parameters_keep_their_column_names_and_are_checked():
    model = SoftN.from_parameters(WEIGHTS, pd.DataFrame(MEANS, columns=["a", "b"]), FULL)
    with pytest.raises(ValueError, match="same order"):
        model.score(pd.DataFrame(MEANS, columns=["b", "a"]))
    for wrong, message in (
        (([1, 1, 1], MEANS, FULL), "sum to 1"),
        ((WEIGHTS, MEANS, FULL[0]), 'covariance_type="tied"'),
        ((WEIGHTS, MEANS, -FULL), "positive definite"),
        ((WEIGHTS, MEANS * np.nan, FULL), "means"),
    ):
        with pytest.raises(InputError, match=message):
            SoftN.from_parameters(*wrong)


@pytest.fixture
def skewed():
    random = np.random.default_rng(0)
    return np.column_stack([random.lognormal(size=200), random.standard_t(3, 200) + 9 * (np.arange(200) % 2)])


@pytest.mark.parametrize(
    "model",
    [
        SoftN(2, warp=True, covariance_type="diag", n_init=1),
        SoftN(2, tails=True, covariance_type="factor", bounds={0: (0, None)}, n_init=1),
        AutoN(max_cells=3),
        ClusterN(2),
    ],
)
def test_the_distribution_is_the_estimators_density_under_jit_grad_and_vmap(model, skewed, x64):
    density = model.set_params(random_state=0).fit(skewed).to_numpyro()
    scores, slopes = jax.jit(jax.vmap(jax.value_and_grad(lambda row, own: own.log_prob(row)), (0, None)))(
        skewed, density
    )
    np.testing.assert_allclose(scores, model.score_samples(skewed))
    np.testing.assert_allclose(slopes[0], optimize.approx_fprime(skewed[0], lambda row: model.score([row])), atol=1e-4)
    drawn = jax.jit(jax.vmap(lambda key: density.sample(key, (2000,))))(jax.random.split(jax.random.key(0), 2))
    drawn = np.vstack(drawn)
    if isinstance(model, AutoN | ClusterN):  # whose own samples keep the first column's sign
        drawn[:, 0] = np.abs(drawn[:, 0])
    assert stats.ks_2samp(drawn, model.sample(4000, random_state=0)[0]).pvalue.min() > 1e-3


def test_discrete_columns_keep_their_places_and_values(x64):
    random, group = np.random.default_rng(0), np.arange(200) % 2
    numbers = pd.DataFrame({"town": group + random.integers(2, size=200), "visits": random.poisson(1 + 4 * group)})
    numbers = numbers.assign(
        age=random.normal(9 * group), sex=1 + (random.random(200) < 0.3), mark=random.integers(3, 6, 200)
    )
    frame = numbers.assign(town=np.array(["a", "b", "c"])[numbers["town"]])
    model = SoftN(2, family={"visits": "poisson", "mark": "ordinal"}, n_init=1, random_state=0).fit(frame)
    density = model.to_numpyro()
    log_prob = jax.jit(density.log_prob)
    np.testing.assert_allclose(log_prob(numbers.to_numpy(float)), model.score_samples(frame))
    assert np.isneginf(log_prob(np.array([[0, 1.5, 0, 1, 3], [0, 1, 0, 0, 3]]))).all()
    drawn = np.asarray(jax.jit(lambda key: density.sample(key, (4000,)))(jax.random.key(0)))
    np.testing.assert_allclose(drawn.mean(0), numbers.mean(), atol=0.25)
    assert np.corrcoef(drawn.T)[1, 2] == pytest.approx(numbers.corr().iloc[1, 2], abs=0.06)


def test_as_a_prior_it_gives_the_conjugate_posterior():
    prior = SoftN.from_parameters([0.5, 0.5], [[-1.0], [1.0]], [1.0, 1.0]).to_numpyro()

    def model(X):
        numpyro.sample("x", numpyro.distributions.Normal(numpyro.sample("mean", prior), 2), obs=X)

    fitted = NumPyroDensity(model, inference="nuts", standardize=False, random_state=0).fit([[1.0], [3.0]])
    odds = stats.norm.pdf(2, [-1, 1], np.sqrt(3))
    assert fitted.posterior_["mean"].mean() == pytest.approx(odds @ [0, 4 / 3] / odds.sum(), abs=0.08)
