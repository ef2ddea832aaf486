"""ARIMA orders, read from the ACF and PACF."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import stats

from skts.diagnostics.correlations import correlogram, lag_correlations
from skts.diagnostics.series import (
    MAX_LAGS,
    MIN_OBSERVED,
    centre,
    check_lags,
    observed,
    read_series,
)
from skts.diagnostics.unit_roots import LEVELS
from skts.forecasters.arima.kpss import CRITICAL, kpss
from skts.hints import Freq, TableLike
from skts.validation import check_choice, check_int


@dataclass(frozen=True, eq=False)
class Orders:
    """ARIMA orders read from the ACF and PACF.

    Attributes
    ----------
    order, seasonal_order : tuple of int
        The likeliest orders, as ``ARIMARegressor`` takes them.
    candidates : list of tuple
        ``order``, then the other plausible orders, for a grid search.
    correlations : DataFrame
        The :func:`autocorrelations` of the differenced series.

    Examples
    --------
    >>> from skts.diagnostics import suggest_orders
    >>> suggest_orders(range(30))
    Orders(order=(0, 1, 0), seasonal_order=(0, 0, 0, 0), candidates=[(0, 1, 0)])
    """

    order: tuple[int, int, int]
    seasonal_order: tuple[int, int, int, int]
    candidates: list[tuple[int, int, int]]
    correlations: pd.DataFrame = field(repr=False)


def suggest_orders(
    y: TableLike,
    *,
    d: int | None = None,
    season_length: int | None = None,
    max_order: int = 10,
    alpha: float = 0.05,
    freq: Freq = None,
) -> Orders:
    """Suggest ARIMA orders, as one would read them from plots of the ACF and PACF.

    The series is differenced until KPSS accepts it. Then p is the last lag at which the PACF
    stands out, and q the same for the ACF. Whichever cuts off first gives ``order``.

    Parameters
    ----------
    y : Series, array, or frame of times and values
        The series.
    d : int, optional
        The number of ordinary differences, from 0 to 2, instead of asking KPSS.
    season_length : int, optional
        The steps in a season; 1 for none. None takes it from the frequency.
    max_order : int, default=10
        The highest p and q.
    alpha : {0.01, 0.05, 0.1}, default=0.05
        The level of the tests and bands.
    freq : str or offset, optional
        The frequency, if it is not the commonest step; ``"rows"`` makes each row a step.

    Returns
    -------
    Orders

    Examples
    --------
    >>> from skts.datasets import load_co2
    >>> from skts.diagnostics import suggest_orders
    >>> suggest_orders(load_co2()).seasonal_order
    (0, 1, 1, 12)
    """
    check_choice("alpha", alpha, LEVELS)
    max_order = check_int("max_order", max_order, 1, MAX_LAGS)
    values, season = read_series(y, freq)
    if season_length is not None:
        season = check_int("season_length", season_length, 1, MAX_LAGS // 2)
    if len(observed(values)) < max(3 * season, season + 2 * MIN_OBSERVED):
        season = 1
    seasonal_d = int(season > 1 and _needs_seasonal_difference(values, season))
    values = _difference(values, season) if seasonal_d else centre(values)
    values, d = _made_stationary(values, d, alpha)

    table = correlogram(values, check_lags(None, max(max_order, season), values), alpha)
    ratios = [table[name].abs() / table[f"{name}_band"] for name in ("pacf", "acf")]
    seasonal_order = (0, 0, 0, 0)
    if season > 1:
        weaker, stronger = sorted(ratio.get(season, 0) for ratio in ratios)
        # After a seasonal difference, what is left at that lag is nearly always a moving average.
        # Without one, this lag is the only sign of a season, so the evidence must be stronger.
        terms = (0, 1, int(stronger > 1)) if seasonal_d else (int(weaker > 1.5), 0, 0)
        if any(terms):
            seasonal_order, max_order = (*terms, season), min(max_order, max(season - 2, 1))
    p, q = (_last_significant_lag(ratio.to_numpy()[:max_order], alpha) for ratio in ratios)
    pure = [(p, d, 0), (0, d, q)] if p < q else [(0, d, q), (p, d, 0)]
    return Orders(pure[0], seasonal_order, list(dict.fromkeys([*pure, (p, d, q)])), table)


def _difference(values: np.ndarray, lag: int) -> np.ndarray:
    changes = values[lag:] - values[:-lag]
    if len(observed(changes)) < MIN_OBSERVED - 2:
        raise ValueError(
            f"Too few observations are {lag} steps apart to difference the series. Set freq to "
            "the true frequency, or use freq='rows' to make each row a step."
        )
    return centre(changes)


def _made_stationary(values: np.ndarray, d: int | None, alpha: float) -> tuple[np.ndarray, int]:
    """Difference ``d`` times, or until KPSS accepts the series."""
    count = 0
    while count < (2 if d is None else check_int("d", d, 0, 2)):
        known = observed(values)
        if d is None and (not known.any() or kpss(known) < CRITICAL[False][alpha]):
            break
        values, count = _difference(values, 1), count + 1
    return values, count


def _needs_seasonal_difference(values: np.ndarray, season: int) -> bool:
    """Whether the changes repeat so closely that a seasonal difference makes them smaller."""
    correlations = lag_correlations(_difference(values, 1), season)[0]
    return bool(correlations[-1] > 0.5 and correlations[-1] >= correlations[season // 2 - 1])


def _last_significant_lag(ratios: np.ndarray, alpha: float) -> int:
    """The last lag that stands out, given each correlation as a multiple of its band."""
    leading = np.logical_and.accumulate(ratios > 1)
    # Among many lags some leave the band by chance, so one on its own must clear a wider band.
    stands_out = ratios > stats.norm.isf(alpha / 2 / len(ratios)) / stats.norm.isf(alpha / 2)
    return int(np.flatnonzero(np.append(True, leading | stands_out))[-1])
