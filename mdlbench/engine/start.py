"""Where a fit starts: k-means on the rows gives layer 1, and the link adds the layers above it.

A *start* is one of a fit's restarts, or a probe of one column that competes for the place of its first restart.
"""

from itertools import accumulate, pairwise

import numpy as np

from mdlbench.arrays import Array, kernels, matmul, namespace, shares, trees
from mdlbench.data.blocks import Block, Blocks
from mdlbench.engine.assigning import settle
from mdlbench.engine.iteration import collect
from mdlbench.engine.kmeans import MOST_ROUNDS, kmeans, lumpiness
from mdlbench.engine.links import LINKS
from mdlbench.engine.plan import Plan, Settings
from mdlbench.engine.state import State, repeat_fits, sum_over_rows
from mdlbench.families.base.family import Blur, Sums
from mdlbench.families.base.geometry import Cells
from mdlbench.families.base.rows import Rows, fill_empty
from mdlbench.geometry.assignment import cheapest
from mdlbench.model.model import Layer

PROBED_COLUMNS = 3  # the lumpiest are tried alone, so that columns of pure noise cannot decide the start
_WHITENING_RIDGE = 1e-3


def init(plan: Plan, blocks: Blocks, settings: Settings) -> State:
    """Make a state for each restart of each fit, along one axis, from rows that stand for the table."""
    xp = namespace(settings.tol)
    fits = len(settings.tol)
    rows, weights, given = _as_one_block(blocks)
    if given is None:
        responsibilities = _partitions(plan, rows, weights, settings.draws[0], settings.cells[:, 0])
    else:
        responsibilities = xp.broadcast_to(given * weights[:, None, None], (fits, plan.restarts, *given.shape[2:]))
    # One blur for all of a fit's starts keeps their costs comparable.
    cells, blur = plan.family.start(rows, responsibilities, settings.blur, soften=plan.softens_start)

    starts = responsibilities.shape[1]
    blocks = repeat_fits(blocks, fits, starts)
    each_settings, blur = trees.take((settings._replace(draws=()), blur), np.arange(fits).repeat(starts))
    first = _first_layer(plan, blocks, _flat(responsibilities), _flat(cells), blur)
    state = State(
        settings=each_settings,
        blur=blur,
        layers=(settle(plan, each_settings, 0, first),),
        cost=xp.full(fits * starts, xp.inf, dtype=plan.dtype),
        iterations=xp.zeros(fits * starts, dtype=int),
        converged=xp.zeros(fits * starts, dtype=bool),
        history=xp.full((fits * starts, plan.history), xp.inf, dtype=plan.dtype),
    )
    if starts > plan.restarts:
        state = _without_probes(plan, blocks, state, starts)
    if state.settings.blur_multipliers is not None:
        state = state._replace(blur=plan.family.scale_blur(state.blur, state.settings.blur_multipliers))
    mass = state.layers[0].weights * repeat_fits(weights.sum(-1, keepdims=True), fits, plan.restarts)
    return LINKS[plan.link].start(plan, state, mass, _flat(settings.draws[1:]))


def _flat(tree: trees.Tree) -> trees.Tree:
    """Merge the leading axes of fits and of starts."""
    return trees.apply(lambda leaf: leaf.reshape(-1, *leaf.shape[2:]), tree)


def _as_one_block(blocks: Blocks) -> tuple[Rows, Array, Array | None]:
    """All rows, their weights, and any given responsibilities. `Rows.missing` then only says whether any value is."""
    parts = [(block.rows.values, block.weights, block.responsibilities) for block in blocks]
    values, weights, given = trees.join(parts, -1)
    values = values.copy()  # in C order, as wide blocks are not
    return Rows(values, blocks[-1].rows.missing), weights, given


def _whitened(points: Array, weights: Array) -> Array:
    """A missing value counts as the mean, and is missing again afterwards."""
    xp = namespace(points)
    missing = xp.isnan(points)
    weights = shares(weights)[:, None]
    offsets = xp.where(missing, 0, points - matmul(xp.where(missing, 0, points), weights.mT))
    covariance = matmul(offsets * weights, offsets.mT)
    ridge = (_WHITENING_RIDGE * covariance + xp.finfo(points.dtype).eps) * np.eye(points.shape[1], dtype=points.dtype)
    _, whitener = kernels(points).factor(covariance + ridge)
    return xp.where(missing, xp.nan, matmul(whitener, offsets))


