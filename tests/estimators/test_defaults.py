"""Ordinary calls that must give the right answer with no option set."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score

from mdlbench import AutoN, ClusterN, HardN, SoftN, load
from mdlbench.errors import InputError

GROUPS = np.repeat([0, 1, 2], [40, 80, 60])
BLOBS = np.random.default_rng(0).normal(size=(180, 3)) + 6 * np.eye(3)[GROUPS]
EACH = [SoftN(), HardN(), AutoN(max_cells=4, effort=0.1), ClusterN(3, warp=False)]


def fitted(model, X, seed=0, **weights):
    return clone(model).set_params(random_state=seed).fit(X, **weights)


@pytest.mark.parametrize("model", EACH, ids=repr)
def test_weights_that_cannot_be_counts_are_scaled_to_a_mean_of_one(model):
    shares = np.random.default_rng(1).random(180) * (np.arange(180) % 9 > 0) / 1024
    counts = shares * (160 / shares.sum())
    with warnings.catch_warnings(action="error"):
        light, scaled = (fitted(model, BLOBS, sample_weight=own) for own in (shares, counts))
    assert adjusted_rand_score(GROUPS, light.predict(BLOBS)) == 1
    np.testing.assert_allclose(light.score_samples(BLOBS), scaled.score_samples(BLOBS), rtol=1e-6)
    for criterion in (light.bic, light.aic, light.mdl, light.icl):
        assert criterion(BLOBS, shares) == pytest.approx(criterion(BLOBS, counts))


def test_draws_are_fresh_unless_they_are_seeded():
    model, gappy = fitted(SoftN(), BLOBS, 2**40), [[0, np.nan, 6]]
    for draw in (lambda **seed: model.sample(5, **seed)[0], lambda **seed: model.impute(gappy, 5, **seed)):
        assert not np.array_equal(draw(), draw())
        assert not np.array_equal(draw(random_state=1), draw(random_state=2))
        for make in (int, np.random.RandomState, np.random.default_rng):
            np.testing.assert_array_equal(draw(random_state=make(1)), draw(random_state=make(1)))


@pytest.mark.parametrize("model", EACH[:3], ids=repr)
def test_cells_are_numbered_by_size_whatever_the_seed(model):
    for seed in range(3):
        np.testing.assert_array_equal(fitted(model, BLOBS, seed).predict(BLOBS), np.array([2, 0, 1])[GROUPS])


def test_equal_cells_and_upper_layers_are_numbered_alike_too():
    groups = np.repeat(range(4), [30, 30, 30, 60])
    rows = np.random.default_rng(0).normal(size=(150, 2)) + np.array([[20, 0], [0, 0], [500, 0], [520, 0]])[groups]
    for seed in range(4):
        for model in (
            fitted(HardN((4, 2, 1)), rows, seed),
            SoftN((4, 2, 1), random_state=seed).fit_batches(lambda: [rows]),
        ):
            np.testing.assert_array_equal(model.predict(rows), np.array([2, 1, 3, 0])[groups])
            np.testing.assert_array_equal(model.predict(rows, 2), groups < 2)


def test_an_order_that_was_given_is_kept(tmp_path):
    started = SoftN(init=GROUPS).fit(BLOBS)
    started.save(tmp_path / "model.npz")
    given = SoftN.from_parameters(started.weights_, started.means_, started.covariances_)
    loaded, unpickled = load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(started))
    for model in (started, loaded, unpickled, given, pickle.loads(pickle.dumps(given)).partial_fit(BLOBS)):
        np.testing.assert_array_equal(model.predict(BLOBS), GROUPS)


def counts(ratio):
    return np.random.default_rng(0).poisson(np.array([[3, 12], [25, 1], [9 * ratio, 2 * ratio]])[GROUPS])


@pytest.mark.parametrize("ratio", [1e2, 1e4, 1e9])
@pytest.mark.parametrize(
    "model",
    [
        SoftN(family="poisson"),
        HardN((3, 2, 1), family="poisson"),
        SoftN(family="poisson", link="reverse"),
        SoftN(family="poisson", link="symmetric"),
        SoftN(family={0: "poisson", 1: "gaussian"}),
        AutoN(family="poisson", max_cells=4, effort=0.1),
        SoftN(),
        HardN(covariance_type="diag"),
    ],
    ids=repr,
)
def test_small_groups_stay_apart_beside_a_huge_one(model, ratio):
    found = fitted(model, counts(ratio))
    assert adjusted_rand_score(GROUPS, found.predict(counts(ratio))) > 0.97
    np.testing.assert_allclose(np.sort(found.means_[:, 0])[:2], [3, 25], rtol=0.25)


@pytest.mark.parametrize("link", ["kl", "reverse", "symmetric"])
def test_far_links_between_counts_never_raise_the_cost_and_still_find_their_parents(link):
    groups = np.arange(200) % 4
    rows = np.random.default_rng(0).poisson(np.array([[1000], [2000], [50_000], [60_000]])[groups])
    model = SoftN((4, 2, 1), family="poisson", link=link, n_init=1, tol=0, max_iter=20, random_state=0)
    with warnings.catch_warnings(action="ignore"):
        assert np.diff(model.fit(rows).cost_history_).max() < 1e-9
    assert adjusted_rand_score(groups // 2, model.predict(rows, 2)) == 1


@pytest.mark.parametrize("unit", [1e160, 1e-160])
@pytest.mark.parametrize("model", [SoftN(warp=True), HardN(covariance_type="diag"), *EACH[2:]], ids=repr)
def test_extreme_units_overflow_nowhere(model, unit):
    rows, gappy = np.exp(BLOBS / 3), np.where(np.eye(3), np.nan, 2.0)
    with warnings.catch_warnings(action="error", category=RuntimeWarning):
        found = fitted(model, rows * unit)
        imputed, drawn = found.impute(gappy * unit) / unit, found.sample(50, 0)[0] / unit
    assert adjusted_rand_score(GROUPS, found.predict(rows * unit)) > 0.6
    assert (imputed > 0).all() and (imputed < 20).all() and 0.5 < np.median(drawn) < 3


def test_a_column_of_mostly_one_value_has_a_scale_in_any_unit():
    rows = np.where(GROUPS[:, None] == [1, 2, 3], 0, BLOBS) * [0, 1, 1] + np.outer(GROUPS == 0, [1, 0, 0]) * BLOBS
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        scores = [fitted(SoftN(), rows * unit).score(rows * unit) + 3 * np.log(unit) for unit in (1, 1e160, 1e-200)]
    np.testing.assert_allclose(scores, scores[0], rtol=1e-6)


def test_a_guess_never_refuses_a_number_but_a_declaration_does():
    table = pd.DataFrame({"x": BLOBS[:, 0], "grade": GROUPS + np.arange(180) % 3 + 1, "flag": GROUPS % 2})
    model = fitted(ClusterN(2, warp=False), table)
    assert list(model.families_.values()) == ["gaussian", "ordinal", "bernoulli"]
    later = pd.DataFrame({"x": [0, np.nan, 1, 2], "grade": [6, 2.4, -3, np.nan], "flag": [0, 0.8, 2, 0.1]})
    nearest = later.assign(grade=[5, 2, 1, np.nan], flag=[0, 1, 1, 0])
    np.testing.assert_array_equal(model.score_samples(later), model.score_samples(nearest))
    assert np.isfinite(model.outlier_scores(later)).all()
    filled = model.impute(later)
    assert filled.notna().all(axis=None) and filled.where(later.notna()).equals(later)
    with pytest.raises(InputError, match="unseen category"):
        fitted(SoftN(1, family={"grade": "ordinal"}), table).score(later)


@pytest.mark.parametrize("first", ["fit", "partial_fit"])
def test_a_third_value_makes_partial_fit_guess_again(first):
    model = getattr(SoftN(1, family="auto", random_state=0), first)([[0], [1]] * 50).partial_fit([[2], [1], [0.5]])
    rows = np.array([0, 1] * 50 + [2, 1, 0.5])
    assert model.score([[1.5]]) == pytest.approx(stats.norm(rows.mean(), rows.std()).logpdf(1.5), abs=0.05)


def test_the_stated_most_effort_is_taken():
    assert len(AutoN(effort=1000, stack=False, max_cells=1).fit(BLOBS).weights_) == 1
    with pytest.raises(InputError, match="at most 1000"):
        AutoN(effort=1000.5).fit(BLOBS)
