"""The public estimator."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from skts.adjust.outliers import outliers_of, robustly
from skts.base import BaseForecaster
from skts.base.adjustment import Adjustment, Predict, Removal
from skts.base.wrapper import fit_member
from skts.compose.auto.candidates import Contender, Task, candidates
from skts.compose.auto.extremes import clip_extremes, usual_ranges
from skts.compose.auto.holidays import HolidayColumns
from skts.compose.auto.selection import Score, score_members
from skts.compose.auto.statistical import Statistical, unwrapped
from skts.compose.auto.structural_break import TemporaryMember, with_break_members
from skts.compose.combination import Combination
from skts.distributions.combined import Weight
from skts.hints import Freq, SeriesId
from skts.history import Data, Needs, Panel
from skts.parallel import progress_bar
from skts.seasons.finder import find_seasons, has_no_calendar
from skts.seasons.significance import supported_seasons
from skts.validation import as_floats, check_choice, check_jobs

_FADING = 5
"""Beyond its horizon, the learned model's weight falls as this power of the step."""
_NUMBER = re.compile(r"\s*[-+]?[\d.,]*\d[\d.,]*\s*")


class AutoForecaster(Combination):
    """An accurate forecast with nothing to tune, for one series or many.

    It picks the members that the data can feed: ARIMA, exponential smoothing and Theta; a
    decomposition for long or several seasons; a model of sparse demand; and a learned model, for a
    long series or a panel. Their weights come from their errors on the end of the data.
    ``selection_`` says what it chose, and why.

    Parameters
    ----------
    season_length : float or list of float, optional
        The steps in each season, such as ``12`` or ``[7, 365.25]``. None takes those that the
        frequency suggests and the data supports.
    horizon : int, optional
        How far ahead to train and to judge the members. None takes it from the frequency. Any
        horizon can still be forecast.
    series_id : str or list of str, optional
        The columns or index levels that name each row's series.
    holidays : str, list or table, optional
        A country such as ``"US"``, or your own events, as for ``CalendarFeaturizer``.
    outliers : bool, default=True
        Whether to set outliers aside, in ``fit`` and in ``update``.
    missing_rows : {"unknown", "zero"}, default="unknown"
        What a step with no row means. ``"zero"`` suits a table of sales.
    n_jobs : int, optional
        The joblib workers for the members that are fitted to each series of a panel.
    progress : bool, default=True
        Show a progress bar once the fit has taken two seconds.
    freq : str or offset, optional
        The frequency, if it is not the commonest step; ``"rows"`` makes each row a step.

    Attributes
    ----------
    selection_ : DataFrame
        For each kind of member: its weight, its error on the end of the data, and the reason.
    members_ : dict
        The forecasters that count, as ``fit`` left them. For one series the statistical ones are
        ``"arima"``, ``"ets"`` and ``"theta"``, and ``"log_ets"`` and ``"log_theta"``, which
        forecast the logarithm.
    weights_ : Series
        Their weights, which sum to 1.
    seasons_ : list of float
        The seasons that a test finds in the longest series.
    horizon_ : int
        The horizon that it trained for.
    outliers_ : Series
        The values that were set aside, those of updates included.

    Examples
    --------
    >>> from skts import AutoForecaster
    >>> from skts.datasets import load_co2
    >>> y = load_co2()
    >>> model = AutoForecaster().fit(y.index, y)
    >>> list(model.members_)
    ['arima', 'ets', 'theta', 'log_ets', 'log_theta']
    >>> model.forecast(3).round().tolist()
    [372.0, 373.0, 374.0]
    """

    _uses_covariates = True

    def __init__(
        self,
        season_length: float | Sequence[float] | None = None,
        *,
        horizon: int | None = None,
        series_id: SeriesId = None,
        holidays: Any = None,
        outliers: bool = True,
        missing_rows: str = "unknown",
        n_jobs: int | None = None,
        progress: bool = True,
        freq: Freq = None,
    ) -> None:
        self.season_length = season_length
        self.horizon = horizon
        self.series_id = series_id
        self.holidays = holidays
        self.outliers = outliers
        self.missing_rows = missing_rows
        self.n_jobs = n_jobs
        self.progress = progress
        self.freq = freq

    @property
    def members_(self) -> dict[str, BaseForecaster]:
        """The fitted members, by name."""
        self._fitted_record()
        return {name: unwrapped(member) for name, member in self._members.items()}

    @property
    def selection_(self) -> pd.DataFrame:
        """What was chosen, and why. An error is the pinball loss, in units of the usual change."""
        self._fitted_record()
        table = pd.DataFrame.from_dict(
            self._selection, "index", columns=["weight", "error", "reason"]
        )
        temporary = self.weights_[
            [isinstance(member, TemporaryMember) for member in self._members.values()]
        ]
        table["weight"] *= 1 - temporary.sum()
        for name, weight in temporary.items():
            table.loc[name] = weight, np.nan, "it has lately done better, after an upheaval"
        return table.rename_axis("member")

    @property
    def seasons_(self) -> list[float]:
        """The seasons that an F test finds in the longest series."""
        data = self._fitted_record().data()
        longest = data.segment(int(data.lengths.argmax()))
        return supported_seasons(longest.y, find_seasons(data, self.season_length))

    @property
    def outliers_(self) -> pd.Series:
        """The values that were set aside, by time, those of updates included."""
        return outliers_of(self._adjustments, self._fitted_record())

    @property
    def _needs(self) -> Needs:
        return super()._needs._replace(categories=True, text=True)

    def _choose_adjustments(self, data: Data) -> list[Adjustment]:
        check_choice("progress", self.progress, (True, False))
        check_jobs(self.n_jobs)
        _refuse_broken_numbers(data)
        self.horizon_ = data.layout.horizon(self.horizon)
        self._seasons = find_seasons(data, self.season_length)
        self._season = round(min(self._seasons, default=1))
        floor, outliers = robustly(data, self._seasons, self.outliers)
        return [floor, Prepared(self.holidays, self.outliers, data), outliers]

    def _fit(self, data: Data) -> tuple:
        seasons, season = self._seasons, self._season
        given = self.season_length is not None or has_no_calendar(data.layout)
        task = Task(season, seasons, given, self.horizon_, self.series_id, self.n_jobs)
        found = candidates(Panel.of(data), task)
        tried = {name: each for name, each in found.items() if each.estimator is not None}
        if len(tried) == 1:
            scores = {name: Score(1.0) for name in tried}
            fits = {name: fit_member(each.estimator, data) for name, each in tried.items()}
        else:
            scores, fits = self._fit_several(tried, data)
        self._selection = {}
        for name, each in found.items():
            weight, error, remark = scores.get(name, Score(0.0))
            self._selection[name] = weight, error, each.reason + remark
        odds = {name: scores[name].weight for name in fits}
        self._disagreement = float("boosted" not in odds)  # Its quantiles are calibrated already.
        state = self._keep(*_flattened(fits, odds))
        if list(fits) == ["statistical"]:  # It has allowed for a break itself.
            return state
        return with_break_members(self, state, data, season, self.horizon_)

    def _fit_several(
        self, tried: dict[str, Contender], data: Data
    ) -> tuple[dict[str, Score], dict[str, tuple[Any, Any]]]:
        """The learned model holds the end out by itself. Others are refitted if they get weight."""
        with progress_bar("AutoForecaster" if self.progress else None, len(tried) + 1) as bar:
            fits = {}
            if "boosted" in tried:
                fits["boosted"] = fit_member(tried["boosted"].estimator, data)
                bar.update()
            scores = score_members(tried, fits.get("boosted", [None])[0], data, self.horizon_)
            bar.update()
            for name in [name for name in tried if name not in fits]:
                if scores[name].weight:
                    fits[name] = fit_member(tried[name].estimator, data)
                bar.update()
        return scores, {name: fits[name] for name in tried if scores[name].weight}

    def _weights_up_to(self, horizon: int) -> list[Weight]:
        """Beyond the steps that it was trained for, the learned model gives way to the others."""
        fading = np.minimum(self.horizon_ / np.arange(1, horizon + 1), 1) ** _FADING
        return [w * fading if name == "boosted" else w for name, w in self._weights.items()]


