"""Series steps before a forecaster, in a bare Pipeline, do what they do in PipelineForecaster."""

import pickle
from copy import copy

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from skts import (
    ArcsinScaler,
    ARIMARegressor,
    BaseForecaster,
    Differencer,
    ETSForecaster,
    LagFeaturizer,
    MovingAverageDetrender,
    NaiveForecaster,
    PerSeriesForecaster,
    PipelineForecaster,
    PyramidalExtrapolator,
)
from skts.evaluation import forecast_scorer, rolling_scorer
from tests.pipeline.tables import long_frame, wave

Y = wave(90) + 0.2 * np.arange(90)
X = Y.to_frame().assign(price=np.random.default_rng(1).normal(size=90))


class Median(BaseForecaster):
    def __init__(self, freq=None):
        self.freq = freq

    def _fit(self, data):
        self.median_ = np.nanmedian(data.y)
        return 0

    def _advance(self, state, data):
        return 0

    def _forecast(self, state, data, origins, horizon):
        return np.full((len(origins), horizon), self.median_)


def arima():
    return make_pipeline(Differencer(7), ArcsinScaler(), ARIMARegressor((1, 0, 0)))


def as_kind(frame, kind):
    if kind == "polars":
        return pytest.importorskip("polars").DataFrame(frame.to_dict("list"))
    return {"frame": frame, "array": frame.to_numpy(), "column": frame.reset_index()}[kind]


def test_differences_before_a_naive_drift_by_hand():
    pipe = make_pipeline(Differencer(7), NaiveForecaster()).fit(X[:80], Y[:80])
    assert_allclose(pipe.predict(X[80:87]), Y[73:80] + Y.iloc[79] - Y.iloc[72])


@pytest.mark.parametrize(
    "last",
    [
        ARIMARegressor((1, 0, 0)),
        PyramidalExtrapolator(),
        Median(),
        ETSForecaster(trend=None),
        PipelineForecaster(make_pipeline(LagFeaturizer(3), Ridge())),
    ],
)
@pytest.mark.parametrize("columns", [["y"], ["y", "price"], ["price"]])
def test_any_forecaster_predicts_as_when_wrapped(last, columns):
    pipe, own = make_pipeline(MovingAverageDetrender(3), ArcsinScaler(), clone(last)), X[columns]
    wrapped = PipelineForecaster(pipe).fit(own[:80], Y[:80])
    assert_allclose(pipe.fit(own[:80], Y[:80]).predict(own[60:]), wrapped.predict(own[60:]))


@pytest.mark.filterwarnings("ignore:Persisting input arguments")  # On a busy machine.
@pytest.mark.parametrize("kind", ["frame", "array", "column", "polars"])
@pytest.mark.parametrize("output", ["default", "pandas"])
def test_any_table_with_a_cache_and_a_pickle(kind, output, tmp_path):
    train, test, y = as_kind(X[:80], kind), as_kind(X, kind), Y[:80].to_numpy()
    expected = PipelineForecaster(arima()).fit(train, y).predict(test)
    memory = None if (kind, output) == ("polars", "default") else str(tmp_path)
    for _ in range(2):  # The second fit reads the cache.
        pipe = arima().set_params(memory=memory).set_output(transform=output).fit(train, y)
        assert_allclose(pickle.loads(pickle.dumps(pipe)).predict(test), expected)


def test_a_search_finds_the_same_scores():
    options = {"cv": TimeSeriesSplit(2, test_size=7), "error_score": "raise"}
    bare = GridSearchCV(arima(), {"differencer__lag": [1, 7]}, **options).fit(X, Y)
    grid = {"estimator__differencer__lag": [1, 7]}
    wrapped = GridSearchCV(PipelineForecaster(arima()), grid, **options).fit(X, Y)
    assert_allclose(bare.cv_results_["mean_test_score"], wrapped.cv_results_["mean_test_score"])
    assert bare.best_params_ == {"differencer__lag": 7}


@pytest.mark.parametrize(
    "scorer",
    [
        forecast_scorer("mase"),
        forecast_scorer("winkler", coverage=0.8),
        rolling_scorer("mae", horizon=3),
    ],
)
def test_the_scorers_of_skts_score_it_as_when_wrapped(scorer):
    bare, wrapped = (model.fit(X[:80], Y[:80]) for model in (arima(), PipelineForecaster(arima())))
    expected = pytest.approx(scorer(wrapped, X[80:], Y[80:]))
    assert scorer(bare, X[80:], Y[80:]) == expected
    assert scorer(bare[-1], X[80:], Y[80:]) == expected


def test_the_last_step_forecasts_and_updates_in_the_units_of_y():
    pipe, wrapped = arima().fit(X[:70], Y[:70]), PipelineForecaster(arima()).fit(X[:70], Y[:70])
    assert_allclose(pipe[-1].params_, wrapped.estimator_[-1].params_)
    before, plan = copy(pipe[-1]), X[["price"]]
    expected = wrapped.forecast(3, plan)
    pipe[-1].update(pipe[:-1].transform(X[70:75]), Y[70:75]).update(X[75:80], Y[75:80])
    wrapped.update(X[70:80], Y[70:80])
    for method in "forecast", "forecast_quantiles", "forecast_interval":
        assert_allclose(getattr(pipe[-1], method)(5, plan), getattr(wrapped, method)(5, plan))
    assert pipe.score(X[80:], Y[80:]) == pytest.approx(wrapped.score(X[80:], Y[80:]))
    assert_allclose(before.forecast(3, plan), expected)
    alone = ARIMARegressor((1, 0, 0)).fit(None, Y).forecast(2)
    assert_allclose(pipe[-1].fit(None, Y).forecast(2), alone)


def double_in_place(table):
    table *= 2
    return table


