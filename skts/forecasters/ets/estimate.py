"""Fitting: the values that a fit reads, and the bounds and priors of each search."""

import math
from functools import lru_cache

import numpy as np

from skts.compiled.compilation import compiled
from skts.forecasters.ets.form import Form, codes
from skts.forecasters.ets.likelihood import BETA, BLEND, GAMMA, LOWER, PHI, PRECISION, SLOPE, UPPER
from skts.forecasters.ets.model import Models
from skts.forecasters.ets.patterns import Seasonality, decompose
from skts.forecasters.ets.search import fit_forms

_BOX = np.array(
    [  # alpha, beta, gamma, phi, level, slope, blend
        [0.3, 0.1, 0.1, 0.95, 0, 0, 0],
        [1e-4, 0.01, 1e-4, 0.8, -np.inf, -np.inf, 0],
        [0.9999, 1, 0.9999, 0.98, np.inf, np.inf, 1],
        [0, 30, 0, 0, 0, 0, 0],
    ]
)
"""The rows: where a search starts, its lower and upper bounds, and the precision of the prior.
The prior on beta keeps a short series from bending its trend to the last few values."""
_THETA_PRECISION = 64.0
"""Theta's slope is half that of the regression line, give or take an eighth."""
_MIN_MULTIPLICATIVE = 1e-100
_N_IDENTIFYING = 12
"""A series is the training series if it agrees with it through this many changes of value."""


def window(period: int) -> int:
    """How many of the latest values a fit reads. More would cost time, and change little."""
    return max(10_000, 20 * period)


class Sample:
    """The latest values of the series between ``bounds``, each scaled to a size of 1.

    Attributes
    ----------
    y, bounds : ndarray
        Those values, end to end, from an observed one to an observed one.
    firsts : ndarray of shape (n_series,)
        The row of the input at which they begin.
    n_identifying : ndarray of shape (n_series,)
        How many of the first of them tell the series from any other.
    """

    def __init__(self, y: np.ndarray, bounds: np.ndarray, period: int) -> None:
        self.period = period
        self.y, self.bounds, self.firsts, *traits = _latest(
            np.array(y), np.array(bounds), window(period)
        )
        self.scale, self.n_observed, self.lowest, self._log_sum, self.n_identifying = traits
        self.positive = self.lowest > _MIN_MULTIPLICATIVE

    def supports(self, forms: tuple[Form, ...]) -> np.ndarray:
        """Whether each series is long enough for each form, and positive if it must be."""
        least, additive = _demands(forms, self.period)
        return (self.n_observed[:, None] >= least) & (self.positive[:, None] | additive)

    def fit(
        self, forms: tuple[Form, ...], wanted: np.ndarray, horizon: int = 0
    ) -> tuple[Models, np.ndarray]:
        """Estimate the ``wanted`` models; also give their total errors ``horizon`` steps ahead.

        A multiplicative model has no fit if its mean would not stay positive. Those that have one
        get a weight of 1.
        """
        if not (used := wanted.any(axis=0)).all():
            forms, wanted = tuple(np.fromiter(forms, object)[used]), wanted.compress(used, axis=1)
        kinds, season = codes(forms), self._decompose(forms, wanted)
        initial, rates, loss, spread, errors = fit_forms(
            self.y, self.bounds, season.patterns, wanted, *kinds[:3],
            *_limits(forms, self.period), float(forms[0].theta or 0), True, horizon,
        )  # fmt: skip
        n, count = self.n_observed[:, None], kinds.n_parameters + season.freedom[:, kinds.seasonal]
        loss += n * (math.log(2 * math.pi * math.e) / 2 + np.log(self.scale[:, None]))
        loss += self._log_sum[:, None] * kinds.relative
        sigma = spread * np.sqrt(np.where(n > 1, n, np.nan) / np.maximum(n - count + 1, 1))
        numbers = rates, initial, sigma, -loss, count, (loss < np.inf) * 1.0
        return Models(forms, self.scale, self.n_observed, *numbers), errors

    def initial_states(self, models: Models, series: int, shift: int) -> np.ndarray:
        """The initial states that suit this lone series under the rates fitted to another.

        The other series began ``shift`` steps later. Its seasonal pattern is used if this series
        is too short to estimate one.
        """
        states, ratio = np.zeros(models.initial.shape[1:]), self.scale[0] / models.scale[series]
        for column in models.weights[series].nonzero()[0]:
            form, (alpha, beta, gamma, phi) = models.forms[column], models.rates[series, column]
            forms, scales = (form if self.positive[0] else form._replace(error="add"),), form.scales
            if (wanted := self.supports(forms)).all():
                patterns = self._decompose(forms, wanted).patterns
            else:
                pattern = np.roll(models.initial[series, column, 2:], shift)
                patterns = np.tile(pattern if scales else pattern / ratio, (1, 3, 3, 1))
            box = _box(form)[None]
            box[0, :PRECISION, : PHI + 1] = alpha, 1.0, gamma / (1 - alpha), phi
            has_slope = self.n_observed.item() >= form._replace(seasonal=None).least_length(1)
            state = fit_forms(
                self.y, self.bounds, patterns, np.ones((1, 1), bool), *codes(forms)[:3],
                box, np.array([beta / alpha]), float(form.theta or 0), has_slope, 0,
            )[0][0, 0]  # fmt: skip
            state[: 2 if scales else None] *= ratio
            states[column, : len(state)] = state
        return states

    def _decompose(self, forms: tuple[Form, ...], wanted: np.ndarray) -> Seasonality:
        kinds = wanted @ (codes(forms).seasonal[:, None] == np.arange(3))
        return decompose(self.y, self.bounds, self.period, kinds)


