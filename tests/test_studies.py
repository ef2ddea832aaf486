"""The studies, on small files made here and without their networks."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression

from benchmarks.studies import crashes, lstm_workflow, pyramid_covid
from skts import backtest


@pytest.fixture
def crash_log(tmp_path):
    """Unsorted events whose rate rises for thirty years and falls for twenty."""
    days = np.random.default_rng(0).triangular(0, 11_000, 18_000, 3000)
    dates = pd.Timestamp("1950-01-01") + pd.to_timedelta([0, *days], "D")
    pd.DataFrame({"Date": dates.strftime("%m/%d/%Y")}).to_csv(path := tmp_path / "log.csv")
    return path


def test_crashes_gives_each_model_both_tasks(crash_log, monkeypatch, capsys):
    full = crashes.classical_models

    def few_models(train):
        for family, name, model, grid in full(train):
            if name in ("KRR", "SVR"):
                yield family, name, model, [{key: some[:1] for key, some in grid[1].items()}]

    monkeypatch.setattr(crashes, "classical_models", few_models)
    results = crashes.main([str(crash_log), "--weeks", "48", "--seeds", "0"])
    assert results["status"].value_counts().to_dict() == {"ok": 12, "baseline": 2}
    y = crashes.count_crashes(crash_log, 48)
    test = y[int(0.9 * len(y)) :]
    errors = y.diff().loc[test.index], test - y.iloc[-len(test) - 1]
    assert_allclose(results.loc["naive", "mape"], [100 * (e.abs() / test).mean() for e in errors])
    assert "| 48 | many steps |" in capsys.readouterr().out
    assert crashes.count_crashes(crash_log, 48, whole_bins=True).equals(y[:-1])


def test_the_papers_samplings(shared_data):
    path = shared_data("airplane-crashes.csv")
    counts = [crashes.count_crashes(path, weeks) for weeks in crashes.HELD_OUT]
    assert [len(y) for y in counts] == [219, 132, 110]
    assert counts[-1].tolist()[-3:] == [50, 55, 19]


def test_a_model_on_time_alone_ignores_later_values():
    y = np.r_[2 * np.arange(10.0), np.zeros(5)]
    results = backtest(crashes.OnTimeAlone(LinearRegression()), None, y, horizon=2, initial=10)
    assert_allclose(results["forecast"], 2 * results["time"])


def test_workflow_reads_fred_and_splits_the_lag_table_where_it_split_the_series(tmp_path):
    days = pd.bdate_range("2020-01-01", periods=101, name="DATE")
    cells = pd.Series(np.arange(101).astype(str), days, name="RATE").replace("7", ".")
    cells.to_csv(path := tmp_path / "RATE.csv")
    y = lstm_workflow.read_fred(path).dropna()
    assert len(y) == 100 and y.index.equals(days.delete(7))

    class CountsRows(LinearRegression):
        def fit(self, X, y):
            self.n_rows_ = len(X)
            return super().fit(X, y)

    n_rows = lstm_workflow.on_lags(CountsRows()).fit(None, y[:80]).regressors_[0].n_rows_
    network = lstm_workflow.lstm(y[:60], y[60:80]).estimator[-1]
    assert network.validation_fraction * n_rows == pytest.approx(20)


def test_pyramid_replays_the_paper(capsys):
    board = pyramid_covid.main([])[21]
    forecasts, actual = [4675, 4288, 5116, 7081, 9422], [4288, 5116, 6409, 7925, 9699]
    assert board.loc["pyramid, default", "mae"] == np.abs(np.subtract(forecasts, actual)).mean()
    assert "324,740" in capsys.readouterr().out


def test_pyramid_on_another_file(tmp_path):
    cubic = pd.Series(np.arange(30.0) ** 3, pd.date_range("2020-01-01", periods=30))
    cubic.to_csv(path := tmp_path / "cases.csv")
    assert pyramid_covid.main([str(path)])[8].loc["pyramid, default", "mae"] == pytest.approx(0)
