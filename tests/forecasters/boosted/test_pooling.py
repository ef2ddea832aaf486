"""The calendar effects of a sparse panel, against the rates that the sales were drawn from."""

import pickle

import numpy as np
import pandas as pd
import pytest

from skts import AutoForecaster, BoostedForecaster

WEEKS = {"mall": [0.7, 0.7, 0.7, 0.7, 1, 1.6, 1.6], "office": [1.2, 1.2, 1.2, 1.2, 1.2, 0.5, 0.5]}
KEYS, HORIZON = ["shop", "item"], 14


@pytest.fixture(scope="module")
def sales():
    rng, days = np.random.default_rng(0), pd.date_range("2024-01-01", periods=140)
    index = pd.MultiIndex.from_product([list(WEEKS), range(60), days], names=[*KEYS, "day"])
    frame = index.to_frame(index=False)
    frame["sale"] = frame["day"].isin(days[5::9])
    week = np.concatenate([np.tile(shape, 60 * 20) for shape in WEEKS.values()])
    rate = rng.uniform(0.1, 0.8, 120).repeat(140) * week * np.where(frame["sale"], 1.5, 1)
    frame = frame.assign(y=rng.poisson(rate), rate=rate)
    return frame[frame["day"] < days[-HORIZON]], frame[frame["day"] >= days[-HORIZON]]


@pytest.fixture(scope="module")
def model(sales):
    model = AutoForecaster(series_id=KEYS, horizon=HORIZON, progress=False)
    return model.fit(inputs(sales[0]), sales[0]["y"])


def inputs(frame):
    return frame.drop(columns=["y", "rate"])


def test_the_totals_of_each_shop_keep_its_own_week(model, sales):
    future = sales[1].assign(forecast=model.predict(inputs(sales[1])))
    totals = future.groupby(["shop", "day"])[["forecast", "rate"]].sum()
    assert np.abs(totals["forecast"] / totals["rate"] - 1).mean() < 0.08
    assert model.selection_.loc["boosted", "weight"] > 0.9


def test_quantiles_stay_whole_and_the_model_can_be_stored(model, sales):
    learned, future = model, inputs(sales[1])
    quantiles = learned.forecast_quantiles(HORIZON, future)
    assert (quantiles % 1 == 0).all(axis=None) and quantiles[0.9].max() > 1
    again = pickle.loads(pickle.dumps(model))
    pd.testing.assert_series_equal(again.forecast(3, future), model.forecast(3, future))


def test_a_new_item_gets_its_shops_week_and_a_new_shop_that_of_all(sales):
    past = sales[0][[*KEYS, "day", "y"]]
    model = BoostedForecaster(series_id=KEYS, horizon=7).fit(past, past["y"])
    new = past[past["item"] == 0].groupby("shop").tail(2).assign(item=99, y=1)
    new = pd.concat([new, new[:2].assign(shop="kiosk")])
    forecasts = model.update(new, new["y"]).forecast(7).xs(99, level="item").unstack()
    weekend = forecasts.iloc[:, 5:].mean(axis=1) / forecasts.iloc[:, :4].mean(axis=1)
    assert weekend["office"] < 0.7 < weekend["kiosk"] < 1.5 < weekend["mall"]
