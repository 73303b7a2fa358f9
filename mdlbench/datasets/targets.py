"""The models and datasets that configs name in `_target_`."""

import hashlib
import inspect
import re
from collections.abc import Callable, Mapping
from functools import partial
from importlib import import_module
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from hydra.errors import InstantiationException
from hydra.utils import instantiate

from mdlbench.errors import InputError

_BASELINES = "mdlbench.baselines"
_IMPORT = re.compile(rb"^\s*(?:from|import) .*", re.MULTILINE)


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


def _with_helpers(path: Path, found: dict[Path, bytes]) -> dict[Path, bytes]:
    """Add a module's text, and that of each module beside it that one of its import statements names."""
    found[path] = path.read_bytes()
    for statement in _IMPORT.findall(found[path]):
        for word in re.findall(r"\w+", statement.decode(errors="replace")):
            if (helper := path.with_name(f"{word}.py")) not in found and helper.is_file():
                _with_helpers(helper, found)
    return found


def source_digest(config: Mapping[str, Any]) -> str | None:
    """A hash of a baseline's or a user's code, found without importing it. Libraries have versions instead."""
    target = str(config.get("_target_", ""))
    if target.startswith(f"{_BASELINES}."):
        spec = PathFinder.find_spec(target.split(".")[2], import_module(_BASELINES).__path__)
    else:
        spec = None if target.startswith("mdlbench.") else PathFinder.find_spec(target.partition(".")[0])
        if spec and "site-packages" in Path(str(spec.origin)).parts:
            return None
    if spec is None:
        return None
    if folders := list(spec.submodule_search_locations or ()):
        texts = {path: path.read_bytes() for folder in folders for path in Path(folder).rglob("*.py")}
    else:
        texts = _with_helpers(Path(str(spec.origin)), {})
    return hashlib.sha256(b"".join(texts[path] for path in sorted(texts))).hexdigest()[:12]
