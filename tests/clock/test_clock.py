import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skts import NaiveForecaster
from skts.arrays import Tape

SEASONS = {
    "ns": 1, "us": 1, "250ms": 1, "s": 60, "min": 60, "15min": 96, "h": 24, "6h": 4, "D": 7,
    "3D": 1, "B": 5, "W": 52, "W-WED": 52, "2W": 26, "4W": 13, "SMS": 24, "SME": 24, "MS": 12,
    "ME": 12, "2MS": 6, "BMS": 12, "BME": 12, "QS": 4, "QE": 4, "QS-FEB": 4, "BQE": 4, "6ME": 2,
    "YS": 1, "YE-JUN": 1, "BYE": 1, "2YS": 1, "WOM-3FRI": 12,
}  # fmt: skip


def drift(index, **options):
    """A model of the series 0, 1, 2, ... whose forecast is the step of the row."""
    return NaiveForecaster("drift", **options).fit(index, np.arange(len(index)))


def bare(index):
    return index[np.arange(len(index))].set_names(None) if index.freq is None else (
        pd.DatetimeIndex(list(index))
    )  # fmt: skip


@pytest.mark.parametrize("zone", [None, "America/Sao_Paulo"])
@pytest.mark.parametrize("freq", SEASONS)
def test_every_frequency_with_and_without_index_freq(freq, zone):
    times = pd.date_range("2001-10-01 12:00", periods=50, freq=freq, tz=zone)
    for index in (times[:40], bare(times[:40])):
        model = drift(index)
        assert model.forecast(10).index.tolist() == times[40:].tolist()
        assert model.predict(times[[47, 43]]).tolist() == [47, 43]
        seasonal = NaiveForecaster("seasonal").fit(
            pd.date_range(times[0], periods=99, freq=freq), range(99)
        )
        assert seasonal.season_length_ == SEASONS[freq]


@given(
    st.sampled_from(sorted(set(SEASONS) - {"WOM-3FRI"})),
    st.sets(st.integers(1, 58), max_size=9),
    st.randoms(),
)
def test_holes_and_order_change_nothing(freq, holes, random):
    times = pd.date_range("1990-03-07", periods=63, freq=freq)
    rows = [row for row in range(60) if row not in holes]
    random.shuffle(rows)
    forecast = NaiveForecaster("drift").fit(times[rows], rows).forecast(3)
    assert forecast.index.equals(times[60:])
    assert forecast.tolist() == [60, 61, 62]


@pytest.mark.parametrize(
    "freq", ["bh", "cbh", "CBME", pd.offsets.LastWeekOfMonth(), "RE-N-DEC-FRI", "C"]
)
def test_rare_frequencies_by_parameter(freq):
    times = pd.date_range("2020-01-06 09:00", periods=30, freq=freq)
    model = NaiveForecaster("drift", freq=freq).fit(times[:20].delete(5), np.delete(range(20), 5))
    assert model.update(times[20:24], range(20, 24)).forecast(6).index.equals(times[24:])
    assert model.predict(times[[3, 27]]).tolist() == [3, 27]


@pytest.mark.parametrize("day", [15, 30])
def test_monthly_on_any_day(day):
    times = pd.DatetimeIndex(
        [pd.Timestamp(2020, 1, day) + pd.DateOffset(months=m) for m in range(30)]
    )
    assert drift(times[1:20]).forecast(10).index.equals(times[20:])


def test_other_working_weeks():
    times = pd.bdate_range("2020-01-05", periods=70, freq="C", weekmask="Sun Mon Tue Wed Thu")
    assert drift(bare(times[:60])).forecast(10).index.equals(times[60:])


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_time_units_mix(unit):
    times = pd.date_range("2020-01-01", periods=12, freq="h")
    model = drift(times[:10].as_unit(unit))
    assert model.forecast(2).index.unit == unit
    assert model.predict(times[10:].as_unit("ns")).tolist() == [10, 11]


def test_centuries_in_nanoseconds():
    times = pd.date_range("1700", periods=550, freq="YS", unit="ns")
    assert drift(bare(times)).forecast(50).index[-1].year == 2299


@pytest.mark.parametrize("freq", ["M", "Q", "Y", "W", "D", "h"])
def test_periods(freq):
    times = pd.period_range("1500-01-01", periods=14, freq=freq)
    forecast = (
        NaiveForecaster("drift").fit(times[:12].delete(3), np.delete(range(12), 3)).forecast(2)
    )
    assert forecast.index.equals(times[12:]) and forecast.tolist() == [12, 13]


