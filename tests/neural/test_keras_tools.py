"""Callbacks, TensorBoard, saving and the progress bar."""

import pickle
import pickletools
import zipfile

import numpy as np
import pytest
from sklearn.base import clone

from tests.neural.tables import X, needs_tensorflow, small, y

pytestmark = needs_tensorflow


@pytest.fixture
def keras():
    import keras

    return keras


def test_tensorboard_reads_the_logs(tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
    from tensorboard.util.tensor_util import make_ndarray

    model = small(log_dir=tmp_path / "logs").fit(X, y)
    (run,) = (tmp_path / "logs").iterdir()
    readers = {
        prefix: EventAccumulator(str(run / part), {"tensors": 0}).Reload()
        for prefix, part in [("", "train"), ("val_", "validation")]
    }
    for prefix, reader in readers.items():
        for name in "loss", "mse", "rmse", "mape":
            logged = [make_ndarray(event.tensor_proto) for event in reader.Tensors(f"epoch_{name}")]
            np.testing.assert_allclose(logged, model.history_[prefix + name], rtol=1e-6)
    assert len(readers[""].Graph().node) > 10
    assert readers[""].PluginTagToContent("graph_keras_model")
    histograms = readers[""].PluginTagToContent("histograms")
    assert len(histograms) == len(model.model_.weights)
    assert all(len(readers[""].Tensors(tag)) == 3 for tag in histograms)


@pytest.mark.parametrize("stateful", [False, True])
def test_the_model_saves_and_loads_without_skts(stateful, keras, tmp_path):
    model = small(stateful=stateful).fit(X, y)
    inputs = [X[:1].to_numpy(), model.state_[None]] if stateful else X[:1].to_numpy()
    for source in model, pickle.loads(pickle.dumps(model)):
        source.model_.save(tmp_path / "network.keras")
        with zipfile.ZipFile(tmp_path / "network.keras") as archive:
            assert b"skts" not in archive.read("config.json")
        outputs = keras.tree.flatten(keras.saving.load_model(tmp_path / "network.keras")(inputs))
        np.testing.assert_allclose(outputs[0][0], model.predict(X[:1]), rtol=1e-7)


def test_a_pickle_is_plain_data():
    words = [str(word) for _, word, _ in pickletools.genops(pickle.dumps(small().fit(X, y)))]
    assert not [word for word in words if word.startswith(("keras", "scikeras", "tensorflow"))]


def test_skops_needs_to_trust_only_the_estimator():
    skops = pytest.importorskip("skops.io")
    model = small().fit(X, y)
    loaded = skops.loads(skops.dumps(model), trusted=[type(model)])
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))


def test_the_scikeras_regressor_predicts_alike():
    model = small().fit(X, y)
    np.testing.assert_allclose(model.regressor_.predict(X)[:, 0], model.predict(X))


def test_the_scikeras_regressor_pickles(tmp_path):
    model = small(log_dir=tmp_path).fit(X, y)
    regressor = pickle.loads(pickle.dumps(model.regressor_))
    np.testing.assert_array_equal(regressor.predict(X)[:, 0], model.predict(X))


def test_refitting_the_scikeras_regressor_leaves_the_estimator_alone():
    model = small().fit(X, y)
    before = model.predict(X)
    assert (model.regressor_.fit(X, y + 1).predict(X) != before).all()
    np.testing.assert_array_equal(model.predict(X), before)


@pytest.mark.parametrize("name", ["val_mse", "rmse", "val_mape"])
def test_callbacks_can_monitor_the_errors(name, keras):
    stop = keras.callbacks.EarlyStopping(name)
    model = small(callbacks=[stop]).fit(X, y)
    assert model.callbacks_[0].best == min(model.history_[name])


def test_an_interrupted_fit_keeps_the_earlier_one_and_resumes_from_its_backup(keras, tmp_path):
    def interrupt(epoch, logs):
        if epoch == 2:
            raise KeyboardInterrupt

    settings = {"epochs": 4, "shuffle": False, "early_stopping": False}
    model = small(**settings).fit(X, y)
    expected = model.predict(X)
    backup = keras.callbacks.BackupAndRestore(tmp_path / "backup")
    model.set_params(callbacks=[backup, keras.callbacks.LambdaCallback(on_epoch_begin=interrupt)])
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    np.testing.assert_array_equal(model.predict(X), expected)

    model.set_params(callbacks=[backup]).fit(X, y)
    assert len(model.history_["loss"]) == 2
    np.testing.assert_array_equal(model.predict(X), expected)
    assert not (tmp_path / "backup").exists()


def test_a_mixed_precision_policy_changes_nothing(keras):
    expected = small().fit(X, y).predict(X)
    keras.mixed_precision.set_global_policy("mixed_float16")
    try:
        model = small().fit(X, y)
    finally:
        keras.mixed_precision.set_global_policy("float32")
    np.testing.assert_array_equal(model.predict(X), expected)
    np.testing.assert_allclose(model.model_(X.to_numpy())[:, 0], expected, rtol=1e-6)


def test_callbacks_see_every_event_and_change_no_result(keras):
    events = []

    class Recorder(keras.callbacks.Callback):
        n_batches = 0

        def on_train_batch_end(self, batch, logs=None):
            self.n_batches += 1

        def on_epoch_end(self, epoch, logs=None):
            error = self.model(X[90:].to_numpy())[:, 0] - y[90:]
            events.append((logs["val_mse"], np.mean(error**2)))

    model = small(callbacks=[Recorder()]).fit(X, y)
    assert model.callbacks_[0].n_batches == 9
    np.testing.assert_allclose(events, np.transpose([model.history_["val_mse"]] * 2), rtol=1e-5)
    np.testing.assert_array_equal(model.predict(X), small().fit(X, y).predict(X))


def test_callbacks_steer_training(keras):
    freeze = keras.callbacks.LearningRateScheduler(lambda epoch: 0.0 if epoch else 0.003)
    stop = keras.callbacks.EarlyStopping(patience=2)
    model = small(epochs=50, callbacks=[freeze, stop]).fit(X, y)
    assert model.history_["learning_rate"] == pytest.approx([0.003, 0, 0])
    np.testing.assert_array_equal(model.predict(X), small(epochs=1).fit(X, y).predict(X))


def test_a_callback_can_stop_within_an_epoch(keras):
    class Stop(keras.callbacks.Callback):
        def on_batch_end(self, batch, logs=None):
            self.model.stop_training = True

    model = small(callbacks=[Stop()]).fit(X, y)
    assert model.model_.optimizer.iterations.numpy() == len(model.history_["loss"]) == 1


def test_used_callbacks_leave_the_estimator_reusable(keras, tmp_path):
    callbacks = [
        keras.callbacks.TensorBoard(tmp_path),
        keras.callbacks.CSVLogger(tmp_path / "log.csv"),
        keras.callbacks.ModelCheckpoint(tmp_path / "best.keras", save_best_only=True),
    ]
    model = small(callbacks=callbacks).fit(X, y)
    best = keras.saving.load_model(tmp_path / "best.keras")
    np.testing.assert_allclose(best(X.to_numpy())[:, 0], model.predict(X), rtol=1e-7)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))
    assert clone(model).fit(X, y).history_ == model.history_


def test_the_progress_bar(capsys):
    small().fit(X, y)
    assert "epoch" not in capsys.readouterr().err
    small(verbose=1).fit(X, y)
    shown = capsys.readouterr().err
    assert "3/3" in shown
    assert "val_loss" in shown
