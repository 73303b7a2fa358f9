"""What SPSS, Stata, SAS and Parquet say of a column is followed, and a label never changes a value."""

import struct

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from mdlbench.datasets.files import read_table
from mdlbench.datasets.own import as_sample, read_file
from mdlbench.errors import InputError

SCALE = dict(enumerate(["Never", "Rarely", "Seldom", "Sometimes", "Often", "Usually", "Always"], 1))
ANSWERS = [3.0, 7, 1, 4, 4, 2, 5, 6] * 3


@pytest.fixture
def write(tmp_path):
    def one_column(name, values, labels=None, **options):
        writer = {"sav": pyreadstat.write_sav, "dta": pyreadstat.write_dta, "xpt": pyreadstat.write_xport}[name[-3:]]
        options = {key: {"v": own} for key, own in (options | {"variable_value_labels": labels}).items() if own}
        writer(pd.DataFrame({"v": values, "x": np.arange(len(values)) / 7}), str(tmp_path / name), **options)
        return tmp_path / name

    return one_column


def column(path, **options):
    return [None if pd.isna(value) else value for value in read_table(path, **options).frame["v"]]


@pytest.mark.parametrize("measure", [None, "scale", "nominal", "ordinal"])
def test_a_label_on_a_missing_code_leaves_numbers(write, measure):
    ages = [*range(20, 90, 2), -9]
    path = write("t.sav", ages, {-9: "Refused"}, missing_ranges=[-9], variable_measure=measure)
    assert column(path) == [*ages[:-1], None]
    assert read_table(path).frame["v"].dtype == float


def test_a_label_on_statas_dot_a_leaves_numbers(write):
    path = write("t.dta", [62.5, 12345.5, 19.5], {2147483622: "Refused"})  # the code of .a in a table of labels
    path.write_bytes(path.read_bytes().replace(struct.pack("<d", 12345.5), struct.pack("<Q", 0x7FE0010000000000)))
    assert column(path) == [62.5, None, 19.5]


@pytest.mark.parametrize("label", ["None", "NA", ".", "7"])
@pytest.mark.parametrize("name", ["t.sav", "t.dta"])
def test_a_label_is_no_gap_and_no_other_number(write, name, label):
    assert column(write(name, [0, 1, 2, 3, 0, 3], {0: label})) == [0, 1, 2, 3, 0, 3]
    assert column(write(name, [0, 1, 1, 0], {0: label, 1: "Some"})) == [label, "Some", "Some", label]


@pytest.mark.parametrize("labels", [SCALE, {1: "Never", 7: "Always"}], ids=["all", "ends"])
def test_an_ordinal_column_keeps_its_codes_and_their_order(write, labels):
    path = write("t.sav", ANSWERS, labels, variable_measure="ordinal")
    assert column(path) == ANSWERS
    sample = as_sample(read_table(path))
    assert (sample.families["v"], list(sample.values["v"].cat.categories)) == ("ordinal", list(SCALE))
    for missing in ([7], ["Always"], {"V": "Always"}):
        found = read_table(path, missing=missing).frame["v"]
        assert (found.isna().sum(), list(found.cat.categories)) == (3, [1, 2, 3, 4, 5, 6])
    assert column(path, categorical=["v"])[1:3] == ["Always", "Never"]
    assert as_sample(read_table(path), "gaussian").values[:, 0].tolist() == ANSWERS


def test_an_undeclared_code_does_not_become_the_lowest_level(write):
    path = write("t.sav", [*ANSWERS, -9, -9], SCALE | {-9: "Refused"}, variable_measure="ordinal")
    with pytest.raises(InputError, match="-9 in column 'v'"):
        read_table(path)
    assert list(read_table(path, missing=["Refused"]).frame["v"].cat.categories) == list(SCALE)


@pytest.mark.parametrize("name", ["t.sav", "t.dta"])
def test_codes_that_share_a_label_are_told_apart_and_may_be_missing(write, name):
    path = write(name, [0, 2, 3, 1, 2], {0: "North", 1: "north", 2: "Other", 3: "Other"})
    assert column(path) == ["North", "Other (2)", "Other (3)", "north", "Other (2)"]
    assert column(path, missing=[3, "North"]) == [None, "Other (2)", None, "north", "Other (2)"]
    assert column(path, numeric=["v"]) == [0, 2, 3, 1, 2]
    assert column(write(name, [0, 2, 0], {0: "North", 2: "Other", 3: "Other"}))[1] == "Other (2)"


@pytest.mark.parametrize("levels", [["low", "mid", "unused", "high"], [1, 2, 4]], ids=["words", "numbers"])
def test_an_ordered_parquet_category_is_ordinal_also_in_a_fixed_split(tmp_path, levels):
    for name, some in (("train", [levels[-1], *levels[:2]]), ("test", levels[:1])):
        pd.DataFrame({"v": pd.Categorical(some * 2, levels, ordered=True)}).to_parquet(tmp_path / f"{name}.pq")
    sample = as_sample(read_file(tmp_path / "train.pq", tmp_path / "test.pq"))
    assert (sample.families, list(sample.values["v"].cat.categories)) == ({"v": "ordinal"}, levels)
    assert sample.values["v"].tolist()[-3:] == [levels[1], levels[0], levels[0]]


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        *(("t.sav", shown) for shown in ("MOYR8", "QYR8", "WKYR10", "EDATE10", "YMDHMS19")),
        *(("t.xpt", shown) for shown in ("MONYY7.", "YYQ6.", "WEEKDATE29.", "DATE9.")),
        *(("t.dta", shown) for shown in ("%tm", "%tq", "%td", "%tdCCYY-NN-DD")),
    ],
)
def test_dates_are_known_by_their_format(write, name, shown):
    days = np.array([700.0, 731, 760, 731])
    table = read_table(write(name, (days + 160_000) * 86_400 if name == "t.sav" else days, variable_format=shown))
    assert (list(table.frame), table.left_out) == (["x"], {"v": "dates"})
