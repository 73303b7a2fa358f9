"""The parts of ClusterN's rule, against SciPy and against arrays of rows by rows."""

import numpy as np
import pytest
from scipy import stats
from scipy.cluster import hierarchy
from scipy.sparse import csr_array
from scipy.spatial.distance import squareform

from mdlbench.data.data import Data
from mdlbench.data.schema import Schema
from mdlbench.search.clusters.columns import p_of_one_peak, telling_columns
from mdlbench.search.clusters.lumps import uniform_evidence
from mdlbench.search.clusters.tree import as_linkage, average_linkage, clusters_of_cells, widest_cut
from mdlbench.search.clusters.votes import flows, part_members


def data_of(rows):
    return Data.of(Schema.of_measurements(range(rows.shape[1]), "full"), rows[None])


@pytest.mark.parametrize("kind", [np.asarray, csr_array])
def test_flows_are_sums_of_the_co_association_of_rows(kind):
    random = np.random.default_rng(0)
    responsibilities, weights, parts = random.dirichlet([1] * 4, 30), random.random(30), np.arange(30) % 3
    co_association = responsibilities / (weights @ responsibilities) @ responsibilities.T
    members = np.eye(3)[parts].T * weights
    found = flows(kind(responsibilities), part_members(parts, weights))
    np.testing.assert_allclose(found, members @ co_association @ members.T, rtol=1e-6)


def test_on_cells_of_one_size_the_tree_is_scipys_average_linkage():
    between = squareform(np.random.default_rng(0).random(45))
    tree = average_linkage(between + np.diag(10 - between.sum(1)), floor=0.01)
    expected = hierarchy.linkage(squareform(1 - between, checks=False), "average")
    np.testing.assert_array_equal(np.sort(tree.children), expected[:, :2])
    np.testing.assert_allclose(tree.lifts[10:], 1 - expected[:, 2])


def test_a_cluster_is_cut_again_at_a_clear_jump_and_the_cut_is_then_a_level_of_the_tree():
    between = np.zeros((8, 8))
    between[:4, :4] = np.kron([[1, 0.15], [0.15, 1]], np.ones((2, 2)))  # two clear pairs
    between[4:, 4:] = np.eye(4) + np.diag([0.14, 0.12, 0.3], 1) + np.diag([0.14, 0.12, 0.3], -1)  # a loose chain
    tree = average_linkage(between, floor=0.001)
    for clear_jump, expected in ((np.inf, [0] * 4 + [1] * 4), (1.7, [0, 0, 1, 1, 2, 2, 2, 2])):
        linkage = as_linkage(tree, is_undone := widest_cut(tree, clear_jump))
        count = is_undone.sum() + 1
        for clusters in (clusters_of_cells(linkage, count), hierarchy.fcluster(linkage, count, "maxclust")):
            assert len(set(zip(clusters, expected, strict=True))) == count == len(set(expected))


def test_two_peaks_are_seen_and_one_seldom_passes_for_two():
    random = np.random.default_rng(0)
    laws = stats.norm(), stats.uniform(), stats.expon()
    assert np.mean([p_of_one_peak(law.rvs(500, random)) < 0.05 for law in laws for _ in range(100)]) <= 0.05
    assert p_of_one_peak(random.normal(size=500) + 5 * (np.arange(500) % 2)) < 1e-3


def test_columns_tell_by_their_peaks_or_by_any_dependence():
    random = np.random.default_rng(0)
    angles, noise = random.uniform(0, 2 * np.pi, 400), random.exponential(size=(400, 30))
    ring = np.column_stack([np.cos(angles), np.sin(angles)]) + 0.2 * random.normal(size=(400, 2))
    rows = np.column_stack([ring, random.normal(size=400) + 6 * (np.arange(400) % 2), noise])
    rows[random.random(rows.shape) < 0.05] = np.nan
    assert np.flatnonzero(telling_columns(data_of(rows), 0.2)).tolist() == [0, 1, 2]


def test_the_uniform_evidence_of_a_slanted_box_nears_its_true_log_likelihood():
    slant = np.array([[3, 2], [0.5, 1]])
    rows = np.random.default_rng(0).random((20_000, 2)) @ slant
    assert uniform_evidence(data_of(rows)) / 20_000 == pytest.approx(-np.log(np.linalg.det(slant)), abs=0.02)
