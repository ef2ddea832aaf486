"""make_table, the fitted steps, and pipelines with no lags."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.inspection import permutation_importance
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from skts import (
    ArcsinScaler,
    CalendarFeaturizer,
    ConformalForecaster,
    Differencer,
    LagFeaturizer,
    PipelineForecaster,
    backtest,
)
from tests.pipeline.tables import long_frame, wave
from tests.zoo import lag_model

FRAME = long_frame([60, 40, 50])
EARLY = FRAME["day"] < "2020-02-25"


def test_the_table_against_pandas():
    model = lag_model(Differencer(), LagFeaturizer(2), Ridge(), series_id="id")
    before = model.fit(FRAME[EARLY], FRAME["y"][EARLY]).forecast(2, FRAME[~EARLY])
    indexed = FRAME.set_index(["id", "day"])
    assert_allclose(model.effects_["price"], -2, atol=0.6)
    rest = indexed["y"] - indexed["price"].mul(model.effects_["price"], level="id")
    change = rest.groupby("id").diff()
    lags = {f"y_lag_{k}": change.groupby("id").shift(k) for k in (2, 1)}
    expected = pd.DataFrame(lags).assign(price=indexed["price"]).dropna()
    for rows in FRAME, FRAME[~EARLY].sample(frac=1, random_state=0), FRAME[FRAME["id"] == "s1"]:
        table, target = model.make_table(rows, rows["y"])
        own = expected.index.isin(pd.MultiIndex.from_frame(rows[["id", "day"]]))
        pd.testing.assert_frame_equal(table, expected[own], check_index_type=False)
        assert_allclose(target, change[table.index])
    assert model.forecast(2, FRAME[~EARLY]).equals(before)


@pytest.mark.parametrize("steps", [[], [StandardScaler(), PCA(3)]], ids=repr)
@pytest.mark.parametrize("step", [1, 2])
def test_the_table_is_what_the_regressor_learned_from(steps, step):
    y = FRAME["y"].mask(FRAME.index % 17 == 9)
    model = lag_model(
        LagFeaturizer(3), *steps, Ridge(), series_id="id", strategy="direct", max_horizon=2
    )
    table, target = model.fit(FRAME.drop(columns="y"), y).make_table(
        FRAME.drop(columns="y"), y, step
    )
    assert_allclose(
        Ridge().fit(table, target).predict(table), model.regressors_[step - 1].predict(table)
    )


def test_a_shared_model_is_explained():
    model = lag_model(LagFeaturizer(7), RandomForestRegressor(10, random_state=0), series_id="id")
    table, target = model.fit(FRAME, FRAME["y"]).make_table(FRAME, FRAME["y"])
    result = permutation_importance(model.estimator_[-1], table, target, n_repeats=2)
    assert table.columns[result.importances_mean.argmax()] == "y_lag_7"
    one = FRAME[FRAME["id"] == "s1"].set_index("day")[["y", "price"]]
    assert_allclose(model.estimator_[:-1].transform(one)[7:], table.loc["s1"])
    assert_allclose(
        model.estimator_.predict(one)[7:], model.estimator_[-1].predict(table.loc["s1"])
    )


@pytest.mark.parametrize(
    "steps",
    [[], [StandardScaler(), Differencer()], [Differencer(), ArcsinScaler(), StandardScaler()]],
    ids=repr,
)
def test_every_fitted_step_can_be_called(steps):
    y = wave().rename("sales")
    model = lag_model(*steps, LagFeaturizer(3), StandardScaler(), Ridge()).fit(None, y)
    table, _ = model.make_table(None, y)
    assert_allclose(model.estimator_[:-1].transform(y.to_frame())[-len(table) :], table)
    assert_allclose(
        model.estimator_.predict(y.to_frame())[-len(table) :], model.regressors_[0].predict(table)
    )


def present_model():
    columns = make_column_transformer(
        (SimpleImputer(), ["price"]),
        (OneHotEncoder(), ["id"]),
        (make_pipeline(CalendarFeaturizer(["weekday"]), OneHotEncoder()), ["day"]),
    )
    return make_pipeline(columns, Ridge())


def test_a_pipeline_with_no_lags_is_the_pipeline_itself():
    frame = FRAME.assign(price=FRAME["price"].mask(FRAME.index % 9 == 4))
    X, y = frame.drop(columns="y"), frame["y"]
    model = PipelineForecaster(present_model(), series_id="id").fit(X[EARLY], y[EARLY])
    expected = present_model().fit(X[EARLY], y[EARLY]).predict(X[~EARLY])
    assert_allclose(pickle.loads(pickle.dumps(model)).predict(X[~EARLY]), expected, 1e-3)
    table = backtest(model, X, y, horizon=10, initial=50)
    assert_allclose(table.sort_values(["id", "time"])["forecast"], expected, 1e-3)


def test_no_lags_across_a_gap_and_on_arrays():
    X = np.random.default_rng(0).normal(size=(60, 2))
    y = wave(60) + 3 * X[:, 0]
    pipe = make_pipeline(FunctionTransformer(lambda X: X[:, :1]), SimpleImputer(), Ridge())
    expected = clone(pipe).fit(X[:40], y[:40]).predict(X[40:])
    assert_allclose(PipelineForecaster(pipe).fit(X[:40], y[:40]).forecast(20, X[40:]), expected)
    frame = pd.DataFrame(X, y.index, ["a", "b"])
    plain = Ridge().fit(frame[:40], y[:40]).predict(frame[50:])
    assert_allclose(PipelineForecaster(Ridge()).fit(frame[:40], y[:40]).predict(frame[50:]), plain)
    interval = ConformalForecaster(PipelineForecaster(Ridge())).fit(frame[:50], y[:50])
    assert (interval.forecast_interval(3, frame[50:]).diff(axis=1)["upper"] > 0).all()


def test_a_calendar_alone_needs_no_X():
    y, pipe = wave(), make_pipeline(CalendarFeaturizer(periods=["7D"]), Ridge())
    expected = clone(pipe).fit(y.index[:70], y[:70]).predict(y.index[70:])
    assert_allclose(PipelineForecaster(pipe).fit(None, y[:70]).forecast(10), expected)


@pytest.mark.parametrize("sparse", [False, True])
def test_a_fitted_column_transformer_can_be_called(sparse):
    frame = wave().to_frame().assign(kind=np.resize(["a", "b"], 80))
    encoder = OneHotEncoder(sparse_output=sparse)
    columns = make_column_transformer((encoder, ["kind"]), remainder="passthrough")
    model = lag_model(LagFeaturizer(2), columns, Ridge()).fit(frame, frame["y"])
    assert_allclose(model.estimator_.predict(frame)[2:], model.predict(frame)[2:])
    table, _ = model.make_table(frame, frame["y"])
    assert list(model.estimator_[:-1].get_feature_names_out(list(frame))) == list(table)
