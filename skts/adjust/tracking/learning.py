"""What a model's one-step errors say about its level, its spread and its tails.

For each of the three there are a few hypotheses, the first of which is that the model is right.
Bayes' rule weighs them by how well each predicted the errors so far. At every step a little of
the weight returns to the prior, since the right hypothesis may change. The others count only once
they have most of the weight, so a model that is right is left exactly as it is.

    level    a bias that is smoothed exponentially, in the ways of ``_BIASES``
    spread   a factor on the model's interval, smoothed at the rates of ``_RATES``
    tails    beyond the 80% interval, a change of the weight in ``tail_reach``

Last, each value outside the 80% interval widens it a little and each one inside narrows it, which
holds its coverage at 80% in the long run whatever the shape of the errors.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from skts.adjust.tracking.persistence import LAGS, N_SUMS, learn_persistence
from skts.adjust.tracking.response import KNOTS
from skts.compiled.compilation import compiled, helper

LEVELS = np.array([0.01, 0.1, 0.5, 0.9, 0.99])
"""The model's quantiles that are read."""
EDGE, FAR = ndtri(LEVELS[3:]).tolist()
DAMPING, PASSING = 0.9, 0.7
"""What is left after a step of a slope, and of a bias that passes."""

_BIASES = np.array(
    [  # The share of an error that goes to: an offset, a factor, the swing, a slope, what passes.
        [0.00, 0.00, 0.00, 0.00, 0.0],
        [0.03, 0.00, 0.00, 0.00, 0.0],
        [0.15, 0.00, 0.00, 0.00, 0.0],
        [0.00, 0.03, 0.00, 0.00, 0.0],
        [0.00, 0.15, 0.00, 0.00, 0.0],
        [0.06, 0.00, 0.06, 0.00, 0.0],
        [0.30, 0.00, 0.00, 0.06, 0.0],
        [0.00, 0.00, 0.00, 0.00, 0.5],
        [0.03, 0.00, 0.00, 0.00, 0.5],
    ]
)
_RATES = np.array([0.0, 0.015, 0.06, 0.2])
_TAILS = np.array([0.0, -1.2, -0.6, -0.3, 0.4, 0.9, 1.4, 2.0])
"""What is added to the weight of the model's own tails."""
_PRIOR = 0.9
"""That the model is right."""
_SWITCHING, _TAIL_SWITCHING = 0.01, 0.001
_CLIP = 4.0
"""An error counts as so many deviations at most, so that one outlier changes little."""
_PATIENCE = 3
"""Only one of so many like surprises in a row counts: an incident may end, or the model follow."""
_GROSS = 1e-5
"""The likelihood of an error that no hypothesis explains."""
_STEERING, _SLACK = 0.02, 0.1
"""The step of the spread's logarithm for each value, and how far it goes without effect."""
_USUAL_RATE, _FAR_RATE = 0.05, 0.03
_SWINGS = 3.0
"""How many deviations of the recent forecasts make up their range."""
_ROUNDING = 1e-6
_TIED = 0.02
"""Quantiles that are within this share of the 80% interval of each other count as equal."""


class Correction(NamedTuple):
    """What to do to the forecasts from an origin. All are 0 if the model is right."""

    offset: np.ndarray
    factor: np.ndarray
    slope: np.ndarray
    passing: np.ndarray
    """The next forecast ``f`` is too low by ``offset + factor * f + slope + passing``."""
    stretch: np.ndarray
    """The logarithm of the factor on its intervals."""
    tail: np.ndarray
    tail_trust: np.ndarray
    noise: np.ndarray
    """The deviation to use if the model knows of no noise."""
    wander: np.ndarray
    """The deviation of each step of the bias."""
    far_stretch: np.ndarray
    """The stretch for errors that add up over the horizon, by their mean square over longer."""
    least: np.ndarray
    most: np.ndarray
    """The range of the recent forecasts. The ``factor`` was not tested beyond it."""
    opens: np.ndarray
    """1 if the last forecast was 0 and wrong. Otherwise a forecast of 0 is a closed day."""


