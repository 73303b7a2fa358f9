"""The adapter, against conjugate closed forms and SciPy."""

import pickle

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
import pytest
from numpyro import sample
from scipy import stats
from scipy.special import logsumexp, softmax
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

from mdlbench import NumPyroDensity
from mdlbench.adapters import diagnostics
from mdlbench.errors import InputError
from mdlbench.report.statistics import diagnose

ROWS = 50 + 4 * np.random.default_rng(0).standard_normal((12, 1))
FRESH = np.array([[42.0], [49.0], [55.0]])
TRACES = []


def normal_gamma(X, units):
    TRACES.append(X.shape)
    precision = sample("precision", dist.Gamma(3, 2))
    mean = sample("mean", dist.Normal(1, (2 * precision) ** -0.5))
    numpyro.deterministic("location", units.centre + units.scale * mean)
    with numpyro.plate("rows", len(X)):
        sample("x", dist.Normal(mean, precision**-0.5), obs=X[:, 0])


def normal_gamma_predictive(rows):
    """Gelman and others, Bayesian Data Analysis, section 3.3; then back from standardised units."""
    n, centre, scale = len(rows), rows.mean(), rows.std()
    shape, rate = 3 + n / 2, 2 + n / 2 + n / (2 + n)
    return stats.t(2 * shape, centre + scale * 2 / (2 + n), scale * np.sqrt(rate * (3 + n) / (shape * (2 + n))))


@pytest.fixture(scope="module")
def chains():
    return NumPyroDensity(normal_gamma, inference="nuts", n_draws=2000, random_state=0).fit(ROWS)


def test_nuts_gives_the_conjugate_predictive_in_the_datas_units(chains):
    truth = normal_gamma_predictive(ROWS)
    np.testing.assert_allclose(chains.score_samples(FRESH), truth.logpdf(FRESH[:, 0]), atol=0.04)
    assert chains.posterior_["location"].shape == (4, 2000, 1)
    assert chains.posterior_["location"].mean() == pytest.approx(truth.mean(), abs=0.05)
    assert chains.diagnostics_["r_hat"] < 1.01 and chains.diagnostics_["ess"] > 1000
    assert not hasattr(chains, "predict")
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(chains)).score_samples(FRESH), chains.score_samples(FRESH))


def test_draws_export_to_arviz(chains):
    exported = chains.to_arviz()
    draw = exported["posterior"].to_dataset().isel(chain=1, draw=7)
    expected = stats.norm.logpdf(ROWS[:, 0], draw["location"].item(), ROWS.std() / draw["precision"].item() ** 0.5)
    np.testing.assert_allclose(exported["log_likelihood"]["x"][1, 7], expected)
    np.testing.assert_allclose(exported["observed_data"]["x"], ROWS)
    assert exported["sample_stats"]["diverging"].shape == (4, 2000)
    stored = pickle.loads(pickle.dumps(chains))
    assert set(stored.to_arviz().children) == {"posterior", "sample_stats"}
    assert stored.to_arviz(ROWS).equals(exported)


def own_guide(X, units):
    shape, rate, spread = (numpyro.param(name, 3.0, constraint=dist.constraints.positive) for name in "abc")
    precision = sample("precision", dist.Gamma(shape, rate))
    sample("mean", dist.Normal(numpyro.param("centre", 0.0), (spread * precision) ** -0.5))


@pytest.mark.parametrize("guide", ["normal", "AutoMultivariateNormal", own_guide])
def test_svi_comes_near_it(guide):
    fitted = NumPyroDensity(normal_gamma, guide=guide, n_draws=4000, random_state=0).fit(ROWS)
    expected = normal_gamma_predictive(ROWS).logpdf(FRESH[1:, 0])
    np.testing.assert_allclose(fitted.score_samples(FRESH[1:]), expected, atol=0.05)
    assert fitted.diagnostics_ == {"elbo_levelled": 1}


def test_svi_is_exact_where_its_guide_is():
    def known_variance(X):
        sample("x", dist.Normal(sample("mean", dist.Normal(0, 2)), 3), obs=X)

    rows, fresh = ROWS - 45, np.array([-3.0, 4.0, 11.0])
    fitted = NumPyroDensity(known_variance, standardize=False, n_draws=20_000, random_state=0).fit(rows)
    variance = 1 / (1 / 4 + 12 / 9)
    truth = stats.norm(variance * rows.sum() / 9, np.sqrt(9 + variance))
    np.testing.assert_allclose(fitted.score_samples(fresh[:, None]), truth.logpdf(fresh), atol=0.03)
    evidence = stats.multivariate_normal(cov=9 * np.eye(12) + 4).logpdf(rows[:, 0])
    assert -fitted.losses_[0, -1000:].mean() == pytest.approx(evidence, abs=0.1)


