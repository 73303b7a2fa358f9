"""Stochastic variational inference with NumPyro's autoguides: mean-field, full-rank, or a normalising flow.

Adam's steps have a fixed size, so on raw coordinates it would be judged by the model's units. The guide therefore
works in the coordinates of a first guess: Laplace's approximation, unless a narrow Gaussian at a random start has a
higher ELBO, as in a funnel.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro.infer import SVI, Trace_ELBO, autoguide, init_to_value
from numpyro.optim import ClippedAdam

from mdlbench.adapters.inputs import check_counts
from mdlbench.errors import check_choice, check_number
from mdlbench.inference.methods.laplace import Gaussian, at_mode, generator
from mdlbench.inference.methods.stages import stages
from mdlbench.inference.posterior import FEWEST_APPROXIMATE_DRAWS, Draws, Posterior, at_many

_FIRST_SPREAD = 0.1  # of a Gaussian guide
_GUIDES = {
    "mean_field": partial(autoguide.AutoDiagonalNormal, init_scale=_FIRST_SPREAD),
    "full": partial(autoguide.AutoMultivariateNormal, init_scale=_FIRST_SPREAD),
    "flow": partial(autoguide.AutoBNAFNormal, num_flows=2, hidden_factors=[4]),
}
_STEP_SIZE_FALL = 0.01
_BLOCK = 100  # steps in one compiled call
_MODE_SEARCHES = 4
_LARGEST_HESSIAN = 1000
_ELBO_DRAWS = 256


def _first_guess(posterior: Posterior, key: jax.Array, is_diagonal: bool) -> Gaussian:
    plain = Gaussian(np.asarray(jax.jit(posterior.start)(key)), np.eye(posterior.size))
    peak = at_mode(posterior, key, _MODE_SEARCHES) if posterior.size <= _LARGEST_HESSIAN else None
    if peak is None:
        return plain
    if is_diagonal:  # each coordinate's spread given the others, which is where a mean-field guide ends
        peak = peak._replace(root=np.diag(np.square(np.linalg.inv(peak.root)).sum(0) ** -0.5))
    log_densities = at_many(posterior.log_density)

    def elbo(guess: Gaussian) -> float:
        draws = guess.draw(generator(key), _ELBO_DRAWS)
        return np.mean(log_densities(draws.positions).ravel() - draws.log_densities)

    return peak if elbo(peak) > elbo(plain._replace(root=_FIRST_SPREAD * plain.root)) else plain


def svi(
    posterior: Posterior,
    key: jax.Array,
    guide: str = "mean_field",
    n_steps: int = 10_000,
    step_size: float = 0.03,
    n_particles: int = 4,
    n_draws: int = 10_000,
) -> Iterator[Draws]:
    """Adam's step size falls to a hundredth by the last step."""
    check_choice("guide", guide, _GUIDES)
    check_counts(n_steps=n_steps, n_particles=n_particles)
    check_counts(minimum=FEWEST_APPROXIMATE_DRAWS, n_draws=n_draws)
    check_number("step_size", step_size, 0)
    guess = _first_guess(posterior, key, guide == "mean_field")
    scales = guess.root.diagonal()

    def position_of(whitened: jax.Array) -> jax.Array:
        return guess.mean + (whitened * scales if guide == "mean_field" else whitened @ guess.root.T)

    log_density = jax.jit(posterior.log_density)  # so that the model is traced once

    def model() -> None:
        whitened: Any = numpyro.sample("whitened", dist.Normal().expand([posterior.size]).to_event(1).mask(False))
        numpyro.factor("posterior", log_density(position_of(whitened)))

    def set_up() -> tuple[SVI, Any]:
        """Each compiled function makes its own. Outside them, NumPyro's set-up would compile a hundred small steps."""
        auto = _GUIDES[guide](model, init_loc_fn=init_to_value(values={"whitened": np.zeros(posterior.size)}))
        optimizer = ClippedAdam(lambda step: step_size * _STEP_SIZE_FALL ** (step / n_steps))
        fitter = SVI(model, auto, optimizer, Trace_ELBO(n_particles))
        return fitter, fitter.init(jax.random.fold_in(key, 1))

    @jax.jit
    def advance(state: Any, length: int) -> Any:
        fitter, _ = set_up()
        return jax.lax.fori_loop(0, length, lambda _, state: fitter.stable_update(state)[0], state)

    @jax.jit
    def draw(state: Any) -> Draws:
        fitter, _ = set_up()
        auto: Any = fitter.guide
        law = dist.TransformedDistribution(auto.get_base_dist(), auto.get_transform(fitter.get_params(state)))
        whitened, intermediates = law.sample_with_intermediates(key, (n_draws,))
        log_densities = law.log_prob(whitened, intermediates) - np.log(scales).sum()
        return Draws(position_of(whitened), log_densities=log_densities)

    state = jax.jit(lambda: set_up()[1])()
    for _, length, is_shown in stages(n_steps, _BLOCK):
        state = advance(state, length)
        if is_shown:
            yield draw(state)
