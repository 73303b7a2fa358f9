"""A pickle holds no training row, in the data's units or in the fitted ones, unless the model needs it."""

import pickle

import numpy as np
import pandas as pd
import pytest

from mdlbench import AutoN, ClusterN, SoftN


def share_held(model, *tables):
    stored = pickle.dumps(model)
    return max(np.mean([any(value.tobytes() in stored for value in row) for row in table]) for table in tables)


def test_a_baseline_holds_no_rows_and_checks_the_names_of_its_columns(make_model, clusters):
    rows, frame = clusters[0], pd.DataFrame(clusters[0], columns=["a", "b"])
    model = pickle.loads(pickle.dumps(make_model().fit(frame)))
    fitted_rows = model.units_.standardize(rows) if hasattr(model, "units_") else rows
    assert share_held(model, rows, fitted_rows) < 0.2  # a few are quantiles
    assert list(model.feature_names_in_) == ["a", "b"]
    for other in (frame[["b", "a"]], frame.rename(columns={"b": "c"})):
        for method in {"score_samples", "predict"}.intersection(dir(model)):
            with pytest.raises(ValueError, match="feature names should match"):
                getattr(model, method)(other)
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        np.testing.assert_allclose(model.score_samples(rows), model.score_samples(frame))


@pytest.mark.parametrize("model", [SoftN(warp=True), AutoN(max_cells=3, effort=0.1), ClusterN(3)], ids=repr)
def test_an_estimator_holds_no_rows(model, clusters):
    assert share_held(model.set_params(random_state=0).fit(clusters[0]), clusters[0]) < 0.2


def test_partial_fit_holds_rows_only_until_its_start_is_made():
    rows = np.random.default_rng(0).normal(size=(9000, 2))
    model = SoftN(1, random_state=0).partial_fit(rows[:100])
    assert share_held(model, rows[:100]) == 1
    assert share_held(model.partial_fit(rows[100:8500]).partial_fit(rows[8500:]), rows[::45]) < 0.02
