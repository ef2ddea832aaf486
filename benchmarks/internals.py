"""What two shortcuts gain: the vector numbers of ``compiled.lanes``, and cached signatures."""

import numpy as np
from numba import njit
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline

from benchmarks.timing import print_table, race
from skts import Differencer, LagFeaturizer, PipelineForecaster, ThetaForecaster
from skts.compiled.lanes import WIDTH, spread, with_lane, zeros
from skts.forecasters.ets.recursion import absorb, expect

SEARCHED = ThetaForecaster, PipelineForecaster, Differencer, LagFeaturizer
kernel = njit(error_model="numpy", fastmath={"contract", "reassoc"})


@kernel
def in_lanes(y, alphas, scales):
    """The squared errors of seasonal smoothing at eight rates, as a gradient needs them."""
    alpha, seasons = spread(0.0), zeros(12)
    for i in range(WIDTH):
        alpha = with_lane(alpha, i, alphas[i])
    for slot in range(12):
        seasons[slot] = 1.0
    level, slope, squares, rates = spread(1.0), spread(0.0), spread(0.0), (alpha, 0.01, 0.1, 0.9)
    for t in range(len(y)):
        error = y[t] - expect(level, slope, seasons[t % 12], 0.9, scales)
        level, slope, seasons[t % 12] = absorb(level, slope, seasons[t % 12], error, rates, scales)
        squares += error * error
    return np.array([squares[i] for i in range(WIDTH)])


@kernel
def in_columns(y, alphas, scales):
    """The same with a plain loop over the rates, for the compiler to vectorise if it can."""
    level, slope, squares = np.ones(WIDTH), np.zeros(WIDTH), np.zeros(WIDTH)
    seasons = np.ones((12, WIDTH))
    for t in range(len(y)):
        slot = t % 12
        for i in range(WIDTH):
            error = y[t] - expect(level[i], slope[i], seasons[slot, i], 0.9, scales)
            level[i], slope[i], seasons[slot, i] = absorb(
                level[i], slope[i], seasons[slot, i], error, (alphas[i], 0.01, 0.1, 0.9), scales
            )
            squares[i] += error * error
    return squares


def lanes(scales):
    task = np.random.default_rng(0).uniform(1, 2, 10_000), np.linspace(0.1, 0.8, WIDTH), scales
    np.testing.assert_allclose(in_lanes(*task), in_columns(*task))
    ms = race({"with": lambda: in_lanes(*task), "without": lambda: in_columns(*task)})
    return {"work": f"lanes: {'multiplicative' if scales else 'additive'} season"} | ms


def signature(name, model, grid):
    y = np.random.default_rng(0).normal(size=100)
    search = GridSearchCV(model, grid, cv=TimeSeriesSplit(5))
    cached = {kind.__init__: kind.__init__.__signature__ for kind in SEARCHED}

    def run(with_cache):
        for init, known in cached.items():
            init.__signature__ = known if with_cache else None
        search.fit(np.arange(100)[:, None], y)

    ms = race({"without": lambda: run(False), "with": lambda: run(True)}, seconds=4)
    return {"work": f"signature: a search of 20 small fits of {name}", "with": ms["with"]} | ms


if __name__ == "__main__":
    lags = PipelineForecaster(make_pipeline(Differencer(), LagFeaturizer(3), Ridge()))
    rows = [
        lanes(False),
        lanes(True),
        signature("Theta", ThetaForecaster(), {"theta": [1, 2, 3, 4]}),
        signature("Ridge on lags", lags, {"estimator__ridge__alpha": [1, 2, 3, 4]}),
    ]
    print_table([row | {"gain": row["without"] / row["with"]} for row in rows])
