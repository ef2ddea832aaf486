"""A panel of one series behaves as that series alone."""

import warnings

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.linear_model import Ridge

from skts import (
    ARIMARegressor,
    ConformalForecaster,
    Differencer,
    EnsembleForecaster,
    LagFeaturizer,
    NaiveForecaster,
    PerSeriesForecaster,
    backtest,
)
from tests.zoo import lag_model

LAGS, ARIMA = lag_model(Differencer(), LagFeaturizer(2), Ridge()), ARIMARegressor((1, 0, 0))
KEYED_LAGS = clone(LAGS).set_params(series_id="id")
BLEND = EnsembleForecaster([("naive", NaiveForecaster("seasonal")), ("arima", ARIMA)], "backtest")
PAIRS = [
    (LAGS, KEYED_LAGS),
    (ARIMA, PerSeriesForecaster(ARIMA, "id")),
    (NaiveForecaster("seasonal"), PerSeriesForecaster(NaiveForecaster("seasonal"), "id")),
    (ConformalForecaster(LAGS, n_fits=2), ConformalForecaster(KEYED_LAGS, n_fits=2)),
    (BLEND, clone(BLEND).set_params(series_id="id")),
]
CLOCKS = [pd.date_range("2020-01-01", periods=80), pd.Index(1900 + 5 * np.arange(80))]


def outcome(call):
    """The numbers or the error's class, and how many warnings came."""
    with warnings.catch_warnings(record=True, action="always") as raised:
        try:
            result = call()
        except ValueError:
            return "refused", 0
    return result, len(raised)


def story(model, frame, n_train, updates):
    """Everything that the model says on the way through the rows of ``frame``."""
    train, future = frame.iloc[:n_train].query("given"), frame.iloc[70:]
    columns, keyed = frame.columns.drop(["y", "given"]), "id" in frame
    yield lambda: model.fit(train[columns], train.y).predict(train[columns])
    for start, size in updates:
        new = frame.iloc[start : start + size]
        yield lambda new=new: model.update(new[columns], new.y + 1).locate(future[columns])
        yield lambda: model.predict(future[columns])
    yield lambda: model.forecast(3, frame[columns])
    yield lambda: model.forecast(3)
    other = train.set_index("id", append=True).y if keyed else train.y
    yield lambda: model.forecast(2, frame[columns], history=other)
    yield lambda: np.squeeze(model.forecast_origins([-2, 0, 3], 2, future[columns], future.y))
    levels = [0.3, 0.8] if hasattr(model, "forecast_quantiles") else None
    if levels:
        yield lambda: model.forecast_quantiles(2, frame[columns], levels)
    plan = {"horizon": 2, "initial": 66, "refit": 7, "quantiles": levels}
    yield lambda: backtest(model, frame[columns], frame.y, **plan).loc[:, "step":]


@settings(max_examples=20)
@given(
    pair=st.sampled_from(PAIRS),
    clock=st.sampled_from(CLOCKS),
    holes=st.sets(st.integers(0, 69), max_size=8),
    dropped=st.sets(st.integers(1, 59), max_size=4),
    covariate_holes=st.none() | st.sets(st.integers(0, 69), max_size=3),
    updates=st.lists(st.tuples(st.integers(50, 65), st.integers(1, 5)), max_size=2),
)
def test_a_panel_of_one_is_its_series(pair, clock, holes, dropped, covariate_holes, updates):
    rng, rows = np.random.default_rng(0), pd.Series(np.arange(80), clock)
    frame = pd.DataFrame({"y": 20 + rng.normal(size=80), "given": ~rows.isin(dropped)})
    frame["y"] = frame["y"].mask(rows.isin(holes))
    if covariate_holes is not None:
        frame["x"] = pd.Series(rng.normal(size=80), clock).mask(rows.isin(covariate_holes))
    alone = story(clone(pair[0]), frame, 60, updates)
    among = story(clone(pair[1]), frame.assign(id="a"), 60, updates)
    for number, calls in enumerate(zip(alone, among, strict=True)):
        (expected, n_warnings), (found, n_found) = map(outcome, calls)
        assert (isinstance(found, str), n_found) == (isinstance(expected, str), n_warnings)
        if isinstance(expected, str):
            assert number, "The fit must succeed, or nothing is compared."
        else:
            assert_allclose(found, expected, rtol=1e-6)
