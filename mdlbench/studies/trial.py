"""One measurement of the speed study. Run as a module with a JSON request, it prints a JSON result."""

import json
import sys
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from joblib import cpu_count
from threadpoolctl import threadpool_limits

from mdlbench.runs.timing import Stopwatch
from mdlbench.studies.contenders import FITTERS, Request, Scorer
from mdlbench.studies.workloads import LARGE, REG_COVAR, SCALING, TOLERANCE, Large, large_table, small_tables


def _timed(work: Callable[[], Any], budget: float = 1.5) -> tuple[float, float, Any]:
    """The best time of a few runs, the time that the first spent compiling, and the result."""
    watches: list[Stopwatch] = []
    while not watches or sum(watch.seconds for watch in watches) < budget or watches[-1].compile_seconds:
        with Stopwatch() as watch:
            result = work()
        watches.append(watch)
        if len(watches) == 5:
            break
    return min(watch.seconds for watch in watches), watches[0].compile_seconds, result


def _small(library: str, name: str, fits: int) -> dict[str, float]:
    """Seconds a fit, from the start to convergence. The error is the median over the first splits."""
    tables, layers = small_tables(name, fits)
    if library == "mdlbench":
        from mdlbench import SoftN
        from mdlbench.estimators.batch import Batch

        network = SoftN(layers, blur=REG_COVAR, standardize=False, init="kmeans", tol=TOLERANCE, max_iter=100)
        batch = Batch(network, tables.shape[1], 0, tables.shape[2])
        parts = [np.arange(first, min(first + batch.size, fits)) for first in range(0, fits, batch.size)]
        compiling = _timed(lambda: batch.fit(tables[parts[0]], parts[0]), 0)[1]
        errors = batch.score(tables[parts[0]]).error
        _wait_for_partner()
        started = time.perf_counter()
        for part in parts:
            batch.fit(tables[part], part)
    else:
        requests = [Request(table, layers, "full", 100, TOLERANCE, None, seed) for seed, table in enumerate(tables)]
        compiling = _timed(lambda: FITTERS[library](requests[0]), 0)[1]
        _wait_for_partner()
        started = time.perf_counter()
        scorers = [FITTERS[library](request) for request in requests]
    seconds = (time.perf_counter() - started) / fits
    if library != "mdlbench":
        errors = np.array([-np.mean(score(table)) for score, table in zip(scorers, tables, strict=True)])
    return {"seconds": seconds, "compile_seconds": compiling, "train_nll": float(np.median(errors[:100]))}


def _iteration(library: str, case: Large, table: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """The difference of a long and a short fit from one start, so that only iterations are counted."""

    def fitting(iterations: int) -> Callable[[], Scorer]:
        return lambda: FITTERS[library](Request(table, case.layers, case.covariance_type, iterations, 0, labels))

    short, compiling, _ = _timed(fitting(1))
    longer, _, score = _timed(fitting(3))
    extra, error = 2, -float(np.mean(score(table)))
    while longer - short < max(short / 2, 1) and extra < 100:
        extra *= 4
        longer = _timed(fitting(1 + extra))[0]
    return {"seconds": (longer - short) / extra, "compile_seconds": compiling, "train_nll": error}


def _best_threads(library: str, case: Large, table: np.ndarray, labels: np.ndarray) -> int:
    """One thread or all, whichever is faster on a part of the rows. XLA's pool is not changed by this."""
    if library not in ("sklearn", "pomegranate"):
        return cpu_count()
    part = np.s_[: max(len(table) // 16, 8192)]
    request = Request(table[part], case.layers, case.covariance_type, 1, 0, labels[part])
    FITTERS[library](request)  # loads the libraries whose pools are then limited

    def seconds(threads: int) -> float:
        with threadpool_limits(threads):
            return _timed(lambda: FITTERS[library](request), 1)[0]

    return min(sorted({1, cpu_count()}), key=seconds)


def _scaling(rows: int) -> dict[str, float]:
    import resource

    table, _ = large_table(SCALING, rows)
    seconds = _timed(lambda: FITTERS["mdlbench"](Request(table, SCALING.layers, "full", 20, 0)), 0)[0]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {"rows": rows, "seconds": seconds, "table_gb": table.nbytes / 1e9, "peak_gb": peak / 1e9}


def measure(library: str, work: str, name: str, size: int) -> dict[str, dict[str, float]]:
    """Measurements by the name of their case. `size` counts fits of a small table, or rows of a large one."""
    if work == "small":
        return {work: _small(library, name, size)}
    if work == "scaling":
        return {work: _scaling(size)}
    case = LARGE[name]
    table, labels = large_table(case, size)
    threads = _best_threads(library, case, table, labels)
    with threadpool_limits(threads):
        if work == "iteration":
            return {work: {**_iteration(library, case, table, labels), "threads": threads}}
        request = Request(table, case.layers, case.covariance_type, 20, 0)
        seconds, compiling, score = _timed(lambda: FITTERS[library](request))
        scoring, score_compiling, scores = _timed(lambda: score(table))
    shared = {"train_nll": -float(np.mean(scores)), "threads": threads}
    return {
        "fit": {"seconds": seconds, "compile_seconds": compiling, **shared},
        "score": {"seconds": scoring, "compile_seconds": score_compiling, **shared},
    }


def _wait_for_partner() -> None:
    """Processes that share the cores start their clocks together, on a line from the parent."""
    print("ready", flush=True)
    sys.stdin.readline()


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(json.dumps(measure(*json.loads(sys.argv[1]))))
