"""What `partial_fit` remembers of its rows, so that their order does not decide the model."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from mdlbench.estimators import views
from mdlbench.estimators.model import Model
from mdlbench.network.fitted import FittedNetwork
from mdlbench.network.problem import Plan
from mdlbench.network.sampling import start_rows
from mdlbench.network.trends import NEGLIGIBLE
from mdlbench.tables.kinds import ORDINAL
from mdlbench.tables.stream import Piece, joined
from mdlbench.tables.survey import Survey, combined, most_kept
from mdlbench.tables.weights import count_scale

_MOST_RECENT = 256  # batches


def sample_size(plan: Plan) -> int:
    """A fit to n rows loses about `parameters / 2n` nats a row."""
    enough = int(plan.widths[0] * plan.family.dimension / (2 * NEGLIGIBLE))
    return max(start_rows(plan), min(enough, most_kept(plan.family.width)))


class Memory(NamedTuple):
    """All weights here are as the caller gave them."""

    seed: int
    sample: Survey | None = None  # of the rows before the recent ones, in the order in which they came
    recent: tuple[Piece, ...] = ()
    rows: int = 0  # that `partial_fit` was given
    weight: float = 0.0  # theirs
    earlier_weight: float = 0.0  # that the model stood for before those
    started: int | None = 0  # how many rows the last start saw, or None once that is enough
    reviewed: FittedNetwork | None = None  # the network when the order of the rows was last tested

    @property
    def count_scale(self) -> float:
        return count_scale(self.rows, self.weight)

    @property
    def total_count(self) -> float:
        return self.count_scale * (self.earlier_weight + self.weight)

    def _pieces(self) -> list[Piece]:
        return [*([self.sample.piece] if self.sample else []), *self.recent]

    def held(self) -> Piece:
        return joined(self._pieces())

    def is_full(self, size: int) -> bool:
        return len(self.recent) > _MOST_RECENT or sum(len(piece.weights) for piece in self.recent) > size

    def with_rows(self, piece: Piece) -> "Memory":
        if earlier := self._pieces():  # an array may follow a data frame
            piece = piece._replace(frame=piece.frame.set_axis(earlier[0].frame.columns, axis=1))
        rows, weight = self.rows + len(piece.weights), self.weight + float(piece.weights.sum())
        return self._replace(recent=(*self.recent, piece), rows=rows, weight=weight)

    def with_stand_ins(self, model: Model, guessed: Collection[int], count: float, size: int) -> "Memory":
        """Draws from a model take the place of the rows that it learned from, which are gone."""
        # The count joins the seed, or a model that is stored after each batch would gain the same noise each time.
        random, earlier = np.random.default_rng([self.seed, int(count)]), count / self.count_scale
        frame = model.schema.write(random.permutation(views.sample(model.views, size, random)[0]))
        frame.columns = (like := self.recent[0].frame).columns
        for position, column in enumerate(model.schema.shown):
            if position in guessed:  # they stay numbers, so that a new start can guess again
                frame.iloc[: len(column.levels), position] = column.levels
            elif column.levels:  # declared, so that a rare one is not lost
                is_ordered = column.kind == ORDINAL or getattr(like.dtypes.iloc[position], "ordered", False)
                frame.isetitem(position, pd.Categorical(frame.iloc[:, position], column.levels, is_ordered))
        drawn = Piece(frame, np.full(size, earlier / size), np.zeros(size, int))
        return self._replace(recent=(drawn, *self.recent), earlier_weight=earlier, started=None)

    def sampled(self, family: str | Mapping, size: int) -> "Memory":
        """With the recent rows folded into the sample."""
        if not self.recent:
            return self
        recent = Survey.of(joined(list(self.recent)), np.random.default_rng([self.seed, self.rows]))
        return self._replace(
            sample=combined([self.sample, recent] if self.sample else [recent], family, size), recent=()
        )

    def standing_for_all(self) -> Piece:
        """The sample, with weights that are counts. There must be no recent rows."""
        assert self.sample is not None and not self.recent
        piece = self.sample.standing_for_all()
        return piece._replace(weights=piece.weights * (self.total_count / piece.weights.sum()))
