"""The report on one model fitted to a whole table."""

from pathlib import Path

import numpy as np
import pandas as pd

from mdlbench import __version__, plots
from mdlbench.bench.measures import adjusted_rand
from mdlbench.datasets.sample import Sample
from mdlbench.estimators.base import MixtureEstimator
from mdlbench.network.shapes import shape_text
from mdlbench.plots import style
from mdlbench.report.page import Section, write_page
from mdlbench.report.spreadsheets import write_csv
from mdlbench.report.tables import for_terminal, readable

_COLUMNS_SHOWN, _UNUSUAL_ROWS = 40, 10


def _cells(model: MixtureEstimator, rows: pd.DataFrame, weights: np.ndarray | None) -> pd.DataFrame:
    """Each cell's size, parent, and mean or commonest value of each column."""
    first = model.layers_[0]
    count = len(first.weights)
    about = {
        "cell": range(count),
        "weight": first.weights,
        "rows": np.bincount(rows["cluster"], minlength=count),
    }
    if weights is not None:
        about["weighted_rows"] = np.bincount(rows["cluster"], weights, count)
    if first.links is not None:
        about["parent"] = first.links.argmax(1)
    profile = pd.DataFrame(first.cells.means, columns=list(model.families_))
    for name, table in first.cells.probabilities.items():
        profile[name] = [
            f"{value} ({share:.0%})" for value, share in zip(table.idxmax(axis=1), table.max(axis=1), strict=True)
        ]
    return pd.concat([pd.DataFrame(about), profile], axis=1)


def _shown(frame: pd.DataFrame) -> pd.DataFrame:
    def text(cell: object) -> str:
        if isinstance(cell, float):
            return "" if np.isnan(cell) else f"{cell:.0f}" if 1e4 <= abs(cell) < 1e15 else f"{cell:.4g}"
        return str(cell)

    return frame.iloc[:, :_COLUMNS_SHOWN].astype(object).map(text)


def _headline(model: MixtureEstimator, rows: pd.DataFrame, sample: Sample) -> str:
    shape = shape_text(len(layer.weights) for layer in model.layers_)
    text = f"{type(model).__name__} with layers {shape}, fitted to {len(rows):,} rows. "
    if sample.weights is not None:
        text += f"Their weights sum to {sample.weights.sum():,.10g}, and count in what follows. "
    text += f"Their mean log-density is {np.average(rows['log_density'], weights=sample.weights):.3f}."
    if sample.labels is not None:
        (agreement,) = adjusted_rand(sample.labels[None], rows["cluster"].to_numpy()[None], sample.weights)
        text += f" The adjusted Rand index against the labels is {agreement:.3f}."
    return text


def report_fit(
    out: Path,
    name: str,
    model: MixtureEstimator,
    table: pd.DataFrame,
    rows: pd.DataFrame,
    sample: Sample,
    warnings: list[str],
) -> None:
    cells, headline = _cells(model, rows, sample.weights), _headline(model, rows, sample)
    write_csv(cells, out / "cells.csv")
    with style.theme():
        figures = {}
        height = 1.5 + 0.22 * min(table.shape[1] + sum(t.shape[1] - 1 for t in model.probabilities_.values()), 40)
        for title, size, draw in (
            ("network", (6.5, 5), lambda ax: plots.plot_network(model, table, ax=ax)),
            ("profiles", (4 + 0.55 * len(cells), height), lambda ax: plots.plot_profiles(model, ax=ax)),
            (
                "layers",
                (3 + 0.4 * len(cells), 1 + 0.8 * len(model.layers_)),
                lambda ax: plots.plot_layers(model, ax=ax),
            ),
        ):
            figure, (ax,) = style.panels(1, *size)
            draw(ax)
            figures[title] = [style.save(figure, out, title)]
    uses: dict = {**model.families_, **{column: f"left out: {why}" for column, why in sample.left_out.items()}}
    lowest = rows["log_density"].nsmallest(_UNUSUAL_ROWS).index
    unusual = pd.concat([pd.Series(lowest + 1, lowest, name="row"), rows.loc[lowest], table.loc[lowest]], axis=1)
    sections = [
        Section(
            "Clusters",
            " ".join([headline, *(f"Warning: {warning}" for warning in warnings)]),
            figures["network"],
        ),
        Section(
            "Cells",
            "Each cell's mean, or commonest value, of each column.",
            figures["profiles"],
            _shown(cells),
        ),
        Section("Layers", "Cells sized by weight, and their links to the layer above.", figures["layers"]),
        Section(
            "Unusual rows",
            "The lowest log-densities. Rows are counted from 1, as in rows.csv.",
            table=_shown(unusual),
        ),
        Section(
            "Columns",
            "What each column was used as.",
            table=readable(pd.DataFrame(uses.items(), columns=["column", "use"])),
        ),
    ]
    write_page(out, name, sections, [repr(model), f"mdlbench {__version__}"])
    print(f"\n{headline}\n\n{for_terminal(_shown(cells).iloc[:, :11])}")
