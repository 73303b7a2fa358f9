"""From a command line and its experiment to a list of jobs."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from importlib import import_module
from itertools import pairwise, product
from numbers import Integral
from pathlib import Path
from typing import Any

from omegaconf import DictConfig

from mdlbench import progress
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
_SELECTING = ("dataset", "posterior", "model", "method", "train_size", "layers")


@dataclass
class Schedule:
    jobs: list[Job] = field(default_factory=list)
    refused: list[str] = field(default_factory=list)
    """Settings that cannot run, with why. The others still do."""
    left_out: list[str] = field(default_factory=list)
    """Settings that are skipped, with why, and do not count as failures."""
    sources: dict[str, Source] = field(default_factory=dict)
    """The opened datasets, by their config."""
    notes: dict[Path, dict[str, Any]] = field(default_factory=dict)
    """What the report needs to know of each setting and measure, by the file that keeps it."""


def _select(sweeps: list[Sweep], key: str, values: list[str]) -> list[Sweep]:
    """Keep only these values of a key, and drop the sweeps that then have none.

    Values that no sweep lists get what the values of the last sweep get.
    """
    listed = {value for sweep in sweeps for value in sweep.get(key, ())}
    unlisted = [value for value in values if value not in listed]
    selected = [{**sweep, key: [value for value in values if value in sweep.get(key, ())]} for sweep in sweeps]
    selected += [{**sweep, key: unlisted} for sweep in sweeps if sweep.get(key) == sweeps[-1].get(key)]
    return [sweep for sweep in selected if sweep[key]]


def narrow(sweeps: list[Sweep], chosen: Sweep) -> list[Sweep]:
    """Apply the command line's keys, `chosen`, to an experiment's sweeps."""
    selecting = [key for key in _SELECTING if key in chosen]
    replacing = [key for key in chosen if key not in _SELECTING]
    for key in selecting + replacing:
        values = chosen[key]
        listed = {value for sweep in sweeps for value in sweep.get(key, ())}
        if key in ("dataset", "posterior") or (key in selecting and listed.issuperset(values)):
            sweeps = _select(sweeps, key, values)
        else:
            sweeps = [{**sweep, key: values} for sweep in sweeps]
    return sweeps


def experiment_sweeps(config: Any) -> list[Sweep]:
    """Return an experiment's `sweeps`, and the one in `hydra.sweeper.params` unless that is a search."""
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


def _compose_known(point: Point, unknown: dict[str, UnknownKeyError]) -> tuple[Point, DictConfig]:
    """Return the point without the keys that its model and dataset have no use for, and its config.

    The error of each dropped key is added to `unknown`, for the caller to raise if no other point uses that key.
    """
    try:
        config = compose(point)
        for key in point:
            if key.startswith("+") and not is_read(key.lstrip("+"), config):
                message = f"Nothing reads {key}. Check its spelling: --cfg job and --help list the keys."
                raise UnknownKeyError(key, message)
        return point, config
    except UnknownKeyError as error:
        if not (is_argument(error.key) or error.key.startswith("+")):
            raise
        # Suggest the keys of every model that has been tried.
        earlier = unknown[error.key].choices if error.key in unknown else ()
        unknown[error.key] = unknown_key(error.key, [*earlier, *error.choices]) if earlier else error
        return _compose_known({key: value for key, value in point.items() if key != error.key}, unknown)


def _any_model_takes(key: str, sweeps: Sequence[Sweep], unknown: dict[str, UnknownKeyError]) -> bool:
    """Whether any model takes the key, in those of the sweeps that set it."""
    for sweep in sweeps:
        if key not in sweep:
            continue
        first = {name: values[0] for name, values in sweep.items()}
        group = "method" if "method" in sweep else "model"
        points = [first | {group: name} for name in sweep[group]] if group in sweep else [first]
        for point in points:
            known, _ = _compose_known(point, unknown)
            if key in known:
                return True
    return False


