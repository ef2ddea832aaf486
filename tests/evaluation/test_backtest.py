import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from joblib import parallel_config
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.base import clone
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.preprocessing import OneHotEncoder

from skts import (
    AutoForecaster,
    CalendarFeaturizer,
    Differencer,
    ETSForecaster,
    HierarchicalForecaster,
    IntermittentForecaster,
    LagFeaturizer,
    NaiveForecaster,
    PerSeriesForecaster,
    backtest,
    parallel,
)
from skts.evaluation import PanelTimeSeriesSplit
from tests.zoo import FORECASTERS, lag_model

DRIFT = NaiveForecaster("drift")
plans = st.fixed_dictionaries(
    {
        "horizon": st.integers(1, 3),
        "initial": st.integers(62, 65),
        "stride": st.integers(1, 3),
        "gap": st.integers(0, 2),
        "refit": st.sampled_from([3, False, True]),
        "window": st.sampled_from([60, None]),
    }
)
holes = st.lists(st.integers(58, 71), max_size=2)


def series(size=72, seed=0, freq="MS"):
    t, noise = np.arange(size), np.random.default_rng(seed).normal(size=size)
    values = 50 + 0.3 * t + 4 * np.sin(2 * np.pi * t / 12) + noise
    return pd.Series(values, pd.date_range("2000-01-03", periods=size, freq=freq), name="sales")


def panel(**spans):
    """A shuffled long frame of daily series, each given as (first step, stop)."""
    parts = [
        series(stop, seed, "D")[start:].rename_axis("day").reset_index().assign(shop=shop)
        for seed, (shop, (start, stop)) in enumerate(spans.items())
    ]
    frame = pd.concat(parts, ignore_index=True).sample(frac=1, random_state=0)
    return frame[["shop", "day"]], frame["sales"]


def slow_loop(
    model, X, y, horizon, initial, stride=1, gap=0, refit=False, window=None, coverage=None
):
    def rows(start, stop):
        return None if X is None else X.iloc[start:stop]

    parts = []
    for number, origin in enumerate(range(initial, len(y) - gap - horizon + 1, stride)):
        if number == 0 or (refit and number % refit == 0):
            start = max(origin - (window or origin), 0)
            fitted = clone(model).fit(rows(start, origin), y.iloc[start:origin])
            fitted = getattr(fitted, "best_estimator_", fitted)
        else:
            fitted.update(rows(origin - stride, origin), y.iloc[origin - stride : origin])
        ahead = gap + horizon, rows(origin, origin + gap + horizon)
        if coverage:
            part = fitted.forecast_interval(*ahead, coverage)
        else:
            part = fitted.forecast(*ahead).to_frame("forecast")
        known = {"cutoff": y.index[origin - 1], "time": part.index, "step": range(1, len(part) + 1)}
        parts.append(pd.DataFrame({**known, "y": y[part.index], **part})[gap:])
    return pd.concat(parts, ignore_index=True)


def same(result, expected):
    assert_frame_equal(result, expected, check_dtype=False, rtol=1e-7)


@pytest.mark.parametrize("name", FORECASTERS)
@settings(max_examples=4)
@given(plan=plans, missing=holes)
def test_equals_the_slow_loop(name, plan, missing):
    model, y = FORECASTERS[name], series()
    y.iloc[missing] = np.nan
    coverage = 0.8 if hasattr(model, "forecast_interval") else None
    result = backtest(model, None, y, coverage=coverage, **plan)
    same(result, slow_loop(model, None, y, coverage=coverage, **plan))


@pytest.mark.parametrize("name", FORECASTERS)
@settings(max_examples=3)
@given(plan=plans, missing=holes, changed=st.integers(65, 69))
def test_later_values_change_no_earlier_forecast(name, plan, missing, changed):
    model, y = FORECASTERS[name], series()
    y.iloc[missing] = np.nan
    X, other = series().to_frame("copy"), y.copy()
    other.iloc[changed:] = 80 + np.arange(len(y) - changed)
    coverage = 0.8 if hasattr(model, "forecast_interval") else None
    # The column of X stays as it was, so it stops being a copy of y at the change.
    before, after = (
        backtest(model, X, values, coverage=coverage, **plan).drop(columns="y")
        for values in (y, other)
    )
    early = before["cutoff"] < y.index[changed]
    assert early.any()
    assert_frame_equal(before[early], after[early], rtol=1e-12)


def test_gap_is_counted_in_the_step():
    result = backtest(DRIFT, None, range(12), horizon=2, initial=4, gap=3, stride=3)
    expected = [[3, 7, 4, 7, 7], [3, 8, 5, 8, 8], [6, 10, 4, 10, 10], [6, 11, 5, 11, 11]]
    assert result.to_numpy().tolist() == expected


