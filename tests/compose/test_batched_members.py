"""Fitting a batch of series at once equals a model for each series."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal, assert_series_equal

from skts import (
    ARIMARegressor,
    ETSForecaster,
    IntermittentForecaster,
    NaiveForecaster,
    PerSeriesForecaster,
    ThetaForecaster,
    backtest,
)
from skts.compose import batched_members

DAYS = pd.date_range("2024-01-01", periods=70, name="day")
MODELS = [
    ThetaForecaster(),
    ETSForecaster(),
    ETSForecaster(seasonal="mul", outliers=False),
    IntermittentForecaster(),
    ARIMARegressor(),
    ARIMARegressor((1, 0, 0), (0, 1, 1, 7), trend="t"),
]


@pytest.fixture(autouse=True, scope="module")
def small_batches():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(batched_members, "_BATCH_ROWS", 150)
        yield


def awkward_panel(seed):
    rng, t = np.random.default_rng(seed), np.arange(len(DAYS))
    noise, week = rng.normal(size=(9, len(t))), 5 * np.sin(t * 2 * np.pi / 7)
    kinds = [
        50 + week + noise[0],
        noise[1].cumsum(),
        np.where(t == rng.integers(15, 65), 400, 40 + noise[2]),
        30 + week + noise[3] + 90 * (t > rng.integers(45, 65)),
        (50 + noise[4] + 60 * (t > 56)).round() * (t % 7 != 3),
        np.where(t < 55, 5.0, noise[5]),
        np.where(rng.random(len(t)) < 0.2, np.nan, 80 - t + noise[6]),
        np.where(t < rng.integers(44, 50), np.nan, 9 + noise[7]),
        rng.poisson(0.4, len(t)),
    ]
    parts = [pd.Series(kinds[i], DAYS, float)[rng.integers(5) :] for i in rng.permutation(9)]
    parts[4] = parts[4][DAYS[9] :]  # It joins in an update, so it cannot be the first to begin.
    return pd.concat(dict(enumerate(parts)), names=["id"]).dropna()


def results(model, y):
    day, ids = y.index.get_level_values("day"), y.index.get_level_values("id")
    first = y[(day < DAYS[52]) & (ids != 4)]
    yield pd.DataFrame(model.fit(None, first).predict(first.index))
    yield model.forecast(9, history=2 * y[day > DAYS[8]]).to_frame()
    for part in y[(day >= DAYS[52]) | (ids == 4)], 2 * y[(day > DAYS[65]) & (ids < 3)]:
        model = pickle.loads(pickle.dumps(model)).update(None, part)
        yield model.forecast(9).to_frame()
        yield model.forecast_quantiles(9)
    yield pd.DataFrame({name: own.forecast(1).values for name, own in model.estimators_.items()}).T
    yield backtest(model, None, y, horizon=3, initial=54, refit=8, coverage=0.8)


@pytest.mark.filterwarnings("ignore:.*(fallback|left out)")
@pytest.mark.parametrize("estimator", MODELS, ids=repr)
@settings(max_examples=4)
@given(st.integers(0, 999))
def test_batches_equal_the_loop(estimator, seed):
    y, fallback = awkward_panel(seed), NaiveForecaster("mean")
    batched = list(results(PerSeriesForecaster(estimator, "id", 2, fallback=fallback), y))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(type(estimator), "_fits_panels", False)
        looped = list(results(PerSeriesForecaster(estimator, "id", fallback=fallback), y))
    for found, expected in zip(batched, looped, strict=True):
        assert_frame_equal(found.sort_index(), expected.sort_index(), rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("estimator", MODELS[:2] + MODELS[3:5], ids=repr)
def test_no_model_is_made_for_a_series_until_it_is_asked_for(estimator):
    rng = np.random.default_rng(0)
    y = pd.concat({n: pd.Series(rng.gamma(9, size=70), DAYS) for n in range(9)}, names=["id"])
    model = PerSeriesForecaster(estimator, "id").fit(None, y)
    forecast, samples = model.forecast(3), model.forecast_samples(3, n_samples=4000, random_state=0)
    assert not model._members.models
    assert_series_equal(model.estimators_[7].forecast(3), forecast[7], check_freq=False)
    spread = model.forecast_quantiles(3, quantiles=[0.1, 0.9])
    assert np.abs(samples.quantile([0.1, 0.9], axis=1).T - spread).max(axis=None) < 0.6


def test_a_series_that_cannot_be_fitted_is_named():
    y = pd.concat(
        {"a": pd.Series(np.arange(1.0, 71), DAYS), "b": pd.Series(-1.0, DAYS)}, names=["id"]
    )
    with pytest.raises(ValueError, match="Series 'b'.*clear of zero"):
        PerSeriesForecaster(ETSForecaster(error="mul"), "id").fit(None, y)
