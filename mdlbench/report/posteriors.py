"""The report of `task=inference`: how near each method comes to the reference, how soon, and where it is wrong."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from mdlbench.adapters.diagnostics import is_unmixed
from mdlbench.bench import store
from mdlbench.report import posterior_figures
from mdlbench.report.evidence import with_table
from mdlbench.report.names import with_display_names
from mdlbench.report.page import Section
from mdlbench.report.posterior_figures import TOLERANCE
from mdlbench.report.spreadsheets import write_csv
from mdlbench.report.tables import duration, marked, number, readable

_NAMES = {"dataset": "posterior", "model": "method"}
_ERRORS = ["mean_error", "sd_error"]
# How each column of a summary is made from the repeats that worked.
_OVER_REPEATS = {
    **dict.fromkeys([*_ERRORS, "seconds", "ess_per_second"], "mean"),
    "compile_seconds": "max",  # a later repeat finds some of its code in the cache
    **{"ess": "mean", "r_hat": "max", "divergences": "max", "pareto_k": "mean"},
    **dict.fromkeys(["elpd_loo", "elpd_loo_se", "loo_pareto_k"], "mean"),
}


def _unpacked(worked: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return each setting's errors by stage and by scalar, as means over its repeats."""
    stages = [
        (row.setting, stage, *point) for row in worked.itertuples() for stage, point in enumerate(json.loads(row.curve))
    ]
    scalars = [
        (row.setting, name, *errors) for row in worked.itertuples() for name, errors in json.loads(row.scalars).items()
    ]
    curves = pd.DataFrame(stages, columns=["setting", "stage", "seconds", *_ERRORS])
    by_scalar = pd.DataFrame(scalars, columns=["setting", "scalar", *_ERRORS])
    errors = by_scalar.set_index(["setting", "scalar"]).astype(float)
    # Errors of opposite signs must not cancel. Their mean size gets the sign of their mean.
    sizes, means = (own.groupby(["setting", "scalar"], sort=False).mean() for own in (errors.abs(), errors))
    return curves.groupby(["setting", "stage"], as_index=False).mean(), np.copysign(sizes, means).reset_index()


def _summary(settings: pd.DataFrame, results: pd.DataFrame, by_scalar: pd.DataFrame) -> pd.DataFrame:
    is_ok = results["status"] == "ok"
    worked = results[is_ok].assign(seconds=results["fit_seconds"])
    worked = worked.assign(ess_per_second=worked["ess"] / worked["seconds"])
    columns = {
        "repeats": results.groupby("setting").size(),
        "failed": (~is_ok).groupby(results["setting"]).sum(),
        **worked.groupby("setting").agg(_OVER_REPEATS),
        "unmixed": is_unmixed(worked).groupby(worked["setting"]).sum(),
        "first_failure": results[~is_ok].groupby("setting")["message"].first(),
    }
    for name in _ERRORS:
        ordered = by_scalar.sort_values(name, key=np.abs)
        columns[f"{name}_at"] = ordered.groupby("setting")["scalar"].last()
    summary = settings.join(pd.DataFrame(columns), on="setting")
    return summary.assign(matches=(summary[_ERRORS] <= TOLERANCE).all(axis=1))


def _named(summary: pd.DataFrame) -> pd.DataFrame:
    """The two columns that begin each table."""
    return pd.DataFrame({"posterior": summary["dataset"], "method": marked(summary["label"], summary["unmixed"])})


