"""Fit scikit-learn's plain ``Ridge`` without its checks, which are most of a small fit's time."""

import numpy as np
from scipy.linalg.lapack import dpocon, dposv
from sklearn.base import BaseEstimator
from sklearn.linear_model import Ridge

_DEFAULTS = vars(Ridge())


def fit_plain_ridge(ridge: BaseEstimator, table: object, target: np.ndarray) -> bool:
    """Solve the normal equations as ``Ridge.fit`` does, overwriting ``table``.

    Returns False, with nothing fitted, wherever that might use another method, warn or raise:
    for any setting but ``alpha``, a wide table, values that are not finite, or a singular system.
    """
    if type(ridge) is not Ridge or type(ridge.alpha) not in (int, float):
        return False
    if not 0 < ridge.alpha < np.inf or vars(ridge) != _DEFAULTS | {"alpha": ridge.alpha}:
        return False
    if type(table) is not np.ndarray or table.dtype != np.float64 or not table.flags.writeable:
        return False
    if table.ndim != 2 or not 0 < table.shape[1] < len(table) or target.shape[1:] == (1,):
        return False
    with np.errstate(all="ignore"):
        means, mean = table.sum(axis=0) / len(table), target.sum(axis=0) / len(table)
        if not np.isfinite(means.sum() + mean.sum()):
            return False
        table -= means
        gram = table.T @ table
        gram.flat[:: len(gram) + 1] += ridge.alpha
        factor, coef, failed = dposv(gram, table.T @ (target - mean))
    if failed or not dpocon(factor, np.abs(gram).sum(axis=0).max())[0] > np.finfo(float).eps:
        table += means
        return False
    ridge.n_features_in_, ridge.n_iter_, ridge.solver_ = len(gram), None, "cholesky"
    ridge.coef_, ridge.intercept_ = coef.T.copy(), mean - means @ coef
    return True
