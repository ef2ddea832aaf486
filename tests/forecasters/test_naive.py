import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import t

from skts import NaiveForecaster

Y = np.array([3.0, 8, 4, 10, 6, 13])


@pytest.mark.parametrize(
    ("strategy", "forecast", "variance"),
    [
        ("last", [13, 13, 13], np.mean(np.diff(Y) ** 2) * np.array([1, 2, 3])),
        ("seasonal", [6, 13, 6], np.mean((Y[2:] - Y[:-2]) ** 2) * np.array([1, 1, 2])),
        ("drift", [15, 17, 19], [np.var(np.diff(Y), ddof=1) * h * (1 + h / 5) for h in (1, 2, 3)]),
        ("mean", [Y.mean()] * 3, [np.var(Y, ddof=1) * (1 + 1 / 6)] * 3),
    ],
)
def test_textbook_formulas(strategy, forecast, variance):
    result = NaiveForecaster(strategy, 2).fit(None, Y).forecast_interval(3, coverage=0.8)
    assert_allclose(result.forecast, forecast)
    freedom = {"last": 5, "seasonal": 4, "drift": 4, "mean": 5}[strategy]
    assert_allclose(result.upper, t.ppf(0.9, freedom, forecast, np.sqrt(variance)))


def test_missing_values():
    tail = np.append(np.arange(37), [np.nan] * 3)
    model = NaiveForecaster("drift").fit(None, tail)
    assert_allclose(model.forecast(1), 40)
    pattern = np.tile([0.0, 10, 20, 30], 5)
    pattern[-2] = np.nan
    assert NaiveForecaster("seasonal", 4).fit(None, pattern).forecast(4).tolist() == [0, 10, 20, 30]


def test_interval_counts_steps_from_the_last_observation():
    after_gap = NaiveForecaster().fit(None, [*Y, np.nan, np.nan]).forecast_interval(2)
    assert_allclose(after_gap, NaiveForecaster().fit(None, Y).forecast_interval(4)[2:])


def test_too_short():
    with pytest.raises(ValueError, match="at least 12"):
        NaiveForecaster("seasonal", 12).fit(None, Y)
    with pytest.raises(ValueError, match="at least 2"):
        NaiveForecaster().fit(None, [1]).forecast_interval(1)


@pytest.mark.parametrize("strategy", ["last", "seasonal", "drift", "mean"])
def test_quantiles_are_negative_only_after_a_negative_value(strategy):
    model = NaiveForecaster(strategy, 2).fit(None, [0, 9, 0, 0, 5, 0, 0, 1])
    assert model.forecast_quantiles(4).min(axis=None) == 0
    assert model.forecast_samples(4, random_state=0).min(axis=None) == 0
    lowest = model.forecast_origins([0, 1], 1, None, [-1, 0], quantiles=[0.01])[:, 0, 1]
    assert lowest[0] == 0 > lowest[1]
    assert model.update(None, [-1, 0]).update(None, [0, 0]).forecast_quantiles(1).iloc[0, 0] < 0
