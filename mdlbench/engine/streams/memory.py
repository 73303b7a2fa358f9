"""What online learning remembers of its rows, so that their order does not decide the model."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from mdlbench.data.stream import Piece, join_pieces
from mdlbench.data.survey import Survey, combine_surveys, most_kept
from mdlbench.data.weights import count_scale
from mdlbench.engine.continuing import rows_so_far
from mdlbench.engine.plan import Plan
from mdlbench.engine.sampling import start_rows
from mdlbench.engine.streams.trends import NEGLIGIBLE
from mdlbench.families import ORDINAL
from mdlbench.model.model import Model

# Condensing copies the whole sample, so recent rows wait until there are so many.
_MOST_RECENT_BATCHES = 256
_MOST_RECENT_ROWS = 2  # times the sample's size


def memory_size(plan: Plan) -> int:
    """How many rows to keep. A fit to n rows loses about `parameters / 2n` nats a row."""
    enough = int(plan.widths[0] * plan.family.dimension / (2 * NEGLIGIBLE))
    return max(start_rows(plan), min(enough, most_kept(plan.family.width)))


class Memory(NamedTuple):
    """All weights here are as the caller gave them."""

    seed: int
    sample: Survey | None = None  # of the rows before the recent ones, in the order in which they came
    recent: tuple[Piece, ...] = ()
    rows: int = 0  # that were given online
    weight: float = 0.0  # of those rows
    earlier_weight: float = 0.0  # that the model stood for before them
    rows_at_start: int | None = 0  # how many the latest start saw, or None once that was enough
    reviewed: Model | None = None  # the model when the order of the rows was last tested

    @property
    def count_scale(self) -> float:
        return count_scale(self.rows, self.weight)

    @property
    def total_count(self) -> float:
        return self.count_scale * (self.earlier_weight + self.weight)

    def _pieces(self) -> list[Piece]:
        return [self.sample.piece, *self.recent] if self.sample else list(self.recent)

    def held(self) -> Piece:
        return join_pieces(self._pieces())

    def is_full(self, size: int) -> bool:
        recent_rows = sum(len(piece.weights) for piece in self.recent)
        return len(self.recent) > _MOST_RECENT_BATCHES or recent_rows > _MOST_RECENT_ROWS * size

    def with_rows(self, piece: Piece) -> "Memory":
        if earlier := self._pieces():  # an array may follow a data frame
            piece = piece._replace(frame=piece.frame.set_axis(earlier[0].frame.columns, axis=1))
        return self._replace(
            recent=(*self.recent, piece),
            rows=self.rows + len(piece.weights),
            weight=self.weight + float(piece.weights.sum()),
        )

    def with_stand_ins(self, model: Model, guessed: Collection[int], size: int) -> "Memory":
        """Let draws from a model take the place of the rows that it learned from, which are gone.

        `guessed` are the positions of the columns whose levels were only guessed from their numbers.
        """
        count = rows_so_far(model)
        # The count joins the seed, or a model that is stored after each batch would gain the same noise each time.
        random = np.random.default_rng([self.seed, int(count)])
        values, _ = model.sample(size, random)
        frame = model.schema.write(random.permutation(values))
        first_batch = self.recent[0].frame
        frame.columns = first_batch.columns
        for position, column in enumerate(model.schema.shown):
            if position in guessed:  # they stay numbers, so that a new start can guess again
                frame.iloc[: len(column.levels), position] = column.levels
            elif column.levels:  # declared, so that a rare one is not lost
                is_ordered = column.kind == ORDINAL or getattr(first_batch.dtypes.iloc[position], "ordered", False)
                frame.isetitem(position, pd.Categorical(frame.iloc[:, position], column.levels, is_ordered))
        earlier_weight = count / self.count_scale
        drawn = Piece(frame, np.full(size, earlier_weight / size), np.zeros(size, int))
        return self._replace(recent=(drawn, *self.recent), earlier_weight=earlier_weight, rows_at_start=None)

    def condensed(self, family: str | Mapping, size: int) -> "Memory":
        """Fold the recent rows into the sample."""
        if not self.recent:
            return self
        random = np.random.default_rng([self.seed, self.rows])
        recent = [Survey.of(piece, random) for piece in self.recent]
        surveys = [self.sample, *recent] if self.sample else recent
        return self._replace(sample=combine_surveys(surveys, family, size), recent=())

    def standing_for_all(self) -> Piece:
        """The sample of a condensed memory, with weights that are counts."""
        assert self.sample is not None and not self.recent
        piece = self.sample.standing_for_all()
        return piece._replace(weights=piece.weights * (self.total_count / piece.weights.sum()))
