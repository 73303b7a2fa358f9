"""What `task=fit` writes, and what `task=apply` makes of it."""

import errno
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mdlbench import SoftN, load, load_results
from mdlbench.atomic import replacing, replacing_together
from mdlbench.plots.picture import read_picture

pytestmark = pytest.mark.usefixtures("no_figures")
FILE = ["dataset=file", "dataset.path=t.csv"]
FIT, APPLY = ["task=fit", *FILE, "out=fit"], ["task=apply", *FILE, "model_file=fit/model.npz", "out=applied"]


@pytest.fixture
def table(base, command):
    frame = pd.DataFrame(base, columns=["x", "y"]).round(3)
    frame.to_csv("t.csv", index=False)
    return frame


def test_the_page_names_rows_by_their_number_in_the_file_alone(command, table):
    table.loc[200, "x"] = 31.25
    table = table.assign(email=[f"p{i}@example.org" for i in range(300)], home=[f"house{i // 2}" for i in range(300)])
    header, *lines = table.assign(row=np.arange(300) + 1).to_csv(index=False).splitlines()
    Path("t.csv").write_text("\n".join(["Title", header, *lines[:10], "", ",,,,", *lines[10:], ""]))
    assert command(*FIT, "dataset.group=home")[0] == command(*APPLY)[0] == 0
    for out in ("fit", "applied"):
        rows = pd.read_csv(f"{out}/rows.csv")
        assert rows["row"].tolist() == [*range(3, 13), *range(15, 305)]
        assert rows.loc[200, ["email", "input_row"]].tolist() == ["p200@example.org", 201]
    page = Path("fit/report.html").read_text(encoding="utf-8")
    assert re.search(r">\s*205\s*<", page)
    assert not any(secret in page for secret in ("@example.org", "house", "31.25"))


@pytest.mark.parametrize(
    "words", [["model=gmm", "dataset.numeric=[x]"], ["model=softn", "model.n_init=1", "dataset.columns=[x]"]]
)
def test_results_hold_the_cells_of_a_users_table_but_no_row(command, table, words):
    assert command(*FILE, *words, "repeats=1", "out=o")[0] == 0
    picture = read_picture(next(Path("o").glob("store/*/picture.json")))
    assert (len(picture.points), len(picture.layers[0].means)) == (0, 3)


@pytest.mark.parametrize(
    ("options", "written"),
    [
        (["dataset.missing=[0]"], {"na_rep": "0"}),
        (["dataset.missing={X:[0],note:[none]}", "dataset.columns=[x,y]"], {"na_rep": "0"}),
        (["dataset.missing=[]"], {"na_rep": "-999"}),
        (["dataset.decimal=,", "dataset.missing=[-999]"], {"na_rep": "-999", "decimal": ",", "sep": ";"}),
    ],
)
def test_a_model_remembers_how_its_columns_were_read(command, table, options, written):
    table.loc[::10, "x"] = np.nan
    (table.assign(note="none") if "dataset.columns=[x,y]" in options else table).to_csv("t.csv", index=False, **written)
    assert command(*FIT, *options)[0] == 0
    table.to_csv("t.csv", index=False, **written)
    load("fit/model.npz").save("fit/model.npz")
    assert command(*APPLY)[0] == 0
    pd.testing.assert_frame_equal(pd.read_csv("applied/rows.csv"), pd.read_csv("fit/rows.csv"))


def test_the_commands_own_codes_replace_the_remembered_ones(command, table):
    table.assign(x=table["x"].mask(table.index < 5, 0)).to_csv("t.csv", index=False)
    assert command(*FIT, "dataset.missing=[0]")[0] == command(*APPLY, "dataset.missing=[]")[0] == 0
    expected = load("fit/model.npz").score_samples(pd.read_csv("t.csv"))
    np.testing.assert_allclose(pd.read_csv("applied/rows.csv")["log_density"], expected)


def test_a_model_of_format_3_gets_durations_in_the_unit_that_it_was_fitted_in(command):
    old = Path(__file__).parents[1] / "release" / "818f5a2"
    rows = pd.read_csv(old / "customers.csv")[["spend", "age", "height", "weight"]].dropna().round()
    rows.assign(age=pd.to_timedelta(rows["age"], "ms").astype("timedelta64[ms]")).to_parquet("t.parquet", index=False)
    load(old / "factors.npz").save("again.npz")
    assert command("task=apply", "dataset=file", "dataset.path=t.parquet", "model_file=again.npz", "out=o")[0] == 0
    np.testing.assert_allclose(pd.read_csv("o/rows.csv")["log_density"], load("again.npz").score_samples(rows))


