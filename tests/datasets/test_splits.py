"""Folds, strata, groups and fixed parts."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import train_test_split

from mdlbench.datasets.sample import Repeats, Sample, training_rows
from mdlbench.datasets.source import open_source
from mdlbench.datasets.splits import Splitting
from mdlbench.errors import InputError

READER = {"_target_": "mdlbench.datasets.own.read_file"}
ROWS, CLASSES = np.arange(40.0).reshape(20, 2), np.arange(20) % 2


def splits(sample, splitting, repeats, train_size=None):
    splitting.check(sample.roles)
    count = training_rows(train_size, len(sample.values), splitting.most_training_rows(sample.roles))
    drawn = Repeats(lambda random: sample, 0, range(repeats), splitting)
    return [drawn.split(index, count) for index in range(repeats)]


def table(seed, grouped=False):
    random = np.random.default_rng(seed)
    size = int(random.integers(60, 120))
    labels = random.choice(3, size, p=[0.7, 0.2, 0.1])
    return Sample(np.zeros((size, 1)), ("x",), labels, units=random.geometric(0.15, size) if grouped else None)


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("stratify", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_each_pass_over_the_folds_tests_every_row_once(seed, stratify, grouped):
    sample = table(seed, grouped)
    found, everything = splits(sample, Splitting(4, stratify), 8), list(range(len(sample.values)))
    for one_pass in (found[:4], found[4:]):
        assert sorted(np.concatenate([split.test for split in one_pass])) == everything
    assert all(sorted([*split.train, *split.test]) == everything for split in found)
    assert set(found[0].test) != set(found[4].test)


@pytest.mark.parametrize(("folds", "train_size"), [(None, 0.3), (None, 20), (5, None)])
@pytest.mark.parametrize("seed", range(3))
def test_stratified_training_rows_keep_the_shares_of_the_classes(seed, folds, train_size):
    sample = table(seed)
    shares = np.bincount(sample.labels) / len(sample.labels)
    for train, _, _ in splits(sample, Splitting(folds, True), 10, train_size):
        assert np.bincount(sample.labels[train], minlength=3) == pytest.approx(shares * len(train), abs=1.5)


@pytest.mark.parametrize(("folds", "train_size"), [(None, 2), (None, 0.5), (None, 0.99), (3, None), (3, 15)])
@pytest.mark.parametrize("stratify", [False, True])
def test_no_group_is_on_both_sides(stratify, folds, train_size):
    sample = table(0, grouped=True)
    for train, _, test in splits(sample, Splitting(folds, stratify), 12, train_size):
        assert len(train) and len(test) and not set(sample.units[train]) & set(sample.units[test])


@pytest.mark.parametrize(
    ("known", "splitting", "cause"),
    [
        ({}, Splitting(stratify=True), "needs classes"),
        ({}, Splitting(1), "folds"),
        ({}, Splitting(21), "20 rows cannot be cut into 21"),
        ({"units": CLASSES}, Splitting(3), "2 groups cannot be cut into 3"),
        ({"units": CLASSES * 0}, Splitting(), "1 groups cannot be cut into 2"),
        ({"parts": CLASSES * 2}, Splitting(3), "cannot be cut into folds"),
    ],
)
def test_an_impossible_split_is_refused(known, splitting, cause):
    with pytest.raises(InputError, match=cause):
        splitting.check(Sample(ROWS, ("a", "b"), **known).roles)


@pytest.fixture
def files(tmp_path):
    def write(**texts):
        for key, text in texts.items():
            (tmp_path / f"{key}.csv").write_text(text)
        return READER | {key: str(tmp_path / f"{key}.csv") for key in texts}

    return write


TRAINING = "x,kind,site\n" + "".join(f"{i}.5,{'ab'[i % 2]},s{i // 2}\n" for i in range(8))


def test_fixed_parts_stay_where_they_are_however_their_files_are_saved(files):
    config = files(
        path=TRAINING,
        validation_path="site,kind,x\nt,b,20.5\nt,a,21.5\n",
        test_path="x;kind;site\n30.5;b;u\n\n31.5;b;u\n",
    )
    sample = open_source(config | {"label": "kind", "group": "site"}).example
    assert sample.names == ("x",)
    found = splits(sample, Splitting(), 6, 4)
    for train, validation, test in found:
        assert len(train) == 4 and sample.rows(train).max() < 8
        assert (list(sample.rows(validation)[:, 0]), list(sample.rows(test)[:, 0])) == ([20.5, 21.5], [30.5, 31.5])
        assert [sample.classes[label] for label in sample.labels[test]] == ["b", "b"]
    assert len({frozenset(split.train) for split in found}) > 1
    assert len(splits(sample, Splitting(), 1)[0].train) == 8


@pytest.mark.parametrize(
    ("test_text", "cause"),
    [
        ("y,kind,site\n1.5,a,u\n2.5,a,u\n", "no column 'x'"),
        ("x,kind,site\n1.5,a,u\n2.5,a,\n", "lack it"),
        ("", "test_path.csv"),
    ],
)
def test_a_test_file_that_does_not_match_is_refused(files, test_text, cause):
    with pytest.raises(InputError, match=cause):
        open_source(files(path=TRAINING, test_path=test_text) | {"label": "kind", "group": "site"})


def test_the_training_file_cannot_be_the_test_file(files):
    config = files(path=TRAINING)
    with pytest.raises(InputError, match="different files"):
        open_source(config | {"test_path": config["path"]})


RETURNS = {
    "pair": (ROWS[:15], ROWS[15:]),
    "labelled pair": ((ROWS[:15], CLASSES[:15]), (ROWS[15:], CLASSES[15:])),
    "frames": (pd.DataFrame(ROWS[:15], columns=["a", "b"]), pd.DataFrame(ROWS[15:, ::-1], columns=["b", "a"])),
    "three": (ROWS[:12], ROWS[12:15], ROWS[15:]),
    "scikit-learn": train_test_split(ROWS, CLASSES, test_size=5, shuffle=False),
    "named": {"test": ROWS[15:], "train": ROWS[:15]},
    "unequal": (ROWS[:15], ROWS[15:, :1]),
    "text": "rows",
}


def returned(form):
    return RETURNS[form]


@pytest.mark.parametrize("form", list(RETURNS)[:-2])
def test_a_target_may_return_its_own_split(form):
    sample = open_source({"_target_": f"{__name__}.returned", "form": form}).example
    ((train, validation, test),) = splits(sample, Splitting(), 1)
    assert np.array_equal(sample.rows(test), ROWS[15:])
    assert sorted([*train, *validation]) == list(range(15))


@pytest.mark.parametrize(("form", "cause"), [("unequal", "differ in their columns"), ("text", r"\(train, test\)")])
def test_what_else_a_target_returns_gets_the_mend(form, cause):
    with pytest.raises(InputError, match=cause):
        open_source({"_target_": f"{__name__}.returned", "form": form})
