"""The stock tools that reorder rows: what works, and what the errors advise."""

import pytest
from sklearn.ensemble import RandomForestRegressor, StackingRegressor
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.model_selection import HalvingGridSearchCV, TimeSeriesSplit

from skts import LagFeaturizer, NaiveForecaster
from tests.pipeline.tables import wave
from tests.zoo import lag_model

Y = wave(300)
FOREST = lag_model(LagFeaturizer(), RandomForestRegressor(2, random_state=0))
GRID = {"estimator__lagfeaturizer__lags": [1, 2, 7]}
OPTIONS = {"cv": TimeSeriesSplit(2, test_size=30), "error_score": "raise", "random_state": 0}


@pytest.mark.parametrize("y", [Y, Y.reset_index(drop=True)], ids=["dates", "numbers"])
@pytest.mark.parametrize("rows", [20, 60])
def test_halving_by_rows_is_refused(y, rows):
    with pytest.raises(ValueError, match="resource="):
        HalvingGridSearchCV(FOREST, GRID, min_resources=rows, **OPTIONS).fit(y.index, y)


def test_halving_by_a_parameter():
    trees = "estimator__randomforestregressor__n_estimators"
    search = HalvingGridSearchCV(FOREST, GRID, resource=trees, max_resources=6, **OPTIONS)
    assert search.fit(Y.index, Y).n_resources_ == [2, 6]
    assert search.best_estimator_.regressors_[0].n_estimators == 6


def test_stacking_is_refused():
    with pytest.raises(ValueError, match="EnsembleForecaster"):
        StackingRegressor([("a", NaiveForecaster()), ("b", FOREST)]).fit(Y.to_frame(), Y)
