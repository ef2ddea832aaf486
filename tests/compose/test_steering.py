"""What users say they know holds in the structural model, and in every member of the default."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skts import (
    AutoForecaster,
    ConformalForecaster,
    EnsembleForecaster,
    StructuralForecaster,
    learned_effects,
)

pytestmark = pytest.mark.parametrize("kind", [StructuralForecaster, AutoForecaster])
N = 700
DAYS = pd.date_range("2023-01-02", periods=N + 14)
RNG = np.random.default_rng(0)
X = pd.DataFrame({"price": RNG.choice([8.0, 9, 10, 11], N + 14), "offer": 0}, DAYS)
DEMAND = pd.Series(RNG.poisson(20_000 / X["price"] ** 2), DAYS)[:N]


def test_an_elasticity_holds_beyond_all_prices_and_explains_the_change(kind):
    model = kind(effects={"price": "elasticity"}, bounds=(0, None)).fit(X[:N], DEMAND)
    usual, dear = (model.forecast_components(14, X[N:].assign(price=x)) for x in (10, 22))
    assert dear.sum().sum() / usual.sum().sum() == pytest.approx(2.2**-2, rel=0.08)
    change = (dear - usual).mean()
    assert change["price"] == pytest.approx(change.sum(), rel=0.02)
    assert abs(change["season_7"]) < 1e-3
    curve = learned_effects(model).loc["price"]
    assert (curve["estimate"].diff()[1:] < 0).all() and (curve["lower"] <= curve["upper"]).all()
    with pytest.warns(UserWarning, match=r"\['offer'\] never varied"):
        model.forecast(14, X[N:].assign(offer=1))


def test_a_stated_sign_holds_against_the_data(kind):
    model = kind(effects={"price": "positive"}).fit(X[:N], DEMAND)
    forecasts = [model.forecast(14, X[N:].assign(price=x)) for x in (1, 8, 9, 11, 50)]
    assert np.diff(forecasts, axis=0).min() > -1e-9


def test_later_dates_of_a_long_event_need_no_fit(kind):
    fairs = [dict.fromkeys(pd.date_range(x, periods=3), "fair") for x in DAYS[[70, 434]]]
    events, later = fairs[0] | fairs[1], pd.date_range("2025-03-11", periods=3)
    y = pd.Series(
        100 + 200 * DAYS.isin(events) + np.random.default_rng(1).normal(size=N + 14), DAYS
    )
    model = pickle.loads(pickle.dumps(kind(holidays=["US", events]).fit(None, y)))
    with pytest.warns(UserWarning, match="'fair' has come regularly"):
        model.forecast(120)
    model.set_params(holidays=["US", events | dict.fromkeys(later, "fair")])
    parts = model.forecast_components(120)
    assert_allclose(parts.sum(axis=1), 100 + 200 * parts.index.isin(later), atol=12)
    assert_allclose(parts["holidays"][later], 200, atol=12)


def test_bounds_hold_and_closed_days_stay_0(kind):
    t = np.arange(300)
    y = pd.Series(
        (30 + t / 5 + np.random.default_rng(2).normal(size=300)) * (t % 7 < 6), DAYS[:300]
    )
    model = kind(bounds=(0, 100)).fit(None, y)
    quantiles = model.forecast_quantiles(140, quantiles=[0.001, 0.5, 0.999])
    assert (quantiles[::7] == 0).all(axis=None) and 97 < quantiles[0.5].max() <= 100
    assert max(quantiles.max().max(), model.forecast_samples(140, n_samples=20).max().max()) <= 100
    assert_allclose(model.forecast_components(140).sum(axis=1), model.forecast(140), atol=1e-6)
    with pytest.raises(ValueError, match=r"101\.0 at 2023-10-29"):
        model.update(None, [101])


def test_holidays_that_come_after_the_fit_are_refused(kind):
    model = kind().fit(None, DEMAND[:60]).set_params(holidays="US")
    with pytest.raises(ValueError, match="holidays.*Fit again"):
        model.forecast(1)


def test_conformal_intervals_keep_the_bounds(kind):
    y = np.linspace(60, 95, 80) + np.random.default_rng(0).normal(size=80)
    model = ConformalForecaster(kind(1, bounds=(0, 100)), n_fits=1).fit(None, y)
    assert 97 < model.forecast_interval(10)["upper"].max() <= 100


FAIRS = dict.fromkeys(DAYS[[70, 250, 634]], "fair")
VISITS = pd.Series(100 + 100 * DAYS.isin(FAIRS) + RNG.normal(size=N + 14), DAYS)[:N]
LATER = FAIRS | {DAYS[N]: "fair"}


def test_later_dates_reach_every_target(kind):
    model = kind(holidays=FAIRS).fit(None, pd.DataFrame({"a": VISITS, "b": 2 * VISITS}))
    assert_allclose(model.set_params(holidays=LATER).forecast(1), [[200, 400]], rtol=0.1)


def test_later_dates_reach_only_the_member_that_they_are_for(kind):
    members = [("one", kind(holidays=FAIRS)), ("two", StructuralForecaster(holidays=FAIRS))]
    model = ConformalForecaster(EnsembleForecaster(members), n_fits=1).fit(None, VISITS)
    model.set_params(estimator__one__holidays=LATER)
    assert_allclose(model.forecast(1), 150, rtol=0.1)
    assert members[1][1].holidays == FAIRS
    assert_allclose(model.set_params(estimator__two__holidays=LATER).forecast(1), 200, rtol=0.1)


def test_the_effects_of_several_targets_are_indexed_by_target(kind):
    y = pd.DataFrame({"b": VISITS, "a": 2 * VISITS})
    effects = learned_effects(kind(holidays=FAIRS).fit(None, y))
    assert effects.index.names == ["target", "effect"]
    assert_allclose(effects.loc[["b", "a"], "estimate"], [100, 200], rtol=0.1)


def test_an_elasticity_at_0_is_refused_with_advice_that_works(kind):
    free = X[N:].assign(price=0.0)
    with pytest.raises(ValueError, match="'negative'"):
        kind(effects={"price": "elasticity"}).fit(X[:N], DEMAND).forecast(14, free)
    assert kind(effects={"price": "negative"}).fit(X[:N], DEMAND).forecast(14, free).min() > 0
