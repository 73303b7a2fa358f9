"""The fast row kernels and the small-matrix algebra, against plain formulas."""

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from mdlbench.arrays import jax_kernels, numpy_kernels
from mdlbench.data.blocks import RowGroup, pick_rows
from mdlbench.families.gaussian.diagonal import DiagonalGaussian, SphericalGaussian
from mdlbench.families.gaussian.full import FullGaussian
from mdlbench.families.gaussian.normal import Normal, NormalBlur
from mdlbench.families.gaussian.pairs import expanded

ALGEBRA = {
    "numpy": np.errstate(all="ignore")(lambda matrix: (numpy_kernels.invert(matrix), numpy_kernels.eigh(matrix))),
    "jax": jax.jit(lambda matrix: (jax_kernels.invert(matrix), jax_kernels.eigh(matrix))),
}
SIZES = st.sampled_from([1, 2, 3, 4, 5, 15])


@pytest.mark.parametrize("library", ALGEBRA)
@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(size=SIZES, seed=st.integers(0, 2**32 - 1), scale=st.integers(-6, 6), tied=st.booleans())
def test_small_matrix_algebra_is_right_beside_a_matrix_that_is_not_positive(library, size, seed, scale, tied):
    root = np.random.default_rng(seed).normal(size=(size, size + 2))
    matrix = (np.eye(size) if tied else root @ root.T) * 10.0**scale
    with jax.enable_x64(True):
        found = jax.device_get(ALGEBRA[library](np.stack([matrix, -matrix])))
    (inverse, log_det), (values, vectors) = jax.tree.map(lambda leaf: leaf[0], found)
    np.testing.assert_allclose(inverse @ matrix, np.eye(size), atol=1e-9)
    assert log_det == pytest.approx(np.linalg.slogdet(matrix)[1], abs=1e-9)
    assert np.isnan(found[0][1][1])
    np.testing.assert_allclose(vectors * values @ vectors.T, matrix, atol=1e-12 * matrix.max())
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(size), atol=1e-12)


def plain_step(rows, links, mean, covariance, blur):
    """One cell's blurred scores, and the moments of its rows with their missing values conditioned."""
    scores, means, seconds = [], [], []
    for row in rows:
        seen = ~np.isnan(row)
        block = covariance[np.ix_(seen, seen)]
        carry = covariance[:, seen] @ np.linalg.inv(block)
        density = stats.multivariate_normal(mean[seen], block).logpdf(row[seen]) if seen.any() else 0
        scores.append(density - np.trace(np.linalg.inv(block) * blur[seen]) / 2)
        means.append(mean + carry @ (row - mean)[seen])
        unknown = covariance - carry @ covariance[seen] + carry * blur[seen] @ carry.T
        seconds.append(unknown + np.outer(means[-1], means[-1]))
    first = np.average(means, 0, links)
    return scores, first, np.average(seconds, 0, links) - np.outer(first, first)


@pytest.mark.usefixtures("x64")
@pytest.mark.parametrize("on", [jax.jit, np.errstate(all="ignore")], ids=["jax", "numpy"])
@pytest.mark.parametrize("precise", [False, True], ids=["expanded", "centred"])
@pytest.mark.parametrize("missing", [False, True], ids=["complete", "missing"])
@pytest.mark.parametrize(
    ("kind", "width"), [(FullGaussian, 3), (FullGaussian, 20), (DiagonalGaussian, 3), (SphericalGaussian, 3)]
)
def test_gaussian_kernels_match_the_plain_formula(kind, width, missing, precise, on):
    random, family = np.random.default_rng(1), kind(width=width, precise=precise)
    rows, links, blur = random.normal(size=(40, width)), random.random((2, 40)), random.random(width) / 10
    if missing:
        rows[random.random(rows.shape) < 0.3] = rows[0] = np.nan
    roots = random.normal(size=(2, width, 2 * width))

    def restrict(matrix):
        variances = np.diag(matrix)
        return {
            FullGaussian: matrix,
            DiagonalGaussian: variances,
            SphericalGaussian: np.full(width, variances.mean()),
        }[kind]

    cells = Normal(random.normal(size=(2, width)), np.stack([restrict(root @ root.T) for root in roots]))

    @on
    def step(rows, cells, links, blur):
        seen = family.e_step(rows, family.prepare_for_rows(cells), 0 * links[..., 0], blur)
        return seen.scores, family.m_step(seen.collect(links), links.sum(-1), cells, blur)

    block = pick_rows(rows[None], RowGroup(family.coupled if missing else None, np.arange(40)), family.coupled, 40)
    batch = jax.tree.map(lambda leaf: leaf[None], (cells, links, NormalBlur(blur, blur)))
    scores, moved = jax.tree.map(lambda leaf: leaf[0], step(block, *batch))
    for j, (mean, covariance) in enumerate(zip(*cells[:2], strict=True)):
        expected = plain_step(rows, links[j], mean, covariance if covariance.ndim == 2 else np.diag(covariance), blur)
        np.testing.assert_allclose(scores[j], expected[0], atol=1e-9)
        np.testing.assert_allclose(moved.mean[j], expected[1], atol=1e-9)
        np.testing.assert_allclose(moved.covariance[j], restrict(expected[2]), atol=1e-9)


@pytest.mark.parametrize(("xp", "width"), [(np, 33), (np, 101), (jax.numpy, 97)])
@pytest.mark.usefixtures("x64")
def test_wide_rows_give_the_sums_of_their_pairs_without_forming_them(xp, width):
    random = np.random.default_rng(0)
    values, links = random.normal(size=(1, width, 40)), np.exp(-random.exponential(30, (2, 3, 40)))
    links[0, 0], links[1, 1] = 0, 1e-100 * links[1, 1]
    pairs = numpy_kernels.pair_products(values)
    coefficients = random.normal(size=(2, 3, pairs.shape[1]))

    def both(values, coefficients, links):
        scores_of, sums_of = expanded(values, 6)
        return scores_of(coefficients), sums_of(links)

    scores, sums = (both if xp is np else jax.jit(both))(values, coefficients, links)
    np.testing.assert_allclose(scores, coefficients @ pairs, atol=1e-10)
    assert (np.abs(sums - links @ pairs.mT) <= 1e-13 * links.sum(-1, keepdims=True)).all()


def test_sparse_sums_are_the_dense_ones():
    random = np.random.default_rng(0)
    rows, links = random.normal(size=(1, 500, 256)), np.exp(-random.exponential(2000, (2, 3, 500)))
    np.testing.assert_allclose(numpy_kernels.weighted_sums(links, rows.mT), links @ rows, atol=1e-13)
