import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import adjusted_rand_score

from mdlbench.bench.measures import adjusted_rand
from mdlbench.report import latex, statistics, tables
from mdlbench.report.ranks import draw_diagram


def test_paired_differences_use_common_splits_and_match_scipy():
    random = np.random.default_rng(0)
    reference = pd.Series(random.normal(5, 1, 30))
    own = (reference + random.normal(0.1, 0.2, 30)).mask(reference.index >= 20)
    found, expected = statistics.paired(own, reference), stats.ttest_rel(own[:20], reference[:20])
    assert found["splits"] == 20
    assert found["p_value"] == pytest.approx(expected.pvalue)
    assert (found["difference_low"], found["difference_high"]) == pytest.approx(expected.confidence_interval())
    assert "ratio" not in statistics.paired(own - 10, reference - 10)


def test_ratio_intervals_cover_the_true_ratio_95_times_in_100():
    random, covered = np.random.default_rng(0), 0
    for _ in range(400):
        reference = pd.Series(random.normal(5, 1, 40))
        found = statistics.paired(reference - random.normal(1, 0.5, 40), reference)
        covered += found["ratio_low"] < 0.8 < found["ratio_high"]
    assert covered / 400 == pytest.approx(0.95, abs=0.03)


def test_a_model_run_on_lucky_splits_gains_nothing_by_it():
    luck = pd.Series([-5.0, -5, 5, 5])
    errors = pd.DataFrame({"good": luck + 1, "fair": luck + 2, "slow": (luck + 3)[:2]})
    assert list(statistics.adjusted_errors(errors)) == [1, 2, 3]


def test_the_bad_fits_of_weak_models_do_not_pass_for_luck():
    steady, erratic = pd.Series([4.0, 4, 4, 4]), pd.Series([20.0, 20, 5, 5])
    errors = pd.DataFrame({"good": steady, "weak": erratic, "weaker": erratic + 1, "slow": (steady + 0.5)[:2]})
    assert list(statistics.adjusted_errors(errors)) == [4, 12.5, 13.5, 4.5]
    assert statistics.adjusted_errors(errors * np.nan).isna().all()


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [
        ("softn", "softn 6:1"),
        ("softn 3:1", "softn 3:1"),
        ("softn blur=0.1", "softn blur=0.1 3:1"),
        ("hardn", "hardn blur=2"),
        (None, "softn blur=0.1 3:1"),
    ],
)
def test_the_reference_is_the_best_of_those_that_match_the_name_most_closely(wanted, expected):
    summary = pd.DataFrame(
        [
            ("softn", "softn", "softn 3:1", 5.0),
            ("softn", "softn", "softn 6:1", 4.0),
            ("softn", "softn blur=0.1", "softn blur=0.1 3:1", 1.0),
            ("hardn", "hardn blur=1", "hardn blur=1", 3.0),
            ("hardn", "hardn blur=2", "hardn blur=2", 2.0),
        ],
        columns=["model_name", "model", "entry", "test_nll"],
    )
    assert statistics.choose_reference(summary.assign(setting=summary["entry"]), wanted) == expected


def test_critical_difference_matches_demsars_example():
    assert statistics.critical_difference(pd.DataFrame(np.zeros((14, 4)))) == pytest.approx(1.25, abs=0.005)


def test_the_diagram_joins_the_models_within_a_critical_difference():
    ranks = pd.DataFrame([[1, 2, 3, 4, 5]] * 12, columns=list("abcde"), dtype=float)
    ranks.loc[:5, ["c", "d"]] = 4, 3
    assert 1.5 < statistics.critical_difference(ranks) < 2  # the mean ranks are 1, 2, 3.5, 3.5 and 5
    labels = dict.fromkeys("abcd", "twin") | {"e": "{0} $5"}
    (ax,) = draw_diagram(ranks, labels, dict.fromkeys(labels, "red"), "error").axes
    bars = [list(line.get_xdata()) for line in ax.lines if line.get_color() != "red"]
    assert bars == [[1, 2], [2, 3.5, 3.5], [3.5, 3.5, 5]]
    assert sorted(text.get_text().strip() for text in ax.texts) == [
        *("twin (1.00)", "twin (2.00)", "twin (3.50)", "twin (3.50)"),
        r"{0} \$5 (5.00)",
    ]


