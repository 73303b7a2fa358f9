"""The shapes of the networks that AutoN tries. Their strengths are learned, so there is nothing else to vary."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from mdlbench.arrays import round_up
from mdlbench.search.search import Candidate, View

Shape = tuple[int, ...]  # the widths of the layers below the one top cell

_USUAL_MOST_CELLS = 64
_ROWS_A_CELL = 4  # in a network that is not careful
MOST_CAREFUL_CELLS = 16  # up to here every width may be tried. Wider networks get a rough start
_FIRST_RUNGS = ((1, 2, 3, 4, 6), (9, 14))
_MIDDLE_WIDTHS = (2, 3, 5)
_FEWEST_CHILDREN = 3  # for each cell of a middle layer


def networks(view: View, shapes: Sequence[Shape], links: Sequence[str]) -> list[Candidate]:
    """A candidate of each shape with each link. They are padded alike, so that they share a batch."""
    if not shapes:
        return []
    padded = (*(round_up(max(widths), 1) for widths in zip(*shapes, strict=True)), 1)
    restarts = replace(view.spec.restarts, rough=padded[0] > MOST_CAREFUL_CELLS)
    spec = replace(view.spec, padded_layers=padded, restarts=restarts)
    return [
        Candidate(view, replace(spec, layers=(*shape, 1), link=link, strength=None if link == "conjugate" else (1, 1)))
        for link in links
        for shape in shapes
    ]


def most_cells(rows: int, asked: int | None) -> int:
    by_rows = max(min(rows // 2, MOST_CAREFUL_CELLS), rows // _ROWS_A_CELL, 1)
    return min(asked or _USUAL_MOST_CELLS, by_rows)


def rising_widths(most: int) -> Iterator[list[Shape]]:
    """Rungs of widths of layer 1, each about one and a half times the last."""
    wide_rungs = ((3 * 2**power, 4 * 2**power) for power in range(3, most.bit_length()))
    for rung in (*_FIRST_RUNGS, *wide_rungs):
        if shapes := [(width,) for width in rung if width <= most]:
            yield list(shapes)


def widths_beside(cells: int, most: int) -> list[Shape]:
    """Those that `rising_widths` skips on either side of this one."""
    ladder = [width for rung in _FIRST_RUNGS for width in rung]
    if cells not in ladder:
        return []
    below = max((width for width in ladder if width < cells), default=0)
    above = min((width for width in ladder if width > cells), default=MOST_CAREFUL_CELLS + 1)
    return [(width,) for width in range(below + 1, min(above, most + 1)) if width != cells]


def with_middle_layers(cells: int) -> list[Shape]:
    return [(cells, middle) for middle in _MIDDLE_WIDTHS if _FEWEST_CHILDREN * middle <= cells]
