"""Several seasons taken out of a series, and the rest given to any forecaster."""

from typing import Any

import numpy as np
import pandas as pd

from skts.adjust.bounds import Floor
from skts.adjust.seasons import Seasons
from skts.adjust.seasons.decomposition import Decomposition
from skts.adjust.seasons.patterns import moving_mean
from skts.adjust.tracking import Tracking
from skts.base import Adjustment, Runner
from skts.base.adjustment import Parts
from skts.base.parts import in_turn
from skts.base.wrapper import Wrapper, fit_member, forecaster_of
from skts.distributions import Distribution, Gathered
from skts.forecasters.arima.auto import AutoARIMARegressor
from skts.hints import Freq, SeasonLengths
from skts.history import Segment
from skts.seasons.finder import find_seasons
from skts.seasons.periods import check_seasons, estimable_seasons
from skts.validation import check_flag, check_length

_RECENT = 1000
"""The default estimator is fitted to this many last values, and 20 more for each covariate."""
_BURN_IN = 100
"""The steps that it must run from that start before its forecasts are used."""


class MSTLForecaster(Wrapper[object]):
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
    outliers : bool, default=True
        Whether the seasons, and the default estimator, set outliers aside.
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
        self,
        estimator: Any = None,
        season_length: SeasonLengths = None,
        *,
        outliers: bool = True,
        freq: Freq = None,
    ) -> None:
        self.estimator = estimator
        self.season_length = season_length
        self.outliers = outliers
        self.freq = freq

    @property
    def _models(self) -> list[Any]:
        if self.estimator is None:
            return [AutoARIMARegressor(season_length=1, max_p=2, max_q=1, outliers=self.outliers)]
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

    def _choose_adjustments(self, data: Segment) -> list[Adjustment]:
        if Runner(forecaster_of(self._models[0])).needs.series_id is not None:
            raise ValueError(
                "estimator must be a forecaster of one series. For many series, put the "
                "MSTLForecaster in a PerSeriesForecaster."
            )
        self.season_lengths_ = periods = self._choose_seasons(data)
        self.season_length_ = periods[0] if periods else 1
        # Only the default estimator's forecasts are drawn towards the long-run level.
        seasons = Seasons(periods, check_flag("outliers", self.outliers), self.estimator is None)
        outer = [Floor(), Tracking()] if self.estimator is None else [Floor()]
        return [*outer, seasons] if periods else [*outer]

    @property
    def _seasons(self) -> Decomposition | None:
        last = self._adjustments[-1]
        return next(iter(last.fits.values())) if isinstance(last, Seasons) else None

    def _fit(self, data: Segment) -> object:
        seasons = self._seasons
        self.seasonal_ = seasons and ("mul" if seasons.multiplicative else "add")
        self.rates_ = seasons.rates if seasons else np.zeros(0)
        observed, most = np.flatnonzero(~np.isnan(data.y)), _RECENT + 20 * data.X.shape[1]
        first = observed[-most:][0] if self.estimator is None else 0
        self.estimator_, state = fit_member(self._models[0], data[first:])
        self._n_warmup = Runner(self.estimator_).n_warmup
        self._first_step = data.start + int(first)
        return state

    def _choose_seasons(self, data: Segment) -> list[float]:
        if self.season_length is None:
            return estimable_seasons(data.y, find_seasons(data, None))
        periods = check_seasons(self.season_length)
        for period in set(periods) - set(estimable_seasons(data.y, periods)):
            fix = f"leave {period:g} out of season_length"
            check_length(self, len(data), 2 * int(period), fix)
            raise ValueError(f"Too few values lie {period:g} steps apart to show a season: {fix}.")
        return periods

    def _advance(self, state: object, data: Segment) -> object:
        first_row = self._start_row(state, data, len(data))
        return Runner(self.estimator_).advance(state, data[first_row:])

    def _start_row(self, state: object, data: Segment, origin: int) -> int:
        """The row of ``data`` from which the estimator runs.

        From the initial state, that is the row at which ``fit`` started it, so that both give the
        same forecasts. For an origin before the end of the burn-in there, it is row 0.
        """
        row = self._first_step - data.start
        is_usable = state is None and 0 < row <= origin - _BURN_IN and np.isfinite(data.y[row])
        return row if is_usable else 0

    def _inner_calls(
        self, state: object, data: Segment, origins: np.ndarray
    ) -> list[tuple[Any, Segment, np.ndarray]]:
        """The estimator's state, data and origins, for the origins before and after its burn-in."""
        first_row = self._start_row(state, data, origins[-1])
        early = origins < first_row + _BURN_IN if first_row else np.zeros(len(origins), bool)
        parts = (
            (state, data, origins[early]),
            (state, data[first_row:], origins[~early] - first_row),
        )
        return [part for part in parts if len(part[2])]

    def _forecast(
        self, state: object, data: Segment, origins: np.ndarray, horizon: int
    ) -> np.ndarray:
        parts = self._inner_calls(state, data, origins)
        return np.concatenate([Runner(self.estimator_).forecast(*part, horizon) for part in parts])

    def _parts(self, state: object, data: Segment, origins: np.ndarray, horizon: int) -> Parts:
        calls = self._inner_calls(state, data, origins)
        return in_turn([Runner(self.estimator_).parts(*call, horizon) for call in calls])

    def _distribution(
        self, state: object, data: Segment, origins: np.ndarray, horizon: int
    ) -> Distribution:
        parts = self._inner_calls(state, data, origins)
        return Gathered.in_turn(
            [Runner(self.estimator_).distribution(*part, horizon) for part in parts]
        )