class Beliefs(NamedTuple):
    """The state. Each array has a row for each series."""

    correction: np.ndarray
    """The fields of a ``Correction``."""
    lasting: np.ndarray
    """For the bias and for the stretch, the share that lasts to each of the ``LAGS``."""
    biases: np.ndarray
    """For each hypothesis: its weight, and the first four fields of its ``Correction``."""
    spreads: np.ndarray
    """For each hypothesis: its weight and its factor."""
    tails: np.ndarray
    persistence: np.ndarray
    usual: np.ndarray
    """The mean and deviation of the forecasts; the model's deviation; the steering; the noise;
    the errors' mean square less 1; the last surprise, and how many like it have come in a row."""
    gains: np.ndarray
    """How a lasting bias grows with the horizon; 0 until the first is found."""

    @classmethod
    def prior(cls, size: int) -> "Beliefs":
        """Before any error."""
        shapes: list[tuple[int, ...]] = [(len(_BIASES), 5), (len(_RATES), 2), (len(_TAILS), 1)]
        _, spreads, _ = tables = [np.zeros((size, *shape)) for shape in shapes]
        for table in tables:
            table[..., 0], table[:, 0, 0] = (1 - _PRIOR) / (table.shape[1] - 1), _PRIOR
        spreads[..., 1] = 1.0
        shapes = [(2, len(LAGS), N_SUMS), (8,), (len(KNOTS),)]
        correction, lasting = (
            np.zeros((size, len(Correction._fields))),
            np.ones((size, 2, len(LAGS))),
        )
        return cls(correction, lasting, *tables, *(np.zeros((size, *shape)) for shape in shapes))


