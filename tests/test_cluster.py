"""Parallel work on a real Dask cluster, with worker processes on loopback."""

import logging
import os
from pathlib import Path

import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose
from sklearn.model_selection import GridSearchCV

from skts import (
    ARIMARegressor,
    HierarchicalForecaster,
    NaiveForecaster,
    PerSeriesForecaster,
    backtest,
    cluster,
)
from skts.evaluation import PanelTimeSeriesSplit

pytestmark = [
    pytest.mark.xdist_group("cluster"),
    pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::DeprecationWarning:distributed"),
    pytest.mark.filterwarnings("ignore:Running on a single-machine scheduler"),  # On purpose.
]


class Witness(NaiveForecaster):
    """Records its process; with a ``folder``, the first one to see the value 1300 kills its own."""

    def __init__(self, strategy="drift", folder=None, freq=None):
        super().__init__(strategy, freq=freq)
        self.folder = folder

    def _fit(self, data):
        if self.folder and data.y[0] == 1300 and not Path(self.folder, "died").exists():
            Path(self.folder, "died").touch()
            os._exit(1)
        self.process_ = os.getpid()
        return super()._fit(data)


@pytest.fixture(scope="module")
def client():
    local = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **local) as workers,
        Client(workers) as client,
    ):
        yield client


@pytest.fixture
def frame():
    ids, t = np.repeat(np.arange(24), 30), np.tile(np.arange(30), 24)
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(t, "D")
    return pd.DataFrame({"id": ids, "day": days, "y": 100.0 * ids + t**1.5})


def test_results_equal_local_ones(client, frame):
    model = PerSeriesForecaster(Witness(), "id", n_jobs=-1)
    grid, cv = {"estimator__strategy": ["last", "drift"]}, PanelTimeSeriesSplit(2, test_size=3)

    def work(n_jobs):
        search = GridSearchCV(PerSeriesForecaster(Witness(), "id"), grid, cv=cv, n_jobs=n_jobs)
        return (
            model.set_params(n_jobs=n_jobs).fit(frame, frame.y).forecast(3),
            search.fit(frame, frame.y).cv_results_["mean_test_score"],
            backtest(Witness(), None, frame.y[:30], horizon=2, refit=True, n_jobs=n_jobs).forecast,
        )

    expected = work(1)
    with joblib.parallel_config(backend="dask"):
        for result, local in zip(work(-1), expected):
            assert_allclose(result, local)
    processes = {member.process_ for member in model.estimators_.values()}
    assert processes <= set(client.run(os.getpid).values())


def test_a_worker_that_dies_loses_nothing(client, frame, tmp_path):
    expected = PerSeriesForecaster(Witness(), "id").fit(frame, frame.y).forecast(3)
    model = PerSeriesForecaster(Witness(folder=str(tmp_path)), "id", n_jobs=-1)
    with joblib.parallel_config(backend="dask"):
        model.fit(frame, frame.y)
    assert (tmp_path / "died").exists()
    pd.testing.assert_series_equal(model.forecast(3), expected)


def assert_same_rows(found, expected):
    found, expected = (
        table.rename(columns=str)
        .astype({"id": str})
        .sort_values(list(table.columns[:3]), ignore_index=True)
        for table in (found, expected)
    )
    pd.testing.assert_frame_equal(found, expected, check_dtype=False)


def test_a_dask_frame_is_forecast_on_workers_though_one_dies(client, frame, tmp_path):
    dd.from_pandas(frame.sort_values("day"), npartitions=4, sort=False).to_parquet(tmp_path / "in")
    model = PerSeriesForecaster(Witness(folder=str(tmp_path)), "id")
    result = cluster.forecast(model, dd.read_parquet(tmp_path / "in"), 3, quantiles=[0.1, 0.9])
    result.to_parquet(tmp_path / "out")
    assert (tmp_path / "died").exists()
    local = model.fit(frame, frame.y).forecast_interval(3, coverage=0.8)
    expected = local.set_axis(["forecast", 0.1, 0.9], axis=1).reset_index()
    assert_same_rows(pd.read_parquet(tmp_path / "out"), expected)


@pytest.mark.filterwarnings("ignore:.*left out at some cutoffs")
@pytest.mark.parametrize("missing_rows", ["unknown", "zero"])
def test_partitions_share_the_frequency_the_end_and_the_cutoffs(frame, missing_rows):
    step = (frame.day - frame.day[0]).dt.days
    spans = [step >= 0, step < 21, step >= 13, step < 5, (step % 7 > 0) & (step < 29)]
    parts = [frame[(frame.id == at) & rows] for at, rows in enumerate(spans)]
    whole, model = pd.concat(parts), NaiveForecaster("drift")
    model = PerSeriesForecaster(model, "id", missing_rows=missing_rows)
    apart = dd.concat([dd.from_pandas(part, npartitions=1) for part in [*parts, frame[:0]]])
    found = cluster.forecast(model, apart, 2, shuffle=False).compute(scheduler="sync")
    assert_same_rows(found, model.fit(whole, whole.y).forecast(2).rename("forecast").reset_index())
    plan = {"horizon": 4, "initial": 10, "stride": 2, "refit": 2, "quantiles": [0.5]}
    found = cluster.backtest(model, apart, shuffle=False, **plan).compute(scheduler="sync")
    assert_same_rows(found, backtest(model, whole, whole.y, **plan))


