"""The forms in which a distributed fit sends its samples, models and checkpoints, and the checks of each."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mdlbench.data.schema import Schema
from mdlbench.data.stream import Piece
from mdlbench.data.survey import Survey
from mdlbench.engine.streams.checkpoints import Checkpoint
from mdlbench.engine.streams.messages import Form, Message, checked
from mdlbench.families.base.column import plain
from mdlbench.model import saving
from mdlbench.model.model import Model
from mdlbench.model.validity import check_model


def _write_column(values: pd.Series) -> tuple[dict[str, Any] | None, np.ndarray]:
    """Numbers go as they are, and anything else as codes, with the values that these stand for."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return {"values": list(map(plain, values.cat.categories)), "ordered": values.cat.ordered}, values.array.codes
    if values.dtype.kind in "iuf":
        return None, values.to_numpy(float, na_value=np.nan) if values.hasnans else np.array(values.array)
    codes, distinct = pd.factorize(values)
    return {"values": list(map(plain, distinct))}, codes


def _read_column(coding: dict[str, Any] | None, array: np.ndarray) -> pd.Series:
    if coding is None:
        return pd.Series(array)
    values = pd.Series(pd.Categorical.from_codes(array, coding["values"], coding.get("ordered", False)))
    return values if "ordered" in coding else values.astype(object).infer_objects()


def _write_survey(found: Survey) -> Message:
    frame, weights, positions = found.piece
    arrays = {"weights": weights, "positions": positions, "keys": found.keys, "notable": found.notable}
    columns = []
    for place, (name, values) in enumerate(frame.items()):
        coding, arrays[f"column{place}"] = _write_column(values)
        columns.append([plain(name), coding])
    totals = {"rows": found.rows, "mass": found.mass, "digest": found.digest, "threshold": found.threshold}
    return Message({"columns": columns, **totals}, arrays)


def _read_survey(message: Message) -> Survey:
    header, arrays = message
    shape = (len(arrays["weights"]),)
    columns = [
        _read_column(coding, checked(arrays[f"column{place}"], shape, "iuf")).rename(name)
        for place, (name, coding) in enumerate(header["columns"])
    ]
    weights, keys = (checked(arrays[name], shape, "f") for name in ("weights", "keys"))
    if not ((weights > 0).all() and len(weights) <= header["rows"]):
        raise ValueError("its sample is impossible")
    piece = Piece(pd.concat(columns, axis=1), weights, checked(arrays["positions"], shape, "i"))
    totals = int(header["rows"]), float(header["mass"]), int(header["digest"]), float(header["threshold"])
    return Survey(piece, keys, checked(arrays["notable"], shape, "b"), *totals)


SURVEY = Form(_write_survey, _read_survey)


class Start(NamedTuple):
    cost: float
    model: Model


class ModelForms(NamedTuple):
    """The forms of what holds a model. They refuse one of other columns or layers; only its warps may differ."""

    schema: Schema
    widths: tuple[int, ...]

    def _check(self, model: Model) -> Model:
        check_model(model)
        if (model.schema.with_warps({}), model.widths) != self:
            raise ValueError("its model has other columns or layers")
        return model

    @property
    def model(self) -> Form[Model]:
        return Form(
            lambda model: Message(*saving.to_arrays(model)), lambda message: self._check(saving.from_arrays(*message))
        )

    @property
    def start(self) -> Form[Start]:
        def write(start: Start) -> Message:
            header, arrays = self.model.write(start.model)
            return Message(header | {"cost": start.cost}, arrays)

        return Form(write, lambda message: Start(float(message.header["cost"]), self.model.read(message)))

    @property
    def checkpoint(self) -> Form[Checkpoint]:
        def read(message: Message) -> Checkpoint:
            found = Checkpoint.from_arrays(*message)
            self._check(found.progress.model)
            self._check(found.progress.ahead)
            return found

        return Form(lambda found: Message(*found.to_arrays()), read)
