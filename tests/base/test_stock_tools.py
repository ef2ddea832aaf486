"""Stock scikit-learn tools, unchanged, around skts estimators."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.ensemble import VotingRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import (
    GridSearchCV,
    RandomizedSearchCV,
    TimeSeriesSplit,
    cross_validate,
)
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_html_repr

from skts import ArcsinScaler, Differencer, LagFeaturizer, NaiveForecaster, PipelineForecaster
from skts.datasets import load_co2
from tests.zoo import lag_model

MAE = "neg_mean_absolute_error"


@pytest.mark.parametrize(
    "model", [NaiveForecaster("drift"), lag_model(LagFeaturizer(), LinearRegression())]
)
def test_a_gap_is_seen(model):
    plain = pd.DataFrame({"y": np.arange(40.0)})
    dated = plain.set_axis(pd.date_range("2020-01-01", periods=40))
    for X, y in [(dated, dated.y), (plain, plain.y), (plain, dated.y), (plain.index, plain.y)]:
        cv = TimeSeriesSplit(2, test_size=5, gap=3)
        assert_allclose(cross_validate(model, X, y, cv=cv, scoring=MAE)["test_score"], 0, atol=1e-9)


@pytest.mark.parametrize(
    "kind", [GridSearchCV, lambda *a, **k: RandomizedSearchCV(*a, n_iter=5, random_state=0, **k)]
)
def test_search_equals_fits_by_hand(kind):
    y = load_co2()
    steps = [Differencer(12), ArcsinScaler(), LagFeaturizer(12), KernelRidge(kernel="rbf")]
    pipe = Pipeline(list(zip(["diff", "arcsin", "lags", "model"], steps)))
    grid = [
        {"estimator__lags__lags": [6, 12], "estimator__arcsin": [ArcsinScaler(), "passthrough"]},
        {"estimator": [NaiveForecaster("seasonal")]},
    ]
    cv = TimeSeriesSplit(2, test_size=12, gap=3, max_train_size=200)
    options = {"cv": cv, "scoring": MAE, "n_jobs": 2, "return_train_score": True}
    search = kind(PipelineForecaster(pipe), grid, error_score="raise", **options).fit(y.index, y)
    assert search.best_estimator_.forecast(12).index[0] == pd.Timestamp("2002-01-01")
    by_hand = PipelineForecaster(pipe).set_params(**search.best_params_).fit(None, y[-215:-15])
    error = (by_hand.forecast(15) - y).abs()[-12:].mean()
    assert_allclose(search.cv_results_["split1_test_score"][search.best_index_], -error)
    assert (search.cv_results_["mean_train_score"] > -2).all()
    assert "PipelineForecaster" in estimator_html_repr(search)


def test_voting():
    y, members = load_co2(), [NaiveForecaster("seasonal"), NaiveForecaster("drift")]
    vote = VotingRegressor(list(zip("ab", members))).fit(y[:-12].to_frame(), y[:-12])
    expected = np.mean([member.fit(None, y[:-12]).forecast(12) for member in members], axis=0)
    assert_allclose(vote.predict(y[-12:].to_frame()), expected)


def test_weights_reach_the_regressor_in_a_search():
    y, weight = load_co2(), np.linspace(0.1, 1, 526)
    model = lag_model(LagFeaturizer(2), Ridge())
    search = GridSearchCV(model, {}, cv=TimeSeriesSplit(2)).fit(y.index, y, sample_weight=weight)
    assert_allclose(search.best_estimator_.forecast(2), model.fit(None, y, weight).forecast(2))


def test_global_pandas_output_changes_no_result():
    y = load_co2()
    model = lag_model(
        StandardScaler(), Differencer(), ArcsinScaler(), LagFeaturizer(3), StandardScaler(), Ridge()
    )
    expected = model.fit(None, y).forecast(3)
    with config_context(transform_output="pandas"):
        assert_allclose(model.fit(None, y).forecast(3), expected)
