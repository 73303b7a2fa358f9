"""What the searches do about copies, weights, mistyped values and useless columns, and what their samples can hold."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import adjusted_rand_score

from mdlbench import AutoN, ClusterN, load
from mdlbench.bench import samples
from mdlbench.data.copies import as_evidence
from mdlbench.data.data import Data
from mdlbench.data.schema import Schema

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
AUTO = AutoN(random_state=0)


def three_blobs(rows, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, 3)) + 6 * np.eye(3)[np.arange(rows) % 3]


def evidence_in(rows, weights=None):
    schema = Schema.of_measurements(range(rows.shape[1]), "full")
    return as_evidence(Data.of(schema, rows[None], weights)).weights.sum()


def test_only_ties_that_chance_explains_count_as_evidence():
    rows = three_blobs(900)
    assert evidence_in(rows.repeat(3, 0)) == pytest.approx(900)
    assert evidence_in(rows, np.arange(900) % 5 + 1.0) == pytest.approx(900)
    assert evidence_in(rows.round()) == pytest.approx(900, rel=0.02)
    assert evidence_in(np.vstack([rows, np.zeros((300, 3))])) == pytest.approx(1200)


def test_copies_and_weights_give_one_model_as_good_as_that_of_the_rows():
    rows, fresh = np.split(np.random.default_rng(0).normal(size=(1100, 4)), [100])
    copied, weighted = clone(AUTO).fit(np.tile(rows, (3, 1))), clone(AUTO).fit(rows, sample_weight=3)
    np.testing.assert_array_equal(copied.score_samples(fresh), weighted.score_samples(fresh))
    assert copied.score(fresh) == pytest.approx(clone(AUTO).fit(rows).score(fresh), abs=0.05)


def test_a_histogram_with_large_counts_has_its_two_groups():
    values = np.arange(-8.0, 17)
    counts = np.round(1e4 * (np.exp(-(values**2) / 8) + np.exp(-((values - 9) ** 2) / 8)))
    assert len(AutoN(max_cells=4, random_state=0).fit(values[:, None], sample_weight=counts).weights_) == 2


def test_copies_add_no_clusters():
    assert ClusterN(random_state=0).fit(three_blobs(60).repeat(8, 0)).n_clusters_ == 3


@pytest.mark.parametrize("weights", [None, 2, np.arange(240) % 5 + 1])
def test_weights_add_no_cells_to_skewed_groups(weights):
    rows = np.random.default_rng(0).gamma(4, size=(240, 2)) + 20 * np.eye(3, 2)[np.arange(240) % 3]
    assert len(clone(AUTO).fit(rows, sample_weight=weights).weights_) in (3, 4)


@pytest.mark.parametrize("relation", ["copy", "sum", "shares"])
def test_a_dependent_column_adds_no_cells(relation):
    rows = three_blobs(300)
    shares = (rows + 10) / (rows + 10).sum(1, keepdims=True)
    tables = {"copy": np.c_[rows, rows[:, 0]], "sum": np.c_[rows, rows[:, :2].sum(1)], "shares": shares}
    assert len(clone(AUTO).fit(tables[relation]).weights_) == 3


@pytest.mark.parametrize("value", [1000, 1e30])
def test_a_mistyped_value_hardly_moves_the_rest(value):
    rows, fresh = three_blobs(300), three_blobs(600, 1)
    clean = clone(AUTO).fit(rows).score(fresh)
    rows[7, 1] = value
    auto = clone(AUTO).fit(rows)
    assert len(auto.weights_) == 3
    assert auto.score(fresh) == pytest.approx(clean, abs=0.03)
    assert np.abs(auto.sample(2000, random_state=0)[0]).max() < 100


@pytest.mark.parametrize("search", [AutoN(max_cells=6, random_state=0), ClusterN(random_state=0)], ids=repr)
def test_a_useless_column_of_many_categories_is_taken_as_text_and_hides_nothing(search, tmp_path):
    codes = np.random.default_rng(0).integers(200, size=600)
    table = pd.DataFrame(three_blobs(600), columns=list("xyz")).assign(code=[f"c{code}" for code in codes])
    table["plan"] = np.array(list("abc"))[np.arange(600) % 3]
    clone(search).fit(table).save(tmp_path / "model.npz")
    auto = load(tmp_path / "model.npz")
    assert list(auto.families_.values()) == ["gaussian"] * 3 + ["categorical"] * 2
    assert adjusted_rand_score(np.arange(600) % 3, auto.predict(table)) > 0.98


def test_best_params_describe_a_network_in_the_density():
    auto = AutoN(max_cells=4, random_state=0).fit(load_breast_cancer().data[:150, :10])
    (cells, parents, *_), results = auto.best_params_["layers"], pd.DataFrame(auto.cv_results_)
    named = (
        results.set_index(["cells", "parents", "link"]).sort_index().loc[[(cells, parents, auto.best_params_["link"])]]
    )
    assert named["share"].sum() >= 0.02
    assert results["share"].sum() == pytest.approx(1)


def accounts(rows, seed):
    random = np.random.default_rng(seed)
    is_rich = random.random(rows) < 0.4
    columns = {
        "age": (18 + random.gamma(3, 5 + 3 * is_rich)).astype(np.uint8),
        "debt": 50 * np.round(random.lognormal(2 + is_rich, 1) * (random.random(rows) < 0.3)),
        "rate": random.exponential(1 + is_rich).round(2).astype(np.float32),
        "loss": -random.exponential(1, rows),
        "plan": pd.Categorical(np.where(is_rich, "gold", "basic"), ["basic", "gold"], ordered=True),
    }
    return pd.DataFrame(columns)


@pytest.fixture(scope="module", params=[AutoN(max_cells=6, random_state=0), ClusterN(2, random_state=0)], ids=repr)
def fitted(request):
    return clone(request.param).fit(accounts(500, 0))


def assert_possible(table):
    assert (table[["age", "debt", "rate"]] >= 0).all(axis=None) and (table["loss"] <= 0).all()
    assert (table["age"] % 1 == 0).all() and (table["debt"] % 50 == 0).all()
    np.testing.assert_allclose(table["rate"], table["rate"].astype(float).round(2), atol=1e-5)


def test_samples_could_be_real_and_are_no_copies(fitted, tmp_path):
    train, test = accounts(500, 0), accounts(400, 1)
    drawn, _ = fitted.sample(4000, random_state=0)
    assert_possible(drawn)
    pd.testing.assert_series_equal(drawn.dtypes, train.dtypes)
    assert (drawn["debt"] == 0).mean() == pytest.approx((train["debt"] == 0).mean(), abs=0.03)
    assert samples.impossible_share(fitted, train, test, 0) == 0
    assert samples.detection_auc(fitted, train, test, 0) < 0.65
    assert samples.distance_ratio(fitted, train, test, 0) > 0.9
    fitted.save(tmp_path / "model.npz")
    pd.testing.assert_frame_equal(load(tmp_path / "model.npz").sample(4000, random_state=0)[0], drawn)


def test_imputations_and_summaries_keep_to_the_columns_but_scores_do_not(fitted):
    test = accounts(200, 1)
    gappy = test.mask(np.random.default_rng(0).random(test.shape) < 0.3)
    for table in (fitted.impute(gappy), *fitted.impute(gappy, draws=2, random_state=0)):
        assert_possible(table)
        pd.testing.assert_series_equal(table.dtypes, gappy.dtypes)
        pd.testing.assert_frame_equal(table.where(gappy.notna()), gappy)
    assert (fitted.means_[:, :3] >= 0).all()
    assert np.isfinite(fitted.score_samples(test.assign(debt=-12.5))).all()


class Replay:
    def __init__(self, rows):
        self.rows = rows

    def sample(self, count):
        return self.rows[:count]


def test_the_measures_catch_copies_and_impossible_rows():
    train, test = np.split(np.random.default_rng(0).poisson(20, (400, 4)) * 1.0, 2)
    assert samples.distance_ratio(Replay(train), train, test, 0) == 0
    halves = Replay(train + 0.5 * (np.arange(200) % 2)[:, None])
    assert samples.impossible_share(halves, train, test, 0) == 0.5
    assert samples.detection_auc(Replay(train + 20), train, test, 0) > 0.95
