"""The family that docs/architecture.md shows works everywhere, given its one entry."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from mdlbench import AutoN, SoftN, load
from mdlbench.families import FAMILIES

PAGE = Path(__file__).parents[2] / "docs/architecture.md"


@pytest.fixture(autouse=True)
def geometric(monkeypatch):
    (code,) = (
        block for block in re.findall(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.S) if "class " in block
    )
    names = {"__name__": __name__}
    exec(code, names)
    monkeypatch.setitem(FAMILIES, "geometric", names["Geometric"])


@pytest.mark.usefixtures("x64")
def test_it_fits_scores_imputes_samples_saves_and_exports(tmp_path):
    random, group = np.random.default_rng(0), np.arange(900) % 3 == 0
    table = pd.DataFrame({"size": random.normal(8 * group), "waits": random.geometric(0.5 - 0.4 * group) - 1})
    family = {"waits": "geometric"}
    model = SoftN((2, 1), family=family, random_state=0).fit(table)
    np.testing.assert_allclose(model.means_[:, 1], [1, 9], rtol=0.15)

    waits = np.arange(5)
    expected = stats.geom(1 / (1 + model.means_[:, 1]), loc=-1).pmf(waits[:, None]) @ model.weights_
    np.testing.assert_allclose(np.exp(model.score_samples(pd.DataFrame({"size": np.nan, "waits": waits}))), expected)
    assert model.impute(pd.DataFrame({"size": [8], "waits": np.nan}))["waits"][0] == pytest.approx(model.means_[1, 1])
    assert model.sample(5000, random_state=0)[0][:, 1].mean() == pytest.approx(table["waits"].mean(), rel=0.1)
    assert model.conditional(pd.DataFrame({"size": [8]}), "waits").mean() == pytest.approx([model.means_[1, 1]])
    model.save(tmp_path / "model.npz")
    scores = load(tmp_path / "model.npz").score_samples(table)
    np.testing.assert_allclose(model.to_numpyro().log_prob(table.to_numpy()), scores)
    assert AutoN(family=family, max_cells=3, random_state=0).fit(table[:150]).best_params_["layers"] == (2, 1)
