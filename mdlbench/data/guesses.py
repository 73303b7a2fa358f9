"""Columns of numbers that "auto" took for a few levels. The guess must not refuse a number that comes later."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from mdlbench.data.columns import asked_families
from mdlbench.families import BERNOULLI, ORDINAL
from mdlbench.families.base.column import Column


def guessed_columns(columns: tuple[Column, ...], family: str | Mapping) -> dict[int, Column]:
    """By position."""
    asked = asked_families([column.name for column in columns], family)

    def is_guess(column: Column, kind: str) -> bool:
        return kind == "auto" and column.kind in (BERNOULLI, ORDINAL) and column.holds_numbers

    return {i: column for i, column in enumerate(columns) if is_guess(column, asked[i])}


def at_nearest_levels(frame: pd.DataFrame, guessed: Mapping[int, Column]) -> pd.DataFrame:
    """Each level stands for the numbers that are nearest to it, so the levels' probabilities still sum to 1."""
    frame = frame.copy(deep=False)
    for position, column in guessed.items():
        values, levels = frame.iloc[:, position], np.sort(column.levels)
        numbers = pd.to_numeric(values, errors="coerce").to_numpy(float, na_value=np.nan)
        if (between := np.isfinite(numbers) & ~np.isin(numbers, levels)).any():
            nearest = levels[np.searchsorted((levels[:-1] + levels[1:]) / 2, numbers)]
            frame.isetitem(position, np.where(between, nearest, values.astype(object)))
    return frame


def steps_beyond_levels(frame: pd.DataFrame, guessed: Mapping[int, Column]) -> np.ndarray:
    """`(rows, columns)`: by how many of its mean steps each number lies outside its column's guessed levels."""
    steps = np.zeros(frame.shape)
    for position, column in guessed.items():
        numbers = pd.to_numeric(frame.iloc[:, position], errors="coerce").to_numpy(float, na_value=np.nan)
        low, high = min(column.levels), max(column.levels)
        steps[:, position] = (
            np.fmax(np.maximum(low - numbers, numbers - high), 0) * (len(column.levels) - 1) / (high - low)
        )
    return steps
