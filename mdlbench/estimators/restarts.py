"""What `n_init="auto"` means: as many starts as a table's size allows, of several kinds, and more near the best."""

from collections.abc import Callable
from dataclasses import replace
from itertools import chain, cycle, islice
from typing import cast

import numpy as np

from mdlbench.network.blocks import Tables
from mdlbench.network.fitted import SAME_OPTIMUM, FittedNetwork
from mdlbench.network.problem import Plan
from mdlbench.network.varied_starts import Starts

_FEWEST, _MOST, _FINALISTS = 4, 64, 4
# An iteration of all starts may take this many multiplications. Setting one link costs as much as this many.
# A row with a gap costs so many for each entry of a full covariance.
_WORK, _WORK_A_LINK, _WORK_A_GAP = 2**25, 40, 8
_FIRST_KINDS = ("plain", "white", "lumpy", "damped", "ward", "standard", "lumpy", "lumpy")
_FURTHER_KINDS = ("white", "stretched", "damped", "stretched", "plain", "stretched")
_SURE = 1 / 4  # the share of starts that must end at the best optimum, or more are made near it
_RARE = 3  # starts

Fit = Callable[[np.ndarray], FittedNetwork]  # from `(1, restarts, cells, rows)` links


def thorough(plan: Plan, rows: int, gappy_rows: int, fades_blur: bool) -> Plan:
    """The plan for an ordinary table. One that is too large for a few starts keeps its one."""
    cells, width = plan.widths[0], plan.observer.coupled
    work = rows * (plan.family.dimension + _WORK_A_LINK) + (_WORK_A_GAP * gappy_rows + 20 * width) * width**2
    starts = min(_WORK // (cells * work), _MOST)
    if starts < _FEWEST or cells == 1:
        return plan
    finalists = min(starts // _FEWEST, _FINALISTS)
    return replace(plan, restarts=starts, finalists=finalists, fades_blur=fades_blur, probes_columns=False)


def _common_optimum(fit: Fit, links: np.ndarray, costs: np.ndarray) -> FittedNetwork | None:
    """The best optimum that many starts share, if there is one and none of its cells is collapsed."""
    alike = (costs >= costs[:, None]) & (costs <= costs[:, None] + SAME_OPTIMUM)
    if not (common := alike.mean(1) >= _SURE).any():
        return None
    lowest = np.where(common, costs, np.inf).argmin()
    network = fit(links[:, np.resize(np.flatnonzero(alike[lowest]), len(costs))])
    if network.collapsed.any() or not network.sound[0]:
        return None
    return network._replace(start_costs=np.where(costs < costs[lowest], np.nan, costs)[None])


def from_varied_starts(fit: Fit, plan: Plan, tables: Tables, seed: int) -> FittedNetwork:
    starts = Starts(plan.observer, tables, np.random.default_rng(seed))
    kinds = list(islice(chain(_FIRST_KINDS, cycle(_FURTHER_KINDS)), plan.restarts))
    first = fit(links := starts.links(kinds, [plan.widths[0]] * len(kinds))[None])
    if not (first.sound[0] and first.converged[0]) or first.recurrences >= _SURE * plan.restarts:
        return first
    costs = cast(np.ndarray, first.start_costs)[0]
    # Among many starts, one may collapse a cell onto rows that share a rounded value, as on iris, and win by it.
    if first.collapsed.any() and first.recurrences <= _RARE and (common := _common_optimum(fit, links, costs)):
        return common
    second = fit(starts.near(first.density.ask("posterior", tables.numbers)[0], plan.restarts)[None])
    old, new = (each.history[0, each.iterations[0] - 1] for each in (first, second))
    if not (second.sound[0] and new < old - SAME_OPTIMUM):
        return first
    # These starts were not independent, so only their winner counts among all.
    return second._replace(start_costs=np.append(costs, new)[None])
