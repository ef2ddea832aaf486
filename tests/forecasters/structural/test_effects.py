"""Holidays, and the effects as they are handed out."""

import holidays
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skts import StructuralForecaster
from skts.base.adjustment import NO_ORIGINS, no_forecasts
from skts.distributions import Point
from skts.forecasters.structural.effects import StructuralEffects, learned_effects
from skts.history import Panel

DAYS = pd.date_range("2020", "2024-03-15")
NOISE = np.random.default_rng(0).lognormal(0, 0.03, len(DAYS))
WEEK = np.array([1, 1, 1, 1, 1, 0.7, 0.6])[DAYS.day_of_week]
SALES = dict.fromkeys(
    pd.to_datetime(["2020-02-10", "2021-02-22", "2022-02-16", "2023-02-09"]), "sale"
)


def off(calendar):
    return np.array([day in calendar for day in DAYS])


def test_days_in_lieu_are_days_off():
    truth = 1000 * WEEK * np.where(off(holidays.CN()), 0.2, 1)
    model = StructuralForecaster(holidays="CN").fit(None, pd.Series(truth * NOISE, DAYS)[:-56])
    assert_allclose(model.forecast(56), truth[-56:], rtol=0.1)


def test_a_moving_feast_counts_in_its_week():
    easter = DAYS.isin(
        pd.date_range("2020", "2024", freq=pd.offsets.Easter()) - pd.Timedelta(days=2)
    )
    weeks = pd.Series((100 + 300 * easter) * NOISE, DAYS)["2020-01-06":].resample("W").sum()
    model = StructuralForecaster(holidays="DE").fit(None, weeks[:"2023-03-05"])
    assert_allclose(model.forecast(10), weeks["2023-03-06":][:10], rtol=0.08)


def test_a_holiday_is_known_by_its_dates_and_not_by_its_name():
    y = pd.Series(1000 * NOISE * np.where((DAYS.month == 10) & (DAYS.day == 3), 3, 1), DAYS)
    model = StructuralForecaster(holidays="DE").fit(None, y)
    expected = model.forecast(300)
    assert expected["2024-10-03"] > 2700
    assert_allclose(model.set_params(holidays=holidays.DE(language="uk")).forecast(300), expected)


def test_a_calendar_equals_its_code():
    y = pd.Series(1000 * NOISE * np.where(off(holidays.US()), 0.5, 1), DAYS)
    both = (
        StructuralForecaster(holidays=h).fit(None, y).forecast(300) for h in ("US", holidays.US())
    )
    assert_allclose(*both)


def test_events_that_run_out_warn_and_can_be_added():
    y = pd.Series(1000 * NOISE * np.where(DAYS.isin(list(SALES)), 3, 1), DAYS)[:"2023"]
    model = StructuralForecaster(holidays=["US", SALES]).fit(None, y)
    with pytest.warns(UserWarning, match="'sale'.*2023-02-09"):
        model.forecast(90)
    model.set_params(holidays=["US", SALES | {pd.Timestamp("2024-02-14"): "sale"}])
    assert model.forecast(90)["2024-02-14"] == pytest.approx(3000, rel=0.05)
    with pytest.raises(ValueError, match="holidays.*Fit again"):
        model.set_params(holidays="US").forecast(1)


@pytest.fixture(scope="module", params=["adds", "multiplies"])
def shop(request):
    """A model; its data; and the truth without effects, with the offer, and with all of them."""
    X = pd.DataFrame({"offer": np.random.default_rng(1).random(len(DAYS)) < 0.2}, DAYS)
    base, holiday = np.linspace(500, 1500, len(DAYS)), off(holidays.US())
    if request.param == "adds":
        offer = base + 300 * X["offer"]
        truth = offer - 400 * holiday
        y = truth + 1000 * (NOISE - 1)
    else:
        offer = base * (1 + 0.3 * X["offer"])
        truth = offer * (1 - 0.4 * holiday)
        y = truth * NOISE
    model = StructuralForecaster(holidays="US").fit(X, y.rename(None) * (DAYS.day_of_week < 6))
    return model, Panel.of(model._record.data()), base, offer.to_numpy(), truth.to_numpy()


