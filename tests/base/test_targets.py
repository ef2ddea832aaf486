"""A ``y`` of several columns, for every kind of forecaster."""

import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal, assert_series_equal
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.metrics import mean_absolute_error, r2_score, root_mean_squared_error
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline

from skts import (
    ARIMARegressor,
    ConformalForecaster,
    Differencer,
    EnsembleForecaster,
    HierarchicalForecaster,
    LagFeaturizer,
    NaiveForecaster,
    PerSeriesForecaster,
    VARRegressor,
    backtest,
    compare,
)
from skts.evaluation import forecast_scorer, mase, rolling_scorer, wql
from skts.plotting import plot_backtest, plot_panel
from tests.zoo import lag_model

MODELS = {
    "naive": NaiveForecaster("drift"),
    "var": VARRegressor(2),
    "pipeline": ConformalForecaster(lag_model(Differencer(), LagFeaturizer(2), Ridge()), n_fits=1),
    "conformal": ConformalForecaster(VARRegressor(1), n_fits=1),
    "ensemble": EnsembleForecaster([("var", VARRegressor(1)), ("naive", NaiveForecaster())]),
}


def simulate(n, size=2, seed=0, cross=0.3):
    """A VAR(1) whose shocks have a variance of 1 and a correlation of 0.64. Names run backwards."""
    rng = np.random.default_rng(seed)
    y = 0.6 * rng.normal(size=(n, size)) + 0.8 * rng.normal(size=(n, 1))
    for step in range(1, n):
        y[step] += 0.5 * y[step - 1] + cross * np.roll(y[step - 1], 1)
    names = [chr(ord("a") + at) for at in range(size)][::-1]
    return pd.DataFrame(y + 50, pd.date_range("2020-01-01", periods=n), names)


@pytest.fixture(params=MODELS)
def model(request):
    return clone(MODELS[request.param])


@pytest.fixture
def y():
    return simulate(90)


def test_a_model_with_nothing_to_share_treats_targets_separately(y):
    y.iloc[:7, 0] = y.iloc[[30, 88, 89], 1] = np.nan
    X = pd.DataFrame({"x": np.sin(np.arange(93))}, pd.date_range("2020-01-01", periods=93))
    model = ARIMARegressor((1, 0, 0)).fit(X[:90], y)
    assert list(model.estimators_) == model.targets_.tolist() == ["b", "a"]
    for name in y:
        alone = ARIMARegressor((1, 0, 0)).fit(X[:90], y[name])
        assert_series_equal(model.forecast(3, X[90:])[name], alone.forecast(3, X[90:]))
        for method in "forecast_interval", "forecast_quantiles":
            expected = getattr(alone, method)(3, X[90:])
            assert_frame_equal(getattr(model, method)(3, X[90:])[name], expected)


def test_shapes_and_agreement(model, y):
    forecast = model.fit(None, y[:80]).forecast(4)
    assert forecast.columns.equals(y.columns) and forecast.index.equals(y.index[80:84])
    assert_allclose(model.predict(y.index[[83, 80]]), forecast.iloc[[3, 0]])
    ends = model.forecast_quantiles(4, quantiles=[0.05, 0.95]).to_numpy().reshape(4, 2, 2)
    assert_allclose(model.predict_interval(forecast.index), ends)
    assert model.forecast_samples(4, n_samples=3, random_state=0)["a"].shape == (4, 3)
    assert model.locate(y.index[81:83]).tolist() == [2, 3]
    assert model.score(y.index[80:84], y[80:84]) == pytest.approx(r2_score(y[80:84], forecast))
    assert not hasattr(model, "series_ids_")
    for parts in model.forecast_components(4), model.predict_components(forecast.index):
        assert_allclose(parts["a"].sum(axis=1), forecast["a"])


