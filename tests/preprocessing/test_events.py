import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_series_equal

from skts import NaiveForecaster
from skts.preprocessing import count_events

DATES = ["2024-03-31", "2024-01-01", "2024-01-20", "2024-04-02", "2024-01-20"]


def random_log(seed, days, zone=None):
    minutes = np.random.default_rng(seed).integers(0, days * 24 * 60, 200)
    times = pd.Timestamp("2021-02-03") + pd.to_timedelta(minutes, "min")
    return times if zone is None else times.tz_localize("UTC").tz_convert(zone)


@given(
    st.integers(0, 1000),
    st.sampled_from(["7h", "90min", "D", "B", "MS", "2MS", "QS", "YS"]),
    st.sampled_from([None, "America/New_York"]),
)
def test_counts_equal_pandas_resample(seed, step, zone):
    log = random_log(seed, 900, zone)
    expected = pd.Series(1, log).resample(step).sum()
    counts = count_events(log, step, keep_partial=True)
    assert counts.to_dict() == expected.to_dict()
    assert counts.index.freq == expected.index.freq


@given(
    st.integers(0, 1000),
    st.sampled_from(["5h", "3D", "W", "2W", "SMS", "MS"]),
    st.sampled_from(["left", "right"]),
)
def test_no_event_is_lost_and_only_partial_bins_are_dropped(seed, step, closed):
    log = random_log(seed, 150).floor("6h")
    every = count_events(log, step, closed=closed, keep_partial=True)
    edges = every.index.append(every.index[-1:] + every.index.freq)
    assert every.tolist() == pd.cut(log, edges, right=closed == "right").value_counts().tolist()
    assert every.sum() == len(log)
    whole = count_events(log, step, closed=closed)
    assert_series_equal(whole, every.loc[whole.index], check_freq=False)
    assert len(whole) >= len(every) - 2
    assert log.min() <= whole.index[0] + pd.Timedelta("1us")
    assert whole.index[-1] + whole.index.freq <= log.max()


@pytest.mark.parametrize(
    "log",
    [
        DATES,
        [f" {date}T00:00:00" for date in DATES],
        [dt.date.fromisoformat(date) for date in DATES],
        np.array(DATES, "M8[D]"),
        np.array(DATES, "M8[ns]"),
        pd.Series(DATES, dtype="category"),
        pd.PeriodIndex(DATES, freq="D"),
        pd.DataFrame({"day": DATES, "victims": range(5)}),
        pd.DataFrame({"victims": range(5)}, pd.to_datetime(DATES)),
        pl.Series(DATES).str.to_date(),
        pl.DataFrame({"day": DATES}),
    ],
    ids=lambda log: type(log).__name__,
)
def test_spellings_of_dates(log):
    months = pd.date_range("2024-01-01", periods=3, freq="MS", unit="us")
    expected = pd.Series([3, 0, 1], months, name="count")
    assert_series_equal(count_events(log, "MS").rename_axis(None), expected)


def test_a_log_of_dates_covers_its_last_day():
    assert count_events(["2024-01-01", "2024-01-31"], "MS").tolist() == [2]
    assert count_events(["2024-01-01", "2024-01-03"], "D").tolist() == [1, 0, 1]
    assert count_events(["2024-01-01 08:00", "2024-01-03 09:00"], "D").tolist() == [0]


def test_start_and_end_say_what_the_log_covers():
    counts = count_events(DATES, "10D", start="2023-12-20", end="2024-01-25")
    assert counts.tolist() == [0, 1, 0] and counts.index[0] == pd.Timestamp("2023-12-20")
    counts = count_events(DATES, "MS", start="2024-01-10", end="2024-03-31", keep_partial=True)
    assert counts.tolist() == [2, 0, 0]
    assert count_events([], "D", start="2024-01-01", end="2024-01-03").tolist() == [0, 0]


@pytest.mark.parametrize("step", ["W", "W-SAT", "ME", "QE", "QE-NOV", "YE"])
def test_steps_named_by_their_end_give_the_bins_of_pandas(step):
    log = random_log(0, 900)
    counts = count_events(log, step, keep_partial=True)
    assert counts.tolist() == pd.Series(1, log).resample(step).sum().tolist()
    assert counts.index[0] <= log.min() < counts.index[1]


def test_days_are_local_and_hours_are_absolute():
    log = pd.date_range("2024-10-26", "2024-10-29", freq="10min", tz="Europe/Berlin")
    assert count_events(log, "D").tolist() == [144, 150, 144]
    assert count_events(log, pd.Timedelta(days=1)).tolist() == [144, 150, 144]
    assert count_events(log, "D", start="2024-10-27").tolist() == [150, 144]
    assert count_events(log, "h").tolist() == [6] * 73


def test_a_clock_change_at_midnight():
    log = pd.date_range("2018-11-03", periods=72, freq="h", tz="America/Sao_Paulo")
    assert count_events(log, "D").tolist() == [24, 23, 24]
    log = pd.date_range("2023-11-04", periods=74, freq="h", tz="America/Havana")
    assert count_events(log, "D").tolist() == [24, 25, 24]


def test_text_with_several_offsets_is_counted_in_utc():
    counts = count_events(
        ["2024-03-31T00:30+01:00", "2024-03-31T03:30+02:00"], "D", keep_partial=True
    )
    assert counts.index.strftime("%d %Z").tolist() == ["30 UTC", "31 UTC"]


@pytest.mark.parametrize("step", ["10MS", "24W", pd.Timedelta("100D"), "1000h"])
def test_a_forecaster_continues_the_counts(step):
    counts = count_events(random_log(0, 2000), step)
    assert NaiveForecaster().fit(None, counts[:-1]).forecast(1).index[0] == counts.index[-1]


@pytest.mark.parametrize(
    ("log", "step", "options", "message"),
    [
        (["09/17/1908"], "D", {}, "'09/17/1908'.*pd.to_datetime"),
        ([1_700_000_000], "D", {}, "unit= for numbers"),
        (["2024-01-01", None], "D", {}, "row 1 is missing"),
        (["2024-01-01", "2024-13-01"], "D", {}, "Cannot read '2024-13-01'"),
        ("2024-01-01", "D", {}, "one time for each event"),
        ([], "D", {}, "no events"),
        (DATES, "1ns", {}, "the limit is 50,000,000"),
        (DATES, "99999999999W", {}, "beyond the dates"),
        (DATES, "YS", {}, "keep_partial=True"),
        *[(DATES, step, {}, "step must be") for step in ("0D", "-1h", "soon", 3, None)],
        (DATES, "D", {"start": "2025-01-01"}, "start must be before end"),
        (DATES, "D", {"start": 2024}, "start must be a timestamp"),
        (DATES, "D", {"end": "2024-02-01T00:00Z"}, "end has a zone"),
        (DATES, "D", {"closed": "both"}, "closed must be"),
    ],
)
def test_bad_input(log, step, options, message):
    with pytest.raises(ValueError, match=message):
        count_events(log, step, **options)
