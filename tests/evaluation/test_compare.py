import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from sklearn import metrics
from sklearn.linear_model import Ridge

from skts import LagFeaturizer, NaiveForecaster, PerSeriesForecaster, backtest, compare
from skts.evaluation import mase, smape
from skts.evaluation.diebold_mariano import diebold_mariano
from tests.evaluation.test_backtest import DRIFT, global_model, panel, series
from tests.zoo import lag_model

METRICS = ["mse", "rmse", "mae", "mape", "smape", "mase"]
RIDGE = lag_model(LagFeaturizer(12), Ridge())


def test_each_row_is_the_score_of_a_backtest():
    y, options = series(), {"horizon": 3, "initial": 48, "gap": 1, "stride": 2, "refit": 4}
    y.iloc[[0, 30, 47, 55]] = np.nan
    board = compare({"ridge": RIDGE}, None, y, **options)
    models = {
        "ridge": RIDGE,
        "naive": NaiveForecaster(),
        "seasonal naive": NaiveForecaster("seasonal"),
    }
    assert set(board.index) == set(models) and board["mae"].is_monotonic_increasing
    for name, model in models.items():
        rows = backtest(model, None, y, **options).dropna()
        pair = rows["y"], rows["forecast"]
        expected = [
            metrics.mean_squared_error(*pair),
            metrics.root_mean_squared_error(*pair),
            metrics.mean_absolute_error(*pair),
            metrics.mean_absolute_percentage_error(*pair),
            smape(*pair),
            mase(*pair, y_train=y[:48], season_length=12),
        ]
        assert board.loc[name, METRICS].tolist() == pytest.approx(expected)
    assert (board["seconds"] > 0).all()


def test_the_lead_is_tested_against_the_better_baseline():
    y, options = series(120), {"horizon": 1, "initial": 60}
    models = {"ridge": RIDGE, "mean": NaiveForecaster("mean"), "same": NaiveForecaster()}
    board = compare(models, None, y, metric="mse", **options)
    assert board.attrs == {"metric": "mse", "baseline": "naive"}
    assert board.index[board["significant"]].tolist() == ["ridge"]
    ours, theirs = (
        backtest(model, None, y, **options).eval("(y - forecast) ** 2")
        for model in (RIDGE, NaiveForecaster())
    )
    # One step ahead, the corrected test is the paired t-test.
    expected = stats.ttest_rel(theirs, ours, alternative="greater").pvalue
    assert board.loc["ridge", "p_value"] == pytest.approx(expected)


def test_overlapping_forecasts_against_a_hac_regression():
    size, overlap = 60, 4
    leads = 0.3 + np.convolve(np.random.default_rng(0).normal(size=63), np.ones(4), "valid")
    options = {"maxlags": overlap - 1, "kernel": "uniform"}
    plain = sm.OLS(leads, np.ones(size)).fit(cov_type="HAC", cov_kwds=options).tvalues[0]
    corrected = plain * np.sqrt((size - overlap) * (size - overlap + 1)) / size
    assert diebold_mariano(leads, overlap) == pytest.approx(stats.t.sf(corrected, size - 1))
    assert np.isnan(diebold_mariano(leads[:7], overlap))


def test_false_leads_are_rare_although_forecasts_overlap():
    noise = np.random.default_rng(0).normal(size=(1000, 205))
    leads = [np.convolve(row, np.ones(6), "valid") for row in noise]
    aware, blind = (np.mean([diebold_mariano(row, k) < 0.05 for row in leads]) for k in (6, 1))
    assert 0.03 < aware < 0.08 and blind > 0.2


def test_failed_models_are_shown_and_the_rest_go_on():
    models = {"long": lag_model(LagFeaturizer(99), Ridge()), "bare": Ridge(), "drift": DRIFT}
    board = compare(models, None, series(), horizon=2)
    assert board["status"][-2:].to_dict() == {"long": "failed", "bare": "failed"}
    assert "at least 100" in board.loc["long", "error"]
    assert "PipelineForecaster" in board.loc["bare", "error"]
    assert board[METRICS].isna().sum().tolist() == [2] * 6
    assert board.loc["drift", ["status", "error"]].tolist() == ["ok", ""]


