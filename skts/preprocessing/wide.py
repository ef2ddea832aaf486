"""Targets side by side, for the models that forecast them together.

The core holds each target as a series of its own. A *wide* Panel has one series for all the targets
that share their other keys. Its ``y`` has a column for each *channel*: the targets, and then the
past covariates.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from skts.arrays import extent, forward_fill, latest_known, span
from skts.clock.keys import TARGET
from skts.history import Panel, owners, steps_of
from skts.history.segment import LONE
from skts.preprocessing.panels import fill_each

HOLE_STEPS = 24
"""Holes in so many steps before an origin are filled by the model. Older ones repeat a value."""
_CARRIED_STEPS = 8
"""In training, a hole of up to so many steps may repeat the value before it."""


def targets_of(data: Panel) -> list:
    """The names of the targets, which for a single one may be None."""
    if TARGET not in data.ids.names:
        return [data.layout.target]
    return list(dict.fromkeys(_target_of_each(data)))


def _target_of_each(data: Panel) -> list:
    return data.ids.get_level_values(TARGET).to_numpy(object)[data.series].tolist()


def _places(data: Panel, targets: list) -> tuple[np.ndarray, np.ndarray, pd.Index]:
    """The wide series and the channel of each series of ``data``; and the wide series' ids."""
    if TARGET not in data.ids.names:
        return data.series, 0 * data.series, data.ids
    names, places = _target_of_each(data), {name: at for at, name in enumerate(targets)}
    if (channel := np.array([places.get(name, -1) for name in names])).min() < 0:
        raise ValueError(f"fit saw no value of the target {names[channel.argmin()]!r}. Fit again.")
    if data.ids.nlevels == 1:
        return 0 * channel, channel, LONE
    keys = data.ids.droplevel(TARGET)
    return pd.factorize(keys)[0][data.series], channel, keys.unique()


def widen(data: Panel, targets: list) -> Panel:
    """The wide Panel, whose ``X`` holds the covariates that are known in advance."""
    number, channel, ids = _places(data, targets)
    edges = np.append(data.starts, data.starts + data.lengths - 1)
    begin, stop = extent(np.tile(number, 2), edges, len(ids))
    series, layout = np.unique(number), data.layout
    bounds = np.append(0, (stop - begin)[series].cumsum())
    firsts = bounds[series.searchsorted(number)] + data.starts - begin[number]
    y = np.full((len(targets), bounds[-1]), np.nan)
    y.ravel()[span(channel * bounds[-1] + firsts, data.lengths)] = data.y
    X = np.full((bounds[-1], data.X.shape[1]), np.nan)
    weight = None if data.weight is None else np.zeros(len(X))
    if X.size:
        X[span(firsts, data.lengths)] = data.X
    if weight is not None:
        weight[span(firsts, data.lengths)] = data.weight
    past = np.array([name in layout.past for name in layout.names], bool)
    layout = layout.keeping([name for name in layout.names if name not in layout.past])
    values = np.hstack([y.T, X[:, past]]) if past.any() else y.T
    known = forward_fill(X[:, ~past])
    return Panel(values, known, bounds, begin[series], series, ids, layout, weight)


def shared_rows(y: np.ndarray, bounds: np.ndarray, memory: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows that each channel's equation learns from, and the channels that it reads.

    Equations that feed each other must learn from the same rows, or their large coefficients no
    longer cancel and the recursion explodes. So they leave out the rows where any of them is
    absent: before its start, or in a long hole. A channel that would cost them over half of their
    rows is not read. The results have the shapes (row, channel) and (reader, channel).
    """
    rows, reads = ~np.isnan(y), np.ones((y.shape[1], y.shape[1]), bool)
    if rows.all():
        return rows, reads
    at, first = np.arange(len(y))[:, None], bounds[:-1].repeat(np.diff(bounds))[:, None]
    before, after = latest_known(rows), len(y) - 1 - latest_known(rows[::-1])[::-1]
    present = (before >= first) & (after - before - 1 <= _CARRIED_STEPS)
    has_lags = at - np.maximum(latest_known(~present), first - 1) > memory
    order, left = np.argsort(-present.sum(axis=0), kind="stable"), np.ones(len(reads), bool)
    for fullest in (own for own in order if left[own]):
        common, read = present[:, fullest] & (at - first >= memory)[:, 0], np.zeros_like(left)
        least, read[fullest] = common.sum() / 2, True
        for other in order[order != fullest]:
            if (both := common & has_lags[:, other]).sum() >= least:
                common, read[other] = both, True
        rows[:, left & read] &= common[:, None]
        reads[left & read] = read
        left &= ~read
    return rows, reads


class WideOrigins(NamedTuple):
    """The origins of a request, on the wide Panel."""

    wide: Panel
    filled: np.ndarray
    """Its values, with the latest earlier one in each hole."""
    rows: np.ndarray
    """Its distinct rows that are origins."""
    position: np.ndarray
    channel: np.ndarray
    """For each origin of the request, its position in ``rows``, and its channel."""

    @classmethod
    def of(cls, data: Panel, origins: np.ndarray, targets: list) -> "WideOrigins":
        """``data`` must hold the steps before the ``origins`` too."""
        wide, own = widen(data, targets), owners(data, origins)
        number, channel, _ = _places(data, targets)
        rows = wide.rows_at(number[own], steps_of(data)[origins])
        filled = fill_each(wide.y, wide.bounds, leading=True)
        return cls(wide, filled, *np.unique(rows, return_inverse=True), channel[own])

    def windows(
        self, some: slice | np.ndarray, memory: int, horizon: int, is_scenario: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Values of shape (origin, step, channel), NaN where to be forecast; and their rows.

        The first ``memory`` steps are whole. Only a scenario reads values from the origin on.
        """
        origins, wide = self.rows[some], self.wide
        own, ahead = owners(wide, origins)[:, None], np.arange(-memory - HOLE_STEPS, horizon)
        rows = (origins[:, None] + ahead).clip(wide.bounds[own], wide.bounds[own + 1] - 1)
        is_early = (ahead < -HOLE_STEPS) | (rows == wide.bounds[own])
        values = np.where(is_early[..., None], self.filled[rows], wide.y[rows])
        if not is_scenario:
            values[:, -horizon:] = np.nan
        return values, rows
