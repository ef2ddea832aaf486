"""The default's members that assume no shape of the noise."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from scipy.stats import expon

from skts.compose.auto.analogs import Analogs
from skts.compose.auto.climatology import Climatology
from skts.compose.auto.forest import Forest

LEVELS = np.array([0.1, 0.5, 0.9])
DAY = 10 + 8 * np.sin(np.arange(24) * np.pi / 12)


def hourly(values):
    return pd.Series(values, pd.date_range("2024", periods=len(values), freq="h"), name="y")


def test_a_forest_finds_the_quantiles_of_skewed_noise_whose_size_varies():
    rng = np.random.default_rng(0)
    X = rng.random((8000, 3), np.float32)
    forest = Forest.of(X, rng.exponential(np.where(X[:, 0] < 0.5, 1, 10)), leaf_size=30)
    found = forest.quantiles(np.array([[0.1, 0.5, 0.5], [0.9, 0.5, 0.5]], np.float32), LEVELS)
    assert_allclose(found, np.outer([1, 10], expon.ppf(LEVELS)), rtol=0.35, atol=0.1)


def test_analogs_follow_the_day_and_the_skew_of_its_noise():
    y = hourly(np.resize(DAY, 4800) + np.random.default_rng(0).exponential(1, 4800))
    ahead = Analogs([24], 24).fit(None, y).forecast_quantiles(24, quantiles=LEVELS)
    assert_allclose((ahead.to_numpy() - DAY[:, None]).mean(axis=0), expon.ppf(LEVELS), atol=0.3)


def test_analogs_read_nothing_after_their_origin():
    y = hourly(np.resize(DAY, 1100) + np.random.default_rng(0).normal(0, 1, 1100))
    model = Analogs([24], 24).fit(None, y[:1000])
    forecasts = (model.forecast_origins([0, 99], 1, None, x)[0] for x in (y[1000:], 9 * y[1000:]))
    assert_allclose(*forecasts, rtol=1e-12)


def test_the_climatology_follows_a_collapse_and_ignores_one_odd_value():
    y = np.resize(DAY, 480) * np.random.default_rng(0).lognormal(0, 0.02, 480)
    for n_low, share in (1, 1.0), *((hours, 0.1) for hours in range(12, 200, 12)):
        past = hourly(y * np.where(np.arange(480) < 480 - n_low, 1, 0.1))
        assert_allclose(Climatology([24], 24).fit(None, past).forecast(24), share * DAY, rtol=0.3)
