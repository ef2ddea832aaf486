"""What BoostedForecaster learns, through its public methods."""

from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge

from skts import BoostedForecaster, CalendarFeaturizer, backtest
from skts.forecasters.boosted.learner import n_held_out
from tests.simulator import simulate


def noise(size, seed=0):
    return np.random.default_rng(seed).normal(size=size)


def dated(values, freq="MS"):
    return pd.Series(values, pd.date_range("2015", periods=len(values), freq=freq))


def long_frame(values, freq="D", **columns):
    """A frame of the rows of ``values``, one series each."""
    index = [range(len(values)), pd.date_range("2015", periods=values.shape[1], freq=freq)]
    columns = {name: np.ravel(column) for name, column in {"y": values, **columns}.items()}
    return pd.DataFrame(
        columns, pd.MultiIndex.from_product(index, names=["id", "time"])
    ).reset_index()


def split(frame, horizon):
    later = frame.time >= frame.time.unique()[-horizon]
    return frame[~later], frame[later]


def fitted(frame, horizon, **options):
    model = BoostedForecaster(horizon=horizon, series_id="id", **options)
    return model.fit(frame.drop(columns="y"), frame.y)


MONTHLY = 100 + 10 * np.sin(2 * np.pi * np.arange(96) / 12) + 3 * noise(96)


@pytest.fixture(scope="module")
def swinging():
    """Series of very different sizes whose errors change sign: nothing that the baseline knows."""
    swings = noise((250, 64))
    for t in range(1, 64):
        swings[:, t] -= 0.8 * swings[:, t - 1]
    sizes = np.geomspace(1e-2, 1e4, 250)[:, None]
    past, future = split(long_frame(sizes * (30 + swings)), 4)
    ideal = 30 + swings[:, [59]] * (-0.8) ** np.arange(1, 5)
    return fitted(past, 4), past, future, sizes, ideal


def test_one_model_learns_from_series_of_any_size(swinging):
    model, _, future, sizes, ideal = swinging
    forecast = model.forecast(4).to_numpy().reshape(-1, 4) / sizes
    assert np.abs(forecast - ideal).mean() < 0.5 * np.abs(30 - ideal).mean()
    interval = model.forecast_interval(4, coverage=0.8).to_numpy()
    assert 0.74 < future.y.between(interval[:, 1], interval[:, 2]).mean() < 0.88


def test_a_series_forecast_ignores_the_other_series_and_the_horizon(swinging):
    model, past, future, *_ = swinging
    alone = future[future.id == 7].drop(columns="y")
    assert_allclose(model.predict(alone), model.forecast(9)[7][:4], rtol=1e-9)
    history = past[past.id == 7].assign(id=999).set_index(["id", "time"]).y
    assert_allclose(model.forecast(4, history=history), model.predict(alone), rtol=1e-9)


def test_the_early_model_has_not_learned_from_the_held_out_steps():
    y = dated(np.tile(MONTHLY, 3) + noise(288))
    model, other = BoostedForecaster().fit(None, y), y.copy()
    held_out = n_held_out(model._record.data(), model.horizon_)
    assert held_out >= model.horizon_
    other.iloc[-held_out:] = other.iloc[-held_out:].to_numpy()[::-1]
    both = model, BoostedForecaster().fit(None, other)
    assert_array_equal(*(each._learned.early.networks[0].weights for each in both))


def test_the_seed_decides_the_result_and_the_scale_does_not():
    first, again, other = (
        BoostedForecaster(random_state=seed).fit(None, dated(MONTHLY)).forecast(6)
        for seed in (0, 0, 1)
    )
    assert_array_equal(first, again)
    assert (first != other).any()
    assert_allclose(BoostedForecaster().fit(None, dated(1e9 * MONTHLY)).forecast(6), 1e9 * first)


def test_sparse_demand_adds_up_and_its_quantiles_are_counts():
    rng = np.random.default_rng(0)
    rates = rng.uniform(0.05, 0.5, (200, 1))
    model = fitted(long_frame(rng.poisson(rates, (200, 70))), 7)
    assert model.forecast(7).sum() == pytest.approx(7 * rates.sum(), rel=0.08)
    quantiles, samples = model.forecast_quantiles(7), model.forecast_samples(7, None, 100, 0)
    assert (quantiles[0.5] == 0).mean() > 0.9
    assert set(np.unique(quantiles)) <= set(range(4))
    assert_array_equal(samples, samples.round().clip(0))
    assert samples.mean(axis=1).sum() == pytest.approx(7 * rates.sum(), rel=0.15)


