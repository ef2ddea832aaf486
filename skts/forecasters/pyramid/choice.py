"""Which row of the table answers, and for how many steps."""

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
_SLACK = 1 + 1e-9  # Whole numbers often tie, and rounding must not decide a tie.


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
        """Whether a row must earn its trust, unlike in the paper."""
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

    def follow(self, windows: np.ndarray, backup: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Forecast from even windows, handing over to the fallback's ``backup`` where trust ends.

        Returns the forecasts, shaped like ``backup`` (horizon, n_windows), and how many steps of
        each came from the table.
        """
        pyramids, horizon = Pyramids(windows), len(backup)
        choice = self.choose(pyramids)
        result, reach = backup.copy(), np.zeros(len(choice.level), np.intp)
        answers, steps = choice.reason != FALLBACK, np.arange(horizon)[:, None]
        for level in np.unique(choice.level[answers]):
            some = np.flatnonzero(answers & (choice.level == level))
            path = pyramids.continued(level, some, horizon) * pyramids.unit[some]
            if not self.is_guarded:
                result[:, some], reach[some] = path, horizon
                continue
            smooth = choice.reason[some] == SMOOTH
            trusted = _trusted_steps(level, choice.score[some], pyramids.recent_step[some], horizon)
            reach[some] = np.where(smooth, trusted, 1)
            # A smooth series keeps the level that it reached; one noisy step should not last.
            lead = np.where(smooth, _at(path - backup[:, some], reach[some] - 1), 0)
            result[:, some] = np.where(steps < reach[some], path, backup[:, some] + lead)
        return result, reach


def _trusted_steps(level: int, miss: np.ndarray, step: np.ndarray, horizon: int) -> np.ndarray:
    """How long a row's misses would add up to less than a random walk's error; at least 1."""
    ahead = np.arange(1, horizon + 1)[:, None]
    # The misses may have been small only because they were changing sign, so let them grow.
    error = miss * miss_growth(level, horizon) * (1 + ahead / _DRIFT_STEPS)
    return np.maximum((error <= step * np.sqrt(ahead)).sum(axis=0), 1)


def _guarded_choice(pyramids: Pyramids, tolerance: float) -> Choice:
    """The best row of a smooth series; else the first that meets condition beta and stays near."""
    smooth, smooth_level, miss = _smoothness(pyramids)
    distances = pyramids.beta
    moves = np.abs(pyramids.forecasts - pyramids.values[-1])
    stays_near = moves <= np.fmax.reduce(pyramids.steps) / 2 * _SLACK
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
    # The next row may be too short for every check. It wins by doing better in those that it has.
    shared = np.fmax.reduce(np.where(np.isnan(rival), np.nan, own), axis=1)
    level = np.where(np.fmax.reduce(rival, axis=1) * _SLACK < shared, deeper, level)
    exact = (pyramids.misses[0].max(axis=0) <= 10 * pyramids.noise[0]) | pyramids.is_line
    step = pyramids.recent_step
    smooth = (exact & (step > 0)) | (own.mean(axis=1) * _SLACK < step / 2)
    return smooth, np.where(exact, 0, level), np.where(exact, 0.0, own.max(axis=1))


def _least(scores: np.ndarray) -> np.ndarray:
    """The first level with the least score, ignoring NaN."""
    return (scores <= np.fmin.reduce(scores) * _SLACK).argmax(axis=0)


def _at(table: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return table[rows, np.arange(len(rows))]