def test_every_form_of_the_data(model, y):
    expected = clone(model).fit(None, y).forecast(3)
    polars = pl.DataFrame({"t": y.index.to_numpy()}), pl.DataFrame(y.to_dict("list"))
    for X, own in (None, y.to_numpy()), (y.index, y.to_numpy().tolist()), (y, y), polars:
        assert_allclose(model.fit(X, own).forecast(3), expected)
    assert_allclose(model.fit(None, y.iloc[::-1, ::-1]).forecast(3)[y.columns], expected)
    assert model.fit(None, y["a"]).forecast(3).name == "a" and not hasattr(model, "targets_")


def test_updates_origins_backtests_and_pickles_agree(model, y):
    y.iloc[[20, 79, 81, 82], 0] = y.iloc[[82, 84], 1] = np.nan
    together = model.fit(None, y[:80]).forecast_origins(range(7), 3, None, y[80:])
    results = backtest(model, None, y, horizon=3, initial=80)
    assert_allclose(results.query("target == 'a'")["forecast"][:21], together[..., 1].ravel())
    assert_allclose(model.forecast(3, history=y[:84]), together[4])
    for origin in range(7):
        assert_allclose(model.forecast(3), together[origin])
        model = pickle.loads(pickle.dumps(model)).update(None, y.iloc[[80 + origin], ::-1])


def test_a_late_figure_erases_no_other(model, y):
    expected = clone(model).fit(None, y[:80]).update(None, y[80:]).forecast(3)
    early, late = y[80:].assign(a=np.nan), y[78:].assign(b=np.nan)
    model.fit(None, y[:80]).update(None, early)
    assert_allclose(model.forecast_origins([0], 3, None, late)[0], expected)
    assert_allclose(model.update(None, late).forecast(3), expected)
    assert late["b"].isna().all()


def test_a_late_figure_beside_a_new_series(y):
    model = VARRegressor(1, series_id="id").fit(None, pd.concat({1: y}, names=["id"]))
    before, blank = model.forecast(2), y.assign(a=y["a"][1:-1])
    after = model.update(None, pd.concat({0: blank, 1: blank}, names=["id"])).forecast(2)
    assert_frame_equal(after.loc[[1]], before)


@pytest.mark.parametrize("kind", ["var", "pipeline"])
@pytest.mark.parametrize("has_known", [False, True])
def test_a_scenario_fixes_a_past_covariate_as_it_would_a_target(kind, has_known):
    y = simulate(84, 3)
    X = pd.DataFrame({"x": np.sin(np.arange(84))} if has_known else {}, y.index)
    model = VARRegressor(2) if kind == "var" else lag_model(LagFeaturizer(2), Ridge())
    fixed, later = {"c": [55, np.nan, 45, np.nan], "a": [np.nan, 48, np.nan, np.nan]}, X[80:]
    expected = model.fit(X[:80], y[:80]).forecast_scenario(fixed, later)[["b", "a"]]
    model.set_params(past_covariates=["c"]).fit(X.join(y["c"])[:80], y[["b", "a"]][:80])
    for given in later if has_known else None, later.assign(c=0.0):
        assert_allclose(model.forecast_scenario(fixed, given), expected)
    assert_allclose(model.forecast_scenario({"a": [np.nan] * 4}, later), model.forecast(4, later))


def test_skops(model, y):
    skops_io = pytest.importorskip("skops.io")
    data = skops_io.dumps(model.fit(None, y))
    loaded = skops_io.loads(data, trusted=skops_io.get_untrusted_types(data=data))
    assert_frame_equal(loaded.forecast(2), model.forecast(2))


def test_wrong_targets_are_refused_and_change_nothing(model, y):
    before = model.fit(None, y[:80]).forecast(2)
    new = y[80:]
    for bad in new["a"], new[["a"]], new.assign(c=1), new.add_prefix("x"), np.ones((2, 3)):
        with pytest.raises(ValueError, match=r"targets are \['b', 'a'\]"):
            model.update(None, bad)
    for bad, words in (y[["a", "a"]], "name of its own"), (y.assign(a="x"), "target 'a'"):
        with pytest.raises(ValueError, match=words):
            model.fit(None, bad)
    assert_frame_equal(model.forecast(2), before)