def test_future_covariates_follow_their_series(client, frame):
    frame = frame[frame.id < 5].astype({"id": str})
    frame["price"] = np.random.default_rng(0).normal(size=len(frame))
    past, future = (
        frame[frame.day < "2020-01-29"],
        frame[frame.day >= "2020-01-29"].drop(columns="y"),
    )
    model = PerSeriesForecaster(ARIMARegressor((0, 1, 0)), "id")
    given = dd.from_pandas(past.astype({"id": "category"}).set_index("day"), npartitions=3)
    found = cluster.forecast(model, given, 2, future=dd.from_pandas(future, npartitions=2))
    expected = model.fit(past, past.y).forecast(2, future).rename("forecast").reset_index()
    assert_same_rows(found.compute(), expected)


def test_what_cannot_be_partitioned_is_refused(frame):
    model, lazy = PerSeriesForecaster(NaiveForecaster(), "id"), dd.from_pandas(frame, npartitions=2)
    cases = {
        "must be a Dask frame": (model, frame),
        "needs a series_id": (NaiveForecaster(), lazy),
        "span the partitions": (HierarchicalForecaster(model, [[]], series_id="id"), lazy),
        "no column 'y'": (model, lazy.drop(columns="y")),
        "one column of times": (model, lazy.astype({"day": str})),
    }
    for message, arguments in cases.items():
        with pytest.raises(ValueError, match=message):
            cluster.forecast(*arguments, 1)


def test_series_that_span_partitions_need_the_shuffle(frame):
    model, parts = (
        PerSeriesForecaster(NaiveForecaster(), "id"),
        dd.from_pandas(frame, npartitions=7),
    )
    with pytest.raises(ValueError, match="several partitions"):
        cluster.forecast(model, parts, 1, shuffle=False)


def test_parquet_dates_count_as_times(frame):
    model, time = (
        PerSeriesForecaster(NaiveForecaster("drift"), "id"),
        frame.select_dtypes("M8").columns[0],
    )
    dates = dd.from_pandas(frame.astype({time: "date32[pyarrow]"}), npartitions=1)
    found = cluster.forecast(model, dates, 2, shuffle=False).compute(scheduler="sync")
    expected = model.fit(frame, frame["y"]).forecast(2)
    assert_allclose(found["forecast"], expected)
    assert found[time].tolist() == expected.index.get_level_values(-1).tolist()


def in_parts(model, frame, **options):
    result = cluster.forecast(model, frame, 2, **options).compute()
    return result.set_index(["id", "day"])["forecast"].sort_index()


def shops(n_shops=3):
    index = pd.MultiIndex.from_product([range(n_shops), pd.date_range("2024", periods=42)])
    table = index.to_frame(index=False, name=["id", "day"])
    table["offer"] = np.random.default_rng(0).random(len(table)) < 0.4
    table["y"] = 10 + 20 * table["offer"] + np.random.default_rng(1).normal(size=len(table))
    return table[table["day"] < "2024-02-10"], table[table["day"] >= "2024-02-10"].drop(columns="y")


def test_a_flag_with_a_hole_and_integer_categories_are_read_as_locally(client):
    past, future = shops()
    past = past.assign(offer=past["offer"].astype(object).mask(past.index == 0))
    model = PerSeriesForecaster(ARIMARegressor(order=(0, 0, 0)), "id")
    parts = [dd.from_pandas(x, npartitions=2).astype({"id": "category"}) for x in (past, future)]
    found = in_parts(model, parts[0], future=parts[1])
    expected = model.fit(past.drop(columns="y"), past["y"]).forecast(2, future)
    pd.testing.assert_series_equal(found, expected, check_names=False)


def test_a_post_dated_row_and_a_partition_that_ended_early(client):
    past = shops(20)[0].drop(columns="offer")
    past = past[(past["id"] < 10) | (past["day"] < "2024-02-06")]
    model = PerSeriesForecaster(NaiveForecaster("mean"), "id", missing_rows="zero")
    stray = pd.concat([past[:1].assign(day=pd.Timestamp("2024-02-15")), past])
    parts = dd.from_map(lambda early: stray[(stray["id"] >= 10) == early], [False, True])
    with pytest.warns(UserWarning, match="2024-02-15"):
        found = in_parts(model, parts, shuffle=False)
    expected = model.fit(past, past["y"]).forecast(2)
    pd.testing.assert_series_equal(found, expected, check_names=False)


def test_a_post_dated_row_among_unknown_ones_moves_no_cutoff(client):
    past = shops(20)[0].drop(columns="offer")
    past = past[(past["id"] < 10) | (past["day"] < "2024-02-06")]
    model, options = PerSeriesForecaster(NaiveForecaster("mean"), "id"), {"horizon": 2, "stride": 3}
    stray = pd.concat([past[:1].assign(day=pd.Timestamp("2024-02-15")), past])
    parts = dd.from_map(lambda early: stray[(stray["id"] >= 10) == early], [False, True])
    with pytest.warns(UserWarning, match="2024-02-15"):
        found = cluster.backtest(model, parts, shuffle=False, **options).compute()
    expected = backtest(model, past[["id", "day"]], past["y"], **options)
    found = found.sort_values(["id", "cutoff", "step"], ignore_index=True)
    pd.testing.assert_frame_equal(found, expected, check_dtype=False)
