"""Keras loss and optimizer objects, in place of their names."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit

from tests.neural.tables import X, small, y
from tests.neural.test_against_keras import (
    assert_same_weights,
    fit_from_the_same_start,
    standard,
    stock_twin,
)

keras = pytest.importorskip("keras")


@keras.saving.register_keras_serializable("tests")
class Power(keras.losses.Loss):
    """The relative error to a power: a loss that needs y in its own units."""

    def __init__(self, power=1, **options):
        super().__init__(**options)
        self.power = power

    def call(self, y_true, y_pred):
        return keras.ops.mean(keras.ops.abs(y_pred / y_true - 1) ** self.power, axis=-1)

    def get_config(self):
        return super().get_config() | {"power": self.power}


def test_objects_equal_their_names_and_are_left_alone():
    optimizer, loss = keras.optimizers.Adam(0.01), keras.losses.MeanAbsoluteError()
    before = optimizer.get_config()
    model = small(optimizer=optimizer, loss=loss)
    expected = small(learning_rate=0.01).fit(X, y).predict(X)
    for copy in model, model, clone(model), pickle.loads(pickle.dumps(model)):
        assert_array_equal(copy.fit(X, y).predict(X), expected)
    loaded = pickle.loads(pickle.dumps(model))
    assert_array_equal(loaded.predict(X), expected)
    assert_allclose(loaded.model_(X.to_numpy())[:, 0], expected, rtol=1e-6)
    assert (optimizer.get_config(), optimizer.built) == (before, False)

    def scores(model, **grid):
        search = GridSearchCV(model, grid, cv=TimeSeriesSplit(2), error_score="raise").fit(X, y)
        return search.cv_results_["mean_test_score"].tolist()

    rates = [0.001, 0.1]
    by_name = scores(small(), learning_rate=rates)
    assert by_name[0] != by_name[1]
    assert scores(model, optimizer=list(map(keras.optimizers.Adam, rates))) == by_name
    assert scores(model, learning_rate=rates) == by_name


def test_their_settings_and_schedules_act_as_in_keras():
    pytest.importorskip("keras", "3.16", "earlier versions cannot copy Huber's delta")
    rate = keras.optimizers.schedules.ExponentialDecay(0.1, 2, 0.5)
    optimizer = keras.optimizers.SGD(rate, momentum=0.9, weight_decay=0.1, global_clipnorm=0.1)
    loss, twin = keras.losses.Huber(delta=0.3), stock_twin(small())
    twin.compile(optimizer, loss, run_eagerly=True)
    model = small(optimizer=optimizer, loss=loss, epochs=2)
    fit_from_the_same_start(model, twin, X[:70], y[:70])
    twin.fit(standard(X[:70])[..., None], standard(y[:70]), 32, epochs=2, shuffle=False, verbose=0)
    assert_same_weights(model, twin)


@pytest.mark.parametrize("loss", [Power(2), Power(2).call], ids=["object", "function"])
def test_the_users_loss_is_taken_on_y_itself(loss):
    model = small(loss=loss, epochs=1).fit(X, y)
    expected = np.mean((model.predict(X[90:]) / y[90:] - 1) ** 2)
    assert model.history_["val_loss"] == pytest.approx([expected], rel=1e-4)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))


def test_what_would_be_copied_or_used_wrongly_is_refused():
    class Unregistered(Power):
        pass

    @keras.saving.register_keras_serializable("tests")
    class Forgetful(Power):
        def __init__(self, margin=0, **options):
            super().__init__(**options)

    for params, message in [
        ({"loss": Unregistered()}, "register_keras_serializable"),
        ({"loss": Forgetful(margin=1)}, r"margin.*get_config"),
        ({"loss": keras.losses.Huber}, "loss must be"),
        ({"loss": lambda y_true, y_pred: keras.ops.mean(y_true - y_pred)}, "for each row"),
        ({"optimizer": keras.optimizers.Adam}, "optimizer must be"),
        ({"optimizer": keras.optimizers.Adam(use_ema=True)}, "use_ema"),
    ]:
        with pytest.raises(ValueError, match=message):
            small(**params).fit(X, y)
