"""Series whose truth is known, on which a member that misses the point could spoil the default."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skts import AutoForecaster

WEEK = np.array([1, 0.95, 0.95, 1, 1.15, 1.3, 0.8])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def auto(**options):
    return AutoForecaster(progress=False, **options)


def dated(values, freq="D"):
    return pd.Series(values, pd.date_range("2020", periods=len(values), freq=freq), float, "y")


def panel(series, freq="D"):
    return pd.concat({key: dated(y, freq) for key, y in series.items()}, names=["id", "time"])


def forecast(y, horizon, X=None, **options):
    """Of the last steps, from the others."""
    past, future = (None, None) if X is None else (X[:-horizon], X[-horizon:])
    return auto(**options).fit(past, y[:-horizon]).forecast(horizon, future)


def error(truth, horizon, rng, noise=0.03, **options):
    """The mean error as a share of the truth, which is seen through noise."""
    ahead = forecast(truth * rng.lognormal(0, noise, len(truth)), horizon, **options)
    return (ahead - truth[-horizon:]).abs().mean() / truth[-horizon:].mean()


def test_a_spike_on_the_first_of_the_month_is_kept(rng):
    y = dated(rng.normal(50, 1.5, 365 + 62))
    y += 40 * (y.index.day == 1)
    model = auto().fit(None, y[:365])
    assert_allclose(model.forecast(62)[lambda x: x.index.day == 1], 90, atol=4)
    assert model.outliers_.empty


def test_christmas_is_exactly_0(rng):
    y = dated(rng.lognormal(7, 0.05, 1060))
    y[(y.index.month == 12) & (y.index.day == 25)] = 0
    ahead = auto(holidays="US").fit(None, y).forecast_interval(35)
    assert_array_equal(ahead.loc["2022-12-25"], 0)
    assert_allclose(ahead["forecast"].drop("2022-12-25"), 1100, rtol=0.1)


def test_a_closed_day_is_exactly_0_even_if_it_is_the_best_of_the_week(rng):
    is_open = rng.random(308) > 0.05
    is_open[-7:] = [1, 1, 1, 1, 1, 0, 1]
    y = dated(is_open * np.resize(2000 * WEEK, 308) * rng.lognormal(0, 0.1, 308))
    ahead = forecast(y, 7, pd.DataFrame({"open": is_open * 1}, y.index))
    assert_allclose(ahead, 2000 * WEEK * is_open[-7:], rtol=0.1)


def test_load_rises_with_both_cold_and_heat(rng):
    heat = dated(14 - 10 * np.cos(np.arange(393) / 58.13) + rng.normal(0, 4, 393))
    assert error(100 + 5 * (heat - 16).abs(), 28, rng, 0.015, X=heat.to_frame("heat")) < 0.015


@pytest.mark.parametrize(
    ("freq", "n", "horizon"), [("W", 60, 26), ("W", 100, 26), ("W", 106, 26), ("D", 560, 91)]
)
def test_the_year_is_used_from_just_over_one(freq, n, horizon, rng):
    ones = dated(np.ones(n + horizon), freq)
    truth = ones * (1 + 0.5 * np.cos(ones.index.day_of_year / 58.13))
    assert error(truth, horizon, rng, 0.05) < 0.06


@pytest.mark.parametrize("length", [3, 6, 12, 24])
def test_the_season_is_whole_after_a_lockdown(length, rng):
    truth = dated(1000 + 350 * np.sin(np.arange(88 + length) * np.pi / 6), "MS")
    truth.iloc[62 : 62 + length] *= np.r_[0.05, np.linspace(0.05, 0.6, length - 1)]
    assert error(truth, 12, rng) < 0.03


@pytest.mark.parametrize("n_old", [8, 24])
def test_a_young_item_borrows_the_summer(n_old, rng):
    summer = np.maximum(np.cos((np.arange(192) * 7 - 196) / 58.13) - 0.3, 0)
    y = panel({i: rng.poisson(80 * summer[:172]) for i in range(n_old + 1)}, "W")
    y = y.drop(y.loc[[8]].index[:-40])
    ahead = auto(series_id="id").fit(None, y).forecast(20)
    assert_allclose(ahead[8].sum(), 80 * summer[172:].sum(), rtol=0.15)


def test_growth_that_began_after_a_flat_start_goes_on(rng):
    truth = dated(10 * 30 ** (np.maximum(np.arange(328) - 180, 0) / 120))
    assert error(truth, 28, rng) < 0.12


def test_three_years_of_steady_growth_go_on_into_the_budget(rng):
    t = np.arange(4 * 365)
    truth = dated((1000 + 0.6 * t) * (1 + 0.2 * np.sin(t / 58.13)))
    assert error(truth, 365, rng, 0.05) < 0.03


def test_an_item_that_is_back_on_sale_has_the_noise_of_its_season(rng):
    y = dated(rng.poisson(50 * (np.sin(np.arange(1140) / 58.13) > 0.3)))
    ahead = auto().fit(None, y).forecast_interval(28, coverage=0.8)
    assert_allclose((ahead["upper"] - ahead["lower"]).mean(), 2.56 * 50**0.5, rtol=0.45)


def test_a_covariate_that_is_mostly_blank_is_named(rng):
    X = dated(np.where(rng.random(60) < 0.2, rng.integers(5, 30, 60), np.nan)).to_frame("discount")
    with pytest.warns(UserWarning, match="'discount' is mostly blank.*fillna"):
        auto().fit(X, dated(rng.normal(100, 5, 60)))


def test_a_slow_winter_item_sells_next_to_nothing_in_summer(rng):
    rate = 2 * np.maximum(np.cos(np.arange(208) * 7 / 58.13) - 0.2, 0)
    ahead = forecast(dated(rng.poisson(rate), "W"), 52)
    assert ahead[rate[-52:] == 0].sum() < 3
    assert_allclose(ahead.sum(), rate[-52:].sum(), rtol=0.3)


def test_dearer_sells_less_beyond_the_prices_that_were_seen(rng):
    X = dated(rng.choice([8, 9, 10, 10, 11], 72).repeat(7)).to_frame("price")
    model = auto().fit(X[:-7], dated(rng.poisson(2e4 / X["price"] ** 2))[:-7])
    sales = [model.forecast(7, X[-7:].assign(price=p)).mean() for p in (8, 10, 13, 15, 18)]
    assert (np.diff(sales) < 0).all()
    assert_allclose(sales[:4], 2e4 / np.array([8, 10, 13, 15]) ** 2, rtol=0.25)


def test_a_useless_covariate_does_not_spoil_growth(rng):
    t = np.arange(84)
    truth = dated(100 * np.exp(0.03 * t) * (1 + 0.3 * np.sin(t * np.pi / 6)), "MS")
    X = pd.DataFrame({"noise": rng.normal(size=84)}, truth.index)
    assert error(truth, 12, rng, 0.02, X=X) < 0.03


def test_rain_that_was_seen_once_has_no_large_effect(rng):
    X = dated(np.r_[np.zeros(100), 0.1, np.zeros(99), 30]).to_frame("rain")
    assert_allclose(forecast(dated(rng.normal(100, 3, 201)), 1, X), 100, atol=8)


def test_a_fifth_campaign_is_like_the_four_before(rng):
    spend = dated(rng.uniform(0, 10, 503))
    spend.iloc[[100, 200, 300, 400, 502]] = 1000, 2000, 1500, 1200, 1800
    ahead = forecast(100 + spend / 2 + rng.normal(0, 2, 503), 1, spend.to_frame("spend"))
    assert_allclose(ahead, 1000, rtol=0.08)


def test_a_straight_line_goes_on_far_beyond_a_panels_horizon(rng):
    y = panel({i: 100 + 0.2 * np.arange(300) + rng.normal(0, 3, 300) for i in range(8)})
    ahead = auto(series_id="id").fit(None, y).forecast(365).groupby("time").mean()
    assert_allclose(ahead.iloc[-1], 232.8, rtol=0.05)


def test_a_straight_line_does_not_bend_under_a_proportional_season(rng):
    t = np.arange(5 * 365)
    truth = dated((1000 + 2 * t) * WEEK[t % 7] * (1 + 0.15 * np.sin(t / 58.13)))
    assert error(truth, 730, rng) < 0.03


def test_a_disk_goes_on_filling_after_a_cleanup(rng):
    t = np.arange(120)
    assert error(dated(40 + 0.45 * t - 15 * (t >= 35)), 60, rng, 0.005) < 0.05


@pytest.mark.parametrize("n", [100, 590, 610])
def test_an_undated_cycle_is_found_at_any_length(n, rng):
    truth = 50 + 8 * np.sin(np.arange(n + 24) * np.pi / 12)
    model = auto().fit(None, truth[:n] + rng.normal(0, 0.5, n))
    assert model.seasons_ == [24]
    assert np.abs(model.forecast(24) - truth[n:]).mean() < 0.4


def test_a_slow_item_keeps_its_rate_after_an_old_bulk_order(rng):
    y = dated((rng.random(200) < 0.2) * rng.integers(1, 6, 200))
    y.iloc[50] = 40
    assert 0.3 < auto().fit(None, y).forecast(7).mean() < 1


def test_a_fast_seller_keeps_its_season_in_a_sparse_panel(rng):
    truth = 100 + 60 * np.sin(np.arange(60) * np.pi / 6)
    slow = {f"slow {i}": (rng.random(48) < 0.3) * rng.integers(1, 5, 48) for i in range(15)}
    y = panel(slow | {"fast": truth[:48] + rng.normal(0, 3, 48)}, "MS")
    ahead = auto(series_id="id").fit(None, y).forecast(12)
    assert np.abs(ahead["fast"] - truth[48:]).mean() < 3


def test_an_odd_last_value_widens_the_interval_and_counts_if_asked(rng):
    y = dated(np.r_[rng.normal(100, 2, 99), 300])
    point, _, upper = auto().fit(None, y).forecast_interval(1, coverage=0.99).iloc[0]
    assert point < 105 and upper > 150
    y = dated(rng.normal(100, 2, 900) + 60 * (np.arange(900) >= 898))
    assert auto(outliers=False).fit(None, y).forecast(1).iloc[0] > 110
