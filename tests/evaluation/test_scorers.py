import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.metrics import mean_absolute_error
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skts import LagFeaturizer, NaiveForecaster, PipelineForecaster, backtest
from skts.evaluation import (
    PanelTimeSeriesSplit,
    forecast_scorer,
    grouped_mape,
    interval_coverage,
    mase,
    rolling_scorer,
    smape,
    winkler_score,
)
from tests.evaluation.test_backtest import DRIFT, global_model, panel, series
from tests.zoo import lag_model


def test_scorers_skip_missing_values():
    y = series(40)
    y.iloc[33] = np.nan
    model, test = NaiveForecaster("drift").fit(None, y[:30]), y[30:]
    forecast, interval = model.predict(test.index), model.predict_interval(test.index, 0.5)
    cases = [
        (forecast_scorer("smape"), -smape(test, forecast)),
        (forecast_scorer("mase"), -mase(test, forecast, y_train=y[:30], season_length=12)),
        (forecast_scorer(mean_absolute_error), -np.abs(test - forecast).mean()),
        (forecast_scorer("winkler", coverage=0.5), -winkler_score(test, interval, coverage=0.5)),
        (
            forecast_scorer(interval_coverage, coverage=0.5, greater_is_better=True),
            interval_coverage(test, interval),
        ),
    ]
    for scorer, expected in cases:
        assert pickle.loads(pickle.dumps(scorer))(model, test.index, test) == pytest.approx(
            expected
        )


@given(
    st.integers(1, 3),
    st.integers(1, 3),
    st.integers(0, 2),
    st.sets(st.integers(28, 34), max_size=2),
)
def test_rolling_score_is_that_of_a_backtest(horizon, stride, gap, holes):
    y, model = series(42), lag_model(LagFeaturizer(3), Ridge())
    y.iloc[list(holes)] = np.nan
    options = {"horizon": horizon, "stride": stride, "gap": gap}
    rows = backtest(model, None, y, initial=30, **options).dropna()
    before = model.fit(None, y[:30]).forecast(2)
    test = y[30:][::-1]
    score = rolling_scorer("rmse", **options)(model, test.index, test)
    assert score == pytest.approx(-(rows.eval("(y - forecast) ** 2").mean() ** 0.5))
    in_order = rolling_scorer(lambda *pair: grouped_mape(*pair, group_size=2), **options)
    expected = grouped_mape(rows["y"], rows["forecast"], group_size=2)
    assert in_order(model, test.index, test) == pytest.approx(-expected)
    assert model.forecast(2).equals(before)


def test_rolling_intervals_and_weights():
    y = series(40)
    model, rows = NaiveForecaster().fit(None, y[:30]), y[30:]
    result = backtest(model, None, y, horizon=2, initial=30, coverage=0.9)
    weight = pd.Series(np.arange(10.0), rows.index)
    score = rolling_scorer("winkler", horizon=2)(model, rows.index, rows, sample_weight=weight)
    expected = winkler_score(result["y"], result, sample_weight=weight[result["time"]])
    assert score == pytest.approx(-expected)


@pytest.mark.parametrize("make", [forecast_scorer, rolling_scorer])
def test_the_gap_of_a_split_is_seen(make):
    y = pd.Series(np.arange(30.0), series(30).index)
    plain, folds = y.reset_index(drop=True), TimeSeriesSplit(2, test_size=5, gap=3)
    polars = pl.DataFrame({"t": y.index.to_numpy()})
    forms = (y.index, y), (plain.to_frame("y"), plain), (np.c_[y], y), (polars, y.to_numpy())
    for data in forms:
        assert cross_val_score(DRIFT, *data, cv=folds, scoring=make()).tolist() == [0, 0]


