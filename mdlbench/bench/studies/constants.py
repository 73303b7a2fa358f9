"""The ablation of ClusterN's constants: each is changed alone, on a suite of generated tables."""

from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from omegaconf import DictConfig

from mdlbench import progress
from mdlbench.bench import store
from mdlbench.bench.labels import as_text
from mdlbench.data.data import Data
from mdlbench.datasets.problems.generate import generate
from mdlbench.datasets.problems.suites import mixed_problem
from mdlbench.engine.preparation import prepare_data
from mdlbench.engine.spec import Spec
from mdlbench.errors import check_choice, check_number
from mdlbench.estimators.clusters import ClusterN
from mdlbench.search.clusters.find import ClusterOptions, Polled, cells_and_chooser, take_poll
from mdlbench.search.clusters.network import likeliest_clusters
from mdlbench.search.clusters.rule import Rule

IN_USE = "in use"
# The values that are tried beside those in use. 0 or infinity turns a constant's part of the rule off.
RIVALS: dict[str, tuple] = {
    "noise_columns": (np.inf,),
    "copy_isolation": (np.inf,),
    "voters": (("student",), ("full", "tied", "spherical")),
    "patience": (0.0,),
    "ballots": (1, 3),
    "temperature": (0.005, 0.08),
    "neighbours_say": (0.0, 0.3),
    "given_say": (0.0, 4.0),
    "leaves": (1.0, 2.5),
    "floor": (0.0005, 0.002, 0.015),
    "clear_jump": (np.inf, 0.6, 1.3),
    "curve_margin": (0.0, 0.7, 2.0),
    "lump_modularity": (0.15, 0.35),
    "modularity_worth": (0.0, 300.0),
}
# These change the poll, which is the slow part. The others share one.
_OF_THE_POLL = ("noise_columns", "copy_isolation", "voters", "patience")


def _labels(data: Data, polled: Polled, options: ClusterOptions, seed: list[int]) -> np.ndarray:
    """As ClusterN would give them. The poll was taken with the count given, and without one must not use that."""
    if options.given is None:
        polled = polled._replace(poll=copy(polled.poll))
        polled.poll.exact = []
    model, chooser = cells_and_chooser(data, polled, options, np.random.default_rng(seed))
    numbers = model.schema.warp(data.numbers[..., polled.prepared.is_telling])
    return likeliest_clusters(model, chooser.on_all_rows().clusters(options.given), numbers)


def _records(index: int, seed: int, variants: list[tuple[str, Any]]) -> list[dict[str, Any]]:
    """One for each variant, on one table."""
    random = np.random.default_rng([seed, index])
    kind, problem = mixed_problem(index, random)
    generated = generate(problem, random)
    data, _ = prepare_data(generated.table, None, ClusterN().table_options(), Spec((1,)))

    def poll_by(rule: Rule) -> Polled:
        return take_poll(data, ClusterOptions(problem.groups, rule=rule), np.random.default_rng([seed, index, 1]))

    usual_poll, records = poll_by(Rule()), []
    for name, value in variants:
        rule = Rule() if name == IN_USE else replace(Rule(), **{name: value})
        polled = poll_by(rule) if name in _OF_THE_POLL else usual_poll
        record = {"problem": index, "kind": kind, "constant": name, "value": as_text(value)}
        for column, given in {"unknown": None, "given": problem.groups}.items():
            labels = _labels(data, polled, ClusterOptions(given, rule=rule), [seed, index, 2])
            record[column] = generated.rand_index(labels)
        records.append(record)
    return records


def run(config: DictConfig, out: Path) -> None:
    study = config.constants
    names = list(study.names or RIVALS)
    for name in names:
        check_choice("Each of constants.names", name, list(RIVALS))
    check_number("constants.problems", study.problems, 1, kind=int)
    variants = [(IN_USE, ""), *((name, value) for name in names for value in RIVALS[name])]
    work = [delayed(_records)(index, config.seed, variants) for index in range(study.problems)]
    done = progress.counted(Parallel(-1, return_as="generator")(work), "Constants", len(work), "tables")
    records = pd.DataFrame([record for records in done for record in records])
    store.write_frame(records, out / "studies" / "constants.parquet", seed=config.seed)
