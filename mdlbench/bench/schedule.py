"""From a command line and its experiment to a list of jobs."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise, product
from numbers import Integral
from pathlib import Path
from typing import Any

from omegaconf import DictConfig

from mdlbench.bench.configs import Sweep, compose, parse_sweep, quoted, resolved
from mdlbench.bench.job import Job
from mdlbench.bench.models import KEYS_FOR_RUNS
from mdlbench.bench.store import Setting
from mdlbench.datasets.labelled import table_names
from mdlbench.datasets.sample import ALL_ROWS, training_rows
from mdlbench.datasets.source import DEFAULTS_FOR_RUNS, Source, open_source
from mdlbench.datasets.targets import installed, source_digest
from mdlbench.errors import InputError, UnknownKeyError, check_number
from mdlbench.limits import check_limit
from mdlbench.network.shapes import check_layers, check_rows

# On the command line, these keys pick from an experiment's values; any other replaces them.
_SELECTING = ("dataset", "model", "train_size", "layers")
_UNSAID_IF_NULL = ("missing", "weight", "skip")  # so that results stored without these keys are found
_BATCHED = ("mdlbench.SoftN", "mdlbench.HardN")


@dataclass
class Schedule:
    jobs: list[Job] = field(default_factory=list)
    refused: list[str] = field(default_factory=list)
    """Settings that cannot run, with why. The others still do."""
    absent: dict[str, str] = field(default_factory=dict)
    """Models that are left out, with what they need that is not installed."""
    sources: dict[str, Source] = field(default_factory=dict)


def narrow(sweeps: list[Sweep], chosen: Sweep) -> list[Sweep]:
    """Apply the command line's keys to an experiment's sweeps."""
    for key in sorted(chosen, key=lambda key: _SELECTING.index(key) if key in _SELECTING else len(_SELECTING)):
        values, listed = chosen[key], {value for sweep in sweeps for value in sweep.get(key, ())}
        if key == "dataset" or (key in _SELECTING and listed.issuperset(values)):
            kept = [{**sweep, key: [v for v in values if v in sweep.get(key, ())]} for sweep in sweeps]
            # A dataset that the experiment does not list is run as its last sweep's are.
            kept += [{**sweep, key: [v for v in values if v not in listed]} for sweep in sweeps[-1:]]
            sweeps = [sweep for sweep in kept if sweep[key]]
        else:
            sweeps = [{**sweep, key: values} for sweep in sweeps]
    return sweeps


def experiment_sweeps(config: Any) -> list[Sweep]:
    """An experiment's `sweeps`, or Hydra's own `hydra.sweeper.params`."""
    sweeps = [parse_sweep(line.split()) for line in config.sweeps]
    if params := config.hydra.sweeper.get("params"):
        sweeps.append(parse_sweep([f"{key}={value}" for key, value in params.items()]))
    return sweeps


def on_labelled_tables(sweeps: list[Sweep], chosen: Sweep, folder: str | None) -> list[Sweep]:
    """Give the command line's datasets, or else the labelled tables, to the sweeps that name none."""
    tables = {"dataset": chosen.get("dataset", ["labelled"])}
    if tables["dataset"] == ["labelled"]:
        tables["dataset.table"] = list(map(quoted, table_names(folder)))
    return [sweep if "dataset" in sweep else tables | sweep for sweep in sweeps]


def compose_points(sweeps: list[Sweep]) -> Iterator[DictConfig]:
    """The config of each combination. A model's argument applies to the models that have it."""
    unknown: dict[str, UnknownKeyError] = {}
    known: set[str] = set()
    check_limit("jobs in a sweep", sum(math.prod(map(len, sweep.values())) for sweep in sweeps))
    for sweep in sweeps:
        for values in product(*sweep.values()):
            point = dict(zip(sweep, values, strict=True))
            while True:
                try:
                    config = compose(point)
                    break
                except UnknownKeyError as error:
                    if not error.key.startswith(("model.", "dataset.")) or point.pop(error.key, None) is None:
                        raise
                    unknown[error.key] = error
            known.update(point)
            yield config
    for key in unknown.keys() - known:
        raise unknown[key]


