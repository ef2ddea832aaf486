"""Every adjustment keeps to the protocol, for one series and for many."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skts import (
    ARIMARegressor,
    AutoARIMARegressor,
    AutoForecaster,
    BoostedForecaster,
    ETSForecaster,
    MSTLForecaster,
    NaiveForecaster,
    PerSeriesForecaster,
    ThetaForecaster,
)
from skts.adjust.adjusted import Adjusted
from skts.adjust.bounds import Bounds, Floor
from skts.adjust.logarithm import Logarithm
from skts.adjust.outliers import Outliers
from skts.adjust.seasons import Seasons
from skts.adjust.tracking import Tracking
from skts.base import Director, Runner
from skts.base.adjustment import total

ADJUSTMENTS = [
    Floor(),
    Bounds(0, 2000),
    Logarithm(relative=True),
    Outliers((7,)),
    Seasons([7]),
    Tracking(),
]
DAYS = pd.date_range("2024", periods=90, name="day")


def shop(seed):
    t, noise = np.arange(90), np.random.default_rng(seed).normal(size=90)
    y = (1 + seed) * (50 + 9 * (t % 7 == 5) + noise) * (1 + 5 * (t == 30) + (t > 75))
    return pd.Series(y, DAYS)[3 * seed :]


@pytest.mark.parametrize("adjustment", ADJUSTMENTS, ids=lambda each: type(each).__name__)
def test_a_panel_gives_each_series_what_it_gets_alone(adjustment):
    y, inner = pd.concat({i: shop(i) for i in range(3)}, names=["id"]), ARIMARegressor((1, 0, 0))
    early = y.index.get_level_values("day") < DAYS[70]
    models = (
        Adjusted(PerSeriesForecaster(inner, "id"), [adjustment]),
        PerSeriesForecaster(Adjusted(inner, [adjustment]), "id"),
    )
    together, alone = (
        model.fit(None, y[early]).update(None, y[~early]).forecast_interval(9) for model in models
    )
    assert_allclose(together, alone, rtol=1e-6)


@pytest.mark.parametrize("adjustment", ADJUSTMENTS, ids=lambda each: type(each).__name__)
def test_the_parts_sum_to_the_forecast(adjustment):
    model = Adjusted(Adjusted(NaiveForecaster(), [Seasons([7])]), [adjustment]).fit(None, shop(0))
    asked = None, Director(model).record.data().segment(0), np.array([40, 80]), 7
    parts = Runner(model).parts(*asked)
    assert_allclose(total(parts), Runner(model).forecast(*asked))
    assert np.ptp(parts["season_7"][0]) == pytest.approx(9, rel=0.4)


@pytest.mark.parametrize(
    "kind", [AutoForecaster, BoostedForecaster, ETSForecaster, MSTLForecaster, AutoARIMARegressor]
)
def test_without_outliers_every_value_counts(kind):
    y = 100 + np.random.default_rng(0).normal(size=900).cumsum()
    raised = y + 60 * (np.arange(900) >= 898)
    moves = {
        outliers: np.diff(
            [kind(outliers=outliers).fit(None, x).forecast(1) for x in (y, raised)], axis=0
        )
        for outliers in (True, False)
    }
    assert abs(moves[True]) < 5 and moves[False] > 40


@pytest.mark.parametrize("n", [120, 590, 610])
@pytest.mark.parametrize(
    "kind",
    [AutoForecaster, BoostedForecaster, ETSForecaster, MSTLForecaster, ThetaForecaster],
)
def test_every_model_finds_an_undated_cycle_at_any_length(kind, n):
    wave = 50 + 8 * np.sin(np.arange(n + 24) * np.pi / 12)
    model = kind().fit(None, wave[:n] + np.random.default_rng(n).normal(0, 0.5, n))
    assert np.abs(model.forecast(24) - wave[n:]).mean() < 0.6
    assert getattr(model, "seasons_", [24]) == [24]


@pytest.mark.parametrize("given", [Floor(), [Floor], None])
def test_adjustments_must_be_a_list_of_instances(given):
    with pytest.raises(ValueError, match="list of instances"):
        Adjusted(NaiveForecaster(), given).fit(None, [1, 2, 3])
