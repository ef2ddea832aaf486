"""The boosted model's arithmetic, against slow and obvious versions.

Called from Python, the kernels' helpers run as plain Python, which also checks every index.
"""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from skts.forecasters.boosted import decomposition, network, rows, trend, window
from skts.forecasters.boosted.summary import WindowSettings
from skts.history import Layout, Segment
from skts.seasons.finder import find_seasons

NO_SEASON, WEEK = np.empty(0), np.array([7.0])


def noise(size, seed=0):
    return np.random.default_rng(seed).normal(size=size)


def changed(kernel, values, *arguments):
    values = np.array(values, float)
    kernel(values, *arguments)
    return values


@pytest.mark.parametrize("n", [1, 2, 5, 8])
def test_median(n):
    assert window.median_of(noise(n)) == pytest.approx(np.median(noise(n)))


@pytest.mark.parametrize("width", [3, 7, 12])
def test_moving_average(width):
    expected = pd.Series(noise(50)).rolling(width, center=True).mean().dropna()
    assert_allclose(decomposition.moving_average(noise(50), width)[expected.index], expected)
    line = 2.0 * np.arange(50)
    assert_allclose(np.diff(decomposition.moving_average(line, width)), 2)


def test_smoothing_is_that_of_pandas():
    values = noise(400).cumsum()
    levels = pd.Series(values).ewm(alpha=1 / 4, adjust=False).mean().to_numpy()
    level, near, far = trend.smooth(values, 4.0, 5)
    assert level == pytest.approx(levels[-1])
    for error, lead in ((near, 1), (far, 5)):
        misses, weights = np.abs(values[lead:] - levels[:-lead]), np.arange(1, 401 - lead) ** 2
        assert error == pytest.approx(np.average(misses, weights=weights), rel=1e-4)


@pytest.mark.parametrize("lag", [0, 1, 7])
def test_regression_is_near_least_squares_and_drops_a_useless_driver(lag):
    drivers = noise((3, 300))
    values = np.array([2.0, -1.0, 0.0]) @ drivers + 0.1 * noise(300, 1)
    expected = np.linalg.lstsq(drivers.T, values, rcond=None)[0]
    assert_allclose(decomposition.regress(values, drivers, lag), expected, atol=0.03)


@pytest.mark.parametrize("period", [7.0, 52.18])
def test_a_season_is_removed_and_continued(period):
    n, m = int(8 * period), round(period)
    wave = 5 * np.sin(2 * np.pi * np.arange(n + m) / period)
    values, cycle = 20 + wave[:n], np.zeros((decomposition.N_PROFILES + 1, m))
    decomposition.remove_season(values, period, cycle)
    assert_allclose(values, 20, atol=0.7)
    assert_allclose(cycle[-1], wave[n:], atol=0.4)


def test_noise_has_almost_no_season():
    cycles = np.zeros((20, decomposition.N_PROFILES + 1, 12))
    for seed, cycle in enumerate(cycles):
        decomposition.remove_season(noise(96, seed), 12.0, cycle)
    assert np.abs(cycles[:, -1]).mean() < 0.03


def test_holes_follow_the_cycle_before():
    values = np.tile([1.0, 5.0, 9.0], 4)
    holed = np.where(np.isin(np.arange(12), [7, 8, 9]), np.nan, values)
    assert_array_equal(changed(window.fill_holes, holed, 3), values)
    assert_array_equal(changed(window.fill_holes, [1, np.nan, np.nan, 4], 1), [1, 1, 1, 4])


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    y=st.lists(st.sampled_from([0.0, 0.0, 1.0, 2.5, -3.0, 1e6, np.nan]), min_size=0, max_size=40),
    periods=st.sampled_from([[], [2], [2.4], [3, 6], [2, 41.3]]),
    n_drivers=st.integers(0, 2),
)
def test_every_feature_is_written_is_finite_and_ignores_the_future(y, periods, n_drivers):
    y, steps = np.array([1.0, *y, *[np.nan] * 9]), np.arange(9)
    origins, X = np.full(9, len(y) - 9), noise((len(y), n_drivers))
    options = WindowSettings(np.array(periods, float), np.geomspace(1, 18, trend.N_SPANS), 30, 4)

    def describe(kernel, y):
        features = [
            np.full((9, n), np.nan, np.float32) for n in rows.widths(len(periods), n_drivers)
        ]
        arguments = X[-9:], np.arange(len(y)), 0 * origins, origins, steps, options, *features
        return np.hstack([kernel(y, X, *arguments).T, *features])

    result = describe(rows.describe, y)
    assert np.isfinite(result).all()
    assert_array_equal(describe(rows.describe, np.append(y[:-9], steps)), result)
    with np.errstate(all="ignore"):
        assert np.isfinite(describe(rows.describe.py_func, y)).all()


def test_the_gradient_is_that_of_the_loss():
    terms, spread, target = noise((20, 3)), np.exp(noise(20, 1)), noise(20, 2)
    output = 0.3 * noise((20, 2 * 3 + len(network.LEVELS) - 1), 3)

    def loss(output):
        quantiles, mean, _ = network._heads(output, terms, spread)
        errors = target[:, None] - quantiles
        pinball = np.maximum(network.LEVELS * errors, (network.LEVELS - 1) * errors)
        return pinball.sum(axis=1) + (mean - target) ** 2 / 4

    nudges = 1e-7 * np.eye(output.shape[1])
    expected = np.transpose([(loss(output + nudge) - loss(output)) / 1e-7 for nudge in nudges])
    assert_allclose(network._loss_gradient(output, terms, spread, target, 0.5), expected, atol=1e-4)


def test_the_network_learns_which_term_to_trust_and_how_wide_the_errors_are():
    rng = np.random.default_rng(0)
    terms, kind = 3 * noise((4000, 2)).astype(np.float32), rng.integers(2, size=4000)
    centre = terms[np.arange(4000), kind]
    table = SimpleNamespace(
        terms=terms,
        traits=np.eye(2, dtype=np.float32)[kind].repeat(3, axis=1),
        indicators=np.empty((4000, 0), np.float32),
        target=centre + (0.5 + kind) * noise(4000, 1),
        weight=np.ones(4000),
        spread=np.ones(4000),
        sparsity=np.zeros(4000),
    )
    fitted = network.train(network.untrained(table, (16, 16), rng), table, 600, rng)
    quantiles = network.predict([fitted], table)[0]
    assert np.abs(quantiles[:, network.MEDIAN] - centre).mean() < 0.25
    widths = quantiles[:, -2] - quantiles[:, 1]
    assert_allclose([widths[kind == k].mean() for k in (0, 1)], [1.28, 3.84], rtol=0.25)


T = np.arange(2000)


@pytest.mark.parametrize(
    ("y", "expected"),
    [
        (noise(2000), []),
        (noise(2000).cumsum(), []),
        (np.zeros(100), []),
        (T[:120] + 8 * np.sin(2 * np.pi * T[:120] / 12) + noise(120), [12]),
        (np.sin(2 * np.pi * T / 144) + 0.3 * noise(2000), [144]),
        (np.sin(2 * np.pi * T / 24) - (T % 168 >= 120) + 0.2 * noise(2000), [24, 168]),
    ],
)
def test_periods_are_found_without_dates(y, expected):
    assert find_seasons(Segment(y, np.empty((len(y), 0)), 0, Layout()), None) == expected
