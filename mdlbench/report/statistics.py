"""Summaries and paired comparisons of stored repeats. A *task* is one dataset at one training size."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from mdlbench.adapters.diagnostics import is_unmixed
from mdlbench.bench.batches import BATCHED_TARGETS

TASK = ["dataset", "n_train"]
LEVEL = 0.95
_AVERAGED = ["train_nll", "fit_seconds", "occupied", "ari", "ari_groups", "floor_nll", "mdl", "bic"]
_LABELS = [*TASK, "model", "layers", "model_name", "dataset_name"]
_TIMES = ["seconds_with_compiling", "lone_fit_seconds"]
_PAIRED = ["difference_low", "difference_high", "p_value"]
CORRECTED = ["nadeau_bengio_low", "nadeau_bengio_high", "nadeau_bengio_p"]
DIAGNOSTICS = {"r_hat": "max", "ess": "min", "divergences": "sum", "elbo_levelled": "mean", "score_error": "max"}


def half_width(standard_error: pd.Series | float, count: pd.Series | int) -> np.ndarray:
    """Half of a mean's Student-t interval."""
    return np.asarray(standard_error * stats.t.ppf((1 + LEVEL) / 2, np.asarray(count) - 1))


def margins(rows: pd.DataFrame) -> np.ndarray:
    """Return half of each setting's interval in the shown measure, or 0 if it has a single repeat."""
    return np.nan_to_num(half_width(rows["shown_se"], rows["shown_count"]))


def with_times(settings: pd.DataFrame, results: pd.DataFrame) -> pd.DataFrame:
    """Add the time with compiling, and fill in the time of a lone fit for models that are never fitted in batches."""
    may_batch = [config["model_config"].get("_target_") in BATCHED_TARGETS for config in settings["config"]]
    alone = results["fit_seconds"].mask(results["setting"].isin(settings["setting"][may_batch]))
    return results.assign(
        lone_fit_seconds=results.get("lone_fit_seconds", alone).fillna(alone),
        seconds_with_compiling=results["fit_seconds"] + results["compile_seconds"],
    )


def diagnose(results: pd.DataFrame) -> pd.DataFrame:
    """For each setting, what its repeats say of their inference, and in how many the chains did not mix."""
    diagnostics = results.reindex(columns=list(DIAGNOSTICS)).astype(float)
    by_setting = diagnostics.assign(unmixed=is_unmixed(diagnostics)).groupby(results["setting"])
    found = by_setting.agg(DIAGNOSTICS | {"unmixed": "sum"})
    return found.assign(divergences=found["divergences"].where(by_setting["divergences"].count() > 0))


def _tally(choices: pd.Series) -> str:
    return "; ".join(f"{choice} in {count}" for choice, count in choices.value_counts().items())


def summarise(settings: pd.DataFrame, results: pd.DataFrame, added: Sequence[str] = ()) -> pd.DataFrame:
    """A row for each setting. Means are over the repeats that worked; `failed` counts the others."""
    worked = results["status"] == "ok"
    errors = [f"{name}_error" for name in added]
    results = results.reindex(columns=results.columns.union([*added, *errors, "converged", "validation_nll", "tuned"]))
    everything = results.groupby("setting")
    good = results[worked].groupby("setting")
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
    later = {
        **{name: good[name].mean() for name in (*_TIMES, "converged", "validation_nll", *added)},
        **{f"{name}_se": good[name].sem() for name in ("train_nll", "mdl", "bic", *added)},
        **{name: good[name].first() for name in errors},
        "tuned": good["tuned"].agg(_tally).astype(object),
    }
    means = pd.DataFrame(columns).join(diagnose(results))
    summary = settings.join(means, on="setting").join(pd.DataFrame(later), on="setting")
    errors_by_split = by_split(summary, results, "test_nll")
    summary = summary.join(adjusted_errors(errors_by_split).rename("adjusted_nll"), on="setting")
    # Within a task, the shape joins a model's name only if the model was run with several.
    several = summary.groupby("model")["layers"].transform("nunique") > 1
    return summary.assign(entry=summary["model"].where(~several, summary["model"] + " " + summary["layers"]))


