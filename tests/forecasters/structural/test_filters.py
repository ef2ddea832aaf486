"""The kernels and the solve, against dense linear algebra and statsmodels."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from statsmodels.tsa.statespace.structural import UnobservedComponents

from skts.forecasters.structural.kalman import System, Weights, whiten
from skts.forecasters.structural.noise import Likelihood, Rhythm
from skts.forecasters.structural.ridge import Posterior
from skts.forecasters.structural.tracking import MEMORY_SIZE, Habits, Residuals, follow

SYSTEM = System(0.5, 0.02, 0.001, 0.05, 0.3, 0.9, 0.95, 0.5, 0.2, 0.0, 0.0, 0.9)
NO_ORIGINS = np.zeros(0, np.intp)


def plain_weights(n):
    return Weights(np.ones((1, n)), np.zeros((1, n)), np.zeros((1, n)), np.ones((1, n)))


def slots_of(n, period=1):
    return np.column_stack([np.arange(n) % period, np.full(n, period)])


def whitened(columns, system, weights, period=1):
    slots = slots_of(len(columns), period)[None]
    white, variances = whiten(columns[None], np.array([system]), weights, slots, period + 1)
    return white[0], variances[0]


def followed(y, system, tolerance=np.inf, origins=NO_ORIGINS, horizon=0, period=1):
    """With no tolerance given, the filter is linear: so rare a sale never moves its scale."""
    rows = Residuals(y, np.ones(len(y)), slots_of(len(y), period), np.array([0, len(y)]))
    activity = 1.0 if tolerance < np.inf else 1e-12
    habits = Habits(
        np.array([system]), *np.array([[0.0], [0], [0.5], [1e-30], [tolerance], [0], [activity]])
    )
    return follow(rows, habits, np.zeros((1, MEMORY_SIZE + period + 1)), 1.0, origins, horizon)


def dense_covariance(s, weights):
    """Of the errors, written out from the equations, with a very vague first level."""
    n, loading = weights.loading.shape[1], weights.loading[0]
    step = np.diag([1, s.slope_decay, s.slow_decay, s.fast_decay])
    step[0, 1], step[2, 3] = 1, s.coupling
    shocks, state = np.diag([0, s.slope, s.slow, s.fast]), np.zeros((4, 4))
    for _ in range(2000):
        state = step @ state @ step.T + shocks
        state[0], state[:, 0] = 0, 0
    state[0, 0], result = 1e6, np.diag(s.noise * loading**2 + weights.outliers[0])
    seen = np.column_stack([np.ones(n), np.zeros(n), loading, loading])
    for t in range(n):
        carried = state @ seen[t]
        for later in range(t, n):
            result[later, t] += seen[later] @ carried
            result[t, later], carried = result[later, t], step @ carried
        state = step @ state @ step.T + shocks
        state += np.diag([1, (1 - s.slope_decay) ** 2, 1, 1]) * weights.jumps[0, t]
        state[0, 0] += s.level
    return result


@settings(max_examples=10)
@given(st.integers(0, 1000))
def test_whitening_is_generalised_least_squares(seed):
    rng, n = np.random.default_rng(seed), 30
    seen, columns = np.append(True, rng.random(n - 1) > 0.2), rng.normal(size=(n, 3))
    extras = 20 * (rng.random((2, 1, n)) < 0.1)
    weights = Weights(seen[None] * 1.0, *extras * 1.0, rng.uniform(0.5, 2, (1, n)))
    white, variances = whitened(columns, SYSTEM, weights)
    dense = dense_covariance(SYSTEM, weights)[seen][:, seen]
    expected = columns[seen].T @ np.linalg.solve(dense, columns[seen])
    assert_allclose(white.T @ white, expected, atol=1e-3)
    assert np.log(variances).sum() == pytest.approx(
        np.linalg.slogdet(dense / 1)[1] - np.log(1e6), abs=1e-3
    )


def test_forecasts_are_those_of_statsmodels():
    y = 0.6 * np.random.default_rng(0).normal(size=60)
    y[[10, 11, 40]] = np.nan
    system = SYSTEM._replace(slope=0.0, slow=0.0, coupling=0.0)
    model = UnobservedComponents(y, "local level", autoregressive=1, use_exact_diffuse=True)
    reference = model.filter([system.noise, system.level, system.fast, system.fast_decay])
    track = followed(np.append(y, [np.nan] * 5), system, origins=np.array([60]), horizon=5)
    expected = reference.get_forecast(5)
    assert_allclose(track.errors[1:60], np.nan_to_num(reference.forecasts_error[0, 1:]), atol=1e-6)
    assert_allclose(track.forecast[0], expected.predicted_mean, atol=1e-4)
    assert_allclose(track.variance[0], expected.var_pred_mean, rtol=1e-4)


def test_both_filters_drift_the_season_alike():
    y, system = 0.5 * np.random.default_rng(0).normal(size=80), SYSTEM._replace(short_gain=0.3)
    white, variances = whitened(y[:, None], system, plain_weights(80), 4)
    errors = followed(y, system, period=4).errors
    assert_allclose((white[:, 0] * variances**0.5)[1:], errors[1:], atol=1e-6)
    assert np.abs(errors - followed(y, SYSTEM, period=4).errors).max() > 0.1


@pytest.mark.parametrize("size", [15, -1e3, 1e9])
def test_a_spike_is_ignored_and_a_step_is_followed(size):
    noise, origins = np.random.default_rng(0).normal(size=120), np.array([100, 101, 108])
    spike, step = (
        followed(noise + size * where, SYSTEM, 2.5, origins, 1)
        for where in (np.arange(120) == 100, np.arange(120) >= 100)
    )
    assert np.abs(spike.forecast).max() < 1.5
    assert spike.variance[1] > 2 * spike.variance[0]
    assert step.forecast[2, 0] == pytest.approx(size, abs=2)
    assert np.flatnonzero(step.jumps).tolist() == [99] and not spike.jumps.any()


def test_the_posterior_is_a_ridge_regression():
    rng = np.random.default_rng(0)
    table, sizes = rng.normal(size=(2, 40, 6)), rng.uniform(0.1, 2, (2, 5))
    posterior = Posterior.of(table.swapaxes(1, 2) @ table, sizes, np.full(2, 40))
    for i, (X, y) in enumerate(zip(table[..., :-1], table[..., -1])):
        covariance = np.linalg.inv(X.T @ X + np.diag(sizes[i] ** -2))
        assert_allclose(sizes[i] * posterior.mean[i], covariance @ X.T @ y)
        assert_allclose(sizes[i] ** 2 * posterior.doubt[i], np.diag(covariance))
        marginal = np.eye(40) + X * sizes[i] ** 2 @ X.T
        assert posterior.sigma[i, 0] ** 2 == pytest.approx(y @ np.linalg.solve(marginal, y) / 40)


def test_scoring_finds_an_autoregression():
    n, rhythm, y = 3000, Rhythm(1.0, (1, 1)), [0.0]
    for shock in np.random.default_rng(0).normal(size=n - 1):
        y.append(0.8 * y[-1] + shock)
    residuals, parameters = np.array(y)[None, :, None], rhythm.usual()[None]
    likelihood = Likelihood(residuals, plain_weights(n), slots_of(n)[None], rhythm, rhythm.usual())
    for _ in range(6):
        parameters = likelihood.improved(parameters)
    errors = followed(np.array(y), rhythm.systems(parameters)[0]).errors
    assert np.corrcoef(errors[100:], (y - 0.8 * np.roll(y, 1))[100:])[0, 1] > 0.995
