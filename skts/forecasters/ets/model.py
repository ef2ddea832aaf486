"""One fitted model of exponential smoothing, and its forecasts from given states."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from skts.forecasters.arima.model import penalty
from skts.forecasters.ets.recursion import Rates, run, variances, walk

_LETTERS = {None: "N", "add": "A", "mul": "M", "damped": "Ad", "theta": "theta"}


class Form(NamedTuple):
    """Everything about a model but its numbers."""

    error: str
    trend: str | None
    """Also ``"theta"``: a fixed slope, with a fixed season."""
    seasonal: str | None
    theta: float | None = None
    """None estimates it."""

    @property
    def name(self) -> str:
        """The usual name, such as ``ETS(M,Ad,M)``."""
        return f"ETS({','.join(_LETTERS[part] for part in self[:3])})"

    @property
    def needs_positive(self) -> bool:
        """Whether any part is multiplicative."""
        return "mul" in (self.error, self.seasonal)

    def least_length(self, period: int) -> int:
        """The observations that leave something over after the initial state."""
        plain = {None: 1, "theta": 1, "add": 4, "damped": 5}[self.trend]
        return max(plain, 2 * period, period + 3) if self.seasonal else plain


@dataclass(slots=True)
class Model:
    """States, and sigma if the error is additive, count in units of ``scale``."""

    form: Form
    rates: Rates
    initial: np.ndarray
    scale: float
    sigma: float
    """NaN if there was only one observation."""
    loglikelihood: float
    n_parameters: float
    n_observed: int

    @property
    def aicc(self) -> float:
        """The criterion. It stays finite on the shortest series, so that an exact fit counts."""
        n = max(self.n_observed, self.n_parameters + 2)
        return penalty("aicc", self.n_parameters, n) - 2 * self.loglikelihood  # type: ignore[arg-type]

    def states(
        self, state: np.ndarray, y: np.ndarray, origins: np.ndarray, reach: int
    ) -> np.ndarray:
        """The state at each origin, with the seasons of ``reach`` steps at most."""
        scaled, reach = y[: origins[-1]] / self.scale, min(reach, len(state) - 2)
        # Copies, since a read-only or strided array would make numba compile again.
        return run(np.array(state), scaled, *self._recursion[:2], np.array(origins, np.intp), reach)

    def forecast(self, states: np.ndarray, horizon: int) -> np.ndarray:
        """The path with no errors, from each state."""
        return self.scale * walk(states, *self._recursion, np.zeros((1, horizon)))[:, 0]

    def simulate(self, states: np.ndarray, shocks: np.ndarray) -> np.ndarray:
        """Paths from each state."""
        errors = np.multiply(self._known_sigma, shocks, order="C")
        paths = walk(states, *self._recursion, errors)
        if self._slope_variance:  # The recursion alone takes the slope as known.
            mean = walk(states, *self._recursion, np.zeros((1, shocks.shape[1])))
            total, own = (
                variances(states, *self._recursion, slope_variance, shocks.shape[1])
                for slope_variance in (self._slope_variance, 0.0)
            )
            paths = mean + (paths - mean) * np.sqrt(total / own)[:, None]
        return self.scale * paths

    def deviations(self, states: np.ndarray, horizon: int) -> np.ndarray:
        """The standard deviation of each forecast's error."""
        ratios = variances(states, *self._recursion, self._slope_variance, horizon)
        return self.scale * self._known_sigma * np.sqrt(ratios)

    @property
    def _recursion(self) -> tuple[Rates, bool, bool]:
        return self.rates, self.form.seasonal == "mul", self.form.error == "mul"

    @property
    def _slope_variance(self) -> float:
        """Theta never corrects its slope, which is as uncertain as a random walk's drift."""
        return self.rates[0] ** 2 / self.n_observed if self.form.trend == "theta" else 0.0

    @property
    def _known_sigma(self) -> float:
        if math.isnan(self.sigma):
            raise ValueError("An interval needs at least 2 observations. Fit a longer series.")
        return self.sigma