@compiled
def _latest(y: np.ndarray, bounds: np.ndarray, most: int) -> tuple[np.ndarray, ...]:
    """The attributes of a ``Sample`` that reads at most ``most`` observed values of a series."""
    size = len(bounds) - 1
    scaled, edges, firsts = np.zeros(len(y)), np.zeros(size + 1, np.intp), np.zeros(size, np.intp)
    scales, lowest, log_sums = np.zeros(size), np.zeros(size), np.zeros(size)
    counts, n_identifying = np.zeros(size, np.intp), np.zeros(size, np.intp)
    for i in range(size):
        stop = t = bounds[i + 1]
        while t > bounds[i] and counts[i] < most:
            t -= 1
            if not math.isnan(y[t]):
                firsts[i], stop = t, stop if counts[i] else t + 1
                scales[i], counts[i] = max(scales[i], abs(y[t])), counts[i] + 1
        scales[i], lowest[i], edges[i + 1] = scales[i] or 1.0, 1.0, edges[i] + stop - firsts[i]
        n_changes, n_identifying[i] = 0, stop - firsts[i]
        for t in range(firsts[i], stop):
            value = scaled[edges[i] + t - firsts[i]] = y[t] / scales[i]
            lowest[i] = value if value < lowest[i] else lowest[i]
            log_sums[i] += math.log(value) if value > 0 else 0.0
            if t > firsts[i] and n_changes < _N_IDENTIFYING and abs(y[t] - y[t - 1]) > 0:
                n_changes, n_identifying[i] = n_changes + 1, t + 1 - firsts[i]
    return scaled[: edges[size]], edges, firsts, scales, counts, lowest, log_sums, n_identifying


@lru_cache(maxsize=256)
def _demands(forms: tuple[Form, ...], period: int) -> tuple[np.ndarray, np.ndarray]:
    """The least length of each form, and whether all its parts are additive."""
    kinds = codes(forms)
    return np.array([form.least_length(period) for form in forms]), ~(kinds.relative | kinds.scales)


@lru_cache(maxsize=256)
def _limits(forms: tuple[Form, ...], period: int) -> tuple[np.ndarray, np.ndarray]:
    """The box of each form, and the largest beta / alpha that is stable with every gamma.

    With a larger beta, the slope and the season would keep over-correcting each other's errors.
    """
    fastest = np.where(codes(forms).seasonal, min(1 - math.cos(math.pi / period), 1.0), 1.0)
    return np.array(list(map(_box, forms))), fastest


def _box(form: Form) -> np.ndarray:
    box, fixed = _BOX.copy(), slice(PRECISION)
    if form.trend != "damped":
        box[fixed, PHI] = 1.0
    if form.trend in (None, "theta"):
        box[:, BETA] = box[:, SLOPE] = 0.0
    if form.trend == "theta" or not form.seasonal:
        box[:, GAMMA] = box[:, BLEND] = 0.0
    if form.trend == "theta" and form.theta is None:
        box[[LOWER, UPPER, PRECISION], SLOPE] = -0.5, 0.5, _THETA_PRECISION
    return box
