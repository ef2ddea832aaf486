import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from statsmodels.tsa.arima.model import ARIMA
from statsmodels.tsa.statespace.sarimax import SARIMAX

from skts import ARIMARegressor, Differencer, PipelineForecaster
from skts.datasets import load_co2, load_sunspots
from skts.forecasters.arima import kalman, likelihood, polynomials


def arma(n, ar=(1, -0.6), ma=(1, 0.3), seed=0):
    return lfilter(ma, ar, np.random.default_rng(seed).normal(size=n + 100))[100:]


@pytest.mark.parametrize(
    ("order", "seasonal", "best_known"),
    [
        ((1, 1, 1), (0, 0, 0, 0), -694.342),
        ((2, 1, 2), (0, 0, 0, 0), -671.588),
        ((0, 1, 1), (0, 1, 1, 12), -507.501),
        ((2, 1, 1), (1, 1, 1, 12), -503.125),
    ],
)
def test_reaches_the_best_known_peak_on_the_airline_series(
    shared_data, order, seasonal, best_known
):
    y = pd.read_csv(shared_data("airline-passengers.csv")).iloc[:, 1]
    assert ARIMARegressor(order, seasonal).fit(None, y).loglikelihood_ > best_known - 1e-3


def test_recovers_a_long_series_coefficients():
    y = arma(20_000, (1, -0.5, 0.3), (1, 0.4, 0.2)).cumsum()
    model = ARIMARegressor((2, 1, 2)).fit(None, y)
    assert (abs(model.params_ - [0.5, -0.3, 0.4, 0.2]) < 3 * model.standard_errors_).all()
    assert model.standard_errors_.max() < 0.05


def test_a_long_series_still_finds_a_peak_that_white_noise_does_not_lead_to():
    y = np.sin(np.arange(3000) * np.pi / 3) / 3 + arma(3000, (1,), (1,))
    noise_alone = ARIMARegressor((0, 0, 0)).fit(None, y).loglikelihood_
    assert ARIMARegressor((2, 0, 2)).fit(None, y).loglikelihood_ > noise_alone + 50


def test_an_overdifferenced_series_reaches_the_unit_root():
    model = ARIMARegressor((0, 1, 1)).fit(None, arma(100, (1,), (1,), seed=1))
    assert model.params_["ma.L1"] == pytest.approx(-1, abs=1e-3)


@pytest.mark.parametrize("season", [52, 168])
def test_long_seasons(season):
    gap = [0] * (season - 1)
    y = arma(8 * season, np.convolve([1, -0.5], [1, *gap, -1]), [1, *gap, -0.6])
    model = ARIMARegressor((1, 0, 0), (0, 1, 1, season)).fit(None, y)
    assert_allclose(model.params_, [0.5, -0.6], atol=0.12)


@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ModelWarning")
@pytest.mark.parametrize(
    "options",
    [
        {"order": (1, 0, 1)},
        {"order": (1, 0, 0), "trend": "n"},
        {"order": (1, 0, 0), "trend": "t"},
        {"order": (1, 0, 0), "trend": "ct"},
        {"order": (1, 1, 0), "trend": "t"},
        {"order": (1, 0, 0), "trend": [1, 0, 1]},
        {"order": ([1, 3], 0, [2])},
        {"order": ([1, 0, 1], 0, [1, 4])},
        {"order": (9, 0, 0)},
        {"order": (1, 0, 0), "seasonal_order": ([2], 1, 1, 4), "trend": "t"},
    ],
    ids=str,
)
def test_parameters_mean_what_they_do_in_statsmodels(options):
    y = arma(150) + np.arange(150) / 100
    model, reference = ARIMARegressor(**options).fit(None, y), ARIMA(y, **options)
    params = np.append(model.params_, model.sigma2_)
    assert_allclose(model.forecast(5), reference.filter(params).forecast(5), atol=1e-4)
    assert reference.loglike(params) > reference.fit().llf - 1e-3


def test_attributes_and_statsmodels_result_agree_before_and_after_an_update():
    y = load_co2()[:140].copy()
    y.iloc[[0, 50, 125]] = np.nan
    X = pd.DataFrame({"wind": arma(143)}, load_co2().index[:143])
    model = ARIMARegressor((1, 0, 1), (0, 1, 1, 12), "t").fit(X[:120], y[:120])
    result, errors = model.to_statsmodels(), model.standard_errors_
    assert errors.index.tolist() == ["drift", "wind", "ar.L1", "ma.L1", "ma.S.L12"]
    assert result.llf + 6 * np.log(2 * np.pi) == pytest.approx(model.loglikelihood_, abs=1e-6)
    assert_allclose(result.bse[:-1], errors, rtol=1e-3)
    assert "ma.S.L12" in str(result.summary())

    model.update(X[120:140], y[120:])
    result = model.to_statsmodels()
    pd.testing.assert_series_equal(model.standard_errors_, errors)
    assert_allclose(model.residuals_[12:], result.resid[13:], atol=1e-6)
    assert_allclose(model.residuals_[12:], (y - model.predict(X[:140]))[13:], atol=1e-9)
    ours, theirs = model.forecast(3, X[140:]), result.forecast(3, exog=X[140:])
    assert_allclose(ours, theirs, atol=1e-6)
    assert ours.index.tolist() == theirs.index.tolist()


