"""Fitting and scoring some repeats of one setting: a batch at once, or one by one."""

import logging
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mdlbench.datasets.sample import Sample, Split
from mdlbench.errors import InputError, describe_error
from mdlbench.estimators.batch import Batch
from mdlbench.picture import take_picture, write_picture
from mdlbench.runs.measures import LABELLED_ROWS, against_truth
from mdlbench.runs.timing import Stopwatch
from mdlbench.targets import accepts

Record = dict[str, Any]
_LARGEST_BATCHED_TABLE = 2**16
_log = logging.getLogger(__name__)


def _judged(record: Record) -> Record:
    if np.isfinite([record["train_nll"], record["test_nll"]]).all():
        return {"status": "ok", "message": "", **record}
    message = f"The errors are {record['train_nll']:g} in training and {record['test_nll']:g} in testing."
    return {**record, "status": "non-finite", "message": message}


def _error(model: Any, rows: Any) -> float:
    scores = np.asarray(model.score_samples(rows.copy()), float)
    if scores.shape != (len(rows),):
        raise InputError(f"score_samples returned shape {scores.shape} for {len(rows)} rows.")
    return -float(scores.mean())


def _clusters(model: Any, rows: Any, **layer: int) -> np.ndarray:
    return pd.factorize(np.asarray(model.predict(rows.copy(), **layer)), use_na_sentinel=False)[0]


class Evaluator:
    """Every model gets its own copy of the same rows, so none can change what another sees."""

    def __init__(self, make_model: Callable[[int], Any], example: Sample, n_train: int, depth: int) -> None:
        self.make_model, self.depth, self.batch = make_model, depth, None
        model, (rows, columns) = make_model(0), example.values.shape
        if Batch.accepts(model):
            batch = Batch(model, n_train, rows - n_train, columns)
            plain = isinstance(example.values, np.ndarray) and np.isfinite(example.values).all()
            if plain and n_train * columns <= _LARGEST_BATCHED_TABLE and batch.size > 1:
                self.batch = batch
        self.size = self.batch.size if self.batch else 1

    def __call__(self, splits: list[Split], picture: Path | None) -> list[Record]:
        """A record for each of at most `size` splits. The first is drawn to `picture`, if that is given."""
        if self.batch is None:
            return [self._one(splits[0], picture)]
        return self._together(self.batch, splits, picture)

    def _one(self, split: Split, picture: Path | None) -> Record:
        try:
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always", UserWarning)
                record = self._fit_and_score(split, picture)
            return _judged({**record, "message": str(caught[0].message) if caught else ""})
        except Exception as error:
            _log.debug("A fit failed", exc_info=True)
            return {"status": "error", "message": describe_error(error)}

    def _fit_and_score(self, split: Split, picture: Path | None) -> Record:
        model, train, test = (
            self.make_model(split.model_seed),
            *map(split.sample.rows, (split.train, split.test)),
        )
        given = train.copy()
        with Stopwatch() as watch:
            model.fit(given)
        record = {"fit_seconds": watch.seconds, "compile_seconds": watch.compile_seconds}
        record |= {"train_nll": _error(model, train), "test_nll": _error(model, test)}
        clusters = groups = None
        if hasattr(model, "predict"):
            record["occupied"] = _clusters(model, train).max() + 1
            if split.sample.labels is not None:
                clusters = _clusters(model, test[:LABELLED_ROWS])
            depth = len(model.layers_) if hasattr(model, "layers_") else self.depth
            if split.sample.groups is not None and depth != 1 and accepts(model.predict, "layer"):
                groups = _clusters(model, test[:LABELLED_ROWS], layer=2)
            if picture and all(hasattr(model, name) for name in ("weights_", "means_", "covariances_")):
                frame = pd.DataFrame(train, columns=split.sample.names)
                write_picture(take_picture(model, frame, model.predict(train)), picture)
        record |= {name: getattr(model, name)(train) for name in ("mdl", "bic") if hasattr(model, name)}
        if hasattr(model, "converged_"):
            record["converged"] = float(model.converged_)
        return {
            **getattr(model, "diagnostics_", {}),
            **record,
            **against_truth(split, test, clusters, groups),
        }

    def _together(self, batch: Batch, splits: list[Split], picture: Path | None) -> list[Record]:
        train = np.stack([split.sample.rows(split.train) for split in splits])
        test = np.stack([split.sample.rows(split.test) for split in splits])
        with Stopwatch() as watch:
            batch.fit(train, np.array([split.model_seed for split in splits]))
        seen, unseen, (length, penalty) = batch.score(train), batch.score(test), batch.model_lengths()
        result, records = batch.result, []
        for i, (split, unsound) in enumerate(zip(splits, batch.unsound, strict=True)):
            if unsound or not np.isfinite(unseen.error[i]):
                records.append(self._one(split, None if i else picture))
                continue
            clusters, total = unseen.cells[i, :LABELLED_ROWS], seen.error[i] * batch.rows
            groups = result.links[0][i].argmax(0)[clusters] if result.links else None
            record = {
                "fit_seconds": watch.seconds / len(splits),
                "compile_seconds": 0 if i else watch.compile_seconds,
                "train_nll": seen.error[i],
                "test_nll": unseen.error[i],
                "occupied": np.count_nonzero(np.bincount(seen.cells[i])),
                "mdl": total + length[i],
                "bic": 2 * total + penalty,
                "converged": float(result.state.converged[i]),
            }
            records.append(_judged(record | against_truth(split, test[i], clusters, groups)))
            if picture and not i:
                frame = pd.DataFrame(train[0], columns=split.sample.names)
                write_picture(take_picture(batch.member(0), frame, seen.cells[0]), picture)
        return records
