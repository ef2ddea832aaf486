import datetime as dt
import pickle

import holidays
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.linear_model import LinearRegression

from skts import CalendarFeaturizer, LagFeaturizer
from skts.preprocessing.holiday_names import days_of_names
from skts.preprocessing.holidays import read_events
from tests.zoo import lag_model

DAYS = pd.date_range("2021-01-01", "2023-12-31")
US = holidays.country_holidays("US", years=range(2020, 2026))
IS_HOLIDAY = pd.Series([float(day in US) for day in DAYS], DAYS)


def marks(times, events="US", **options):
    return clone(CalendarFeaturizer([], holidays=events, **options)).fit_transform(times)


def test_days_against_the_holidays_package():
    table = marks(DAYS, days_before=2, days_after=1)
    assert table["holiday"].equals(IS_HOLIDAY)
    assert_allclose(table["holiday_before_2"], [day + pd.Timedelta(days=2) in US for day in DAYS])
    assert_allclose(table["holiday_after_1"], [day - pd.Timedelta(days=1) in US for day in DAYS])
    christmas = table.index[table["holiday_christmas_day"] == 1].strftime("%y-%m-%d")
    assert christmas.tolist() == ["21-12-24", "21-12-25", "22-12-25", "22-12-26", "23-12-25"]


@pytest.mark.parametrize("freq", ["W-SUN", "W-FRI", "MS", "ME", "QS", "QE", "YS", "YE", "3D"])
def test_long_rows_count_their_days_as_resample_does(freq):
    expected = IS_HOLIDAY.resample(freq).sum()
    stamps = pd.DatetimeIndex(expected.index.to_numpy())
    assert_allclose(marks(stamps)["holiday"][1:-1], expected[1:-1])
    lone = marks(stamps[1:2], freq=freq)["holiday"]
    assert lone.tolist() == [expected.iloc[1]]


def test_which_end_a_date_labels():
    weeks = IS_HOLIDAY.groupby(DAYS.to_period("W")).sum()[1:-1]
    assert_allclose(marks(weeks.index)["holiday"], weeks)
    assert_allclose(marks(weeks.index.start_time)["holiday"], weeks)
    opening = IS_HOLIDAY.resample("W-SUN", closed="left", label="left").sum()[1:-1]
    assert_allclose(marks(opening.index, label="start")["holiday"], opening)


def test_hours_follow_the_local_day():
    hours = pd.date_range("2023-07-03", periods=72, freq="h", tz="America/Los_Angeles")
    step = CalendarFeaturizer([], holidays="US").fit(hours)
    assert_allclose(step.transform(hours.tz_convert("UTC"))["holiday"], hours.day == 4)
    assert marks(pd.bdate_range("2023-07-03", periods=5), freq="B")["holiday"].sum() == 1


def test_subdivisions_and_several_countries():
    epiphany = {code: marks(DAYS, code)["holiday"]["2022-01-06"] for code in ("DE", "DE-BY")}
    assert epiphany == {"DE": 0, "DE-BY": 1}
    either = np.maximum(marks(DAYS, "DE")["holiday"], IS_HOLIDAY)
    assert marks(DAYS, ["US", "DE"])["holiday"].equals(either)
    calendar = holidays.country_holidays("US")
    step = CalendarFeaturizer([], holidays=calendar)
    assert step.fit_transform(DAYS)["holiday"].equals(IS_HOLIDAY) and not calendar


NAMED = {"2021-03-01": "Spring sale", "2022-03-07": "Spring sale", "2021-06-01": "Fair"}


@pytest.mark.parametrize(
    "events",
    [
        NAMED,
        pd.Series(NAMED),
        pd.DataFrame({"event": NAMED.values(), "day": pd.to_datetime(list(NAMED), utc=True)}),
        pl.DataFrame({"day": map(dt.date.fromisoformat, NAMED), "event": NAMED.values()}),
    ],
    ids=["dict", "series", "pandas", "polars"],
)
def test_own_events(events):
    assert marks(DAYS, events).sum().to_dict() == {
        "holiday": 3,
        "holiday_fair": 1,
        "holiday_spring_sale": 2,
    }


