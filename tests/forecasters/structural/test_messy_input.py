"""Tables as planners keep them: blanks, new labels, clashing names and young items."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import NotFittedError

from skts import AutoForecaster, StructuralForecaster, learned_effects

DAYS = pd.date_range("2024-01-01", periods=150)
ON = pd.Series(np.random.default_rng(0).random(len(DAYS)) < 0.3, DAYS)
SALES = 100 + 50 * ON + np.random.default_rng(1).normal(size=len(DAYS))


@pytest.mark.parametrize("kind", [StructuralForecaster, AutoForecaster])
@pytest.mark.parametrize("usual", [None, "tv"])
def test_a_blank_is_a_category_of_its_own(kind, usual):
    rare = "tv" if usual is None else None
    model = kind().fit(pd.DataFrame({"ad": np.where(ON, rare, usual)}, DAYS), SALES)
    assert_allclose(model.forecast(2, pd.DataFrame({"ad": [usual, rare]})), [100, 150], atol=2)
    effects = learned_effects(model).set_index("value")["estimate"]
    # An effect is stated at the mean of y, which is above its usual value.
    assert_allclose(effects[[usual or "(blank)", rare or "(blank)"]], [0, 50], rtol=0.1)


def test_a_new_category_is_reported():
    model = StructuralForecaster().fit(ON.map({True: "tv", False: "no"}).to_frame("ad"), SALES)
    with pytest.warns(UserWarning, match="'ad' has a category"):
        assert_allclose(model.forecast(1, pd.DataFrame({"ad": ["TV"]})), 100, atol=2)


def test_a_flag_of_ones_and_blanks_is_reported():
    with pytest.warns(UserWarning, match="'offer' is 1 or blank"):
        StructuralForecaster().fit(ON.map({True: 1.0}).to_frame("offer"), SALES)


@pytest.mark.parametrize("name", ["closed", "holidays", "calendar", "other"])
def test_a_covariate_with_the_name_of_a_component_keeps_its_part(name):
    model, plan = StructuralForecaster().fit(ON.to_frame(name), SALES), pd.DataFrame({name: [0, 1]})
    parts = model.forecast_components(2, plan)
    assert_allclose(parts.sum(axis=1), model.forecast(2, plan))
    assert_allclose(parts[name], [0, 50], atol=2)


def test_a_covariate_named_level_is_not_hidden_in_the_level():
    model = StructuralForecaster().fit(ON.to_frame("level"), SALES)
    with pytest.raises(ValueError, match="Rename it"):
        model.forecast_components(1, pd.DataFrame({"level": [1]}))


@pytest.mark.parametrize("one_opens", [False, True])
def test_a_young_shop_closes_when_all_the_others_do(one_opens):
    holidays = DAYS[[20, 45, 70, 95, 143]]
    is_open = ~DAYS.isin(holidays) & (DAYS.day_of_week < 6)
    shops = {"a": is_open, "b": is_open, "c": is_open | one_opens, "new": is_open}
    shops = {name: (SALES - 50 * ON)[:140] * x[:140] for name, x in shops.items()}
    y = pd.concat(shops | {"new": shops["new"][-10:]}, names=["shop", "day"])
    model = StructuralForecaster(holidays=holidays, series_id="shop").fit(None, y)
    young = model.forecast(10)["new"]
    assert (young[holidays[-1]] > 0) == one_opens
    assert one_opens or ((young > 0) == is_open[140:]).all()


def test_errors_name_the_fix():
    with pytest.raises(ValueError, match=r"dict\.fromkeys"):
        StructuralForecaster(holidays={"fair": list(DAYS[:3])}).fit(None, SALES)
    with pytest.raises(NotFittedError):
        learned_effects(AutoForecaster())
