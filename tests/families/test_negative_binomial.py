"""Overdispersed counts, against SciPy, through everything that an estimator does."""

import pickle

import jax
import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from scipy.special import logsumexp, softmax

from mdlbench import AutoN, ClusterN, HardN, SoftN, load
from mdlbench.baselines.independent import Independent
from mdlbench.baselines.latent_class import LatentClasses
from mdlbench.errors import InputError

NB = "negative_binomial"
WEIGHTS = np.array([0.7, 0.3])
MEANS = np.array([[2.0, 300.0], [40.0, 20.0]])
DISPERSIONS = np.array([[1.5, 20.0], [8.0, 3.0]])


def nbinom(mean, dispersion):
    return stats.nbinom(dispersion, dispersion / (dispersion + mean))


def counts(rows, missing=0.0):
    random = np.random.default_rng(0)
    cells = random.choice(2, rows, p=WEIGHTS)
    table = nbinom(MEANS[cells], DISPERSIONS[cells]).rvs(random_state=random).astype(float)
    return np.where(random.random(table.shape) < missing, np.nan, table)


def scipy_log_joint(model, table):
    log_masses = nbinom(model.means_, model.dispersions_).logpmf(table[:, None])
    return np.log(model.weights_) + np.nansum(log_masses, 2)


@pytest.fixture(scope="module")
def model():
    return SoftN((2, 1), family=NB, random_state=0).fit(counts(4000, missing=0.1))


def assert_recovered(model):
    np.testing.assert_allclose(model.weights_, WEIGHTS, atol=0.03)
    np.testing.assert_allclose(model.means_, MEANS, rtol=0.06)
    np.testing.assert_allclose(model.dispersions_, DISPERSIONS, rtol=0.2)


@pytest.mark.parametrize(("mean", "dispersion"), [(0.3, 0.2), (5, 0.5), (5, 20), (1e6, 3)])
def test_one_cell_reaches_scipys_maximum_likelihood(mean, dispersion):
    column = nbinom(mean, dispersion).rvs(2000, random_state=0)
    fitted = SoftN(1, family=NB, blur=0, tol=1e-12).fit(column[:, None])
    best = optimize.minimize_scalar(lambda log: -nbinom(column.mean(), np.exp(log)).logpmf(column).sum(), (-1, 1))
    assert fitted.means_.item() == pytest.approx(column.mean())
    assert fitted.dispersions_.item() == pytest.approx(np.exp(best.x), rel=1e-3)


def test_a_mixture_with_missing_values_is_recovered_and_scored_as_scipy_does(model):
    assert_recovered(model)
    table = counts(50, missing=0.3)
    np.testing.assert_allclose(model.score_samples(table), logsumexp(scipy_log_joint(model, table), 1), atol=1e-9)
    assert model.bic(table) == pytest.approx(9 * np.log(50) - 2 * 50 * model.score(table))


@pytest.mark.parametrize("column", [stats.poisson(4), stats.binom(10, 0.5), stats.randint(0, 1)])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_counts_that_are_not_overdispersed_score_as_under_a_poisson(column):
    table = column.rvs((1000, 1), random_state=0)
    poisson, fitted = (SoftN(1, family=family).fit(table) for family in ("poisson", NB))
    assert fitted.score(table) == pytest.approx(poisson.score(table), abs=0.005)


@pytest.mark.parametrize("kind", [SoftN, HardN])
@pytest.mark.parametrize("link", ["kl", "reverse", "symmetric"])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_cost_of_a_deep_network_never_rises(kind, link):
    network = kind((5, 2, 1), family=NB, link=link, n_init=1, max_iter=40, random_state=0).fit(counts(300, 0.1))
    assert np.diff(network.cost_history_).max() < 1e-9


def test_both_back_ends_and_precisions_agree():
    table = counts(300, missing=0.1)
    eager, compiled, single = (
        SoftN((2, 1), family=NB, n_init=1, random_state=0, **options).fit(table)
        for options in ({}, {"backend": "jax"}, {"dtype": "float32"})
    )
    np.testing.assert_allclose(compiled.dispersions_, eager.dispersions_, rtol=1e-6)
    np.testing.assert_allclose(single.dispersions_, eager.dispersions_, rtol=0.02)