@pytest.mark.parametrize(
    "keyed",
    [VARRegressor(1, series_id="shop"), PerSeriesForecaster(NaiveForecaster("drift"), "shop")],
)
def test_targets_of_many_series(keyed):
    shops = {name: simulate(40, seed=seed) for seed, name in enumerate("xyz")}
    y, new = (pd.concat({k: shops[k] for k in some}, names=["shop"]) for some in ("yx", "z"))
    forecast = keyed.fit(None, y).update(None, new).forecast(2)
    assert keyed.series_ids_.tolist() == ["x", "y", "z"]
    assert_frame_equal(keyed.forecast(2, series=["z"]), forecast.loc[["z"]])
    assert keyed.forecast_origins([0], 2).shape == (3, 1, 2, 2)
    for name, own in shops.items():
        alone = clone(keyed).set_params(series_id=None).fit(None, own)
        assert_allclose(forecast.loc[name], alone.forecast(2))


def test_a_hierarchy_adds_up_within_each_target():
    y = pd.concat({"x": simulate(40), "y": simulate(40, seed=1)}, names=["shop"])
    model = HierarchicalForecaster(NaiveForecaster(), [[]], series_id="shop").fit(None, y)
    for result in model.forecast(2), model.forecast_samples(2, n_samples=3):
        assert_allclose(result.loc["all"], result.loc["x"] + result.loc["y"])
    assert_allclose(model.forecast(1).loc["x"], y.loc["x"][-1:])


def test_series_steps_of_a_bare_pipeline(y):
    pipe = make_pipeline(Differencer(), NaiveForecaster("mean")).fit(y, y)
    assert_allclose(pipe[-1].forecast(3), NaiveForecaster("drift").fit(None, y).forecast(3))


def test_searches_and_scorers(y):
    model, test = VARRegressor(1).fit(None, y[:80]), y[80:]
    error = mean_absolute_error(test, model.forecast(10))
    assert forecast_scorer("mae")(model, test.index, test) == pytest.approx(-error)
    results = backtest(model, None, y, horizon=2, initial=80)
    error = mean_absolute_error(results["y"], results["forecast"])
    assert rolling_scorer("mae", horizon=2)(model, test.index, test) == pytest.approx(-error)
    search = GridSearchCV(model, {"lags": [1, 9]}, cv=TimeSeriesSplit(2, test_size=5))
    best = clone(search).fit(y.index[:80], y[:80]).best_estimator_
    inside = backtest(search, None, y, horizon=10, initial=80)
    assert_allclose(inside["forecast"], best.forecast(10).to_numpy().ravel("F"))


def test_metrics_by_target(y):
    board = compare({"drift": MODELS["naive"]}, None, y, horizon=2, metric="mase")
    forecast = VARRegressor().fit(None, y[:80]).forecast(10)
    scores = mase(y[80:], forecast[["a", "b"]], y_train=y[:80], multioutput="raw_values")
    for name in y:
        alone = compare({"drift": MODELS["naive"]}, None, y[name], horizon=2)
        assert_allclose(board[f"mase {name}"], alone["mase"][board.index])
        assert scores[name] == mase(y[name][80:], forecast[name], y_train=y[name][:80])


@pytest.mark.parametrize("cross", [0, 0.3])
@pytest.mark.parametrize("model", [VARRegressor(), ARIMARegressor((1, 0, 1))], ids=repr)
def test_samples_are_joint(model, cross):
    """The truth is a long run from which the last values' effect is taken out."""
    y, slopes = simulate(600, cross=cross), np.array([[0.5, cross], [cross, 0.5]])
    samples = model.fit(None, y).forecast_samples(6, n_samples=3000, random_state=0)
    run = simulate(20_000, seed=1, cross=cross).to_numpy() - 50
    for step in 1, 6:
        errors = run[step:] - run[:-step] @ np.linalg.matrix_power(slopes, step)
        for sign in 1, -1:
            drawn = (samples["b"] + sign * samples["a"]).iloc[step - 1]
            low, high = np.quantile(drawn - drawn.mean(), [0.05, 0.95])
            true = errors @ [1, sign]
            assert 0.85 < np.mean((low < true) & (true < high)) < 0.95


