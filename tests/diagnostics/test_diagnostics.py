import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.signal import lfilter
from statsmodels.stats.diagnostic import acorr_ljungbox
from statsmodels.tsa.stattools import acf, adfuller, kpss, pacf

from skts.datasets import load_co2, load_sunspots
from skts.diagnostics import autocorrelations, check_residuals, stationarity, suggest_orders
from skts.preprocessing import count_events

TABLES = {
    "stationarity": lambda y: stationarity(y).tests,
    "autocorrelations": autocorrelations,
    "suggest_orders": lambda y: suggest_orders(y).correlations,
    "check_residuals": lambda y: check_residuals(y).tests,
}
each_function = pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
statsmodels_warns = pytest.mark.filterwarnings("ignore:(adfuller|kpss) currently|The test stat")


def arma(ar=(), ma=(), size=400, seed=0, missing=0.0):
    rng = np.random.default_rng(seed)
    y = lfilter([1, *ma], [1, *-np.array(ar)], rng.normal(size=size))
    return np.where(rng.random(size) < missing, np.nan, y)


@pytest.fixture
def crashes(shared_data):
    """Counts in the bins of "Time Series Analysis: yesterday, today, tomorrow"."""
    dates = pd.read_csv(shared_data("airplane-crashes.csv"), usecols=["Date"])["Date"]
    noon = pd.to_datetime(dates, format="%m/%d/%Y") + pd.Timedelta(hours=12)
    return lambda weeks: count_events(
        noon,
        f"{weeks}W",
        start=pd.Timestamp("1908-09-17") + pd.Timedelta(days=weeks),
        end="2009-06-08",
        closed="right",
        keep_partial=True,
    )


def test_the_papers_bins(crashes):
    assert [len(crashes(weeks)) for weeks in (24, 40, 48)] == [219, 132, 110]
    assert crashes(48)[-3:].tolist() == [50, 55, 19]


def test_the_papers_adf_tables_and_orders(crashes):
    y = crashes(48)
    levels, changes = stationarity(y[:99]), stationarity(y.diff())
    line = "{statistic:.6f} {p_value:{style}} {lags:.0f} {observations:.0f}".format
    assert line(**levels.tests.loc["ADF"], style=".6f") == "-1.807001 0.376992 2 96"
    assert line(**changes.tests.loc["ADF"], style=".6e") == "-9.410135 5.865458e-16 1 107"
    assert not levels.passed and changes.passed
    assert (1, 0, 8) in suggest_orders(y[:99], d=0).candidates


@statsmodels_warns
@given(st.integers(0, 1000), st.integers(10, 200), st.sampled_from([0, 0.7, 1]), st.booleans())
def test_stationarity_equals_statsmodels(seed, size, ar, trend):
    y, kind = 5 + arma([ar], [0.5], size, seed), "ct" if trend else "c"
    tests = stationarity(y, trend=trend).tests.astype(float)
    *figures, critical, _ = adfuller(y, regression=kind)
    assert_allclose(tests.loc["ADF"], [*figures, *critical.values()], rtol=1e-6)
    statistic, p_value, _, critical = kpss(y, kind)
    expected = [statistic, p_value, np.nan, size, critical["1%"], critical["5%"], critical["10%"]]
    assert_allclose(tests.loc["KPSS"], expected)


@pytest.mark.parametrize(
    ("y", "trend", "verdict"),
    [
        (arma([0.5]), False, "Stationary:"),
        (arma([1]), False, "Not stationary:"),
        (arma([0.5]) + np.arange(400) / 10, True, "Stationary around a line:"),
        (arma() + (np.arange(400) > 200), False, "Unclear: ADF rejects"),
        (np.arange(50), False, "Not stationary, by KPSS"),
        (np.arange(50) / 10, True, "Stationary around a line: the series is that line"),
        (2.0 ** np.arange(40), False, "Unclear"),
        (np.full(20, 0.1), False, "Stationary: the series is constant"),
    ],
)
def test_verdicts(y, trend, verdict):
    report = stationarity(y, trend=trend)
    assert report.verdict.startswith(verdict)
    assert report.passed == verdict.startswith("Stationary")


def test_autocorrelations_equal_statsmodels():
    y = load_sunspots()
    table, expected = autocorrelations(y, 20), acf(y, nlags=20)[1:]
    assert_allclose(table["acf"], expected)
    assert_allclose(table["pacf"], pacf(y, 20, method="ywm")[1:])
    bartlett = [1.959964 * np.sqrt((1 + 2 * sum(expected[:k] ** 2)) / len(y)) for k in range(20)]
    assert_allclose(table["acf_band"], bartlett)


