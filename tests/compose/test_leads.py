"""The default, where one series leads another by three steps."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter

from skts import AutoForecaster


def leader_and_follower(persistence):
    shocks, noise = np.random.default_rng(0).normal(size=(2, 253))
    values = 50 + lfilter([1], [1, -persistence], shocks) + np.sin(np.arange(253) * np.pi / 6)
    columns = {"leader": values[3:], "follower": values[:-3] + 0.3 * noise[3:]}
    return pd.DataFrame(columns, pd.date_range("2000", periods=250, freq="MS")), 0.3 * noise[3:]


@pytest.mark.parametrize("persistence", [0.5, 1])
@pytest.mark.parametrize("as_covariate", [False, True])
def test_a_lead_is_used(persistence, as_covariate):
    data, noise = leader_and_follower(persistence)
    X, y = (data[["leader"]], data["follower"]) if as_covariate else (data[[]], data)
    model = AutoForecaster(past_covariates=list(X)).fit(X[:150], y[:150])
    forecasts = model.forecast_origins(range(98), 3, X[150:], y[150:])
    third = forecasts[:, 2] if as_covariate else forecasts[:, 2, 1]
    assert np.abs(third - data["follower"][152:]).mean() < 1.2 * np.abs(noise[152:]).mean()
    model = pickle.loads(pickle.dumps(model)).update(X[150:160], y[150:160])
    assert_allclose(model.forecast(3), forecasts[10])
    parts = model.forecast_components(3)
    assert "leads" in (parts if as_covariate else parts["follower"])


def test_unrelated_targets_are_forecast_as_ids():
    y = leader_and_follower(0.5)[0][:100].assign(leader=np.random.default_rng(1).normal(size=100))
    apart = AutoForecaster(series_id="id").fit(None, pd.concat(dict(y.items()), names=["id"]))
    together = AutoForecaster().fit(None, y).forecast(6)
    assert_allclose(together, apart.forecast(6).unstack("id")[y.columns], atol=0.05)


def test_a_lead_beside_holidays_and_a_new_shop():
    data = leader_and_follower(0.5)[0].set_axis(pd.date_range("2023-01-01", periods=250))
    y = pd.concat({"old": data[:150], "young": data[148:150]}, names=["shop"])
    model = AutoForecaster(series_id="shop", holidays="US").fit(None, y)
    forecast = model.update(None, pd.concat({"new": data[149:150]}, names=["shop"])).forecast(3)
    assert_allclose(forecast.loc["old", "follower"], data["leader"][147:150], atol=0.6)
    assert forecast.shape == (9, 2) and forecast.notna().all(axis=None)
