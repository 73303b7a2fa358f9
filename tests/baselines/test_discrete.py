"""The opponents for discrete and mixed tables."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import adjusted_rand_score

from mdlbench.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
FAMILY = {"town": "categorical", "smoker": "bernoulli", "visits": "poisson", "age": "gaussian"}


def people(seed, count=300):
    """Rows of two latent classes, the classes, and each row's true log-density."""
    random, towns = np.random.default_rng(seed), np.array([[0.7, 0.2, 0.1], [0.1, 0.2, 0.7]])
    group = np.arange(count) % 2
    town = np.array([random.choice(3, p=towns[each]) for each in group])
    smoker, visits, age = (
        each.rvs(random_state=random)
        for each in (stats.bernoulli(0.1 + 0.8 * group), stats.poisson(1 + 5 * group), stats.norm(30 + 20 * group, 6))
    )
    both = np.array([[0], [1]])
    density = towns[:, town] * stats.bernoulli.pmf(smoker, 0.1 + 0.8 * both) * stats.poisson.pmf(visits, 1 + 5 * both)
    frame = pd.DataFrame({"town": np.array(["a", "b", "c"])[town], "smoker": smoker > 0, "visits": visits, "age": age})
    return frame, group, np.log((density * stats.norm.pdf(age, 30 + 20 * both, 6)).mean(0))


@pytest.mark.parametrize("name", ["independent", "chow_liu", "latent_class", "dp_classes"])
def test_a_mixed_table_gets_a_normalised_density_whose_gaps_are_marginalised(build, name):
    frame = people(0)[0]
    model = build(name, family=FAMILY).fit(frame.mask(np.random.default_rng(0).random(frame.shape) < 0.05))

    def density(*values):
        return np.exp(model.score_samples(pd.DataFrame(product(*values), columns=frame.columns)))

    assert density("abc", [False, True], range(80), [np.nan]).sum() == pytest.approx(1, abs=1e-4)
    lacking = density("b", [None], [3], [np.nan])[0]
    assert density("b", [False, True], [3], np.arange(-40, 140, 0.05)).sum() / 20 == pytest.approx(lacking, rel=5e-3)
    assert density([None], [None], [np.nan], [np.nan]) == pytest.approx(1)
    with pytest.raises(InputError, match="'z' is an unseen category"):
        density("z", [True], [3], [40])
    with pytest.raises(InputError, match="in the same order"):
        model.score(frame[["town", "smoker", "age", "visits"]])


def test_they_rank_as_the_truth_has_it(build):
    (frame, group, _), (fresh, _, truth) = people(0), people(1, 1000)
    models = {
        name: build(name, family=FAMILY).fit(frame)
        for name in ("independent", "chow_liu", "latent_class", "dp_classes")
    }
    gaps = {name: truth.mean() - model.score(fresh) for name, model in models.items()}
    assert gaps["independent"] > gaps["chow_liu"] + 0.5
    assert gaps["chow_liu"] > 0.1 > max(gaps["latent_class"], gaps["dp_classes"])
    assert models["latent_class"].n_classes_ == 2
    assert (
        min(adjusted_rand_score(group, models[name].predict(frame)) for name in ("latent_class", "dp_classes")) > 0.85
    )


def test_independent_categories_and_a_chain_follow_the_naive_formulas(build):
    random = np.random.default_rng(0)
    chain = np.cumsum(random.random((500, 4)) < [0.5, 0.1, 0.15, 0.1], axis=1) % 2
    frame = pd.DataFrame(chain[:, [2, 0, 3, 1]], columns=list("cadb"))

    def log_shares(columns):
        return np.log(frame.groupby(list(columns))["a"].transform("size") / 500)

    alone = build("independent", family="bernoulli", smoothing=1e-9).fit(frame)
    np.testing.assert_allclose(alone.score_samples(frame), sum(map(log_shares, "abcd")))
    tree = build("chow_liu", family="bernoulli", smoothing=1e-9, prior_rows=[0]).fit(frame)
    assert {"".join(sorted(frame.columns[list(edge)])) for edge in tree.edges_} == {"ab", "bc", "cd"}
    expected = sum(map(log_shares, ["ab", "bc", "cd"])) - sum(map(log_shares, "bc"))
    np.testing.assert_allclose(tree.score_samples(frame), expected)
