"""The ridge regression of the linear path.

``RidgeCV`` decomposes the whole table, which is too slow to repeat for each of many forecast
steps. This works on the Gram matrix ``X'X``, and chooses the penalty by generalised
cross-validation (Golub, Heath and Wahba, 1979).
"""

import numpy as np

_PENALTIES = np.logspace(-10, 1, 23)
_REWEIGHTINGS = 2


def ridge(
    X: np.ndarray, y: np.ndarray, weight: np.ndarray, robust: bool = False
) -> tuple[np.ndarray, float]:
    """The coefficients and the intercept. The columns of ``X`` must be standardised.

    If ``robust``, errors above the median are weighed down, which approaches least absolute error.
    """
    coef, intercept = _solve(X, y, weight)
    for _ in range(_REWEIGHTINGS if robust else 0):
        errors = np.abs(y - X @ coef - intercept) * np.sqrt(weight)
        median = np.median(errors)
        if not median:
            break
        coef, intercept = _solve(X, y, weight * median / np.maximum(errors, median))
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
    # Each slope costs two degrees of freedom. With one, nearly collinear columns get large slopes
    # that cancel on the training rows but not outside their range.
    residual_dof = len(y) - 1 - 2 * n_slopes
    scores = np.where(
        residual_dof >= 1, np.maximum(errors, 0) / np.maximum(residual_dof, 1) ** 2, np.inf
    )
    coef = directions @ candidates[scores.argmin() if residual_dof[-1] >= 1 else -1]
    return coef, float(y_mean - X_mean @ coef)
