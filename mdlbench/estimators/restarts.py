"""What `n_init="auto"` means: as many starts as a table's size allows, of several kinds, and more near the best."""

from collections.abc import Callable
from dataclasses import replace
from itertools import chain, cycle, islice
from typing import cast

import numpy as np
from scipy.stats import median_abs_deviation

from mdlbench.geometry.gaussian_rows import AUTO_BLUR_SHARE
from mdlbench.network.blocks import Tables
from mdlbench.network.fitted import SAME_OPTIMUM, FittedNetwork
from mdlbench.network.problem import Plan, Settings
from mdlbench.network.varied_starts import Starts

_FEWEST, _MOST, _FINALISTS = 4, 64, 4
# An iteration of all starts may take this many multiplications. Setting one link costs as much as this many.
# A row with a gap costs so many for each entry of a full covariance.
_WORK, _WORK_A_LINK, _WORK_A_GAP = 2**25, 40, 8
_FIRST_KINDS = ("plain", "white", "lumpy", "damped", "ward", "standard", "lumpy", "lumpy")
_FURTHER_KINDS = ("white", "stretched", "damped", "stretched", "plain", "stretched")
_SURE = 1 / 4  # the share of starts that must end at the best optimum, or more are made near it
_RARE = 3  # starts
_SWAMPED = 10  # a variance below so many times the blur is changed by it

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


def _swamped_variance(points: np.ndarray, groups: np.ndarray) -> float | None:
    """That of the tightest group, if another is so wide that the blur, a share of their pooled variance, would hide it.

    `points` are the `(columns, rows)` measurements, and `groups` the `(groups, rows)` members.
    """
    members = [points[:, own] for own in groups if own.any()]
    blur = AUTO_BLUR_SHARE * sum(own.shape[1] * own.var(1) for own in members) / points.shape[1]
    large = [own for own in members if own.shape[1] > 2 * len(points)]
    # A robust variance is 0 for tied values, which are what the blur is for.
    variances = np.reshape([median_abs_deviation(own, 1, scale="normal") ** 2 for own in large], (-1, len(points)))
    swamped = variances[(variances > 0) & (variances < _SWAMPED * blur)]
    return swamped.min() if len(swamped) else None


def from_varied_starts(
    fit_with: Callable[..., FittedNetwork], plan: Plan, tables: Tables, settings: Settings, measured: int
) -> FittedNetwork:
    """`fit_with` takes the keywords `settings` and `links`. The first `measured` columns are Gaussian."""
    starts = Starts(plan.observer, tables, np.random.default_rng(settings.seed[0]))
    kinds = list(islice(chain(_FIRST_KINDS, cycle(_FURTHER_KINDS)), plan.restarts))
    links = starts.links(kinds, [plan.widths[0]] * len(kinds))[None]
    if measured:
        # k-means would split a very wide group rather than part two tight ones.
        ranked = starts.by_ranks(plan.widths[0])
        if variance := _swamped_variance(starts.spaces["plain"][:measured], ranked):
            links[0, -1] = ranked
            settings = settings._replace(blur=np.nan_to_num(settings.blur, nan=AUTO_BLUR_SHARE * variance))

    def fit(links: np.ndarray) -> FittedNetwork:
        return fit_with(settings=settings, links=links)

    first = fit(links)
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
