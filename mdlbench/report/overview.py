"""The sections that any run or sweep gets."""

from collections.abc import Iterator

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from mdlbench.bench import store
from mdlbench.plots import style
from mdlbench.plots.fitted import draw_picture
from mdlbench.plots.picture import read_picture
from mdlbench.report import tables
from mdlbench.report.evidence import Evidence
from mdlbench.report.page import Section
from mdlbench.report.quantities import USUAL
from mdlbench.report.statistics import DIAGNOSTICS, TASK, margins

_MOST_PANELS, _MOST_PICTURES = 30, 6
_LEADING = ["dataset", "n_train", "model", "layers", "repeats", "failed"]
_SUMMARY = [
    *(*_LEADING, "model_name", "dataset_name", "setting", "test_nll", "test_nll_se", "test_nll_median", "train_nll"),
    *("fit_seconds", "occupied", "ari", "ari_groups", "floor_nll", "mdl", "bic", "compile_seconds", "first_failure"),
    *("adjusted_nll", *DIAGNOSTICS, "unmixed", "label", "display_name", "seconds_with_compiling", "lone_fit_seconds"),
    *("converged", "validation_nll", "tuned"),
]


def _tick_labels(rows: pd.DataFrame) -> list[str]:
    names = rows["display_name"].mask(rows["failed"] > 0, rows["display_name"] + " †")
    return list(map(style.plain, tables.marked(names, rows["unmixed"])))


def _draw_task(ax: Axes, task: pd.DataFrame, evidence: Evidence) -> None:
    task, shown = task.sort_values("shown_rank", ascending=False), evidence.shown
    for place, (row, margin) in enumerate(zip(task.itertuples(), margins(task), strict=True)):
        ax.errorbar(row.shown_mean, place, xerr=margin, **evidence.looks[row.entry])
    ax.set_yticks(range(len(task)), _tick_labels(task))
    ax.set(xlabel=style.plain(shown.title, 40), ylim=(-0.6, len(task) - 0.4))
    ax.xaxis.set_major_locator(MaxNLocator(4))
    ax.grid(axis="y")
    if shown.name == USUAL and task["floor_nll"].notna().any():
        ax.axvline(task["floor_nll"].mean(), color="0.4", linestyle=":", linewidth=1)


def errors(evidence: Evidence) -> Iterator[Section]:
    summary, shown = evidence.summary, evidence.shown
    tasks = list(summary.dropna(subset="shown_mean").groupby(TASK))
    added = list(store.added_measures(evidence.out))
    figures = []
    for first in range(0, len(tasks), _MOST_PANELS):
        page = tasks[first : first + _MOST_PANELS]
        longest, lines = style.extent(_tick_labels(summary))
        height = 1 + 0.17 * lines * max(len(task) for _, task in page)
        figure, axes = style.panels(len(page), 2.6 + 0.07 * longest, height, 4 if longest < 20 else 2)
        for ax, ((_, rows), task) in zip(axes, page, strict=True):
            _draw_task(ax, task, evidence)
            ax.set_title(style.plain(f"{task['dataset_display_name'].iloc[0]}, {rows} training rows", 35))
        figures.append(style.save(figure, evidence.out, f"errors_{first // _MOST_PANELS + 1}" if first else "errors"))
    usual = "negative log-density of held-out rows, in nats (a dotted line is that of the true density)"
    text = (
        f"The mean {usual if shown.name == USUAL else shown.title}; {shown.better} is better. Bars are 95% intervals. "
        "Repeated splits of one table measure split noise only. † marks a mean that lacks failed fits. A network's "
        "time a fit is its share of a batch: compare baselines with that of a lone fit."
    )
    values = summary[[*_SUMMARY, *(name + ending for name in added for ending in ("", "_se"))]]
    section = Section("Testing error" if shown.name == USUAL else "Means", text, figures)
    yield evidence.with_table(section, "summary", values, tables.error_table(summary, shown.name, added))


