"""Parallel work on a real Dask cluster, with worker processes on loopback."""

import logging
import os
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose
from sklearn.model_selection import GridSearchCV

from skts import NaiveForecaster, PerSeriesForecaster, backtest
from skts.evaluation import PanelTimeSeriesSplit

pytestmark = [
    pytest.mark.xdist_group("cluster"),
    pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::DeprecationWarning:distributed"),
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
        LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster,
        Client(cluster) as client,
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
