"""The laws of an exponential family, for every family, against autodiff, SciPy and sampling."""

from functools import cache, partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree
from scipy import optimize, stats

from mdlbench.arrays import trees
from mdlbench.families.base.geometry import Pull
from mdlbench.families.base.product import Product
from mdlbench.families.base.rows import Rows
from mdlbench.families.bernoulli import Bernoulli
from mdlbench.families.categorical import Categorical
from mdlbench.families.gaussian.common import Gaussian
from mdlbench.families.gaussian.diagonal import DiagonalGaussian, SphericalGaussian
from mdlbench.families.gaussian.full import FullGaussian
from mdlbench.families.gaussian.normal import Normal
from mdlbench.families.negative_binomial import NegativeBinomial
from mdlbench.families.poisson import Poisson
from mdlbench.geometry.centroids import centroid, centroid_cost, natural_gradient
from mdlbench.geometry.prior import gain

pytestmark = pytest.mark.usefixtures("x64")

FAMILIES = {
    "full": FullGaussian(width=2),
    "full, by LAPACK": FullGaussian(width=5),
    "diagonal": DiagonalGaussian(width=3),
    "spherical": SphericalGaussian(width=3),
    "bernoulli": Bernoulli(width=3),
    "categorical": Categorical(width=2, levels=(3, 4)),
    "poisson": Poisson(width=2),
    "negative binomial": NegativeBinomial(width=2),
    "product": Product.of(DiagonalGaussian(width=1), Bernoulli(width=1), Poisson(width=1)),
}


@pytest.fixture(params=FAMILIES)
def family(request):
    return FAMILIES[request.param]


def free_count(family):
    """Dispersions are not linked. test_negative_binomial.py tests the cells that have them."""
    return family.width if isinstance(family, NegativeBinomial) else family.dimension


def member(family, free):
    """A smooth, one-to-one map from `free_count` numbers onto the cells that links see."""
    d = family.width
    if isinstance(family, Product):
        ends = np.cumsum([part.dimension for part in family.parts])[:-1]
        return tuple(map(member, family.parts, jnp.split(free, ends)))
    if isinstance(family, FullGaussian):
        root = jnp.zeros((d, d)).at[np.tril_indices(d)].set(free[d:] / 2)
        root = jnp.tril(root, -1) + jnp.diag(jnp.exp(jnp.diag(root)))
        return Normal(free[:d], root @ root.T)
    if isinstance(family, Gaussian):
        return Normal(free[:d], jnp.broadcast_to(jnp.exp(free[d:]), d))
    if isinstance(family, Categorical):
        return jnp.concatenate([jax.nn.softmax(jnp.append(part, 0)) for part in jnp.split(free, [2])])
    return jax.nn.sigmoid(free) if isinstance(family, Bernoulli) else family.cells_from_means(jnp.exp(free))


@cache
def _random_members(family):
    free = np.random.default_rng(0).normal(scale=0.7, size=(30, free_count(family)))
    return jax.device_get(jax.jit(jax.vmap(partial(member, family)))(free))


def members(family, count):
    return trees.take(_random_members(family), np.s_[:count])


def scipy_log_density(family, cell, rows):
    if isinstance(family, Product):
        return sum(
            scipy_log_density(*pair, rows[:, [i]]) for i, pair in enumerate(zip(family.parts, cell, strict=True))
        )
    if isinstance(family, Gaussian):
        return stats.multivariate_normal(*cell[:2]).logpdf(rows)
    if isinstance(family, Categorical):
        return np.log(cell[rows.astype(int) + np.array([0, 3])]).sum(1)
    return (
        (stats.bernoulli if isinstance(family, Bernoulli) else stats.poisson)(family.expectation(cell))
        .logpmf(rows)
        .sum(1)
    )


def flat(tree):
    return np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(tree)])


def statistic(family, rows):
    """Each row's t(x), laid out as `flat` lays out η."""
    if isinstance(family, Product):
        return np.hstack([statistic(part, rows[:, [i]]) for i, part in enumerate(family.parts)])
    if isinstance(family, Gaussian):
        return np.hstack([rows, family.outer(rows, rows).reshape(len(rows), -1)])
    return family.statistic(rows)


@pytest.fixture(params=["numpy", "jax"])
def on(request):
    """Runs a function on one library's arrays."""
    return jax.jit if request.param == "jax" else np.errstate(all="ignore")


def test_legendre_identity_and_round_trips(family, on):
    @on
    def both_sides(cell):
        theta, eta = family.natural(cell), family.expectation(cell)
        conjugates = family.log_partition(theta) + family.negative_entropy(eta)
        found = conjugates, family.from_natural(theta), family.from_expectation(eta)
        return found, (family.inner(theta, eta), cell, cell)

    found, expected = both_sides(members(family, 20))
    np.testing.assert_allclose(flat(found), flat(expected), atol=1e-9)


