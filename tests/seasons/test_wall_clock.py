import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from skts import NaiveForecaster


@given(
    st.sampled_from(["2023-03-24", "2023-10-27"]),
    st.sets(st.integers(30, 110), max_size=20),
    st.integers(26, 45),
)
def test_the_seasonal_naive_forecast_repeats_the_last_value_at_that_local_hour(
    start, holes, fitted
):
    hours = pd.date_range(start, periods=150, freq="h", tz="Europe/Berlin")
    y = pd.Series(np.arange(150.0), hours).mask(np.isin(range(150), list(holes)))
    last = [y[:end].groupby(hours.hour[:end]).last() for end in range(fitted, 120)]
    expected = [seen[hours.hour[end : end + 30]] for end, seen in enumerate(last, fitted)]
    model = NaiveForecaster("seasonal").fit(None, y[:fitted])
    assert_allclose(model.forecast_origins(np.arange(120 - fitted), 30, None, y[fitted:]), expected)
    assert_allclose(model.update(None, y[fitted:60]).forecast(30), expected[60 - fitted])


@pytest.mark.parametrize("clock", ["UTC", "Europe/Berlin"])
@pytest.mark.parametrize("season_length", [24, 168])
def test_earlier_clock_changes_show_which_clock_a_series_keeps(clock, season_length):
    hours = pd.date_range("2023-03-01", "2023-10-28 23:00", freq="h", tz="Europe/Berlin")
    noise = np.random.default_rng(0).normal(size=len(hours))
    y = pd.Series(50 * (hours.tz_convert(clock).hour == 8) + noise, hours)
    model = NaiveForecaster("seasonal", season_length).fit(None, y)
    assert model.forecast(72).nlargest(3).index.tz_convert(clock).hour.tolist() == [8] * 3
    assert model.sigma_ == pytest.approx(2**0.5, rel=0.05)


def test_other_seasons_ignore_the_clock():
    hours = pd.date_range("2023-10-28", periods=20, freq="h", tz="Europe/Berlin")
    forecast = NaiveForecaster("seasonal", 5).fit(hours, np.arange(20) % 5).forecast(20)
    assert forecast.tolist() == [0, 1, 2, 3, 4] * 4
