"""Outliers, shifts and changes of noise, for each automatic forecaster."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from skts import (
    AutoARIMARegressor,
    AutoForecaster,
    ETSForecaster,
    NaiveForecaster,
    PerSeriesForecaster,
    ThetaForecaster,
    backtest,
)
from skts.adjust.adjusted import Adjusted
from skts.adjust.outliers import Outliers, outliers_of
from skts.base.adjustment import NO_ORIGINS, no_forecasts

KINDS = [AutoARIMARegressor, ETSForecaster, ThetaForecaster]
each_kind = pytest.mark.parametrize("kind", KINDS)
with_auto = pytest.mark.parametrize("kind", [*KINDS, AutoForecaster])


def dated(values, freq="MS"):
    return pd.Series(values, pd.date_range("2015-01-01", periods=len(values), freq=freq), float)


def usual(n=96, seed=0, swing=10):
    noise = np.random.default_rng(seed).normal(size=n)
    return dated(100 + swing * np.sin(np.arange(n) * np.pi / 6) + 3 * noise)


def times(y, factor, rows):
    y = y.copy()
    y.iloc[rows] *= factor
    return y


def widths(frame):
    return (frame["upper"] - frame["lower"]).to_numpy()


@with_auto
@pytest.mark.parametrize(
    ("factor", "rows"),
    [(10, [40]), (0.01, [-6]), (0, [2]), (1000, [-2]), (10, [-1]), (2, [50, 51]), (5, [9, 40, 71])],
)
def test_outliers_hardly_change_the_forecast(kind, factor, rows):
    y = times(usual(), factor, rows)
    clean, found = (kind().fit(None, each).forecast_interval(12) for each in (usual(), y))
    assert_allclose(found["forecast"], clean["forecast"], rtol=0.04)
    if kind is AutoForecaster and rows == [-1]:  # Its structural member fears a shift.
        assert (found["upper"] > 1.5 * clean["upper"]).all()
    else:
        assert (widths(found) < 1.3 * widths(clean)).all()


@each_kind
def test_outliers_are_shown_and_can_be_left_in(kind):
    y = times(usual(), 10, [40, 90])
    model = kind().fit(None, y[:80])
    assert model.outliers_.to_dict() == y.iloc[[40]].to_dict()
    assert model.update(None, y[80:]).outliers_.to_dict() == y.iloc[[40, 90]].to_dict()
    assert model.update(None, usual()[90:91]).outliers_.to_dict() == y.iloc[[40]].to_dict()
    plain = kind(outliers=False).fit(None, y)
    assert plain.outliers_.empty and widths(plain.forecast_interval(1)) > 100
    with pytest.raises(ValueError, match="outliers must be"):
        kind(outliers="no").fit(None, y)


@with_auto
@pytest.mark.parametrize("swing", [0, 10])
@pytest.mark.parametrize("n_fitted", [84, 85, 86])
def test_a_shift_is_followed_once_three_values_confirm_it(kind, swing, n_fitted):
    old = usual(150, swing=swing)
    y = old + 200 * (np.arange(150) >= 84)
    model = kind().fit(None, y[:n_fitted])
    for end in range(n_fitted, 100):
        expected = old if end < 87 else y
        assert_allclose(model.forecast(12), expected[end : end + 12], atol=20)
        model.update(None, y[end : end + 1])
    ahead = model.update(None, y[100:120]).forecast_interval(12)
    assert np.abs(ahead["forecast"] - y[120:132]).mean() < 5
    assert y[120:132].between(ahead["lower"], ahead["upper"]).mean() > 0.7


@each_kind
def test_a_slow_recovery_from_a_collapse_is_followed(kind):
    y = usual(140, swing=0) * np.interp(np.arange(140), [83, 84, 90, 120], [1, 0.1, 0.1, 1])
    model = kind().fit(None, y[:80]).update(None, y[80:])
    assert_allclose(model.forecast(6), 100, atol=10)
    assert model.outliers_.empty


@each_kind
@pytest.mark.parametrize(("freq", "year", "n"), [("MS", 12, 30), ("W", 52, 120), ("D", 365, 800)])
def test_a_yearly_peak_is_kept(kind, freq, year, n):
    y = dated(100 + np.random.default_rng(0).normal(size=n + year), freq)
    y.iloc[8::year] += 400
    model = kind().fit(None, y[:n])
    if year < 365:
        assert model.forecast(year).max() > 400
    assert model.update(None, y[n:]).outliers_.empty


def test_sparse_sales_and_closed_days_are_no_outliers():
    rng = np.random.default_rng(0)
    sparse = rng.integers(1, 6, 400) * (rng.random(400) < 0.04)
    closed = (100 + rng.normal(size=400)) * (np.arange(400) % 7 > 0)
    for values in sparse, closed, np.arange(400) == 90:
        y = dated(values, "D")
        assert ThetaForecaster().fit(None, y[:300]).update(None, y[300:]).outliers_.empty


def test_a_spike_that_a_covariate_explains_is_no_outlier():
    y = usual()
    X = pd.DataFrame({"offer": np.isin(np.arange(96), [30, 61, 90]) * 1.0}, y.index)
    y = times(y + 300 * X["offer"], 10, [45])
    model = AutoARIMARegressor().fit(X[:80], y[:80]).update(X[80:], y[80:])
    assert model.outliers_.index.equals(y.index[[45]])
    assert model.params_["offer"] == pytest.approx(300, rel=0.03)


@settings(max_examples=12)
@given(
    st.sampled_from(KINDS),
    st.lists(st.tuples(st.integers(5, 70), st.sampled_from([1, 2, 5, 40])), max_size=3),
    st.sampled_from([0, 5, np.nan]),
    st.integers(0, 99),
)
def test_many_origins_equal_a_loop_of_updates_and_a_replay(kind, events, factor, seed):
    y = usual(76, seed)
    for start, length in events:
        y = times(y, factor if length < 40 else 3, slice(start, start + length))
    y.iloc[[12, 68]] = np.nan
    model = kind().fit(None, y[:56])
    together = model.forecast_origins(np.arange(20), 3, None, y[56:], coverage=0.8)
    replayed = model.forecast_origins(np.arange(-9, 20), 3, None, y[56:], coverage=0.8)
    assert_allclose(replayed[9:], together, rtol=1e-6, atol=1e-6)
    for origin, expected in enumerate(together):
        assert_allclose(model.forecast_interval(3, coverage=0.8), expected, rtol=1e-6, atol=1e-6)
        model.update(None, y[56 + origin : 57 + origin])


@with_auto
@pytest.mark.parametrize("level", [0, 7])
def test_a_model_of_a_constant_follows_later_data(kind, level):
    y = dated(np.append(np.full(60, level), usual(60, swing=0)), "D")
    result = backtest(kind(), None, y, horizon=1, initial=60, coverage=0.9)
    assert (widths(result)[1:] > 1).all()
    # In daily data the structural member waits for five values, since a holiday may last for four.
    assert_allclose(result["forecast"][5 if kind is AutoForecaster else 3 :], 100, atol=15)
    assert result["y"].between(result["lower"], result["upper"])[3:].mean() > 0.8


@pytest.mark.parametrize("model", [*(kind(outliers=False) for kind in KINDS), NaiveForecaster()])
def test_it_does_so_without_the_screen_too(model):
    ahead = copy.copy(model).fit(None, np.zeros(30)).update(None, usual(40, swing=0).to_numpy())
    ahead = ahead.forecast_interval(1)
    assert 90 < ahead["forecast"].item() < 110 and 5 < widths(ahead).item() < 40


@each_kind
def test_paths_agree_with_quantiles_after_a_shift(kind):
    model = kind().fit(None, usual(60)).update(None, (5 * usual(80))[60:])
    paths = model.forecast_samples(3, n_samples=20_000, random_state=0)
    assert_allclose(paths.quantile([0.1, 0.5, 0.9], axis=1).T, model.forecast_quantiles(3), 0.01)


@with_auto
def test_a_decline_stops_at_zero_and_keeps_an_interval(kind):
    y = dated(100 - 2.0 * np.arange(48) + np.random.default_rng(0).normal(size=48))
    ahead = kind().fit(None, y).forecast_interval(12)
    assert (ahead >= 0).all(axis=None) and (widths(ahead) > 0.5).all()
    assert kind().fit(None, y - 20).forecast(12).iloc[-1] < -20


def test_a_large_state_is_not_stored_but_comes_back():
    rng = np.random.default_rng(0)
    y = 50 + 10 * np.sin(np.arange(600) * np.pi / 50) + rng.normal(size=600)
    y[rng.random(600) < 0.02], y[300] = np.nan, 900
    model = AutoARIMARegressor(100, max_p=1, max_q=1, max_P=1, max_Q=1).fit(None, y)
    stored = pickle.dumps(model)
    assert len(stored) < 150_000
    assert_allclose(pickle.loads(stored).forecast_interval(5), model.forecast_interval(5))
    assert pickle.loads(stored).outliers_.to_dict() == {300: 900}


def test_each_series_of_a_panel_is_screened_by_itself():
    flat = usual(swing=0)
    each = {"a": times(flat, 9, [20, 90]), "b": flat[10:], "c": times(flat, 3, slice(85, None))}
    y = pd.concat(each, names=["id", "month"])
    early = y.index.get_level_values("month") < flat.index[80]
    model = Adjusted(PerSeriesForecaster(NaiveForecaster("mean"), "id"), [Outliers((12,))])
    model.fit(None, y[early]).update(None, y[~early])
    assert outliers_of(model._adjustments, model._record).to_dict() == y.iloc[[20, 90]].to_dict()
    assert_allclose(model.forecast_interval(1)["forecast"], [100, 100, 300], rtol=0.05)


def test_spikes_that_fade_leave_no_offset_behind():
    y = 50 + np.random.default_rng(0).normal(size=900)
    for start in range(300, 900, 150):
        y[start : start + 40] += 200 * 0.8 ** np.maximum(np.arange(40) - 3, 0)
    model = AutoARIMARegressor(1, d=0, log=False).fit(None, y[:250])
    ahead = model.forecast_origins(np.arange(100, 650, 150), 24, None, y[250:])
    assert_allclose(ahead, 50, atol=3)


def test_floods_that_the_training_data_shows_to_be_normal_are_kept():
    rng = np.random.default_rng(0)
    y = 10 + rng.normal(size=1500)
    for start in range(30, 1500, 110):
        y[start : start + 12] += rng.uniform(60, 150) * 0.8 ** np.arange(12)
    y[1400] = 5000
    model = ThetaForecaster().fit(None, y[:700]).update(None, y[700:])
    assert model.outliers_.to_dict() == {1400: 5000}


@each_kind
@pytest.mark.parametrize("factor", [5, 0.3])
@pytest.mark.parametrize("start", [200, 203])
def test_a_closed_day_stays_closed_after_a_shift(kind, factor, start):
    t, noise = np.arange(231), np.random.default_rng(0).normal(size=231)
    y = dated((100 + 3 * noise) * (t % 7 < 6) * np.where(t >= start, factor, 1), "D")
    model = kind().fit(None, y[:196])
    together = model.forecast_origins([28], 7, None, y[196:])[0]
    assert_allclose(together, y[224:], rtol=0.12, atol=5 * factor + 1)
    for row in range(196, 224):
        model.update(None, y[row : row + 1])
    assert_allclose(model.forecast(7), together, atol=1e-6)


def test_the_model_sees_counts_as_counts():
    rng = np.random.default_rng(0)
    for rate in np.repeat([0.05, 0.5, 2, 30], 10):
        y = rng.poisson(rate * rng.lognormal(0, 0.7, 120)) * 1.0
        y[[40, 100]] = 5000, 9000
        y[110:] *= 20
        model = ThetaForecaster().fit(None, y[:30]).update(None, y[30:])
        data = model._record.data().segment(0)
        seen = model._adjustments[-1].remove(None, data, NO_ORIGINS, no_forecasts).data.y
        assert (seen >= 0).all() and (seen == seen.round()).all()


@with_auto
@pytest.mark.parametrize(("factor", "n_after"), [(4, 1), (4, 2), (2, 2)])
@pytest.mark.parametrize("n_fitted", [190, 205])
def test_the_end_of_a_promotion_is_no_outlier(kind, factor, n_after, n_fitted):
    y = 100 + 3 * np.random.default_rng(0).normal(size=203 + n_after)
    y = times(dated(y, "D"), factor, slice(200, 203))
    model = kind().fit(None, y[:n_fitted])
    model = model.update(None, y[n_fitted:]) if n_fitted < len(y) else model
    assert np.abs(model.forecast(28) - 100).mean() < 15
    assert (model.outliers_ > 150).all()


@each_kind
def test_a_closure_of_two_weeks_is_set_aside(kind):
    y = times(dated(usual(200, swing=0).to_numpy(), "D"), 0, slice(180, 194))
    model = kind().fit(None, y)
    assert model.outliers_.index.equals(y.index[180:194])
    assert_allclose(model.forecast(28), 100, atol=8)
