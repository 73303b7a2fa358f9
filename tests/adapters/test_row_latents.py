"""Models with continuous latents for each row, against the closed forms of their integrals."""

import pickle

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from numpyro import sample
from scipy import integrate, stats
from scipy.special import logsumexp
from sklearn.decomposition import FactorAnalysis
from sklearn.metrics import adjusted_rand_score

from mdlbench import NumPyroDensity
from mdlbench.errors import InputError

QUICK = {"n_starts": 1, "n_draws": 40, "n_steps": 1500, "random_state": 0, "standardize": False}


def factor_analyser(X, rank):
    loadings = sample("loadings", dist.Normal().expand([rank, X.shape[1]]).to_event(2))
    noise = sample("noise", dist.LogNormal(-1, 1).expand([X.shape[1]]).to_event(1))
    with numpyro.plate("rows", len(X)):
        factors = sample("factors", dist.Normal().expand([rank]).to_event(1))
        sample("x", dist.Normal(factors @ loadings, noise).to_event(1), obs=X)
    numpyro.deterministic("mean_factor", factors.mean())


def agrees_within_its_errors(fitted, rows, by_draw):
    misses = fitted.score_samples(rows) - logsumexp(by_draw, axis=0, b=1 / len(by_draw))
    return np.all(np.abs(misses) < 4 * fitted.score_errors(rows)) and fitted.diagnostics_["score_error"] < 0.1


def draws_of(fitted, *names):
    return zip(*(np.concatenate(fitted.posterior_[name]) for name in names), strict=True)


def test_a_textbook_factor_analyser_has_its_closed_form():
    random = np.random.default_rng(0)
    table = random.normal(size=(200, 2)) @ random.normal(size=(2, 6)) + random.normal(0, 0.2, (200, 6))
    rows, fresh = table[:100], np.vstack([table[100:], 10 * table[:1]])
    fitted = NumPyroDensity(factor_analyser, {"rank": 2}, **QUICK).fit(rows)
    laws = [stats.multivariate_normal(cov=w.T @ w + np.diag(s**2)) for w, s in draws_of(fitted, "loadings", "noise")]
    assert agrees_within_its_errors(fitted, fresh, [law.logpdf(fresh) for law in laws])
    assert fitted.score(fresh[:-1]) == pytest.approx(FactorAnalysis(2).fit(rows).score(fresh[:-1]), abs=0.15)
    np.testing.assert_allclose(fitted.score_samples(fresh[7:9]), fitted.score_samples(fresh)[7:9])
    assert set(pickle.loads(pickle.dumps(fitted)).posterior_) == {"loadings", "noise"}
    with pytest.raises(InputError, match=r"mode over \['factors'\]"):
        fitted.set_params(inference="map").fit(rows)


def scale_mixtures(X):
    """Each row has a cluster and a positive latent, which holds the rows on its second axis."""
    means = sample("means", dist.Normal(jnp.array([-4.0, 4.0])))
    precision = sample("precision", dist.Gamma(2.0, 2.0).expand([1, len(X)]))
    cluster = sample("cluster", dist.Bernoulli(0.5).expand([len(X)]))
    sample("x", dist.Normal(means[cluster], precision[0] ** -0.5), obs=X[:, 0])


@pytest.mark.filterwarnings("ignore:The chains did not mix")
def test_nuts_sums_over_clusters_and_integrates_a_scale_into_student_tails():
    labels = np.arange(30) % 2
    rows = (8.0 * labels - 4 + np.random.default_rng(0).standard_normal(30))[:, None]
    fitted = NumPyroDensity(scale_mixtures, inference="nuts", n_chains=1, n_warmup=100, **QUICK).fit(rows)
    fresh = np.array([[-300.0], [-4.0], [0.0], [5.0], [20.0]])
    by_draw = [logsumexp(stats.t.logpdf(fresh, 4, means), axis=1, b=0.5) for (means,) in draws_of(fitted, "means")]
    assert agrees_within_its_errors(fitted, fresh, by_draw)
    assert adjusted_rand_score(labels, fitted.predict(rows)) == 1


def squared(X):
    spread = numpyro.param("spread", 1.0, constraint=dist.constraints.positive)
    sample("x", dist.Normal(sample("root", dist.Normal(0.3, 1).expand(X.shape)) ** 2, spread), obs=X)


def test_both_modes_of_a_rows_latent_are_counted():
    random = np.random.default_rng(0)
    fitted = NumPyroDensity(squared, n_particles=64, **QUICK).fit(random.normal(random.normal(size=(50, 1)) ** 2, 0.3))
    spread, fresh = fitted.posterior_["spread"][0, 0], np.array([[-0.2], [0.3], [1.0], [3.0]])
    roots = np.linspace(-6, 6, 4001)
    truth = integrate.simpson(stats.norm.pdf(roots, 0.3) * stats.norm.pdf(fresh, roots**2, spread), x=roots)
    assert agrees_within_its_errors(fitted, fresh, [np.log(truth)])