def _repeats(config: dict[str, Any]) -> int:
    check_number("repeats", config["repeats"], 1, kind=Integral)
    check_limit("repeats", config["repeats"])
    limits = [config[group].get("max_repeats") for group in ("model", "dataset")]
    limits = limits if config["max_repeats"] == "own" else [config["max_repeats"]]
    for limit in filter(lambda limit: limit is not None, limits):
        check_number("max_repeats", limit, 1, kind=Integral)
    return min(count for count in (config["repeats"], *limits) if count is not None)


def _shape(config: dict[str, Any]) -> tuple[int, ...]:
    """The run's `layers`, unless a built-in model was given a shape of its own. Empty if the model takes none."""
    model, asked = config["model"], check_layers(config["layers"])
    own = model.get("layers", model.get("n_components", model.get("n_clusters")))
    if config["uses_layers"]:
        return asked
    if own in (None, "auto") or not model.get("_target_", "").startswith("mdlbench."):
        return ()
    return check_layers(own if isinstance(own, list) else [own])


def _classes(source: Source) -> int:
    if (labels := source.example.labels) is None or labels.max() < 0:
        raise InputError("Clusters are judged by known classes, and there are none. Name them with dataset.label.")
    return int(labels.max()) + 1


def _setting(config: dict[str, Any], dataset: dict[str, Any], source: Source) -> Setting:
    layers, n_train = _shape(config), training_rows(config["train_size"], len(source.example.values))
    model = {key: value for key, value in config["model"].items() if key not in KEYS_FOR_RUNS}
    if config["uses_layers"]:
        check_rows(n_train, layers[0])
    return Setting(
        dataset=config["dataset_name"],
        dataset_config=dataset,
        data=source.fingerprint,
        n_train=n_train,
        model=config["model_name"],
        model_config=model,
        code=source_digest(model),
        layers=list(layers),
        seed=config["seed"],
    )


def make_schedule(sweeps: list[Sweep], out: Path, import_paths: tuple[str, ...]) -> Schedule:
    schedule = Schedule()
    jobs: dict[tuple[Path, int, int], Job] = {}
    for composed in compose_points(sweeps):
        config = resolved(composed)
        if (need := config["model"].get("needs")) and not installed(need):
            schedule.absent[config["model_name"]] = need
            continue
        check_number("seed", config["seed"], 0, kind=Integral)
        check_number("shards", config["shards"], 1, kind=Integral)
        check_limit("jobs in a sweep", len(jobs) + config["shards"])
        repeats = _repeats(config)
        dataset = {key: value for key, value in config["dataset"].items() if key not in DEFAULTS_FOR_RUNS}
        unsaid = _UNSAID_IF_NULL if dataset.get("_target_") == "mdlbench.datasets.own.read_file" else ()
        dataset = {key: value for key, value in dataset.items() if value is not None or key not in unsaid}
        key = json.dumps(dataset, sort_keys=True)
        try:
            if key not in schedule.sources:
                schedule.sources[key] = open_source(dataset)
            if config["train_size"] == ALL_ROWS:
                composed.layers = [_classes(schedule.sources[key]), 1]
                config, dataset = resolved(composed), dataset | {"train_size": ALL_ROWS}
            setting = _setting(config, dataset, schedule.sources[key])
        except InputError as error:
            schedule.refused.append(f"{config['dataset_name']}: {error}")
            continue
        edges = [repeats * shard // config["shards"] for shard in range(config["shards"] + 1)]
        shares = schedule.sources[key].generated and setting.model_config.get("_target_") in _BATCHED
        for start, stop in pairwise(edges):
            jobs[setting.folder(out), start, stop] = Job(
                setting, range(start, stop), repeats, out, import_paths, shares
            )
    schedule.jobs = [job for job in jobs.values() if job.repeats]
    schedule.refused = list(dict.fromkeys(schedule.refused))
    return schedule
