"""The sections that any run or sweep gets."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullLocator

from mdlbench.plots import style
from mdlbench.plots.fitted import draw_picture
from mdlbench.plots.picture import read_picture
from mdlbench.report import tables
from mdlbench.report.evidence import Evidence, with_table
from mdlbench.report.page import Section
from mdlbench.report.statistics import DIAGNOSTICS, TASK, half_width

_MOST_PANELS, _MOST_PICTURES = 30, 6
_LEADING = ["dataset", "n_train", "model", "layers", "repeats", "failed"]


def _margin(rows: pd.DataFrame) -> np.ndarray:
    return np.nan_to_num(half_width(rows["test_nll_se"], rows["repeats"] - rows["failed"]))


def _draw_task(ax: Axes, task: pd.DataFrame) -> None:
    task = task.sort_values("test_nll", ascending=False)
    for place, (row, margin) in enumerate(zip(task.itertuples(), _margin(task), strict=True)):
        look: dict[str, Any] = {"color": style.colour(row.model_name), "marker": style.marker(row.model_name)}
        ax.errorbar(row.test_nll, place, xerr=margin, **look)
    ax.set_yticks(range(len(task)), [style.plain(entry) for entry in tables.marked(task["entry"], task["unmixed"])])
    ax.set(xlabel=style.ERROR_AXIS, ylim=(-0.6, len(task) - 0.4))
    ax.xaxis.set_major_locator(MaxNLocator(4))
    ax.grid(axis="y")
    if task["floor_nll"].notna().any():
        ax.axvline(task["floor_nll"].mean(), color="0.4", linestyle=":", linewidth=1)


def errors(evidence: Evidence) -> Iterator[Section]:
    summary, figures = evidence.summary, []
    tasks = list(summary.dropna(subset="test_nll").groupby(TASK))
    for first in range(0, len(tasks), _MOST_PANELS):
        page = tasks[first : first + _MOST_PANELS]
        longest = min(summary["entry"].str.len().max(), 60)
        height = 1 + 0.17 * max(len(task) for _, task in page)
        figure, axes = style.panels(len(page), 2.6 + 0.06 * longest, height, 4 if longest < 20 else 2)
        for ax, ((dataset, rows), task) in zip(axes, page, strict=True):
            _draw_task(ax, task)
            ax.set_title(f"{style.plain(dataset, 30)}, {rows} training rows")
        figures.append(style.save(figure, evidence.out, f"errors_{first // _MOST_PANELS + 1}" if first else "errors"))
    text = (
        "The mean negative log-density of held-out rows, in nats; lower is better. Bars are 95% intervals, and "
        "a dotted line is the true density's error. Repeated splits of one table measure split noise only. "
        "† marks a mean that lacks failed fits."
    )
    last = [*DIAGNOSTICS, "unmixed"]
    values = summary[[*_LEADING, *summary.columns.drop([*_LEADING, *last, "entry"]), *last]]
    yield with_table(
        Section("Testing error", text, figures), evidence.out, "summary", values, tables.error_table(summary)
    )


def failures(evidence: Evidence) -> Iterator[Section]:
    failed = evidence.summary[evidence.summary["failed"] > 0]
    if len(failed):
        table = tables.readable(
            failed[[*_LEADING, "first_failure"]].assign(model=tables.marked(failed["model"], failed["unmixed"]))
        )
        yield Section("Failures", "Fits that raised an error or gave a score that is not finite.", table=table)


def inference(evidence: Evidence) -> Iterator[Section]:
    inferred = evidence.summary.dropna(subset=list(DIAGNOSTICS), how="all")
    if len(inferred):
        text = (
            "Over all repeats. R-hat and the effective sample size are the worst among the training log-likelihood and "
            "the log-densities of some rows, which do not depend on how components are numbered. Where chains did not "
            "mix or the ELBO still rose, a score is that of a true density, but not of the model's posterior."
        )
        values = inferred[[*_LEADING, *DIAGNOSTICS, "unmixed"]]
        yield with_table(
            Section("Inference", text), evidence.out, "inference", values, tables.inference_table(inferred)
        )


def comparisons(evidence: Evidence) -> Iterator[Section]:
    if len(evidence.comparisons):
        text = (
            "Each model against the reference, on the splits that both ran; a negative difference is a gain. "
            "Ratios appear only where the reference is positive. The p-values are of paired t-tests, corrected "
            "for all rows of this table (Benjamini-Yekutieli); the intervals are not corrected."
        )
        values, shown = (
            evidence.comparisons.drop(columns="entry"),
            tables.comparison_table(evidence.comparisons),
        )
        yield with_table(Section("Paired comparisons", text), evidence.out, "comparisons", values, shown)


def _draw_curves(ax: Axes, rows: pd.DataFrame) -> None:
    variants: dict[str, int] = {}
    for (name, entry), curve in rows.groupby(["model_name", "entry"]):
        variants[name] = variants.get(name, -1) + 1
        look: dict[str, Any] = {"color": style.colour(name), "linestyle": ["-", "--", ":", "-."][variants[name] % 4]}
        sns.lineplot(
            curve,
            x="n_train",
            y="test_nll",
            label=style.plain(entry) + f" {tables.UNMIXED}" * bool(curve["unmixed"].any()),
            marker=style.marker(name),
            ax=ax,
            **look,
        )
        ax.errorbar(curve["n_train"], curve["test_nll"], _margin(curve), fmt="none", color=look["color"], alpha=0.4)
    ax.set(xscale="log", xlabel="training rows", ylabel=style.ERROR_AXIS)
    ax.set_xticks(sorted(set(rows["n_train"])), sorted(set(rows["n_train"])))
    ax.xaxis.set_minor_locator(NullLocator())
    lowest, highest, typical = rows["test_nll"].min(), rows["test_nll"].max(), rows["test_nll"].median()
    if lowest > 0 and highest - lowest > 8 * (typical - lowest) and highest > 5 * lowest:
        ax.set_yscale("log")  # or a few collapsed fits flatten every other curve
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1))


def learning_curves(evidence: Evidence) -> Iterator[Section]:
    worked = evidence.summary.dropna(subset="test_nll")
    datasets = [(name, rows) for name, rows in worked.groupby("dataset") if rows["n_train"].nunique() > 2]
    if datasets:
        figure, axes = style.panels(len(datasets), 7, 4, 2)
        for ax, (name, rows) in zip(axes, datasets, strict=True):
            _draw_curves(ax, rows)
            ax.set_title(style.plain(name))
        path = style.save(figure, evidence.out, "learning_curves")
        yield Section("Learning curves", "Testing error over the number of training rows, with 95% intervals.", [path])


def networks(evidence: Evidence) -> Iterator[Section]:
    paths = [evidence.out / "store" / key / "picture.json" for key in evidence.summary["setting"]]
    drawn = evidence.summary.assign(path=paths)[[path.exists() for path in paths]]
    if len(drawn) > _MOST_PICTURES:
        deep_first = drawn.sort_values("model_name", key=lambda names: names != "softn", kind="stable")
        drawn = deep_first.drop_duplicates("dataset")[:_MOST_PICTURES]
    if len(drawn):
        figure, axes = style.panels(len(drawn), *((6, 5) if len(drawn) == 1 else (4, 3.8)))
        for ax, row in zip(axes, drawn.itertuples(), strict=True):
            draw_picture(read_picture(row.path), ax)
            ax.set_title(f"{style.plain(row.entry, 40)}\n{style.plain(row.dataset, 30)}, {row.n_train} training rows")
        text = "The first repeat's training rows, coloured by cell, with each layer's cells at two standard deviations."
        yield Section("Fitted cells", text, [style.save(figure, evidence.out, "network")])
