"""The shape of an ARIMA model: its lags, differences and trend, in statsmodels' conventions."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeGuard

import numpy as np

from skts.history import Data, steps_of
from skts.validation import check_int

MAX_STATE = 800
"""The furthest lag of a model, multiplied out. The filter's cost grows as its square."""
MAX_COEFFICIENTS = 100
MAX_DIFFERENCES = 5
MAX_POWER = 10

_TRENDS = {"n": (), "c": (0,), "t": (1,), "ct": (0, 1)}
_FACTORS = "ar.L", "ma.L", "ar.S.L", "ma.S.L"
_USE_FOURIER = (
    "For a long season, drop the seasonal order and pass Fourier terms as covariates, for example "
    "from CalendarFeaturizer."
)

Lags = tuple[int, ...]
OrderLike = Sequence[int | Sequence[int]]
TrendLike = str | Sequence[int] | None


class Order(NamedTuple):
    """Everything about a model but its numbers."""

    lags: tuple[Lags, ...]
    """The AR, MA, seasonal AR and seasonal MA lags; the last two count seasons."""
    d: int
    seasonal_d: int
    season: int
    powers: tuple[int, ...]
    """The powers of time in the trend."""

    @property
    def n_terms(self) -> int:
        """The number of ARMA coefficients."""
        return sum(map(len, self.lags))

    @property
    def seasons(self) -> list[int]:
        """The season, if any term or difference uses it."""
        return [self.season] * bool(self.seasonal_d or self.lags[2] or self.lags[3])

    @property
    def n_lost(self) -> int:
        """The observations that differencing uses up."""
        return self.d + self.seasonal_d * self.season

    @property
    def reaches(self) -> list[int]:
        """The last lag of each factor, in steps."""
        units = 1, 1, self.season, self.season
        return [lags[-1] * unit if lags else 0 for lags, unit in zip(self.lags, units)]

    @property
    def furthest_lag(self) -> int:
        """How far back the whole model reaches."""
        ar, ma, seasonal_ar, seasonal_ma = self.reaches
        return max(ar + seasonal_ar + self.n_lost, ma + seasonal_ma)

    @property
    def terms(self) -> np.ndarray:
        """The table of coefficients that compiled code reads; see ``polynomials``."""
        return _terms(self.lags, self.season)

    @property
    def difference(self) -> np.ndarray:
        """The polynomial of all the differences."""
        return _difference(self.d, self.seasonal_d, self.season)

    @property
    def difference_lags(self) -> np.ndarray:
        """The lag of each difference."""
        return np.array([1] * self.d + [self.season] * self.seasonal_d, np.intp)

    def least_length(self, n_regressors: int) -> int:
        """The observations needed to see every lag, and to outnumber the coefficients."""
        return self.n_lost + max(self.n_terms + n_regressors, *self.reaches) + 1

    def design(self, data: Data) -> np.ndarray:
        """The trend terms and the covariates, one to a row. The first training step is time 1."""
        rows = np.ones((len(self.powers) + data.X.shape[1], len(data)))
        for row, power in enumerate(self.powers):
            if power:
                rows[row] = (steps_of(data) + 1.0) ** power
        rows[len(self.powers) :] = data.X.T
        return rows

    def names(self, covariates: list[Any]) -> list[str]:
        """The names of the regression coefficients, then of the ARMA ones."""
        trend = [{0: "const", 1: "drift"}.get(power, f"trend.{power}") for power in self.powers]
        given = [name if isinstance(name, str) else f"x{name}" for name in covariates]
        return trend + given + [f"{_FACTORS[factor]}{lag}" for lag, factor, _ in self.terms]

    def arguments(self) -> dict[str, Any]:
        """The ``order``, ``seasonal_order`` and ``trend`` that give this model."""
        p, q, P, Q = (len(x) if not x or x[-1] == len(x) else list(x) for x in self.lags)
        seasonal = (P, self.seasonal_d, Q, self.season if P or Q or self.seasonal_d else 0)
        trend: Any = next((name for name, v in _TRENDS.items() if v == self.powers), None)
        trend = trend or [int(power in self.powers) for power in range(self.powers[-1] + 1)]
        return {"order": (p, self.d, q), "seasonal_order": seasonal, "trend": trend}


def first_lags(count: int) -> Lags:
    """The lags from 1 to ``count``."""
    return tuple(range(1, count + 1))


