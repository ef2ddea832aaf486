"""Windows, the linear path and the choice of scaling, none of which needs TensorFlow."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LinearRegression, QuantileRegressor
from sklearn.pipeline import make_pipeline

from skts import ArcsinScaler, Differencer, LagFeaturizer
from skts.datasets import load_co2, load_sunspots
from skts.neural.columns import ColumnRoles
from skts.neural.ridge import ridge
from skts.neural.rows import TrainingRows
from skts.neural.selection import fit_scaling
from skts.neural.window import Window
from tests.neural.tables import lag_table, panel_table

TABLE, TARGETS = (np.asarray(part) for part in panel_table())
LAGS = ColumnRoles.of_array(TABLE.shape[1])


def automatic(X, y):
    X = np.asarray(X)
    return fit_scaling(
        TrainingRows.of(X, y, None), ColumnRoles.of_array(X.shape[1]), "auto", True, True
    )


def test_windows_are_chosen_for_a_panel_but_not_for_a_steady_series_or_a_plain_table():
    assert automatic(TABLE, TARGETS).window.season == 4
    assert automatic(*lag_table(load_sunspots(), 12)).window is None
    assert automatic(*lag_table(load_co2(), 12)).window is None
    assert automatic(*load_diabetes(return_X_y=True, scaled=False)).window is None
    noise = np.random.default_rng(0).normal(size=(500, 4))
    assert automatic(noise, noise[:, 0] * noise[:, 1]).window is None
    assert automatic(TABLE / TABLE.std(axis=0), TARGETS).window is None


@given(st.floats(-100, 100))
def test_a_window_is_measured_in_its_own_units(exponent):
    window, unit = Window.fit(TABLE, TARGETS, LAGS), 10.0**exponent
    first, scaled = window.measure(TABLE[:20]), window.measure(TABLE[:20] * unit)
    assert_allclose(scaled.features, first.features, atol=1e-9)
    assert_allclose(np.divide(scaled[1:], unit), first[1:])


def test_flat_windows_have_a_size():
    rows = np.array([[0.0] * 8, [5.0] * 8, [1.0, 2.0, 3.0, 4.0] * 2])
    features, level, spread, change = Window.fit(TABLE, TARGETS, LAGS).measure(rows)
    assert np.isfinite(features).all()
    assert level.ravel().tolist() == [0, 5, 2.5]
    assert (change >= spread).all()
    assert (spread > 0).all()


def test_the_window_is_the_channel_in_the_units_of_y_with_its_rolling_statistics():
    names = [f"{name}_lag_{lag}" for name in ("change", "y") for lag in (3, 2, 1)]
    columns = ColumnRoles.of_names([*names, "y_mean_8", "y_std_8", "change_max_2"])
    statistics = [TABLE.mean(axis=1), TABLE.std(axis=1), TABLE[:, 0]]
    table = np.column_stack([np.diff(TABLE)[:, -3:], TABLE[:, -3:], *statistics])
    window = Window.fit(table, TARGETS, columns)
    assert window.shifted.tolist() == [0, 0, 0, 1, 1, 1, 1, 0, 0]
    assert window.scaled.tolist() == [0, 0, 0, 1, 1, 1, 1, 1, 0]


def test_each_statistic_loses_as_much_of_the_level_as_it_holds():
    stats = ["median", "sum", "ewm_mean", "ewm_std"]
    names = ["y_lag_3", "y_lag_2", "y_lag_1", *(f"y_{stat}_4" for stat in stats)]
    window = Window.fit(TABLE[:, -7:], TARGETS, ColumnRoles.of_names(names))
    assert window.shifted.tolist() == [1, 1, 1, 1, 4, 1, 0]
    assert window.scaled.all()


def test_a_window_needs_lags_that_vary():
    rows = TrainingRows.of(np.ones((9, 3)), np.ones(9), None)
    with pytest.raises(ValueError, match="at least 3 lags"):
        fit_scaling(rows, ColumnRoles.of_array(3), "window", True, True)


def test_weighted_ridge_is_weighted_least_squares_on_plenty_of_data():
    rng = np.random.default_rng(0)
    X, weight = rng.normal(size=(2000, 3)), rng.exponential(size=2000)
    y = X @ [1, 2, 3] + X[:, 0] ** 2
    reference = LinearRegression().fit(X, y, weight)
    assert_allclose(
        np.hstack(ridge(X, y, weight)), [*reference.coef_, reference.intercept_], atol=0.01
    )


def test_robust_ridge_is_near_least_absolute_error():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 2))
    y = X @ [1, -1] + rng.normal(0, 0.1, 300) + 10 * (rng.random(300) < 0.05)
    reference = QuantileRegressor(alpha=0).fit(X, y)
    found = np.hstack(ridge(X, y, np.ones(300), robust=True))
    assert_allclose(found, [*reference.coef_, reference.intercept_], atol=0.03)


def test_transformed_lags_beside_the_raw_ones_do_no_harm_beyond_their_range():
    y = load_sunspots()
    train, test = y.iloc[:247], y.iloc[247:]
    steps = make_pipeline(Differencer(), ArcsinScaler(), LagFeaturizer(12))
    scaling = automatic(steps.fit_transform(train.to_frame(), train), train.to_numpy())
    predictions = scaling.apply(steps.transform(test.to_frame()).to_numpy())[1][:, 0]
    assert np.abs(predictions - test).mean() < y.diff().iloc[247:].abs().mean()


def test_ridge_does_not_fit_noise_with_more_columns_than_rows():
    rng = np.random.default_rng(0)
    assert np.abs(ridge(rng.normal(size=(20, 50)), rng.normal(size=20), np.ones(20))[0]).max() < 0.2


@given(st.integers(0, 1000), st.integers(1, 30), st.floats(0, 0.99))
def test_samples_and_splits_keep_a_target_of_every_output(seed, most, share):
    y = np.where(np.random.default_rng(seed).random((30, 3)) < 0.1, 1.0, np.nan)
    y[[3, 17, 29], [0, 1, 2]] = 1
    rows = TrainingRows.of(np.arange(30.0)[:, None], y, None)
    sample, (earlier, later) = rows.sample(most), rows.split(share)
    assert sample.weight.any(axis=0).all()
    assert earlier.weight.any(axis=0).all()
    assert (np.diff(sample.X[:, 0]) > 0).all()
    assert [*earlier.X[:, 0], *later.X[:, 0]] == list(range(30))


@pytest.mark.parametrize(
    ("y", "weight", "message"),
    [
        ([np.nan, np.nan], None, "NaN only"),
        ([[1, np.nan], [2, np.nan]], None, "Column 1 of y"),
        ([1, np.nan], [0, 1], "zero for every"),
        ([1, 2], [1, -1], "Negative"),
        ([1, 2], [1, np.nan], "NaN"),
        ([1, 2], [1, 1, 1], "shape"),
        ([1, 2, 3], None, "inconsistent"),
    ],
)
def test_bad_targets_and_weights_are_named(y, weight, message):
    with pytest.raises(ValueError, match=message):
        TrainingRows.of(np.ones((2, 1)), np.array(y, float), weight)
