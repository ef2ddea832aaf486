"""The user's own validation rows: directly, in a stock Pipeline and in PipelineForecaster."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.pipeline import Pipeline, make_pipeline

from skts import LagFeaturizer, PipelineForecaster
from tests.neural.tables import X, needs_tensorflow, small, wave, y

pytestmark = needs_tensorflow

SERIES = wave(103)
EARLY, LATE = SERIES[:83], SERIES[83:]


def by_hand():
    return small().fit(X[:80], y[:80], X_val=X[80:], y_val=y[80:])


@pytest.mark.parametrize("stateful", [False, True])
def test_they_act_as_the_same_rows_held_out(stateful):
    given = small(stateful=stateful).fit(X[:80], y[:80], X_val=X[80:], y_val=y[80:])
    held_out = small(stateful=stateful, validation_fraction=0.2).fit(X, y)
    assert given.history_ == held_out.history_
    assert_array_equal(given.model_.get_weights()[0], held_out.model_.get_weights()[0])


def test_they_are_not_trained_on():
    model = small(early_stopping=False).fit(X[:80], y[:80], X_val=X[80:], y_val=y[80:] + 100)
    assert min(model.history_["val_rmse"]) > 99
    assert_array_equal(model.predict(X), small(early_stopping=False).fit(X[:80], y[:80]).predict(X))


def test_they_have_weights():
    weight = np.arange(30) >= 10
    model = small().fit(X[:80], y[:80], X_val=X[70:], y_val=y[70:], sample_weight_val=weight)
    assert model.history_ == by_hand().history_


def test_a_stock_pipeline_makes_their_lags():
    with config_context(enable_metadata_routing=True):
        network = small().set_fit_request(X_val=True, y_val=True)
        pipe = Pipeline([("lags", LagFeaturizer(3)), ("lstm", network)], transform_input=["X_val"])
        pipe.fit(EARLY.to_frame(), EARLY, X_val=LATE.to_frame(), y_val=LATE)
    errors = pipe.predict(LATE.to_frame()) - LATE
    assert min(network.history_["val_loss"]) == network.history_["val_loss"][-1]
    assert network.history_["val_mse"][-1] == pytest.approx(np.mean(errors**2))


def test_a_stock_pipeline_passes_a_table_and_refuses_raw_rows():
    pipe = Pipeline([("lags", LagFeaturizer(3)), ("lstm", small())])
    pipe.fit(EARLY.to_frame(), EARLY, lstm__X_val=X[80:], lstm__y_val=y[80:] + 100)
    assert min(pipe[-1].history_["val_rmse"]) > 99
    with pytest.raises(ValueError, match="transform_input"):
        pipe.fit(EARLY.to_frame(), EARLY, lstm__X_val=LATE.to_frame(), lstm__y_val=LATE)


@pytest.mark.parametrize(
    "params", [{"eval_set": [(LATE.index, LATE)]}, {"X_val": LATE.index, "y_val": LATE}]
)
def test_the_forecaster_makes_their_lags(params):
    forecaster = PipelineForecaster(make_pipeline(LagFeaturizer(3), small()))
    network = forecaster.fit(EARLY.index, EARLY, **params).regressors_[0]
    assert_allclose(network.history_["val_mse"], by_hand().history_["val_mse"])


@pytest.mark.parametrize(
    "params",
    [
        {"X_val": X},
        {"y_val": y},
        {"X_val": X, "y_val": y[1:]},
        {"X_val": X, "y_val": np.column_stack([y, y])},
        {"X_val": X, "y_val": y * np.nan},
        {"sample_weight_val": y},
    ],
)
def test_bad_ones_are_refused(params):
    with pytest.raises(ValueError, match="X_val and y_val"):
        small().fit(X, y, **params)
