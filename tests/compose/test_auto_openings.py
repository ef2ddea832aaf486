"""Series that start, stop, step or keep seasonal hours."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skts import AutoForecaster, StructuralForecaster

DAYS = pd.date_range("2023-01-01", "2024-12-31")
STEPS, END = np.arange(len(DAYS)), len(DAYS) - 28
USUAL = 200 * np.array([1, 0.9, 0.9, 1, 1.2, 1.5, 0.6])[DAYS.day_of_week]
both = pytest.mark.parametrize("kind", [AutoForecaster, StructuralForecaster])


def sales(rate, days=DAYS, seed=1):
    return pd.Series(np.random.default_rng(seed).poisson(rate), days)


@pytest.mark.parametrize("factor", [0.5, 1.3, 1.5])
@pytest.mark.parametrize("seed", range(3))
def test_a_lasting_step_is_not_repeated_a_year_later(factor, seed):
    rate = USUAL * np.where(STEPS >= END + 10 - 365, factor, 1)
    forecast = AutoForecaster().fit(None, sales(rate, seed=seed)[:END]).forecast(28)
    assert forecast[14:].sum() == pytest.approx(rate[-14:].sum(), rel=0.07)


@both
@pytest.mark.parametrize("age", [10, 30, 100, 400])
def test_the_zeros_before_a_launch_change_nothing(kind, age):
    y = sales(USUAL * (END - age <= STEPS))
    result = kind().fit(None, y[:END]).forecast_interval(28, coverage=0.8)
    assert result["forecast"].sum() == pytest.approx(USUAL[END:].sum(), rel=0.06)
    assert y[END:].between(result["lower"], result["upper"]).mean() > 0.65


@both
def test_a_dropped_product_is_zero_until_it_sells_again(kind):
    y = sales(USUAL * ((STEPS < END - 30) | (STEPS >= END)))
    model = kind().fit(None, y[:END])
    assert not model.forecast(28).any()
    assert_allclose(model.update(None, y[END : END + 2]).forecast(26), USUAL[END + 2 :], rtol=0.15)


@both
@pytest.mark.parametrize("weeks", [5, 12, 30])
@pytest.mark.parametrize("opens", [True, False])
def test_a_change_of_opening_days(kind, weeks, opens):
    rate = USUAL * ((DAYS.day_of_week != 6) | ((END - 7 * weeks <= STEPS) == opens))
    assert_allclose(kind().fit(None, sales(rate)[:END]).forecast(14), rate[END:-14], rtol=0.1)


@both
@pytest.mark.parametrize("years", [2, 4])
def test_a_summer_business_opens_again(kind, years):
    days = pd.date_range(f"{2024 - years}-01-01", "2024-08-31")
    late = 5 * (days.year % 3)  # Its season is not quite the same each year.
    rate = 100 * ((days.day_of_year > 120 + late) & (days.day_of_year < 275 - late))
    forecast = kind().fit(None, sales(rate, days)[:"2024-03-31"]).forecast(120)
    assert not forecast[:"2024-04-25"].any()
    assert_allclose(forecast["2024-05-20":], 100, rtol=0.1)


@pytest.mark.parametrize(("n_days", "sizes"), [(400, [200, 40, 90, 500]), (57, [500])])
def test_data_may_end_on_a_closed_day(n_days, sizes):
    rate = np.where(DAYS.day_of_week < 6, USUAL / 200, 0)
    y = pd.concat({k: sales(k * rate, seed=k)[:n_days] for k in sizes}, names=["shop"])
    assert DAYS[n_days - 1].day_name() == "Sunday"
    forecast = AutoForecaster(series_id="shop").fit(None, y).forecast(14)
    assert_allclose(forecast[500], 500 * rate[n_days : n_days + 14], rtol=0.05)


def test_a_slow_item_has_no_closed_days():
    for seed in range(20):
        y = sales(0.08, DAYS[:600], seed)
        assert "closed" not in StructuralForecaster().fit(None, y).forecast_components(7)


def test_a_payday_every_other_friday():
    rate = USUAL * np.where(STEPS % 14 == 5, 1.8, 1)
    forecast = AutoForecaster().fit(None, sales(rate)[:END]).forecast(14)
    assert_allclose(forecast, rate[END:-14], rtol=0.07)


@both
@pytest.mark.parametrize("shift", [-20, 15])
def test_the_latest_values_overrule_the_usual_opening_date(kind, shift):
    days = pd.date_range("2021-01-01", "2024-06-30")
    rate = 100 * ((days.day_of_year > 120 + shift * (days.year == 2024)) & (days.month < 10))
    y, end = sales(rate, days), days.get_loc("2024-01-01") + 120 + shift // 2
    model = kind().fit(None, y[: end - 60]).update(None, y[end - 60 : end])
    for each in model, kind().fit(None, y[:end]):
        assert_allclose(each.forecast(7), rate[end : end + 7], rtol=0.1)


@both
def test_a_flag_opens_a_business_after_its_only_summer(kind):
    X = pd.DataFrame({"open": DAYS.month.isin(range(5, 10))}, DAYS)
    model = kind().fit(X[:"2024-04-30"], sales(USUAL * X["open"])[:"2024-04-30"])
    assert_allclose(model.forecast(31, X.loc["2024-05"]), USUAL[486:517], rtol=0.1)
