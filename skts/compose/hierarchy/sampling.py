"""Paths of many series at once, which move together as their errors did.

Independent paths would cancel out in the totals. A Gaussian copula joins them: each series keeps
its own distribution at each step and its own correlation between steps, and the shocks of
different series are correlated as their one-step errors were.
"""

import numpy as np
from scipy.special import ndtr, ndtri

from skts.arrays import chunks
from skts.distributions import Distribution
from skts.distributions.kinds import normal_shocks
from skts.validation import check_cells

_KNOTS = 41
_MIN_PATHS = 200
_MAX_CELLS = 50_000_000


class JointPaths:
    """Draws base forecasts from one origin. A series with no distribution stays at its mean."""

    def __init__(self, mean: np.ndarray, scores: np.ndarray) -> None:
        """``mean`` has the axes (series, step), and ``scores`` are those of ``ErrorSummary``."""
        size, horizon = mean.shape
        check_cells("The correlations between the steps", 4 * size * horizon * (horizon + _KNOTS))
        shocks, wanted = normal_shocks(horizon), max(_MAX_CELLS // mean.size, _MIN_PATHS)
        self._shocks, self._scores = shocks[:: max(len(shocks) // wanted, 1)], scores
        self.n_paths = len(self._shocks)
        self._max_score = -ndtri(0.5 / self.n_paths)
        self._knots = np.repeat(mean[..., None], _KNOTS, axis=2)
        """Each step's quantiles, at evenly spaced normal scores up to ``_max_score`` in size."""
        self._cholesky = np.zeros((size, horizon, horizon))

    def set_distribution(
        self, series: np.ndarray, distribution: Distribution, rows: np.ndarray
    ) -> None:
        """Take these series' quantiles and correlations from rows of a distribution."""
        levels = ndtr(np.linspace(-self._max_score, self._max_score, _KNOTS))
        ranks = np.clip(levels * self.n_paths - 0.5, 0, self.n_paths - 1 - 1e-9)
        below = ranks.astype(np.intp)
        for some in chunks(len(rows), self._shocks.size):
            paths = distribution.paths(rows[some], self._shocks).swapaxes(1, 2).copy()
            self._cholesky[series[some]] = _correlation_factors(paths)
            paths.sort(axis=2)
            low, high = paths[..., below], paths[..., below + 1]
            self._knots[series[some]] = low + (ranks - below) * (high - low)

    def draw(self, n_paths: int, rng: np.random.Generator) -> np.ndarray:
        """Paths of shape (series, step, path)."""
        size, horizon = self._knots.shape[:2]
        shocks = self._scores @ rng.standard_normal((self._scores.shape[1], horizon * n_paths))
        alone = ~self._scores.any(axis=1)
        shocks[alone] = rng.standard_normal((alone.sum(), horizon * n_paths))
        scores = self._cholesky @ shocks.reshape(size, horizon, n_paths)
        places = np.clip((scores / self._max_score + 1) * (_KNOTS - 1) / 2, 0, _KNOTS - 1 - 1e-9)
        below = places.astype(np.intp)
        low, high = (np.take_along_axis(self._knots, below + side, axis=2) for side in (0, 1))
        return low + (places - below) * (high - low)


def _correlation_factors(paths: np.ndarray) -> np.ndarray:
    """For each series, the Cholesky factor of the correlations between its steps."""
    centred = paths - paths.mean(axis=2, keepdims=True)
    centred = np.nan_to_num(centred / np.abs(centred).max(axis=2, keepdims=True))
    centred /= np.maximum(np.linalg.norm(centred, axis=2, keepdims=True), 1)
    correlations, steps = (1 - 1e-6) * centred @ centred.swapaxes(1, 2), np.arange(paths.shape[1])
    correlations[:, steps, steps] = 1
    return np.linalg.cholesky(correlations)
