import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.tree import DecisionTreeRegressor

from skts import (
    CalendarFeaturizer,
    ConformalForecaster,
    Differencer,
    LagFeaturizer,
    NaiveForecaster,
    PerSeriesForecaster,
    backtest,
)
from skts.evaluation import PanelTimeSeriesSplit, interval_coverage
from tests.evaluation.test_backtest import DRIFT, global_model, panel, series
from tests.zoo import lag_model

RIDGE = lag_model(Differencer(), LagFeaturizer(3), Ridge())


def radii(frame):
    return (frame["upper"] - frame["lower"]).to_numpy() / 2


def reaches(frame):
    return frame[["lower", "upper"]].sub(frame["forecast"], axis=0).to_numpy()


def ranked(errors, step, coverage):
    """The documented rule, one end at a time."""
    errors = np.sort(errors.dropna())
    n, sizes = len(errors), np.sort(np.abs(errors))
    size = sizes[int(np.ceil(round((n + 1) * coverage, 9))) - 1]
    rank = int(np.ceil(round((n + 1) * (1 + coverage) / 2, 9)))
    signed = [errors[n - rank], errors[rank - 1]] if rank <= n else [-sizes[-1], sizes[-1]]
    trust = np.clip((n / step - 1) / 9, 0, 1)
    return trust * np.array(signed) + (1 - trust) * np.array([-size, size])


def backtest_reaches(model, X, y, horizon, initial, refit, coverage):
    """From the public backtest, run on past the end so that it has the last origins too."""
    index = pd.date_range(y.index[0], periods=len(y) + horizon - 1, freq=y.index.freq)
    X, options = (
        None if X is None else X.reindex(index).ffill(),
        {"refit": refit, "initial": initial},
    )
    rows = backtest(model, X, y.reindex(index), horizon=horizon, **options)
    rows = rows[y[rows["cutoff"]].notna().to_numpy()]
    by_step = rows.eval("y - forecast").groupby(rows["step"])
    return np.array([ranked(errors, step, coverage) for step, errors in by_step])


@pytest.mark.parametrize("model", [DRIFT, RIDGE], ids=["drift", "ridge"])
@pytest.mark.parametrize("coverage", [0.5, 0.9])
def test_each_end_is_a_ranked_backtest_error(model, coverage):
    y = series(76) - 60  # Not always positive, so errors are not scaled by the level.
    y.iloc[[10, 50, 51]] = np.nan
    X = pd.DataFrame({"x": np.random.default_rng(1).normal(size=76)}, y.index)
    conformal = ConformalForecaster(model, calibration_size=30, n_fits=3).fit(X[:72], y[:72])
    frame = conformal.forecast_interval(4, X[72:], coverage)
    assert_allclose(frame["forecast"], conformal.estimator_.forecast(4, X[72:]))
    assert_allclose(reaches(frame), backtest_reaches(model, X[:72], y[:72], 4, 42, 10, coverage))


def test_a_search_runs_again_for_each_fit():
    y = pd.Series([*[9.0, 11.0] * 12, *range(20, 60, 2)], series(44).index) - 15
    grid, folds = {"strategy": ["mean", "drift"]}, TimeSeriesSplit(2, test_size=2)
    search = GridSearchCV(NaiveForecaster(), grid, cv=folds, scoring="neg_mean_absolute_error")
    model = ConformalForecaster(search, calibration_size=20, n_fits=2).fit(None, y)
    assert model.estimator_.strategy == "drift"
    expected = backtest_reaches(search, None, y, 2, 24, 10, 0.8)
    assert_allclose(reaches(model.forecast_interval(2, coverage=0.8)), expected)
    assert expected[:, 1].min() > 10


def test_errors_keep_their_sign():
    y = np.random.default_rng(0).exponential(size=3000) - 5
    quantiles = ConformalForecaster(NaiveForecaster("mean")).fit(None, y).forecast_quantiles(2)
    assert_allclose(quantiles + 5, [-np.log([0.9, 0.5, 0.1])] * 2, atol=0.15)


@pytest.mark.parametrize("power", [0, 0.5, 1])
def test_errors_scale_with_the_level_as_they_did_in_the_backtest(power):
    rng, level = np.random.default_rng(0), 850 + 750 * np.sin(np.arange(2400) / 150)
    model = ConformalForecaster(NaiveForecaster()).fit(
        None, level + (level / 100) ** power * rng.normal(0, 10, 2400)
    )
    widths = [radii(model.update(None, [size] * 6).forecast_interval(1)) for size in (100, 1600)]
    assert widths[1] / widths[0] == pytest.approx(16**power)


