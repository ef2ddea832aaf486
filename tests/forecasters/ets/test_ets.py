"""ETSForecaster, against statsmodels and against simulation."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline
from statsmodels.tsa.exponential_smoothing.ets import ETSModel

from skts import Differencer, ETSForecaster, PipelineForecaster

TRENDS, SEASONALS = (None, "add", "damped"), (None, "add", "mul")


def simulated(n=160, period=4, rates=(0.4, 0.03, 0.3), sigma=0.02, seed=0):
    """ETS(M,A,M), step by step."""
    rng, (alpha, beta, gamma) = np.random.default_rng(seed), rates
    level, slope = 100.0, 1.0
    seasons, y = 1 + 0.3 * np.sin(1 + 2 * np.pi * np.arange(period) / period), []
    for t, error in enumerate(sigma * rng.normal(size=n)):
        base = level + slope
        y.append(base * seasons[t % period] * (1 + error))
        level, slope = base * (1 + alpha * error), slope + beta * base * error
        seasons[t % period] *= 1 + gamma * error
    return np.array(y)


def reference(model, y):
    """The statsmodels model of the same form, and the fitted parameters in its order."""
    trend, seasonal = model.trend_, model.seasonal_
    other = ETSModel(
        pd.Series(y), model.error_, trend and "add", trend == "damped", seasonal, seasonal and 4
    )
    values = {
        "smoothing_level": model.alpha_,
        "smoothing_trend": model.beta_,
        "smoothing_seasonal": model.gamma_,
        "damping_trend": model.phi_,
        "initial_level": model.initial_level_,
        "initial_trend": model.initial_trend_,
        **{f"initial_seasonal.{i}": x for i, x in enumerate(model.initial_seasonal_[::-1])},
    }
    return other, np.array([values[name] for name in other.param_names])


@pytest.mark.parametrize("seasonal", SEASONALS)
@pytest.mark.parametrize("trend", TRENDS)
@pytest.mark.parametrize("error", ["add", "mul"])
def test_agrees_with_statsmodels_at_equal_parameters(error, trend, seasonal):
    y = simulated()
    model = ETSForecaster(4, error=error, trend=trend, seasonal=seasonal).fit(None, y[:150])
    other, params = reference(model, y[:150])
    result = other.smooth(params)
    assert_allclose(model.loglikelihood_, result.llf, rtol=1e-9)
    assert_allclose(model.forecast_origins(range(-149, 0), 1)[:, 0], result.fittedvalues[1:], 1e-9)
    assert_allclose(model.forecast(9), result.forecast(9), rtol=1e-9)
    if "mul" not in (error, seasonal):
        frame = model.forecast_interval(14)
        std = np.sqrt(result.get_prediction(150, 163).forecast_variance / result.mse)
        assert_allclose(frame.upper - frame.forecast, 1.6448536 * model.sigma_ * std, rtol=1e-6)
    longer = reference(model, y)[0].smooth(params)
    assert_allclose(model.update(None, y[150:]).forecast(5), longer.forecast(5), rtol=1e-9)


@pytest.mark.parametrize(
    "form", [("add", None, None), ("mul", "add", "mul"), ("add", "damped", "add")]
)
def test_likelihood_is_near_statsmodels_maximum(form):
    y = simulated()
    model = ETSForecaster(4, **dict(zip(("error", "trend", "seasonal"), form))).fit(None, y)
    assert model.loglikelihood_ > reference(model, y)[0].fit(disp=False).llf - 3


def test_recovers_the_process():
    model = ETSForecaster(4).fit(None, simulated(2000, rates=(0.4, 0.001, 0.2), sigma=0.01))
    assert (model.error_, model.seasonal_) == ("mul", "mul")
    assert_allclose([model.alpha_, model.gamma_, model.sigma_], [0.4, 0.2, 0.01], rtol=0.15)


def test_average_weighs_the_candidates():
    y = simulated(40)
    model = ETSForecaster(4, error="add", seasonal="add").fit(None, y)
    table = model.candidates_
    assert table.aicc.is_monotonic_increasing and (table.weight > 0).sum() > 1
    alone = {}
    for trend in TRENDS:
        single = ETSForecaster(4, error="add", trend=trend, seasonal="add").fit(None, y)
        alone[single.candidates_.index[0]] = single.forecast(6)
    assert_allclose(model.forecast(6), pd.DataFrame(alone) @ table.weight)
    assert_allclose(model.set_params(average=False).fit(None, y).forecast(6), alone[table.index[0]])


@pytest.mark.parametrize("options", [{}, {"error": "mul", "trend": "damped", "seasonal": "mul"}])
def test_paths_agree_with_the_formula(options):
    y = simulated(100)
    model = ETSForecaster(4, **options).fit(None, y)
    paths = model.forecast_samples(13, n_samples=20_000, random_state=0).to_numpy().T
    frame = model.forecast_interval(13)
    width = np.ptp(np.quantile(paths, [0.05, 0.95], axis=0), axis=0)
    assert_allclose(width, frame.upper - frame.lower, rtol=0.04)


def test_intervals_come_back_through_a_pipeline():
    y = np.random.default_rng(0).normal(size=400).cumsum()
    pipe = make_pipeline(Differencer(), ETSForecaster(trend=None))
    frame = PipelineForecaster(pipe).fit(None, y).forecast_interval(9)
    assert_allclose((frame.upper - frame.lower).iloc[[0, 8]], [3.29, 9.87], rtol=0.15)


def test_straight_line_with_a_missing_tail():
    y = np.append(np.arange(37.0), [np.nan] * 3)
    assert_allclose(ETSForecaster().fit(None, y).forecast(2), [40, 41], rtol=1e-6)


def test_missing_season():
    y = np.tile([0.0, 10, 20, 30], 8)
    y[-2] = np.nan
    assert_allclose(ETSForecaster(4).fit(None, y).forecast(4), [0, 10, 20, 30], atol=1e-5)


@pytest.mark.parametrize("factor", [1e-200, 1e200])
def test_extreme_units(factor):
    y = simulated(60)
    expected = ETSForecaster(4).fit(None, y).forecast_interval(5)
    assert_allclose(
        ETSForecaster(4).fit(None, y * factor).forecast_interval(5) / factor, expected, 1e-4
    )


def test_another_series_gets_its_own_initial_state():
    t, rng = np.arange(126), np.random.default_rng(0)
    model = ETSForecaster(6).fit(None, (50 + t + 9 * np.sin(t * np.pi / 3) + rng.normal(size=126)))
    assert model.alpha_ < 0.2 and model.gamma_ < 0.05  # It would never forget the fitted one.
    other = -3000.0 - 20 * t + 400 * np.cos(t * np.pi / 3)
    assert_allclose(model.forecast(6, history=other[:120]), other[120:], rtol=1e-3)


def test_a_short_stretch_keeps_the_fitted_season():
    y = pd.Series(
        simulated(80, 12, (0.1, 0, 0), 0.005), pd.period_range("2000", periods=80, freq="M")
    )
    assert_allclose(ETSForecaster().fit(None, y).forecast(4, history=y[29:38]), y[38:42], rtol=0.03)


def test_rewriting_the_opening_leaks_nothing():
    y = pd.Series(simulated(60), pd.period_range("2000", periods=60, freq="Q"))
    model, changed = ETSForecaster().fit(None, y), 2 * y
    before = model.predict(y.index[:4])
    fitted = model.update(None, changed[3:]).predict(y.index)
    assert_allclose(fitted[:4], before)
    assert_allclose(model.update(None, y[30:]).predict(y.index)[:31], fitted[:31])


def test_a_multiplicative_model_survives_zero_and_negative_updates():
    y = simulated(200)
    model = ETSForecaster(4, seasonal="mul").fit(None, y[:100])
    model.update(None, np.concatenate([[0, -50, 0], y[103:196]]))
    assert_allclose(model.forecast(4), y[196:], rtol=0.15)


@pytest.mark.parametrize(("n", "period"), [(110, 52), (700, 168), (10_000, 24), (1_000_000, 24)])
def test_long_series_and_seasons(n, period):
    mean = 30 + 8 * np.sin(2 * np.pi * np.arange(n + period) / period)
    y = mean[:n] + np.random.default_rng(0).normal(size=n)
    model = ETSForecaster(period).fit(None, y)
    assert np.abs(model.forecast(period) - mean[n:]).mean() < 0.5
    origins = np.array([n // 2, n - 1])
    assert_allclose(model.forecast_origins(origins - n, 1)[:, 0], mean[origins], atol=1.5)


@given(st.integers(2, 24), st.floats(0.01, 0.99), st.floats(0.01, 1), st.floats(0.01, 0.99))
def test_every_rate_in_the_search_is_stable(period, alpha, beta_share, gamma_share):
    beta = beta_share * alpha * min(1 - np.cos(np.pi / period), 1)
    gamma = gamma_share * (1 - alpha)
    # The moving-average polynomial of ETS(A,A,A), from Hyndman, Akram and Archibald (2008).
    polynomial = [1, alpha + beta - 1, *[beta] * (period - 2), beta + gamma - 1, 1 - alpha - gamma]
    assert np.abs(np.roots(polynomial)).max() < 1 + 1e-9


@pytest.mark.parametrize(
    ("options", "y", "message"),
    [
        ({"trend": "mul"}, range(9), "trend must be one of"),
        ({"error": None}, range(9), "error must be one of"),
        ({"average": "yes"}, range(9), "average must be one of"),
        ({"season_length": 0}, range(9), "season_length must be"),
        ({"seasonal": "add"}, range(9), "Set season_length"),
        ({"seasonal": "add", "season_length": 12}, range(20), "at least 24 observations"),
        ({"trend": "damped"}, range(3), "at least 5 observations"),
        ({"error": "mul"}, [3, -2, 4], "holds -2"),
    ],
)
def test_refusals(options, y, message):
    with pytest.raises(ValueError, match=message):
        ETSForecaster(**options).fit(None, y)
