"""Where a call is refused, the fix that the error names works."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline

from skts import ARIMARegressor, ConformalForecaster, LagFeaturizer, PipelineForecaster, backtest
from tests.pipeline.tables import wave

Y = wave(100)
RIDGE = make_pipeline(LagFeaturizer(7), Ridge())


def test_a_classifier_is_scored_bare():
    pipe, X, high = (
        make_pipeline(LagFeaturizer(7), LogisticRegression()),
        Y.to_frame(),
        (Y > 10) * 1,
    )
    with pytest.raises(ValueError, match="cross_val_score"):
        backtest(pipe, X, high, horizon=1)
    with pytest.raises(ValueError, match="is a classifier.*cross_val_score"):
        PipelineForecaster(pipe).fit(None, high)
    assert cross_val_score(pipe, X, high, cv=TimeSeriesSplit()).mean() > 0.8


def test_two_targets_can_be_stacked_as_two_series():
    both = pd.DataFrame({"a": Y, "b": Y + 1})
    stacked = both.rename_axis(columns="id").stack()
    forecast = PipelineForecaster(RIDGE, series_id="id").fit(None, stacked).forecast(2)
    assert_allclose(forecast["b"] - forecast["a"], 1, atol=0.2)


def test_a_regressor_gets_intervals_from_conformal():
    model = PipelineForecaster(RIDGE).fit(None, Y)
    with pytest.raises(AttributeError, match="ConformalForecaster"):
        model.forecast_interval(3)
    interval = ConformalForecaster(model).fit(None, Y).forecast_interval(3)
    assert (interval["lower"] < model.forecast(3)).all()


def test_an_interval_continues_another_history():
    model = ARIMARegressor().fit(None, Y)
    expected = model.forecast_quantiles(3, quantiles=[0.05, 0.95], history=Y[:50])
    assert_allclose(model.forecast_interval(3, history=Y[:50])[["lower", "upper"]], expected)


@pytest.mark.parametrize("n_missing", [1, 7])
@pytest.mark.parametrize("conformal", [False, True])
def test_direct_quantiles_cross_a_hole_and_widen(n_missing, conformal):
    walk = pd.Series(np.random.default_rng(0).normal(size=400).cumsum())
    trees = pytest.importorskip("xgboost").XGBRegressor(
        objective="reg:quantileerror",
        quantile_alpha=[0.1, 0.5, 0.9],
        n_estimators=8,
        max_depth=1,
        n_jobs=1,
    )
    pipe = make_pipeline(LagFeaturizer(6), Ridge() if conformal else trees)
    model = PipelineForecaster(
        pipe, strategy="direct", max_horizon=3, scale_by_origin=not conformal
    )
    model = (ConformalForecaster(model) if conformal else model).fit(None, walk)
    before = model.forecast_interval(3)
    after = model.update(None, [np.nan] * n_missing).forecast_interval(3)
    assert_allclose(after["forecast"], model.forecast(3))
    assert (after["upper"] - after["lower"]).iloc[0] > (before["upper"] - before["lower"]).iloc[0]
    assert model.forecast_samples(3, n_samples=5).shape == (3, 5)
    with pytest.raises(ValueError, match="max_horizon"):
        model.forecast_interval(4)