def test_holes_neither_shrink_nor_shift_correlations():
    y = arma([0, 0, 0.8], size=5000, missing=0.3)
    assert_allclose(autocorrelations(y, 6)["acf"], [0, 0, 0.8, 0, 0, 0.64], atol=0.1)


@pytest.mark.parametrize("missing", [0, 0.1])
@pytest.mark.parametrize(
    ("ar", "ma", "order"),
    [
        ((), (), (0, 0, 0)),
        ((0.6,), (), (1, 0, 0)),
        ((0.5, -0.4), (), (2, 0, 0)),
        ((), (0.6, 0.5), (0, 0, 2)),
        ((1,), (-0.6,), (0, 1, 1)),
    ],
)
def test_the_true_order_is_usually_suggested(ar, ma, order, missing):
    found = [suggest_orders(arma(ar, ma, seed=seed, missing=missing)).order for seed in range(20)]
    assert found.count(order) >= 13


def test_seasons_come_from_the_frequency():
    co2 = load_co2()
    assert suggest_orders(co2).seasonal_order == (0, 1, 1, 12)
    assert suggest_orders(co2.to_numpy(), season_length=12).seasonal_order == (0, 1, 1, 12)
    assert suggest_orders(co2, season_length=1).seasonal_order == (0, 0, 0, 0)
    walk = pd.Series(arma([1], size=len(co2)), co2.index)
    assert suggest_orders(walk).seasonal_order == (0, 0, 0, 0)


def test_series_with_no_noise_get_plain_orders():
    assert [suggest_orders(0.1 * np.arange(30) ** d).order for d in range(3)] == [
        (0, d, 0) for d in range(3)
    ]


def test_ljung_box_equals_statsmodels():
    errors = arma([0.2], size=120)
    found = check_residuals(errors, lags=8, n_params=2).tests.loc["autocorrelation"]
    assert_allclose(found[:2].astype(float), acorr_ljungbox(errors, [8], model_df=2).iloc[0])


@pytest.mark.parametrize(
    ("errors", "found", "passed"),
    [
        (arma(seed=2), [], True),
        (np.zeros(20), [], True),
        (np.ones(20), ["bias"], False),
        (arma(seed=2) + 0.5, ["bias"], False),
        (arma(ma=[-0.25], seed=1), ["autocorrelation"], False),
        (np.sign(arma(seed=1)) * (1 + arma(seed=3) / 9), ["non-normality"], True),
    ],
)
def test_residual_faults_are_named(errors, found, passed):
    report = check_residuals(errors)
    assert report.tests.index[report.tests["found"]].tolist() == found
    assert report.passed == passed and all(name in report.verdict for name in found)


def test_ljung_box_keeps_its_level_with_holes():
    tests = [check_residuals(arma(size=200, seed=seed, missing=0.3)).tests for seed in range(150)]
    assert 0.01 < np.mean([test.loc["autocorrelation", "found"] for test in tests]) < 0.1


@each_function
def test_series_as_users_have_them(table):
    y = pd.Series(arma([0.5], size=150, missing=0.1), pd.date_range("2020", periods=150), name="y")
    expected, shuffled = table(y), y.dropna().sample(frac=1, random_state=0)
    text = shuffled.index.strftime("%Y-%m-%d").tolist()
    for spelling in [
        shuffled,
        shuffled.to_frame(),
        shuffled.reset_index(),
        shuffled.set_axis(text),
        pl.DataFrame({"day": text, "y": shuffled.to_numpy()}),
        y.astype("Float64"),
        y * 1e200,
        y * 1e-200,
    ]:
        assert_frame_equal(table(spelling), expected)


@each_function
@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([], "at least 10 observations"),
        ([1.0] * 9 + [np.nan] * 9, "at least 10 observations"),
        (["1", "."] * 9, "na_values"),
        (pd.DataFrame({"a": range(20), "b": range(20)}), "must be one series"),
        (pd.Series(range(12), [f"{day}/1/2020" for day in range(1, 13)]), "pd.to_datetime"),
    ],
)
def test_bad_series(table, y, message):
    with pytest.raises(ValueError, match=message):
        table(y)


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (stationarity, {"alpha": 0.2}, "alpha must be one of"),
        (autocorrelations, {"lags": 10**9}, "lags must be from 1 to 199"),
        (suggest_orders, {"d": 3}, "d must be from 0 to 2"),
        (check_residuals, {"lags": 2, "n_params": 2}, "must exceed n_params"),
    ],
)
def test_bad_options(function, options, message):
    with pytest.raises(ValueError, match=message):
        function(arma(), **options)