def tail_reach(scores: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """How far out these normal scores lie, as multiples of the 80% interval's reach.

    A weight of 0 is the normal's; 0.5 and 1 are close to Student's t with 8 and 4 degrees.
    """
    weight = np.maximum(weight, _ROUNDING)
    return 1 + np.expm1(weight * (np.abs(scores) - EDGE)) / (weight * EDGE)


@helper
def tail_weight(reach: np.ndarray) -> np.ndarray:
    """The weight by which the last of the ``LEVELS`` has this reach; at least 0."""
    # This inverts log(expm1(x) / x), which is close to x / 2 + x * x / 24.
    logarithm = np.log(np.maximum((reach - 1) * EDGE / (FAR - EDGE), 1.0))
    return (np.sqrt(36 + 24 * logarithm) - 6) / (FAR - EDGE)


@compiled
def learn(
    beliefs: Beliefs, series: np.ndarray, y: np.ndarray, forecasts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Change ``beliefs`` in place, and return ``correction`` and ``lasting`` after each value.

    ``forecasts`` has the model's forecast of each value, and its quantiles at ``LEVELS``.
    """
    corrections = np.empty((len(y), beliefs.correction.shape[1]))
    lasting = np.empty((len(y), 2, len(LAGS)))
    for t in range(len(y)):
        i = series[t]
        _learn(beliefs, i, y[t], forecasts[t])
        for field in range(corrections.shape[1]):
            corrections[t, field] = beliefs.correction[i, field]
        for k in range(len(LAGS)):
            lasting[t, 0, k], lasting[t, 1, k] = beliefs.lasting[i, 0, k], beliefs.lasting[i, 1, k]
    return corrections, lasting


@helper
def _learn(beliefs: Beliefs, i: int, y: float, forecast: np.ndarray) -> None:
    correction, usual = beliefs.correction[i], beliefs.usual[i]
    biases, spreads, tails = beliefs.biases[i], beliefs.spreads[i], beliefs.tails[i]
    offset, factor, slope, passing, stretch, _, _, _, _, _, _, _, opened = correction
    mean, lowest, low, median, high, highest = forecast
    centre, swing, typical, steering, noise, excess, surprise, n_run = usual
    own, narrower = (highest - lowest) / (2 * FAR), min(high - median, median - low)
    if narrower > 0 and lowest < low:  # One very long tail does not make the deviation.
        own = min(own, _CLIP * narrower / EDGE)
    correction[-1] = opens = not mean and (y != 0 or low < 0 or (opened != 0 and noise != 0))
    error, is_gross = y - mean, False
    if own > noise:  # It knew of none only for a while, as for solar power at night.
        noise = 0.0
    if not noise and own <= _ROUNDING * (abs(mean) or abs(y)):  # The model knows of no noise.
        if typical or (mean and not highest) or abs(error) <= _ROUNDING * abs(y):
            return  # A closed day; an item that hardly ever sells; or no error.
        noise, is_gross = abs(error), True
    if not mean and not opens:
        return
    if noise:
        own, low, median, high = noise, mean - EDGE * noise, mean, mean + EDGE * noise
    level, width = offset + factor * mean, math.exp(stretch)
    bias, unit = level + slope + passing, own * max(width, math.sqrt(width))

    if n_run and (error - bias) / surprise > 0.5:
        usual[-1] = n_run = n_run + 1
        if n_run <= _PATIENCE:
            return
    else:
        usual[-2], usual[-1] = error - bias, is_gross or abs(error - bias) > _CLIP * unit
        error = bias + _clipped(error - bias, _CLIP * unit) * (not is_gross)
    centre, typical = (centre, typical + _USUAL_RATE * (own - typical)) if typical else (mean, own)
    swing = _blend(swing, mean - centre)
    # If the model often expects one value, as 0 sales, a few errors show little.
    is_sparse = not noise and min(low - lowest, narrower) <= _TIED * (high - low)
    if not is_sparse or usual[-1] > _PATIENCE or _trust(biases):
        _learn_bias(biases, error, unit, mean, centre, math.hypot(swing, unit))
    centre += _USUAL_RATE * (mean - centre)
    # A large bias counts no more than a clear one, and a tiny one little, however calm the series.
    size = math.hypot(max(unit, own), level)
    made, needed = level / size, level / size + _clipped((error - level) / size, _CLIP)
    learn_persistence(beliefs.persistence[i, 0], made, needed, beliefs.lasting[i, 0])
    needed = stretch
    if not is_sparse:
        miss = y - bias - median
        reach = high - median if miss > 0 else median - low
        _learn_spread(spreads, EDGE * abs(miss) / reach)
        needed += _excess_size(EDGE * abs(miss) / (width * reach))
        if abs(miss) > width * reach:
            own_reach = (highest - median if miss > 0 else median - lowest) / reach
            _learn_tail(tails, abs(miss) / (width * reach), FAR / EDGE if noise else own_reach)
        score = min(EDGE * abs(miss + passing) / reach, (_CLIP - 1) * width)
        usual[5] = excess = excess + _FAR_RATE * (score * score - 1 - excess)
        beyond = abs(miss) - width * reach
        # A count on the interval's end is half outside it.
        outside = 0.5 + _clipped(beyond, 0.5) if reach == round(reach) else 1.0 * (beyond > 0)
        steering = _clipped(steering + _STEERING * (outside - 2 * LEVELS[1]), 1.0)
    learn_persistence(beliefs.persistence[i, 1], stretch, needed, beliefs.lasting[i, 1])

    for field in range(4):
        correction[field] = _trust(biases) * _rival(biases, biases[:, field + 1])
    stretch = _trust(spreads) * math.log(_rival(spreads, spreads[:, 1]))
    correction[4] = stretch = stretch + steering - _clipped(steering, _SLACK)
    correction[5], correction[6], correction[7] = _rival(tails, _TAILS), _trust(tails), noise
    gain = _rival(biases, _BIASES[:, 0]) + _rival(biases, _BIASES[:, 1])
    correction[8] = _trust(biases) * gain * typical * math.exp(stretch) * (not is_sparse)
    far = min(math.log1p(excess) / 2, stretch + 1) if excess > -1 else stretch
    correction[9] = far * min(max(abs(far) / _SLACK - 2, 0.0), 1.0)
    correction[10], correction[11] = centre - _SWINGS * swing, centre + _SWINGS * swing
    usual[0], usual[1], usual[2], usual[3], usual[4] = centre, swing, typical, steering, noise


@helper
def _clipped(value: float, most: float) -> float:
    return min(max(value, -most), most)


@helper
def _excess_size(score: float) -> float:
    """By what share an error of so many deviations is larger than normal ones are on average."""
    return math.sqrt(math.pi / 2) * min(score, _CLIP) - 1


@helper
def _blend(deviation: float, distance: float) -> float:
    """A running root mean square. ``hypot`` keeps the squares from overflowing."""
    return math.hypot(math.sqrt(1 - _USUAL_RATE) * deviation, math.sqrt(_USUAL_RATE) * distance)


@helper
def _learn_bias(
    biases: np.ndarray, error: float, unit: float, mean: float, centre: float, swing: float
) -> None:
    """Each hypothesis moves towards the error by normalised least mean squares."""
    size = math.hypot(centre, swing)
    for k in range(len(biases)):
        weight, offset, factor, slope, passing = biases[k]
        to_offset, to_factor, to_swing, to_slope, to_passing = _BIASES[k]
        miss = error - (offset + factor * mean + slope + passing)
        turn = to_swing * (miss / swing) * ((mean - centre) / swing)
        biases[k, 0] = weight * _likelihood(miss / unit)
        biases[k, 1] = offset + slope + to_offset * miss - turn * centre
        biases[k, 2] = factor + turn + to_factor * (miss / size) * (mean / size)
        biases[k, 3] = DAMPING * slope + to_slope * miss
        biases[k, 4] = PASSING * (passing + to_passing * miss)
    _normalise(biases, _SWITCHING)


@helper
def _learn_spread(spreads: np.ndarray, score: float) -> None:
    """Each hypothesis smooths the size of the errors, in the model's deviations."""
    for k in range(len(spreads)):
        weight, factor = spreads[k]
        spreads[k, 0] = weight * _likelihood(score / factor) / factor
        spreads[k, 1] = max(factor * (1 + _RATES[k] * _excess_size(score / factor)), _ROUNDING)
    _normalise(spreads, _SWITCHING)


@helper
def _learn_tail(tails: np.ndarray, reach: float, own_reach: float) -> None:
    """Weigh by the density of this reach. ``own_reach`` is that of the model's last quantile."""
    own = tail_weight(own_reach)
    for k in range(len(tails)):
        weight = own + _TAILS[k] + _ROUNDING
        log_slope = math.log(max(1 + weight * EDGE * (reach - 1), _ROUNDING))
        score = EDGE + log_slope / weight
        tails[k, 0] *= math.exp(-score * score / 2 - log_slope) + _GROSS
    _normalise(tails, _TAIL_SWITCHING)


@helper
def _likelihood(score: float) -> float:
    """Student's t with 9 degrees of freedom, whose 80% interval is near the normal's."""
    return 1 / (1 + min(score * score, 1 / _GROSS) / 8) ** 5


@helper
def _normalise(table: np.ndarray, share: float) -> None:
    """Make the weights sum to 1, and return a ``share`` of them to the prior."""
    total = 0.0
    for k in range(len(table)):
        total += table[k, 0]
    for k in range(len(table)):
        prior = (1 - _PRIOR) / (len(table) - 1) if k else _PRIOR
        table[k, 0] = (1 - share) * table[k, 0] / total + share * prior


@helper
def _trust(table: np.ndarray) -> float:
    """0 while the model is more likely right than not, and 1 once it is surely wrong."""
    return min(max((0.5 - table[0, 0]) / 0.4, 0.0), 1.0)


@helper
def _rival(table: np.ndarray, values: np.ndarray) -> float:
    """The mean of the values of the hypotheses by which the model is wrong."""
    total = 0.0
    for k in range(1, len(table)):
        total += table[k, 0] * values[k]
    return total / (1 - table[0, 0])
