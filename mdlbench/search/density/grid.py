"""The widths and strengths that AutoN tries on a view.

The shape link's strengths are the rows that a cell borrows from its full parent, and from its diagonal one.
"""

from collections.abc import Sequence
from dataclasses import replace

from mdlbench.arrays import round_up
from mdlbench.data.schema import Schema
from mdlbench.engine.spec import Strength
from mdlbench.search.search import Candidate, View

FEW_ROWS = 150
MOST_CAREFUL_CELLS = 16  # wider networks get a rough start
_COARSE_WIDTHS = (1, 2, 3, 4, 6, 9, 14)
_FINE_WIDTHS = (*range(1, 11), 12, 16)
_LARGE_WIDTHS = (24, 32, 48, 64, 96, 128)
_USUAL_MOST_CELLS = 64
_ROWS_A_LARGE_CELL = 16
_MANY_COLUMNS = 32
_MOST_CELLS_FOR_MANY_COLUMNS = 4

_SLIGHT = 0.3
_SLIGHTEST = 0.01
_DIVERGENCE_STRENGTHS = (0.3, 1.0, 3.0)
_FACTOR_NOISE_STRENGTHS = (2.0, 8.0)
_MOST_DIAGONAL_UNIT = 8


def padded_width_for(cells: int) -> int:
    """Networks are padded to a few widths, each of which is one batch and one compiled program."""
    return 4 if cells <= 4 else max(16, round_up(cells, 1))


def make_candidate(view: View, cells: int, link: str, strength: Strength) -> Candidate:
    padded_width = padded_width_for(cells)
    restarts = replace(view.spec.restarts, rough=padded_width > MOST_CAREFUL_CELLS)
    return view.candidate(cells, padded_width, link=link, strength=strength, restarts=restarts)


def widths_for(rows: int, most: int | None, fine: bool = False) -> list[int]:
    """Few rows cannot tell near widths apart, so they get a coarse list, unless a `fine` one is asked for."""
    most = min(most or _USUAL_MOST_CELLS, max(rows // 2, 1))
    small = _FINE_WIDTHS if fine or rows >= FEW_ROWS else _COARSE_WIDTHS
    large = (width for width in _LARGE_WIDTHS if width <= rows // _ROWS_A_LARGE_CELL)
    return [width for width in (*small, *large) if width <= most]


def _strength_unit(schema: Schema) -> float:
    """A covariance needs about a row for each column. A variance alone needs few, however many columns there are."""
    return float(schema.family.coupled or min(schema.continuous, _MOST_DIAGONAL_UNIT))


def _strengths(link: str, unit: float, width_index: int, least: float) -> list[Strength]:
    if link != "shape":
        return [(strength, 0.0) for strength in _DIVERGENCE_STRENGTHS]
    if width_index == 0:  # a single cell's full parent is itself
        return [(0.0, least), (0.0, unit / 2), (0.0, 8 * unit)]
    # Neighbouring widths take turns at two halves of the grid, which stacks almost as well as the whole.
    if width_index % 2:
        return [(unit / 2 + 1, least), (0.0, 2 * unit), (16 * unit, 2 * unit)]
    return [(0.0, unit / 3 + 0.5), (2 * unit + 2, least), (2 * unit + 2, 2 * unit)]


def plain_candidates(view: View, links: Sequence[str], most: int | None, least: float = _SLIGHT) -> list[Candidate]:
    """Narrowest first. `least` is the slightest strength of a diagonal parent."""
    schema, rows = view.data.schema, view.data.rows
    if schema.family.coupled > max(rows, _MANY_COLUMNS):  # more cells would take most of the time, and not help
        most = min(most or _MOST_CELLS_FOR_MANY_COLUMNS, _MOST_CELLS_FOR_MANY_COLUMNS)
    return [
        make_candidate(view, cells, link, strength)
        for index, cells in enumerate(widths_for(rows, most))
        for link in links
        for strength in _strengths(link, _strength_unit(schema), index, least)
    ]


def further_candidates(view: View, links: Sequence[str], most: int | None) -> list[Candidate]:
    """For a view beside the plain one: fewer widths, and a slighter least strength, so that tight relations survive."""
    rows, factors = view.data.rows, view.data.schema.factors
    if not factors:
        candidates = plain_candidates(view, links, most, least=_SLIGHTEST)
        return [each for each in candidates if each.cells in _COARSE_WIDTHS or each.cells >= MOST_CAREFUL_CELLS]
    widths = [cells for cells in widths_for(rows, most) if cells in _COARSE_WIDTHS and cells <= max(rows // factors, 1)]
    return [
        make_candidate(view, cells, link, (_FACTOR_NOISE_STRENGTHS[index % 2] if link == "shape" else 1.0, 0.0))
        for index, cells in enumerate(widths)
        for link in links
    ]


def long_table_candidates(view: View, links: Sequence[str], cells: int) -> list[Candidate]:
    """Where a long table's search starts: a slight and a strong pull for each link."""
    unit = _strength_unit(view.data.schema)
    of_shape = [(unit / 2 + 1, _SLIGHTEST), (4 * unit, _SLIGHT)]
    of_others = [(1.0, 0.0), (4.0, 0.0)]
    return [
        make_candidate(view, cells, link, strength)
        for link in links
        for strength in (of_shape if link == "shape" else of_others)
    ]
