"""Conditional answers against the joint density, summed or integrated over the column."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.integrate import cumulative_trapezoid

from mdlbench import AutoN, ClusterN, HardN, SoftN, load

pytestmark = pytest.mark.filterwarnings("ignore::mdlbench.errors.DataWarning")
FAMILY = {"visits": "poisson", "claims": "negative_binomial", "grade": "ordinal"}


def customers(rows, seed):
    random = np.random.default_rng(seed)
    group, shared = random.integers(2, size=rows), random.normal(size=rows)
    columns = {
        "size": 3 * group + shared + 0.5 * random.normal(size=rows),
        "spend": np.exp(1 + 0.5 * group + 0.5 * shared + 0.3 * random.normal(size=rows)),
        "age": 2 * shared + random.standard_t(5, rows),
        "town": np.array(["north", "east", "south"])[group + random.integers(2, size=rows)],
        "member": random.random(rows) < 0.2 + 0.5 * group,
        "visits": random.poisson(2 + 6 * group),
        "claims": random.negative_binomial(2, 0.5 / (1 + group)),
        "grade": 1 + group + random.integers(3, size=rows),
    }
    return pd.DataFrame(columns)


TRAIN = customers(300, 0)
ROWS = customers(4, 1).assign(age=[0.5, np.nan, 9.0, np.nan], town=["north", None, "east", "south"])
MODELS = {
    "warps and tails": SoftN((2, 1), family=FAMILY, warp=True, tails=True, n_init=1),
    "factors": HardN(2, family=FAMILY, covariance_type="factor", n_factors=1, n_init=1, bounds={"spend": (0, None)}),
    "diagonal predictive": SoftN((2, 1), family=FAMILY, covariance_type="diag", link="conjugate", n_init=1),
    "stack": AutoN(family=FAMILY, max_cells=2),
    "clusters": ClusterN(family=FAMILY),
}


@pytest.fixture(scope="module", params=MODELS)
def model(request):
    return MODELS[request.param].set_params(random_state=0).fit(TRAIN)


def by_joint_density(model, column, grid):
    """`(rows, grid)`: the joint density over that of the rest of the row."""
    tried = ROWS.loc[ROWS.index.repeat(len(grid))].assign(**{column: np.tile(grid, len(ROWS))})
    rest = model.score_samples(ROWS.assign(**{column: np.nan}))
    return np.exp(model.score_samples(tried).reshape(len(ROWS), -1) - rest[:, None])


@pytest.mark.parametrize("column", ["size", "spend"])
def test_a_measurement_agrees_with_quadrature(model, column):
    grid = np.sinh(np.linspace(-7.5, 7.5, 4001))
    grid = np.geomspace(1e-9, 900, 4001) if column in (model.bounds or ()) else grid
    density, given = by_joint_density(model, column, grid), model.conditional(ROWS.drop(columns=column), column)
    below = cumulative_trapezoid(density, grid, initial=0)
    np.testing.assert_allclose(given.mean(), np.trapezoid(density * grid, grid), rtol=2e-3, atol=2e-3)
    expected = [np.interp([0.05, 0.5, 0.95], each, grid) for each in below]
    np.testing.assert_allclose(given.quantile([0.05, 0.5, 0.95]), expected, rtol=2e-3, atol=2e-3)
    np.testing.assert_allclose(
        np.exp(given.log_density(grid[None, 2300::400])), density[:, 2300::400], rtol=1e-6, atol=1e-300
    )
    own = np.array([np.interp(value, grid, each) for value, each in zip(ROWS[column], below, strict=True)])
    np.testing.assert_allclose(model.explain(ROWS)[column], 2 * np.minimum(own, 1 - own), atol=1e-3)


@pytest.mark.parametrize("column", ["visits", "claims", "grade"])
def test_a_count_or_a_level_agrees_with_its_sums(model, column):
    grid = np.arange(1, 5) if column == "grade" else np.arange(400)
    mass, given, own = by_joint_density(model, column, grid), model.conditional(ROWS, column), ROWS[[column]].to_numpy()
    np.testing.assert_allclose(given.mean(), mass @ grid, rtol=1e-6)
    np.testing.assert_array_equal(given.quantile(0.9), grid[(mass.cumsum(1) < 0.9).sum(1)])
    np.testing.assert_allclose(np.exp(given.log_density(ROWS[column])), mass[grid == own], rtol=1e-6)
    tails = np.minimum(mass.sum(1, where=grid <= own), mass.sum(1, where=grid >= own))
    np.testing.assert_allclose(model.explain(ROWS)[column], np.minimum(2 * tails, 1), rtol=1e-4)


def test_categories_agree_with_the_joint_density(model):
    found = model.conditional(ROWS.set_axis(list("abcd")), "town").probabilities()
    assert list(found.index) == list("abcd")
    np.testing.assert_allclose(found, by_joint_density(model, "town", found.columns.to_numpy()), atol=1e-9)
    no_likelier = found.loc["a"][found.loc["a"] <= found.loc["a", "north"]].sum()
    np.testing.assert_allclose(model.explain(ROWS)["town"][:2], [no_likelier, np.nan])
    np.testing.assert_allclose(
        model.conditional(ROWS, "member").mean(), by_joint_density(model, "member", [True])[:, 0]
    )


def test_samples_keep_what_is_given_and_follow_the_conditional(model):
    given = {"town": "south", "age": 1.5}
    drawn, labels = model.sample(4000, 0, given=given)
    assert (drawn[list(given)] == pd.Series(given)).all(axis=None) and len(labels) == 4000
    row = pd.DataFrame([given], columns=TRAIN.columns)
    quartiles = model.conditional(row, "size").quantile([0.25, 0.5, 0.75])[0]
    np.testing.assert_allclose([np.mean(drawn["size"] < each) for each in quartiles], [0.25, 0.5, 0.75], atol=0.025)
    assert drawn["visits"].mean() == pytest.approx(model.conditional(row, "visits").mean()[0], rel=0.03)


def test_a_gaussian_gives_the_textbook_regression_however_far_out():
    model = SoftN.from_parameters([1], [[1, 2]], [[[4, 1.2], [1.2, 1]]])
    rows = np.array([[3.0, 0.0], [1.0, 25.0], [1.0, 1e4], [1.0, 1e30]])
    law = stats.norm(2 + 0.3 * (rows[:, 0] - 1), 0.8)
    np.testing.assert_allclose(model.conditional(rows[:, :1], 1).quantile(0.999), law.ppf(0.999), rtol=1e-6)
    tails = model.explain(rows).to_numpy()
    np.testing.assert_allclose(tails[:2, 1], 2 * np.minimum(law.cdf(rows[:, 1]), law.sf(rows[:, 1]))[:2], rtol=1e-9)
    assert (np.diff(tails[:, 1]) < 0).all() and (tails[1:, 0] > tails[1:, 1]).all() and tails.min() > 0


def test_columns_that_are_labelled_by_numbers_keep_their_labels(tmp_path):
    table = TRAIN[["size", "spend", "age"]].set_axis([1, 2, 3], axis=1)
    SoftN(1).fit(table).save(tmp_path / "model.npz")
    model = load(tmp_path / "model.npz")
    assert model.conditional(table[[2, 3]], 1).mean().mean() == pytest.approx(table[1].mean())
    assert (
        list(model.explain(table[:2])) == list(model.explain(table[:0])) == list(model.drift(table).index) == [1, 2, 3]
    )
    assert model.sample(2, given={1: 0.5})[0][:, 0].tolist() == [0.5, 0.5]


def test_a_spike_at_zero_holds_its_quantiles():
    table = TRAIN[["size", "spend"]].assign(spend=TRAIN["spend"] * (np.arange(300) % 5 < 3))
    model = SoftN(1, zero_inflated=["spend"], bounds={"spend": (0, None)}).fit(table)
    given = model.conditional(table[:1], "spend")
    assert np.exp(given.log_density([0, -1])) == pytest.approx([0.4, 0], abs=0.01)
    drawn = model.sample(8000, 0, given={"size": table["size"][0]})[0][:, 1]
    np.testing.assert_allclose(given.quantile([0.3, 0.7])[0], np.quantile(drawn, [0.3, 0.7]), rtol=0.03)
    assert given.mean()[0] == pytest.approx(drawn.mean(), rel=0.04)


def test_intervals_cover_held_out_rows_and_keep_to_the_column():
    train, test = (
        table[["size", "spend", "age"]].round({"spend": 1}) for table in (customers(600, 2), customers(1500, 3))
    )
    model = AutoN(max_cells=3, random_state=0).fit(train)
    for column in ("size", "spend"):
        low, high = model.conditional(test, column).quantile([0.05, 0.95]).T
        assert 0.87 < test[column].between(low, high).mean() < 0.93
    assert low.min() > 0 and np.allclose(low, low.round(1))


@pytest.mark.parametrize(
    ("question", "message"),
    [
        (lambda model: model.conditional(ROWS, "spent"), "no column 'spent'. Did you mean 'spend'"),
        (lambda model: model.conditional(ROWS, "town").mean(), "'town' holds categories"),
        (lambda model: model.conditional(ROWS, "size").probabilities(), "'size' holds numbers"),
        (lambda model: model.conditional(ROWS, "size").quantile(95), "above 0 and below 1; got 95"),
        (lambda model: model.conditional(ROWS, "size").log_density([1, 2]), "has 4 rows"),
        (lambda model: model.conditional(ROWS, "town").log_density("west"), "'west' is an unseen category"),
        (lambda model: model.sample(2, given={"twon": "north"}), "no column 'twon'"),
        (lambda model: model.sample(2, given={"town": "west"}), "column 'town': 'west' is an unseen category"),
        (lambda model: model.sample(2, given={"visits": 1.5}), "column 'visits': 1.5 is not a count"),
        (lambda model: model.sample(2, given={"size": 0, "age": 1e200}), "column 'age': 1e.200 has zero density"),
        (lambda model: model.sample(2, given={"spend": -3}), "column 'spend': -3"),
        (lambda model: model.sample(2, given={"age": [1, 2]}), "one value for column 'age'"),
    ],
)
@pytest.mark.parametrize("model", ["stack"], indirect=True)
def test_a_bad_question_is_named(model, question, message):
    with pytest.raises(ValueError, match=message):
        question(model)
