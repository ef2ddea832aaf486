"""The fitted seasons of one series: take them out of its past, and put them into its future."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from skts.adjust.seasons.choice import choose_rates, shape_loss
from skts.adjust.seasons.patterns import count_knots, evaluate, fit_patterns, moving_mean
from skts.adjust.seasons.reversion import Reversion, fit_reversion
from skts.adjust.seasons.tracking import SeasonalState, project, track
from skts.clock.grids import Grid, TimeGrid
from skts.history import Segment
from skts.seasons.periods import positions
from skts.seasons.wall_clock import keeps_wall_time

_MIN_RATE = 0.02
"""Even a season that has never changed follows updates, with a memory of 50 cycles."""
_RECENT = 3000
"""The rates are chosen on this many last steps, or on ten cycles if that is more."""
_CLEAR_GAIN = 0.95
"""Factors replace offsets only if they cut the error to this share."""


class KnownEffects(NamedTuple):
    """The effects at some steps that do not depend on their values, on the scale of the seasons."""

    positions: np.ndarray
    patterns: np.ndarray
    """The position and the average effect of each season, shape (season, step)."""
    total: np.ndarray
    """The sum of the patterns."""
    covariates: np.ndarray
    """The effect of the covariates."""

    def part(self, start: int, stop: int) -> "KnownEffects":
        """The same for these rows."""
        return KnownEffects(*(np.ascontiguousarray(each[..., start:stop]) for each in self))


@dataclass
class Decomposition:
    """Seasons are offsets to ``y / unit`` or, if ``multiplicative``, to its logarithm."""

    periods: list[float]
    grid: Grid | None
    unit: float
    multiplicative: bool
    local: bool
    """Whether days and weeks follow the wall clock across a clock change."""
    coefficients: np.ndarray
    """The covariates' coefficients. Their effect is left in the series, for the inner model."""
    patterns: list[np.ndarray]
    rates: np.ndarray
    """The smoothing rate of each season."""
    widening: float = 1.0
    """The factor on intervals, which are too narrow since the patterns have fitted some noise."""
    noise: float = 0.0
    """About the mean size of an error, without outliers."""
    reversion: Reversion | None = None

    @classmethod
    def fit(cls, data: Segment, periods: list[float], usable: np.ndarray) -> "Decomposition":
        """Estimate seasons of increasing periods; ``usable`` marks the covariates to allow for."""
        unit, steps = float(np.nanmax(np.abs(data.y))) or 1.0, data.start + np.arange(len(data))
        rates = np.full(len(periods), _MIN_RATE)
        self = cls(
            periods,
            data.layout.times,
            unit,
            multiplicative=False,
            local=keeps_wall_time(data, periods),
            coefficients=np.zeros(len(usable)),
            patterns=[],
            rates=rates,
        )
        y, grid = data.y / unit, data.layout.times
        places = positions(grid, steps, periods, self.local)
        # A long fractional season, such as a year of days, has too few cycles to choose a rate by.
        is_tuned = np.array([not j or not period % 1 for j, period in enumerate(periods)])
        lengths, trial_rates = np.array(periods, float)[is_tuned], np.full(is_tuned.sum(), 0.05)
        recent = -max(_RECENT, 10 * round(lengths[-1]))

        def loss(values: np.ndarray, knots: np.ndarray, logged: bool = False) -> float:
            return shape_loss(
                np.log(values) if logged else values, knots, lengths, trial_rates, logged
            )

        knots = self._nearest_knots(places)[is_tuned, recent:].copy()
        if np.nanmin(y) > 0:
            added = loss(y[recent:], knots)
            self.multiplicative = loss(y[recent:], knots, True) < _CLEAR_GAIN * added
        values = self._scaled(data.y)
        if usable.any():
            self.coefficients[usable] = _regress(values, data.X[:, usable], round(lengths[-1]))
            values = values - self._covariate_effect(data)
        fitted = fit_patterns(values, places, periods)
        self.patterns = [pattern.values for pattern in fitted]
        share = min(sum(pattern.freedom for pattern in fitted) / data.n_observed, 0.5)
        self.widening = ((1 + share) / (1 - share)) ** 0.5
        rest = values - sum(map(evaluate, self.patterns, places))
        self.reversion, rest = fit_reversion(rest, round(periods[0])), rest[recent:]
        rates[is_tuned] = choose_rates(rest, knots, lengths)
        # A knot that several steps share is updated that many times in a cycle.
        self.rates = np.maximum(rates, _MIN_RATE) * np.minimum(self.n_knots / periods, 1)
        noise = np.abs(rest - moving_mean(rest, round(periods[0])))
        self.noise = float(np.quantile(noise[~np.isnan(noise)], 0.9)) / 2
        return self

    @property
    def n_knots(self) -> np.ndarray:
        """The number of knots of each season."""
        return np.array([count_knots(period) for period in self.periods])

    @property
    def level_rate(self) -> float:
        """The level's smoothing rate, which averages about one cycle of the shortest season."""
        return 1 / self.periods[0]

    def known_effects(self, data: Segment) -> KnownEffects:
        """The effects that follow from the times and the covariates of ``data``."""
        grid, start, fitted = data.layout.times, data.start, self.grid
        if (
            isinstance(grid, TimeGrid)
            and isinstance(fitted, type(grid))
            and grid.anchor != fitted.anchor
            and (grid.zone is None) == (fitted.zone is None)
        ):  # Another series, which counts its steps from another time.
            grid, start = fitted, fitted.measure(grid.keys(np.array([start])))[0][0]
        places = positions(grid, start + np.arange(len(data)), self.periods, self.local)
        patterns = np.array([evaluate(*each) for each in zip(self.patterns, places)])
        return KnownEffects(places, patterns, patterns.sum(axis=0), self._covariate_effect(data))

    def filter(
        self, state: SeasonalState | None, y: np.ndarray, known: KnownEffects
    ) -> tuple[np.ndarray, SeasonalState]:
        """Each season's effect at each step, known before that step, and the state after ``y``."""
        n_knots, rest = self.n_knots, self._scaled(y) - known.total - known.covariates
        state = SeasonalState.start(n_knots, self.noise) if state is None else state
        moved, state = track(state, rest, known.positions, n_knots, self.rates, self.level_rate)
        return known.patterns + moved, state

    def effects_ahead(
        self, state: SeasonalState, paths: np.ndarray, known: KnownEffects
    ) -> np.ndarray:
        """The total effect along each path (a row) of the adjusted series."""
        rest, places = self._scaled(paths) - known.covariates, known.positions
        return known.total + project(state, rest, places, self.n_knots, self.rates, self.level_rate)

    def reversion_effect(
        self, state: SeasonalState, forecast: np.ndarray, known: KnownEffects
    ) -> np.ndarray | float:
        """The effect that draws a forecast of the adjusted series towards its long-run level."""
        if self.reversion is None:
            return 0.0
        return self.reversion.correction(
            self._scaled(forecast) - known.covariates - state.long_run_level
        )

    def drift(self, horizon: int) -> np.ndarray:
        """How far the seasons may move by each step ahead, in standard deviations of errors."""
        cycles = np.arange(horizon) // np.array(self.periods)[:, None]
        return np.sqrt(self.rates**2 @ cycles) * (1 - self.level_rate)

    def remove(self, y: np.ndarray, effects: np.ndarray) -> np.ndarray:
        """Values without these effects."""
        return self.restore(y, -effects)

    def restore(self, adjusted: np.ndarray, effects: np.ndarray) -> np.ndarray:
        """Adjusted values with these effects put back."""
        return adjusted * np.exp(effects) if self.multiplicative else adjusted + self.unit * effects

    def _scaled(self, y: np.ndarray) -> np.ndarray:
        """``y`` on the scale of the seasons. For factors, a value that is not positive is NaN."""
        y = y / self.unit
        return np.log(np.where(y > 0, y, np.nan)) if self.multiplicative else y

    def _covariate_effect(self, data: Segment) -> np.ndarray:
        used = self.coefficients != 0
        return data.X[:, used] @ self.coefficients[used] if used.any() else np.zeros(len(data))

    def _nearest_knots(self, places: np.ndarray) -> np.ndarray:
        n_knots = self.n_knots[:, None]
        return np.rint(places * n_knots).astype(np.intp) % n_knots


def _regress(y: np.ndarray, X: np.ndarray, lag: int) -> np.ndarray:
    """The covariates' coefficients, from changes over a cycle, which the seasons do not affect."""
    changes, moves = y[lag:] - y[:-lag], X[lag:] - X[:-lag]
    known, units = ~np.isnan(changes), np.maximum(np.ptp(X, axis=0), 1e-300)
    moves = moves[known] / units
    moves -= moves.mean(axis=0)
    # A ridge penalty: a covariate that repeats every cycle gets no effect, and the seasons take it.
    gram = moves.T @ moves
    gram += np.diag(0.01 * gram.diagonal() + 1e-4 * len(moves))
    return np.linalg.solve(gram, moves.T @ changes[known]) / units
