"""What `n_init="auto"` means: as many starts as a table's size allows, of several kinds."""

from dataclasses import replace
from itertools import chain, cycle, islice

import numpy as np

from mdlbench.network.blocks import Tables
from mdlbench.network.problem import Plan
from mdlbench.network.varied_starts import Starts

_FEWEST, _MOST, _FINALISTS = 4, 64, 4
# An iteration of all starts may take this many multiplications. Setting one link costs as much as this many.
_WORK, _WORK_A_LINK = 2**25, 40
_FIRST_KINDS = ("plain", "white", "lumpy", "damped", "ward", "standard", "lumpy", "lumpy")
_FURTHER_KINDS = ("white", "stretched", "damped", "stretched", "plain", "stretched")


def thorough(plan: Plan, rows: int, fades_blur: bool) -> Plan:
    """The plan for an ordinary table. One that is too large for a few starts keeps its one."""
    cells, width = plan.widths[0], plan.observer.coupled
    starts = min(_WORK // (cells * (rows * (plan.family.dimension + _WORK_A_LINK) + 20 * width**3)), _MOST)
    if starts < _FEWEST or cells == 1:
        return plan
    finalists = min(starts // _FEWEST, _FINALISTS)
    return replace(plan, restarts=starts, finalists=finalists, fades_blur=fades_blur, probes_columns=False)


def varied_links(plan: Plan, tables: Tables, seed: int) -> np.ndarray:
    kinds = list(islice(chain(_FIRST_KINDS, cycle(_FURTHER_KINDS)), plan.restarts))
    return Starts(plan.observer, tables, np.random.default_rng(seed)).links(kinds, [plan.widths[0]] * len(kinds))[None]
