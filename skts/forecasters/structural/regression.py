"""Fit the effects and the errors of a stack of series together.

Each round whitens the columns, solves a ridge regression, and runs the robust filter through the
residuals to weigh the rows anew. So a value is an outlier only if the effects do not explain it.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from skts.base.adjustment import NO_ORIGINS
from skts.forecasters.structural.kalman import Weights, whiten
from skts.forecasters.structural.loading import Loading
from skts.forecasters.structural.noise import Likelihood, Rhythm
from skts.forecasters.structural.ridge import Posterior, Prior, ceilings
from skts.forecasters.structural.steps import lone_steps
from skts.forecasters.structural.tracking import (
    MEMORY_SIZE,
    SURPRISE,
    Habits,
    Residuals,
    Track,
    follow,
)

_N_DRAWS = 7
_SETTLED, _SHORT_SEASON = 3, 13
"""A season with so many cycles, or so few steps, is not mistaken for a step of the level."""
_FREE_DRIFT = 10
"""The size of the whole drift while the parameters of the errors are estimated."""


class Stack(NamedTuple):
    """Series padded at their ends with NaN; the first two axes are (series, step)."""

    values: np.ndarray
    columns: np.ndarray
    slots: np.ndarray
    activity: np.ndarray
    rhythm: Rhythm

    @property
    def spans(self) -> np.ndarray:
        """The steps up to each series' last value, as a column."""
        return self.values.shape[1] - np.isnan(self.values[:, ::-1]).argmin(axis=1, keepdims=True)


class FitRecipe(NamedTuple):
    """Where a fit starts, and how long it works on each series."""

    prior: Prior
    settings: np.ndarray
    """Likely parameters of the errors. The first are their prior mean."""
    robust: bool
    trials: int = 8
    """The most rounds without the sharp columns."""
    size_updates: int = 2
    scoring_steps: int = 2
    n_origins: int = 100
    sigma: float = 0.1
    """The usual noise, over the size of the series."""


class SeriesFit(NamedTuple):
    """The estimates; each array has a row for each series."""

    coefficients: np.ndarray
    errors: np.ndarray
    """Their standard errors."""
    known: np.ndarray
    """The share of each that the data has determined. Their sum is the degrees of freedom."""
    centre: np.ndarray
    sigma: np.ndarray
    noise: np.ndarray
    loading: Loading
    habits: Habits


