import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline

from skts import KerasLSTMRegressor, KerasSimpleRNNRegressor, LagFeaturizer, PipelineForecaster
from skts.datasets import load_co2, load_sunspots
from tests.neural.tables import X, lag_table, needs_tensorflow, small, y

pytestmark = needs_tensorflow


def test_a_trend_is_followed_only_with_the_linear_path():
    table, target = lag_table(np.arange(100))
    later, expected = lag_table(np.arange(500, 510))
    np.testing.assert_allclose(small().fit(table, target).predict(later), expected, rtol=1e-5)
    assert small(linear_path=False).fit(table, target).predict(later).max() < 200


def test_the_network_learns_what_is_not_linear():
    henon = [0.3, 0.2]
    for _ in range(300):
        henon.append(1 - 1.4 * henon[-1] ** 2 + 0.3 * henon[-2])
    table, target = lag_table(henon)
    model = small(epochs=100, learning_rate=0.03).fit(table[:250], target[:250])
    assert model.score(table[250:], target[250:]) > 0.95


@pytest.mark.parametrize("unit", [1e-200, 1e-6, 1e9, 1e200])
def test_units_do_not_matter(unit):
    scaled = small().fit(X * unit, y * unit).predict(X * unit)
    np.testing.assert_allclose(scaled / unit, small().fit(X, y).predict(X), rtol=1e-6)


@pytest.mark.parametrize("linear_path", [True, False])
@pytest.mark.parametrize(("value", "n"), [(1, 20), (0, 20), (0.1, 4)])
def test_a_constant_series(value, n, linear_path):
    table, target = lag_table(np.full(n, value))
    predicted = small(linear_path=linear_path).fit(table, target).predict(table)
    np.testing.assert_allclose(predicted, value, atol=1e-10)


def test_channels_covariates_and_outputs_agree_with_the_keras_model():
    table = X.assign(rain_lag_2=np.cos(y), price=np.arange(100) % 2).iloc[:, ::-1]
    target = np.column_stack([y, 1000 * table["price"] * table["y_lag_1"]])
    model = small(KerasSimpleRNNRegressor).fit(table, target)
    assert model.model_.get_layer("simplernn_0").input.shape == (None, 3, 3)
    np.testing.assert_allclose(model.predict(table), model.model_(table.to_numpy()), atol=1e-3)


def test_the_settings_matter_even_where_a_line_would_do():
    changes = {}, {"random_state": 1}, {"learning_rate": 0.03}, {"kernel_initializer": "he_normal"}
    models = [small(validation_fraction=None, epochs=None, **change) for change in changes]
    assert len({model.fit(X, y).predict(X)[0] for model in models}) == len(changes)


def test_a_search_prefers_a_network_that_learns():
    series = load_sunspots()[:-60]
    pipe = make_pipeline(LagFeaturizer(12), KerasLSTMRegressor(random_state=0))
    grid = {"keraslstmregressor__learning_rate": [1e-7, 0.003]}
    search = GridSearchCV(pipe, grid, cv=TimeSeriesSplit(2), scoring="neg_mean_absolute_error")
    assert search.fit(series.to_frame(), series).best_index_ == 1


def test_early_stopping_restores_the_best_weights_for_the_last_rows():
    model = small(epochs=500, patience=3, learning_rate=0.05).fit(X, y)
    best = np.argmin(model.history_["val_loss"])
    assert len(model.history_["loss"]) == best + 4 < 500
    errors = model.predict(X[90:]) - y[90:]
    assert model.history_["val_mse"][best] == pytest.approx(np.mean(errors**2))
    assert model.history_["val_rmse"][best] == pytest.approx(np.mean(errors**2) ** 0.5)
    assert model.history_["val_mape"][best] == pytest.approx(100 * np.mean(abs(errors) / y[90:]))
    np.testing.assert_allclose(model.model_(X.to_numpy())[:, 0], model.predict(X), rtol=1e-6)


def test_validation_rows_are_not_trained_on():
    watched = small(early_stopping=False, validation_fraction=0.2).fit(X, y)
    alone = small(early_stopping=False).fit(X[:80], y[:80])
    np.testing.assert_array_equal(watched.predict(X), alone.predict(X))
    assert len(watched.history_["val_loss"]) == 3
    assert "val_loss" not in alone.history_


@pytest.mark.parametrize("stateful", [False, True])
def test_dated_rows_are_put_in_order(stateful):
    dated = X.set_axis(pd.date_range("2020", periods=len(X)))
    backwards = small(stateful=stateful).fit(dated[::-1], y[::-1]).predict(dated[::-1])
    forwards = small(stateful=stateful).fit(dated, y).predict(dated)
    np.testing.assert_allclose(backwards[::-1], forwards, rtol=1e-12)


def test_a_percentage_loss_is_taken_on_y_itself():
    history = small(loss="mape").fit(X / 1e12, y / 1e12).history_
    np.testing.assert_allclose(history["loss"], history["mape"], rtol=1e-4)
    np.testing.assert_allclose(history["val_loss"], history["val_mape"], rtol=1e-4)


@pytest.mark.parametrize(("rate", "epochs", "rows"), [(1e30, 3, 100), (1e6, 3, 100), (1e30, 1, 9)])
def test_divergence_is_an_error_and_keeps_the_earlier_fit(rate, epochs, rows):
    model = small().fit(X, y).set_params(learning_rate=rate, epochs=epochs)
    before = model.predict(X)
    with pytest.raises(ValueError, match=r"diverged.*learning_rate"):
        model.fit(X[:rows], y[:rows])
    np.testing.assert_array_equal(model.predict(X), before)


