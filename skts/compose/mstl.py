"""Several seasons taken out of a series, and the rest given to any forecaster."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from skts.arrays import after_observed, groups
from skts.base.signs import advance_signs, floors
from skts.compose.wrapper import Wrapper
from skts.distributions import Distribution, Gathered, floored
from skts.evaluation.fitting import fit_member, forecaster_of
from skts.forecasters.arima.auto import AutoARIMARegressor
from skts.forecasters.mstl.decomposition import Decomposition
from skts.forecasters.mstl.patterns import moving_mean
from skts.forecasters.mstl.restoring import SeasonalDistribution, SeasonsAtOrigins
from skts.forecasters.mstl.tracking import SeasonalState
from skts.forecasters.seasons import check_seasons, estimable_seasons, suggested_seasons
from skts.history import Segment
from skts.validation import check_length

_RECENT = 1000
"""The default estimator is fitted to this many last values, and 20 more for each covariate."""
_BURN_IN = 100
"""The steps that it must run from that start before its forecasts are used."""

State = tuple[SeasonalState | None, Any, np.ndarray | None]
"""The state of the seasons, that of the estimator, and whether the series has been negative."""
_INITIAL: State = None, None, None


class MSTLForecaster(Wrapper):
    """Take several seasons out of a series, forecast the rest, and put the seasons back.

    Each season is an average pattern, smoothed and shrunk as far as its noise demands, plus a
    departure from it that follows the recent cycles. The seasons are factors if the series is
    positive and its swing grows with its level, and otherwise offsets. A series that has never
    been negative is not forecast negative.

    Parameters
    ----------
    estimator : forecaster of one series, or a search over one, optional
        Forecasts the adjusted series, and gets the covariates. The default is a small
        :class:`AutoARIMARegressor` with no season, fitted to the last 1,000 values. Its forecast is
        drawn towards the long-run level, as far as earlier deviations have returned to it.
    season_length : number or list of numbers, optional
        The steps in each season, whole or not, such as ``[7, 365.25]``. Each needs two cycles of
        data. None takes the seasons that the frequency suggests and the series is long enough for.
    freq : str or offset, optional
        The frequency, if it is not the commonest step; ``"rows"`` makes each row a step.

    Attributes
    ----------
    estimator_ : forecaster
        The fitted model of the adjusted series.
    season_lengths_ : list of numbers
        The seasons in use, shortest first.
    season_length_ : number
        The shortest of them, as other seasonal models give it; 1 for none.
    seasonal_ : {None, "add", "mul"}
        Whether the seasons are absent, offsets or factors.
    rates_ : ndarray of shape (n_seasons,)
        How far each season moves towards a new cycle, from 0 to 1.
    components_ : DataFrame
        The trend, each season and the remainder.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from skts import MSTLForecaster
    >>> hours = pd.date_range("2024-01-01", periods=4 * 168, freq="h")
    >>> y = pd.Series(5 * (hours.hour == 1) + 2 * (hours.day_of_week == 0), hours)
    >>> model = MSTLForecaster().fit(None, y)
    >>> model.components_.columns.tolist()
    ['trend', 'season_24', 'season_168', 'remainder']
    >>> model.forecast(3).round(1).tolist()
    [2.0, 7.0, 2.0]
    """

    def __init__(
        self, estimator: Any = None, season_length: Any = None, *, freq: Any = None
    ) -> None:
        self.estimator = estimator
        self.season_length = season_length
        self.freq = freq

    @property
    def _models(self) -> list[Any]:
        if self.estimator is None:
            return [AutoARIMARegressor(season_length=1, max_p=2, max_q=1)]
        return [self.estimator]

    @property
    def components_(self) -> pd.DataFrame:
        """The parts of every step so far, updates included. They add or multiply to the series.

        A season's value is what the model expected before the step. The trend is a centred mean
        of the adjusted series over the longest season.
        """
        record = self._fitted_record()
        data, seasons, parts = record.data().segment(0), self._seasons, {}
        adjusted = data.y
        if seasons is not None:
            effects = seasons.filter(None, data.y, seasons.known_effects(data))[0]
            adjusted = seasons.remove(data.y, effects.sum(axis=0))
            values = seasons.restore(np.array(float(seasons.multiplicative)), effects)
            parts = {f"season_{period:g}": row for period, row in zip(seasons.periods, values)}
        trend = moving_mean(adjusted, min(round(max([1, *self.season_lengths_])), len(data)))
        remainder = adjusted / trend if self.seasonal_ == "mul" else adjusted - trend
        index = record.history.clock.grid.span(data.start, data.start + len(data))
        return pd.DataFrame({"trend": trend, **parts, "remainder": remainder}, index)

    def _fit(self, data: Segment) -> State:
        estimator = self._models[0]
        if forecaster_of(estimator)._needs.series_id is not None:
            raise ValueError(
                "estimator must be a forecaster of one series. For many series, put the "
                "MSTLForecaster in a PerSeriesForecaster."
            )
        self.season_lengths_ = periods = self._choose_seasons(data)
        self.season_length_ = periods[0] if periods else 1
        self._seasons = seasons = (
            Decomposition.fit(data, periods, self._plain_covariates(data)) if periods else None
        )
        if (
            seasons and self.estimator is not None
        ):  # Do not alter the forecasts of the user's own model.
            seasons.reversion = None
        self.seasonal_ = seasons and ("mul" if seasons.multiplicative else "add")
        self.rates_ = seasons.rates if seasons else np.zeros(0)
        # The patterns have fitted some of the noise, so the estimator's intervals are too narrow.
        share = min(seasons.freedom / data.n_observed, 0.5) if seasons else 0.0
        self._widening = ((1 + share) / (1 - share)) ** 0.5

        seasonal, adjusted = self._adjust(None, data)
        observed, most = np.flatnonzero(~np.isnan(data.y)), _RECENT + 20 * data.X.shape[1]
        first = observed[-most:][0] if self.estimator is None else 0
        self.estimator_, state = fit_member(estimator, adjusted[first:])
        self._n_warmup = self.estimator_._n_warmup
        self._first_step = data.start + int(first)
        return seasonal, state, advance_signs(None, data)

    def _choose_seasons(self, data: Segment) -> list[float]:
        if self.season_length is None:
            return estimable_seasons(data.y, suggested_seasons(data.layout.times))
        periods = check_seasons(self.season_length)
        for period in set(periods) - set(estimable_seasons(data.y, periods)):
            fix = f"leave {period:g} out of season_length"
            check_length(self, len(data), 2 * int(period), fix)
            raise ValueError(f"Too few values lie {period:g} steps apart to show a season: {fix}.")
        return periods

    def _plain_covariates(self, data: Segment) -> np.ndarray:
        """Which covariates are complete numbers that are known in advance."""
        others = {*data.layout.categories, *self._needs.past}
        plain = np.array([name not in others for name in data.layout.names], bool)
        return plain & ~np.isnan(data.X).any(axis=0)

    def _adjust(
        self, seasonal: SeasonalState | None, data: Segment
    ) -> tuple[SeasonalState | None, Segment]:
        if (seasons := self._seasons) is None:
            return None, data
        effects, seasonal = seasons.filter(seasonal, data.y, seasons.known_effects(data))
        return seasonal, replace(data, y=seasons.remove(data.y, effects.sum(axis=0)))

    def _advance(self, state: State | None, data: Segment) -> State:
        seasonal, inner, signs = state or _INITIAL
        seasonal, adjusted = self._adjust(seasonal, data)
        first_row = self._start_row(inner, data, len(data))
        return (
            seasonal,
            self.estimator_._advance(inner, adjusted[first_row:]),
            advance_signs(signs, data),
        )

    def _forecast(
        self, state: State | None, data: Segment, origins: np.ndarray, horizon: int
    ) -> np.ndarray:
        seasonal, inner, signs = state or _INITIAL
        floor = floors(signs, data, origins)[:, None]
        if self._seasons is None:
            return np.maximum(self._inner_forecast(inner, data, origins, horizon), floor)
        # The seasons are updated along a forecast. So from an origin in a hole, forecast from the
        # last observed value and drop the first steps.
        earliest = np.minimum(self._n_warmup if state is None else 0, origins)
        moved = np.maximum(after_observed(data.y, origins), earliest)
        reach = origins[moved.searchsorted(moved, "right") - 1] - moved + horizon
        forecasts = np.empty((len(origins), horizon))
        for rows in groups(reach):
            starts, start = np.unique(moved[rows], return_inverse=True)
            at_origins, length = (
                SeasonsAtOrigins(self._seasons, seasonal, data, starts),
                int(reach[rows[0]]),
            )
            adjusted = self._inner_forecast(inner, at_origins.adjusted, starts, length)
            effects = at_origins.effects(np.arange(len(starts)), adjusted[:, None], adjusted)[:, 0]
            steps = (origins - moved)[rows, None] + np.arange(horizon)
            forecasts[rows] = self._seasons.restore(adjusted, effects)[start[:, None], steps]
        return np.maximum(forecasts, floor)

    def _distribution(
        self, state: State | None, data: Segment, origins: np.ndarray, horizon: int
    ) -> Distribution:
        seasonal, inner, signs = state or _INITIAL
        if self._seasons is None:
            result = self._inner_distribution(inner, data, origins, horizon)
        else:
            at_origins = SeasonsAtOrigins(self._seasons, seasonal, data, origins)
            source = self._inner_distribution(inner, at_origins.adjusted, origins, horizon)
            result = SeasonalDistribution(source, at_origins, self._widening)
        return floored(result, floors(signs, data, origins))

    def _start_row(self, state: Any, data: Segment, origin: int) -> int:
        """The row of ``data`` from which the estimator runs.

        From the initial state, that is the row at which ``fit`` started it, so that both give the
        same forecasts. For an origin before the end of the burn-in there, it is row 0.
        """
        row = self._first_step - data.start
        is_usable = state is None and 0 < row <= origin - _BURN_IN and np.isfinite(data.y[row])
        return row if is_usable else 0

    def _inner_calls(
        self, state: Any, data: Segment, origins: np.ndarray
    ) -> list[tuple[Any, Segment, np.ndarray]]:
        """The estimator's state, data and origins, for the origins before and after its burn-in."""
        first_row = self._start_row(state, data, origins[-1])
        early = origins < first_row + _BURN_IN if first_row else np.zeros(len(origins), bool)
        parts = (
            (state, data, origins[early]),
            (state, data[first_row:], origins[~early] - first_row),
        )
        return [part for part in parts if len(part[2])]

    def _inner_forecast(
        self, state: Any, data: Segment, origins: np.ndarray, horizon: int
    ) -> np.ndarray:
        parts = self._inner_calls(state, data, origins)
        return np.concatenate([self.estimator_._forecast(*part, horizon) for part in parts])

    def _inner_distribution(
        self, state: Any, data: Segment, origins: np.ndarray, horizon: int
    ) -> Distribution:
        parts = self._inner_calls(state, data, origins)
        return Gathered.in_turn([self.estimator_._distribution(*part, horizon) for part in parts])