class Solver:
    """A fit under way. With ``pool``, the recipe is learned from the series too."""

    def __init__(self, stack: Stack, recipe: FitRecipe, pool: bool = False) -> None:
        self.stack, self.recipe, self.given = stack, recipe, recipe.prior if pool else None
        self.spans, seen = stack.spans, ~np.isnan(stack.values)
        self.count = np.maximum(seen.sum(axis=1) - 1, 1)
        self.centre = np.nansum(stack.values, axis=1) / np.maximum(seen.sum(axis=1), 1)
        target = (
            np.nan_to_num(stack.values - self.centre[:, None]) - stack.columns @ recipe.prior.mean
        )
        self.table = np.concatenate([stack.columns, target[..., None]], axis=2)
        self.ceiling = ceilings(recipe.prior.size, recipe.prior.period, self.spans)
        self.sizes = np.minimum(recipe.prior.size, self.ceiling)
        self.weights = Weights(
            seen * 1.0, np.zeros(seen.shape), np.zeros(seen.shape), np.ones(seen.shape)
        )
        self.noise, self.loading = (
            np.tile(recipe.settings[0], (len(seen), 1)),
            Loading.even(len(seen)),
        )
        self.tolerance = np.full(len(seen), SURPRISE if recipe.robust else np.inf)

    def result(self) -> SeriesFit:
        """Two rounds, between which the parameters of the errors are estimated."""
        if self.recipe.trials and self.recipe.robust:
            self.weights = self._trial()
        self.solve()
        if self.recipe.trials and self.recipe.robust:
            self._choose_tolerance()
        self.reweigh()
        self.tune(self.recipe.scoring_steps)
        return self.solve(final=True)

    def _trial(self) -> Weights:
        """Without the sharp columns a burst shows as outliers. They explain it if it recurs."""
        plain, periods = ~self.recipe.prior.sharp, self.recipe.prior.period
        trial = self._with_only(plain)
        if (is_young := periods > max(self.spans.max() / _SETTLED, _SHORT_SEASON)).any():
            jumps = self._with_only(plain & ~is_young).steps(periods.max())
            trial.weights = trial.weights._replace(jumps=jumps)
        before = trial.solve().sigma
        trial.reweigh()
        for _ in range(self.recipe.trials - 1):
            trial.tune(0)
            sigma = trial.solve().sigma
            trial.reweigh()
            if (sigma > 0.7 * before).all():  # Else gross outliers are still losing weight.
                break
            before = sigma
        return trial.weights

    def _with_only(self, columns: np.ndarray) -> "Solver":
        stack = self.stack._replace(columns=self.stack.columns.compress(columns, axis=2))
        prior = self.recipe.prior.take(columns)
        return Solver(stack, self.recipe._replace(prior=prior, size_updates=1))

    def steps(self, period: float) -> np.ndarray:
        """The jumps that a season of this period should not be given to explain."""
        self.solve()
        jumps = self._run(self.tolerance).jumps.reshape(self.stack.values.shape)
        return lone_steps(self.rows.values.reshape(jumps.shape), jumps, period)

    def solve(self, final: bool = False) -> SeriesFit:
        """Estimate the coefficients and their sizes."""
        stack, prior, rhythm = self.stack, self.recipe.prior, self.stack.rhythm
        systems = rhythm.systems(self.noise)
        # Steps so short that neighbours all but agree say too little about slow effects.
        rough = systems.copy()
        rough[:, 0] += 0.6 * max(1 - 1 / rhythm.pace, 0)
        white = whiten(self.table, rough, self.weights, stack.slots, sum(rhythm.slots))[0]
        gram = white.swapaxes(1, 2) @ white
        for update in range(self.recipe.size_updates):
            posterior, shift = (
                Posterior.of(gram, self.sizes, self.count, self.recipe.sigma),
                -prior.mean,
            )
            prior = prior if self.given is None else posterior.pooled(prior, self.given)
            self.sizes = np.minimum(posterior.resized(prior, update == 0), self.ceiling)
            if not final:  # What is shrunk off the drift would pass for a wandering level.
                self.sizes[:, 0] = np.maximum(self.sizes[:, 0], _FREE_DRIFT / self.spans[:, 0])
            if (shift := shift + prior.mean).any():
                self.table[..., -1] -= stack.columns @ shift
                gram[:, -1] -= shift @ gram[:, :-1]
                gram[..., -1] -= gram[..., :-1] @ shift
        self.recipe = self.recipe._replace(prior=prior)
        self.posterior = posterior = Posterior.of(gram, self.sizes, self.count, self.recipe.sigma)
        coefficients, sigma = prior.mean + self.sizes * posterior.mean, posterior.sigma[:, 0]
        coefficients[coefficients * prior.sign < 0] = 0
        errors = self.sizes * np.sqrt(posterior.doubt) * posterior.sigma
        # A drift lasts for about half as long as it has, and for longer if it is beyond doubt.
        drift, doubt = coefficients[:, 0] / sigma, errors[:, 0] / sigma
        lasting = self.spans[:, 0] * 0.5 * (1 + (drift / (3 * doubt + 1e-100)) ** 2)
        decay, straight = np.exp(-1 / np.minimum(lasting, 1e6)), np.full(len(sigma), 1e-30)
        habits = Habits(
            systems,
            drift,
            doubt**2,
            decay,
            straight,
            self.tolerance,
            self.spans[:, 0],
            stack.activity,
        )
        self.fit = SeriesFit(
            coefficients,
            errors,
            1 - posterior.doubt,
            self.centre,
            sigma,
            self.noise,
            self.loading,
            habits,
        )
        self.rows, self.effects = residuals_of(stack, self.fit)
        return self.fit

    def _run(self, tolerance: np.ndarray) -> Track:
        return run(self.rows, self.fit.habits._replace(tolerance=tolerance), self.stack.rhythm)

    def _choose_tolerance(self) -> None:
        """As wide as the surprises that have lasted, and narrow if they were spikes."""
        powers = np.arange(3)
        errors = np.abs([self._run(3**k * self.tolerance).errors for k in powers])
        losses = np.log1p(errors).reshape(len(powers), len(self.count), -1).sum(axis=2).T
        odds = -2 * losses - powers * (2 + np.log(self.stack.rhythm.pace))
        self.tolerance = self.tolerance * 3 ** (softmax(odds, axis=1) @ powers)

    def reweigh(self) -> None:
        """Find the outliers, the jumps and the loading."""
        (values, _, slots, activity, rhythm), track = self.stack, self._run(self.tolerance)
        deviations = track.deviations.reshape(values.shape) + 0 * values
        self.loading = Loading.of(deviations, self.effects, slots, activity, rhythm)
        series = np.arange(len(values))[:, None]
        self.weights = _weights(track, self.loading.at(series, slots, self.effects, rhythm))

    def tune(self, n_steps: int) -> None:
        """Estimate the parameters of the errors from the residuals."""
        stack, posterior, settings = self.stack, self.posterior, self.recipe.settings
        directions = (self.recipe.prior.mean - self.fit.coefficients)[..., None]
        if n_steps:
            draws = (self.sizes * posterior.sigma)[..., None] * (
                posterior.root @ _draws(self.sizes.shape[1])
            )
            directions = np.concatenate([directions, draws], axis=2)
        residuals = stack.columns @ directions
        residuals[..., 0] += self.table[..., -1]
        # Of short steps only some pairs count, or the parameters would suit only the next step.
        counted = stack.slots[..., 0] % (2 * max(round(stack.rhythm.pace), 1)) < 2
        weights = self.weights._replace(precision=self.weights.precision * counted)
        likelihood = Likelihood(residuals, weights, stack.slots, stack.rhythm, settings[0])
        self.noise = likelihood.best_of(settings[:, None].repeat(len(residuals), axis=1))
        for _ in range(n_steps):
            self.noise = likelihood.improved(self.noise)


