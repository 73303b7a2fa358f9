"""Candidate networks fitted to the folds of one table, a batch at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from mdlbench.estimators.base import Training
from mdlbench.estimators.mixture import cancels
from mdlbench.geometry import trees
from mdlbench.geometry.family import Cells, Family
from mdlbench.geometry.gaussian import Normal
from mdlbench.network.assignment import assign
from mdlbench.network.blocks import block_size, pack
from mdlbench.network.compiling import compiled
from mdlbench.network.fit import fit_batch
from mdlbench.network.problem import Numbers, Plan, Rows, Settings
from mdlbench.network.queries import joint_scores
from mdlbench.network.shape_link import gaussian_part, with_gaussian_part

# Fold fits stop early: they are averaged, and further iterations mostly sharpen what is noise.
_MAX_ITER, _TOL = 12, 2e-3
_MOST_LANES, _NUMBERS_IN_LANES = 15, 2**23
_FEWEST_ROWS = 64
_MOST_PRIOR_DOF = 4


class Candidate(NamedTuple):
    cells: int
    link: str
    strength: tuple[float, float]


class Predictive(NamedTuple):
    """A network's first layer, with allowance for the error of its estimates. Any leading axes are fits."""

    weights: Numbers
    cells: Cells
    dof: Numbers | None


class Trial(NamedTuple):
    candidate: Candidate
    fits: Predictive  # one for each fold
    held_out: np.ndarray  # each row's log-density under the fit that did not see it, in fitted units


def predictive(
    family: Family, weights: Array, cells: Cells, used: Array, rows: Array, strength: Array, tails: bool
) -> Predictive:
    """Half a row more in each weight; with `tails`, Student-t cells that are wider the fewer rows they hold."""
    counts = weights * rows
    weights = jnp.where(jnp.arange(len(weights)) < used, counts + 0.5, 0) / (rows + used / 2)
    if not tails:
        return Predictive(weights, cells, None)
    mean, covariance = gaussian_part(family, cells)
    widened = Normal(mean, jax.vmap(jnp.multiply)(1 + 1 / (counts + 1), covariance))
    # A parent's pull counts for a few rows at most: it was learned from the same rows.
    dof = counts + 2 + jnp.minimum(strength.sum(), _MOST_PRIOR_DOF)
    return Predictive(weights, with_gaussian_part(family, cells, widened), dof)


@compiled("plan", "tails")
def _fit_and_score(plan: Plan, tails: bool, rows: Rows, settings: Settings, held: Array) -> tuple:
    """`held` are each fit's own `(fits, columns, rows)` test rows."""
    result = fit_batch.__wrapped__(plan, rows, settings, len(held))  # type: ignore[attr-defined]
    first = jax.tree.map(lambda leaf: leaf.astype(float), result.state.layers[0])

    def score(weights: Array, cells: Cells, used: Array, total: Array, strength: Array, test: Array) -> tuple:
        found = predictive(plan.family, weights, cells, used, total, strength, tails)
        return found, -assign(joint_scores(plan.family, test, *found), None)[1]

    totals = rows.weights.sum((1, 2))
    scored = jax.vmap(score)(first.weights, first.cells, settings.cells[:, 0], totals, settings.strength, held)
    return *scored, result.cancellation


def room_for(cells: int) -> int:
    """Networks are padded to a few widths, since each width is a compilation."""
    return 4 if cells <= 4 else max(16, 2 ** (cells - 1).bit_length())


@dataclass
class Folds:
    """Row i of `training` is held out in fold `i % count`, so its rows must come shuffled."""

    training: Training
    count: int
    tails: bool
    dtype: str
    random: np.random.Generator
    precise: bool = False

    def _rows(self, family: Family, room: int) -> tuple[Rows, np.ndarray]:
        """The rows with each fold's weights, and each fold's `(columns, rows)` test rows."""
        training, total = self.training, len(self.training.numbers)
        size = min(block_size(family, room, total), max(_FEWEST_ROWS, 2 ** (total - 1).bit_length()))
        values, weights = pack(training.numbers, training.weights, *training.units, size, np.dtype(self.dtype))
        folds = np.arange(weights.size).reshape(weights.shape) % self.count
        flat = np.pad(np.hstack(values).astype(float), [(0, 0), (0, -weights.size % self.count)])
        held = flat.reshape(len(flat), -1, self.count).transpose(2, 0, 1)
        return Rows(values, np.stack([weights * (folds != fold) for fold in range(self.count)])), held

    def _settings(self, candidates: Sequence[Candidate]) -> Settings:
        def same(value: Numbers, dtype: str = self.dtype) -> np.ndarray:
            return np.full((len(candidates), *np.shape(value)), value, dtype)

        return Settings(
            seed=self.random.integers(2**62, size=len(candidates)),
            cells=np.array([(candidate.cells, 1) for candidate in candidates]),
            blur=same(np.nan),
            strength=np.array([candidate.strength for candidate in candidates], self.dtype),
            unit=same(self.training.unit),
            dropout=same(0),
            tol=same(_TOL),
            max_iter=same(_MAX_ITER, "int64"),
        )

    def run(self, candidates: Sequence[Candidate]) -> list[Trial]:
        """Fit candidates of one link and one `room_for` to every fold."""
        family = self.training.layout.family(self.training.missing, self.precise)
        room = room_for(candidates[0].cells)
        plan, (rows, held) = Plan(family, (room, 1), candidates[0].link), self._rows(family, room)
        footprint = max(rows.weights.shape[2], held.shape[2]) * room * family.row_footprint[1] + room * family.dimension
        lanes = int(np.clip(_NUMBERS_IN_LANES // footprint, 1, _MOST_LANES))
        work = np.arange(len(candidates) * self.count)
        batches = []
        for chosen in np.resize(work, (-(-len(work) // lanes), lanes)):
            which, fold = np.divmod(chosen, self.count)
            settings = self._settings([candidates[i] for i in which])
            *scored, magnification = _fit_and_score(
                plan, self.tails, rows._replace(weights=rows.weights[fold]), settings, held[fold]
            )
            if not self.precise and cancels(magnification, np.dtype(self.dtype)).any():
                self.precise = True
                return self.run(candidates)
            batches.append(scored)
        fits, scores = jax.tree.map(lambda *leaves: np.concatenate(leaves)[: len(work)], *batches)
        held_out = scores.reshape(len(candidates), self.count, -1).mT.reshape(len(candidates), -1)
        return [
            Trial(
                candidate,
                trees.take(fits, np.s_[i * self.count : (i + 1) * self.count]),
                held_out[i, : len(self.training.numbers)],
            )
            for i, candidate in enumerate(candidates)
        ]