def test_a_bare_pipeline_meets_a_forecaster_on_one_step():
    y, pipe = series(), make_pipeline(StandardScaler(), LagFeaturizer(3), LinearRegression())
    model, X = PipelineForecaster(pipe).fit(None, y[:60]), y.to_frame()
    pipe.set_output(transform="pandas").fit(X[:60], y[:60])
    # They train on different warm-up rows, so give them the same coefficients.
    pipe[-1].coef_ = model.regressors_[0].coef_ * y[:60].std(ddof=0)
    pipe[-1].intercept_ = model.regressors_[0].intercept_ * y[:60].std(ddof=0) + y[:60].mean()
    scorer = rolling_scorer()
    assert scorer(pipe, X[60:], y[60:]) == pytest.approx(scorer(model, X[60:], y[60:]))
    with pytest.raises(ValueError, match="PipelineForecaster"):
        rolling_scorer(horizon=2)(pipe, X[60:], y[60:])
    with pytest.raises(ValueError, match="after the origin"):
        scorer(Ridge().fit(X[:60], y[:60]), X[60:], y[60:])


def test_a_forecaster_at_the_end_of_a_stock_pipeline_rolls():
    y = series()
    X, scorer = y.to_frame().assign(offer=np.arange(len(y)) % 2), rolling_scorer(horizon=3)
    pipe = make_pipeline(StandardScaler(), NaiveForecaster()).set_output(transform="pandas")
    expected = scorer(NaiveForecaster().fit(X[:60], y[:60]), X[60:], y[60:])
    assert scorer(pipe.fit(X[:60], y[:60]), X[60:], y[60:]) == expected


def test_one_grid_over_kinds_of_model_with_training_scores():
    y, lags = series(), make_pipeline(LagFeaturizer(12), Ridge())
    search = GridSearchCV(
        PipelineForecaster(lags),
        {"estimator": [NaiveForecaster(), lags]},
        cv=TimeSeriesSplit(2, test_size=12),
        scoring=rolling_scorer(),
        return_train_score=True,
    ).fit(y.index, y)
    assert search.best_index_ == 1
    assert search.cv_results_["split0_train_score"][0] == pytest.approx(-y[:48].diff().abs().mean())
    assert search.cv_results_["split1_test_score"][0] == pytest.approx(-y.diff()[60:].abs().mean())


def test_panels():
    X, y = panel(a=(0, 40), b=(5, 36), c=(2, 20))
    X = X.assign(price=np.random.default_rng(0).normal(size=len(X)))
    scoring = {"mae": rolling_scorer(horizon=2), "mase": forecast_scorer("mase")}
    folds = PanelTimeSeriesSplit(2, series_id="shop", test_size=8)
    scores = cross_validate(
        global_model(), X, y, cv=folds, scoring=scoring, return_train_score=True
    )
    rows = backtest(global_model(), X, y, horizon=2, initial=32)
    assert scores["test_mae"][1] == pytest.approx(-rows.eval("abs(y - forecast)").mean())
    train = X["day"] < "2000-02-04"
    model, scaled = global_model().fit(X[train], y[train]), []
    for shop in "ab":
        own = X["shop"] == shop
        scale = y[own & train].sort_index().diff(7).abs().mean()
        scaled.extend(abs(y[own & ~train] - model.predict(X[own & ~train])) / scale)
    assert scores["test_mase"][1] == pytest.approx(-np.mean(scaled))
    assert np.isfinite(scores["train_mae"]).all()


@pytest.mark.parametrize(
    ("make", "values", "message"),
    [
        (lambda: forecast_scorer("r2"), [1], "metric must be"),
        (lambda: forecast_scorer("mae", coverage=0.9), [1], "winkler"),
        (lambda: forecast_scorer("mae", greater_is_better=True), [1], "is a loss"),
        (lambda: forecast_scorer("mape"), [0], "without zeros"),
        (lambda: forecast_scorer("winkler"), [1], "ConformalForecaster"),
        (lambda: rolling_scorer(horizon=0), [1], "horizon"),
        (lambda: rolling_scorer(horizon=3), [1, 2], "longer folds"),
        (lambda: rolling_scorer(), [np.nan], "no observed value"),
    ],
)
def test_bad_input(make, values, message):
    model = lag_model(LagFeaturizer(1), Ridge()).fit(None, pd.Series([1, 3, 2]))
    test = pd.Series(values, range(3, 3 + len(values)))
    with pytest.raises(ValueError, match=message):
        make()(model, test.index, test)
