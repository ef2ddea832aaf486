"""Stray rows dated after the rest of a panel, such as a pre-order.

They would move the start of their series' forecasts. With ``missing_rows="zero"`` they would also
give every other series a 0 at each step up to their time.
"""

import numpy as np
import pandas as pd
from scipy.special import pdtr

from skts.clock import Clock, Placement, Rows
from skts.clock.keys import in_series
from skts.clock.lookup import LookupGrid
from skts.validation import warn

_RECENT_STEPS = 200
_CHANCE = 1e-3


def timely_end(used: np.ndarray, counts: np.ndarray, known_end: int = 0) -> int:
    """The step after the last one that is not stray, from the rows at each step that has any.

    The last rows are stray if together they are under half of a quiet step's, most steps up to
    them are empty, and Poisson counts at the usual rate would hardly ever be so low.
    """
    usual, from_here = counts[-_RECENT_STEPS:], np.cumsum(counts[::-1])[::-1]
    stray = (2 * from_here < np.quantile(usual, 0.1)) & (used >= known_end)
    end = max(used[~stray][-1] + 1, known_end)
    n_steps = used[-1] + 1 - end
    chance = pdtr(counts[stray].sum(), n_steps * np.median(usual))
    return end if 2 * stray.sum() <= n_steps + 1 and chance < _CHANCE else used[-1] + 1


def timely_rows(
    clock: Clock, rows: Rows, placed: Placement, earlier: np.ndarray, sparse: bool
) -> np.ndarray:
    """Which rows to keep. ``earlier`` are the steps of the recent rows that came before them.

    Unless the table is ``sparse``, a series may run ahead of the others if it skips no step.
    """
    (series, steps), known_end = placed[:2], clock.end if len(earlier) else 0
    if clock.ids is None or isinstance(clock.times, LookupGrid):
        return np.ones(len(steps), bool)
    at, used = pd.factorize(np.append(earlier, steps[steps >= known_end]), sort=True)
    kept = steps < (end := timely_end(used, np.bincount(at), known_end))
    if not sparse:
        kept |= np.isin(series, series[steps == end])
    if kept.all():
        return kept
    last = np.where(kept, 0, steps).argmax()
    row = f"{clock.grid.keys(steps[[last]])[0]}{in_series(clock.ids, series[last])}"
    if kept.any():
        warn_of_strays(row, int(np.count_nonzero(~kept)))
        return kept
    if used[-1] > known_end:  # Alone, they may be the first of a day's files.
        clock.extended(rows, placed, sparse)  # Raises if the time is surely mistyped.
        moved = "makes all other series 0 up to then" if sparse else "lies after all other series"
        warn(f"The row at {row} {moved}. Is its time right?")
    return ~kept


def warn_of_strays(row: object, count: int) -> None:
    """Say that rows were left out."""
    warn(
        f"The row at {row} lies after nearly all others, and forecasts would start after it. "
        f"Such rows ({count} in all) are left out: pass them again when their time has come."
    )
