"""The compiled path against stock Keras training, from the same first weights."""

import numpy as np
import pytest

from skts import KerasGRURegressor, KerasLSTMRegressor, KerasSimpleRNNRegressor
from tests.neural.tables import X, needs_tensorflow, small, y

pytestmark = needs_tensorflow


def standard(values):
    values = np.asarray(values)
    return (values - values.mean(axis=0)) / values.std(axis=0)


def stock_twin(model, batch=None):
    import keras

    layers = [keras.Input((3, 1), batch_size=batch)]
    sizes = np.atleast_1d(model.units).tolist()
    for depth, size in enumerate(sizes, 1):
        layer = getattr(keras.layers, model._cell)(
            size,
            activation=model.activation,
            return_sequences=depth < len(sizes),
            stateful=model.stateful,
            unroll=True,
        )
        layers.append(keras.layers.Bidirectional(layer) if model.bidirectional else layer)
    twin = keras.Sequential([*layers, keras.layers.Dense(1)])
    optimizer = type(keras.optimizers.get(model.optimizer))(
        0.003, clipnorm=model.clipnorm, clipvalue=model.clipvalue
    )
    twin.compile(optimizer, model.loss, run_eagerly=True)
    return twin


def fit_from_the_same_start(model, twin, table, target):
    import keras

    class Share(keras.callbacks.Callback):
        def on_train_begin(self, logs=None):
            twin.set_weights(self.model.get_weights())

    model.set_params(linear_path=False, validation_fraction=None)
    model.set_params(early_stopping=False, shuffle=False, callbacks=[Share()])
    return model.fit(table, target)


def assert_same_weights(model, twin):
    for ours, theirs in zip(model.model_.get_weights(), twin.get_weights(), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5, rtol=0)


DEEP = {"units": (3, 2), "bidirectional": True, "bias_initializer": "random_normal"}


@pytest.mark.parametrize(
    "model",
    [
        small(KerasLSTMRegressor, **DEEP),
        small(KerasGRURegressor, **DEEP, optimizer="rmsprop", clipnorm=0.05, loss="huber"),
        small(KerasSimpleRNNRegressor, **DEEP, activation="softplus", clipvalue=0.05, loss="mae"),
    ],
    ids=["LSTM", "GRU", "SimpleRNN"],
)
def test_weights_losses_and_predictions_match(model):
    twin, sequences = stock_twin(model), standard(X[:70])[..., None]
    fit_from_the_same_start(model.set_params(epochs=2), twin, X[:70], y[:70])
    history = twin.fit(sequences, standard(y[:70]), 32, epochs=2, shuffle=False, verbose=0).history
    assert_same_weights(model, twin)
    np.testing.assert_allclose(model.history_["loss"], history["loss"], rtol=1e-4)
    expected = y[:70].mean() + y[:70].std() * twin(sequences).numpy()[:, 0]
    np.testing.assert_allclose(model.predict(X[:70]), expected, atol=1e-4)
    np.testing.assert_allclose(model.model_(X[:70].to_numpy())[:, 0], expected, atol=1e-4)


def test_stateful_training_matches_row_by_row():
    model = small(stateful=True, batch_size=1, epochs=2)
    twin, sequences = stock_twin(model, batch=1), standard(X[:6])[..., None]
    fit_from_the_same_start(model, twin, X[:6], y[:6])
    for _ in range(2):
        twin.fit(sequences, standard(y[:6]), 1, shuffle=False, verbose=0)
        twin.layers[0].reset_state()
    assert_same_weights(model, twin)
    twin.predict(sequences, 1, verbose=0)
    np.testing.assert_allclose(model.state_, np.ravel(twin.layers[0].states), atol=1e-5)


def test_an_epoch_may_span_several_blocks():
    import keras

    rows = np.random.default_rng(0).integers(len(y), size=2100)
    table, target = X.to_numpy()[rows], y[rows]
    one_by_one = [keras.callbacks.LambdaCallback(on_train_batch_end=lambda batch, logs: None)]
    blocks = small(epochs=1, early_stopping=False).fit(table, target)
    batches = small(epochs=1, early_stopping=False, callbacks=one_by_one).fit(table, target)
    assert_same_weights(blocks, batches.model_)
    assert blocks.model_.optimizer.iterations.numpy() == 66
