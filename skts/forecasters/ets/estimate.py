"""Fitting: where each search starts, its bounds and its priors."""

import math
from functools import lru_cache

import numpy as np

from skts.forecasters.compilation import compiled
from skts.forecasters.ets.likelihood import (
    ALPHA,
    BETA,
    BLEND,
    GAMMA,
    LOWER,
    PHI,
    PRECISION,
    SLOPE,
    START,
    UPPER,
    maximize,
)
from skts.forecasters.ets.model import Form, Model
from skts.forecasters.seasonal import NO_SEASON, Seasonality, adjust, decompose

_BOX = np.array(
    [  # alpha, beta, gamma, phi, level, slope, blend
        [0.3, 0.1, 0.1, 0.95, 0, 0, 0],
        [1e-4, 0.01, 1e-4, 0.8, -np.inf, -np.inf, 0],
        [0.9999, 1, 0.9999, 0.98, np.inf, np.inf, 1],
        [0, 30, 0, 0, 0, 0, 0],
    ]
)
"""The prior on beta keeps a short series from bending its trend to the last few values."""
_THETA_PRECISION = 64.0
"""Theta's slope is half that of the regression line, give or take an eighth."""
_FEW = 12
_N_PARAMETERS = {None: 3, "theta": 4, "add": 5, "damped": 6}
"""Those of a model with no season, sigma included."""
_LEAST_MULTIPLICATIVE = 1e-100


def window(period: int) -> int:
    """How many of the latest values a fit reads. More would cost time, and change little."""
    return max(10_000, 20 * period)


