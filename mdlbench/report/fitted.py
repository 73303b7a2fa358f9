"""The report on one model fitted to a whole table."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from mdlbench import __version__, plots
from mdlbench.bench.measures import adjusted_rand
from mdlbench.datasets.sample import Sample
from mdlbench.estimators.base import MixtureEstimator
from mdlbench.estimators.clustering.estimator import ClusterN
from mdlbench.network.shapes import shape_text
from mdlbench.plots import style
from mdlbench.report import clusters
from mdlbench.report.page import Section, write_page
from mdlbench.report.spreadsheets import write_csv
from mdlbench.report.tables import for_terminal, in_short, readable

_UNUSUAL_ROWS, _CLASSES_SHOWN, _COLUMNS_PRINTED = 10, 30, 11


def _cells(model: MixtureEstimator, table: pd.DataFrame, weights: np.ndarray | None) -> pd.DataFrame:
    """Each cell's size, parent, and mean or commonest value of each column."""
    first, own = model.layers_[0], model.predict(table, 1)
    count = len(first.weights)
    about = {"cell": range(count), "weight": first.weights, "rows": np.bincount(own, minlength=count)}
    if weights is not None:
        about["weighted_rows"] = np.bincount(own, weights, count)
    if first.links is not None:
        about["parent"] = first.links.argmax(1)
    profile = pd.DataFrame(first.cells.means, columns=list(model.families_))
    for name, shares in first.cells.probabilities.items():
        profile[name] = [
            f"{value} ({share:.0%})" for value, share in zip(shares.idxmax(axis=1), shares.max(axis=1), strict=True)
        ]
    return pd.concat([pd.DataFrame(about), profile], axis=1)


def _headline(model: MixtureEstimator, rows: pd.DataFrame, sample: Sample) -> str:
    shape = shape_text(len(layer.weights) for layer in model.layers_)
    text = f"{type(model).__name__} with layers {shape}, fitted to {len(rows):,} rows. "
    if isinstance(model, ClusterN):
        text = clusters.headline(model)
    if sample.weights is not None:
        text += f"Their weights sum to {sample.weights.sum():,.10g}, and count in what follows. "
    if not isinstance(model, ClusterN):
        text += f"Their mean log-density is {np.average(rows['log_density'], weights=sample.weights):.3f}. "
    if sample.labels is not None:
        found = pd.factorize(rows["cluster"])[0]
        (agreement,) = adjusted_rand(sample.labels[None], found[None], sample.weights)
        text += f"The adjusted Rand index against the labels is {agreement:.3f} (1 is a perfect match, 0 is chance)."
    return text.strip()


def _layers(out: Path, model: MixtureEstimator, cells: pd.DataFrame) -> Iterator[Section]:
    entries = len(model.families_) + sum(shares.shape[1] - 1 for shares in model.probabilities_.values())
    figure, (ax,) = style.panels(1, 4 + 0.55 * len(cells), 1.5 + 0.22 * min(entries, 40))
    plots.plot_profiles(model, ax=ax)
    text = "Each cell's mean, or commonest value, of each column."
    yield Section("Cells", text, [style.save(figure, out, "profiles")], in_short(cells))
    figure, (ax,) = style.panels(1, 3 + 0.4 * len(cells), 1 + 0.8 * len(model.layers_))
    plots.plot_layers(model, ax=ax)
    text = "Cells sized by weight, and their links to the layer above."
    yield Section("Layers", text, [style.save(figure, out, "layers")])


def _against_labels(rows: pd.DataFrame, sample: Sample) -> Iterator[Section]:
    if sample.labels is None:
        return
    classes = pd.Series(sample.labels).map(dict(enumerate(sample.classes)) if sample.classes else str)
    classes = classes.where(sample.labels >= 0, "(none)")
    classes = classes.where(classes.isin(classes.value_counts().index[:_CLASSES_SHOWN]), "(others)")
    weights = np.ones(len(rows)) if sample.weights is None else sample.weights
    counts = pd.crosstab(classes, rows["cluster"], weights, aggfunc="sum").fillna(0)
    counts = counts.map("{:,.0f}".format).rename(columns=style.cluster_name).rename_axis(index="label", columns=None)
    text = "How many rows of each label fell in each cluster. The model never saw the labels."
    yield Section("Labels", text, table=counts.reset_index())


def _unusual(model: MixtureEstimator, table: pd.DataFrame, rows: pd.DataFrame) -> Section:
    highest = rows["outlier_score"].nlargest(_UNUSUAL_ROWS).index
    own = rows.loc[highest, :"outlier_score"].drop(columns=["probability", "log_density"])
    text = "The highest outlier scores. Rows are counted from 1, as in rows.csv."
    if isinstance(model, ClusterN):
        text += f" Above {model.noise_level_:.1f}, a row is an outlier: check it for a mistyped value."
    shown = pd.concat([pd.Series(highest + 1, highest, name="row"), own, table.loc[highest]], axis=1)
    return Section("Unusual rows", text, table=in_short(shown))


def report_fit(
    out: Path,
    name: str,
    model: MixtureEstimator,
    table: pd.DataFrame,
    rows: pd.DataFrame,
    sample: Sample,
    warnings: list[str],
) -> None:
    cells, headline = _cells(model, table, sample.weights), _headline(model, rows, sample)
    write_csv(cells, out / "cells.csv")
    with style.theme():
        figure, (ax,) = style.panels(1, 7.5, 5)
        plots.plot_network(model, table, ax=ax)
        picture = style.save(figure, out, "network")
        if isinstance(model, ClusterN):
            own = list(clusters.sections(out, model, table, rows, sample.weights))
        else:
            own = list(_layers(out, model, cells))
    uses: dict = {**model.families_, **{column: f"left out: {why}" for column, why in sample.left_out.items()}}
    columns = readable(pd.DataFrame(uses.items(), columns=["column", "use"]))
    sections = [
        Section("Clusters", " ".join([headline, *(f"Warning: {warning}" for warning in warnings)]), [picture]),
        *own,
        *_against_labels(rows, sample),
        _unusual(model, table, rows),
        Section("Columns", "What each column was used as.", table=columns),
    ]
    write_page(out, name, sections, [repr(model), f"mdlbench {__version__}"])
    assert own[0].table is not None
    print(f"\n{headline}\n\n{for_terminal(own[0].table.iloc[:, :_COLUMNS_PRINTED])}")