def _repeats_by_settings(summary: pd.DataFrame, results: pd.DataFrame, name: str) -> pd.DataFrame:
    table = results.pivot(index="repeat", columns="setting", values=name)
    return table.reindex(columns=summary["setting"]).astype(float)


def by_split(summary: pd.DataFrame, results: pd.DataFrame, name: str) -> pd.DataFrame:
    """One task's values of a measure as repeats by settings, NaN where a fit failed or was not run."""
    worked = results[results["status"] == "ok"].reindex(columns=["repeat", "setting", name])
    return _repeats_by_settings(summary, worked, name)


def failures_by_split(summary: pd.DataFrame, results: pd.DataFrame, name: str) -> pd.DataFrame:
    """Repeats by settings: 1 where the fit or this measure failed, 0 where neither did, and NaN where not run."""
    errors = results.reindex(columns=[f"{name}_error"]).iloc[:, 0]
    failed = (results["status"] != "ok") | errors.notna()
    return _repeats_by_settings(summary, results.assign(failed=failed), "failed")


def adjusted_errors(errors: pd.DataFrame) -> pd.Series:
    """Mean errors corrected for the luck of the splits, so that a model run on fewer can be ranked.

    A split's luck is the error there of the best model among those that ran on most splits: a weak model's
    errors mostly show its own bad fits. Between models that ran on all splits, the correction cancels.
    """
    counts = errors.count()
    best = errors.loc[:, counts == counts.max()].mean().nsmallest(1).index
    luck = errors[best].mean(axis=1)
    return errors.sub(luck, axis=0).mean() + luck.mean()


def choose_reference(summary: pd.DataFrame, wanted: str | None, loss: str = "test_nll") -> str | None:
    """The setting asked for; else the paper's GMM, scikit-learn's, or the best. Of several, the best.

    A whole label comes before a model's name, so that `softn` means the plain one among its variants.
    """
    ranked = summary.dropna(subset=loss).sort_values(loss)
    for name, column in product((wanted, "gmm_paper", "gmm"), ("entry", "model", "model_name")):
        named = ranked[ranked[column] == name]
        if len(named):
            return named["setting"].iloc[0]
    return ranked["setting"].iloc[0] if len(ranked) else None


def _ratio(errors: pd.Series, reference: pd.Series) -> dict[str, float]:
    """Return the ratio of the means with Fieller's interval, or nothing unless the reference is surely positive.

    That interval leaves out 1 just when the interval of the difference leaves out 0.
    """
    count = len(errors)
    if count < 2:
        return {"ratio": errors.mean() / reference.mean()} if reference.mean() > 0 else {}
    means = np.array([errors.mean(), reference.mean()])
    # Its ends are the roots of a·r² − 2b·r + c, where the t-test of errors − r·reference is just significant.
    (c, b), (_, a) = np.outer(means, means) - half_width(1, count) ** 2 * np.cov(errors, reference) / count
    if not (a > 0 and means[1] > 0):
        return {}
    root = np.sqrt(max(b * b - a * c, 0))
    return {"ratio": means[0] / means[1], "ratio_low": (b - root) / a, "ratio_high": (b + root) / a}


class _TTest(NamedTuple):
    low: float
    high: float
    p_value: float


def _t_test(mean: float, standard_error: float, count: int) -> _TTest:
    """Test whether a mean is 0. SciPy's `ttest_rel` cannot take the corrected standard error."""
    margin = float(half_width(standard_error, count))
    p_value = 2 * stats.t.sf(abs(mean) / standard_error, count - 1) if standard_error > 0 else np.nan
    return _TTest(mean - margin, mean + margin, p_value)


