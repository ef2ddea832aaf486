"""The difference table, and what each of its rows forecasts, for many windows at once.

Formula numbers are those of Turbal et al., CEUR-WS 2853, paper 29. The paper's "row k" works on
level k - 2 of the table, whose last four values are called a, b, c and d. A row's *miss* is its
absolute error when it predicts one of the latest values from those before it.
"""

from functools import cached_property

import numpy as np

STEP = 0.5
"""The paper's grid step, on which a centred difference needs no division."""

N_CHECKS = 3
"""How many of the latest values each row is tried on."""

_N_LAST = 4 + N_CHECKS
"""The last entries of each level that the forecast and the checks read."""
_ROUNDING = 1e-14


def difference_levels(values: np.ndarray, positions: np.ndarray, depth: int) -> list[np.ndarray]:
    """The values (points by windows), and centred differences of each level: formula (1)."""
    levels, spans = [values], (positions[2:] - positions[:-2])[:, None]
    for level in range(depth - 1):
        above = levels[-1]
        levels.append((above[2:] - above[:-2]) / spans[level : len(spans) - level])
    return levels


class Pyramids:
    """The tables of several windows. Results are (n_levels, n_windows), in units of ``unit``.

    Parameters
    ----------
    values : ndarray of shape (n_points, n_windows)
        A short window is padded with leading NaN, and the levels that it lacks give NaN.
    positions : ndarray of shape (n_points + 1,), optional
        Those of the points and then of the target, ``STEP`` apart on average.
    """

    def __init__(self, values: np.ndarray, positions: np.ndarray | None = None) -> None:
        size, depth = len(values), len(values) // 2 - 1
        self.positions = STEP * np.arange(size + 1) if positions is None else positions
        # A power of two keeps huge and tiny values in range, and rounds nothing.
        largest = np.fmax.reduce(np.abs(values))
        self.unit = np.ldexp(1.0, np.frexp(largest)[1] - 1)
        self.values = values / self.unit
        # The rounding error of each level, which doubles from one to the next.
        self.noise = _ROUNDING * (largest / self.unit) * 2.0 ** np.arange(depth)[:, None]

        self.tail = np.full((depth, _N_LAST, values.shape[1]), np.nan)
        for tail, level in zip(
            self.tail, difference_levels(self.values, self.positions[:-1], depth)
        ):
            tail[-len(level) :] = level[-_N_LAST:]
        # Level j ends j points early, so its next entry belongs at position size - j.
        places = size - np.arange(depth)[:, None] + np.arange(-_N_LAST, 1)
        self._x = x = np.where(places < 0, np.nan, self.positions[np.maximum(places, 0)])[..., None]
        self._slopes = (self.tail[:, 1:] - self.tail[:, :-1]) / (x[:, 1:-1] - x[:, :-2])
        slope_changes = self._without_noise(
            self._slopes[:, 1:] - self._slopes[:, :-1], self.noise[:, None]
        )
        self._second_derivatives = 2 * slope_changes / (x[:, 2:-1] - x[:, :-3])  # Formula (3).
        self.forecasts, self.misses = self._forecasts_and_misses()

    def _forecasts_and_misses(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's forecast by formula (2), and its misses (n_levels, N_CHECKS, n_windows)."""
        x = [self._x[:, first : first + N_CHECKS + 1] for first in range(5)]
        c, xc, xe, increments = self.tail[:, 2:-1], x[2], x[4], self._increments(*x)
        gain = np.cumprod(xe - xc, axis=0) / (xe - xc)  # From a level's units to the series'.
        forecasts = np.cumsum(gain[:, -1] * c[:, -1], axis=0) + gain[:, -1] * increments[:, -1]
        return forecasts, np.abs(c[:, :-1] + increments[:, :-1] - self.tail[:, 4:]) * gain[:, :-1]

    def _increments(self, *x: np.ndarray) -> np.ndarray:
        """Each level's next entry less c, for the three checks and then for the forecast."""
        (xa, xb, xc, xd, xe), a, c = x, self.tail[:, :-3], self.tail[:, 2:-1]
        return ((c - a) / (xc - xa) + self._second_derivatives[:, 1:] * (xd - xb)) * (xe - xc)

    @staticmethod
    def _without_noise(differences: np.ndarray, noise: np.ndarray) -> np.ndarray:
        return np.where(np.abs(differences) <= noise, 0.0, differences)

    @cached_property
    def changes(self) -> np.ndarray:
        """The absolute changes of the series, shape (n_points - 1, n_windows)."""
        return np.abs(self.values[1:] - self.values[:-1])

    @cached_property
    def recent_change(self) -> np.ndarray:
        """The mean absolute change of the values that the rows are tried on; shape (n_windows,)."""
        return self._without_noise(self.changes[-N_CHECKS:].mean(axis=0), self.noise[0])

    @property
    def is_line(self) -> np.ndarray:
        """Whether the last seven points, or all there are, are in line, shape (n_windows,)."""
        return ~(np.abs(self._second_derivatives[0]) > 0).any(axis=0) & ~np.isnan(self.forecasts[0])

    @property
    def xi(self) -> np.ndarray:
        """Condition (6): how far the slope from b to c is from the slope from a to c."""
        return np.abs(self._second_derivatives[:, -2]) * (self._x[:, -4] - self._x[:, -5]) / 2

    @property
    def beta(self) -> np.ndarray:
        """The steps from the last slope to the vertex of the parabola of formula (7)."""
        xa, xb, xc, xd = (self._x[:, place] for place in range(-5, -1))
        # The parabola's chords, from xb to the middle of b and c, and on to that of c and d.
        earlier, later = (
            self._second_derivatives[:, -2] * (xb - xa) / (xc - xb),
            self._second_derivatives[:, -1],
        )
        curvature = self._without_noise(later - earlier, 4 * self.noise) / ((xc + xd) / 2 - xb)
        slope = self._without_noise(later + curvature * (xd - xb) / 2, 4 * self.noise)
        return self._in_steps(slope / (2 * curvature))

    @property
    def beta_cubic(self) -> np.ndarray:
        """The steps from d to the nearest extremum of the cubic through a, b, c and d."""
        to_a, to_b, to_c = (self._x[:, -2] - self._x[:, place] for place in range(-5, -2))
        second = self._second_derivatives[:, -1] / 2
        third = (
            self._without_noise(second - self._second_derivatives[:, -2] / 2, 2 * self.noise) / to_a
        )
        # The cubic's derivative at a distance s from d is slope + 2 bend s + 3 third s².
        slope = self._slopes[:, -1] + second * to_c + third * to_c * to_b
        bend = second + third * (to_c + to_b)
        slope, bend = (self._without_noise(term, 4 * self.noise) for term in (slope, bend))
        discriminant = self._without_noise(bend**2 - 3 * third * slope, 1e-9 * bend**2)
        # A double root is a point of inflection, and no extremum.
        root = np.sqrt(np.where(discriminant > 0, discriminant, np.nan))
        return self._in_steps(slope / (np.abs(bend) + root))

    def _in_steps(self, distance: np.ndarray) -> np.ndarray:
        """A distance in steps; infinity where a row exists but has no extremum."""
        distance = np.where(np.isnan(distance), np.inf, np.abs(distance) / STEP)
        return np.where(np.isnan(self.forecasts), np.nan, distance)

    def continued(self, level: int, windows: np.ndarray, horizon: int) -> np.ndarray:
        """Apply one row again and again, on an even grid; shape (horizon, len(windows))."""
        tail = self.tail[: level + 1, -4:, windows]
        a, b, c, d = tail[-1]
        backward = np.array([d, d - c, d - 2 * c + b, d - 3 * c + 3 * b - a])
        # Rounding left in a line's third difference would grow as the cube of the horizon.
        backward = self._without_noise(backward, self.noise[level, windows] / 2)
        weights = _newton_weights(horizon)
        cubic = sum(weight * difference for weight, difference in zip(weights, backward))
        return _integrate(np.asarray(cubic), tail[:-1, -2:])[:horizon]


class CubicPyramids(Pyramids):
    """Tables whose levels are extended by the cubic through a, b, c and d, however spaced.

    Formula (3) amounts to that on an even grid. On any other it is exact only for a line.
    """

    def _increments(self, *x: np.ndarray) -> np.ndarray:
        (xa, xb, xc, xd, xe), seconds = x, self._second_derivatives
        curve = seconds[:, 1:] + (seconds[:, 1:] - seconds[:, :-1]) * ((xe - xb) / (xd - xa))
        return (self._slopes[:, 2:] + curve / 2 * (xe - xd)) * (xe - xc)

    def _forecasts_and_misses(self) -> tuple[np.ndarray, np.ndarray]:
        """The misses are scaled up to what they would be at a target several steps ahead."""
        forecasts, misses = super()._forecasts_and_misses()
        ahead = max((self.positions[-1] - self.positions[-2]) / STEP, 1)
        return forecasts, misses * np.prod((ahead + np.arange(4)) / np.arange(1, 5))


def miss_growth(level: int, horizon: int) -> np.ndarray:
    """The error of ``continued`` if each step misses by 1; shape (horizon, 1)."""
    return _integrate(_newton_weights(horizon)[4], np.zeros((level, 2, 1)))[:horizon]


def _newton_weights(horizon: int) -> list[np.ndarray]:
    """The weights of backward differences 0 to 4 at each step, up to an even horizon."""
    steps = np.arange(1.0, horizon + horizon % 2 + 1)[:, None]
    weights = [np.ones_like(steps)]
    for order in range(4):
        weights.append(weights[-1] * (steps + order) / (order + 1))
    return weights


def _integrate(entries: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Turn new entries of a level into new values, given the last two of each level above it."""
    pairs = entries.reshape(-1, 2, entries.shape[1])
    for last_two in ends[::-1]:
        pairs = last_two + np.cumsum(pairs, axis=0)
    return pairs.reshape(entries.shape)
