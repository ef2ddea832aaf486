"""Regressors that predict several quantiles, or all steps at once."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.linear_model import Ridge

from skts import Differencer, LagFeaturizer, PipelineForecaster
from tests.pipeline.tables import lag_frame, lag_table, long_frame, wave
from tests.zoo import lag_model

LEVELS = [0.1, 0.5, 0.9]


def quantile_booster(package):
    module = pytest.importorskip(package)
    if package == "xgboost":
        settings = {"objective": "reg:quantileerror", "quantile_alpha": LEVELS, "n_jobs": 1}
        return module.XGBRegressor(n_estimators=5, max_depth=1, learning_rate=0.8, **settings)
    settings = {"verbose": 0, "allow_writing_files": False, "depth": 1, "thread_count": 1}
    return module.CatBoostRegressor(5, loss_function="MultiQuantile:alpha=0.1,0.5,0.9", **settings)


@pytest.mark.parametrize("package", ["xgboost", "catboost"])
def test_direct_quantiles_are_the_regressors_own(package):
    y, booster = wave(), quantile_booster(package)
    model = lag_model(LagFeaturizer(3), booster, strategy="direct", max_horizon=2).fit(None, y)
    last = lag_frame(y[-3:].to_numpy())
    expected = np.sort([clone(booster).fit(*lag_table(y, 3, k)).predict(last)[0] for k in (1, 2)])
    assert_allclose(model.forecast_quantiles(2), expected, 1e-6)
    assert_allclose(model.forecast(2), expected[:, 1], 1e-6)
    recursive = lag_model(LagFeaturizer(3), booster).fit(None, y)
    assert_allclose(recursive.forecast_quantiles(2)[:1], expected[:1], 1e-6)
    assert not hasattr(lag_model(LagFeaturizer(3), Ridge()), "forecast_quantiles")


@pytest.mark.parametrize("options", [{}, {"strategy": "direct", "max_horizon": 9}])
def test_errors_add_up_through_a_difference(options):
    y = np.random.default_rng(0).normal(size=1500).cumsum()
    model = lag_model(Differencer(), LagFeaturizer(1), quantile_booster("xgboost"), **options)
    result = model.fit(None, y).forecast_quantiles(9)
    assert_allclose(result[0.9] - result[0.1], 2 * 1.2816 * np.arange(1, 10) ** 0.5, 0.15)


def test_quantiles_with_no_lags():
    frame, booster = long_frame([80]).set_index("day"), quantile_booster("xgboost")
    X, y = frame[["price"]], frame["y"]
    expected = np.sort(clone(booster).fit(X[:70], y[:70]).predict(X[70:]))
    model = PipelineForecaster(booster).fit(X[:70], y[:70])
    assert_allclose(model.forecast_quantiles(10, X[70:]), expected, 1e-6)


class AllSteps(RegressorMixin, BaseEstimator):
    """Keeps what it was given, and predicts each step's price."""

    predicts_all_steps, stateful = True, False

    def __init__(self, max_samples=None):
        self.max_samples = max_samples

    def fit(self, X, y, sample_weight=None):
        self.X_, self.y_, self.weight_ = X, y, sample_weight
        return self

    def predict(self, X):
        return X.filter(like="price_step").to_numpy()


def test_one_model_serves_all_steps_with_holes_weights_and_covariates():
    frame = long_frame([12, 7]).assign(kind=lambda f: pd.Categorical(f["price"] > 0))
    frame.loc[6, "y"] = np.nan
    late = frame["day"] > "2020-01-15"
    train, test = frame[~late], frame[late]
    model = lag_model(
        LagFeaturizer(2), AllSteps(), series_id="id", strategy="direct", max_horizon=3
    )
    (seen,) = model.fit(train, train["y"], sample_weight=train.index).regressors_
    starts = train[train.groupby("id").cumcount() >= 2].sort_values("day", kind="stable").index

    def ahead(column):
        return np.transpose([column.groupby(train["id"]).shift(-k)[starts] for k in range(3)])

    assert_allclose(seen.y_, ahead(train["y"]))
    known = ~np.isnan(seen.y_)
    assert_allclose(seen.weight_[known], ahead(train.index.to_series())[known])
    assert_allclose(
        seen.X_.filter(like="price_step").to_numpy()[known], ahead(train["price"])[known]
    )
    assert seen.X_["kind=True_step_2"].equals((seen.X_["price_step_2"] > 0) * 1.0)
    assert_allclose(model.forecast(2, test), test["price"])
    model.set_params(estimator__allsteps__max_samples=4).fit(train, train["y"])
    assert len(model.regressors_[0].X_) == 4
