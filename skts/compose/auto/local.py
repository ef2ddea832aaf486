"""A statistical member for one series of a panel, or for a series with categories."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from skts.base import Runner
from skts.base.wrapper import Wrapper, fit_member
from skts.distributions import Abstention, Distribution
from skts.hints import Freq
from skts.history import Needs, Segment
from skts.validation import TooShortError

_ROWS_PER_COLUMN = 8


class Local(Wrapper):
    """Gives ``estimator`` the covariates that change in its series, with categories as 0 and 1.

    With fewer than ``least`` values it abstains, and leaves the series to the other members.
    """

    def __init__(self, estimator: BaseEstimator, least: int = 0, *, freq: Freq = None) -> None:
        self.estimator = estimator
        self.least = least
        self.freq = freq

    @property
    def _needs(self) -> Needs:
        return super()._needs._replace(categories=True, text=True)

    def _fit(self, data: Segment) -> Any:
        self.estimator_: Any = None
        if data.n_observed < self.least:
            return None
        self._columns = _changing_columns(data)
        try:
            self.estimator_, state = fit_member(self.estimator, self._numbers(data))
        except TooShortError:
            if not self.least:
                raise
            return None
        self._n_warmup = Runner(self.estimator_).n_warmup
        return state

    def _numbers(self, data: Segment) -> Segment:
        if not data.X.shape[1]:
            return data
        X, names = np.empty((len(data), len(self._columns))), []
        for column, (position, code) in zip(X.T, self._columns):
            name = data.layout.names[position]
            column[:] = data.X[:, position] if code is None else data.X[:, position] == code
            names.append(name if code is None else f"{name}_{data.layout.categories[name][code]}")
        layout = replace(data.layout, names=names, categories={})
        return Runner(self.estimator).own_columns(replace(data, X=X, layout=layout))

    def _advance(self, state: Any, data: Segment) -> Any:
        return self.estimator_ and Runner(self.estimator_).advance(state, self._numbers(data))

    def _forecast(self, state: Any, data: Segment, origins: np.ndarray, horizon: int) -> np.ndarray:
        if self.estimator_ is None:
            return Abstention(len(origins), horizon).mean
        return Runner(self.estimator_).forecast(state, self._numbers(data), origins, horizon)

    def _distribution(
        self, state: Any, data: Segment, origins: np.ndarray, horizon: int
    ) -> Distribution:
        if self.estimator_ is None:
            return Abstention(len(origins), horizon)
        return Runner(self.estimator_).distribution(state, self._numbers(data), origins, horizon)


def _changing_columns(data: Segment) -> list[tuple[int, int | None]]:
    """The position of each number; and of each category, with a level other than its commonest."""
    numbers: list[tuple[int, int | None]] = []
    levels = []
    for position in np.flatnonzero(np.ptp(data.X, axis=0)).tolist():
        if data.layout.names[position] not in data.layout.categories:
            numbers.append((position, None))
            continue
        codes, counts = np.unique(data.X[:, position].astype(int), return_counts=True)
        found = sorted(zip(counts.tolist(), codes.tolist()))[:-1]
        levels += [(-count, position, code) for count, code in found if code >= 0]
    room = max(data.n_observed // _ROWS_PER_COLUMN - len(numbers), 1)
    return numbers + [(position, code) for _, position, code in sorted(levels)[:room]]
