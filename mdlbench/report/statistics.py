"""Summaries and paired comparisons of stored repeats. A *task* is one dataset at one training size."""

from itertools import product

import numpy as np
import pandas as pd
from scipy import stats

from mdlbench.adapters.diagnostics import MOST_R_HAT

TASK = ["dataset", "n_train"]
LEVEL = 0.95
_AVERAGED = ["train_nll", "fit_seconds", "occupied", "ari", "ari_groups", "floor_nll", "mdl", "bic"]
_LABELS = [*TASK, "model", "layers", "model_name", "dataset_name"]
DIAGNOSTICS = {"r_hat": "max", "ess": "min", "divergences": "sum", "elbo_levelled": "mean"}


def half_width(standard_error: pd.Series | float, count: pd.Series | int) -> np.ndarray:
    """Half of a mean's Student-t interval."""
    return np.asarray(standard_error * stats.t.ppf((1 + LEVEL) / 2, np.asarray(count) - 1))


def diagnose(results: pd.DataFrame) -> pd.DataFrame:
    """For each setting, what its repeats say of their inference, and in how many the chains did not mix."""
    own = results.reindex(columns=list(DIAGNOSTICS)).astype(float)
    by_setting = own.assign(unmixed=own["r_hat"] > MOST_R_HAT).groupby(results["setting"])
    found = by_setting.agg(DIAGNOSTICS | {"unmixed": "sum"})
    return found.assign(divergences=found["divergences"].where(by_setting["divergences"].count() > 0))


def summarise(settings: pd.DataFrame, results: pd.DataFrame) -> pd.DataFrame:
    """A row for each setting. Means are over the repeats that worked; `failed` counts the others."""
    worked = results["status"] == "ok"
    everything, good = results.groupby("setting"), results[worked].groupby("setting")
    columns = {
        "repeats": everything.size(),
        "failed": (~worked).groupby(results["setting"]).sum(),
        "test_nll": good["test_nll"].mean(),
        "test_nll_se": good["test_nll"].sem(),
        "test_nll_median": good["test_nll"].median(),
        **{name: good[name].mean() for name in _AVERAGED},
        "compile_seconds": everything["compile_seconds"].sum(),
        "first_failure": results[~worked].groupby("setting")["message"].first(),
    }
    summary = settings[[*_LABELS, "setting"]].join(pd.DataFrame(columns).join(diagnose(results)), on="setting")
    # Within a task, the shape joins a model's name only if the model was run with several.
    several = summary.groupby("model")["layers"].transform("nunique") > 1
    return summary.assign(entry=summary["model"].where(~several, summary["model"] + " " + summary["layers"]))


def errors_by_split(summary: pd.DataFrame, results: pd.DataFrame) -> pd.DataFrame:
    """One task's testing errors as repeats by settings, NaN where a fit failed or was not run."""
    worked = results[results["status"] == "ok"]
    return worked.pivot(index="repeat", columns="setting", values="test_nll").reindex(columns=summary["setting"])


def adjusted_errors(errors: pd.DataFrame) -> pd.Series:
    """Mean errors corrected for the luck of the splits, so that a model run on fewer can be ranked.

    A split's luck is the error there of the best model among those that ran on most splits: a weak model's
    errors mostly show its own bad fits. Between models that ran on all splits, the correction cancels.
    """
    counts = errors.count()
    best = errors.loc[:, counts == counts.max()].mean().nsmallest(1).index
    luck = errors[best].mean(axis=1)
    return errors.sub(luck, axis=0).mean() + luck.mean()


def choose_reference(summary: pd.DataFrame, wanted: str | None) -> str | None:
    """The setting asked for; else the paper's GMM, scikit-learn's, or the best. Of several, the best.

    A whole label comes before a model's name, so that `softn` means the plain one among its variants.
    """
    ranked = summary.dropna(subset="test_nll").sort_values("test_nll")
    for name, column in product((wanted, "gmm_paper", "gmm"), ("entry", "model", "model_name")):
        named = ranked[ranked[column] == name]
        if len(named):
            return named["setting"].iloc[0]
    return ranked["setting"].iloc[0] if len(ranked) else None


def paired(errors: pd.Series, reference: pd.Series) -> dict[str, float]:
    """The difference, and the ratio if the reference is surely positive, on the splits that both have."""
    common = errors.notna() & reference.notna()
    own, base, count = errors[common], reference[common], int(common.sum())
    difference = own - base
    margin = half_width(difference.sem(), count)
    found = {"splits": count, "difference": difference.mean()}
    found |= {"difference_low": difference.mean() - margin, "difference_high": difference.mean() + margin}
    if difference.sem() > 0:
        found["p_value"] = 2 * stats.t.sf(abs(difference.mean()) / difference.sem(), count - 1)
    if base.mean() > (half_width(base.sem(), count) if count > 1 else 0):
        ratio = own.mean() / base.mean()
        margin = half_width((own - ratio * base).sem() / base.mean(), count)  # the delta method
        found |= {"ratio": ratio, "ratio_low": ratio - margin, "ratio_high": ratio + margin}
    return found


def compare(summary: pd.DataFrame, errors: pd.DataFrame, reference: str | None) -> list[dict]:
    """Each other setting of one task against the reference."""
    if reference is None:
        return []
    rows = summary.set_index("setting")
    return [
        {
            **row[[*_LABELS, "entry", "unmixed"]],
            "reference_unmixed": rows.loc[reference, "unmixed"],
            "reference": rows.loc[reference, "entry"],
            **paired(errors[key], errors[reference]),
        }
        for key, row in rows.drop(index=reference).dropna(subset="test_nll").iterrows()
    ]


def with_corrected_p_values(rows: list[dict]) -> pd.DataFrame:
    """Benjamini-Yekutieli over the whole report: it holds although the tests share splits and a reference."""
    measures = [
        "splits",
        "difference",
        "difference_low",
        "difference_high",
        "ratio",
        "ratio_low",
        "ratio_high",
    ]
    later = ["p_value", "p_corrected", "unmixed", "reference_unmixed"]
    table = pd.DataFrame(rows, columns=[*_LABELS, "entry", "reference", *measures, *later])
    if (tested := table["p_value"].notna()).any():
        table.loc[tested, "p_corrected"] = stats.false_discovery_control(table.loc[tested, "p_value"], method="by")
    return table


def task_ranks(summary: pd.DataFrame) -> pd.DataFrame:
    """Tasks by entries, for the entries that are in every task. One whose fits all failed comes last."""
    errors = summary.assign(error=summary["adjusted_nll"].fillna(np.inf)).pivot(
        index=TASK, columns="entry", values="error"
    )
    return errors.dropna(axis=1).rank(axis=1)


def critical_difference(ranks: pd.DataFrame) -> float:
    """Nemenyi's test: mean ranks further apart than this differ at the 5% level."""
    tasks, models = ranks.shape
    return float(stats.studentized_range.ppf(LEVEL, models, np.inf) * np.sqrt(models * (models + 1) / (12 * tasks)))
