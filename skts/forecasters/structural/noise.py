"""The parameters of the errors: their priors, and their estimation by Fisher scoring.

The *pace* says how many steps of a series match one step of daily data in how much its errors
change. It sets the priors, so that one set of them serves all frequencies.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from skts.forecasters.structural.kalman import Weights, whiten

_SPREADS = np.array([1.5, 1.5, 1.5, 1.5, 0.7, 0.7, 0.7, 1.5, 1.0, 1.0, 1.0])
"""The prior standard deviations of the parameters."""
_FREEDOM = 8
"""That of the prior, a Student's t: some series are nothing like the usual one."""
_FURTHEST = 8
"""How many standard deviations a parameter may be from its prior mean, however long the series."""
STARTS = np.pad(
    [[0, 0, 0, 0], [-4, -4, -2, -2], [1, 1, 1, 3], [0, 6, 0, 0], [7, 0, 0, 0], [-1, 10, 0, 0]],
    ((0, 0), (0, 7)),
)
"""Where a search may start, from the prior means: there; mostly noise; smooth; a changing trend; a
random walk; a trend that has turned sharply."""


class Rhythm(NamedTuple):
    """What the frequency says about the errors."""

    pace: float
    slots: tuple[int, int]
    """The slots of the two seasons that may drift; 1 if there is no such season."""

    def usual(self) -> np.ndarray:
        """The prior means of the parameters, all logarithms, in the order that ``systems`` reads.

        The variances are over that of the noise and the fast term together; the fast term's own is
        over that of the noise. A life is the steps in which a state decays to 1/e.
        """
        pace, level = self.pace, 0.003 / self.pace**3
        variances = level, 0.002 * level / pace**2, 0.04, 0.5 * max(pace, 1) ** 2
        lives, odds = pace * np.array([35, 2.5, 60]), (0.03, 0.05, 0.05, 10)
        return np.log([*variances, *lives, *odds])

    def systems(self, parameters: np.ndarray) -> np.ndarray:
        """The fields of ``System`` along the last axis, scaled so a few steps' change is near 1."""
        level, slope, slow, fast, *lives = np.exp(parameters[..., :7]).T
        noise, fast = 1 / (1 + fast), fast / (1 + fast)
        coupling, short, long, season_decay = expit(parameters[..., 7:]).T
        slow_decay, fast_decay, slope_decay = np.exp(-1 / np.array(lives))
        lag = 1 + 4 * self.pace
        total = noise + fast * (1 - fast_decay**lag) + slow * (1 - slow_decay**lag)
        total += (level * lag + slope * lag**2) / 2
        shocks = [noise, level, slope * (1 - slope_decay**2)]
        shocks += [slow * (1 - slow_decay**2), fast * (1 - fast_decay**2)]
        gains = [0.7 * gain * (slots > 1) for gain, slots in zip((short, long), self.slots)]
        coupling = 2 * coupling * (1 - fast_decay)
        rest = [slope_decay, slow_decay, fast_decay, coupling, *gains, season_decay]
        return np.ascontiguousarray(np.array([*(shocks / total), *rest]).T)


class Likelihood(NamedTuple):
    """Of the residuals of some series, of shape (series, step, 1 + draws).

    The further columns are draws of the error in the fitted effects. Their squares count too, as
    in the EM algorithm, or the noise would seem to lack whatever the effects have absorbed.
    """

    residuals: np.ndarray
    weights: Weights
    slots: np.ndarray
    rhythm: Rhythm
    centre: np.ndarray
    """The prior mean of the parameters."""

    def costs(self, trials: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Minus twice the log posterior of (trial, series); the innovations; their log variance."""
        systems = self.rhythm.systems(trials.reshape(-1, trials.shape[-1]))
        n_slots, shape = sum(self.rhythm.slots), (*trials.shape[:2], -1)
        white, variances = whiten(self.residuals, systems, self.weights, self.slots, n_slots)
        count = np.maximum(np.count_nonzero(self.weights.precision, axis=1) - 1, 1)
        flat, logs = white.reshape(shape), np.log(variances).reshape(shape)
        squares = np.einsum("...i,...i", flat, flat) / count + 1e-20
        prior = _FREEDOM * np.log1p(((trials - self.centre) / _SPREADS) ** 2 / _FREEDOM).sum(-1)
        errors = white[..., 0].reshape(shape) / np.sqrt(squares)[..., None]
        return count * np.log(squares) + logs.sum(axis=-1) + prior, errors, logs

    def best_of(self, trials: np.ndarray) -> np.ndarray:
        """For each series, the likeliest of its trials."""
        return trials[self.costs(trials)[0].argmin(axis=0), np.arange(trials.shape[1])]

    def improved(self, parameters: np.ndarray) -> np.ndarray:
        """The parameters after one step of Fisher scoring (Harvey, 1989, section 3.4.6)."""
        nudge, size = 1e-3, parameters.shape[1]
        nudges = nudge * np.eye(size + 1, size, -1)
        costs, errors, logs = self.costs(parameters + nudges[:, None])
        gradient = (costs[1:] - costs[0]).T / (2 * nudge)
        seen = self.weights.precision > 0
        wider = logs[1:] - logs[0]
        wider -= seen * wider.sum(axis=-1, keepdims=True) / np.maximum(seen.sum(axis=1), 1)[:, None]
        moved = errors[1:] - errors[0] * (1 - wider / 2)
        slopes = np.concatenate([moved, wider / 2**0.5], axis=-1).swapaxes(0, 1) / nudge
        information = slopes @ slopes.swapaxes(1, 2) + np.diag(_SPREADS**-2.0)
        step = -np.linalg.solve(information, gradient[..., None])[..., 0]
        step /= np.maximum(np.abs(step).max(axis=1, keepdims=True) / 2, 1)
        trials = parameters + np.array([0.3, 1, 2])[:, None, None] * step
        usual, reach = self.rhythm.usual(), _FURTHEST * _SPREADS
        return self.best_of(trials.clip(usual - reach, usual + reach))
