"""Each experiment, narrowed until it is quick."""

import sys
from dataclasses import asdict
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.mixture import GaussianMixture

from mdlbench import load_results
from mdlbench.bench import configs, store
from mdlbench.bench.schedule import experiment_sweeps
from mdlbench.benchmarks import contenders, workloads
from mdlbench.report.build import build_report, note_command


def test_the_papers_own_networks_and_auton_keep_the_contract(command):
    words = ["task=check", "model=softn,hardn,soft1,hard1,auton", "layers=[3,1]"]
    status, printed, _ = command(*words, "model.max_cells=4")
    assert (status, printed.count("pass")) == (0, 20)


def test_the_check_fails_scikit_learns_raw_variational_score(command):
    Path("own/model").mkdir(parents=True)
    Path("own/model/raw.yaml").write_text("_target_: sklearn.mixture.BayesianGaussianMixture\nn_components: 3\n")
    status, printed, _ = command("--config-dir", "own", "task=check", "model=raw")
    assert status == 1
    assert "FAIL  integrates to 1" in printed


def test_every_experiment_names_real_models_and_datasets():
    with configs.searching(None):
        for name in configs.choices("experiment"):
            config = configs.compose({"experiment": name})
            assert config.sweeps or config.studies or config.parts
            for sweep in experiment_sweeps(config):
                assert all(set(sweep.get(group, ())) <= set(configs.choices(group)) for group in ("dataset", "model"))


def test_figure6_scales_the_criteria_as_the_paper_does(command):
    assert command("experiment=figure6", "layers=[5,1]", "repeats=1", "hydra/launcher=basic", "out=o")[0] == 0
    (row,) = pd.read_csv("o/figure6.csv").itertuples()
    assert row.bic - row.gmm_train == pytest.approx(row.bic_published - row.gmm_train_published, abs=0.2)
    assert row.mdl - row.softn_train == pytest.approx(row.mdl_published - row.softn_train_published, abs=2)


def test_the_binary_benchmark_stands_beside_its_published_figures(command, no_figures):
    words = ["experiment=binary", "dataset.table=plants", "model.effort=1.0", "model.max_cells=1", "repeats=1", "out=o"]
    assert "Pass dataset.folder=DIR" in command(*words)[2]
    Path("tables/plants").mkdir(parents=True)
    for part in ("train.data.gz", "valid.data", "test.data"):
        pd.DataFrame([[0, 0], [0, 1], [1, 0], [1, 1]] * 25).to_csv(
            f"tables/plants/plants.{part}", header=False, index=False
        )
    assert command(*words, "dataset.folder=tables", "hydra/launcher=basic")[0] == 0
    (row,) = pd.read_csv("o/binary.csv").to_dict("records")
    assert (row["table"], row["ID-SPN"], row["log_likelihood"]) == ("plants", -12.54, pytest.approx(-1.386, abs=0.01))
    Path("tables/plants/plants.test.data").write_text("0,1\n1,2\n")
    assert "Row 2 of" in command(*words, "dataset.folder=tables")[2]


def test_illustrations_are_drawn(command):
    assert command("experiment=illustrations", "out=o")[0] == 0
    assert len(list(Path("o/figures").glob("*.pdf"))) == 6
    assert Path("o/report.html").read_text(encoding="utf-8").count("<img") == 6


def test_the_leaderboard_ablation_and_shape_views_count_rightly(tmp_path, monkeypatch):
    monkeypatch.setattr("mdlbench.report.leaderboard.HELD_BACK", ("olive",))
    errors = {("iris", "auton"): 1.0, ("iris", "dp"): 1.5, ("olive", "auton"): 2.04, ("olive", "dp"): 2.0}
    errors |= {("iris", "gmm"): 1.6, ("olive", "gmm"): 2.24}
    for (dataset, model), error in errors.items():
        for rows in (10, 20, 40):
            records = pd.DataFrame(
                dict.fromkeys(store.MEASURES, 1.0) | {"repeat": [0, 1], "status": "ok", "message": ""}
            )
            records = records.assign(test_nll=[error, error + 1], fit_seconds=6.0 if model == "dp" else 1.0)
            records["mdl"] = 1.0 if (dataset, model, rows) == ("iris", "auton", 10) else float("nan")
            if model == "dp":
                records = records.assign(
                    r_hat=[1.0, 1.5 if rows == 20 else 1.01], ess=[90, 7], divergences=[0, 3 * (rows == 20)]
                )
            setting = store.Setting(dataset, {}, "", rows, model, {}, None, [3, 1], 0)
            store.write_chunks(setting.folder(tmp_path), records, setting=asdict(setting))
    note_command(tmp_path, [], ["leaderboard", "ablation", "shapes"], "dp")
    build_report(tmp_path)
    tally = pd.read_csv(tmp_path / "leaderboard.csv").set_index("tables")
    # dp wins on olive, but did not mix at 20 rows. It counts in the other settings, and is no one's best opponent.
    assert dict(tally["best_in"]) == {"design": 3, "held back": 1, "all": 4}
    assert list(tally.loc["all", ["within_0.05_in", "mean_rank", "median_speed_up_on_dp"]]) == [6, 1, 6]
    assert set(tally["best_opponent"]) == {"gmm"}
    assert list(tally.loc["all", ["lead", "lead_se"]]) == pytest.approx([0.4, 0.2])
    leads = pd.read_csv(tmp_path / "leads.csv").set_index(["tables", "model"])
    assert list(leads.loc[("held back", "dp"), ["lead", "behind", "unmixed"]]) == pytest.approx([-0.04, 3, 1])
    assert pd.read_csv(tmp_path / "ablation.csv").loc[0, "iris 10"] == -0.5
    assert len(load_results(tmp_path)) == 36
    summary = pd.read_csv(tmp_path / "summary.csv").query("dataset == 'iris' and model == 'dp'").set_index("n_train")
    assert list(summary.loc[20, ["r_hat", "ess", "divergences", "unmixed"]]) == [1.5, 7, 3, 1]
    tables = {path.stem: path.read_text(encoding="utf-8") for path in tmp_path.glob("*.md")}
    assert [name for name, text in tables.items() if "‡ From chains that did not mix" not in text] == ["leaderboard"]
    marks = {"summary": 2, "comparisons": 4, "wins_and_losses": 2, "ranks": 1, "leads": 1}
    assert {name: tables[name].count("dp ‡") for name in marks} == marks
    assert r"DP (SVI) $\ddagger$" in (tmp_path / "summary.tex").read_text(encoding="utf-8")
    assert all((tmp_path / f"figures/{name}.png").exists() for name in ("shapes", "learning_curves", "ranks"))


