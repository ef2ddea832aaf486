"""One network for many series and steps: windows, holes, weights, covariates and quantiles."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skts import KerasSimpleRNNRegressor
from skts.neural.settings import Schedule
from tests.neural.tables import X, needs_tensorflow, panel_table, small, y

pytestmark = needs_tensorflow

LAGS, PLAIN_TARGETS = panel_table()
PROMOTION = np.random.default_rng(1).integers(2, size=PLAIN_TARGETS.shape)
PRICE = np.random.default_rng(2).uniform(-1, 1, size=PLAIN_TARGETS.shape)
TABLE = LAGS.assign(
    **{f"price_step_{step + 1}": PRICE[:, step] for step in (1, 0)},
    **{f"promotion_step_{step + 1}": PROMOTION[:, step] for step in (0, 1)},
)
TARGETS = PLAIN_TARGETS * (1 + 0.2 * PRICE * (2 * PROMOTION - 1))  # No linear model can see this.
TRAIN, TEST = slice(1000), slice(1000, None)


def network(**params):
    settings = {"random_state": 0, "learning_rate": 0.02, "quantiles": (0.9, 0.1), **params}
    return KerasSimpleRNNRegressor(8, **settings)


@pytest.fixture(scope="module")
def model():
    return network().fit(TABLE[TRAIN], TARGETS[TRAIN])


def test_series_of_every_size_and_their_covariates_are_learnt(model):
    assert model.scaling_ == "window"
    errors = np.abs(model.predict(TABLE[TEST]) / TARGETS[TEST] - 1)
    assert errors.reshape(-1, 40, 2).mean(axis=(0, 2)).max() < 0.05  # Without covariates, 0.1.


def test_a_series_of_a_new_size_is_forecast_alike(model):
    larger = TABLE[TEST].assign(**(LAGS[TEST] * 1e9))
    assert_allclose(model.predict(larger), 1e9 * model.predict(TABLE[TEST]), rtol=1e-5)


def test_a_step_reads_only_its_own_covariates(model):
    before, after = model.predict(TABLE), model.predict(TABLE.assign(price_step_2=3.0))
    assert_array_equal(before[:, 0], after[:, 0])
    assert (before[:, 1] != after[:, 1]).all()


def test_quantiles_are_in_order_and_cover(model):
    quantiles = model.predict_quantiles(TABLE[TEST])
    assert model.quantiles_.tolist() == [0.1, 0.9]
    assert (np.diff(quantiles) >= 0).all()
    assert_allclose((TARGETS[TEST, :, None] < quantiles).mean(axis=(0, 1)), [0.1, 0.9], atol=0.05)
    assert not hasattr(small(), "predict_quantiles")


def test_the_saved_keras_model_agrees(model, tmp_path):
    import keras

    pickle.loads(pickle.dumps(model)).model_.save(tmp_path / "network.keras")
    far_from_zero = TABLE.assign(**(LAGS + 1e7))
    loaded = keras.saving.load_model(tmp_path / "network.keras")
    for table in TABLE, far_from_zero:
        predictions, quantiles = loaded(table.to_numpy())
        assert_allclose(predictions, model.predict(table), rtol=1e-6)
        assert_allclose(quantiles, model.predict_quantiles(table), rtol=1e-6)


def test_a_missing_target_is_one_without_weight():
    missing = np.random.default_rng(0).random(TARGETS.shape) < 0.3
    holed = network(epochs=2).fit(TABLE, np.where(missing, np.nan, TARGETS))
    weighted = network(epochs=2).fit(TABLE, np.where(missing, 1e12, TARGETS), 5.0 * ~missing)
    assert_array_equal(holed.predict(TABLE), weighted.predict(TABLE))
    assert np.isfinite(list(holed.history_.values())).all()
    assert np.median(np.abs(holed.predict(TABLE) / TARGETS - 1)) < 0.15


@pytest.mark.parametrize("linear_path", [True, False])
def test_weights_decide_between_rows_that_disagree(linear_path):
    table, target = np.repeat(X.to_numpy(), 2, axis=0), np.tile([0.0, 1.0], 100)
    model = small(linear_path=linear_path, epochs=30, learning_rate=0.03)
    for weight, expected in ([9, 1], 0), ([1, 9], 1):
        predictions = model.fit(table, target, np.tile(weight, 100)).predict(table)
        assert predictions.mean() == pytest.approx(expected, abs=0.11)


def test_three_dimensions_are_steps_and_channels():
    samples = np.stack([X, np.cos(X)], axis=2)
    frame = X.join(np.cos(X).add_prefix("cos_")).iloc[:, [0, 3, 1, 4, 2, 5]]
    model = small(KerasSimpleRNNRegressor).fit(samples, y)
    expected = small(KerasSimpleRNNRegressor).fit(frame, y).predict(frame)
    assert_allclose(model.predict(samples), expected, rtol=1e-12)
    assert_allclose(model.model_(samples)[:, 0], expected, rtol=1e-6)
    with pytest.raises(ValueError, match=r"samples of shape \(3, 2\)"):
        model.predict(samples[..., :1])
    with pytest.raises(ValueError, match="samples by steps by channels"):
        model.fit(samples[..., None], y)


def test_a_panel_is_validated_on_its_latest_times_in_any_row_order():
    days = pd.date_range("2024", periods=25)
    panel = X.set_axis(pd.MultiIndex.from_product([days, list("abcd")]).swaplevel())
    expected = small().fit(X, y).predict(X)
    order = np.random.default_rng(0).permutation(len(y))
    assert_array_equal(small().fit(panel.iloc[order], y[order]).predict(X), expected)
    with pytest.raises(ValueError, match="several series"):
        small(stateful=True).fit(panel, y)


def test_the_work_of_a_default_fit_is_bounded():
    for n_rows in 100, 10_000, 100_000:
        schedule = Schedule.of(KerasSimpleRNNRegressor(), n_rows)
        assert schedule.epochs * n_rows <= 2_100_000
    model = small(max_samples=40, early_stopping=False, epochs=1).fit(X, y)
    assert model.model_.optimizer.iterations.numpy() == 2
