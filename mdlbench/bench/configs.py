"""Reading command-line keys and composing Hydra configs, with errors that a user can act on."""

import math
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from importlib.resources import files
from itertools import islice
from pathlib import Path
from typing import Any

import hydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException, MissingConfigException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from mdlbench.errors import InputError, UnknownKeyError
from mdlbench.limits import LIMITS, check_limit

Sweep = dict[str, list[str]]
"""Each key's values, spelled as on the command line."""

GROUPS = ("dataset", "model", "experiment")
# Values that Hydra's grammar would misread: a path with a space or a bracket, a bare comma.
_LITERAL = (
    "out",
    "model_file",
    "tables",
    "dataset.path",
    "dataset.sep",
    "dataset.decimal",
    "dataset.label",
    "dataset.sheet",
    "dataset.weight",
)
_user_folder: list[Path] = []


def quoted(text: str) -> str:
    return "'" + re.sub(r"(\\*)('|$)", lambda found: found[1] * 2 + "\\'" * bool(found[2]), text) + "'"


def parse_sweep(overrides: Sequence[str]) -> Sweep:
    sweep: Sweep = {}
    for override in overrides:
        key, _, value = override.partition("=")
        key = key.lstrip("+") if key.lstrip("+") in GROUPS else key
        several_files = key == "dataset.path" and "," in value and not Path(value).exists()
        if key in _LITERAL and value not in ("", "null") and value[0] not in "'\"" and not several_files:
            value = quoted(value)
        try:
            parsed = OverridesParser.create().parse_override(f"{key}={value}")
        except HydraException as error:
            raise InputError(
                f"Cannot read {override!r}. Write key=value, a list as key=[1,2], a sweep as key=a,b, and text "
                "with spaces or signs as \"key='some text'\"."
            ) from error
        if "=" not in override:
            raise InputError(f"Cannot read {override!r}. Write key=value; --help lists the keys.")
        if not parsed.is_sweep_override():
            sweep[key] = [parsed.get_value_element_as_str()]
        elif parsed.is_discrete_sweep():
            sweep[key] = list(islice(parsed.sweep_string_iterator(), LIMITS["jobs in a sweep"][0] + 1))
        else:
            raise InputError(f"Cannot sweep {override!r}. List the values, or use range(start,stop,step).")
        check_limit("jobs in a sweep", math.prod(map(len, sweep.values())))
    # The schedule checks these too, but only after seconds of imports.
    for key, limited in (("repeats", "repeats"), ("shards", "jobs in a sweep")):
        for value in filter(str.isdecimal, sweep.get(key, ())):
            check_limit(limited, int(value))
    return sweep


def named_files(config: Any) -> Iterator[Path]:
    """The files that any value of a resolved config names."""
    if isinstance(config, str) and os.path.isfile(path := os.path.expanduser(config)):
        yield Path(path)
    for value in config.values() if isinstance(config, dict) else config if isinstance(config, list) else ():
        yield from named_files(value)


def choices(group: str) -> dict[str, str]:
    """The names in a config group, each with the comment that opens its file."""
    folders: list[Any] = [files("mdlbench.conf") / group, *(folder / group for folder in _user_folder)]
    found = {}
    for path in (path for folder in folders if folder.is_dir() for path in folder.iterdir()):
        name = path.name.removesuffix(".yaml")
        if name in found:
            raise InputError(f"{path} has the name of a built-in {group}, which would hide it. Rename the file.")
        if name != path.name and not name.startswith("_"):
            lines = [line for line in path.read_text(encoding="utf-8").splitlines() if "@package" not in line]
            found[name] = lines[0].lstrip("# ") if lines and lines[0].startswith("#") else ""
    return dict(sorted(found.items()))


@contextmanager
def searching(config_dir: Path | None) -> Iterator[None]:
    """Compose from the built-in configs, and from a user's folder."""
    if config_dir and not config_dir.is_dir():
        raise InputError(f"--config-dir {config_dir} is not a folder.")
    _user_folder[:] = [config_dir.resolve()] if config_dir else []
    with hydra.initialize_config_module("mdlbench.conf", version_base="1.3"):
        yield


def _suggestion(name: str, known: Sequence[str]) -> str:
    close = get_close_matches(name.lower(), known, 1)
    return (f"Did you mean {close[0]}? " if close else "") + f"The choices are: {', '.join(known)}."


def compose(point: Mapping[str, str], name: str = "config") -> DictConfig:
    overrides = [f"{key}={value}" for key, value in point.items()]
    for group in GROUPS:
        if group in point and point[group] not in (known := list(choices(group))):
            raise InputError(f"There is no {group} {point[group]!r}. {_suggestion(point[group], known)}")
    search = [f"hydra.searchpath=[{quoted(f'file://{folder}')}]" for folder in _user_folder]
    try:
        return hydra.compose(name, [*search, *overrides], return_hydra_config=True)
    except MissingConfigException as error:
        raise InputError(str(error).partition("Config search path")[0].strip()) from error
    except (HydraException, OmegaConfBaseException, YAMLError) as error:
        if not (found := re.match(r"Could not override '([^']+)'\.\nTo append", str(error))):
            raise InputError(f"Cannot compose the config: {error}") from error
        parent, _, leaf = found[1].rpartition(".")
        node = OmegaConf.select(
            compose({key: point[key] for key in point if key.startswith("hydra/") or key in GROUPS}, name),
            parent,
        )
        keys = [str(key) for key in node if key not in ("_target_", "hydra")] if isinstance(node, DictConfig) else []
        raise UnknownKeyError(found[1], f"There is no key {found[1]!r}. {_suggestion(leaf, keys)}") from error


def resolved(config: DictConfig) -> dict[str, Any]:
    """The config as plain values, with the names of its dataset and model."""
    names, own = (
        config.hydra.runtime.choices,
        OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"]),
    )
    try:
        if isinstance(own.layers, int):
            own.layers = [own.layers]
        plain: Any = OmegaConf.to_container(own, resolve=True, throw_on_missing=True)
    except OmegaConfBaseException as error:
        raise InputError(f"Cannot resolve {error.full_key}: {str(error).splitlines()[0]}") from error
    path = {"file": plain["dataset"].get("path"), "labelled": plain["dataset"].get("table")}.get(names.dataset)
    return plain | {
        "dataset_name": Path(str(path)).stem if path else names.dataset,
        "model_name": names.model,
        "uses_layers": "${layers" in OmegaConf.to_yaml(own.model),
    }
