"""Discrete and mixed tables, and saved models."""

import json
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import adjusted_rand_score

from mdlbench import AutoN, HardN, SoftN, load
from mdlbench.errors import InputError

FIXTURES = Path(__file__).parent / "format1"


def people(rows=300):
    random = np.random.default_rng(0)
    group = np.arange(rows) % 2
    frame = pd.DataFrame(
        {
            "smoker": np.where(random.random(rows) < 0.1 + 0.8 * group, "yes", "no"),
            "age": random.normal(30 + 30 * group, 4),
            "town": np.array(["north", "east", "south"])[group + random.integers(0, 2, rows)],
            "visits": random.poisson(1 + 5 * group).astype(float),
            "height": random.normal(170, 8, rows),
        }
    )
    return frame.mask(random.random(frame.shape) < [0.1, 0, 0.1, 0.1, 0.1]), group


@pytest.fixture(scope="module")
def mixed():
    return SoftN((2, 1), family={"visits": "poisson"}, tol=1e-9, random_state=0).fit(people()[0])


def test_a_mixed_table_scores_as_the_product_of_its_observed_columns(mixed):
    frame, group = people()
    assert list(mixed.families_.values()) == ["bernoulli", "gaussian", "categorical", "poisson", "gaussian"]
    assert adjusted_rand_score(group, mixed.predict(frame)) > 0.98
    assert np.diff(mixed.cost_history_).max() < 1e-12
    for (_, row), score in zip(frame[:40].iterrows(), mixed.score_samples(frame), strict=False):
        joint = mixed.weights_.copy()
        for name in ("smoker", "town"):
            joint *= mixed.probabilities_[name][row[name]].to_numpy() if pd.notna(row[name]) else 1
        joint *= stats.poisson(mixed.means_[:, 3]).pmf(row["visits"]) if pd.notna(row["visits"]) else 1
        n = 1 + pd.notna(row["height"])
        cells = zip(mixed.means_[:, [1, 4]], mixed.covariances_, strict=True)
        joint *= [stats.multivariate_normal(m[:n], c[:n, :n]).pdf([row["age"], row["height"]][:n]) for m, c in cells]
        assert score == pytest.approx(np.log(joint.sum()))


def test_a_value_unseen_in_one_cell_keeps_a_real_probability(mixed):
    assert 1e-3 < mixed.probabilities_["town"].to_numpy().min() < 0.02


def test_imputing_and_sampling_speak_the_tables_own_values(mixed):
    frame, group = people()
    filled = mixed.impute(frame)
    assert not filled.isna().any().any()
    pd.testing.assert_frame_equal(filled.mask(frame.isna()), frame)
    gaps = frame["smoker"].isna()
    assert list(filled["smoker"][gaps]) == list(np.where(group[gaps], "yes", "no"))
    rows, cells = mixed.sample(4000, random_state=0)
    assert list(rows.columns) == list(frame.columns)
    np.testing.assert_allclose(
        pd.crosstab(cells, rows["town"], normalize="index"), mixed.probabilities_["town"], atol=0.04
    )


def test_unseen_categories_and_stray_words_are_named(mixed):
    frame = people()[0]
    with pytest.raises(InputError, match="column 'town': 'west' is an unseen category"):
        mixed.score(frame.assign(town="west"))
    frame["age"] = frame["age"].astype(object).where(frame.index != 5, "unknown")
    with pytest.raises(InputError, match=r"Row 5 .*column 'age': 'unknown' is not a number"):
        SoftN(family="auto").fit(frame)


def test_flat_unsmoothed_bernoulli_is_plain_em():
    random = np.random.default_rng(0)
    rows = (random.random((200, 5)) < np.repeat([[0, 0.2, 0.3, 0.1, 1], [0.8, 0.9, 0.6, 0.7, 1]], 100, 0)) * 1.0
    links = random.dirichlet([1, 1], 200)
    with pytest.warns(UserWarning, match="converge"):
        net = SoftN((2,), family="bernoulli", blur=0, init=links, tol=0, max_iter=40).fit(rows)
    for _ in range(41):
        weights, chances = links.mean(0), (links.T @ rows / links.sum(0)[:, None]).clip(0, 1)
        joint = weights * stats.bernoulli(chances).pmf(rows[:, None]).prod(2)
        links = joint / joint.sum(1, keepdims=True)
    np.testing.assert_allclose(net.means_, chances, atol=1e-8)
    assert np.exp(net.score_samples(list(product([0, 1], repeat=5)))).sum() == pytest.approx(1)


def test_a_deep_hard_categorical_network_never_raises_its_cost():
    rows = np.random.default_rng(0).choice(list("abc"), (150, 3))
    net = HardN((4, 2, 1), family="categorical", link="symmetric", random_state=0).fit(rows)
    assert net.n_iter_ > 2
    assert np.diff(net.cost_history_).max() < 1e-12
    assert np.exp(net.score_samples(list(product("abc", repeat=3)))).sum() == pytest.approx(1)


def test_a_saved_model_comes_back_whole(mixed, tmp_path):
    frame = people()[0]
    mixed.save(tmp_path / "any name")
    again = load(tmp_path / "any name")
    assert (type(again), again.get_params()) == (SoftN, mixed.get_params())
    assert set(vars(again)) == set(vars(mixed))
    np.testing.assert_array_equal(again.score_samples(frame), mixed.score_samples(frame))
    np.testing.assert_array_equal(again.cost_history_, mixed.cost_history_)
    assert again.mdl(frame) == mixed.mdl(frame)
    assert [path.name for path in tmp_path.iterdir()] == ["any name"]


@pytest.mark.parametrize(("name", "kind"), [("softn", SoftN), ("auton", AutoN)])
@pytest.mark.parametrize("folder", [FIXTURES, FIXTURES.with_name("format2")])
def test_models_of_earlier_formats_still_open(name, kind, folder):
    expected = pd.read_csv(folder / "rows.csv")
    model = load(folder / f"{name}.npz")
    assert isinstance(model, kind)
    np.testing.assert_allclose(model.score_samples(expected[model.feature_names_in_]), expected[name], rtol=1e-10)


def test_damaged_newer_and_pickled_files_are_refused(tmp_path):
    whole, path = (FIXTURES / "softn.npz").read_bytes(), tmp_path / "model.npz"
    for damaged in (b"", b"a,b\n1,2\n", whole[:-200], whole[:200] + bytes(50) + whole[250:]):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match="damaged"):
            load(path)
    np.savez(path, header=np.array({"format": 1}, object))
    with pytest.raises(InputError, match="damaged"):
        load(path)
    np.savez(path, header=json.dumps({"format": 5}))
    with pytest.raises(InputError, match=r"format 5.*Upgrade"):
        load(path)
