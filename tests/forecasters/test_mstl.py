import pickle
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.signal import lfilter
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from statsmodels.tsa.seasonal import MSTL

from skts import (
    ARIMARegressor,
    AutoARIMARegressor,
    LagFeaturizer,
    MSTLForecaster,
    NaiveForecaster,
    PerSeriesForecaster,
    PipelineForecaster,
    ThetaForecaster,
)
from skts.adjust.seasons.reversion import fit_reversion

HOURS = pd.date_range("2024-01-01", periods=10 * 168, freq="h")
DAY = pd.Series(10 * np.sin(2 * np.pi * HOURS.hour / 24), HOURS)
LOAD = 100 + DAY - 8 * (HOURS.day_of_week >= 5)


def noise(size, seed=0):
    return np.random.default_rng(seed).normal(size=size)


def miss(y, truth, horizon=168, **options):
    forecast = MSTLForecaster(**options).fit(None, y[:-horizon]).forecast(horizon)
    return np.abs(forecast - truth).mean()


def test_a_day_and_a_week_are_found_and_agree_with_statsmodels():
    y = LOAD + noise(len(LOAD))
    model = MSTLForecaster().fit(None, y)
    parts = model.components_
    assert (model.season_lengths_, model.season_length_, model.seasonal_) == ([24, 168], 24, "add")
    assert_allclose(parts.sum(axis=1), y)
    reference = MSTL(y, periods=(24, 168)).fit().seasonal
    assert np.abs(parts.season_24 - reference.seasonal_24).mean() < 0.5
    assert np.abs(parts.season_168 - reference.seasonal_168).mean() < 0.6
    assert miss(y, LOAD) < 0.4


def test_the_yearly_swing_of_daily_data_is_kept():
    days = pd.date_range("2011", "2020-12-30")
    climate = pd.Series(11 + 4.3 * np.cos(2 * np.pi * (days.day_of_year - 25) / 365.25), days)
    y = climate + lfilter([1], [1, -0.45], 2.5 * noise(len(days)))
    for season_length in None, 365, [7, 365.25]:
        forecast = MSTLForecaster(season_length=season_length).fit(None, y[:"2019"]).forecast(365)
        swing, wanted = (np.ptp(x.resample("MS").mean()) for x in (forecast, climate["2020":]))
        assert 0.85 < swing / wanted < 1.15


@pytest.mark.parametrize("period", [4.35, 12.42, 52.18])
def test_a_fractional_period_keeps_its_phase(period):
    truth = pd.Series(10 * np.sin(2 * np.pi * np.arange(1200) / period))
    assert miss(truth + noise(1200), truth, 300, season_length=period) < 0.5


def test_a_swing_that_grows_with_the_level_is_a_factor():
    months = pd.date_range("2010", periods=132, freq="MS")
    truth = pd.Series(
        (50 + 3 * np.arange(132)) * (1 + 0.4 * np.sin(np.arange(132) * np.pi / 6)), months
    )
    y = truth * (1 + 0.01 * noise(132))
    model = MSTLForecaster().fit(None, y[:120])
    assert model.seasonal_ == "mul"
    assert_allclose(model.forecast(12), truth[120:], rtol=0.04)
    assert_allclose(model.components_.prod(axis=1), y[:120])
    assert np.isfinite(model.update(months[120:122], [0, -5]).forecast_interval(30)).all(axis=None)


@pytest.mark.parametrize("trouble", ["holes", "closed", "old outlier", "recent outlier"])
def test_rough_data_keeps_the_seasons(trouble):
    y = LOAD + noise(len(LOAD))
    if trouble == "holes":
        y[np.random.default_rng(1).random(len(y)) < 0.2] = y[500:700] = np.nan
    elif trouble == "closed":
        y[(HOURS.hour < 8) | (HOURS.day_of_week == 6)] = np.nan
    else:
        y.iloc[300 if trouble == "old outlier" else -200] = 3000
    inner = ARIMARegressor((1, 0, 0))
    forecast = MSTLForecaster(inner).fit(None, y[:-168]).forecast(168)
    errors = (forecast - LOAD)[y.notna()].dropna()
    assert np.abs(errors - errors.mean()).max() < 2


def test_a_season_that_is_not_there_is_shrunk_away():
    parts = MSTLForecaster().fit(None, pd.Series(noise(len(HOURS)), HOURS)).components_
    assert (parts.season_24 + parts.season_168).std() < 0.2


