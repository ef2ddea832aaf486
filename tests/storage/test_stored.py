"""Models that were pickled by a release still open, and forecast as they did.

For a new release, run ``python -m tests.storage.test_stored`` with the oldest dependencies,
and again with the argument ``pretrained`` where that extra is installed.
Never rewrite the files of an earlier release.
"""

import gzip
import pickle
import sys
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.linear_model import Ridge

import skts
from skts.base import Director
from tests.stored import business, grids
from tests.zoo import FORECASTERS, PANEL_FORECASTERS, lag_model

FOLDER = Path(__file__).parents[1] / "stored"
FOLLOWED = {
    "0.2.0-business": ["shift in an update", "ETS, shift", "ARIMA, shift"],
    "0.2.0-models": ["each Auto", "panel AutoForecaster"],
}
"""The models whose errors in the update show a bias, which is now corrected in another way."""
T = np.arange(60)
Y = pd.Series(
    50 + T / 3 + 5 * np.sin(T * np.pi / 6) + np.sin(T**2),
    pd.date_range("2000", periods=60, freq="MS"),
)
LONG = pd.concat({"a": Y, "b": 2 * Y[6:]}, names=["id", "month"])
EARLY = LONG[LONG.index.get_level_values(-1) < Y.index[48]]

_WITH_COVARIATES = {"AutoForecaster with a covariate", "auto panel"}
FITTED_AGAIN = {
    "0.1.0-grids": _WITH_COVARIATES,
    "0.2.0-grids": _WITH_COVARIATES,
    "0.2.0-models": {"holidays"},
    "0.2.0-business": {
        "holidays", "covariates", "holidays and covariates", "categories", "break", "trees",
        "own regressor", "panel",
    },
}  # fmt: skip
"""These hold a part that no longer exists."""


def behaviour(model):
    """What the model says after an update, which reads all that it has stored."""
    if not isinstance(model, skts.BaseForecaster):
        return np.asarray(model.transform(Y[48:].to_frame("y")))
    y = LONG if hasattr(model, "series_ids_") else Y
    model.update(None, y[y.index.get_level_values(-1) >= Y.index[48]])
    forecast = getattr(model, "forecast_interval", model.forecast)(3)
    return np.append(forecast, model.predict(y.index))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize(
    "path",
    [
        pytest.param(
            path, id=path.name, marks=[pytest.mark.xdist_group("keras")] * ("network" in path.name)
        )
        for path in sorted(FOLDER.glob("*.gz"))
    ],
)
def test_stored_models(path):
    if "network" in path.name:
        pytest.importorskip("tensorflow")
    if "pretrained" in path.name:
        pytest.importorskip("chronos")
    # Torch's single precision rounds differently from one processor to another.
    rounding = 1e-3 if "pretrained" in path.name else 1e-5
    for name, (stored, expected) in pickle.loads(gzip.decompress(path.read_bytes())).items():
        is_refitted = name in FITTED_AGAIN.get(path.name[:-10], ())
        with pytest.warns(UserWarning, match="fitted again") if is_refitted else nullcontext():
            model, expected = pickle.loads(stored), np.array(expected)
        if is_refitted:
            assert_same_as_a_new_fit(path.name, name, model)
            continue
        for version in model, pickle.loads(pickle.dumps(model)):
            found = behaviour_of(path.name, name, version)
            ends = interval_ends(path, version, len(found))
            rtol = 0.03 if name in FOLLOWED.get(path.name[:-10], ()) else rounding
            assert_allclose(found[~ends], expected[~ends], rtol=rtol, atol=1e-9, err_msg=name)
            # Since 0.2.0, intervals allow for the error of the estimates and the sign of errors.
            assert_allclose(found[ends], expected[ends], rtol=0.1, err_msg=name)


@pytest.mark.parametrize("name", ["AutoForecaster", "panel AutoForecaster"])
def test_a_default_of_an_earlier_release_has_all_of_todays_methods(name):
    stored = pickle.loads(gzip.decompress((FOLDER / "0.2.0-models.pickle.gz").read_bytes()))
    model = pickle.loads(stored[name][0])
    assert model.weights_["structural"] == 0 and model.outliers_.empty
    if name.startswith("panel"):
        model.update(None, pd.concat({"c": 3 * Y[:48]}, names=["id", "month"]))
        assert_allclose(model.forecast(3)["c"], 3 * Y[48:51], rtol=0.1)
    assert_allclose(model.forecast_components(3).sum(axis=1), model.forecast(3))