def test_names_are_kept_as_they_are():
    names = ["naive", "naive (baseline)", "y", "{0} $x$ %s", ""]
    board = compare(dict.fromkeys(names, DRIFT), None, range(20), horizon=1, refit=True)
    assert board.index.tolist() == [*names, "naive (baseline) (baseline)"]
    assert board["mae"].tolist() == [0] * 5 + [1]


@pytest.mark.parametrize("factor", [1e-200, 1e200])
def test_units(factor):
    plain, scaled = (
        compare({"drift": DRIFT}, None, k * series(), horizon=2, metric="mse") for k in (1, factor)
    )
    assert scaled.index.equals(plain.index)
    assert (scaled["rmse"] / factor).tolist() == pytest.approx(plain["rmse"].tolist())
    assert scaled.loc["drift", "p_value"] == pytest.approx(plain.loc["drift", "p_value"])


def test_undefined_metrics_are_nan():
    board = compare({"drift": DRIFT}, None, np.zeros(20), horizon=1)
    assert board[["mape", "mase", "p_value"]].isna().all(axis=None)
    assert not board[["mse", "smape", "significant"]].any(axis=None)


def test_a_panel_is_scored_on_the_rows_that_every_model_has():
    X, y = panel(a=(0, 40), b=(5, 33), late=(22, 40))
    options = {"horizon": 2, "initial": 20, "refit": True}
    lags = PerSeriesForecaster(global_model().set_params(series_id=None), "shop")
    models = {"lags": lags, "local": PerSeriesForecaster(DRIFT, "shop"), "one": DRIFT}
    seasonal = PerSeriesForecaster(NaiveForecaster("seasonal"), "shop", fallback=NaiveForecaster())
    with pytest.warns(UserWarning, match="late"):
        board = compare(models, X, y, **options)
        rows = backtest(lags, X, y, **options)
        references = {"local": models["local"], "seasonal naive": seasonal}
        references = {name: backtest(model, X, y, **options) for name, model in references.items()}
    assert "PerSeriesForecaster" in board.loc["one", "error"]
    for name, result in references.items():
        shared = result.merge(rows[["shop", "cutoff", "step"]])
        assert len(shared) < len(result)
        expected = metrics.mean_absolute_error(shared["y"], shared["forecast"])
        assert board.loc[name, "mae"] == pytest.approx(expected)


def test_mase_scales_each_series_by_its_own_history():
    days = pd.date_range("2024-01-01", periods=10)
    y = pd.concat({k: pd.Series(k * np.arange(10.0), days) for k in (0, 1, 1000)}, names=["shop"])
    model = PerSeriesForecaster(DRIFT, "shop")
    board = compare({"drift": model}, None, y, horizon=2, season_length=1)
    assert board["mase"].to_dict() == {"drift": 0, "naive": 1.5}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"estimators": [DRIFT]}, "dict"),
        ({"metric": "r2"}, "metric must be"),
        ({"metric": "mape", "y": [1, 2, 0, 0]}, "without zeros"),
        ({"alpha": 5}, "alpha"),
        ({"season_length": 0}, "season_length"),
        ({"y": [1, 2, np.nan, np.nan]}, "nothing to score"),
        ({"y": [np.nan] * 4}, "nothing to score"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(ValueError, match=message):
        compare(**{"estimators": {"a": DRIFT}, "X": None, "y": range(9), "horizon": 1, **options})


def test_the_baseline_finds_the_season_of_undated_data():
    y = series(120).to_numpy()
    board = compare({"twelve": NaiveForecaster("seasonal", 12)}, None, y, horizon=3)
    assert board.loc["seasonal naive", "mae"] == pytest.approx(board.loc["twelve", "mae"])
