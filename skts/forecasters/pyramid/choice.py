"""Which row of the difference table gives the forecast, and for how many steps."""

from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple

import numpy as np

from skts.forecasters.pyramid.table import Pyramids, miss_growth
from skts.validation import check_choice, check_int

MAX_WINDOW = 200
"""Each level doubles the rounding error, so the rows of a longer window would be all noise."""

REASONS = ("smooth", "beta", "xi", "beta-cubic", "row", "fallback")
"""Why a row was chosen. Those of the default rule are in order of trust."""
SMOOTH, BETA, FALLBACK = map(REASONS.index, ("smooth", "beta", "fallback"))

_DRIFT_STEPS = 20
"""A row's one-step miss is assumed to have doubled after this many steps."""
_SLACK = 1 + 1e-9
"""A factor on one side of comparisons. Whole numbers often tie, and rounding must not decide."""


class Choice(NamedTuple):
    """For each window, the level chosen, the index of the reason, and the distance or miss."""

    level: np.ndarray
    reason: np.ndarray
    score: np.ndarray


@dataclass(frozen=True)
class Rule:
    """The checked parameters of the method."""

    criterion: str
    row: int | None
    tolerance: float
    window: int

    def __post_init__(self) -> None:
        check_choice("criterion", self.criterion, ("auto", "xi", "beta", "beta-cubic"))
        check_int("window", self.window, 4, MAX_WINDOW)
        tolerance: object = self.tolerance
        if not isinstance(tolerance, Real) or not 0 <= float(tolerance) < np.inf:
            raise ValueError(f"tolerance must be a finite number, 0 or more; got {tolerance!r}.")
        if self.row is not None:
            check_int("row", self.row, 2, MAX_WINDOW // 2)
        if self.least_points > self.window:
            raise ValueError(
                f"row={self.row} needs {self.least_points} points, but window={self.window}. "
                "Raise window, or choose a lower row."
            )

    @property
    def least_points(self) -> int:
        """The fewest points that give a forecast."""
        return 2 * int(self.row or 2)

    @property
    def is_guarded(self) -> bool:
        """Whether a row is used only if it passes the tests of "auto", which the paper lacks."""
        return self.criterion == "auto" and self.row is None

    def choose(self, pyramids: Pyramids) -> Choice:
        """Choose a row for each window."""
        if self.is_guarded:
            return _guarded_choice(pyramids, self.tolerance)
        name = "beta" if self.criterion == "auto" else self.criterion
        distances = getattr(pyramids, name.replace("-", "_"))
        level = _least(distances) if self.row is None else np.full(len(distances.T), self.row - 2)
        score = _at(distances, level)
        reason = REASONS.index(name if self.row is None else "row")
        return Choice(level, np.where(np.isnan(score), FALLBACK, reason), score)

    def forecast(self, windows: np.ndarray, fallback: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Forecast from evenly spaced windows, by a row for as long as it is trusted.

        ``fallback`` holds the forecasts for the other steps, of shape (horizon, n_windows). Returns
        the forecasts in that shape, and how many steps of each came from the table.
        """
        pyramids, horizon = Pyramids(windows), len(fallback)
        choice = self.choose(pyramids)
        result, n_steps = fallback.copy(), np.zeros(len(choice.level), np.intp)
        has_row, steps = choice.reason != FALLBACK, np.arange(horizon)[:, None]
        for level in np.unique(choice.level[has_row]):
            some = np.flatnonzero(has_row & (choice.level == level))
            path = pyramids.continued(level, some, horizon) * pyramids.unit[some]
            if not self.is_guarded:
                result[:, some], n_steps[some] = path, horizon
                continue
            smooth = choice.reason[some] == SMOOTH
            trusted = _trusted_steps(
                level, choice.score[some], pyramids.recent_change[some], horizon
            )
            n_steps[some] = np.where(smooth, trusted, 1)
            # For a smooth series, the fallback is shifted to go on from where the row ended. For a
            # noisy one it is not, so that one noisy step does not affect the later ones.
            shift = np.where(smooth, _at(path - fallback[:, some], n_steps[some] - 1), 0)
            result[:, some] = np.where(steps < n_steps[some], path, fallback[:, some] + shift)
        return result, n_steps


def _trusted_steps(level: int, miss: np.ndarray, change: np.ndarray, horizon: int) -> np.ndarray:
    """For how many steps a row's summed misses stay below a random walk's error; at least 1."""
    ahead = np.arange(1, horizon + 1)[:, None]
    # The misses may have been small only because they were changing sign, so let them grow.
    error = miss * miss_growth(level, horizon) * (1 + ahead / _DRIFT_STEPS)
    return np.maximum((error <= change * np.sqrt(ahead)).sum(axis=0), 1)


def _guarded_choice(pyramids: Pyramids, tolerance: float) -> Choice:
    """A smooth series' best row; else the first that meets condition beta with a small move."""
    smooth, smooth_level, miss = _smoothness(pyramids)
    distances = pyramids.beta
    moves = np.abs(pyramids.forecasts - pyramids.values[-1])
    stays_near = moves <= np.fmax.reduce(pyramids.changes) / 2 * _SLACK
    fits = (distances <= tolerance * _SLACK) & stays_near
    level = fits.argmax(axis=0)
    return Choice(
        np.where(smooth, smooth_level, level),
        np.where(smooth, SMOOTH, np.where(fits.any(axis=0), BETA, FALLBACK)),
        np.where(smooth, miss, _at(distances, level)),
    )


def _smoothness(pyramids: Pyramids) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Whether some row has predicted the latest values well, the best level, and its worst miss."""
    # Misses near the rounding error say nothing, so there the shallower row wins.
    misses = np.maximum(pyramids.misses, 100 * pyramids.noise[:, None])
    level = _least(misses.max(axis=1))
    windows, deeper = np.arange(len(level)), np.minimum(level + 1, len(misses) - 1)
    own, rival = misses[level, :, windows], misses[deeper, :, windows]
    # The next row may have too few entries to be tried on all the latest values. It is chosen if it
    # does better on those that it could be tried on.
    shared = np.fmax.reduce(np.where(np.isnan(rival), np.nan, own), axis=1)
    level = np.where(np.fmax.reduce(rival, axis=1) * _SLACK < shared, deeper, level)
    exact = (pyramids.misses[0].max(axis=0) <= 10 * pyramids.noise[0]) | pyramids.is_line
    change = pyramids.recent_change
    smooth = (exact & (change > 0)) | (own.mean(axis=1) * _SLACK < change / 2)
    return smooth, np.where(exact, 0, level), np.where(exact, 0.0, own.max(axis=1))


def _least(scores: np.ndarray) -> np.ndarray:
    """The first level with the least score, ignoring NaN."""
    return (scores <= np.fmin.reduce(scores) * _SLACK).argmax(axis=0)


def _at(table: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return table[rows, np.arange(len(rows))]
