import re
import shlex
from datetime import date

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser
from pandas.testing import assert_frame_equal

from mdlbench.datasets.files import read_table
from mdlbench.datasets.files.options import option
from mdlbench.errors import InputError

NAN = np.nan
CLEAN = "height,count,smoker,group\n1.72,3,true,red\n1.655,1200,false,blue\n,-4,true,red\n1.8,7,false,\n"
EXPECTED = pd.DataFrame(
    {
        "height": [1.72, 1.655, NAN, 1.8],
        "count": [3.0, 1200.0, -4.0, 7.0],
        "smoker": pd.Series(["true", "false", "true", "false"], dtype=object),
        "group": pd.Series(["red", "blue", "red", NAN], dtype=object),
    }
)
TYPED = EXPECTED.assign(count=[3, 1200, -4, 7], smoker=[True, False, True, False])
SEMICOLONS = CLEAN.replace(",", ";")


def refused(message):
    return pytest.raises(InputError, match=re.escape(message))


def values(table):
    return table.frame.to_dict("list")


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        page = book.create_sheet(title)
        for row in rows:
            page.append(row)
    book.save(path)
    return path


SAME_TABLE = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": EXPECTED.to_string(index=False),
    "padded": CLEAN.replace(",", " , "),
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "blank rows": "\n" + CLEAN.replace("red\n", "red\n\n  \n") + ",,,\n",
    "title": "Survey, spring\n\n" + CLEAN,
    "padded title": "Survey;;;\nRows;4;;\n" + SEMICOLONS,
    "group names": "Body,,Habits,\n" + CLEAN,
    "rule": CLEAN.replace("group\n", "group\n---,---,,\n"),
    "excel hint": "sep=;\n" + SEMICOLONS,
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator below the names": CLEAN.replace("\n", ",\n").replace("group,", "group"),
    "na": CLEAN.replace("\n,", "\n#N/A,").replace(",\n", ",NA\n"),
    "dash": CLEAN.replace("\n,", "\n-,"),
    "booleans": CLEAN.replace("true", "TRUE", 1).replace("false", "False"),
    "notation": CLEAN.replace("1200", "+1.2E3").replace("-4", "−4"),
    "totals": CLEAN + ",1206,,Total\n",
}


@pytest.mark.parametrize("form", SAME_TABLE)
def test_other_forms_give_the_clean_result(read, form):
    table = read(SAME_TABLE[form], "TABLE.TXT")
    assert_frame_equal(table.frame, EXPECTED)
    assert (table.labels, table.left_out, table.identifiers.shape) == (None, {}, (4, 0))


def test_every_format_gives_the_same_frame(tmp_path):
    TYPED.astype({"group": "category"}).to_parquet(tmp_path / "t.PARQUET")
    TYPED.to_excel(tmp_path / "t.xlsx", index=False, startrow=2, startcol=1)
    for name in ("t.PARQUET", "t.xlsx"):
        assert_frame_equal(read_table(tmp_path / name).frame, EXPECTED)
        grades = read_table(tmp_path / name, categorical=["count"]).frame["count"]
        assert grades.tolist() == ["3", "1200", "-4", "7"]


def test_arrays(tmp_path):
    path = tmp_path / "t.npy"
    np.save(path, np.array([[5, 2], [3, 9]], dtype=">i2"))
    assert_frame_equal(read_table(path).frame, pd.DataFrame({"x0": [5.0, 3.0], "x1": [2.0, 9.0]}))
    np.save(path, [0.5, NAN])
    assert_frame_equal(read_table(path).frame, pd.DataFrame({"x0": [0.5, NAN]}))
    for array, message in [
        (np.array([{}]), "allow_pickle"),
        (np.zeros((2, 2, 2)), "shape (2, 2, 2)"),
        ([[1, 2], [3, np.inf]], "Row 2, column 'x1'"),
    ]:
        np.save(path, array)
        with refused(message):
            read_table(path)


def test_workbooks(tmp_path):
    path = workbook(tmp_path / "t.xlsx", Old=[["x", "y"]], Data=[["x", "y"], [1.234, "2,5"], [7, 8]])
    with refused("dataset.sheet=Old or dataset.sheet=Data"):
        read_table(path)
    assert values(read_table(path, sheet="Data", decimal=",")) == {"x": [1.234, 7], "y": [2.5, 8]}
    workbook(path, Notes=[["Read me"]], Data=[["x", "day"], [4, date(2024, 1, 5)], [2, date(2024, 2, 1)]])
    assert read_table(path).left_out == {"day": "dates"}
    workbook(path, Data=[["x", "y"], [1, "=A2*2"]])
    with refused("formula in B2"):
        read_table(path)


