"""Tuning, measures and masses, as a researcher meets them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from mdlbench import load_results

FIXED = ["dataset=file", "dataset.path=train.csv", "dataset.test_path=test.csv", "out=o"]
VALIDATED = [*FIXED, "dataset.validation_path=validation.csv"]


@pytest.fixture
def parts(command):
    """Each part's rows call for another of the widths that `tuned_bell` tries."""
    random, found = np.random.default_rng(0), {}
    for name, width in {"train": 0.5, "validation": 2, "test": 8}.items():
        found[name] = random.normal(0, width, (30, 2)).round(6)
        pd.DataFrame(found[name], columns=["a", "b"]).to_csv(f"{name}.csv", index=False)
    return found


def error(train, rows, width):
    return -stats.norm.logpdf(rows, train.mean(0), width).sum(1).mean()


@pytest.mark.parametrize(("words", "width", "fits"), [(VALIDATED, 2, 4), (FIXED, 0.5, 10)])
def test_tuning_chooses_without_the_test_rows(study, researcher, parts, no_report, words, width, fits):
    study(*words, "model=tuned_bell", "repeats=1")
    (row,) = load_results("o").itertuples()
    assert json.loads(row.tuned) == {"width": width}
    assert row.test_nll == pytest.approx(error(parts["train"], parts["test"], width))
    assert len(researcher.FITTED) == fits
    assert {own for own, rows in researcher.SCORED if np.isin(rows, parts["test"]).any()} == {width}
    assert all(np.isin(rows, parts["train"]).all() for _, rows in researcher.FITTED)
    if words is VALIDATED:
        assert row.validation_nll == pytest.approx(error(parts["train"], parts["validation"], width))


def test_the_time_of_a_fit_includes_its_tuning(study, researcher, parts, no_report, monkeypatch):
    monkeypatch.setattr("time.perf_counter", lambda: float(len(researcher.FITTED)))
    study(*VALIDATED, "model=tuned_bell", "repeats=1")
    assert load_results("o")["fit_seconds"].item() == 4


def test_tuning_can_be_set_or_overruled_on_the_command_line(study, parts, no_report):
    study(*VALIDATED, "model=bell", "+model.tune.width=[1,3]", "repeats=1")
    study(*VALIDATED, "model=tuned_bell", "model.width=8", "repeats=1")
    errors = load_results("o").set_index("model_name")["test_nll"]
    assert list(errors[["bell", "tuned_bell"]]) == pytest.approx(
        [error(parts["train"], parts["test"], w) for w in (3, 8)]
    )


@pytest.mark.parametrize(
    ("word", "cause"),
    [
        ("model.tune.width=[-1,-2]", "no width"),
        ("model.tune.width=3", "must list the values"),
        ("+model.tune.depth=[1,2]", "depth"),
        ("model.tune_folds=1", "tune_folds"),
        ("model.tune_folds=40", "cannot be cut into 40"),
    ],
)
def test_bad_tuning_names_its_cause(study, parts, word, cause, no_figures):
    assert cause in study(*FIXED, "model=tuned_bell", word, "repeats=1", fails=True)


def test_folds_of_groups_reach_networks_and_baselines_alike(study, researcher, no_report):
    random = np.random.default_rng(0)
    site = random.integers(9, size=50)
    pd.DataFrame({"a": site + random.random(50), "b": random.normal(size=50), "site": site}).to_csv(
        "t.csv", index=False
    )
    words = ["dataset=file", "dataset.path=t.csv", "dataset.group=site", "folds=3", "repeats=2", "layers=[1]", "out=o"]
    study(*words, "model=bell,soft1", "model.n_init=1", "measures=[batched_median]")
    tested = [rows for name, rows in researcher.SCORED if name == "measure"]
    sites = [frozenset(rows[..., 0].astype(int).flat) for rows in tested]
    assert list(load_results("o").groupby("model_name").size()) == [3, 3]
    assert len(sites) == 6 and sorted(site for own in set(sites) for site in own) == list(range(9))


