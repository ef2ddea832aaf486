"""Stand-ins for a long departure that has ended, such as a lockdown, which would hide a season."""

import numpy as np
from scipy.ndimage import find_objects, label, median_filter

from skts.adjust.outliers.screen import N_CONFIRMING

_N_CYCLES = 5
"""A running median over this many keeps trends and lasting steps, and drops two cycles away."""
_EDGE, _DEPTH = 2.0, 7.0
"""A disruption stays this many standard deviations from that median, and reaches the second."""


def disruptions(y: np.ndarray, suspects: np.ndarray, season: int) -> np.ndarray:
    """The stand-ins of one series, or NaN. A disruption begins with one of the ``suspects``."""
    t, seen, stand_ins = np.arange(len(y)), ~np.isnan(y), np.full(len(y), np.nan)
    offset = np.median(y[seen]) / 10
    logs = y[seen].min() >= 0 < offset
    z = np.interp(t, t[seen], np.log(y[seen] + offset) if logs else y[seen])
    pattern, width = np.zeros(len(y)), _N_CYCLES * season | 1
    for _ in range(2):
        level = median_filter(z - pattern, width, mode="nearest")
        cycles = np.pad(z - level, (0, -len(y) % season), constant_values=np.nan)
        pattern = np.nanmedian(cycles.reshape(-1, season), axis=0)[t % season]
    rest = z - level - pattern
    deviation = 1.5 * max(np.median(np.abs(rest)), np.median(np.abs(np.diff(z - pattern))))
    for away in rest, -rest:
        for (rows,) in find_objects(label(away > _EDGE * deviation)[0]):
            is_deep = np.count_nonzero(away[rows] > _DEPTH * deviation) >= N_CONFIRMING
            if is_deep and suspects[rows][:N_CONFIRMING].any() and rows.stop < len(y) - 1:
                stand_ins[rows] = (level + pattern)[rows]
    return np.where(seen, np.exp(stand_ins) - offset if logs else stand_ins, np.nan)
