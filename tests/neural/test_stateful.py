import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.pipeline import make_pipeline

from skts import LagFeaturizer, PipelineForecaster
from tests.neural.tables import X, lag_table, needs_tensorflow, small, wave, y

pytestmark = needs_tensorflow

LONG = lag_table(wave(303))[0]


@pytest.fixture(scope="module")
def model():
    return small(stateful=True, linear_path=False).fit(X, y)


def test_predict_continues_from_the_training_rows_and_changes_nothing(model):
    before = pickle.dumps(model)
    np.testing.assert_array_equal(model.advance_state(X)[-1], model.state_)
    states = model.advance_state(LONG, model.state_)
    predictions, following = model.predict_with_state(LONG, states[:-1])
    np.testing.assert_allclose(model.predict(LONG), predictions, atol=1e-5)
    np.testing.assert_allclose(following, states[1:], atol=1e-5)
    assert abs(model.predict_with_state(LONG[:1], np.zeros((1, 8)))[0] - predictions[0]) > 1e-3
    assert pickle.dumps(model) == before


@given(cut=st.integers(0, len(LONG)))
def test_rows_may_come_in_parts(model, cut):
    first = model.advance_state(LONG[:cut])
    rest = model.advance_state(LONG[cut:], first[-1])
    np.testing.assert_array_equal(np.vstack([first[:-1], rest]), model.advance_state(LONG))


def test_the_state_survives_pickling(model):
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))


@pytest.mark.parametrize("n", [1, 2, 33, 65])
def test_any_number_of_rows(n):
    assert small(stateful=True).fit(X[:n], y[:n]).predict(X[: n + 1]).shape == (n + 1,)


def test_a_recursive_forecast_carries_the_state(model):
    series = wave(103)
    forecaster = PipelineForecaster(make_pipeline(LagFeaturizer(3), model)).fit(None, series)
    forecast = forecaster.forecast(6)
    later = lag_table([*series[-3:], *forecast])[0]
    np.testing.assert_allclose(forecast, model.predict(later), atol=1e-5)


def test_memory_reaches_past_the_lags():
    # After three equal values this series goes either way; only earlier rows can tell.
    table, target = lag_table([0, 0, 0, 0, 1, 1, 1, 1] * 60)
    params = {"epochs": 100, "learning_rate": 0.03, "linear_path": False, "loss": "mse"}
    errors = [
        np.abs(small(stateful=stateful, **params).fit(table, target).predict(table) - target)[10:]
        for stateful in (True, False)
    ]
    assert errors[0].max() < 0.3 < errors[1].max()


def test_bad_states_are_refused(model):
    with pytest.raises(ValueError, match=r"shape \(8,\)"):
        model.advance_state(X, np.zeros(3))
    with pytest.raises(ValueError, match="finite"):
        model.predict_with_state(X, np.full((len(X), 8), np.nan))
    assert not hasattr(small(), "advance_state")
