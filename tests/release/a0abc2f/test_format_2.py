"""Models of format 2 open whole, and answer as they did."""

import pickle
import runpy
from pathlib import Path

import numpy as np
import pytest

import mdlbench

HERE = Path(__file__).parent
made = runpy.run_path(HERE / "make_fixtures.py")


@pytest.mark.parametrize("name", made["MODELS"])
def test_models_and_pickles_answer_as_they_did_and_are_stored_again(name, tmp_path):
    for model in (mdlbench.load(HERE / f"{name}.npz"), pickle.loads((HERE / f"{name}.pickle").read_bytes())):
        model.save(tmp_path / "again.npz")
        for each in (model, mdlbench.load(tmp_path / "again.npz")):
            np.testing.assert_allclose(made["answers"](each), np.load(HERE / f"{name}.answers.npy"), atol=1e-9)
            assert not each.durations_in_seconds_
            assert name != "warped" or "spend" in each.warps_
