import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter
from statsmodels.tsa.seasonal import seasonal_decompose

from skts.adjust.seasons.patterns import evaluate, fit_patterns
from skts.clock.frequency import find_grid
from skts.seasons.finder import repeating_lags
from skts.seasons.periods import (
    check_seasons,
    positions,
    suggested_seasons,
)
from skts.seasons.significance import supported_seasons

SUGGESTED = {
    "ms": [], "s": [60, 3600, 86400], "min": [60, 1440, 10080], "30min": [48, 336, 17531.64],
    "h": [24, 168, 8765.82], "D": [7, 365.24], "B": [5, 260.89], "W": [52.18], "2W": [26.09],
    "4W": [13], "SMS": [24], "MS": [12], "QE": [4], "YS": [], "bh": [8],
}  # fmt: skip


def grid_of(start, freq, **options):
    return find_grid(pd.date_range(start, periods=9, freq=freq, **options), None)[0]


def wave(n, period):
    return np.sin(2 * np.pi * np.arange(n) / period)


def effect(y, period):
    places = positions(None, np.arange(len(y)), [period])
    return evaluate(fit_patterns(y, places, [period])[0].values, places[0])


@pytest.mark.parametrize("freq", SUGGESTED)
def test_the_seasons_of_each_frequency(freq):
    assert suggested_seasons(grid_of("2020-01-06 09:00", freq)) == SUGGESTED[freq]


def test_season_lengths_are_read_and_checked():
    assert check_seasons([365.25, 7.0, 1, np.int64(7)]) == [7, 365.25]
    assert check_seasons(1) == check_seasons([]) == []
    for bad in 0, 1.5, -7, "7", True, np.nan, [7, None], 1e9:
        with pytest.raises(ValueError, match="season_length must be"):
            check_seasons(bad)


def test_only_the_seasons_in_the_data_are_supported():
    noise = np.random.default_rng(0).normal(size=1000)
    day, weekend = 3 * wave(1000, 24), 2.0 * (np.arange(1000) % 168 >= 120)
    periods = [24, 168, 8765.82]
    assert supported_seasons(noise + day, periods) == [24]
    assert supported_seasons(noise + day + weekend, periods) == [24, 168]
    assert supported_seasons(noise + wave(1000, 52.18), [52.18]) == [52.18]
    assert supported_seasons(np.arange(1000.0), periods) == []
    assert supported_seasons(np.zeros(1000), periods) == []


@pytest.mark.parametrize(("n", "period"), [(72, 12), (260, 52.18), (1100, 365.24)])
@pytest.mark.parametrize("walk", [False, True])
def test_a_season_is_rarely_found_by_chance(n, period, walk):
    rng = np.random.default_rng(1)
    series = rng.normal(size=(200, n))
    series = series.cumsum(axis=1) if walk else np.where(rng.random((200, n)) < 0.1, np.nan, series)
    assert np.mean([bool(supported_seasons(y, [period])) for y in series]) < 0.09


def test_a_clear_pattern_is_the_classical_one():
    rng = np.random.default_rng(2)
    y = np.tile(rng.normal(0, 10, 12), 20) + rng.normal(0.2, 0.3, 240).cumsum()
    assert_allclose(effect(y, 12), seasonal_decompose(y, period=12).seasonal, atol=0.1)


def test_a_long_season_is_smoothed_despite_holes_and_outliers():
    rng = np.random.default_rng(3)
    truth = 4 * wave(1500, 365.24)
    y = truth + rng.normal(0, 2, 1500) + 0.01 * np.arange(1500)
    y[rng.random(1500) < 0.1], y[300:380], y[700] = np.nan, np.nan, 500
    assert np.abs(effect(y, 365.24) - truth).max() < 0.7


def test_a_date_keeps_its_place_in_the_year():
    days = pd.date_range("2019", "2026")
    places = positions(grid_of("2019", "D"), np.arange(len(days)), [365.25])[0]
    assert_allclose(places[(days.month == 12) & (days.day == 25)], 358 / 365)


def test_days_follow_the_local_clock_and_tides_do_not():
    hours = pd.date_range("2023-10-27", periods=120, freq="h", tz="Europe/Berlin")
    grid, steps = find_grid(hours, None)
    tide, day = positions(grid, steps, [12.42, 24])
    assert_allclose(np.round(24 * day) % 24, hours.hour)
    assert_allclose(tide, steps / 12.42)
    assert_allclose(positions(grid, steps, [24], local=False)[0], steps / 24)


@pytest.mark.parametrize("persistence", [0, 0.9, 1])
def test_a_wandering_series_rarely_shows_a_period(persistence):
    walks = lfilter([1], [1, -persistence], np.random.default_rng(0).normal(size=(60, 1000)))
    assert np.mean([bool(repeating_lags([y])) for y in walks]) < 0.15
