"""Fitting a network to rows that are never all in memory, by passes over batches."""

import json
import logging
from collections.abc import Callable, Iterable
from functools import partial, reduce
from hashlib import sha256
from numbers import Integral
from pathlib import Path
from types import NoneType
from typing import Self, cast

import numpy as np
from numpy.typing import ArrayLike

from mdlbench.arrays import trees
from mdlbench.arrays.backends import NUMPY, choose_backend
from mdlbench.arrays.protocol import Backend
from mdlbench.errors import InputError, check_choice
from mdlbench.estimators.base import MixtureEstimator
from mdlbench.estimators.checkpoints import Checkpoint, read_checkpoint
from mdlbench.estimators.inputs import TableLike
from mdlbench.estimators.message_forms import SURVEY, Shape, Start
from mdlbench.estimators.model import Model
from mdlbench.estimators.training import Training
from mdlbench.network import messages
from mdlbench.network.iteration import merge
from mdlbench.network.onward import statistics_of
from mdlbench.network.passes import Progress, first_sample, passes
from mdlbench.network.problem import Plan, Settings, State, Statistics
from mdlbench.network.sampling import sampler
from mdlbench.network.team import Team
from mdlbench.tables.checks import renumbering
from mdlbench.tables.schema import Schema
from mdlbench.tables.stream import Piece, Stream
from mdlbench.tables.survey import Survey, of_all, survey

BROKE_DOWN = "The fit broke down: a cell is singular in {}. Use more blur or fewer cells."
_STARTS = 4
_log = logging.getLogger(__name__)


def _checkpoint_of(path: str | Path | None, digest: str) -> Checkpoint | None:
    if (saved := read_checkpoint(path)) and saved.fit != digest:
        _log.warning("%s is of other rows or arguments, so the fit starts afresh.", path)
        return None
    return saved


