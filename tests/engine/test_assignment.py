import jax
import numpy as np
import pytest
from scipy.special import logsumexp, xlogy

from mdlbench.arrays.draws import uniform
from mdlbench.engine.kmeans import kmeans
from mdlbench.geometry.assignment import assign, cheapest, drop

COSTS = np.random.default_rng(0).exponential(2, size=(5, 200))


def bound(links):
    return np.sum(xlogy(links, links) + links * COSTS, 0)


def test_every_bound_lies_above_the_cost_and_the_soft_one_touches_it():
    exact = -logsumexp(-COSTS, 0)
    previous = np.inf
    for limit in (1, 2, 4, None):
        links, costs = map(np.asarray, assign(-COSTS, limit))
        np.testing.assert_allclose(bound(links), costs, atol=1e-12)
        np.testing.assert_allclose(costs, -logsumexp(-np.sort(COSTS, 0)[:limit], 0), atol=1e-12)
        assert np.all(np.count_nonzero(links, 0) == (limit or 5))
        assert np.all((exact - 1e-12 <= costs) & (costs <= previous))
        previous = costs
    assert np.all(bound(np.random.default_rng(1).dirichlet(np.ones(5), 200).T) > exact)


def test_dropout_removes_its_share_of_links_but_never_all():
    draws = uniform(np.array([0]), np.arange(5)[:, None], np.arange(200))
    assert np.isinf(drop(-COSTS, draws < 0.3)).mean() == pytest.approx(0.3, abs=0.04)
    assert not np.isinf(drop(-COSTS, draws < 0.999)).all(0).any()


@pytest.mark.usefixtures("x64")
def test_the_draws_are_those_of_jax():
    seeds = np.array([0, 7, 2**40 + 3])
    expected = [jax.random.uniform(jax.random.key(seed), (50,), np.float32) for seed in seeds]
    np.testing.assert_array_equal(uniform(seeds[:, None], np.array([0]), np.arange(50)), expected)


def test_rounding_does_not_choose_between_rivals():
    assert list(cheapest(np.array([[np.nan, 2 + 1e-14, 2], [3, -1, -1 - 1e-6]]))) == [1, 2]


def test_kmeans_ends_at_a_fixed_point_and_leaves_spare_room_empty():
    random = np.random.default_rng(0)
    points, weights = random.normal(size=(2, 60)), random.integers(0, 3, 60).astype(float)
    (links,) = kmeans(random.random((1, 6, 3)), points[None], weights[None], np.array([4]))
    assert not links[4:].any()
    np.testing.assert_array_equal(links.sum(0), weights)
    centres = links[:4] @ points.T / links[:4].sum(1, keepdims=True)
    nearest = np.linalg.norm(points.T - centres[:, None], axis=2).argmin(0)
    np.testing.assert_array_equal(nearest[weights > 0], links.argmax(0)[weights > 0])
