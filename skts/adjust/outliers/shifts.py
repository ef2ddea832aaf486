"""Take the shifts that the screen confirms off the data, until the series comes back."""

import math

import numpy as np

from skts.adjust.outliers.domain import Domain
from skts.adjust.outliers.screen import Verdicts
from skts.compiled.compilation import compiled
from skts.history import Data

N_FIELDS = 4
"""A series' state: its offset; the steps since it left its old level; the values that have stayed
away; and the latest run of those nearer to that level. Then the old level at each phase."""
_SMALLEST = 1e-3
"""The share of its peak at which a series' logarithm is cut off."""


def without_shifts(
    state: np.ndarray, data: Data, seen: np.ndarray, verdicts: Verdicts, domain: Domain
) -> tuple[np.ndarray, np.ndarray]:
    """The values less their offset, and the offset before each. ``state`` changes in place.

    ``seen`` has stand-ins for suspects, and ``domain`` an entry for each row. The offset of a
    series that closes is the logarithm of a factor, so that its zeros stay zeros.
    """
    closes, shifts, confirms = domain.peak > 0, verdicts.shifts, verdicts.shifts != 0
    least = np.where(closes, _SMALLEST * domain.peak, 1.0)
    logs, expected = np.log(np.maximum([data.y, seen], least))
    logs[~confirms & ((data.y <= 0) | (data.y != seen))] = np.nan
    values = np.where(closes, logs, seen + shifts)
    jumps = np.where(closes & confirms, logs - expected, shifts)
    before, after = _follow(state, values, jumps, verdicts.turns * ~closes, np.array(data.bounds))
    scaled = np.minimum(seen / np.exp(np.where(confirms, before, after) * closes), 2 * domain.peak)
    moved = domain.conformed(np.where(closes, scaled, values - after), seen + shifts * ~closes)
    return np.where(after != 0, moved, np.where(closes, seen, values)), before


@compiled
def _follow(
    state: np.ndarray, y: np.ndarray, jumps: np.ndarray, turns: np.ndarray, bounds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The offset before and after each value. ``jumps`` are the shifts that they confirmed.

    A series may come back too gently for the screen to see. So the offset is withdrawn once the
    series has been nearer to its old level for as long as it was away, or for a season, or right
    at that level for three values.
    """
    before, after, season = np.empty(len(y)), np.empty(len(y)), state.shape[1] - N_FIELDS
    for i in range(len(state)):
        homes = state[i, N_FIELDS:]
        offset, age, n_away, n_back = state[i, 0], state[i, 1], state[i, 2], state[i, 3]
        for t in range(bounds[i], bounds[i + 1]):
            before[t], age = offset, age + 1 if offset else 0.0
            if age < season:
                homes[int(age)] = homes[int(age) - 1] + turns[t] if age else y[t] - jumps[t]
            home = homes[int(age) % season]
            if jumps[t]:
                offset, n_back = offset + jumps[t], 0.0
            elif offset and not math.isnan(y[t]) and (y[t] != 0 or not home):  # 0 may be closed.
                share = (y[t] - home) / offset
                n_away, n_back = (n_away, n_back + 1) if share < 0.5 else (n_away + 1, 0.0)
                if n_back >= min(n_away + 1, 3 if abs(share) < 0.25 else max(season, 3)):
                    stays = share > 0.25
                    offset, n_away, n_back = offset * share * stays, n_away * stays, 0.0
            after[t] = offset
        state[i, 0], state[i, 1], state[i, 2], state[i, 3] = offset, age, n_away, n_back
    return before, after
