"""Rows that have been given their steps, and the checks on the way there."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skts.arrays import as_slice
from skts.clock import Columns, Rows
from skts.validation import as_floats

_DATE_LIKE = re.compile(r"\d{1,4}[-/. ]\w{1,9}[-/. ,]+\d{2,4}|\d\d?[-/]\d{4}|[A-Za-z]{3,9}\W+\d{4}")


@dataclass(slots=True)
class Batch:
    """The rows of one call."""

    rows: Rows
    steps: np.ndarray
    y: np.ndarray | None
    table: np.ndarray | None
    assumed: bool = False

    def __getitem__(self, chosen: np.ndarray) -> "Batch":
        if chosen.all():
            return self
        times = self.rows.times
        return Batch(
            replace(self.rows, times=None if times is None else times[chosen]),
            self.steps[chosen],
            None if self.y is None else self.y[chosen],
            None if self.table is None else self.table[chosen],
        )

    def write(self, y: np.ndarray, table: np.ndarray, positions: np.ndarray) -> None:
        """Write the rows that fall inside the arrays; a missing covariate keeps its old value."""
        fits = (positions >= 0) & (positions < len(y))
        rows: Any = slice(None) if fits.all() else fits
        at = as_slice(positions[rows])
        if self.y is not None:
            y[at] = self.y[rows]
        if self.table is not None:
            table[at] = np.where(np.isnan(self.table[rows]), table[at], self.table[rows])


def on_steps(values: np.ndarray, steps: np.ndarray, size: int) -> np.ndarray:
    """A new array of ``size`` rows with ``values`` at ``steps``, and NaN elsewhere."""
    spread = np.empty((size, *values.shape[1:]))
    if spread.size:
        if size > len(steps):
            spread.fill(np.nan)
        spread[as_slice(steps)] = values
    return spread


def read_weight(sample_weight: Any, n_rows: int) -> np.ndarray:
    """Check ``sample_weight`` and return it as floats."""
    weight = as_floats(np.asarray(sample_weight), "sample_weight")
    if weight.shape != (n_rows,):
        raise ValueError(f"sample_weight must have shape ({n_rows},), got {weight.shape}.")
    if not (weight >= 0).all() or not weight.any():
        raise ValueError("Every sample weight must be zero or more, and not all can be zero.")
    return weight


def check_timeless(model: Any, rows: Rows, columns: Columns | None = None) -> None:
    """With no times, refuse text that may be the times, since the rows may be unsorted."""
    if rows.times is not None:
        return
    text = [] if rows.text_label is None else [("The index", rows.text_label)]
    for name in columns.text_errors if columns else ():
        first = columns.categories[name][0]  # type: ignore[union-attr]
        if _DATE_LIKE.search(str(first)):
            text.append((f"Column {name!r}", first))
        elif not model._takes_text:
            raise ValueError(columns.text_errors[name])  # type: ignore[union-attr]
    if text:
        raise ValueError(
            f"{text[0][0]} holds {text[0][1]!r}, which is not an ISO 8601 time or a whole number. "
            "Convert it with pd.to_datetime (give format= or dayfirst=), or, if the rows are "
            "consecutive steps, drop it (for an index: reset_index(drop=True))."
        )