def assert_same_as_a_new_fit(kind, name, model):
    """It has kept its settings and its data."""
    record = model._record
    fresh = clone(model)
    Director(fresh).fit_history(record.history, record.history.whole())
    found, expected = (behaviour_of(kind, name, each) for each in (model, fresh))
    assert_allclose(found, expected, rtol=1e-5)


def behaviour_of(kind, name, model):
    cases = grids if "grids" in kind else business if "business" in kind else None
    return behaviour(model) if cases is None else cases.behaviour(name, model)


def interval_ends(path, model, size):
    """Which numbers of ``behaviour`` are the ends of an interval of 0.1.0."""
    has_them = path.name.startswith(("0.1.0-models", "0.1.0-network")) and hasattr(
        model, "forecast_interval"
    )
    rows = np.arange(size)
    return has_them & (rows < 9 * len(getattr(model, "series_ids_", [None]))) & (rows % 3 > 0)


def fitted_network():
    network = skts.KerasLSTMRegressor(4, stateful=True, epochs=2, random_state=0)
    small = {"epochs": 2, "random_state": 0}
    direct = {"strategy": "direct", "max_horizon": 3}
    return {
        "LSTM": lag_model(skts.LagFeaturizer(3), network).fit(None, Y[:48]),
        "GRU": lag_model(
            skts.LagFeaturizer(3), skts.KerasGRURegressor(4, **small), series_id="id", **direct
        ).fit(None, EARLY),
        "RNN": lag_model(
            skts.LagFeaturizer(3),
            skts.KerasSimpleRNNRegressor(4, quantiles=[0.05, 0.5, 0.95], **small),
            **direct,
        ).fit(None, Y[:48]),
    }


def fitted_pretrained():
    return {"Chronos": skts.ChronosForecaster("amazon/chronos-bolt-tiny").fit(None, Y[:48])}


def by_id(model):
    keys = [name for name, value in model.get_params().items() if "series_id" in name and value]
    return clone(model).set_params(**dict.fromkeys(keys, "id"))


def fitted_models():
    models = {name: clone(model).fit(None, Y[:48]) for name, model in FORECASTERS.items()}
    calendar = skts.CalendarFeaturizer(periods=[12])
    steps = (
        skts.Differencer(),
        skts.MovingAverageDetrender(),
        skts.ArcsinScaler(),
        skts.LagFeaturizer(2, 3),
    )
    models |= {repr(step): clone(step).fit(Y[:48].to_frame("y")) for step in (*steps, calendar)}
    models["global"] = lag_model(*steps, Ridge(), covariates=calendar, series_id="id").fit(
        None, EARLY
    )
    each = "Naive", "Theta", "ETS", "Intermittent", "Auto"
    panels = {
        **{
            f"each {n}": skts.PerSeriesForecaster(FORECASTERS[f"{n}Forecaster"], "id") for n in each
        },
        **{f"panel {n}": by_id(m) for n, m in PANEL_FORECASTERS.items()},
        "holidays": skts.AutoForecaster(series_id="id", holidays="US", missing_rows="zero"),
        "hierarchy": skts.HierarchicalForecaster(skts.ETSForecaster(), [[]], series_id="id"),
    }
    return models | {name: model.fit(None, EARLY) for name, model in panels.items()}


if __name__ == "__main__":
    makers = {
        "models": fitted_models,
        "network": fitted_network,
        "grids": grids.fitted,
        "business": business.fitted,
    }
    makers = {"pretrained": fitted_pretrained} if "pretrained" in sys.argv else makers
    kinds = {kind: make() for kind, make in makers.items()}
    for kind, models in kinds.items():
        stored = {
            name: (
                pickle.dumps(m),
                behaviour_of(kind, name, m).tolist(),
            )
            for name, m in models.items()
        }
        with open(FOLDER / f"{skts.__version__}-{kind}.pickle.gz", "xb") as file:
            file.write(gzip.compress(pickle.dumps(stored), mtime=0))