def test_a_merged_cell_fills_its_rows(tmp_path):
    index = pd.MultiIndex.from_product([["north", "south"], ["a", "b"]], names=["site", "plot"])
    pd.DataFrame({"x": [4, 2, 7, 1]}, index).to_excel(tmp_path / "t.xlsx")
    assert values(read_table(tmp_path / "t.xlsx"))["site"] == ["north", "north", "south", "south"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a;b\n1,5;1.234,5\n2,25;7\n", {"a": [1.5, 2.25], "b": [1234.5, 7]}),
        ("1,5;3,5\n2,25;7,5\n", {"x0": [1.5, 2.25], "x1": [3.5, 7.5]}),
        ('a,b\n"1,5",3\n"2,25",7\n', {"a": [1.5, 2.25], "b": [3, 7]}),
        ("a\n1,5\n2,25\n", {"a": [1.5, 2.25]}),
        ("a\n7\n1,5\n2,25\n", {"a": [7, 1.5, 2.25]}),
        ("a, cm;b, kg\n1,5;3,5\n2,25;7,5\n", {"a, cm": [1.5, 2.25], "b, kg": [3.5, 7.5]}),
    ],
)
def test_decimal_commas_need_the_option(read, text, expected):
    with refused("\"dataset.decimal=','\""):
        read(text)
    assert values(read(text, decimal=",")) == expected


def test_thousands_marks_follow_the_stated_decimal_mark(read):
    text = "a;b\n1,234;5\n7;8\n"
    with refused("\"dataset.decimal='.'\""):
        read(text)
    assert values(read(text, decimal="."))["a"] == [1234, 7]
    assert values(read(text, decimal=","))["a"] == [1.234, 7]
    with refused("Row 2, column 'a': '1.5'"):
        read("a;b\n1.5;5\n", decimal=",")


def test_encoding(read):
    content = "größe,b\n4,2\n".encode("cp1252")
    with refused("dataset.encoding=cp1252"):
        read(content)
    assert values(read(content, encoding="cp1252")) == {"größe": [4], "b": [2]}


def test_names_are_told_from_data(read):
    assert values(read("1.5,\n3,4\n"))["x0"] == [1.5, 3]
    assert values(read("0,1\n1,1\n0,0\n")) == {"x0": [0, 1, 0], "x1": [1, 1, 0]}
    assert values(read("kind,2019,2020\na,5,6\na,7,8\n"))["2020"] == [6, 8]
    assert values(read("a,b,,\n4,2,8,1\n5,1,9,3\n")) == {"a": [4, 5], "b": [2, 1], "x2": [8, 9], "x3": [1, 3]}
    for text in ("0,1,2\n5.5,6,7\n", "400,410,kind\n4.9,3,setosa\n", "y,n\ny,y\nn,n\n"):
        with refused("dataset.header=1 if it is names, or dataset.header=0"):
            read(text)
        assert len(read(text, header=0).frame) == len(read(text, header=1).frame) + 1
    assert values(read("by,me\n\nx,y\n4,2\n", header=3)) == {"x": [4], "y": [2]}


@pytest.mark.parametrize("names", ['"","x","y"', '"x","y"'])
def test_row_names_from_r(read, names):
    table = read(names + '\n"007",1.5,NA\n"Fiat",2,3\n')
    assert_frame_equal(table.frame, pd.DataFrame({"x": [1.5, 2], "y": [NAN, 3]}))
    assert table.left_out == {"rownames": "row names"}
    assert table.identifiers["rownames"].tolist() == ["007", "Fiat"]


def test_columns_that_are_left_out(read):
    rows = [
        f"{i + 1},00{i // 2},P{i},{i + 1} Jan 2024,4530{i},this is remark number {i},,{i % 3},{'ab'[i % 2]}"
        for i in range(6)
    ]
    text = "\n".join(["n,subjectId,who,day,start date,note,void,lipid,kind", *rows])
    table = read(text, label="Kind")
    assert values(table) == {"lipid": [0, 1, 2, 0, 1, 2]}
    assert table.labels.tolist() == list("ababab")
    assert table.left_out == {
        **dict.fromkeys(["n", "subjectId", "who"], "identifier"),
        **{"day": "dates", "start date": "dates", "note": "free text", "void": "empty"},
    }
    assert table.identifiers.iloc[0].tolist() == ["1", "000", "P0"]

    table = read(text, columns=["WHO ", "n"])
    assert list(table.frame) == ["WHO ", "n"]
    assert list(table.identifiers) == ["subjectId"]
    assert table.left_out["lipid"] == "not in dataset.columns"
    with refused("Column 'day' holds dates"):
        read(text, columns=["day"])
    with refused("no column 'lipids'. Did you mean 'lipid'?"):
        read(text, columns=["lipids"])


