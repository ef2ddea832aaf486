import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skts import NaiveForecaster, PerSeriesForecaster
from skts.clock.frequency import check_labels_are_steps, find_grid


def fitted(times, strategy="drift", **options):
    """A model of the series 0, 1, 2, ... whose drift forecast is the step of the row."""
    return NaiveForecaster(strategy, **options).fit(times, np.arange(len(times)))


def season(times, **options):
    return fitted(times, "seasonal", **options).season_length_


def bare(times):
    return pd.DatetimeIndex(list(times))


def retail(weeks, month=1, variation="nearest", shift=1):
    """Periods of the fiscal years that pandas gives, by their first (or, unshifted, last) day."""
    year = pd.offsets.FY5253(weekday=5, startingMonth=month, variation=variation)
    days = shift + 7 * np.cumsum([0, *weeks[:-1]])
    ends = pd.date_range("2009", periods=16, freq=year)
    return pd.DatetimeIndex([end + pd.Timedelta(days=day) for end in ends for day in days])


@pytest.mark.parametrize("freq", ["SMS", "SME", "SMS-16"])
def test_twice_a_month_from_any_start(freq):
    times = pd.date_range("2019", periods=80, freq=freq)
    for start in range(24):
        assert find_grid(times[start:], None)[0].season == 24
        assert find_grid(bare(times[start:]), None)[0].season == 24


@pytest.mark.parametrize("days", [(1, 16), (5, 20), (15, 30), (1, 11, 21), (10, 20, 31)])
@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
def test_set_days_of_each_month(days, zone):
    months = pd.date_range("2019", periods=40, freq="MS", tz=zone)
    times = bare(month + pd.DateOffset(day=day) for month in months for day in days)[1:]
    model = NaiveForecaster("drift").fit(times[:60].delete(7), np.delete(range(60), 7))
    assert model.forecast(15).index.tolist() == times[60:75].tolist()
    assert model.predict(times[[70, 62]]).tolist() == [70, 62]
    assert season(times) == 12 * len(days)


@given(
    st.sampled_from([[4, 4, 5] * 4, [4, 5, 4] * 4, [5, 4, 4] * 4, [4] * 13]),
    st.integers(1, 12),
    st.sampled_from(["nearest", "last"]),
    st.integers(0, 1),
    st.integers(0, 30),
)
def test_retail_calendars(weeks, month, variation, shift, start):
    times = retail(weeks, month, variation, shift)[start:]
    model = NaiveForecaster("drift").fit(times[:100].delete(9), np.delete(range(100), 9))
    assert model.forecast(12).index.equals(times[100:112])
    assert model.predict(times[100:]).tolist() == [*range(100, len(times))]
    assert season(times) == len(weeks)


def test_a_53rd_week_is_learned_from_an_update():
    times = retail([4, 5, 4] * 4)[48:]
    model = fitted(times[:30])
    for row in range(30, 80):
        assert model.predict(times[[row]]) == row
        model.update(times[[row]], [row])
    assert model.forecast(24).index.equals(times[80:104])
    with pytest.raises(ValueError, match="off the series' grid .a retail calendar"):
        model.predict(times[[85]] + pd.Timedelta(days=14))


def test_a_retail_calendar_with_no_53rd_week():
    times = pd.Timestamp("2021-01-03") + pd.to_timedelta(np.cumsum([28, 28, 35] * 70), "D")
    assert fitted(times[:200]).forecast(10).index.equals(times[200:])


def test_rows_keep_the_season_of_their_spacing():
    rng = np.random.default_rng(0)
    hours = pd.date_range("2024", periods=900, freq="h")
    days = pd.date_range("2024", periods=200)
    months = pd.date_range("2015", periods=60, freq="MS")
    expected = [
        (12, retail([4, 4, 5] * 4)),
        (12, months + pd.to_timedelta(rng.integers(0, 6, 60), "D")),
        (12, months.to_period("M")),
        (52, pd.date_range("2020", periods=200, freq="W")),
        (7, days + pd.to_timedelta(rng.integers(0, 90, 200), "min")),
        (5, pd.bdate_range("2024", periods=200).delete([30, 90, 150])),
        (24, hours),
        (8, hours[(hours.hour >= 9) & (hours.hour < 17)]),
        (1, pd.date_range("1990", periods=30, freq="YS")),
        (1, days[0] + pd.to_timedelta(np.cumsum(rng.exponential(3, 200)), "D")),
    ]
    assert [season(times, freq="rows") for _, times in expected] == [n for n, _ in expected]