def test_map_is_the_mode_in_the_models_own_coordinates():
    fitted = NumPyroDensity(normal_gamma, inference="map", random_state=0).fit(ROWS)
    mean, precision = 2 / 14, (3 + 6 - 0.5) / (2 + 6 + 12 / 14)
    expected = stats.norm(ROWS.mean() + ROWS.std() * mean, ROWS.std() / precision**0.5).logpdf(FRESH[:, 0])
    np.testing.assert_allclose(fitted.score_samples(FRESH), expected, atol=1e-3)


def test_a_shape_is_traced_once_and_in_float64():
    first = NumPyroDensity(normal_gamma, n_draws=4000, random_state=0).fit(ROWS)
    first.score(ROWS)
    TRACES.clear()
    second = clone(first).set_params(random_state=1, n_starts=2).fit(ROWS[::-1] ** 2)
    assert second.score(FRESH) < first.score(FRESH)
    assert TRACES == []
    assert clone(first).fit(ROWS[1:]).posterior_["mean"].dtype == np.float64
    assert TRACES and not jax.config.jax_enable_x64


def test_counts_keep_their_units_and_get_the_conjugate_mass():
    def poisson(X):
        sample("x", dist.Poisson(sample("rate", dist.Gamma(2, 1))), obs=X)

    counts, model = np.array([[3], [7], [4], [6], [2], [8]]), NumPyroDensity(poisson, n_draws=4000, random_state=0)
    with pytest.raises(InputError, match=r"outside the support.*standardize"):
        model.fit(counts)
    scores = model.set_params(standardize=False).fit(counts).score_samples([[1], [5], [9], [1.5]])
    np.testing.assert_allclose(scores, stats.nbinom(32, 7 / 8).logpmf([1, 5, 9, 1.5]), atol=0.1)


def assigned(X, count):
    weights = sample("weights", dist.Dirichlet(jnp.ones(count)))
    means = sample("means", dist.Normal().expand([count, 2]).to_event(2))
    scale = numpyro.param("scale", 0.5, constraint=dist.constraints.positive)
    with numpyro.plate("rows", len(X)):
        z = sample("z", dist.Categorical(weights), infer={"enumerate": "parallel"})
        sample("x", dist.Normal(means[z], scale).to_event(1), obs=X)


def summed(X, count):
    weights = sample("weights", dist.Dirichlet(jnp.ones(count)))
    means = sample("means", dist.Normal().expand([count, 2]).to_event(2))
    scale = numpyro.param("scale", 0.5, constraint=dist.constraints.positive)
    with numpyro.plate("rows", len(X)):
        sample("x", dist.MixtureSameFamily(dist.Categorical(weights), dist.Normal(means, scale).to_event(1)), obs=X)


def test_an_enumerable_site_is_summed_out_as_a_mixture_is(base, truth):
    fits = [NumPyroDensity(model, {"count": 3}, n_draws=50, random_state=0).fit(base) for model in (assigned, summed)]
    np.testing.assert_allclose(*(fit.losses_ for fit in fits), rtol=1e-6)
    for fit in fits:
        (centre, scale, _), draws = fit.units_, {name: own[0] for name, own in fit.posterior_.items()}
        each = stats.norm.logpdf(base[:, None, None], centre + scale * draws["means"], scale * draws["scale"][0]).sum(
            -1
        )
        np.testing.assert_allclose(fit.score_samples(base), logsumexp(each, (1, 2), draws["weights"] / 50))
        assert adjusted_rand_score(truth, fit.predict(base)) == 1


def test_a_site_that_all_rows_share_is_summed_out_too():
    def switched(X):
        wide = sample("wide", dist.Bernoulli(0.3))
        sample("x", dist.Normal(sample("mean", dist.Normal(wide, 1)), 1 + wide), obs=X)

    rows = np.array([[-1.0], [0.5], [2.5], [1.0]])

    def joint(values):
        cases = [
            stats.multivariate_normal([wide] * len(values), (1 + wide) ** 2 * np.eye(len(values)) + 1)
            for wide in (0, 1)
        ]
        return np.log([0.7, 0.3]) + [case.logpdf(values) for case in cases]

    fitted = NumPyroDensity(switched, inference="nuts", n_draws=2000, standardize=False, random_state=0).fit(rows)
    assert fitted.posterior_["wide"].mean() == pytest.approx(softmax(joint(rows[:, 0]))[1], abs=0.02)
    expected = logsumexp(joint([*rows[:, 0], 3.0])) - logsumexp(joint(rows[:, 0]))
    assert fitted.score([[3.0]]) == pytest.approx(expected, abs=0.05)


def test_chains_that_disagree_and_a_rising_bound_are_told():
    def far_from_its_start(X):
        sample("x", dist.Normal(sample("mean", dist.Normal(0, 10)), 0.05), obs=X)

    random = np.random.default_rng(0)
    apart = random.standard_normal((4, 200, 20)) / 10 + np.array([1, 1, -1, -1])[:, None, None] * np.linspace(-1, 1, 20)
    watched = diagnostics.watched(lambda rows: apart[..., rows], np.arange(20))
    assert diagnostics.of_chains(watched[..., :1], np.zeros(1))["r_hat"] < 1.02
    assert diagnostics.of_chains(watched, np.zeros(1))["r_hat"] > 2
    assert diagnostics.of_chains(np.ones((4, 10, 3)), np.ones(40))["r_hat"] == np.inf
    with pytest.warns(ConvergenceWarning, match="still rising"):
        slow = NumPyroDensity(far_from_its_start, n_steps=100, standardize=False, random_state=0).fit(ROWS)
    assert slow.diagnostics_ == {"elbo_levelled": 0}


