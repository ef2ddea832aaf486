"""Sparse demand: the chance that there is any, and its size when there is, smoothed apart.

At each observed step, with ``demand`` true if the value ``y`` is not zero::

    size     += alpha * (y - size)                       if there is demand
    chance   += beta * (demand - chance)                 Teunter, Syntetos and Babai (2011)
    interval += beta * (steps waited - interval)         if there is demand: Croston (1972)

Croston's chance is ``1 / interval``. That is too high on average, so Syntetos and Boylan (2005)
multiply it by ``1 - beta / 2``. Each estimate starts as a plain mean, until its rate is faster.
"""

import math
from numbers import Real
from typing import Self

import numpy as np

from skts.base import BaseForecaster
from skts.compiled.compilation import compiled
from skts.distributions import Distribution
from skts.forecasters.intermittent.demand import Demand
from skts.hints import Freq, SeriesId
from skts.history import Data, Panel, owners
from skts.validation import check_choice

_RATES = np.array([0.01, 0.02, 0.05, 0.1, 0.2, 0.3])
_N_STATES = 9
_BULK, _N_USUAL = 10, 3
"""A bulk order is so many times the largest of at least so many demands before it."""


class IntermittentForecaster(BaseForecaster[np.ndarray]):
    """Forecast demand that is zero at most steps, for one series or many.

    The forecast is the expected demand per step, the same at every step, so forecasts can be added
    up. Quantiles and samples are zero or the size of a demand, and are whole numbers if every
    value so far has been. A return is a negative demand. Covariates are ignored.

    Parameters
    ----------
    method : {"tsb", "croston", "sba"}, default="tsb"
        ``"tsb"`` smooths the chance of demand at every step, so its forecast fades when an item
        stops selling. ``"croston"`` smooths the time between demands, and ``"sba"`` corrects its
        upward bias.
    alpha, beta : float, optional
        The smoothing rates of the size, and of the chance or the time between demands, above 0 and
        at most 1. None is estimated for each series, between 0.01 and 0.3. With an estimated
        ``alpha``, a first bulk order counts only as much as the largest demand before it.
    series_id : str or list of str, optional
        The columns or index levels that name each row's series. None means one series.
    missing_rows : {"unknown", "zero"}, default="unknown"
        What a step with no row means. ``"zero"`` suits a table of sales.
    freq : str or offset, optional
        The frequency, if it is not the commonest step; ``"rows"`` makes each row a step.

    Attributes
    ----------
    alpha_, beta_ : float, or ndarray of shape (n_series,)
        The smoothing rates.

    Examples
    --------
    >>> from skts import IntermittentForecaster
    >>> model = IntermittentForecaster().fit(None, [0, 0, 0, 2] * 2)
    >>> model.forecast(2).round(1).tolist()
    [0.5, 0.5]
    >>> model.forecast_quantiles(1, quantiles=[0.5, 0.9]).to_numpy().tolist()
    [[0.0, 2.0]]
    """

    _fits_panels = True

    def __init__(
        self,
        method: str = "tsb",
        *,
        alpha: float | None = None,
        beta: float | None = None,
        series_id: SeriesId = None,
        missing_rows: str = "unknown",
        freq: Freq = None,
    ) -> None:
        self.method = method
        self.alpha = alpha
        self.beta = beta
        self.series_id = series_id
        self.missing_rows = missing_rows
        self.freq = freq

    def _fit(self, data: Data) -> np.ndarray:
        check_choice("method", self.method, ("tsb", "croston", "sba"))
        for name, rate in ("alpha", self.alpha), ("beta", self.beta):
            if rate is not None and not (isinstance(rate, Real) and 0 < float(rate) <= 1):
                raise ValueError(f"{name} must be None, or above 0 and at most 1; got {rate!r}.")
        self._rates = np.zeros((0, 2))
        self._with_series(Panel.of(data))
        return self._advance(None, data)

    def _with_series(self, data: Panel) -> Self:
        chosen = np.array([self.alpha, self.beta], float)
        if np.isnan(chosen).any():
            chosen = np.where(np.isnan(chosen), self._likely_rates(data, chosen), chosen)
        self._rates = np.pad(self._rates, ((0, len(data.ids) - len(self._rates)), (0, 0)))
        self._rates[data.series] = chosen
        shown = self._rates[0] if self.series_id is None else self._rates.T
        self.alpha_, self.beta_ = shown[0], shown[1]
        return self

    def _likely_rates(self, data: Panel, given: np.ndarray) -> np.ndarray:
        """Average the candidate rates by likelihood: a few demands cannot single one out."""
        candidates = np.where(np.isnan(given), _RATES[:, None], given)
        units = np.maximum(np.fmax.reduceat(np.abs(data.y), data.bounds[:-1]), 1e-300)
        values, scores = data.y / np.repeat(units, data.lengths), []
        counts = np.add.reduceat(~np.isnan(values), data.bounds[:-1], dtype=np.intp)
        for rates in candidates:
            losses = self._smooth(None, data, np.zeros(0, np.intp), rates, values)[2]
            scores.append(-counts / 2 * np.log(losses + 1e-12))
        weights = np.exp(scores - np.max(scores, axis=0))
        return (weights / weights.sum(axis=0)).T @ candidates

    def _smooth(
        self,
        state: np.ndarray | None,
        data: Data,
        origins: np.ndarray,
        rates: np.ndarray,
        y: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        size = len(data.series)
        state = np.zeros((size, _N_STATES)) if state is None else state
        rates = np.zeros((size, 2)) + rates
        options = self.method == "tsb", self.method == "sba", self.alpha is None
        return _smooth(state, y, data.bounds, origins, rates, *options)

    def _advance(self, state: np.ndarray | None, data: Data) -> np.ndarray:
        return self._smooth(state, data, np.zeros(0, np.intp), self._rates[data.series], data.y)[0]

    def _forecast(
        self, state: np.ndarray | None, data: Data, origins: np.ndarray, horizon: int
    ) -> np.ndarray:
        return self._distribution(state, data, origins, horizon).mean

    def _distribution(
        self, state: np.ndarray | None, data: Data, origins: np.ndarray, horizon: int
    ) -> Distribution:
        rates = self._rates[data.series]
        _, expected, _ = self._smooth(state, data, origins, rates, data.y)
        chance, size, spread, fraction, lowest = expected
        alpha, beta = rates[owners(data, origins)].T
        return Demand(chance, size, spread, fraction == 0, lowest < 0, alpha, beta, horizon)


@compiled
def _smooth(
    states: np.ndarray,
    y: np.ndarray,
    bounds: np.ndarray,
    origins: np.ndarray,
    rates: np.ndarray,
    tsb: bool,
    sba: bool,
    caps_bulk: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The states after ``y``, the demand expected at each origin, and the squared errors."""
    after, losses = np.empty(states.shape), np.zeros(len(states))
    expected, found = np.empty((5, len(origins))), 0
    for series in range(len(states)):
        alpha, beta = rates[series]
        # ``timing`` is the chance for TSB, and else the interval. ``fraction`` is 0 for counts.
        timing, size, spread, fraction, lowest, waited, n_steps, n_demands, largest = states[series]
        for t in range(bounds[series], bounds[series + 1]):
            chance = timing if tsb or not timing else (1 - sba * beta / 2) / timing
            if found < len(origins) and origins[found] == t:
                # A sale in each of a few steps does not make the next one certain. So lower the
                # chance and raise the size, which keeps the mean.
                doubt = 1 + max(1 / max(n_steps, 1) - 0.125, 0)
                shown = chance / doubt, size * doubt, spread, fraction, lowest
                for number, value in enumerate(shown):
                    expected[number, found] = value
                found += 1
            if math.isnan(y[t]):
                continue
            is_bulk = caps_bulk and n_demands >= _N_USUAL and y[t] > _BULK * largest > 0
            demand, largest = largest if is_bulk else y[t], max(largest, y[t])
            if n_steps:
                losses[series] += (demand - chance * size) * (demand - chance * size)
            n_steps, waited = n_steps + 1, waited + 1
            if tsb:
                timing += max(beta, 1 / n_steps) * ((demand != 0) - timing)
            if demand != 0:
                n_demands += 1
                if not tsb:
                    timing += max(beta, 1 / n_demands) * (waited - timing)
                # One demand shows no spread, so half its size stands in.
                miss = demand - size if n_demands > 1 else demand / 2
                share = max(alpha / 2, 2 / (n_demands + 1))
                unit = max(abs(demand), abs(size), 1e-300)  # So that no square overflows.
                old, new = spread / unit, miss / unit
                spread = unit * math.sqrt((1 - share) * old * old + share * new * new)
                size += max(alpha, 1 / n_demands) * (demand - size)
                fraction = max(fraction, demand - np.floor(demand))
                lowest, waited = min(lowest, demand), 0.0
        state = timing, size, spread, fraction, lowest, waited, n_steps, n_demands, largest
        for number, value in enumerate(state):
            after[series, number] = value
    return after, expected, losses
