"""The level that a group of slow items shares, and its forecast.

An item needs months of sales to show its level, but its group shows a change within days, and
shows what happened at this time of earlier years. With the group's ups and downs taken out of
each item, their total follows the group's forecast.
"""

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter

_SPANS = 1.5 * 2.0 ** np.arange(6)
"""The memories to choose from, in weeks."""
_MONTH, _QUARTER, _YEAR, _MOST_YEARS = 4, 13, 52, 3
_UNLIKE = 0.5
"""A year whose log level differed by this much from the present one counts a quarter."""


def shared_levels(sales: np.ndarray, usual: np.ndarray, prior: float, week: int) -> np.ndarray:
    """The ratio of ``sales`` to ``usual`` sales, by (group, step), continued for a year.

    A last row is for all groups together. Each group is drawn towards it, as if it had ``prior``
    more usual sales at each step. ``week`` is in steps.
    """
    sales, usual = (np.vstack([x, x.sum(axis=0)]) for x in (sales, usual))

    def ratio(sales: np.ndarray, usual: np.ndarray) -> np.ndarray:
        overall = (sales[-1] + prior / 100) / (usual[-1] + prior / 100)
        return (sales + prior * overall) / (usual + prior)

    def smoothed(span: float) -> np.ndarray:
        return ratio(*(lfilter([1 / span], [1, 1 / span - 1], x) for x in (sales, usual)))

    def error(span: float) -> float:
        levels, leads = smoothed(span)[:-1], np.linspace(1, _MONTH * week, 10, dtype=int)
        return sum(
            ((sales[:-1, lead:] - levels[:, :-lead] * usual[:-1, lead:]) ** 2).sum()
            for lead in leads
        )

    centred = ratio(*(gaussian_filter1d(x, week / 2) for x in (sales, usual)))
    lagging = smoothed(min(_SPANS * week, key=error))
    course = _course(np.log(centred), np.log(lagging), week)
    return np.hstack([centred, lagging[:, -1:] * np.exp(course)])


def _course(centred: np.ndarray, lagging: np.ndarray, week: int) -> np.ndarray:
    """How the log level moves on: a mean of a damped drift and of its moves in earlier years."""
    year, quarter, last = _YEAR * week, _QUARTER * week, centred.shape[1] - 1
    rise = lagging[:, [-1]] - lagging[:, [max(last - quarter, min(_MONTH * week, last))]]
    # Half of a quarter's rise is still to come; a group's own is averaged with the panel's.
    to_come = (rise + rise[-1]) / 4
    weights = np.full((len(centred), 1), 1 / 3)
    moves = weights * to_come * -np.expm1(-(np.arange(year) + week) / quarter)
    # In the first quarter, slow items are still appearing, which distorts the level.
    for then in range(last - year, quarter, -year)[:_MOST_YEARS]:
        weight = 1 / (1 + ((lagging[:, [-1]] - lagging[:, [then]]) / _UNLIKE) ** 2) ** 2
        moves += weight * (centred[:, then + 1 : then + 1 + year] - lagging[:, [then]])
        weights += weight
    return moves / weights