@pytest.mark.parametrize("start", ["2023-10-01", "2023-02-26"])
def test_a_zoned_series_follows_the_local_clock(start):
    hours = pd.date_range(start, periods=28 * 24, freq="h", tz="Europe/Berlin")
    y = pd.Series(100 + 50 * (hours.hour == 8) + noise(len(hours)), hours)
    assert MSTLForecaster().fit(None, y).forecast(72).nlargest(3).index.hour.tolist() == [8] * 3


@pytest.mark.parametrize("clock", ["UTC", "Europe/Berlin"])
def test_earlier_clock_changes_show_which_clock_a_series_keeps(clock):
    hours = pd.date_range("2023-02-01", "2023-10-28 23:00", freq="h", tz="Europe/Berlin")
    y = pd.Series(100 + 50 * (hours.tz_convert(clock).hour == 8) + noise(len(hours)), hours)
    peaks = MSTLForecaster().fit(None, y).forecast(72).nlargest(3).index
    assert peaks.tz_convert(clock).hour.tolist() == [8] * 3


@pytest.mark.parametrize("change", [DAY, 30 * (HOURS.hour == 8)])
def test_updates_keep_the_seasons_current(change):
    y, new = 100 + DAY + noise(len(DAY)), 100 + DAY + change
    model = MSTLForecaster(season_length=24).fit(None, y[:1000])
    forecast = model.update(None, (y + change)[1000:-24]).forecast(24)
    assert np.abs(forecast - new).max() < 3


def test_a_confirmed_shift_is_followed():
    y = LOAD + noise(len(LOAD)) + 200 * (np.arange(len(LOAD)) >= 1200)
    model = MSTLForecaster().fit(None, y[:1200]).update(None, y[1200:1250])
    assert np.abs(model.forecast(96) - LOAD - 200).mean() < 2


@pytest.mark.parametrize(("memory", "least", "most"), [(0.985, 0.7, 1), (1.0, 0, 0.35)])
def test_swings_return_to_the_usual_level_only_if_earlier_ones_did(memory, least, most):
    reversion = fit_reversion(lfilter([1], [1, -memory], noise(9000)), 24)
    assert reversion.shares[0] == 0 and least <= reversion.shares[7] <= most
    assert not fit_reversion(np.arange(9000.0), 24).shares.any()


def test_letting_spells_of_weather_fade_cuts_the_error_a_week_ahead():
    hours = pd.date_range("2024-01-01", periods=8000, freq="h")
    weather = lfilter([1], [1, -1.48, 0.49], 0.3 * noise(8000, 2))
    y, origins = pd.Series(np.resize(LOAD, 8000) + weather, hours), np.arange(0, 3800, 50)
    model, errors = MSTLForecaster().fit(None, y[:4000]), []
    assert model.estimator_.order_[1] == 1  # On its own, it would keep each swing.
    for each in model, MSTLForecaster(AutoARIMARegressor(1, d=1)).fit(None, y[:4000]):
        forecasts = each.forecast_origins(origins, 168, None, y[4000:])[:, -1]
        errors.append(np.abs(forecasts - y.iloc[4167 + origins]).mean())
    assert errors[0] < 0.9 * errors[1]


def test_a_replay_of_a_long_series_forecasts_as_the_fit_did():
    y = LOAD + noise(len(LOAD))
    model = MSTLForecaster().fit(None, y)
    assert_allclose(model.forecast(30, history=y), model.forecast(30))
    assert_allclose(model.forecast_origins([-1200, 0], 30)[1], model.forecast(30))
    assert np.abs(model.predict(HOURS) - LOAD).mean() < 0.6


def test_another_history_keeps_its_hours():
    model = MSTLForecaster().fit(None, LOAD + noise(len(LOAD)))
    earlier = LOAD.shift(-10 * 168, freq="h")
    assert np.abs(model.forecast(48, history=earlier[5:100]) - earlier).mean() < 0.6


@pytest.mark.parametrize("row", [0, 1, 500, -30, -2])
def test_one_outlier_changes_little(row):
    y = (LOAD + noise(len(LOAD)))[:1000]
    clean = MSTLForecaster().fit(None, y).forecast_interval(48)
    y.iloc[row] = 1e4
    assert_allclose(MSTLForecaster().fit(None, y).forecast_interval(48), clean, rtol=0.02)


@pytest.fixture(scope="module")
def restless():
    """A model whose seasons move quickly, and its series."""
    steps = np.arange(200)
    y = 50 + noise((40, 5)).cumsum(axis=0).ravel() + 3 * np.sin(steps / 2) + 0.2 * noise(200, 1)
    y[[30, 163, 164]] = np.nan
    return MSTLForecaster(ARIMARegressor((1, 0, 0)), [5, 12.57]).fit(None, y[:150]), y


