"""The distribution of sparse demand: nothing, or else a size."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from skts.compiled.compilation import compiled
from skts.distributions import Distribution

_LARGE = 30
"""From this mean size on, a rounded continuous distribution serves for counts."""


@dataclass
class Demand(Distribution):
    """Each array has one value for each origin.

    A small whole size is 1 plus a negative binomial count. Any other size is lognormal, or
    normal if the series has had ``returns``, and is rounded if ``whole``.
    """

    chance: np.ndarray
    size: np.ndarray
    spread: np.ndarray
    """The mean and the standard deviation of a demand's size."""
    whole: np.ndarray
    returns: np.ndarray
    alpha: np.ndarray
    beta: np.ndarray
    """The smoothing rates of the size and of the chance."""
    horizon: int

    def __post_init__(self) -> None:
        self.mean = np.repeat((self.chance * self.size)[:, None], self.horizon, axis=1)
        self.floor = np.where(self.returns, -np.inf, 0.0)

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        chance, size = self.chance[:, None], self.size[:, None]
        values = self._invert(np.arange(len(size)), chance, size, 1 - levels)
        return np.repeat(values[..., None], self.horizon, axis=2)

    def paths(self, rows: np.ndarray, shocks: np.ndarray) -> np.ndarray:
        """Each path smooths its own demands, so a total also allows for a change in the rate."""
        paths, tails = np.empty((len(rows), *shocks.shape)), ndtr(-shocks)
        chance, size = self.chance[rows, None], self.size[rows, None]
        for step in range(self.horizon):
            paths[..., step] = values = self._invert(rows, chance, size, tails[:, step])
            chance = chance + self.beta[rows, None] * ((values != 0) - chance)
            size = size + self.alpha[rows, None] * (values != 0) * (values - size)
        return paths

    def _invert(
        self, rows: np.ndarray, chance: np.ndarray, size: np.ndarray, tails: np.ndarray
    ) -> np.ndarray:
        """The demand that is exceeded with each probability, shape (row, probability)."""
        chance, size, tails = np.broadcast_arrays(chance, size, tails)
        values, signed = np.zeros(chance.shape), self.returns[rows]
        if signed.any():
            values[signed] = self._invert_signed(
                rows[signed], *(x[signed] for x in (chance, size, tails))
            )
        some = (tails < chance) & ~signed[:, None]
        origins = rows[some.nonzero()[0]]
        size, tails = size[some], tails[some] / chance[some]
        spread, whole = self.spread[origins], self.whole[origins]
        # A negative binomial varies at least as much as a Poisson count. Sizes that vary less, as
        # when every order is a pack of 12, are rounded lognormal ones instead.
        counted = whole & (size < _LARGE) & ((size < 3) | (spread > np.sqrt(np.abs(size - 1))))
        variance = np.log1p((spread / size) ** 2)
        sizes = size * np.exp(-ndtri(tails) * np.sqrt(variance) - variance / 2)
        sizes = np.where(whole, np.maximum(np.rint(sizes), 1), sizes)
        sizes[counted] = 1 + _counts(size[counted] - 1, spread[counted] ** 2, tails[counted])
        values[some] = sizes
        return values

    def _invert_signed(
        self, rows: np.ndarray, chance: np.ndarray, size: np.ndarray, tails: np.ndarray
    ) -> np.ndarray:
        """Sales fill the upper tail and returns the lower, with zeros between."""
        shares = np.array([tails, 1 - tails]) / np.maximum(chance, 1e-300)
        above, below = self.spread[rows, None] * ndtri(shares.clip(1e-16, 1 - 1e-16))
        sales = np.where(shares[0] < 1, np.maximum(size - above, 0), 0)
        values = sales + np.where(shares[1] < 1, np.minimum(size + below, 0), 0)
        return np.where(self.whole[rows, None], np.rint(values), values)


@compiled
def _counts(means: np.ndarray, variances: np.ndarray, tails: np.ndarray) -> np.ndarray:
    """Negative binomial quantiles, by summing probabilities; Poisson's if the variance is lower."""
    counts = np.zeros(len(means))
    for i in range(len(means)):
        if means[i] <= 0:
            continue
        # Limit the dispersion, or a mean near 0 would come from rare, huge counts alone.
        success = max(min(means[i] / max(variances[i], 1e-300), 1 - 1e-9), 0.02 / (1 + means[i]))
        shape = means[i] * success / (1 - success)
        probability = math.exp(shape * math.log(success))
        count, beyond = 0, 1 - probability
        while beyond > tails[i] and (probability > 1e-15 or count < means[i]):
            probability *= (shape + count) / (count + 1) * (1 - success)
            count, beyond = count + 1, beyond - probability
        counts[i] = count
    return counts
