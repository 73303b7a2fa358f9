"""Inputs, earlier outputs and stored results survive whatever else goes wrong."""

import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from mdlbench import SoftN, load, load_results
from mdlbench.atomic import replacing_together
from mdlbench.bench.measures import adjusted_rand
from mdlbench.datasets import targets
from mdlbench.errors import InputError
from mdlbench.plots import picture
from mdlbench.report.build import note_command

FILE = ["dataset=file", "dataset.path=t.csv"]
BENCH = ["dataset=faithful", "model=softn", "repeats=4", "out=o"]


@pytest.fixture
def table(base, truth, command):
    frame = pd.DataFrame(base, columns=["x", "y"]).round(3).assign(town=np.array(["a", "b", "c"])[truth])
    frame.to_csv("t.csv", index=False)
    return frame


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", ["rows.csv", "cells.csv"])
@pytest.mark.parametrize("link", [None, os.link, os.symlink])
def test_a_fit_never_replaces_its_input(command, table, name, link):
    Path("o").mkdir()
    shutil.copy("t.csv", path := f"o/{name}")
    if link:
        link(path, path := "link.csv")
    before = contents("o")
    status, _, errors = command("task=fit", "dataset=file", f"dataset.path={path}", "out=o/../o")
    assert (status, "would replace an input" in errors, contents("o")) == (1, True, before)


def test_a_report_never_replaces_an_input(command, table):
    Path("t.csv").rename("summary.csv")
    before = Path("summary.csv").read_bytes()
    for words in (["dataset=file", "dataset.path=summary.csv", "repeats=2"], ["task=report"]):
        assert "would replace an input" in command(*words, "out=.")[2]
    assert Path("summary.csv").read_bytes() == before