def test_anomalies_and_health_by_target(y):
    model = NaiveForecaster().fit(None, y[:80])
    alone = NaiveForecaster().fit(None, y["a"][:80])
    expected = alone.score_anomalies(None, y["a"][80:])
    assert_frame_equal(model.score_anomalies(None, y[80:])["a"], expected, check_freq=False)
    health = model.update(None, y[80:]).health()
    assert health.index.name == "target"
    assert health.loc["a"].tolist() == alone.update(None, y["a"][80:]).health().iloc[0].tolist()


def test_each_target_gets_a_picture(y):
    model = VARRegressor(1).fit(None, y[:80])
    for forecast in model.forecast(5), model.forecast_interval(5):
        axes = plot_panel(y[:80], forecast, y[80:])
        assert sorted(ax.get_title() for ax in axes) == ["a", "b"]
    assert plot_backtest(backtest(model, None, y, horizon=2), series="a").get_title() == "a"
    plt.close("all")


def test_only_some_models_have_scenarios(y):
    for own in y, y["a"]:
        with pytest.raises(ValueError, match="VARRegressor"):
            NaiveForecaster().fit(None, own).forecast_scenario({"a": [1]})


@pytest.mark.parametrize(
    ("fixed", "words"),
    [({"a": 1}, "lists of one length"), ({"a": [1], "b": [1, 2]}, "lists"), ({"z": [1]}, "'z'")],
)
def test_a_malformed_scenario_is_explained(y, fixed, words):
    with pytest.raises(ValueError, match=words):
        VARRegressor(1).fit(None, y).forecast_scenario(fixed)


def test_a_scenario_of_many_series_needs_their_ids(y):
    model = VARRegressor(1, series_id="id").fit(None, pd.concat({1: y, 2: y}, names=["id"]))
    with pytest.raises(ValueError, match=r"Index fixed by \['id'\]"):
        model.forecast_scenario({"a": [1]})


def test_a_pipeline_names_a_target_that_has_no_step_to_learn(y):
    with pytest.raises(ValueError, match="No step of 'a'"):
        lag_model(Differencer(), LagFeaturizer(2), Ridge()).fit(None, y.assign(a=y["a"][::4]))


def test_errors_name_the_target(y):
    with pytest.raises(ValueError, match=r"1 target\(s\) could not be fitted.* Target 'a': "):
        ARIMARegressor((1, 0, 0)).fit(None, y.assign(a=y["a"][-1:]))
    shops = pd.concat({"x": y}, names=["shop"])
    for own, key, words in (y, None, "target 'b' is"), (shops, "shop", "target 'b' of series 'x'"):
        with pytest.raises(ValueError, match=f"in {words}"):
            VARRegressor(1, series_id=key).fit(None, own[5:]).update(None, own)


def test_targets_of_different_units_are_scored_apart(y):
    y, model = y * [1, 1000], VARRegressor(1)
    test, forecast = y[80:], model.fit(None, y[:80]).forecast(10)
    quantiles = model.forecast_quantiles(10)
    expected = {"rmse": root_mean_squared_error(test, forecast), "wql": wql(test, quantiles)}
    board = compare({"var": model}, None, y, horizon=10, initial=80, quantiles=[0.1, 0.5, 0.9])
    for metric, value in expected.items():
        scorer = forecast_scorer(metric, quantiles=[0.1, 0.5, 0.9] if metric == "wql" else None)
        assert_allclose([-scorer(model, test.index, test), board.loc["var", metric]], value)
    ridge = Ridge().fit(X := y.shift().bfill(), y)
    error = root_mean_squared_error(y, ridge.predict(X))
    assert forecast_scorer("rmse")(ridge, X, y) == pytest.approx(-error)