def _flattened(
    fits: dict[str, tuple[Any, Any]], odds: dict[str, float]
) -> tuple[dict[str, tuple[Any, Any]], dict[str, float]]:
    """The members and their odds, where a lone series' statistical models each stand by name."""
    group, states = fits.get("statistical", (None, None))
    if not isinstance(group, Statistical):
        return fits, odds
    share = odds.pop("statistical")
    inner = dict(zip(group._members, zip(group._members.values(), states)))
    return inner | fits, {name: share * weight for name, weight in group._weights.items()} | odds


def _refuse_broken_numbers(data: Data) -> None:
    """Text counts as categories, unless it is a column of numbers that was read wrongly."""
    for name, levels in data.layout.categories.items():
        if data.layout.dtypes.get(name) == "object":
            numbers = sum(bool(_NUMBER.fullmatch(str(level))) for level in levels)
            if 3 * numbers >= 2 * len(levels):
                codes = data.X[:, data.layout.names.index(name)].astype(np.intp)
                as_floats(levels.to_numpy(object)[codes], f"Column {name!r}")


class Prepared(Adjustment[None]):
    """Clips wild covariates, and adds the holidays."""

    def __init__(self, holidays: object, clips: bool, data: Data) -> None:
        self.ranges = usual_ranges(data) if clips and data.X.shape[1] else None
        self.holidays = None if holidays is None else HolidayColumns(holidays, data)

    def remove(self, state: None, data: Data, origins: np.ndarray, predict: Predict) -> Removal:
        data = data if self.ranges is None else clip_extremes(data, self.ranges)
        return Removal(data if self.holidays is None else self.holidays.added_to(data))