def test_a_batched_measure_gives_the_lone_values_in_one_call(study, researcher, no_report):
    words = ["dataset=iris", "model=softn", "repeats=6"]
    study(*words, "measures=[batched_median]", "out=batch")
    assert [rows.shape for _, rows in researcher.SCORED] == [(6, 105, 4)]
    study(*words, "measures=[median]", "out=lone")
    batch, lone = load_results("batch"), load_results("lone")
    assert list(batch["batched_median"]) == pytest.approx(list(lone["median"]))
    assert list(batch["test_nll"]) == pytest.approx(list(lone["test_nll"]))
    assert batch["lone_fit_seconds"].count() == 3


def test_a_measure_is_added_later_and_a_failing_one_costs_nothing_else(study, researcher, parts, no_figures):
    words = [*FIXED, "model=bell", "repeats=2"]
    study(*words)
    before = load_results("o")
    assert "nothing to divide by" in study(*words, "measures=[median,broken]", fails=True)
    after = load_results("o")
    pd.testing.assert_frame_equal(after[before.columns], before)
    expected = np.median(stats.norm.logpdf(parts["test"], parts["train"].mean(0)).sum(1))
    assert list(after["median"]) == pytest.approx([expected] * 2)
    researcher.FITTED.clear()
    study(*words, "measures=[median]")
    assert not researcher.FITTED


@pytest.mark.parametrize(
    ("word", "cause"),
    [("measures=[unfit]", "(model, train, test)"), ("measures=[mni]", "nmi"), ("show=nothing", "test_nll")],
)
def test_a_bad_measure_is_refused_before_any_fit(study, researcher, word, cause):
    assert cause in study("dataset=iris", "model=bell", word, fails=True)
    assert not researcher.FITTED


def test_a_density_is_not_ranked_against_a_mass(study):
    printed = study("dataset=tallies", "model=counts,bell,gmm", "repeats=3", "out=o")
    assert "a density is not a mass" in printed
    assert set(pd.read_csv("o/comparisons.csv")[["model_name", "reference"]].stack()) == {"bell", "gmm"}
    rows = pd.read_csv("o/table_test_nll.csv").set_index("model")
    assert rows.loc["counts", "dataset"] != rows.loc["gmm", "dataset"] and rows.loc["counts", "bold"]
    assert "counts" not in "".join(path.read_text() for path in Path("o").glob("ranks.csv"))


def test_the_check_passes_a_mass_only_if_it_sums_to_1(study):
    assert "FAIL" not in study("task=check", "model=counts,latent_class,chow_liu")
    assert "FAIL" in study("task=check", "model=counts", "model.extra=0.1", fails=True)


def test_a_bare_function_gets_the_mend(study):
    assert "_target_: mdlbench.NumPyroDensity" in study("dataset=iris", "model=bare", fails=True)


def test_a_flat_model_is_fitted_once_for_shapes_of_one_width(study, no_report):
    study("dataset=iris", "model=gmm,soft1", "layers=[3,1],[3,2,1],[2,1]", "repeats=1", "out=o")
    assert len({path.parent for path in Path("o/store").rglob("*.parquet")}) == 4


def test_clusterers_are_compared_by_any_measure(study):
    study(
        "experiment=clustering", "dataset=iris", "model=kmeans", "reference=null", "measures=[nmi]", "show=nmi", "out=o"
    )
    (row,) = load_results("o").itertuples()
    assert 0.5 < row.nmi < 0.9 and f"{row.nmi:.3f}" in Path("o/clustering.md").read_text(encoding="utf-8")


def test_one_key_warps_a_users_model_and_a_network(study, no_report):
    pd.DataFrame(np.random.default_rng(0).lognormal(size=(200, 2)), columns=["a", "b"]).to_csv(
        "skewed.csv", index=False
    )
    words = ["dataset=file", "dataset.path=skewed.csv", "layers=[1]", "repeats=1", "out=o"]
    study(*words, "model=bell,soft1", "+model.warp=true,false")
    errors = load_results("o").set_index("model")["test_nll"]
    assert all(errors[f"{name} warp=true"] < errors[f"{name} warp=false"] - 0.5 for name in ("bell", "soft1"))
