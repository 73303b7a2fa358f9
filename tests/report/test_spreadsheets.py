import csv

import numpy as np
import pandas as pd
import pytest

from mdlbench.report.spreadsheets import write_csv


def written(frame, path):
    write_csv(frame, path)
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize("dtype", [object, "string", "category"])
@pytest.mark.parametrize("formula", ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =A1", "\tx", "\r=A1"])
def test_formulas_stay_text(tmp_path, formula, dtype):
    frame = pd.DataFrame({formula: pd.Series([formula], dtype=dtype)})
    assert written(frame, tmp_path / "out.csv") == [[f"'{formula}"]] * 2
    assert frame.iloc[0, 0] == formula


def test_numbers_and_plain_text_are_untouched(tmp_path):
    frame = pd.DataFrame({"x": [-0.1, np.nan, -1e-20], "é": ["-1", None, "a\r=b"], 3: [-2, "b", 0.5]}, [7, 8, 9])
    assert written(frame, tmp_path / "out.csv") == [
        ["x", "é", "3"],
        ["-0.1", "-1", "-2"],
        ["", "", "b"],
        ["-1e-20", "a\r=b", "0.5"],
    ]
