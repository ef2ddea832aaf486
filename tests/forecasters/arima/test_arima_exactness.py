"""ARIMARegressor against statsmodels, over random orders."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter
from statsmodels.tsa.statespace.sarimax import SARIMAX

from skts import ARIMARegressor
from skts.forecasters.arima.estimate import climb
from skts.forecasters.arima.order import read_order
from skts.forecasters.arima.regression import Regression
from skts.forecasters.arima.solution import solve

N, HORIZON = 90, 9
SEEDS = st.integers(0, 10**6)


def random_case(seed, n_missing):
    """Orders, a series that needs their differences, and covariates that run on past it."""
    rng = np.random.default_rng(seed)
    p, d, q, P, D, Q, n_covariates = rng.integers([3, 3, 3, 2, 2, 2, 3]).tolist()
    season = int(rng.choice([3, 4, 7]))
    y = lfilter([1, 0.4], [1, -0.5], rng.normal(size=N))
    for lag in [1] * d + [season] * D:
        y = lfilter([1], [1, *[0] * (lag - 1), -1], y)
    X = rng.normal(size=(N + HORIZON, n_covariates))
    y += 5 + X[:N].sum(axis=1)
    y[rng.choice(np.arange(1, N - 1), n_missing, replace=False)] = np.nan
    return (p, d, q), (P, D, Q, season), y, X


def peer(y, X, order, seasonal, **options):
    if order[1] + seasonal[1] == 0:
        X = np.c_[np.ones(len(X)), X]
    past, future = (X[: len(y)], X[len(y) :]) if X.size else (None, None)
    # Without tolerance=0, statsmodels switches to a steady state that is only near.
    return SARIMAX(y, past, order, seasonal, tolerance=0, **options), future


def fit(y, X, order, seasonal):
    model = ARIMARegressor(order, seasonal).fit(X[:N] if X.size else None, y)
    return model, np.append(model.params_, model.sigma2_)


@given(SEEDS)
def test_likelihood_is_that_of_the_differenced_series(seed):
    order, seasonal, y, X = random_case(seed, 0)
    model, params = fit(y, X, order, seasonal)
    expected = peer(y, X, order, seasonal, simple_differencing=True)[0].filter(params)
    assert_allclose(
        [model.loglikelihood_, model.aic_, model.aicc_, model.bic_],
        [expected.llf, expected.aic, expected.aicc, expected.bic],
        atol=1e-6,
        rtol=0,
    )


@pytest.mark.parametrize("n_missing", [0, 5, 30])
@given(SEEDS)
def test_forecasts_intervals_and_likelihood_are_those_of_an_exact_diffuse_start(n_missing, seed):
    order, seasonal, y, X = random_case(seed, n_missing)
    model, params = fit(y, X, order, seasonal)
    # With an AR root next to 1, statsmodels' own sixth decimal is off.
    assume((model.params_.filter(like="ar.S").abs() < 0.999).all())
    reference, future = peer(y, X, order, seasonal, use_exact_diffuse=True)
    expected = reference.filter(params, cov_type="none")
    ahead = expected.get_forecast(HORIZON, exog=future)
    model._model.counts_estimates = 0.0  # As on a long series. statsmodels never counts them.
    ours = model.forecast_interval(HORIZON, X[N:] if X.size else None, coverage=0.8)
    assert_allclose(ours, np.c_[ahead.predicted_mean, ahead.conf_int(alpha=0.2)], rtol=0, atol=1e-6)
    counts = model.residuals_.notna().to_numpy()
    assert counts.sum() == N - n_missing - order[1] - seasonal[1] * seasonal[3]
    assert_allclose(model.residuals_[counts], expected.resid[counts], atol=1e-6)
    assert model.loglikelihood_ == pytest.approx(expected.llf_obs[counts].sum(), abs=1e-6)


@pytest.mark.parametrize("n_missing", [0, 5, 30])
@given(SEEDS)
def test_the_search_and_the_kalman_filter_give_one_likelihood(n_missing, seed):
    order, seasonal, y, X = random_case(seed, n_missing)
    shape = read_order(order, seasonal, "n")
    regression = Regression(y, X[:N].T, shape)
    start = np.random.default_rng(seed).normal(size=shape.n_terms) / 2
    point, loss = climb(regression, shape, start[None], np.inf)  # Stops where it starts.
    assert loss == pytest.approx(solve(point, regression, shape).loss, abs=1e-5)


@pytest.mark.parametrize("n_missing", [0, 5, 30])
@pytest.mark.parametrize("seed", range(4))
def test_no_small_step_raises_the_likelihood(seed, n_missing):
    order, seasonal, y, X = random_case(seed, n_missing)
    params = fit(y, X, order, seasonal)[1]
    reference = peer(y, X, order, seasonal, use_exact_diffuse=True)[0]
    steps = 1e-3 * np.vstack([np.eye(len(params)), -np.eye(len(params))])
    assert max(map(reference.loglike, params + steps)) < reference.loglike(params) + 1e-4


@pytest.mark.parametrize("n_missing", [0, 12])
@given(SEEDS)
def test_many_origins_equal_a_loop_of_updates_to_the_last_bit(n_missing, seed):
    order, seasonal, y, _ = random_case(seed, n_missing)
    model = ARIMARegressor(order, seasonal).fit(None, y[:80])
    at_once = model.forecast_origins(np.arange(10), 4, None, y[80:], coverage=0.9)
    for value, expected in zip(y[80:], at_once):
        assert_array_equal(model.forecast_interval(4), expected)
        model.update(None, [value])


def test_intervals_of_a_long_series_are_statsmodels():
    y = lfilter([1, 0.3], [1, -0.5], np.random.default_rng(0).normal(size=150)).cumsum()
    model = ARIMARegressor().fit(None, y)
    expected = model.to_statsmodels().get_forecast(HORIZON).conf_int(alpha=0.1)
    assert_allclose(model.forecast_interval(HORIZON)[["lower", "upper"]], expected, atol=1e-6)


@pytest.mark.parametrize("n", [12, 25, 50])
def test_intervals_of_a_short_series_hold_what_they_claim(n):
    """With the coefficients taken as known, they hold 79% at 12 values, and 85% at 25."""
    held = []
    for shocks in np.random.default_rng(0).normal(size=(300, n + 4)):
        y = lfilter([1, 0.3], [1, -0.5], shocks).cumsum()
        ends = ARIMARegressor().fit(None, y[:n]).forecast_interval(4)
        held.append((ends["lower"] <= y[n:]) & (y[n:] <= ends["upper"]))
    assert np.mean(held) == pytest.approx(0.9, abs=0.03)