@pytest.mark.parametrize("clustered", [False, True])
def test_a_model_that_nearly_always_fails_comes_last_everywhere(tmp_path, no_figures, clustered):
    for dataset, (model, (error, working)) in product(
        ("iris", "wine"), {"auton": (1, 1), "gmm": (5, 100), "kde": (9, 100)}.items()
    ):
        records = pd.DataFrame(dict.fromkeys(store.MEASURES, float(error)) | {"repeat": range(100), "message": "no"})
        records = records.mask(
            (records["repeat"] >= working).to_numpy()[:, None] & records.columns.isin(store.MEASURES)
        )
        records["status"] = np.where(records["repeat"] < working, "ok", "error")
        setting = store.Setting(dataset, {"train_size": "all"} if clustered else {}, "", 50, model, {}, None, [], 0)
        store.write_chunks(setting.folder(tmp_path), records, setting=asdict(setting))
    note_command(tmp_path, [], ["leaderboard"], "auton", "bic" if clustered else None)
    build_report(tmp_path)
    if clustered:
        means = pd.read_csv(tmp_path / "clustering.csv")
        assert (list(means["model"]), list(means["losses"])) == (["gmm", "kde", "auton"], [2, 2, 0])
        return
    assert list(pd.read_csv(tmp_path / "ranks.csv")["model"]) == ["gmm", "kde", "auton"]
    assert pd.read_csv(tmp_path / "wins.csv")[["wins", "ties", "losses"]].sum().tolist() == [0, 0, 4]
    assert set(pd.read_csv(tmp_path / "table_test_nll.csv").query("bold")["model"]) == {"gmm"}
    assert not pd.read_csv(tmp_path / "leaderboard.csv")[["best_in", "within_0.05_in"]].any(axis=None)


@pytest.mark.filterwarnings("ignore")
def test_the_speed_study_gives_every_library_the_same_work():
    case = workloads.LARGE["2"]
    table, labels = workloads.large_table(case, 500)
    request = contenders.Request(table, case.layers, "full", 3, 0, labels)
    ours, theirs = (contenders.FITTERS[library](request) for library in ("mdlbench", "sklearn"))
    assert isinstance(theirs.__self__, GaussianMixture)
    assert ours.__self__.n_iter_ == theirs.__self__.n_iter_ == 3
    assert ours(table).mean() == pytest.approx(theirs(table).mean(), abs=0.01)


def test_an_installed_package_says_that_the_speed_study_needs_a_checkout(command, monkeypatch):
    monkeypatch.setattr("mdlbench.__path__", sys.modules["mdlbench"].__path__[:1])  # as in a wheel
    monkeypatch.delitem(sys.modules, "mdlbench.benchmarks")
    status, _, errors = command("experiment=speed", "out=o")
    assert status == 1
    assert errors.startswith("Error: experiment=speed needs the benchmarks/ folder of a source checkout")
    assert not Path("o").exists()


def test_the_speed_study_times_a_wait_beside_its_peer(command):
    keys = "speed.cases=[million]", "speed.scale=0.0002", "speed.release=none"
    status, printed, _ = command("experiment=speed", *keys, "out=o")
    waits = pd.read_csv("o/waits.csv", index_col="contender")
    assert status == 0 and "Release none is left out" in printed and waits.loc["mdlbench", "ari"] > 0.9
    assert list(waits["times_the_first"]) == pytest.approx(list(waits["seconds"] / waits["seconds"].iloc[0]))


def test_the_speed_study_times_whole_programs_and_reports_them(command):
    assert command("experiment=speed", "speed.cases=[first,gaps]", "speed.scale=0.01", "out=o")[0] == 0
    timings = pd.read_csv("o/speed.csv")
    assert list(timings["library"]) == ["mdlbench", "sklearn"] * 2 + ["mdlbench"] * 2
    assert timings["speed_up"][2] == pytest.approx(timings["seconds"][3] / timings["seconds"][2])
    assert timings["case"][5] == "a fit, 100 × 20, 10% missing"