def test_coordinates_and_metric_are_derivatives_of_the_log_partition(family):
    @jax.jit
    def both_sides(cell, other):
        theta = family.natural(cell)
        direction = trees.subtract(family.natural(other), theta)

        def along(step):
            return family.log_partition(jax.tree.map(lambda a, b: a + step * b, theta, direction))

        slope = family.inner(direction, family.expectation(cell))
        curvature = family.inner(direction, family.metric_product(cell, direction))
        return (slope, curvature), (jax.grad(along)(0.0), jax.grad(jax.grad(along))(0.0))

    cells = members(family, 6)
    for i in range(5):
        found, expected = both_sides(trees.take(cells, i), trees.take(cells, i + 1))
        np.testing.assert_allclose(found, expected, rtol=1e-9)


def test_samples_densities_and_divergence_agree_with_scipy(family):
    cells = members(family, 2)
    first, second = trees.take(cells, 0), trees.take(cells, 1)

    rows, offset = family.sample(np.random.default_rng(0), first, 40_000) * 1.0, np.zeros((1, 2))
    statistics, divergence = statistic(family, rows), family.divergence(first, second)
    (log_densities,) = family.e_step(Rows(rows.T[None]), trees.take(cells, None), offset, None).scores
    expected = np.stack([scipy_log_density(family, cell, rows) for cell in (first, second)])
    np.testing.assert_allclose(log_densities, expected, atol=1e-8)
    assert abs(np.mean(expected[0] - expected[1]) - divergence) < 4 * stats.sem(expected[0] - expected[1])
    assert np.all(abs(statistics.mean(0) - flat(family.expectation(first))) < 4 * stats.sem(statistics))


def test_natural_gradient_is_the_gradient_times_the_inverse_metric(family):
    cells = members(family, 2)

    @jax.jit
    def both_sides(free):
        pull = Pull(jnp.array(3.0), trees.take(cells, 0), jnp.array(1.5), family.natural(trees.take(cells, 1)))
        cell = member(family, free)
        gradient = jax.grad(lambda point: centroid_cost(family, pull, member(family, point)))(free)
        metric = jax.hessian(lambda point: family.divergence(cell, member(family, point)))(free)
        direction = jnp.linalg.solve(metric, gradient)
        expected = jax.jvp(lambda point: family.expectation(member(family, point)), (free,), (direction,))[1]
        return natural_gradient(family, pull, cell), expected

    found, expected = both_sides(np.linspace(-0.5, 0.5, free_count(family)))
    np.testing.assert_allclose(flat(found), flat(expected), rtol=1e-7, atol=1e-9)


def test_both_solvers_reach_the_centroid_of_a_general_optimiser(family):
    left, right, start = (trees.take(members(family, 3), i) for i in range(3))
    cost = jax.jit(jax.value_and_grad(lambda free, pull: centroid_cost(family, pull, member(family, free))))
    for weights in np.array([(5.0, 1.0), (1.0, 1.0), (0.2, 1.0), (0.0, 1.0), (2.0, 0.0)]):
        pull = Pull(weights[0], left, weights[1], family.natural(right))
        best = optimize.minimize(cost, np.zeros(free_count(family)), (pull,), jac=True, options={"gtol": 1e-9})
        for exact in (False, True) if isinstance(family, Gaussian) else (True,):
            cell = start
            for _ in range(60):
                cell = family.bare(np.errstate(all="ignore")(centroid)(family, pull, cell, exact))
            np.testing.assert_allclose(flat(cell), flat(member(family, best.x)), atol=2e-5)


def test_gain_theorem(family):
    def both_sides(source, stop, target):
        def midpoint(coordinates):
            return jax.tree.map(lambda a, b: (a + b) / 2, coordinates(source), coordinates(target))

        D = family.divergence
        by_theta = family.from_natural(midpoint(family.natural))
        by_eta = family.from_expectation(midpoint(family.expectation))
        expected = [
            D(source, target) - D(source, stop) - D(stop, target),
            D(by_theta, source) + D(source, by_theta),
            D(by_eta, target) + D(target, by_eta),
        ]
        return [gain(family, source, point, target) for point in (stop, by_theta, by_eta)], expected

    cells = members(family, 30)
    found, expected = both_sides(*(trees.take(cells, np.s_[i::3]) for i in range(3)))
    np.testing.assert_allclose(found, expected, atol=1e-8)
    assert np.all(np.array(found[1:]) > 0)


def test_metric_determinant_is_that_of_the_statistics_covariance(family):
    def independent_entries(free):
        eta = family.expectation(member(family, free))
        if isinstance(family, FullGaussian):
            return jnp.concatenate([eta[0], eta[1][np.tril_indices(family.width)]])
        if isinstance(family, SphericalGaussian):
            return jnp.append(eta[0], eta[1].sum())
        return eta[np.array([0, 1, 3, 4, 5])] if isinstance(family, Categorical) else ravel_pytree(eta)[0]

    @jax.jit
    def both_sides(free):
        cell = member(family, free)
        metric = jax.hessian(lambda point: family.divergence(cell, member(family, point)))(free)
        in_eta = jnp.linalg.slogdet(metric)[1] - 2 * jnp.linalg.slogdet(jax.jacobian(independent_entries)(free))[1]
        return family.log_metric_determinant(cell), -in_eta

    np.testing.assert_allclose(*both_sides(np.linspace(-0.5, 0.5, free_count(family))), rtol=1e-8)
