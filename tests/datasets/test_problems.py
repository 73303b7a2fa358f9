"""Generated problems have the properties that were asked for."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis

from mdlbench.datasets.problems.generate import Problem, generate
from mdlbench.datasets.problems.shapes import SHAPES
from mdlbench.errors import InputError


@pytest.mark.parametrize("shape", SHAPES)
def test_the_bayes_classifier_misplaces_the_share_of_rows_that_overlap(shape):
    _, labels, bayes = generate(Problem(3, 1000, 2, overlap=0.1, shape=shape, tails=0.2), 0)
    assert np.mean(labels != bayes) == pytest.approx(0.1, abs=0.03)


def test_on_gaussian_groups_it_is_quadratic_discriminant_analysis():
    table, labels, bayes = generate(Problem(rows=6000, overlap=0.15), 0)
    table = (table - table.mean()) / table.std()
    assert np.mean(QuadraticDiscriminantAnalysis().fit(table, labels).predict(table) == bayes) > 0.97


def test_each_flaw_is_in_the_table_and_a_seed_gives_one_table():
    flaws = {"skew": 0.6, "rounding": 0.3, "noise_columns": 2, "background": 0.1, "gaps": 0.2, "discrete": 0.25}
    problem = Problem(groups=2, rows=2000, imbalance=4, **flaws)
    table, labels, _ = generate(problem, 0)
    pd.testing.assert_frame_equal(table, generate(problem, 0).table)
    assert table.dtypes.astype(str).tolist() == ["float64"] * 5 + ["category"]
    np.testing.assert_allclose(np.bincount(labels + 1) / 2000, [0.1, 0.72, 0.18], atol=0.02)
    np.testing.assert_allclose(table.isna().mean(), 0.2, atol=0.03)
    assert table.nunique().max() < 100
    noise = table["x4"].dropna()
    assert stats.skew(noise) > 0.5
    assert stats.ranksums(*(noise[labels[noise.index] == group] for group in (0, 1))).pvalue > 0.01


@pytest.mark.parametrize("wrong", [{"groups": 0}, {"rows": 3}, {"shape": "star"}, {"gaps": 1}], ids=str)
def test_an_impossible_problem_names_its_field(wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        Problem(**wrong)