def test_an_absent_column_is_named_with_its_mend(command, table):
    table = table.assign(town=["a", "b", "c"] * 100)
    SoftN(family="auto", n_init=1, random_state=0).fit(table).save("fit/model.npz")
    table.drop(columns="x").rename(columns={"town": "towns"}).to_csv("t.csv", index=False)
    assert re.search("no column 'x', 'town'.*absent=missing", command(*APPLY)[2])
    assert command(*APPLY, "absent=missing")[0] == 0
    expected = load("fit/model.npz").score_samples(table.assign(x=np.nan, town=None))
    np.testing.assert_allclose(pd.read_csv("applied/rows.csv")["log_density"], expected)
    table.add_prefix("other ").to_csv("t.csv", index=False)
    assert "none of the model's" in command(*APPLY, "absent=missing")[2]


def test_a_refit_leaves_one_fits_files_and_a_guess_refuses_no_number(command, table):
    table = table[::3].assign(grade=np.arange(100) % 5 + 1, flag=np.arange(100) % 2)
    table.to_csv("t.csv", index=False)
    assert command(*FIT, "model=clustern", "model.warp=false")[0] == 0
    assert list(load("fit/model.npz").families_.values())[2:] == ["ordinal", "bernoulli"]
    table[:3].assign(grade=[6, 2.5, 3], flag=[0, 1, 2]).to_csv("new.csv", index=False)
    assert command(*APPLY, "dataset.path=new.csv")[0] == 0
    assert np.isfinite(pd.read_csv("applied/rows.csv")["log_density"]).all()
    Path("fit/selection.csv").write_text("my own notes")
    assert command(*FIT, "model=softn")[0] == 0
    assert {path.name for path in Path("fit").glob("*.csv")} == {"rows.csv", "cells.csv", "selection.csv"}
    assert Path("fit/selection.csv").read_text() == "my own notes"


def test_a_kill_at_any_step_of_a_refit_leaves_one_set_or_no_model(command, table, monkeypatch):
    assert command(*FIT, "layers=[2]")[0] == 0
    move, moments = Path.replace, []

    def copying(source, target):
        """What a kill just here would leave."""
        moments.append(shutil.copytree("fit", f"killed{len(moments)}"))
        return move(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", copying)
        assert command(*FIT, "layers=[3]")[0] == 0
    halfway = [out for out in moments if not Path(out, "model.npz").exists()]
    for out in sorted(set(moments) - set(halfway)):
        clusters = pd.read_csv(f"{out}/rows.csv")["cluster"].nunique()
        assert len(load(f"{out}/model.npz").weights_) == len(pd.read_csv(f"{out}/cells.csv")) == clusters
    assert "was stopped while it wrote" in command(*APPLY, f"model_file={halfway[-1]}/model.npz")[2]
    assert command(*FIT, f"out={halfway[-1]}")[0] == 0
    assert not list(Path(halfway[-1]).glob(".*.partial"))


def test_a_full_disk_names_the_file(tmp_path):
    with pytest.raises(OSError) as caught, replacing_together(tmp_path, "a") as new, replacing(new / "figures" / "b"):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    assert str(caught.value).endswith(f"{os.strerror(errno.ENOSPC)}: '{tmp_path / 'figures' / 'b'}'")


@pytest.mark.parametrize("family", ["poisson", "{visits:poisson}"])
def test_a_models_own_family_is_honoured(command, no_report, family):
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"visits": random.poisson(9, 60), "flag": random.integers(2, size=60)})
    (rows if family == "poisson" else rows.assign(flag=random.normal(size=60))).to_csv("t.csv", index=False)
    assert command(*FIT, f"+model.family={family}")[0] == 0
    assert load("fit/model.npz").families_["visits"] == "poisson"
    assert command(*FILE, f"model.family={family}", "repeats=1", "out=o")[0] == 0
    assert "visits" in load_results("o")["mass_columns"][0]


@pytest.mark.parametrize(("other", "name"), [("test_path", "P7"), ("validation_path", "P7"), ("test_path", "p7")])
def test_a_fixed_split_that_parts_a_group_is_refused(command, table, other, name):
    table.assign(patient=[f"P{i // 10}" for i in range(300)]).to_csv("t.csv", index=False)
    table[:4].assign(patient=["Q1", "Q1", name, name]).to_csv("other.csv", index=False)
    status, _, errors = command(*FILE, f"dataset.{other}=other.csv", "dataset.group=patient")
    assert (status, "The group 'P7' of column 'patient' has rows for training and for" in errors) == (1, True)
