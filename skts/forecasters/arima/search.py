"""The search over orders, for a series whose differences are settled."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np

from skts.forecasters.arima.estimate import climb
from skts.forecasters.arima.model import Model, penalty
from skts.forecasters.arima.order import MAX_COEFFICIENTS, MAX_STATE, Order, first_lags
from skts.forecasters.arima.polynomials import roots_are_clear
from skts.forecasters.arima.regression import Regression, in_units
from skts.forecasters.arima.solution import solve
from skts.history import Segment
from skts.seasons.classical import classical, fill

Shape = tuple[int, ...]
"""p, q, P, Q, and 1 if the differenced series has a constant."""

_TOLERANCE = 1e-2
"""A candidate's climb stops at gains below this, a hundredth of what AIC charges a parameter."""
_MIN_ROOT = 1.01
_MAX_CANDIDATES = 5000
_RECENT = 10_000
"""The latest values of a much longer series are enough to find its likely orders."""
_SLOW_HOLES, _SLOW_COVARIATES, _SHORTLIST = 200_000, 1_000_000, 3
_FIRST_SHAPES = (0, 0, 0, 0), (1, 0, 1, 0), (0, 1, 0, 1), (2, 2, 1, 1)
_PAIRS = (1, 0), (0, 1), (1, 1), (1, -1)
_MOVES = [
    *((0, 0, sign * a, sign * b, 0) for a, b in _PAIRS for sign in (-1, 1)),
    *((sign * a, sign * b, 0, 0, 0) for a, b in _PAIRS for sign in (-1, 1)),
    (0, 0, 0, 0, -1),
    (0, 0, 0, 0, 1),
]


class Candidate(NamedTuple):
    """A model that was fitted."""

    order: Order
    regression: Regression
    point: np.ndarray
    loglikelihood: float
    score: float
    """The information criterion."""
    admissible: bool
    """Whether its roots keep clear of the unit circle."""


def search_orders(
    data: Segment,
    base: Order,
    most: Shape,
    criterion: str,
    stepwise: bool,
    on_logs: bool = False,
    shortlist: Sequence[Candidate] = (),
) -> list[Candidate]:
    """The candidates that a search fits, the admissible ones first, by their criterion.

    ``base`` gives the differences and the season, and ``most`` the largest p, q, P and Q. If
    ``data`` is ``on_logs``, likelihoods are still those of the series itself. A stepwise search
    that has a ``shortlist``, found on another scale, tries only those orders. On a series that is
    very long, or long with holes or many covariates, it makes its own from a cheaper stand-in.
    """
    if not stepwise and (count := math.prod(x + 1 for x in most)) > _MAX_CANDIDATES:
        raise ValueError(
            f"An exhaustive search would fit {count:,} orders, and the limit is "
            f"{_MAX_CANDIDATES:,}. Lower max_p, max_q, max_P or max_Q, or use stepwise=True."
        )
    search = _Search(data, base, most, criterion, on_logs)
    if not search.open():
        return search.ranked()
    if not stepwise:
        search.exhaustive()
    elif search.has_slow_covariates() or search.has_slow_holes():
        for leader in search.leaders(search.stand_in()):
            search.visit(_shape_of(leader.order), leader.point, climbs=False)
    elif data.n_observed > 2 * (recent := max(_RECENT, 20 * base.season)):
        search.try_again(search.leaders(data[np.flatnonzero(~np.isnan(data.y))[-recent] :]))
    elif shortlist:
        search.try_again(shortlist)
    else:
        search.stepwise()
    return search.ranked()


