"""Sweeps in real processes: launchers, failures and kills."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

from mdlbench import load_results
from mdlbench.bench.lifeline import beating

MODELS = """
import os, time
import numpy as np
from sklearn.mixture import GaussianMixture

class Troubled:
    def __init__(self, trouble, random_state):
        self.trouble, self.odd, self.gmm = trouble, random_state % 2, GaussianMixture(2, random_state=random_state)

    def fit(self, X):
        if self.trouble == "dies":
            os._exit(1)
        if self.trouble == "raises" and self.odd:
            raise RuntimeError("odd seed")
        if self.trouble == "passing" and self.odd and os.environ.get("ERROR"):
            from submitit.core.utils import UncompletedJobError
            raise {"memory": MemoryError, "time": UncompletedJobError, "other": RuntimeError}[os.environ["ERROR"]]
        if self.trouble == "slow":
            open(f"{os.getpid()}.pid", "w").close()
            time.sleep(float(os.environ.get("PAUSE", 0)))
        self.gmm.fit(X)
        X[:] = 0

    def score_samples(self, X):
        return self.gmm.score_samples(X) - (np.inf if self.trouble == "infinite" else 0)
"""


@pytest.fixture
def own(tmp_path):
    """A user's folder, as command-line words."""
    (tmp_path / "own/model").mkdir(parents=True)
    (tmp_path / "own/troubled.py").write_text(MODELS)
    for trouble in ("dies", "raises", "slow", "infinite", "passing"):
        (tmp_path / f"own/model/{trouble}.yaml").write_text(f"_target_: troubled.Troubled\ntrouble: {trouble}\n")
    (tmp_path / "own/model/absent.yaml").write_text("_target_: no_such_module.Model\n")
    return ["--config-dir", str(tmp_path / "own"), "dataset=faithful"]


