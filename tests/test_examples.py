"""Run each script in docs/examples, and check what its text says of the results."""

import runpy
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

EXAMPLES = Path(__file__).parents[1] / "docs" / "examples"
plt.switch_backend("agg")


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a script as a user would, and give its variables."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(plt, "show", lambda: None)

    def run_script(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        return runpy.run_path(str(EXAMPLES / name), run_name="__main__")

    yield run_script
    plt.close("all")


def test_every_script_is_run_here():
    source = Path(__file__).read_text()
    assert [path.name for path in EXAMPLES.glob("*.py") if f'run("{path.name}"' not in source] == []


def test_main_example_beats_the_seasonal_naive_forecast(run, capsys):
    result = run("tune_co2.py")
    assert result["error"] < result["naive_error"]
    assert "2002-12-01" in capsys.readouterr().out


@pytest.mark.parametrize("file", [None, "PJM_Load_hourly.csv"])
def test_hourly_example_beats_the_seasonal_naive_forecasts(file, run, shared_data):
    arguments = [shared_data(file), "--date-format", "%d/%m/%y %H:%M"] if file else []
    errors = run("hourly_load.py", *arguments)["errors"]
    assert min(errors, key=errors.get) == "calendar and lags"


def test_the_nightly_job_finds_the_bulk_order_and_stocks_the_new_item(run, capsys):
    result = run("retail_demand.py")
    demand = result["demand"]
    assert result["board"].index[0] == "AutoForecaster"
    assert "north jam  2024-07-17" in capsys.readouterr().out
    assert demand.loc[("north", "bread"), "P50"] == pytest.approx(7 * 30, rel=0.1)
    assert demand.loc[("north", "jam"), "P50"] == pytest.approx(7 * 2, rel=0.3)
    assert demand.loc[("north", "figs"), "P50"] == pytest.approx(7 * 5, rel=0.6)
    assert (demand["P10"] >= 0).all() and (demand["P10"] < demand["P90"]).all()


def test_the_budget_finds_the_roadworks_and_the_price(run):
    result = run("budget.py")
    budget, change, lost = result["budget"], result["change"].sum(), result["X"]["roadworks"]
    truth = -result["demand"][lost].sum() * 0.4 / 0.6
    assert result["past"]["roadworks"].sum() == pytest.approx(truth, rel=0.1)
    assert budget["total"].sum() == pytest.approx(result["usual"][:365].to_numpy().sum(), rel=0.04)
    assert (budget["P10"] < budget["total"]).all() and (budget["total"] < budget["P90"]).all()
    assert change["price"] == pytest.approx((1.2**-1.5 - 1) * budget["total"][6:].sum(), rel=0.1)


def test_the_pyramid_follows_a_smooth_turn_and_guards_against_noise(run):
    result = run("short_series.py")
    default, errors = result["forecasts"]["pyramid"].tolist(), result["errors"]
    assert default[:2] == pytest.approx(result["test"].tolist()[:2], abs=1)
    assert default[2:] == [default[1]] * 2
    assert errors["pyramid"] <= errors["naive"] < errors["plain cubic"]


def test_the_default_sets_outliers_aside_and_follows_the_shift(run):
    result = run("outliers_and_shift.py")
    assert result["outliers"].index.strftime("%Y-%m").tolist() == ["2020-04", "2022-11"]
    errors = (result["y"] - result["one_step"]["default"]).dropna().abs()
    assert errors[errors > 15].index.strftime("%Y-%m").tolist() == ["2024-04", "2024-05", "2024-06"]


@pytest.mark.xdist_group("keras")
def test_the_pipelines_beat_the_naive_forecasts_bare_and_wrapped(run):
    pytest.importorskip("tensorflow")
    result = run("bare_and_wrapped.py")
    bare, wrapped = result["bare_errors"], result["wrapped_errors"]
    assert bare[["LSTM", "ARIMA"]].max() < bare["last value"] / 2
    assert wrapped.drop("seasonal naive").max() < wrapped["seasonal naive"] / 2
    assert not result["wrapped"]["LSTM"].estimator_[-1].linear_only_


@pytest.mark.xdist_group("keras")
def test_the_lstm_beats_the_ridge_and_logs_its_fit(run):
    pytest.importorskip("tensorflow")
    result = run("lstm_tensorboard.py")
    assert result["errors"]["LSTM"] < 0.75 * result["errors"]["ridge"]
    assert "epoch_loss" in result["logged"]


@pytest.mark.xdist_group("keras")
def test_the_lstm_of_two_targets_beats_yesterday(run):
    pytest.importorskip("tensorflow")
    errors = run("lstm_two_targets.py")["errors"]
    assert errors["LSTM"] < 0.75 * errors["yesterday"]
