"""Any table reads back equal from any form, and a damaged file never gives other numbers where its form can tell."""

import gzip
from zipfile import ZIP_DEFLATED, ZipFile

import arff
import numpy as np
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from mdlbench.datasets.files import read_table
from mdlbench.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore::mdlbench.errors.DataWarning")
QUICK = settings(max_examples=20, derandomize=True, deadline=None, database=None)
NUMBERS = st.one_of(st.integers(-(10**6), 10**6), st.integers(-(10**9), 10**9).map(lambda whole: whole / 1024))
WORDS = st.sampled_from(["red", "sky blue", "a,b", "a;b", 'the "best"', "it's", "größe", "猫", "x|y", "50%off"])


@st.composite
def tables(draw):
    rows, columns = draw(st.integers(2, 12)), {}
    for place in range(draw(st.integers(2, 5))):
        cells = WORDS if (text := place and draw(st.booleans())) else NUMBERS
        # The first column has no gaps, since a blank row is dropped.
        rest = draw(
            st.lists(st.one_of(cells, st.just(np.nan)) if place else cells, min_size=rows - 1, max_size=rows - 1)
        )
        columns[f"v{place}"] = pd.Series([draw(cells), *rest], dtype=object if text else float)
    return pd.DataFrame(columns)


def _zip(frame, path):
    with ZipFile(path, "w", ZIP_DEFLATED) as archive:
        archive.writestr("data/table.csv", frame.to_csv(index=False))


def _arff(frame, path):
    kinds = [(name, "REAL" if kind.kind == "f" else "STRING") for name, kind in frame.dtypes.items()]
    rows = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    path.write_text(arff.dumps({"relation": "r", "attributes": kinds, "data": rows}), encoding="utf-8")


def _text(**options):
    return lambda frame, path: frame.to_csv(path, index=False, **options)


WRITERS = {
    **dict.fromkeys(["t.csv", "t.csv.gz", "t.csv.bz2", "t.csv.xz"], _text()),
    "semicolons.csv": _text(sep=";", lineterminator="\r\n", encoding="utf-8-sig"),
    "quoted.csv": _text(quoting=1, na_rep="NA"),
    "t.tsv": _text(sep="\t"),
    "t.dat": _text(sep=" ", na_rep="."),
    "t.zip": _zip,
    "t.parquet": lambda frame, path: frame.to_parquet(path, write_page_checksum=True),
    "t.xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "t.arff": _arff,
    "t.dta": lambda frame, path: frame.to_stata(path, write_index=False, version=118),
    "t.sav": lambda frame, path: pyreadstat.write_sav(frame, str(path)),
    "t.xpt": lambda frame, path: pyreadstat.write_xport(frame, str(path), file_format_version=5),
}
WITH_CHECKSUMS = ("t.csv.gz", "t.csv.bz2", "t.csv.xz", "t.zip", "t.xlsx")


@pytest.mark.parametrize("name", WRITERS)
@QUICK
@given(frame=tables())
def test_any_table_reads_back_equal(tmp_path_factory, name, frame):
    WRITERS[name](frame, path := tmp_path_factory.getbasetemp() / name)
    assert_frame_equal(read_table(path, columns=list(frame)).frame, frame, check_exact=True)


@pytest.mark.parametrize("name", [*WRITERS, "t.npy"])
def test_a_damaged_file_gives_the_table_or_one_line(tmp_path, damaged, name):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"x": random.normal(size=30).round(3), "kind": random.choice(["a", "b"], 30)})
    WRITERS.get(name, lambda frame, path: np.save(path, frame["x"]))(frame, path := tmp_path / name)
    expected, refusals = read_table(path).frame, []
    for _ in damaged(path, 40):
        try:
            found = read_table(path).frame
        except InputError as error:
            refusals.append(str(error))
        else:
            assert found.equals(expected) or name not in WITH_CHECKSUMS  # where an altered digit is another table
    assert refusals
    assert all(name in message and "\n" not in message for message in refusals)


LATE_ROWS = ["", ",,,", "NA,NA,NA,NA", "1.50,*,007, a ", '1,2,3, "a"', '1,2,3,"a\nb"', '1,2,3,"a', "1,2,3", "x,2,3,a"]


@pytest.mark.parametrize("options", [{}, {"categorical": ["y"], "missing": [1.5]}, {"skip": [1100]}])
@pytest.mark.parametrize("late", ["4,5,6,b", *LATE_ROWS])
def test_a_long_file_reads_as_it_does_packed(read, late, options):
    """A packed file is read as text throughout; a plain one only if its later rows are unlike the first."""
    rows = [f"{i / 8},{i % 7 / 2:.2f},{i % 5},{'ab'[i % 2]}" for i in range(1200)]
    text = "\r\n".join(["A title", "", "x,y,count,kind", *rows, late, "7,8,inf,a" if late == "" else rows[0], ""])

    def outcome(content, name):
        try:
            table = read(content, name, **options)
        except InputError as error:
            return str(error).partition(": ")[2]
        return table.frame.to_csv(), table.row_numbers.tolist(), table.left_out

    assert outcome(text, "t.csv") == outcome(gzip.compress(text.encode()), "t.csv.gz")
