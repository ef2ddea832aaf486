"""No automatic forecaster is absurd on any family of awkward series."""

import numpy as np
import pytest
from skts.compose.auto.structural_break import _had_break

from skts import AutoARIMARegressor, AutoForecaster, ETSForecaster, NaiveForecaster, ThetaForecaster
from tests.adjust.test_outliers import dated, times, usual
from tests.awkward import FAMILIES, GROWING, TURNING, cases


def error(forecast, case):
    return np.nanmean(np.abs(np.asarray(forecast) - case.future))


def naive_errors(case):
    lags = 1, case.season if len(case.past) >= case.season else 1
    models = (NaiveForecaster("seasonal", lag).fit(None, case.past) for lag in lags)
    return [error(model.forecast(len(case.future)), case) for model in models]


def bounded_forecast(model, case, family):
    ahead = model.fit(None, case.past).forecast_interval(len(case.future))
    assert ((ahead["lower"] <= ahead["forecast"]) & (ahead["forecast"] < ahead["upper"])).all()
    if family not in GROWING:
        assert ahead["forecast"].abs().max() <= 4 * case.past.abs().max()
        assert ahead["upper"].max() <= 25 * case.past.abs().max()
    return ahead["forecast"]


@pytest.mark.parametrize("family", FAMILIES)
def test_no_forecast_is_absurd(family):
    for case in cases(family):
        for kind in AutoARIMARegressor, ETSForecaster, ThetaForecaster:
            bounded_forecast(kind(), case, family)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_default_is_never_far_behind_a_naive_forecast(family):
    own, naive = [], []
    for case in cases(family, 2):
        own.append(error(bounded_forecast(AutoForecaster(progress=False), case, family), case))
        naive.append(naive_errors(case))
    rounding = 1e-6 * case.past.abs().max()
    limit = 2.2 if family in TURNING else 1.5
    assert np.median(own) <= limit * np.median(naive, axis=0).min() + rounding


def test_a_hedge_gives_way_once_the_models_have_caught_up():
    y = times(usual(140), 0.02, slice(66, None))
    model = AutoForecaster(horizon=6).fit(None, y[:72])
    assert model.weights_["naive"] > 0.9
    ahead = model.forecast_origins([0, 5, 60], 6, None, y[72:])
    assert np.ptp(ahead[:2], axis=1).max() < 0.05 < np.ptp(ahead[2])


def test_a_flat_night_earns_the_last_value_no_weight():
    t = np.arange(24 * 12 + 4)
    day = np.maximum(np.sin((t - 6) * np.pi / 12), 0)
    y = day * (20 + 80 * (t > 100)) * np.random.default_rng(0).uniform(0.9, 1.1, len(t))
    assert AutoForecaster().fit(None, dated(y, "h")).forecast(12).max() > 80


@pytest.mark.parametrize("n", [200, 230, 260])
def test_a_level_that_often_swings_has_had_no_break(n):
    t = np.arange(n)
    swings = 50 + 30 * np.tanh(9 * np.sin(t / 7 + np.sin(t / 23)))
    y = swings + np.random.default_rng(0).normal(size=n)
    assert not _had_break(y, 1, True)
    assert _had_break(np.where(t < n - 9, y, 300), 1, True)
