import numpy as np
import pytest
from scipy import stats

from mdlbench.bench import configs
from mdlbench.datasets.sample import Repeats, training_rows
from mdlbench.datasets.source import open_source
from mdlbench.datasets.synthetic import BLOB_COVARIANCES, BLOB_MEANS, blobs
from mdlbench.errors import InputError

SHAPES = {
    "toy": (10_000, 2),
    "blobs": (10_000, 2),
    "moons": (10_000, 2),
    "faithful": (272, 2),
    "iris": (150, 4),
    "labelled": (150, 4),
    "wine": (178, 13),
    "digit1": (7877, 784),
    "penguins": (342, 4),
    "crabs": (200, 5),
    "galaxies": (82, 1),
    "quakes": (1000, 5),
    "ais": (202, 11),
    "olive": (572, 8),
    "diabetes": (442, 9),
    "cancer": (569, 30),
    "colleges": (777, 17),
    "spectra": (215, 103),
    "small_groups": (2000, 5),
}
SHAPES |= {"stocks": (516, 5), "firms": (569, 4), "economy": (187, 5), "cognition": (242, 7), "minerals": (332, 7)}
SHAPES |= {"skulls": (150, 4), "soils": (365, 9), "biomass": (536, 6), "couples": (170, 4), "growth": (161, 14)}
SHAPES |= {"nox": (239, 13), "liver": (606, 8), "smog": (532, 5)}
DISCRETE_SHAPES = {"students": (168, 11), "births": (189, 8), "personality": (2436, 25)}
DISCRETE_SHAPES |= {"credit": (4039, 14), "churn": (5000, 20), "wages": (534, 11), "mortgages": (2380, 14)}


@pytest.mark.parametrize("name", SHAPES)
def test_every_dataset_loads_as_finite_float64(name):
    with configs.searching(None):
        assert set(configs.choices("dataset")) == {*SHAPES, *DISCRETE_SHAPES, "file", "binary"}
        values = open_source(configs.resolved(configs.compose({"dataset": name}))["dataset"]).example.values
    assert (values.shape, values.dtype) == (SHAPES[name], np.float64)
    assert np.isfinite(values).all()


@pytest.mark.parametrize("name", DISCRETE_SHAPES)
def test_the_discrete_datasets_load_with_their_families(name):
    with configs.searching(None):
        sample = open_source(configs.resolved(configs.compose({"dataset": name}))["dataset"]).example
    assert sample.values.dropna().shape == DISCRETE_SHAPES[name]
    assert set(sample.families.values()) - {"gaussian"}


def test_blobs_are_drawn_from_their_stated_density():
    sample = blobs(45_000, 0)
    np.testing.assert_allclose(BLOB_MEANS[0], [0, 15.5], atol=1e-12)
    np.testing.assert_allclose(BLOB_COVARIANCES[0], np.diag([1.2, 1.8]) ** 2, atol=1e-12)
    cells = list(map(stats.multivariate_normal, BLOB_MEANS, BLOB_COVARIANCES))
    for label, cell in enumerate(cells):
        np.testing.assert_allclose(np.cov(sample.values[sample.labels == label].T), cell.cov, atol=0.2)
    expected = np.log(np.mean([cell.pdf(sample.values) for cell in cells], 0))
    np.testing.assert_allclose(sample.true_log_density(sample.values), expected)


def test_a_split_depends_on_its_seed_and_repeat_alone():
    def draw(random):
        return blobs(50, random)

    alone, among = Repeats(draw, 0, range(3, 4)), Repeats(draw, 0, range(5))
    assert sorted(alone.orders[0]) == list(range(50))
    np.testing.assert_array_equal(alone.values()[0], among.values()[3])
    np.testing.assert_array_equal(alone.values()[0], among.only(3).samples[0].rows(among.orders[3]))
    for other in (Repeats(draw, 1, range(3, 4)), among.only(4)):
        assert not np.isin(other.values(), alone.values()).any()


def test_train_size_is_a_share_or_a_count():
    assert [training_rows(*pair) for pair in [(0.05, 272), (0.29, 100), (0.7, 150), (50, 150)]] == [
        13,
        29,
        105,
        50,
    ]
    for wrong in (1.0, 0, 150, 0.001, "half", True):
        with pytest.raises(InputError, match="train_size"):
            training_rows(wrong, 150)