@given(st.sets(st.integers(0, 40), min_size=1, max_size=3), st.integers(1, 14))
def test_many_origins_equal_a_loop_of_updates(restless, origins, horizon):
    model, y = restless
    together = model.forecast_origins(sorted(origins), horizon, None, y[150:], coverage=0.8)
    for row, origin in zip(together, sorted(origins)):
        updated = deepcopy(model).update(None, y[150 : 150 + origin]) if origin else model
        assert_allclose(row, updated.forecast_interval(horizon, coverage=0.8))


def test_quantiles_allow_for_the_drift_of_the_seasons_as_paths_do(restless):
    model = restless[0]
    assert model.rates_[0] > 0.3
    widths = model.forecast_quantiles(40, quantiles=[0.1, 0.9]).diff(axis=1)[0.9]
    sampled = model.forecast_samples(40, n_samples=4000, random_state=0).quantile(
        [0.1, 0.9], axis=1
    )
    assert widths.iloc[-1] > 1.5 * widths.iloc[0]
    assert_allclose(widths, sampled.diff().loc[0.9], rtol=0.2)


def test_intervals_cover():
    inside = []
    for seed in range(20):
        y = LOAD[:700] + lfilter([1], [1, -0.6], noise(700, seed))
        band = MSTLForecaster().fit(None, y[:-96]).forecast_interval(96, coverage=0.8)
        inside.append(y[-96:].between(band.lower, band.upper).mean())
    assert 0.74 < np.mean(inside) < 0.88


def test_old_spikes_do_not_set_the_spread():
    y = LOAD + noise(len(LOAD))
    calm = MSTLForecaster(ARIMARegressor((1, 0, 0))).fit(None, y).forecast_interval(24)
    y[:600] += 6 * noise(600, 1)
    band = MSTLForecaster(ARIMARegressor((1, 0, 0))).fit(None, y).forecast_interval(24)
    assert 1 < (band.upper - band.lower).mean() / (calm.upper - calm.lower).mean() < 2.5


def test_a_covariate_with_a_season_of_its_own_keeps_its_effect():
    X = pd.DataFrame({"heat": DAY + lfilter([1], [1, -0.7], noise(len(DAY), 1))})
    truth = LOAD + 3 * X.heat
    model = MSTLForecaster().fit(X[:-48], (truth + 0.3 * noise(len(X)))[:-48])
    assert np.abs(model.forecast(48, X[-48:]) - truth).mean() < 0.4


@pytest.mark.parametrize(
    "inner",
    [
        NaiveForecaster("mean"),
        ThetaForecaster(1),
        PipelineForecaster(make_pipeline(LagFeaturizer(3), Ridge())),
    ],
)
def test_any_forecaster_can_be_inside(inner):
    assert miss(LOAD + noise(len(LOAD)), LOAD, estimator=inner) < 0.5


@pytest.mark.parametrize("unit", [1e-100, 1e100])
def test_units_do_not_matter(unit):
    y = LOAD[:500] + noise(500)
    model = MSTLForecaster(ThetaForecaster(1))
    expected = model.fit(None, y).forecast(30)
    assert_allclose(model.fit(None, unit * y).forecast(30) / unit, expected, rtol=1e-5)


def test_a_long_season_with_holes_stays_small():
    days = pd.date_range("2015", periods=3650)
    y = pd.Series(np.sin(days.day_of_year / 58) + noise(3650), days).mask(noise(3650, 1) > 2)
    assert len(pickle.dumps(MSTLForecaster().fit(None, y))) < 500_000


def test_short_series_drop_suggested_seasons_and_refuse_given_ones():
    assert MSTLForecaster().fit(None, LOAD[:100]).season_lengths_ == [24]
    assert MSTLForecaster().fit(None, LOAD[:30]).seasonal_ is None
    with pytest.raises(ValueError, match="at least 336 .*leave 168 out"):
        MSTLForecaster(season_length=[24, 168]).fit(None, LOAD[:100])


def test_bad_estimators_are_named():
    with pytest.raises(ValueError, match="must be a forecaster"):
        MSTLForecaster(Ridge()).fit(None, LOAD)
    X = pd.DataFrame({"id": "a"}, HOURS)
    with pytest.raises(ValueError, match="in a PerSeriesForecaster"):
        MSTLForecaster(PerSeriesForecaster(NaiveForecaster(), "id")).fit(X, LOAD)
