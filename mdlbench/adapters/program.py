"""A NumPyro model function as a density over rows: its sites, its enumerable ones summed out, and each row's score.

A row is scored by calling the model on a table of that row alone, so no test row can lend anything to another.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from numpyro import handlers
from numpyro.distributions import ExpandedDistribution, biject_to, constraints

OBSERVED = "x"
Values: TypeAlias = dict[str, Any]  # arrays by site or by keyword
Site: TypeAlias = Any  # an entry of a NumPyro trace


class Enumerable(NamedTuple):
    """A latent site each of whose elements takes one of `size` values."""

    name: str
    shape: tuple[int, ...]
    size: int


def count_choices(sites: tuple[Enumerable, ...]) -> int:
    return math.prod(site.size ** math.prod(site.shape) for site in sites)


def _every_choice(sites: tuple[Enumerable, ...]) -> Values:
    """For each site, `(choices, *shape)` places in its support."""
    left, choices = np.arange(count_choices(sites)), {}
    for name, shape, size in reversed(sites):
        left, own = np.divmod(left, size ** math.prod(shape))
        choices[name] = (own[:, None] // size ** np.arange(math.prod(shape)) % size).reshape(-1, *shape)
    return choices


def _hashable(value: Any) -> Any:
    if isinstance(value, partial):
        return _hashable([value.func, value.args, value.keywords])
    if isinstance(value, Mapping):
        return tuple((key, _hashable(each)) for key, each in value.items())
    if isinstance(value, list | tuple):
        return tuple(map(_hashable, value))
    if hasattr(value, "__array__"):
        return (array := np.asarray(value)).shape, array.dtype, array.tobytes()
    return type(value), value


def is_latent(site: Site) -> bool:
    return site["type"] == "sample" and not site["is_observed"]


def is_supported(site: Site) -> jax.Array:
    support = site["fn"].support
    return jnp.all(True if constraints.is_dependent(support) else support(site["value"]))


def pointwise_log_prob(site: Site) -> jax.Array:
    return site["fn"].log_prob(site["value"]) * (1 if site["scale"] is None else site["scale"])


def log_prob(site: Site) -> jax.Array:
    return jnp.sum(pointwise_log_prob(site))


def _filler(values: Values, choices: Values, site: Site) -> Any:
    """A given value, or what a given function makes of the site; a chosen value; or else any that the site allows."""
    if callable(values.get(site["name"])):
        return values[site["name"]](site)
    if site["name"] in values or not is_latent(site):
        return jax.tree.map(jnp.asarray, values.get(site["name"]))
    prior, shape = site["fn"], site["fn"].shape(site["kwargs"]["sample_shape"])
    if prior.has_enumerate_support:
        return jnp.broadcast_to(jnp.ravel(prior.enumerate_support(False))[choices.get(site["name"], 0)], shape)
    if prior.support.is_discrete:
        return jnp.zeros(shape, int)
    constrain = biject_to(prior.support)
    return constrain(jnp.asarray(np.random.default_rng(0).uniform(-1, 1, constrain.inverse_shape(shape))))


@dataclass(frozen=True)
class Program:
    """Hashable, to key compiled code. Its methods take rows, and `given`: the keywords that change with the table."""

    model: Callable = field(compare=False)
    arguments: Mapping[str, Any] = field(compare=False)
    identity: Any
    row_sites: tuple[Enumerable, ...] = ()  # shaped as for one row
    shared_sites: tuple[Enumerable, ...] = ()
    observed: tuple[str, ...] = ()
    # The axis of the rows in each continuous latent that a row has to itself. The model and its arguments decide it.
    row_axes: Mapping[str, int] = field(default_factory=dict, compare=False)

    @classmethod
    def of(cls, model: Callable, arguments: Mapping[str, Any]) -> "Program":
        return cls(model, arguments, _hashable([model, arguments]))

    @property
    def per_row(self) -> list[str]:
        return [OBSERVED, *(site.name for site in self.row_sites), *self.row_axes]

    def trace(self, rows: jax.Array, given: Values, values: Values, choices: Values | None = None) -> dict[str, Site]:
        filled = handlers.substitute(self.model, substitute_fn=partial(_filler, values, choices or {}))
        with handlers.block(), numpyro.validation_enabled(False):
            return handlers.trace(handlers.seed(filled, 0)).get_trace(rows, **self.arguments, **given)

    def cluster_terms(self, sites: dict[str, Site], n_columns: int) -> jax.Array:
        """From the trace of one row: the log of its joint density, for each component if "x" is a mixture."""
        likelihood, value = sites[OBSERVED]["fn"], sites[OBSERVED]["value"]
        likelihood = likelihood.base_dist if isinstance(likelihood, ExpandedDistribution) else likelihood
        is_mixture = hasattr(likelihood, "component_log_probs") and math.prod(likelihood.event_shape) == n_columns
        if is_mixture and not self.row_sites:
            joint = likelihood.component_log_probs(value) + sum(log_prob(sites[name]) for name in self.row_axes)
        else:
            joint = sum(log_prob(sites[name]) for name in self.per_row)
        return jnp.where(is_supported(sites[OBSERVED]), joint, -jnp.inf).ravel()

    def for_each_choice(self, function: Callable[[Values], jax.Array]) -> jax.Array:
        """Stack its results for every choice of one row's enumerable sites."""
        return jax.vmap(function, axis_size=count_choices(self.row_sites))(_every_choice(self.row_sites))

    def row_terms(self, given: Values, values: Values, row: jax.Array) -> jax.Array:
        """The log of one row's joint density with each of its clusters: a choice of its sites, or a component."""

        def terms(choices: Values) -> jax.Array:
            return self.cluster_terms(self.trace(row[None], given, values, choices), len(row))

        return self.for_each_choice(terms).ravel()

    def by_row(self, values: Values) -> Values:
        """The rows' continuous latents, each with a first axis of rows, and then shaped as for one row."""
        return {
            name: jnp.moveaxis(jnp.expand_dims(values[name], axis), axis + 1, 0) for name, axis in self.row_axes.items()
        }

    def row_scores(self, rows: jax.Array, given: Values, values: Values) -> jax.Array:
        """Each row's log-density, jointly with its continuous latents if it has any."""
        terms = jax.vmap(lambda row, own: self.row_terms(given, values | own, row), out_axes=1)
        return jax.nn.logsumexp(terms(rows, self.by_row(values)), axis=0)

    def shared_choices(self, rows: jax.Array, given: Values, values: Values) -> tuple[Values, jax.Array]:
        """Every choice of the enumerable sites that all rows share, and the log of the joint density with it."""

        def joint(choices: Values) -> tuple[Values, jax.Array]:
            sites = self.trace(rows, given, values, choices)
            chosen = {name: sites[name]["value"] for name in choices}
            others = (site for name, site in sites.items() if site["type"] == "sample" and name not in self.per_row)
            return chosen, sum(map(log_prob, others)) + self.row_scores(rows, given, values | chosen).sum()

        return jax.vmap(joint, axis_size=count_choices(self.shared_sites))(_every_choice(self.shared_sites))

    def marginal(self, rows: jax.Array, given: Values) -> None:
        """The model with its enumerable sites summed out, which is what inference sees."""
        summed = [site.name for site in self.row_sites + self.shared_sites]
        if not summed:
            self.model(rows, **self.arguments, **given)
            return
        filler = partial(_filler, {}, {})
        with (
            handlers.block(hide=[*summed, *self.observed]),
            handlers.trace() as sites,
            handlers.substitute(substitute_fn=lambda site: filler(site) if site["name"] in summed else None),
        ):
            self.model(rows, **self.arguments, **given)
        free = [site for name, site in sites.items() if name not in summed]
        values = {site["name"]: site["value"] for site in free if is_latent(site) or site["type"] == "param"}
        # Inference has counted these priors already, under an arbitrary choice of the summed sites.
        counted = sum(map(log_prob, filter(is_latent, free)))
        numpyro.factor("summed out", jax.nn.logsumexp(self.shared_choices(rows, given, values)[1]) - counted)
