"""ClusterN against the classes that its tables were made from."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.cluster import hierarchy
from sklearn.datasets import load_iris, make_circles
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import estimator_checks_generator

from mdlbench import ClusterN, load
from mdlbench.errors import DataWarning, InputError

SIZES = [120, 70, 40]
TRUTH = np.repeat([0, 1, 2], SIZES)
ROWS = np.random.default_rng(0).normal(size=(230, 2)) + np.array([[16, 16], [0, 0], [8, 8]])[TRUTH]


def cluster(table, *arguments, **keywords):
    return ClusterN(*arguments, random_state=0, **keywords).fit(table)


@pytest.fixture(scope="module")
def fitted():
    return cluster(ROWS)


def test_clusters_are_counted_and_numbered_by_size(fitted):
    np.testing.assert_array_equal(fitted.labels_, TRUTH)
    assert fitted.selection_.query("chosen")["n_clusters"].tolist() == [3]
    assert fitted.stability_.min() > 0.9
    np.testing.assert_allclose(fitted.layers_[1].weights, np.array(SIZES) / 230, atol=1e-6)
    np.testing.assert_array_equal(fitted.network_.predict(ROWS, layer=2), TRUTH)
    rows, labels = fitted.sample(200, random_state=0)
    np.testing.assert_array_equal(fitted.predict(rows), labels)
    np.testing.assert_allclose(fitted.predict_proba([[1e200, 0], [np.nan, np.nan]]).sum(1), 1)


def test_it_is_a_density(fitted):
    grid = np.stack(np.meshgrid(*[np.arange(-10, 26, 0.2)] * 2), -1).reshape(-1, 2)
    assert np.exp(fitted.score_samples(grid)).sum() * 0.2**2 == pytest.approx(1, abs=1e-4)


def test_a_file_and_a_pickle_keep_everything(fitted, tmp_path):
    fitted.save(tmp_path / "model.npz")
    for again in (load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(fitted))):
        assert again.get_params() == fitted.get_params()
        pd.testing.assert_frame_equal(again.selection_, fitted.selection_)
        pd.testing.assert_series_equal(again.column_importance_, fitted.column_importance_)
        np.testing.assert_array_equal(again.predict(ROWS, n_clusters=5), fitted.predict(ROWS, n_clusters=5))
        np.testing.assert_array_equal(again.outlier_scores(ROWS), fitted.outlier_scores_)
        pd.testing.assert_frame_equal(again.bootstrap(ROWS, n_resamples=5), fitted.bootstrap(ROWS, n_resamples=5))


def test_units_change_only_the_score(fitted):
    moved = cluster(rows := ROWS * [1e-6, 1e3] + [0, 1.75e9])
    np.testing.assert_array_equal(moved.labels_, TRUTH)
    assert moved.score(rows) == pytest.approx(fitted.score(ROWS) - np.log(1e-3), abs=1e-3)


def test_mistyped_rows_head_the_scores_and_move_no_other():
    model = cluster(np.vstack([ROWS, [[99999, 0]] * 3]), noise=True)
    assert model.labels_.tolist() == [*TRUTH, -1, -1, -1]
    assert model.outlier_scores_[:230].max() < model.noise_level_ < model.outlier_scores_[230:].min()


def test_a_row_that_is_far_out_in_every_column_hides_none_of_them():
    corners = ROWS - np.array([[16, 0], [0, 0], [0, 8]])[TRUTH]  # which no column alone tells apart
    np.testing.assert_array_equal(cluster(np.vstack([corners, [1e12, 1e12]])).labels_[:-1], TRUTH)


def test_a_ring_takes_many_cells_and_is_one_cluster():
    rows, truth = make_circles(300, noise=0.04, factor=0.4, random_state=0)
    model = cluster(rows)
    assert adjusted_rand_score(truth, model.labels_) == 1
    assert len(model.weights_) > 6


def test_two_seeds_agree_on_iris():
    rows, species = load_iris(return_X_y=True)
    first, second = (ClusterN(random_state=seed).fit_predict(rows) for seed in (0, 1))
    assert adjusted_rand_score(first, second) > 0.9
    assert adjusted_rand_score(species, first) > 0.85


@pytest.mark.parametrize("kind", ["blob", "box", "one factor", "coins", "skewed"])
def test_rows_without_groups_are_one_cluster(kind):
    random = np.random.default_rng(0)
    tables = {
        "blob": random.normal(size=(150, 2)) @ [[1, 0.5], [0, 1]],
        "box": random.random((200, 2)),
        "one factor": random.normal(size=(60, 10)) + random.normal(size=(60, 1)),
        "coins": random.random((300, 6)) < 0.4,
        "skewed": random.exponential(size=(200, 2)),
    }
    assert cluster(tables[kind]).n_clusters_ == 1


@pytest.mark.parametrize("columns", [10, 60])
def test_few_rows_of_many_columns(columns):
    truth = np.repeat([0, 1], [30, 20])
    rows = np.random.default_rng(0).normal(size=(50, columns)) + 8 / columns**0.5 * truth[:, None]
    np.testing.assert_array_equal(cluster(rows).labels_, truth)


def test_gaps_weights_and_every_family():
    random = np.random.default_rng(1)
    table = pd.DataFrame(ROWS, columns=["x", "y"]).assign(
        town=np.array(["a", "b", "c"])[TRUTH],
        coin=random.random(230) < 0.5,
        visits=random.poisson(1 + 4 * TRUTH),
        grade=random.binomial(4, 0.2 + 0.3 * TRUTH),
        spend=np.where(random.random(230) < 0.6, 0, random.exponential(size=230)),
    )
    table.loc[::7, "x"] = np.nan
    weights = np.where(TRUTH == 2, 4, 1)
    model = ClusterN(family={"visits": "poisson"}, random_state=0).fit(table, sample_weight=weights)
    assert set(model.families_.values()) == {"gaussian", "categorical", "bernoulli", "poisson", "ordinal"}
    np.testing.assert_array_equal(model.labels_, (TRUTH + 1) % 3)


def test_answers_on_a_scale_form_their_classes():
    random = np.random.default_rng(0)
    truth = random.integers(3, size=400)
    centres = np.array([[2, 2, 2, 2], [4, 4, 2, 2], [4, 4, 4, 4]])
    model = cluster(answers := np.clip(np.round(centres[truth] + 0.7 * random.normal(size=(400, 4))), 1, 5))
    nearest = ((answers[:, None] - centres) ** 2).sum(2).argmin(1)
    assert model.n_clusters_ == 3
    assert adjusted_rand_score(truth, model.labels_) > adjusted_rand_score(truth, nearest) - 0.05


def test_a_count_that_the_rows_do_not_call_for_is_kept_and_unstable():
    model = cluster(ROWS[:120], 4)
    assert len(np.unique(model.labels_)) == 4
    assert model.stability_.max() < 0.6


def test_doubtful_input_is_named():
    with pytest.warns(DataWarning) as caught:
        cluster(np.column_stack([ROWS[::3], ROWS[::3].sum(1), np.ones(77)]))
    assert [str(each.message)[:17] for each in caught] == ["Constant column 3", "Columns 0, 1, 2 a"]
    with pytest.warns(DataWarning, match="only 3 of the 5"):
        cluster(np.repeat(ROWS[[0, 150, 200]], 20, 0), 5)
    for count, message in ((0, "at least 1"), ("many", "n_clusters"), (231, "more than the 230 rows")):
        with pytest.raises(InputError, match=message):
            cluster(ROWS, count)


@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks_of_clusterers_and_of_input():
    """The others, which each fit several times, test code that SoftN shares."""
    wanted = ("check_clusterer", "check_clustering", "check_dtype_object", "check_fit2d_1", "check_estimators_empty")
    checks = estimator_checks_generator(ClusterN(random_state=0))
    chosen = [(model, check) for model, check in checks if check.func.__name__.startswith(wanted)]
    for model, check in chosen:
        check(model)
    assert len(chosen) >= 6


def test_other_cuts_nest_and_are_scipys_cuts_of_the_tree(fitted):
    cells = fitted.predict(ROWS, layer=1)
    assert hierarchy.is_valid_linkage(fitted.linkage_) and hierarchy.is_monotonic(fitted.linkage_)
    coarser = np.zeros(len(ROWS), int)
    for count in range(1, len(fitted.weights_) + 1):
        labels, probabilities = fitted.predict(ROWS, n_clusters=count), fitted.predict_proba(ROWS, n_clusters=count)
        assert len(set(labels)) == len(set(zip(labels, coarser, strict=True))) == probabilities.shape[1] == count
        assert adjusted_rand_score(hierarchy.fcluster(fitted.linkage_, count, "maxclust")[cells], labels) > 0.9
        assert np.mean(probabilities.argmax(1) == labels) > 0.95
        coarser = labels
    assert count >= 5
    np.testing.assert_array_equal(fitted.predict(ROWS, n_clusters=3), TRUTH)
    for wrong in (0, count + 1, 2.5):
        with pytest.raises(InputError, match=f"a tree of {count} cells"):
            fitted.predict(ROWS, n_clusters=wrong)


def test_support_is_a_distribution_and_a_stable_cluster_needs_a_stable_count(fitted):
    assert fitted.selection_["support"].sum() == pytest.approx(1)
    assert fitted.selection_.query("chosen")["support"].item() > 0.9
    doubtful = cluster(load_iris().data)  # whose two similar species are often joined
    support = doubtful.selection_.set_index("n_clusters")["support"]
    assert min(support[2], support[3]) > 0.1
    assert doubtful.stability_.min() <= 1 - support.drop(doubtful.n_clusters_).max() < doubtful.stability_.max()


def test_columns_without_information_change_nothing_and_have_no_importance(fitted):
    noise = np.random.default_rng(1).normal(size=(230, 100))
    table = pd.DataFrame(noise).add_prefix("noise").assign(same=1.0, x=ROWS[:, 0], y=ROWS[:, 1], copy=ROWS[:, 0])
    with pytest.warns(DataWarning):
        model = cluster(table)
    np.testing.assert_array_equal(model.labels_, TRUTH)
    shuffled = table.assign(**{f"noise{i}": noise[::-1, i] for i in range(100)})
    np.testing.assert_array_equal(model.predict(shuffled), TRUTH)
    assert model.column_importance_[["x", "y", "copy"]].min() > 0.7 > 0.1 > model.column_importance_[:101].max()


@pytest.mark.filterwarnings("ignore::mdlbench.errors.DataWarning")
def test_a_copied_column_takes_no_part_in_the_search_and_stays_a_copy(fitted):
    model = cluster(np.column_stack([ROWS, ROWS[:, 0]]))
    np.testing.assert_allclose(model.linkage_, fitted.linkage_, atol=1e-6)
    np.testing.assert_allclose(model.impute(np.column_stack([ROWS, np.full(230, np.nan)]))[:, 2], ROWS[:, 0], atol=0.1)


def test_near_copies_are_no_groups():
    random = np.random.default_rng(0)
    rows = ROWS[::4].repeat(8, 0)
    np.testing.assert_array_equal(cluster(rows + 0.01 * random.normal(size=rows.shape)).labels_, TRUTH[::4].repeat(8))


def test_groups_that_overlap_without_a_dip():
    truth = np.arange(400) % 2
    crossed = np.random.default_rng(0).normal(size=(400, 2)) * np.where(truth[:, None], [3, 0.4], [0.4, 3])
    bayes = np.abs(crossed[:, 0]) > np.abs(crossed[:, 1])
    assert adjusted_rand_score(truth, cluster(crossed).labels_) > adjusted_rand_score(truth, bayes) - 0.05


def test_many_groups():
    truth = np.arange(36).repeat(16)
    rows = 10 * np.column_stack(np.divmod(truth, 6)) + np.random.default_rng(0).normal(size=(len(truth), 2))
    assert adjusted_rand_score(truth, cluster(rows, warp=False).labels_) == 1


def test_a_rare_far_group_that_the_sample_misses_is_not_hidden():
    groups = np.repeat([0, 1, 2], [20_000, 20_000, 20])
    rows = np.array([[0, 0], [8, 8], [-30, 30]])[groups] + np.random.default_rng(0).normal(size=(len(groups), 2))
    labels = cluster(rows, noise=True).labels_
    assert not set(labels[groups == 2]) & set(labels[groups < 2])
