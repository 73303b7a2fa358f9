"""`task=inference` on a regression whose posterior, and leave-one-out densities, have closed forms."""

import json
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

X = np.linspace(5, 15, 40)
Y = 500 - 3 * X + np.random.default_rng(0).normal(0, 2, 40)
DESIGN = np.column_stack([np.ones(40), X])
LINE = ["task=inference", "posterior=line", "repeats=1", "out=o"]


def exact(rows=np.s_[:]):
    covariance = np.linalg.inv(DESIGN[rows].T @ DESIGN[rows] / 4 + np.eye(2) / 1000**2)
    return stats.multivariate_normal(covariance @ DESIGN[rows].T @ Y[rows] / 4, covariance, seed=0)


def left_out(row):
    rest = exact(np.arange(40) != row)
    return stats.norm.logpdf(Y[row], DESIGN[row] @ rest.mean, np.sqrt(4 + DESIGN[row] @ rest.cov @ DESIGN[row]))


@pytest.fixture
def line(study):
    Path("line.json").write_text(json.dumps({"x": X.tolist(), "y": Y.tolist()}))
    pd.DataFrame(exact().rvs(4000), columns=["beta[1]", "beta[2]"]).to_csv("line.draws.csv", index=False)
    return study


def test_methods_are_as_right_and_as_wrong_as_theory_says(line):
    methods = "method=nuts,svi,svi_flow,laplace,pathfinder"
    line(*LINE, methods, "method.n_chains=2", "method.n_steps=1500", "method.n_draws=4000")
    summary = pd.read_csv("o/summary.csv").set_index("method")
    assert (summary["mean_error"] < 0.15).all()
    assert summary.loc[["nuts", "svi_flow", "laplace"], "matches"].all() and not summary.loc["svi", "matches"]
    # A mean-field guide has each coordinate's spread given the other.
    covariance = exact().cov
    too_narrow = -np.log(1 - covariance[0, 1] ** 2 / covariance.diagonal().prod()) / 2
    assert summary.loc["svi", "sd_error"] == pytest.approx(too_narrow, abs=0.1)
    assert summary.loc["svi", "pareto_k"] > 0.6 and summary.loc["svi", "ess"] < 1000
    assert summary.loc["laplace", "ess"] == pytest.approx(4000)
    assert summary.loc["nuts", "r_hat"] < 1.01 and summary.loc["nuts", "divergences"] == 0
    np.testing.assert_allclose(summary.loc[["nuts", "laplace"], "elpd_loo"], sum(map(left_out, range(40))), atol=0.2)
    np.testing.assert_allclose(summary["ess_per_second"], summary["ess"] / summary["seconds"])
    curve = pd.read_csv("o/curves.csv").query("method == 'nuts'")
    assert len(curve) > 4 and curve["seconds"].is_monotonic_increasing
    assert list(curve.iloc[-1][["seconds", "sd_error"]]) == list(summary.loc["nuts", ["seconds", "sd_error"]])
    assert Path("o/figures/error_against_time.pdf").exists()
    assert r"A line & SVI (mean-field) n\_steps=1500 & no" in Path("o/all_tables.tex").read_text(encoding="utf-8")


def test_a_failure_is_recorded_the_rest_go_on_and_a_rerun_resumes(line, no_figures):
    runs = import_module("bayesian").RUNS
    runs.clear()
    for _ in range(2):
        assert "no spread" in line(*LINE, "method=guess", "method.spread=-1,1", fails=True)
    assert runs == [-1, 1]
    summary = pd.read_csv("o/summary.csv").set_index("method")
    assert dict(summary["failed"]) == {"guess spread=-1": 1, "guess spread=1": 0}
    assert summary.loc["guess spread=1", "mean_error_at"] == "beta[1]"
    line("task=report", "out=o", "posterior=line", "method='guess spread=1'")
    assert len(pd.read_csv("o/summary.csv")) == 1
    assert "holds results of task=inference" in line("model=bell", "out=o", fails=True)


def test_long_chains_make_a_reference_unless_they_do_not_mix(line, no_figures):
    words = ["task=inference", "posterior=line,two_modes", "posterior.reference=null", "posterior.reference_draws=600"]
    said = line(*words, "method=laplace", "repeats=1", "out=o", fails=True)
    assert "two_modes: It has no reference draws, and 8 long chains did not mix: R-hat is" in said
    assert pd.read_csv("o/summary.csv")["matches"].tolist() == [True]
    assert len(list(Path("o/references").iterdir())) == 1


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["task=inference"], "needs posterior=NAME"),
        (["posterior=line"], "go with task=inference"),
        ([*LINE, "model=gmm"], "does not read model"),
        ([*LINE, "posterior.dta=x"], "Did you mean data"),
        ([*LINE, "method=laplace", "posterior.data=lost.json"], "posterior.data names lost.json"),
        ([*LINE, "method=laplace", "posterior.model=bayesian.lost"], "Cannot import posterior.model"),
    ],
)
def test_a_wrong_key_is_named(line, words, message):
    assert message in line(*words, fails=True)
