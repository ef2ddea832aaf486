"""The steps that transform the series, fitted to each series and applied to batches of windows.

Transformers work column by column, so many series go through them at once as the columns of one
array. Series of similar length share an array, to keep the padding small. Such a ``wide`` array has
the axes (time, case, series), where a *case* is one window of a series.
"""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from skts.arrays import chunks, groups, ranges
from skts.base.steps import Steps
from skts.clock.keys import name_of
from skts.estimator import quick_clone
from skts.history import Data, Panel
from skts.history.segment import LONE
from skts.pipeline.fit_options import FitOptions
from skts.pipeline.parts import cached, has_memory
from skts.pipeline.pointwise import (
    close,
    fit_pointwise,
    invertible_range,
    transform_pointwise,
    undo_pointwise,
)
from skts.preprocessing.arcsin import ArcsinScaler
from skts.preprocessing.invertible import InvertibleFilter
from skts.validation import TooShortError

Undo = Callable[..., np.ndarray]


class NotColumnwise(Exception):
    """A step's result for one column depends on the other columns."""


@dataclass(slots=True)
class Group:
    """Fitted steps, with one column for each series of the group."""

    steps: Steps
    seen: list[tuple[float, float]]
    """The least and greatest training output of each step."""
    starts: np.ndarray
    """The step of each series' first training row."""

    def forward(self, wide: np.ndarray, first_steps: np.ndarray) -> tuple[np.ndarray, Undo]:
        """Transform an array of (time, case, series), and return how to undo what follows it."""
        histories = []
        for name, step in self.steps:
            warmup = _warmup(step)
            histories.append(wide[len(wide) - warmup :])
            wide = _transform(name, step, wide, first_steps - self.starts)

        def undo(values: np.ndarray, clip: bool = False) -> np.ndarray:
            for (_, step), history, seen in list(zip(self.steps, histories, self.seen))[::-1]:
                if hasattr(step, "transform_after"):
                    history = np.repeat(history, values.shape[1] // history.shape[1], axis=1)
                    values = step.inverse_transform_after(history, values)
                    continue
                if clip and not isinstance(step, ArcsinScaler):
                    values = np.clip(values, *invertible_range(step, *seen))
                values = undo_pointwise(step, values)
            return values

        return wide, undo


class SeriesSteps:
    """All series steps of a pipeline."""

    def __init__(self) -> None:
        self.groups: list[Group] = []
        self.n_warmup = 0
        self.needs_paths = False
        """Whether interval ends cannot simply be passed back through the steps."""

    @property
    def widest(self) -> int:
        """The most series that go through the steps as one array."""
        return max((len(group.starts) for group in self.groups), default=1)

    def fit_transform(
        self, steps: Steps, data: Data, options: FitOptions, needed: int = 1
    ) -> np.ndarray:
        """Fit clones, and return the transformed rows of ``data``, NaN in the warm-up.

        Some series must have ``needed`` rows after that.
        """
        if not steps:
            return data.y
        self.needs_paths = any(has_memory(step) for _, step in steps)
        filters = [copy(step) for _, step in steps if isinstance(step, InvertibleFilter)]
        options.require_length(needed + sum(step.count_warmup() for step in filters))
        self.group, self.column = np.zeros((2, data.series[-1] + 1), np.intp)
        fit_columns = cached(_fit_columns, options.memory, ignore=["check"])
        fit = partial(fit_columns, steps, check=lambda used: options.require_length(used + needed))
        if isinstance(data, Panel):
            return self._fit_groups(fit, data)
        fitted, seen, result = fit(data.y[:, None])
        self.groups, self.n_warmup = [Group(fitted, seen, data.starts)], len(data) - len(result)
        return np.append(np.full(self.n_warmup, np.nan), result)

    def with_series(self, steps: Steps, data: Data) -> "SeriesSteps":
        """A copy that has fitted steps for these series too."""
        if not steps:
            return self
        other, added = copy(self), np.zeros(max(data.series[-1] + 1 - len(self.group), 0), np.intp)
        other.groups = list(self.groups)
        other.group, other.column = np.append(self.group, added), np.append(self.column, added)
        other._fit_groups(partial(_fit_columns, steps), data)
        return other

    def _fit_groups(self, fit: Callable[..., Any], data: Data) -> np.ndarray:
        transformed, waiting = np.full(len(data), np.nan), _by_length(data)
        while waiting:  # The longest come first, which sets n_warmup for the rest.
            members = waiting.pop()
            wide, rows, own = _side_by_side(data, members, self.n_warmup + 1)
            try:
                fitted, seen, result = fit(wide.T)
            except (NotColumnwise, ValueError) as error:
                if isinstance(error, TooShortError):
                    raise
                if len(members) == 1:
                    raise _in_series(error, data, members[0]) from None
                # Fit each series alone or, to find the one that fails, halve the group.
                n_parts = len(members) if isinstance(error, NotColumnwise) else 2
                waiting.extend(np.array_split(members, n_parts)[::-1])
                continue
            self.n_warmup = len(wide.T) - len(result)
            wide[:, : self.n_warmup], wide[:, self.n_warmup :] = np.nan, result.T
            transformed[rows] = wide[own]
            self.group[data.series[members]] = len(self.groups)
            self.column[data.series[members]] = np.arange(len(members))
            self.groups.append(Group(fitted, seen, data.starts[members] - own.argmax(axis=1)))
        return transformed

    def transform(self, data: Data) -> np.ndarray:
        """The transformed rows of data that begins at each series' start, NaN in the warm-up."""
        if not self.groups:
            return data.y
        transformed = np.full(len(data), np.nan)
        for members in _by_length(data):
            wide, rows, own = _side_by_side(data, members, self.n_warmup + 1)
            starts = data.starts[members] - own.argmax(axis=1)
            result = self.forward(wide, data.series[members], starts)[0]
            padded = np.hstack([np.full((len(wide), self.n_warmup), np.nan), result])
            transformed[rows] = padded[own]
        return transformed

    def check(self, windows: np.ndarray, data: Data) -> None:
        """Raise, naming the series, if the steps cannot transform the last values of one."""
        first_steps = data.starts + data.lengths - windows.shape[1]
        waiting = [np.arange(len(windows))]
        while waiting:
            some = waiting.pop()
            try:
                self.forward(windows[some], data.series[some], first_steps[some])
            except ValueError as error:
                if len(some) == 1:
                    raise _in_series(error, data, some[0]) from None
                waiting.extend(np.array_split(some, 2)[::-1])

    def forward(
        self, windows: np.ndarray, series: np.ndarray, first_steps: np.ndarray
    ) -> tuple[np.ndarray, Undo]:
        """Transform windows (one a row, sorted by series), less the warm-up.

        The second result maps the values that follow each window back to the series' units.
        With one series, it also takes several consecutive rows for each window, and can ``clip``
        them to what the steps can invert.
        """
        if not self.groups:
            return windows, lambda values, clip=False: values
        if len(self.group) == 1:
            wide, undo = self.groups[0].forward(windows.T[:, :, None], first_steps[:, None])

            def undo_one(values: np.ndarray, clip: bool = False) -> np.ndarray:
                return undo(values.T[..., None], clip)[..., 0].T

            return wide[:, :, 0].T, undo_one
        result, pieces = np.empty((len(windows), windows.shape[1] - self.n_warmup)), []
        case = np.arange(len(series)) - series.searchsorted(series)
        for rows in groups(self.group[series]):
            group = self.groups[self.group[series[rows[0]]]]
            places = (case[rows], self.column[series[rows]]), len(group.starts)
            steps = _to_wide(first_steps[rows, None], *places)[0]
            wide, undo = group.forward(_to_wide(windows[rows], *places), steps)
            result[rows] = wide[(slice(-result.shape[1], None), *places[0])].T
            pieces.append((rows, places, undo))

        def undo_all(values: np.ndarray, clip: bool = False) -> np.ndarray:
            restored = np.empty_like(values)
            for rows, places, undo in pieces:
                restored[rows] = undo(_to_wide(values[rows], *places))[(slice(None), *places[0])].T
            return restored

        return result, undo_all

    def restore(
        self,
        history: np.ndarray,
        series: np.ndarray,
        origins: np.ndarray,
        values: np.ndarray,
        clip: bool = False,
    ) -> np.ndarray:
        """Undo the steps on values of shape (origin, path, step), which follow ``history``."""
        (size, n_paths, horizon), restored = values.shape, np.empty(values.shape)
        copies = n_paths if self.groups and len(self.group) > 1 else 1
        for some in chunks(size, n_paths * (history.shape[1] + horizon)):
            own = history[some], series[some], origins[some] - history.shape[1]
            undo = self.forward(*(part.repeat(copies, axis=0) for part in own))[1]
            undone = undo(values[some].reshape(-1, horizon), clip)
            restored[some] = undone.reshape(-1, n_paths, horizon)
        return restored


def _in_series(error: Exception, data: Data, number: int) -> Exception:
    if not isinstance(data, Panel) or data.ids is LONE:
        return error
    return ValueError(f"{name_of(data.ids, data.series[number])}: {error}")


def _by_length(data: Data) -> list[np.ndarray]:
    """The series in groups of similar length, the shortest first."""
    return groups(np.frexp(data.lengths)[1])


def _side_by_side(
    data: Data, members: np.ndarray, least: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """These series, one a row; their rows in ``data``; and the cells that hold those.

    A series of fewer than ``least`` values begins with copies of its first.
    """
    lengths, firsts = data.lengths[members, None], data.bounds[members, None]
    extra = np.maximum(least - lengths, 0)
    columns = np.arange((extra + lengths).max())
    own = (extra <= columns) & (columns < extra + lengths)
    rows = ranges(firsts[:, 0], lengths[:, 0])
    wide = np.where(columns < extra, data.y[firsts], np.nan)
    wide[own] = data.y[rows]
    return wide, rows, own


def _to_wide(values: np.ndarray, where: tuple[np.ndarray, np.ndarray], width: int) -> np.ndarray:
    """Rows of a batch as an array of (time, case, series)."""
    wide = np.full((values.shape[1], where[0].max() + 1, width), np.nan)
    wide[(slice(None), *where)] = values.T
    return wide


def _warmup(step: BaseEstimator) -> int:
    return step.n_warmup_ if hasattr(step, "transform_after") else 0


def _transform(
    name: str, step: BaseEstimator, wide: np.ndarray, first_steps: np.ndarray | int
) -> np.ndarray:
    if hasattr(step, "transform_after"):
        return step.transform_after(wide[: step.n_warmup_], wide[step.n_warmup_ :])
    if isinstance(step, ArcsinScaler):
        steps = np.arange(len(wide)).reshape(-1, *[1] * (wide.ndim - 1))
        return step.transform_at(wide, steps + first_steps)
    return transform_pointwise(name, step, wide)


def _fit_columns(
    steps: Steps, wide: np.ndarray, check: Callable[[int], None] = lambda used: None
) -> tuple[Steps, list, np.ndarray]:
    """Fit each step to the last one's output, less the warm-up, whose length ``check`` gets."""
    fitted, seen, warmup = [], [], 0
    for name, original in steps:
        if hasattr(original, "transform_after") or isinstance(original, ArcsinScaler):
            step = quick_clone(original)
            for setting in ("freq", "series_id"):  # Each column is one series' steps already.
                if getattr(step, setting, None) is not None:
                    step.set_params(**{setting: None})
            result = _transform(name, step.fit(wide), wide, 0)
        else:
            step, result = fit_pointwise(name, original, wide)
        if wide.shape[1] > 1 and not type(step).__module__.startswith("skts."):
            alone = _fit_columns([(name, original)], wide[:, -1:])[-1]
            if not close(alone, result[:, -1:]):
                raise NotColumnwise
        warmup += _warmup(step)
        check(warmup)
        fitted.append((name, step))
        seen.append((np.fmin.reduce(result, axis=None), np.fmax.reduce(result, axis=None)))
        wide = result
    return fitted, seen, wide
