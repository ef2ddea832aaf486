"""The worst that the automatic forecasters do on simulated series, and that they have no cliffs.

``python -m benchmarks.simulation`` runs many more seeds, and draws the worst.
"""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skts import AutoARIMARegressor, AutoForecaster, ETSForecaster, ThetaForecaster
from tests.adjust.test_outliers import dated, times, usual
from tests.simulator import LEVELS, NORMAL_LOSS, Case, simulate

DISASTERS = {
    14: "intervals keep the size that they had before a collapse",
    25: "a step that is four hours old is taken to fade",
    72: "a launch that has levelled off goes on growing on logarithms",
    132: "the structural model reverts to the level before a launch",
    206: "intervals keep the size that they had before a collapse",
}
"""The seeds on which the default is known to fail, with the cause."""


def seeds(n, failing):
    for seed in sorted({*range(n), *failing}):
        marks = [pytest.mark.xfail(reason=failing[seed])] if seed in failing else []
        yield pytest.param(seed, marks=marks)


@cache
def solved(seed):
    case = simulate(seed)
    return case, case.quantiles(case.fit_default())


def assert_not_absurd(quantiles, case):
    """Of a low quantile, the forecast and a high quantile."""
    assert (np.diff(quantiles) >= 0).all(), case
    assert np.abs(quantiles[:, 1]).max() <= 4 * case.largest, case
    assert quantiles.max() <= 25 * case.largest, case


def test_a_regret_is_the_loss_over_that_of_the_truth():
    futures = np.random.default_rng(0).normal(50, 3, (20_000, 2))
    case = Case([], pd.Series([50.0]), pd.DataFrame(), None, 1, futures, np.zeros(2))
    assert_allclose(case.fair_loss, 3 * NORMAL_LOSS, rtol=0.02)
    assert_allclose(case.regret(case.oracle), 1)
    assert_allclose(case.regret(np.full((2, 5), 150)), 50 / case.fair_loss, rtol=0.01)
    assert_allclose(replace(case, doubt=np.full(2, 4)).fair_loss, 5 * NORMAL_LOSS, rtol=0.02)


@pytest.mark.parametrize("seed", [*seeds(50, DISASTERS), 64, 120, 331])
def test_the_default_is_never_far_from_the_truth_nor_far_behind_a_naive_forecast(seed):
    case, quantiles = solved(seed)
    assert_not_absurd(quantiles[:, ::2], case)
    assert case.regret(quantiles) < np.clip(2 * case.naive_regret(), 2.5, 4), case


@pytest.mark.parametrize("seed", range(70))
def test_no_forecast_is_absurd(seed):
    case = simulate(seed)
    for kind in AutoARIMARegressor, ETSForecaster, ThetaForecaster:
        ahead = kind().fit(None, case.past[-300:]).forecast_interval(case.horizon)
        assert_not_absurd(ahead[["lower", "forecast", "upper"]].to_numpy(), case)


def moved(case, before, after):
    """The mean change of the quantiles, over that of the fair forecast's standard deviation."""
    return np.abs(after - before).mean() / (case.fair_loss / NORMAL_LOSS)


def without_the_oldest_value(case):
    return replace(case, past=case.past[1:])


def with_a_little_noise(case):
    """A hundredth of the usual change, at most. Counts and zeros stay what they are."""
    past = case.past
    size = np.minimum(past.diff().abs().median(), past.abs()) / 100 * (past % 1 != 0)
    return replace(case, past=past + size * np.random.default_rng(0).uniform(-1, 1, len(past)))


def with_a_constant_column(case):
    return replace(case, X=case.X.assign(constant=3.0))


@pytest.mark.parametrize("seed", range(14))
@pytest.mark.parametrize(
    ("change", "most"),
    [(without_the_oldest_value, 0.5), (with_a_little_noise, 0.25), (with_a_constant_column, 0.05)],
)
def test_a_small_change_moves_the_forecast_little(change, most, seed):
    case, before = solved(seed)
    changed = change(case)
    assert moved(case, before, changed.quantiles(changed.fit_default())) < most, case


@pytest.mark.parametrize(("seed", "n_series"), [(0, 1), (1, 2), (2, 9), (3, 12)])
def test_one_more_series_moves_the_forecast_little(seed, n_series):
    rng, t = np.random.default_rng(seed), np.arange(60)
    means = rng.uniform(20, 200, (n_series + 1, 1)) * (1 + 0.2 * np.sin(t * np.pi / 6) + t / 200)
    values = means * rng.lognormal(0, 0.05, means.shape)

    def first_of(n):
        y = pd.concat({i: dated(values[i], "MS") for i in range(n)}, names=["id", "time"])
        model = AutoForecaster(series_id="id", progress=False).fit(None, y)
        return model.forecast_quantiles(12, quantiles=LEVELS).loc[0].to_numpy()

    assert np.abs(first_of(n_series + 1) - first_of(n_series)).mean() < 0.5 * 0.05 * means[0, -1]


@pytest.mark.xfail(reason="the statistical members do not settle on the level after a collapse")
def test_a_hedge_gives_way_once_the_models_have_caught_up():
    y = times(usual(140), 0.02, slice(66, None))
    ahead = AutoForecaster(horizon=6).fit(None, y[:72]).forecast_origins([0, 60], 6, None, y[72:])
    assert np.abs(ahead[0] - y[72:78]).max() < 0.1 * y[:66].mean()
    assert_allclose(ahead[1], y[132:138], rtol=0.2)


def test_a_flat_night_earns_the_last_value_no_weight():
    t = np.arange(24 * 12 + 4)
    day = np.maximum(np.sin((t - 6) * np.pi / 12), 0)
    y = day * (20 + 80 * (t > 100)) * np.random.default_rng(0).uniform(0.9, 1.1, len(t))
    assert AutoForecaster().fit(None, dated(y, "h")).forecast(12).max() > 80