def test_targets_keep_the_frequency_of_their_index():
    days = pd.offsets.CustomBusinessDay(holidays=["2023-12-25"])
    y = pd.DataFrame({"b": 1.0, "a": 2.0}, pd.date_range("2023-10-02", "2023-12-22", freq=days))
    model, expected = NaiveForecaster().fit(None, y), ["2023-12-26", "2023-12-27"]
    for ahead in model.forecast(2), model.forecast_interval(2):
        assert ahead.index.strftime("%F").tolist() == expected


@pytest.mark.parametrize(
    "missing", [slice(100), slice(280), slice(60, 180), slice(20, 300)], ids=str
)
@pytest.mark.parametrize(
    "joint", [VARRegressor(2), VARRegressor(2, shrinkage=0), lag_model(LagFeaturizer(2), Ridge())]
)
def test_a_late_start_or_a_long_hole_leaves_the_recursion_stable(joint, missing):
    """The targets share a weekly pattern that changes, so their lags are nearly collinear."""
    for seed in range(5):
        rng, t = np.random.default_rng(seed), np.arange(428)
        common = 100 + 30 * (t % 7 < 5) + 30 * (t % 7 == 2) * (t > 290) + rng.normal(0, 5, 428)
        truth = common[:, None] * [1, 2, 3] + rng.normal(size=(428, 3))
        y = truth[:400].copy()
        y[missing, 2] = np.nan
        whole, holed = (clone(joint).fit(None, x).forecast(28) for x in (truth[:400], y))
        assert (
            np.abs(holed - truth[400:]).mean().max()
            < 1.2 * np.abs(whole - truth[400:]).mean().max()
        )


@pytest.mark.parametrize("joint", [VARRegressor(2), lag_model(LagFeaturizer(2), Ridge())])
def test_a_late_target_still_follows_its_leader(joint):
    orders = pd.Series(np.random.default_rng(0).normal(100, 10, 400))
    y = pd.DataFrame({"orders": orders, "deliveries": orders.shift(2)[300:]})
    assert_allclose(clone(joint).fit(None, y).forecast(2)["deliveries"], orders[-2:], atol=0.5)


@pytest.mark.parametrize("keys", [None, "shop"])
@pytest.mark.parametrize(
    "kind",
    [
        VARRegressor(3),
        lag_model(LagFeaturizer(3), Ridge()),
        lag_model(Differencer(), LagFeaturizer(3), Ridge()),
    ],
)
def test_a_scenario_of_a_past_covariate_needs_only_one_target(kind, keys):
    rng, days = np.random.default_rng(0), pd.date_range("2024", periods=204, name="day")
    X = pd.DataFrame({"orders": rng.normal(100, 10, 204), "offer": rng.integers(2, size=204)}, days)
    X.iloc[200, 0] = 150
    y = X["orders"].shift(2).rename("sent")
    fixed = X[["orders"]].where(X["orders"] == 150)
    if keys:
        X, y, fixed = (pd.concat({"a": x, "b": x}, names=[keys]) for x in (X, y, fixed))
    later = X.index.get_level_values("day") >= days[200]
    model = clone(kind).set_params(past_covariates=["orders"], series_id=keys)
    model.fit(X[~later], y[~later])
    plan, fixed = X[later][["offer"]], fixed[later]
    assert_series_equal(model.forecast_scenario(fixed * np.nan, plan), model.forecast(4, plan))
    result = model.forecast_scenario(fixed, plan)
    assert_allclose(result[:3], y[later][:3], atol=3)
    assert (model.forecast_scenario(fixed.assign(sent=90), plan) == 90).all()


def test_a_scenario_of_one_target_has_intervals(y):
    model = VARRegressor(1, past_covariates=["a"]).fit(y[["a"]], y["b"])
    expected = VARRegressor(1).fit(None, y).forecast_scenario({"a": [55, np.nan]}, coverage=0.9)
    assert_allclose(model.forecast_scenario({"a": [55, np.nan]}, coverage=0.9), expected["b"])
