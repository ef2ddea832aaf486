"""A network after series steps, in a bare Pipeline and in PipelineForecaster."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from skts import ArcsinScaler, Differencer, KerasLSTMRegressor, LagFeaturizer, PipelineForecaster
from skts.datasets import load_co2
from tests.neural.tables import needs_tensorflow, panel

pytestmark = needs_tensorflow

Y = load_co2()[-200:]
TRAIN, TEST = Y[:160], Y[160:]
STEPS = {"D": Differencer(), "A": ArcsinScaler(), "L": LagFeaturizer(12)}


@pytest.mark.parametrize("letters", ["DAL", "ADL", "DLA", "LDA"])
def test_any_order_follows_a_trend(letters):
    network = KerasLSTMRegressor(4, epochs=2, random_state=0)
    pipe = make_pipeline(*(clone(STEPS[letter]) for letter in letters), network)
    predicted = clone(pipe).fit(TRAIN.to_frame(), TRAIN).predict(TEST.to_frame())
    # A scaler that comes first bends the trend, whose later values lie past its training range.
    share = 0.8 if letters[0] == "A" else 0.5
    assert np.abs(predicted - TEST).mean() < share * Y.diff()[160:].abs().mean()
    if letters.index("D") < letters.index("L"):
        assert_allclose(PipelineForecaster(pipe).fit(None, TRAIN).forecast(6), TEST[:6], atol=2)


def test_a_panel_with_lags_for_each_column_a_gap_and_statistics():
    days = pd.date_range("2024", periods=40, name="day")
    sales = pd.DataFrame(panel(), days).rename_axis(columns="shop").unstack()
    frame = sales.to_frame("sales").assign(rain=np.random.default_rng(0).random(len(sales)))
    late = frame.index.get_level_values("day") >= days[32]
    lags = LagFeaturizer({"sales": 8, "rain": 2}, windows=[4], gap=1, stats=["sum", "ewm_std"])
    pipe = make_pipeline(lags, KerasLSTMRegressor(4, epochs=2, random_state=0))
    predicted = pipe.fit(frame[~late], sales[~late]).predict(frame[late])
    # The shops differ in size a millionfold. Without their season, the errors would be 0.08.
    assert np.abs(predicted / sales[late] - 1).mean() < 0.03
    mixed = frame[~late].sample(frac=1, random_state=0)
    assert_allclose(pipe.fit(mixed, mixed["sales"]).predict(frame[late]), predicted)


@pytest.mark.parametrize("options", [{}, {"strategy": "direct", "max_horizon": 3}])
def test_one_network_serves_all_targets(options):
    """Each target follows today's covariate in its own way and units; one has holes."""
    x, noise = np.random.default_rng(0).normal(size=(2, 203))
    X, y = (
        pd.DataFrame({"x": x}),
        pd.DataFrame({"a": 5 + x + noise / 100, "b": -100 * x + noise[::-1]}),
    )
    network = KerasLSTMRegressor(4, epochs=1, quantiles=(0.1, 0.9), random_state=0)
    model = PipelineForecaster(make_pipeline(LagFeaturizer(3), network), **options)
    model.fit(X[:200], y[:200].assign(a=y["a"].where(y.index % 9 > 0)))
    assert len(model.regressors_) == 1
    assert_allclose(model.forecast(3, X[200:]) / [1, 100], y[200:] / [1, 100], atol=0.05)
    ends = model.forecast_interval(3, X[200:])["b"]
    assert ends["forecast"].between(ends["lower"], ends["upper"]).all()
    assert model.forecast_samples(3, X[200:], 5)["a"].shape == (3, 5)
