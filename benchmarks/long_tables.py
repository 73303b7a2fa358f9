"""The speed study's measurements of long tables: the time to converge, streams, and several processes."""

import time
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any
from unittest.mock import patch

import numpy as np
import psutil
from sklearn.mixture import GaussianMixture

from mdlbench import SoftN
from mdlbench.engine.streams import team

from .timed_fit import peak_bytes
from .workloads import OVERLAPPING, STREAMED, large_table

_BATCH, _ONLINE_BATCH = 10**5, 10**4
_CELLS = OVERLAPPING.layers[0]


def _online(table: np.ndarray) -> SoftN:
    net = SoftN(_CELLS, random_state=0)
    for first in range(0, len(table), _ONLINE_BATCH):
        net.partial_fit(table[first : first + _ONLINE_BATCH])
    return net


CONVERGING: dict[str, Callable[[np.ndarray], Any]] = {
    "mdlbench": SoftN(_CELLS, random_state=0).fit,
    "mdlbench, plain iterations": SoftN(_CELLS, n_init=1, random_state=0).fit,
    "mdlbench, one pass of partial_fit": _online,
    "sklearn": GaussianMixture(_CELLS, tol=SoftN().tol, random_state=0).fit,
    "sklearn, its own tol": GaussianMixture(_CELLS, random_state=0).fit,
}


def converged(library: str, rows: int) -> dict[str, float]:
    """A process's first fit, with any compiling: that is what a user waits for."""
    table, started = large_table(OVERLAPPING, rows)[0], time.perf_counter()
    model = CONVERGING[library](table)
    return {"seconds": time.perf_counter() - started, "train_nll": -model.score(table)}


def _batches(rows: int, parts: slice = np.s_[:]) -> Iterator[np.ndarray]:
    for part, first in list(enumerate(range(0, rows, _BATCH), 1))[parts]:
        yield large_table(STREAMED, min(_BATCH, rows - first), part)[0]


def _test_error(net: SoftN) -> float:
    return -net.score(large_table(STREAMED, _BATCH)[0])


def streamed(rows: int) -> dict[str, float]:
    """Batches are drawn afresh in each pass, so that only the fit holds memory."""
    started = time.perf_counter()
    net = SoftN(STREAMED.layers, random_state=0).fit_batches(lambda: _batches(rows))
    found = {"seconds": time.perf_counter() - started, "passes": 1 + net.n_iter_, "peak_gb": peak_bytes() / 1e9}
    return found | {"test_nll": _test_error(net)}


def shared(rows: int, meeting: list[int], index: int, wait: Callable[[], None]) -> dict[str, dict[str, float]]:
    """One of the processes on loopback, held to one core, with its share of the rows in memory."""
    (count, port), process, sent, passes = meeting, psutil.Process(), [], []
    if hasattr(process, "cpu_affinity"):
        process.cpu_affinity([(cores := process.cpu_affinity())[index % len(cores)]])
    if count > 1:
        import jax

        address, alone = f"127.0.0.1:{port}", {"cluster_detection_method": "deactivate"}
        jax.distributed.initialize(address, count, index, coordinator_bind_address=address, **alone)  # type: ignore[arg-type]
    own, exchanged = list(_batches(rows, np.s_[index::count])), team.exchange

    def batches() -> list[np.ndarray]:
        passes.append(time.perf_counter())
        return own

    def counted(message: bytes) -> list:
        sent.append(len(message))
        return exchanged(message)

    wait()
    with patch.object(team, "exchange", counted):
        started = time.perf_counter()
        net = SoftN(STREAMED.layers, random_state=0).fit_batches(batches, distributed=count > 1)
    whole = {"seconds": (ended := time.perf_counter()) - started, "passes": len(passes), "test_nll": _test_error(net)}
    each = float(np.mean([b - a for a, b in pairwise([*passes[1:], ended])] or np.nan))
    return {"a whole fit": whole | {"bytes_sent": sum(sent)}, "a pass": {"seconds": each, "bytes_sent": sum(sent[-1:])}}
