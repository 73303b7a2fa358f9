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

GROUPS = ("dataset", "model", "experiment")
# Values that Hydra's grammar would misread: a path with a space or a bracket, a bare comma.
_FILE_KEYS = ("path", "test_path", "validation_path", "folder", "sep", "decimal", "label", "sheet", "weight", "group")
_LITERAL = ("out", "model_file", "tables", *(f"dataset.{key}" for key in _FILE_KEYS))
KEYS_FOR_RUNS = ("max_repeats", "needs", "display_name")  # of a model's config, which decide no result
KEYS_FOR_TUNING = ("tune_folds", "tune")
# Keys of a model's and a dataset's config that are not for its target.
READ_BY_US = {
    "model": (*KEYS_FOR_RUNS, *KEYS_FOR_TUNING),
    "dataset": (*COLUMN_OPTIONS, "layers", "train_size", "max_repeats", "display_name", "group"),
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
    return _searched[-1]


def quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def parse(override: str) -> Override:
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
    """Where `intervals` are allowed, the start of each stands for it."""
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
    return key.lstrip("+~").startswith(("model.", "dataset."))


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
    """The unresolved values of one of our files, or none."""
    path = files("mdlbench.conf") / group / f"{name}.yaml"
    values = yaml.safe_load(path.read_text(encoding="utf-8")) if path.is_file() else {}
    bases = values.pop("defaults", ())
    return (built_in(group, bases[0]) if bases and group else {}) | values


def named_files(config: Any) -> Iterator[Path]:
    """The files that any value of a resolved config names."""
    if isinstance(config, str) and os.path.isfile(path := os.path.expanduser(config)):
        yield Path(path)
    for value in config.values() if isinstance(config, dict) else config if isinstance(config, list) else ():
        yield from named_files(value)


def choices(group: str) -> dict[str, str]:
    """The names in a config group, each with the comment that opens its file."""
    folders: list[Any] = [files("mdlbench.conf") / group, *(own / group for own in searched()[:1] if own)]
    found = {}
    for path in (path for folder in folders if folder.is_dir() for path in folder.iterdir()):
        name = path.name.removesuffix(".yaml")
        if name in found:
            raise InputError(f"{path} has the name of a built-in {group}, which would hide it. Rename the file.")
        if name != path.name and not name.startswith("_"):
            lines = [line for line in path.read_text(encoding="utf-8").splitlines() if "@package" not in line]
            found[name] = lines[0].lstrip("# ") if lines and lines[0].startswith("#") else ""
    return dict(sorted(found.items()))


def _suggestion(name: str, known: Sequence[str]) -> str:
    close = get_close_matches(name.lower(), known, 1)
    return (f"Did you mean {close[0]}? " if close else "") + f"The choices are: {', '.join(known) or 'none'}."


def check_option(group: str, name: str) -> None:
    if name not in (known := list(choices(group))):
        raise InputError(f"There is no {group} {name!r}. {_suggestion(name, known)}")


def unknown_key(key: str, known: Collection[str], where: str = "") -> UnknownKeyError:
    name, choices = key.lstrip("~"), [own for own in dict.fromkeys(known) if own not in ("_target_", "hydra")]
    return UnknownKeyError(
        key, f"There is no key {name!r}{where}. {_suggestion(name.rpartition('.')[2], choices)}", choices
    )


def _possible_keys(config: DictConfig, group: str) -> list[str]:
    """Those that the model's or the dataset's file may hold, whether or not it does."""
    with suppress(InputError):  # the job will say what is wrong with its target
        return [*arguments_of(config[group]), *READ_BY_US[group]]
    return []


def keys_to_add(point: Point, primary: str | None = None) -> list[str]:
    """Arguments that a file leaves out, which Hydra takes only with a plus. Any other unknown key is refused."""
    groups = {key: value for key, value in point.items() if key.lstrip("+~") in GROUPS or "/" in key}
    if groups == point:
        return []
    config, added = compose(groups, primary), []
    for key in (key for key in point if key not in (*groups, *config.hydra.runtime.choices) and key[0] != "+"):
        parent, _, leaf = key.lstrip("~").rpartition(".")
        node = OmegaConf.select(config, parent)
        keys = list(map(str, node)) if isinstance(node, DictConfig) else []
        if leaf in keys or OmegaConf.is_list(node):
            continue
        if not is_argument(key) or key[0] == "~":
            raise unknown_key(key, keys)
        group, argument, *_ = key.split(".")
        if argument not in (possible := _possible_keys(config, group)):
            raise unknown_key(key, keys + possible * (parent == group))
        added.append(key)
    return added


def spelled(point: Point) -> list[str]:
    """As Hydra takes it. Our own keys need no + where a user's primary config leaves them out."""
    ours = built_in("", "config") if searched()[1] != "config" else {}
    return [
        key if key[0] == "~" and not value else f"{'++' * (key in ours)}{key}={value}" for key, value in point.items()
    ]


@lru_cache(64)
def _loaded(config_dir: Path | None, cwd: str, primary: str, *overrides: str) -> DictConfig:
    """Hydra takes a tenth of a second, and a command, its schedule and its job ask for the same config.

    The loader depends on `config_dir` and `cwd`, so they are part of the cache's key.
    """
    return GlobalHydra.instance().config_loader().load_configuration(primary, list(overrides), RunMode.RUN)


def compose(point: Point, primary: str | None = None) -> DictConfig:
    for group in point.keys() & {*GROUPS}:
        check_option(group, point[group])
    try:
        config = deepcopy(_loaded(searched()[0], os.getcwd(), primary or searched()[1], *spelled(point)))
    except (HydraException, OmegaConfBaseException, yaml.YAMLError) as error:
        if added := keys_to_add(point, primary):
            return compose({"++" * (key in added) + key: value for key, value in point.items()}, primary)
        cause = f"{str(error).partition('Config search path')[0].strip()} {error.__cause__ or ''}"
        raise InputError(f"Cannot compose the config: {cause.strip()}") from error
    with open_dict(config):
        config.update({key: value for key, value in built_in("", "config").items() if key not in config.keys()})  # noqa: SIM118
    return config


def resolved(config: DictConfig) -> dict[str, Any]:
    """The config as plain values, with the names of its dataset and model."""
    for group in ("dataset", "model"):
        if not isinstance(config.get(group), DictConfig):
            raise InputError(
                f"The config has no {group}. Begin a config of your own with `defaults: [config, _self_]`."
            )
    HydraConfig.instance().set_config(config)
    try:
        if isinstance(config.layers, int):
            inherited = OmegaConf.is_interpolation(config, "layers") and "layers" in config.dataset
            (config.dataset if inherited else config).layers = [config.layers]
        nodes = {str(key): config[key] for key in config if key != "hydra"}
        plain: Any = {key: OmegaConf.to_object(own) if OmegaConf.is_config(own) else own for key, own in nodes.items()}
    except OmegaConfBaseException as error:
        raise InputError(f"Cannot resolve {error.full_key}: {str(error).splitlines()[0]}") from error
    names = {group: config.hydra.runtime.choices.get(group) or group for group in ("dataset", "model")}
    path = {"file": plain["dataset"].get("path"), "labelled": plain["dataset"].get("table")}.get(names["dataset"])
    return plain | {
        "dataset_name": Path(str(path)).stem if path else names["dataset"],
        "model_name": names["model"],
        "uses_layers": "${layers" in OmegaConf.to_yaml(config.model),
    }
