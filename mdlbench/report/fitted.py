"""The report on one model fitted to a whole table."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from mdlbench import __version__, plots
from mdlbench.bench.measures import adjusted_rand
from mdlbench.datasets.sample import Sample
from mdlbench.engine.shapes import shape_text
from mdlbench.estimators.base import MixtureEstimator
from mdlbench.estimators.clusters import ClusterN
from mdlbench.model.description import column_parameters
from mdlbench.plots import style
from mdlbench.report import clusters, odd_rows, outcomes
from mdlbench.report.estimates import in_words
from mdlbench.report.page import Section, write_page
from mdlbench.report.spreadsheets import write_csv
from mdlbench.report.tables import for_terminal, in_short, readable
from mdlbench.report.tally import Tally

_CLASSES_SHOWN, _COLUMNS_PRINTED = 30, 11


def _cells(model: MixtureEstimator, tally: Tally) -> pd.DataFrame:
    """Each cell's size, parent, and mean or commonest value of each column; and any dispersions."""
    first, own = model.layers_[0], tally.by("cell", len(model.weights_))
    about = {"cell": range(len(own)), "weight": first.weights, "rows": own["rows"].to_numpy()}
    if tally.weighted:
        about["weighted_rows"] = own["weight"].to_numpy()
    if first.links is not None:
        about["parent"] = first.links.argmax(1)
    profile = pd.DataFrame(first.cells.means, columns=list(model.families_))
    for name, shares in first.cells.probabilities.items():
        profile[name] = [
            f"{value} ({share:.0%})" for value, share in zip(shares.idxmax(axis=1), shares.max(axis=1), strict=True)
        ]
    return pd.concat([pd.DataFrame(about), profile, pd.DataFrame(column_parameters(model.model_))], axis=1)


def _headline(model: MixtureEstimator, tally: Tally, sampled: int | None) -> str:
    shape, groups = shape_text(len(layer.weights) for layer in model.layers_), tally.groups
    text = f"{type(model).__name__} with layers {shape}, fitted to {tally.rows:,} rows. "
    if isinstance(model, ClusterN):
        text = clusters.headline(model, tally)
    if tally.weighted:
        text += f"Their weights sum to {groups['weight'].sum():,.10g}, and count in what follows. "
    if not isinstance(model, ClusterN):
        text += f"Their mean log-density is {groups['log_density'].sum() / groups['weight'].sum():.3f}. "
    if sampled:
        text += f"The model itself is learned from a random sample of {sampled:,} of them. "
    if groups["label"].notna().any():
        labels, found = (pd.factorize(groups[name])[0][None] for name in ("label", "cluster"))
        (agreement,) = adjusted_rand(labels, found, groups["weight"].to_numpy() * tally.count_scale)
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


def _against_labels(tally: Tally) -> Iterator[Section]:
    if (groups := tally.groups)["label"].isna().all():
        return
    classes = groups["label"].astype(object).fillna("(none)")
    shown = groups["rows"].groupby(classes).sum().nlargest(_CLASSES_SHOWN).index
    classes = classes.where(classes.isin(shown), "(others)")
    counts = pd.crosstab(classes, groups["cluster"], groups["weight"], aggfunc="sum").fillna(0)
    counts = counts.map("{:,.0f}".format).rename(columns=style.cluster_name).rename_axis(index="label", columns=None)
    text = "How many rows of each label fell in each cluster. The model never saw the labels."
    yield Section("Labels", text, table=counts.reset_index())


def _picture(out: Path, model: MixtureEstimator, table: pd.DataFrame) -> Section:
    figure, (ax,) = style.panels(1, 7.5, 5)
    plots.plot_network(model, table, ax=ax)
    text = "Each dot is a row, in the colour of its cluster."
    if table.shape[1] > 2:
        text += " Two directions stand for all the columns, so clusters can look more or less distinct than they are."
    return Section("Picture", text, [style.save(figure, out, "network")])


def _columns(model: MixtureEstimator, table: pd.DataFrame, sample: Sample) -> Section:
    gaps = dict(zip(model.families_, table.isna().mean(), strict=True))
    uses: dict = {**model.families_, **dict.fromkeys(sample.outcomes, "outcome, kept out of the fit")}
    uses |= {column: f"left out: {why}" for column, why in sample.left_out.items()}
    columns = readable(pd.DataFrame(uses.items(), columns=["column", "use"]))
    if any(gaps.values()):
        columns["missing"] = [in_words("share", gaps.get(name, float("nan"))) for name in uses]
    return Section("Columns", "What each column was used as.", table=columns)


def report_fit(
    out: Path,
    name: str,
    model: MixtureEstimator,
    table: pd.DataFrame,
    tally: Tally,
    sample: Sample,
    warnings: list[str],
    sampled: int | None = None,
) -> None:
    """The `table` and the `sample` hold all the tallied rows, or a random part. `sampled` counts the rows that the
    model learned from, if not all.
    """
    cells, headline = _cells(model, tally), _headline(model, tally, sampled)
    write_csv(cells, out / "cells.csv")
    summary = Section("Summary", headline, cautions=[f"Warning: {warning}" for warning in warnings])
    with style.theme():
        of_outcomes = list(outcomes.sections(out, model, table, sample.weights, tally))
        picture = _picture(out, model, table)
        if isinstance(model, ClusterN):
            parts = clusters.parts(out, model, table, tally, sample.weights)
            summary.points, summary.cautions = parts.sentences, parts.cautions + summary.cautions
            own, sizes = [parts.profiles, *of_outcomes, parts.sizes, parts.counts], parts.sizes.table
            told = ["\n".join(parts.sentences), *parts.cautions]
        else:
            layers = list(_layers(out, model, cells))
            own, sizes, told = [*layers, *of_outcomes], layers[0].table, []
    sections = [
        summary,
        *own,
        picture,
        *_against_labels(tally),
        odd_rows.section(model, tally),
        _columns(model, table, sample),
    ]
    write_page(out, name, sections, [repr(model), f"mdlbench {__version__}"])
    assert sizes is not None
    print(f"\n{headline}", *told, for_terminal(sizes.iloc[:, :_COLUMNS_PRINTED]), sep="\n\n")
