"""Warps, tied covariances and ordinal columns, whose parameters the cells of layer 1 share."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, optimize, special, stats
from sklearn.mixture import GaussianMixture

from mdlbench import SoftN, load
from mdlbench.errors import InputError

EXACT = {"blur": 0, "tol": 1e-12, "max_iter": 3000}


@pytest.fixture(scope="module")
def skewed():
    random = np.random.default_rng(0)
    logs = 0.5 * random.normal(size=400) + random.choice([0, 2.5], 400)
    rows = np.column_stack([-np.exp(logs), logs + random.normal(size=400)])
    return rows, SoftN((2, 1), warp=True, n_init=1, random_state=0).fit(rows)


def test_a_warped_density_integrates_to_one_and_to_its_margin(skewed):
    rows, net = skewed
    assert list(net.warps_) == [0]
    assert net.score(rows) > SoftN((2, 1), n_init=1, random_state=0).fit(rows).score(rows) + 0.05
    firsts, seconds = np.sinh(np.linspace(-8, 5, 1301)), np.linspace(-10, 13, 116)
    grid = np.stack(np.meshgrid(firsts, seconds, indexing="ij"), -1)
    joint = np.exp(net.score_samples(grid.reshape(-1, 2))).reshape(grid.shape[:2])
    margin = np.exp(net.score_samples(np.column_stack([np.full(116, np.nan), seconds])))
    np.testing.assert_allclose(integrate.simpson(joint, x=firsts, axis=0), margin, atol=1e-6)
    assert integrate.simpson(margin, x=seconds) == pytest.approx(1, abs=1e-6)


def test_a_warped_model_samples_and_saves_in_the_datas_units(skewed, tmp_path):
    rows, net = skewed
    assert stats.ks_2samp(net.sample(2000, random_state=0)[0][:, 0], rows[:, 0]).pvalue > 0.01
    net.save(tmp_path / "model.npz")
    np.testing.assert_array_equal(load(tmp_path / "model.npz").score_samples(rows), net.score_samples(rows))


def test_flat_tied_cells_are_scikit_learns(base, truth):
    rows = base / 2 + np.random.default_rng(1).normal(size=(300, 1))
    net = SoftN(3, covariance_type="tied", init=truth, **EXACT).fit(rows)
    means = [rows[truth == cell].mean(0) for cell in range(3)]
    peer = GaussianMixture(3, covariance_type="tied", means_init=means, reg_covar=0, tol=1e-12, max_iter=3000).fit(rows)
    np.testing.assert_allclose(net.covariances_, peer.covariances_, atol=1e-4)
    assert (net.bic(rows), net.aic(rows)) == pytest.approx((peer.bic(rows), peer.aic(rows)))


def test_links_upward_move_only_the_means_of_tied_cells(base, truth):
    net = SoftN((3, 1), covariance_type="tied_diag", init=truth, strength=20, standardize=False, **EXACT).fit(base)
    pulled = net.means_ - [base[truth == cell].mean(0) for cell in range(3)]
    assert pulled[0].min() > 0.01
    np.testing.assert_allclose(net.covariances_, ((base - net.means_[truth]) ** 2).mean(0), rtol=1e-4)


@pytest.fixture
def answers():
    random = np.random.default_rng(0)
    chances = special.softmax(np.outer([-1, 0.8], np.arange(4)) + np.array([0, 1, 0.3, 0]), axis=1)
    totals = chances.cumsum(1)[random.integers(2, size=300)]
    return (random.random((300, 3, 1)) > totals[:, None]).sum(2)


def test_a_flat_ordinal_fit_is_at_scipys_maximum(answers):
    def loss(free):
        intercepts, slopes = free[:12].reshape(3, 4), free[12:18].reshape(2, 3, 1)
        logs = special.log_softmax(intercepts + slopes * np.arange(4), axis=2)
        each = logs[:, np.arange(3), answers].sum(2) + special.log_softmax(free[18:])[:, None]
        return -special.logsumexp(each, axis=0).mean()

    best = optimize.minimize(loss, np.r_[np.zeros(12), -np.ones(3), np.ones(3), 0, 0], tol=1e-8).fun
    net = SoftN(2, family="ordinal", n_init=1, random_state=0, **EXACT).fit(answers)
    assert net.score(answers) == pytest.approx(-best, abs=1e-6)
    assert net.aic(answers) == pytest.approx(600 * best + 2 * (3 * 2 + 2 * 3 + 1), abs=1e-2)


@pytest.mark.parametrize("options", [{"family": "ordinal"}, {"covariance_type": "tied"}])
def test_the_cost_falls_alike_on_both_back_ends(answers, options):
    rows = np.where(np.arange(900).reshape(300, 3) % 11, answers, np.nan)
    rows += 0 if "family" in options else np.random.default_rng(0).normal(size=rows.shape)
    fits = (
        SoftN((2, 1), init="kmeans", random_state=0, backend=each, **options).fit(rows) for each in ("numpy", "jax")
    )
    first, second = (net.cost_history_ for net in fits)
    np.testing.assert_allclose(first, second, atol=1e-6)
    assert np.diff(first).max() < 1e-10


def test_text_is_ordinal_only_in_a_stated_order_and_auto_is_as_released(answers):
    words = np.array(["never", "rarely", "often", "always"])
    table = pd.DataFrame(words[answers], columns=["a", "b", "c"])
    with pytest.raises(InputError, match=r"'a'.*order"):
        SoftN(2, family="ordinal").fit(table)
    table = table.astype(pd.CategoricalDtype(words, ordered=True))
    by_word, by_code = (SoftN(2, family="ordinal", n_init=1, random_state=0).fit(each) for each in (table, answers))
    assert by_word.score(table) == pytest.approx(by_code.score(answers))
    auto = SoftN(1, family="auto").fit(table.assign(c=answers[:, 2]))
    assert list(auto.families_.values()) == ["categorical", "categorical", "gaussian"]
