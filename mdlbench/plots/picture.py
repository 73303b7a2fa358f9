"""A fitted model and its rows seen in two dimensions, however many columns there are."""

import json
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np
import pandas as pd
from scipy.linalg import eigh
from sklearn.base import BaseEstimator
from sklearn.utils.extmath import randomized_svd

from mdlbench import seals
from mdlbench.data.columns import plain_table
from mdlbench.data.schema import Schema
from mdlbench.errors import check_format, describe_error
from mdlbench.estimators.base import MixtureEstimator
from mdlbench.estimators.clusters import ClusterN
from mdlbench.estimators.inputs import TableLike
from mdlbench.families.base.family import Moments
from mdlbench.model.description import layer_moments
from mdlbench.model.model import Model

FORMAT = 1
_MOST_POINTS = 3000
_MARGIN = 0.15  # how far outside the other rows an outlier may be drawn
# Among too many principal components, some direction parts any groups.
_MOST_AXES, _ROWS_AN_AXIS, _RIDGE = 16, 20, 0.01


class Outline(NamedTuple):
    """One layer's cells in the plane, or on the line if there is one column."""

    weights: np.ndarray
    means: np.ndarray
    covariances: np.ndarray


class Picture(NamedTuple):
    points: np.ndarray
    clusters: np.ndarray
    axes: list[str]
    layers: list[Outline]


def entry_names(schema: Schema, names: Sequence) -> list[str]:
    """From the names of the table's own columns."""
    names = [*names, *(f"{names[column.marks]} is 0" for column in schema.columns if column.marks is not None)]
    return [
        str(names[i]) if level is None or i >= len(schema.shown) else f"{names[i]} = {level}"
        for i, level in schema.entries()
    ]


def _as_entries(
    model: object, frame: pd.DataFrame
) -> tuple[np.ndarray, list[str], list[tuple[np.ndarray, list[Moments]]]]:
    """Rows with a 0/1 column for each category, their names, and each layer's weights and moments there."""
    if not isinstance(model, Model):
        weights, means, stored = (getattr(model, name) for name in ("weights_", "means_", "covariances_"))
        stored = np.array([stored] * len(means) if getattr(model, "covariance_type", None) == "tied" else stored)
        covariances = stored if stored.ndim == 3 else np.broadcast_to(stored.reshape(len(means), -1), means.shape)
        return frame.to_numpy(float), list(map(str, frame.columns)), [(weights, [Moments(means, covariances)])]
    marked = (frame.iloc[:, column.marks] for column in model.schema.columns if column.marks is not None)
    every = [*(values for _, values in frame.items()), *(values.eq(0).mask(values.isna()) for values in marked)]
    columns = [
        values.to_numpy(float, na_value=np.nan)
        if level is None
        else np.where(values.isna(), np.nan, values.isin([level]))
        for values, level in ((every[i], level) for i, level in model.schema.entries())
    ]
    layers = [(layer.weights[0], layer_moments(model, depth)) for depth, layer in enumerate(model.layers)]
    return np.column_stack(columns), entry_names(model.schema, frame.columns), layers


@np.errstate(all="ignore")  # a variance may be infinite in the data's units, and its cell is then not drawn
def _outline(weights: np.ndarray, moments: list[Moments], centre: np.ndarray, basis: np.ndarray) -> Outline:
    parts = np.split(basis, np.cumsum([own.means.shape[1] for own in moments[:-1]], dtype=int))
    blocks = zip(parts, (own.covariances for own in moments), strict=True)
    covariances = [part.T @ (block @ part if block.ndim == 3 else block[..., None] * part) for part, block in blocks]
    return Outline(weights, (np.hstack([own.means for own in moments]) - centre) @ basis, np.sum(covariances, 0))


