"""Tables of sales, which have a row only where something was sold."""

import runpy
from pathlib import Path

import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

from skts import LagFeaturizer, PipelineForecaster

JOB = runpy.run_path(str(Path(__file__).parents[2] / "docs/examples/nightly_job.py"))


def test_the_column_of_sales_is_never_a_covariate():
    sales, pipe = JOB["simulate_sales"](40), make_pipeline(LagFeaturizer(1), Ridge())
    model = PipelineForecaster(pipe, series_id=JOB["KEYS"], missing_rows="zero")
    expected = model.fit(sales.drop(columns="units"), sales["units"]).forecast(2)
    for y in sales["units"], sales["units"].to_numpy():
        assert_allclose(model.fit(sales, y).forecast(2), expected)
    with pytest.raises(ValueError, match="'revenue' of X is a rescaled copy"):
        model.fit(sales.assign(revenue=2.5 * sales["units"]), sales["units"])


def test_the_nightly_job_finds_the_bulk_order_and_stocks_the_new_item(capsys):
    demand = JOB["main"]()
    assert "north jam  2024-07-17" in capsys.readouterr().out
    assert demand.loc[("north", "bread"), "P50"] == pytest.approx(7 * 30, rel=0.1)
    assert demand.loc[("north", "figs"), "P50"] == pytest.approx(7 * 5, rel=0.6)
    assert (demand["P10"] >= 0).all() and (demand["P10"] < demand["P90"]).all()