@lru_cache(maxsize=8)
def _draws(size: int) -> np.ndarray:
    return np.random.default_rng(0).choice([-1, 1], (size, _N_DRAWS)) / _N_DRAWS**0.5


def residuals_of(stack: Stack, fit: SeriesFit) -> tuple[Residuals, np.ndarray]:
    """What the effects leave of the series, in standard deviations; and the effects."""
    effects = (stack.columns[..., 1:] @ fit.coefficients[:, 1:, None])[..., 0]
    values = (stack.values - fit.centre[:, None] - effects) / fit.sigma[:, None]
    loading = fit.loading.at(np.arange(len(values))[:, None], stack.slots, effects, stack.rhythm)
    bounds = np.arange(len(values) + 1) * values.shape[1]
    return Residuals(values.ravel(), loading.ravel(), stack.slots.reshape(-1, 2), bounds), effects


def run(
    rows: Residuals,
    habits: Habits,
    rhythm: Rhythm,
    origins: np.ndarray = NO_ORIGINS,
    horizon: int = 0,
) -> Track:
    """Run the filter through whole series."""
    memory = np.zeros((len(habits.drift), MEMORY_SIZE + sum(rhythm.slots)))
    return follow(rows, habits, memory, rhythm.pace, origins, horizon)


def _weights(track: Track, loading: np.ndarray) -> Weights:
    precision, outliers, jumps = (
        x.reshape(loading.shape) for x in (track.precision, track.outliers, track.jumps)
    )
    # Only their ratios mean anything. Were they all to fall, so would the noise, round after round.
    mean = precision.sum(axis=1, keepdims=True) / np.maximum((precision > 0).sum(1)[:, None], 1)
    return Weights(precision / np.clip(mean / 0.9, 1e-300, 1), outliers, jumps, loading)


def posterior_of(stack: Stack, fit: SeriesFit) -> Posterior:
    """The covariance of a fit's coefficients, which is too large to keep."""
    rows, rhythm = residuals_of(stack, fit)[0], stack.rhythm
    weights = _weights(run(rows, fit.habits, rhythm), rows.loading.reshape(stack.values.shape))
    table = np.pad(stack.columns, ((0, 0), (0, 0), (0, 1)))
    white = whiten(table, fit.habits.systems, weights, stack.slots, sum(rhythm.slots))[0]
    sizes = fit.errors / (fit.sigma[:, None] * np.sqrt(np.maximum(1 - fit.known, 1e-16)))
    return Posterior.of(white.swapaxes(1, 2) @ white, sizes, np.ones(1))
