"""Whole programs, timed from outside in fresh processes with an empty compile cache."""

import os
import subprocess
import sys
import time
from statistics import median
from tempfile import TemporaryDirectory

_FIRST_ANSWER = """
import numpy as np
from {} import {} as Model
X = np.random.default_rng(0).normal(size=(300, 6)) + 4 * (np.arange(300) % 3)[:, None]
model = Model({}random_state=0).fit(X)
model.predict(X), model.score_samples(X)
"""
_CLUSTERS = """
import numpy as np
from mdlbench import ClusterN
random = np.random.default_rng(0)
ClusterN(random_state=0).fit(random.normal(size=({0}, 10)) + 2 * random.normal(size=(5, 10))[np.arange({0}) % 5])
"""
_MODELS = {
    "SoftN": ("mdlbench", "SoftN", ""),
    "AutoN": ("mdlbench", "AutoN", ""),
    "": ("sklearn.mixture", "GaussianMixture", "3, "),
}


def seconds(*arguments: str) -> float:
    with TemporaryDirectory() as folder:
        environment, started = os.environ | {"JAX_COMPILATION_CACHE_DIR": folder}, time.perf_counter()
        words = [word.replace("{folder}", folder) for word in arguments]
        subprocess.run([sys.executable, *words], env=environment, check=True, capture_output=True)
        return time.perf_counter() - started


def command(*keys: str) -> float:
    return seconds("-m", "mdlbench", *keys, "out={folder}/out")


def clusters(rows: int, runs: int) -> float:
    return median(seconds("-c", _CLUSTERS.format(rows)) for _ in range(runs))


def first_answers(runs: int) -> dict[str, tuple[float, float]]:
    """The median time of each of our estimators, and of scikit-learn's, run by turns."""
    times = [[seconds("-c", _FIRST_ANSWER.format(*model)) for model in _MODELS.values()] for _ in range(runs)]
    *ours, theirs = map(median, zip(*times, strict=True))
    return {name: (own, theirs) for name, own in zip(_MODELS, ours, strict=False)}
