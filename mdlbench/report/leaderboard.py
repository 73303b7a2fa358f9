"""AutoN against the best baseline of each task, and every model's error against its time."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from mdlbench.plots import style
from mdlbench.report.evidence import Evidence, with_table
from mdlbench.report.page import Section
from mdlbench.report.statistics import TASK, dataset_ranks
from mdlbench.report.tables import marked, readable

# The tables that played no part in AutoN's design. At present every one of the leaderboard's did.
HELD_BACK: tuple[str, ...] = ()
_CLOSE = 0.05
_SLOW_RIVALS = ("dp", "gmm_stacked")


def _against_best_rival(summary: pd.DataFrame, sign: int) -> pd.DataFrame:
    """Return a row for each task. Its `gap` is by how much AutoN's loss exceeds that of the best other model."""
    rows = []
    for (dataset, n_train), task in summary.dropna(subset="shown_rank").groupby(TASK):
        is_auton = task["model_name"] == "auton"
        if is_auton.all() or not is_auton.any():
            continue
        auton = task[is_auton].iloc[0]
        rivals = task[~is_auton]
        best = rivals.loc[rivals["shown_rank"].idxmin()]
        excess_loss = auton["shown_loss"] - best["shown_loss"]
        excess_rank = auton["shown_rank"] - best["shown_rank"]
        losses_agree_with_ranks = excess_loss * excess_rank >= 0
        if not losses_agree_with_ranks:  # failed repeats have decided the ranks, and those have no error to subtract
            excess_loss = np.copysign(np.inf, excess_rank)
        seconds = rivals.groupby("model_name")["fit_seconds"].min().reindex(_SLOW_RIVALS)
        rows.append(
            {
                "tables": "held back" if auton["dataset_name"] in HELD_BACK else "design",
                "dataset": dataset,
                "n_train": n_train,
                "auton": sign * auton["shown_loss"],
                "best_other": best["entry"],
                "its_error": sign * best["shown_loss"],
                "gap": excess_loss,
                **{f"speed_up_on_{name}": time / auton["fit_seconds"] for name, time in seconds.items()},
                "unmixed": best["unmixed"],
            }
        )
    return pd.DataFrame(rows)


def _tally(contests: pd.DataFrame, summary: pd.DataFrame, shown: dict[str, str]) -> pd.DataFrame:
    rows = []
    for name, some in [*contests.groupby("tables"), ("all", contests)]:
        means = dataset_ranks(summary.merge(some[TASK])).mean()
        others = means.drop("auton", errors="ignore").sort_values()
        rows.append(
            {
                "tables": name,
                "settings": len(some),
                "best_in": int((some["gap"] < 0).sum()),
                f"within_{_CLOSE}_in": int((some["gap"] <= _CLOSE).sum()),
                "mean_rank": means.get("auton", np.nan),
                "best_other_rank": ", ".join(f"{shown[str(entry)]} {rank:.2f}" for entry, rank in others[:2].items()),
                **some.filter(like="speed_up").median().add_prefix("median_"),
            }
        )
    return pd.DataFrame(rows)


def _error_against_time(evidence: Evidence) -> Section:
    summary = evidence.summary.dropna(subset="shown_loss")
    summary = summary[2 * summary["failed"] < summary["repeats"]]
    excess = summary["shown_loss"] - summary.groupby(TASK)["shown_loss"].transform("min")
    models = summary.assign(excess=excess).groupby(["model_name", "entry"])[["lone_fit_seconds", "excess"]].median()
    figure, (ax,) = style.panels(1, 7, 4)
    shown = evidence.names()
    for (name, entry), (seconds, typical) in models.sort_values("excess", ascending=False).iterrows():
        look: dict[str, Any] = {
            "color": style.colour(name),
            "marker": style.marker(name),
            "markersize": 12 if name == "auton" else 7,
        }
        ax.plot(seconds, typical, linestyle="", label=style.plain(shown[entry]), clip_on=False, **look)
    ax.set(
        xscale="log",
        xlabel="median time of a lone fit (seconds)",
        ylabel=f"median gap to the best model\nin {style.plain(evidence.shown.title)}",
    )
    ax.set_ylim(bottom=0)
    ax.grid()
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1))
    text = "Medians over all settings; the lower left is best. Times leave out compiling."
    if evidence.summary["failed"].any():
        text += " Settings that failed in half of their repeats are left out."
    return Section("Error against time", text, [style.save(figure, evidence.out, "error_against_time")])


def leaderboard(evidence: Evidence) -> Iterator[Section]:
    contests = _against_best_rival(evidence.summary, evidence.shown.sign)
    if len(contests):
        text = "How often AutoN is best, on the tables of its design and on those held back. A rank counts each once."
        tally = _tally(contests, evidence.summary, evidence.names())
        yield with_table(Section("Leaderboard", text), evidence.out, "leaderboard", tally)
        text = f"AutoN's {evidence.shown.title} against that of the best other model; a positive gap is a loss."
        others = contests["best_other"].map(evidence.labels)
        shown = readable(contests.assign(best_other=marked(others, contests["unmixed"])).drop(columns="unmixed"))
        yield with_table(Section("Wins and losses", text), evidence.out, "wins_and_losses", contests, shown)
    yield _error_against_time(evidence)
