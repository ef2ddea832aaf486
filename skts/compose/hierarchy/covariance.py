"""The covariance of the series' errors, as a diagonal plus a matrix of low rank.

Correlations are shrunk towards 0 by the rule of Schäfer and Strimmer (2005). Every sum over pairs
of series is taken from products over pairs of steps, so the cost is linear in the series.
"""

from dataclasses import dataclass

import numpy as np

_MIN_ERRORS = 4
_NEW_VARIANCE = 0.01
"""The variance of a series with fewer errors, as a share of the median.

It is small, so reconciling barely moves that series, of which its totals' models know little.
"""
_MIN_SHRINKAGE = 1e-6
_MIN_VARIANCE = 1e-10
"""As a share of the median. With these floors, the covariance can always be inverted."""


@dataclass(slots=True)
class ErrorSummary:
    """A summary of one-step errors. Each array has one row for each series."""

    squares: np.ndarray
    variances: np.ndarray
    """The mean square and the variance, in a common unit; NaN if there are too few errors."""
    scores: np.ndarray
    """The centred errors at each step, scaled so that products of rows are correlations."""
    shrinkage: float

    @classmethod
    def of(cls, errors: np.ndarray, method: str) -> "ErrorSummary":
        """Summarise errors of shape (series, step), which are NaN where there are none."""
        known = np.isfinite(errors)
        known &= (counts := known.sum(axis=1))[:, None] >= _MIN_ERRORS
        errors = np.where(known, errors, 0)
        errors /= np.abs(errors).max(initial=0) or 1  # Keeps the squares from overflowing.
        counts = np.where(counts >= _MIN_ERRORS, counts, np.nan)
        centred = np.where(known, errors - (errors.sum(axis=1) / counts)[:, None], 0)
        sums, squares = (np.einsum("ij,ij->i", x, x) for x in (centred, errors))
        sums[sums < 1e-20 * squares] = 0  # The error is constant, but for rounding.
        scores = centred / np.sqrt(np.where(sums > 0, sums, np.inf))[:, None]
        shrinkage = _shrinkage(scores) if method == "mint" else 1.0
        return cls(squares / counts, sums / (counts - 1), scores, shrinkage)

    def take(self, series: np.ndarray) -> "ErrorSummary":
        """The rows of these series. One that came after the fit has no errors."""
        new = series >= len(self.squares)
        squares, variances, scores = (
            x.take(series, axis=0, mode="clip") for x in (self.squares, self.variances, self.scores)
        )
        squares[new], variances[new], scores[new] = np.nan, np.nan, 0
        return ErrorSummary(squares, variances, scores, self.shrinkage)

    def covariance(self, method: str, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """``d`` and ``F`` of the method's covariance ``diag(d) + F @ F.T``.

        ``sizes`` counts the bottom series in each series.
        """
        if method == "ols":
            return np.ones(len(sizes)), self.scores[:, :0]
        variances = self.squares if method == "wls" else self.variances
        known = variances > 0
        median = np.median((variances / sizes)[known]) if known.any() else 1.0
        variances = np.where(np.isnan(variances), _NEW_VARIANCE * sizes, variances / median)
        variances = np.maximum(variances, _MIN_VARIANCE * sizes)
        if method == "wls":
            return variances, self.scores[:, :0]
        diagonal = variances * np.where(self.scores.any(axis=1), self.shrinkage, 1)
        return diagonal, np.sqrt(variances - diagonal)[:, None] * self.scores


def _shrinkage(scores: np.ndarray) -> float:
    """The summed variance of the correlations between series, over their summed square."""
    n_steps, squares = scores.shape[1], np.square(scores)
    correlations = np.square(scores.T @ scores).sum() - np.square(squares.sum(axis=1)).sum()
    if not correlations > 1e-12:
        return 1.0
    products = np.square(squares.sum(axis=0)).sum() - np.square(squares).sum()
    variance = (n_steps * products - correlations) / (n_steps - 1)
    return float(np.clip(variance / correlations, _MIN_SHRINKAGE, 1))