def test_tasks_do_not_overwrite_each_other_and_a_failed_refit_changes_nothing(command, table, monkeypatch, no_report):
    fit, apply = ["task=fit", *FILE], ["task=apply", *FILE, "model_file=fit/model.npz"]
    assert [command(*fit, "out=fit")[0], command(*apply, "out=applied")[0], command(*BENCH)[0]] == [0, 0, 0]
    before = contents(".")
    for words, out in ((apply, "fit"), (BENCH[:-1], "fit"), (fit, "applied"), (fit, "o")):
        assert "Choose another out" in command(*words, f"out={out}")[2]
    assert "replace an input" in command(*apply, "dataset.path=applied/rows.csv", "out=applied")[2]

    def full_disk(*arguments):
        raise OSError("No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("mdlbench.report.fitted.style.save", full_disk)
        assert command(*fit, "layers=[2]", "out=fit")[0] == 1
    assert contents(".") == before


def test_a_set_of_files_that_cannot_all_move_is_put_back(tmp_path):
    (tmp_path / "a").write_text("old")
    (tmp_path / "c").mkdir()
    with pytest.raises(OSError), replacing_together(tmp_path, "a") as new:
        new.mkdir()
        for name in "abc":
            (new / name).write_text("new")
    assert contents(tmp_path) == {tmp_path / "a": b"old"}


def test_a_damaged_chunk_is_refused_and_then_redone(command, damaged, no_report):
    command(*BENCH)
    expected, (chunk,), refusals = load_results("o"), Path("o").glob("store/*/*.parquet"), []
    for _ in damaged(chunk, 300):
        try:
            assert load_results("o").equals(expected)
        except InputError as error:
            refusals.append(str(error))
    assert len(refusals) > 290
    assert all(str(chunk) in message and "\n" not in message for message in refusals)
    chunk.write_bytes(chunk.read_bytes()[:-1])
    status, _, errors = command(*BENCH)
    assert (status, chunk.name in errors) == (0, True)
    assert load_results("o")["test_nll"].equals(expected["test_nll"])
    shutil.copy(chunk, chunk.with_stem(f"{chunk.stem} (1)"))
    assert "(1).parquet is not a chunk" in command(*BENCH)[2]


def test_damaged_notes_and_pictures_are_named(command, damaged, no_report):
    command(*BENCH)
    (drawn,) = Path("o").glob("store/*/picture.json")
    points = picture.read_picture(drawn).points
    for _ in damaged(drawn, 100):
        try:
            np.testing.assert_array_equal(picture.read_picture(drawn).points, points)
        except InputError as error:
            assert "picture.json is damaged. Delete it" in str(error)
    for text in ("", "[]", '{"format": 1}', Path("o/report.json").read_text().replace("faithful", "iris")):
        Path("o/report.json").write_text(text)
        with pytest.raises(InputError, match=r"report\.json is damaged\. Delete it"):
            note_command(Path("o"), [], [], None)


@pytest.mark.parametrize("data", [["dataset=faithful"], FILE])
def test_a_failed_picture_keeps_the_score(command, table, monkeypatch, no_report, data):
    monkeypatch.setattr(picture, "take_picture", lambda *arguments: 1 / 0)
    status, _, errors = command(*data, "repeats=2", "out=o")
    assert (status, "No picture" in errors, list(load_results("o")["status"])) == (0, True, ["ok", "ok"])


def test_changed_networks_get_fresh_results(command, monkeypatch, no_report, tmp_path):
    copy = shutil.copytree(
        Path(targets.__file__).parents[1], tmp_path / "copy", ignore=shutil.ignore_patterns("*.gz", "__pycache__")
    )
    monkeypatch.setattr(targets, "__file__", str(copy / "datasets/targets.py"))
    monkeypatch.setattr(targets, "_engine_digest", targets._engine_digest.__wrapped__)
    for module, settings in (("report/page.py", 1), ("report/page.py", 1), ("engine/iteration.py", 2)):
        (copy / module).write_text((copy / module).read_text(encoding="utf-8") + "#", encoding="utf-8")
        command(*BENCH)
        assert load_results("o")["setting"].nunique() == settings


def test_an_unseen_category_is_counted_as_in_the_file(command, table, no_figures):
    SoftN(family="auto", random_state=0).fit(table).save("model.npz")
    Path("new.csv").write_text("Title\n\nx,y,town\n0,1,a\n8,7,z\n")
    words = ["task=apply", "dataset=file", "dataset.path=new.csv", "model_file=model.npz", "out=o"]
    assert all(part in command(*words)[2] for part in ("Row 5, column 'town': 'z'", "unseen=missing"))
    assert command(*words, "unseen=missing")[0] == 0
    expected = load("model.npz").score_samples(pd.DataFrame({"x": [0, 8], "y": [1, 7], "town": ["a", None]}))
    np.testing.assert_allclose(pd.read_csv("o/rows.csv")["log_density"], expected)
    Path("t.csv").write_text("Title\n\nx,y\n1,1\n2.5,7\n3,3\n")
    assert "Row 5, column 'x'" in command("task=fit", *FILE, "dataset.family=poisson")[2]


def test_weights_reach_the_fit_and_the_report_with_one_word_on_glyphs(command, table, truth):
    weights = np.array([5, 1, 2])[truth]
    table.rename(columns={"x": "身長", "y": "体重"}).assign(n=weights).to_csv("t.csv", index=False)
    status, printed, errors = command("task=fit", *FILE, "dataset.weight=n", "dataset.label=town", "out=o")
    assert (status, errors.count("Warning")) == (0, 1)
    np.testing.assert_allclose(np.sort(load("o/model.npz").weights_), [1 / 8, 2 / 8, 5 / 8], atol=1e-3)
    assert sorted(pd.read_csv("o/cells.csv")["weighted_rows"]) == [100, 200, 500]
    rows = pd.read_csv("o/rows.csv")
    assert f"{np.average(rows['log_density'], weights=rows['n']):.3f}" in printed


def test_rows_of_weight_zero_do_not_count_in_a_benchmark(command, table, no_report):
    table = table.assign(n=1 - np.arange(300) % 2).drop(columns="town")
    for out, shift in (("near", 0), ("far", 50)):
        table.assign(x=table["x"] + shift * (1 - table["n"])).to_csv("t.csv", index=False)
        assert command(*FILE, "dataset.weight=n", "repeats=2", f"out={out}")[0] == 0
    measures = ["train_nll", "test_nll", "bic", "mdl"]
    np.testing.assert_allclose(load_results("near")[measures], load_results("far")[measures])
    assert "cannot use row weights" in command(*FILE, "dataset.weight=n", "model=gmm", "out=gmm")[2]


def test_the_weighted_rand_index_is_that_of_repeated_rows():
    classes, clusters, counts = np.random.default_rng(0).integers(4, size=(3, 1, 50))
    expected = adjusted_rand_score(classes[0].repeat(counts[0]), clusters[0].repeat(counts[0]))
    assert adjusted_rand(classes, clusters, counts) == pytest.approx([expected])


@pytest.mark.parametrize(
    "words",
    [
        ["seed=range(1000000)"],
        ["seed=range(1000)", "train_size=range(9,999)"],
        ["repeats=1000000000000"],
        ["shards=9999999"],
    ],
)
def test_oversized_sweeps_are_refused(command, words):
    status, _, errors = command(*words)
    assert (status, errors.count("\n"), "The limit of" in errors) == (1, 1, True)
