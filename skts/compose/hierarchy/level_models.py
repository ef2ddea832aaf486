"""One copy of the estimator for each level, so that no model mixes totals with their parts.

The state has one part for each level. Each part has a row for every series, with zeros for those of
other levels.
"""

from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from skts.arrays import chunks, marked
from skts.base import BaseForecaster, Runner
from skts.base.wrapper import fit_member
from skts.history import Panel, owners, steps_of
from skts.history.states import put_rows, take_rows

_MIN_STEPS, _MAX_STEPS, _MAX_ERRORS = 60, 1000, 1_000_000
"""The errors are those of the last steps: fewer steps, if there are many series."""


@dataclass(slots=True)
class LevelModel:
    """The fitted model of one level. Its ``data`` may hold series of any level."""

    model: BaseForecaster
    members: np.ndarray
    """Which series, by their numbers, are in the level."""
    empty_state: Any
    """The model's state for a panel of no series."""

    @classmethod
    def fit(
        cls, estimator: BaseEstimator, members: np.ndarray, data: Panel
    ) -> tuple["LevelModel", Any]:
        """The fitted model, and its state after ``data``."""
        own = members[data.series]
        model, state = fit_member(estimator, data.only(own))
        empty_state = take_rows(state, np.zeros(0, np.intp))
        return cls(model, members, empty_state), put_rows(None, own.nonzero()[0], state, len(own))

    def _own(self, data: Panel) -> tuple[np.ndarray, Panel]:
        own = self.members[data.series]
        return own.nonzero()[0], Runner(self.model).own_columns(data.only(own))

    def with_series(self, members: np.ndarray, data: Panel) -> "LevelModel":
        """A copy that also serves the new series of its level."""
        result = replace(self, members=members)
        if len(own := data.only(members[data.series])):
            result.model = Runner(self.model).with_series(own)
        return result

    def advance(self, state: object, data: Panel) -> Any:
        """The state after ``data``."""
        rows, own = self._own(data)
        after = self.empty_state
        if len(rows):
            after = Runner(self.model).advance(take_rows(state, rows), own)
        return put_rows(None, rows, after, len(data.series))

    def write_errors(self, data: Panel, errors: np.ndarray, first: int) -> None:
        """Write the one-step errors from step ``first`` on, by series' number and step."""
        own, runner = self._own(data)[1], Runner(self.model)
        for some in chunks(len(own.series), errors.shape[1], _MAX_ERRORS // 10):
            part = own.only(marked(np.arange(len(own.series))[some], len(own.series)))
            steps, earliest = steps_of(part), part.starts + runner.warmups(part.series)
            usable = steps >= np.maximum(earliest, first).repeat(part.lengths)
            # After a missing value, a forecast is more than one step ahead.
            if len(rows := np.flatnonzero(usable & ~np.isnan(part.y + np.roll(part.y, 1)))):
                with np.errstate(all="ignore"):
                    residuals = part.y[rows] - runner.forecast(None, part, rows, 1)[:, 0]
                errors[part.series[owners(part, rows)], steps[rows] - first] = residuals


def one_step_errors(levels: list[LevelModel], data: Panel) -> np.ndarray:
    """The errors in the last steps of the training data, by series' number; NaN if none."""
    stop = int((data.starts + data.lengths).max())
    n_steps = np.clip(_MAX_ERRORS // len(data.series), _MIN_STEPS, _MAX_STEPS)
    first = max(stop - n_steps, int(data.starts.min()))
    errors = np.full((len(data.ids), stop - first), np.nan)
    for level in levels:
        level.write_errors(data, errors, first)
    return errors[:, ~np.isnan(errors).all(axis=0)]


def warmups(levels: list[LevelModel]) -> np.ndarray:
    """The steps of history that each series' forecast needs."""
    series = np.arange(len(levels[0].members))
    each = (np.where(level.members, Runner(level.model).warmups(series), 1) for level in levels)
    return reduce(np.maximum, each)
