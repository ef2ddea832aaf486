import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit

from skts.evaluation import PanelTimeSeriesSplit, temporal_split
from tests.evaluation.test_backtest import global_model, panel, series


@pytest.mark.parametrize(
    ("ratios", "sizes"),
    [((0.6, 0.2, 0.2), [60, 20, 20]), ((0.7, 0.15, 0.15), [70, 15, 15]), ((0.9, 0.1), [90, 10])],
)
def test_ratios(ratios, sizes):
    y = series(100)
    parts = temporal_split(y, ratios=ratios)
    assert [len(part) for part in parts] == sizes
    assert pd.concat(parts).equals(y) and parts[1].index.freq == y.index.freq


def test_arrays_are_put_in_time_order_together():
    y = series(10)
    shuffled = y.sample(frac=1, random_state=0)
    frame = pl.DataFrame({"t": shuffled.index.to_numpy()})
    _, _, _, *parts = temporal_split(frame, shuffled.to_numpy())
    assert np.concatenate(parts).tolist() == y.tolist()
    assert temporal_split(frame)[2]["t"].to_list() == y.index[8:].tolist()
    assert temporal_split(shuffled.to_numpy(), shuffled)[2].tolist() == y[8:].tolist()
    assert temporal_split(shuffled.index, shuffled)[1].equals(y.index[6:8])
    assert temporal_split(np.arange(10).reshape(5, 2))[2].tolist() == [[8, 9]]


def test_a_panel_is_split_between_times_and_loses_no_row():
    X, y = panel(a=(0, 10), b=(7, 10))
    indexed = y.set_axis(pd.MultiIndex.from_frame(X))
    for parts in (temporal_split(X), temporal_split(indexed, series_id="shop")):
        assert [len(part) for part in parts] == [6, 3, 4]


@pytest.mark.parametrize(
    ("arrays", "ratios", "message"),
    [
        ([range(9)], (0.5, 0.2), "sum to 1"),
        ([range(9)], 0.8, "two or more"),
        ([range(9)], (1.2, -0.2), "positive"),
        ([range(2)], (0.6, 0.2, 0.2), "too few"),
        ([range(9), range(8)], (0.5, 0.5), "same length"),
        ([], (0.5, 0.5), "one or more"),
        ([[]], (0.5, 0.5), "no rows"),
        ([pd.Series([1, 2, 3], [2, 0, 1])], (0.5, 0.5), "reset_index"),
        ([pd.Series([1, 2], ["02/01/2020", "01/01/2020"])], (0.5, 0.5), "pd.to_datetime"),
    ],
)
def test_bad_split(arrays, ratios, message):
    with pytest.raises(ValueError, match=message):
        temporal_split(*arrays, ratios=ratios)


@given(
    st.integers(2, 4),
    st.none() | st.integers(1, 9),
    st.none() | st.integers(1, 4),
    st.integers(0, 2),
)
def test_folds_are_those_of_the_distinct_times(n_splits, max_train_size, test_size, gap):
    X, _ = panel(a=(0, 30), b=(4, 22), c=(25, 30))
    options = {"max_train_size": max_train_size, "test_size": test_size, "gap": gap}
    days = X["day"].drop_duplicates().sort_values().to_numpy()
    ours = list(PanelTimeSeriesSplit(n_splits, series_id="shop", **options).split(X))
    assert len(ours) == n_splits
    for (train, test), (early, late) in zip(ours, TimeSeriesSplit(n_splits, **options).split(days)):
        trained = X["day"].isin(days[early])
        tested = X["day"].isin(days[late]) & X["shop"].isin(X["shop"][trained])
        assert train.tolist() == np.flatnonzero(trained).tolist()
        assert test.tolist() == np.flatnonzero(tested).tolist()


def test_missing_values_are_no_history():
    X, y = panel(a=(0, 10), b=(0, 10))
    y = y.mask((X["shop"] == "b") & (X["day"] < "2000-01-08"))
    folds = PanelTimeSeriesSplit(3, series_id="shop", test_size=2, min_history=3).split(X, y)
    assert [set(X["shop"].iloc[np.r_[rows]]) for rows in folds] == [{"a"}, {"a"}, {"a", "b"}]


def test_a_stock_search_with_series_that_begin_late():
    X, y = panel(a=(0, 40), b=(5, 36), young=(28, 40), new=(37, 40))
    folds = PanelTimeSeriesSplit(2, series_id="shop", test_size=5, min_history=3)
    grid = {"estimator__lagfeaturizer__lags": [1, 2]}
    search = GridSearchCV(global_model(), grid, cv=folds, error_score="raise")
    scores = search.fit(X, y).cv_results_["mean_test_score"]
    assert len(search.best_estimator_.forecast(1)) == 4
    polars = pl.DataFrame({"shop": X["shop"].tolist(), "day": X["day"].to_numpy()})
    search.fit(polars, pl.Series(y.to_numpy()))
    assert search.cv_results_["mean_test_score"] == pytest.approx(scores)
    assert "min_history=3" in repr(folds)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_splits": 1}, "n_splits"),
        ({"test_size": 0}, "test_size"),
        ({"n_splits": 40}, "folds"),
        ({"series_id": "store"}, "must be a column"),
        ({"min_history": 2}, "set series_id"),
        ({"series_id": "shop", "min_history": 99}, "no series has"),
    ],
)
def test_bad_folds(options, message):
    with pytest.raises(ValueError, match=message):
        list(PanelTimeSeriesSplit(**options).split(*panel(a=(0, 20), b=(5, 20))))
