"""Tables of sales, which have a row only where something was sold."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

from skts import LagFeaturizer, PipelineForecaster


def test_the_column_of_sales_is_never_a_covariate():
    keys = {"store": ["north", "south"], "item": ["bread", "jam", "saffron"]}
    rows = [*keys.values(), pd.date_range("2024-01-01", periods=40)]
    sales = pd.MultiIndex.from_product(rows, names=[*keys, "day"]).to_frame(index=False)
    rates = sales["item"].map({"bread": 30, "jam": 2, "saffron": 0.2})
    sales["units"] = np.random.default_rng(0).poisson(rates)
    sales = sales.query("units > 0").sort_values("day", ignore_index=True)
    pipe = make_pipeline(LagFeaturizer(1), Ridge())
    model = PipelineForecaster(pipe, series_id=list(keys), missing_rows="zero")
    expected = model.fit(sales.drop(columns="units"), sales["units"]).forecast(2)
    for y in sales["units"], sales["units"].to_numpy():
        assert_allclose(model.fit(sales, y).forecast(2), expected)
    with pytest.raises(ValueError, match="'revenue' of X is a rescaled copy"):
        model.fit(sales.assign(revenue=2.5 * sales["units"]), sales["units"])
