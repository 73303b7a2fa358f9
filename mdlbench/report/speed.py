"""The tables and the plot of the speed study."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mdlbench.plots import style
from mdlbench.report.evidence import with_table
from mdlbench.report.page import Section
from mdlbench.report.tables import duration, number, readable

_LOOKS: dict[str, dict[str, Any]] = {
    "mdlbench": {"color": style.colour("softn"), "marker": "o"},
    "mdlbench float32": {"color": style.colour("softn"), "marker": "o", "markerfacecolor": "white"},
    "gmmx": {"color": "#AA4499", "marker": "s"},
    "pomegranate": {"color": "#997700", "marker": "^"},
}


def _plot(out: Path, timings: pd.DataFrame) -> Path:
    cases = list(timings.dropna(subset="speed_up")["case"].unique())
    figure, (ax,) = style.panels(1, 8, 1.3 + 0.3 * len(cases))
    for library, rows in (
        timings[timings["library"].isin(_LOOKS)].dropna(subset="speed_up").groupby("library", sort=False)
    ):
        places = [cases.index(case) for case in rows["case"]]
        ax.plot(rows["speed_up"], places, linestyle="", label=library, **_LOOKS[library])
    ax.axvline(1, color=style.colour("gmm"), label="scikit-learn")
    ax.set(xscale="log", xlabel="times as fast as scikit-learn", ylim=(len(cases) - 0.5, -0.5))
    ax.xaxis.set_major_formatter("{x:g}×")
    ax.set_yticks(range(len(cases)), cases)
    ax.grid()
    figure.legend(loc="outside lower center", ncols=5)
    return style.save(figure, out, "speed")


def comparison(out: Path, timings: pd.DataFrame, description: dict) -> Iterator[Section]:
    usual = timings[timings["library"].isin(["sklearn", "pandas"])]
    reference = timings["case"].map(usual.set_index("case")["seconds"])
    plotted = timings["case"].isin(usual["case"][usual["library"] == "sklearn"])
    timings = timings.assign(speed_up=reference / timings["seconds"])
    shown = timings[["case", "library", "setup"]].assign(
        time=timings["seconds"].map(duration),
        speed_up=[number(ratio, 2) for ratio in timings["speed_up"]],
        compiling=timings["compile_seconds"].map(duration),
        train_error=[number(error, 5) for error in timings["train_nll"]],
        share_of_peak=[f"{share:.0%}" if np.isfinite(share) else "" for share in timings["share_of_peak"]],
    )
    peak = description["peak_gflops"]
    of_peak = f", whose best matrix product reached {peak:.0f} GFLOP/s in float64" if peak else ""
    text = (
        f"Measured on {description['hardware']}{of_peak}. "
        "A set-up is processes × threads in each. gmmx runs in float32, its only precision. "
        "Errors are in nats a row."
    )
    yield with_table(
        Section("Speed", text, [_plot(out, timings[plotted])] if plotted.any() else []),
        out,
        "speed",
        timings,
        readable(shown),
    )


def waits(out: Path, runs: pd.DataFrame, description: dict) -> Iterator[Section]:
    runs = runs.assign(times_the_first=runs["seconds"] / runs.groupby("case")["seconds"].transform("first"))
    figures = {"times_the_first": 2, "peak_gb": 2, "ari": 3, "test_nll": 3}
    runs = runs.reindex(columns=["case", "contender", "runs", "seconds", *figures])
    shown = runs.assign(
        seconds=runs["seconds"].map(duration),
        **{name: [number(value, digits) for value in runs[name]] for name, digits in figures.items()},
    )
    text = (
        f"Medians of runs in fresh processes, on {description['hardware']}. A command's time includes its imports, and "
        "a fit's does not. Each time is also given as a multiple of the first in its case."
    )
    yield with_table(Section("Waits", text), out, "waits", runs, readable(shown.rename(columns={"seconds": "time"})))


def scaling(out: Path, runs: pd.DataFrame, description: dict) -> Iterator[Section]:
    text = "A whole fit of 8 columns and 32 cells in a fresh process. Peak memory includes the data and the libraries."
    yield with_table(Section("Scaling", text), out, "scaling", runs)


def streams(out: Path, runs: pd.DataFrame, description: dict) -> Iterator[Section]:
    text = "Fits of 12 columns and 24 cells from batches, in fresh processes. Passes include the one that samples."
    yield with_table(Section("Streams", text), out, "streams", runs)


def memory(out: Path, runs: pd.DataFrame, description: dict) -> Iterator[Section]:
    text = "Resident memory and memory mappings of one process, as it fits and scores tables of ever new shapes."
    yield with_table(Section("Memory", text), out, "memory", runs)