def test_the_parts_sum_to_the_forecast_and_match_the_truth(shop):
    model, data, base, offer, truth = shop
    asked, is_open = (None, data, np.array([len(DAYS) - 100]), 100), DAYS.day_of_week[-100:] < 6
    parts = pd.DataFrame({name: part[0] for name, part in model._parts(*asked).items()})
    assert_allclose(parts.sum(axis=1), model._forecast(*asked)[0], atol=1e-6)
    expected = pd.DataFrame({"level": base, "offer": offer - base, "holidays": truth - offer})[
        -100:
    ]
    # On a holiday with an offer, the two share their interaction.
    alone = is_open & ((expected["offer"] == 0) | (expected["holidays"] == 0)).to_numpy()
    assert_allclose(parts[expected.columns][alone], expected[alone], atol=60)
    assert (parts["closed"] < 0).tolist() == (~is_open).tolist()


def test_taking_the_effects_out_leaves_the_level_until_they_are_put_back(shop):
    model, data, base, _, truth = shop
    effects, closed, origins = (
        StructuralEffects(model),
        DAYS.day_of_week == 6,
        np.array([len(DAYS) - 100]),
    )
    removal = effects.remove(None, data, origins, no_forecasts)
    assert (np.isnan(removal.data.y) == closed).all()
    assert np.nanstd(removal.data.y / base) < 0.04
    restored = removal.restore(Point(base[None, -100:])).mean
    assert_allclose(restored[0], (truth * ~closed)[-100:], rtol=0.04)


def test_taking_them_out_in_two_parts_is_the_same(shop):
    effects, data, state, parts = StructuralEffects(shop[0]), shop[1].segment(0), None, []
    for part in data[:700], data[700:]:
        removed, _, state = effects.remove(state, part, NO_ORIGINS, no_forecasts)
        parts.append(removed.y)
    assert_allclose(
        np.concatenate(parts), effects.remove(None, data, NO_ORIGINS, no_forecasts).data.y
    )


def test_the_table_holds_the_truth(shop):
    table = learned_effects(shop[0]).set_index("value", append=True)
    for row, truth in (("offer", 1.0), 300), (("holidays", "Labor Day"), -400):
        assert table.loc[row, "estimate"] == pytest.approx(truth, rel=0.12)
        assert 0 < table.loc[row, "upper"] - table.loc[row, "lower"] < 65


def test_the_table_of_a_panel_shows_closures_and_text():
    rng, days = np.random.default_rng(0), DAYS[:200]
    X = pd.DataFrame(
        {"open": rng.random(200) < 0.8, "sky": rng.choice(["sun", "sun", "rain"], 200)}
    )
    y = (100 - 20 * (X["sky"] == "rain") + rng.normal(size=200)) * X["open"]
    shops = pd.concat({n: X.assign(y=n * y).set_axis(days) for n in (2, 1)}, names=["shop"])
    model = StructuralForecaster(series_id="shop").fit(shops[list(X)], shops["y"])
    table = learned_effects(model, series=[2]).set_index("value", append=True)["estimate"]
    assert table[2, "sky", "rain"] == pytest.approx(-40, abs=4)
    assert table[2, "open", 0] == pytest.approx(-2 * y[y > 0].mean(), rel=0.06)
    assert len(table) == 4


@pytest.mark.parametrize("share", [0.1, 0.4])
def test_a_factor_is_measured_from_the_level_without_it(share):
    X = pd.DataFrame({"offer": np.random.default_rng(1).random(len(DAYS)) < share}, DAYS)
    y = 100 * np.where(DAYS.day_of_week < 5, 0.6, 2) * (1 + 0.5 * X["offer"]) * NOISE
    model = StructuralForecaster().fit(X, y.rename(None))
    estimate = learned_effects(model).set_index("value").loc[1, "estimate"]
    assert estimate == pytest.approx(50, abs=1.5)
    parts = model.forecast_components(28, pd.DataFrame({"offer": [True] * 28}))
    assert estimate == pytest.approx(parts["offer"].mean(), abs=1.5)
