"""Rows with no times are known by their values, and the next steps are never mistaken for them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale

from skts import NaiveForecaster, PerSeriesForecaster, backtest
from skts.evaluation import PanelTimeSeriesSplit, temporal_split

RNG, T = np.random.default_rng(0), np.arange(120)
NOISE = RNG.normal(size=(120, 2))


def counter(X, n):
    """A model that predicts the step at which it places each row."""
    return NaiveForecaster("drift").fit(X[:n], T[:n])


@pytest.mark.parametrize(
    ("X", "rows"),
    [
        (NOISE, [50]),
        (NOISE[:, :1], [70, 3, 41]),
        (NOISE, range(10)),
        (NOISE, range(95, 110)),
        (NOISE.round(2), range(50, 53)),
        (scale(T**2.0)[:, None], range(30, 40)),
    ],
)
def test_some_training_rows_are_recognised(X, rows):
    assert_allclose(counter(X, 100).predict(X[list(rows)]), rows)


def test_after_a_scaler_has_dropped_the_index():
    X = pd.DataFrame(NOISE, pd.date_range("2024", periods=120))
    pipe = make_pipeline(StandardScaler(), NaiveForecaster("drift"))
    assert_allclose(pipe.fit(X[:100], pd.Series(T, X.index)[:100]).predict(X[50:53]), T[50:53])


@pytest.mark.parametrize("cycle", [24, 31, 52])
@pytest.mark.parametrize(
    "features",
    [
        lambda phase, cycle: scale(phase[:, None] * 1.0),
        lambda phase, cycle: np.eye(cycle)[phase],
        lambda phase, cycle: np.column_stack(
            [f(2 * np.pi * phase / cycle) for f in (np.sin, np.cos)]
        ),
    ],
)
def test_calendar_features_that_begin_again_are_the_next_steps(cycle, features):
    X = features((T + 5) % cycle, cycle)
    with pytest.warns(UserWarning, match="periodic"):
        assert_allclose(counter(X, cycle).predict(X[cycle : cycle + 6]), T[cycle : cycle + 6])


@pytest.mark.parametrize("following", [[39], [39, 39], [38, 37, 36], [39, 38, 37]])
def test_values_that_stay_or_turn_back_are_the_next_steps(following):
    X = np.sqrt(np.append(T[:40], following))[:, None]
    assert_allclose(counter(X, 40).predict(X[40:]), T[40 : len(X)])


@given(st.integers(0, 999), st.integers(1, 4), st.integers(1, 2))
def test_a_few_round_numbers_may_recur_by_chance(seed, size, width):
    rng = np.random.default_rng(seed)
    prices = np.array(np.unravel_index(rng.permutation(36)[:25], (36,) if width == 1 else (6, 6))).T
    X = scale(np.vstack([prices, prices[rng.choice(T[:25:2], size)]]) * 1.0)
    assert_allclose(counter(X, 25).predict(X[25:]), T[25 : len(X)])


@pytest.mark.parametrize("n", [97, 98])
def test_y_says_which_periodic_rows_are_scored(n):
    X = np.eye(7)[T % 7][:, 1:]
    assert counter(X, n).score(X[:n], T[:n]) == pytest.approx(1)
    assert counter(X, 14).score(X[14:28], T[14:28]) == pytest.approx(1)


def test_year_week_labels_are_refused_at_fit_and_when_they_roll_over():
    y = pd.Series(T[:60], [*range(202101, 202153), *range(202201, 202209)])
    panel = pd.concat({"a": y, "b": y}, names=["id"])
    for model, data in (
        (NaiveForecaster(), y),
        (PerSeriesForecaster(NaiveForecaster(), "id"), panel),
    ):
        old = data.index.get_level_values(-1) < 202200
        with pytest.raises(ValueError, match="to_datetime"):
            model.fit(None, data)
        with pytest.raises(ValueError, match="to_datetime"):
            model.fit(None, data[old]).update(None, data[~old])


def test_empty_spreadsheet_rows_are_skipped():
    clean = pd.DataFrame({"id": "a", "day": pd.date_range("2024", periods=30), "y": NOISE[:30, 0]})
    sheet = clean.reindex([*range(9), 90, *range(9, 30), 91, 92]).reset_index(drop=True)
    for model in NaiveForecaster("drift"), PerSeriesForecaster(NaiveForecaster("drift"), "id"):
        results = [
            [
                *model.fit(f, f.y).update(f[-9:], f.y[-9:]).forecast(2),
                model.score(f, f.y),
                *backtest(model, f, f.y, horizon=2)["forecast"],
                *temporal_split(f, f.y)[-2],
                *temporal_split(f.set_index("day").y)[-1],
                *cross_val_score(model, f, f.y, cv=PanelTimeSeriesSplit(2)),
            ]
            for f in (clean, sheet)
        ]
        assert_allclose(*results)
