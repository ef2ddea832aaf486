"""New items, paths, events and shared levels, against the rates that the sales were drawn from."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skts import AutoForecaster, BoostedForecaster
from skts.forecasters.boosted.levels import shared_levels


def sales(rates, start="2024-01-01", first_item=0):
    """Poisson sales from rates by (item, day)."""
    items = first_item + np.arange(len(rates))
    days = pd.date_range(start, periods=rates.shape[1])
    frame = pd.MultiIndex.from_product([items, days], names=["item", "day"]).to_frame(index=False)
    return frame.assign(y=np.random.default_rng(0).poisson(rates).ravel())


@pytest.fixture(scope="module")
def slow_items():
    """Their rates jump from week to week, so a good run does not last."""
    rng = np.random.default_rng(0)
    rates = rng.lognormal(-1, 1, (60, 1)) * rng.gamma(2, 0.5, (60, 16)).repeat(7, axis=1)
    frame = sales(rates)
    return BoostedForecaster(series_id="item", horizon=7).fit(frame, frame["y"])


def test_paths_average_to_the_forecast(slow_items):
    paths = slow_items.forecast_samples(7, n_samples=4000, random_state=0)
    assert (paths % 1 == 0).all(axis=None)
    totals = [each.groupby("item").sum() for each in (paths.mean(axis=1), slow_items.forecast(7))]
    assert_allclose(*totals, rtol=0.05, atol=0.03)


@pytest.mark.parametrize("n_days", [7, 28])
def test_a_fast_new_item_is_not_drawn_down_to_the_slow_ones(slow_items, n_days):
    new = sales(np.full((10, n_days), 50), "2024-05-01", first_item=100)
    history = new.set_index(["item", "day"])["y"]
    assert slow_items.forecast(7, history=history).mean() == pytest.approx(50, rel=0.07)


def test_a_closure_is_learned_in_full_and_not_moved_to_the_day_off_in_lieu():
    days = pd.date_range("2019-12-01", "2022-12-20")  # Christmas 2021 and 2022 fell on weekends.
    christmas = (days.month == 12) & (days.day == 25)
    frame = sales(20 * np.where(christmas, [[0], [0], [0], [1]], 1), days[0])
    model = AutoForecaster(series_id="item", horizon=7, holidays="US", progress=False)
    forecast = model.fit(frame, frame["y"]).forecast(7).unstack()
    assert_allclose(forecast.pop(pd.Timestamp("2022-12-25")), [0, 0, 0, 20], rtol=0.25, atol=1)
    assert_allclose(forecast, 20, rtol=0.15)
    closure = sales(np.tile([20, 20, 20, 20, 0], (4, 1)), "2022-12-21")
    closure.loc[len(closure)] = 4, pd.Timestamp("2022-12-25"), 20
    assert_allclose(model.update(closure, closure["y"]).forecast(2), 20, rtol=0.2)


def test_a_rare_peak_is_learned_in_full():
    fair = np.arange(400) % 57 == 55
    frame = sales(np.where(fair, 90, 30)[None]).assign(fair=fair).drop(columns="item")
    y = frame.pop("y")
    model = BoostedForecaster(horizon=7).fit(frame[:393], y[:393])
    expected = np.where(fair, y[:393][fair[:393]].mean(), 30)  # Six fairs averaged 85.5.
    assert_allclose(model.forecast(7, frame[393:]), expected[393:], rtol=0.1)


def test_a_shared_level_repeats_the_course_of_earlier_years():
    rate = 1 + 0.5 * np.sin(2 * np.pi * np.arange(4 * 364) / 364)
    sold = np.random.default_rng(0).poisson(500 * rate[None, :1000])
    levels = shared_levels(sold * 1.0, np.full(sold.shape, 500.0), 10, 7)
    assert_allclose(levels[0, 1000:1090], rate[1000:1090], rtol=0.15)
    assert np.ptp(rate[1000:1090]) > 0.4


def test_a_total_of_slow_items_follows_their_shared_rise():
    frame = sales(np.full((200, 1), 0.3) * np.where(np.arange(140) < 119, 1, 1.6))
    model = BoostedForecaster(series_id="item", horizon=7).fit(frame, frame["y"])
    assert model.forecast(7).mean() == pytest.approx(0.48, rel=0.1)


def test_an_effect_on_some_items_only_is_still_learned():
    hot = np.random.default_rng(1).random(147) < 0.4
    frame = sales(np.where((np.arange(40) % 4 == 0)[:, None], 3 + 6 * hot, 0.4))
    frame["hot"] = np.tile(hot, 40)
    past = frame["day"] < "2024-05-20"
    model = BoostedForecaster(series_id="item", horizon=7)
    model.fit(frame[past].drop(columns="y"), frame["y"][past])
    future = frame[~past].drop(columns="y")
    means = future.assign(y=model.predict(future)).groupby([future["item"] % 4 == 0, "hot"])["y"]
    assert_allclose(means.mean()[True], [3, 9], rtol=0.2)
