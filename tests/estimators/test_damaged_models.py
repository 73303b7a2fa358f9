"""A saved model gives the numbers that it gave, or one line of error."""

import json

import numpy as np
import pandas as pd
import pytest

from mdlbench import AutoN, load
from mdlbench.errors import InputError


@pytest.fixture(scope="module")
def fitted():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(60, 2)) + 6 * (np.arange(60) % 2)[:, None], columns=["x", "y"])
    table = table.assign(town=random.choice(list("abc"), 60), owns=random.random(60) < 0.5, n=random.poisson(3, 60))
    return AutoN(family={"n": "poisson"}, max_cells=3, random_state=0).fit(table), table


@pytest.fixture
def path(fitted, tmp_path):
    fitted[0].save(tmp_path / "model.npz")
    return tmp_path / "model.npz"


def edit(path, name, change):
    arrays = dict(np.load(path))
    np.savez_compressed(path, **arrays | {name: change(arrays.get(name))})


def test_any_damage_is_harmless_or_refused(fitted, path, damaged):
    (model, table), refusals = fitted, []
    expected = model.score_samples(table)
    for _ in damaged(path, 300):
        try:
            np.testing.assert_array_equal(load(path).score_samples(table), expected)
        except InputError as error:
            refusals.append(str(error))
    assert len(refusals) > 200
    assert all("model.npz" in message and "\n" not in message for message in refusals)


@pytest.mark.parametrize(
    ("name", "change", "fault"),
    [
        ("layer1.weights", lambda old: old * 2, "weights do not sum"),
        ("stack.weights", lambda old: old * 0.9, "weights do not sum"),
        ("layer1.covariance", np.negative, "covariance"),
        ("stack.covariance", lambda old: old * 0 + [[1, 2], [2, 1]], "covariance"),
        ("layer1.covariance", lambda old: old * 0 + [[1, 0.5], [0, 1]], "covariance"),
        ("layer1.mean", lambda old: old[:, :1], "covariance"),
        ("layer1.mean", lambda old: old * np.nan, "not finite"),
        ("layer1.categorical", lambda old: old / 2, "probability"),
        ("layer1.bernoulli", lambda old: old + 1, "probability"),
        ("layer1.poisson", np.negative, "rate"),
        ("layer1.links", lambda old: old / 2, "links"),
        ("stack.dof", np.negative, "tails"),
        ("stack.firsts", np.logical_not, "not marked"),
        ("stack.loadings", lambda old: np.ones((1, 1, 2)), "loadings"),
        ("scale", np.zeros_like, "units"),
        ("header", lambda old: np.array("[1]"), "damaged"),
        ("header", lambda old: np.array(json.dumps(json.loads(str(old)) | {"depth": 10**12})), "damaged"),
        ("header", lambda old: np.array(json.dumps(json.loads(str(old)) | {"columns": 3})), "damaged"),
        ("extra", lambda old: np.zeros(2**28 + 1, np.uint8), "unpacks to"),
    ],
)
def test_an_impossible_model_is_refused(path, name, change, fault):
    edit(path, name, change)
    with pytest.raises(InputError, match=f"model.npz.*{fault}"):
        load(path)
