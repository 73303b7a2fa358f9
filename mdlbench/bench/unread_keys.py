"""Hydra takes any key with a plus, and any key of a file. One that nothing reads is a slip, and is refused."""

import re
from collections.abc import Iterator
from difflib import get_close_matches

from omegaconf import DictConfig, OmegaConf

from mdlbench.bench.configs import READ_BY_US, built_in, flattened, is_argument, searched, unknown_key
from mdlbench.datasets.targets import takes
from mdlbench.errors import InputError


def is_read(name: str, config: DictConfig) -> bool:
    """Whether an added key is Hydra's, ours, a target's argument, or in an interpolation."""
    group, argument, *_ = *name.split("."), ""
    if name in config.hydra.runtime.choices or group.startswith("hydra"):
        return name != "measure"
    if name in built_in("", "config") | flattened(built_in("", "config")) or argument in READ_BY_US.get(group, ()):
        return True
    whole = rf"{re.escape(name)}\b" + ("" if group in READ_BY_US else rf"|{re.escape(group)}}}")
    if re.search(rf"[{{:]({whole})", OmegaConf.to_yaml(config)):
        return True
    try:
        return group in READ_BY_US and group in config and takes(config[group], argument)
    except InputError:  # the job will say what is wrong with its target
        return True


def _foreign_keys(config: DictConfig) -> Iterator[tuple[str, list[str]]]:
    """Yield each key that the built-in primary config lacks, with the keys that it has in that place."""
    ours = built_in("", "config")
    groups = {name.split("/")[0] for name in config.hydra.runtime.choices}
    yield from ((str(key), list(ours)) for key in config if key not in ours and key not in groups)
    for parent, known in ours.items():
        if isinstance(known, dict) and parent != "hydra":
            yield from ((f"{parent}.{key}", list(known)) for key in config[parent] if key not in known)


def _is_interpolated(key: str, config: DictConfig) -> bool:
    """Whether a `${…}` names the key: on the command line, or in any of the user's files, even an unused one."""
    files = folder.rglob("*.yaml") if (folder := searched()[0]) else ()
    texts = [*config.hydra.overrides.task, *(path.read_text(encoding="utf-8", errors="replace") for path in files)]
    return any(re.search(rf"\$\{{([\w.]+:)?\.*{re.escape(key)}\b", text) for text in texts)


def check_unread_keys(config: DictConfig) -> None:
    """Refuse a key that an experiment's file or a primary config sets, and that nothing reads.

    The command line's keys are checked by `is_read` instead, for each model of the sweep.
    """
    typed = {re.split("[.=]", word.lstrip("+"))[0] for word in config.hydra.overrides.task if word[0] == "+"}
    for key, known in _foreign_keys(config):
        if key.split(".")[0] in typed and not is_argument(key):
            continue
        if is_argument(key):
            group, _, argument = key.partition(".")
            (nearest,) = get_close_matches(argument, list(map(str, config[group])), 1) or [argument]
            raise InputError(f"Nothing reads the key {key!r} of a config file. Write `{group}: {{{nearest}: …}}`.")
        if not _is_interpolated(key, config):
            raise unknown_key(key, known, ", which a config file sets")
