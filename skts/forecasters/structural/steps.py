"""Tell a lasting step from a long season.

Until a season has come round a few times, a drift and a saw-toothed season fit one step nearly as
well as the step does, and would repeat it on its anniversary. A step is a season only if it recurs.
"""

import numpy as np

_REACH = 1 / 8
"""The share of a cycle over which the level on each side of a step is taken."""


def lone_steps(values: np.ndarray, jumps: np.ndarray, period: float) -> np.ndarray:
    """Those ``jumps`` that lasted and did not recur. Both arrays have the shape (series, step).

    A jump is the square of a change after that step, in the units of ``values``.
    """
    kept, reach = np.zeros(jumps.shape), max(round(_REACH * period), 3)
    # What came before an early step is too short to tell from the end of a peak or a dip.
    is_late = np.cumsum(~np.isnan(values), axis=1) >= reach
    for series, step in zip(*(jumps * is_late).nonzero()):
        cycles = np.arange(-(step // period), (values.shape[1] - step) / period)
        changes = [_change(values[series], step + 1 + round(k * period), reach) for k in cycles]
        own = changes.pop(int(step // period))
        lasting = _change(values[series], step + 1, round(period))
        if own * lasting > jumps[series, step] / 2 and not any(x / own > 1 / 3 for x in changes):
            kept[series, step] = jumps[series, step]
    return kept


def _change(values: np.ndarray, at: int, reach: int) -> float:
    """From the median before ``at`` to that from there on; 0 if a side has no values."""
    before, after = (x[~np.isnan(x)] for x in (values[:at][-reach:], values[at:][:reach]))
    return float(np.median(after) - np.median(before)) if len(before) and len(after) else 0.0
