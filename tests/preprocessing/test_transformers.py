import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skts import (
    ArcsinScaler,
    BoundsTransformer,
    CalendarFeaturizer,
    Differencer,
    LagFeaturizer,
    MovingAverageDetrender,
)

INVERTIBLE = [
    Differencer(),
    Differencer(order=2),
    Differencer(order=0),
    Differencer([1, 7]),
    MovingAverageDetrender(4),
    MovingAverageDetrender(3, "exponential"),
    ArcsinScaler(),
    BoundsTransformer((-1e6, 1e6)),
]


def dated(values, start=0):
    values = np.asarray(values, float).reshape(len(values), -1)
    index = pd.date_range("2020-01-01", periods=start + len(values))[start:]
    return pd.DataFrame(values, index, list("ab")[: values.shape[1]])


def noise(n, seed=0):
    return dated(np.random.default_rng(seed).normal(10, 3, (n, 2)))


@pytest.mark.parametrize("step", INVERTIBLE, ids=repr)
@given(rows=st.lists(st.integers(0, 59), min_size=1, unique=True), seed=st.integers(0, 99))
def test_round_trip_of_any_dated_frame(step, rows, seed):
    train, other = noise(30), 5 * noise(60, seed)
    train.iloc[[0, 12], 0] = np.nan
    other = other.mask(other < 35).iloc[rows]
    step = clone(step).fit(train)
    pd.testing.assert_frame_equal(step.inverse_transform(step.transform(other)), other, atol=1e-8)


@pytest.mark.parametrize("step", INVERTIBLE, ids=repr)
def test_round_trip_of_arrays_in_a_pipeline(step):
    X = noise(40).to_numpy()
    pipe = make_pipeline(clone(step), StandardScaler()).fit(X[:30])
    for rows in (X[:30], X[30:], X):
        assert_allclose(pipe.inverse_transform(pipe.transform(rows)), rows)


@pytest.mark.parametrize("step", [*INVERTIBLE, LagFeaturizer([1, 5], [3])], ids=repr)
@given(row=st.integers(30, 39))
def test_later_values_change_no_earlier_output(step, row):
    X, step = noise(40), clone(step).fit(noise(40)[:30])
    changed = X.copy()
    changed.iloc[row] += 100
    assert step.transform(changed)[:row].equals(step.transform(X)[:row])
    assert_allclose(step.transform(X[30:]), step.transform(X)[30:], atol=1e-12)


def test_values_against_pandas():
    X = noise(40)
    assert_allclose(Differencer([1, 7]).fit_transform(X)[8:], X.diff().diff(7)[8:])
    assert_allclose(Differencer(3, 2).fit_transform(X)[6:], X.diff(3).diff(3)[6:])
    average = X.rolling(4).mean().shift()
    assert_allclose(MovingAverageDetrender(4).fit_transform(X)[4:], (X - average)[4:])
    average = X.rolling(4).apply(lambda w: w.ewm(span=4).mean().iloc[-1]).shift()
    assert_allclose(
        MovingAverageDetrender(4, "exponential").fit_transform(X)[4:], (X - average)[4:]
    )


@pytest.mark.parametrize("lags", [3, [5, 1]])
def test_lag_table_against_pandas(lags):
    X, expected = noise(700), {}
    for name in X:
        expected |= {
            f"{name}_lag_{k}": X[name].shift(k) for k in ([3, 2, 1] if lags == 3 else lags)
        }
        past = X[name].shift().rolling(4)
        expected |= {f"{name}_{f}_4": past.agg(f) for f in ("mean", "std", "min", "max")}
    table = LagFeaturizer(lags, windows=[4]).fit_transform(X)
    pd.testing.assert_frame_equal(table[5:], pd.DataFrame(expected)[5:])


@pytest.mark.parametrize("window", [2, 7, 64, 101, 900])
def test_rolling_statistics_read_their_own_window_only(window):
    x = np.random.default_rng(0).normal(size=14_000)
    x[50] = 1e15
    past = np.lib.stride_tricks.sliding_window_view(x[:-1], window)
    expected = np.c_[past.mean(1), past.std(1, ddof=1), past.min(1), past.max(1)]
    table = LagFeaturizer(1, window).fit_transform(x[:, None])
    assert_allclose(table[window:, 1:], expected, rtol=1e-9, atol=1e-12)


def test_history_of_later_rows():
    t = np.arange(33.0)[:, None]
    assert LagFeaturizer(1).fit(t[:30]).transform(t[30:]).ravel().tolist() == [29, 30, 31]
    days = dated(range(17))
    assert (
        LagFeaturizer(1).fit(days[:10]).transform(days[10:].drop(days.index[15])).iloc[-1, 0] == 14
    )
    ties = LagFeaturizer(1).fit_transform(np.array([[1], [2], [2], [5], [7], [9]]))
    assert ties.ravel().tolist() == [1, 1, 2, 2, 5, 7]
    leading = LagFeaturizer(1).fit_transform([[np.nan], [1], [np.nan], [3]])
    assert_allclose(leading.ravel(), [np.nan, np.nan, 1, 1])