@pytest.mark.parametrize("freq", ["M", "Q", "Y", "W", "D", "h"])
def test_period_ends(freq):
    times = pd.period_range("2020-01", periods=30, freq=freq).to_timestamp(how="start")
    ends = (times.as_unit("ns") - pd.Timedelta(1, "ns"))[1:]
    assert fitted(bare(ends[:20])).forecast(9).index.equals(ends[20:])


@pytest.mark.parametrize("start", ["2020-01-31", "2020-03-30", "2020-01-15"])
@pytest.mark.parametrize("step", [{"months": 1}, {"months": 3}, {"weeks": 1}, {"days": 1}])
def test_date_offsets_step_as_in_pandas(start, step):
    offset = pd.DateOffset(**step)
    times = pd.date_range(start, periods=40, freq=offset)
    known = bare(times[:30])
    for model in fitted(times[:30]), fitted(known), fitted(known, freq=offset):
        assert model.forecast(10).index.tolist() == times[30:].tolist()
        assert model.predict(times[[5, 35]]).tolist() == [5, 35]


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_business_periods_have_a_week():
    assert season(pd.period_range("2020-01-01", periods=30, freq="B")) == 5


@pytest.mark.filterwarnings("ignore:.nonsense. is deprecated")
def test_freq_is_read_for_periods():
    months = pd.period_range("2020-01", periods=30, freq="M")
    for freq in "M", "MS", "ME", months.freq:
        assert fitted(months[:-1], freq=freq).forecast(1).index[0] == months[-1]
    for freq in "Q", "3M", "QS":
        assert fitted(months[[0, 3, 9, 15]], freq=freq).forecast(1).index[0] == months[18]
    for freq, message in ("Q", "off the"), ("nonsense", "freq must be"), ("D", "whole number"):
        with pytest.raises(ValueError, match=message):
            fitted(months, freq=freq)


@pytest.mark.parametrize(
    ("week", "size"),
    [("Sun Mon Tue Wed Thu", 15), ("Sun Mon Tue Wed Thu", 40), ("1111110", 30), ("1010100", 9)],
)
def test_short_series_of_other_working_weeks(week, size):
    times = pd.bdate_range("2024-01-07", periods=size + 6, freq="C", weekmask=week)
    assert fitted(bare(times[:size])).forecast(6).index.equals(times[size:])


def test_a_few_holes_are_not_a_working_week():
    days = pd.date_range("2024", periods=24)
    assert fitted(days[:17].delete([5, 12])).forecast(7).index.equals(days[17:])


@pytest.mark.parametrize(
    ("freq", "code"),
    [
        ("W-MON", "%G%V"),
        ("MS", "%Y%m"),
        ("D", "%Y%m%d"),
        ("MS", "%Y%m%d"),
        ("D", "%Y%j"),
        ("h", "%Y%m%d%H"),
        ("15min", "%Y%m%d%H%M"),
        ("Q", "%Y%q"),
        ("Q", "%Y0%q"),
    ],
)
def test_dates_written_as_integers_get_a_cure_that_works(freq, code):
    make = pd.period_range if freq == "Q" else pd.date_range
    times = make("2021-12-01", periods=60, freq=freq)
    labels = times.strftime(code).astype(int)
    with pytest.raises(ValueError, match="Make them dates") as error:
        check_labels_are_steps(labels.to_numpy())
    cure = str(error.value).split("dates with ")[1].split(", or, if")[0]
    assert eval(cure, {"pd": pd, "labels": labels}).equals(times)


@pytest.mark.parametrize(
    "labels",
    [
        np.arange(202090, 202300),
        np.delete(np.arange(202101, 202150), 4),
        np.delete(np.arange(1950, 2020), 4),
        np.array([200001, 200101, 200301]),
        np.delete(np.arange(1_700_000_000, 1_700_009_000, 60), 4),
    ],
)
def test_other_labels_are_steps(labels):
    assert check_labels_are_steps(labels) is None


def test_a_panel_with_a_column_of_year_weeks_is_refused():
    X = pd.DataFrame({"id": list("aaaabbbb"), "week": [202151, 202152, 202201, 202202] * 2})
    with pytest.raises(ValueError, match="Column 'week' looks like"):
        PerSeriesForecaster(NaiveForecaster(), "id").fit(X, range(8))
