"""Fitting a stream that can be read again and again: a start on a sample of it, and then a few passes."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from hashlib import sha256
from pathlib import Path
from types import NoneType
from typing import cast

import numpy as np

from mdlbench.arrays import trees
from mdlbench.arrays.backends import NUMPY
from mdlbench.data.checks import renumbering
from mdlbench.data.data import Data
from mdlbench.data.options import TableOptions
from mdlbench.data.stream import Piece, Stream
from mdlbench.data.survey import Survey
from mdlbench.engine.continuing import statistics_of
from mdlbench.engine.fit import fit_one, require_sound
from mdlbench.engine.iteration import merge
from mdlbench.engine.passes import Progress, backend_for_passes, first_sample, make_passes
from mdlbench.engine.plan import Plan, plan_for, settings_for
from mdlbench.engine.preparation import prepare_data
from mdlbench.engine.sampling import sampler
from mdlbench.engine.spec import Spec
from mdlbench.engine.state import State, Statistics
from mdlbench.engine.streams import messages
from mdlbench.engine.streams.checkpoints import Checkpoint, read_checkpoint
from mdlbench.engine.streams.message_forms import ModelForms, Start
from mdlbench.engine.streams.team import Team
from mdlbench.engine.warping import weighted_log_likelihood
from mdlbench.model.model import Model

_STARTS = 4  # fits of the sample that compete, if the spec leaves the number of restarts open
_log = logging.getLogger(__name__)


def prepare_piece(piece: Piece, options: TableOptions, spec: Spec) -> Data:
    """Make a fit's data of some rows of a stream. An error names a row by its place in the whole stream."""
    with renumbering(piece.positions.item):
        data, _ = prepare_data(piece.frame, piece.sample_weight, options, spec)
    return data


@dataclass(frozen=True)
class StreamFit:
    """All processes of the team make the same calls, each with its own stream."""

    spec: Spec
    stream: Stream
    survey: Survey  # of the streams of all processes
    sample: Data  # the survey's rows, with weights that stand for all rows
    seed: int
    team: Team

    def run(self, checkpoint_path: str | Path | None, arguments: str) -> Model:
        """`arguments` is all that decides the model besides the rows. It tells this fit's checkpoint from others."""
        forms = ModelForms(self.sample.schema, self.spec.layers)
        if self.survey.whole:
            return self.team.first(partial(fit_one, self.spec, self.sample, self.seed), forms.model)

        identity = arguments, self.sample.schema, self.survey.rows, self.survey.digest
        digest = sha256(repr(identity).encode()).hexdigest()
        checkpoint = self.team.first(partial(_matching_checkpoint, checkpoint_path, digest), forms.checkpoint)
        if checkpoint:
            _log.info("Going on from pass %d, in %s.", checkpoint.progress.model.outcome.iterations[0], checkpoint_path)
        else:
            checkpoint = Checkpoint(digest, self.seed, Progress.starting(self._start(forms), self.sample))
        for progress in self._passes(checkpoint.progress):
            if checkpoint_path is not None:
                write = partial(checkpoint._replace(progress=progress).write, checkpoint_path)
                self.team.first(write, messages.plain_form(NoneType))
        return require_sound(progress.model, self.spec)

    def _start(self, forms: ModelForms) -> Model:
        """The likeliest of a few fits to a part of the sample. They cost little beside a pass, and are shared out."""
        plan = plan_for([self.spec], self.sample.schema)
        part = first_sample(plan, np.array([self.seed]), sampler(self.sample))
        part = part if part.rows < self.sample.rows else self.sample
        count = _STARTS if self.spec.restarts.count is None else 1
        seeds = np.random.default_rng(self.seed).integers(2**31, size=count)

        def tried(seed: int) -> Start:
            model = fit_one(self.spec, part, seed)
            return Start(-weighted_log_likelihood(model, self.sample), model)

        def likeliest(starts: Iterable[Start | None]) -> Start | None:
            return min(filter(None, starts), key=lambda start: start.cost, default=None)

        my_seeds = seeds[self.team.index :: self.team.size].tolist()
        starts = self.team.each(lambda: likeliest(map(tried, my_seeds)), forms.start)
        return cast(Start, likeliest(starts)).model

    def _passes(self, progress: Progress) -> Iterator[Progress]:
        schema = progress.model.schema
        sample = replace(self.sample.warped(schema.warps), scaling=progress.model.scaling)
        backend = backend_for_passes(self.spec, schema, self.survey.rows // self.team.size)

        def over_my_rows(plan: Plan, state: State, total: Statistics) -> Statistics:
            for piece in self.stream:
                with renumbering(piece.positions.item):
                    numbers = schema.encode(piece.frame)
                data = sample.with_rows(numbers, self.survey.count_scale * piece.weights)
                total = merge(total, statistics_of(plan, state, data, backend))
            return total

        def over_all_rows(plan: Plan, state: State) -> Statistics:
            zero = trees.apply(np.zeros_like, statistics_of(plan, state, sample.take(np.s_[:1]), NUMPY))
            of_each_process = self.team.each(partial(over_my_rows, plan, state, zero), messages.form_like(zero))
            return reduce(merge, filter(None, of_each_process))

        settings = settings_for([self.spec], sample, np.array([self.seed]))
        return make_passes(plan_for([self.spec], schema), settings, over_all_rows, sampler(sample), progress)


def _matching_checkpoint(path: str | Path | None, digest: str) -> Checkpoint | None:
    checkpoint = read_checkpoint(path)
    if checkpoint and checkpoint.digest != digest:
        _log.warning("%s is of other rows or arguments, so the fit starts afresh.", path)
        return None
    return checkpoint
