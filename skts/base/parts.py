"""Tools for a model's ``_parts``: joining parts, finding seasons, and covariates' usual values."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.ndimage import uniform_filter1d

from skts.arrays import ranges
from skts.base.adjustment import Parts, added, total
from skts.distributions.combined import Weight, shares_of
from skts.history import Data, Panel, owners


def averaged(weights: Sequence[Weight], members: Sequence[Parts]) -> Parts:
    """The parts of a weighted mean of forecasts. A member abstains by forecasting NaN."""
    shares = shares_of(weights, np.array([total(parts) for parts in members]))
    return added(
        *(
            {name: np.where(share == 0, 0, share * part) for name, part in parts.items()}
            for share, parts in zip(shares, members)
        )
    )


def in_turn(each: Sequence[Parts]) -> Parts:
    """The origins of each forecast after those of the one before. An absent part is 0."""
    names = dict.fromkeys(name for parts in each for name in parts)
    return {
        name: np.concatenate([x[name] if name in x else 0 * x["level"] for x in each])
        for name in names
    }


def with_seasons(
    split: Callable[[Data, np.ndarray, int], Parts],
    periods: Sequence[int],
    data: Data,
    origins: np.ndarray,
    horizon: int,
) -> Parts:
    """The parts from ``split``, for a model whose level holds seasons of these increasing periods.

    The level becomes its own moving average, as in a classical decomposition. That takes a whole
    cycle and one more step, and half a cycle after the last step, so the forecast is continued
    with its last covariates.
    """
    if not (periods := [period for period in periods if period > 1]):
        return split(data, origins, horizon)
    longest = periods[-1]
    extra = max(longest + 1 - horizon, longest // 2)
    data, origins = _continued(data, extra), origins + extra * owners(data, origins)
    parts = split(data, origins, horizon + extra)
    path = parts["level"]
    before = path[:, :longest] - (path[:, [longest]] - path[:, :1])
    longer = np.hstack([before, path])
    for period in periods:
        means = uniform_filter1d(longer, period)
        if period % 2 == 0:  # No window of an even length is centred on a step.
            means = (means + np.roll(means, -1, axis=1)) / 2
        level = means[:, longest:]
        parts |= {"level": level, f"season_{period}": parts["level"] - level}
    return {name: part[:, :horizon] for name, part in parts.items()}


def _continued(data: Data, extra: int) -> Data:
    """Each series with ``extra`` copies of its last row."""
    lengths = data.lengths + extra
    rows = np.minimum(ranges(data.bounds[:-1], lengths), (data.bounds[1:] - 1).repeat(lengths))
    longer = replace(data, y=data.y[rows], X=data.X[rows], weight=None)
    if isinstance(longer, Panel):
        longer.bounds = np.append(0, lengths.cumsum())
    return longer


def usual_values(data: Data) -> np.ndarray:
    """By series and covariate: the mean, or the commonest value of a flag or a category."""
    firsts, usual = data.bounds[:-1], np.empty((len(data.series), data.X.shape[1]))
    for x, name, own in zip(map(np.ascontiguousarray, data.X.T), data.layout.names, usual.T):
        low, high = np.fmin.reduceat(x, firsts), np.fmax.reduceat(x, firsts)
        if np.isnan(mean := np.add.reduceat(x, firsts) / data.lengths).any():
            counts = np.add.reduceat(~np.isnan(x), firsts, dtype=float)
            mean = np.add.reduceat(np.nan_to_num(x), firsts) / counts
        between = (low.repeat(data.lengths) < x) & (x < high.repeat(data.lengths))
        commoner = np.where(high - mean < mean - low, high, low)
        own[:] = np.where(np.logical_or.reduceat(between, firsts), mean, commoner)
        if name in data.layout.categories:
            rows = pd.DataFrame({"series": np.arange(len(own)).repeat(data.lengths), "code": x})
            modes = rows.value_counts().reset_index().drop_duplicates("series")
            own[modes["series"]] = modes["code"]
    return usual
