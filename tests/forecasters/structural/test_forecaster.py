"""Series whose truth is known."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

from skts import StructuralForecaster

WEEK = np.array([1, 0.95, 0.95, 1, 1.15, 1.3, 0.8])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def days(n, start="2021-01-04"):
    return pd.date_range(start, periods=n)


def forecast(y, horizon, X=None, **options):
    """Of the last steps, from the others."""
    past, future = (None, None) if X is None else (X[:-horizon], X[-horizon:])
    return (
        StructuralForecaster(**options)
        .fit(past, y[:-horizon].rename("y"))
        .forecast(horizon, future)
    )


def error(y, truth, horizon, X=None, **options):
    """The mean error, as a share of the truth."""
    truth = np.asarray(truth)[-horizon:]
    return np.abs(forecast(y, horizon, X, **options) - truth).mean() / truth.mean()


@pytest.mark.parametrize(
    "due",
    [
        lambda t: t.day == 1,
        lambda t: t.day == 23,
        lambda t: t.is_month_end,
        lambda t: t.isin(pd.date_range(t[0], t[-1], freq="BME")),
        lambda t: t.isin(pd.date_range(t[0], t[-1], freq="WOM-2TUE")),
    ],
)
def test_a_day_of_the_month_is_no_outlier(due, rng):
    t = days(430)
    truth = 50 * WEEK[t.day_of_week] + 40 * due(t)
    assert_allclose(forecast(pd.Series(rng.normal(truth, 1.5), t), 62), truth[-62:], atol=4)


def test_months_have_their_working_days(rng):
    t = pd.date_range("2015", periods=84, freq="MS")
    truth = 10.0 * np.busday_count(*(x.values.astype("M8[D]") for x in (t, t + t.freq)))
    assert error(pd.Series(rng.normal(truth, 1), t), truth, 12) < 0.01


@pytest.mark.parametrize(("freq", "n", "horizon"), [("W", 60, 26), ("D", 430, 180), ("MS", 18, 6)])
def test_a_year_is_used_from_just_over_one(freq, n, horizon, rng):
    t = pd.date_range("2020", periods=n + horizon, freq=freq)
    truth = 1000 * (1 + 0.5 * np.cos(t.day_of_year / 58.13))
    assert error(pd.Series(truth * rng.lognormal(0, 0.05, len(t)), t), truth, horizon) < 0.08


@pytest.mark.parametrize("length", [3, 12, 24])
def test_a_lockdown_is_neither_replayed_nor_hides_the_season(length, rng):
    t = pd.date_range("2015", periods=88 + length, freq="MS")
    truth = 1000 * (1 + 0.35 * np.sin(np.arange(len(t)) * np.pi / 6))
    truth[62 : 62 + length] *= np.r_[0.05, np.linspace(0.05, 0.6, length - 1)]
    y = pd.Series(truth * rng.lognormal(0, 0.03, len(t)), t)
    result = forecast(y, 12)
    assert np.ptp(result) == pytest.approx(700, rel=0.15)
    assert (result - y).abs().mean() < 2 * y.diff(12)[-12:].abs().mean()


@pytest.mark.parametrize(("start", "n"), [(100, 500), (710, 1120)], ids=["April", "one Christmas"])
def test_a_burst_is_not_replayed_a_year_later(start, n, rng):
    y = pd.Series(rng.normal(100, 5, n), days(n))
    y.iloc[start : start + 30] += 600 * 0.8 ** np.arange(30)
    assert_allclose(forecast(y, 60), 100, rtol=0.08)


def test_a_stated_straight_line_stays_straight_under_proportional_noise(rng):
    X = pd.DataFrame({"staff": np.append(rng.uniform(5, 15, 300), [30, 50])}, days(302))
    truth = 50 + 20 * X["staff"]
    y = truth * rng.lognormal(0, 0.1, 302)
    assert_allclose(forecast(y, 2, X, effects={"staff": "linear"}), truth[-2:], rtol=0.07)


def test_each_day_of_an_event_keeps_its_own_effect(rng):
    starts, lifts = ["2021-09-03", "2022-09-15", "2023-09-08", "2024-09-19"], [20, 60, 150, 40]
    fair = {day: "fair" for start in starts for day in days(4, start)}
    y = pd.Series(rng.normal(200, 5, 1358), days(1358))
    y[list(fair)] += np.tile(lifts, 4)
    assert_allclose(forecast(y, 4, holidays=fair) - 200, lifts, atol=12)


def test_a_straight_line_goes_on_under_a_proportional_season(rng):
    t = days(1460)
    truth = (
        (1000 + 2 * np.arange(1460))
        * WEEK[t.day_of_week]
        * (1 + 0.15 * np.sin(t.day_of_year / 58.13))
    )
    assert error(pd.Series(truth * rng.lognormal(0, 0.03, 1460), t), truth, 365) < 0.03


def test_a_step_does_not_hide_a_trend(rng):
    y = pd.Series(
        40 + rng.gamma(7, 0.45 / 7, 120).cumsum() - 15 * (np.arange(120) >= 35), days(120)
    )
    assert error(y, y, 60) < 0.06


def test_an_undated_cycle_is_found(rng):
    truth = 10 + 5 * np.sin(np.arange(300) * np.pi / 12)
    model = StructuralForecaster().fit(None, rng.normal(truth, 0.2)[:-24])
    assert model.season_lengths_ == [24]
    assert_allclose(model.forecast(24), truth[-24:], atol=0.3)


def test_the_day_follows_the_wall_clock(rng):
    t = pd.date_range("2023-02-20", "2023-03-29", freq="h", tz="Europe/Berlin")
    truth = 10 + 20 * ((t.hour == 8) & (t.day_of_week < 5)) + 0.0
    peaks = forecast(pd.Series(rng.normal(truth, 0.3), t), 96).nlargest(2)
    assert peaks.index.hour.tolist() == [8, 8] and peaks.min() > 25


@pytest.mark.parametrize("factor", [0.5, 1000])
def test_updates_follow_a_step(factor, rng):
    t = days(424)
    truth = 400 * WEEK[t.day_of_week] * np.where(np.arange(424) < 400, 1, factor)
    y = pd.Series(truth * rng.lognormal(0, 0.05, 424), t)
    model = StructuralForecaster().fit(None, y[:400]).update(None, y[400:410])
    assert model.forecast(14).sum() == pytest.approx(truth[410:].sum(), rel=0.08)


def test_updates_follow_a_drift_that_the_fit_never_saw(rng):
    truth = 100 + 3 * np.maximum(np.arange(151) - 100, 0)
    y = pd.Series(truth * rng.normal(1, 0.02, 151), days(151))
    model = StructuralForecaster().fit(None, y[:100]).update(None, y[100:150])
    assert model.forecast(1).iloc[0] == pytest.approx(truth[-1], rel=0.03)


def test_the_recovery_from_a_lockdown_is_no_trend(rng):
    y = pd.Series(rng.normal(1000, 20, 240), days(240))
    y.iloc[30:90] *= np.linspace(0.2, 0.7, 60)
    assert_allclose(forecast(y, 56), 1000, rtol=0.05)


def test_sparse_counts_have_whole_quantiles_and_their_mean_as_the_forecast(rng):
    y = panel(rng.poisson(0.4, (10, 200)), days(200))
    model = StructuralForecaster(series_id="id").fit(None, y)
    quantiles = model.forecast_quantiles(7, quantiles=[0.5, 0.85])
    assert (quantiles % 1 == 0).all(axis=None) and quantiles.median().tolist() == [0, 1]
    assert model.forecast(7).mean() == pytest.approx(0.4, abs=0.05)


def test_an_odd_last_value_widens_the_interval_and_counts_if_asked(rng):
    y = pd.Series(np.append(rng.normal(100, 2, 99), 300), days(100))
    point, _, upper = (
        StructuralForecaster().fit(None, y).forecast_interval(1, coverage=0.99).iloc[0]
    )
    assert point == pytest.approx(100, abs=3) and upper > 150
    assert StructuralForecaster(outliers=False).fit(None, y).forecast(1).iloc[0] > point + 1.5


def test_one_more_old_value_moves_the_forecast_little(rng):
    t = days(400)
    y = pd.Series(rng.normal(100 + 20 * np.cos(t.day_of_year / 58.13), 5), t)
    totals = [
        StructuralForecaster().fit(None, y[-n:]).forecast(28).mean() for n in range(250, 400, 7)
    ]
    assert np.abs(np.diff(totals)).max() < 3


@pytest.mark.parametrize("wander", [0, 1])
def test_intervals_are_those_of_the_process(wander, rng):
    y = 500 + rng.normal(0, 3, 1500) + wander * rng.normal(size=1500).cumsum()
    bands = (
        StructuralForecaster()
        .fit(None, pd.Series(y, days(1500)))
        .forecast_interval(50, coverage=0.8)
    )
    spreads = np.sqrt(9 + wander * (3.5 + np.array([0, 49])))
    assert_allclose(
        (bands.upper - bands.lower).iloc[[0, -1]], 2 * norm.ppf(0.9) * spreads, rtol=0.3
    )


def test_a_series_that_keeps_to_a_limit_is_forecast_within_it(rng):
    wind = np.convolve(rng.normal(size=2000), 0.9 ** np.arange(50), "same")
    y = pd.Series((50 + 20 * wind).clip(0, 100), pd.date_range("2024", periods=2000, freq="h"))
    bands = StructuralForecaster().fit(None, y).forecast_quantiles(100, quantiles=[0.001, 0.999])
    assert bands.iloc[-1].tolist() == [0, 100]


def test_sparse_demand_keeps_its_rate_after_a_bulk_order(rng):
    rates = []
    for _ in range(10):
        y = pd.Series((rng.random(200) < 0.2) * rng.integers(1, 6, 200), days(200))
        y.iloc[rng.integers(200)] = 1000
        rates.append(StructuralForecaster().fit(None, y).forecast(14).mean())
    assert np.mean(rates) == pytest.approx(0.6, rel=0.2) and 0.2 < min(rates) < max(rates) < 1.2


def test_closed_days_are_exactly_0_until_they_open(rng):
    t = pd.date_range("2015", "2019-01-31")
    closed = (t.day_of_week == 6) | ((t.month == 12) & (t.day == 25))
    y = pd.Series(rng.normal(1000, 50, len(t)) * ~closed, t)
    model = StructuralForecaster().fit(None, y[:-62])
    assert ((model.forecast_interval(62) == 0).all(axis=1) == closed[-62:]).all()
    model.update(None, y[-62:].replace(0, 1000))
    assert model.forecast(7).min() > 800


def test_a_flag_closes_and_opens_any_day(rng):
    t = days(314)
    X = pd.DataFrame({"open": (t.day_of_week < 6) & (rng.random(314) > 0.03)}, t)
    X.iloc[-14:, 0] = np.arange(14) != 5
    result = forecast(X["open"] * rng.normal(2000, 100, 314), 14, X)
    assert result.iloc[5] == 0 and result.drop(result.index[5]).min() > 1500


def test_a_curve_is_learned(rng):
    t = days(400)
    X = pd.DataFrame({"temperature": rng.normal(14 - 10 * np.cos(t.day_of_year / 58.13), 4)}, t)
    truth = 100 + 5 * np.abs(X["temperature"] - 16)
    X.iloc[::50] = np.nan
    assert error(truth + rng.normal(0, 2, 400), truth, 28, X) < 0.015


def test_text_and_a_lingering_effect_are_learned(rng):
    X = pd.DataFrame(
        {"sky": rng.choice(["sun", "rain", "fog"], 300), "ad": rng.random(300) < 0.1}, days(300)
    )
    truth = (
        100
        + X["sky"].map({"sun": 20, "rain": -10, "fog": 0})
        + 15 * X["ad"].shift().ewm(alpha=0.7, adjust=False).mean().fillna(0)
    )
    assert error(truth + rng.normal(size=300), truth, 40, X) < 0.006


def test_a_rare_large_value_keeps_its_effect(rng):
    X = pd.DataFrame({"spend": rng.uniform(0, 10, 505)}, days(505))
    X.iloc[[100, 200, 300, 400, 502], 0] = 1000, 2000, 1500, 1200, 1800
    assert forecast(100 + X["spend"] / 2 + rng.normal(0, 2, 505), 5, X).iloc[2] == pytest.approx(
        1000, rel=0.06
    )


def test_useless_covariates_cost_nothing(rng):
    y = pd.Series(rng.normal(100, 3, 207), days(207))
    X = pd.DataFrame({"one": 1.0, "noise": rng.normal(size=207), "rain": 0.0}, y.index)
    X.iloc[[100, -1], 2] = 0.1, 30
    assert_allclose(forecast(y, 7, X[["one"]]), forecast(y, 7))
    assert_allclose(forecast(y, 7, X), forecast(y, 7), rtol=0.05)
    with pytest.warns(UserWarning, match="'one'.*never varied"):
        StructuralForecaster().fit(X, y).predict(X.shift(7, "D")[-7:].assign(one=2.0))


@pytest.fixture
def prices(rng):
    X = pd.DataFrame({"price": rng.choice([8.0, 9, 10, 11], 60).repeat(7)}, days(420))
    return X, pd.Series(rng.poisson(200 * (X["price"] / 10) ** -2), X.index)


def at_prices(model, *prices):
    t = days(427)[420:]
    return np.array(
        [model.forecast_interval(7, pd.DataFrame({"price": p}, t)).mean() for p in prices]
    )


def test_beyond_its_range_a_curve_is_sober_and_less_sure(prices):
    usual, dear, absurd = at_prices(StructuralForecaster().fit(*prices), 10.0, 15.0, 1e6)
    assert dear[0] / usual[0] == pytest.approx(0.44, abs=0.08) and 0.2 < absurd[0] / usual[0] < 0.5
    assert dear[2] - dear[1] > 1.5 * (usual[2] - usual[1])


def test_an_elasticity_holds_at_any_price(prices):
    model = StructuralForecaster(effects={"price": "elasticity"}).fit(*prices)
    result = at_prices(model, 10.0, 22.0, 4.0)[:, 0]
    assert_allclose(result[1:] / result[0], [2.2**-2, 0.4**-2], rtol=0.1)
    with pytest.raises(ValueError, match="'price'.*must be positive"):
        at_prices(model, 0.0)


@pytest.mark.parametrize(("effect", "change"), [("positive", 0), ("negative", -1)])
def test_a_stated_sign_is_never_violated(prices, effect, change):
    result = at_prices(
        StructuralForecaster(effects={"price": effect}).fit(*prices), 8.0, 10.0, 12.0
    )
    assert (np.sign(np.diff(result[:, 0]).round(6)) == change).all()


@pytest.mark.parametrize("effects", [{"cost": "linear"}, {"price": "falling"}, ["price"]])
def test_bad_effects(prices, effects):
    with pytest.raises(ValueError, match="effects"):
        StructuralForecaster(effects=effects).fit(*prices)


def panel(rows, times):
    return pd.concat(
        {i: pd.Series(y, times[-len(y) :]) for i, y in enumerate(rows)}, names=["id", "t"]
    )


def test_a_young_item_borrows_the_summer_and_an_unlike_one_does_not(rng):
    t = pd.date_range("2020-01-05", periods=192, freq="W")
    summer = np.maximum(0, np.cos((t.day_of_year.values - 196) / 58.13) - 0.3) / 0.7
    rows = [rng.poisson(50 * summer[:172]) for _ in range(12)]
    rows[0], rows[1] = rows[0][-40:], rng.poisson(30, 172)
    result = StructuralForecaster(series_id="id").fit(None, panel(rows, t[:172])).forecast(20)
    assert result[0].sum() == pytest.approx(50 * summer[172:].sum(), rel=0.2)
    assert_allclose(result[1], 30, rtol=0.15)


def test_a_large_sparse_panel_has_unbiased_totals_and_serves_a_fast_seller(rng, monkeypatch):
    monkeypatch.setattr("skts.forecasters.structural.structure.BATCH_ROWS", 20_000)
    monkeypatch.setattr("skts.forecasters.structural.pooling.VAST", 1)
    t = days(214)
    rates, fast = 0.2 * WEEK[t.day_of_week] ** 3, 100 + 3.0 * np.arange(214)
    rows = [*rng.poisson(rates[:200], (300, 200)), rng.normal(fast[:200], 3)]
    result = StructuralForecaster(series_id="id").fit(None, panel(rows, t[:200])).forecast(14)
    assert_allclose(result.drop(300).groupby("t").mean(), rates[200:], rtol=0.2)
    assert result.drop(300).mean() == pytest.approx(rates[200:].mean(), rel=0.06)
    assert_allclose(result[300], fast[200:], atol=8)
