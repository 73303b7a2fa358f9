"""Reading command-line keys and composing Hydra configs, with errors that a user can act on."""

import math
import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from copy import deepcopy
from difflib import get_close_matches
from functools import cache, lru_cache
from importlib.resources import files
from itertools import islice
from pathlib import Path
from typing import Any

import yaml
from hydra import initialize_config_module
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString, ValueType
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf, open_dict
from omegaconf.errors import OmegaConfBaseException

from mdlbench.bench.hydra_internals import Hydra
from mdlbench.datasets.targets import COLUMN_OPTIONS, arguments_of
from mdlbench.errors import InputError, UnknownKeyError
from mdlbench.limits import LIMITS, check_limit

Sweep = dict[str, list[str]]
"""Each key's values, spelled as on the command line."""
Point = dict[str, str]
"""One value for each key of a sweep."""

GROUPS = ("dataset", "model", "posterior", "method", "experiment")
# Values that Hydra's grammar would misread: a path with a space or a bracket, a bare comma.
_FILE_KEYS = ("path", "test_path", "validation_path", "folder", "sep", "decimal", "label", "sheet", "weight", "group")
_LITERAL = (
    "out",
    "model_file",
    "tables",
    "posterior.data",
    "posterior.reference",
    *(f"dataset.{key}" for key in _FILE_KEYS),
)
KEYS_FOR_RUNS = ("max_repeats", "needs", "display_name")  # of a model's config, which decide no result
KEYS_FOR_TUNING = ("tune_folds", "tune")
# Keys of each group's config that are not for its target.
READ_BY_US = {
    "model": (*KEYS_FOR_RUNS, *KEYS_FOR_TUNING, "warp"),
    "dataset": (*COLUMN_OPTIONS, "layers", "train_size", "max_repeats", "display_name", "group", "outcomes"),
    "method": KEYS_FOR_RUNS,
    "posterior": ("model", "data", "reference", "reference_draws", "max_repeats", "display_name"),
}
_searched: list[tuple[Path | None, str]] = []  # the user's folder and the primary config, innermost last


def _start_hydra(config_dir: Path | None) -> Hydra:
    """Replace the global Hydra by one that searches the built-in configs, and then the user's folder."""
    global_hydra = GlobalHydra.instance()
    global_hydra.clear()
    initialize_config_module("mdlbench.conf", job_name="mdlbench", version_base="1.3")
    search_path = global_hydra.config_loader().get_search_path()
    if config_dir:
        search_path.prepend("command-line", f"file://{config_dir.resolve()}", SearchPathQuery(provider="schema"))
    # Hydra reads its search path only as it starts.
    global_hydra.clear()
    return Hydra.create_main_hydra2("mdlbench", search_path)


@contextmanager
def searching(config_dir: Path | None, primary: str = "config") -> Iterator[Hydra]:
    """Compose from the built-in configs and a user's folder. Afterwards, restore the Hydra of a calling program."""
    if config_dir and not config_dir.is_dir():
        raise InputError(f"--config-dir {config_dir} is not a folder.")
    outer_hydra = GlobalHydra.instance().hydra
    outer_config = HydraConfig.instance().cfg
    _searched.append((config_dir and config_dir.resolve(), primary))
    try:
        yield _start_hydra(config_dir)
    finally:
        GlobalHydra.instance().hydra = outer_hydra
        HydraConfig.instance().cfg = outer_config
        _searched.pop()
        if not _searched:
            _loaded.cache_clear()  # the files may change before the next command


def searched() -> tuple[Path | None, str]:
    """Return the user's folder and the primary config of the innermost `searching`."""
    return _searched[-1]


def quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def parse(override: str) -> Override:
    """Parse one `key=value`. A path needs no quotes, and a group needs no plus."""
    key, sign, value = override.partition("=")
    name = key.lstrip("+")
    several_files = name == "dataset.path" and "," in value and not Path(value).exists()
    if name in _LITERAL and value not in ("", "null") and value[0] not in "'\"" and not several_files:
        value = quoted(value)
    try:
        parser = OverridesParser.create(GlobalHydra.instance().config_loader() if _searched else None)
        return parser.parse_overrides([(name if name in GROUPS else key) + sign + value])[0]
    except HydraException as error:
        raise InputError(
            f"Cannot read {override!r}. Write key=value, a list as key=[1,2], a sweep as key=a,b, and text with "
            "spaces or signs as \"key='some text'\". --help lists the keys."
        ) from error


