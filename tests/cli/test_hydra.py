"""Hydra's flags, folders and sweepers, as its own manual describes them."""

import json
from pathlib import Path

import numpy as np
import pytest
import yaml

from mdlbench import load_results
from mdlbench.bench import store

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


def test_each_repeat_has_a_search_that_never_meets_its_test_rows(study, researcher):
    np.savetxt("t.csv", np.random.default_rng(0).normal(0, 2, (40, 1)).round(6), header="x", comments="")
    words = ["-m", "hydra/sweeper=optuna", "hydra.sweeper.n_trials=2", "dataset=file", "dataset.path=t.csv"]
    words += ["model=bell", "model.width=interval(0.5,6)", "repeats=2"]
    study(*words, "out=o")
    results, trials, finals = load_results("o"), researcher.FITTED[:-2], researcher.FITTED[-2:]
    for (width, train), tuned, some in zip(finals, results["tuned"], (trials[:10], trials[10:]), strict=True):
        assert json.loads(tuned) == {"model.width": width}
        assert width in dict(some) and all(np.isin(rows, train).all() for _, rows in some)
        assert all(np.isin(rows, train).all() for own, rows in researcher.SCORED[:20] if own in dict(some))
    assert finals[0][0] == read("o/optimization_results.yaml")["best_params"]["model.width"] != finals[1][0]
    study(*words, "out=again")
    assert load_results("again")[["tuned", "test_nll"]].equals(results[["tuned", "test_nll"]])
    assert "folds takes one value" in study(*words, "folds=2,4", fails=True)


@pytest.mark.parametrize(
    ("line", "words", "nearest"),
    [
        ("fold: 5", [], "Did you mean folds?"),
        ("speed: {scal: 2}", [], "Did you mean scale?"),
        ("model.reg_covr: 0.1", ["model=gmm"], "model: {reg_covar:"),
        ("model: {reg_covr: 0.1}", ["model=gmm"], "Did you mean reg_covar?"),
        ("sweeps: ['dataset=iris model=gmm,kde model.reg_covr=0.1']", [], "Did you mean reg_covar?"),
        ("sweeps: ['dataset=iris model=gmm,softn model.reg_covr=0.1']", ["model=softn"], "Did you mean reg_covar?"),
        ("sweeps: ['dataset=iris model=gmm,softn model.reg_covar=0.1']", ["model=softn"], None),
        ("ridge: 0.1\nmodel: {reg_covar: '${ridge}'}", ["model=gmm"], None),
    ],
)
def test_a_key_in_an_experiments_file_is_read_or_refused(command, line, words, nearest):
    Path("mine/experiment").mkdir(parents=True)
    Path("mine/experiment/own.yaml").write_text(f"# @package _global_\nrepeats: 1\n{line}\n")
    status, _, errors = command("--config-dir", "mine", "experiment=own", *words)
    assert (status, nearest in errors) == (1, True) if nearest else status == 0


def test_an_argument_that_the_yaml_leaves_out_needs_no_plus(study, researcher):
    study("dataset=tallies", "model=counts,gmm", "model.extra=2", "repeats=1", "out=o")
    stored = {own["model"]: own["model_config"] for own in store.list_settings(Path("o"))["config"]}
    assert stored["counts"]["extra"] == 2 and "extra" not in stored["gmm"]
    refusal = study("dataset=tallies", "model=counts,gmm", "model.extr=2", fails=True)
    assert "Did you mean extra?" in refusal and "reg_covar" in refusal