def test_counts_get_no_negative_quantile():
    y = np.random.default_rng(0).poisson(0.4, 200)
    model = ConformalForecaster(RIDGE).fit(None, y)
    assert model.forecast_quantiles(5, quantiles=[0.05]).eq(0).all(axis=None)
    assert model.forecast_samples(5).ge(0).all(axis=None)
    assert model.update(None, [-1]).forecast_quantiles(1, quantiles=[0.05]).lt(0).all(axis=None)


def test_a_model_that_memorises_gets_no_narrow_interval():
    noise = np.random.default_rng(0).normal(size=300)
    model = ConformalForecaster(lag_model(LagFeaturizer(3), DecisionTreeRegressor(random_state=0)))
    assert radii(model.fit(None, noise).forecast_interval(2)).min() > 1.64


@pytest.mark.parametrize(
    "model",
    [
        ConformalForecaster(DRIFT),
        lag_model(Differencer(), ConformalForecaster(NaiveForecaster("mean"))),
    ],
    ids=["alone", "after a difference"],
)
def test_coverage_on_random_walks(model):
    walks = np.random.default_rng(0).standard_t(4, (300, 206)).cumsum(axis=1)
    frames = pd.concat([model.fit(None, walk[:200]).forecast_interval(6) for walk in walks])
    assert 0.87 < interval_coverage(walks[:, 200:].ravel(), frames) < 0.93
    widths = radii(frames).reshape(-1, 6).mean(axis=0)
    assert widths[5] / widths[0] == pytest.approx(6**0.5, rel=0.15)


def test_steps_count_from_the_last_observed_value():
    y = series(80)
    model = ConformalForecaster(RIDGE).fit(None, y[:72])
    expected = model.forecast_interval(6)[3:]
    assert_allclose(model.predict_interval(y.index[75:78]), expected[["lower", "upper"]])
    tail = y[:75].mask(np.arange(75) >= 72)
    assert_allclose(model.update(None, tail[72:]).forecast_interval(3), expected)
    assert_allclose(model.fit(None, tail).forecast_interval(3), expected)


def test_answers_do_not_depend_on_earlier_questions():
    model = ConformalForecaster(RIDGE).fit(None, series())
    restored = pickle.loads(pickle.dumps(model))
    short, long = model.forecast_interval(2), model.forecast_interval(9)
    assert_allclose(restored.forecast_interval(9), long)
    assert_allclose(restored.forecast_interval(2), short)


@pytest.mark.parametrize(
    "model", [NaiveForecaster("seasonal"), lag_model(Differencer(), LagFeaturizer(12), Ridge())]
)
def test_four_years_of_months_give_eighteen_steps(model):
    assert (radii(ConformalForecaster(model).fit(None, series(48)).forecast_interval(18)) > 0).all()


def test_the_backtest_begins_as_soon_as_the_model_can_be_fitted():
    model = ConformalForecaster(NaiveForecaster("seasonal", 30), calibration_size=40, n_fits=1)
    with pytest.raises(ValueError, match=r"step 1 .* has 20"):
        model.fit(None, series(50)).forecast_interval(1, coverage=0.99)


def test_too_few_errors():
    model = ConformalForecaster(DRIFT, calibration_size=10).fit(None, series())
    assert len(model.forecast_interval(2)) == 2
    with pytest.raises(ValueError, match=r"at least 9 .* step 3 .* has 8"):
        model.forecast_interval(3)
    with pytest.raises(ValueError, match=r"at least 19 .* step 1 .* has 10"):
        model.forecast_interval(1, coverage=0.95)
    with pytest.raises(ValueError, match=r"step 11 .* has 0"):
        model.forecast_interval(500, coverage=0.5)
    for tiny in ([1.0], [1.0, 2.0]):
        model = ConformalForecaster(NaiveForecaster()).fit(None, tiny)
        assert model.forecast(1).tolist() == tiny[-1:]
        with pytest.raises(ValueError, match="Too few errors"):
            model.forecast_interval(1)


def test_too_few_errors_at_the_end_of_a_pipeline():
    model = lag_model(Differencer(), ConformalForecaster(DRIFT, calibration_size=10))
    with pytest.raises(ValueError, match="Too few errors"):
        model.fit(None, series()).forecast_interval(2, coverage=0.99)


