"""The distribution of the forecasts: the filter's variance, in the shape of its own past errors.

A *shape* holds the quantiles of standardised errors at the normal scores ``SCORES``. Each series
has one for the next step, one for a little later, and one for far ahead.
"""

from typing import NamedTuple

import numpy as np
from scipy.signal import fftconvolve
from scipy.special import ndtr, ndtri, stdtrit

from skts.distributions import Distribution
from skts.forecasters.structural import kalman

SCORES = np.linspace(-3.2, 3.2, 11)
_LEVELS = ndtr(SCORES)
_MEDIAN = [len(SCORES) // 2]
_NOISE_SHARES = np.array([[0.8], [0.5]])
"""About how much of the later errors is the noise that the next step has too."""
_PRIOR_SHAPE = stdtrit(7, _LEVELS) * 0.9
"""Student's t, with the 80% interval of a standard normal."""


def reaches(pace: float) -> np.ndarray:
    """The last step ahead that each shape is learned from."""
    return np.ceil([1, 1 + 8 * pace, 2 + 64 * pace]).astype(int)


def learn_shapes(errors: list[np.ndarray], counts: list[np.ndarray], pace: float) -> np.ndarray:
    """Shapes (series, reach, score), from each reach's errors and how many are independent.

    Each is shrunk towards the one before it, most of all in the tails.
    """
    shapes = [np.tile(_PRIOR_SHAPE, (len(errors[0]), 1))]
    for some, count in zip(errors, counts):
        ordered = np.sort(np.pad(some, ((0, 0), (0, 1)), constant_values=np.nan), axis=1)
        n = np.count_nonzero(ordered == ordered, axis=1)[:, None]
        seen = np.nan_to_num(np.take_along_axis(ordered, (_LEVELS * n).astype(int), axis=1))
        count = np.minimum(count[:, None], n)
        inner = np.abs(SCORES) < 1.5
        widths = [
            np.abs(shape[:, inner]).sum(axis=1, keepdims=True) for shape in (seen, shapes[-1])
        ]
        stretch = ((widths[0] + 0.1) / (widths[1] + 0.1)).clip(0.4, 2.5) ** (count / (count + 10))
        in_tail = count * np.minimum(_LEVELS, 1 - _LEVELS)
        trust = in_tail / (in_tail + 20 * np.sqrt(np.minimum(_LEVELS, 1 - _LEVELS)))
        # The fewer errors there are in a tail, the less a few spikes may stretch it.
        most = np.where(inner, np.inf, np.abs(shapes[-1]) * stretch * (1 + in_tail / 5))
        seen = seen.clip(-most, most)
        # On a scale like the logarithm, so that one huge error moves a shape only a little.
        blend = trust * np.arcsinh(seen) + (1 - trust) * np.arcsinh(stretch * shapes[-1])
        shapes.append(np.sort(np.sinh(blend), axis=1))
    result = np.stack(shapes[1:], axis=1)
    # Over weeks, a median error is mostly a trend that does not last. Within a day it is a skew.
    medians = result[..., _MEDIAN]
    result[:, 1:] -= (medians[:, 1:] - medians[:, :1] * _NOISE_SHARES) / max(pace, 1) ** 2
    return result


class Outlook(NamedTuple):
    """The forecasts on one scale. The first axis is the origin."""

    centre: np.ndarray
    deviation: np.ndarray
    lift: np.ndarray
    shapes: np.ndarray
    systems: np.ndarray
    weight: np.ndarray
    unit: np.ndarray
    offset: np.ndarray | None
    """What was added before the logarithm, if one was taken."""

    def restored(self, rows: slice | np.ndarray, values: np.ndarray) -> np.ndarray:
        """Values (origin, any, step) in the units of ``y``, times this scale's weight."""
        if self.offset is not None:
            values = np.exp(np.minimum(values, 200)) - self.offset[rows, None, None]
        return values * (self.weight * self.unit)[rows, None, None]


class Blend(Distribution):
    """The weighted mean of the scales' quantiles, within limits of shape (origin, step)."""

    def __init__(
        self,
        outlooks: list[Outlook],
        low: np.ndarray,
        high: np.ndarray,
        pace: float,
        zeros: np.ndarray,
    ) -> None:
        """``zeros`` is the usual share of them in a series of counts, and otherwise NaN."""
        self.outlooks, self.low, self.high, self.pace = outlooks, low, high, pace
        means = [o.restored(slice(None), (o.centre + o.lift[:, None])[:, None]) for o in outlooks]
        self.mean = np.sum(means, axis=0)[:, 0].clip(low, high)
        # Counts are 0 more often as their mean falls, but no more often than geometric ones are.
        usual = zeros[:, None] ** np.abs(self.mean / outlooks[0].unit[:, None])
        self.zero_score = ndtri(np.minimum(usual, 1 / (1 + np.abs(self.mean))))
        self.counts = ~np.isnan(zeros)

    def _limited(
        self, rows: slice | np.ndarray, scores: np.ndarray, values: np.ndarray
    ) -> np.ndarray:
        if (counts := self.counts[rows, None, None]).any():
            values = np.where(
                counts, values.round() * (scores > self.zero_score[rows, None]), values
            )
        return values.clip(self.low[rows, None], self.high[rows, None])

    def _nearness(self) -> np.ndarray:
        """The weight of each shape at each step."""
        ends = reaches(self.pace)
        middles, steps = np.log((ends + 1) / 2), np.log(1 + np.arange(self.mean.shape[1]))
        return np.array([np.interp(steps, middles, row) for row in np.eye(len(ends))])

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        below, part = _between(ndtri(levels))
        total, nearness = np.zeros(1), self._nearness()
        for each in self.outlooks:
            shapes = each.shapes[..., below] * (1 - part) + each.shapes[..., below + 1] * part
            errors = shapes.swapaxes(1, 2) @ nearness * each.deviation[:, None]
            total = total + each.restored(slice(None), each.centre[:, None] + errors)
        return self._limited(slice(None), ndtri(levels)[:, None], total)

    def paths(self, rows: np.ndarray, shocks: np.ndarray) -> np.ndarray:
        """The steps move together as those of the linear model do."""
        horizon, total = shocks.shape[-1], np.zeros(1)
        response = np.sum(
            [o.weight[rows, None] * _response(o.systems[rows], horizon) for o in self.outlooks], 0
        )
        scores = fftconvolve(response[:, None], shocks[None], axes=2)[..., :horizon]
        scores /= np.sqrt(np.cumsum(response**2, axis=1))[:, None]
        below, part = _between(scores)
        for each in self.outlooks:
            shapes = each.shapes[rows].swapaxes(1, 2) @ self._nearness()
            low, high = (np.take_along_axis(shapes, below + side, axis=1) for side in (0, 1))
            errors = (low + part * (high - low)) * each.deviation[rows, None]
            total = total + each.restored(rows, each.centre[rows, None] + errors)
        return self._limited(rows, scores, total)


def _between(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The known score below each of these, and the share of the way to the next."""
    below = SCORES[1:-1].searchsorted(scores)
    return below, (scores - SCORES[below]) / (SCORES[1] - SCORES[0])


def _response(systems: np.ndarray, horizon: int) -> np.ndarray:
    """How much of an error the filter carries to each later step, once it has settled."""
    system = kalman.System(*systems.T)
    covariance = kalman.first_covariance(system)
    for _ in range(50):
        shared, variance = kalman.observe(covariance, system, 1.0)
        covariance = kalman.add_outer(covariance, shared, -1 / variance)
        covariance = kalman.next_covariance(covariance, system, 0.0)
    response = np.ones((len(systems), horizon))
    for step in range(1, horizon):
        shared = kalman.next_vector(shared, system)
        response[:, step] = (shared[0] + shared[2] + shared[3]) / variance
    return response