@pytest.mark.parametrize("seed", range(5))
def test_adjusted_rand_matches_scikit_learn(seed):
    random = np.random.default_rng(seed)
    classes = random.integers(-1, seed + 1, 60)
    clusters, known = (
        np.where(random.random(60) < 0.5, classes.clip(0), random.integers(0, seed + 1, 60)),
        classes >= 0,
    )
    assert adjusted_rand(classes[None], clusters[None])[0] == pytest.approx(
        adjusted_rand_score(classes[known], clusters[known])
    )


def test_names_stay_text_in_markdown_and_latex():
    table = pd.DataFrame({"model": [r"a_b|<i>&$x$\bad"], "error": ["1.0 ± 0.1"]})
    assert r"a_b\|\<i>\&\$x\$\\bad" in tables.for_markdown(table)
    assert r"a\_b\textbar{}\textless{}i\textgreater{}\&\$x\$\textbackslash bad & 1.0 $\pm$ 0.1" in tables.for_latex(
        table
    )


def test_a_latex_table_keeps_twin_columns_leading_brackets_and_every_row():
    table = pd.DataFrame([["[1]", "1", "2"], ["*", "{3}", "4"]], columns=["(a)", "twin", "twin"])
    with pd.option_context("styler.render.max_elements", 2):
        lines = latex.tabular(table, [True, False, False], table == "4").splitlines()
    assert lines == [
        r"\begin{tabular}{lrr}",
        r"\toprule",
        r"{}(a) & twin & twin \\",
        r"\midrule",
        r"{}[1] & 1 & 2 \\",
        r"{}* & \{3\} & \textbf{4} \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]


def test_nadeau_and_bengios_test_follows_their_formula():
    random = np.random.default_rng(0)
    gaps, reference = random.normal(0.3, 1, 15), pd.Series(random.normal(5, 1, 15))
    found = statistics.paired(reference + gaps, reference, test_to_train=1 / 9)
    law = stats.t(14, gaps.mean(), np.sqrt((1 / 15 + 1 / 9) * gaps.var(ddof=1)))
    assert (found["nadeau_bengio_low"], found["nadeau_bengio_high"]) == pytest.approx(law.interval(0.95))
    assert found["nadeau_bengio_p"] == pytest.approx(2 * min(law.cdf(0), law.sf(0)))
    assert found["p_value"] == pytest.approx(stats.ttest_1samp(gaps, 0).pvalue)


def test_a_ratio_is_significant_just_when_its_difference_is():
    random, verdicts = np.random.default_rng(0), set()
    for _ in range(200):
        reference = pd.Series(random.normal(5, 1, 6))
        found = statistics.paired(reference * random.normal(1.2, 0.2, 6), reference)
        verdicts.add((found["ratio_low"] > 1, found["difference_low"] > 0))
    assert verdicts == {(True, True), (False, False)}


def outcomes(test_to_train=None, **errors):
    """NaN is a failed repeat."""
    values = pd.DataFrame(errors)
    return statistics.Outcomes(values, values.isna().astype(float), 1, test_to_train)


def test_mean_ranks_are_those_of_each_repeat_with_failures_last():
    random = np.random.default_rng(0)
    errors = pd.DataFrame(np.arange(4) + random.random((50, 1)), columns=list("abcd"))
    errors = errors.mask(random.random((50, 4)) < [0.7, 0, 0.2, 1])
    found = outcomes(**errors).mean_ranks(pd.Series([0, 1, 2, np.nan], list("abcd")))
    np.testing.assert_allclose(found, stats.rankdata(errors.fillna(np.inf), axis=1).mean(0))


@pytest.mark.parametrize("test_to_train", [None, 2.3])
@pytest.mark.parametrize(("failures", "worse"), [(0, -1), (1, -1), (50, 0), (90, 1), (99, 1), (100, 1)])
def test_a_failed_repeat_loses_in_the_test(failures, worse, test_to_train):
    steady = np.random.default_rng(0).normal(10, 0.1, 100)
    flaky = np.where(np.arange(100) < failures, np.nan, np.random.default_rng(1).normal(5, 0.1, 100))
    both = outcomes(test_to_train, flaky=flaky, steady=steady)
    assert (both.against("flaky", "steady")["worse"], both.against("steady", "flaky")["worse"]) == (worse, -worse)
    if worse == 1:
        assert both.against("flaky", "steady")["p_value"] == stats.binomtest(failures, 100).pvalue