def test_bad_input_to_a_refit_keeps_the_model():
    model = small().fit(X, y)
    before = model.predict(X)
    with pytest.raises(ValueError, match="NaN"):
        model.fit(X.add_prefix("other_") * np.nan, y)
    with pytest.raises(ValueError, match="units"):
        model.set_params(units=0).fit(X.iloc[:, :1], y)
    with pytest.raises(ValueError, match="optimizer"):
        model.set_params(units=4, optimizer="adamm").fit(X.iloc[:, :1], y)
    np.testing.assert_array_equal(model.predict(X), before)


def test_bad_rows_are_refused_on_the_quick_path_too():
    model = small().fit(X * 1e-200, y)
    for table, message in [
        (X.assign(y_lag_1=np.nan), "NaN"),
        (X[:0], "0 sample"),
        (X.iloc[:, ::-1], "same order"),
        (X * 1e200, "not finite"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.predict(table)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("activation", "nope"),
        ("activation", "glu"),
        ("kernel_initializer", "nope"),
        ("bias_initializer", "nope"),
        ("bias_initializer", "orthogonal"),
        ("optimizer", "nope"),
        ("callbacks", [print]),
    ],
)
def test_what_keras_cannot_use_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        small(**{name: value}).fit(X, y)


def test_only_a_new_architecture_is_compiled():
    from skts.neural.backend.compiled import predictor, trainer

    small().fit(X, y)
    before = predictor.cache_info().misses, trainer.cache_info().misses
    model = small(learning_rate=0.1, kernel_initializer="he_normal", linear_path=False)
    many = pd.concat([X] * 6)
    together = model.fit(X[:41], y[:41]).predict(many)
    for n in 1, 7, 257:
        np.testing.assert_allclose(model.predict(many[-n:]), together[-n:], rtol=1e-14)
    assert (predictor.cache_info().misses, trainer.cache_info().misses) == before


def test_dropout_acts_in_training_only_and_follows_the_seed():
    def fitted(**params):
        return small(KerasSimpleRNNRegressor, linear_path=False, **params).fit(X, y)

    model = fitted(dropout=0.5)
    np.testing.assert_array_equal(model.predict(X), fitted(dropout=0.5).predict(X))
    np.testing.assert_allclose(model.predict(X), model.model_(X.to_numpy())[:, 0], rtol=1e-6)
    assert model.history_["loss"] != fitted().history_["loss"]
    assert model.history_["loss"] != fitted(dropout=0.5, random_state=1).history_["loss"]


def test_random_states_differ():
    seeds = None, None, *(np.random.RandomState(seed) for seed in (1, 2)), np.random.default_rng(1)
    assert len({small(random_state=seed).fit(X, y).predict(X)[0] for seed in seeds}) == 5


def test_global_random_streams_are_left_alone():
    import tensorflow as tf

    def draws(action):
        tf.random.set_seed(1)
        before = random.getstate(), pickle.dumps(np.random.get_state())  # noqa: NPY002
        first = float(tf.random.uniform(()))
        action()
        assert before == (random.getstate(), pickle.dumps(np.random.get_state()))  # noqa: NPY002
        return first, float(tf.random.uniform(()))

    model = small(KerasSimpleRNNRegressor, random_state=None, dropout=0.5, linear_path=False)
    assert draws(lambda: model.fit(X, y).predict(X)) == draws(lambda: None)
    tf.random.set_seed(None)


def test_fits_in_threads_do_not_mix():
    def predictions(seed):
        return small(random_state=seed, epochs=20).fit(X, y).predict(X)

    with ThreadPoolExecutor(4) as pool:
        threaded = list(pool.map(predictions, range(4)))
    np.testing.assert_array_equal(threaded, list(map(predictions, range(4))))


def test_searches_in_other_processes_equal_one_in_this(tmp_path):
    def scores(n_jobs):
        model = small(KerasSimpleRNNRegressor, log_dir=tmp_path)
        grid = {"learning_rate": [0.001, 0.01]}
        search = GridSearchCV(model, grid, cv=TimeSeriesSplit(2), n_jobs=n_jobs, refit=False)
        return search.fit(X, y).cv_results_["mean_test_score"].tolist()

    assert scores(1) == scores(2) == scores(2)
    assert len(list(tmp_path.iterdir())) == 12


@pytest.mark.parametrize("name", ["airline", "co2", "sunspots"])
def test_the_defaults_beat_the_last_value(name, shared_data):
    if name == "airline":
        path = shared_data("airline-passengers.csv")
        series = pd.read_csv(path, index_col=0, parse_dates=True).iloc[:, 0]
    else:
        series = {"co2": load_co2, "sunspots": load_sunspots}[name]()
    train, test = series.iloc[:-24], series.iloc[-24:]
    pipe = make_pipeline(LagFeaturizer(12), KerasLSTMRegressor(random_state=0))
    ahead = PipelineForecaster(pipe).fit(None, train).forecast(12)
    assert (ahead - test).abs().mean() < (test.iloc[:12] - train.iloc[-1]).abs().mean()
    one_step = pipe.fit(train.to_frame(), train).predict(test.to_frame())
    assert (one_step - test).abs().mean() < series.diff().iloc[-24:].abs().mean()
