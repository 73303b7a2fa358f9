"""The tables that the speed study fits."""

from typing import NamedTuple

import numpy as np

from mdlbench.bench import configs
from mdlbench.datasets.sample import Repeats, training_rows
from mdlbench.datasets.source import Source, open_source

REG_COVAR = TOLERANCE = 1e-3
# As (dataset, training share).
SMALL = {"faithful": 0.05, "blobs": 0.005, "moons": 0.005, "iris": 0.3, "wine": 0.3}
_DISTINCT_SPLITS = 512


class Large(NamedTuple):
    rows: int
    columns: int
    layers: tuple[int, ...]
    covariance_type: str = "full"
    spread: float | None = None  # the s.d. of the centres, unless they are about ten apart

    def flops(self, rows: int) -> float:
        """Of an iteration's two matrix products with t(x), at two for each multiply-add."""
        d = self.columns
        return 4 * rows * self.layers[0] * (2 * d if self.covariance_type == "diag" else d * (d + 3) / 2)


LARGE = {
    "2": Large(10**6, 2, (9, 3, 1)),
    # These clusters overlap, so that no responsibility is small enough to be skipped.
    "16": Large(262_144, 16, (32, 4, 1), spread=0.5),
    "64": Large(65_536, 64, (16, 4, 1), spread=0.25),
    "784": Large(8192, 784, (60, 1), "diag"),
}
SCALING = Large(10**7, 8, (32, 4, 1))
OVERLAPPING = Large(10**6, 12, (24,), spread=0.9)
STREAMED = Large(2 * 10**7, 12, (24,))
CSV = Large(10**6, 10, (3, 1))
GAPPY = Large(6000, 20, (3, 1))


def small_dataset(name: str) -> tuple[Source, int, tuple[int, ...]]:
    """A dataset of the benchmark, with its training rows and its shape."""
    with configs.searching(None):
        config = configs.resolved(configs.compose({"dataset": name}))
    source = open_source(config["dataset"])
    return source, training_rows(SMALL[name], len(source.example.values)), tuple(config["layers"])


def small_tables(name: str, count: int) -> tuple[np.ndarray, tuple[int, ...]]:
    """The benchmark's own training splits, as `(count, rows, columns)`, and the dataset's shape."""
    source, rows, layers = small_dataset(name)
    tables = Repeats(source.draw, 0, range(min(count, _DISTINCT_SPLITS))).ordered("values", np.s_[:rows])
    return tables[np.arange(count) % len(tables)], layers


def large_table(case: Large, rows: int, part: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Unit Gaussians, and their labels. Built in place, to measure memory by. Each `part` has other rows."""
    random, cells = np.random.default_rng(0), case.layers[0]
    centres = random.normal(scale=case.spread or 7 / np.sqrt(case.columns), size=(cells, case.columns))
    random = np.random.default_rng(part) if part else random
    labels, table = random.integers(cells, size=rows, dtype=np.int8), random.standard_normal((rows, case.columns))
    for first in range(0, rows, 2**16):
        table[first : first + 2**16] += centres[labels[first : first + 2**16]]
    return table, labels
