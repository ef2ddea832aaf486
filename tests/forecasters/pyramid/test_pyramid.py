import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline

from skts import (
    Differencer,
    LagFeaturizer,
    NaiveForecaster,
    PipelineForecaster,
    PyramidalExtrapolator,
)
from skts.datasets import load_covid_ukraine

COVID = load_covid_ukraine()
SETTINGS = [
    {},
    {"window": 8, "tolerance": 1.0},
    {"fallback": NaiveForecaster("seasonal", 6)},
    {"fallback": NaiveForecaster("drift")},
    {"criterion": "xi", "window": 6},
    {"criterion": "beta-cubic", "window": 6},
    {"row": 3},
]


def forecast(y, horizon=1, **settings):
    return PyramidalExtrapolator(**settings).fit(None, y).forecast(horizon).to_numpy()


def smooth_then_noisy(seed, size=50, missing=0.0):
    rng = np.random.default_rng(seed)
    y = np.sin(0.2 * np.arange(size) + seed)
    y[size // 2 :] += rng.normal(0, 0.2, size - size // 2)
    y[8:][rng.random(size - 8) < missing] = np.nan
    return y


@pytest.mark.parametrize(
    ("size", "row", "distance", "expected"),
    [
        (21, 2, 0.001, 4675),
        (21, 8, 0.165, 4023),
        (22, 2, 0.854, 794),
        (22, 6, 0.748, 337),
        (24, 2, 0.179, 7081),
        (25, 2, 0.191, 9422),
    ],
)
def test_the_papers_rows(size, row, distance, expected):
    model = PyramidalExtrapolator(row=row).fit(None, COVID[:size])
    assert model.forecast(1).tolist() == [expected]
    assert model.candidates_.loc[row, "forecast"] == expected
    assert round(model.candidates_.loc[row, "beta"], 3) == distance
    assert (model.row_, model.reason_) == (row, "row")


def test_the_papers_table_and_condition_6():
    model = PyramidalExtrapolator("xi").fit(None, COVID[:21])
    assert model.candidates_.loc[2:8, "xi"].tolist() == [2491, 1982, 3067, 1814, 7689, 31729, 75495]
    assert model.row_ == 5
    assert model.table_.loc[0].tolist() == COVID[:21].tolist()
    assert model.table_.loc[2].dropna()[-3:].tolist() == [-3988, -7814, 570]
    assert model.table_.loc[2].last_valid_index() == COVID.index[18]


def test_the_default_makes_the_papers_choices_and_its_explanation_follows_update():
    model, seen = PyramidalExtrapolator().fit(None, COVID[:20]), []
    for day in range(20, 25):
        model.update(None, COVID[day : day + 1])
        assert model.table_.columns[-1] == COVID.index[day]
        seen.append((model.forecast(1).iloc[0], model.row_, model.used_fallback_))
    assert seen == [
        (4675, 2, False),
        (4288, None, True),
        (5116, None, True),
        (7081, 2, False),
        (9422, 2, False),
    ]


def test_the_literal_criterion_has_no_guard():
    assert forecast(COVID[:23], criterion="beta") == [324_740]


@pytest.mark.parametrize("criterion", ["xi", "beta", "beta-cubic"])
def test_a_literal_criterion_takes_the_least_distance(criterion):
    model = PyramidalExtrapolator(criterion).fit(None, COVID)
    assert model.row_ == model.candidates_[criterion].idxmin()
    assert model.forecast(1).iloc[0] == model.candidates_.loc[model.row_, "forecast"]


@pytest.mark.parametrize("row", [2, 3, 6])
def test_many_steps_of_a_row_equal_feeding_it_its_own_forecasts(row):
    y = COVID.to_numpy()
    for _ in range(7):
        y = np.append(y, forecast(y, row=row))
    assert_allclose(forecast(COVID, 7, row=row), y[-7:])


@given(
    st.lists(st.integers(-50, 50), min_size=1, max_size=4),
    st.sampled_from([1, 0.1, 1e-7, 3.3e9]),
    st.integers(7, 40),
    st.integers(1, 3000),
)
def test_exact_on_polynomials_up_to_degree_3(coefficients, unit, size, horizon):
    y = unit * np.polyval(coefficients, np.arange(size + horizon, dtype=float))
    assert_allclose(forecast(y[:size], horizon), y[size:], atol=1e-8 * np.abs(y).max(), rtol=0)


@pytest.mark.parametrize("size", [7, 8, 12, 30])
@pytest.mark.parametrize("curve", [np.exp, np.sin, np.log])
def test_better_than_the_plain_cubic_on_smooth_curves(curve, size):
    samples = curve(np.arange(2, 8, 0.5)[:, None] + 0.1 * np.arange(size + 1))
    ours = np.array([forecast(y[:-1])[0] for y in samples])
    cubic = samples[:, -5:-1] @ [-1, 4, -6, 4]
    assert np.abs(ours - samples[:, -1]).mean() < 0.6 * np.abs(cubic - samples[:, -1]).mean()


@pytest.mark.parametrize("curve", [np.exp, np.log])
def test_a_coarse_curve_is_still_smooth(curve):
    assert PyramidalExtrapolator().fit(None, curve(np.arange(1, 8))).reason_ == "smooth"


@given(st.integers(0, 1000), st.integers(4, 50))
def test_long_forecasts_do_not_blow_up(seed, size):
    assert np.abs(forecast(smooth_then_noisy(seed)[:size], 2000)).max() < 5


def test_a_smooth_series_hands_over_to_the_fallback_without_a_jump():
    y = np.log(np.arange(10, 22))
    steps = np.diff(forecast(y, 200, fallback=NaiveForecaster("drift")))
    assert (steps > 0).all() and steps.max() < 0.2
    assert_allclose(steps[-100:], np.diff(y).mean())


def test_condition_beta_answers_for_one_step():
    assert forecast(COVID[:21], 3).tolist() == [4675, 5011, 5011]
    assert forecast(COVID[:21], 3, tolerance=0).tolist() == [5011] * 3


def test_four_points_are_enough():
    assert forecast([1, 2, 3, 4], 2).tolist() == [5, 6]
    assert forecast([1, 0, 0, 1], 9).tolist() == [1] * 9
    assert forecast([1, 8, 27, 64], row=2) == [125]


@pytest.mark.parametrize("criterion", ["auto", "xi", "beta", "beta-cubic"])
def test_constant_series_lines_and_missing_tails(criterion):
    for level in (0, 1, 0.1):
        assert forecast([level] * 20, 3, criterion=criterion).tolist() == [level] * 3
    assert_allclose(forecast(0.1 * np.arange(30), 500, criterion=criterion)[-1], 52.9)
    assert forecast([*range(37), np.nan, np.nan, np.nan], criterion=criterion) == [40]


@pytest.mark.parametrize("unit", [1e-6, 1e9, -0.3, 1e200, 1e-200])
@pytest.mark.parametrize("criterion", ["auto", "xi", "beta", "beta-cubic"])
def test_units_do_not_break_ties(criterion, unit):
    y = np.random.default_rng(0).integers(0, 5, 300).astype(float)

    def forecasts(y):
        model = PyramidalExtrapolator(criterion, window=12).fit(None, y)
        return model.forecast_origins(np.arange(-296, 1), 3)

    assert_allclose(forecasts(y * unit) / unit, forecasts(y), atol=1e-6)


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
@pytest.mark.parametrize("missing", [0, 0.1, 0.4])
def test_many_origins_equal_a_loop(settings, missing):
    y = pd.Series(smooth_then_noisy(1, missing=missing), pd.date_range("2020", periods=50))
    model = PyramidalExtrapolator(**settings).fit(None, y[:8])
    at_once = model.forecast_origins(np.arange(42), 5, y=y[8:])
    looped = []
    for day in range(8, 50):
        looped.append(model.forecast(5))
        model.update(None, y[day : day + 1])
    assert_allclose(at_once, looped, rtol=1e-9)
    assert_allclose(model.forecast_origins(np.arange(-42, 0), 5), looped, rtol=1e-9)


@given(st.integers(0, 1000))
def test_holes_are_filled_with_the_models_own_forecasts(seed):
    y = smooth_then_noisy(seed, 120, missing=0.15)
    y[-1] = 0.0
    model = PyramidalExtrapolator(window=8).fit(None, pd.Series(y))
    filled = y.copy()
    for start, stop in np.flatnonzero(np.diff(np.isnan(y))).reshape(-1, 2) + 1:
        filled[start:stop] = forecast(filled[start - 8 : start], stop - start, window=8)
    assert_allclose(model.predict(pd.RangeIndex(120))[np.isnan(y)], filled[np.isnan(y)])
    assert_allclose(model.table_.loc[0], filled[-8:])


def test_a_missing_tail_continues_the_forecast_and_the_explanation_says_who_answers():
    y = COVID[:21].reindex(COVID.index[:23])
    model = PyramidalExtrapolator().fit(None, y)
    assert_array_equal(model.forecast(2), forecast(COVID[:21], 4)[2:])
    assert model.used_fallback_ and model.table_.columns[-1] == COVID.index[20]
    assert PyramidalExtrapolator().fit(None, [*range(9), np.nan]).row_ == 2


def test_holes_before_the_fallback_has_warmed_up():
    y = pd.Series([0.0, 30, 10, 50, 20, 70] * 4)
    y[[1, 5, 6, 20]] = np.nan
    model = PyramidalExtrapolator(fallback=NaiveForecaster("seasonal", 6), tolerance=0).fit(None, y)
    assert model.forecast(6).tolist() == [0, 30, 10, 50, 20, 70]
    assert np.isfinite(model.predict(pd.RangeIndex(24))).all()
    assert not hasattr(model.fallback, "season_length_")


def test_a_pipeline_may_hand_over_rows_that_end_in_a_hole():
    y = pd.Series(smooth_then_noisy(2), pd.date_range("2020", periods=50))
    y.iloc[[14, 30, 31, 40]] = np.nan
    model = PipelineForecaster(make_pipeline(Differencer(), PyramidalExtrapolator()))
    at_once = model.fit(None, y[:12]).forecast_origins(np.arange(1, 39), 3, y=y[12:])
    looped = [model.update(None, y[day : day + 1]).forecast(3) for day in range(12, 50)]
    assert_allclose(at_once, looped)


def test_the_fallback_gets_the_covariates():
    X = pd.DataFrame({"price": np.random.default_rng(0).normal(size=43)})
    y = (3 * X["price"] + np.arange(43)).rename("sales")
    fallback = PipelineForecaster(make_pipeline(LagFeaturizer(2), LinearRegression()))
    model = PyramidalExtrapolator(fallback=fallback, tolerance=0).fit(X[:30], y[:30])
    model.update(X[30:40], y[30:40])
    alone = fallback.fit(X[:30], y[:30]).update(X[30:40], y[30:40])
    assert model.used_fallback_
    assert_allclose(model.predict(X[40:]), alone.predict(X[40:]))


def test_a_grid_tunes_the_tolerance_and_the_window():
    search = GridSearchCV(
        PyramidalExtrapolator(),
        {"tolerance": [0, 0.25], "window": [4, 24]},
        cv=TimeSeriesSplit(5, test_size=1),
        scoring="neg_mean_absolute_error",
    ).fit(COVID.index, COVID)
    assert search.best_params_["tolerance"] == 0.25
    assert -search.best_score_ == pytest.approx((387 + 828 + 1293 + 844 + 277) / 5)


@pytest.mark.parametrize(
    ("settings", "size", "message"),
    [
        ({}, 3, "at least 4 observations"),
        ({"row": 8}, 15, "at least 16 observations"),
        ({"row": 13}, 26, "Raise window"),
        ({"row": 1}, 26, "row must be from 2"),
        ({"window": 10**9}, 26, "window must be from 4 to 200"),
        ({"tolerance": np.nan}, 26, "tolerance must"),
        ({"criterion": "best"}, 26, "criterion must"),
        ({"fallback": LinearRegression()}, 26, "fallback must be a forecaster"),
    ],
)
def test_bad_settings(settings, size, message):
    with pytest.raises(ValueError, match=message):
        PyramidalExtrapolator(**settings).fit(None, COVID[:size])
