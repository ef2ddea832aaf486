"""AutoForecaster: its combination, its signs and its covariates."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline

from skts import (
    AutoARIMARegressor,
    AutoForecaster,
    Differencer,
    ETSForecaster,
    PipelineForecaster,
    StructuralForecaster,
    ThetaForecaster,
)


def noise(n, seed=0):
    return np.random.default_rng(seed).normal(size=n)


def test_is_the_weighted_mean_of_its_members():
    y = 200 - np.arange(60) + 3 * noise(60).cumsum() + np.tile([9, -3, 0, -6], 15)
    model = AutoForecaster(4).fit(None, y)
    alone = {"arima": AutoARIMARegressor(4).fit(None, y).forecast(6)}
    for name, kind in ("ets", ETSForecaster), ("theta", ThetaForecaster):
        alone[name] = kind(4).fit(None, y).forecast(6)
        alone[f"log_{name}"] = y.max() * np.exp(kind(4).fit(None, np.log(y / y.max())).forecast(6))
    alone["naive"], alone["structural"] = y[-1], StructuralForecaster(4).fit(None, y).forecast(6)
    assert_allclose(model.forecast(6), pd.DataFrame(alone) @ model.weights_, rtol=1e-6)
    assert_allclose(model.members_["ets"].forecast(6), alone["ets"])


@pytest.mark.parametrize("first", [0, 1, -50])
def test_straight_line_with_a_missing_tail(first):
    y = first + np.append(np.arange(37.0), [np.nan] * 3)
    assert_allclose(AutoForecaster().fit(None, y).forecast(2) - first, [40, 41], rtol=1e-6)


@pytest.mark.parametrize("lowest", [0, 5])
def test_missing_season(lowest):
    y = lowest + np.tile([0.0, 10, 20, 30], 8)
    y[-2] = np.nan
    assert_allclose(AutoForecaster(4).fit(None, y).forecast(4), y[:4], atol=1e-4)


@pytest.mark.parametrize("value", [0, -3, 1e200])
@pytest.mark.parametrize("n", [1, 2, 30])
def test_constant(value, n):
    assert_allclose(AutoForecaster(12).fit(None, np.full(n, value)).forecast(3), value)


def test_one_value_gives_no_interval():
    with pytest.raises(ValueError, match="at least 2 observations"):
        AutoForecaster().fit(None, [4]).forecast_interval(2)


def test_mostly_zeros():
    y = np.random.default_rng(0).poisson(0.2, 200)
    frame = AutoForecaster(7).fit(None, y).forecast_interval(14)
    assert frame.forecast.between(0.1, 0.35).all() and (frame.lower == 0).all()


def test_the_floor_at_zero_reads_only_the_past():
    y = 41.0 - np.arange(46) + 0.2 * noise(46)
    model = AutoForecaster().fit(None, y[:40])
    together = model.forecast_origins(range(7), 8, None, y[40:], coverage=0.9)
    seen_negative = np.minimum.accumulate(y)[39:] < 0
    assert (together[~seen_negative] >= 0).all() and (together[0, -1] == 0).any()
    assert (together[seen_negative, -1] < 0).all() and seen_negative.any()
    for origin in range(6):
        assert_allclose(together[origin], model.forecast_interval(8), atol=1e-9)
        model.update(None, y[40 + origin : 41 + origin])
    assert (model.forecast(8, history=y[:40]) >= 0).all()


def test_logs_drop_out_when_the_series_falls_to_zero():
    model = AutoForecaster().fit(None, 100 * np.exp(0.1 * noise(80).cumsum()))
    assert "log_ets" in model.members_
    assert model.forecast(1).item() > 100
    assert model.update(None, np.zeros(60)).forecast(1).item() < 2  # Only the drift is left.


def test_covariates_keep_their_whole_effect():
    X = pd.DataFrame({"offer": (noise(132, 1) > 0.8) * 1.0, "price": 1e3 + noise(132, 2)})
    y = 6000 + 0.3 * noise(132).cumsum() + 40 * X.offer - 5 * X.price
    model = AutoForecaster().fit(X[:120], y[:120])
    assert_allclose(model.forecast(12, X[120:]), y[120:], atol=2.5)
    off, on = (model.forecast_interval(12, X[120:].assign(offer=k)) for k in (0, 1))
    assert_allclose(on - off, 40, rtol=0.01)
    piped = PipelineForecaster(make_pipeline(Differencer(), AutoForecaster()))
    frame = piped.fit(X[:120], y[:120].cumsum()).forecast_interval(12, X[120:])
    assert_allclose(frame.sub(y.cumsum()[120:], axis=0), 0, atol=30)


def test_intervals_cover():
    hits = []
    for seed in range(100):
        y = 100 + noise(66, seed).cumsum() + noise(66, seed + 1000)
        frame = AutoForecaster().fit(None, y[:60]).forecast_interval(6)
        hits.append((frame.lower < y[60:]) & (y[60:] < frame.upper))
    assert 0.84 < np.mean(hits) < 0.96


@pytest.mark.parametrize(("n", "period"), [(1_000_000, 1), (160, 52), (6000, 1440)])
def test_long_series_and_seasons(n, period):
    mean = 30 + 8 * np.sin(2 * np.pi * np.arange(n + period) / period)
    model = AutoForecaster(period).fit(None, mean[:n] + noise(n))
    assert np.abs(model.forecast(period) - mean[n:]).mean() < 0.5
    assert ("arima" in model.members_) == (n < 1000)


@given(st.lists(st.integers(0, 50), min_size=2, max_size=30), st.sampled_from([1, 4]))
def test_any_counts_give_ordered_bounds_above_zero(y, period):
    frame = AutoForecaster(period).fit(None, y).forecast_interval(8)
    assert frame.lower.between(0, frame.upper).all() and (frame.forecast >= 0).all()
    # The bounds of small counts are rounded, and the expected value is not.
    assert frame.forecast.between(frame.lower - 0.5, frame.upper + 0.5).all()
