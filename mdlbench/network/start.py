"""Where a fit starts: k-means on the rows, then on each layer's means, up to the top."""

import jax
import jax.numpy as jnp
from jax import Array

from mdlbench.geometry import trees
from mdlbench.geometry.family import Blur, Family, fill_empty
from mdlbench.network.assignment import assign, best_only
from mdlbench.network.blocks import SMALLEST_BLOCK
from mdlbench.network.iteration import LINKS, in_use, layer_weights
from mdlbench.network.kmeans import kmeans, seeding_trials
from mdlbench.network.links import expectation_side
from mdlbench.network.problem import Layer, Plan, Rows, Settings, State

_SAMPLE_NUMBERS = 2**20
_SAMPLE_EFFORT = 8  # seeding a long table's sample costs little beside its fit, so it gets more trials
_PROBED_COLUMNS, _PROBE_GROUPS, _PROBE_ROUNDS = 3, 3, 4


def _flatten(rows: Rows) -> tuple[Array, Array]:
    return jnp.moveaxis(rows.values, 0, 1).reshape(rows.values.shape[1], -1), rows.weights.reshape(-1)


def _sample_size(plan: Plan) -> int:
    """8,192 rows, or 256 a cell if that is more. Rows that take much room get fewer, down to 32 a cell."""
    cells, family = plan.widths[0], plan.family
    room = max(family.width, cells * family.row_footprint[1] // 16)
    return max(min(max(8192, 256 * cells), _SAMPLE_NUMBERS // room), SMALLEST_BLOCK, 32 * cells)


def _is_long(rows: Rows, size: int) -> bool:
    return rows.weights.size > 2 * size


def sample_rows(offset: Array, family: Family, rows: Rows, size: int) -> tuple[Array, Array]:
    """`size` weighted rows that stand for a table over twice as long. Far rows are favoured, so none is missed.

    This is the lightweight coreset of Bachem, Lucic and Krause (2018), drawn systematically.
    """
    if not _is_long(rows, size):
        return _flatten(rows)
    reach = jax.lax.map(lambda block: jnp.nansum(family.embed(block) ** 2, 0), rows.values)
    weights, reach = rows.weights.reshape(-1), reach.reshape(-1)
    odds = weights * (1 + reach / jnp.maximum(reach @ weights / weights.sum(), jnp.finfo(reach.dtype).tiny))
    cumulative = jnp.cumsum(odds, dtype=jnp.float64)
    stride = cumulative[-1] / size
    marks = (jnp.arange(1, size + 1) - offset) * stride
    chosen = jnp.minimum(jnp.searchsorted(cumulative, marks), jnp.argmax(cumulative))
    block, row = jnp.divmod(chosen, rows.weights.shape[1])
    return rows.values[block, :, row].T, (weights[chosen] * stride / odds[chosen]).astype(weights.dtype)


def _lumpiness(column: Array, weights: Array) -> Array:
    """The share of a column's variance that a quick split in three removes."""
    weights, column = jnp.where(jnp.isnan(column), 0, weights), jnp.nan_to_num(column, nan=0)
    column = column - column @ weights / weights.sum()
    total = column**2 @ weights

    def improve(centres: Array, _: None) -> tuple[Array, Array]:
        links = jnp.where(best_only(-jnp.abs(column - centres[:, None])), weights, 0)
        mass = links.sum(1)
        centres = jnp.where(mass > 0, links @ column / mass, centres)
        return centres, centres**2 @ mass

    start = jnp.linspace(-1, 1, _PROBE_GROUPS, dtype=column.dtype) * jnp.sqrt(total / weights.sum())
    explained = jax.lax.scan(improve, start, length=_PROBE_ROUNDS)[1][-1]
    # A column of two or three values splits perfectly, into cells that would collapse on it.
    return jnp.where(explained < total * (1 - 1e3 * jnp.finfo(column.dtype).eps), explained / total, 0)


def _starting_links(plan: Plan, uniforms: Array, values: Array, weights: Array, settings: Settings) -> Array:
    """`(starts, cells, rows)` links: the restarts' k-means, then splits of the lumpiest single columns."""
    points, count = plan.family.embed(values), settings.cells[0]
    if settings.emphasis is not None:
        points *= settings.emphasis[:, None]
    masks = jnp.ones((plan.restarts, len(points)), bool)
    if plan.probes_columns and plan.widths[0] > 1:
        lumpiness = jax.vmap(_lumpiness, (0, None))(points, weights)
        _, columns = jax.lax.top_k(lumpiness, min(len(points), _PROBED_COLUMNS))
        masks = jnp.concatenate([masks, columns[:, None] == jnp.arange(len(points))])
        uniforms = jnp.concatenate([uniforms, jnp.repeat(uniforms[:1], len(columns), 0)])

    def cluster(draws: Array, mask: Array) -> Array:
        return kmeans(draws, jnp.where(mask[:, None], points, 0), weights, count, plan.family.missing)

    if len(masks) == 1:
        return cluster(uniforms[0], masks[0])[None]
    return jax.lax.map(lambda start: cluster(*start), (uniforms, masks))


def _first_cost(plan: Plan, values: Array, weights: Array, blur: Blur, layer: Layer) -> Array:
    scores, _ = plan.family.observe(values, layer.cells, blur)
    return assign(scores + jnp.log(layer.weights)[:, None], plan.max_parents)[1] @ weights


def _build_upward(plan: Plan, settings: Settings, uniforms: Array, first: Layer, blur: Blur) -> State:
    family, layers = plan.family, [first]
    for depth, room in enumerate(plan.widths[1:], 1):
        children = layers[-1].cells
        used = in_use(plan, settings, depth - 1)
        means = jax.vmap(family.locate, out_axes=1)(children)
        links = kmeans(uniforms[depth, :room, : seeding_trials(room)], means, used, settings.cells[depth])
        cells = expectation_side(family, fill_empty(links), children).point
        layers.append(LINKS[plan.link].prepare(plan, Layer(layer_weights(plan, settings, depth, links.sum(1)), cells)))
    dtype = first.weights.dtype
    history = jnp.full(plan.history, jnp.nan, dtype) if plan.history else None
    return State(tuple(layers), blur, jnp.array(jnp.inf, dtype), jnp.array(0), jnp.array(False), history)


def start(plan: Plan, rows: Rows, settings: Settings, given: Array | None = None) -> State:
    """A state for each restart, stacked. `given` holds layer 1's `(cells, rows)` links, if the user's."""
    family, size = plan.family, _sample_size(plan)
    trials = seeding_trials(plan.widths[0]) * (_SAMPLE_EFFORT if _is_long(rows, size) else 1)
    # All draws are made at once, because each call of the generator is slow to compile.
    shape = (plan.restarts, len(plan.widths) + 1, plan.widths[0], trials)
    uniforms = jax.random.uniform(jax.random.key(settings.seed), shape, jnp.float32).astype(rows.values.dtype)
    if given is None:
        values, weights = sample_rows(uniforms[0, -1, 0, 0], family, rows, size)
        starts = _starting_links(plan, uniforms[:, 0], values, weights, settings)
    else:
        values, weights = _flatten(rows)
        starts = jnp.broadcast_to(given * weights, (plan.restarts, *given.shape))
    # One blur for all starts keeps their costs comparable.
    blur = family.choose_blur(values, starts, settings.blur)

    def first_layer(links: Array) -> Layer:
        cells, mass = family.initial(values, links, blur, soften=given is None), links.sum(1)
        if plan.starts_wide:
            whole = family.initial(values, jnp.broadcast_to(weights, links.shape), blur, soften=False)
            cells, mass = family.widen(cells, whole), jnp.sign(mass)
        return Layer(mass / mass.sum(), cells)

    firsts = jax.vmap(first_layer)(starts)
    if len(starts) > plan.restarts:
        rivals = jnp.array([0, *range(plan.restarts, len(starts))])
        costs = jax.vmap(lambda layer: _first_cost(plan, values, weights, blur, layer))(trees.take(firsts, rivals))
        cheapest = rivals[jnp.argmin(jnp.nan_to_num(costs, nan=jnp.inf))]
        firsts = trees.take(firsts, jnp.arange(plan.restarts).at[0].set(cheapest))
    return jax.vmap(lambda draws, first: _build_upward(plan, settings, draws, first, blur))(uniforms, firsts)
