"""AutoN's lead over each other model and over the best of each task, and every model's error against its time.

An *opponent* is any model but AutoN and its variants. It is *fair* unless its chains did not mix: such a score is shown
with its mark, but decides no tally.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from mdlbench.plots import style
from mdlbench.report.evidence import Evidence, with_table
from mdlbench.report.page import Section
from mdlbench.report.statistics import TASK, dataset_ranks
from mdlbench.report.tables import marked, mean_and_error, readable

# The tables that played no part in any design. No rule or constant may be chosen by looking at them.
HELD_BACK = (
    *("stocks", "firms", "economy", "cognition", "minerals", "skulls", "soils"),
    *("biomass", "couples", "growth", "nox", "liver", "smog"),
)
_CLOSE = 0.05
_SLOW_RIVALS = ("dp", "gmm_stacked")


def _beside_auton(summary: pd.DataFrame) -> pd.DataFrame:
    """Return every other setting of the tasks that AutoN ran. Its `lead` is by how much its loss exceeds AutoN's."""
    ranked = summary.dropna(subset="shown_rank")
    variants = ranked[ranked["model_name"] == "auton"]
    auton = variants[variants["entry"] == min(variants["entry"], key=len, default="")]  # the one with no settings named
    own = auton[[*TASK, "shown_loss", "shown_rank", "fit_seconds"]]
    rows = ranked.drop(auton.index).merge(own, on=TASK, suffixes=("", "_auton"))
    lead = rows["shown_loss"] - rows["shown_loss_auton"]
    lead_in_rank = rows["shown_rank"] - rows["shown_rank_auton"]
    # Where the two disagree, failed repeats have decided the ranks, and those have no error to subtract.
    return rows.assign(
        lead=lead.where(lead * lead_in_rank >= 0, np.copysign(np.inf, lead_in_rank)),
        tables=np.select(
            [rows["dataset_file"] == "file", rows["dataset_name"].isin(HELD_BACK)], ["own", "held back"], "design"
        ),
        auton_entry=auton["entry"].min(),
    )