class Sample:
    """A series scaled to a size of 1, with what all the models fitted to it share."""

    def __init__(self, y: np.ndarray, period: int) -> None:
        self.rows = np.flatnonzero(~np.isnan(y))
        self.scale = float(np.abs(y[self.rows]).max()) or 1.0
        self.y, self.period, self.n_observed = y / self.scale, period, len(self.rows)
        self.values = self.y[self.rows]
        self.positive = bool(self.values.min() > _LEAST_MULTIPLICATIVE)
        self._log_sum = float(np.log(self.values).sum()) if self.positive else math.nan
        self._seasonalities: dict[str | None, Seasonality] = {None: NO_SEASON}
        self._openings: dict[tuple, np.ndarray] = {}

    def supports(self, form: Form) -> bool:
        """Whether the series is long enough for a model, and positive if it must be."""
        long_enough = self.n_observed >= form.least_length(self.period)
        return long_enough and (self.positive or not form.needs_positive)

    def seasonality(self, seasonal: str | None) -> Seasonality:
        """The decomposition, additive or multiplicative."""
        if seasonal not in self._seasonalities:
            self._seasonalities[seasonal] = decompose(self.y, self.period, seasonal == "mul")
        return self._seasonalities[seasonal]

    def fit(self, form: Form) -> Model | None:
        """Estimate a model; None if it is multiplicative and its mean would not stay positive."""
        found = self._search(form, self._opening(form), _box(form))
        if found is None:
            return None
        initial, rates, loss, spread = found
        n, count = self.n_observed, float(_N_PARAMETERS[form.trend])
        if form.seasonal:
            count += 1 + self.seasonality(form.seasonal).freedom
        loss += n * (math.log(2 * math.pi * math.e) / 2 + math.log(self.scale))
        loss += self._log_sum if form.error == "mul" else 0.0
        sigma = spread * math.sqrt(n / max(n - count + 1, 1)) if n > 1 else math.nan
        return Model(
            form, rates, initial, self.scale, sigma, -loss, count, n, counts_estimates=True
        )

    def initial_state(self, model: Model, pattern: np.ndarray) -> np.ndarray:
        """The initial state that suits this series under the rates of a model fitted to another.

        ``pattern`` is the model's own season from this series' first row, in case this series
        cannot give one.
        """
        form, (alpha, beta, gamma, phi) = model.form, model.rates
        ratio, scales = self.scale / model.scale, form.seasonal == "mul"
        if not self.positive:
            form = form._replace(error="add")
        if self.supports(form):
            opening = self._opening(form)
        else:
            pattern = pattern if scales else pattern / ratio
            opening = self._guess(form, pattern, pattern)
        box = _box(form).copy()
        box[:PRECISION, : PHI + 1] = alpha, 1.0, gamma / (1 - alpha), phi
        if self.n_observed < form._replace(seasonal=None).least_length(1):
            opening[:, 1] = 0.0
        found = self._search(form, opening, box, beta / alpha)
        state = opening[0].copy() if found is None else found[0]
        state[: 2 if scales else None] *= ratio
        return state

    def _search(
        self, form: Form, opening: np.ndarray, box: np.ndarray, fastest: float | None = None
    ) -> tuple | None:
        if fastest is None:
            # The largest beta / alpha that is stable with every gamma: a trend that turns within
            # a season would feed errors back and forth with it.
            fastest = min(1 - math.cos(math.pi / self.period), 1.0) if form.seasonal else 1.0
        kinds = fastest, form.seasonal == "mul", form.error == "mul"
        found = maximize(self.y, opening, box, *kinds)
        if found[2] == math.inf:  # The guessed line falls below zero, so start on the data.
            opening, box = opening.copy(), box.copy()
            opening[0, 0] = adjust(self.y, opening[0, 2:], kinds[1])[self.rows[0]]
            opening[0, 1] *= form.trend == "theta"
            box[START, ALPHA] = 0.9
            found = maximize(self.y, opening, box, *kinds)
        return found if found[2] < math.inf else None

    def _opening(self, form: Form) -> np.ndarray:
        key = form._replace(trend="add") if form.trend == "damped" else form
        if key not in self._openings:
            season = self.seasonality(form.seasonal)
            ends = (season.recent,) * 2 if form.trend == "theta" else season[:2]
            self._openings[key] = self._guess(form, *ends)
        return self._openings[key]

    def _guess(self, form: Form, pattern: np.ndarray, other: np.ndarray) -> np.ndarray:
        """A guess at the initial state, above the units in which the search moves it."""
        adjusted = adjust(self.y, pattern, form.seasonal == "mul")[self.rows]
        size = max(10, 2 * len(pattern))
        # Errors that grow with the level are smallest where the initial state matters.
        noisy = adjusted[:size] if form.error == "mul" else adjusted
        noise = np.abs(noisy[1:] - noisy[:-1]).sum() / len(noisy)
        if form.trend == "theta":
            slope_unit = _line(self.rows, adjusted)[1]
            if form.theta is None and len(adjusted) < _FEW:
                slope_unit *= _credibility(self.rows, adjusted)
            slope = slope_unit * (1 - 1 / (form.theta or 2))
            level = adjusted[:3].sum() / len(adjusted[:3])
        elif form.trend:
            slope_unit, (level, slope) = noise / 3, _line(self.rows[:size], adjusted[:size])
        else:
            slope_unit, slope, level = 0.0, 0.0, adjusted[:size].sum() / len(adjusted[:size])
        opening = np.empty((2, 2 + len(pattern)))
        opening[0, :2], opening[1, :2] = (level, slope), (noise * len(noisy) ** 0.5 / 2, slope_unit)
        opening[0, 2:], opening[1, 2:] = pattern, other - pattern
        return opening


@compiled
def _line(rows: np.ndarray, values: np.ndarray) -> tuple[float, float]:
    """The least-squares line: its value just before row 0, and its slope."""
    middle = mean = product = square = 0.0
    for i in range(len(rows)):
        middle, mean = middle + rows[i], mean + values[i]
    middle, mean = middle / len(rows), mean / len(rows)
    for i in range(len(rows)):
        product += (rows[i] - middle) * (values[i] - mean)
        square += (rows[i] - middle) * (rows[i] - middle)
    slope = product / square if square else 0.0
    return mean - slope * (middle + 1), slope


def _credibility(rows: np.ndarray, values: np.ndarray) -> float:
    """The share of the slope of a few values to believe: a line through three is easily chance."""
    (level, slope), spare = _line(rows, values), len(rows) - 2
    if spare < 1 or not slope:
        return 0.0
    errors = values - level - slope * (rows + 1)
    signal, noise = slope**2 * rows.var() * len(rows), errors @ errors / spare
    return float(signal / (signal + noise * 100 / spare**3))


@lru_cache(maxsize=256)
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