@pytest.mark.parametrize("kind", ["frame", "array"])
@pytest.mark.parametrize("position", [0, 1, 2])
@pytest.mark.parametrize(
    "stock",
    [StandardScaler(), FunctionTransformer(double_in_place, lambda x: x / 2, check_inverse=False)],
)
def test_a_stock_step_among_them_is_refused_with_the_fix(stock, position, kind):
    steps = [step for _, step in arima().steps]
    pipe = make_pipeline(*steps[:position], clone(stock), *steps[position:])
    with pytest.raises(ValueError, match=r"PipelineForecaster\(pipe\)"):
        pipe.fit(as_kind(X, kind).copy(), Y)
    assert PipelineForecaster(pipe).fit(X[:80], Y[:80]).score(X[80:], Y[80:]) > 0.5


def test_hidden_series_steps_are_refused_without_y_in_the_table():
    price, last = X[["price"]], ARIMARegressor((1, 0, 0))
    search = GridSearchCV(last, {"order": [(1, 0, 0)]}, cv=TimeSeriesSplit(2))
    for later in [StandardScaler(), last], [search]:
        with pytest.raises(ValueError, match="hides the series steps"):
            make_pipeline(Differencer(7), *later).fit(price, Y)
    first = make_pipeline(StandardScaler(), Differencer(7), last).set_output(transform="pandas")
    expected = PipelineForecaster(first[1:]).fit(price[:80], Y[:80]).predict(price[80:])
    assert_allclose(first.fit(price[:80], Y[:80]).predict(price[80:]), expected, rtol=1e-3)


@pytest.mark.parametrize("last", [ARIMARegressor((1, 0, 0)), PyramidalExtrapolator()])
@pytest.mark.parametrize("stock", [StandardScaler(), FunctionTransformer(np.arcsinh, np.sinh)])
def test_a_stock_step_on_y_alone_is_refused_with_the_fix(stock, last):
    pipe, own = clone(make_pipeline(stock, last)), X[["y"]]
    with pytest.raises(ValueError, match=r"no effect.*PipelineForecaster\(pipe\)"):
        pipe.fit(own, Y)
    assert np.isfinite(PipelineForecaster(pipe).fit(own, Y).forecast(2)).all()


def test_steps_in_a_column_transformer_act_on_covariates_only():
    columns = make_column_transformer((Differencer(), ["price"])).set_output(transform="pandas")
    pipe = make_pipeline(columns, ARIMARegressor((1, 0, 0))).fit(X, Y)
    by_hand = ARIMARegressor((1, 0, 0)).fit(X[["price"]].diff().fillna(0), Y)
    assert_allclose(pipe[-1].params_, by_hand.params_)


def test_steps_after_lags_act_on_the_table():
    pipe = make_pipeline(LagFeaturizer(2), Differencer(), ARIMARegressor((0, 0, 0)))
    table = pipe.fit(X[["y"]], Y)[:-1].transform(X[["y"]]).copy()
    assert_allclose(pipe.predict(X[["y"]]), clone(pipe[-1]).fit(table, Y).predict(table))


def test_the_output_is_still_an_ordinary_table():
    frame = Differencer().fit_transform(X, Y)
    assert type(frame) is pd.DataFrame and not frame.attrs
    array = Differencer().fit_transform(X.to_numpy(), Y.to_numpy())
    assert type(array + 1) is np.ndarray and isinstance(array.sum(), float)


@pytest.mark.parametrize("holes", [[], [30, 31, 58, 75, 109]])
def test_a_forecaster_of_many_series_gets_each_one_transformed(holes):
    data = long_frame([60, 50, 40])
    data.loc[holes, "y"] = np.nan
    steps, last = (ArcsinScaler(), Differencer(7)), ARIMARegressor((1, 0, 0))
    together = PipelineForecaster(make_pipeline(*steps, PerSeriesForecaster(last, series_id="id")))
    apart = PipelineForecaster(make_pipeline(*steps, last), series_id="id")
    first = (data["id"] != "s2") & (data["day"] < data["day"].iloc[55])
    rows, results = data[["id", "day"]], []
    for model in together, apart:
        model.fit(rows[first], data["y"][first]).update(rows[~first], data["y"][~first])
        results.append([model.forecast_interval(9).to_numpy().ravel(), model.predict(rows)])
    assert_allclose(*map(np.concatenate, results), rtol=1e-4)


@pytest.mark.parametrize("keys", ["columns", "levels", "unnamed levels"])
@pytest.mark.parametrize("many", [False, True])
def test_a_panel_in_any_order_predicts_as_each_series_alone(keys, many):
    data = long_frame([50, 40]).sample(frac=1, random_state=0).reset_index(drop=True)
    early, pipe = (data["day"] < data["day"].max() - pd.Timedelta(days=4)).to_numpy(), arima()
    table = data if keys == "columns" else data.set_index(["id", "day"])
    table = table.rename_axis([None, None]) if keys == "unnamed levels" else table
    if keys == "columns":
        pipe.set_params(differencer__series_id="id", arcsinscaler__series_id="id")
    if many:
        name = "level_0" if keys == "unnamed levels" else "id"
        pipe.set_params(arimaregressor=PerSeriesForecaster(pipe[-1], series_id=name))
    predicted = pipe.fit(table[early], table["y"][early]).predict(table[~early])
    assert pipe[-1].series_ids_.tolist() == ["s0", "s1"]
    own = data.set_index("day")[["price", "y"]]
    for is_own in (data["id"] == "s0").to_numpy(), (data["id"] == "s1").to_numpy():
        alone = arima().fit(own[early & is_own], own["y"][early & is_own])
        assert_allclose(predicted[is_own[~early]], alone.predict(own[~early & is_own]), rtol=1e-4)
