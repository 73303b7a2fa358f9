"""Models, data and reference draws that do not fit each other; and the built-in models against SciPy."""

from importlib.resources import files

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
import pytest
from numpyro import sample
from numpyro.contrib.control_flow import scan
from numpyro.infer.util import log_density
from scipy.stats import beta, cauchy, norm

from mdlbench.errors import InputError
from mdlbench.inference import Draws, Posterior, examples, reference
from mdlbench.inference.files import find_file, read_data
from mdlbench.inference.scores import Judge

SHIPPED = files("mdlbench.conf") / "posterior" / "posteriordb"
Y = np.array([1.0, 2.0, 4.0])


def mixture(y, mu, sigma, theta, **_):
    likelihood = np.log(norm.pdf(y[:, None], mu, sigma) @ [theta, 1 - theta]).sum()
    return likelihood + norm.logpdf([*mu, *sigma], 0, 2).sum() + beta.logpdf(theta, 5, 5)


def schools(y, sigma, mu, tau, offsets, **_):
    priors = norm.logpdf(mu, 0, 5) + cauchy.logpdf(tau, 0, 5) + norm.logpdf(offsets).sum()
    return norm.logpdf(y, mu + tau * offsets, sigma).sum() + priors


def scores(kid_score, mom_iq, beta, sigma, **_):
    return norm.logpdf(kid_score, beta[0] + beta[1] * mom_iq, sigma).sum() + cauchy.logpdf(sigma, 0, 2.5)


def autoregression(y, alpha, beta, sigma, **_):
    means = [alpha + sum(beta[lag] * y[t - 1 - lag] for lag in range(5)) for t in range(5, len(y))]
    return (
        norm.logpdf(y[5:], means, sigma).sum() + norm.logpdf([alpha, *beta], 0, 10).sum() + cauchy.logpdf(sigma, 0, 2.5)
    )


def volatility(y, sigma1, mu, alpha0, alpha1, beta1, **_):
    variances = [sigma1**2]
    for last in y[:-1]:
        variances.append(alpha0 + alpha1 * (last - mu) ** 2 + beta1 * variances[-1])
    return norm.logpdf(y, mu, np.sqrt(variances)).sum()


FORMULAS = {
    "low_dim_gauss_mix": mixture,
    "eight_schools": schools,
    "kidiq": scores,
    "arK": autoregression,
    "garch": volatility,
}


@pytest.mark.parametrize("name", FORMULAS)
def test_a_built_in_model_follows_its_formula_and_fits_its_reference(name, x64):
    posterior = Posterior(getattr(examples, name), read_data(SHIPPED / f"{name}.json"))
    assert len(reference.from_file(posterior, SHIPPED / f"{name}.draws.csv")) == posterior.size

    @jax.jit
    def at(position):
        values = {site: own for site, own in posterior.values(position).items() if site in posterior.free_shapes}
        return values, log_density(posterior.model, (), posterior.data, values)[0]

    gaps = []
    for position in np.random.default_rng(0).uniform(-1, 1, (2, posterior.size)):
        values, ours = jax.device_get(at(position))
        gaps.append(ours - FORMULAS[name](**posterior.data, **values))
    assert gaps[0] == pytest.approx(gaps[1], abs=1e-6)  # a prior that is cut at 0 has twice the density


def located(y):
    mu, sigma = sample("mu", dist.Normal().expand([3])), sample("sigma", dist.HalfNormal())
    sample("y", dist.Normal(mu, sigma), obs=y)


def subsampled(y):
    with numpyro.plate("rows", 3, subsample_size=2) as places:
        sample("y", dist.Normal(sample("mu", dist.Normal())), obs=jnp.asarray(y)[places])


@pytest.mark.parametrize(
    ("model", "data", "message"),
    [
        (located, {"Y": Y}, r"lack \['y'\].*not the data's \['Y'\]"),
        (located, {"y": Y[:2]}, r"site 'y' has a distribution of shape \(3,\) for values of shape \(2,\)"),
        (located, {"y": Y[:, None]}, "site 'y' has a distribution"),
        (located, {"y": Y * np.nan}, r"\['y'\] have no density"),
        (lambda y: sample("y", dist.Poisson(sample("rate", dist.HalfNormal())), obs=y), {"y": -Y}, r"\['y'\] have no"),
        (lambda x, y: sample("y", dist.Normal(x + y), obs=y), {"x": Y[:2], "y": Y}, r"in line \d+.*x \(2,\), y \(3,\)"),
        (lambda: sample("z", dist.Bernoulli(0.5)), {}, "'z' is discrete"),
        (lambda: sample("z", dist.Normal(numpyro.param("m", 0.0))), {}, "'m' is a numpyro.param"),
        (lambda: sample("z", dist.Normal().expand([20_000])), {}, "limit of 10,000"),
        (subsampled, {"y": Y}, "'rows' is subsampled"),
    ],
)
def test_a_model_that_does_not_fit_its_data_is_refused_by_site_or_key(model, data, message):
    with pytest.raises(InputError, match=message):
        Posterior(model, data)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"y": [1, null]}', "key 'y' must hold"),
        ('{"y": [[1], [2, 3]]}', "key 'y' differ in length"),
        ('{"y": 1, "y": 2}', "'y' is given twice"),
        ("[1, 2]", "must give names"),
        ("y <- c(1, 2)", "not JSON"),
    ],
)
def test_faulty_data_are_refused(tmp_path, text, message):
    (tmp_path / "data.json").write_text(text)
    with pytest.raises(InputError, match=rf"data\.json: .*{message}"):
        read_data(tmp_path / "data.json")


