"""Estimates for each cluster, with their intervals and their value for all rows, as a table and as a figure.

They come as a DataFrame with the columns of `bootstrap`. An *entry* is one quantity of one column.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from mdlbench.plots import style

_PANELS = 12
_TITLE_WIDTH = 34  # characters


def in_words(quantity: str, value: float, digits: int = 3) -> str:
    """So many significant digits, but all of a large number's. A share near either end gets a decimal."""
    if np.isnan(value):
        return ""
    if quantity in ("share", "size"):
        return f"{value:.1%}" if 0.0005 <= min(value, 1 - value) < 0.0095 else f"{abs(value):.0%}"
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e15 else f"{value + 0.0:.{digits}g}"


def level_name(level: object) -> str:
    return str(level).removesuffix(".0") if isinstance(level, float) else str(level)


def entry_names(estimates: pd.DataFrame) -> list[str]:
    def name(quantity: str, column: object, level: object) -> str:
        return {"share": f"{column} = {level_name(level)}", "median": f"{column} (median)"}.get(quantity, str(column))

    return [name(*row) for row in estimates[["quantity", "column", "level"]].itertuples(index=False)]


def digits_for(estimates: pd.DataFrame) -> int:
    """Enough to tell one entry's values apart, as they must be for years or timestamps."""
    values = estimates[["low", "high", "overall"]].to_numpy(float)
    values = values[np.isfinite(values)]
    if not len(values) or np.ptp(values) <= 1e-8 * np.abs(values).max():
        return 3
    return int(np.clip(np.log10(np.abs(values).max() / np.ptp(values)) + 2.5, 3, 12))


def with_intervals(estimates: pd.DataFrame) -> list[str]:
    """For one entry."""
    digits = digits_for(estimates)

    def text(quantity: str, *values: float) -> str:
        middle, low, high = (in_words(quantity, value, digits) for value in values)
        return f"{middle} [{low}, {high}]" if middle and low else middle

    return [text(*row) for row in estimates[["quantity", "estimate", "low", "high"]].itertuples(index=False)]


def by_cluster(estimates: pd.DataFrame) -> pd.DataFrame:
    """A row of text for each entry, in their order."""

    def row(entry: object, own: pd.DataFrame) -> dict[str, object]:
        overall = in_words(own["quantity"].iloc[0], own["overall"].iloc[0], digits_for(own))
        of_clusters = zip(map(style.cluster_name, own["cluster"]), with_intervals(own), strict=True)
        return {"column": entry, "all rows": overall, **dict(of_clusters)}

    return pd.DataFrame([row(entry, own) for entry, own in estimates.groupby("entry", sort=False)])


def draw_estimates(out: Path, name: str, estimates: pd.DataFrame) -> Path:
    """A panel for each of the first entries. A dashed line marks the value for all rows."""
    entries = list(estimates.groupby("entry", sort=False))[:_PANELS]
    titles = [style.plain(entry, _TITLE_WIDTH) for entry, _ in entries]
    count, title_lines = estimates["cluster"].max() + 1, max(title.count("\n") for title in titles) + 1
    figure, axes = style.panels(len(entries), 2.7, 0.7 + 0.16 * title_lines + 0.2 * count, across=4)
    for ax, title, (_, own) in zip(axes, titles, entries, strict=True):
        colours = list(map(style.cell_colour, own["cluster"]))
        ax.axvline(own["overall"].iloc[0], color="0.5", linestyle="--", linewidth=0.8)
        ax.hlines(own["cluster"], own["low"], own["high"], colours, linewidth=2)
        ax.scatter(own["estimate"], own["cluster"], 18, colours, zorder=2)
        ax.set(yticks=range(count), ylim=(count - 0.5, -0.5), title=title)
        ax.locator_params("x", nbins=4)
        if own["quantity"].iloc[0] == "share":
            ax.xaxis.set_major_formatter(lambda share, place: f"{100 * share:g}%")
    figure.supylabel("cluster", fontsize="medium")
    return style.save(figure, out, name)
