"""The shape of a network, `n₁:…:n_L`."""

from collections.abc import Iterable
from numbers import Integral

from mdlbench.errors import InputError


def shape_text(layers: Iterable[int]) -> str:
    return ":".join(map(str, layers))


def check_layers(layers: object) -> tuple[int, ...]:
    """The widths as a tuple. A bare number is a flat network."""
    widths = tuple(layers) if isinstance(layers, Iterable) else (layers,)
    if not widths or not all(isinstance(w, Integral) and not isinstance(w, bool) and int(w) > 0 for w in widths):
        raise InputError(f"layers must be a list of positive cell counts, such as [9,3,1]; got {layers!r}.")
    widths = tuple(map(int, widths))
    if list(widths) != (ordered := sorted(widths, reverse=True)):
        raise InputError(
            f"In layers {shape_text(widths)} a layer is wider than the one below it. "
            f"List them from the widest to the narrowest, as in {shape_text(ordered)}."
        )
    return widths


def check_rows(rows: float, cells: int) -> None:
    if rows < 2:
        raise InputError("Cannot fit a density to 1 sample: give at least 2 rows.")
    if rows < cells:
        raise InputError(
            f"Layer 1 has more cells ({cells}) than there are training rows ({rows:g}). "
            "Use fewer cells in layers, or more rows."
        )
