"""Finding a program's sites, and refusing one whose score would not be a normalised density of a new row."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache, partial
from itertools import zip_longest
from typing import NamedTuple, NoReturn

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.distributions import Distribution, ImproperUniform, MaskedDistribution, Unit
from numpyro.distributions.constraints import is_dependent

from mdlbench.adapters.program import (
    OBSERVED,
    Enumerable,
    Program,
    Site,
    Values,
    count_choices,
    is_latent,
    is_supported,
    log_prob,
)
from mdlbench.arrays.backends import load_jax
from mdlbench.errors import InputError, describe_error

MOST_CHOICES = 4096
MOST_ROW_LATENTS = 64


class Inspected(NamedTuple):
    program: Program
    continuous: dict[str, tuple[int, ...]]  # the shapes of the latent sites that inference moves
    params: tuple[str, ...]
    has_clusters: bool
    is_discrete: bool  # whether its rows get a mass, not a density


def refuse(program: Program, reason: str) -> NoReturn:
    raise InputError(f"The model {getattr(program.model, '__name__', program.model)} cannot be scored: {reason}.")


def _sample_sites(program: Program, rows: jax.Array, given: Values) -> dict[str, Site]:
    try:
        sites = program.trace(rows, given, {})
    except InputError:
        raise
    except (jax.errors.JAXTypeError, jax.errors.JAXIndexError) as error:
        cause = str(error).splitlines()[0]
        refuse(program, f"it must run under jax.jit, so use jax.numpy on X, and pass sizes as arguments ({cause})")
    except Exception as error:
        refuse(program, f"called on a table of shape {rows.shape}, it raised {describe_error(error)}")
    return {name: site for name, site in sites.items() if site["type"] in ("sample", "param")}


def _parts(distribution: Distribution) -> Iterator[Distribution]:
    """Itself, and every distribution that it wraps, expands, transforms or mixes."""
    yield distribution
    for part in jax.tree.leaves(vars(distribution), is_leaf=lambda own: isinstance(own, Distribution)):
        if isinstance(part, Distribution):
            yield from _parts(part)


def _is_normalised(site: Site) -> bool:
    improper = any(isinstance(part, MaskedDistribution | ImproperUniform | Unit) for part in _parts(site["fn"]))
    return site["scale"] is None and not improper


def _enumerable(name: str, site: Site) -> Enumerable:
    return Enumerable(name, jnp.shape(site["value"]), len(site["fn"].enumerate_support(False)))


def _row_axis(program: Program, site: Site, lone: Site, n_rows: int) -> int:
    """The one axis of a site that is as long as the table."""
    shape, lone_shape = jnp.shape(site["value"]), jnp.shape(lone["value"])
    for axis, length in enumerate(shape):
        if length == n_rows and lone_shape == (*shape[:axis], 1, *shape[axis + 1 :]):
            return axis
    refuse(program, f"{site['name']!r} grows with the table, but has no axis of rows: its shape is {shape}")


def _classify(program: Program, rows: jax.Array, given: Values) -> Inspected:
    sites, lone = (_sample_sites(program, table, given) for table in (rows, rows[:1]))
    if not sites.get(OBSERVED, {}).get("is_observed"):
        refuse(program, f'it has no observed site "x". End it with numpyro.sample("x", …, obs=X); it has {list(sites)}')
    if sites.keys() != lone.keys():
        refuse(program, "its sites change with the number of rows. Use numpyro.plate in place of a loop over them")
    for own in (sites[OBSERVED], lone[OBSERVED]):
        shapes = own["fn"].shape(), jnp.shape(own["value"])
        if math.prod(max(sizes) for sizes in zip_longest(*map(reversed, shapes), fillvalue=1)) != math.prod(shapes[1]):
            refuse(program, 'its site "x" has a distribution of shape {} for values of shape {}'.format(*shapes))
    grows = [name for name in sites if jnp.shape(sites[name]["value"]) != jnp.shape(lone[name]["value"])]
    latent = [name for name in sites if is_latent(sites[name])]
    summed = [name for name in latent if sites[name]["fn"].has_enumerate_support]
    for name in latent:
        if name not in summed and sites[name]["fn"].support.is_discrete:
            refuse(program, f"the discrete site {name!r} has no finite support to sum over. Truncate it")
    for name in grows:
        if sites[name].get("is_observed") and name != OBSERVED:
            refuse(program, f'{name!r} is observed for each row too. Put all of a row\'s likelihood in the site "x"')
        if sites[name]["type"] == "param":
            refuse(program, f"{name!r} is a parameter for each row, which a new row would lack. Give it a prior")
        if not (_is_normalised(sites[name]) and _is_normalised(lone[name])):
            refuse(program, f"the site {name!r} is scaled, masked, subsampled or improper, so it is not normalised")
    integrated = [name for name in grows if name in latent and name not in summed]
    if sum(jnp.size(lone[name]["value"]) for name in integrated) > MOST_ROW_LATENTS:
        refuse(program, f"the sites {integrated} give each row over {MOST_ROW_LATENTS} numbers to integrate over")
    program = replace(
        program,
        row_axes={name: _row_axis(program, sites[name], lone[name], len(rows)) for name in integrated},
        row_sites=tuple(_enumerable(name, lone[name]) for name in summed if name in grows),
        shared_sites=tuple(_enumerable(name, lone[name]) for name in summed if name not in grows),
        observed=tuple(name for name, site in sites.items() if site.get("is_observed")),
    )
    if count_choices(program.row_sites + program.shared_sites) > MOST_CHOICES:
        refuse(program, f"the sites {summed} have over {MOST_CHOICES} joint values. Sum some out with a Mixture")
    return Inspected(
        program,
        continuous={name: jnp.shape(sites[name]["value"]) for name in latent if name not in summed},
        params=tuple(name for name, site in sites.items() if site["type"] == "param"),
        has_clusters=len(program.row_terms(given, {}, rows[0])) > 1,
        is_discrete=not is_dependent(support := sites[OBSERVED]["fn"].support) and support.is_discrete,
    )


@lru_cache(64)
def _inspect(program: Program, structure: jax.tree_util.PyTreeDef, *shapes: jax.ShapeDtypeStruct) -> Inspected:
    found = []
    with jax.enable_x64(True):
        jax.eval_shape(lambda *inputs: found.append(_classify(program, *inputs)), *structure.unflatten(shapes))
    return found[0]


def inspect_sites(program: Program, table_shape: tuple[int, ...], given: Values) -> Inspected:
    """What shapes alone can tell."""
    leaves, structure = jax.tree.flatten((jax.ShapeDtypeStruct(table_shape, np.float64), given))
    return _inspect(program, structure, *(jax.ShapeDtypeStruct(leaf.shape, leaf.dtype) for leaf in leaves))


def _probe(program: Program, rows: jax.Array, given: Values) -> tuple[jax.Array, ...]:
    sites = program.trace(rows, given, {})
    values = {name: site["value"] for name, site in sites.items() if is_latent(site) or site["type"] == "param"}
    shared = {name: value for name, value in values.items() if name not in program.per_row}

    def total(table: jax.Array, row_latents: Values) -> jax.Array:
        own = program.trace(table, given, shared | row_latents)
        return sum((log_prob(own[name]) for name in program.per_row), jnp.zeros(()))

    observed = sites[OBSERVED]
    together = total(rows, {name: values[name] for name in program.row_axes})
    apart = jax.vmap(total)(rows[:, None], program.by_row(values)).sum()
    return observed["value"], is_supported(observed), together, apart


def check_rows(program: Program, rows: np.ndarray, given: Values, standardized: bool) -> None:
    """What takes numbers to tell, at arbitrary values of the latent sites."""
    observed, inside, together, apart = load_jax().run(_probe, (program,), rows, given)
    agrees = partial(np.allclose, rtol=1e-6, atol=1e-9, equal_nan=True)
    units = ". The columns are standardised first, unless standardize is false" * standardized
    if observed.size != rows.size or not any(agrees(each.ravel(), rows.ravel()) for each in (observed, observed.T)):
        refuse(program, f'its site "x" must observe X itself. Transform the distribution, not the rows{units}')
    if not inside:
        refuse(program, f'some rows lie outside the support of its site "x"{units}')
    if math.isfinite(together) and not agrees(together, apart):
        refuse(
            program,
            "a row's density changes with the other rows. Rows must be independent given the latent sites, and only "
            "priors may use statistics of X",
        )