def _listing(rows: pd.DataFrame, **columns: pd.Series) -> pd.DataFrame:
    return tables.readable(rows[_LEADING].assign(model=tables.marked(rows["label"], rows["unmixed"]), **columns))


def failures(evidence: Evidence) -> Iterator[Section]:
    summary, reasons = evidence.summary, evidence.summary["first_failure"].astype(object)
    for name in store.added_measures(evidence.out):
        reasons = reasons.combine_first(f"The measure {name}: " + summary[f"{name}_error"].dropna().astype(str))
    if reasons.notna().any():
        text = "Fits that raised an error or gave a score that is not finite, and measures that raised one."
        yield Section("Failures", text, table=_listing(summary[reasons.notna()], first_failure=reasons))


def kept_apart(evidence: Evidence) -> Iterator[Section]:
    if len(rows := evidence.summary[evidence.summary["kept_apart"] != ""]):
        text = (
            "These models give a probability mass to columns that others give a density. The two cannot be compared, "
            "so they are not, and have no rank. Set dataset.family to give every model the same kinds of column."
        )
        table = _listing(rows, columns_with_a_mass=rows["kept_apart"])
        yield Section("Kept apart: a density is not a mass", text, table=table)


def tuning(evidence: Evidence) -> Iterator[Section]:
    if len(rows := evidence.summary[evidence.summary["tuned"].fillna("") != ""]):
        text = "The values that were chosen without the test rows, and in how many repeats."
        table = _listing(rows, validation_error=rows["validation_nll"], chosen=rows["tuned"].str.replace('"', ""))
        yield Section("Tuning", text, table=table)


def inference(evidence: Evidence) -> Iterator[Section]:
    inferred = evidence.summary.dropna(subset=list(DIAGNOSTICS), how="all")
    if len(inferred):
        text = (
            "Over all repeats. R-hat and the effective sample size are the worst among the training log-likelihood and "
            "the log-densities of some rows, which do not depend on how components are numbered. Where chains did not "
            "mix or the ELBO still rose, a score is that of a true density, but not of the model's posterior."
        )
        values = inferred[[*_LEADING, *DIAGNOSTICS, "unmixed"]]
        yield evidence.with_table(Section("Inference", text), "inference", values, tables.inference_table(inferred))


def comparisons(evidence: Evidence) -> Iterator[Section]:
    if len(rows := evidence.comparisons):
        text = (
            f"Each model's {evidence.shown.title} against the reference's, on the splits that both ran; "
            f"{evidence.shown.better} is a gain. The difference and the ratio (only where the reference is surely "
            "positive) have paired intervals, which take the repeats as independent. The corrected p is of the same "
            "paired t-test, adjusted for all rows of this table (Benjamini-Yekutieli)."
        )
        if rows["nadeau_bengio_low"].notna().any():
            text += (
                " Where one table is split again and again, the Nadeau-Bengio columns give their corrected t-test, "
                "which allows for the overlap of the training sets, and is not adjusted for the number of rows."
            )
        if tables.failure_marks(rows).any():
            text += (
                " † Failed fits are left out of the difference. Where a sign test in which they rank last is harder on "
                "the model that failed more often, the p is that test's."
            )
        values = rows.drop(columns=["entry", "worse"]).assign(measure=evidence.shown.name)
        shown = tables.comparison_table(rows, evidence.labels)
        yield evidence.with_table(Section("Paired comparisons", text), "comparisons", values, shown)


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
            ax.set_title(
                f"{style.plain(row.display_name, 45)}\n"
                + style.plain(f"{row.dataset_display_name}, {row.n_train} training rows", 45)
            )
        text = (
            "The first repeat's cells in each layer, at two standard deviations. Of a public dataset the training rows "
            "are drawn too, coloured by cell; those of your own are not kept."
        )
        yield Section("Fitted cells", text, [style.save(figure, evidence.out, "network")])
