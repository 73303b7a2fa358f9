"""Inputs and uses that could give a wrong answer without a word."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import adjusted_rand_score

from mdlbench import SoftN, limits
from mdlbench.errors import InputError


@pytest.mark.parametrize("seed", range(5))
def test_counts_of_very_different_sizes(truth, seed):
    counts = np.random.default_rng(seed).poisson(np.array([[1, 5], [20, 1], [1000, 1000]])[truth])
    assert adjusted_rand_score(truth, SoftN(family="poisson", random_state=seed).fit_predict(counts)) > 0.97


def test_weighted_criteria_are_those_of_repeated_rows(base):
    net, counts = SoftN(random_state=0).fit(base), np.arange(300) % 3
    for criterion in (net.bic, net.mdl):
        assert criterion(base, sample_weight=counts) == pytest.approx(criterion(base.repeat(counts, 0)))


@pytest.mark.parametrize("dtype", [float, int])
def test_masked_values_are_missing(base, dtype):
    hidden, values = np.random.default_rng(0).random(base.shape) < 0.1, (10 * base).astype(dtype)
    masked, gaps = np.ma.array(np.where(hidden, 10**6, values), mask=hidden), np.where(hidden, np.nan, values)
    ours, expected = (SoftN(random_state=0).fit(table) for table in (masked, gaps))
    np.testing.assert_array_equal(ours.score_samples(masked), expected.score_samples(gaps))
    np.testing.assert_array_equal(ours.impute(masked), expected.impute(gaps))


def test_a_polars_frame_is_as_one_of_pandas(base, truth):
    columns = {"x": base[:, 0], "y": base[:, 1], "town": [["a", "b", None][i] for i in truth]}
    frame = pl.DataFrame(columns)
    ours, expected = (SoftN(family="auto", random_state=0).fit(table) for table in (frame, pd.DataFrame(columns)))
    np.testing.assert_array_equal(ours.score_samples(frame), expected.score_samples(pd.DataFrame(columns)))
    with pytest.raises(ValueError, match="same order"):
        ours.score_samples(frame.select("y", "x", "town"))


def test_a_name_wins_over_a_position():
    frame = pd.DataFrame(np.random.default_rng(0).poisson(9, (50, 3)), columns=[2, 0, 1])
    assert SoftN(1, family={1: "poisson"}).fit(frame).families_ == {2: "gaussian", 0: "gaussian", 1: "poisson"}


def test_fitted_parameters_cannot_be_changed_in_vain(base):
    fitted = SoftN(random_state=0).fit(base)
    for net in (fitted, pickle.loads(pickle.dumps(fitted))):
        for name in ("means_", "weights_", "covariances_"):
            with pytest.raises(AttributeError, match=name):
                setattr(net, name, getattr(net, name) + 1)
            with pytest.raises(ValueError, match="read-only"):
                getattr(net, name)[0] = 0
        assert net.fit(base + 100).means_.min() > 90


@pytest.mark.parametrize(
    ("line", "file"),
    [("0::/slurm/job/step", "slurm/memory.max"), ("7:memory:/docker/a", "memory/memory.limit_in_bytes")],
)
def test_the_memory_check_knows_the_cgroup(tmp_path, monkeypatch, line, file):
    (tmp_path / "own").write_text(f"3:cpu:/\n{line}\n")
    (tmp_path / file).parent.mkdir()
    (tmp_path / file).write_text("500000000\n")
    (tmp_path / "memory.max").write_text("max\n")
    monkeypatch.setattr(limits, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(limits, "_GROUPS", tmp_path)
    with pytest.raises(InputError, match=r"container's or job's 0\.5 GB"):
        SoftN(100).fit(np.random.default_rng(0).normal(size=(200, 200)))


FORKS = """
import multiprocessing, numpy as np
from mdlbench import SoftN
X = np.random.default_rng(0).normal(size=(50, 1))
def score(backend):
    try:
        return round(SoftN(1, backend=backend).fit(X).score(X), 6)
    except ValueError as error:
        return "forked" in str(error)
expected = score("jax")
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert pool.map_async(score, ["auto", "jax"]).get(60) == [expected, True]
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_a_fork_after_jax_has_started():
    assert subprocess.run([sys.executable, "-c", FORKS]).returncode == 0


def test_the_compile_cache_is_quiet_and_mends_itself(tmp_path, monkeypatch):
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    monkeypatch.delenv("TF_CPP_MIN_LOG_LEVEL")
    program = "import jax, mdlbench; mdlbench.SoftN(1, backend='jax').fit([[0.0], [1], [5]]).score([[2.0]])"

    def errors():
        return subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stderr

    errors()
    entry = min(tmp_path.glob("*-cache"))
    entry.write_bytes(half := entry.read_bytes()[:100])
    assert errors() == ""
    assert len(entry.read_bytes()) > len(half)
