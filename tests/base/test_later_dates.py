"""An event's later dates reach the fitted copies inside any forecaster."""

import pickle

import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit

from skts import (
    CalendarFeaturizer,
    ConformalForecaster,
    Differencer,
    HierarchicalForecaster,
    LagFeaturizer,
    PerSeriesForecaster,
    StructuralForecaster,
)
from tests.compose.test_steering import FAIRS, LATER, VISITS
from tests.zoo import lag_model

INNER, CALENDAR = StructuralForecaster(holidays=FAIRS), CalendarFeaturizer([], holidays=FAIRS)
SEARCH = GridSearchCV(INNER, {"outliers": [True]}, cv=TimeSeriesSplit(2, test_size=5))
MODELS = {
    "hierarchy": HierarchicalForecaster(INNER, [[]], series_id="shop"),
    "per series": PerSeriesForecaster(INNER, "shop"),
    "search": ConformalForecaster(SEARCH, n_fits=1),
    "covariates": lag_model(LagFeaturizer(1), LinearRegression(), covariates=CALENDAR),
    "level": lag_model(Differencer(), LagFeaturizer(1), LinearRegression(), covariates=CALENDAR),
}


@pytest.mark.parametrize("name", MODELS)
def test_later_dates_count_at_any_depth(name):
    model = clone(MODELS[name])
    is_panel = getattr(model, "series_id", None)
    y = pd.concat({"a": VISITS, "b": VISITS}, names=["shop"]) if is_panel else VISITS
    model = pickle.loads(pickle.dumps(model.fit(None, y)))
    (parameter,) = (own for own in model.get_params() if own.endswith("holidays"))
    forecast = model.set_params(**{parameter: LATER}).forecast(1)
    assert_allclose(forecast[["a", "b"]] if is_panel else forecast, 200, rtol=0.1)