def _partitions(plan: Plan, rows: Rows, weights: Array, draws: Array, count: Array) -> Array:
    """`(fits, starts, cells, rows)` weighted memberships: k-means for each restart, then on lumpy features."""
    xp, fits = namespace(draws), len(draws)
    points = plan.family.embed(rows.values)
    if plan.start.whitens:
        points = _whitened(points, weights)

    def cluster(draws: Array, points: Array) -> Array:
        each_weights, each_count = repeat_fits((weights, count), fits, draws.shape[1])
        rounds = 1 if plan.start.rough else MOST_ROUNDS
        members = kmeans(_flat(draws), points, each_weights, each_count, rows.missing is not None, rounds)
        return members.reshape(fits, -1, *members.shape[1:])

    partitions = [cluster(draws, repeat_fits(points, fits, plan.restarts))]
    if plan.start.probes_columns and plan.widths[0] > 1:
        lumpiest = xp.argsort(-lumpiness(points, weights), axis=1, stable=True)[:, :PROBED_COLUMNS, None]
        probed = xp.take_along_axis(points, xp.broadcast_to(lumpiest, (fits, *lumpiest.shape[1:])), axis=1)
        partitions.append(cluster(xp.repeat(draws[:, :1], probed.shape[1], axis=1), _flat(probed)[:, None]))
    return trees.join(partitions, 1)


def _after_m_step(plan: Plan, blocks: Blocks, part: int, responsibilities: Array, cells: Cells, blur: Blur) -> Cells:
    """Fit one part's rough cells to `(fits, cells, rows)` responsibilities."""
    family = plan.family.parts[part]
    mass = responsibilities.sum(-1)
    responsibilities = fill_empty(responsibilities)
    cells = family.prepare_for_rows(cells)
    # The responsibilities ride in the place of the weights, so that they are cut into pieces with their rows.
    edges = pairwise(accumulate((block.weights.shape[-1] for block in blocks), initial=0))
    blocks = tuple(
        block._replace(weights=responsibilities[..., first:end])
        for block, (first, end) in zip(blocks, edges, strict=True)
    )

    def sums_of(block: Block) -> Sums:
        return family.e_step(plan.family.split(block.rows)[part], cells, mass, blur).collect(block.weights)

    return family.m_step(sum_over_rows(plan, blocks, sums_of), responsibilities.sum(-1), cells, blur)


def _first_layer(plan: Plan, blocks: Blocks, responsibilities: Array, cells: Cells, blur: Blur) -> Layer:
    """Its weights are its masses."""
    mass = responsibilities.sum(-1)
    cells = tuple(
        _after_m_step(plan, blocks, part, responsibilities, cells[part], blur[part])
        if family.has_rough_start
        else cells[part]
        for part, family in enumerate(plan.family.parts)
    )
    if plan.start.pools_covariances:
        cells = plan.family.widen_start(cells, mass)
    cells = plan.family.share(cells, mass)
    if plan.tails:
        cells = plan.family.start_tails(cells, mass)
    return Layer(namespace(mass).sign(mass) if plan.start.pools_covariances else mass, cells)


def _without_probes(plan: Plan, blocks: Blocks, state: State, starts: int) -> State:
    """Each fit's first restart gives way to its cheapest probe, if that is cheaper."""
    costs = sum_over_rows(plan, blocks, lambda block: collect(plan, block, state).cost).reshape(-1, starts)
    xp = namespace(costs)
    rivals = np.array([0, *range(plan.restarts, starts)])
    winner = xp.asarray(rivals)[cheapest(costs[:, rivals])]
    restarts = np.arange(plan.restarts)
    kept = xp.where(restarts == 0, winner[:, None], restarts)
    return trees.take(state, _flat(kept + starts * np.arange(len(costs))[:, None]))
