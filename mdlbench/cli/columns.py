"""Telling the user what became of each column of their table."""

import textwrap
from collections.abc import Mapping

from mdlbench.datasets.sample import Sample
from mdlbench.datasets.splits import PART_NAMES
from mdlbench.families import GAUSSIAN, ORDINAL

_NAMES_SHOWN = 40


def _print_groups(heading: str, group_of: Mapping[str, str]) -> None:
    for group in dict.fromkeys(group_of.values()):
        names = [str(name) for name, own in group_of.items() if own == group]
        more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
        line = f"{heading.format(group)}: {', '.join(names[:_NAMES_SHOWN])}{more}"
        print(textwrap.fill(line, 110, subsequent_indent="    "))


def print_uses(families: Mapping[str, str], left_out: Mapping[str, str]) -> None:
    _print_groups("Used as {}", families)
    _print_groups("Left out ({})", left_out)


def print_columns(sample: Sample, rows: int | None = None) -> None:
    """`rows` counts the whole table, if the sample is a part of it."""
    parts = (f"{len(sample.roles.rows_of(part)):,} for {name}" for part, name in PART_NAMES.items())
    print(f"Read {rows or len(sample.values):,} rows{'' if sample.parts is None else ': ' + ', '.join(parts)}.")
    print_uses(sample.families or dict.fromkeys(sample.names, GAUSSIAN), sample.left_out)
    _print_groups("Kept out of the fit, as {}", dict.fromkeys(sample.outcomes, "outcomes"))
    if names := sample.ordinal_looking:
        _print_groups("These look {}", dict.fromkeys(names, ORDINAL))
        print(f"    To model one so, add 'dataset.family={{{names[0]}:ordinal}}'; or all, dataset.family=ordinal.")