def test_thinned_origins_meet_every_hour_of_the_day():
    noise = np.random.default_rng(0).normal(size=(400, 24)) * np.where(np.arange(24) < 12, 0.01, 1)
    model = ConformalForecaster(NaiveForecaster("mean"), max_origins=200).fit(None, noise.ravel())
    assert_allclose(radii(model.forecast_interval(24)), 1.28, rtol=0.3)


def test_rows_as_steps_with_calendar_features():
    y = series(70, freq="B").drop(pd.to_datetime(["2000-01-17", "2000-02-14"]))
    inner = lag_model(LagFeaturizer(2), Ridge(), covariates=CalendarFeaturizer(), freq="rows")
    model = ConformalForecaster(inner).fit(None, y[:60])
    (lower, upper), forecast = model.predict_interval(y.index[60:]).T, model.predict(y.index[60:])
    assert ((lower < forecast) & (forecast < upper)).all()


def test_a_model_per_series_gives_each_its_own_interval():
    X, y = panel(a=(0, 60), b=(15, 60), c=(3, 50))
    y = y.where(X["shop"] != "b", 100 * y).mask((X["shop"] == "c") & (X["day"] > "2000-02-19"))
    outside = ConformalForecaster(PerSeriesForecaster(RIDGE, "shop"))
    inside = PerSeriesForecaster(ConformalForecaster(RIDGE), "shop")
    results = [model.fit(X, y).forecast_interval(3) for model in (outside, inside)]
    for shop, rows in X.groupby("shop"):
        alone = ConformalForecaster(RIDGE).fit(rows[["day"]], y[rows.index]).forecast_interval(3)
        for result in results:
            assert_allclose(result.loc[shop], alone)


def test_coverage_of_a_global_model():
    rng, days = np.random.default_rng(0), pd.date_range("2024-01-01", periods=124)
    walks = rng.normal(size=(124, 400)).cumsum(axis=0) * rng.lognormal(size=400)
    frame = pd.DataFrame(walks, days).rename_axis(columns="shop")
    model = ConformalForecaster(global_model()).fit(None, frame[:120].unstack())
    assert 0.87 < interval_coverage(frame[120:].unstack(), model.forecast_interval(4)) < 0.93


def test_a_short_series_can_borrow_errors():
    X, y = panel(a=(0, 60), b=(10, 60), young=(54, 60))
    model = ConformalForecaster(global_model()).fit(X, y)
    with pytest.raises(ValueError, match=r"'young'.*pooled=True"):
        model.forecast_interval(2)
    rows = pd.DataFrame({"shop": "a", "day": pd.date_range("2000-03-03", periods=2)})
    own, pooled = model.predict_interval(rows), model.set_params(pooled=True).fit(X, y)
    assert_allclose(pooled.predict_interval(rows), own)
    frame = pooled.forecast_interval(2)
    assert_allclose(radii(frame.loc["young"]), radii(frame.loc["a"]), rtol=0.7)


def test_a_search_over_a_global_model():
    X, y = panel(a=(0, 60), b=(5, 60))
    grid = {"estimator__lagfeaturizer__lags": [1, 2]}
    folds = PanelTimeSeriesSplit(2, series_id="shop", test_size=3)
    search = GridSearchCV(global_model(), grid, cv=folds)
    frame = ConformalForecaster(search, n_fits=2).fit(X, y).forecast_interval(2)
    assert_allclose(frame["forecast"], search.fit(X, y).best_estimator_.forecast(2))
    assert (radii(frame) > 0).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"estimator": Ridge()}, "PipelineForecaster"),
        ({"calibration_size": 1.5}, "calibration_size"),
        ({"calibration_size": 0}, "calibration_size"),
        ({"n_fits": 0}, "n_fits"),
        ({"max_origins": None}, "max_origins"),
        ({"pooled": "yes"}, "pooled"),
    ],
)
def test_bad_parameters(options, message):
    with pytest.raises(ValueError, match=message):
        ConformalForecaster(**{"estimator": DRIFT, **options}).fit(None, series())


def test_a_calibration_fit_that_explodes_counts_as_a_large_error():
    rng = np.random.default_rng(0)
    y = 100 + rng.normal(size=200)
    y[:100] = 100 + (-1.3) ** np.arange(-90.0, 10)  # The first fit learns to swing ever wider.
    lags = lag_model(LagFeaturizer(1), LinearRegression())
    with pytest.raises(ValueError, match="explodes"):
        lags.fit(None, y[:100]).forecast(24)
    found = ConformalForecaster(lags, calibration_size=100).fit(None, y).forecast_interval(24)
    assert (found["lower"] < 100).all() and (found["upper"] > 100).all()
