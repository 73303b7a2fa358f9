"""A fitted model and its rows seen in two dimensions, however many columns there are."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils.extmath import randomized_svd

from mdlbench.atomic import replacing

FORMAT = 1
_MOST_POINTS = 3000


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


def _covariance(stored: Any, width: int) -> np.ndarray:
    """A matrix as it is, or the variances of a diagonal or spherical one."""
    return stored if np.ndim(stored) == 2 else np.broadcast_to(stored, width)


def _as_numbers(model: Any, frame: pd.DataFrame) -> tuple[np.ndarray, list[str], list[tuple]]:
    """Rows with a 0/1 column for each category, and each layer's weights, means and covariance blocks there."""
    if not hasattr(model, "families_"):
        stored = model.covariances_
        tied = getattr(model, "covariance_type", None) == "tied"
        blocks = [[_covariance(stored if tied else stored[j], frame.shape[1])] for j in range(len(model.means_))]
        return frame.to_numpy(float), list(map(str, frame.columns)), [(model.weights_, model.means_, blocks)]
    keys, kinds = list(model.families_), np.array(list(model.families_.values()))
    gaussian, counts = np.flatnonzero(kinds == "gaussian"), np.flatnonzero(kinds == "poisson")
    plain = [*gaussian, *counts]
    columns, names = (
        [frame.iloc[:, plain].to_numpy(float, na_value=np.nan)],
        [str(frame.columns[i]) for i in plain],
    )
    for key, table in model.probabilities_.items():
        values = frame.iloc[:, keys.index(key)].astype(object)
        shown = table.columns[1:] if table.shape[1] == 2 else table.columns
        columns += [np.where(values.isna(), np.nan, values == level)[:, None] for level in shown]
        names += [f"{values.name} = {level}" for level in shown]
    layers = []
    for weights, cells, _ in model.layers_:
        tables = [table.to_numpy()[:, table.shape[1] == 2 :] for table in cells.probabilities.values()]
        rates, chances = cells.means[:, counts], np.hstack([np.empty((len(weights), 0)), *tables])
        others = np.hstack([rates, chances * (1 - chances)])
        blocks = [
            [_covariance(cells.covariances[j], len(gaussian)), others[j]] if len(gaussian) else [others[j]]
            for j in range(len(weights))
        ]
        layers.append((weights, np.hstack([cells.means[:, plain], chances]), blocks))
    return np.hstack(columns), names, layers


def _project(blocks: list[np.ndarray], basis: np.ndarray) -> np.ndarray:
    parts = np.split(basis, np.cumsum([len(block) for block in blocks[:-1]], dtype=int))
    return sum(
        part.T @ (block @ part if block.ndim == 2 else block[:, None] * part)
        for part, block in zip(parts, blocks, strict=True)
    )  # type: ignore[return-value]


def take_picture(model: Any, table: Any, clusters: np.ndarray | None = None) -> Picture:
    """For a network, an AutoN, or anything with the `weights_`, `means_` and `covariances_` of a mixture."""
    model = getattr(model, "best_estimator_", model)
    frame = table if isinstance(table, pd.DataFrame) else pd.DataFrame(table).add_prefix("x")
    chosen = np.sort(np.random.default_rng(0).permutation(len(frame))[:_MOST_POINTS])
    frame = frame.iloc[chosen]
    if clusters is None:
        clusters = model.predict(frame if isinstance(table, pd.DataFrame) else frame.to_numpy())
    else:
        clusters = clusters[chosen]
    rows, names, layers = _as_numbers(model, frame)
    rows = np.where(np.isnan(rows), layers[0][1][clusters], rows)
    centre, basis = np.zeros(len(names)), np.eye(min(len(names), 2))
    if len(names) > 2:
        centre, scale = rows.mean(0), rows.std(0)
        # Nearly constant columns, such as an image's border, would otherwise be blown up into noise.
        scale = np.where(np.mean(rows == np.median(rows, 0), 0) < 0.95, scale, np.inf)
        basis = randomized_svd((rows - centre) / scale, 2, random_state=0)[2].T / scale[:, None]
        names = [f"principal component {i} (standardised units)" for i in (1, 2)]
    outlines = [
        Outline(weights, (means - centre) @ basis, np.array([_project(cell, basis) for cell in blocks]))
        for weights, means, blocks in layers
    ]
    return Picture((rows - centre) @ basis, np.asarray(clusters), names, outlines)


def write_picture(picture: Picture, path: Path) -> None:
    with replacing(path) as temporary:
        temporary.write_text(json.dumps({"format": FORMAT, **picture._asdict()}, default=np.ndarray.tolist))


def read_picture(path: Path) -> Picture:
    stored = json.loads(path.read_text())
    layers = [Outline(*map(np.array, layer)) for layer in stored["layers"]]
    return Picture(np.array(stored["points"]), np.array(stored["clusters"]), stored["axes"], layers)
