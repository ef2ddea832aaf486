"""The one pass over a panel equals a naive model for each series."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from skts import NaiveForecaster, PerSeriesForecaster, backtest

DAYS = pd.date_range("2024-01-01", periods=40, name="day")


class Looped(NaiveForecaster):
    """A subclass may change the arithmetic, so it is fitted series by series."""


def results(model, y):
    day, ids = y.index.get_level_values("day"), y.index.get_level_values("id")
    first = y[(day < DAYS[30]) & (ids != 0)]
    yield pd.DataFrame(model.fit(None, first).predict(first.index))
    yield model.forecast(9, history=y).to_frame()
    for part in y[(day >= DAYS[30]) | (ids == 0)], 2 * y[(day > DAYS[35]) & (ids < 3)]:
        model = pickle.loads(pickle.dumps(model)).update(None, part)
        yield model.forecast(9).to_frame()
        yield model.forecast_interval(2)
    yield pd.DataFrame({name: [m.sigma_, m.mean_] for name, m in model.estimators_.items()}).T
    yield backtest(model, None, y, horizon=3, initial=31, refit=4)


@pytest.mark.filterwarnings("ignore:.*(fallback|left out)")
@given(
    st.integers(0, 999),
    st.sampled_from(["last", "seasonal", "drift", "mean"]),
    st.sampled_from([0, 0.3]),
)
def test_one_pass_equals_the_loop(seed, strategy, missing):
    rng = np.random.default_rng(seed)
    parts = [pd.Series(rng.normal(size=40), DAYS)[rng.integers(9) :] for _ in range(4)]
    parts = [part.mask(rng.random(len(part)) < missing) for part in parts]
    parts[2] = parts[2].reindex(DAYS).mask(np.arange(40) < 30, 5.0)
    parts.insert(rng.integers(1, 5), pd.Series(rng.normal(size=14), DAYS[26:]))
    y = pd.concat(dict(enumerate(parts)), names=["id"])
    models = [
        PerSeriesForecaster(kind(strategy), "id", fallback=NaiveForecaster("mean"))
        for kind in (NaiveForecaster, Looped)
    ]
    for found, expected in zip(*(results(model, y) for model in models)):
        assert_frame_equal(found.sort_index(), expected.sort_index())


def test_no_model_is_made_for_each_series_until_it_is_needed():
    y = pd.concat(
        {n: pd.Series(np.sin(np.arange(40) * n), DAYS) for n in range(1, 300)}, names=["id"]
    )
    model = PerSeriesForecaster(NaiveForecaster("seasonal"), "id").fit(None, y)
    model.forecast_interval(3)
    assert not model._members.models
    assert len(model.estimators_) == 299
