"""Files as survey tools, statistics packages and spreadsheets really write them."""

import gzip
import logging
import re
import shlex
import struct
import warnings
from pathlib import Path
from zipfile import ZipFile, ZipInfo

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
import xlsxwriter
from hydra.core.override_parser.overrides_parser import OverridesParser

from mdlbench.datasets.files import read_table
from mdlbench.errors import DataWarning, InputError
from mdlbench.limits import LIMITS

QUALTRICS = 'ResponseId,Q1,Q2\nResponse ID,I cook,I read\n"{""ImportId"":""_recordId""}","{""ImportId"":""QID1""}",x\n'


def refused(*parts):
    return pytest.raises(InputError, match=".*".join(map(re.escape, parts)))


def values(table):
    return {name: [None if pd.isna(cell) else cell for cell in own] for name, own in table.frame.items()}


@pytest.fixture
def logged(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("mdlbench"), "handlers", [caplog.handler])
    caplog.set_level("INFO", "mdlbench")
    return caplog


@pytest.mark.parametrize("answers", [("Yes", "No"), (5, 2)])
def test_a_surveys_question_rows_are_skipped_and_named(read, logged, answers):
    table = read(QUALTRICS + "R_a,{0},{1}\nR_b,{1},{1}\nR_c,{0},{0}\n".format(*answers))
    assert values(table)["Q1"] == [answers[0], answers[1], answers[0]]
    assert table.row_numbers.tolist() == [4, 5, 6]
    assert "row 2" in logged.text
    assert "row 3" in logged.text


def test_a_second_row_of_names(read):
    rows = "71,Yes,young\n75,No,old\n79,Yes,old\n"
    for second in (",Response,Response", ",Open-Ended Response,Age group"):
        assert values(read(f"Respondent ID,Cycle?,Age\n{second}\n{rows}"))["Cycle?"] == ["Yes", "No", "Yes"]
    units = "mass,length\nkg,cm\n4,2\n5,7\n9,1\n"
    with refused("Row 2", '"dataset.skip=[2]"'):
        read(units)
    assert values(read(units, skip=[2, 4])) == {"mass": [4, 9], "length": [2, 1]}
    assert values(read("x,y\n4,2\nstray\n5,7\n", skip=3)) == {"x": [4, 5], "y": [2, 7]}
    for skip in ([99], [-1], ["two"], [1.5]):
        with refused("dataset.skip"):
            read(units, skip=skip)


@pytest.mark.parametrize("code", [-999, -99, -200, 99999, -32768])
def test_a_far_code_in_several_rows_is_ambiguous_until_the_caller_speaks(read, code):
    text = f"1.5 0.25\n{code}.00 -0.5\n6.5 2\n-1 {code}\n"
    for others in (None, ["refused"], [-7], {"x2": []}):
        with refused(f"{code} in column 'x0', {code} in column 'x1'", f"{code}]", "If it was measured"):
            read(text.replace("\n", " 1\n"), missing=others)
    with warnings.catch_warnings(action="error"):
        assert values(read(text, missing=[code])) == {"x0": [1.5, None, 6.5, -1], "x1": [0.25, -0.5, 2, None]}
        assert values(read(text, missing=[]))["x0"] == [1.5, code, 6.5, -1]
        assert [own[-1] for own in values(read(text, missing={"x0": code, "x1": []})).values()] == [-1, code]
    with pytest.warns(DataWarning, match=f"far from the rest: {code} in column 'x0'"):
        assert values(read(text.replace(f"-1 {code}", "-1 1")))["x0"][1] == code


@pytest.mark.parametrize("cell", ["-999", "refused"])
def test_advice_keeps_the_codes_that_were_given_by_column(read, cell):
    text = f"age,net pay (k)\n99,{cell}\n31,{cell}\n48,2.5\n52,3\n20,4\n"
    with pytest.raises(InputError) as caught:
        read(text, missing={"age": [99]})
    (advice,) = shlex.split(re.search(r"pass ((.)dataset.missing=.*?}\2)", str(caught.value))[1])
    found = values(read(text, missing=OverridesParser.create().parse_override(advice).value()))
    assert (found["age"][0], found["net pay (k)"][:3]) == (None, [None, None, 2.5])


def test_ordinary_values_are_not_taken_for_codes(read):
    with warnings.catch_warnings(action="error"):
        assert len(read("age,balance,price\n99,-200,9.99\n18,-150,5\n64,310,99\n80,12,70\n").frame) == 4