def _telling_axes(points: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """The two directions in which clusters differ most against their own spread, with that spread as the unit."""
    within = points - pd.DataFrame(points).groupby(clusters).transform("mean").to_numpy()
    spread = np.cov(within.T) + _RIDGE * np.eye(points.shape[1])
    return eigh(np.cov(points.T), spread)[1][:, :-3:-1]


def take_picture(model: BaseEstimator | Model, table: TableLike, clusters: np.ndarray | None = None) -> Picture:
    """For a model of ours, or anything with the `weights_`, `means_` and `covariances_` of a mixture."""
    table = plain_table(table)
    frame = table if isinstance(table, pd.DataFrame) else pd.DataFrame(table).add_prefix("x")
    chosen = np.sort(np.random.default_rng(0).permutation(len(frame))[:_MOST_POINTS])
    frame = frame.iloc[chosen]
    given, joined = frame if isinstance(table, pd.DataFrame) else frame.to_numpy(), isinstance(model, ClusterN)
    clusters = np.asarray(cast(BaseEstimator, model).predict(given) if clusters is None else clusters[chosen])
    usual = np.broadcast_to(model.is_usual(given) if isinstance(model, ClusterN) else True, len(frame))
    model = getattr(model, "best_estimator_", model)
    rows, names, layers = _as_entries(model.model_ if isinstance(model, MixtureEstimator) else model, frame)
    rows = np.where(np.isnan(rows), np.hstack([own.means for own in layers[joined][1]])[clusters], rows)
    seen = rows[usual] if usual.any() else rows
    centre, basis = np.zeros(len(names)), np.eye(min(len(names), 2))
    if len(names) > 2:
        centre = seen.mean(0)
        scale = np.hypot.reduce(seen - centre) / np.sqrt(len(seen))  # no square overflows
        # Nearly constant columns, such as an image's border, would otherwise be blown up into noise.
        scale = np.where(np.mean(seen == np.median(seen, 0), 0) < 0.95, scale, np.inf)
        parted, standard = joined and len(np.unique(clusters[usual])) > 1, (seen - centre) / scale
        kept = np.clip(min(len(names), len(seen) // _ROWS_AN_AXIS), 2, _MOST_AXES) if parted else 2
        basis = randomized_svd(standard, kept, random_state=0)[2].T
        if parted:
            basis = basis @ _telling_axes(standard @ basis, clusters[usual])
        basis, kind = basis / scale[:, None], "separating axis" if parted else "principal component"
        names = [f"{kind} {i} (standardised units)" for i in (1, 2)]
    outlines = [] if joined else [_outline(weights, moments, centre, basis) for weights, moments in layers]
    inner = (seen - centre) @ basis
    margin = _MARGIN * np.ptp(inner, axis=0)
    points = np.clip((rows - centre) @ basis, inner.min(0) - margin, inner.max(0) + margin)
    return Picture(points, np.where(usual, clusters, -1), names, outlines)


class PictureFile(NamedTuple):
    path: Path
    shows_rows: bool  # only if they are public: results are passed around


def keep_picture(file: PictureFile, model: BaseEstimator | Model, table: TableLike, clusters: np.ndarray) -> str | None:
    """Take and store a picture. Nothing else depends on it, so a failure is only logged and returned."""
    try:
        picture = take_picture(model, table, clusters)
        if not file.shows_rows:
            picture = picture._replace(points=picture.points[:0], clusters=picture.clusters[:0])
        if len(picture.points) or picture.layers:
            seals.write_json(file.path, {"format": FORMAT, **picture._asdict()})
    except Exception as error:
        logging.getLogger(__name__).warning(
            "Warning: %s", trouble := f"No picture was drawn ({describe_error(error)})."
        )
        return trouble
    return None


def read_picture(path: Path) -> Picture:
    with seals.unsealed(path, "Delete it: the results stay, and the report leaves this picture out") as content:
        stored = json.loads(content)
        check_format(stored["format"], FORMAT, path)
        layers = [Outline(*(np.array(part, float) for part in layer)) for layer in stored["layers"]]
        points, clusters = np.array(stored["points"], float), np.array(stored["clusters"])
        return Picture(points.reshape(len(clusters), len(stored["axes"])), clusters, stored["axes"], layers)
