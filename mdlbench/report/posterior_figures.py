"""The figures of `task=inference`. Each has a row of panels for each posterior."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter
from sklearn.utils import gen_batches

from mdlbench.plots import style
from mdlbench.report.tables import marked

TOLERANCE = 0.1  # of both errors, within which a method matches the reference
_POSTERIORS_A_FIGURE = 5
_MOST_SCALARS = 12
_WORST = {"mean_error": "worst error of a mean\n(reference s.d.)", "sd_error": "worst error of a spread\n(|log-ratio|)"}
_SIGNED = {"mean_error": "error of the mean (reference s.d.)", "sd_error": "log-ratio of the spread"}


def _pages(summary: pd.DataFrame) -> Iterator[tuple[str, list[pd.DataFrame]]]:
    """Yield the ending of each figure's name, and the rows of its posteriors."""
    posteriors = [rows for _, rows in summary.groupby("dataset")]
    for number, page in enumerate(gen_batches(len(posteriors), _POSTERIORS_A_FIGURE) if posteriors else ()):
        yield f"_{number + 1}" if number else "", posteriors[page]


def _looks(summary: pd.DataFrame) -> dict[str, dict]:
    return style.looks(summary.groupby("model", sort=False)["model_name"].first().to_dict())


def _add_legend(figure: Figure, summary: pd.DataFrame) -> None:
    names = summary.groupby("model", sort=False)["display_name"].first()
    looks = _looks(summary)
    handles = [Line2D([], [], label=style.plain(name, 40), **looks[method]) for method, name in names.items()]
    handles.append(Line2D([], [], color="0.4", linestyle=":", label=f"tolerance, {TOLERANCE}"))
    # Below the figure, whose saved box grows to hold it, so that many methods do not squeeze the panels.
    figure.legend(handles=handles, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=4)


def _plain_log_axes(ax: Axes) -> None:
    ax.set(xscale="log", yscale="log")
    for axis in (ax.xaxis, ax.yaxis):
        low, high = axis.get_view_interval()
        axis.set_major_locator(LogLocator(subs=(1,) if high > 100 * low else (1, 2, 5) if high > 5 * low else "all"))
        axis.set(major_formatter=StrMethodFormatter("{x:g}"), minor_formatter=NullFormatter())


def error_against_time(out: Path, summary: pd.DataFrame, curves: pd.DataFrame) -> list[Path]:
    """Two panels with a curve for each method, and a third with the time that it took to compile."""
    paths = []
    looks = _looks(summary)
    for ending, page in _pages(summary):
        longest, lines = style.extent(summary["display_name"].map(lambda name: style.plain(name, 30)))
        height = max(2.2, 0.8 + 0.17 * lines * max(map(len, page)))
        figure, axes = style.panels(3 * len(page), 2.9 + 0.025 * longest, height)
        for rows, *panels, bars in zip(page, axes[::3], axes[1::3], axes[2::3], strict=True):
            for ax, (error, title) in zip(panels, _WORST.items(), strict=True):
                for row in rows.itertuples():
                    curve = curves[curves["setting"] == row.setting]
                    ax.plot(curve["seconds"], curve[error], markersize=4, **looks[row.model])
                ax.axhline(TOLERANCE, color="0.4", linestyle=":", linewidth=1)
                ax.set(xlabel="seconds, without compiling", ylabel=title)
                _plain_log_axes(ax)
            panels[0].set_title(style.plain(rows["dataset_display_name"].iloc[0], 35), loc="left", fontweight="bold")
            names = [style.plain(name, 30) for name in marked(rows["display_name"], rows["unmixed"])]
            bars.barh(range(len(rows)), rows["compile_seconds"], color=[looks[own]["color"] for own in rows["model"]])
            bars.set_yticks(range(len(rows)), names)
            bars.invert_yaxis()
            bars.set_xlabel("seconds of compiling")
        _add_legend(figure, summary)
        paths.append(style.save(figure, out, f"error_against_time{ending}"))
    return paths


def errors_by_scalar(out: Path, summary: pd.DataFrame, by_scalar: pd.DataFrame) -> list[Path]:
    paths = []
    looks = _looks(summary)
    for ending, page in _pages(summary):
        figure, axes = style.panels(2 * len(page), 4.6, 2.6, 2)
        for rows, *panels in zip(page, axes[::2], axes[1::2], strict=True):
            errors = by_scalar.merge(rows[["setting", "model"]])
            worst = errors[list(_SIGNED)].abs().max(axis=1).groupby(errors["scalar"], sort=False).max()
            shown = worst.index[worst.rank(ascending=False, method="first") <= _MOST_SCALARS]
            errors = errors[errors["scalar"].isin(shown)]
            for ax, (error, title) in zip(panels, _SIGNED.items(), strict=True):
                for method, own in errors.groupby("model"):
                    ax.plot(own[error], shown.get_indexer(own["scalar"]), linestyle="", markersize=4, **looks[method])
                for edge in (-TOLERANCE, TOLERANCE):
                    ax.axvline(edge, color="0.4", linestyle=":", linewidth=1)
                ax.set_yticks(range(len(shown)), [style.plain(name, 30) for name in shown])
                ax.set(xlabel=title, ylim=(len(shown) - 0.5, -0.5))
                ax.locator_params(axis="x", nbins=6)
                ax.grid(axis="y")
            panels[0].set_title(style.plain(rows["dataset_display_name"].iloc[0], 45), loc="left", fontweight="bold")
        _add_legend(figure, summary)
        paths.append(style.save(figure, out, f"errors_by_scalar{ending}"))
    return paths
