"""Where a fit starts: k-means on the rows, then on each layer's means, up to the top."""

from functools import partial, reduce
from itertools import accumulate, pairwise

import numpy as np

from mdlbench.arrays import Array, kernels, matmul, namespace, ratio, shares, trees
from mdlbench.geometry.centroids import expectation_side
from mdlbench.geometry.gaussian import Normal
from mdlbench.geometry.observer import Rows, fill_empty
from mdlbench.geometry.tails import FIRST_DOF
from mdlbench.network.assignment import best_only, cheapest
from mdlbench.network.blocks import sweep
from mdlbench.network.iteration import LINKS, collect, in_use, settle
from mdlbench.network.kmeans import MOST_ROUNDS, kmeans
from mdlbench.network.problem import Block, Blocks, Layer, Plan, Settings, State

PROBED_COLUMNS, _PROBE_ROUNDS = 3, 4
_RIDGE = 1e-3


def repeated(tree: trees.Tree, fits: int, times: int) -> trees.Tree:
    """Each fit's arrays several times in a row. Those that all fits share stay shared."""
    return tree if times == 1 else trees.for_fits(tree, np.arange(fits).repeat(times))


def _flat(tree: trees.Tree) -> trees.Tree:
    return trees.apply(lambda leaf: leaf.reshape(-1, *leaf.shape[2:]), tree)


def lumpiness(points: Array, weights: Array) -> Array:
    """The share of each feature's variance that a quick split in three removes."""
    xp, points = namespace(points), points[:, :, None]
    weights, points = xp.where(xp.isnan(points), 0, weights[:, None, None]), xp.where(xp.isnan(points), 0, points)
    size = weights.sum(-1, keepdims=True)
    points = points - matmul(points, weights.mT) / size
    total = matmul(points * points, weights.mT)
    centres = xp.asarray([[-1], [0], [1]], dtype=points.dtype) * xp.sqrt(total / size)
    for _ in range(_PROBE_ROUNDS):
        links = best_only(-xp.abs(points - centres)) * weights
        mass = links.sum(-1, keepdims=True)
        centres = ratio(matmul(links, points.mT), mass, centres)
    share = (centres * centres * mass).sum((2, 3)) / total[..., 0, 0]
    # A column of two or three values splits perfectly, into cells that would collapse on it.
    return xp.where(share < 1 - 1e3 * xp.finfo(points.dtype).eps, share, 0)


def _whitened(points: Array, weights: Array) -> Array:
    """Gaps stay gaps, and count as the mean until then."""
    xp, gaps, weights = namespace(points), namespace(points).isnan(points), shares(weights)[:, None]
    offsets = xp.where(gaps, 0, points - matmul(xp.where(gaps, 0, points), weights.mT))
    covariance = matmul(offsets * weights, offsets.mT)
    ridge = (_RIDGE * covariance + xp.finfo(points.dtype).eps) * np.eye(points.shape[1], dtype=points.dtype)
    return xp.where(gaps, xp.nan, matmul(kernels(points).factor(covariance + ridge)[1], offsets))


def _starting_links(plan: Plan, rows: Rows, weights: Array, draws: Array, count: Array) -> Array:
    """`(fits, starts, cells, rows)` links: the restarts' k-means, then splits of the lumpiest single features."""
    xp, points, fits = namespace(draws), plan.observer.embed(rows.values), len(draws)
    points = _whitened(points, weights) if plan.starts_white else points

    def cluster(draws: Array, points: Array) -> Array:
        given = repeated((weights, count), fits, draws.shape[1])
        links = kmeans(_flat(draws), points, *given, rows.gaps is not None, 1 if plan.starts_roughly else MOST_ROUNDS)
        return links.reshape(fits, -1, *links.shape[1:])

    starts = [cluster(draws, repeated(points, fits, plan.restarts))]
    if plan.probes_columns and plan.widths[0] > 1:
        lumpiest = xp.argsort(-lumpiness(points, weights), axis=1, stable=True)[:, :PROBED_COLUMNS, None]
        probed = xp.take_along_axis(points, xp.broadcast_to(lumpiest, (fits, *lumpiest.shape[1:])), axis=1)
        starts.append(cluster(xp.repeat(draws[:, :1], probed.shape[1], axis=1), _flat(probed)[:, None]))
    return trees.join(starts, 1)


