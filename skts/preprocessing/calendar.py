"""Features of the time itself."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skts.arrays import on_steps
from skts.clock import Clock, Columns, Rows
from skts.clock.frequency import find_grid, is_rows, parse_freq
from skts.clock.grids import FixedGrid, check_same_kind, instants
from skts.clock.rows import like_input
from skts.estimator import Estimator
from skts.hints import Freq, TableLike
from skts.preprocessing.holidays import (
    HolidayColumn,
    count_holidays,
    covered_days,
    holiday_columns,
    read_events,
    row_days,
)
from skts.preprocessing.leaks import check_no_leak
from skts.preprocessing.panels import read_series_rows
from skts.validation import (
    all_or_nothing,
    as_list,
    check_cells,
    check_choice,
    check_int,
    check_ints,
    warn,
)

FIELDS = (
    "second", "minute", "hour", "weekday", "weekend", "day", "dayofyear", "week", "month",
    "quarter", "year",
)  # fmt: skip
_DEFAULT_FIELDS = {
    pd.Timedelta(hours=1): ["minute", "hour", "weekday", "month"],
    pd.Timedelta(hours=23): ["hour", "weekday", "month"],
    pd.Timedelta(days=6): ["weekday", "day", "month"],
    pd.Timedelta(days=27): ["week", "month"],
    pd.Timedelta(days=360): ["month"],
}
"""The default fields are those of the first duration here that is longer than a step."""
_NO_TIMES = (
    "Calendar fields, holidays and durations need times. Give X a datetime index or column (see "
    "pd.to_datetime), or use periods in steps."
)

Term = tuple[np.ufunc, Any, int]
"""A Fourier term: sine or cosine, the period in steps or as a Timedelta, and the harmonic."""


class CalendarFeaturizer(OneToOneFeatureMixin, TransformerMixin, Estimator):
    """Add calendar fields, Fourier terms and holidays of local time to the other columns.

    Parameters
    ----------
    fields : list of str, optional
        Any of "second", "minute", "hour", "weekday" (Monday is 0), "weekend", "day",
        "dayofyear", "week" (ISO), "month", "quarter" and "year". None picks those that vary at the
        series' frequency, unless there are ``periods``.
    periods : list, optional
        Cycles to describe by sines and cosines, each a number of steps (``24``, ``365.25``) or a
        duration (``"7D"``).
    harmonics : int or list of int, default=3
        The pairs of terms (at most 1,000) for all periods, or for each.
        Terms too fast for the steps are left out.
    holidays : str, list, dict or frame, optional
        A country (``"US"``), a subdivision (``"US-CA"``), a list of them, or a calendar of the
        ``holidays`` package. Or your own events: a list of dates, a dict from date to name, or a
        table with a column of dates and one of names. The column ``holiday`` counts the days of
        any event in each row, and ``holiday_<name>`` those of one.
    days_before, days_after : int, default=0
        Also mark each of this many days around an event, in the columns ``..._before_<k>`` and
        ``..._after_<k>``. At most 366.
    label : {"start", "end"}, optional
        For holidays in rows longer than a day: which end of its period a row's date is. By
        default the end of a month, and any weekday but Monday in weekly data, closes its period.
    freq : str or offset, optional
        For periods in steps: the frequency, if it is not the commonest step.

    Attributes
    ----------
    fields_ : list of str
        The fields in use.

    Examples
    --------
    >>> import pandas as pd
    >>> from skts import CalendarFeaturizer
    >>> days = pd.date_range("2024-01-06", periods=2)
    >>> CalendarFeaturizer(["weekday"], periods=[4], harmonics=1).fit_transform(days).round(2)
                weekday  sin_4_1  cos_4_1
    2024-01-06      5.0      0.0      1.0
    2024-01-07      6.0      1.0      0.0
    >>> july = pd.date_range("2024-07-03", periods=3)
    >>> CalendarFeaturizer([], holidays="US").fit_transform(july)["holiday"].tolist()
    [0.0, 1.0, 0.0]
    """

    _holiday_columns: Sequence[HolidayColumn] = ()  # Models stored by 0.1.0 lack the attribute.

    def __init__(
        self,
        fields: Sequence[str] | None = None,
        periods: Sequence[Any] | None = None,
        harmonics: int | Sequence[int] = 3,
        *,
        holidays: Any = None,
        days_before: int = 0,
        days_after: int = 0,
        label: str | None = None,
        freq: Freq = None,
    ) -> None:
        self.fields = fields
        self.periods = periods
        self.harmonics = harmonics
        self.holidays = holidays
        self.days_before = days_before
        self.days_after = days_after
        self.label = label
        self.freq = freq

    def fit(self, X: TableLike, y: TableLike = None) -> Self:
        """Learn the frequency and the other columns.

        Parameters
        ----------
        X : times, frame or array
            The rows. Times may repeat, as they do for many series.
        y : optional
            The target of a bare ``Pipeline``, which must not reach its regressor as a column.

        Returns
        -------
        self
        """
        with all_or_nothing(self):
            rows = _read_rows(X)
            rows.require_any()
            parse_freq(self.freq)
            self._columns, values = Columns.fit(self, rows)
            periods = _listed(self.periods)
            times = None if rows.times is None else rows.times.unique().sort_values()
            self._zone = getattr(times, "tz", None)
            spacing = None if times is None or len(times) < 2 else _median_spacing(times)
            self.fields_ = self._choose_fields(spacing, periods)
            self._terms = self._choose_terms(spacing, periods)
            self._grid = self._clock = None
            if any(isinstance(period, Real) for period in periods):
                if times is not None and not is_rows(self.freq):
                    self._grid = find_grid(times, self.freq)[0]
                else:
                    self._clock, steps = Clock.fit(rows, self.freq)
                    self._values = on_steps(values, steps, self._clock.end)
            self._holiday_columns = self._choose_holidays(times, spacing)
            if not self.fields_ and not periods and self.holidays is None:
                warn("CalendarFeaturizer has nothing to add: give X times, or set periods.")
            elif times is None and (self.fields_ or self._clock is None):
                raise ValueError(_NO_TIMES)
            if y is not None:
                check_no_leak(X, y)
        return self

    def fit_transform(self, X: TableLike, y: TableLike = None) -> Any:
        """Fit, and transform the training rows. The parameters are those of ``fit``."""
        self.fit(X, y)
        rows = _read_rows(X)
        return self._transform(X, rows, Clock.fit(rows, self.freq)[1] if self._clock else None)

    def transform(self, X: TableLike) -> Any:
        """Describe the time of each row.

        Parameters
        ----------
        X : times, frame or array
            The rows.

        Returns
        -------
        frame or array
            The columns of ``X`` but its time column, then the fields, the Fourier terms and the
            holidays.
        """
        check_is_fitted(self)
        rows = _read_rows(X)
        values = self._columns.read(self, rows)
        if values is None and self._columns.names:
            raise ValueError(f"X has no columns, but fit saw {self._columns.names}.")
        steps = self._clock.place(rows, values, lambda: self._values).steps if self._clock else None
        return self._transform(X, rows, steps)

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> np.ndarray:
        """Name the columns of the result.

        Parameters
        ----------
        input_features : list of str, optional
            The names of the columns of ``X``.

        Returns
        -------
        ndarray of str
        """
        names = super().get_feature_names_out(input_features)
        added = [*self.fields_, *self._terms, *(column.name for column in self._holiday_columns)]
        return np.array([*self._columns.without_time(names), *added], dtype=object)

    def _choose_fields(self, spacing: pd.Timedelta | None, periods: list[Any]) -> list[str]:
        if self.fields is None and spacing is not None and not periods:
            return next((list(f) for limit, f in _DEFAULT_FIELDS.items() if spacing < limit), [])
        for name in _listed(self.fields):
            check_choice("Each of fields", name, FIELDS)
        return list(dict.fromkeys(_listed(self.fields)))

    def _choose_terms(self, spacing: pd.Timedelta | None, periods: list[Any]) -> dict[str, Term]:
        """The Fourier terms, by the name of their column."""
        counts = [
            check_int("harmonics", n, 1, 1000) for n in check_ints("harmonics", self.harmonics)
        ]
        if len(counts) not in (1, len(periods)):
            raise ValueError(f"harmonics has {len(counts)} entries for {len(periods)} periods.")
        terms: dict[str, Term] = {}
        for period, count in zip(periods, counts * len(periods)):
            length: Any = period if isinstance(period, Real) else _duration(period)
            in_steps: Any = (
                length if isinstance(length, Real) else length / spacing if spacing else np.inf
            )
            if not in_steps >= 2:
                raise ValueError(f"Each of periods must be at least 2 steps long, got {period!r}.")
            for k in range(1, int(min(count, in_steps / 2)) + 1):
                if 2 * k < in_steps:  # At the Nyquist frequency, the sine is always 0.
                    terms[f"sin_{period}_{k}"] = (np.sin, length, k)
                terms[f"cos_{period}_{k}"] = (np.cos, length, k)
        return terms

    def _choose_holidays(
        self, times: pd.Index | None, spacing: pd.Timedelta | None
    ) -> list[HolidayColumn]:
        before = check_int("days_before", self.days_before, 0, 366)
        after = check_int("days_after", self.days_after, 0, 366)
        check_choice("label", self.label, (None, "start", "end"))
        if self.holidays is None:
            if before or after:
                raise ValueError("days_before and days_after need holidays, such as 'US'.")
            return []
        if times is None:
            raise ValueError(_NO_TIMES)
        self._row_days = row_days(times, spacing, parse_freq(self.freq))
        first, last = self._covered_days(times)
        events = read_events(self.holidays, first.min(), last.max())
        self._events = {name: days for name, days in events.items() if name != "holiday"}
        return holiday_columns(events, before, after)

    def _covered_days(self, times: pd.Index) -> tuple[np.ndarray, np.ndarray]:
        local = times if isinstance(times, pd.PeriodIndex) else self._local(times)
        return covered_days(local, self._row_days, self.label)

    def _transform(self, X: TableLike, rows: Rows, steps: np.ndarray | None) -> Any:
        holidays = self._holiday_columns
        check_cells("The calendar features", rows.size * (len(self._terms) + len(holidays)))
        local = None if rows.times is None else self._local(rows.times)
        durations = any(isinstance(term[1], pd.Timedelta) for term in self._terms.values())
        if local is None and (self.fields_ or self._grid or durations or holidays):
            raise ValueError(_NO_TIMES)
        if isinstance(self._grid, FixedGrid):  # By the wall clock, so that 24 hours stay a day.
            steps = (local.values - self._grid.anchor) / self._grid.step  # type: ignore[union-attr]
        elif self._grid is not None:
            steps = self._grid.steps(rows.times)
        added = np.empty((len(self.fields_) + len(self._terms), rows.size))
        for number, name in enumerate(self.fields_):
            added[number] = _field(local, name)
        for number, (wave, length, k) in enumerate(self._terms.values(), len(self.fields_)):
            added[number] = wave(2 * np.pi * k * _phase(length, steps, local))
        if holidays:
            counts = count_holidays(
                self.holidays, self._events, holidays, *self._covered_days(rows.times)
            )
            added = np.vstack([added, counts])
        if isinstance(rows.table, np.ndarray):
            return np.column_stack([rows.table.astype(float), added.T])
        table = pd.DataFrame(index=X) if rows.table is None else rows.table
        if rows.time_column is not None:
            table = table.drop(columns=table.columns[rows.time_column])
        frame = pd.DataFrame(added.T, table.index, copy=False)
        frame = pd.concat([table, frame], axis=1) if table.shape[1] else frame
        frame.columns = self.get_feature_names_out()
        if frame.columns.has_duplicates:
            repeated = frame.columns[frame.columns.duplicated()][0]
            raise ValueError(f"X already has a column {repeated!r}. Drop it, or set fields.")
        return like_input(frame, X)

    def _local(self, times: pd.Index) -> pd.DatetimeIndex:
        if isinstance(times, pd.PeriodIndex):
            return times.to_timestamp()
        check_same_kind(times, self._zone)
        return times if self._zone is None else times.tz_convert(self._zone).tz_localize(None)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _read_rows(X: TableLike) -> Rows:
    """The rows with their times. Which series each belongs to makes no difference here."""
    return replace(read_series_rows(X, None, None), ids=None, series=None, bounds=None)


def _listed(values: Any) -> list[Any]:
    return [] if values is None else as_list(values)


def _duration(period: Any) -> pd.Timedelta:
    try:
        return pd.Timedelta(period)
    except ValueError as error:
        raise ValueError(
            f"Each of periods must be a number of steps or a duration such as '7D', got {period!r}."
        ) from error


def _median_spacing(times: pd.Index) -> pd.Timedelta:
    stamps = times.to_timestamp() if isinstance(times, pd.PeriodIndex) else times
    return pd.Timedelta(np.sort(np.diff(instants(stamps)))[(len(stamps) - 2) // 2])


def _field(local: pd.DatetimeIndex, name: str) -> ArrayLike:
    if name == "weekend":
        return local.day_of_week >= 5
    if name == "week":
        return local.isocalendar()["week"]
    return getattr(local, {"weekday": "day_of_week", "dayofyear": "day_of_year"}.get(name, name))


def _phase(
    length: float | pd.Timedelta, steps: np.ndarray | None, local: pd.DatetimeIndex
) -> np.ndarray:
    """How far through its cycle each row is, from 0 to 1."""
    if isinstance(length, pd.Timedelta):
        duration = length.to_timedelta64()
        return (local.values - np.datetime64(0, "s")) % duration / duration
    assert steps is not None
    return steps % length / length
