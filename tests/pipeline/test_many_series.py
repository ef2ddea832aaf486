"""A shared lag model: young and new series, lagged covariates, and scaling by origin."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from skts import CalendarFeaturizer, Differencer, LagFeaturizer, NaiveForecaster, PipelineForecaster
from tests.pipeline.tables import lag_frame, long_frame, wave
from tests.zoo import lag_model


def series(frame):
    return frame.set_index(["id", "day"])["y"]


@pytest.mark.parametrize(
    "steps", [[], [StandardScaler()], [Differencer(7), StandardScaler()]], ids=repr
)
@pytest.mark.parametrize("length", [1, 3, 8, 30])
def test_a_series_of_any_length_is_served_however_it_comes(steps, length):
    y = series(long_frame([60, 60, length]))
    old, young = y.loc[["s0", "s1"]], y.loc[["s2"]]
    model = lag_model(*steps, LagFeaturizer(7), Ridge(), series_id="id")
    together = clone(model).fit(None, y).forecast(5)
    assert_allclose(together["s2"], young.mean(), rtol=0.7)
    before = model.fit(None, old).forecast(5)
    asked = model.forecast(5, history=young)
    assert model.forecast(5).equals(before)
    updated = model.update(None, young).forecast(5)
    assert_allclose(updated, pd.concat([before, asked]))
    if length <= 7:  # It adds no row to the table.
        assert_allclose(together, updated)


def test_the_mean_of_a_young_series_stands_in_for_its_past():
    y = series(long_frame([60, 3]))
    model = lag_model(LagFeaturizer(5), Ridge(), series_id="id").fit(None, y)
    window = [*[y["s1"].mean()] * 2, *y["s1"]]
    assert_allclose(model.forecast(1)["s1"], model.regressors_[0].predict(lag_frame(window)))


@given(st.integers(1, 11), st.sets(st.integers(2, 8), max_size=4))
def test_a_young_series_grows_alike_by_updates(cut, holes):
    y = series(long_frame([40, 12]))
    young = y.loc[["s1"]].mask(np.isin(np.arange(12), list(holes)))
    model = lag_model(LagFeaturizer(6), Ridge(), series_id="id").fit(None, y.loc[["s0"]])
    expected = model.forecast(3, history=young)
    model.update(None, young[:cut]).update(None, young[cut:])
    assert_allclose(model.forecast(3)["s1"], expected)


def test_a_step_that_fails_names_the_series():
    frame = long_frame([40] * 6)
    frame.loc[frame.index[frame["id"] == "s4"][5], "y"] = -1
    log = FunctionTransformer(np.log, np.exp, check_inverse=False)
    model = lag_model(log, LagFeaturizer(2), Ridge(), series_id="id")
    with pytest.raises(ValueError, match="Series 's4'.*-1"):
        model.fit(None, series(frame))
    model.fit(None, series(frame[frame["id"] != "s4"]))
    with pytest.raises(ValueError, match="Series 's4'.*-1"):
        model.update(None, series(frame[frame["id"] == "s4"]))
    frame = frame[frame["id"] != "s4"].groupby("id").tail(1)
    frame = frame.assign(day=frame["day"] + pd.Timedelta(days=1), y=[1, 1, -2, 1, 1])
    with pytest.raises(ValueError, match="Series 's2'.*-2"):
        model.update(None, series(frame))


def test_lagged_covariates_never_cross_series():
    frame = long_frame([50, 30, 44])
    frame["y"] = 3 * frame.groupby("id")["price"].shift(2) + frame["day"].dt.day_of_week
    covariates = make_column_transformer(
        (LagFeaturizer([2]), ["price"]),
        (CalendarFeaturizer(["weekday"]), ["day"]),
    )
    days = np.sort(frame["day"].unique())
    train, new, test = (
        frame[frame["day"].between(*days[ends])] for ends in ([0, 39], [40, 40], [41, 49])
    )
    model = lag_model(LagFeaturizer(1), LinearRegression(), covariates=covariates, series_id="id")
    train = train.assign(y=train["y"].fillna(0))
    model.fit(train, train["y"]).update(new, new["y"])
    assert_allclose(model.forecast(9, test), test["y"], atol=1e-8)


def test_a_step_may_read_the_id():
    frame = long_frame([50, 50])[["id", "day"]].assign(y=np.repeat([1.0, 9.0], 50))
    frame["y"] += np.random.default_rng(0).normal(0, 0.1, 100)
    ids = make_column_transformer((OneHotEncoder(), ["id"]))
    model = lag_model(LagFeaturizer(1), Ridge(), covariates=ids, series_id="id")
    table = model.fit(frame, frame["y"]).make_table(frame, frame["y"])[0]
    assert table["onehotencoder__id_s1"].groupby("id").mean().tolist() == [0, 1]
    assert_allclose(model.forecast(1), [1, 9], atol=0.3)


def test_scaling_by_origin_against_a_slow_loop():
    values = list(wave(60) + np.arange(60))
    windows = np.lib.stride_tricks.sliding_window_view(values, 5)
    scaled = (windows - windows[:, 3:4]) / windows[:, :4].std(axis=1, keepdims=True)
    neighbours = KNeighborsRegressor().fit(scaled[:, :4], scaled[:, 4])
    model = lag_model(LagFeaturizer(4), KNeighborsRegressor(), scale_by_origin=True)
    forecast = model.fit(None, values).forecast(6)
    for _ in range(6):
        last = np.array(values[-4:])
        values.append(
            last[-1] + last.std() * neighbours.predict([(last - last[-1]) / last.std()])[0]
        )
    assert_allclose(forecast, values[-6:])


@pytest.mark.parametrize("options", [{}, {"strategy": "direct", "max_horizon": 3}])
def test_scaling_by_origin_serves_series_of_any_size(options):
    y = wave(120) + np.arange(120)
    y.iloc[20:35] = 30
    both = pd.concat({"small": y, "large": 1000 * y - 7}, names=["id", "day"])
    trees = HistGradientBoostingRegressor(max_iter=8, learning_rate=0.6, loss="absolute_error")
    model = lag_model(LagFeaturizer(7, 8), trees, scale_by_origin=True, series_id="id", **options)
    forecast = model.fit(None, both).forecast(3)
    assert_allclose(forecast["large"], 1000 * forecast["small"] - 7, rtol=1e-3)
    assert_allclose(forecast["small"], (wave(123) + np.arange(123))[-3:], atol=2.5)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (
            PipelineForecaster(NaiveForecaster(), strategy="direct", max_horizon=2),
            "no LagFeaturizer",
        ),
        (PipelineForecaster(NaiveForecaster(), scale_by_origin=True), "no LagFeaturizer"),
        (PipelineForecaster(lag_model(LagFeaturizer(), Ridge(), series_id="shop")), "only once"),
        (lag_model(LagFeaturizer(), Ridge(), scale_by_origin=True), "at least 2 lags"),
        (lag_model(LagFeaturizer(), Ridge(), validation_fraction=2), "validation_fraction"),
    ],
)
def test_a_setting_acts_or_is_refused(model, message):
    with pytest.raises(ValueError, match=message):
        model.set_params(series_id="id").fit(None, series(long_frame([20, 20])))