def parse_sweep(overrides: Sequence[str], intervals: bool = False) -> Sweep:
    """Return the values of each key. If `intervals` are allowed, as in a search, each gives only its start."""
    sweep: Sweep = {}
    for parsed in map(parse, overrides):
        if not parsed.is_sweep_override():
            values = ["" if parsed.is_delete() and parsed.value() is None else parsed.get_value_element_as_str()]
        elif parsed.is_discrete_sweep():
            values = list(islice(parsed.sweep_string_iterator(), LIMITS["jobs in a sweep"][0] + 1))
        elif intervals:
            values = [str(parsed.value().start)]  # type: ignore[union-attr]
        else:
            mend = "List the values, use range(start,stop,step), or search it with hydra/sweeper=optuna"
            raise InputError(f"Cannot sweep {parsed.input_line!r}. {mend}.")
        if parsed.value_type == ValueType.GLOB_CHOICE_SWEEP:
            values = [name for name in values if not name.startswith("_")]
        if not values:
            raise InputError(f"{parsed.input_line!r} gives no value.")
        sweep[parsed.get_key_element()] = values
        check_limit("jobs in a sweep", math.prod(map(len, sweep.values())))
    # The schedule checks these too, but only after seconds of imports.
    for key, limited in (("repeats", "repeats"), ("shards", "jobs in a sweep")):
        for value in filter(str.isdecimal, sweep.get(key, ())):
            check_limit(limited, int(value))
    return sweep


def is_argument(key: str) -> bool:
    """Whether the key sets an argument of the model or the dataset, or of the method or the posterior."""
    return key.lstrip("+~").startswith(tuple(f"{group}." for group in READ_BY_US))


def roles(config: DictConfig) -> dict[str, str]:
    """The config groups that play the dataset's and the model's part. The store knows them by those two names."""
    if config.task == "inference":
        return {"dataset": "posterior", "model": "method"}
    return {"dataset": "dataset", "model": "model"}


def is_search(config: DictConfig) -> bool:
    """Whether a sweeper other than Hydra's basic one chooses the points."""
    return config.hydra.runtime.choices["hydra/sweeper"] != "basic"