def test_sparse_series_get_means_beside_dense_ones_returns_and_fractions():
    rng = np.random.default_rng(0)
    values = np.vstack([rng.poisson(0.2, (60, 70)), 500 + 20 * noise((60, 70))])
    values[0, 5], values[1, 5] = -1, 0.5
    model = fitted(long_frame(values), 7)
    assert model.forecast(7).loc[:59].mean() == pytest.approx(0.2, rel=0.15)
    fractions = model.forecast_quantiles(7) % 1
    assert (fractions.loc[2:59] == 0).all(axis=None)
    assert (fractions.loc[60:] > 0).all(axis=None)


def test_numeric_categorical_and_static_covariates():
    rng = np.random.default_rng(0)
    price, event = rng.uniform(size=(12, 100)), rng.choice(["none", "fair", "storm"], (12, 100))
    values = 50 - 20 * price + 15 * (event == "fair") - 9 * (event == "storm") + noise((12, 100))
    region = np.repeat(["north", "south"], 600)
    past, future = split(long_frame(values, price=price, event=event, region=region), 7)
    forecast = fitted(past, 7).forecast(7, future.drop(columns=["y", "region"]))
    assert np.abs(forecast.to_numpy() - future.y).mean() < 1.3


def test_a_past_covariate_is_used_as_far_as_it_leads_and_no_further():
    X = pd.DataFrame({"orders": noise(400)})
    y = 3 * X.orders.shift(2, fill_value=0).to_numpy() + 0.3 * noise(400, 1)
    result = backtest(BoostedForecaster(horizon=3, past_covariates=["orders"]), X, y, horizon=3)
    errors = (result.y - result.forecast).abs().groupby(result.step).mean()
    assert errors[[1, 2]].max() < 0.5
    assert errors[3] > 1.5


def test_holidays_come_in_through_a_transformer():
    holidays = pytest.importorskip("holidays")
    days = pd.date_range("2020", "2022-07-10")
    y = pd.Series(
        100 + noise(len(days)) - 40 * np.array([day in holidays.US() for day in days]), days
    )
    model = BoostedForecaster(covariates=CalendarFeaturizer(holidays="US")).fit(None, y[:-14])
    assert_allclose(model.forecast(14), y[-14:], atol=10)


def test_another_regressor_is_cloned_and_used():
    regressor = Ridge()
    model = BoostedForecaster(regressor).fit(None, dated(MONTHLY))
    assert not hasattr(regressor, "coef_")
    before = model.forecast(3)
    model.regressor_.intercept_ += 10
    assert (model.forecast(3) > before + 1).all()


@pytest.mark.parametrize("zone", ["Europe/Berlin", "UTC"])
def test_a_daily_peak_keeps_to_the_clock_that_it_kept_in_spring(zone):
    times = pd.date_range("2023-03-12", "2023-10-28 23:00", freq="h", tz="Europe/Berlin")
    y = pd.Series(100 + 50 * (times.tz_convert(zone).hour == 8) + noise(len(times)), times)
    peaks = BoostedForecaster(horizon=3).fit(None, y).forecast(72).nlargest(3).index
    assert peaks.tz_convert(zone).hour.tolist() == [8, 8, 8]


def test_the_yearly_swing_of_daily_data_is_kept():
    wave = 10 * np.sin(2 * np.pi * np.arange(7 * 365) / 365.25)
    y = dated(wave + 3 * noise(len(wave)), "D")
    forecast = BoostedForecaster(horizon=7).fit(None, y[:-365]).forecast(365)
    assert np.polyfit(wave[-365:], forecast, 1)[0] > 0.85


def test_nights_that_are_always_missing():
    hours = pd.date_range("2024", periods=24 * 30, freq="h")
    y = pd.Series(100 + 30 * np.sin(hours.hour / 24 * 2 * np.pi) + 2 * noise(len(hours)), hours)
    y = y[(hours.hour >= 7) & (hours.hour < 22)]
    assert (
        np.abs(BoostedForecaster().fit(None, y[:-15]).predict(y.index[-15:]) - y[-15:]).mean() < 2.5
    )