class Streaming(MixtureEstimator):
    """The part of a network that takes its rows in batches."""

    init: str | ArrayLike
    n_init: int | str

    def _check_settings(self) -> tuple[int, ...]:
        raise NotImplementedError

    def _plan(self, schema: Schema, rows: int) -> Plan:
        raise NotImplementedError

    def _settings(self, training: Training, seeds: np.ndarray) -> Settings:
        raise NotImplementedError

    def _starts(self) -> int:
        raise NotImplementedError

    def _learned(self, training: Training, seed: int, links: np.ndarray | None = None) -> tuple[Training, Model]:
        raise NotImplementedError

    def _finish(self, training: Training, model: Model) -> None:
        raise NotImplementedError

    def _backend_for_passes(self, plan: Plan, rows: int) -> Backend:
        return choose_backend(self.backend, 1, rows, plan.widths[0], plan.observer.coupled, few_passes=True)

    def _stream_widths(self) -> tuple[int, ...]:
        if not isinstance(self.init, str):
            raise InputError('An init array belongs to the rows of one table. For batches, use init="auto".')
        return self._check_settings()

    def fit_batches(
        self,
        make_batches: Callable[[], Iterable[TableLike]],
        distributed: bool = False,
        *,
        weight_column: str | int | None = None,
        checkpoint: str | Path | None = None,
    ) -> Self:
        """Fit a table that is too large for memory, by a few passes over its rows, which may be in any order.

        Parameters
        ----------
        make_batches : callable
            Each call gives a fresh iterable of arrays or DataFrames, with the same rows as the last.
        distributed : bool, default=False
            Every process that `jax.distributed.initialize` has joined makes this call, each with its own rows, and
            all end with the model of all rows.
        weight_column : str or int, optional
            A column that is not modelled, but says how many times each row counts.
        checkpoint : str or Path, optional
            A file that is written after each pass. The same fit of the same rows goes on from it.

        Returns
        -------
        self
        """
        check_choice("distributed", distributed, (True, False))
        team, stream = Team(distributed), Stream(make_batches, weight_column)
        self._forget()
        if len(set(team.each(self._arguments, messages.plain(str)))) > 1:
            raise InputError("The processes of a distributed fit must give their estimators the same arguments.")
        seed = team.first(partial(self._seed_of, checkpoint), messages.plain(int))
        random, digests = np.random.default_rng([seed, team.index]), checkpoint is not None
        surveys = team.each(lambda: survey(stream, self.family, random, digests), SURVEY)
        return self._fit_surveyed(stream, of_all(surveys, self.family), seed, checkpoint, team)

    def _arguments(self) -> str:
        """Those that decide the model. A fit may go on with another `max_iter`."""
        self._stream_widths()
        return json.dumps(self._description()["arguments"] | {"max_iter": None, "class": type(self).__name__})

    def _seed_of(self, checkpoint: str | Path | None) -> int:
        saved = read_checkpoint(checkpoint)
        return saved.seed if saved and not isinstance(self.random_state, Integral) else self._seed()

    def _training_of(self, sample: Piece) -> Training:
        widths = self._stream_widths()
        with renumbering(sample.positions.item):
            return self._training(sample.frame, sample.sample_weight, widths[0], widths, self._starts())[0]

    def _start(self, training: Training, seed: int, team: Team) -> Model:
        """The likeliest of a few fits to a part of the sample, which cost little beside a pass, shared out."""
        plan, (numbers, (weights,), *_) = self._plan(training.schema, training.rows), training.tables
        some = first_sample(plan, self._settings(training, np.array([seed])), sampler(plan, training.tables))
        part = training._replace(tables=some) if some.weights.size < training.rows else training
        seeds = np.random.default_rng(seed).integers(2**31, size=_STARTS if self.n_init == "auto" else 1)

        def tried(seed: int) -> Start:
            model = self._learned(part, seed)[1]
            return Start(float(-model.log_likelihoods(model.schema.warped(numbers)) @ weights), model)

        def likeliest(starts: Iterable[Start | None]) -> Start | None:
            return min(filter(None, starts), key=lambda start: start.cost, default=None)

        own_seeds = seeds[team.index :: team.size].tolist()
        found = team.each(lambda: likeliest(map(tried, own_seeds)), Shape(training.schema, plan.widths).start)
        return cast(Start, likeliest(found)).model

    def _under_warps(self, training: Training, schema: Schema) -> Training:
        return training.warped(schema.warps, self.standardize) if schema.warps else training

    def _fit_surveyed(self, stream: Stream, found: Survey, seed: int, path: str | Path | None, team: Team) -> Self:
        training = self._training_of(found.standing_for_all())
        forms = Shape(training.schema, self._stream_widths())
        if found.whole:
            model = team.first(lambda: self._learned(training, seed)[1], forms.model)
            self._finish(self._under_warps(training, model.schema), model.by_size())
            return self
        digest = sha256(repr((self._arguments(), training.schema, found.rows, found.digest)).encode()).hexdigest()

        if begun := team.first(partial(_checkpoint_of, path, digest), forms.checkpoint):
            _log.info("Going on from pass %d, in %s.", begun.progress.network.iterations[0], path)
        else:
            schema, network, _ = self._start(training, seed, team)
            begun = Checkpoint(digest, seed, schema, Progress.starting(network, training.tables))
        training = self._under_warps(training, begun.schema)
        plan, settings = self._plan(training.schema, training.rows), self._settings(training, np.array([seed]))
        tables = training.tables._replace(scaling=begun.progress.network.scaling)
        backend = self._backend_for_passes(plan, found.rows // team.size)

        def of_own_rows(plan: Plan, state: State, total: Statistics) -> Statistics:
            for piece in stream:
                with renumbering(piece.positions.item):
                    numbers = training.schema.encode(self._table_for(training.schema, piece.frame))
                own = tables._replace(numbers=numbers[None], weights=found.count_scale * piece.weights[None])
                total = merge(total, statistics_of(plan, state, own, backend))
            return total

        def over_all(plan: Plan, state: State) -> Statistics:
            zero = trees.apply(np.zeros_like, statistics_of(plan, state, tables.some(np.s_[:1]), NUMPY))
            shares = team.each(partial(of_own_rows, plan, state, zero), messages.like(zero))
            return reduce(merge, filter(None, shares))

        for progress in passes(plan, settings, over_all, sampler(plan, tables), begun.progress):
            if path is not None:
                team.first(partial(begun._replace(progress=progress).write, path), messages.plain(NoneType))
        self._finish(training, self._sound(Model(training.schema, progress.network)).by_size())
        return self

    def _sound(self, model: Model) -> Model:
        if not model.network.sound[0]:
            raise InputError(BROKE_DOWN.format(self.dtype))
        return model
