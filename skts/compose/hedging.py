"""Give more weight, for a while, to the members that have lately done far better than the rest.

After a launch, a wave or a collapse, a model has learnt mostly from a past that is over. Errors on
training rows say little about small differences, but they do show that.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from skts.arrays import ranges
from skts.base import BaseForecaster, Runner
from skts.distributions.combined import Weight
from skts.evaluation.calibration import with_times
from skts.history import Data, Panel, owners

Members = dict[str, BaseForecaster]
_AGES = np.arange(13) / 3
"""Those of the origins, in memories. The first is the end of the data."""
_LEAST_MEMORY = 3


def tilts(log_errors: np.ndarray, axis: int) -> np.ndarray:
    """What errors that are too few to show small differences add to the members' log odds.

    Errors a fifth above the best member's cost 4% of the odds, and errors twice as large 86%. No
    odds vanish, in case the other members abstain.
    """
    return np.maximum(-6 * (log_errors - log_errors.min(axis, keepdims=True)) ** 3, -30)


class Hedge(NamedTuple):
    """How recent errors tilt the weights of a combination. The tilt fades as new values come."""

    tilts: np.ndarray
    """What is added to the log odds, by (series' number, member)."""
    ends: np.ndarray
    """Where the training data of each series ended. The last place is for new series."""
    memory: float

    @classmethod
    def of(
        cls, members: Members, names: list[str], data: Data, season: int, horizon: int
    ) -> "Hedge":
        """Compare those of the ``members`` that have these ``names``."""
        # The last value wins during any night or winter, so look back over more than a season.
        memory, size = max(season / 2, _LEAST_MEMORY), data.series[-1] + 2
        hedge = cls(np.zeros((size, len(members))), np.zeros(size), memory)
        hedge.ends[data.series] = data.starts + data.lengths
        runners = [Runner(members[name]) for name in names]
        earliest = np.max([runner.warmups(data.series) for runner in runners], axis=0)
        starts = data.lengths[:, None] - np.rint(_AGES * memory).astype(np.intp)
        longer, usable = _extended(data, horizon), starts >= earliest[:, None]
        rows = longer.bounds[:-1, None] + np.maximum(
            starts, np.minimum(earliest, data.lengths)[:, None]
        )
        origins, position = np.unique(rows, return_inverse=True)
        forecasts = np.array(
            [runner.forecast(None, longer, origins, horizon) for runner in runners]
        )
        position = position.reshape(rows.shape)
        errors = _errors(forecasts[:, position], longer, rows)
        weights = np.exp(-_AGES[1:]) * (usable[:, 1:] & ~np.isnan(errors).any(axis=0))
        # A shock that no member foresaw cancels in the logarithms.
        rounding = 1e-9 * np.nan_to_num(np.abs(forecasts).max(axis=(0, 2)))[position] + 1e-300
        logs = np.log(np.nan_to_num(errors + errors.mean(axis=0) / 20) + rounding[:, 1:])
        scores = (logs * weights).sum(axis=2) / np.maximum(
            weights.sum(axis=1), np.exp(-_AGES[1:]).sum()
        )
        columns = [list(members).index(name) for name in names]
        hedge.tilts[data.series[:, None], columns] = tilts(scores, axis=0).T
        return hedge

    def mean_weights(self, weights: np.ndarray) -> np.ndarray:
        """These weights as tilted at the end of the training data, on average over the series."""
        tilted = weights * np.exp(self.tilts[self.ends > 0])
        return (tilted / tilted.sum(axis=1, keepdims=True)).mean(axis=0)

    def tilted(self, weights: list[Weight], data: Data, origins: np.ndarray) -> list[Weight]:
        """These weights of the members, tilted at each origin."""
        own = owners(data, origins)
        series = np.minimum(data.series[own], len(self.ends) - 1)
        seen = np.append(0, np.flatnonzero(~np.isnan(data.y)) + 1)  # A hole is no new value.
        origins = np.maximum(seen[seen.searchsorted(origins, "right") - 1], data.bounds[own])
        age = np.abs(origins + (data.starts - data.bounds[:-1])[own] - self.ends[series])
        faded = self.tilts[series].T * np.exp(-age / (_AGES[-1] * self.memory))
        return [weight * np.exp(tilt)[:, None] for weight, tilt in zip(weights, faded)]


def _extended(data: Data, horizon: int) -> Data:
    """``data`` with ``horizon`` more steps of each series, which keep its last covariates."""
    panel, lengths = Panel.of(data), data.lengths + horizon
    rows, last = ranges(panel.bounds[:-1], lengths), (panel.bounds[1:] - 1).repeat(lengths)
    source, layout = np.minimum(rows, last), with_times(data.layout, (data.starts + lengths).max())
    y, bounds = np.where(rows > last, np.nan, data.y[source]), np.append(0, lengths.cumsum())
    panel = replace(panel, y=y, X=data.X[source], bounds=bounds, layout=layout, weight=None)
    return panel if isinstance(data, Panel) else panel.segment(0)


def _errors(forecasts: np.ndarray, data: Data, origins: np.ndarray) -> np.ndarray:
    """The mean error from each origin but the first, by (member, series, origin).

    A member's last forecast stands in for the values to come, so that changing its mind counts as
    an error too. Near steps count most.
    """
    steps = np.arange(forecasts.shape[-1])
    rows = origins[:, 1:, None] + steps
    beyond = rows - origins[:, :1, None]
    latest = np.take_along_axis(forecasts[:, :, :1], beyond.clip(0)[None], axis=3)
    errors = np.abs(forecasts[:, :, 1:] - np.where(beyond < 0, data.y[rows], latest))
    # An origin that only holes or closed days have followed has tested nothing.
    is_tested = ((beyond < 0) & (errors > 0)).any(axis=(0, 3))[..., None]
    weights = (~np.isnan(errors) & is_tested) / (steps + 1)
    total = weights.sum(axis=3)
    return (np.nan_to_num(errors) * weights).sum(axis=3) / np.where(total > 0, total, np.nan)