def test_a_hole_longer_than_the_window_forgets_nothing():
    model = BoostedForecaster().fit(None, dated(MONTHLY))
    expected = model.forecast_interval(403)[-3:]
    assert_allclose(model.update(None, np.full(400, np.nan)).forecast_interval(3), expected)


@pytest.mark.parametrize(("where", "factor"), [(40, 10), (-6, 0.01), (-2, 1000), (-1, 10)])
def test_an_outlier_changes_little(where, factor):
    spiked = MONTHLY.copy()
    spiked[where] *= factor
    clean, result = (
        BoostedForecaster().fit(None, dated(y)).forecast_interval(12) for y in (MONTHLY, spiked)
    )
    assert_allclose(result.forecast, clean.forecast, rtol=0.05)
    assert (result.upper - result.lower < 2 * (clean.upper - clean.lower)).all()


@pytest.mark.parametrize("before", [MONTHLY, 0 * MONTHLY])
def test_a_confirmed_shift_is_followed(before):
    model = BoostedForecaster().fit(None, dated(before)).update(None, 300 + 3 * noise(4))
    result = model.forecast_interval(12)
    assert_allclose(result.forecast, 300, rtol=0.12)
    assert (result.upper > result.lower).all()


@pytest.mark.parametrize(("value", "back_for"), [(0, 6), (0, 2), (9999, 3)])
def test_an_outage_that_has_ended_is_forgotten(value, back_for):
    wave = 100 + 20 * np.sin(2 * np.pi * np.arange(214) / 7)
    y = dated(wave + 3 * noise(214), "D")[:200]
    y.iloc[-back_for - 14 : -back_for] = value
    result = BoostedForecaster().fit(None, y).forecast_interval(14)
    assert np.abs(result.forecast - wave[200:]).mean() < 4
    assert (result.upper - result.lower).between(7, 40).all()  # Between the noise and the swing.


def test_an_office_week_is_forecast_from_a_sunday_night():
    hours = pd.date_range("2024-01-01", periods=24 * 23, freq="h")
    is_open = (hours.hour >= 8) & (hours.hour < 18) & (hours.day_of_week < 5)
    y = pd.Series((100 + 3 * noise(len(hours))) * is_open, hours)
    assert np.abs(BoostedForecaster().fit(None, y[:-48]).forecast(48) - y[-48:]).mean() < 4


def test_a_launch_and_a_rise_with_closed_days_in_an_update_are_followed():
    values = 100 + 3 * noise((10, 126)) + 15 * np.sin(2 * np.pi * np.arange(126) / 7)
    values[0, :109], values[1, 6::7] = 0, 0
    values[1, 105:] *= 5
    known, future = split(long_frame(values), 7)
    past, later = split(known, 14)
    model = fitted(past, 7).update(later.drop(columns="y"), later.y)
    assert_allclose(model.forecast_quantiles(7)[0.5][:14], future.y[:14], rtol=0.2, atol=10)


def test_a_steady_trend_goes_on_beyond_the_trained_horizon():
    forecast = BoostedForecaster(horizon=3).fit(None, np.arange(100.0)).forecast(30)
    assert_allclose(forecast, np.arange(100, 130), rtol=0.01)


def test_only_a_series_that_has_been_negative_is_forecast_negative():
    falling = np.linspace(60, 1, 60)
    lowest = (
        fitted(long_frame(np.array([falling, falling - 2])), 6).forecast(12).groupby("id").min()
    )
    assert lowest[0] == 0
    assert lowest[1] < -5


@pytest.mark.parametrize("seed", range(60))
def test_no_forecast_of_a_simulated_series_is_absurd(seed):
    case = simulate(seed)
    result = BoostedForecaster().fit(None, case.past).forecast_interval(case.horizon, coverage=0.8)
    assert result.forecast.abs().max() < 2 * case.largest, case
    assert result.abs().max(axis=None) < 10 * case.largest, case


def test_batches_of_series_change_no_forecast(monkeypatch):
    past, later = split(long_frame(50 + noise((5, 60)).cumsum(axis=1)), 3)
    model, some = fitted(past, 3), later[later.id != 2]

    def results():
        updated = deepcopy(model).update(some[["id", "time"]], some.y)
        return np.hstack(
            [model.forecast(3), model.predict(past[["id", "time"]][7::9]), updated.forecast(3)]
        )

    whole = results()
    monkeypatch.setattr("skts.forecasters.boosted.forecaster._BATCH_CELLS", 1)
    assert_allclose(results(), whole, rtol=1e-12)
