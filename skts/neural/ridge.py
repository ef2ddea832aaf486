"""The ridge regression of the linear path.

``RidgeCV`` decomposes the whole table, which is too slow to repeat for each of many forecast
steps. This works on the products of the columns, and chooses the penalty by generalised
cross-validation (Golub, Heath and Wahba, 1979).
"""

import numpy as np

_PENALTIES = np.logspace(-10, 1, 23)
_REWEIGHTINGS = 2


def ridge(
    X: np.ndarray, y: np.ndarray, weight: np.ndarray, robust: bool = False
) -> tuple[np.ndarray, float]:
    """The coefficients and the intercept, for columns of a size near 1.

    If ``robust``, errors above the median are weighed down, which approaches least absolute error.
    """
    coef, intercept = _solve(X, y, weight)
    for _ in range(_REWEIGHTINGS if robust else 0):
        errors = np.abs(y - X @ coef - intercept) * np.sqrt(weight)
        usual = np.median(errors)
        if not usual:
            break
        coef, intercept = _solve(X, y, weight * usual / np.maximum(errors, usual))
    return coef, intercept


def _solve(X: np.ndarray, y: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, float]:
    share = weight / weight.sum()
    X_mean, y_mean = share @ X, share @ y
    X = X - X_mean
    X *= np.sqrt(share)[:, None]
    y = (y - y_mean) * np.sqrt(share)
    variances, directions = np.linalg.eigh(X.T @ X)
    variances, covariances = np.maximum(variances, 0), directions.T @ (y @ X)
    candidates = covariances / (variances + _PENALTIES[:, None])
    errors = y @ y - (candidates * (2 * covariances - variances * candidates)).sum(axis=1)
    n_slopes = (variances / (variances + _PENALTIES[:, None])).sum(axis=1)
    # Each slope counts twice. Otherwise nearly collinear columns get large slopes that cancel
    # on the training rows, and not beyond their range.
    n_spare = len(y) - 1 - 2 * n_slopes
    scores = np.where(n_spare >= 1, np.maximum(errors, 0) / np.maximum(n_spare, 1) ** 2, np.inf)
    coef = directions @ candidates[scores.argmin() if n_spare[-1] >= 1 else -1]
    return coef, float(y_mean - X_mean @ coef)
