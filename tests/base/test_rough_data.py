"""Every estimator on degenerate data: the right answer, or a ValueError that names the cause."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import TransformerMixin, clone

from skts import CalendarFeaturizer
from tests.zoo import FORECASTERS, exported

TRANSFORMERS = {kind.__name__: kind() for kind in exported(TransformerMixin)}
ESTIMATORS = FORECASTERS | TRANSFORMERS
N = 60
DAYS = pd.date_range("2020-01-01", periods=N)
Y = pd.Series((50 + np.random.default_rng(0).normal(0, 3, N).cumsum()).round(), DAYS, name="y")


@pytest.fixture(params=ESTIMATORS)
def estimator(request):
    return clone(ESTIMATORS[request.param])


@pytest.fixture(params=FORECASTERS)
def model(request):
    return clone(FORECASTERS[request.param])


def run(estimator, y, X=None):
    X = y.to_frame() if X is None else X
    if isinstance(estimator, TransformerMixin):
        return np.asarray(estimator.fit_transform(X), float)
    return estimator.fit(X, y).forecast(3).to_numpy()


@pytest.mark.parametrize(
    ("y", "cause"),
    [
        (Y[:0], "no rows"),
        (Y.mask(Y.index == DAYS[7], np.inf), "infinity in row 7"),
        (Y + 1j, "Complex"),
        (Y * np.nan, "NaN"),
    ],
    ids=["empty", "infinite", "complex", "all NaN"],
)
def test_no_usable_series(estimator, y, cause):
    if isinstance(estimator, CalendarFeaturizer) and cause == "NaN":
        assert np.isnan(run(estimator, y)[:, 0]).all()  # It only passes the column on.
        return
    with pytest.raises(ValueError, match=cause):
        run(estimator, y)


def test_one_row(model):
    try:
        assert_allclose(run(model, Y[:1]), Y.iloc[0])
    except ValueError as error:
        assert "at least" in str(error)


@pytest.mark.parametrize("level", [0, -7.5, 1e150])
def test_constant(model, level):
    assert_allclose(run(model, Y * 0 + level), level, atol=1e-9)


@pytest.mark.parametrize("factor", [1e-150, 1e150])
def test_huge_and_tiny(model, factor):
    assert_allclose(run(model, Y * factor), run(clone(model), Y) * factor, rtol=1e-3)


@pytest.mark.parametrize("dtype", ["uint8", "float32", "Int64", "double[pyarrow]", "category"])
def test_dtypes(estimator, dtype):
    typed = Y.astype(dtype)
    if dtype == "category" and isinstance(estimator, TransformerMixin):
        return
    assert_allclose(run(estimator, typed), run(clone(estimator), Y))


@pytest.mark.parametrize("dtype", [bool, "boolean", "bool[pyarrow]"])
def test_booleans(estimator, dtype):
    flags = Y.diff() > 0
    assert_allclose(run(estimator, flags.astype(dtype)), run(clone(estimator), flags * 1.0))


@pytest.mark.parametrize("dtype", ["Float64", "double[pyarrow]", object])
def test_nullable_missing_values(estimator, dtype):
    holed = Y.mask(Y.index == DAYS[30])
    typed = holed.astype("Float64").astype(dtype)
    if not isinstance(estimator, CalendarFeaturizer):
        assert_allclose(run(estimator, typed), run(clone(estimator), holed))


def test_read_only_strided_and_masked_arrays(model):
    values = np.repeat(Y.to_numpy(), 2)[::2]
    values.flags.writeable = False
    assert_allclose(model.fit(DAYS, values).forecast(3), run(clone(model), Y))
    masked = np.ma.masked_array(values, DAYS[30] == DAYS)
    assert_allclose(model.fit(DAYS, masked).forecast(3), run(clone(model), Y.mask(masked.mask)))


@pytest.mark.parametrize("dtype", ["timestamp[us][pyarrow]", "date32[pyarrow]", "string", "M8[s]"])
def test_time_column_dtypes(estimator, dtype):
    X = pd.DataFrame({"y": Y.to_numpy(), "day": pd.Series(DAYS).astype(dtype)})
    if isinstance(estimator, TransformerMixin):
        result = estimator.fit_transform(X[::-1])[::-1].drop(columns="day", errors="ignore")
        expected = clone(estimator).fit_transform(Y.to_frame())
        assert_allclose(result, expected[result.columns])
    else:
        assert_allclose(run(estimator, X["y"], X), run(clone(estimator), Y))


@pytest.mark.parametrize("name", [0, 2.5, ("a", "b"), None])
def test_column_names_that_are_not_text(estimator, name):
    y = Y.rename(name)
    assert_allclose(run(estimator, y), run(clone(estimator), Y))


def test_duplicate_column_names(estimator):
    with pytest.raises(ValueError, match="two columns named 'y'"):
        run(estimator, Y, pd.concat([Y, Y**2], axis=1))


def test_swapped_arguments_name_the_fix(model):
    with pytest.raises(ValueError, match="series goes second"):
        model.fit(Y, None)
    with pytest.raises(ValueError, match="times"):
        model.fit(Y, DAYS)


@pytest.mark.filterwarnings("ignore:.nonsense. is deprecated")  # pandas 2.2 says so, then refuses.
def test_every_parameter_refuses_nonsense(estimator):
    for name in estimator.get_params(deep=False):
        with pytest.raises(ValueError, match=name):
            run(clone(estimator).set_params(**{name: "nonsense"}), Y)