def read_order(order: OrderLike, seasonal_order: OrderLike, trend: TrendLike) -> Order:
    """Check the parameters of a model."""
    plain = type(order) is type(seasonal_order) is tuple and (trend is None or type(trend) is str)
    if plain and set(map(type, (*order, *seasonal_order))) == {int}:
        return _remembered(order, seasonal_order, trend)
    return _read(order, seasonal_order, trend)


def _read(order: OrderLike, seasonal_order: OrderLike, trend: TrendLike) -> Order:
    p, d, q = _unpack("order", order, "(p, d, q)")
    P, D, Q, season = _unpack("seasonal_order", seasonal_order, "(P, D, Q, s)")
    lags = _lags("p", p), _lags("q", q), _lags("P", P), _lags("Q", Q)
    d, D = _whole("d", d, MAX_DIFFERENCES), _whole("D", D, MAX_DIFFERENCES)
    season = _whole("s", season)
    if season < 2 and (lags[2] or lags[3] or D):
        raise ValueError(
            f"The last number of seasonal_order is the season's length, at least 2; got {season}."
        )
    result = Order(lags, d, D, season, _powers(trend, d + D))
    check_size(result)
    return result


_remembered = lru_cache(maxsize=256)(_read)
"""The checks take a tenth of the time of a small fit."""


def check_size(order: Order) -> None:
    """Refuse a model that would take too long to fit."""
    if order.n_terms > MAX_COEFFICIENTS or order.furthest_lag > MAX_STATE:
        raise ValueError(
            f"This model is too large: it has {order.n_terms:,} coefficients and reaches back "
            f"{order.furthest_lag:,} steps, and the limits are {MAX_COEFFICIENTS} and {MAX_STATE}. "
            + _USE_FOURIER
        )


def _is_list(value: object) -> TypeGuard[Sequence[int]]:
    return isinstance(value, (tuple, list, range)) or getattr(value, "ndim", 0) == 1


def _unpack(name: str, value: object, form: str) -> OrderLike:
    if not _is_list(value) or len(value) != form.count(",") + 1:
        raise ValueError(f"{name} must have the form {form}, got {value!r}.")
    return value


def _whole(letter: str, value: object, most: int = 1_000_000) -> int:
    return check_int(f"{letter} in {'seasonal_' * (letter in 'PDQs')}order", value, 0, most)


def _lags(letter: str, value: object) -> Lags:
    """A count of lags, a list of them, or a list of 0 and 1 that marks them."""
    if not _is_list(value):
        return first_lags(_whole(letter, value))
    listed = [_whole(letter, lag) for lag in value]
    if set(listed) <= {0, 1}:
        return tuple(lag for lag, marked in enumerate(listed, 1) if marked)
    if 0 in listed or len(set(listed)) < len(listed):
        raise ValueError(f"The lags of {letter} must be positive and distinct, got {value!r}.")
    return tuple(sorted(listed))


def _powers(trend: TrendLike, n_differences: int) -> tuple[int, ...]:
    if trend is None:
        return () if n_differences else (0,)
    if isinstance(trend, str) and trend in _TRENDS:
        powers = _TRENDS[trend]
    elif _is_list(trend) and len(trend) <= MAX_POWER + 1 and all(x in (0, 1) for x in trend):
        powers = tuple(power for power, marked in enumerate(trend) if marked)
    else:
        raise ValueError(
            "trend must be None, 'n', 'c', 't', 'ct', or a list of 0 and 1 that marks the powers "
            f"of time up to {MAX_POWER}; got {trend!r}."
        )
    if powers and powers[0] < n_differences:
        drift = "'t'" if n_differences == 1 else [0] * n_differences + [1]
        raise ValueError(
            f"Differencing {n_differences} time(s) removes a term of trend={trend!r}. For a "
            f"constant in the differenced series, use trend={drift}."
        )
    return powers


@lru_cache(maxsize=1024)
def _terms(lags: tuple[Lags, ...], season: int) -> np.ndarray:
    rows = []
    for factor, some in enumerate(lags):
        # Partial autocorrelations exist only for a factor whose lags are evenly spaced from 0.
        regular = all(lag == some[0] * place for place, lag in enumerate(some, 1))
        unit = season if factor > 1 else 1
        rows += [(lag * unit, factor, rank if regular else -1) for rank, lag in enumerate(some)]
    return np.array(rows, np.intp).reshape(-1, 3)


@lru_cache(maxsize=64)
def _difference(d: int, seasonal_d: int, season: int) -> np.ndarray:
    polynomial = np.ones(1)
    for lag in [1] * d + [season] * seasonal_d:
        polynomial = np.append(polynomial, np.zeros(lag)) - np.append(np.zeros(lag), polynomial)
    return polynomial
