"""Covariates that start late, run out, never change, or give the answer away."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.linear_model import LinearRegression

from skts import ARIMARegressor, LagFeaturizer, PerSeriesForecaster
from tests.zoo import lag_model

RNG, DAYS = np.random.default_rng(0), pd.date_range("2024-01-01", periods=208)
X = pd.DataFrame({"offer": RNG.integers(0, 2, 208) * 1.0}, DAYS)
Y = (100 + 30 * X["offer"] + RNG.normal(size=208)).rename("y")
LAGS = lag_model(LagFeaturizer(2), LinearRegression())


@pytest.fixture(params=[ARIMARegressor((1, 0, 0)), LAGS], ids=["arima", "lags"])
def model(request):
    return clone(request.param)


def test_a_covariate_that_starts_late_is_as_if_fitted_on_its_rows(model):
    expected = clone(model).fit(X[100:200], Y[100:200]).forecast(8, X[200:])
    late = X[:200].copy()
    late.iloc[:100] = np.nan
    assert_allclose(model.fit(late, Y[:200]).forecast(8, X[200:]), expected)


@pytest.mark.parametrize(
    ("future", "first_missing"),
    [(X[200:201], 201), (X[200:].shift(3, freq="D"), 200), (X[200:].drop(DAYS[204]), 204)],
)
def test_future_rows_that_are_lacking_are_named(model, future, first_missing):
    with pytest.raises(ValueError, match=rf"\['offer'\] at {DAYS[first_missing].date()}"):
        model.fit(X[:200], Y[:200]).forecast(8, future)


def test_future_rows_of_other_dates_or_too_few_in_an_array(model):
    with pytest.raises(ValueError, match=f"begin at {DAYS[200].date()}"):
        model.fit(X[:200], Y[:200]).forecast(8, X[:8])
    with pytest.raises(ValueError, match="no value of .* at 203"):
        model.fit(X[:200].to_numpy(), Y[:200].to_numpy()).forecast(8, X[200:203].to_numpy())


def test_an_exact_driver_is_an_error_that_names_both_fixes(model):
    crews = pd.DataFrame({"crews": RNG.integers(1, 4, 208)}, DAYS)
    with pytest.raises(ValueError, match=r"'crews'.*drop it.*plain regressor"):
        model.fit(crews, (800.0 * crews["crews"]).rename("cost"))


def shops():
    parts = [X.assign(id=n, area=n**2, y=Y + 9 * n**2) for n in range(3)]
    frame = pd.concat([parts[0], parts[1], parts[2][:150]])
    return frame[frame.index < DAYS[200]], frame[frame.index >= DAYS[200]]


def test_static_columns_are_remembered():
    (old, new), model = shops(), clone(LAGS).set_params(series_id="id")
    expected = model.fit(old, old.y).forecast(8, new)
    assert_allclose(model.forecast(8, new[["offer", "id"]]), expected)
    expected = clone(model).fit(old, old.y).update(new[:4], new.y[:4]).predict(new[4:])
    short = new[["offer", "id"]]
    assert_allclose(model.update(short[:4], new.y[:4]).predict(short[4:]), expected)


def test_history_keeps_the_static_columns_of_known_ids_and_needs_those_of_others():
    old, model = shops()[0].drop(columns="offer"), clone(LAGS).set_params(series_id="id")
    history = old.set_index("id", append=True).y
    assert_allclose(model.fit(old, old.y).forecast(2, history=history), model.forecast(2))
    with pytest.raises(ValueError, match=r"\['area'\]. Pass X"):
        model.forecast(2, history=history.rename(index={2: 7}))


def test_a_discontinued_series_needs_no_future_rows(model):
    (old, new), each = shops(), PerSeriesForecaster(model, "id")
    old, new = old.drop(columns="area"), new.drop(columns="area")
    assert_allclose(each.fit(old, old.y).forecast(8, new), new.y, atol=4)
    with pytest.raises(ValueError, match="'offer'.* in series 1"):
        each.forecast(8, new[new.id == 0])
