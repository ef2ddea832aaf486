"""The pyramidal method as a forecaster."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

from skts.arrays import after_observed, chunks, forward_fill, groups, latest_known
from skts.base import BaseForecaster, Runner
from skts.forecasters.naive import NaiveForecaster
from skts.forecasters.pyramid.choice import Rule
from skts.forecasters.pyramid.points import Extrapolation, explain
from skts.hints import Freq
from skts.history import Needs, Segment
from skts.storage.former import former_classes
from skts.validation import check_length

_CELLS_AT_ONCE = 20_000  # Keeps the tables in the processor's cache.

__getattr__ = former_classes("State")


class PyramidState(NamedTuple):
    """What is known as of the last observed value."""

    recent: np.ndarray
    """One window of values, with holes filled, and NaN before the series began."""
    fallback: Any
    """The state of the fallback."""
    hole: Segment | None = None
    """The missing rows since then. They are filled only once the hole has ended."""


class PyramidalExtrapolator(BaseForecaster):
    """Extrapolate a very short series from one row of its table of centred differences.

    The method is that of Turbal et al., CEUR-WS 2853, paper 29. Its row k extends level k - 2 of
    the table by a cubic, and sums back up to the series. It needs four points.

    Parameters
    ----------
    criterion : {"auto", "xi", "beta", "beta-cubic"}, default="auto"
        How the row is chosen. ``"auto"`` takes the row that best predicted the last three values
        of a smooth series; else, for one step, the first row within ``tolerance`` that moves by
        at most half the window's largest change; else the fallback. The others are the paper's
        criteria, with no guard: they can miss by orders of magnitude on noisy data.
    row : int, optional
        Use this row (2 or more), whatever the criterion. It needs ``2 * row`` points.
    fallback : forecaster, optional
        Forecasts where ``"auto"`` trusts no row. None repeats the last value.
    tolerance : float, default=0.25
        The largest quadratic distance, in steps, that ``"auto"`` accepts.
    window : int, default=24
        How many of the latest points make the table, from 4 to 200.
    freq : str or offset, optional
        The frequency, if it is not the commonest step; ``"rows"`` makes each row a step.

    Attributes
    ----------
    fallback_ : forecaster
        The fallback, as fitted by ``fit``.

    Examples
    --------
    >>> from skts import PyramidalExtrapolator
    >>> from skts.datasets import load_covid_ukraine
    >>> model = PyramidalExtrapolator().fit(None, load_covid_ukraine()[:21])
    >>> model.forecast(1).tolist(), model.row_, model.reason_
    ([4675.0], 2, 'beta')
    """

    def __init__(
        self,
        criterion: str = "auto",
        row: int | None = None,
        fallback: BaseForecaster | None = None,
        *,
        tolerance: float = 0.25,
        window: int = 24,
        freq: Freq = None,
    ) -> None:
        self.criterion = criterion
        self.row = row
        self.fallback = fallback
        self.tolerance = tolerance
        self.window = window
        self.freq = freq

    @property
    def _needs(self) -> Needs:
        """Only the fallback reads covariates."""
        own = Runner(self.fallback).needs if isinstance(self.fallback, BaseForecaster) else Needs()
        return own._replace(freq=self.freq, series_id=None)

    def _fit(self, data: Segment) -> PyramidState:
        self._rule = rule = Rule(self.criterion, self.row, self.tolerance, self.window)
        if not isinstance(self.fallback, BaseForecaster | None):
            raise ValueError(
                "fallback must be a forecaster, such as NaiveForecaster('drift'); got "
                f"{self.fallback!r}. Wrap a Pipeline in PipelineForecaster."
            )
        check_length(self, data.n_observed, rule.least_points, "lower row" if self.row else "")
        self.fallback_ = NaiveForecaster() if self.fallback is None else clone(self.fallback)
        fallback_state = Runner(self.fallback_).fit_member(data)
        self._n_warmup = max(rule.least_points, Runner(self.fallback_).n_warmup)
        return PyramidState(self._filled(None, data)[-rule.window :].copy(), fallback_state)

    def _advance(self, state: PyramidState | None, data: Segment) -> PyramidState:
        data = _with_pending_hole(state, data)
        n_done = _path_starts(data.y, np.array([len(data)]), self._warmup_rows(state))[0]
        recent = self._filled(state, data[:n_done])[-self._rule.window :].copy()
        fallback_state = None if state is None else state.fallback
        if n_done:
            fallback_state = Runner(self.fallback_).advance(fallback_state, data[:n_done])
        return PyramidState(recent, fallback_state, data[n_done:] if n_done < len(data) else None)

    def _forecast(
        self, state: PyramidState | None, data: Segment, origins: np.ndarray, horizon: int
    ) -> np.ndarray:
        whole = _with_pending_hole(state, data)
        origins = origins + (len(whole) - len(data))
        begins = _path_starts(whole.y, origins, self._warmup_rows(state))
        values = self._filled(state, whole[: begins[-1]])
        last_of_path = begins.searchsorted(begins, "right") - 1
        lengths = origins[last_of_path] - begins + horizon
        result = np.empty((len(origins), horizon))
        for group in groups(lengths):
            starts, path = np.unique(begins[group], return_inverse=True)
            fallback = self._fallback_forecasts(state, whole, starts, int(lengths[group[0]]))
            steps = (origins - begins)[group, None] + np.arange(horizon)
            result[group] = self._paths(values, starts, fallback)[path[:, None], steps]
        return result

    def _warmup_rows(self, state: PyramidState | None) -> int:
        """The rows at the start of a segment that have too little history to be forecast."""
        return self._n_warmup if state is None else 0

    def _fallback_forecasts(
        self, state: PyramidState | None, data: Segment, origins: np.ndarray, horizon: int
    ) -> np.ndarray:
        fallback_state = None if state is None else state.fallback
        data = data[: origins[-1] + horizon]
        return Runner(self.fallback_).forecast(fallback_state, data, origins, horizon)

    @np.errstate(all="ignore")
    def _paths(self, values: np.ndarray, starts: np.ndarray, fallback: np.ndarray) -> np.ndarray:
        """Forecasts from rows of the segment, given ``_filled`` values and the fallback's."""
        window, paths = np.arange(self._rule.window)[:, None], np.empty(fallback.shape)
        for some in chunks(len(starts), max(len(window), fallback.shape[1]), _CELLS_AT_ONCE):
            paths[some] = self._rule.forecast(values[window + starts[some]], fallback[some].T)[0].T
        return paths

    def _filled(self, state: PyramidState | None, data: Segment) -> np.ndarray:
        """The window before ``data``, then its values with each hole replaced by its forecast."""
        window = self._rule.window
        values = np.append(np.full(window, np.nan) if state is None else state.recent, data.y)
        missing = np.isnan(data.y)
        if not missing.any():
            return values
        own = values[window:]
        own[:] = forward_fill(data.y)
        rows = np.flatnonzero(missing)
        if len(rows := rows[rows >= (Runner(self.fallback_).n_warmup if state is None else 0)]):
            own[rows] = self._fallback_forecasts(state, data, rows, 1)[:, 0]
        missing[: self._warmup_rows(state)] = False
        starts, stops = (
            np.flatnonzero(np.diff(missing, prepend=False, append=False)).reshape(-1, 2).T
        )
        # A hole can be forecast only when the earlier holes in its window are filled. So they are
        # filled in rounds, and holes of one length in one round are forecast together.
        is_independent = starts - np.append(-window, stops[:-1]) >= window
        rounds = np.arange(len(starts)) - latest_known(is_independent)
        for group in groups(rounds * len(values) + (stops - starts)):
            holes = starts[group, None] + np.arange(stops[group[0]] - starts[group[0]])
            own[holes] = self._paths(values, starts[group], own[holes])
        return values

    # The explanation is computed on request, so it is current after update and does not slow fit.

    @property
    def row_(self) -> int | None:
        """The paper's row k that gives the next forecast; None if the fallback gives it."""
        return self._explanation().row

    @property
    def reason_(self) -> str:
        """What chose that row: "smooth", "beta", "xi", "beta-cubic" or "row"; or "fallback"."""
        return self._explanation().reason

    @property
    def used_fallback_(self) -> bool:
        """Whether the fallback gives the next forecast."""
        return self._explanation().used_fallback

    @property
    def table_(self) -> pd.DataFrame:
        """The difference table, by level and time, up to the last observed value."""
        return self._explanation().table

    @property
    def candidates_(self) -> pd.DataFrame:
        """For each row of ``table_``: its one-step forecast, its distances and its recent miss."""
        return self._explanation().candidates

    @np.errstate(all="ignore")
    def _explanation(self) -> Extrapolation:
        record = self._fitted_record()
        clock, first, stop = record.history.clock, record.first[0], record.observed_end[0]
        state = record.state or self._advance(None, record.data().segment(0))
        values = state.recent[first - stop :]
        result = explain(self._rule, values, clock.grid.span(stop - len(values), stop))
        ahead = clock.end - stop + 1
        if ahead > 1 and self._rule.forecast(values[:, None], np.zeros((ahead, 1)))[1][0] < ahead:
            return replace(result, row=None, reason="fallback")
        return result


def _path_starts(y: np.ndarray, origins: np.ndarray, warmup: int) -> np.ndarray:
    """Move each origin inside a hole back to the hole's start, but not into the warm-up.

    Its forecast then continues the one made there. A new forecast from the filled values would take
    them for a smooth series, and extrapolate them without limit.
    """
    return np.maximum(after_observed(y, origins), np.minimum(warmup, origins))


def _with_pending_hole(state: PyramidState | None, data: Segment) -> Segment:
    """``data``, preceded by the missing rows that ``state`` has not yet filled."""
    if state is None or (hole := state.hole) is None:
        return data
    return Segment(np.append(hole.y, data.y), np.vstack([hole.X, data.X]), hole.start, data.layout)
