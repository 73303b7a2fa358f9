"""The collapsed sampler against the exact posterior over all 4,140 partitions of eight rows."""

from itertools import islice

import numpy as np
import pytest
from scipy import stats
from scipy.special import gammaln, multigammaln

from mdlbench.baselines._learned_base import LOG_NORMALS, VARIANCE_SCALE, VARIANCE_SHAPE, Prior
from mdlbench.baselines._partition_moves import gibbs_sweeps, split_or_merge
from mdlbench.baselines.dp_gibbs import Draw, chain

ROWS = np.array([[-1.3, -1], [-1.1, -1.2], [-0.9, -0.6], [0, 0.4], [0.2, -0.1], [0.9, 1.3], [1.2, 0.9], [1.4, -0.8]])
SUBSETS = (np.arange(256)[:, None] >> np.arange(8) & 1).astype(bool)
PRIOR = Prior(1.3, 0.3, 3.0, 1.0, np.array([[0.3, 0.1], [0.1, 0.2]]), np.ones(2))


def every_partition():
    found = [[0]]
    for _ in range(7):
        found = [[*labels, new] for labels in found for new in range(max(labels) + 2)]
    return np.array(found)


PARTITIONS = every_partition()
CLUSTERS = (PARTITIONS[:, None] == np.arange(8)[:, None]) @ 2 ** np.arange(8)  # by their numbers in SUBSETS


def log_evidence(rows, mean_rows, dof, scale):
    """The textbook marginal likelihood, for one normal-inverse-Wishart prior or for arrays of them."""
    n, total = len(rows), rows.sum(0)
    after = scale + rows.T @ rows - np.outer(total, total) / np.asarray(mean_rows + n)[..., None, None]
    determinants = [own[..., 0, 0] * own[..., 1, 1] - own[..., 0, 1] ** 2 for own in (scale, after)]
    gammas = multigammaln((dof + n) / 2, 2) - multigammaln(dof / 2, 2)
    scales = dof / 2 * np.log(determinants[0]) - (dof + n) / 2 * np.log(determinants[1])
    return gammas + scales + np.log(mean_rows / (mean_rows + n)) - n * np.log(np.pi)


def joint_chances(concentration, *base):
    """Of the rows and each partition, for each prior."""
    terms = [np.log(concentration) + gammaln(own.sum()) + log_evidence(ROWS[own], *base) for own in SUBSETS[1:]]
    factors = np.exp([np.zeros_like(terms[0]), *terms])
    normaliser = np.exp(gammaln(concentration) - gammaln(concentration + 8))
    return np.array([factors[clusters].prod(0) * normaliser for clusters in CLUSTERS])


def summaries(partitions, weights=None):
    """The chance of each count of clusters, and of each pair of rows lying together."""
    counts = np.eye(8)[partitions.max(1)]
    together = (partitions[:, None] == partitions[..., None]).reshape(len(partitions), -1)
    return np.average(np.hstack([counts, together]), axis=0, weights=weights)


@pytest.mark.parametrize("move", ["gibbs", "split or merge"])
def test_each_move_alone_has_the_exact_posterior(move):
    random, base = np.random.default_rng(0), PRIOR.base(8)
    labels, count, drawn = np.zeros(8, int), 1, []
    for _ in range(20_000):
        if move == "gibbs":
            count = gibbs_sweeps(ROWS, labels, count, base, random.random((1, 8)))
        else:
            count = split_or_merge(ROWS, labels, count, base, random.permutation(8), random.random(8))
        drawn.append(labels.copy())
    exact = joint_chances(PRIOR.concentration, PRIOR.mean_rows, PRIOR.dof, PRIOR.dof * PRIOR.typical)
    assert len(exact) == 4140
    np.testing.assert_allclose(summaries(np.array(drawn)), summaries(PARTITIONS, exact), atol=0.04)


def test_the_chain_has_the_posterior_of_the_learned_prior():
    """The truth sums over the partitions exactly, and over the priors by drawing them from their hyperprior."""
    random, count = np.random.default_rng(0), 6000
    numbers = {name: random.lognormal(np.log(median), sd, count) for name, (median, sd) in LOG_NORMALS.items()}
    spreads = np.sqrt(stats.invgamma(VARIANCE_SHAPE, scale=VARIANCE_SCALE).rvs((count, 2), random))
    # Bartlett's factors of a Wishart matrix. The floor keeps a few from being singular in floating point.
    dofs = 1 + numbers["plainness"]
    roots = np.zeros((count, 2, 2))
    roots[:, 0, 0], roots[:, 1, 1] = np.sqrt(random.chisquare([dofs, dofs - 1]).clip(1e-8))
    roots[:, 1, 0] = random.standard_normal(count)
    roots *= spreads[:, :, None] * np.sqrt((1 + numbers["likeness"]) / dofs)[:, None, None]
    joint = joint_chances(numbers["concentration"], numbers["mean_rows"], 1 + numbers["likeness"], roots @ roots.mT)

    states = list(islice(chain(ROWS, np.zeros(8, int), random), 100, 4100))
    found = summaries(np.array([labels for labels, _ in states]))
    np.testing.assert_allclose(found, summaries(PARTITIONS, joint.sum(1)), atol=0.07)
    for name, values in numbers.items():
        mean = np.mean([np.log(getattr(prior, name)) for _, prior in states])
        assert mean == pytest.approx(np.average(np.log(values), weights=joint.sum(0)), abs=0.2 * LOG_NORMALS[name][1])


def test_a_draw_scores_a_row_by_the_ratio_of_two_evidences():
    labels, row = np.array([0, 0, 0, 1, 1, 2, 2, 1]), np.array([[0.5, 2.0]])
    base = PRIOR.mean_rows, PRIOR.dof, PRIOR.dof * PRIOR.typical
    clusters = [ROWS[labels == label] for label in range(4)]
    ratios = [log_evidence(np.vstack([own, row]), *base) - log_evidence(own, *base) for own in clusters]
    weights = np.array([3, 3, 2, PRIOR.concentration]) / (8 + PRIOR.concentration)
    np.testing.assert_allclose(Draw.of(ROWS, labels, PRIOR).log_joint(row)[:, 0], np.log(weights) + ratios)


def test_gives_the_posterior_of_the_count_and_says_when_chains_disagree(build, clusters):
    model = build("dp_gibbs", n_draws=150).fit(clusters[0])
    assert model.count_posterior_.sum() == pytest.approx(1)
    assert model.count_posterior_.idxmax() == 3
    assert model.posterior_["count"].shape == (2, 150)
    with pytest.warns(UserWarning, match="did not mix"):
        build("dp_gibbs", n_warmup=1, n_draws=4).fit(np.random.default_rng(0).normal(size=(300, 8)))