def test_codes_by_column_and_codes_among_identifiers(read):
    text = "n,age,vote\n1,3,3\n2,40,refused\n3,61,left\n4,3,left\n5,33,right\n"
    table = read(text, missing={"Age": 3, "vote": [3, "refused"]})
    assert values(table) == {"age": [None, 40, 61, None, 33], "vote": [None, None, "left", "left", "right"]}
    assert read(text, missing=[3, "refused"]).identifiers["n"].tolist() == list("12345")
    with refused("no column 'wage'"):
        read(text, missing={"wage": 3})


def test_colons_and_flags(read):
    text = "unit,geo\\time\t2021 \t2020 \nPC,AA\t5.5 \t4.9 p\nPC,BB\t: \t6.5 \nPC,CC\t7.5 \t7.0 \nPC,DD\t3.5 \t3 \n"
    with refused("Row 3", "\"dataset.missing=[':']\""):
        read(text)
    with refused("Row 2, column '2020': '4.9 p' has a flag"):
        read(text, missing=[":"])


@pytest.mark.parametrize(
    ("text", "first_row"),
    [
        ("2.5 3 4\n3.5 * 2\n1.5 2.5 *\n", [2.5, 3, 4]),
        ("2.5 * 4\n3.5 1 2\n1.5 2.5 3\n", [2.5, None, 4]),
        ("2.5,-,4\n3.5,1,2\n1.5,2.5,3\n", [2.5, None, 4]),
        ("5.2,3.4,red\n4.8,3.1,red\n6.3,2.9,blue\n", [5.2, 3.4, "red"]),
        ("1.5\t2.5\t3.5\n1.6\t\t2.4\t3.1\n1.7\t2.2\t3.3\n", [1.5, 2.5, 3.5]),
        ('18.5   8   300.0\t"car one"\n15.5   6   350.0\t"car two"\n22.0   4   120.0\t"car six"\n', [18.5, 8, 300]),
        ("1.5\t\t3.5\n1.6\t2.4\t3.1\n1.7\t2.2\t3.3\n", [1.5, None, 3.5]),
    ],
)
def test_files_without_names(read, text, first_row):
    table = read(text, "table.dat")
    assert len(table.frame) == 3
    assert [column[0] for column in values(table).values()] == first_row


def test_first_rows_with_gaps_are_no_titles(read):
    assert len(read("a,1.5,9,3,\nb,2.5,1,4,\n" + "a,3.5,2,7,8\nb,0.5,6,1,2\n" * 3).frame) == 8


def test_codes_with_leading_zeros_are_text(read):
    table = read("school,zip,x\n0400120,02139,0\n0400616,10001,0.5\n0401204,02139,07\n")
    assert values(table) == {"zip": ["02139", "10001", "02139"], "x": [0, 0.5, 7]}
    assert table.identifiers["school"].tolist() == ["0400120", "0400616", "0401204"]
    assert values(read("month\n01\n11\n", numeric=["month"])) == {"month": [1, 11]}


def test_weights(read):
    table = read("x,n\n4,1\n2,0\n7,2.5\n", weight="N")
    assert (values(table), table.weights.tolist()) == ({"x": [4, 2, 7]}, [1, 0, 2.5])
    for cell in ("-1", "", "many", "inf"):
        with refused("Row 3, column 'n'"):
            read(f"x,n\n4,1\n2,{cell}\n7,2\n", weight="n")
    with refused("is the weight"):
        read("x,n\n4,1\n", weight="n", columns=["x", "n"])


def test_arff(read):
    head = "% note\n@RELATION r\n@ATTRIBUTE 'a b' INTEGER\n@ATTRIBUTE c {1,2,NA}\n@ATTRIBUTE d date yyyy-MM-dd\n@DATA\n"
    table = read(head + "1.5,2,2024-01-05\n?,NA,2024-02-05\n", "t.arff")
    assert (values(table), table.left_out) == ({"a b": [1.5, None], "c": ["2", "NA"]}, {"d": "dates"})


@pytest.mark.parametrize("name", ["'days to date'", '"days to date"'])
def test_arff_with_tabs_a_date_in_a_name_and_values_that_differ_in_case(read, name):
    head = f"@relation\tshop\n@attribute {name} numeric\n  @ATTRIBUTE\tspend\tinteger\n@attribute kind\t{{hid,hId}}\n"
    table = read(f"{head}@data\n31,2.5,hid\n19,104,hId\n5,9,hid\n", "t.arff")
    assert values(table) == {"days to date": [31, 19, 5], "spend": [2.5, 104, 9], "kind": ["hid", "hId", "hid"]}


