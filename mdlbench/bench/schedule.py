"""From a command line and its experiment to a list of jobs."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise, product
from numbers import Integral
from pathlib import Path
from typing import Any

from omegaconf import DictConfig

from mdlbench.bench.batches import BATCHED_TARGETS
from mdlbench.bench.configs import (
    Point,
    Sweep,
    compose,
    is_argument,
    is_search,
    parse_sweep,
    quoted,
    resolved,
    unknown_key,
)
from mdlbench.bench.job import Job
from mdlbench.bench.job_folder import Origin
from mdlbench.bench.settings import Settings, added_measures
from mdlbench.bench.tuning import Tuner
from mdlbench.bench.unread_keys import is_read
from mdlbench.datasets.labelled import table_names
from mdlbench.datasets.source import Source
from mdlbench.datasets.targets import installed
from mdlbench.errors import InputError, UnknownKeyError, check_number
from mdlbench.limits import check_limit

# On the command line, these keys pick from an experiment's values; any other replaces them.
_SELECTING = ("dataset", "model", "train_size", "layers")


@dataclass
class Schedule:
    jobs: list[Job] = field(default_factory=list)
    refused: list[str] = field(default_factory=list)
    """Settings that cannot run, with why. The others still do."""
    left_out: list[str] = field(default_factory=list)
    """The same for those whose absence is no failure."""
    sources: dict[str, Source] = field(default_factory=dict)
    notes: dict[Path, dict[str, Any]] = field(default_factory=dict)
    """What the report needs to know of each setting and measure, by the file that keeps it."""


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
    if not is_search(config) and (params := config.hydra.sweeper.get("params")):
        sweeps.append(parse_sweep([f"{key}={value}" for key, value in params.items()]))
    return sweeps


def on_labelled_tables(sweeps: list[Sweep], chosen: Sweep, folder: str | None) -> list[Sweep]:
    """Give the command line's datasets, or else the labelled tables, to the sweeps that name none."""
    tables = {"dataset": chosen.get("dataset", ["labelled"])}
    if tables["dataset"] == ["labelled"]:
        tables["dataset.table"] = list(map(quoted, table_names(folder)))
    return [sweep if "dataset" in sweep else tables | sweep for sweep in sweeps]


def _composed(point: Point, unknown: dict[str, UnknownKeyError]) -> tuple[Point, DictConfig]:
    """Without the keys that this point's model and dataset have no use for."""
    try:
        config = compose(point)
        for key in (key for key in point if key[0] == "+" and not is_read(key.lstrip("+"), config)):
            raise UnknownKeyError(key, f"Nothing reads {key}. Check its spelling: --cfg job and --help list the keys.")
        return point, config
    except UnknownKeyError as error:
        if not (is_argument(error.key) or error.key[0] == "+"):
            raise
        earlier = unknown[error.key].choices if error.key in unknown else ()
        unknown[error.key] = unknown_key(error.key, [*earlier, *error.choices]) if earlier else error
        return _composed({key: value for key, value in point.items() if key != error.key}, unknown)


def _is_for_another_model(key: str, whole: Sequence[Sweep], unknown: dict[str, UnknownKeyError]) -> bool:
    """Whether any model of these sweeps has it."""
    for sweep in (sweep for sweep in whole if key in sweep):
        first = {name: values[0] for name, values in sweep.items()}
        points = [first | {"model": model} for model in sweep["model"]] if "model" in sweep else [first]
        if any(key in _composed(point, unknown)[0] for point in points):
            return True
    return False


def compose_points(sweeps: list[Sweep], whole: Sequence[Sweep] = ()) -> Iterator[tuple[Point, DictConfig]]:
    """Each combination's config. An argument goes to the models that have it.

    Some must: here, or in the `whole` experiment from which these sweeps were picked.
    """
    unknown: dict[str, UnknownKeyError] = {}
    known: set[str] = set()
    check_limit("jobs in a sweep", sum(math.prod(map(len, sweep.values())) for sweep in sweeps))
    for sweep in sweeps:
        for values in product(*sweep.values()):
            point, config = _composed(dict(zip(sweep, values, strict=True)), unknown)
            known.update(point)
            yield point, config
    for key in sorted(unknown.keys() - known):
        if not _is_for_another_model(key, whole, unknown):
            raise unknown[key]


def _repeats(config: dict[str, Any]) -> int:
    check_number("repeats", config["repeats"], 1, kind=Integral)
    check_limit("repeats", config["repeats"])
    limits = [config[group].get("max_repeats") for group in ("model", "dataset")]
    limits = limits if config["max_repeats"] == "own" else [config["max_repeats"]]
    for limit in filter(lambda limit: limit is not None, limits):
        check_number("max_repeats", limit, 1, kind=Integral)
    return min(count for count in (config["repeats"], *limits) if count is not None)


def make_schedule(sweeps: list[Sweep], out: Path, globbed: bool = False, whole: Sequence[Sweep] = ()) -> Schedule:
    """If the sweep was `globbed`, it was not told what suits what, so misfits are left out and do not fail."""
    settings, jobs = Settings(out), dict[tuple[str, range], Job]()
    schedule = Schedule(sources=settings.sources)
    for point, composed in compose_points(sweeps, whole):
        config = resolved(composed)
        if (need := config["model"].get("needs")) and not installed(need):
            schedule.left_out.append(f"{config['model_name']} is left out: it needs {need}, which is not installed.")
            continue
        check_number("seed", config["seed"], 0, kind=Integral)
        check_number("shards", config["shards"], 1, kind=Integral)
        check_limit("jobs in a sweep", len(jobs) + config["shards"])
        repeats, measures, name = (
            _repeats(config),
            added_measures(composed, out, schedule.notes),
            config["dataset_name"],
        )
        try:
            setting, source, notes = settings.of(composed)
            if globbed:
                name = f"{setting.model} on {name}"
                Tuner(setting.model_config, source.example, not setting.clusters_only)
        except InputError as error:
            (schedule.left_out if globbed else schedule.refused).append(f"{name}{' is left out' * globbed}: {error}")
            continue
        schedule.notes.setdefault(setting.folder(out) / "about.json", notes)
        repeats += -repeats % (setting.splitting.folds or 1)
        edges = [repeats * shard // config["shards"] for shard in range(config["shards"] + 1)]
        shares = source.generated and setting.model_config.get("_target_") in BATCHED_TARGETS
        for some in (range(*ends) for ends in pairwise(edges)):
            job = jobs.get((setting.key, some)) or Job(setting, some, repeats, out, Origin.here(point), shares)
            jobs[setting.key, some] = replace(job, measures=job.measures | measures)
    schedule.jobs = [job for job in jobs.values() if job.repeats]
    schedule.refused, schedule.left_out = (list(dict.fromkeys(own)) for own in (schedule.refused, schedule.left_out))
    return schedule
