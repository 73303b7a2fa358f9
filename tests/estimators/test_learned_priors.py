"""SoftN with the conjugate link."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import betaln, gammaln, logsumexp
from sklearn.metrics import adjusted_rand_score

from mdlbench import HardN, SoftN, load
from mdlbench.datasets.synthetic import small_groups
from mdlbench.families.base.totals import Totals, TotalsConjugate

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
FAMILIES = {"visits": "poisson", "grade": "ordinal", "claims": "negative_binomial"}


def learned(layers, kind=SoftN, **arguments):
    return kind(layers, **{"link": "conjugate", "strength": "auto", "n_init": 1, "random_state": 0} | arguments)


def mixed(rows, seed):
    random = np.random.default_rng(seed)
    group = np.arange(rows) % 3
    columns = {f"x{i}": random.normal(size=rows) + 6 * (group == i) for i in range(3)}
    columns["owner"] = random.random(rows) < 0.1 + 0.4 * group
    columns["shop"] = pd.Categorical(random.integers(12, size=rows), range(12))
    columns["visits"] = random.poisson(2 * 10**group)
    columns["grade"] = group + random.integers(3, size=rows)
    columns["claims"] = random.negative_binomial(2, 0.5 / 3**group)
    return pd.DataFrame(columns), group


@pytest.fixture
def even_root(monkeypatch):
    """A root that is sure of even shares, so that the top layer's prior is known."""

    def root(self, top, strength):
        count = np.full_like(top.mass[:, :1], 1e12)
        return Totals(count, count / max(top.total.shape[-1], 2) * np.ones_like(top.total[:, :1]))

    monkeypatch.setattr(TotalsConjugate, "root", root)


def test_the_evidence_of_two_layers_against_quadrature(even_root):
    """Far groups leave no doubt of a row's cell, so the evidence of a further column is an integral over its parent."""
    random, cells, rows, strength = np.random.default_rng(0), 8, 15, 6.0
    group = np.arange(cells).repeat(rows)
    place = 100.0 * group + random.normal(size=len(group))
    flag = random.random(len(group)) < random.beta(2, 4, cells)[group]
    table = pd.DataFrame({"place": place, "flag": flag})
    both, alone = (
        learned((cells, 1), family="auto", strength=strength, init=group, tol=1e-9).fit(each)
        for each in (table, table[["place"]])
    )
    shares = np.linspace(0, 1, 2001)[1:-1, None]
    ones, (a, b) = np.bincount(group, flag), (strength * shares, strength * (1 - shares))
    log_joint = (betaln(a + ones, b + rows - ones) - betaln(a, b)).sum(1)
    log_joint += stats.beta(strength / 2, strength / 2).logpdf(shares[:, 0])
    assert alone.mdl(table[["place"]]) - both.mdl(table) == pytest.approx(logsumexp(log_joint) - np.log(2000), abs=0.3)


def test_one_cell_of_categories_has_the_exact_evidence_of_its_prior(even_root):
    values = pd.DataFrame({"shop": list("aabacabbbaad")})
    net = learned(1, family="categorical", strength=5.0).fit(values)
    prior, counts = np.full(4, 5 / 4), values["shop"].value_counts().sort_index()
    orders = gammaln(13) - gammaln(counts + 1).sum()
    assert -net.mdl(values) == pytest.approx(stats.dirichlet_multinomial.logpmf(counts, prior, 12) - orders)


def test_the_evidence_chooses_the_width(base):
    assert np.argmin([learned((cells, 1)).fit(base).mdl(base) for cells in range(1, 7)]) + 1 == 3


@pytest.mark.parametrize("families", [1, 3])
def test_a_middle_layer_finds_families_of_shape_and_costs_nothing_without_them(families):
    sample = small_groups(families=families, rows=1360, random_state=0)
    train, test = np.split(sample.values, [360])
    two, three = (learned(layers, init=sample.labels[:360]).fit(train) for layers in ((36, 1), (36, 3, 1)))
    if families == 1:
        assert three.score(test) > two.score(test) - 0.05
        assert three.mdl(train) > two.mdl(train) - 1
    else:
        assert three.score(test) > two.score(test) + 0.5
        assert three.mdl(train) < two.mdl(train)
        assert adjusted_rand_score(sample.groups[360:], three.predict(test, layer=2)) > 0.9


