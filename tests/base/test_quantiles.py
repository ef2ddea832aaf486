"""Every model that has intervals gives one distribution, however it is asked."""

import copy
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm
from sklearn.base import clone

from skts import ARIMARegressor, ConformalForecaster, NaiveForecaster, PerSeriesForecaster, backtest
from tests.base.test_panel_contract import N, Y, steps
from tests.zoo import FORECASTERS, KEYS, PANEL_FORECASTERS

MODELS = FORECASTERS | {f"{name}-panel": model for name, model in PANEL_FORECASTERS.items()}
LEVELS = [0.1, 0.3, 0.5, 0.7, 0.9]
RUNNING = Y.drop(("north", 2))


def data_of(name):
    return RUNNING if name.endswith("-panel") else RUNNING["north", 1]


def between(y, start, stop):
    return steps(start, stop, y) if y.index.nlevels > 1 else y[start:stop]


@cache
def fitted_once(name):
    return clone(MODELS[name]).fit(None, between(data_of(name), 0, N))


@pytest.fixture(params=[name for name in MODELS if hasattr(MODELS[name], "forecast_interval")])
def name(request):
    return request.param


def test_all_the_methods_agree(name):
    model, y = fitted_once(name), data_of(name)
    frame = model.forecast_quantiles(4, quantiles=LEVELS)
    assert frame.columns.tolist() == LEVELS and frame.index.equals(model.forecast(4).index)
    assert (np.diff(frame) >= 0).all() and (frame[0.1] < frame[0.9]).all()
    assert_allclose(model.predict_quantiles(frame.index[::-1], LEVELS), frame[::-1])
    assert_allclose(model.forecast_quantiles(4, quantiles=[0.9, 0.3]), frame[[0.9, 0.3]])
    assert_allclose(model.forecast_quantiles(4, history=between(y, 0, N)), frame[[0.1, 0.5, 0.9]])
    interval = model.forecast_interval(4, coverage=0.8)
    assert_allclose(interval[["lower", "upper"]], frame[[0.1, 0.9]])
    options = {"horizon": 4, "initial": N, "quantiles": LEVELS, "coverage": 0.8}
    result = backtest(MODELS[name], None, between(y, 0, N + 4), **options)
    assert_allclose(result[LEVELS], frame)
    assert_allclose(result[interval.columns], interval)


@pytest.mark.parametrize("gap", [0, 2])
def test_samples_have_the_quantiles(name, gap):
    model = copy.copy(fitted_once(name))
    if gap:
        model.update(None, between(data_of(name), N, N + gap) * np.nan)
    frame = model.forecast_quantiles(3, quantiles=[0.1, 0.5, 0.9])
    paths = model.forecast_samples(3, n_samples=2000, random_state=0)
    assert paths.index.equals(frame.index) and paths.shape[1] == 2000
    for level in frame:
        assert paths.lt(frame[level], axis=0).mean(axis=1).max() < level + 0.1
        assert paths.le(frame[level], axis=0).mean(axis=1).min() > level - 0.1
    again, other = (model.forecast_samples(3, n_samples=9, random_state=s) for s in (1, 2))
    assert again.equals(model.forecast_samples(3, n_samples=9, random_state=1))
    assert not again.equals(other)


def test_steps_count_from_the_last_observed_value(name):
    model = copy.copy(fitted_once(name))
    later = between(model.forecast_quantiles(5), N + 2, None) if "-panel" in name else None
    expected = model.forecast_quantiles(5)[2:] if later is None else later
    model.update(None, between(data_of(name), N, N + 2) * np.nan)
    assert_allclose(model.forecast_quantiles(3), expected, rtol=1e-6)


def test_a_model_with_no_intervals_has_none_of_the_methods():
    model = FORECASTERS["Pipeline-recursive"]
    for method in "forecast_quantiles", "predict_quantiles", "forecast_samples":
        assert not hasattr(model, method)
    with pytest.raises(ValueError, match="ConformalForecaster"):
        backtest(model, None, np.arange(30), horizon=2, quantiles=[0.5])


@pytest.mark.parametrize("levels", [[], [0], [1.0], [50], [0.5, 0.5], [np.nan], "0.5", None])
def test_bad_levels(levels):
    with pytest.raises(ValueError, match="quantiles"):
        fitted_once("NaiveForecaster").forecast_quantiles(2, quantiles=levels)


@pytest.mark.parametrize(
    ("model", "slope"),
    [
        (NaiveForecaster(), 1),
        (NaiveForecaster("mean"), 0),
        (ARIMARegressor((1, 0, 0)), 0.6),
        (ConformalForecaster(NaiveForecaster()), 1),
    ],
)
def test_totals_over_a_lead_time_match_theory(model, slope):
    shocks, y = np.random.default_rng(0).normal(size=3000), [0.0]
    for shock in shocks:
        y.append(slope * y[-1] + shock)
    totals = model.fit(None, y).forecast_samples(6, n_samples=4000, random_state=0).sum()
    spread = np.linalg.norm(np.cumsum(slope ** np.arange(6.0)))
    expected = model.forecast(6).sum() + spread * norm.ppf([0.1, 0.5, 0.9])
    assert_allclose(totals.quantile([0.1, 0.5, 0.9]), expected, atol=0.15 * spread)


def test_the_paths_of_different_series_are_independent():
    paths = fitted_once("PerSeries-panel").forecast_samples(2, n_samples=3000, random_state=0)
    correlations = np.corrcoef(paths)
    assert correlations[0, 1] > 0.3 and np.abs(correlations[:2, 2:]).max() < 0.06


def test_too_many_samples_are_refused():
    many = pd.concat({(n, 1): Y["north", 1][:5] for n in range(20)}, names=KEYS)
    model = PerSeriesForecaster(NaiveForecaster(), KEYS).fit(None, many)
    with pytest.raises(ValueError, match="samples would hold"):
        model.forecast_samples(1000, n_samples=100_000)
