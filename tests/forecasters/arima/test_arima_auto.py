import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.signal import lfilter
from statsmodels.tsa import stattools

from skts import ARIMARegressor, AutoARIMARegressor
from skts.datasets import load_co2
from skts.forecasters.arima.differencing import seasonal_strength
from skts.forecasters.arima.kpss import kpss
from tests.forecasters.arima.test_arima import arma

TIME = np.arange(120)
SEASON = np.sin(TIME * np.pi / 6)
GROWTH = np.exp(TIME / 50 + SEASON / 3 + arma(120) / 30)


def refit(row, y):
    model = ARIMARegressor(row["order"], row["seasonal_order"], row["trend"])
    return model.fit(None, np.log(y) if row["log"] else y)


@pytest.mark.filterwarnings("ignore")
@given(st.integers(0, 1000), st.integers(10, 300))
def test_kpss_equals_statsmodels(seed, n):
    x = arma(n, seed=seed)
    assert kpss(x - x.mean(), n // 9) == pytest.approx(stattools.kpss(x, nlags=n // 9)[0])
    assert kpss(x - x.mean()) == pytest.approx(stattools.kpss(x)[0])


@pytest.mark.parametrize("share", [0.0, 0.5, 0.9])
def test_seasonal_strength_is_the_seasons_share_of_the_variance(share):
    t = np.arange(1200)
    x = (
        t / 10
        + (2 * share) ** 0.5 * np.sin(t * np.pi / 6)
        + (1 - share) ** 0.5 * arma(1200, [1], [1])
    )
    x[5::17] = np.nan
    assert seasonal_strength(x, 12) == pytest.approx(share, abs=0.06)


@pytest.mark.parametrize(
    ("y", "d", "D"),
    [
        (arma(120, (1, -0.2), (1,)), 0, 0),
        (arma(120, (1,), (1,)).cumsum() + TIME / 3, 1, 0),
        ((arma(120) + 1).cumsum().cumsum(), 2, 0),
        (arma(120, (1,), (1,)) + 9 * SEASON, 0, 1),
    ],
)
def test_differences(y, d, D):
    model = AutoARIMARegressor(12).fit(None, y)
    assert (model.order_[1], model.seasonal_order_[1]) == (d, D)
    given = AutoARIMARegressor(12, d=1, D=1 - D).fit(None, y)
    assert (given.order_[1], given.seasonal_order_[1]) == (1, 1 - D)


@pytest.mark.parametrize("stepwise", [True, False])
def test_finds_the_true_order(stepwise):
    y = arma(1000, (1, -0.6, 0.4), (1,))
    model = AutoARIMARegressor(criterion="bic", stepwise=stepwise, max_p=3, max_q=2).fit(None, y)
    assert (model.order_, model.seasonal_order_, model.trend_) == ((2, 0, 0), (0, 0, 0, 0), "c")
    assert stepwise or len(model.candidates_) == 4 * 3


def test_differences_are_chosen_after_the_covariates():
    X = arma(200, seed=1).cumsum()[:, None]
    model = AutoARIMARegressor().fit(X, 3 * X[:, 0] + 20 * arma(200, [1], [1]) / 9)
    assert model.order_[1] == 0
    assert model.params_.iloc[1] == pytest.approx(3, abs=0.1)


@pytest.mark.parametrize("criterion", ["aic", "aicc", "bic"])
@pytest.mark.parametrize("holes", [[], [3, 40]])
def test_the_table_holds_each_models_criterion_in_the_units_of_the_series(criterion, holes):
    y = 30 + arma(120, (1, -0.3), (1,))
    y[holes] = np.nan
    model = AutoARIMARegressor(criterion=criterion, max_p=2, max_q=0, d=0).fit(None, y)
    assert set(model.candidates_["log"]) == {False, True}
    for _, row in model.candidates_.iterrows():
        jacobian = 2 * np.nansum(np.log(y)) * row["log"]
        expected = getattr(refit(row, y), f"{criterion}_") + jacobian
        assert row[criterion] == pytest.approx(expected, abs=0.01)


def test_the_forecast_is_the_weighted_mean_of_the_tables_models():
    y = 30 + arma(120).cumsum()
    model = AutoARIMARegressor(max_p=3, max_q=0).fit(None, y - y.min() + 50)
    members = model.candidates_.query("weight > 0")
    assert len(members) > 2 and members["weight"].sum() == pytest.approx(1)
    expected = 0
    for _, row in members.iterrows():
        ahead = refit(row, y - y.min() + 50).forecast_interval(6)
        expected += row["weight"] * (np.exp(ahead) if row["log"] else ahead)
    ahead = model.forecast_interval(6)
    assert_allclose(ahead["forecast"], expected["forecast"], rtol=1e-3)
    # Only the automatic model allows for the error of the estimates.
    assert ((ahead.upper - ahead.lower) / (expected.upper - expected.lower)).between(1, 1.1).all()


def test_the_single_best_model_is_available():
    y = load_co2()[:200]
    model = AutoARIMARegressor(average=False, log=False).fit(y.index, y)
    table = model.candidates_
    assert table["weight"].tolist() == [1] + [0] * (len(table) - 1)
    assert model.aicc_ == pytest.approx(table.query("admissible")["aicc"].min())
    assert (model.order_, model.seasonal_order_) == tuple(table.loc[0, "order":"seasonal_order"])
    assert_allclose(model.forecast(12), model.to_statsmodels().forecast(12), atol=1e-5)


def test_logs_are_chosen_for_growth_and_not_for_a_fixed_season():
    model = AutoARIMARegressor(12, average=False).fit(None, GROWTH)
    assert model.log_
    assert_allclose(np.log(model.forecast(3)), model.to_statsmodels().forecast(3), atol=1e-6)
    assert not AutoARIMARegressor(12).fit(None, 9 + TIME + 5 * SEASON + arma(120)).log_


def test_logs_take_one_difference_where_the_series_takes_two():
    y = np.exp(TIME / 20 + arma(120).cumsum() / 200)
    model = AutoARIMARegressor().fit(None, y[:110])
    table = model.candidates_
    assert {(log, order[1]) for log, order in zip(table["log"], table["order"])} == {(0, 2), (1, 1)}
    assert model.log_
    assert_allclose(model.forecast(10), y[110:], rtol=0.1)


def test_a_zero_after_the_fit_hands_over_to_the_plain_models_from_then_on():
    model, later = (
        AutoARIMARegressor(12, outliers=False).fit(None, GROWTH[:110]),
        GROWTH[110:].copy(),
    )
    assert model.log_
    later[4] = 0
    at_once = model.forecast_origins(np.arange(10), 3, None, later, coverage=0.9)
    for value, expected in zip(later, at_once):
        assert_allclose(model.forecast_interval(3), expected, rtol=1e-13)
        model.update(None, [value])
    plain = (
        AutoARIMARegressor(12, log=False, outliers=False)
        .fit(None, GROWTH[:110])
        .update(None, later)
    )
    assert_allclose(model.forecast(3), plain.forecast(3))


def test_log_true_refuses_what_is_not_positive():
    model = AutoARIMARegressor(log=True).fit(None, GROWTH)
    assert model.log_ and model.candidates_["log"].all()
    for call in model.update, model.fit:
        with pytest.raises(ValueError, match="positive series, but y holds -2"):
            call(None, [1.0, -2.0, 3.0])


@pytest.mark.parametrize(
    ("y", "expected"),
    [
        ([1.0] * 20, [1, 1]),
        ([0.0] * 20, [0, 0]),
        (range(1, 31), [31, 32]),
        ([*range(37), *[np.nan] * 3], [40, 41]),
        ([0, 10, 20, 30] * 4 + [0, np.nan, 20, 30], [0, 10, 20, 30]),
    ],
)
def test_exact_series_go_on_exactly(y, expected):
    ahead = AutoARIMARegressor(4).fit(None, list(y)).forecast(len(expected))
    assert_allclose(ahead, expected, atol=1e-9)


def test_one_value_is_too_few():
    with pytest.raises(ValueError, match="at least 2 observations"):
        AutoARIMARegressor().fit(None, [5.0])


@given(st.lists(st.sampled_from([0, 1, 2, 3.5, 100, np.nan]), max_size=30), st.integers(1, 6))
def test_any_short_series_gets_a_finite_interval(middle, season):
    model = AutoARIMARegressor(season).fit(None, [2, *middle, 3])
    ahead = model.forecast_interval(8)
    assert (ahead["lower"] <= ahead["upper"]).all()
    assert model.candidates_["weight"].sum() == pytest.approx(1)


def test_the_season_comes_from_the_frequency_if_the_series_is_long_enough():
    y = load_co2()
    seasons = [AutoARIMARegressor().fit(None, y[:n]).season_length_ for n in (27, 28)]
    assert seasons == [1, 12]


@pytest.mark.parametrize("n_missing", [0, 60])
def test_a_long_season(n_missing):
    t = np.arange(6 * 52)
    y = pd.Series(
        10 * (t % 52 > 40) + arma(len(t)), pd.date_range("2020", periods=len(t), freq="W")
    )
    y.iloc[np.random.default_rng(0).choice(260, n_missing, replace=False)] = np.nan
    ahead = AutoARIMARegressor().fit(None, y[:-52]).forecast(52)
    assert (ahead - y[-52:]).abs().mean() < 1.6


@pytest.mark.parametrize("unit", [1e-200, 1e-6, 1e9, 1e200])
def test_units_do_not_matter(unit):
    y = 10 + GROWTH
    expected = AutoARIMARegressor(12).fit(None, y).forecast_interval(6)
    assert_allclose(
        AutoARIMARegressor(12).fit(None, y * unit).forecast_interval(6) / unit, expected, 1e-7
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"criterion": "mse"}, "criterion must be one of"),
        ({"log": "yes"}, "log must be one of"),
        ({"average": "no"}, "average must be one of"),
        ({"d": -1}, "d must be from 0"),
        ({"max_p": 1.5}, "max_p must be a whole number"),
        ({"season_length": 0}, "season_length must be from 1"),
        ({"season_length": 900}, "Fourier"),
        ({"stepwise": False, "max_p": 50, "max_q": 50, "season_length": 4}, "stepwise=True"),
    ],
    ids=str,
)
def test_bad_parameters_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        AutoARIMARegressor(**options).fit(None, arma(2000))


def test_a_long_series_is_shortlisted_on_its_end_and_fitted_whole():
    y = lfilter([1], [1, -0.5, 0.3], np.random.default_rng(0).normal(size=30_000))
    model = AutoARIMARegressor(average=False).fit(None, y)
    whole = ARIMARegressor(model.order_, model.seasonal_order_, model.trend_).fit(None, y)
    assert len(model.candidates_) <= 5
    assert model.loglikelihood_ == pytest.approx(whole.loglikelihood_, abs=2)
    assert model.aicc_ < ARIMARegressor((2, 0, 0)).fit(None, y).aicc_ + 4