def test_divergences_count_as_chains_that_did_not_mix(monkeypatch):
    found = {"r_hat": 1.0, "ess": 900.0, "divergences": 3.0}
    monkeypatch.setattr(diagnostics, "of_chains", lambda *arguments: found)
    with pytest.warns(ConvergenceWarning, match="did not mix .* 3 divergences"):
        NumPyroDensity(normal_gamma, inference="nuts", n_draws=2000, n_chains=1, random_state=0).fit(ROWS)
    results = pd.DataFrame([found, found | {"divergences": 0}, found | {"r_hat": 1.2}]).assign(setting="a")
    assert diagnose(results)["unmixed"].tolist() == [2]


def located(likelihood):
    return lambda X: likelihood(X, sample("mean", dist.Normal()))


def subsampled(X, mean):
    with numpyro.plate("rows", len(X), subsample_size=min(len(X), 4)) as places:
        sample("x", dist.Normal(mean), obs=X[places, 0])


def masked_in_a_plate(X, mean):
    with numpyro.plate("rows", len(X)), numpyro.handlers.mask(mask=np.array(False)):
        sample("x", dist.Normal(mean), obs=X[:, 0])


def masked_component(X, mean):
    components = dist.Normal(mean + jnp.arange(2)).mask(np.array([True, False]))
    sample("x", dist.MixtureSameFamily(dist.Categorical(jnp.ones(2) / 2), components), obs=X)


@pytest.mark.parametrize(
    ("likelihood", "reason"),
    [
        (lambda X, m: sample("y", dist.Normal(m), obs=X), 'no observed site "x"'),
        (lambda X, m: sample("x", dist.Normal(sample("z", dist.Normal(m + 0 * X)).cumsum(0)), obs=X), "other rows"),
        (lambda X, m: sample("x", dist.Normal(sample("z", dist.Normal(m + 0 * X @ X.T)).sum()), obs=X), "no axis"),
        (lambda X, m: sample("x", dist.Normal(sample("z", dist.Normal(X * np.ones(65))).sum()), obs=X), "over 64"),
        (lambda X, m: sample("x", dist.Normal(m + numpyro.param("z", 0 * X)), obs=X), "parameter for each row"),
        (lambda X, m: sample("x", dist.Normal(m + sample("k", dist.Poisson(1))), obs=X), "no finite support"),
        (lambda X, m: sample("x", dist.Normal(m), obs=X**3), "must observe X itself"),
        (lambda X, m: sample("x", dist.Normal(m + X.mean()), obs=X), "changes with the other rows"),
        (lambda X, m: sample("x", dist.Normal(m).mask(X > 0), obs=X), "masked"),
        (lambda X, m: sample("x", dist.Normal(m + 0 * X).mask(X > 0).to_event(1), obs=X), "masked"),
        (lambda X, m: sample("x", dist.Normal(m).mask(False).expand(X.shape), obs=X), "masked"),
        (lambda X, m: sample("x", dist.ImproperUniform(dist.constraints.real, (), ()), obs=X), "improper"),
        (masked_in_a_plate, "masked"),
        (masked_component, "masked"),
        (lambda X, m: [sample(name, dist.Normal(m), obs=X) for name in "xy"], "'y' is observed for each row"),
        (lambda X, m: sample("x", dist.Normal(m + np.median(X)), obs=X), "under jax.jit"),
        (lambda X, m: sample("x", dist.Normal(m + sample("b", dist.Bernoulli(0.5).expand([13])).sum()), obs=X), "4096"),
        (lambda X, m: sample("x", dist.Normal(m + jnp.arange(2)), obs=X), r"shape \(2,\) for values of shape"),
        (subsampled, "subsampled"),
    ],
)
def test_a_model_that_cannot_be_scored_is_refused_with_the_reason(likelihood, reason):
    with pytest.raises(InputError, match=f"cannot be scored: .*{reason}"):
        NumPyroDensity(located(likelihood)).fit(ROWS)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "nowhere.model"}, "Cannot import the model"),
        ({"inference": "gibbs"}, "inference must be"),
        ({"guide": "AutoNone"}, "guide"),
        ({"arguments": {"count": 2}}, "unexpected keyword argument 'count'"),
        ({"start": lambda X, random, units: {"men": 0}}, "start gives"),
        ({"family": "categorical"}, "discrete"),
        ({"model": summed, "arguments": {"count": 2}, "inference": "nuts"}, "NUTS cannot learn"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        NumPyroDensity(**{"model": normal_gamma} | settings).fit(ROWS.repeat(1 + ("model" in settings), 1))