class _Search:
    """Fits candidates to one series, each at most once."""

    def __init__(
        self, data: Segment, base: Order, most: Shape, criterion: str, on_logs: bool
    ) -> None:
        self.data, self.n_observed = data, data.n_observed
        self.base, self.criterion = base, criterion
        # A stationary model always has a mean. A constant after two differences would explode.
        constants = {0: [1], 1: [1, 0]}.get(base.d + base.seasonal_d, [0])
        self.least, self.most = (0, 0, 0, 0, constants[-1]), (*most, constants[0])
        self.regressions = {}
        for constant in constants:
            order = _order_of((0, 0, 0, 0, constant), base)
            self.regressions[constant] = Regression(data.y, order.design(data), order)
        # The density of y is that of its logarithm, divided by y.
        counted = data.y[~np.isnan(data.y)][-self.regressions[constant].n_observed :]
        self.shift = float(counted.sum()) if on_logs else 0.0
        self.candidates: dict[Shape, Candidate] = {}
        self.seen: set[Shape] = set()
        self.best: Shape = self.least
        self.best_score = math.inf

    def open(self) -> bool:
        """Fit the models with no ARMA terms, and say whether they leave anything to model."""
        for constant in sorted(self.regressions):
            self.visit((0, 0, 0, 0, constant))
        return not self.candidates[self.best].regression.is_exact

    def stepwise(self) -> None:
        """Move to a better neighbour until there is none (Hyndman and Khandakar, 2008)."""
        for shape in _FIRST_SHAPES:
            self.visit(self._allowed(shape))
        while any(map(self.visit, _neighbours(self.best, self.least, self.most))):
            pass

    def exhaustive(self) -> None:
        """Fit every order up to the largest."""
        for shape in product(*(range(a, b + 1) for a, b in zip(self.least, self.most))):
            self.visit(shape)

    def has_slow_holes(self) -> bool:
        """Whether missing values would make each candidate cost many long passes of the filter."""
        n_holes = len(self.data) - self.n_observed
        return n_holes > 0 and len(self.data) * max(self.base.season**2, 50 * n_holes) > _SLOW_HOLES

    def has_slow_covariates(self) -> bool:
        """Whether the regression would be most of the cost of each step of each climb."""
        count = self.data.X.shape[1]
        return count > 10 and len(self.data) * count**2 > _SLOW_COVARIATES

    def stand_in(self) -> Segment:
        """The series without what makes it slow: less the effect of its covariates, and filled."""
        data, regression = self.data, self.regressions[self.least[-1]]
        if self.has_slow_covariates():
            data = replace(data, y=regression.scale * regression.levels[-1], X=data.X[:, :0])
        if not self.has_slow_holes():
            return data
        # A rough filling serves to fit a simple model, whose forecasts fill the holes better.
        y, holes = data.y / regression.scale, np.flatnonzero(np.isnan(data.y))
        y = regression.scale * fill(y, classical(y, self.base.season)[1], False)
        order = _order_of(self._allowed((1, 1, 1 - min(self.base.seasonal_d, 1), 1)), self.base)
        rough = Regression(y, order.design(data), order)
        point = climb(rough, order, np.zeros((1, order.n_terms)), _TOLERANCE).point
        y[holes] = Model.at(point, rough, order)[0].forecast(None, data, holes, 1)[:, 0]
        return replace(data, y=y)

    def leaders(self, stand_in: Segment) -> list[Candidate]:
        """The best candidates for a cheaper stand-in for the series."""
        return search_orders(stand_in, self.base, self.most[:4], self.criterion, True)[:_SHORTLIST]

    def try_again(self, leaders: Sequence[Candidate]) -> None:
        """Climb from near each one's peak. At the peak, an MA root of 1 would have no gradient."""
        for leader in leaders:
            self.visit(_shape_of(leader.order), 0.97 * leader.point)

    def ranked(self) -> list[Candidate]:
        """The admissible candidates and then the others, each by their criterion."""
        return sorted(self.candidates.values(), key=lambda c: (not c.admissible, c.score))

    def visit(self, shape: Shape, start: np.ndarray | None = None, climbs: bool = True) -> bool:
        """Fit a model if it is new and the series can support it; say if it is the best so far.

        Unless it ``climbs``, it keeps the ARMA coefficients of ``start``.
        """
        if shape in self.seen:
            return False
        self.seen.add(shape)
        order, regression = _order_of(shape, self.base), self.regressions[shape[-1]]
        n_slopes, n_terms = len(regression.kept), sum(shape[:4])
        if self.candidates and self.n_observed < _least_length(order, n_slopes):
            return False
        point = np.zeros(n_terms) if start is None else start
        if climbs:
            point, loss = climb(regression, order, point[None], _TOLERANCE)
        else:
            loss = solve(point, regression, order).loss
        loglikelihood = in_units(loss, regression.n_observed, regression.scale) - self.shift
        cost = penalty(self.criterion, n_slopes + n_terms + 1, regression.n_observed)
        score = cost - 2 * loglikelihood
        admissible = math.isfinite(loss) and roots_are_clear(point, order.terms, _MIN_ROOT)
        self.candidates[shape] = Candidate(
            order, regression, point, loglikelihood, score, admissible
        )
        improves = admissible and (score < self.best_score or len(self.candidates) == 1)
        if improves:
            self.best, self.best_score = shape, score
        return improves

    def _allowed(self, lags: Shape) -> Shape:
        return *map(min, lags, self.most), self.most[-1]


@lru_cache(maxsize=4096)
def _neighbours(shape: Shape, least: Shape, most: Shape) -> list[Shape]:
    moved = (tuple(a + b for a, b in zip(shape, move)) for move in _MOVES)
    return [near for near in moved if all(a <= b <= c for a, b, c in zip(least, near, most))]


def _shape_of(order: Order) -> Shape:
    return *map(len, order.lags), len(order.powers)


@lru_cache(maxsize=4096)
def _order_of(shape: Shape, base: Order) -> Order:
    powers = (base.d + base.seasonal_d,) * shape[-1]
    return base._replace(lags=tuple(map(first_lags, shape[:4])), powers=powers)


@lru_cache(maxsize=4096)
def _least_length(order: Order, n_slopes: int) -> float:
    if order.furthest_lag > MAX_STATE or order.n_terms > MAX_COEFFICIENTS:
        return math.inf
    return order.least_length(n_slopes + 2)  # AICc needs two observations to spare.