def test_the_predictive_is_a_density_in_any_units():
    rows = np.random.default_rng(0).normal(size=(12, 2)) + 5 * (np.arange(12) % 2)[:, None]
    net = learned((3, 1)).fit(rows)
    steps = np.linspace(-8, 8, 401)
    grid, widths = np.sinh(steps), np.cosh(steps) * (steps[1] - steps[0])
    density = np.exp(net.score_samples(np.reshape(np.meshgrid(grid, grid), (2, -1)).T)).reshape(401, 401)
    assert widths @ density @ widths == pytest.approx(1, abs=2e-3)
    scaled = rows * [1e-4, 1e6] + 3
    assert learned((3, 1)).fit(scaled).score(scaled) == pytest.approx(net.score(rows) - np.log(100), abs=1e-6)


@pytest.mark.parametrize(
    ("layers", "arguments"),
    [
        ((3, 1), {}),
        (3, {"covariance_type": "diag", "dtype": "float32"}),
        ((5, 2, 1), {"kind": HardN, "covariance_type": "spherical", "upper_weights": "learned", "max_iter": 30}),
        ((3, 1), {"covariance_type": "tied", "tails": True}),
        ((3, 1), {"covariance_type": "factor", "n_factors": 1}),
    ],
)
def test_every_family_with_gaps_beats_the_papers_link_and_survives_storing(layers, arguments, tmp_path):
    (train, _), (test, _) = mixed(90, 0), mixed(300, 1)
    train = train.mask(np.random.default_rng(2).random(train.shape) < 0.05)
    net = learned(layers, family=FAMILIES, **arguments).fit(train)
    assert net.score(test) > learned(layers, family=FAMILIES, link="kl", strength=1, **arguments).fit(train).score(test)
    net.save(tmp_path / "model.npz")
    for again in (load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(net))):
        np.testing.assert_array_equal(again.score_samples(test), net.score_samples(test))
        assert again.mdl(train) == net.mdl(train)
        pd.testing.assert_frame_equal(again.strengths_, net.strengths_)


def test_a_useless_column_is_tied_to_its_parent():
    strengths = learned((3, 1), family=FAMILIES).fit(mixed(600, 0)[0]).strengths_.loc[1]
    assert strengths["shop"] > 100 > 10 > strengths["owner"]


def test_weights_are_repeated_rows():
    table, group = mixed(60, 0)
    weights = np.random.default_rng(0).integers(1, 4, 60)
    weighted = learned((3, 1), family=FAMILIES, init=group).fit(table, sample_weight=weights)
    repeated = learned((3, 1), family=FAMILIES, init=group.repeat(weights)).fit(table.loc[table.index.repeat(weights)])
    np.testing.assert_allclose(weighted.score_samples(table), repeated.score_samples(table), atol=1e-6)


def test_streams_agree_with_a_fit_in_memory():
    random = np.random.default_rng(0)
    rows = random.normal(size=(150_000, 2)) + 5 * random.integers(3, size=(150_000, 1))
    whole, online = learned((3, 1)).fit(rows), learned((3, 1))
    passes = learned((3, 1)).fit_batches(lambda: np.split(rows, 5))
    for batch in np.split(rows, 15):
        online.partial_fit(batch)
    assert [passes.score(rows), online.score(rows)] == pytest.approx([whole.score(rows)] * 2, abs=2e-3)
    assert passes.mdl(rows) == pytest.approx(whole.mdl(rows), abs=5)
    with pytest.raises(ValueError, match="link differ"):
        online.set_params(link="kl", strength=1).partial_fit(rows[:10])


@pytest.mark.parametrize(
    ("arguments", "cause"), [({"link": "kl"}, 'is for link="conjugate"'), ({"strength": 0}, "above 0")]
)
def test_a_strength_that_the_link_cannot_have(base, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        learned(2, **arguments).fit(base)


@pytest.mark.parametrize(
    "rows",
    [
        np.repeat([[0.0, 0], [1, 5], [9, 2]], 20, 0),
        np.column_stack([np.arange(30.0), np.ones(30)]),
        np.random.default_rng(0).normal(size=(5, 12)),
        np.random.default_rng(0).normal(size=(90, 2)) + 1e6 * (np.arange(90) % 3)[:, None],
    ],
    ids=["three distinct rows", "constant column", "a cell for each row", "far apart"],
)
def test_degenerate_tables_give_finite_answers(rows):
    net = learned((5, 2, 1)).fit(rows)
    assert np.isfinite([net.score(rows), net.score(rows + 0.5), net.mdl(rows)]).all()


def test_many_cells_that_are_all_alike_are_no_shorter_than_one():
    coins = np.random.default_rng(1).random((300, 6)) < 0.4
    options = {"family": "bernoulli", "link": "conjugate", "strength": "auto", "n_init": 1, "random_state": 0}
    one, many = (SoftN((cells, 1), **options).fit(coins).mdl(coins) for cells in (1, 50))
    assert one < many
