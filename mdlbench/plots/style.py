"""One look for all figures, with a colour for each model and each of its variants."""

import math
import re
import textwrap
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from io import BytesIO
from itertools import cycle
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.spatial.distance import cdist

from mdlbench.atomic import replacing

_MOST_LINES = 10
_NO_GLYPH = "The figures' font lacks some characters of your text, and draws boxes. The tables show them."

# From the colour-blind safe palettes of Okabe and Ito, and of Paul Tol. No palette keeps twenty colours
# apart for every reader, so each figure also tells models by position, marker or label.
_MODEL_COLOURS = {
    "auton": "#000000",
    "softn": "#0072B2",
    "soft1": "#56B4E9",
    "hardn": "#D55E00",
    "hard1": "#E69F00",
    "dp": "#009E73",
    "dp_nuts": "#225522",
    "dp_sklearn": "#99DDCC",
    "gmm_paper": "#777777",
    "gmm": "#BBBBBB",
    "gmm_bic": "#CC79A7",
    "gmm_stacked": "#882255",
    "agglomerative": "#999933",
    "two_stage": "#DDCC77",
    "kde": "#332288",
    "clustern": "#CC3311",
    "student_t": "#EE3377",
    "pitman_yor": "#44AA99",
    "mfa": "#663333",
    "flow": "#AA4499",
}
_SPARE_COLOURS = [
    *("#0072B2", "#D55E00", "#009E73", "#AA4499", "#E69F00", "#332288", "#56B4E9", "#882255", "#999933", "#EE3377"),
    *("#44AA99", "#CC6677", "#6699CC", "#997700", "#663333", "#225522", "#CC3311", "#DDCC77", "#004488", "#777777"),
]
_WELL_APART = 0.35  # a distance between red, green and blue shares
_SPARE_CHOICES = 40  # hues, at two lightnesses, for when those are used up
_MARKERS = "*osDd^v<PXph>8Hds^PX"
CELL_COLOURS = [*sns.color_palette("colorblind").as_hex(), "#332288", "#882255"]


def colour(model_name: str) -> str:
    """Of a built-in model that has one of its own."""
    return _MODEL_COLOURS[model_name]


def colours(model_names: Mapping[str, str]) -> dict[str, str]:
    """Give each entry a colour that no other has. `model_names` has each entry's model.

    A model's first entry keeps the model's own colour. The others take spare ones that stand apart from those in use.
    """
    found: dict[str, str] = {}
    for entry, name in model_names.items():
        if name in _MODEL_COLOURS and _MODEL_COLOURS[name] not in found.values():
            found[entry] = _MODEL_COLOURS[name]
    hues = max(_SPARE_CHOICES, len(model_names))
    more = [own.upper() for light in (0.45, 0.7) for own in sns.husl_palette(hues, l=light).as_hex()]
    for entry in (entry for entry in model_names if entry not in found):
        used = mpl.colors.to_rgba_array(["white", *found.values()])
        spare = [own for own in _SPARE_COLOURS if own not in found.values()] or more
        distances = cdist(mpl.colors.to_rgba_array(spare), used).min(1)
        found[entry] = spare[np.argmax(distances.clip(max=_WELL_APART))]
    return found


def looks(model_names: Mapping[str, str]) -> dict[str, dict[str, Any]]:
    """Each entry's colour and marker, as Matplotlib's keywords. A model's variants share its marker."""
    others = [name for name in dict.fromkeys(model_names.values()) if name not in _MODEL_COLOURS]
    markers = dict(zip(others, cycle(_MARKERS[1:])))
    return {
        entry: {"color": own, "marker": markers.get(model_names[entry]) or marker(model_names[entry])}
        for entry, own in colours(model_names).items()
    }


def cell_colour(cell: int) -> str:
    return CELL_COLOURS[cell % len(CELL_COLOURS)]


def cluster_name(cluster: int) -> str:
    return "outliers" if cluster < 0 else f"cluster {cluster}"


def marker(model_name: str) -> str:
    return dict(zip(_MODEL_COLOURS, _MARKERS, strict=True))[model_name]


def plain(text: object, width: int = 60) -> str:
    """A user's text on lines of this width, which Matplotlib will not read as a formula or hide from a legend.

    Only a text that would fill the figure is shortened.
    """
    lines = textwrap.wrap(str(text), width, max_lines=_MOST_LINES, placeholder="…", break_on_hyphens=False)
    text = "\n".join(lines)
    return (" " if text.startswith("_") else "") + text.replace("$", r"\$")


def extent(texts: Iterable[str]) -> tuple[int, int]:
    """The longest line of these texts, and the most lines of one: what a figure must leave room for."""
    lines = [text.splitlines() or [""] for text in texts]
    return max(len(line) for own in lines for line in own), max(map(len, lines))


@contextmanager
def theme() -> Iterator[None]:
    with sns.axes_style("ticks"), sns.plotting_context("paper"), warnings.catch_warnings(record=True) as caught:
        extra: Any = {
            "axes.spines.top": False,
            "axes.spines.right": False,
            "legend.frameon": False,
            "pdf.fonttype": 42,
        }
        with mpl.rc_context({**extra, "font.sans-serif": ["DejaVu Sans"], "grid.color": "0.92"}):
            yield
    found = {re.sub("Glyph .*|.* natively.", _NO_GLYPH, str(own.message)): own.category for own in caught}
    for text, category in found.items():
        warnings.warn(text, category, stacklevel=3)


def panels(count: int, width: float, height: float, across: int = 3) -> tuple[Figure, list[Axes]]:
    """A figure with `count` panels of this size, in inches."""
    across = min(count, across)
    down = math.ceil(count / across)
    figure = Figure(figsize=(width * across, height * down), layout="constrained")
    return figure, [figure.add_subplot(down, across, i + 1) for i in range(count)]


def save(figure: Figure, folder: Path, name: str) -> Path:
    """Write PDF and PNG, and return the path of the PNG."""
    figure.draw_without_rendering()
    figure.set_layout_engine(None)  # or each format would lay the figure out twice more
    box = figure.get_tightbbox().padded(0.1)
    for kind, metadata in (("pdf", {"CreationDate": None}), ("png", {})):
        path = folder / "figures" / f"{name}.{kind}"
        # In memory first: on a full disk, the PDF writer hides the cause behind an error of its own.
        figure.savefig(content := BytesIO(), format=kind, dpi=130, bbox_inches=box, metadata=metadata)
        with replacing(path) as temporary:
            temporary.write_bytes(content.getvalue())
    return path