def test_statsmodels_result_forecasts_from_after_a_missing_tail():
    model = ARIMARegressor().fit(None, np.append(arma(50), [np.nan] * 2))
    assert_allclose(model.to_statsmodels().forecast(2), model.forecast(2), atol=1e-6)


def test_standard_errors_equal_statsmodels():
    X = np.random.default_rng(1).normal(size=(200, 2))
    y = arma(200) + X @ [2, -1] + 3
    model = ARIMARegressor((1, 0, 1)).fit(X, y)
    reference = SARIMAX(y, np.c_[np.ones(200), X], order=(1, 0, 1))
    expected = reference.filter([*model.params_, model.sigma2_], cov_type="oim").bse
    assert_allclose(model.standard_errors_, expected[:-1], rtol=1e-4)


def test_idle_covariates_get_no_coefficient():
    x = arma(83, seed=1)
    X, y = pd.DataFrame({"x": x, "twice": 2 * x, "flat": 7.0, "zero": 0.0}), arma(80) + 3 * x[:80]
    model, alone = ARIMARegressor().fit(X[:80], y), ARIMARegressor().fit(X[["x"]][:80], y)
    assert model.params_[["twice", "flat", "zero"]].tolist() == [0, 0, 0]
    assert model.standard_errors_.isna().tolist() == [False, True, True, True, False, False]
    assert model.aic_ == pytest.approx(alone.aic_)
    assert_allclose(model.predict(X[80:]), alone.predict(X[["x"]][80:]), rtol=1e-6)
    assert_allclose(model.to_statsmodels().params[:-1], alone.params_, rtol=1e-5)


@pytest.mark.parametrize("unit", [1e-200, 1e-6, 1e9, 1e200])
def test_units_do_not_matter(unit):
    X, y = arma(83, seed=1)[:, None], arma(80) + 10
    plain, scaled = (ARIMARegressor((1, 0, 1)).fit(X[:80] * u, y * u) for u in (1, unit))
    expected = plain.forecast_interval(3, X[80:])
    assert_allclose(scaled.forecast_interval(3, X[80:] * unit) / unit, expected, rtol=1e-6)
    assert_allclose(scaled.standard_errors_ / [unit, 1, 1, 1], plain.standard_errors_, rtol=1e-4)


@pytest.mark.parametrize(
    ("model", "y", "expected"),
    [
        (ARIMARegressor((2, 0, 2)), [1.0] * 20, [1, 1]),
        (ARIMARegressor((1, 0, 1), trend="n"), [0.0] * 20, [0, 0]),
        (ARIMARegressor(), range(30), [30, 31]),
        (ARIMARegressor(trend="t"), [*range(37), *[np.nan] * 3], [40, 41]),
        (ARIMARegressor((0, 2, 1)), [0, np.nan, *range(2, 9)], [9, 10]),
        (
            ARIMARegressor((0, 0, 1), (0, 1, 1, 4)),
            [0, 10, 20, 30] * 4 + [0, np.nan, 20, 30],
            [0, 10, 20, 30],
        ),
    ],
)
def test_exact_series_go_on_exactly(model, y, expected):
    assert_allclose(model.fit(None, list(y)).forecast(len(expected)), expected, atol=1e-5)
    assert np.isfinite(model.aic_)


@pytest.mark.parametrize("order", [(3, 0, 0), (2, 1, 3)])
def test_stacked_unit_roots_keep_enough_digits(order):
    cubes = np.arange(66.0) ** 3
    ahead = ARIMARegressor(order, (2, 1, 1, 12)).fit(None, cubes[:63]).forecast_interval(3)
    assert_allclose(ahead, np.tile(cubes[63:, None], 3), rtol=0.01)


