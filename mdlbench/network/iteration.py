"""One iteration of every network: `collect` from each block of rows, `merge`, and `update` the layers."""

from itertools import pairwise

from mdlbench.arrays import Array, namespace, ratio, trees
from mdlbench.arrays.draws import uniform
from mdlbench.geometry import tails
from mdlbench.geometry.centroids import Side
from mdlbench.geometry.gaussian import Normal
from mdlbench.network.assignment import assign, drop
from mdlbench.network.links import DivergenceLink, Link, Neighbours, seen_from_above
from mdlbench.network.problem import Block, Layer, Plan, Settings, State, Statistics
from mdlbench.network.shape_link import ShapeLink

LINKS: dict[str, Link] = {
    "kl": DivergenceLink(forward=1, reverse=0),
    "reverse": DivergenceLink(forward=0, reverse=1),
    "symmetric": DivergenceLink(forward=0.5, reverse=0.5),
    "shape": ShapeLink(),
}
DROPOUT_ITERATIONS = 20
_EMPTY = 1e-20  # less mass than this is too little to divide by


def in_use(plan: Plan, settings: Settings, depth: int) -> Array:
    """1 for each cell of a layer that belongs to the network, 0 for the spare room."""
    return (namespace(settings.cells).arange(plan.widths[depth]) < settings.cells[:, depth, None]).astype(plan.dtype)


def settle(plan: Plan, settings: Settings, depth: int, layer: Layer) -> Layer:
    """A layer whose weights are its masses, made ready for the next iteration."""
    mass = in_use(plan, settings, depth) if depth and not plan.learn_upper_weights else layer.weights
    cells = (plan.family if depth else plan.observer).prepare(layer.cells)
    return layer._replace(weights=mass / mass.sum(-1, keepdims=True), cells=cells)