def test_stale_anchor():
    step, other = Differencer().fit(dated([1, 2, 3, 4])), dated([10, 20, 40, 80])
    assert step.inverse_transform(step.transform(other))["a"].tolist() == [10, 20, 40, 80]


@pytest.mark.parametrize("library", [pd, pl])
def test_a_time_column_stays_a_column(library):
    days = pd.date_range("2020-01-01", periods=4).to_numpy()[[2, 0, 1, 3]]
    frame = library.DataFrame({"v": [4.0, 1, 2, 8], "day": days})
    step = Differencer()
    result = step.fit_transform(frame)
    assert type(result) is type(frame) and list(result.columns) == ["v", "day"]
    assert list(result["v"]) == [2, 0, 1, 4]
    assert step.inverse_transform(result).equals(frame)
    assert list(LagFeaturizer().fit_transform(frame)["v_lag_1"]) == [2, 1, 1, 4]
    assert list(CalendarFeaturizer(["day"]).fit_transform(frame)["day"]) == [3, 1, 2, 4]


def test_bare_pipeline_forecasts_one_step():
    X = dated(np.c_[np.sin(np.arange(2000) / 3), np.arange(2000)])
    lags = ColumnTransformer([("lags", LagFeaturizer(2), ["a"])])
    scores = cross_val_score(
        make_pipeline(lags, LinearRegression()), X, X["a"], cv=TimeSeriesSplit(3)
    )
    assert scores.min() > 0.999


def test_arcsin():
    step = ArcsinScaler(margin=0.5).fit([[10.0], [30.0]])
    edge, slope = np.pi / 6, 1 / np.sqrt(0.75)
    assert_allclose(
        step.transform([[10], [20], [30], [50]]).ravel(), [-edge, 0, edge, edge + slope]
    )
    X = dated([1, 2, 4, 2, 1])
    step = ArcsinScaler(unfold=True).fit(X[:4])
    angles = [np.arcsin(0.25), np.pi / 6, np.pi / 2, 5 * np.pi / 6, np.pi - np.arcsin(0.25)]
    assert_allclose(step.transform(X)["a"], angles)
    assert_allclose(step.inverse_transform(step.transform(X)), X)
    assert_allclose(step.transform(dated([5], start=4)), np.pi / 2)
    with pytest.raises(ValueError, match="peak 4.*unfold=False"):
        step.fit(dated([1, 4, -5]))


def test_calendar_uses_local_time():
    hours = pd.date_range("2021-03-27", periods=72, freq="h", tz="Europe/Paris")
    step = CalendarFeaturizer(["hour", "weekend"], [24, "1D"], 1).fit(hours[:20])
    table = step.transform(hours.tz_convert("UTC"))
    assert table["hour"].tolist() == hours.hour.tolist()
    assert table["weekend"].tolist() == (hours.day_of_week >= 5).tolist()
    assert_allclose(table["sin_1D_1"], np.sin(2 * np.pi * hours.hour / 24), atol=1e-12)
    assert np.ptp((table["sin_24_1"] + 1j * table["cos_24_1"])[hours.hour == 9].abs()) < 1e-12
    assert table["sin_24_1"][hours.hour == 9].round(9).nunique() == 1


def test_calendar_defaults_follow_the_frequency():
    for freq, fields in {"h": ["hour", "weekday", "month"], "MS": ["month"]}.items():
        times = pd.date_range("2020-01-01", periods=5, freq=freq)
        assert CalendarFeaturizer().fit_transform(times).columns.tolist() == fields
    quarters = CalendarFeaturizer(periods=[4]).fit_transform(
        pd.period_range("2020", periods=4, freq="Q")
    )
    assert quarters.columns.tolist() == ["sin_4_1", "cos_4_1", "cos_4_2"]


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (Differencer(0), "lag must be"),
        (Differencer([1, 2], order=3), "order"),
        (Differencer(30), "at least 31"),
        (LagFeaturizer([]), "empty"),
        (LagFeaturizer(1.5), "whole number"),
        (LagFeaturizer(10**9), "1,000,000"),
        (LagFeaturizer(1, windows=1), "windows must be from 2"),
        (MovingAverageDetrender(weighting="linear"), "'uniform', 'exponential'"),
        (ArcsinScaler(margin=0), "margin"),
        (CalendarFeaturizer(["weekdays"]), "'weekday'"),
        (CalendarFeaturizer(periods=["yearly"]), "duration"),
        (Differencer(freq="fortnight"), "pandas frequency"),
    ],
)
def test_bad_parameters(step, message):
    with pytest.raises(ValueError, match=message):
        step.fit(noise(20))
