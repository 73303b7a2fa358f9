"""Finding a model's sites, and refusing a model that does not fit its data. Each error names a site or a key."""

import inspect
import math
import traceback
import warnings
from collections.abc import Callable, Mapping
from itertools import zip_longest
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpyro import handlers, validation_enabled
from numpyro.distributions import Unit, biject_to
from numpyro.infer import init_to_uniform

from mdlbench.adapters.program import Site, is_latent, log_prob
from mdlbench.errors import InputError, describe_error
from mdlbench.limits import check_limit

_TRIES = 32  # random values of the latent sites, at one of which each site must have a density


class Sites(NamedTuple):
    free_shapes: dict[str, tuple[int, ...]]  # of the latent sites, unconstrained
    shapes: dict[str, tuple[int, ...]]  # of the latent and deterministic sites
    n_observations: int


def holds_observations(site: Site) -> bool:
    """A `numpyro.factor` counts as observed in a trace, but observes nothing."""
    return site.get("is_observed", False) and not isinstance(site["fn"], Unit)


def _check_keywords(model: Callable, data: Mapping[str, Any]) -> None:
    parameters = inspect.signature(model).parameters.values()
    named = [own for own in parameters if own.kind not in (own.VAR_POSITIONAL, own.VAR_KEYWORD)]
    names = [own.name for own in named]
    faults = []
    if lacking := [own.name for own in named if own.default is own.empty and own.name not in data]:
        faults.append(f"The data lack {lacking}, which the model needs; they have {list(data)}.")
    unused = [key for key in data if key not in names]
    if unused and not any(own.kind is own.VAR_KEYWORD for own in parameters):
        faults.append(f"The model takes {names}, and not the data's {unused}. To ignore keys, give it **unused.")
    if faults:
        raise InputError(" ".join(faults))


def _failed_line(error: Exception, model: Callable) -> str:
    """The last line of the model's own file that ran, which names the site or the key at fault."""
    file = getattr(getattr(inspect.unwrap(model), "__code__", None), "co_filename", None)
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
    return f" in line {frames[-1].lineno}, `{frames[-1].line}`," if frames else ""


def _trace(model: Callable, data: Mapping[str, Any], key: jax.Array) -> dict[str, Site]:
    """Call the model at random values of its latent sites."""
    try:
        filled = handlers.substitute(handlers.seed(model, key), substitute_fn=_random_value)
        return handlers.trace(filled).get_trace(**data)
    except InputError:
        raise
    except Exception as error:
        cause = describe_error(error).splitlines()[0]
        shapes = ", ".join(f"{key} {np.shape(value) or value}" for key, value in data.items())
        raise InputError(f"The model failed{_failed_line(error, model)} with {cause} (its data: {shapes}).") from error


def _random_value(site: Site) -> Any:
    if site["type"] == "sample" and site["value"] is None and site["fn"].support.is_discrete:
        raise InputError(
            f"The latent site {site['name']!r} is discrete, and these methods follow gradients. Sum it out, as "
            "MixtureSameFamily does; or, if it should be observed, give its values in the data."
        )
    return init_to_uniform(site)


def _check_site(name: str, site: Site) -> None:
    if site["type"] == "param":
        raise InputError(f"The site {name!r} is a numpyro.param, which has no posterior. Give it a prior.")
    if site["type"] == "plate" and site["args"][1] not in (None, site["args"][0]):
        raise InputError(f"The plate {name!r} is subsampled, which would change the posterior. Use all its rows.")
    if is_latent(site) and name.endswith("_unobserved"):
        raise InputError(f"obs_mask adds the site {name!r}, which is flat where a value was observed. Use .mask(…).")
    if holds_observations(site):
        shapes = site["fn"].shape(), jnp.shape(site["value"])
        # If the distribution is longer than the values along any axis, each value is counted several times.
        sizes = zip_longest(*map(reversed, shapes), fillvalue=1)
        if any(own not in (1, observed) for own, observed in sizes):
            raise InputError(
                "The site {!r} has a distribution of shape {} for values of shape {}.".format(name, *shapes)
            )


@validation_enabled(True)  # so that a value outside its support has no density, unless a mask hides it
def inspect_model(model: Callable, data: Mapping[str, Any]) -> Sites:
    _check_keywords(model, data)
    found = []

    def probe(key: jax.Array) -> dict[str, jax.Array]:
        """Whether each site's value has a finite density."""
        sites = _trace(model, data, key)
        for name, site in sites.items():
            _check_site(name, site)
        sampled = {name: site for name, site in sites.items() if site["type"] == "sample"}
        shapes = {
            name: jnp.shape(site["value"])
            for name, site in sites.items()
            if is_latent(site) or site["type"] == "deterministic"
        }
        free_shapes = {
            name: biject_to(site["fn"].support).inverse_shape(shapes[name])
            for name, site in sampled.items()
            if is_latent(site)
        }
        observed = filter(holds_observations, sampled.values())
        n_observations = sum(jnp.size(site["fn"].log_prob(site["value"])) for site in observed)
        check_limit("latent numbers in a posterior", sum(map(math.prod, free_shapes.values())))
        found.append(Sites(free_shapes, shapes, n_observations))
        return {name: jnp.isfinite(log_prob(site)) for name, site in sampled.items()}

    with jax.enable_x64(True), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Out-of-support")
        is_possible = jax.jit(lambda: jax.lax.map(probe, jax.random.split(jax.random.key(0), _TRIES)))()
    if not found[0].free_shapes:
        raise InputError("The model has no latent site to infer.")
    if impossible := [name for name, flags in is_possible.items() if not np.any(flags)]:
        raise InputError(
            f"The sites {impossible} have no density at {_TRIES} random starts. Their values may lie outside their "
            "support, or a number that they depend on may be out of its range."
        )
    return found[0]
