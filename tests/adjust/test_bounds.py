"""Forecasts stay inside bounds, and are otherwise what they would be without them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

from skts import (
    ARIMARegressor,
    BoundsTransformer,
    Differencer,
    LagFeaturizer,
    NaiveForecaster,
    PerSeriesForecaster,
    PipelineForecaster,
)
from skts.adjust.adjusted import Adjusted
from skts.adjust.bounds import Bounds

DAYS = pd.date_range("2024", periods=200, name="day")
NOISE = np.random.default_rng(0).normal(size=200)


def bounded(bounds, model=None):
    return Adjusted(model or NaiveForecaster("drift"), [Bounds.of(bounds)])


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.floats(0, 100) | st.sampled_from([0, 100]), min_size=4, max_size=12))
def test_nothing_leaves_the_bounds(values):
    model = bounded((0, 100)).fit(None, values[:-1]).update(None, values[-1:])
    quantiles = model.forecast_quantiles(30, quantiles=[0.001, 0.5, 0.999])
    for result in model.forecast(30), quantiles, model.forecast_samples(30, n_samples=9):
        assert 0 <= result.to_numpy().min() <= result.to_numpy().max() <= 100


@pytest.mark.parametrize("sign", [1, -1])
def test_a_trend_nears_a_bound_as_a_logistic_curve_does(sign):
    t = np.arange(400)
    truth = 100 / (1 + np.exp(-sign * (t - 20) / 30))
    forecast = bounded((0, 100)).fit(None, truth[:40]).forecast(360).to_numpy()
    assert np.abs(forecast - truth[40:]).max() < 2.5
    assert np.abs(np.diff(forecast, 2)).max() < 0.02


def test_values_at_a_bound_are_forecast_exactly():
    y = pd.Series(np.resize([0, 40, 55, 60, 70, 100, 100], 200), DAYS)
    forecast = bounded((0, 100), NaiveForecaster("seasonal")).fit(None, y[:-14]).forecast(14)
    assert_array_equal(forecast, y[-14:])


@pytest.mark.parametrize("bounds", [(0, 1e4), (None, 1e4), (0, None), (None, None)])
def test_far_bounds_change_little(bounds):
    y = 500 + NOISE.cumsum()
    free = NaiveForecaster("drift").fit(None, y).forecast_interval(14)
    assert_allclose(bounded(bounds).fit(None, y).forecast_interval(14), free, atol=0.1)


def test_a_value_outside_is_named_and_changes_nothing():
    y = pd.concat({name: pd.Series(50 + NOISE, DAYS) for name in "ab"}, names=["shop"])
    model = bounded((0, 100), PerSeriesForecaster(NaiveForecaster(), "shop")).fit(None, y)
    before = model.forecast(2)
    y["b", DAYS[150]] = 100.5
    for call in model.fit, model.update:
        with pytest.raises(ValueError, match=r"100\.5 at 2024-05-30.*'b'.*outside the bounds"):
            call(None, y)
    assert model.forecast(2).equals(before)
    with pytest.raises(ValueError, match=r"y is -1\.0 at 2, outside"):
        bounded((0, None)).fit(None, [1, 2, -1, 3])


@pytest.mark.parametrize("bounds", [5, (1,), (2, 1), (1, 1), (0, np.nan), ("0", "1"), "ab"])
def test_bad_bounds(bounds):
    with pytest.raises(ValueError, match="bounds must be"):
        Bounds.of(bounds)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.floats(0, 100) | st.sampled_from([0, 100]), min_size=3, max_size=9))
def test_the_step_is_undone_and_keeps_the_training_values(values):
    column = np.array(values)[:, None]
    step = BoundsTransformer((0, 100)).fit(column[:2])
    assert_array_equal(step.transform(column[:2]), column[:2])
    assert_allclose(step.inverse_transform(step.transform(column)), column, atol=1e-9)


def test_the_step_bounds_a_global_model_and_not_its_covariates():
    rise = 0.2 * np.arange(200) + NOISE / 10
    y = pd.concat({"a": pd.Series(5 + rise, DAYS), "b": pd.Series(50 + rise, DAYS)}, names=["id"])
    X = pd.DataFrame({"heat": np.resize(NOISE[::-1], 400)}, y.index)
    steps = BoundsTransformer((0, 100)), Differencer(), LagFeaturizer(2), Ridge()
    options = {"series_id": "id", "past_covariates": ["heat"], "max_horizon": 1}
    direct = PipelineForecaster(make_pipeline(*steps), strategy="direct", **options).fit(X, y)
    assert_allclose(direct.forecast(1), [45, 90], atol=0.5)
    model = PipelineForecaster(make_pipeline(*steps), series_id="id").fit(None, y)
    forecast = model.forecast(200)
    assert forecast.max() == pytest.approx(100)
    assert forecast["b"].diff().diff()[9:].abs().max() < 0.01
    assert forecast["a"].iloc[20] == pytest.approx(49, abs=0.5)
    y["b", DAYS[-1]] = 101
    with pytest.raises(ValueError, match=r"101\.0 at 2024-07-18.*'b'"):
        model.update(None, y[-1:])


def test_the_step_bounds_a_forecaster_in_a_bare_pipeline():
    y = pd.Series(50 + 0.2 * np.arange(200) + NOISE, DAYS, name="y")
    X = y.to_frame().assign(heat=NOISE[::-1] - 5)
    pipeline = make_pipeline(BoundsTransformer((0, 100)), ARIMARegressor((0, 1, 0), trend="t"))
    intervals = pipeline.fit(X[:100], y[:100])[-1].forecast_interval(100, X[100:][["heat"]])
    assert 90 < intervals["upper"].max() <= 100
    with pytest.raises(ValueError, match="'heat' holds -"):
        BoundsTransformer((0, 100)).fit(X)
