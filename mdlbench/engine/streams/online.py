"""Learning from rows that come once, in any order.

Each batch is one step of online EM. A bounded sample of all rows so far is kept, and the fit starts again on it in
three cases: the first rows have doubled, a step cannot take the batch, or the rows prove to be sorted.
"""

from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mdlbench.arrays.backends import NUMPY
from mdlbench.data.checks import renumbering
from mdlbench.data.data import Data
from mdlbench.data.guesses import guessed_columns
from mdlbench.data.options import TableOptions
from mdlbench.data.stream import Piece
from mdlbench.engine.continuing import online_step
from mdlbench.engine.fit import fit_one
from mdlbench.engine.plan import plan_for
from mdlbench.engine.sampling import start_rows
from mdlbench.engine.spec import Spec
from mdlbench.engine.streams.batches import prepare_piece
from mdlbench.engine.streams.memory import Memory, memory_size
from mdlbench.engine.streams.trends import has_moved, has_trend
from mdlbench.engine.warping import weighted_log_likelihood
from mdlbench.errors import InputError
from mdlbench.model.model import Model
from mdlbench.model.numbering import numbered_by_size, numbered_like

_ROWS_TESTED = 4096


class Learned(NamedTuple):
    model: Model
    memory: Memory
    final_start: Data | None = None  # the rows of a start that was just made, if it is the last


def _responsibilities(model: Model, rows: Piece) -> np.ndarray:
    """`(rows, cells)`. A category that the model lacks counts as missing."""
    frame = rows.frame.copy(deep=False)
    for position, column in enumerate(model.schema.shown):
        if column.levels:
            values = frame.iloc[:, position]
            frame.isetitem(position, values.where(values.isin(column.levels)))
    return model.responsibilities(model.schema.read(frame))


def _as_successor(model: Model, before: Model, sample: Piece, batch: Piece) -> Model:
    """Number the cells of a new model of the sample as those of the model `before` are."""
    with renumbering(batch.positions.item):
        model.schema.read(batch.frame)  # which refuses a bad row that the sample lacks
    weighted = _responsibilities(model, sample) * sample.weights[:, None]
    return numbered_like(model, weighted, before, _responsibilities(before, sample))


def _leans_wrongly(model: Model, sample: Piece) -> bool:
    tested = sample.take(np.s_[:: len(sample.weights) // _ROWS_TESTED + 1])
    return has_trend(model, model.schema.encode(tested.frame), tested.weights)


@dataclass(frozen=True)
class OnlineLearner:
    """Its methods change nothing, so a batch that is refused loses nothing."""

    spec: Spec
    options: TableOptions

    def first_batch(self, batch: Piece, seed: int) -> Learned:
        data = prepare_piece(batch, self.options, self.spec)
        model = numbered_by_size(fit_one(self.spec, data, seed))
        return self._started(model, Memory(seed).with_rows(batch), data)

    def first_batch_for(self, model: Model, batch: Piece, seed: int) -> Learned:
        """Go on from a model that has no memory, as it was fitted, loaded or given."""
        size = memory_size(plan_for([self.spec], model.schema))
        guessed = guessed_columns(model.schema.shown, self.options.family)
        return self._learn(model, Memory(seed).with_rows(batch).with_stand_ins(model, guessed, size), batch)

    def next_batch(self, model: Model, memory: Memory, batch: Piece) -> Learned:
        return self._learn(model, memory.with_rows(batch), batch)

    def _started(self, model: Model, memory: Memory, data: Data) -> Learned:
        is_final = memory.rows >= start_rows(plan_for([self.spec], model.schema))
        memory = memory._replace(rows_at_start=None if is_final else memory.rows, reviewed=model)
        return Learned(model, memory, data if is_final else None)

    def _learn(self, before: Model, memory: Memory, batch: Piece) -> Learned:
        """The memory already holds the batch."""
        plan = plan_for([self.spec], before.schema)
        family, size = self.options.family, memory_size(plan)
        if memory.rows_at_start is not None and memory.rows >= min(2 * memory.rows_at_start, start_rows(plan)):
            memory = memory.condensed(family, size)
            sample = memory.standing_for_all()
            data = prepare_piece(sample, self.options, self.spec)
            model = _as_successor(fit_one(self.spec, data, memory.seed), before, sample, batch)
            return self._started(model, memory, data)

        stepped = self._step(before, memory, batch)
        if stepped is None or memory.reviewed is None or has_moved(memory.reviewed, stepped):
            memory = memory.condensed(family, size)
            sample = memory.standing_for_all()
            if stepped is None or _leans_wrongly(stepped, sample):
                stepped = _as_successor(self._refit(before, memory, sample), before, sample, batch)
            memory = memory._replace(reviewed=stepped)
        return Learned(stepped, memory.condensed(family, size) if memory.is_full(size) else memory)

    def _step(self, model: Model, memory: Memory, batch: Piece) -> Model | None:
        """Return None if no step can take the batch, as with a new category or with rows very far away."""
        try:
            numbers = model.schema.encode(batch.frame)
        except InputError:
            return None
        weights = memory.count_scale * batch.weights
        model = NUMPY.run(online_step, (self.spec, model, numbers, weights, memory.total_count))
        return model if model.outcome.sound[0] else None

    def _refit(self, before: Model, memory: Memory, sample: Piece) -> Model:
        """The likelier of a fresh start and one from the present cells. Each is quick, as many may be needed."""
        spec = self.spec.with_one_restart()
        data = prepare_piece(sample, self.options, spec)
        models = [fit_one(spec, data, memory.seed + memory.rows)]
        with suppress(InputError):
            models.append(fit_one(spec, data, memory.seed, _responsibilities(before, sample)))
        return max(models, key=lambda model: weighted_log_likelihood(model, data))
