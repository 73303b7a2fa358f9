"""The means and spreads that methods are judged by: from a file of draws, or else from long chains."""

import math
from collections import deque
from pathlib import Path

import jax
import numpy as np
import pandas as pd

from mdlbench.datasets.files.reader import naming
from mdlbench.errors import InputError
from mdlbench.inference.files import read_draws
from mdlbench.inference.methods.nuts import nuts
from mdlbench.inference.posterior import Posterior
from mdlbench.inference.scores import chain_diagnostics

FEWEST_DRAWS = 100  # with fewer, the reference's own means are off by over 0.1 standard deviations
# Long chains count as mixed by the bounds of Vehtari and others (2021).
_MOST_R_HAT, _LEAST_ESS = 1.01, 400
_CHAINS = 8
_TARGET_ACCEPTANCE = 0.99
_SEED = 2**31  # which no repeat of a method gets
_LARGEST_DERIVED_SITE = 100  # a larger deterministic site is likely a value for each observation
_PROBES = 256  # random positions, over which a scalar must vary


def _random_positions(posterior: Posterior, count: int) -> np.ndarray:
    return np.random.default_rng(0).normal(0, 2, (count, posterior.size))


def _summary(posterior: Posterior, draws: pd.DataFrame, sites: list[str]) -> pd.DataFrame:
    """A row for each scalar that varies. The diagonal of a correlation matrix, which only rounding moves, has none."""
    names = posterior.scalar_names(*sites)
    values = posterior.scalars(sites)(_random_positions(posterior, _PROBES))
    fixed = np.array(names)[np.isclose(values, values[0], rtol=1e-12, atol=0).all(0)]
    summary = pd.DataFrame({"mean": draws.mean(), "sd": draws.std()}).rename_axis("scalar").reset_index()
    summary = summary[(summary["sd"] > 0) & ~summary["scalar"].isin(fixed)]
    if summary.empty:
        raise InputError("No scalar of the reference varies.")
    return summary


def _unrepresented(posterior: Posterior, sites: list[str]) -> list[str]:
    """The other latent sites, but for those on which a deterministic one of these depends. Each is moved in turn."""
    owners = np.repeat(list(posterior.free_shapes), list(map(math.prod, posterior.free_shapes.values())))
    others = [name for name in posterior.free_shapes if name not in sites]
    derived = [name for name in sites if name not in posterior.free_shapes]
    if not (others and derived):
        return others
    here, there = _random_positions(posterior, 2)
    positions = [here, *(np.where(owners == name, there, here) for name in others)]
    unmoved, *moved = posterior.scalars(derived)(np.array(positions))
    return [name for name, values in zip(others, moved, strict=True) if np.array_equal(values, unmoved)]


def from_file(posterior: Posterior, path: Path) -> pd.DataFrame:
    """The file must cover each latent site, or else a deterministic site that is made from it."""
    scalars = {site: posterior.scalar_names(site) for site in posterior.shapes}
    draws = read_draws(path, [name for names in scalars.values() for name in names])
    sites = [site for site, names in scalars.items() if draws.columns.isin(names).any()]
    with naming(path):
        lacking = [name for site in sites for name in scalars[site] if name not in draws]
        if lacking := lacking + _unrepresented(posterior, sites):
            raise InputError(f"It has no column for {', '.join(lacking[:20])}, so an error there would go unseen.")
        if len(draws) < FEWEST_DRAWS:
            raise InputError(f"A reference needs at least {FEWEST_DRAWS} draws, and it has {len(draws)}.")
        return _summary(posterior, draws, sites)


def from_long_chains(posterior: Posterior, n_draws: int) -> pd.DataFrame:
    """By NUTS in small steps, from scattered starts. Chains that do not mix are refused."""
    sites = [
        site
        for site, shape in posterior.shapes.items()
        if site in posterior.free_shapes or math.prod(shape) <= _LARGEST_DERIVED_SITE
    ]
    with jax.enable_x64(True):
        stages = nuts(posterior, jax.random.key(_SEED), _CHAINS, n_draws // 2, n_draws, _TARGET_ACCEPTANCE)
        (draws,) = deque(stages, 1)
    values = posterior.scalars(sites)(draws.positions)
    names = posterior.scalar_names(*sites)
    table = pd.DataFrame(values.reshape(-1, len(names)), columns=names)
    summary = _summary(posterior, table.loc[:, np.isfinite(table).all()], sites)
    varying = table.columns.get_indexer(summary["scalar"])
    r_hats, sizes = chain_diagnostics(values[..., varying])
    signs = []
    if r_hats.max() > _MOST_R_HAT:
        signs.append(f"R-hat is {r_hats.max():.3f} at {summary['scalar'].iloc[r_hats.argmax()]}")
    if sizes.min() < _LEAST_ESS:
        signs.append(f"{summary['scalar'].iloc[sizes.argmin()]} has {sizes.min():.0f} effective draws")
    if draws.diverged.any():
        signs.append(f"{draws.diverged.sum()} trajectories diverged")
    if signs:
        raise InputError(
            f"It has no reference draws, and {_CHAINS} long chains did not mix: {'; '.join(signs)}. Give "
            "posterior.reference, raise posterior.reference_draws, or change the model: order a mixture's components, "
            "and write a hierarchy in its non-centred form."
        )
    return summary
