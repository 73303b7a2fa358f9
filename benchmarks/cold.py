"""Whole programs, timed from outside in fresh processes with an empty compile cache."""

import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

_FIRST_ANSWER = """
import numpy as np
from {} import {} as Model
X = np.random.default_rng(0).normal(size=(300, 6)) + 4 * (np.arange(300) % 3)[:, None]
model = Model({}random_state=0).fit(X)
model.predict(X), model.score_samples(X)
"""
_MODELS = {
    "SoftN": ("mdlbench", "SoftN", ""),
    "AutoN": ("mdlbench", "AutoN", ""),
    "": ("sklearn.mixture", "GaussianMixture", "3, "),
}
# A forced BLAS kernel would be a handicap, a compile cache would hide compile times, and users' modules are compiled.
_UNSET = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "JAX_COMPILATION_CACHE_DIR", "PYTHONDONTWRITEBYTECODE")


def own_environment() -> dict[str, str]:
    return {key: value for key, value in os.environ.items() if key not in _UNSET}


class Ran(NamedTuple):
    seconds: float
    printed: str


def run(*arguments: str, root: Path = Path(__file__).parents[1], status: int = 0) -> Ran:
    """Run Python in a fresh `{folder}`, with the mdlbench that lies in `root`. It must end with this status."""
    with TemporaryDirectory() as folder:
        environment = own_environment() | {"JAX_COMPILATION_CACHE_DIR": folder, "PYTHONPATH": str(root)}
        command = [sys.executable, *(word.replace("{folder}", folder) for word in arguments)]
        started = time.perf_counter()
        ended = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        ran = Ran(time.perf_counter() - started, ended.stdout)
    if ended.returncode != status:
        raise RuntimeError((ended.stderr.strip().splitlines() or [f"exit status {ended.returncode}"])[-1])
    return ran


def seconds(*arguments: str) -> float:
    return run(*arguments).seconds


def command(*keys: str) -> float:
    return seconds("-m", "mdlbench", *keys, "out={folder}/out")


def first_answers(runs: int) -> dict[str, tuple[float, float]]:
    """The median time of each of our estimators, and of scikit-learn's, run by turns."""
    times = [[seconds("-c", _FIRST_ANSWER.format(*model)) for model in _MODELS.values()] for _ in range(runs)]
    *ours, theirs = map(median, zip(*times, strict=True))
    return {name: (own, theirs) for name, own in zip(_MODELS, ours, strict=False)}
