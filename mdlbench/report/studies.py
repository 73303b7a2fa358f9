"""The sections of experiments that are not sweeps, from the tables and figures that they stored."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import seaborn as sns

from mdlbench.bench import store
from mdlbench.plots import style
from mdlbench.report import questions, recovery, speed
from mdlbench.report.evidence import with_table
from mdlbench.report.names import DISPLAY_NAMES
from mdlbench.report.page import Section


def _illustrations(out: Path, captions: pd.DataFrame, description: dict) -> Iterator[Section]:
    for row in captions.itertuples():
        if (path := out / "figures" / f"{row.name}.png").exists():
            yield Section(row.title, row.text, [path])


def _consistency(out: Path, distances: pd.DataFrame, description: dict) -> Iterator[Section]:
    measures = {
        "divergence": "KL divergence from the truth (nats)",
        "mean_distance": "distance of the means (data units)",
    }
    figure, axes = style.panels(2, 4.2, 3.2)
    palette = {DISPLAY_NAMES[name]: style.colour(name) for name in distances["model"].unique()}
    markers = {DISPLAY_NAMES[name]: style.marker(name) for name in distances["model"].unique()}
    printed = distances.replace({"model": DISPLAY_NAMES})
    for ax, (column, label) in zip(axes, measures.items(), strict=True):
        look: dict[str, Any] = {
            "hue": "model",
            "style": "model",
            "palette": palette,
            "markers": markers,
            "dashes": False,
        }
        sns.lineplot(printed, x="rows", y=column, errorbar=("ci", 95), seed=0, ax=ax, **look)
        ax.set(xscale="log", yscale="log", xlabel="training rows", ylabel=label)
    text = (
        "Layer 1 against the nine true blobs: the divergence on fresh rows, and the mean distance between matched "
        "centres. Bands are 95% intervals. Hard links cut off overlapping tails, which leaves HardN a small bias."
    )
    means = distances.groupby(["model", "rows"], as_index=False).agg(
        repeats=("divergence", "size"), **{column: (column, "mean") for column in measures}
    )
    yield with_table(Section("Consistency", text, [style.save(figure, out, "consistency")]), out, "consistency", means)


_DRAWERS = {
    "illustrations": _illustrations,
    "consistency": _consistency,
    "recovery": recovery.recovery,
    "constants": recovery.constants,
    "outliers": questions.outliers,
    "pooling": questions.pooling,
    "waits": speed.waits,
    "speed": speed.comparison,
    "scaling": speed.scaling,
    "streams": speed.streams,
    "memory": speed.memory,
}


def sections(out: Path) -> Iterator[Section]:
    for name, draw in _DRAWERS.items():
        if (path := out / "studies" / f"{name}.parquet").exists():
            yield from draw(out, *store.read_frame(path))
