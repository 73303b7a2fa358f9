"""A table that is read piece by piece is the table that is read whole."""

import gzip

import numpy as np
import pandas as pd
import pyarrow.dataset
import pytest

from mdlbench.data.stream import joined_frames
from mdlbench.datasets.files import read_table
from mdlbench.datasets.files.streamed import StreamedTable
from mdlbench.errors import DataWarning, InputError
from mdlbench.limits import LIMITS

ROWS = 3300
FRAME = pd.DataFrame(
    {
        "id": np.arange(ROWS) + 1,
        "size": np.random.default_rng(0).normal(5, size=ROWS).round(3),
        "late": np.where(np.arange(ROWS) > 3000, np.arange(ROWS) % 7 / 2, np.nan),
        "town": np.repeat(["Bern", "Zug", "8001"], ROWS // 3),
        "count": np.repeat([1, 1, 0], ROWS // 3),
    }
)
TEXT = FRAME.to_csv(index=False, lineterminator="\n")


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr("mdlbench.datasets.files.pieces.CHARACTERS", 1)
    monkeypatch.setitem(LIMITS, "bytes in a row", (2000, ""))
    monkeypatch.setattr("mdlbench.datasets.files.pieces.CELLS", 4000)
    monkeypatch.setattr("mdlbench.datasets.files.streamed._DECIDING_ROWS", 500)


def streamed(path, **options):
    tables = [table for _, table in StreamedTable(path, **options).tables()]
    assert len(tables) > 1
    parts = [pd.concat([table.identifiers, table.frame, table.weights], axis=1) for table in tables]
    return pd.concat(parts, ignore_index=True), np.concatenate([table.row_numbers for table in tables])


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("a.csv", TEXT, {"weight": "count"}),
        ("a.CSV.gz", TEXT.rstrip(), {"skip": [5, 2500, ROWS + 1]}),
        ("a.csv", "Survey\r\n\r\n" + TEXT.replace(",", ";").replace("0\n", "0\n;;;;\n").replace("\n", "\r\n"), {}),
        ("a.txt", TEXT.replace(",", "\t").replace(".", ","), {"decimal": ",", "encoding": "utf-16"}),
        ("a.csv", TEXT.replace("Bern", '"Be\n\n""rn"').replace("Zug", '"Z\nug"'), {}),
        ("a.csv", TEXT.replace("Zug", '5" Zug', 1), {}),
        ("a.csv", TEXT + f"Total,{FRAME['size'].sum()},,,\n\n", {}),
        ("a.parquet", None, {"skip": [1, 2500]}),
    ],
    ids=["plain", "packed", "titled", "utf-16", "line breaks", "inch mark", "totals", "parquet"],
)
def test_pieces_add_up_to_the_whole(tmp_path, name, content, options):
    if content is None:
        FRAME.set_index(FRAME["id"] * 2).rename_axis(None).to_parquet(tmp_path / name)
    else:
        data = content.encode(options.get("encoding", "utf-8"))
        (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    whole, (frame, numbers) = read_table(tmp_path / name, **options), streamed(tmp_path / name, **options)
    pd.testing.assert_frame_equal(frame, pd.concat([whole.identifiers, whole.frame, whole.weights], axis=1))
    np.testing.assert_array_equal(numbers, whole.row_numbers)
    assert list(whole.frame)[:3] == ["size", "late", "town"]


@pytest.mark.parametrize(
    ("last", "options", "message"),
    [
        ("0,many,,Zug,1", {}, "Row 3302, column 'size': 'many' is not a number"),
        ("0,1,,BERN,1", {}, "Row 3302, column 'town': 'BERN' differs from 'Bern'"),
        ("0,1", {}, "Row 3302 has 2 cells"),
        ('0,1,,"Zug,1', {}, "Row 3302 cannot be split"),
        ("0,1,,Zug,1", {"skip": [3303]}, "names row 3303"),
    ],
)
def test_a_late_fault_names_its_row(tmp_path, last, options, message):
    (tmp_path / "a.csv").write_text(f"{TEXT}{last}\n")
    with pytest.raises(InputError, match=message):
        streamed(tmp_path / "a.csv", **options)


def test_a_folder_is_its_files_in_order(tmp_path):
    (folder := tmp_path / "parts" / "later").mkdir(parents=True)
    FRAME.to_csv(tmp_path / "whole.csv", index=False)
    FRAME[:3].to_csv(folder.parent / "a.csv", index=False)
    FRAME[3:2000].rename(columns=str.upper).iloc[:, ::-1].to_parquet(folder.parent / "b.parquet", index=True)
    FRAME[:0].to_csv(folder.parent / "d.csv", index=False)
    (folder.parent / "e.csv").touch()
    FRAME[:0].to_parquet(folder.parent / "c.parquet", index=False)
    FRAME[2000:].to_csv(folder / "a.tsv", sep="\t", index=False)
    for name in ("_SUCCESS", ".hidden.csv", "README.md"):
        (folder / name).write_text("notes")
    pd.testing.assert_frame_equal(streamed(folder.parent)[0], streamed(tmp_path / "whole.csv")[0])
    assert StreamedTable(folder.parent).row_name(2001) == f"3 of {folder / 'a.tsv'}"
    FRAME.drop(columns="late").to_csv(folder / "b.csv", index=False)
    with pytest.raises(InputError, match=r"b\.csv: The columns differ .* \['late'\]"):
        streamed(folder.parent)


def test_a_folder_is_read_as_pyarrow_reads_it(tmp_path):
    rows = FRAME[["size"]].assign(year=np.repeat([2023, 2024, 2025], ROWS // 3), city=["São Paulo", "a/b", None] * 1100)
    rows.to_parquet(folder := tmp_path / "parts", partition_cols=["year", "city"], index=False)
    (folder / "year=2025").rename(tmp_path / "elsewhere")
    (folder / "year=2025").symlink_to(tmp_path / "elsewhere")
    found, theirs = streamed(folder)[0], pyarrow.dataset.dataset(folder, partitioning="hive").to_table().to_pandas()
    assert len(found) == ROWS
    assert found.to_csv() == theirs.astype({"year": float}).to_csv()


def test_durations_and_levels_agree_across_a_folders_files(tmp_path):
    for unit, levels in (("ns", [1, 2, 3]), ("us", [2, 3, 5])):
        waits = pd.to_timedelta([1.5, 9, 4], "s").as_unit(unit)
        pd.DataFrame({"wait": waits, "grade": pd.Categorical(levels, ordered=True)}).to_parquet(tmp_path / f"{unit}.pq")
    whole = joined_frames([table.frame for _, table in StreamedTable(tmp_path).tables()])
    assert whole["wait"].tolist() == [1.5, 9, 4] * 2
    assert whole["grade"].dtype == pd.CategoricalDtype([1.0, 2.0, 3.0, 5.0], ordered=True)


@pytest.mark.parametrize(
    ("log", "kind"), [("_delta_log/0.json", "Delta"), ("metadata/v1.metadata.json", "Iceberg"), (".hoodie/a", "Hudi")]
)
def test_a_table_with_a_log_is_refused_by_name(tmp_path, log, kind):
    for name in (log, "data/a.csv"):
        (tmp_path / "table" / name).parent.mkdir(parents=True)
        (tmp_path / "table" / name).write_text("x\n1\n")
    for path in (tmp_path, tmp_path / "table", tmp_path / "table" / "data"):
        with pytest.raises(InputError, match=f"is a table of {kind}"):
            StreamedTable(path)


def test_a_far_code_is_counted_across_pieces_but_once_in_each_pass(tmp_path):
    frame = FRAME[["size"]].assign(size=FRAME["size"].mask(FRAME.index == 7, -999))
    frame.to_csv(tmp_path / "a.csv", index=False)
    with pytest.warns(DataWarning, match="far from the rest"):
        source = StreamedTable(tmp_path / "a.csv")
    assert len([*source.tables(), *source.tables()]) > 2
    frame.mask(frame.index.to_series() == 3200, -999, axis=0).to_csv(tmp_path / "a.csv", index=False)
    with pytest.raises(InputError, match="Several rows"):
        list(source.tables())


def test_a_subfolders_code_keeps_its_zeros_and_orders_are_merged(tmp_path):
    def write(code, levels):
        (tmp_path / f"zip={code}").mkdir()
        pd.DataFrame({"size": pd.Categorical(levels * 2, levels, ordered=True)}).to_parquet(
            tmp_path / f"zip={code}/a.pq"
        )

    def whole():
        return joined_frames([table.frame for _, table in StreamedTable(tmp_path).tables()])

    write("02139", ["M", "L"])
    write("10001", ["S", "M"])
    assert (list(whole()["zip"].unique()), list(whole()["size"].cat.categories)) == (["02139", "10001"], list("SML"))
    write("20002", ["M", "XL"])
    with pytest.raises(InputError, match="do not tell one order"):
        whole()
