"""EnsembleForecaster, and the weights of a combination."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.tree import DecisionTreeRegressor

from skts import (
    ARIMARegressor,
    BoundsTransformer,
    ConformalForecaster,
    Differencer,
    EnsembleForecaster,
    LagFeaturizer,
    NaiveForecaster,
    PerSeriesForecaster,
    StructuralForecaster,
    backtest,
)
from skts.compose.weighing import weigh
from tests.zoo import lag_model

RNG, T = np.random.default_rng(0), np.arange(140)
Y = pd.Series(
    50 + 9 * np.sin(2 * np.pi * T / 7) + RNG.normal(size=140), pd.date_range("2024", periods=140)
)
MEMBERS = [("last", NaiveForecaster()), ("weekly", NaiveForecaster("seasonal"))]
FOLDS = TimeSeriesSplit(2, test_size=7)


def ensemble(weights=None, members=MEMBERS, **options):
    return clone(EnsembleForecaster(members, weights, **options))


def alone(model, y=Y):
    return clone(model).fit(None, y).forecast(5)


@pytest.mark.parametrize(("weights", "share"), [(None, 0.5), ([3, 1], 0.75), (np.array([0, 2]), 0)])
def test_the_forecast_is_the_weighted_mean(weights, share):
    last, weekly = (alone(model) for _, model in MEMBERS)
    model = ensemble(weights).fit(None, Y)
    assert_allclose(model.forecast(5), share * last + (1 - share) * weekly)
    assert model.weights_["weekly"] == 1 - share
    assert_allclose(model.members_["weekly"].forecast(5), weekly)


def test_a_search_reaches_members_by_name():
    grid = {"last": ["drop", NaiveForecaster()], "weekly__season_length": [5, 7]}
    search = GridSearchCV(ensemble(), grid, cv=FOLDS, error_score="raise").fit(Y.index, Y)
    assert search.best_params_ == {"last": "drop", "weekly__season_length": 7}
    assert search.best_estimator_.weights_.to_dict() == {"weekly": 1}
    assert MEMBERS[1][1].season_length is None


def test_a_member_and_its_parameters_are_set_together():
    model = ensemble([1, 3]).set_params(last=NaiveForecaster(), last__strategy="mean")
    assert model.get_params()["last__strategy"] == "mean"
    assert_allclose(alone(model.set_params(weekly="drop")), Y.mean())


def test_a_member_may_be_a_search():
    search = GridSearchCV(NaiveForecaster(), {"strategy": ["last", "seasonal"]}, cv=FOLDS)
    model = ensemble("backtest", [MEMBERS[0], ("best", search)]).fit(None, Y)
    assert model.members_["best"].strategy == "seasonal"


def test_backtest_weights_favour_the_better_member_at_the_horizon():
    assert ensemble("backtest").fit(None, Y).weights_["weekly"] > 0.9
    slow = pd.Series(np.sin(np.arange(600) / 2))
    members = [MEMBERS[0], ("mean", NaiveForecaster("mean"))]
    near, far = (ensemble("backtest", members, horizon=h).fit(None, slow) for h in (1, 12))
    assert near.weights_["last"] > 0.7 > 0.3 > far.weights_["last"]


def test_backtest_weights_are_not_fooled_by_a_member_that_memorises():
    tree = lag_model(LagFeaturizer(3), DecisionTreeRegressor(random_state=0))
    members = [("tree", tree), ("mean", NaiveForecaster("mean"))]
    model = ensemble("backtest", members).fit(None, np.random.default_rng(1).normal(size=400))
    assert model.weights_["mean"] > 0.6


def test_no_series_outweighs_the_others():
    walk = pd.Series(1e6 * np.random.default_rng(1).normal(size=140).cumsum(), Y.index)
    parts = {"a": Y, "b": Y[30:] + 5, "c": 2 * Y[:99], "huge": walk, "new": Y[-8:], "flat": 0 * Y}
    model = ensemble("backtest", series_id="id").fit(None, pd.concat(parts, names=["id"]))
    assert model.weights_["weekly"] > 0.6
    expected = ensemble(model.weights_.tolist()).fit(None, parts["b"]).forecast_interval(3)
    assert_allclose(model.forecast_interval(3).loc["b"], expected)


def test_global_and_local_members():
    y = pd.concat({"a": Y, "b": 2 * Y[20:]}, names=["id"])
    shared = lag_model(LagFeaturizer(7), Ridge(), series_id="id")
    model = ensemble(None, [("global", shared), MEMBERS[1]]).fit(None, y)
    local = PerSeriesForecaster(MEMBERS[1][1], "id")
    assert_allclose(model.forecast(5), (alone(shared, y) + alone(local, y)) / 2)
    assert not hasattr(model, "forecast_quantiles")


def test_wrapped():
    plain = ensemble("backtest").fit(None, Y)
    each = PerSeriesForecaster(plain, "id").fit(None, pd.concat({"a": Y}, names=["id"]))
    assert_allclose(each.forecast_interval(5), plain.forecast_interval(5))
    for outer in ConformalForecaster(plain), ensemble(None, [("inner", plain)]):
        assert_allclose(alone(outer), plain.forecast(5))
    changes = alone(ensemble(), Y.diff()[1:])
    assert_allclose(alone(lag_model(Differencer(), ensemble())), Y.iloc[-1] + changes.cumsum())


def test_each_member_reads_only_the_covariates_that_it_can_know():
    X = pd.DataFrame(np.random.default_rng(2).normal(size=(140, 2)), Y.index, ["measured", "plan"])
    y = Y + 30 * X["measured"] + 5 * X["plan"]
    direct = {"strategy": "direct", "max_horizon": 2}
    lags = lag_model(LagFeaturizer(7), Ridge(), past_covariates=["measured"], **direct)
    members = [("lags", lags), ("arima", ARIMARegressor()), MEMBERS[0]]
    expected = [
        backtest(model, X if name == "lags" else X[["plan"]], y, horizon=2)["forecast"]
        for name, model in members
    ]
    found = backtest(ensemble(None, members), X, y, horizon=2)["forecast"]
    assert_allclose(found, np.mean(expected, axis=0))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": [1]}, "one number for each"),
        ({"weights": [1, -1]}, "none negative"),
        ({"weights": [0, 0]}, "not all 0"),
        ({"weights": "best"}, "'backtest'"),
        ({"estimators": []}, "list of"),
        ({"estimators": [NaiveForecaster()]}, "list of"),
        ({"estimators": MEMBERS * 2}, "different names"),
        ({"estimators": [("weights", NaiveForecaster())]}, "not parameters"),
        ({"estimators": [("ridge", Ridge())]}, "PipelineForecaster"),
        ({"last": "drop", "weekly": "drop"}, "list of"),
        (
            {"weights": "backtest", "weekly__season_length": 140},
            "^NaiveForecaster needs.*two thirds",
        ),
    ],
)
def test_bad_parameters(options, message):
    with pytest.raises(ValueError, match=message):
        ensemble().set_params(**options).fit(None, Y)


def test_weights_near_the_best_blend():
    errors = np.random.default_rng(0).normal(size=(3, 5000)) * [[1], [2], [50]]
    assert_allclose(weigh(errors, 5000), [0.8, 0.2, 0], atol=0.03)
    assert_allclose(weigh(errors[:2] / [[1], [1.9]], 0), [0.5, 0.5], atol=0.01)
    errors[0, 7], errors[1, 9] = np.inf, np.nan
    assert_allclose(weigh(errors, 5000), [0, 1, 0], atol=0.02)


def test_sales_that_were_never_negative_get_no_negative_quantile():
    y = np.random.default_rng(0).poisson(1, 60)
    model = EnsembleForecaster([("last", NaiveForecaster()), ("mean", NaiveForecaster("mean"))])
    assert model.fit(None, y).forecast_quantiles(9, quantiles=[0.01]).min(axis=None) == 0
    assert model.forecast_samples(9, random_state=0).min(axis=None) == 0
    assert model.fit(None, y - 1).forecast_quantiles(9, quantiles=[0.01]).max(axis=None) < -1


@pytest.mark.parametrize("is_step", [False, True])
def test_the_bounds_of_a_member_hold_for_the_ensemble(is_step):
    y = np.linspace(60, 95, 80) + np.random.default_rng(0).normal(size=80)
    bounded = StructuralForecaster(1, bounds=(0, 100))
    if is_step:
        bounded = lag_model(BoundsTransformer((0, 100)), NaiveForecaster())
    model = EnsembleForecaster([("a", bounded), ("b", NaiveForecaster("drift"))]).fit(None, y)
    for result in model.forecast_interval(40), model.forecast_samples(40, random_state=0):
        assert result.max(axis=None) == 100
