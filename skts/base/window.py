"""Forecasters that keep no summary of the past, and read its last steps instead."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from skts.base.forecaster import BaseForecaster
from skts.distributions import Distribution
from skts.history import Data, Panel, owners
from skts.history.states import boxed


def with_earlier(tails: np.ndarray | None, data: Data) -> tuple[Panel, np.ndarray]:
    """``data`` with each series' ``tails`` put before it, and how far that moves its rows."""
    panel = Panel.of(data)
    if tails is None:
        return panel, np.zeros(len(panel.series), np.intp)
    earlier = np.fromiter(map(len, tails), np.intp, len(tails))
    shifts = earlier.cumsum()
    rows = np.concatenate([part for pair in zip(tails, _tables(panel)) for part in pair])
    y, X = np.ascontiguousarray(rows[:, 0]), rows[:, 1:].copy()
    bounds, starts = panel.bounds + np.append(0, shifts), panel.starts - earlier
    return replace(panel, y=y, X=X, bounds=bounds, starts=starts, weight=None), shifts


def last_rows(tails: np.ndarray | None, data: Data, size: int) -> np.ndarray:
    """The *tails*: for each series, up to ``size`` last rows of its values and covariates."""
    parts = [table[-size:] for table in _tables(Panel.of(data))]
    if tails is None:
        return boxed([part.copy() for part in parts])  # A view would keep all the rows.
    return boxed([np.concatenate(pair)[-size:] for pair in zip(tails, parts, strict=True)])


def _tables(panel: Panel) -> list[np.ndarray]:
    rows = np.column_stack([panel.y, panel.X])
    return [rows[start:stop] for start, stop in pairwise(panel.bounds.tolist())]


class WindowForecaster(BaseForecaster):
    """A model whose forecast reads only the last ``_n_context`` steps before its origin.

    Its methods always get a Panel, which holds those steps, or as many as the series has.
    """

    _n_context: int

    def _learn(self, data: Panel) -> None:
        """Estimate the parameters, and set ``_n_context``."""
        raise NotImplementedError

    def _forecast_window(self, data: Panel, origins: np.ndarray, horizon: int) -> np.ndarray:
        """As ``_forecast``."""
        return self._window_distribution(data, origins, horizon).mean

    def _window_distribution(self, data: Panel, origins: np.ndarray, horizon: int) -> Distribution:
        """As ``_distribution``."""
        raise NotImplementedError

    def _fit(self, data: Data) -> np.ndarray:
        self._learn(Panel.of(data))
        return self._advance(None, data)

    def _advance(self, state: np.ndarray | None, data: Data) -> np.ndarray:
        return last_rows(state, data, self._n_context)

    def _forecast(
        self, state: np.ndarray | None, data: Data, origins: np.ndarray, horizon: int
    ) -> np.ndarray:
        panel, shifts = with_earlier(state, data)
        return self._forecast_window(panel, origins + shifts[owners(data, origins)], horizon)

    def _distribution(
        self, state: np.ndarray | None, data: Data, origins: np.ndarray, horizon: int
    ) -> Distribution:
        panel, shifts = with_earlier(state, data)
        return self._window_distribution(panel, origins + shifts[owners(data, origins)], horizon)

    def _with_series(self, data: Panel) -> "WindowForecaster":
        return self