@pytest.mark.parametrize(
    ("name", "cells", "is_date"),
    [
        ("sales_to_date", [72695, 12093, 51262], False),
        ("SalesToDate", [45001, 45020, 45300], False),
        ("balance at date", [72695, 12093, 51262], False),
        ("date", [20241399, 20240131, 20230101], False),
        ("serial", [45001, 45020, 45300], False),
        ("date", [20241231, 20240131, 20230101], True),
        ("orderDate", [45001, 45020.5, 45300], True),
        ("due_date", [1704067200, 1709000000, 1600000000], True),
    ],
)
def test_numbers_are_dates_only_if_both_name_and_values_say_so(read, name, cells, is_date):
    assert read(pd.DataFrame({"x": [4, 2, 7], name: cells}).to_csv(index=False)).left_out == (
        {name: "dates"} if is_date else {}
    )


def test_value_labels_and_declared_missing_values(tmp_path):
    frame, labels = pd.DataFrame({"sex": [1, 2, 1], "pay": [2.5, -1, 4]}), {"sex": {1: "f", 2: "m"}}
    expected = {"sex": ["f", "m", "f"], "pay": [2.5, None, 4]}
    pyreadstat.write_sav(frame, str(tmp_path / "t.sav"), variable_value_labels=labels, missing_ranges={"pay": [-1]})
    frame.assign(pay=[2.5, 12345.5, 4]).to_stata(tmp_path / "t.dta", write_index=False, value_labels=labels)
    missing_a = struct.pack("<Q", 0x7FE0010000000000)  # Stata's .a
    (tmp_path / "t.dta").write_bytes((tmp_path / "t.dta").read_bytes().replace(struct.pack("<d", 12345.5), missing_a))
    for name in ("t.sav", "t.dta"):
        assert values(read_table(tmp_path / name)) == expected
    assert values(read_table(Path(__file__).with_name("people.sas7bdat"))) == expected  # written by R's haven


