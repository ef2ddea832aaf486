"""What needs no TensorFlow: reading a table, checking parameters, and the missing extra."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skts.neural.columns import ABSENT, ColumnRoles
from skts.neural.rows import TrainingRows
from skts.neural.scaling import Scaling
from tests.neural.tables import X, small, y


def steps(*names):
    return ColumnRoles.of_names(names).steps()


def test_an_array_is_one_channel():
    assert ColumnRoles.of_array(3).steps() == ((0,), (1,), (2,))
    assert ColumnRoles.of_array(3, 2).steps() == ((0, 1), (2, 3), (4, 5))


def test_other_columns_are_not_time_steps():
    names = ["y_lag_2", "y_lag_1", "y_mean_3", "price", "y_lag_x"]
    assert steps(*names) == ((0, 2, 3, 4), (1, 2, 3, 4))
    assert steps("price", "rain") == ((0, 1),)


def test_channels_line_up_by_lag():
    names = ["a_lag_12", "a_lag_1", "b_lag_1_lag_2", "b_lag_1_lag_1"]
    assert steps(*names) == ((0, ABSENT), (ABSENT, 2), (1, 3))


def test_a_time_step_may_hold_several_lags():
    columns = ColumnRoles.of_names(["y_lag_3", "y_lag_2", "y_lag_1", "price"])
    assert columns.steps(2) == ((ABSENT, 0, 3), (1, 2, 3))
    assert columns.steps(100) == ((0, 1, 2, 3),)


def test_only_a_covariate_of_every_forecast_step_is_read_by_step():
    names = ["y_lag_1", "a_step_2", "b_step_1", "a_step_1"]
    columns = ColumnRoles.of_names(names, n_outputs=2)
    assert (columns.step_covariates, columns.others) == (((3,), (1,)), (2,))
    assert ColumnRoles.of_names(names, n_outputs=3).step_covariates == ()


def test_a_repeated_lag_is_refused():
    with pytest.raises(ValueError, match="lag 1 of 'y' twice"):
        steps("y_lag_1", "y_lag_01")


@given(st.lists(st.integers(1, 200), min_size=1, unique=True))
def test_steps_run_from_oldest_to_newest(lags):
    found = steps(*(f"y_lag_{lag}" for lag in lags))
    assert [lags[column] for (column,) in found] == sorted(lags, reverse=True)


def test_the_linear_path_is_least_squares_on_plenty_of_data():
    rng = np.random.default_rng(0)
    table = rng.normal(5, [1, 100, 0.01], size=(500, 3))
    target = table @ [[1, 0], [0.01, 0.02], [0, 50]] + rng.normal(0, 0.01, size=(500, 2))
    design = np.column_stack([table, np.ones(500)])
    expected = design @ np.linalg.lstsq(design, target, rcond=None)[0]
    scaling = Scaling.fit(TrainingRows.of(table, target, None), ColumnRoles.of_array(3))
    np.testing.assert_allclose(scaling.apply(table)[1], expected, atol=1e-3)
    np.testing.assert_allclose(scaling.gain, 0.01, rtol=0.1)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("units", 0),
        ("units", ()),
        ("units", (4, 2.5)),
        ("units", 100_000),
        ("units", (2,) * 1000),
        ("bidirectional", "yes"),
        ("activation", np.tanh),
        ("dropout", 1.0),
        ("learning_rate", 0),
        ("learning_rate", np.nan),
        ("clipnorm", -1),
        ("loss", "hinge"),
        ("epochs", 10**12),
        ("batch_size", 0),
        ("patience", 0),
        ("validation_fraction", 1),
        ("log_dir", 3),
        ("random_state", "seed"),
        ("verbose", -1),
        ("scaling", "minmax"),
        ("lags_per_step", 0),
        ("max_samples", 0),
        ("quantiles", ()),
        ("quantiles", (0.5, 1)),
        ("quantiles", "median"),
    ],
)
def test_a_bad_parameter_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        small(**{name: value}).fit(X, y)


def test_only_one_kind_of_clipping():
    with pytest.raises(ValueError, match="not both"):
        small(clipnorm=1, clipvalue=1).fit(X, y)


def test_tensorflow_is_loaded_late_and_its_absence_names_the_extra():
    script = """
import sys
from skts import KerasGRURegressor
model = KerasGRURegressor()
assert not {"tensorflow", "keras", "scikeras"} & set(sys.modules)
sys.modules["tensorflow"] = None
model.fit([[1], [2], [3]], [2, 3, 4])
"""
    errors = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    assert errors.splitlines()[-1].startswith("ImportError")
    assert 'pip install ".[keras]"' in errors