def test_a_step_of_the_season_that_was_never_observed_gets_a_wide_interval():
    y = np.tile([50, 60, np.nan, 80], 15) + arma(60) / 2
    ahead = ARIMARegressor((1, 0, 0), (0, 1, 1, 4)).fit(None, y).forecast_interval(4)
    assert_allclose(ahead["forecast"].iloc[[0, 1, 3]], [50, 60, 80], atol=3)
    assert 40 < ahead["forecast"].iloc[2] < 90
    widths = (ahead["upper"] - ahead["lower"]).to_numpy()
    assert widths[[0, 1, 3]].max() < 5 and 30 < widths[2] < 100


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"order": (1, 1)}, r"form \(p, d, q\)"),
        ({"order": 1}, r"form \(p, d, q\)"),
        ({"order": (-1, 0, 0)}, "p in order must be from 0"),
        ({"order": (1, 0.5, 0)}, "d in order must be a whole number"),
        ({"order": ([2, 2], 0, 0)}, "positive and distinct"),
        ({"order": (10**6, 0, 0)}, "too large"),
        ({"seasonal_order": (0, 1, 1)}, r"form \(P, D, Q, s\)"),
        ({"seasonal_order": (0, 1, 1, 1)}, "at least 2"),
        ({"seasonal_order": (1, 1, 1, 8760)}, "Fourier"),
        ({"trend": "linear"}, "trend must be"),
        ({"trend": [[1], 2]}, "trend must be"),
        ({"trend": "c"}, "use trend='t'"),
        ({"order": (0, 2, 0), "trend": "t"}, r"use trend=\[0, 0, 1\]"),
        ({"seasonal_order": (0, 1, 1, 12)}, "at least 26 observations"),
    ],
    ids=str,
)
def test_bad_parameters_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        ARIMARegressor(**options).fit(None, arma(20))


@pytest.mark.parametrize("n_covariates", [0, 6])
def test_the_least_length_that_the_error_states_is_enough(n_covariates):
    X, y, least = np.random.default_rng(1).normal(size=(20, 6)), arma(20), 6 + n_covariates
    model = ARIMARegressor((2, 1, 2))
    for n in 1, least - 1:
        with pytest.raises(ValueError, match=f"at least {least} observations"):
            model.fit(X[:n] if n_covariates else None, y[:n])
    assert model.fit(X[:least] if n_covariates else None, y[:least]).sigma2_ > 0


@pytest.mark.parametrize("name", ["params_", "standard_errors_", "residuals_"])
def test_attributes_need_a_fit(name):
    with pytest.raises(NotFittedError):
        getattr(ARIMARegressor(), name)


def test_paths_behind_a_log_and_a_difference_give_the_analytic_interval():
    logs = arma(200).cumsum() / 50
    steps = FunctionTransformer(np.log, np.exp), Differencer(), ARIMARegressor((1, 0, 1), trend="n")
    simulated = PipelineForecaster(make_pipeline(*steps)).fit(None, np.exp(logs))
    exact = ARIMARegressor((1, 1, 1)).fit(None, logs).forecast_interval(8)
    misses = (np.log(simulated.forecast_interval(8)) - exact).abs().max(axis=1)
    assert (misses < 0.03 * (exact["upper"] - exact["lower"])).all()


def test_intervals_cover():
    inside = []
    for seed in range(400):
        y = arma(305, seed=seed).cumsum()
        ahead = ARIMARegressor().fit(None, y[:300]).forecast_interval(5)
        inside.append((ahead["lower"] < y[300:]) & (y[300:] < ahead["upper"]))
    assert 0.88 < np.mean(inside) < 0.92


def test_read_only_and_strided_arrays_compile_nothing_new():
    y = np.repeat(arma(60), 2)[::2]
    y.flags.writeable = False
    model, buffers = ARIMARegressor((1, 0, 1)).fit(None, y), []
    data = pickle.dumps(model, 5, buffer_callback=buffers.append)
    frozen = pickle.loads(data, buffers=[bytes(buffer) for buffer in buffers])
    assert_allclose(frozen.forecast_interval(3), model.forecast_interval(3))
    assert_allclose(frozen.residuals_, model.residuals_)
    assert_allclose(frozen.standard_errors_, model.standard_errors_)
    for kernel in likelihood.maximize, polynomials.describe, kalman.open_filter, kalman.run_filter:
        assert len(kernel.signatures) == 1


def test_a_second_process_compiles_nothing():
    ARIMARegressor().fit(None, arma(30))
    code = """
from numba.core import event
from skts import ARIMARegressor
with event.install_recorder("numba:compile") as recorder:
    ARIMARegressor().fit(None, [1, 4, 2, 8, 5, 7]).forecast_interval(2)
print(len(recorder.buffer))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "0"


def test_parallel_folds_equal_serial_ones():
    y = load_sunspots()
    serial, parallel = (
        cross_val_score(ARIMARegressor((2, 0, 1)), y.index, y, cv=TimeSeriesSplit(2), n_jobs=jobs)
        for jobs in (1, 2)
    )
    assert_allclose(parallel, serial)
