"""The file reader's options, spelled for messages so that they can be pasted into a command."""

import re
import shlex


def option(name: str, value: str | int | list[str]) -> str:
    """Return the override `dataset.<name>=<value>`, quoted for Hydra and then for the shell."""
    spelled = f"[{','.join(map(_for_hydra, value))}]" if isinstance(value, list) else _for_hydra(value)
    override = f"dataset.{name}={spelled}"
    if re.search(r'["$`\\!]', override):
        return shlex.quote(override)
    return f'"{override}"' if re.search(r"['\[]", override) else override


def _for_hydra(value: str | int) -> str:
    if isinstance(value, int):
        return str(value)
    if re.fullmatch(r"(?!(true|false|null|inf|nan)$)[a-z_][\w-]*", value, re.ASCII | re.IGNORECASE):
        return value
    return "'" + value.replace("'", "\\'") + "'"