@pytest.mark.parametrize("refit", [False, 2, True])
def test_data_as_users_have_it(refit):
    y = series(30)
    y.iloc[[5, 19, 22]] = np.nan
    options = {"horizon": 2, "initial": 20, "refit": refit}
    expected, given = slow_loop(DRIFT, None, y, **options), y.dropna()
    frame = given.rename_axis("when").reset_index().sample(frac=1, random_state=0)
    polars = pl.DataFrame({name: column.to_numpy() for name, column in frame.items()})
    dated = [(None, given[::-1]), (frame, frame["sales"]), (polars, polars["sales"])]
    for X, values in dated:
        same(backtest(DRIFT, X, values, **options), expected)
    labelled = y.set_axis(range(100, 250, 5)).dropna()
    others = [
        (None, y.tolist()),
        (y.to_numpy()[:, None], y.to_numpy()),
        (given.index.strftime("%Y-%m"), given.to_numpy()),
        (None, given.to_period("M")),
        (None, given.tz_localize("Asia/Tokyo")),
        (labelled.to_frame(), labelled),
    ]
    for X, values in others:
        result = backtest(DRIFT, X, values, **options)
        same(result.iloc[:, 2:], expected.iloc[:, 2:])
    assert result.loc[0, ["cutoff", "time"]].tolist() == [195, 200]


def test_a_short_window_keeps_the_frequency_of_the_whole():
    y = pd.Series(np.arange(15.0), pd.bdate_range("2024-01-01", periods=15).tolist())
    X = pd.DataFrame({"id": 1}, y.index)
    for data in ((DRIFT, None), (PerSeriesForecaster(DRIFT, "id"), X)):
        result = backtest(*data, y, horizon=3, initial=3, window=3, refit=4)
        assert_allclose(result["forecast"], result["y"])


def test_rows_as_steps():
    y = series(40, freq="B").drop(pd.to_datetime(["2000-01-17", "2000-02-14", "2000-02-15"]))
    model = lag_model(LagFeaturizer(2), Ridge(), covariates=CalendarFeaturizer())
    result = backtest(model, None, y, horizon=3, initial=25, refit=True, freq="rows")
    fitted = clone(model).set_params(freq="rows").fit(None, y[:29])
    at_cutoff = result[result["cutoff"] == y.index[28]]
    assert at_cutoff["time"].tolist() == y.index[29:32].tolist()
    assert_allclose(at_cutoff["forecast"], fitted.predict(y.index[29:32]))


def test_covariates_known_ahead_past_and_categorical():
    y, rng = series(40), np.random.default_rng(1)
    X = pd.DataFrame(rng.normal(size=(40, 2)), y.index, ["price", "rain"])
    kinds = pd.DataFrame({"kind": rng.choice(["a", "b"], 40)}, y.index)
    direct = {"strategy": "direct", "max_horizon": 3, "past_covariates": ["rain"]}
    encoder = OneHotEncoder(sparse_output=False)
    cases = [
        (lag_model(LagFeaturizer(2), Ridge(), **direct), X),
        (lag_model(LagFeaturizer(2), Ridge(), covariates=encoder), kinds),
    ]
    options = {"horizon": 2, "initial": 30, "gap": 1, "refit": 3}
    for model, table in cases:
        same(
            backtest(model, table[::-1], y[::-1], **options), slow_loop(model, table, y, **options)
        )


def test_covariates_are_carried_over_a_hole_with_a_warning():
    y, rng = series(30), np.random.default_rng(1)
    X = pd.DataFrame({"price": rng.normal(size=30), "sale": rng.random(30) < 0.5}, y.index)
    model, kept = lag_model(LagFeaturizer(2), Ridge()), np.arange(30) != 24
    with pytest.warns(UserWarning, match="carried forward"):
        result = backtest(model, X[kept], y[kept], horizon=3, initial=20)
    filled = X[kept].reindex(y.index, method="ffill")
    same(result, backtest(model, filled, y.where(kept), horizon=3, initial=20))


def test_a_search_chooses_on_the_training_part_only():
    y = pd.Series([*[9.0, 11.0] * 10, *range(20, 60, 2)], series(40).index)
    grid, folds = {"strategy": ["mean", "drift"]}, TimeSeriesSplit(2, test_size=2)
    search = GridSearchCV(NaiveForecaster(), grid, cv=folds, scoring="neg_mean_absolute_error")
    options = {"horizon": 2, "initial": 20, "stride": 6, "refit": 2}
    result = backtest(search, None, y, **options)
    same(result, slow_loop(search, y.to_frame("y"), y, **options))
    assert_allclose(result["forecast"][:4], 10)
    assert result["forecast"].iloc[-1] > 50
    assert not hasattr(search, "best_params_")
    y.iloc[18] = np.nan  # A stock scorer would refuse it.
    assert backtest(search, None, y, **options)["forecast"].notna().all()


