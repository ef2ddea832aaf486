"""A hierarchy through the public methods."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_series_equal
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from skts import (
    ConformalForecaster,
    HierarchicalForecaster,
    LagFeaturizer,
    NaiveForecaster,
    PerSeriesForecaster,
    PipelineForecaster,
    StructuralForecaster,
    backtest,
    compare,
)
from skts.compose.hierarchy.reconciliation import METHODS
from skts.evaluation import PanelTimeSeriesSplit, rolling_scorer

KEYS = ["shop", "item"]
LEVELS = [[], ["shop"], ["item"]]
DAYS = pd.date_range("2024-01-01", periods=70)
MEAN = NaiveForecaster("mean")


def sales(seed=0, shops=("x", "y"), items=("p", "q", "r"), days=DAYS[:60]):
    index = pd.MultiIndex.from_product([shops, items, days], names=[*KEYS, "day"])
    rates = np.repeat(2.0 + 5 * np.arange(len(index) // len(days)), len(days))
    values = np.random.default_rng(seed).poisson(rates).astype(float)
    return pd.Series(values, index, name="units").reset_index()


def rough(seed=0):
    """A late start, a discontinued series, one that reports late, and holes."""
    frame = sales(seed)
    key, step = frame["shop"] + frame["item"], (frame["day"] - DAYS[0]).dt.days
    gone = (key == "xp") & (step < 15) | (key == "yq") & (step > 30) | (key == "xr") & (step > 57)
    return frame[~gone & ((np.random.default_rng(seed).random(len(frame)) > 0.04) | (step == 0))]


def lags(series_id=KEYS, regressor=None):
    pipe = make_pipeline(LagFeaturizer(2), regressor or Ridge())
    return PipelineForecaster(pipe, series_id=series_id)


def hierarchy(estimator=MEAN, levels=LEVELS, **options):
    return HierarchicalForecaster(estimator, levels, **{"series_id": KEYS} | options)


def fitted(frame, *arguments, **options):
    return hierarchy(*arguments, **options).fit(frame, frame["units"])


def assert_adds_up(result):
    rows = pd.DataFrame(result).reset_index(KEYS)
    keys, values = rows[KEYS].to_numpy(object), rows.drop(columns=KEYS)
    bottom = (keys != "all").all(axis=1)
    assert not bottom.all()
    for key in set(map(tuple, keys[~bottom])):
        key = np.array(key, object)
        members = bottom & ((keys == key) | (key == "all")).all(axis=1)
        total = values[(keys == key).all(axis=1)]
        assert_allclose(total, values[members].groupby(level=0).sum(), atol=1e-9)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("estimator", [NaiveForecaster("drift"), ConformalForecaster(lags())])
def test_forecasts_and_samples_add_up_and_are_not_negative(method, estimator):
    frame = rough()
    before = frame.copy()
    model = fitted(frame, estimator, method=method)
    forecast, samples = model.forecast(3), model.forecast_samples(3, n_samples=20, random_state=0)
    assert len(forecast) == 12 * 3 and forecast.index.is_monotonic_increasing
    assert forecast.index.get_level_values("day").unique().equals(DAYS[60:63])
    assert (forecast["y", "q"] == 0).all() and (forecast["x", "r"] > 0).all()
    for result in forecast, samples:
        assert_adds_up(result)
        assert np.min(result.to_numpy()) >= 0
    assert_allclose(model.predict(forecast.index.to_frame(index=False)[::-5]), forecast[::-5])
    assert_series_equal(pickle.loads(pickle.dumps(model)).forecast(3), forecast)
    pd.testing.assert_frame_equal(frame, before)


def test_the_base_forecasts_are_those_of_the_summed_data():
    frame = sales()
    plain = lags().fit(frame, frame["units"]).forecast(2)
    assert_allclose(fitted(frame, lags(), method="bottom_up").forecast(2)[plain.index], plain)
    total = lags(None).fit(None, frame.groupby("day")["units"].sum()).forecast(2)
    assert_allclose(fitted(frame, lags(None), method="top_down").forecast(2)["all", "all"], total)


@pytest.mark.parametrize(
    "shops",
    [
        [10, 9],
        [0.5, 2.0],
        [False, True],
        pd.to_datetime(["2001", "2000"]),
        pd.Categorical(["x", "y"]),
    ],
)
def test_keys_of_any_type(shops):
    frame, named = sales(shops=shops, items=[1, 2, 3]), sales()
    model = fitted(frame[frame["item"] < 3].sample(frac=1, random_state=0))
    expected = fitted(named[named["item"] < "r"])
    model.update(frame[frame["item"] == 3], frame["units"][frame["item"] == 3])
    expected.update(named[named["item"] == "r"], named["units"][named["item"] == "r"])
    forecast = model.forecast(2)
    assert_adds_up(forecast)
    for key, name in ((shops[1], 3), ("y", "r")), (("all", 1), ("all", "p")):
        assert_allclose(forecast.loc[key], expected.forecast(2).loc[name])


def test_a_hole_does_not_lower_a_total():
    frame = sales().assign(units=10.0)
    frame.loc[[20, 21, 59], "units"] = np.nan
    for data in frame, frame.dropna():
        for estimator in MEAN, NaiveForecaster():
            assert_allclose(
                fitted(data, estimator, method="top_down").forecast(2)["all", "all"], 60
            )


@pytest.mark.parametrize("n_days", [3, 7, 8, 18])
def test_an_item_out_of_stock_goes_on_and_a_discontinued_one_leaves_the_others_alone(n_days):
    frame = sales(shops=["x"], items=["p", "q"])
    frame["units"] = np.repeat([100, 50], 60) + np.tile(np.sin(np.arange(60) ** 2), 2)
    out = (frame["item"] == "p") & (frame["day"] >= DAYS[60 - n_days])
    blank = frame.assign(units=frame["units"].mask(out))
    updated = fitted(frame[frame["day"] < DAYS[40]], NaiveForecaster())
    for _, rows in blank[blank["day"] >= DAYS[40]].groupby("day"):
        updated.update(rows, rows["units"])
    for model in updated, fitted(blank), fitted(blank, NaiveForecaster(), missing_rows="zero"):
        assert_allclose(model.forecast(1)["x"], [150, 100, 50], atol=4)
    for estimator in MEAN, NaiveForecaster():
        forecast = fitted(frame[~out], estimator).forecast(1)["x"]
        assert_allclose(forecast, [150, 100, 50] if n_days < 7 else [50, 0, 50], atol=4)


def test_a_closure_discontinues_nothing():
    frame = sales().assign(units=lambda rows: np.where(rows["day"] < DAYS[30], 10.0, np.nan))
    model = fitted(frame)
    assert_allclose(model.forecast(1)["all", "all"], 60)
    assert_allclose(model.forecast_origins([-9, 40], 1)[0], 60)


def test_only_series_that_were_negative_are_forecast_so():
    frame = sales(days=DAYS[:10]).assign(units=np.tile(np.arange(9.0, -1, -1), 6))
    frame.loc[:9, "units"] -= 1
    forecast = fitted(frame, NaiveForecaster("drift"), method="bottom_up").forecast(2)
    assert forecast["x", "p"].tolist() == [-2, -3] and (forecast["y"] == 0).all()


@settings(max_examples=8)
@given(st.integers(0, 999), st.sampled_from(["unknown", "zero"]), st.sampled_from(METHODS))
def test_a_backtest_equals_fit_and_update_without_the_later_rows(seed, missing_rows, method):
    frame, options = rough(seed), {"missing_rows": missing_rows, "method": method}
    model = hierarchy(lags(), **options)
    results = backtest(model, frame, frame["units"], horizon=2, initial=25, stride=8)
    seen = None
    for cutoff, rows in results.groupby("cutoff"):
        new = frame[(frame["day"] <= cutoff) & (seen is None or frame["day"] > seen)]
        (model.fit if seen is None else model.update)(new, new["units"])
        assert_allclose(model.forecast(2)[rows.set_index([*KEYS, "time"]).index], rows["forecast"])
        seen = cutoff


@pytest.mark.parametrize("missing_rows", ["unknown", "zero"])
def test_updates_bring_new_items_revisions_and_late_rows(missing_rows):
    frame = pd.concat([sales(), sales(1, ["x", "z"], ["new"], DAYS[52:60])], ignore_index=True)
    options = {"missing_rows": missing_rows, "method": "top_down"}
    first = frame[(frame["day"] < DAYS[55]) & (frame["item"] != "new")]
    model = fitted(
        first.assign(units=first["units"] + (first["day"] == DAYS[54])),
        NaiveForecaster("seasonal"),
        **options,
    )
    for _, rows in frame[(frame["day"] >= DAYS[54]) | (frame["item"] == "new")].groupby(KEYS):
        model.update(rows, rows["units"])
    forecast = model.forecast(7)
    assert_series_equal(forecast, fitted(frame, NaiveForecaster("seasonal"), **options).forecast(7))
    assert_allclose(forecast["all", "all"], frame.groupby("day")["units"].sum()[-7:])
    assert len(forecast["z", "all"]) == len(forecast["all", "new"]) == 7
    with pytest.raises(ValueError, match="stands for a total"):
        model.update(rows.assign(shop="all"), rows["units"])
    assert_series_equal(model.forecast(7), forecast)


def test_an_item_of_one_day_is_forecast():
    frame = pd.concat([sales(), sales(1, ["x"], ["new"], DAYS[59:60])], ignore_index=True)
    with pytest.warns(UserWarning, match="fallback"):
        forecast = fitted(frame, NaiveForecaster("seasonal")).forecast(2)
    assert_allclose(forecast["x", "new"], frame["units"].iloc[-1], atol=1.5)
    assert_adds_up(forecast)


def test_history_continues_other_series():
    other = sales(1, ["x", "z"], ["p", "s"])
    history = other.set_index([*KEYS, "day"])["units"]
    forecast = fitted(sales(), NaiveForecaster()).forecast(2, history=history)
    assert_series_equal(forecast, fitted(other, NaiveForecaster()).forecast(2))


def test_totals_take_the_mean_of_their_members_covariates():
    frame = sales(days=DAYS[:63])
    frame["price"] = np.random.default_rng(0).normal(size=len(frame))
    frame["size"] = frame["item"].map({"p": 1.0, "q": 2.0, "r": 6.0})
    frame["units"] = 50 + 9 * frame["price"] + 0.01 * frame["units"]
    past, future = frame[frame["day"] < DAYS[60]], frame[frame["day"] >= DAYS[60]]
    model = fitted(past, lags(regressor=LinearRegression()), method="top_down")
    forecast = model.forecast(3, future.drop(columns=["units", "size"]))
    assert_allclose(forecast["all", "all"], future.groupby("day")["units"].sum(), atol=0.5)
    with pytest.raises(ValueError, match=r"covariates \['price'\]"):
        model.forecast(3)
    with pytest.raises(ValueError, match=r"no value of \['price'\].*'y', 'r'"):
        model.forecast(3, future[:-3])
    ended = fitted(past[:-20], lags(regressor=LinearRegression()))
    assert (ended.forecast(3, future[:-3])["y", "r"] == 0).all()


@pytest.mark.parametrize("method", ["bottom_up", "mint"])
def test_quantiles_allow_for_what_the_series_and_the_steps_share(method):
    frame, rng = sales(days=pd.date_range("2020", periods=900)), np.random.default_rng(0)
    frame["units"] = 999 + (rng.normal(size=(6, 900)) + rng.normal(size=900)).cumsum(1).ravel()
    model, spread = fitted(frame, NaiveForecaster(), method=method), (36 + 6) ** 0.5
    quantiles = model.forecast_quantiles(4, quantiles=[0.8413, 0.1587])
    widths = (quantiles[0.8413] - quantiles[0.1587]) / 2
    assert_allclose(widths["all", "all"], spread * np.sqrt([1, 2, 3, 4]), rtol=0.1)
    assert_allclose(widths["x", "p"], np.sqrt([2, 4, 6, 8]), rtol=0.1)
    totals = model.forecast_samples(4, random_state=0).loc["all", "all"].sum()
    assert totals.std() == pytest.approx(spread * (1 + 4 + 9 + 16) ** 0.5, rel=0.1)


def test_backtest_and_compare_score_each_level():
    frame = sales()[:-15]
    frame = frame.drop(50)
    plan = {"horizon": 2, "initial": 40, "stride": 2}
    results = backtest(hierarchy(), frame, frame["units"], quantiles=[0.5], **plan)
    sums = frame.groupby("day")["units"].sum().mask(lambda y: y.index == DAYS[50])
    assert_allclose(results.loc[results["level"] == "total", "y"], sums[40:])
    models = {
        "mint": hierarchy(),
        "base": PerSeriesForecaster(MEAN, KEYS),
        "top": hierarchy(MEAN, [[]]),
    }
    board = compare(models, frame, frame["units"], **plan)
    errors = (results["y"] - results["forecast"]).abs().groupby(results["level"], observed=True)
    names = ["mae total", "mae shop", "mae item", "mae shop/item"]
    assert board.columns[-4:].tolist() == names
    assert_allclose(board.loc["mint", names].astype(float), errors.mean())
    assert board.loc["base", "status"] == "ok" and "different levels" in board.loc["top", "error"]


def test_a_series_that_begins_after_a_backtests_fit_still_counts_in_the_total():
    frame = sales().assign(units=10.0)[45:]
    results = backtest(hierarchy(method="bottom_up"), frame, frame["units"], horizon=1, initial=44)
    assert results.query("level == 'total'")["forecast"].tolist() == [50] * 2 + [60] * 14


def test_a_search_tunes_the_method_and_the_estimator():
    frame, cv = sales(), PanelTimeSeriesSplit(2, series_id=KEYS, test_size=5)
    grid = {"method": ["bottom_up", "mint"], "estimator__strategy": ["last", "mean"]}
    search = GridSearchCV(hierarchy(), grid, cv=cv, scoring=rolling_scorer("rmsse", horizon=2))
    assert search.fit(frame, frame["units"]).best_params_["estimator__strategy"] == "mean"
    results = backtest(search, frame, frame["units"], horizon=2, initial=58)
    assert_adds_up(results.set_index([*KEYS, "time"])["forecast"])


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (hierarchy(levels=["shop"]), "levels must list"),
        (hierarchy(levels=[["town"]]), "'town', which is not in series_id"),
        (hierarchy(levels=[KEYS]), "has no total"),
        (hierarchy(method="best"), "method must be"),
        (hierarchy(Ridge()), "must be a forecaster"),
        (hierarchy(NaiveForecaster("best")), "strategy must be"),
        (hierarchy(lags("item")), "The estimator has series_id='item'"),
        (ConformalForecaster(hierarchy()), "cannot be inside"),
    ],
)
def test_bad_settings_are_refused(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(sales(), sales()["units"])


@pytest.mark.parametrize("series_id", [None, "hotel"])
@pytest.mark.parametrize("method", ["mint", "top_down", "bottom_up"])
def test_bounds_hold_for_the_bottom_series_and_not_for_their_total(method, series_id):
    noise = np.random.default_rng(0).normal(size=(80, 2))
    y = pd.DataFrame(np.linspace([60, 20], [95, 60], 80) + noise).rename_axis(columns="hotel")
    y = y.set_axis(pd.date_range("2024", periods=80)).unstack()
    base = StructuralForecaster(1, bounds=(10, 100), series_id=series_id)
    model = HierarchicalForecaster(base, [[]], series_id="hotel", method=method).fit(None, y)
    assert not getattr(model.estimators_.get("total"), "failures_", None)
    samples, forecast = model.forecast_samples(40, random_state=0), model.forecast(40)
    for result in samples, forecast:
        assert 97 < result.loc[[0, 1]].max(axis=None) <= 100 < result.loc["all"].min(axis=None)
        assert_allclose(result.loc["all"], result.loc[0] + result.loc[1])
    assert_allclose(model.forecast_components(40).sum(axis=1), forecast)
    with pytest.raises(ValueError, match="2024-01-04.* in series 1, outside the bounds"):
        model.fit(None, y.mask(np.arange(160) == 83, 101))
