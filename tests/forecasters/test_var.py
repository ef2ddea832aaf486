"""VARRegressor, against statsmodels and against the processes that made the data."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import t
from statsmodels.tsa.api import VAR, VARMAX

from skts import VARRegressor, backtest
from tests.base.test_targets import simulate


@given(st.integers(2, 4), st.integers(1, 4), st.integers(0, 2), st.integers(0, 99))
@settings(max_examples=10, deadline=None, derandomize=True)
def test_least_squares_equals_statsmodels(size, lags, n_covariates, seed):
    y = simulate(80, size, seed) * np.logspace(-2, 2, size)
    X = np.random.default_rng(seed).normal(size=(85, n_covariates))
    past, future = (X[:80], X[80:]) if n_covariates else (None, None)
    theirs = VAR(y.to_numpy(), past).fit(lags)
    expected = theirs.forecast_interval(y.to_numpy()[-lags:], 5, 0.1, future)
    model = VARRegressor(lags, shrinkage=0).fit(past, y.to_numpy())
    ours = model.forecast_interval(5, future).to_numpy().reshape(5, size, 3)
    assert_allclose(ours, np.stack(expected, axis=2), rtol=1e-7)
    assert_allclose(model.coef_.loc["intercept"], theirs.params[0], rtol=1e-6)
    assert_allclose(model.coef_.loc["1_lag_1"], theirs.coefs[0][:, 1], rtol=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_lags_are_chosen_as_by_statsmodels(seed):
    y = simulate(150, 2, seed)
    y += 0.5 * y.shift(seed + 1).bfill().to_numpy()[:, ::-1]
    assert VARRegressor(shrinkage=0).fit(None, y).lags_ == VAR(y).fit(ic="aic").k_ar


def test_holes_and_scenarios_equal_a_kalman_smoother():
    y = simulate(110, 3)
    model = VARRegressor(2, shrinkage=0).fit(None, y[:100])
    y.iloc[[101, 103, 104], 0] = y.iloc[104:, 1] = y.iloc[105:, 2] = y.iloc[[105, 109], 0] = np.nan
    own = VAR(y[:100]).fit(2)
    root = np.linalg.cholesky(own.sigma_u)[np.tril_indices(3)]
    parameters = np.concatenate([own.intercept, np.hstack(own.coefs).ravel(), root])
    smoothed = VARMAX(y, order=(2, 0)).smooth(parameters, cov_type="none")
    result = model.update(None, y[100:105]).forecast_scenario(y[105:][["c"]], coverage=0.9)
    mean, lower, _ = result.to_numpy().reshape(5, 3, 3).T
    assert_allclose(mean, smoothed.smoothed_state[:3, 105:], rtol=1e-7)
    variances = np.diagonal(smoothed.smoothed_state_cov[:3, :3, 105:]).T
    assert_allclose(((mean - lower) / 1.6448536) ** 2, variances, atol=1e-6)


def test_shrinkage_serves_many_targets_on_few_rows():
    y = simulate(260, 30)

    def error(model):
        results = backtest(model, None, y, horizon=1, initial=200)
        return np.mean((results["y"] - results["forecast"]) ** 2)

    assert error(VARRegressor()) < 1.3 < error(VARRegressor(4, shrinkage=0))


def test_a_past_covariate_is_one_more_target():
    y = simulate(80, 3)
    expected = VARRegressor(2).fit(None, y).forecast_interval(4)["c"]
    model = VARRegressor(2, past_covariates=["b", "a"]).fit(y[["b", "a"]], y["c"])
    assert_allclose(model.forecast_interval(4), expected)


@pytest.mark.parametrize("options", [{"lags": 0}, {"shrinkage": -1}, {"shrinkage": "much"}])
def test_bad_parameters(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        VARRegressor(**options).fit(None, simulate(30))


def test_constant_and_repeated_targets():
    y = simulate(60).assign(flat=3.0, again=lambda own: 2 * own["b"])
    for shrinkage in 0, "auto":
        samples = VARRegressor(1, shrinkage=shrinkage).fit(None, y).forecast_samples(3, None, 5, 0)
        assert_allclose(samples["flat"], 3, atol=1e-5)
        assert_allclose(samples["again"], 2 * samples["b"], rtol=1e-2)


def test_scenario_errors():
    model = VARRegressor(1).fit(None, y := simulate(30))
    for fixed, words in ({"z": [1]}, "some of"), (y[-2:], "after the data"), (y[:0], "some of"):
        with pytest.raises(ValueError, match=words):
            model.forecast_scenario(fixed)
    by_list = model.forecast_scenario({"a": [55, np.nan]})
    pd.testing.assert_frame_equal(by_list, model.forecast_scenario(by_list[["a"]]))
    assert by_list["a"].iloc[0] == 55


@pytest.mark.parametrize("shrinkage", ["auto", 0])
def test_a_target_seen_at_every_fourth_step_is_a_random_walk(shrinkage):
    y = simulate(81, 2)
    y["yearly"] = y.iloc[:, 0].cumsum()[::4]
    yearly = y["yearly"].dropna()
    model = VARRegressor(2, shrinkage=shrinkage).fit(None, y)
    forecast, _, upper = model.forecast_interval(4, coverage=0.95)["yearly"].iloc[-1]
    assert_allclose(forecast, yearly.iloc[-1] + yearly.diff().mean())
    assert_allclose(
        upper - forecast,
        t.ppf(0.975, len(yearly) - 2) * yearly.diff().std() * (21 / 20) ** 0.5,
        rtol=1e-4,
    )


@pytest.mark.parametrize(("shrinkage", "values"), [("auto", [3, 4]), (0, [3, 5, 2, 6, 4, 3])])
def test_a_target_that_has_just_begun_stays_near_its_values(shrinkage, values):
    y = simulate(80, 2)
    y["new"] = pd.Series(values, y.index[-len(values) :])
    model = VARRegressor(2, shrinkage=shrinkage).fit(None, y)
    forecast, lower, upper = model.forecast_interval(1)["new"].iloc[0]
    assert_allclose(forecast, values[-1])
    assert upper - lower > 1


def test_a_target_that_was_constant_keeps_its_new_value_beside_a_hole():
    y = simulate(80, 2).assign(rate=1.0)
    model = VARRegressor(2).fit(None, y[:-2])
    y.iloc[-2:, 0], y.iloc[-2:, 2] = np.nan, 2.0
    assert_allclose(model.update(None, y[-2:]).forecast(2)["rate"], 2)


def test_covariates_that_are_missing_in_a_gap_are_reported():
    y, X = simulate(60, 2), simulate(60, 3, seed=1)[["c"]]
    with pytest.warns(UserWarning, match="carried forward"):
        VARRegressor(1).fit(X[:50], y[:50]).predict(X[55:])


@pytest.mark.parametrize("count", [1, 2, 3, 5, 8])
def test_the_interval_of_a_new_target_holds_its_next_value(count):
    held = []
    for seed in range(100):
        y = simulate(41, 2, seed)
        model = VARRegressor(1).fit(None, y[:40].assign(a=y["a"][40 - count : 40]))
        _, lower, upper = model.forecast_interval(1)["a"].iloc[0]
        held.append(lower < y["a"].iloc[40] < upper)
    assert np.mean(held) > 0.8


@pytest.mark.parametrize("seed", range(4))
def test_samples_keep_what_ties_the_targets_together(seed):
    noise = np.random.default_rng(seed).normal(size=(3, 300))
    a, c = 100 + 10 * noise[0], 50 + 10 * noise[2]
    y = pd.DataFrame({"a": a, "b": a + noise[1], "c": c, "total": a + c})
    paths = VARRegressor().fit(None, y).forecast_samples(14, random_state=0)
    assert_allclose((paths["a"] - paths["b"]).std(axis=1), 1, atol=0.2)
    assert_allclose((paths["total"] - paths["a"] - paths["c"]).std(axis=1), 0, atol=0.1)


def test_the_order_of_the_targets_does_not_matter():
    y = simulate(80, 4)
    first, second = (VARRegressor().fit(None, x).forecast_interval(3) for x in (y, y[sorted(y)]))
    assert_allclose(first, second[first.columns])
