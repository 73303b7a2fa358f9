"""What rests on a model's reference: outliers, drift, and the uncertainty of multiple imputations."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from mdlbench import AutoN, ClusterN, SoftN, load
from mdlbench.bench.studies.pooling import pooled
from mdlbench.model.survival import Survival

pytestmark = pytest.mark.filterwarnings("ignore::mdlbench.errors.DataWarning")


def records(rows, seed, shares=(0.5, 0.3, 0.2)):
    random = np.random.default_rng(seed)
    group = random.choice(3, rows, p=shares)
    columns = {
        "age": (25 + 15 * group + random.gamma(4, 2, rows)).round(),
        "debt": (random.random(rows) < 0.3) * random.lognormal(7, 0.8, rows).round(),
        "score": np.where(random.random(rows) < 0.1, np.nan, 8 * group + random.normal(size=rows)),
        "home": np.array(["rent", "own", "other", "family"])[group + random.integers(2, size=rows)],
    }
    return pd.DataFrame(columns)


TRAIN, FRESH = records(2500, 0), records(8000, 1)


@pytest.fixture(scope="module")
def model():
    return SoftN((3, 1), family="auto", warp=True, n_init=1, random_state=0).fit(TRAIN)


def test_a_survival_function_follows_the_ranks_and_then_an_exponential_tail():
    survival = Survival.of(2 * stats.expon.ppf(np.arange(1, 2000) / 2000), np.ones(1999), usual_scale=2)
    scores = np.array([0.1, 1, 5, 10, 30])
    np.testing.assert_allclose(survival.log_p(scores), -scores / 2, rtol=0.03)


def test_pvalues_are_uniform_on_fresh_rows_and_on_training_rows(model):
    fresh = model.outlier_pvalues(FRESH)
    assert np.mean(fresh < 0.01) == pytest.approx(0.01, abs=0.005)
    assert stats.kstest(fresh, "uniform").statistic < 0.04
    assert stats.ks_2samp(fresh, model.outlier_pvalues(TRAIN)).pvalue > 0.01
    assert model.outlier_pvalues(FRESH[:1].mask(np.ones((1, 4), bool))) == 1


def test_no_row_vouches_for_itself_in_a_short_wide_table():
    *tables, fresh = np.split(np.random.default_rng(0).normal(size=(1000, 25)), np.arange(1, 6) * 60)
    models = (SoftN(2, n_init=1, random_state=0).fit(train.repeat(3, 0)) for train in tables)
    assert np.mean([model.outlier_pvalues(fresh) < 0.2 for model in models]) == pytest.approx(0.2, abs=0.05)


def test_a_clump_cannot_hide_in_a_cell_of_its_own():
    random = np.random.default_rng(0)
    along = random.normal(size=(1000, 1)) + 0.3 * random.normal(size=(1000, 2))
    rows = np.vstack([along, [1.5, -1.5] + 0.01 * random.normal(size=(9, 2))])  # each column alone is ordinary
    model = SoftN(2, init=np.arange(1009) >= 1000, random_state=0).fit(rows)
    assert model.score_samples(rows[1000:]).min() > np.median(model.score_samples(rows))
    assert model.outlier_pvalues(rows[1000:]).max() < 0.01


@pytest.mark.parametrize("estimator", [AutoN(max_cells=4), ClusterN(noise=True)], ids=repr)
def test_mistyped_values_are_flagged_and_named(estimator):
    table = TRAIN[:700].copy()
    table.loc[0, "age"], table.loc[1, "debt"] = 150, 999_999
    model = estimator.set_params(random_state=0).fit(table)
    assert model.outlier_pvalues(table[:2]).max() < 1e-3
    assert model.explain(table[:2]).idxmin(axis=1).tolist() == ["age", "debt"]
    if isinstance(model, ClusterN):
        assert np.flatnonzero(model.labels_ < 0).tolist() == [0, 1]


@pytest.mark.parametrize(
    "rows", [np.vstack([np.random.default_rng(0).normal(size=(8, 2)), [30, 0]]), np.append(np.zeros(1000), 20)[:, None]]
)
def test_a_far_row_is_flagged_among_few_rows_and_among_equal_ones(rows):
    last = [len(rows) - 1]
    assert np.flatnonzero(AutoN(random_state=0).fit(rows).outlier_pvalues(rows) < 0.01).tolist() == last
    assert np.flatnonzero(ClusterN(noise=True, random_state=0).fit(rows).labels_ < 0).tolist() == last


def test_a_guessed_scale_hides_no_number_far_beyond_it():
    answers = pd.DataFrame({"a": np.arange(200) % 2, "b": np.random.default_rng(0).normal(size=200)})
    model, typo = SoftN(1, family="auto").fit(answers), pd.DataFrame({"a": [1, 33], "b": 0.0})
    assert (model.outlier_pvalues(typo) < 0.01).tolist() == (model.explain(typo)["a"] < 0.01).tolist() == [False, True]


def test_drift_names_the_column_and_is_quiet_otherwise(model):
    assert model.drift(FRESH)["p_value"].min() > 0.01
    assert model.drift(FRESH[:3])["p_value"].min() > 0.01
    changed = FRESH[:300].assign(age=FRESH["age"] * 12, home=FRESH["home"].replace("rent", "own"))
    found = model.drift(changed)
    assert list(found.index[found["p_value"] < 1e-6]) == ["age", "home"]
    assert found["shift"]["age"] == pytest.approx(
        (changed["age"].mean() - TRAIN["age"].mean()) / TRAIN["age"].std(ddof=0)
    )
    assert found["shift"]["home"] == pytest.approx(0.25, abs=0.06)
    assert model.drift(FRESH.assign(age=FRESH["age"].mask(FRESH.index % 5 == 0)))["p_value"]["age"] < 1e-6


def test_drift_of_two_values_is_fishers_test():
    train, new = (pd.DataFrame({"a": np.arange(rows) < ones}) for rows, ones in ((90, 30), (50, 28)))
    expected = 2 * stats.fisher_exact([[30, 60], [28, 22]], "less").pvalue
    assert SoftN(1, family="auto").fit(train).drift(new)["p_value"]["a"] == pytest.approx(
        2 * expected
    )  # for two levels


def test_the_clusters_shares_move_only_if_the_rows_do(model):
    assert model.changes(model.take_census(records(400, 2, (0.3, 0.3, 0.4))))[1].p_value < 1e-3
    train, fresh = np.split(np.random.default_rng(0).normal(size=(4300, 12)), [300])
    overfitted = SoftN((8, 1), n_init=1, random_state=0).fit(train)
    assert overfitted.changes(overfitted.take_census(fresh))[1].p_value > 0.01


def test_the_reference_is_stored_whole_and_refused_if_it_is_damaged(model, tmp_path):
    model.save(tmp_path / "model.npz")
    for again in (load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(again.outlier_pvalues(FRESH[:50]), model.outlier_pvalues(FRESH[:50]))
        pd.testing.assert_frame_equal(again.drift(FRESH), model.drift(FRESH))
        pd.testing.assert_frame_equal(again.impute(FRESH[:50], 2, 0)[1], model.impute(FRESH[:50], 2, 0)[1])
    arrays = dict(np.load(tmp_path / "model.npz"))
    np.savez(tmp_path / "bad.npz", **arrays | {"reference.panel2.covariance": -arrays["reference.panel2.covariance"]})
    with pytest.raises(ValueError, match="damaged"):
        load(tmp_path / "bad.npz")


def test_streams_and_given_parameters_have_a_reference_and_later_edits_do_not_reach_it():
    rows, fresh = np.split(np.random.default_rng(0).normal(size=(6000, 2)), 2)
    online = SoftN(1, random_state=0).partial_fit(rows[:1500]).partial_fit(rows[1500:])
    streamed = SoftN(1, random_state=0).fit_batches(lambda: np.split(rows, 3))
    models = [online, streamed, SoftN(1, random_state=0).fit(rows), SoftN.from_parameters([1], [[0, 0]], [1.0])]
    rows += 100
    for model in models:
        assert np.mean(model.outlier_pvalues(fresh) < 0.1) == pytest.approx(0.1, abs=0.025)
        assert model.drift(fresh)["p_value"].min() > 0.01


@pytest.mark.parametrize("rows", [300, 6000])
def test_imputations_vary_as_the_posterior_of_a_regression_does(rows):
    random = np.random.default_rng(0)
    x = random.normal(size=rows)
    is_seen = random.random(rows) < stats.logistic.cdf(-1 - x)
    table = np.column_stack([x, np.where(is_seen, x + random.normal(size=rows), np.nan)])
    means = SoftN(1, random_state=0).fit(table).impute(table, 40, 0)[..., 1].mean(1)

    design, lacking = (np.column_stack([np.ones(len(own)), own]) for own in (x[is_seen], x[~is_seen]))
    coefficients, (squares,), *_ = np.linalg.lstsq(design, table[is_seen, 1])
    of_coefficients = lacking.sum(0) @ np.linalg.inv(design.T @ design) @ lacking.sum(0)
    deviation = np.sqrt(squares / (len(design) - 2) * (of_coefficients + len(lacking))) / rows
    assert 0.75 < means.std(ddof=1) / deviation < 1.4  # without the coefficients' error it would be under 0.5
    assert means.mean() == pytest.approx(
        (np.nansum(table[:, 1]) + lacking.sum(0) @ coefficients) / rows, abs=0.6 * deviation
    )


def test_rubins_rules_by_hand():
    estimate, reach = pooled(np.array([1.0, 2.0, 3.0]), np.array([0.5, 1.0, 1.5]))
    assert (estimate, reach) == pytest.approx((2, stats.t.ppf(0.975, 6.125) * np.sqrt(7 / 3)))


def test_clustern_imputes_a_straight_relation_as_surely_as_a_regression_does():
    random = np.random.default_rng(0)
    x = random.normal(size=200)
    table = np.column_stack([x, np.where(x < 0, x + 0.3 * random.normal(size=200), np.nan)])
    drawn = ClusterN(1, warp=False, random_state=0).fit(table).impute([[2, np.nan]], 80, 0)[:, 0, 1]
    assert (drawn.mean(), drawn.std()) == pytest.approx((2, 0.35), abs=0.25)