def paired(errors: pd.Series, reference: pd.Series, test_to_train: float | None = None) -> dict[str, float]:
    """Return the difference, and the ratio if the reference is surely positive, on the splits that both have.

    Given `test_to_train`, the splits are of one table, and Nadeau and Bengio's (2003) correction is made as well.
    `direction` is the difference's sign if the stricter test is sure of it, and otherwise 0.
    """
    common = np.isfinite(errors) & np.isfinite(reference)
    count = int(common.sum())
    differences = errors[common] - reference[common]
    mean = differences.mean()
    test = _t_test(mean, differences.sem(), count)
    result = {"splits": count, "difference": mean, **dict(zip(_PAIRED, test, strict=True))}
    if test_to_train is not None:
        test = _t_test(mean, differences.sem() * np.sqrt(1 + count * test_to_train), count)
        result |= dict(zip(CORRECTED, test, strict=True))
    direction = 0 if test.low <= 0 <= test.high else np.sign(mean)
    return result | _ratio(errors[common], reference[common]) | {"direction": direction}


def _test_to_train(summary: pd.DataFrame) -> float | None:
    """Return the ratio of test rows to training rows, if the task splits one table again and again."""
    return next((notes["test_to_train"] for notes in summary["notes"] if notes.get("splits") == "overlapping"), None)


class Outcomes(NamedTuple):
    """One task's repeats by settings, in one measure."""

    values: pd.DataFrame
    failed: pd.DataFrame
    sign: int  # that makes a value a loss
    test_to_train: float | None

    @classmethod
    def of(cls, summary: pd.DataFrame, results: pd.DataFrame, name: str, sign: int) -> "Outcomes":
        failed = failures_by_split(summary, results, name)
        return cls(by_split(summary, results, name).reindex(failed.index), failed, sign, _test_to_train(summary))

    def _losses(self, key: str) -> pd.Series:
        """Return a setting's loss in each repeat, which is infinite where it failed."""
        return (self.sign * self.values[key]).mask(self.failed[key] == 1, np.inf)

    def _sign_test(self, key: str, other: str) -> tuple[float, float]:
        """Return 1 if the first surely loses more common splits than it wins, −1 if fewer, or 0; and the p-value."""
        lost = int((self._losses(key) > self._losses(other)).sum())
        won = int((self._losses(key) < self._losses(other)).sum())
        p_value = stats.binomtest(lost, lost + won).pvalue if lost + won else 1.0
        # Beside the other's failure there is no difference to test, so a clean sweep counts however short it is.
        is_decided = p_value < 1 - LEVEL or lost == 0 or won == 0
        return np.sign(lost - won) if is_decided else 0, p_value

    def against(self, key: str, other: str) -> dict[str, float]:
        """What `paired` gives, and `worse`: 1 if the first is surely worse, −1 if surely better, and otherwise 0.

        A mean leaves failed repeats out. So the one that failed more often also takes a sign test, in which they
        rank last, and gets the poorer of the two verdicts.
        """
        result = paired(self.values[key], self.values[other], self.test_to_train)
        worse = self.sign * result["direction"]
        failed_more = np.sign((self.failed[key] - self.failed[other]).sum())  # 1 for the first, −1 for the other
        if failed_more:
            worse_by_signs, p_value = self._sign_test(key, other)
            t_test_is_harsher = failed_more * worse > failed_more * worse_by_signs
            if not t_test_is_harsher:
                worse = worse_by_signs
                result |= dict.fromkeys(CORRECTED, np.nan) | {"p_value": p_value}
        return result | {"worse": np.nan_to_num(worse)}

    def mean_ranks(self, losses: pd.Series) -> pd.Series:
        """Return each setting's mean rank over the repeats.

        In a repeat, the settings that worked are ordered by their overall `losses`, and those that failed come last.
        Settings may have run on different repeats, so a rank is summed from pairs: it is 1, plus for each other setting
        the share of their common repeats in which this one is behind. A tie counts a half.
        """
        always_failed = self.failed.min() == 1
        ranked = losses.index[losses.notna() | always_failed]
        # These two are (repeats, settings), and the other matrices (settings, settings).
        worked = (self.failed[ranked] == 0).to_numpy(float)
        failed = (self.failed[ranked] == 1).to_numpy(float)
        loss = losses[ranked].to_numpy()
        behind_by_loss = (1 + np.sign(np.nan_to_num(np.subtract.outer(loss, loss)))) / 2
        repeats_behind = worked.T @ worked * behind_by_loss + failed.T @ worked + failed.T @ failed / 2
        common_repeats = (worked + failed).T @ (worked + failed)
        # A pair with no common repeat is ordered by loss alone.
        shares = np.divide(repeats_behind, common_repeats, out=behind_by_loss, where=common_repeats > 0)
        # A setting ties with itself, which gives half of the 1.
        return pd.Series(shares.sum(1) + 0.5, ranked).reindex(losses.index)