def compose_points(sweeps: list[Sweep], whole: Sequence[Sweep] = ()) -> Iterator[tuple[Point, DictConfig]]:
    """Yield each combination of the sweeps' values, with its config. An argument goes to the models that take it.

    It is an error if no model takes it, either here or in the `whole` experiment from which these sweeps were picked.
    """
    unknown: dict[str, UnknownKeyError] = {}
    known: set[str] = set()
    check_limit("jobs in a sweep", sum(math.prod(map(len, sweep.values())) for sweep in sweeps))
    for sweep in sweeps:
        for values in product(*sweep.values()):
            point, config = _compose_known(dict(zip(sweep, values, strict=True)), unknown)
            known.update(point)
            yield point, config
    for key in sorted(unknown.keys() - known):
        if not _any_model_takes(key, whole, unknown):
            raise unknown[key]


def _repeat_count(config: dict[str, Any]) -> int:
    """Return `repeats`, capped by `max_repeats`. Its value "own" stands for the model's and the dataset's caps."""
    check_number("repeats", config["repeats"], 1, kind=Integral)
    check_limit("repeats", config["repeats"])
    if config["max_repeats"] == "own":
        caps = [config[group].get("max_repeats") for group in ("model", "dataset")]
    else:
        caps = [config["max_repeats"]]
    caps = [cap for cap in caps if cap is not None]
    for cap in caps:
        check_number("max_repeats", cap, 1, kind=Integral)
    return min([config["repeats"], *caps])


def _shards(repeats: int, count: int) -> list[range]:
    """Cut the repeats into `count` nearly equal ranges, some of which may be empty."""
    edges = [repeats * shard // count for shard in range(count + 1)]
    return [range(start, stop) for start, stop in pairwise(edges)]


def make_schedule(
    sweeps: list[Sweep], out: Path, task: str, globbed: bool = False, whole: Sequence[Sweep] = ()
) -> Schedule:
    """Return a job for each shard of each setting of the sweeps.

    In a `globbed` sweep, such as `model=glob(*)`, the user did not pair the models with the datasets. So a pair that
    cannot run is left out, and is not a failure. `whole` is as in `compose_points`.
    """
    # Imported only when needed, as it loads JAX.
    settings = (
        import_module("mdlbench.bench.posteriors").PosteriorSettings(out) if task == "inference" else Settings(out)
    )
    schedule = Schedule(sources=settings.sources)
    jobs: dict[tuple[str, range], Job] = {}
    for point, composed in compose_points(sweeps, whole):
        progress.count("settings")
        config = resolved(composed)
        package = config["model"].get("needs")
        if package and not installed(package):
            schedule.left_out.append(f"{config['model_name']} is left out: it needs {package}, which is not installed.")
            continue
        check_number("seed", config["seed"], 0, kind=Integral)
        check_number("shards", config["shards"], 1, kind=Integral)
        check_limit("jobs in a sweep", len(jobs) + config["shards"])
        repeats = _repeat_count(config)
        measures = added_measures(composed, out, schedule.notes)
        subject = config["dataset_name"]  # of an error message
        try:
            setting, source, notes = settings.of(composed)
            if globbed and source:
                subject = f"{setting.model} on {subject}"
                # This raises if the model does not suit the dataset.
                Tuner(setting.model_config, source.example, not setting.clusters_only)
        except InputError as error:
            if globbed:
                schedule.left_out.append(f"{subject} is left out: {error}")
            else:
                schedule.refused.append(f"{subject}: {error}")
            continue
        schedule.notes.setdefault(setting.folder(out) / "about.json", notes)
        folds = setting.splitting.folds or 1
        repeats = folds * math.ceil(repeats / folds)  # whole rounds of cross-validation
        shares_draws = setting.model_config.get("_target_") in BATCHED_TARGETS and source.generated
        for shard in _shards(repeats, config["shards"]):
            # Points that differ only in their measures share one job.
            job = jobs.get((setting.key, shard)) or Job(setting, shard, repeats, out, Origin.here(point), shares_draws)
            jobs[setting.key, shard] = replace(job, measures=job.measures | measures)
    schedule.jobs = [job for job in jobs.values() if job.repeats]
    schedule.refused = list(dict.fromkeys(schedule.refused))
    schedule.left_out = list(dict.fromkeys(schedule.left_out))
    return schedule