def test_stated_kinds_do_not_depend_on_the_values(read):
    kinds = {"columns": ["2", "grade", "id"], "numeric": ["2", "id"], "categorical": ["grade"]}
    expected = pd.DataFrame({"2": [NAN], "grade": pd.Series(["3"], dtype=object), "id": [1.0]})
    assert_frame_equal(read("Title\nid,grade,2\n1,3.0,NA\n", **kinds).frame, expected)
    with refused("Row 2, column 'id': 'one' is not a number"):
        read("id,grade,2\none,3,4\n", **kinds)


def test_a_row_of_na_is_kept_and_none_is_a_category(read):
    frame = read("x,pain\nNone,None\nNA,NA\n,\n2,Mild\n3,Mild\n").frame
    pain = pd.Series(["None", NAN, "Mild", "Mild"], dtype=object)
    assert_frame_equal(frame, pd.DataFrame({"x": [NAN, NAN, 2, 3], "pain": pain}))


def test_doses_and_seats_are_not_taken_for_measurements(read):
    table = read("dose,seat\n5 mg,12A\n10 mg,12B\n5 mg,14C\n")
    assert values(table) == {"dose": ["5 mg", "10 mg", "5 mg"]}
    assert table.left_out == {"seat": "identifier"}


@pytest.mark.parametrize("space", [" ", "\xa0", "\u202f"])
def test_numbers_with_spaces_for_thousands_are_no_identifiers(read, space):
    text = "age;pay\n" + "".join(f"{age};{age}{space}290,5\n" for age in (31, 48, 19))
    with refused("dataset.decimal"):
        read(text)
    assert values(read(text, decimal=","))["pay"] == [31290.5, 48290.5, 19290.5]


def test_labels_that_differ_in_case_or_invisibly(read):
    text = "gene\nAa\naa\nAa\n"
    with refused("Row 3, column 'gene': 'aa' differs from 'Aa'"):
        read(text)
    assert values(read(text, categorical=["gene"])) == {"gene": ["Aa", "aa", "Aa"]}
    assert values(read("a\nthé vert\nthe\u0301\xa0vert\n")) == {"a": ["thé vert"] * 2}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('Title\n\nx,y,z\n1,"a\nb",2\n\nten,c,3\n4,c,5\n', "Row 7, column 'x': 'ten' is not a number"),
        ("x,y\n" + "<LOD,1\n" * 9 + "0.5,2\n0.7,3\n", "Row 2, column 'x': '<LOD'"),
        ("x,y\n$5,1\n$6,2\n$7,2\n", "Row 2, column 'x': '$5'"),
        ("x,y\n39.1 mm,1\n42 mm,2\n34.4mm,2\n", "Row 2, column 'x': '39.1 mm' holds a unit"),
        ("w,y\n" + "".join(f"{50 + row % 25} kg,1\n" for row in range(99)), "Row 2, column 'w': '50 kg' holds a unit"),
        ("x,y\ncm,kg\n4,2\n5,6\n", "If the row holds units"),
        ("x,y\n1,2\n3,-Inf\n", "Row 3, column 'y': '-Inf' is infinite"),
        ("x,y\n1,2\n3\n5,6\n", "Row 3 has 1 cells"),
        ("x,y\n1,2\n3,4,5\n5,6\n", "Row 3 has 3 cells"),
        ("x,y\n1,2\n" + "3,4\n" * 500 + "3,4,5\n", "Row 503 has 3 cells"),
        ('x,y\n1,a\n2,"b\n3,c\n', "Row 3 cannot be split"),
        ("x,y,x\n1,2,3\n", "Columns 1 and 3 are both named 'x'"),
        ("who\nAl\nBo\nCy\n", "No column is left to model. Left out: 'who' (identifier)"),
        ("x,y\n", "no rows of data"),
        ("\n \n", "is empty"),
        ("", "is empty"),
    ],
    ids=lambda text: text[:20],
)
def test_faults_are_named(read, text, message):
    with refused(message):
        read(text)


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.npy"])
def test_damaged_and_absent_files(read, tmp_path, name):
    with refused("No such file"):
        read_table(tmp_path / name)
    with pytest.raises(InputError, match="Check that the extension is right") as caught:
        read(CLEAN, name)
    assert "may be damaged" not in str(caught.value)
    with refused("may be damaged"):
        read({"t.xlsx": b"PK\3\4", "t.parquet": b"PAR1", "t.npy": b"\x93NUMPY"}[name] + bytes(20), name)


@pytest.mark.parametrize("bad", [{"sep": ";;"}, {"decimal": ";"}, {"encoding": "klingon"}, {"header": 99}])
def test_bad_options_are_named(read, bad):
    with refused(f"dataset.{next(iter(bad))}"):
        read(CLEAN, **bad)


@pytest.mark.parametrize("value", [",", ";", 3, "Sheet 1", "null", ["a"], ["it's", 'a "b"', "$x, é", "2024"]])
def test_options_in_messages_survive_the_shell_and_hydra(value):
    (argument,) = shlex.split(option("name", value))
    assert OverridesParser.create().parse_override(argument).value() == value