@given(st.sets(st.integers(0, len(DAYS) - 1)), st.integers(1, 1000))
def test_a_row_is_marked_whatever_the_other_rows(chosen, cut):
    dates = [str(DAYS[at].date()) for at in chosen]
    step = CalendarFeaturizer([], holidays=dates, days_after=1).fit(DAYS[:30])
    table = step.transform(DAYS[cut:][::-1])[::-1]
    assert_allclose(table["holiday"], [at in chosen for at in range(cut, len(DAYS))])
    assert_allclose(table["holiday_after_1"], [at - 1 in chosen for at in range(cut, len(DAYS))])


def test_a_forecast_sees_the_holidays_of_later_years():
    y = 10 - 4 * IS_HOLIDAY
    covariates = CalendarFeaturizer([], holidays="US")
    model = lag_model(LagFeaturizer(), LinearRegression(), covariates=covariates)
    assert_allclose(model.fit(None, y[:-365]).forecast(365), y[-365:])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"holidays": "Narnia"}, "ISO 3166"),
        ({"holidays": "US-ZZ"}, "subdivision ZZ"),
        ({"holidays": True}, "must be a country"),
        ({"holidays": ["01/02/2021"]}, "pd.to_datetime"),
        ({"holidays": ["US", 5]}, r"holds \[5\] where dates should be"),
        ({"holidays": ["2021-01-01", None]}, "missing date"),
        ({"holidays": {"fair": ["2021-01-01"]}}, "from each date to its event's name"),
        ({"holidays": pd.DataFrame({"start": DAYS[:1], "end": DAYS[:1]})}, "each day of an event"),
        ({"holidays": "US", "days_before": -1}, "days_before"),
        ({"days_after": 1}, "need holidays"),
        ({"holidays": "US", "label": "left"}, "'start', 'end'"),
    ],
)
def test_bad_settings(options, message):
    with pytest.raises(ValueError, match=message):
        CalendarFeaturizer(**options).fit(DAYS)


def test_dates_may_stand_beside_a_country():
    loose, listed = ["US", "2021-03-03"], ["US", ["2021-03-03"]]
    assert_allclose(*(CalendarFeaturizer(holidays=x).fit_transform(DAYS) for x in (loose, listed)))


def test_holidays_need_times():
    with pytest.raises(ValueError, match="need times"):
        CalendarFeaturizer(holidays="US").fit(np.ones((5, 1)))


LATER = pd.date_range("2024-01-01", "2026-12-31")


@pytest.mark.parametrize("years", [None, range(2021, 2025)])
def test_a_stored_calendar_keeps_its_holidays_under_another_language(monkeypatch, years):
    monkeypatch.setenv("LANGUAGE", "de")
    step = CalendarFeaturizer([], holidays=holidays.country_holidays("DE", years=years)).fit(DAYS)
    stored, expected = pickle.dumps(step), step.transform(LATER)
    monkeypatch.setenv("LANGUAGE", "uk")
    assert expected["holiday_karfreitag"].sum() == 3
    pd.testing.assert_frame_equal(pickle.loads(stored).transform(LATER), expected)


def test_holidays_that_swap_names_keep_their_columns():
    days = pd.to_datetime(["2021-05-01", "2021-06-01", "2024-05-01", "2024-06-01"])
    step = CalendarFeaturizer([], holidays=dict(zip(days[:2], "ab"))).fit(DAYS)
    marked = step.set_params(holidays=dict(zip(days, "baba"))).transform(LATER)
    assert marked[["holiday_a", "holiday_b"]].idxmax().tolist() == days[2:].tolist()


@pytest.mark.parametrize(
    ("code", "name", "day"),
    [
        ("IT", "natale", "2024-12-25"),
        ("IT", "festa_dei_lavoratori", "2024-05-01"),
        ("DE", "whit_monday", "2024-05-20"),
    ],
)
def test_the_names_that_0_2_0_stored_are_found(code, name, day):
    days = days_of_names(code, {"holiday", f"holiday_{name}"})[f"holiday_{name}"]
    assert LATER[:366].intersection(days).tolist() == [pd.Timestamp(day)]
    with pytest.warns(UserWarning, match="holiday_xyz"):
        assert not days_of_names(code, {"holiday_xyz"})


def test_a_calendar_and_its_code_agree_on_days_in_lieu():
    span = np.datetime64("2022-01-01"), np.datetime64("2022-12-31")
    for source in "US", holidays.US(language="en_US"):
        days = read_events(source, *span, observed=False)["holiday_christmas_day"]
        assert days.tolist() == [dt.date(2022, 12, 25)]
