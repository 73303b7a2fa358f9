"""The models and datasets that configs name in `_target_`."""

import hashlib
import inspect
from collections.abc import Callable, Mapping
from functools import partial
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from hydra.errors import InstantiationException
from hydra.utils import instantiate

from mdlbench.errors import InputError


def build(config: Mapping[str, Any]) -> partial:
    """The target with its arguments bound. Calling it is cheap, unlike asking Hydra in every repeat."""
    if "_target_" not in config:
        raise InputError("A model's or dataset's YAML file needs a _target_, such as my_module.MyClass.")
    try:
        bound = instantiate(dict(config), _partial_=True, _convert_="all")
        inspect.signature(bound.func).bind_partial(*bound.args, **bound.keywords)
    except (InstantiationException, TypeError) as error:
        cause = str(error.__cause__ or error).splitlines()[0]
        raise InputError(f"Cannot use {config['_target_']}: {cause}") from error
    return bound


def accepts(target: Callable, argument: str) -> bool:
    return argument in inspect.signature(target).parameters


def source_digest(config: Mapping[str, Any]) -> str | None:
    """A hash of a user's own module, found without importing it. This package has its version instead."""
    module = str(config.get("_target_", "")).partition(".")[0]
    spec = PathFinder.find_spec(module) if module != "mdlbench" else None
    if spec is None:
        return None
    folders = spec.submodule_search_locations
    files = (
        sorted(path for folder in folders for path in Path(folder).rglob("*.py"))
        if folders
        else [Path(str(spec.origin))]
    )
    if any("site-packages" in path.parts for path in files[:1]):
        return None
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()[:12]