def test_parquet_keeps_its_types_and_index(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    columns = {"code": ["007", "NA", "007"], "grade": pd.Categorical([3, 1, 3]), "x": np.float32([0.1, 0.2, 0.7])}
    frame = pd.DataFrame(columns, pd.Index([0.5, 7.25, 3.0], name="depth"))
    frame.to_parquet(tmp_path / "run:1.parquet")
    table, theirs = read_table("run:1.parquet"), pd.read_parquet(tmp_path / "run:1.parquet")
    assert list(table.frame) == list(theirs)
    assert (values(table)["code"], values(table)["x"]) == (theirs["code"].tolist(), theirs["x"].tolist())
    assert table.identifiers["depth"].tolist() == ["0.5", "7.25", "3"]
    pq.write_table(pa.table({"grade": pa.array([3.5, 1, 3.5]).dictionary_encode()}), "coded.parquet")
    assert values(read_table("coded.parquet"))["grade"] == pd.read_parquet("coded.parquet")["grade"].tolist()


def _sheet(path, rows, change=lambda page: None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    change(book.active)
    book.save(path)
    return path


def test_a_styled_last_row_is_no_data(tmp_path):
    path = _sheet(tmp_path / "t.xlsx", [["x"], [4], [2]], lambda page: setattr(page["XFD1048576"], "style", "Good"))
    assert values(read_table(path)) == {"x": [4, 2]}
    _sheet(path, [["x"], [4], [2]], lambda page: setattr(page["XFD1048576"], "value", 1))
    with refused("cells in a table"):
        read_table(path)


def test_error_cells_and_hidden_rows_are_named(tmp_path):
    for row, column in ((["#REF!", "a"], "x"), ([3, "#DIV/0!"], "kind")):
        path = _sheet(tmp_path / "t.xlsx", [["x", "kind"], [4, "a"], row, [2, "a"]])
        with refused(f"Row 3, column '{column}': '#", "dataset.missing"):
            read_table(path)
    _sheet(path, [["x"], [4], [9], [2]], lambda page: setattr(page.row_dimensions[3], "hidden", True))
    with pytest.warns(DataWarning, match=r"hidden.*dataset.skip=\[3\]"):
        assert values(read_table(path)) == {"x": [4, 9, 2]}
    with warnings.catch_warnings(action="error"):
        assert values(read_table(path, skip=[3])) == {"x": [4, 2]}


def test_formulas_need_stored_results(tmp_path):
    def write(*results):
        with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
            (page := book.add_worksheet()).write_row(0, 0, ["x", "twice"])
            page.write_column(1, 0, [4, 0])
            for row, result in enumerate(results, 1):
                page.write_formula(row, 1, f"=2*A{row + 1}", None, result)
        return tmp_path / "t.xlsx"

    assert values(read_table(write(8, 0)))["twice"] == [8, 0]
    with refused("formula in B2", "recalculate"):
        read_table(write(0, 0))


def test_strict_open_xml(tmp_path):
    usual = _sheet(tmp_path / "t.xlsx", [["x", "kind"], [4, "a"], [2, "a"]])
    with ZipFile(usual) as source, ZipFile(tmp_path / "strict.xlsx", "w") as strict:
        for name in source.namelist():
            pattern = rb"schemas.openxmlformats.org/(spreadsheetml|officeDocument)/2006"
            strict.writestr(name, re.sub(pattern, rb"purl.oclc.org/ooxml/\1", source.read(name)))
    assert values(read_table(tmp_path / "strict.xlsx")) == values(read_table(usual))


@pytest.mark.parametrize(
    ("folder", "extra"),
    [
        (b"book/", b""),
        (b"xl/", struct.pack("<HHBII", 0x5455, 9, 1, 1, 2)),
        (b"a/b/", struct.pack("<HHBIII", 0x5455, 13, 3, 1, 2, 3)),
    ],
    ids=["parts elsewhere", "odd timestamps", "both"],
)
def test_a_sound_workbook_is_read_however_it_is_packed(tmp_path, folder, extra):
    usual = _sheet(tmp_path / "t.xlsx", [["x", "kind"], [4, "a"], [2, "a"]])
    with ZipFile(usual) as source, ZipFile(tmp_path / "other.xlsx", "w") as other:
        for name in source.namelist():
            (member := ZipInfo(name.replace("xl/", folder.decode()))).extra = extra
            other.writestr(member, source.read(name).replace(b"xl/", folder))
    assert values(read_table(tmp_path / "other.xlsx")) == {"x": [4, 2], "kind": ["a", "a"]}


def test_durations_are_seconds_in_every_format(tmp_path):
    seconds = [1800.0, 129_600.0, 0.0, 900_000.0]
    spans = pd.to_timedelta(seconds, "s")

    def as_hours(page):
        for cell, shown in zip(page["A"][1:], ["[h]:mm", "[h]:mm:ss", "[mm]:ss", "[h]:mm"], strict=True):
            cell.number_format = shown

    _sheet(tmp_path / "t.xlsx", [["wait"], *([own / 86_400] for own in seconds)], as_hours)
    for unit in ("ns", "us", "s"):
        pd.DataFrame({"wait": spans.as_unit(unit)}).to_parquet(tmp_path / f"{unit}.parquet")
    frame = pd.DataFrame({"wait": seconds})
    pyreadstat.write_sav(frame, str(tmp_path / "t.sav"), variable_format={"wait": "DTIME12"})
    pyreadstat.write_xport(frame, str(tmp_path / "t.xpt"), variable_format={"wait": "TIME8."})
    for path in tmp_path.iterdir():
        assert values(read_table(path)) == {"wait": seconds}, path


def test_a_packed_file_is_counted_before_any_of_it_is_kept(read, monkeypatch):
    """Its start packs badly, so that the whole seems small."""
    noise = "\n".join(map(str, np.random.default_rng(0).random(10**6).tolist())).encode()
    monkeypatch.setitem(LIMITS, "cells in a table", (3 * 10**6, "The mend."))
    monkeypatch.delattr("mdlbench.datasets.files.formats._whole")
    with refused("limit of 3,000,000 cells", "The mend."):
        read(gzip.compress(noise + b"\n1" * 3 * 10**6, 1), "t.csv.gz")


def test_an_archive_of_two_files_is_refused(tmp_path):
    with ZipFile(tmp_path / "t.zip", "w") as archive:
        for name in ("a.csv", "b.csv", "__MACOSX/._a.csv"):
            archive.writestr(name, "x\n4\n")
    with refused("holds 2 files"):
        read_table(tmp_path / "t.zip")


@pytest.mark.parametrize("limit", ["bytes in a file", "bytes in a row", "columns", "cells in a table"])
@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz"])
def test_limits_are_named(read, monkeypatch, limit, name):
    text = b"1.5,2.5," * 30 + b"7\n"
    monkeypatch.setitem(LIMITS, limit, (60, "The mend."))
    with refused(f"limit of 60 {limit}", "The mend."):
        read(gzip.compress(text * 9) if name.endswith("gz") else text * 9, name)
