"""Fitting a network to rows that come once, in any order."""

from contextlib import suppress
from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from mdlbench.arrays.backends import NUMPY, choose_backend
from mdlbench.errors import InputError
from mdlbench.estimators.inputs import TableLike
from mdlbench.estimators.memory import Memory, sample_size
from mdlbench.estimators.model import Model
from mdlbench.estimators.streaming import Streaming
from mdlbench.estimators.training import Training
from mdlbench.network.blocks import Tables
from mdlbench.network.numbering import matched
from mdlbench.network.onward import rows_so_far, stepped, with_footing
from mdlbench.network.problem import Plan
from mdlbench.network.sampling import start_rows
from mdlbench.network.trends import has_moved, has_trend
from mdlbench.tables.checks import renumbering
from mdlbench.tables.columns import as_frame, plain_table
from mdlbench.tables.kinds import GAUSSIAN
from mdlbench.tables.stream import Piece
from mdlbench.tables.weights import check_weights

_ROWS_TESTED = 4096


def _posterior(model: Model, rows: Piece) -> np.ndarray:
    """`(1, rows, cells)`. A category that the model lacks counts as missing."""
    frame = rows.frame.copy(deep=False)
    for position, column in enumerate(model.schema.shown):
        if column.levels:
            values = frame.iloc[:, position]
            frame.isetitem(position, values.where(values.isin(column.levels)))
    return model.network.density.ask("posterior", model.schema.encode(frame)[None])


