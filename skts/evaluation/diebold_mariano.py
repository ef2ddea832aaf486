"""The Diebold-Mariano test of whether one forecaster is more accurate than another."""

import numpy as np
from scipy.special import stdtr


def diebold_mariano(differences: np.ndarray, overlap: int) -> float:
    """The one-sided p-value for a positive mean of loss differences, one for each origin.

    Forecasts fewer than ``overlap`` origins apart share a shock, so their autocovariances enter
    the variance. The statistic has the small-sample correction of Harvey, Leybourne and Newbold
    (1997), and the Bartlett weights if the plain sum is not positive.
    """
    size = len(differences)
    if size < 2 * overlap or not differences.any():
        return np.nan
    centred, lags = differences - differences.mean(), np.arange(overlap)
    terms = np.array([centred[lag:] @ centred[: size - lag] for lag in lags]) / size
    terms[1:] *= 2
    variance = terms.sum() if terms.sum() > 0 else terms @ (1 - lags / overlap)
    if variance <= 0:
        return float(differences.mean() < 0)
    correction = (size + 1 - 2 * overlap + overlap * (overlap - 1) / size) / size
    return float(stdtr(size - 1, -differences.mean() * np.sqrt(correction * size / variance)))
