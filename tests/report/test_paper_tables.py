"""Tables for a paper, from stored results whose standings are known."""

from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mdlbench.bench import store
from mdlbench.plots import style

NOISE = np.tile([1.0, -1.0], 10)
# Against a, b is worse by 4.4 standard errors, which only the uncorrected test believes, and c is far worse.
GAPS = {"a": 0 * NOISE, "b": 0.1 + 0.1 * NOISE, "c": 1 + 0.1 * NOISE}


@pytest.fixture
def report(command, tmp_path):
    tasks = [("split", 70, "overlapping", 1), ("drawn", 10, "fresh", -1), ("drawn", 20, "fresh", -1)]
    for dataset, rows, splits, sign in tasks:
        for model, gap in GAPS.items():
            records = pd.DataFrame(dict.fromkeys(store.MEASURES, 1.0) | {"repeat": range(20), "status": "ok"})
            records = records.assign(message="", test_nll=5 + NOISE + sign * gap, ari=0.5 + gap / 4)
            setting = store.Setting(dataset, {}, "", rows, model, {}, None, [3, 1], 0)
            store.write_chunks(setting.folder(tmp_path), records, setting=asdict(setting))
            notes = {"splits": splits, "test_to_train": 3 / 7, "shape": [3, 1]}
            notes["display_names"] = {"model": {"a": "A_1 & 50%"}.get(model)}
            store.write_notes(setting.folder(tmp_path) / "about.json", notes)

    def build(*words):
        status, _, complaints = command("task=report", f"out={tmp_path}", *words)
        assert status == 0, complaints
        return lambda name: (tmp_path / name).read_text(encoding="utf-8")

    return build


def test_bold_wins_and_ranks(report):
    read = report("reference=a")
    table = read("table_test_nll.tex")
    assert r"Dataset & Training rows & A\_1 \& 50\% & b & c \\" in table
    assert r"split & 70 & \textbf{5.000 $\pm$ 0.229} & \textbf{5.100 $\pm$ 0.252} & 6.000 $\pm$ 0.252 \\" in table
    assert r"drawn & 10 & 5.000 $\pm$ 0.229 & 4.900 $\pm$ 0.206 & \textbf{4.000 $\pm$ 0.206} \\" in table
    assert "Nadeau and Bengio" in table and "paired t-test" in table
    assert pd.read_csv("wins.csv")[["against", "wins", "ties", "losses"]].values.tolist() == [
        ["b", 0, 1, 2],
        ["c", 1, 0, 2],
    ]
    assert list(pd.read_csv("ranks.csv")["mean_rank"]) == [2, 2, 2]  # the two sizes of one dataset count once
    corrected = pd.read_csv("comparisons.csv").groupby("dataset")["nadeau_bengio_p"].count()
    assert dict(corrected) == {"drawn": 0, "split": 2}


def test_a_report_picks_its_datasets_models_and_measure(report):
    read = report("dataset=split", "model=c,b", "show=ari")
    table = read("table_ari.md")
    assert "higher is better" in table and "drawn" not in table and "50%" not in table
    assert table.index(" c ") < table.index(" b ")
    assert list(pd.read_csv("table_ari.csv").query("bold")["model"]) == ["c"]
    assert len(pd.read_csv("summary.csv")) == 2


def test_a_name_that_is_not_stored_is_refused(report, command, tmp_path):
    status, _, complaints = command("task=report", f"out={tmp_path}", "model=d")
    assert status == 1 and "'a', 'b', 'c'" in complaints


def test_variants_are_named_by_what_differs_and_differ_in_colour(command, monkeypatch, no_figures):
    drawn = {}
    save = style.save
    monkeypatch.setattr(style, "save", lambda figure, out, name: save(drawn.setdefault(name, figure), out, name))
    words = ["dataset=iris", "model=gmm,kde", "model.reg_covar=0.01,0.1", "model.covariance_type=diag", "repeats=2"]
    assert command(*words, "+model.warp=true", "hydra/launcher=basic", "out=o")[0] == 0
    assert list(pd.read_csv("o/summary.csv")["label"]) == ["gmm reg_covar=0.01", "gmm reg_covar=0.1", "kde"]
    (ax,) = drawn["errors"].axes
    assert sorted(tick.get_text() for tick in ax.get_yticklabels()) == [
        "GMM reg_covar=0.01",
        "GMM reg_covar=0.1",
        "KDE",
    ]
    assert len({bar.lines[0].get_color() for bar in ax.containers}) == 3
    table = Path("o/table_test_nll.tex").read_text(encoding="utf-8")
    assert r"GMM with covariance\_type=diag warp=true; KDE with warp=true" in table


def test_no_text_is_cut_and_no_two_entries_share_a_colour():
    name = "A mixture with heavy tails arguments.count=12 arguments.shrinkage=0.001 inference=nuts"
    assert style.plain(name, 30).split() == name.split()
    models = {f"{model} {variant}": model for model in ("flow", "mine", "yours") for variant in range(30)}
    assert len(set(style.colours(models).values())) == 90
