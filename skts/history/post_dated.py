"""Stray rows dated after the rest of a table of sales, such as a pre-order.

With ``missing_rows="zero"`` they would give every other series a 0 at each step up to their time.
"""

import numpy as np
import pandas as pd
from scipy.special import pdtr

from skts.clock import Clock, Placement
from skts.clock.keys import in_series
from skts.clock.lookup import LookupGrid
from skts.validation import warn

_RECENT_STEPS = 200
_CHANCE = 1e-3


def timely_rows(clock: Clock, placed: Placement, earlier: np.ndarray) -> np.ndarray:
    """Which rows to keep. ``earlier`` are the steps of the recent rows that came before them.

    The last rows are stray if together they are under half of a quiet step's, most steps up to
    them are empty, and Poisson counts at the usual rate would hardly ever be so low.
    """
    series, steps = placed[:2]
    kept, last = np.ones(len(steps), bool), clock.end - 1 if len(earlier) else -1
    at, used = pd.factorize(np.append(earlier, steps[steps > last]), sort=True)
    counts = np.bincount(at)
    if clock.ids is None or len(used) < 2 or isinstance(clock.times, LookupGrid):
        return kept
    usual = counts[-_RECENT_STEPS:]
    later = np.cumsum(counts[::-1])[::-1]
    stray = (2 * later < np.quantile(usual, 0.1)) & (used > last)
    if not stray.any() or stray.all():
        return kept
    end = max(used[~stray][-1], last) + 1
    n_steps, late = used[-1] + 1 - end, steps >= end
    if 2 * stray.sum() > n_steps + 1 or pdtr(late.sum(), n_steps * np.median(usual)) > _CHANCE:
        return kept
    row = (
        f"The row at {clock.grid.keys(used[-1:])[0]}{in_series(clock.ids, series[steps.argmax()])}"
    )
    problem = f"{row} lies {n_steps} steps after nearly all others, which would be 0 up to then."
    if not late.all():
        warn(f"{problem} It is left out ({late.sum()} such in all): pass it again with its day.")
        return ~late
    if n_steps > 1:  # Alone and on the next step, it may be the first of a day's several files.
        warn(f"{problem} They now are, until their own rows come. Is its time right?")
    return kept