@pytest.mark.parametrize("initial", ["2001-08", pd.Timestamp("2001-08-15")])
def test_initial_as_a_time(initial):
    result = backtest(DRIFT, None, series(30), horizon=1, initial=initial)
    assert result["cutoff"][0] == pd.Timestamp("2001-08-01")


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_parallel_equals_serial(backend):
    options = {"horizon": 2, "initial": 20, "refit": "always"}
    with parallel_config(backend):
        result = backtest(DRIFT, None, series(), n_jobs=2, **options)
    assert_frame_equal(result, backtest(DRIFT, None, series(), **options))


def test_progress_shows_on_long_runs_only(capsys, monkeypatch):
    def shown(**options):
        backtest(DRIFT, None, range(8), horizon=1, refit=True, **options)
        return capsys.readouterr().err

    monkeypatch.setattr(parallel, "SECONDS_BEFORE_PROGRESS", 0)
    assert not shown()  # As in a log.
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setattr(parallel, "SECONDS_BEFORE_PROGRESS", 3600)
    assert not shown()
    monkeypatch.setattr(parallel, "SECONDS_BEFORE_PROGRESS", 0)
    assert "backtest" in shown()
    assert not shown(progress=False)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"horizon": 0}, "horizon"),
        ({"initial": 29}, "at least .* 31 steps"),
        ({"initial": 0.5}, "initial"),
        ({"initial": "1990"}, "before the data"),
        ({"initial": "soon"}, "a time like"),
        ({"stride": 0}, "stride"),
        ({"gap": -1}, "gap"),
        ({"refit": "often"}, "refit"),
        ({"window": 0}, "window"),
        ({"coverage": 90}, "coverage"),
        ({"estimator": Ridge()}, "PipelineForecaster"),
        ({"estimator": lag_model(LagFeaturizer(2), Ridge()), "coverage": 0.9}, "Conformal"),
        ({"estimator": NaiveForecaster(freq="rows"), "freq": "MS"}, "one frequency"),
        ({"estimator": PerSeriesForecaster(DRIFT, "time")}, "Rename"),
        ({"y": []}, "no rows"),
        ({"y": pd.Series([1.0, 2, 3, 4], [3, 2, 1, 0])}, "reset_index"),
        ({"y": pd.Series([1.0, 2, 3, 4], list("abcd"))}, "pd.to_datetime"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(ValueError, match=message):
        backtest(**{"estimator": DRIFT, "X": None, "y": series(30), "horizon": 2, **options})


def test_a_failed_fit_names_its_cutoff():
    with pytest.raises(ValueError, match="at least 2") as caught:
        backtest(DRIFT, None, series(), horizon=1, initial=1)
    assert "2000-02-01" in caught.value.__notes__[0]


def global_model(**options):
    return lag_model(
        Differencer(), LagFeaturizer(3), LinearRegression(), series_id="shop", **options
    )


@pytest.mark.parametrize("refit", [False, 2])
@pytest.mark.parametrize("freq", [None, "rows"])
def test_a_model_per_series_equals_separate_backtests(refit, freq):
    X, y = panel(a=(0, 30), b=(7, 30), c=(3, 25), d=(0, 12))
    X, y = X.drop([18, 22]), y.drop([18, 22])
    options = {"horizon": 3, "gap": 1, "stride": 2, "refit": refit, "coverage": 0.8}
    model = PerSeriesForecaster(DRIFT, "shop", freq=freq)
    result = backtest(model, X, y, initial=19, **options)
    assert result.columns[0] == "shop" and result["shop"].unique().tolist() == list("abc")
    for shop, rows in result.groupby("shop"):
        own = y[X["shop"] == shop].set_axis(X["day"][X["shop"] == shop]).sort_index()
        full = own.reindex(pd.date_range(own.index[0], X["day"].max()))
        expected = backtest(DRIFT, None, full, initial="2000-01-21", **options)
        same(rows.iloc[:, 1:].reset_index(drop=True), expected[expected["time"] <= own.index[-1]])


def test_a_global_model_equals_the_slow_loop():
    X, y = panel(a=(0, 30), b=(7, 30), c=(3, 25), d=(0, 12))
    X = X.assign(price=np.random.default_rng(0).normal(size=len(X)))
    result = backtest(global_model(), X, y, horizon=2, initial=20, stride=2, refit=3)
    for number, (cutoff, rows) in enumerate(result.groupby("cutoff")):
        seen = X["day"] <= cutoff
        if number % 3 == 0:
            model = global_model().fit(X[seen], y[seen])
        else:
            model.update(X[seen], y[seen])
        wanted = X[~seen & (X["day"] <= cutoff + pd.Timedelta(days=2))].sort_values(["shop", "day"])
        assert_allclose(rows["y"], y[wanted.index])
        assert_allclose(rows["forecast"], model.predict(wanted))
    assert number == 4


def test_forms_of_a_panel():
    X, y = panel(a=(0, 30), b=(7, 28))
    options = {"horizon": 2, "initial": 20, "refit": 4}
    expected = backtest(global_model(), X, y, **options)
    polars = pl.DataFrame({"shop": X["shop"].tolist(), "day": X["day"].to_numpy()})
    indexed = y.set_axis(pd.MultiIndex.from_frame(X))
    for data in ((polars, pl.Series(y.to_numpy())), (None, indexed)):
        same(backtest(global_model(), *data, **options), expected)
    X, y = X.sort_index(), y.sort_index()
    steps = X[["shop"]].set_axis(X["day"].dt.day_of_year)
    result = backtest(global_model(), steps, y.to_numpy(), **options)
    assert_allclose(result["forecast"], expected["forecast"])
    assert result["time"].tolist() == expected["time"].dt.day_of_year.tolist()


@pytest.mark.parametrize("refit", [False, 4, True])
def test_a_late_series_is_forecast_from_its_start(refit):
    X, y = panel(a=(0, 30), late=(21, 30))
    result = backtest(global_model(), X, y, horizon=1, initial=20, refit=refit)
    assert result.groupby("shop").size().to_dict() == {"a": 10, "late": 8}


@pytest.mark.parametrize(
    "model",
    [
        PerSeriesForecaster(NaiveForecaster("mean"), "shop"),
        PerSeriesForecaster(ETSForecaster(), "shop"),
        IntermittentForecaster(series_id="shop"),
        AutoForecaster(series_id="shop"),
        global_model(),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_late_series_joins_as_by_update(model):
    X, y = panel(early=(22, 34), main=(0, 34), new=(25, 34))
    result = backtest(model, X, y, horizon=1, initial=20)
    model = clone(model).fit(X[seen := X["day"] <= result["cutoff"].min()], y[seen])
    for cutoff, rows in result.groupby("cutoff"):
        if (new := ~seen & (X["day"] == cutoff)).any():
            model.update(X[new], y[new])
        assert_allclose(rows["forecast"], model.forecast(1), rtol=1e-6)


@pytest.mark.filterwarnings("ignore:.*left out at some cutoffs")
def test_a_hierarchy_adds_up_after_late_series_join():
    X, y = panel(early=(22, 40), main=(0, 40), new=(27, 40), other=(0, 40))
    model = HierarchicalForecaster(NaiveForecaster("drift"), [[]], series_id="shop")
    result = backtest(model, X, y, horizon=2, initial=20)
    table = result.pivot(index=["cutoff", "step"], columns="shop", values="forecast")
    assert table[-16:].notna().all(axis=None)
    assert_allclose(table.pop("all"), table.sum(axis=1))


def test_a_late_series_waits_until_it_is_long_enough():
    X, y = panel(a=(0, 30), late=(19, 30))
    model = PerSeriesForecaster(NaiveForecaster("seasonal", 7), "shop")
    with pytest.warns(UserWarning, match="too short for the model"):
        result = backtest(model, X, y, horizon=1, initial=20)
    first_days = X[X["shop"] == "late"].sort_values("day").index[:4]
    assert_allclose(result["forecast"][result["shop"] == "late"], y[first_days])


def test_no_series_gives_away_its_later_values():
    X, y = panel(a=(0, 30), b=(7, 30), c=(3, 25))
    grid = {"estimator__lagfeaturizer__lags": [1, 3]}
    folds = PanelTimeSeriesSplit(2, series_id="shop", test_size=2)
    search, change = GridSearchCV(global_model(), grid, cv=folds), pd.Timestamp("2000-01-26")
    before, after = (
        backtest(search, X, values, horizon=2, initial=20, refit=3)
        for values in (y, y.mask((X["day"] >= change) & (X["shop"] == "a"), 0))
    )
    moved = before["forecast"] != after["forecast"]
    assert before["cutoff"][moved].min() == change


def test_a_mistyped_time_in_a_panel():
    X, y = panel(a=(0, 30), b=(7, 30))
    X.loc[40, "day"] = pd.Timestamp("2200-01-01")
    with pytest.raises(ValueError, match="Less than half.*series 'b'.*2200"):
        backtest(global_model(), X, y, horizon=1)
