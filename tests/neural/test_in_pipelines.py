"""A network after series steps, in a bare Pipeline and in PipelineForecaster."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from skts import ArcsinScaler, Differencer, KerasLSTMRegressor, LagFeaturizer, PipelineForecaster
from skts.datasets import load_co2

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