def _dropout_rate(state: State) -> Array:
    """Dropout fades to nothing, so that the fit ends on ordinary iterations and can converge."""
    xp = namespace(state.iterations)
    span = xp.minimum(DROPOUT_ITERATIONS, state.settings.max_iter // 2)
    return state.settings.dropout * xp.maximum(span - state.iterations, 0) / xp.maximum(span, 1)


def _set_links(
    plan: Plan, state: State, depth: int, scores: Array, weights: Array, places: Array
) -> tuple[Array, Array]:
    """Weighted links to the layer at this depth, and their cost. `places` number the children, for dropout."""
    links, costs = assign(scores, plan.max_parents, weights[:, None])
    if plan.drops_links:
        turn = (1 + state.iterations[:, None, None]) * len(plan.widths) + depth
        streams = (turn << 16) + namespace(turn).arange(plan.widths[depth])[:, None]
        forbidden = uniform(state.settings.seed[:, None, None], streams, places) < _dropout_rate(state)[:, None, None]
        links, _ = assign(drop(scores, forbidden), plan.max_parents, weights[:, None])
    return links, (costs * weights).sum(-1)


def collect(plan: Plan, block: Block, state: State) -> Statistics:
    """Link a block of rows to layer 1. The links themselves are not kept."""
    weights, cells, _, dof = state.layers[0]
    seen = tails.observe(plan.observer, block.rows, cells, namespace(weights).log(weights), state.blur, dof)
    links, cost = _set_links(plan, state, 0, seen.scores, block.weights, block.positions[:, None])
    return Statistics(cost, links.sum(-1), seen.collect(links))


def merge(first: Statistics, second: Statistics) -> Statistics:
    return trees.total(first, second)


def link_cells(plan: Plan, state: State) -> tuple[Array, tuple[Array, ...]]:
    """The cells' cost, and the `(fits, parents, children)` links above each layer but the top."""
    xp, link, upward = namespace(state.cost), LINKS[plan.link], []
    cost = (link.root_costs(plan, state) * in_use(plan, state.settings, 0)).sum(-1)
    layers = seen_from_above(plan, state, state.layers[0]), *state.layers[1:]
    for depth, (children, parents) in enumerate(pairwise(layers)):
        scores = xp.log(parents.weights)[..., None] - link.costs(plan, state, children, parents)
        used = in_use(plan, state.settings, depth)
        links, own = _set_links(plan, state, depth + 1, scores, used, xp.arange(plan.widths[depth]))
        upward.append(xp.where(links > _EMPTY, links, 0))
        cost = cost + own
    return cost, tuple(upward)


def _with_own(layer: Layer, ground: tuple | None, dof: Array | None) -> Layer:
    """Links know nothing of loadings and tails. Layer 1 has those of its rows, the `ground`, and no other has any."""
    head, *others = layer.cells
    if isinstance(head, Normal):
        head = head._replace(loadings=ground[0].loadings if ground else None)
    return layer._replace(cells=(head, *others), dof=dof if ground else None)


def _part_way(plan: Plan, old: Layer, new: Layer, rate: Array) -> Layer:
    """A step in η from one layer 1 towards another, which is a step along the natural gradient. Weights are masses."""
    xp = namespace(rate)
    masses = xp.stack([(1 - rate) * old.weights * new.weights.sum(-1, keepdims=True), rate * new.weights], axis=2)
    shares = ratio(masses, masses.sum(2, keepdims=True), 0.5)[:, :, None]
    both = trees.apply(lambda *pair: xp.stack(pair, axis=2), *map(plan.family.bare, (old.cells, new.cells)))
    head, *others = trees.take(plan.family.pool(both, shares), (slice(None), slice(None), 0))
    if isinstance(head, Normal) and both[0].loadings is not None:
        head = head._replace(loadings=trees.mix(shares, both[0].loadings)[:, :, 0])
    mean_rate = (rate * old.weights).sum(-1, keepdims=True)
    dof = trees.apply(lambda before, after: 1 / ((1 - mean_rate) / before + mean_rate / after), old.dof, new.dof)
    return Layer(masses.sum(2), (head, *others), dof=dof)


def update(plan: Plan, statistics: Statistics, state: State, rate: Array | None = None) -> State:
    """Set the links above layer 1, and relocate every layer from the bottom up.

    With a `(fits, cells)` rate, the statistics are an estimate from some of the rows, and cells go that far to them.
    """
    xp, (_, first, _, dof) = namespace(state.cost), state.layers[0]
    mass = xp.where(statistics.mass > _EMPTY, statistics.mass, 0)
    if dof is None:
        estimated = plan.observer.estimate(statistics.sums, mass, first, state.blur)
    else:
        estimated, dof = tails.estimate(plan.observer, statistics.sums, mass, first, state.blur, dof)
    ground = Side(mass, trees.select(mass > 0, estimated, first))
    if rate is not None:
        mass, cells, _, dof = _part_way(plan, state.layers[0], Layer(*ground, dof=dof), rate)
        ground = Side(ratio(mass, rate), cells)  # so that the parents' pull is cut by the rate too
    cell_cost, upward = link_cells(plan, state)

    layers: list[Layer] = []
    for depth, layer in enumerate(state.layers):
        below: Side | Neighbours = ground
        if depth:
            below = Neighbours(upward[depth - 1], seen_from_above(plan, state, layers[0]) if depth == 1 else layers[-1])
        above = Neighbours(upward[depth].mT, state.layers[depth + 1]) if depth < len(upward) else None
        layer = layer._replace(weights=upward[depth - 1].sum(-1) if depth else mass)
        layer = LINKS[plan.link].relocate(plan, state, layer, below, above)
        layers.append(settle(plan, state.settings, depth, _with_own(layer, None if depth else ground.point, dof)))

    cost = (statistics.cost + cell_cost) / mass.sum(-1)
    converged = xp.abs(cost - state.cost) < state.settings.tol
    if plan.drops_links:
        converged &= _dropout_rate(state) == 0
    history = xp.where(xp.arange(plan.history) == state.iterations[:, None], cost[:, None], state.history)
    return State(state.settings, state.blur, tuple(layers), cost, state.iterations + 1, converged, history)