def test_a_name_that_could_be_two_files_is_refused(tmp_path):
    (tmp_path / "kidiq.json").write_text("{}")
    with pytest.raises(InputError, match="which differ"):
        find_file("data", "kidiq.json", [tmp_path, SHIPPED])


def test_reference_columns_are_matched_by_name(tmp_path):
    posterior, draws = Posterior(located, {"y": Y}), np.random.default_rng(0).normal(size=(200, 5))

    def read(names, rows=200, sep=","):
        pd.DataFrame(draws[:rows, : len(names)], columns=names).to_csv(tmp_path / "draws.csv", sep=sep, index=False)
        return reference.from_file(posterior, tmp_path / "draws.csv").set_index("scalar")["mean"]

    found = read(["Sigma", "mu.3", "mu[1]", "mu[2]", "lp__"], sep=";")
    np.testing.assert_allclose(found[["sigma", "mu[3]", "mu[1]", "mu[2]"]], draws.mean(0)[:4])
    mus = ["mu[1]", "mu[2]", "mu[3]"]
    for names, message in [
        ([*mus, "sigma", "tau"], "'tau' is no scalar"),
        (["mu[0]", *mus[:2], "sigma"], r"'mu\[0\]' is no scalar"),
        ([*mus[:2], "sigma"], r"no column for mu\[3\]"),
        (mus, "no column for sigma"),
    ]:
        with pytest.raises(InputError, match=message):
            read(names)
    with pytest.raises(InputError, match="at least 100 draws"):
        read([*mus, "sigma"], rows=20)


def with_gaps(y):
    correlations = sample("correlations", dist.LKJ(2))
    sample("y", dist.Exponential(2 + correlations[0, 1]).expand([3]).mask(~np.isnan(y)).to_event(1), obs=y)


def test_a_mask_hides_only_its_own_values_and_rounding_is_no_spread(tmp_path):
    with pytest.raises(InputError, match=r"\['y'\] have no density"):
        Posterior(with_gaps, {"y": np.array([-1, np.nan, 2])})
    posterior = Posterior(with_gaps, {"y": np.array([1, np.nan, 2])})
    draws = np.random.default_rng(0).normal([1, 0, 0, 1], [1e-7, 0.3, 0.3, 1e-7], (100, 4))
    pd.DataFrame(draws, columns=posterior.scalar_names("correlations")).to_csv(tmp_path / "draws.csv", index=False)
    compared = reference.from_file(posterior, tmp_path / "draws.csv")["scalar"]
    assert list(compared) == ["correlations[1,2]", "correlations[2,1]"]


def test_stuck_chains_and_far_approximations_get_the_worst_diagnostics():
    posterior = Posterior(lambda y: sample("y", dist.Normal(sample("mu", dist.Normal())), obs=y), {"y": Y})
    judge = Judge(posterior, pd.DataFrame({"scalar": ["mu"], "mean": [1.75], "sd": [0.5]}))
    stuck = judge.diagnostics(Draws(np.arange(2.0).repeat(200).reshape(2, 200, 1)))
    assert stuck["r_hat"] == stuck["loo_pareto_k"] == np.inf

    def pareto_k(law):
        positions = law.rvs((20_000, 1), np.random.default_rng(0))
        return judge.diagnostics(Draws(positions, log_densities=law.logpdf(positions)))["pareto_k"]

    assert pareto_k(norm(1.75, 0.3)) == pytest.approx(
        1 - (0.3 / 0.5) ** 2, abs=0.15
    )  # a ratio of normals has this tail
    assert pareto_k(norm(1000, 1)) == np.inf


def test_a_scanned_models_density_hides_from_a_model_around_it(x64):
    def walk(y):
        scan(lambda z, value: (sample("y", dist.Normal(z), obs=value), None), sample("z", dist.Normal()), y)

    posterior = Posterior(walk, {"y": Y})
    outer = numpyro.handlers.seed(rng_seed=1)
    before = outer.rng_key
    with numpyro.handlers.trace() as sites, outer:
        height = jax.jit(posterior.log_density)(jnp.zeros(1))
    assert not sites and outer.rng_key is before
    assert height == pytest.approx(norm.logpdf([0, 1, 1, 2]).sum())
