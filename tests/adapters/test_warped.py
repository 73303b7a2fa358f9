"""The wrapper that gives any density warped columns."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.mixture import GaussianMixture

from mdlbench import Warped
from mdlbench.baselines.agglomerative import Agglomerative
from mdlbench.baselines.independent import Independent
from mdlbench.bench.contract import total_mass
from mdlbench.bench.models import model_maker
from mdlbench.datasets.targets import accepts
from mdlbench.errors import InputError

LOGS = stats.multivariate_normal([3, -2], [[0.5, 0.45], [0.45, 0.5]], seed=0)
ROWS, FRESH = np.exp(LOGS.rvs(300)), np.exp(LOGS.rvs(2000))


def test_one_gaussian_becomes_the_log_normal_and_stays_a_density():
    model = pickle.loads(pickle.dumps(Warped(GaussianMixture(1), random_state=0).fit(ROWS)))
    truth = np.mean(LOGS.logpdf(np.log(FRESH)) - np.log(FRESH).sum(1))
    assert model.score(FRESH) == pytest.approx(truth, abs=0.05)
    assert total_mass(model.score_samples, ROWS) == pytest.approx(1, abs=0.005)
    np.testing.assert_allclose(model.estimator_.means_[0], np.median(ROWS, 0), rtol=0.1)


def test_gaussian_clusters_are_left_as_they_are(base):
    model = Warped(Agglomerative((3, 2), random_state=0), random_state=0).fit(base)
    plain = Agglomerative((3, 2), random_state=0).fit(base)
    np.testing.assert_array_equal(model.score_samples(base), plain.score_samples(base))
    assert accepts(model.predict, "layer") and len(set(model.predict(base, layer=2))) == 2
    assert not hasattr(model, "means_") and not hasattr(Warped(Independent()), "predict")


def test_counts_text_and_gaps_pass_through():
    table = pd.DataFrame({"size": ROWS[:, 0], "count": ROWS[:, 0].round(), "kind": ["a", "b"] * 150})
    table.loc[::7, "size"] = np.nan
    inner = Independent(family={"size": "gaussian", "count": "poisson", "kind": "categorical"}, random_state=0)
    model = Warped(inner, columns=[0, 2], random_state=0).fit(table)
    assert list(model.warps_) == [0]
    np.testing.assert_allclose(model.score_samples(table[::7]), inner.fit(table).score_samples(table[::7]))
    with pytest.raises(ValueError, match="feature names should match"):
        model.score_samples(table[["count", "size", "kind"]])


def test_a_mass_is_never_warped():
    class Masses(GaussianMixture):
        families_ = dict.fromkeys(range(2), "discrete")

    with pytest.raises(InputError, match="gives column 0 a mass"):
        Warped(Masses()).fit(ROWS)


def test_the_key_wraps_a_model_unless_it_has_that_argument():
    def made(target, warp):
        return model_maker({"_target_": target, "warp": warp})(7)

    wrapped = made("sklearn.mixture.GaussianMixture", True)
    assert (wrapped.random_state, wrapped.estimator.random_state) == (7, 7)
    assert isinstance(made("sklearn.mixture.GaussianMixture", False), GaussianMixture)
    assert made("mdlbench.SoftN", True).warp is True
    with pytest.raises(InputError, match=r"model\.warp must be one of"):
        made("sklearn.mixture.GaussianMixture", "yes")
