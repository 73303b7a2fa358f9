"""What `n_init="auto"` means: as many restarts as a table's size allows, of several kinds, and more near the best."""

from collections.abc import Callable
from dataclasses import replace
from itertools import chain, cycle, islice
from typing import cast

import numpy as np
from scipy.stats import median_abs_deviation

from mdlbench.arrays.protocol import Backend
from mdlbench.data.data import Data
from mdlbench.engine.converge import converge
from mdlbench.engine.partitions import Partitions
from mdlbench.engine.plan import Plan, Settings
from mdlbench.families.gaussian.start import AUTO_BLUR_SHARE
from mdlbench.model.model import SAME_OPTIMUM, Model

_FEWEST_RESTARTS = 4  # a table that is too large for so many keeps its one
_MOST_RESTARTS = 64
_MOST_FINALISTS = 4
# Work is counted in multiplications.
_WORK_AN_ITERATION = 2**25  # of all restarts together
_WORK_A_RESPONSIBILITY = 40
_WORK_AN_INCOMPLETE_ROW = 8  # for each entry of a full covariance
_WORK_AN_INVERSE = 20  # times the cube of its size

_FIRST_KINDS = ("plain", "white", "lumpy", "damped", "ward", "standard", "lumpy", "lumpy")
_FURTHER_KINDS = ("white", "stretched", "damped", "stretched", "plain", "stretched")
_SURE_SHARE = 1 / 4  # of the restarts must end at the best optimum, or more are made near it
_RARE = 3  # restarts
_SWAMPED = 10  # a variance below so many times the blur is changed by it

Fit = Callable[[np.ndarray], Model]  # from `(restarts, cells, rows)` memberships


def _affordable_restarts(plan: Plan, rows: int, incomplete_rows: int) -> int:
    coupled = plan.family.coupled
    work = rows * (plan.family.dimension + _WORK_A_RESPONSIBILITY)
    work += (_WORK_AN_INCOMPLETE_ROW * incomplete_rows + _WORK_AN_INVERSE * coupled) * coupled**2
    return min(_WORK_AN_ITERATION // (plan.widths[0] * work), _MOST_RESTARTS)


def with_varied_restarts(plan: Plan, data: Data, fades_blur: bool) -> Plan:
    """Return the plan for `fit_from_varied_starts`, or the same plan if the table is too large."""
    if plan.widths[0] == 1 or _affordable_restarts(plan, data.rows, 0) < _FEWEST_RESTARTS:
        return plan
    restarts = _affordable_restarts(plan, data.rows, int(np.isnan(data.numbers).any(2).sum()))
    if restarts < _FEWEST_RESTARTS:
        return plan
    start = replace(plan.start, count=restarts, probes_columns=False)
    return replace(
        plan, start=start, finalists=min(restarts // _FEWEST_RESTARTS, _MOST_FINALISTS), fades_blur=fades_blur
    )


def fit_from_varied_starts(plan: Plan, data: Data, settings: Settings, backend: Backend) -> Model:
    """One fit. If few restarts agree on the best optimum, a second round starts from small changes to it."""
    partitions = Partitions(data, np.random.default_rng(settings.seed[0]))
    kinds = list(islice(chain(_FIRST_KINDS, cycle(_FURTHER_KINDS)), plan.restarts))
    members = partitions.of_kinds(kinds, [plan.widths[0]] * len(kinds))
    if data.schema.continuous:
        # k-means would split a very wide group rather than part two tight ones.
        by_ranks = partitions.by_ranks(plan.widths[0])
        if variance := _swamped_variance(partitions.plain[: data.schema.continuous], by_ranks):
            members[-1] = by_ranks
            settings = settings._replace(blur=np.nan_to_num(settings.blur, nan=AUTO_BLUR_SHARE * variance))

    def fit_from(members: np.ndarray) -> Model:
        return converge(plan, data, settings, backend, members[None])

    first = fit_from(members)
    outcome = first.outcome
    if not (outcome.sound[0] and outcome.converged[0]) or outcome.recurrences >= _SURE_SHARE * plan.restarts:
        return first
    (costs,) = cast(np.ndarray, outcome.start_costs)
    # Among many restarts, one may collapse a cell onto rows that share a rounded value, and win by it.
    is_fluke = outcome.collapsed.any() and outcome.recurrences <= _RARE
    if is_fluke and (common := _common_optimum(fit_from, members, costs)):
        return common
    second = fit_from(partitions.near(first.mixture.responsibilities(data.numbers)[0], plan.restarts))
    if not (second.outcome.sound[0] and _final_cost(second) < _final_cost(first) - SAME_OPTIMUM):
        return first
    # These restarts were not independent, so only their winner counts among all.
    return second.with_outcome(start_costs=np.append(costs, _final_cost(second))[None])


def _final_cost(model: Model) -> float:
    return model.outcome.history[0, model.outcome.iterations[0] - 1]


def _common_optimum(fit_from: Fit, members: np.ndarray, costs: np.ndarray) -> Model | None:
    """The best optimum that many restarts share, if there is one and none of its cells is collapsed."""
    alike = (costs >= costs[:, None]) & (costs <= costs[:, None] + SAME_OPTIMUM)
    is_common = alike.mean(1) >= _SURE_SHARE
    if not is_common.any():
        return None
    lowest = np.where(is_common, costs, np.inf).argmin()
    model = fit_from(members[np.resize(np.flatnonzero(alike[lowest]), len(costs))])
    if model.outcome.collapsed.any() or not model.outcome.sound[0]:
        return None
    return model.with_outcome(start_costs=np.where(costs < costs[lowest], np.nan, costs)[None])


def _swamped_variance(points: np.ndarray, members: np.ndarray) -> float | None:
    """The variance of the tightest group, if another is so wide that the "auto" blur would hide it.

    `points` are the `(columns, rows)` Gaussian columns, and `members` the `(groups, rows)` memberships.
    """
    columns, rows = points.shape
    groups = [points[:, is_member] for is_member in members if is_member.any()]
    blur = AUTO_BLUR_SHARE * sum(group.shape[1] * group.var(1) for group in groups) / rows
    large = [group for group in groups if group.shape[1] > 2 * columns]
    # A robust variance is 0 for tied values, which are what the blur is for.
    variances = np.reshape([median_abs_deviation(group, 1, scale="normal") ** 2 for group in large], (-1, columns))
    swamped = variances[(variances > 0) & (variances < _SWAMPED * blur)]
    return swamped.min() if len(swamped) else None
