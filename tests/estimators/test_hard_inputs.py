"""Inputs on which mixture libraries are known to crash or to be silently wrong, with default settings."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import adjusted_rand_score

from mdlbench import AutoN, SoftN
from mdlbench.errors import DataWarning, InputError

pytestmark = pytest.mark.filterwarnings("error")


def fit(rows, sample_weight=None, **arguments):
    return SoftN(**{"random_state": 0, **arguments}).fit(rows, sample_weight=sample_weight)


def finds(net, rows, truth):
    return adjusted_rand_score(truth, net.predict(rows)) == 1


def test_tiny_units(base, truth):
    net = fit(base * 1e-6)
    assert finds(net, base * 1e-6, truth)
    assert net.score(base * 1e-6) == pytest.approx(fit(base).score(base) + 2 * np.log(1e6))


@pytest.mark.parametrize("seed", range(5))
def test_a_noise_column_in_other_units(base, truth, seed):
    common = np.column_stack([np.random.default_rng(seed).normal(size=300), base[:, 0]])
    rows = common * [1e6, 1e-4]
    net = fit(rows, random_state=seed)
    assert finds(net, rows, truth)
    assert net.score(rows) == pytest.approx(fit(common, random_state=seed).score(common) - np.log(1e2))


@pytest.mark.parametrize(("gap", "blur"), [(100, "auto"), (1e4, "auto"), (1e9, "auto"), (1e6, 0)])
def test_far_clusters_keep_their_width(base, truth, gap, blur):
    rows = base + (gap - 8) * truth[:, None]
    net = fit(rows, blur=blur)
    assert finds(net, rows, truth)
    np.testing.assert_allclose(np.diagonal(net.covariances_, 0, 1, 2), 1, atol=0.35)
    own = net.predict(rows)
    expected = [
        stats.multivariate_normal(net.means_[j], net.covariances_[j]).logpdf(row)
        for j, row in zip(own, rows, strict=True)
    ]
    np.testing.assert_allclose(net.score_samples(rows), np.log(1 / 3) + np.array(expected), atol=1e-5)


@pytest.mark.parametrize("covariance_type", ["full", "diag"])
def test_large_offsets(base, truth, covariance_type):
    score = fit(base, covariance_type=covariance_type).score(base)
    for rows, tolerance in ((base + 1.75e9, 1e-6), ((base + 2e4).astype(np.float32), 1e-3)):
        net = fit(rows, covariance_type=covariance_type)
        assert finds(net, rows, truth)
        assert net.score(rows) == pytest.approx(score, abs=tolerance)


@pytest.mark.parametrize("dtype", [np.int64, np.int16])
def test_integers(base, dtype):
    rows = np.round(base * 1000)
    np.testing.assert_array_equal(
        fit(rows.astype(dtype)).score_samples(rows.astype(dtype)), fit(rows).score_samples(rows)
    )


def test_a_constant_column(base, truth):
    frame = pd.DataFrame(base, columns=["a", "b"]).assign(site=7.0)
    with pytest.warns(DataWarning, match="Constant column 'site'"):
        assert finds(fit(frame), frame, truth)


def test_dependent_columns(base, truth):
    rows = np.column_stack([base, base.sum(1) * 1e6])
    with pytest.warns(DataWarning, match="Columns 0, 1, 2 are linearly dependent"):
        assert finds(fit(rows), rows, truth)


def test_more_columns_than_rows():
    random = np.random.default_rng(0)
    train, test = (random.normal(size=(n, 50)) + 3 * (np.arange(n) % 2)[:, None] for n in (30, 500))
    with pytest.warns(DataWarning, match="too few"):
        fit(train, layers=(2, 1))
    true_score = np.mean(np.logaddexp(*(stats.norm(mean).logpdf(test).sum(1) for mean in (0, 3)))) - np.log(2)
    assert AutoN(random_state=0).fit(train).score(test) > true_score - 15


def test_a_repeated_row(base):
    rows = np.vstack([base, np.tile([4.0, 14.0], (40, 1))])
    with pytest.warns(DataWarning, match="collapsed"):
        net = fit(rows, layers=(4, 1))
    assert np.isfinite(net.score_samples(rows)).all()
    assert list(net.collapsed_cells_) == list(net.predict(rows[-1:]))


def test_fewer_distinct_rows_than_cells():
    with pytest.warns(DataWarning) as caught:
        net = fit(np.repeat([[1.0, 2], [3, 9], [7, 4]], 10, 0), layers=(4, 1))
    assert any("empty" in str(warning.message) for warning in caught)
    np.testing.assert_allclose(np.sort(net.weights_), [0, 1 / 3, 1 / 3, 1 / 3])
    assert list(net.empty_cells_) == [net.weights_.argmin()]


@pytest.mark.parametrize("copies", [1, 100], ids=["small", "sampled start"])
def test_one_wild_row(base, truth, copies):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)
        net = fit(np.vstack([*[base] * copies, [1e6, -1e6]]), layers=(4, 1))
    assert finds(net, base, truth)


@pytest.mark.parametrize("value", [1e20, 1e200, 1.7e308])
def test_a_wild_test_row(base, value):
    net, rows = fit(base), [[value, value], [value, -value], [0, value]]
    np.testing.assert_allclose(net.predict_proba(rows).sum(1), 1)
    assert np.all(net.score_samples(rows) < -1e30)


def test_an_infinite_cell(base):
    base[17, 1] = -np.inf
    with pytest.raises(InputError, match=r"Row 17 .*column 'b' is infinite"):
        fit(pd.DataFrame(base, columns=["a", "b"]))
    with pytest.raises(InputError, match="Row 17 "):
        SoftN().fit(base, sample_weight=np.arange(300) % 2)


def test_missing_cells(base, truth):
    base[::7, 0] = base[3::7, 1] = base[1] = np.nan
    net = fit(base)
    assert net.score_samples(base)[1] == 0
    np.testing.assert_allclose(net.predict_proba(base)[1], net.weights_)
    assert finds(net, base[2:], truth[2:])


def test_row_weights_are_counts(base, truth):
    counts = np.random.default_rng(0).integers(0, 3, 300)
    base[counts == 0] = 1e200
    weighted, repeated = (
        fit(base, counts, init=truth),
        fit(np.repeat(base, counts, 0), init=np.repeat(truth, counts)),
    )
    np.testing.assert_allclose(weighted.covariances_, repeated.covariances_, rtol=1e-9)
    np.testing.assert_allclose(weighted.cost_history_, repeated.cost_history_, rtol=1e-9)
    for wrong, message in ((counts[1:], "300 rows"), (counts - 1, "not negative"), (0 * counts, "zero")):
        with pytest.raises(InputError, match=message):
            fit(base, wrong)


@pytest.mark.parametrize(
    ("rows", "layers", "message"),
    [
        (1, (1,), "at least 2 rows"),
        (4, (5, 1), "fewer cells"),
        (300, (2, 3), "wider than the one below.*3:2"),
    ],
)
def test_impossible_shapes(base, rows, layers, message):
    with pytest.raises(InputError, match=message):
        fit(base[:rows], layers=layers)
