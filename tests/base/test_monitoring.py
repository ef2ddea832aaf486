"""``health`` and ``score_anomalies``."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.pipeline import make_pipeline

import skts
from skts import ETSForecaster, NaiveForecaster, PerSeriesForecaster, backtest

DAYS = pd.date_range("2022", periods=400, name="day")


def calm(seed=0):
    return pd.Series(100 + 3 * np.random.default_rng(seed).normal(size=400), DAYS, name="sales")


def test_p_values_are_those_of_the_forecast_distribution():
    y = calm()
    model = NaiveForecaster("mean").fit(None, y[:200])
    stored, scores = pickle.dumps(model), model.score_anomalies(None, y[200:][::-1])
    errors = (y[200:] - y[:200].mean())[::-1] / (y[:200].std() * np.sqrt(1 + 1 / 200))
    assert scores.index.equals(errors.index) and pickle.dumps(model) == stored
    assert_allclose(scores["p_value"], 2 * stats.t.sf(np.abs(errors), 199), rtol=0.02, atol=1e-4)


@pytest.mark.parametrize("draw", ["normal", "poisson", "laplace"])
def test_false_alarms_are_as_rare_as_the_threshold_says(draw):
    y = getattr(np.random.default_rng(0), draw)(8, size=9000)
    p_values = ETSForecaster(1).fit(None, y[:1000]).score_anomalies(None, y[1000:])["p_value"]
    assert (p_values < 0.001).sum() <= 18 and 0.02 < (p_values < 0.05).mean() < 0.07


@pytest.mark.parametrize("kind", [ETSForecaster, NaiveForecaster, skts.AutoForecaster])
def test_an_incident_does_not_poison_later_scores(kind):
    y, rows = calm(1), [310, 330, 331, 332, 333, 334, 345]
    y.iloc[rows] += 80
    scores = kind().fit(None, y[:300]).score_anomalies(None, y[300:360])
    assert scores.index[scores["p_value"] < 0.001].equals(DAYS[rows])


@pytest.mark.parametrize("kind", [ETSForecaster, NaiveForecaster, skts.AutoForecaster])
@pytest.mark.parametrize("shift", [25, 80])
def test_a_lasting_shift_is_scored_alike_at_once_and_night_by_night(kind, shift):
    y = calm(1) + shift * (DAYS[305] <= DAYS)
    model, nights = kind().fit(None, y[:300]), []
    at_once = model.score_anomalies(None, y[300:325])
    for day in range(300, 325):
        nights.append(model.score_anomalies(None, y[day : day + 1]))
        model.update(None, y[day : day + 1])
    assert_allclose(at_once, pd.concat(nights), rtol=1e-6, atol=1e-12)
    assert at_once["p_value"].iloc[5] < 1e-4 and at_once["p_value"][-10:].min() > 0.001


def test_an_absent_row_of_a_table_of_sales_is_scored_as_zero():
    y = pd.concat({key: calm(seed) for seed, key in enumerate("abc")}, names=["id"])
    days, X = y.index.get_level_values("day"), pd.DataFrame({"size": 1.0}, y.index)
    model = PerSeriesForecaster(ETSForecaster(), "id", missing_rows="zero")
    model.fit(X[days < DAYS[300]], y[days < DAYS[300]])
    nights, absent = y[days.isin(DAYS[300:304])].copy(), ("b", DAYS[301])
    nights[absent] = 0
    expected, sold = model.score_anomalies(None, nights), nights.drop(absent)
    scores = model.score_anomalies(X.loc[sold.index], sold)
    assert scores.index[scores["p_value"] < 1e-6].tolist() == [absent] == [scores.index[-1]]
    assert_allclose(scores.sort_index(), expected)


def test_health_gives_no_share_of_nothing():
    health = NaiveForecaster("mean").fit(None, [1] + [0] * 50).update(None, [0] * 9).health()
    assert health[["bias", "relative_error"]].isna().all(axis=None)


def test_health_agrees_with_a_backtest():
    y = calm()
    y.iloc[350] = np.nan
    model = ETSForecaster().fit(None, y[:300])
    assert model.health()[["n", "refit"]].values.tolist() == [[0, False]]
    health = model.update(None, y[300:]).health().loc["sales"]
    rows = backtest(ETSForecaster(), None, y, horizon=1, initial=300, coverage=0.8).dropna()
    errors, naive = rows["forecast"] - rows["y"], [y - y.ffill().shift(lag) for lag in (1, 7)]
    assert health["n"] == 99 and not health["refit"]
    assert health["bias"] == pytest.approx(errors.mean() / rows["y"].mean())
    assert health["coverage"] == rows["y"].between(rows["lower"], rows["upper"]).mean()
    least = min(x[300:].abs().mean() for x in naive)
    assert health["relative_error"] == pytest.approx(errors.abs().mean() / least)


def test_only_the_series_that_changed_need_a_new_fit():
    late, t = DAYS[340] <= DAYS, np.arange(400)
    each = {f"calm {seed}": calm(seed) for seed in range(20)}
    each["spike"] = calm() + 500 * (t == 350)
    changed = {"halved": calm() / (1 + late), "weekly": calm() + late * 20 * (t % 7 == 0)}
    changed["weekly"] += late * 20 * (t % 7 == 3)
    y = pd.concat(each | changed, names=["id"])
    early = y.index.get_level_values("day") < DAYS[300]
    model = PerSeriesForecaster(ETSForecaster(), "id").fit(None, y[early])
    assert model.score_anomalies(None, y[~early]).index.equals(y.index[~early])
    health = model.update(None, y[~early]).health()
    assert health.index.equals(model.series_ids_)
    assert set(health.index[health["refit"]]) == set(changed)


def test_other_kinds_of_model_answer_too():
    y = calm()
    pipeline = make_pipeline(skts.Differencer(), skts.ARIMARegressor((0, 0, 1)))
    bare = pipeline.fit(y[:300].to_frame(), y[:300])[-1]
    for model in bare, skts.ConformalForecaster(NaiveForecaster("mean")).fit(None, y[:300]):
        assert model.score_anomalies(None, y[300:303] + 40)["p_value"].max() < 0.001
        assert 0.6 < model.update(None, y[300:]).health()["coverage"].item() < 0.95


@pytest.mark.parametrize("missing_rows", ["unknown", "zero"])
def test_new_series_and_empty_nights_are_scored_as_update_takes_them(missing_rows):
    y = pd.concat({"b": calm(), "c": calm(1)}, names=["id"])
    days = y.index.get_level_values("day")
    model = PerSeriesForecaster(ETSForecaster(), "id", missing_rows=missing_rows)
    night, new = y[days == DAYS[300]], pd.concat({"a": calm()[300:301]}, names=["id"])
    expected = model.fit(None, y[days < DAYS[300]]).score_anomalies(None, night)
    scores = model.score_anomalies(None, rows := pd.concat([new, night]))
    assert scores["y"].equals(rows) and scores[1:].equals(expected)
    assert scores.loc["a", ["forecast", "p_value"]].isna().all(axis=None)
    assert model.score_anomalies(None, new)[:1].equals(scores[:1])
    assert list(model.series_ids_) == ["b", "c"]
    pd.testing.assert_frame_equal(model.score_anomalies(None, night[:0]), expected[:0])
    with pytest.warns(UserWarning, match="no observed values"):
        model.update(None, new * np.nan)
    assert model.score_anomalies(None, rows).equals(scores)


def test_a_post_dated_sale_is_not_scored():
    y = pd.concat({"a": calm(), "b": calm(1), "c": calm(2)}, names=["id"])
    days = y.index.get_level_values("day")
    model = PerSeriesForecaster(ETSForecaster(), "id", missing_rows="zero")
    night = y[days == DAYS[300]]
    expected = model.fit(None, y[days < DAYS[300]]).score_anomalies(None, night)
    with pytest.warns(UserWarning, match="left out"):
        assert model.score_anomalies(None, pd.concat([night, y[-1:]])).equals(expected)