def _groups(rows: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    return [*((str(name), some) for name, some in list(rows.groupby("tables"))[::-1]), ("all", rows)]


def _leads(rows: pd.DataFrame) -> pd.DataFrame:
    """For each entry that ran on all of these tasks: AutoN's mean lead, with each table counted once."""
    rows = rows[rows.groupby("entry")["lead"].transform("size") == rows.groupby(TASK).ngroups]
    by_table = rows.groupby(["entry", "dataset"])["lead"].mean().groupby("entry")
    by_entry = rows.assign(behind=rows["lead"] < 0).groupby("entry")
    with np.errstate(invalid="ignore"):
        leads = pd.DataFrame({"lead": by_table.mean(), "lead_se": by_table.sem(), "median_lead": by_table.median()})
    counts = by_entry.agg(
        settings=("lead", "size"), **{name: (name, "sum") for name in ("behind", "failed", "unmixed")}
    )
    return leads.join(counts).assign(model_name=by_entry["model_name"].first()).sort_values("lead")


def _contests(rows: pd.DataFrame, sign: int) -> pd.DataFrame:
    """Return a row for each task. Its `gap` is by how much AutoN's loss exceeds that of the best fair opponent."""
    found = []
    for _, opponents in rows[rows["model_name"] != "auton"].sort_values("shown_rank").groupby(TASK):
        is_fair = opponents["unmixed"] == 0
        if not is_fair.any():
            continue
        best, unmixed = opponents[is_fair].iloc[0], opponents[~is_fair][:1]
        seconds = opponents.groupby("model_name")["fit_seconds"].min().reindex(_SLOW_RIVALS)
        found.append(
            {
                **best[["tables", *TASK]],
                "auton": sign * best["shown_loss_auton"],
                "best_other": best["entry"],
                "its_error": sign * best["shown_loss"],
                "gap": -best["lead"],
                "best_unmixed": next(iter(unmixed["entry"]), ""),
                "gap_to_unmixed": -unmixed["lead"].min(),
                **{f"speed_up_on_{name}": time / best["fit_seconds_auton"] for name, time in seconds.items()},
            }
        )
    return pd.DataFrame(found)


def _tally(contests: pd.DataFrame, rows: pd.DataFrame, summary: pd.DataFrame) -> pd.DataFrame:
    found = []
    auton = rows["auton_entry"].iloc[0]
    for name, some in _groups(contests):
        fair = _leads(rows.merge(some[TASK])).query("model_name != 'auton' and unmixed == 0")
        best = fair[:1].reset_index().reindex([0]).iloc[0]
        ranks = dataset_ranks(summary[summary["entry"].isin([auton, *fair.index])].merge(some[TASK])).mean()
        others = ranks.drop(auton, errors="ignore").nsmallest(2)
        found.append(
            {
                "tables": name,
                "settings": len(some),
                "best_opponent": best["entry"],
                **best[["lead", "lead_se"]],
                "best_in": int((some["gap"] < 0).sum()),
                f"within_{_CLOSE}_in": int((some["gap"] <= _CLOSE).sum()),
                "mean_rank": ranks.get(auton, np.nan),
                "best_other_rank": ", ".join(f"{entry} {rank:.2f}" for entry, rank in others.items()),
                **some.filter(like="speed_up").median().add_prefix("median_"),
            }
        )
    return pd.DataFrame(found)


def _tally_section(evidence: Evidence, tally: pd.DataFrame) -> Section:
    text = (
        f"AutoN's mean lead in {evidence.shown.title} over the opponent that comes nearest, with its standard error "
        f"over the tables; in how many settings it is the best, or within {_CLOSE} of it; and its mean rank. Models "
        "whose chains did not mix are left out."
    )
    shown = tally[["tables", "settings"]].assign(
        best_opponent=tally["best_opponent"].map(evidence.labels).fillna(""),
        lead=[mean_and_error(*pair, failed=0) for pair in zip(tally["lead"], tally["lead_se"], strict=True)],
        **tally[["best_in", f"within_{_CLOSE}_in", "mean_rank"]],
    )
    section = Section("Leaderboard", text)
    return with_table(section, evidence.out, "leaderboard", tally, readable(shown, 2), evidence.summary, is_float=True)


def _leads_section(evidence: Evidence, rows: pd.DataFrame) -> Section:
    by_group = {name: _leads(some) for name, some in _groups(rows)}
    values = pd.concat(by_group, names=["tables", "model"]).drop(columns="model_name").reset_index()
    overall = by_group["all"]
    shown = pd.DataFrame({"model": marked(evidence.labels[overall.index], overall["unmixed"])})
    for name, leads in by_group.items():
        leads = leads.reindex(overall.index)
        shown[f"{name} tables"] = list(map(mean_and_error, leads["lead"], leads["lead_se"], leads["failed"]))
    shown["AutoN behind in"] = overall["behind"].astype(str) + " of " + overall["settings"].astype(str)
    text = (
        f"AutoN's mean lead in {evidence.shown.title} over each model, with its standard error over the tables. A "
        "negative lead is a loss. † marks a model with failed fits."
    )
    return with_table(Section("Leads", text), evidence.out, "leads", values, shown, evidence.summary, is_float=True)


def _error_against_time(evidence: Evidence) -> Section:
    summary = evidence.summary.dropna(subset="shown_loss")
    summary = summary[2 * summary["failed"] < summary["repeats"]]
    excess = summary["shown_loss"] - summary.groupby(TASK)["shown_loss"].transform("min")
    models = summary.assign(excess=excess).groupby("entry")[["lone_fit_seconds", "excess"]].median()
    names = {entry: style.plain(name, 40) for entry, name in evidence.names.items()}
    longest, lines = style.extent(names.values())
    figure, (ax,) = style.panels(1, 5.6 + 0.07 * longest, max(4, 0.2 * lines * len(models)))
    for entry, (seconds, typical) in models.sort_values("excess", ascending=False).iterrows():
        look = evidence.looks[str(entry)]
        size = 12 if look["marker"] == "*" else 7
        ax.plot(seconds, typical, linestyle="", label=names[str(entry)], markersize=size, clip_on=False, **look)
    ax.set(
        xscale="log",
        xlabel="median time of a lone fit (seconds)",
        ylabel=f"median gap to the best model\nin {style.plain(evidence.shown.title)}",
    )
    ax.set_ylim(bottom=0)
    ax.grid()
    figure.legend(loc="outside right upper")
    text = "Medians over all settings; the lower left is best. Times leave out compiling."
    if evidence.summary["failed"].any():
        text += " Settings that failed in half of their repeats are left out."
    return Section("Error against time", text, [style.save(figure, evidence.out, "error_against_time")])


def leaderboard(evidence: Evidence) -> Iterator[Section]:
    rows = _beside_auton(evidence.summary)
    contests = _contests(rows, evidence.shown.sign)
    if len(contests):
        yield _tally_section(evidence, _tally(contests, rows, evidence.summary))
        if len(_leads(rows)):
            yield _leads_section(evidence, rows)
        text = (
            f"AutoN's {evidence.shown.title} against that of the best other model, and of the best whose chains did "
            "not mix; a positive gap is a loss."
        )
        unmixed = contests["best_unmixed"].map(marked(evidence.labels, evidence.unmixed)).fillna("")
        shown = contests.assign(best_other=contests["best_other"].map(evidence.labels), best_unmixed=unmixed)
        yield evidence.with_table(Section("Wins and losses", text), "wins_and_losses", contests, readable(shown))
    yield _error_against_time(evidence)
