"""What travels between processes comes back equal, and nothing else is accepted."""

import io
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from mdlbench import SoftN
from mdlbench.data.stream import Stream
from mdlbench.data.survey import survey
from mdlbench.engine.streams import messages, team
from mdlbench.engine.streams.message_forms import SURVEY, ModelForms
from mdlbench.engine.streams.messages import Message
from mdlbench.errors import InputError

SUMS = (np.zeros(3), (np.zeros((3, 2)),))
UNPICKLED = []


class Noticed:
    def __reduce__(self):
        return UNPICKLED.append, (1,)


@pytest.fixture
def receive(monkeypatch):
    """Be the first of two processes, and get these bytes from the second."""

    def run(content, form):
        monkeypatch.setattr(team, "exchange", lambda own: [own, content])
        pair = team.Team()
        pair.size = 2
        return pair.each(lambda: None, form)[1]

    return run


def archive(save, **arrays):
    save(file := io.BytesIO(), header=np.array(b'{"result": null}'), **arrays)
    return file.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        pickle.dumps(Noticed()),
        archive(np.savez, first=np.array([Noticed()] * 3), second=np.zeros((3, 2))),
        archive(np.savez, first=np.zeros(3), second=np.zeros((2, 3))),
        archive(np.savez, first=np.zeros(3)),
        archive(np.savez, first=np.array(["a", "b", "c"]), second=np.zeros((3, 2))),
        archive(np.savez_compressed, first=np.zeros(10**6), second=np.zeros((3, 2))),
        team._packed(SUMS, messages.form_like(SUMS))[:-30],
    ],
    ids=["pickle", "objects", "shape", "count", "type", "swelling", "cut short"],
)
def test_other_messages_are_refused_and_run_nothing(receive, content):
    with pytest.raises(ConnectionError, match="message of process 1 is not what this fit expects"):
        receive(content, messages.form_like(SUMS))
    assert not UNPICKLED


def test_a_length_past_the_limit_is_refused_before_any_room_is_made(monkeypatch):
    monkeypatch.setattr(team, "_all_gathered", lambda own: np.array([own, 2**32 - 1]))
    with pytest.raises(InputError, match="bytes in a message"):
        team.exchange(b"hello")


def test_a_sample_of_any_columns_arrives_as_it_was_sent(receive):
    frame = pd.DataFrame(
        {
            "x": [0.5, np.nan, 2],
            7: [1, 2, 3],
            "flag": [True, False, True],
            "word": pd.Series(["a", np.nan, 1], dtype=object),
            "size": pd.Categorical(["low", "high", None], ["low", "mid", "high"], ordered=True),
            "price": [Decimal("1.5"), Decimal(2), Decimal(2)],
            "count": pd.array([1, None, 3], "Int64"),
        }
    )
    sent = survey(Stream(lambda: [frame]), "auto", np.random.default_rng(0), digests=True)
    found = receive(team._packed(sent, SURVEY), SURVEY)
    pd.testing.assert_frame_equal(found.piece.frame, frame.astype({"price": float, "count": float}))
    assert found[3:] == sent[3:]
    header, arrays = SURVEY.write(sent)
    for change in ({"keys": np.zeros(2)}, {"column3": np.array([0, 1, 9])}, {"weights": -np.ones(3)}):
        with pytest.raises(ConnectionError):
            receive(Message({"result": header}, arrays | change).packed(), SURVEY)


def test_a_model_must_be_a_density_of_this_fits_shape(receive, base):
    model = SoftN((3, 1), n_init=1, random_state=0).fit(base).model_
    form = ModelForms(model.schema, (3, 1)).model
    found = receive(team._packed(model, form), form)
    np.testing.assert_array_equal(found.log_likelihoods(base), model.log_likelihoods(base))
    with pytest.raises(ConnectionError, match="other columns or layers"):
        receive(team._packed(model, form), ModelForms(model.schema, (4, 1)).model)
    header, arrays = form.write(model)
    with pytest.raises(ConnectionError, match="weights do not sum to 1"):
        receive(Message({"result": header}, arrays | {"layer1.weights": np.ones(3)}).packed(), form)
