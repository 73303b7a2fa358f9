import gc
import os
import sys
import tempfile
from contextlib import suppress
from importlib.metadata import version

import numpy as np
import pytest

# Most of the tests' time is compiling: skip LLVM's optimiser, and share a cache with subprocesses.
os.environ.setdefault("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")
if version("jaxlib").startswith("0.9."):  # later releases have no other emitters
    os.environ.setdefault("XLA_FLAGS", "--xla_cpu_use_fusion_emitters=false")
os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.2")
os.environ.setdefault("JAX_TRACEBACK_IN_LOCATIONS_LIMIT", "0")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("MPLBACKEND", "agg")
if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
    _cache = tempfile.TemporaryDirectory()
    os.environ["JAX_COMPILATION_CACHE_DIR"] = _cache.name
gc.set_threshold(50_000, 20, 100)  # tracing makes many small objects

# absl, which optax loads, holds on to the stderr of its import, and closes it when anything (submitit, Hydra)
# configures logging. That must not be pytest's capture.
with suppress(ImportError):
    import absl.logging

    absl.logging.get_absl_handler().python_handler.stream = sys.__stderr__


@pytest.fixture(autouse=True)
def no_progress(monkeypatch):
    """Or what a command prints would depend on the machine's speed."""
    monkeypatch.setattr("mdlbench.progress.QUIET_SECONDS", np.inf)


@pytest.fixture
def with_progress(no_progress, monkeypatch):
    monkeypatch.setattr("mdlbench.progress.QUIET_SECONDS", 0)


@pytest.fixture
def x64():
    import jax

    with jax.enable_x64(True):
        yield


@pytest.fixture
def base():
    """300 rows in three unit-variance clusters, in the order of `truth`."""
    return np.random.default_rng(0).normal(size=(300, 2)) + np.repeat([0.0, 8.0, 16.0], 100)[:, None]


@pytest.fixture
def truth():
    return np.repeat([0, 1, 2], 100)


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Run the command line in this process, from an empty folder: (exit status, stdout, stderr)."""
    from mdlbench.cli import main

    monkeypatch.chdir(tmp_path)

    def run(*words):
        status = main([str(word) for word in words])
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def no_report(monkeypatch):
    monkeypatch.setattr("mdlbench.cli.bench.build_report", lambda out: None)


@pytest.fixture
def no_figures(monkeypatch, tmp_path):
    """For tests of a report's numbers: rendering takes most of its time."""
    (blank := tmp_path / "blank.png").touch()
    monkeypatch.setattr("mdlbench.plots.style.save", lambda figure, folder, name: blank)


@pytest.fixture
def damaged():
    """Damage a file afresh for each turn of a loop: cut short, or with one bit flipped."""

    def each(path, count):
        random, whole = np.random.default_rng(0), path.read_bytes()
        for turn in range(count):
            content, place = bytearray(whole), random.integers(len(whole))
            content[place] ^= 1 << random.integers(8)
            path.write_bytes(content if turn % 4 else whole[:place])
            yield turn
        path.write_bytes(whole)

    return each
