"""Long tables: extrapolation between passes, batches, checkpoints and online learning."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from scipy.stats import multivariate_normal
from sklearn.mixture import GaussianMixture

from mdlbench import HardN, SoftN, load
from mdlbench.data.stream import Stream
from mdlbench.data.survey import survey
from mdlbench.engine import passes
from mdlbench.errors import InputError

ROWS = 6000
CLUSTERS = np.repeat([0, 1, 2], [3000, 2000, 1000])
SORTED = np.random.default_rng(0).normal(size=(ROWS, 3)) + np.array([[0, 0, 0], [5, 0, 2], [0, 5, -2]])[CLUSTERS]
SHUFFLED = np.random.default_rng(1).permutation(SORTED)


@pytest.fixture(autouse=True)
def small_scale(monkeypatch):
    """Thousands of rows stand in for millions."""
    monkeypatch.setattr("mdlbench.data.survey.MOST_ROWS", 1000)
    monkeypatch.setattr("mdlbench.data.stream._NUMBERS_A_PIECE", 1)
    monkeypatch.setattr("mdlbench.engine.streams.batches._STARTS", 2)
    monkeypatch.setattr("mdlbench.engine.restarts._MOST_RESTARTS", 4)
    for module in ("engine.passes", "engine.streams.online", "engine.streams.memory"):
        monkeypatch.setattr(f"mdlbench.{module}.start_rows", lambda plan: 512)


def in_batches(table, size=700):
    return lambda: (table[first : first + size] for first in range(0, len(table), size))


def mixed():
    random = np.random.default_rng(2)
    frame = pd.DataFrame(np.where(random.random(SORTED.shape) < 0.05, np.nan, SORTED), columns=list("abc"))
    frame["town"] = np.array(["north", "east", "south", "west"], object)[CLUSTERS + (random.random(ROWS) < 0.2)]
    frame.loc[4321, "town"] = "once"
    return frame.assign(count=random.poisson(1 + CLUSTERS), flag=CLUSTERS == 1)


@pytest.mark.parametrize(
    ("kind", "table", "arguments"),
    [
        (HardN, SORTED, {"layers": (3, 2, 1), "dtype": "float32"}),
        (SoftN, SORTED, {"link": "shape", "strength": (300, 300), "tails": True}),
        (SoftN, SORTED, {"covariance_type": "tied", "dropout": 0.1}),
        (SoftN, np.exp(SORTED / 2), {"warp": True, "bounds": (0, None), "layers": 3}),
        (SoftN, SORTED + 1e5 * CLUSTERS[:, None], {"blur": 0, "layers": 3}),
        (SoftN, mixed(), {"family": {"count": "poisson"}}),
    ],
    ids=["hard", "shape", "tied", "warped", "far", "mixed"],
)
def test_sorted_batches_give_the_fit_of_the_whole_table(kind, table, arguments):
    whole = kind(random_state=0, **arguments).fit(table)
    streamed = kind(random_state=0, **arguments).fit_batches(in_batches(table))
    assert streamed.score(table) == pytest.approx(whole.score(table), abs=0.02 if "warp" in arguments else 1e-3)
    assert streamed.converged_ and streamed.families_ == whole.families_
    assert {name: list(own) for name, own in streamed.probabilities_.items()} == {
        name: list(own) for name, own in whole.probabilities_.items()
    }


def test_weighted_batches_reach_the_maximum_that_scikit_learn_finds():
    counts = np.random.default_rng(3).integers(4, size=ROWS) * (1 + CLUSTERS)
    repeated, batches = SORTED.repeat(counts, 0), in_batches(pd.DataFrame(SORTED).assign(count=counts))
    net = SoftN(3, blur=0, tol=1e-8, random_state=0).fit_batches(batches, weight_column="count")
    best = GaussianMixture(3, tol=1e-8, reg_covar=0, random_state=0).fit(repeated)
    assert net.score(repeated) == pytest.approx(best.score(repeated), abs=1e-6)


def test_the_cut_into_batches_and_a_reused_buffer_change_nothing():
    def through_one_buffer():
        buffer = np.empty((50, 3))
        for batch in in_batches(SORTED, 50)():
            buffer[:] = batch
            yield from (buffer, buffer[:0])

    first, second = (SoftN(random_state=0).fit_batches(each) for each in (lambda: [SORTED], through_one_buffer))
    np.testing.assert_allclose(first.means_, second.means_, atol=1e-9)
    short = SORTED[::10]
    streamed, whole = SoftN(random_state=0).fit_batches(in_batches(short, 7)), SoftN(random_state=0).fit(short)
    np.testing.assert_allclose(streamed.means_, whole.means_, atol=1e-9)


def test_the_sample_is_bounded_and_unbiased_and_holds_what_is_rare():
    frame = mixed().assign(weight=1.0 + 3 * (CLUSTERS == 2))
    frame.loc[[17, 5000], "a"] = 1e3
    shares = []
    for seed in range(10):
        found = survey(Stream(in_batches(frame, 2000), "weight"), "auto", np.random.default_rng(seed))
        piece = found.standing_for_all()
        assert len(piece.frame) < 1200 and {17, 4321, 5000} <= set(piece.positions)
        assert piece.weights.sum() == pytest.approx(9000)
        shares.append(np.bincount(CLUSTERS[piece.positions], piece.weights) / 9000)
    np.testing.assert_allclose(np.mean(shares, 0), np.array([3, 2, 4]) / 9, atol=0.015)


def test_a_bad_weight_and_too_many_categories_name_their_place():
    frame = pd.DataFrame({"x": 0.0, "name": np.arange(12_000), "count": np.where(np.arange(12_000) == 9000, -1, 1)})
    with pytest.raises(InputError, match=r"Row 9000 .* 'count': -1.0 is no weight"):
        SoftN().fit_batches(in_batches(frame), weight_column="count")
    with pytest.raises(InputError, match="Column 'name': The limit of 10,000 categories"):
        SoftN(family={"name": "categorical"}).fit_batches(in_batches(frame, 4000))


def test_categories_that_batches_declare_are_united():
    frame = pd.DataFrame({"x": SORTED[:, 0], "code": 10 - CLUSTERS})
    net = SoftN(3, family="auto", random_state=0)
    net.fit_batches(lambda: (batch.astype({"code": "category"}) for batch in in_batches(frame)()))
    assert list(net.probabilities_["code"]) == [8, 9, 10]


@pytest.mark.parametrize(
    ("batches", "message"),
    [
        ([SORTED], "must be a function"),
        (lambda: SORTED, "must be a function"),
        (lambda: [], "no rows"),
        (lambda: [SORTED, SORTED[:, :2]], r"Batch 1 .* other columns"),
        (lambda: [SORTED[:, 0]], "Batch 0 .* 2D"),
        (lambda once=iter([SORTED]): once, "6,000 rows at first, and now 0"),  # noqa: B008
        (lambda: [SORTED, SORTED.astype(str).astype(object)], "Batch 1 .* holds text, but numbers in an earlier"),
        (lambda: [SORTED, [[0, np.inf, 0]]], "Row 6000 .* infinite"),
        (
            lambda: [SORTED, np.array([[0, "many", 0], [0, 0.5, 0]], object), SORTED],
            "Row 6000 .* 'many' is not a number",
        ),
    ],
)
def test_bad_batches_are_refused_with_the_cause(batches, message):
    with pytest.raises(InputError, match=message):
        SoftN(n_init=1, random_state=0).fit_batches(batches)


@pytest.mark.filterwarnings("ignore:The fit did not converge")
def test_a_killed_fit_goes_on_from_its_last_pass(tmp_path):
    path, calls = tmp_path / "progress.npz", []

    def fit(table=SORTED, dies_at=None, checkpoint=path):
        def batches():
            calls.append(None)
            if len(calls) == dies_at:
                raise KeyboardInterrupt
            return [table]

        calls.clear()
        return SoftN((4, 1), link="shape", tol=1e-7, max_iter=4, random_state=0).fit_batches(
            batches, checkpoint=checkpoint
        )

    unbroken, needed = fit(checkpoint=None), len(calls)
    with pytest.raises(KeyboardInterrupt):
        fit(dies_at=4)
    np.testing.assert_array_equal(fit().cost_history_, unbroken.cost_history_)
    assert len(calls) == needed - 2
    edited = SORTED.copy()
    edited[123, 0] += 0.1
    assert fit(edited).cost_history_[0] != unbroken.cost_history_[0]
    unbroken.save(path)
    with pytest.raises(InputError, match="not a checkpoint"):
        fit()
    assert load(path).n_iter_ == unbroken.n_iter_


@pytest.fixture
def overlapping(monkeypatch):
    monkeypatch.setattr(passes, "_FEWEST_LONG_ROWS", 0)
    random = np.random.default_rng(0)
    return random.normal(size=(20_000, 2)) + random.normal(scale=1.5, size=(4, 2))[random.integers(4, size=20_000)]


def test_a_default_fit_of_a_long_table_is_as_likely_after_far_fewer_passes(overlapping):
    leaping, plain = (SoftN(4, n_init=n_init, random_state=0).fit(overlapping) for n_init in ("auto", 1))
    assert leaping.converged_ and 3 * leaping.n_iter_ <= plain.n_iter_
    assert leaping.score(overlapping) >= plain.score(overlapping) - 1e-4


def test_a_leap_that_raises_the_cost_is_taken_back(overlapping, monkeypatch):
    def astray(plan, anchor, known, state, *rest):
        (cells,), first = state.layers[0].cells, state.layers[0]
        return state._replace(layers=(first._replace(cells=(cells._replace(mean=cells.mean + 1),)),))

    monkeypatch.setattr(passes, "_extrapolate", astray)
    misled = SoftN(4, random_state=0).fit(overlapping)
    monkeypatch.setattr(passes, "_extrapolate", lambda *arguments: None)
    np.testing.assert_array_equal(misled.cost_history_, SoftN(4, random_state=0).fit(overlapping).cost_history_)
    assert misled.converged_ and (np.diff(misled.cost_history_) < 0).all()


def online(net, table, size):
    for batch in in_batches(table, size)():
        net.partial_fit(batch)
    return net


@pytest.mark.parametrize(
    ("table", "size", "arguments"),
    [
        (SHUFFLED, 40, {}),
        (SHUFFLED, 500, {"link": "shape", "tails": True}),
        (SHUFFLED, 500, {"covariance_type": "factor", "n_factors": 1}),
        (mixed().drop(4321).sample(frac=1, random_state=0), 300, {"family": "auto"}),
    ],
    ids=["small batches", "tails", "factors", "mixed"],
)
def test_one_online_pass_nears_the_batch_fit(table, size, arguments):
    net = online(SoftN(random_state=0, **arguments), table, size)
    assert net.score(table) == pytest.approx(SoftN(random_state=0, **arguments).fit(table).score(table), abs=0.01)


def test_an_online_step_is_the_naive_blend_of_moments():
    net, batch = SoftN(3, blur=0, random_state=0).fit(SHUFFLED[:900]), SHUFFLED[900:1000]
    cells = zip(net.weights_, net.means_, net.covariances_, strict=True)
    links = softmax([np.log(w) + multivariate_normal(m, c).logpdf(batch) for w, m, c in cells], 0) / len(batch)
    rate, seconds = 1 - 0.9**6, net.covariances_ + net.means_[:, None] * net.means_[..., None]
    weights = (kept := (1 - rate) * net.weights_) + rate * links.sum(1)
    means = (kept[:, None] * net.means_ + rate * links @ batch) / weights[:, None]
    seconds = kept[:, None, None] * seconds + rate * np.einsum("kn,ni,nj->kij", links, batch, batch)
    net.partial_fit(batch)
    np.testing.assert_allclose(net.weights_, weights)
    np.testing.assert_allclose(net.means_, means)
    np.testing.assert_allclose(net.covariances_, seconds / weights[:, None, None] - means[:, None] * means[..., None])


def test_online_learning_goes_on_after_saving_and_after_a_bad_batch(tmp_path):
    net = SoftN(link="shape", random_state=0).partial_fit(SHUFFLED[:100])
    early = pickle.loads(pickle.dumps(net))
    for rows in (np.s_[100:300], np.s_[300:1000], np.s_[1000:1200]):
        with pytest.raises(InputError, match=r"Row 0 .* infinite"):
            net.partial_fit(np.full((300, 3), np.inf))
        net.partial_fit(SHUFFLED[rows]), early.partial_fit(SHUFFLED[rows])
    net.save(tmp_path / "net.npz")
    ends = [each.partial_fit(SHUFFLED[1200:]).covariances_ for each in (net, early, load(tmp_path / "net.npz"))]
    np.testing.assert_allclose(ends[1:], [ends[0]] * 2)
    with pytest.raises(InputError, match="differ from the fitted"):
        net.set_params(layers=5).partial_fit(SHUFFLED)


def test_online_learning_starts_from_given_parameters():
    net = SoftN.from_parameters([0.3, 0.3, 0.4], [[1, 1, 1], [4, 0, 0], [0, 4, 0]], [np.eye(3)] * 3)
    np.testing.assert_allclose(online(net, SHUFFLED, 500).means_, [[0, 0, 0], [5, 0, 2], [0, 5, -2]], atol=0.2)


BY_COLUMN = SORTED[np.argsort(SORTED[:, 0])]


@pytest.mark.parametrize(
    ("table", "size", "arguments"),
    [
        (SORTED, 250, {}),
        (SORTED[::-20], 30, {}),
        (BY_COLUMN, 500, {"layers": 3}),
        (SORTED + 1e4 * CLUSTERS[:, None], 500, {}),
        (mixed(), 500, {"family": "auto"}),
    ],
    ids=["by cluster", "short", "by a column", "far apart", "new categories"],
)
def test_online_learning_of_sorted_rows_nears_that_of_shuffled_ones(table, size, arguments):
    order = np.random.default_rng(0).permutation(len(table))
    shuffled = online(SoftN(random_state=0, **arguments), table.take(order, axis=0), size)
    assert online(SoftN(random_state=0, **arguments), table, size).score(table) > shuffled.score(table) - 0.1


def test_a_fitted_model_takes_up_new_clusters_and_its_cells_keep_their_numbers():
    net = SoftN(3, random_state=0).fit(SORTED[4000:])
    before = net.predict([[5, 0, 2], [0, 5, -2]])
    online(net, SORTED[:4000], 500)
    assert net.score(SORTED) > SoftN(3, random_state=0).fit(SORTED).score(SORTED) - 0.1
    assert (net.predict([[5, 0, 2], [0, 5, -2]]) == before).any()
    numbers = net.predict(centres := [[0, 0, 0], [5, 0, 2], [0, 5, -2]])
    np.testing.assert_array_equal(online(net, np.tile(SORTED[5000:], (4, 1)), 500).predict(centres), numbers)
    assert net.weights_.argmax() == numbers[2]


def test_shares_are_scaled_over_a_whole_stream_and_not_batch_by_batch():
    """The rows of the last cluster, and so the last batches, count five times."""
    weights = np.where(CLUSTERS == 2, 5.0, 1.0)
    frame, expected = pd.DataFrame(SORTED).assign(weight=weights / weights.sum()), [0.5, 0.3, 0.2]
    passes = SoftN(3, random_state=0).fit_batches(in_batches(frame), weight_column="weight")
    np.testing.assert_allclose(passes.weights_, expected, atol=0.01)
    counted = SoftN(3, random_state=0).fit(SORTED, sample_weight=weights / weights.mean())
    assert passes.score(SORTED) == pytest.approx(counted.score(SORTED), abs=1e-3)
    steps = SoftN(3, random_state=0)
    for batch in in_batches(frame, 500)():
        steps.partial_fit(batch.drop(columns="weight"), sample_weight=batch["weight"])
    np.testing.assert_allclose(np.sort(steps.weights_)[::-1], expected, atol=0.05)


def test_the_manuals_recipe_refuses_a_renamed_column(tmp_path, monkeypatch):
    manual = (Path(__file__).parents[2] / "docs" / "large.md").read_text(encoding="utf-8")
    recipe = manual.split("```python\n")[1].split("```")[0].replace("(24, 4, 1)", "3")
    monkeypatch.chdir(tmp_path)
    Path("events").mkdir()
    for name in "ab":
        pd.DataFrame(SHUFFLED[:300], columns=list("xyz")).to_parquet(f"events/{name}.parquet")
    exec(recipe, names := {})
    assert list(names["net"].feature_names_in_) == list("xyz")
    pd.DataFrame(SHUFFLED[:300], columns=list("xyw")).to_parquet("events/c.parquet")
    with pytest.raises(InputError, match=r"other columns .*'w', 'z'"):
        exec(recipe, {})


@pytest.mark.parametrize("order", ["shuffled", "rising", "falling"])
def test_the_sample_of_a_large_batch_holds_each_columns_extremes(order):
    values = np.random.default_rng(0).normal(size=40_000)
    values = {"shuffled": values, "rising": np.sort(values), "falling": -np.sort(values)}[order]
    values[::3] = np.nan
    found = survey(Stream(lambda: [values[:, None]]), "gaussian", np.random.default_rng(0))
    ranked = np.argsort(values)[: np.isfinite(values).sum()]
    assert set(found.piece.positions[found.notable]) == {*ranked[:16], *ranked[-16:]}
