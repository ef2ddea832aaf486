import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from skts import IntermittentForecaster
from skts.forecasters.intermittent.demand import Demand

METHODS = ["tsb", "croston", "sba"]


def sales(size, chance=0.3, seed=0):
    rng = np.random.default_rng(seed)
    return (rng.random(size) < chance) * (1.0 + rng.negative_binomial(2, 0.5, size))


def smoothed(values, rate):
    level = 0.0
    for count, value in enumerate(values, 1):
        level += max(rate, 1 / count) * (value - level)
    return level


def slow_forecast(y, method, alpha, beta):
    y = y[~np.isnan(y)]
    size = smoothed(y[y != 0], alpha)
    if method == "tsb" or not y.any():
        return size * smoothed(y != 0, beta)
    interval = smoothed(np.diff(np.flatnonzero(y), prepend=-1), beta)
    return size / interval * (1 - beta / 2 if method == "sba" else 1)


@given(
    st.lists(st.sampled_from([0, 0, 0, 1, 2.5, 40, -1, np.nan]), max_size=40),
    st.sampled_from(METHODS),
    st.floats(0.01, 1),
    st.floats(0.01, 1),
)
def test_every_origin_agrees_with_the_obvious_version(later, method, alpha, beta):
    y = np.array([-2, 0, *later, 3.0])
    model = IntermittentForecaster(method, alpha=alpha, beta=beta).fit(None, y[:2])
    origins = np.arange(len(y) - 1)
    expected = [[slow_forecast(y[: 2 + origin], method, alpha, beta)] * 2 for origin in origins]
    assert_allclose(model.forecast_origins(origins, 2, None, y[2:]), expected, atol=1e-12)


@pytest.mark.parametrize("method", METHODS)
def test_agrees_with_statsforecast_once_the_start_is_forgotten(method):
    models = pytest.importorskip("statsforecast.models")
    peers = dict(zip(METHODS, [models.TSB(0.1, 0.1), models.CrostonClassic(), models.CrostonSBA()]))
    y = sales(600)
    own = IntermittentForecaster(method, alpha=0.1, beta=0.1).fit(None, y).forecast(3)
    assert_allclose(own, peers[method].forecast(y, 3)["mean"], rtol=1e-5)


def test_rates_are_slow_for_steady_demand_and_fast_for_changing_demand():
    steady = IntermittentForecaster().fit(None, sales(600))
    assert steady.beta_ < 0.03 and steady.forecast(1).item() == pytest.approx(0.9, rel=0.25)
    y = sales(600, np.repeat([0.9, 0.02] * 6, 50))
    assert IntermittentForecaster().fit(None, y).beta_ > 0.08


def test_only_tsb_fades_when_an_item_stops_selling():
    y = np.append(sales(100), np.zeros(60))
    tsb, croston = (
        IntermittentForecaster(m, beta=0.1).fit(None, y).forecast(1) for m in METHODS[:2]
    )
    assert tsb.item() < 0.01 < 0.4 < croston.item()


@pytest.mark.parametrize("method", METHODS)
def test_a_panel_equals_its_series_alone_and_takes_new_ones(method):
    series = {name: sales(30 + 9 * n, 0.2 * n, n) for n, name in enumerate("abcd")}
    frame = pd.concat(pd.DataFrame({"id": name, "y": y}) for name, y in series.items())
    frame.index = pd.Timestamp("2024") + pd.to_timedelta(frame.index, "D")
    old, new = frame[frame.id != "d"], frame[frame.id == "d"]
    model = IntermittentForecaster(method, series_id="id").fit(old[["id"]], old.y)
    together = model.update(new[["id"]], new.y).forecast_interval(2)
    for name, y in series.items():
        alone = IntermittentForecaster(method).fit(None, y).forecast_interval(2)
        assert_allclose(together.loc[name], alone)


@pytest.mark.parametrize(
    ("size", "spread", "excess"), [(3, 2, stats.nbinom(2, 0.5)), (1.5, 0.1, stats.poisson(0.5))]
)
def test_count_quantiles_agree_with_scipy(size, spread, excess):
    levels = np.linspace(0.005, 0.995, 100)
    demand = Demand(
        *np.array([[0.4], [size], [spread]]), *np.array([[True], [False]]), *np.zeros((2, 1)), 1
    )
    expected = np.where(levels > 0.6, 1 + excess.ppf(np.clip((levels - 0.6) / 0.4, 0, 1)), 0)
    assert_allclose(demand.quantiles(levels)[0, :, 0], expected)


@pytest.mark.parametrize("unit", [1, 50, 0.37])
def test_samples_are_demands_whose_mean_is_the_forecast(unit):
    model = IntermittentForecaster().fit(None, unit * sales(200))
    samples = model.forecast_samples(12, n_samples=5000, random_state=0).to_numpy()
    assert samples.min() == 0 and (samples % 1 == 0).all() == (unit % 1 == 0)
    assert samples.sum(axis=0).mean() == pytest.approx(model.forecast(12).sum(), rel=0.03)


def test_returns_lower_the_forecast_and_show_in_the_lower_tail():
    y = sales(400, 0.5) * np.tile([1, 1, 1, -1], 100)
    model = IntermittentForecaster(alpha=0.01, beta=0.01).fit(None, y)
    assert model.forecast(1).item() == pytest.approx(y.mean(), abs=0.25)
    low, middle, high = model.forecast_quantiles(1, quantiles=[0.03, 0.4, 0.9]).iloc[0]
    assert low < middle == 0 < high
    samples = model.forecast_samples(4, n_samples=5000, random_state=0)
    assert samples.mean(axis=None) == pytest.approx(model.forecast(1).item(), abs=0.05)


def test_steady_packs_stay_packs():
    model = IntermittentForecaster().fit(None, 12 * (sales(300) > 0))
    assert model.forecast_quantiles(1, quantiles=[0.5, 0.8, 0.9]).to_numpy().tolist() == [
        [0, 12, 12]
    ]


def test_quantiles_of_a_lead_time_total_cover():
    inside = []
    for seed in range(100):
        y = sales(114, seed=seed)
        paths = IntermittentForecaster().fit(None, y[:100]).forecast_samples(14, None, 200, seed)
        inside.append(y[100:].sum() <= paths.sum().quantile(0.9))
    assert 0.84 <= np.mean(inside) <= 0.97


def test_an_item_that_had_never_sold_follows_its_updates():
    model = IntermittentForecaster().fit(None, np.zeros(20))
    assert not model.forecast_interval(2).to_numpy().any()
    forecast, lower, upper = model.update(None, [100, 0, 104, 97] * 8).forecast_interval(1).iloc[0]
    assert lower == 0 and 60 < forecast < 90 and 100 < upper < 150


@pytest.mark.parametrize("bad", [{"method": "adida"}, {"alpha": 0}, {"beta": 1.5}, {"alpha": "a"}])
def test_bad_parameters(bad):
    with pytest.raises(ValueError, match=f"{next(iter(bad))} must be"):
        IntermittentForecaster(**bad).fit(None, [0, 1])


def test_a_first_sale_leaves_room_for_none_and_for_more():
    model = IntermittentForecaster().fit(None, [1])
    frame = model.forecast_interval(1)
    assert frame.forecast.item() == pytest.approx(1)
    assert frame.lower.item() == 0 and frame.upper.item() >= 3
