"""One measurement of the speed study. Run as a module with a JSON request, it prints a JSON result."""

import json
import sys
import time
import warnings
from collections.abc import Callable
from importlib import import_module
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import psutil
from joblib import cpu_count
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits

from mdlbench import SoftN
from mdlbench.arrays.backends import choose_backend
from mdlbench.bench.batches import Batches
from mdlbench.bench.timing import Stopwatch
from mdlbench.datasets.files import read_table
from mdlbench.datasets.sample import Repeats

from . import long_tables, workloads
from .contenders import FITTERS, Request, Scorer
from .timed_fit import peak_bytes
from .workloads import GAPPY, LARGE, REG_COVAR, SCALING, TOLERANCE, Large, large_table

_PATIENCE = 8  # seconds of repeats, where one slow run would spoil a difference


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
    tables, layers = workloads.small_tables(name, fits)
    if library == "mdlbench":
        network = SoftN(layers, blur=REG_COVAR, standardize=False, init="kmeans", tol=TOLERANCE, max_iter=100)
        batches = Batches(network, tables[0], tables.shape[1], fits)
        parts = np.split(np.arange(fits), range(batches.size, fits, batches.size))
        _, compiling, (training, fitted) = _timed(lambda: batches.fit(tables[parts[0]], parts[0]), 0)
        errors = -fitted.mixture.log_density(training.numbers).mean(1)[:fits]
        _wait_for_partner()
        started = time.perf_counter()
        for part in parts:
            batches.fit(tables[part], part)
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

    short, compiling, _ = _timed(fitting(1), _PATIENCE)
    longer, _, score = _timed(fitting(3))
    extra, error = 2, -float(np.mean(score(table)))
    while longer - short < max(short / 2, 1) and extra < 100:
        extra *= 4
        longer = _timed(fitting(1 + extra), _PATIENCE)[0]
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


def _peak() -> dict[str, float]:
    """The best rate of a large float64 matrix product, by NumPy's BLAS or by XLA."""
    jax, size = import_module("jax"), 2048
    with jax.enable_x64(True):
        matrix = np.ones((size, size))
        on_device = jax.numpy.asarray(matrix)
        products = (lambda: matrix @ matrix, lambda: (on_device @ on_device).block_until_ready())
        seconds = min(_timed(product)[0] for product in products)
    return {"seconds": seconds, "flops": 2 * size**3 / seconds}


def _scaling(rows: int) -> dict[str, float]:
    table, _ = large_table(SCALING, rows)
    seconds = _timed(lambda: FITTERS["mdlbench"](Request(table, SCALING.layers, "full", 20, 0)), 0)[0]
    return {"rows": rows, "seconds": seconds, "table_gb": table.nbytes / 1e9, "peak_gb": peak_bytes() / 1e9}


def _loop(name: str, count: int) -> dict[str, float]:
    """Seconds a repeat of the sweep that a scikit-learn user would write: split, fit, score both parts, predict."""
    source, rows, layers = workloads.small_dataset(name)
    _wait_for_partner()
    started = time.perf_counter()
    for repeat in range(count):
        train, test = np.split(np.random.default_rng(repeat).permutation(source.example.values), [rows])
        model = GaussianMixture(layers[0], reg_covar=REG_COVAR, tol=TOLERANCE, random_state=repeat).fit(train)
        model.score(train), model.score(test), model.predict(test)
    return {"seconds": (time.perf_counter() - started) / count}


def _draws(name: str, count: int) -> dict[str, float]:
    """Seconds to draw and shuffle a repeat and to find its floor, in a sweep long enough to be compiled."""
    source = workloads.small_dataset(name)[0]

    def draw(first: int) -> None:
        Repeats(source.draw, 0, range(first, first + 128)).stacked(choose_backend("jax"))

    draw(0)
    _wait_for_partner()
    started, firsts = time.perf_counter(), range(0, count, 128)
    list(map(draw, firsts))
    return {"seconds": (time.perf_counter() - started) / len(firsts) / 128}


def _gaps(rows: int) -> dict[str, dict[str, float]]:
    complete = large_table(GAPPY, rows)[0]
    gaps = np.where(np.random.default_rng(1).random(complete.shape) < 0.1, np.nan, complete)
    fit = SoftN(GAPPY.layers, n_init=1, random_state=0).fit  # "auto" would give the two tables unequal work
    return {
        "complete": {"seconds": _timed(lambda: fit(complete))[0]},
        "gaps": {"seconds": _timed(lambda: fit(gaps))[0]},
    }


def _read(library: str, rows: int) -> dict[str, float]:
    with TemporaryDirectory() as folder:
        frame = pd.DataFrame(large_table(workloads.CSV, rows)[0]).add_prefix("x")
        frame.to_csv(path := f"{folder}/table.csv", index=False)
        return {"seconds": _timed(lambda: (pd.read_csv if library == "pandas" else read_table)(path), 5)[0]}


def _shapes(backend: str, count: int) -> dict[str, dict[str, float]]:
    """Memory at each quarter of a run of fits, no two of which have the same columns and cells."""
    random, found, process = np.random.default_rng(0), {}, psutil.Process()
    for done, shape in enumerate(random.permutation(count), 1):
        table = random.normal(size=(random.integers(100, 1000), 2 + shape % 20))
        SoftN(2 + shape // 20, init="kmeans", max_iter=5, backend=backend).fit(table).score(table)
        if done % (count // 4) == 0:
            mappings = len(process.memory_maps(grouped=False)) if psutil.LINUX else np.nan
            found[str(done)] = {"seconds": 0, "megabytes": process.memory_info().rss / 1e6, "mappings": mappings}
    return found


def measure(library: str, work: str, name: str, size: int, index: int) -> dict[str, dict[str, float]]:
    """Measurements by the name of their part. `size` counts fits of a small table, or rows of a large one.

    `index` numbers the processes that run at once.
    """
    if name in LARGE or work == "scaling" or library == "gmmx":
        import_module("jax")  # the stopwatch can set compiling apart only once it is loaded
    simple = {
        "small": lambda: {work: _small(library, name, size)},
        "peak": lambda: {work: _peak()},
        "scaling": lambda: {work: _scaling(size)},
        "sweep": lambda: {work: _loop(name, size)},
        "draws": lambda: {work: _draws(name, size)},
        "gaps": lambda: _gaps(size),
        "read": lambda: {work: _read(library, size)},
        "shapes": lambda: _shapes(name, size),
        "converge": lambda: {work: long_tables.converged(library, size)},
        "stream": lambda: {work: long_tables.streamed(size)},
        "processes": lambda: long_tables.shared(size, json.loads(name), index, _wait_for_partner),
    }
    if work in simple:
        return simple[work]()
    case = LARGE[name]
    table, labels = large_table(case, size)
    threads = _best_threads(library, case, table, labels)
    with threadpool_limits(threads):
        if work == "iteration":
            return {work: {**_iteration(library, case, table, labels), "threads": threads}}
        request = Request(table, case.layers, case.covariance_type, 20, 0)
        seconds, compiling, score = _timed(lambda: FITTERS[library](request))
        scoring, score_compiling, scores = _timed(lambda: score(table), _PATIENCE)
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