def test_failures_are_named_and_cost_nothing_else(command, own, no_figures):
    status, _, errors = command(*own, "model=dies,gmm", "repeats=8", "out=o")
    assert (status, "Failed: dies " in errors) == (1, True)
    status, _, errors = command(*own, "model=absent,raises,infinite", "repeats=8", "hydra/launcher=basic", "out=o")
    assert status == 1
    assert all(f"Failed: {name} " in errors for name in ("absent", "infinite"))
    results, summary = load_results("o"), pd.read_csv("o/summary.csv").set_index("model")
    raised = results.query("model == 'raises' and status == 'error'")
    assert set(raised["message"]) == {"RuntimeError: odd seed"}
    assert dict(summary["failed"]) == {"gmm": 0, "infinite": 8, "raises": len(raised)}
    assert list(summary["repeats"]) == [8] * 3
    assert "odd seed" in Path("o/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("parallel", ["joblib", "submitit_local"])
def test_launchers_give_the_serial_numbers(command, parallel, no_figures):
    errors = []
    for launcher in ("basic", parallel):
        words = ["dataset=faithful", "model=hardn", "repeats=6", "shards=2", f"hydra/launcher={launcher}"]
        assert command(*words, f"out={launcher}")[0] == 0
        errors.append(list(load_results(launcher)["test_nll"]))
    assert errors[0] == errors[1]
    assert len(set(errors[0])) == 6


def test_a_killed_run_resumes_to_the_same_scores(command, own, monkeypatch, no_figures):
    words = [*own, "model=slow", "repeats=100"]
    with monkeypatch.context() as patch:
        patch.setenv("PAUSE", "0.5")
        process = psutil.Popen([sys.executable, "-m", "mdlbench", *words, "out=killed"], stderr=subprocess.DEVNULL)
    while not list(Path("killed").glob("store/*/*.parquet")) and process.poll() is None:
        time.sleep(0.05)
    process.kill()
    process.wait()
    before = load_results("killed")
    assert 0 < len(before) < 100
    command(*words, "out=killed")
    command(*words, "out=whole")
    after = load_results("killed")
    np.testing.assert_array_equal(after["test_nll"], load_results("whole")["test_nll"])
    np.testing.assert_array_equal(after["fit_seconds"][: len(before)], before["fit_seconds"])


def test_a_file_that_a_built_in_would_hide_is_refused(command, own):
    Path(own[1], "model/gmm.yaml").write_text("_target_: troubled.Troubled\n")
    status, _, errors = command(*own, "model=gmm")
    assert status == 1
    assert "Rename the file" in errors


@pytest.mark.parametrize("error", ["memory", "time", "other"])
def test_a_passing_failure_is_tried_again(command, own, monkeypatch, no_report, error):
    words = [*own, "model=passing", "repeats=8", "out=o"]
    monkeypatch.setenv("ERROR", error)
    assert command(*words)[0] == (error != "other")
    monkeypatch.delenv("ERROR")
    assert command(*words)[0] == 0
    before = load_results("o")
    assert (before["status"] == "ok").all() == (error != "other")
    command(*words, "retry_failed=true")
    after, kept = load_results("o"), before["status"] == "ok"
    assert list(after["status"]) == ["ok"] * 8
    assert after[kept].equals(before[kept])


def running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize(("launcher", "sent"), [("joblib", signal.SIGKILL), ("submitit_local", signal.SIGINT)])
def test_workers_stop_with_their_parent(command, own, monkeypatch, launcher, sent):
    monkeypatch.setenv("PAUSE", "600")
    words = [*own, "model=slow", "repeats=2", "shards=2", f"hydra/launcher={launcher}"]
    words += ["hydra.launcher.n_jobs=2"] * (launcher == "joblib")
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
    process = subprocess.Popen([sys.executable, "-m", "mdlbench", *words], stderr=subprocess.DEVNULL)
    signal.signal(signal.SIGINT, before)
    while len(workers := [int(path.stem) for path in Path().glob("*.pid")]) < 2 and process.poll() is None:
        time.sleep(0.1)
    process.send_signal(sent)
    process.wait()
    patience = time.monotonic() + 60
    while any(map(running, workers)) and time.monotonic() < patience:
        time.sleep(0.1)
    assert list(map(running, workers)) == [False, False]


def test_a_worker_on_another_machine_watches_the_heartbeat(tmp_path):
    with beating(tmp_path) as lifeline:
        assert lifeline.is_alive(None)
        os.utime(lifeline.heartbeat, (0, 0))
        assert not lifeline.is_alive(None)
    assert not lifeline.is_alive(None)


@pytest.fixture
def slurm(tmp_path, monkeypatch):
    """Stand-ins for Slurm's commands, which accept arrays of two jobs and run none. Returns their log."""
    scripts = {
        "scontrol": "echo 'MaxArraySize = 2'",
        "sbatch": 'grep -h -e --array "$1" >> log; echo "Submitted batch job $(wc -l < log)"',
        "scancel": 'echo cancel "$@" >> log',
        "squeue": "cat queue; : > queue",
        "srun": "",
    }
    for name, script in scripts.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    return tmp_path / "log"


def test_slurm_gets_arrays_that_fit_and_an_interrupt_cancels_them(command, slurm, monkeypatch):
    def interrupt(job):
        raise KeyboardInterrupt

    monkeypatch.setattr("submitit.Job.exception", interrupt)
    assert command("dataset=faithful", "shards=4", "hydra/launcher=submitit_slurm")[0] == 130
    *arrays, cancelled = slurm.read_text().splitlines()
    assert arrays == ["#SBATCH --array=0-1%2"] * 2
    assert sorted(cancelled.split()) == ["1", "2", "cancel"]


def test_a_job_that_dies_on_a_cluster_is_not_followed_by_resubmissions(command, slurm, monkeypatch):
    monkeypatch.setattr(
        "submitit.Job.exception", lambda job: RuntimeError("node failure") if job.job_id == "1_0" else None
    )
    monkeypatch.setattr("submitit.Job.results", lambda job: [{}])
    status, _, errors = command("dataset=faithful", "shards=4", "hydra/launcher=submitit_slurm")
    assert (status, errors.count("node failure"), len(slurm.read_text().splitlines())) == (1, 1, 2)


def test_jobs_that_vanish_from_the_queue_are_not_waited_for(command, slurm, monkeypatch):
    for name in ("_SECONDS_BETWEEN_POLLS", "_SECONDS_FOR_FILES_TO_SHOW"):
        monkeypatch.setattr(f"mdlbench.bench.cluster.{name}", 0)
    Path("queue").write_text("1\n")
    status, _, errors = command("dataset=faithful", "shards=2", "hydra/launcher=submitit_slurm")
    assert (status, errors.count("left no result")) == (1, 2)
