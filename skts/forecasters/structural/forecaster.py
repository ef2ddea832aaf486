"""The structural forecaster."""

from collections.abc import Hashable, Iterator, Mapping
from copy import copy
from typing import Self

import numpy as np

from skts.adjust.bounds import Bounds, Floor, Limits
from skts.adjust.tracking import Tracking
from skts.base import Adjustment, BaseForecaster
from skts.base.adjustment import NO_ORIGINS, Parts
from skts.distributions import Distribution, Gathered
from skts.forecasters.structural.covariates import Drivers
from skts.forecasters.structural.design import Blueprint
from skts.forecasters.structural.running import Run, RunState
from skts.forecasters.structural.scales import joined
from skts.forecasters.structural.structure import StructuralFit
from skts.forecasters.structural.timetable import Timetable
from skts.hints import Freq, SeasonLengths, SeriesId
from skts.history import Data, Needs, Panel
from skts.validation import check_flag

Arrays = tuple[np.ndarray, ...]


class StructuralForecaster(BaseForecaster):
    """Seasons, the calendar, holidays and covariates, around a level that wanders.

    Each effect counts for as much as the data shows of it, and adds to the level or multiplies it,
    as the data says. A spike is ignored, a step is followed, and a time at which the series has
    always been 0 is forecast as 0. The series of a panel share their effects as far as they agree.

    Parameters
    ----------
    season_length : float or list of float, optional
        The steps in each season. By default they follow from the frequency or, without dates,
        from the data.
    holidays : str, dates, dict, table or list of these, optional
        Countries such as ``"US"`` or ``"DE-BY"``, and your own events, as in ``["US", events]``.
        Later dates of an event can be added to a fitted model with ``set_params``.
    effects : dict, optional
        What you know of a covariate's effect: ``"linear"``, ``"positive"``, ``"negative"`` or
        ``"elasticity"``. Otherwise it may be any smooth curve, and may linger.
    bounds : (low, high), optional
        What no value or forecast can pass, such as ``(0, 100)``. Either may be None.
    outliers : bool, default=True
        Whether a value that nothing explains loses weight.
    series_id : column name or list of them, optional
        The columns or index levels that tell many series apart.
    missing_rows : {"unknown", "zero"}, default="unknown"
        What a step with no row stands for.
    freq : str or offset, optional
        The frequency, if it cannot be inferred.

    Attributes
    ----------
    season_lengths_ : list of float
        The seasons in the model.
    structure_ : StructuralFit
        The estimates.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from skts import StructuralForecaster
    >>> days = pd.date_range("2023-01-01", "2024-11-29")
    >>> noise = np.random.default_rng(0).normal(size=len(days))
    >>> sales = pd.Series(100 + 50 * days.is_month_end + noise, days) * (days.day_of_week < 6)
    >>> StructuralForecaster().fit(None, sales).forecast(3).round(-1).tolist()
    [150.0, 0.0, 100.0]
    """

    _uses_covariates = _splits_covariates = True

    def __init__(
        self,
        season_length: SeasonLengths = None,
        *,
        holidays: object = None,
        effects: Mapping[Hashable, str] | None = None,
        bounds: Limits | None = None,
        outliers: bool = True,
        series_id: SeriesId = None,
        missing_rows: str = "unknown",
        freq: Freq = None,
    ) -> None:
        self.season_length = season_length
        self.holidays = holidays
        self.effects = effects
        self.bounds = bounds
        self.outliers = outliers
        self.series_id = series_id
        self.missing_rows = missing_rows
        self.freq = freq

    @property
    def _needs(self) -> Needs:
        return super()._needs._replace(categories=True, text=True, missing_covariates=True)

    def _choose_adjustments(self, data: Data) -> list[Adjustment]:
        bounds = [] if self.bounds is None else [Bounds.of(self.bounds, self.effects)]
        return [*bounds] if data.layout.is_tracked else [*bounds, Floor(), Tracking()]

    def _fit(self, data: Data) -> Arrays:
        panel = Panel.of(data)
        timetable = Timetable.of(panel, self.season_length, self.holidays)
        drivers = Drivers.of(panel, self.effects, timetable.pace)
        design = Blueprint(timetable, drivers, check_flag("outliers", self.outliers))
        self.structure_ = StructuralFit.of(design, panel, self.holidays)
        self.season_lengths_ = timetable.periods
        return self._advance(None, data)

    def _with_series(self, data: Panel) -> Self:
        model = copy(self)
        model.structure_ = self.structure_.with_series(data, self.holidays)
        return model

    def _runs(
        self, state: Arrays | None, data: Data, origins: np.ndarray, horizon: int
    ) -> Iterator[Run]:
        """A run through each batch of series; if there is a horizon, through those with origins."""
        echoes = None if state is None else RunState(*state).echoes
        for frame, own, some in self.structure_.frames(data, self.holidays, echoes):
            first, stop = data.bounds[some.start], data.bounds[some.stop]
            inside = origins[(first <= origins) & (origins < stop)] - first
            before = None if state is None else RunState(*(each[some] for each in state))
            if len(inside) or not horizon:
                yield Run(self.structure_.scales, frame, own, before, inside, horizon)

    def _advance(self, state: Arrays | None, data: Data) -> Arrays:
        return tuple(joined([run.after for run in self._runs(state, data, NO_ORIGINS, 0)]))

    def _distribution(
        self, state: Arrays | None, data: Data, origins: np.ndarray, horizon: int
    ) -> Distribution:
        return Gathered.in_turn(
            [run.distribution() for run in self._runs(state, data, origins, horizon)]
        )

    def _forecast(
        self, state: Arrays | None, data: Data, origins: np.ndarray, horizon: int
    ) -> np.ndarray:
        return self._distribution(state, data, origins, horizon).mean

    def _parts(self, state: Arrays | None, data: Data, origins: np.ndarray, horizon: int) -> Parts:
        parts = [run.components() for run in self._runs(state, data, origins, horizon)]
        joint = {name: np.concatenate([each[name] for each in parts]) for name in parts[0]}
        closes = self.structure_.parameters.traits.closed.any() or "closed" in data.layout.names
        return {name: part for name, part in joint.items() if closes or name != "closed"}
