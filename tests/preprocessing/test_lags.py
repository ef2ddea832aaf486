"""Lags for each column, a gap and chosen statistics, bare and in a PipelineForecaster."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

from skts import Differencer, LagFeaturizer, PipelineForecaster
from skts.preprocessing.rolling import ALL_STATISTICS

DATA = pd.DataFrame(
    np.random.default_rng(0).normal(10, 2, (600, 2)),
    pd.date_range("2024", periods=600),
    ["pm", "temp"],
)
STEP = LagFeaturizer({"temp": [7, 3], "pm": 3}, [4, 9], gap=2, stats=ALL_STATISTICS[::-1])


def test_against_pandas():
    X, expected = DATA[:60], {}
    for name, lags in ("pm", [5, 4, 3]), ("temp", [7, 3]):
        expected |= {f"{name}_lag_{lag}": X[name].shift(lag) for lag in lags}
        for size in 4, 9:
            past = X[name].shift(3).rolling(size)
            for stat in STEP.stats:
                expected[f"{name}_{stat}_{size}"] = (
                    past.apply(lambda w, f=stat[4:]: getattr(w.ewm(span=len(w)), f)().iloc[-1])
                    if stat.startswith("ewm")
                    else past.agg(stat)
                )
    step = clone(STEP)
    table = step.fit_transform(X.assign(unlisted="text"))
    assert step.n_warmup_ == 11
    pd.testing.assert_frame_equal(table[11:], pd.DataFrame(expected)[11:])


@pytest.mark.parametrize("options", [{}, {"strategy": "direct", "max_horizon": 1}])
def test_the_same_table_and_forecast_when_wrapped(options):
    table, train = clone(STEP).fit_transform(DATA), DATA[:-1]
    model = PipelineForecaster(make_pipeline(STEP, Ridge()), past_covariates=["temp"], **options)
    model.fit(train[["temp"]], train["pm"])
    expected = Ridge().fit(table[11:-1], train["pm"][11:]).predict(table[-1:])
    assert_allclose(model.forecast(1), expected)
    pd.testing.assert_frame_equal(model.estimator_[0].transform(DATA), table)


@pytest.mark.parametrize("windows", [{}, {"windows": 4, "stats": ["ewm_mean", "median"]}])
def test_recursion_feeds_the_gap_and_the_windows(windows):
    step, y = LagFeaturizer({"pm": 2}, gap=1, **windows), DATA["pm"][:80].copy()
    forecast = PipelineForecaster(make_pipeline(step, Ridge())).fit(None, y).forecast(5)
    table = step.fit_transform(y.to_frame())[step.n_warmup_ :]
    ridge = Ridge().fit(table, y[step.n_warmup_ :])
    for day in forecast.index:
        y[day] = np.nan
        y[day] = ridge.predict(step.transform(y.to_frame())[-1:])[0]
    assert_allclose(forecast, y[-5:])


@pytest.mark.parametrize("stats", [ALL_STATISTICS, ["sum"], ["ewm_std"]])
def test_scale_by_origin_ignores_the_units(stats):
    pipe = make_pipeline(LagFeaturizer(3, [4, 6], gap=1, stats=stats), Ridge())
    model, y = PipelineForecaster(pipe, scale_by_origin=True), DATA["pm"][:80]
    expected = 500 + 3 * model.fit(None, y).forecast(4)
    assert_allclose(model.fit(None, 500 + 3 * y).forecast(4), expected)


def test_the_level_has_the_lags_of_its_column():
    steps = make_pipeline(Differencer(), LagFeaturizer({"pm": [2]})).fit(DATA, DATA["pm"])
    assert list(steps.get_feature_names_out()) == ["pm_lag_2", "pm_level_lag_2"]
    steps.set_params(lagfeaturizer__lags={0: 2, 1: 1})
    with pytest.raises(ValueError, match="list all the columns"):
        steps.fit(DATA.to_numpy(), DATA["pm"].to_numpy())


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (LagFeaturizer({}), "empty"),
        (LagFeaturizer({"pm": 0}), "lags must be"),
        (LagFeaturizer({"pm": 1, "wind": 1}), r"names \['wind'\]"),
        (LagFeaturizer([1, 7], gap=1), "inside gap=1"),
        (LagFeaturizer(gap=-1), "gap must be"),
        (LagFeaturizer(stats=["mean"]), "windows=7"),
        (LagFeaturizer(1, 3, stats=["average"]), "'ewm_mean'"),
    ],
)
def test_bad_parameters(step, message):
    with pytest.raises(ValueError, match=message):
        step.fit(DATA)
    with pytest.raises(ValueError, match=message):
        PipelineForecaster(make_pipeline(step, Ridge())).fit(None, DATA["pm"])


def test_a_past_covariate_needs_its_lags():
    pipe = make_pipeline(LagFeaturizer({"pm": 2}), Ridge())
    with pytest.raises(ValueError, match=r"no entry for \['temp'\]"):
        PipelineForecaster(pipe, past_covariates=["temp"]).fit(DATA[["temp"]], DATA["pm"])