def flattened(nested: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in nested.items():
        flat |= flattened(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {f"{prefix}{key}": value}
    return flat


@cache
def built_in(group: str, name: str) -> dict[str, Any]:
    """Return the unresolved values of a built-in config file; none, if there is no such file."""
    path = files("mdlbench.conf") / group / f"{name}.yaml"
    values = yaml.safe_load(path.read_text(encoding="utf-8")) if path.is_file() else {}
    bases = values.pop("defaults", ())
    return (built_in(group, bases[0]) if bases and group else {}) | values


def named_files(config: Any) -> Iterator[Path]:
    """The files that any value of a resolved config names."""
    if isinstance(config, str) and os.path.isfile(path := os.path.expanduser(config)):
        yield Path(path)
    elif isinstance(config, dict):
        yield from named_files(list(config.values()))
    elif isinstance(config, list):
        for value in config:
            yield from named_files(value)


def _opening_comment(path: Any) -> str:
    lines = [line for line in path.read_text(encoding="utf-8").splitlines() if "@package" not in line]
    return lines[0].lstrip("# ") if lines and lines[0].startswith("#") else ""


def choices(group: str) -> dict[str, str]:
    """Return the names in a config group, built in or the user's, each with the comment that opens its file."""
    config_dir, _ = searched()
    folders: list[Any] = [files("mdlbench.conf") / group]
    if config_dir:
        folders.append(config_dir / group)
    paths = [path for folder in folders if folder.is_dir() for path in folder.iterdir()]
    comments = {}
    for path in paths:
        name = path.name.removesuffix(".yaml")
        if name in comments:
            raise InputError(f"{path} has the name of a built-in {group}, which would hide it. Rename the file.")
        if path.name.endswith(".yaml") and not name.startswith("_"):
            comments[name] = _opening_comment(path)
    return dict(sorted(comments.items()))


def _suggestion(name: str, known: Sequence[str]) -> str:
    close = get_close_matches(name.lower(), known, 1)
    return (f"Did you mean {close[0]}? " if close else "") + f"The choices are: {', '.join(known) or 'none'}."


def check_option(group: str, name: str) -> None:
    if name not in (known := list(choices(group))):
        raise InputError(f"There is no {group} {name!r}. {_suggestion(name, known)}")


def unknown_key(key: str, known: Collection[str], where: str = "") -> UnknownKeyError:
    """Return the error for a key, which suggests the nearest of the `known` ones."""
    name = key.lstrip("~")
    offered = [other for other in dict.fromkeys(known) if other not in ("_target_", "hydra")]
    suggestion = _suggestion(name.rpartition(".")[2], offered)
    return UnknownKeyError(key, f"There is no key {name!r}{where}. {suggestion}", offered)


def _possible_keys(config: DictConfig, group: str) -> list[str]:
    """Return the keys that the chosen file of a group may hold, whether or not it does."""
    if config.get(group) is None:
        return []
    with suppress(InputError):  # a posterior has no target, and the job will say what is wrong with any other
        return [*arguments_of(config[group]), *READ_BY_US[group]]
    return list(READ_BY_US[group])


def keys_to_add(point: Point, primary: str | None = None) -> list[str]:
    """Return the point's arguments that their file leaves out, which Hydra takes only with a plus.

    Any other unknown key is refused.
    """
    groups = {key: value for key, value in point.items() if key.lstrip("+~") in GROUPS or "/" in key}
    if groups == point:
        return []
    config = compose(groups, primary)
    added = []
    for key in point:
        if key in groups or key in config.hydra.runtime.choices or key.startswith("+"):
            continue
        parent, _, leaf = key.lstrip("~").rpartition(".")
        node = OmegaConf.select(config, parent)
        siblings = list(map(str, node)) if isinstance(node, DictConfig) else []
        if leaf in siblings or OmegaConf.is_list(node):
            continue
        if not is_argument(key) or key.startswith("~"):
            raise unknown_key(key, siblings)
        group, argument, *_ = key.split(".")
        possible = _possible_keys(config, group)
        if argument not in possible:
            raise unknown_key(key, siblings + possible if parent == group else siblings)
        added.append(key)
    return added


def spelled(point: Point) -> list[str]:
    """Return the point as Hydra's overrides.

    Built-in keys get a ++, since a user's primary config may lack them. So does an added argument, which some models
    of a sweep may have already.
    """
    _, primary = searched()
    built_in_keys = built_in("", "config") if primary != "config" else {}
    overrides = []
    for key, value in point.items():
        if key.startswith("~") and not value:
            overrides.append(key)
        elif key in built_in_keys or (key.startswith("+") and is_argument(key)):
            overrides.append(f"++{key.lstrip('+')}={value}")
        else:
            overrides.append(f"{key}={value}")
    return overrides


@lru_cache(64)
def _loaded(config_dir: Path | None, cwd: str, primary: str, *overrides: str) -> DictConfig:
    """Hydra takes a tenth of a second, and a command, its schedule and its job ask for the same config.

    The loader depends on `config_dir` and `cwd`, so they are part of the cache's key.
    """
    return GlobalHydra.instance().config_loader().load_configuration(primary, list(overrides), RunMode.RUN)


def compose(point: Point, primary: str | None = None) -> DictConfig:
    """Return the config for a point, with the built-in default of any key that the primary config lacks."""
    for group in point.keys() & {*GROUPS}:
        check_option(group, point[group])
    config_dir, searched_primary = searched()
    try:
        config = deepcopy(_loaded(config_dir, os.getcwd(), primary or searched_primary, *spelled(point)))
    except (HydraException, OmegaConfBaseException, yaml.YAMLError) as error:
        if added := keys_to_add(point, primary):
            return compose({f"++{key}" if key in added else key: value for key, value in point.items()}, primary)
        cause = f"{str(error).partition('Config search path')[0].strip()} {error.__cause__ or ''}"
        raise InputError(f"Cannot compose the config: {cause.strip()}") from error
    with open_dict(config):
        config.update({key: value for key, value in built_in("", "config").items() if key not in config.keys()})  # noqa: SIM118
    return config


def resolved(config: DictConfig) -> dict[str, Any]:
    """The config as plain values, with the names of its dataset and model, or of what plays their parts."""
    for role, group in roles(config).items():
        if not isinstance(config.get(group), DictConfig):
            if role != group:
                raise InputError(f"task=inference needs {group}=NAME. The choices are: {', '.join(choices(group))}.")
            raise InputError(
                f"The config has no {group}. Begin a config of your own with `defaults: [config, _self_]`."
            )
    HydraConfig.instance().set_config(config)
    try:
        if isinstance(config.layers, int):
            inherited = OmegaConf.is_interpolation(config, "layers") and "layers" in config.dataset
            holder = config.dataset if inherited else config
            holder.layers = [config.layers]
        nodes = {str(key): config[key] for key in config if key != "hydra"}
        plain: Any = {
            key: OmegaConf.to_object(node) if OmegaConf.is_config(node) else node for key, node in nodes.items()
        }
    except OmegaConfBaseException as error:
        raise InputError(f"Cannot resolve {error.full_key}: {str(error).splitlines()[0]}") from error
    plain |= {role: plain[group] for role, group in roles(config).items()}
    names = {role: config.hydra.runtime.choices.get(group) or group for role, group in roles(config).items()}
    # A dataset that is read from a file goes by that file's name.
    path = {"file": plain["dataset"].get("path"), "labelled": plain["dataset"].get("table")}.get(names["dataset"])
    return plain | {
        "dataset_name": Path(str(path)).stem if path else names["dataset"],
        "model_name": names["model"],
        "uses_layers": "${layers" in OmegaConf.to_yaml(config.model),
    }