class Online(Streaming):
    """The part of a network that learns step by step."""

    _memory: Memory

    def _forget(self) -> None:
        super()._forget()
        self.__dict__.pop("_memory", None)

    def partial_fit(self, X: TableLike, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from one more batch of rows, by a step along the natural gradient.

        A bounded sample of all rows so far is kept. The fit starts again on it when the first rows have doubled, when
        a new category comes, and when the rows prove to be sorted. Cells keep their numbers.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_columns)
        y : None
        sample_weight : array-like of shape (n_rows,), optional

        Returns
        -------
        self
        """
        self._stream_widths()
        is_first = not hasattr(self, "_model")
        self._table(X, self.family == GAUSSIAN, reset=is_first)
        frame = as_frame(plain_table(X)).copy()
        weights = check_weights(sample_weight, len(frame))
        batch = Piece(frame, np.ones(len(frame)) if weights is None else weights.copy(), np.arange(len(frame)))
        batch = batch if batch.weights.all() else batch.take(batch.weights > 0)
        if is_first:
            training, model = self._learned_apart(batch, seed := self._seed())
            self._begin(training, model.by_size(), Memory(seed).with_rows(batch))
        else:
            self._go_on(batch)
        return self

    def _learned_apart(
        self, rows: Piece, seed: int, links: np.ndarray | None = None, **changes: Any
    ) -> tuple[Training, Model]:
        """By a copy, so that a bad batch loses nothing."""
        other = copy(self).set_params(**changes)
        return other._learned(other._training_of(rows), seed, links)

    def _begin(self, training: Training, model: Model, memory: Memory) -> None:
        """Adopt a start on the first rows. It is the last if they are enough, and only then are its faults told."""
        is_last = memory.rows >= start_rows(self._plan(model.schema, 1))
        if is_last:
            self._finish(training, model)
        else:
            self._adopt(model)
        self._memory = memory._replace(started=None if is_last else memory.rows, reviewed=model.network)

    def _go_on(self, batch: Piece) -> None:
        plan = self._online_plan()
        memory, size = self._memory_with(batch, plan), sample_size(plan)
        if memory.started is not None and memory.rows >= min(2 * memory.started, start_rows(plan)):
            sample = (memory := memory.sampled(self.family, size)).standing_for_all()
            training, start = self._learned_apart(sample, memory.seed)
            self._begin(training, self._successor(start, sample, batch), memory)
            return
        model = self._stepped(plan, batch, memory)
        if model is None or memory.reviewed is None or has_moved(memory.reviewed, model.network):
            sample = (memory := memory.sampled(self.family, size)).standing_for_all()
            if model is None or self._leans_wrongly(model, sample):
                model = self._successor(self._refitted(sample, memory), sample, batch)
            memory = memory._replace(reviewed=model.network)
        self._adopt(model)
        self._memory = memory.sampled(self.family, size) if memory.is_full(size) else memory

    def _online_plan(self) -> Plan:
        plan = replace(self._plan(self._model.schema, 1), dtype="float64")
        fitted = tuple(len(layer.weights) for layer in self.layers_), self.dof_ is not None
        covariance_type = "diag" if self.covariance_type == "factor" else self.covariance_type
        if (plan.widths, plan.tails) != fitted or covariance_type != self._model.schema.covariance_type:
            raise InputError("layers, covariance_type or tails differ from the fitted model's. Start anew with fit.")
        return plan

    def _memory_with(self, batch: Piece, plan: Plan) -> Memory:
        if hasattr(self, "_memory"):
            return self._memory.with_rows(batch)
        memory = Memory(self._seed()).with_rows(batch)  # the model was fitted, loaded or given
        return memory.with_stand_ins(
            self._model, self._guessed_columns(), rows_so_far(self._model.network), sample_size(plan)
        )

    def _stepped(self, plan: Plan, batch: Piece, memory: Memory) -> Model | None:
        """None if no step can take the batch, as with a new category or rows very far away."""
        schema, network, _ = self._model
        is_plain = schema.continuous == len(schema.shown) and all(
            kind in (np.float32, np.float64) for kind in batch.frame.dtypes
        )
        try:
            numbers = schema.encode(batch.frame.to_numpy(float) if is_plain else batch.frame)
        except InputError:
            return None
        counts, unit = memory.count_scale * batch.weights, np.ones_like(network.scaling[1])
        training = Training(schema, Tables(numbers[None], counts[None], network.scaling, unit > 0), unit, plan.dtype)
        settings, backend = self._settings(training, np.zeros(1, int)), choose_backend(self.backend)
        given = plan, with_footing(network, settings), settings, training.tables, memory.total_count, backend
        network = NUMPY.run(stepped, given)
        return Model(schema, network) if network.sound[0] else None

    def _leans_wrongly(self, model: Model, sample: Piece) -> bool:
        tested = sample.take(np.s_[:: len(sample.weights) // _ROWS_TESTED + 1])
        return has_trend(model.network, model.schema.encode(tested.frame), tested.weights)

    def _refitted(self, sample: Piece, memory: Memory) -> Model:
        """The likelier of a fresh start and one from the present cells. Each is quick, as many may be needed."""
        found = [self._learned_apart(sample, memory.seed + memory.rows, n_init=1)[1]]
        with suppress(InputError):
            links = _posterior(self._model, sample).mT[None]
            found.append(self._learned_apart(sample, memory.seed, links, n_init=1)[1])
        return max(
            found, key=lambda model: model.log_likelihoods(model.schema.encode(sample.frame)[None]) @ sample.weights
        )

    def _successor(self, model: Model, sample: Piece, batch: Piece) -> Model:
        """A model of the sample, with its cells numbered as the present ones are."""
        with renumbering(batch.positions.item):
            model.schema.read(batch.frame)  # which refuses a bad row that the sample lacks
        own, theirs = _posterior(model, sample) * sample.weights[:, None], _posterior(self._model, sample)
        return model._replace(network=matched(model.network, own, self._model.network, theirs))

    def __getstate__(self) -> dict[str, Any]:
        """Rows are stored only while the start is unfinished."""
        state = super().__getstate__()
        if (memory := state.pop("_memory", None)) and memory.started is not None:
            state["_first_rows"] = (*memory.held(), memory.started)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({name: value for name, value in state.items() if name != "_first_rows"})
        if "_first_rows" in state:
            *parts, started = state["_first_rows"]
            held = Piece(*parts)
            self._memory = Memory(self._seed(), started=started).with_rows(held.take(held.weights > 0))