def standings(summary: pd.DataFrame, outcomes: Outcomes) -> pd.DataFrame:
    """Return a row for each setting of one task, in one measure.

    `shown_loss` is adjusted for the luck of the splits, and lower is better. `near_best` marks the best setting, and
    those that are not significantly worse.
    """
    values = outcomes.values
    losses = adjusted_errors(outcomes.sign * values)
    ranks = outcomes.mean_ranks(losses)
    best = ranks[losses.notna()].nsmallest(1).index  # empty if every fit failed

    def is_near_best(key: str) -> bool:
        return values[key].count() > 0 and any(outcomes.against(key, winner)["worse"] <= 0 for winner in best)

    columns = {
        "shown_mean": values.mean(),
        "shown_se": values.sem(),
        "shown_count": values.count(),
        "shown_loss": losses,
    }
    table = pd.DataFrame(columns).assign(shown_rank=ranks, near_best=[is_near_best(key) for key in values])
    return table.set_axis(summary.index)


def compare(summary: pd.DataFrame, outcomes: Outcomes, reference: str | None) -> list[dict]:
    """Each other setting of one task against the reference."""
    if reference is None:
        return []
    rows = summary.set_index("setting")
    return [
        {
            **row[[*_LABELS, "entry", "unmixed", "failed"]],
            "reference_failed": rows.loc[reference, "failed"],
            "reference_unmixed": rows.loc[reference, "unmixed"],
            "reference": rows.loc[reference, "entry"],
            **outcomes.against(key, reference),
        }
        for key, row in rows.drop(index=reference).iterrows()
        if outcomes.values[key].count() or outcomes.failed[key].min() == 1
    ]


def with_corrected_p_values(rows: list[dict]) -> pd.DataFrame:
    """Benjamini-Yekutieli over the whole report: it holds although the tests share splits and a reference."""
    measures = ["splits", "difference", "difference_low", "difference_high", "ratio", "ratio_low", "ratio_high"]
    later = [
        "p_value",
        "p_corrected",
        "unmixed",
        "reference_unmixed",
        *CORRECTED,
        "worse",
        "failed",
        "reference_failed",
    ]
    table = pd.DataFrame(rows, columns=[*_LABELS, "entry", "reference", *measures, *later])
    if (tested := table["p_value"].notna()).any():
        table.loc[tested, "p_corrected"] = stats.false_discovery_control(table.loc[tested, "p_value"], method="by")
    return table


def dataset_ranks(summary: pd.DataFrame) -> pd.DataFrame:
    """Datasets by entries, for the entries that are in every task.

    The sizes, seeds and splits of one table are not separate evidence, so their mean ranks are ranked again.
    """
    rows = summary[(summary["kept_apart"] == "") & summary["shown_rank"].notna()]
    rows = rows.assign(data=[config["data"] for config in rows["config"]])
    rows = rows[rows.groupby(TASK)["shown_count"].transform("sum") > 0]
    ranks = rows.pivot(index=["dataset_name", "data", *TASK], columns="entry", values="shown_rank")
    ranks = ranks.dropna(axis=1).rank(axis=1)
    return ranks.groupby(["dataset_name", "data"]).mean().rank(axis=1)


def critical_difference(ranks: pd.DataFrame) -> float:
    """Nemenyi's test: mean ranks further apart than this differ at the 5% level.

    scikit-posthocs gives that test's p-values, but not this distance.
    """
    datasets, models = ranks.shape
    return float(stats.studentized_range.ppf(LEVEL, models, np.inf) * np.sqrt(models * (models + 1) / (12 * datasets)))