def _first_layer(plan: Plan, blocks: Blocks, links: Array, state: State) -> Layer:
    """Give the state's rough Gaussian cells the exact moments of their `(fits, cells, rows)` links."""
    xp, head, (mass, (cells, *others), *_) = namespace(links), plan.observer.parts[0], state.layers[0]
    if isinstance(cells, Normal):
        links, rough, blur = fill_empty(links), head.prepare(cells), state.blur[0]
        edges = pairwise(accumulate((block.weights.shape[-1] for block in blocks), initial=0))
        linked = tuple(block._replace(weights=links[..., a:b]) for block, (a, b) in zip(blocks, edges, strict=True))

        def sums(block: Block) -> Array:
            return head.observe(plan.observer.split(block.rows)[0], rough, mass, blur).collect(block.weights)

        cells = head.estimate(sweep(plan, linked, sums), links.sum(-1), rough, blur)
        if plan.starts_wide:
            whole = head.family.pool(cells, shares(mass)[:, None]).covariance
            cells = cells._replace(covariance=xp.broadcast_to(whole, cells.covariance.shape))
    parts = tuple(part.share(own, mass) for part, own in zip(plan.family.parts, (cells, *others), strict=True))
    dof = xp.full_like(mass, FIRST_DOF) if plan.tails else None
    return settle(plan, state.settings, 0, Layer(xp.sign(mass) if plan.starts_wide else mass, parts, dof=dof))


def _without_probes(plan: Plan, blocks: Blocks, state: State, starts: int) -> State:
    """Each fit's first restart gives way to the cheapest probe, if that is cheaper."""
    costs = sweep(plan, blocks, lambda block: collect(plan, block, state).cost).reshape(-1, starts)
    xp, restarts, rivals = namespace(costs), np.arange(plan.restarts), np.array([0, *range(plan.restarts, starts)])
    kept = xp.where(restarts == 0, xp.asarray(rivals)[cheapest(costs[:, rivals])][:, None], restarts)
    return trees.take(state, _flat(kept + starts * np.arange(len(costs))[:, None]))


def _with_parents(plan: Plan, state: State, draws: Array) -> State:
    depth, children, settings = len(state.layers), state.layers[-1].cells, state.settings
    means, used = plan.observer.locate(children).mT, in_use(plan, settings, depth - 1)
    links = kmeans(draws, means, used, settings.cells[:, depth])
    layer = Layer(links.sum(-1), expectation_side(plan.family, fill_empty(links), children).point)
    layer = settle(plan, settings, depth, LINKS[plan.link].prepare(plan, layer))
    return state._replace(layers=(*state.layers, layer))


def init(plan: Plan, blocks: Blocks, settings: Settings) -> State:
    """A state for each restart of each fit, from rows that stand for the table."""
    xp, draws, fits = namespace(settings.tol), settings.draws, len(settings.tol)
    (values, _), weights, _, given = trees.join([each._replace(rows=Rows(each.rows.values)) for each in blocks], -1)
    rows = Rows(values.copy(), blocks[-1].rows.gaps)  # in C order, which wide blocks are not
    if given is None:
        links = _starting_links(plan, rows, weights, draws[0], settings.cells[:, 0])
    else:
        links = xp.broadcast_to(given * weights[:, None, None], (fits, plan.restarts, *given.shape[2:]))
    # One blur for all starts keeps their costs comparable.
    cells, blur = plan.observer.begin(rows, links, settings.blur, soften=plan.softens_start)
    starts, links = links.shape[1], _flat(links)
    blocks, zero = repeated(blocks, fits, starts), xp.zeros(len(links), dtype=int)
    cost, history = (xp.full((len(links), *shape), xp.inf, dtype=plan.dtype) for shape in ((), (plan.history,)))
    shared = trees.take((settings._replace(draws=()), blur), np.arange(fits).repeat(starts))
    state = State(*shared, (Layer(links.sum(-1), _flat(cells)),), cost, zero, zero > 0, history)
    state = state._replace(layers=(_first_layer(plan, blocks, links, state),))
    if starts > plan.restarts:
        state = _without_probes(plan, blocks, state, starts)
    if state.settings.blur_shares is not None:
        state = state._replace(blur=plan.observer.lessened(state.blur, state.settings.blur_shares))
    return reduce(partial(_with_parents, plan), map(_flat, draws[1:]), state)