def test_clock_changes():
    hours = pd.date_range("2021-10-30", periods=60, freq="h", tz="Europe/Paris")
    assert drift(bare(hours[:20])).predict(hours[20:].tz_convert("UTC")).tolist() == [
        *range(20, 60)
    ]
    assert drift(hours[:40].astype(str)).predict(hours[40:].astype(str)).tolist() == [
        *range(40, 60)
    ]
    days = pd.date_range("2018-10-25", periods=20).tz_localize(
        "America/Sao_Paulo", nonexistent="shift_forward"
    )
    assert drift(days[:5]).forecast(15).index.equals(days[5:])
    assert drift(days[:15]).predict(days[15:]).tolist() == [*range(15, 20)]
    with pytest.raises(ValueError, match="Zoned and naive"):
        drift(hours).predict(hours.tz_localize(None)[:2])


@pytest.mark.parametrize("row", [0, 7, 29])
def test_one_late_stamp_is_named(row):
    times = pd.date_range("2020-01-01", periods=30, freq="h").tolist()
    times[row] += pd.Timedelta(minutes=1)
    with pytest.raises(ValueError, match=f"{times[row]} is off.*freq"):
        drift(pd.DatetimeIndex(times))


def test_mistyped_year_is_refused():
    times = pd.date_range("2020-01-01", periods=30, freq="s")
    typo = pd.DatetimeIndex(["2202-01-01"])
    with pytest.raises(ValueError, match="Less than half.*2202.*freq"):
        drift(times.append(typo))
    with pytest.raises(ValueError, match="2202.*mistyped"):
        drift(times).predict(typo)
    with pytest.raises(ValueError, match="Less than half.*2202"):
        drift(pd.date_range("2020-01-01", periods=30)).update(typo, [1])


def test_rows_before_or_unseen_inside_the_data():
    times = pd.date_range("2020-01-01", periods=12)
    model = drift(times[2:].delete(4))
    with pytest.raises(ValueError, match="2020-01-01.* before the data"):
        model.predict(times[:1])
    with pytest.raises(ValueError, match="2020-01-07.* never given"):
        model.predict(times[6:7])
    assert model.update(times[6:7], [50]).predict(times[7:8]) > 50


def test_integer_labels():
    frame = pd.DataFrame({"y": np.arange(10.0) ** 2}, index=range(1950, 2000, 5))
    model = NaiveForecaster().fit(frame, frame["y"])
    assert model.forecast(2).index.tolist() == [2000, 2005]
    assert model.predict(frame[3:5]).tolist() == [4, 9]
    with pytest.raises(ValueError, match="not the values that fit saw"):
        model.predict(frame[3:5] + 1)
    with pytest.raises(ValueError, match="not the values that fit saw"):
        model.update(None, frame["y"][8:] + 1)


def test_update_with_the_whole_longer_series():
    y = pd.Series([1.0, 5, 2, 8, 3])
    assert NaiveForecaster().fit(None, y[:3]).update(None, y).forecast(1).index.tolist() == [5]


def test_periodic_rows_follow_the_data():
    X = np.tile([[0.0], [1.0]], (4, 1))
    with pytest.warns(UserWarning, match="constant or periodic"):
        assert drift(X).predict(X).tolist() == [*range(8, 16)]


def test_text_that_may_be_dates():
    frame = pd.DataFrame({"when": ["01/02/2020", "02/02/2020", "03/02/2020"]})
    with pytest.raises(ValueError, match=r"'01/02/2020'.*pd\.to_datetime"):
        drift(frame)
    with pytest.raises(ValueError, match="'2020-13-01'"):
        drift(["2020-11-01", "2020-12-01", "2020-13-01"])


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(1, 9)), min_size=1, max_size=40))
def test_tape_acts_as_an_array(edits):
    tape, array = Tape(np.arange(4)), np.arange(4)
    for back, size in edits:
        start, rows = max(len(array) - back, 0), np.arange(size) + array.sum() % 97
        tape, array = tape.rewrite(start, rows), np.append(array[:start], rows)
        assert tape.read(start // 2).tolist() == array[start // 2 :].tolist()
    assert len(tape.chunks) <= 2 * np.log2(len(array)) + 2