def test_it_streams_in_passes_and_online(monkeypatch):
    monkeypatch.setattr("mdlbench.data.survey.MOST_ROWS", 1000)
    batches = np.array_split(counts(12_000), 12)
    assert_recovered(SoftN((2, 1), family=NB, n_init=1, random_state=0).fit_batches(lambda: batches))
    online = SoftN((2, 1), family=NB, n_init=1, random_state=0)
    for batch in batches:
        online.partial_fit(batch)
    assert_recovered(online)


def test_imputed_means_and_draws_follow_the_conditional_distribution(model):
    row = np.array([[12.0, np.nan]])
    (responsibilities,) = softmax(scipy_log_joint(model, row), 1)
    assert model.impute(row)[0, 1] == pytest.approx(responsibilities @ model.means_[:, 1])
    drawn = model.impute(row.repeat(4000, 0), draws=1, random_state=0)[0, :, 1]
    grid = np.arange(600)
    expected = nbinom(model.means_[:, 1], model.dispersions_[:, 1]).cdf(grid[:, None]) @ responsibilities
    assert np.abs(stats.ecdf(drawn).cdf.evaluate(grid) - expected).max() < 0.03


def test_samples_have_each_cells_mean_and_variance(model):
    rows, cells = model.sample(40_000, random_state=0)
    grouped, expected = pd.DataFrame(rows).groupby(cells), nbinom(model.means_, model.dispersions_)
    np.testing.assert_allclose(grouped.mean(), expected.mean(), rtol=0.03)
    np.testing.assert_allclose(grouped.var(), expected.var(), rtol=0.08)


@pytest.mark.usefixtures("x64")
def test_numpyro_scores_and_draws_the_same_distribution(model):
    distribution, table = model.to_numpyro(), counts(50)
    np.testing.assert_allclose(distribution.log_prob(table), model.score_samples(table), atol=1e-6)
    assert distribution.log_prob(np.array([[0.5, 1.0], [-1.0, 1.0]])).tolist() == [-np.inf, -np.inf]
    drawn = distribution.sample(jax.random.key(0), (20_000,))
    np.testing.assert_allclose(drawn.std(0), model.sample(20_000, random_state=0)[0].std(0), rtol=0.05)


def test_it_is_saved_and_pickled_and_a_bad_dispersion_is_refused(model, tmp_path):
    model.save(path := tmp_path / "model.npz")
    for again in (load(path), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(again.dispersions_, model.dispersions_)
        np.testing.assert_array_equal(again.score_samples(counts(20)), model.score_samples(counts(20)))
    np.savez(path, **dict(np.load(path)) | {"layer1.dispersion": -DISPERSIONS})
    with pytest.raises(InputError, match="a dispersion is impossible"):
        load(path)


def test_both_searches_take_it_beside_other_families():
    table = pd.DataFrame(counts(240), columns=["visits", "spend"])
    table["age"] = np.random.default_rng(1).normal(size=240)
    family = {"visits": NB, "spend": NB}
    assert ClusterN(family=family, random_state=0).fit(table).n_clusters_ == 2
    auto = AutoN(family=family, max_cells=3, random_state=0).fit(table)
    assert auto.dispersions_.shape == (2, 2)


@pytest.mark.usefixtures("no_figures")
def test_the_command_lists_each_cells_dispersions(command):
    pd.DataFrame(counts(300), columns=["visits", "calls"]).to_csv("table.csv", index=False)
    keys = "dataset=file", "dataset.path=table.csv", f"dataset.family={NB}", "model=softn", "model.layers=[2,1]"
    assert command("task=fit", *keys, "out=fit")[0] == 0
    listed = pd.read_csv("fit/cells.csv")[["visits dispersion", "calls dispersion"]]
    np.testing.assert_allclose(listed, load("fit/model.npz").dispersions_, rtol=1e-3)


def test_fractions_are_refused_and_so_is_a_baseline_that_would_fit_poissons():
    with pytest.raises(InputError, match=r"1\.5 is not a count, as the negative binomial family needs"):
        SoftN(1, family=NB).fit([[0], [1.5]])
    table = counts(100)
    with pytest.raises(InputError, match="negative_binomial"):
        LatentClasses(family=NB).fit(table)
    assert Independent(NB).fit(table).score(table) == Independent("poisson").fit(table).score(table)
