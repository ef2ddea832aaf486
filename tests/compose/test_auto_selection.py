"""AutoForecaster on long series, sparse demand and panels: what it chooses, and how well."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter

from skts import AutoForecaster, backtest, parallel
from skts.compose.auto.candidates import REASONS
from skts.compose.weighing import weigh

WEEK = np.array([1.0, 0.9, 0.95, 1.1, 1.4, 1.8, 0.6])
DAYS = pd.date_range("2023-01-02", periods=104)


def sales(n_items=12):
    rng, parts = np.random.default_rng(0), []
    for item in range(n_items):
        offer = rng.random(len(DAYS)) < 0.2
        mean = 20 * (item + 1) * WEEK[DAYS.day_of_week] * (1 + 0.5 * offer)
        columns = {"store": "ab"[item % 2], "item": item // 2, "day": DAYS, "offer": offer}
        parts.append(pd.DataFrame(columns | {"kind": f"k{item % 3}", "mean": mean}))
    frame = pd.concat(parts, ignore_index=True)
    return (
        frame.drop(columns="mean"),
        pd.Series(rng.poisson(frame["mean"]), name="units"),
        frame["mean"],
    )


def panel_model():
    return AutoForecaster(horizon=7, series_id=["store", "item"], progress=False)


@pytest.fixture(scope="module")
def fitted():
    X, y, _ = sales()
    return panel_model().fit(X[X.day < DAYS[-14]], y[X.day < DAYS[-14]])


def test_a_panel_learns_its_season_and_its_offers(fitted):
    X, _, mean = sales()
    later = X.day >= DAYS[-14]
    assert np.abs(fitted.predict(X[later].drop(columns="kind")) / mean[later] - 1).mean() < 0.08
    table = fitted.selection_
    assert table.index.tolist() == list(REASONS)
    assert table.weight.sum() == pytest.approx(1) and table.reason.str.len().all()
    assert fitted.seasons_ == [7] and fitted.horizon_ == 7


def test_a_new_item_is_served_from_its_first_value(fitted):
    model = pickle.loads(pickle.dumps(fitted))
    row = pd.DataFrame({"store": "a", "item": 99, "day": DAYS[[-15]], "offer": False, "kind": "k0"})
    ahead = row.loc[[0] * 7].assign(day=DAYS[-14:-7])
    quantiles = model.update(row, [50]).predict_quantiles(ahead)
    assert (quantiles[:, 1] > 15).all() and (quantiles[:, 1] < 200).all()
    assert (np.diff(quantiles) > 0).all()


def test_no_later_value_of_any_series_changes_an_earlier_forecast():
    X, y, _ = sales(4)
    changed = y.mask((X.day >= DAYS[97]) & (X.item == 0) & (X.store == "a"), 5000)
    options = {"horizon": 3, "initial": 94, "quantiles": [0.2, 0.8]}
    before, after = (
        backtest(panel_model(), X, v, **options).drop(columns="y") for v in (y, changed)
    )
    early = before.cutoff < DAYS[97]
    pd.testing.assert_frame_equal(before[early], after[early], check_exact=True)
    assert not before.equals(after)


def test_the_year_of_daily_data_keeps_its_swing():
    days = pd.date_range("2011-01-01", "2020-12-30")
    weather = lfilter([1], [1, -0.45], np.random.default_rng(0).normal(0, 2.5, len(days)))
    climate = pd.Series(11 + 4.3 * np.cos(2 * np.pi * (days.day_of_year - 25) / 365.25), days)
    model = AutoForecaster(progress=False).fit(None, (climate + weather)[:"2019"])
    swing, wanted = (
        np.ptp(y.resample("MS").mean()) for y in (model.forecast(365), climate["2020":])
    )
    assert 0.85 < swing / wanted < 1.2
    assert model.seasons_[-1] == pytest.approx(365.24)


@pytest.mark.parametrize("n_days", [10, 28])
def test_a_peak_follows_the_local_clock(n_days):
    times = pd.date_range(end="2023-10-28 23:00", periods=24 * n_days, freq="h", tz="Europe/Berlin")
    y = pd.Series(
        100 + 50 * (times.hour == 8) + np.random.default_rng(0).normal(size=len(times)), times
    )
    forecast = AutoForecaster(progress=False).fit(None, y).forecast(72)
    assert forecast.nlargest(3).index.hour.tolist() == [8, 8, 8]
    assert forecast.nlargest(3).min() > 140


def test_sparse_demand_adds_up_and_has_a_median_of_zero():
    rng = np.random.default_rng(0)
    demand = rng.poisson(3, (60, 200)) * (rng.random((60, 200)) < 0.2)
    models = [AutoForecaster().fit(None, y) for y in demand]
    assert np.mean([model.selection_.weight["intermittent"] for model in models]) > 0.5
    assert np.mean([model.forecast(30) for model in models]) == pytest.approx(0.6, rel=0.1)
    assert np.mean([model.forecast_quantiles(30)[0.5] for model in models]) < 0.2


def test_holidays_are_forecast_without_being_passed():
    days = pd.date_range("2021-01-01", "2024-12-31")
    closed = pd.to_datetime(
        [f"{year}-{day}" for year in range(2021, 2025) for day in ("07-04", "12-25")]
    )
    y = pd.Series(
        100 - 60 * days.isin(closed) + np.random.default_rng(0).normal(0, 2, len(days)), days
    )
    model = AutoForecaster(holidays=list(closed), progress=False).fit(None, y[:"2024-06-30"])
    assert_allclose(model.forecast(7), [100, 100, 100, 40, 100, 100, 100], atol=12)
    with pytest.raises(ValueError, match="holidays needs times"):
        model.fit(None, y.to_numpy()[:50])


def test_a_wild_covariate_neither_hides_an_effect_nor_invents_one():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"price": rng.uniform(4, 6, 104), "gauge": rng.normal(5, 1e-4, 104)}, DAYS)
    y = (200 - 20 * X.price + rng.normal(size=104)).rename("units")
    X.iloc[40, 0], X.iloc[97:, 1] = 9999, 5.5
    assert_allclose(AutoForecaster().fit(X[:97], y[:97]).forecast(7, X[97:]), y[97:], atol=6)


def test_text_is_a_category_unless_it_is_numbers_read_wrongly():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"offer": rng.choice(["none", "mail", "radio"], 104)}, DAYS)
    y = 100 + X.offer.map({"none": 0, "mail": 20, "radio": 50}) + rng.normal(size=104)
    model = AutoForecaster().fit(X[:97], y[:97].rename("units"))
    assert_allclose(model.forecast(7, X[97:]), y[97:], atol=4)
    prices = pd.DataFrame({"price": [*map(str, rng.random(103)), "."]}, DAYS)
    with pytest.raises(ValueError, match=r"'price' holds text.*'\.' in row 103"):
        model.fit(prices, y.rename("units"))


@pytest.mark.parametrize("progress", [True, False])
def test_a_slow_fit_shows_progress(progress, capsys, monkeypatch):
    monkeypatch.setattr(parallel, "SECONDS_BEFORE_PROGRESS", 0)
    monkeypatch.setattr(parallel, "is_watched", lambda: True)
    X, y, _ = sales(2)
    panel_model().set_params(progress=progress).fit(X[["store", "item", "day"]], y)
    shown = capsys.readouterr().err
    assert ("AutoForecaster" in shown) if progress else not shown


def test_weights_find_the_best_blend_as_evidence_grows():
    rng = np.random.default_rng(0)
    errors = rng.normal(size=(3, 20_000)) * [[1], [2], [30]]
    # Independent errors are best weighted by one over their variances.
    assert_allclose(weigh(errors, 1e6), [0.8, 0.2, 0], atol=0.03)
    assert_allclose(weigh(errors[:2] / [[1], [1.6]], 0), [0.5, 0.5], atol=0.1)