def _accuracy(out: Path, summary: pd.DataFrame, figures: list[Path]) -> Section:
    verdicts = summary["matches"].map({True: "yes", False: "no"}).mask(summary["mean_error"].isna(), "failed")
    columns = {"matches": verdicts + np.where(summary["failed"].between(1, summary["repeats"] - 1), " †", "")}
    for name, title in zip(_ERRORS, ("mean", "spread"), strict=True):
        columns[f"{title} error"] = summary[name]
        columns[f"worst {title}"] = summary[f"{name}_at"].where(summary[name] > TOLERANCE, "")
    columns["time"] = summary["seconds"].map(duration)
    columns["compiling"] = summary["compile_seconds"].map(duration)
    columns["effective draws a second"] = summary["ess_per_second"].map(lambda rate: number(rate, 0))
    text = (
        "The worst error of a posterior mean, in reference standard deviations, and the worst absolute log-ratio of "
        f"standard deviations, as means over the repeats. A method matches if both are at most {TOLERANCE}; otherwise "
        "its worst scalar is named. Times include warm-up, and leave out compiling. The effective draws of an "
        "approximation are those left by importance weighting."
    )
    if summary["failed"].any():
        text += " † Some repeats failed, and are left out."
    kept = [*_NAMES, "repeats", "failed", *_OVER_REPEATS, "unmixed", "matches", "mean_error_at", "sd_error_at"]
    values = summary[[*kept, "first_failure", "label", "display_name", "setting"]].rename(columns=_NAMES)
    shown = readable(_named(summary).assign(**columns))
    return with_table(
        Section("Accuracy and time", text, figures), out, "summary", values, shown, summary, is_float=True
    )


def _diagnostics(out: Path, summary: pd.DataFrame) -> Section:
    decimals = {
        "r_hat": 3,
        "divergences": 0,
        "ess": 0,
        "pareto_k": 2,
        "elpd_loo": 1,
        "elpd_loo_se": 1,
        "loo_pareto_k": 2,
    }
    titles = ["R-hat", "divergences", "effective draws", "Pareto k", "PSIS-LOO", "its s.e.", "its Pareto k"]
    columns = {
        title: summary[name].map(lambda value, places=places: number(value, places))
        for title, (name, places) in zip(titles, decimals.items(), strict=True)
    }
    text = (
        "What ArviZ can tell without a reference. R-hat and the divergences are those of the worst repeat. An "
        "approximation's Pareto k is that of the posterior's ratio to it: above 0.7, it misses much of the posterior. "
        "PSIS-LOO is the log predictive density of the observations, each left out in turn, and cannot be trusted "
        "where its own largest Pareto k is above 0.7."
    )
    values = summary[[*_NAMES, *decimals, "unmixed"]].rename(columns=_NAMES)
    shown = _named(summary).assign(**columns)
    return with_table(Section("Diagnostics", text), out, "diagnostics", values, shown, summary, is_float=True)


def sections(out: Path, settings: pd.DataFrame) -> Iterator[Section]:
    settings = with_display_names(settings, settings["label"]).sort_values(["dataset", "place"], kind="stable")
    results = store.read_results(out, settings[["setting"]])
    results = results.reindex(columns=results.columns.union([*_OVER_REPEATS, "curve", "scalars"]))
    curves, by_scalar = _unpacked(results[results["status"] == "ok"])
    summary = _summary(settings, results, by_scalar)
    for name, table in {"curves": curves, "scalars": by_scalar}.items():
        named = summary[[*_NAMES, "setting"]].merge(table).drop(columns="setting")
        write_csv(named.rename(columns=_NAMES), out / f"{name}.csv")

    worked = summary.dropna(subset="mean_error")
    yield _accuracy(out, summary, posterior_figures.error_against_time(out, worked, curves))
    if len(failed := summary[summary["failed"] > 0]):
        table = readable(_named(failed).join(failed[["repeats", "failed", "first_failure"]]))
        yield Section("Failures", "Runs that raised an error, or gave draws that are not finite.", table=table)
    if len(worked):
        yield _diagnostics(out, worked)
        text = (
            "The errors of each posterior's worst scalars: their mean size, with their usual sign. A negative "
            "log-ratio is a spread that is too narrow. scalars.csv has all of them."
        )
        yield Section("Where the errors lie", text, posterior_figures.errors_by_scalar(out, worked, by_scalar))
