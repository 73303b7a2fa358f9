"""The models, datasets and measures that configs name in `_target_`."""

import hashlib
import inspect
import re
import shutil
import subprocess
from collections.abc import Callable, Mapping
from difflib import get_close_matches
from functools import cache, partial
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from hydra.errors import InstantiationException
from hydra.utils import instantiate

from mdlbench.datasets.signatures import written_arguments
from mdlbench.errors import InputError

COLUMN_OPTIONS = ("family", "complete_rows", "find_ordinals")  # of any dataset, and not for its target
_BASELINES = "mdlbench.baselines"
_ENGINE = ("arrays", "families", "geometry", "data", "model", "engine", "search", "estimators")
_ADAPTERS = ("adapters",)
_USES = {
    _ENGINE: re.compile(rb"mdlbench(?!\.(adapters|baselines|errors|inference))"),
    _ADAPTERS: re.compile(rb"mdlbench\.adapters|NumPyroDensity"),
}
_IMPORT = re.compile(rb"^\s*(?:from|import) .*", re.MULTILINE)

Parameters = Mapping[str, inspect.Parameter]


def _takes_any_keyword(parameters: Parameters) -> bool:
    return any(own.kind is own.VAR_KEYWORD for own in parameters.values())


def _named(parameters: Parameters) -> Parameters:
    """Without `*args` and `**kwargs`."""
    return {name: own for name, own in parameters.items() if own.kind not in (own.VAR_POSITIONAL, own.VAR_KEYWORD)}


def _check_keywords(bound: partial, name: str) -> None:
    parameters = inspect.signature(bound.func).parameters
    if not _takes_any_keyword(parameters):
        for key in (key for key in bound.keywords if key not in parameters):
            near = "".join(f" Did you mean {own}?" for own in get_close_matches(key, parameters, 1))
            raise InputError(f"{name} has no argument {key!r}.{near} It takes: {', '.join(parameters) or 'none'}.")


def build(config: Mapping[str, Any]) -> partial:
    """The target with its arguments bound. Calling it is cheap, unlike asking Hydra in every repeat."""
    if "_target_" not in config:
        raise InputError(
            "The YAML file of a model, a dataset or a measure needs a _target_, such as my_module.MyClass."
        )
    try:
        bound = instantiate(dict(config), _partial_=True, _convert_="all")
        _check_keywords(bound, config["_target_"])
        inspect.signature(bound.func).bind_partial(*bound.args, **bound.keywords)
    except (InstantiationException, TypeError) as error:
        cause = str(error.__cause__ or error).splitlines()[0]
        raise InputError(f"Cannot use {config['_target_']}: {cause}") from error
    return bound


def accepts(target: Callable, argument: str) -> bool:
    return argument in inspect.signature(target).parameters


def _parameters(config: Mapping[str, Any]) -> Parameters:
    return inspect.signature(build({key: config[key] for key in config.keys() & {"_target_"}})).parameters


def takes(config: Mapping[str, Any], argument: str) -> bool:
    """Whether a config's target could be given this keyword."""
    parameters = _parameters(config)
    return argument in parameters or _takes_any_keyword(parameters)


def arguments_of(config: Mapping[str, Any]) -> list[str]:
    """The keywords that a config's target names."""
    return written_arguments(str(config.get("_target_"))) or list(_named(_parameters(config)))


def lacking_arguments(target: Callable, *given: str) -> list[str]:
    """Those that have no value yet, and no default."""
    named = _named(inspect.signature(target).parameters)
    return [name for name, own in named.items() if own.default is own.empty and name not in given]


@cache
def installed(need: str) -> bool:
    """Whether a Python module is, or an R package that is written as `R:name`."""
    if not (package := re.fullmatch(r"R:([\w.]+)", need)):
        return find_spec(need.partition(".")[0]) is not None
    command = ["Rscript", "-e", f"library({package[1]})"]
    return bool(shutil.which("Rscript")) and subprocess.run(command, capture_output=True).returncode == 0


def _with_helpers(path: Path, found: dict[Path, bytes]) -> dict[Path, bytes]:
    """Add a module's text, and that of each module beside it that one of its import statements names."""
    found[path] = path.read_bytes()
    for statement in _IMPORT.findall(found[path]):
        for word in re.findall(r"\w+", statement.decode(errors="replace")):
            if (helper := path.with_name(f"{word}.py")) not in found and helper.is_file():
                _with_helpers(helper, found)
    return found


def _digest(code: bytes) -> str:
    return hashlib.sha256(code).hexdigest()[:12]


@cache
def _engine_digest(rooms: tuple[str, ...] = _ENGINE) -> str:
    package = Path(__file__).parent.parent
    return _digest(b"".join(path.read_bytes() for room in rooms for path in sorted((package / room).rglob("*.py"))))


def _module_digest(name: str) -> str | None:
    """Of the code behind a dotted name."""
    if name.startswith(f"{_BASELINES}."):
        spec = PathFinder.find_spec(name.split(".")[2], import_module(_BASELINES).__path__)
    elif name.startswith("mdlbench.bench."):  # a measure
        return _digest(Path(__file__).parents[1].joinpath(*name.split(".")[1:-1]).with_suffix(".py").read_bytes())
    elif name.startswith("mdlbench.inference."):
        return _engine_digest(("inference",))
    elif name.startswith("mdlbench."):
        return _engine_digest(_ADAPTERS) if name.endswith(".NumPyroDensity") else _engine_digest()
    else:
        spec = PathFinder.find_spec(re.split("[.:]", name)[0])
        if spec and "site-packages" in Path(str(spec.origin)).parts:
            return None
    if spec is None:
        return None
    if folders := list(spec.submodule_search_locations or ()):
        texts = {path: path.read_bytes() for folder in folders for path in Path(folder).rglob("*.py")}
    else:
        texts = _with_helpers(Path(str(spec.origin)), {})
    code = b"".join(texts[path] for path in sorted(texts))
    imports = b"".join(_IMPORT.findall(code))
    code += b"".join(_engine_digest(rooms).encode() for rooms, used in _USES.items() if used.search(imports))
    return _digest(code)


def source_digest(config: Mapping[str, Any]) -> str | None:
    """A hash of a model's code, found without importing it. Libraries have versions instead."""
    own = _module_digest(target := str(config.get("_target_", "")))
    others = []
    if target.endswith(".NumPyroDensity"):
        others += [_module_digest(str(config.get(key))) for key in ("model", "guide", "start")]
    if config.get("warp") and own != _engine_digest():  # the wrapper's code
        others += [_engine_digest(_ADAPTERS), _engine_digest()]
    return _digest(repr([own, *others]).encode()) if others else own
