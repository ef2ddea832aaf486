"""Fitted models of exponential smoothing, for one series or many, and their forecasts."""

from typing import NamedTuple

import numpy as np

from skts.arrays import groups
from skts.distributions import Distribution, Mixture, Normal
from skts.distributions.uncertainty import aicc_penalty, freedom, least_persistence
from skts.forecasters.ets.form import Form, codes
from skts.forecasters.ets.recursion import project, run, variances, walk
from skts.storage.former import former_classes
from skts.validation import TooShortError

__getattr__ = former_classes("Model")


class Stretches(NamedTuple):
    """Where to filter: each stretch of rows starts from its own states, and holds some origins."""

    series: np.ndarray
    """The row of ``Models`` that serves each stretch."""
    states: np.ndarray
    firsts: np.ndarray
    counts: np.ndarray
    """How many of the origins lie in each stretch."""


class Models(NamedTuple):
    """The arrays have a row for each series and, from ``rates`` on, a column for each form.

    States, and sigma if the error is additive, count in units of the series' ``scale``.
    """

    forms: tuple[Form, ...]
    scale: np.ndarray
    n_observed: np.ndarray
    rates: np.ndarray
    initial: np.ndarray
    sigma: np.ndarray
    """NaN if there was only one observation."""
    loglikelihood: np.ndarray
    """Minus infinity where a form is no candidate for a series."""
    n_parameters: np.ndarray
    weights: np.ndarray
    """Each model's share of its series' forecast."""
    counts_estimates: bool = True
    """Whether intervals allow for the error of the estimates."""

    @property
    def aicc(self) -> np.ndarray:
        """The criterion. It stays finite on the shortest series, so that an exact fit counts."""
        n = np.maximum(self.n_observed[:, None], self.n_parameters + 2)
        return aicc_penalty(self.n_parameters, n) - 2 * self.loglikelihood

    def plausible(self) -> np.ndarray:
        """The log-likelihoods, less those of models that cannot be trusted.

        Values near 0 make relative errors huge, and a short series barely measures them. An
        additive error that is divided by a seasonal factor near 0 throws the level off. A series
        that has no other model keeps these.
        """
        measured, kinds = (self.sigma < 0.75) & (self.n_observed[:, None] >= 8), codes(self.forms)
        is_steady = ~kinds.scales | (self.initial[..., 2:].min(axis=2) > self.sigma / 2)
        kept = np.where(np.where(kinds.relative, measured, is_steady), self.loglikelihood, -np.inf)
        return np.where(kept.max(axis=1, keepdims=True) > -np.inf, kept, self.loglikelihood)

    def states(self, at: Stretches, y: np.ndarray, origins: np.ndarray, reach: int) -> np.ndarray:
        """The states at each origin, with the seasons of ``reach`` steps at most."""
        own = self.rates[at.series], codes(self.forms).scales, self.weights[at.series]
        edges, reach = np.append(0, at.counts.cumsum()), min(reach, at.states.shape[2] - 2)
        # Copies, since a read-only or strided array would make numba compile again.
        rows = np.array(y[: origins[-1]]), np.array(at.firsts), edges, np.array(origins, np.intp)
        return run(np.array(at.states), *own, self.scale[at.series], *rows, reach)

    def forecast(self, series: np.ndarray, states: np.ndarray, horizon: int) -> np.ndarray:
        """The weighted average of the paths with no errors, from the states of these series."""
        scales, weights = codes(self.forms).scales, self.weights[series]
        paths = project(states, self.rates[series], scales, weights, horizon)
        return self.scale[series, None] * paths

    def distribution(self, series: np.ndarray, states: np.ndarray, horizon: int) -> Distribution:
        """What may follow the states of these series, which are in increasing order."""
        if self.n_observed[series].min() < 2:
            raise TooShortError("An interval needs at least 2 observations. Fit a longer series.")
        columns = self.weights[series].any(axis=0).nonzero()[0]
        members = [self._normal(series, j, states[:, j].copy(), horizon) for j in columns]
        weights = list(self.weights[series][:, columns, None].swapaxes(0, 1))
        mixture = Mixture(weights, members)
        return mixture if series[0] == series[-1] else _Joint(mixture, self, series, states)

    def _normal(self, series: np.ndarray, column: int, states: np.ndarray, horizon: int) -> Normal:
        """The distribution under one form. Its paths are right only for a single series."""
        form, rates, n = self.forms[column], self.rates[series, column], self.n_observed[series]
        kinds, used = (form.scales, form.error == "mul"), self.weights[series, column, None] > 0
        scale, sigma = self.scale[series, None], self.sigma[series, column, None]
        mean = scale * project(
            states[:, None], rates[:, None], codes((form,)).scales, 1.0 * used, horizon
        )
        doubtful, slope_variance = self._doubts(form, rates, n)
        ratios = np.where(used, variances(states, doubtful, *kinds, slope_variance, horizon), 0)
        degrees: np.ndarray | float = np.inf
        if self.counts_estimates:
            ratios *= 1 + 1 / n[:, None]
            degrees = np.where(used[:, 0], freedom(n, self.n_parameters[series, column] - 1), 2.0)

        def simulate(rows: np.ndarray, shocks: np.ndarray) -> np.ndarray:
            """Paths of the recursion, which takes the estimates as known, stretched to fit."""
            moving = np.column_stack([doubtful[rows, :3], rates[rows, 3]])
            paths = walk(states[rows], moving[0], *kinds, np.multiply(sigma[0], shocks, order="C"))
            own = variances(states[rows], moving, *kinds, np.zeros(len(rows)), horizon)
            stretch = np.sqrt(ratios[rows] / np.where(own > 0, own, 1))[:, None]
            return mean[rows, None] + stretch * (scale[0] * paths - mean[rows, None])

        return Normal(mean, scale * sigma * np.sqrt(ratios), simulate, degrees)

    def _doubts(self, form: Form, rates: np.ndarray, n: np.ndarray) -> tuple[np.ndarray, ...]:
        """The least rates that the data cannot rule out, and the variance of the slope.

        A slope is as uncertain as a random walk's drift. Its variance is damped over twice the
        series' length, so that intervals at far horizons stay usable.
        """
        (alpha, beta, gamma, phi), has_trend = rates.T, bool(form.trend)
        if not self.counts_estimates:
            return rates, alpha**2 / n * (form.trend == "theta")
        alpha = np.maximum(alpha, least_persistence(n))
        beta, phi = np.maximum(beta, alpha / n) * has_trend, np.minimum(phi, 1 - 0.5 / n)
        return np.column_stack([alpha, beta, gamma, phi]), alpha**2 / n * has_trend


class _Joint(Distribution):
    """Many series: quantiles for all at once, and paths for one at a time, from its own models."""

    def __init__(
        self, mixture: Mixture, models: Models, series: np.ndarray, states: np.ndarray
    ) -> None:
        self.mixture, self.models, self.series, self.states = mixture, models, series, states
        self.mean = mixture.mean

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        return self.mixture.quantiles(levels)

    def paths(self, rows: np.ndarray, shocks: np.ndarray) -> np.ndarray:
        paths = np.empty((len(rows), *shocks.shape))
        for some in groups(self.series[rows]):
            own = self.series[rows[some]], self.states[rows[some]], self.mean.shape[1]
            paths[some] = self.models.distribution(*own).paths(np.arange(len(some)), shocks)
        return paths
