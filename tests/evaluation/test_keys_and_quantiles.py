"""Several keys, quantile scores and weights, in every tool of evaluation."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.linear_model import Ridge
from sklearn.metrics import make_scorer, mean_absolute_error, mean_pinball_loss
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit

from skts import LagFeaturizer, NaiveForecaster, PerSeriesForecaster, backtest, compare
from skts.evaluation import (
    PanelTimeSeriesSplit,
    forecast_scorer,
    pinball_loss,
    rolling_scorer,
    temporal_split,
    wql,
)
from tests.base.test_panel_contract import MONTHS, N, Y
from tests.zoo import KEYS, lag_model

FRAME = Y.reset_index().sample(frac=1, random_state=0)
JOINED = FRAME.assign(id=FRAME.store + FRAME.item.astype(str)).drop(columns=KEYS)
ONE, LEVELS = Y["north", 1], [0.2, 0.9]


def each(series_id):
    return PerSeriesForecaster(NaiveForecaster("drift"), series_id)


@pytest.mark.parametrize(
    "form",
    [
        lambda f: (f, f["sales"]),
        lambda f: (f.set_index(["item", "month"]), f["sales"].to_numpy()),
        lambda f: (pl.from_pandas(f), pl.from_pandas(f["sales"])),
    ],
)
def test_several_keys_equal_one_joined_key(form):
    def results(X, y, keys):
        folds = PanelTimeSeriesSplit(2, series_id=keys, test_size=4)
        scoring = {"long": forecast_scorer("mase"), "rolling": rolling_scorer("wql", horizon=2)}
        grid = {"estimator__strategy": ["drift", "seasonal"]}
        search = GridSearchCV(each(keys), grid, cv=folds, scoring=scoring, refit="long")
        yield from (search.fit(X, y).cv_results_[f"mean_test_{name}"] for name in scoring)
        yield np.concatenate([test for _, test in folds.split(X, y)])
        yield np.concatenate(temporal_split(X, y, series_id=keys)[3:])
        yield backtest(search, X, y, horizon=2, initial=N)["forecast"]
        yield compare({"each": each(keys)}, X, y, horizon=2, quantiles=LEVELS)[["mase", "wql"]]

    joined = results(JOINED, JOINED["sales"], "id")
    for found, expected in zip(results(*form(FRAME), KEYS), joined):
        assert_allclose(found, expected)


def test_a_backtest_keeps_each_key_and_its_type():
    result = backtest(each(KEYS), FRAME, FRAME["sales"], horizon=2)
    assert_array_equal(result["y"], Y[pd.MultiIndex.from_frame(result[[*KEYS, "time"]])])
    assert result["item"].dtype == "int64"


@pytest.mark.parametrize("keys", [[], ["store", "store"], ["store", "shelf"], "store"])
def test_bad_keys(keys):
    with pytest.raises(ValueError, match="series_id"):
        each(keys).fit(FRAME, FRAME["sales"])


def by_sklearn(result):
    losses = [mean_pinball_loss(result["y"], result[level], alpha=level) for level in LEVELS]
    return {"pinball": np.mean(losses), "wql": 2 * np.mean(losses) / result["y"].abs().mean()}


def test_quantile_losses_against_sklearn():
    model, plan = NaiveForecaster("drift"), {"horizon": 3, "initial": N, "quantiles": LEVELS}
    result = backtest(model, None, ONE, **plan)
    expected = by_sklearn(result)
    assert_allclose([f(result["y"], result) for f in (pinball_loss, wql)], [*expected.values()])
    board = compare({"drift": model}, None, ONE, metric="wql", **plan)
    assert_allclose(board.loc["drift", list(expected)].astype(float), [*expected.values()])
    assert board["wql"].is_monotonic_increasing
    baseline = by_sklearn(backtest(NaiveForecaster("seasonal"), None, ONE, **plan))
    assert_allclose(board.loc["seasonal naive", "wql"], baseline["wql"])

    model.fit(None, ONE[:N])
    long = by_sklearn(model.forecast_quantiles(12, quantiles=LEVELS).assign(y=ONE))
    for name in expected:
        rolling = rolling_scorer(name, horizon=3, quantiles=LEVELS)
        assert_allclose(-rolling(model, MONTHS[N:], ONE[N:]), expected[name])
        scorer = forecast_scorer(name, quantiles=LEVELS)
        assert_allclose(-scorer(model, MONTHS[N:], ONE[N:]), long[name])


def test_a_model_without_quantiles_is_scored_by_its_forecast():
    model = lag_model(LagFeaturizer(3), Ridge())
    board = compare({"ridge": model}, None, ONE, horizon=2, metric="pinball")
    assert_allclose(board.loc["ridge", "pinball"], board.loc["ridge", "mae"] / 2)
    with pytest.raises(ValueError, match="ConformalForecaster"):
        forecast_scorer("wql")(model.fit(None, ONE[:N]), MONTHS[N:], ONE[N:])


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("in_dict", [False, True])
def test_weights_in_a_search_act_as_with_a_stock_scorer(routing, in_dict):
    def best_score(scorer):
        model = lag_model(LagFeaturizer(3), Ridge())
        if routing:
            model.set_fit_request(sample_weight=True)
            scorer.set_score_request(sample_weight=True)
        options = {"scoring": {"it": scorer}, "refit": "it"} if in_dict else {"scoring": scorer}
        search = GridSearchCV(model, {}, cv=TimeSeriesSplit(2), error_score="raise", **options)
        return search.fit(MONTHS, ONE, sample_weight=np.arange(len(ONE)) % 5).best_score_

    with config_context(enable_metadata_routing=routing):
        stock = make_scorer(mean_absolute_error, greater_is_better=False)
        assert_allclose(best_score(forecast_scorer("mae")), best_score(stock))


def test_routed_weights_must_be_requested_or_declined():
    with config_context(enable_metadata_routing=True):
        model = lag_model(LagFeaturizer(3), Ridge()).set_fit_request(sample_weight=True)
        search = GridSearchCV(model, {}, cv=TimeSeriesSplit(2), scoring=forecast_scorer())
        with pytest.raises(ValueError, match="set_score_request"):
            search.fit(MONTHS, ONE, sample_weight=np.ones(len(ONE)))
