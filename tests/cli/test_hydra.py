"""Hydra's flags, folders and sweepers, as its own manual describes them."""

from pathlib import Path

import numpy as np
import pytest
import yaml

from mdlbench import load_results

pytestmark = pytest.mark.usefixtures("no_report")
QUICK = ["dataset=iris", "model=bell", "repeats=1"]


def read(path):
    return yaml.safe_load(Path(path).read_text())


def test_configs_are_shown(study):
    assert "Config search path" in study("--info", "searchpath")
    assert "model/bell" in study("model=bell", "--info", "defaults")
    assert "BasicLauncher" in yaml.safe_load(study("--cfg", "hydra"))["hydra"]["launcher"]["_target_"]
    words = ["model=gmm", "layers=[7,1]", "--cfg", "job", "-p", "model"]
    assert yaml.safe_load(study(*words))["n_components"] == "${layers[0]}"
    assert yaml.safe_load(study(*words, "--resolve"))["n_components"] == 7
    assert "width" not in yaml.safe_load(study("model=bell", "~model.width", "--cfg", "job"))["model"]


@pytest.mark.parametrize(
    ("line", "offer"), [("mdlbench model=so", "model=softn"), ("python -m mdlbench fol", "folds=")]
)
def test_the_shell_completes_keys_and_choices(command, monkeypatch, line, offer):
    monkeypatch.setenv("COMP_LINE", line)
    monkeypatch.setattr("sys.argv", ["mdlbench"])
    assert offer in command("-sc", "query=bash")[1].split()


def test_a_primary_config_of_ones_own(command):
    Path("mine").mkdir()
    Path("mine/paper.yaml").write_text("defaults: [config, {override model: gmm}, _self_]\nrepeats: 2\nout: there\n")
    assert command("--config-dir", "mine", "--config-name", "paper")[0] == 0
    assert list(load_results("there")["model_name"]) == ["gmm"] * 2


def test_a_run_has_hydras_folder_log_and_configs(study):
    study(*QUICK, "hydra.run.dir=runs/${model.width}", "hydra.job.chdir=true")
    assert len(load_results("runs/1.0")) == 1
    assert read("runs/1.0/.hydra/config.yaml")["model"]["width"] == 1
    assert "model=bell" in Path("runs/1.0/mdlbench.log").read_text()


def test_a_sweep_has_a_folder_for_each_job(study):
    study("-m", *QUICK, "model.width=2,3", "hydra.sweep.dir=all", "hydra.sweep.subdir=w${model.width}")
    assert len(load_results("all")) == 2 and Path("all/multirun.yaml").exists()
    assert "model.width=3" in read("all/w3/.hydra/overrides.yaml")
    assert "model.width=2" in Path("all/w2/mdlbench.log").read_text()


def test_a_glob_leaves_out_what_cannot_run(study):
    printed = study("-m", "dataset=iris", "model=glob([*bell,bare])", "repeats=1", "out=o")
    assert set(load_results("o")["model_name"]) == {"bell", "tuned_bell"} and "bare" in printed


def test_a_deleted_argument_takes_the_models_default(study, researcher):
    study("dataset=iris", "model=tuned_bell", "~model.tune", "~model.width", "repeats=1")
    assert [width for width, _ in researcher.FITTED] == [1]


@pytest.mark.parametrize("key", ["repeat", "model.depth", "dataset.noise_level"])
def test_an_added_key_that_nothing_reads_is_refused(study, researcher, key):
    assert key.split(".")[-1] in study(*QUICK, f"+{key}=3", fails=True)
    assert not researcher.FITTED


def test_an_added_key_may_be_read_by_an_interpolation(study, researcher):
    study(*QUICK, "+w=3", "model.width=${w}")
    assert researcher.FITTED[0][0] == 3


def test_optuna_searches_an_interval_without_the_test_rows(study, researcher):
    random = np.random.default_rng(0)
    rows = {name: random.normal(0, 2, (40, 1)).round(6) for name in ("train", "validation", "test")}
    for name, own in rows.items():
        np.savetxt(f"{name}.csv", own, header="x", comments="")
    files = ["dataset.path=train.csv", "dataset.validation_path=validation.csv", "dataset.test_path=test.csv"]
    words = ["dataset=file", *files, "model=bell", "model.width=interval(0.5,6)", "repeats=1", "out=o"]
    assert "hydra/sweeper=optuna" in study("-m", *words, fails=True)
    study("-m", "hydra/sweeper=optuna", "hydra.sweeper.n_trials=4", *words)
    tried = np.array([width for width, _ in researcher.FITTED[:4]])
    errors = np.log(tried) + np.mean((rows["validation"] - rows["train"].mean()) ** 2) / (2 * tried**2)
    best = read("o/optimization_results.yaml")["best_params"]["model.width"]
    assert best == tried[errors.argmin()]
    assert {width for width, own in researcher.SCORED if np.isin(own, rows["test"]).any()} == {best}
    assert len(load_results("o")) == 1
