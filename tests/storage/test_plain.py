"""Fitted estimators are plain data, which pickle, skops and MLflow can all store."""

import copy
import datetime as dt
import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import BaseEstimator, clone

import skts
from skts.storage import form as storage
from skts.storage.names import RECORDS, record_class
from tests.storage import test_stored
from tests.stored import grids
from tests.zoo import FORECASTERS, PANEL_FORECASTERS, exported, required

skops_io = pytest.importorskip("skops.io")

CASES = grids.cases()
PANEL = test_stored.LONG.rename_axis(["store", "month"]).to_frame("y").assign(item=1)
STEPS = {
    kind.__name__: kind()
    for kind in exported(BaseEstimator)
    if hasattr(kind, "transform") and not required(kind)
}
OTHERS = {"one": FORECASTERS, "many": PANEL_FORECASTERS, "step": STEPS}
NAMES = [*(("grid", name) for name in CASES), *((k, name) for k in OTHERS for name in OTHERS[k])]


@cache
def fitted(kind, name):
    if kind == "grid":
        model, X, y, seen = CASES[name]
        return clone(model).fit(X[seen], y[seen])
    model, y = clone(OTHERS[kind][name]), test_stored.Y[:48]
    if kind == "many":
        return model.fit(PANEL, PANEL["y"])
    return model.fit(None, y) if kind == "one" else model.fit(y.to_frame("y"))


def behaviour(kind, name, model):
    if kind == "many":
        return getattr(model, "forecast_interval", model.forecast)(3)
    return grids.behaviour(name, model) if kind == "grid" else test_stored.behaviour(model)


def foreign_types(value):
    """What a stored state holds besides plain data."""
    if isinstance(value, skts.estimator.Estimator):
        return foreign_types(value.__getstate__())
    if type(value) in (list, tuple, dict):
        items = [*value, *value.values()] if isinstance(value, dict) else value
        return set().union(*map(foreign_types, items))
    plain = isinstance(value, str | bytes | int | float | np.generic | BaseEstimator | None)
    return (
        set() if plain or (type(value) is np.ndarray and value.dtype != object) else {type(value)}
    )


def own_classes(data):
    """What skops must be told to trust: only skts's and scikit-learn's classes."""
    names = skops_io.get_untrusted_types(data=data)
    assert all(name.startswith(("skts.", "sklearn.")) for name in names), names
    return names


@pytest.mark.parametrize(("kind", "name"), NAMES)
def test_round_trips(kind, name):
    model = fitted(kind, name)
    assert not foreign_types(model)
    data = skops_io.dumps(model)
    twins = pickle.loads(pickle.dumps(model)), skops_io.loads(data, trusted=own_classes(data))
    expected = behaviour(kind, name, copy.copy(model) if name != "search" else copy.deepcopy(model))
    for twin in (*twins, copy.deepcopy(model)):
        assert_array_equal(behaviour(kind, name, twin), expected)


@pytest.mark.filterwarnings("ignore")  # Importing MLflow warns about its own type hints.
@pytest.mark.parametrize("name", ["search", "auto panel"])
def test_mlflow(name, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.chdir(tmp_path)
    flavor = pytest.importorskip("mlflow.sklearn")
    model = copy.deepcopy(fitted("grid", name))
    trusted = own_classes(skops_io.dumps(model))
    options = {"serialization_format": "skops", "pip_requirements": []}
    flavor.save_model(model, "model", skops_trusted_types=trusted, **options)
    twin = flavor.load_model("model")
    assert_array_equal(grids.behaviour(name, twin), grids.behaviour(name, model))


@pytest.mark.parametrize(
    "value",
    [
        pd.date_range("2021-03-27", periods=3, tz="Europe/Paris", name="t"),
        pd.date_range("2021", periods=3, freq="h", tz=dt.timezone(dt.timedelta(hours=5))),
        pd.period_range("2020", periods=3, freq="Q-MAR"),
        pd.Index([1, "a", None, (2, 3)], dtype=object),
        pd.Index([1, None], dtype="Int64"),
        pd.CategoricalIndex(["b", "a"], ["b", "a"], ordered=True),
        pd.interval_range(0, 3),
        pd.MultiIndex.from_product([["a", "b"], pd.date_range("2020", periods=2)], names=[0, "t"]),
        pd.Series([1.5, 2], ["a", "b"], name=("x", 1)),
        pd.DataFrame({"a": [1, 2], 3: ["x", "y"], "c": pd.Categorical([1, 1])}),
        pd.offsets.CustomBusinessDay(2, weekmask="Sun Mon", holidays=["2020-01-06"]),
        pd.offsets.BusinessHour(start="08:30"),
        pd.DateOffset(months=1),
        [pd.Timestamp("2020", tz="UTC"), dt.date(2020, 1, 2), dt.timedelta(1), {1, 2}],
        {"@": "a name like the tag", 1: None},
    ],
    ids=lambda value: type(value).__name__,
)
def test_values_come_back_equal(value):
    state = storage.to_stored_form({"value": value})
    assert not foreign_types(state)
    storage.restore(holder := BaseEstimator(), state)
    found = holder.value
    assert type(found) is type(value)
    if hasattr(value, "equals"):
        assert found.equals(value) and repr(found) == repr(value)
    elif isinstance(value, pd.offsets.BaseOffset):
        days = pd.Timestamp("2020-01-01") + pd.to_timedelta(range(9), "D")
        assert [day + found for day in days] == [day + value for day in days]
    else:
        assert found == value


def test_a_newer_format_is_refused(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(storage, "FORMAT", storage.FORMAT + 1)
        data = pickle.dumps(fitted("one", "NaiveForecaster"))
    with pytest.raises(ValueError, match=r"NaiveForecaster was stored by a newer skts.*Upgrade"):
        pickle.loads(data)


def test_a_parameter_that_is_newer_than_the_state_takes_its_default():
    state, model = (
        skts.NaiveForecaster("drift").__getstate__(),
        object.__new__(skts.NaiveForecaster),
    )
    del state["attributes"]["season_length"]
    model.__setstate__(state)
    assert model.get_params() == skts.NaiveForecaster("drift").get_params()


def test_each_record_is_where_the_table_says():
    assert {name: record_class(name).__module__ for name in RECORDS} == RECORDS


@pytest.mark.parametrize("version", [1, storage.FORMAT])
@pytest.mark.parametrize("tag", ["skts.compiled.compilation:_Cache", "_Cache", "os:system"])
def test_loading_builds_only_the_listed_classes(version, tag):
    state = {"skts_format": version, "attributes": {"value": {"@": tag}}}
    with pytest.raises(ValueError, match="no record of this skts"):
        storage.restore(BaseEstimator(), state)


@pytest.mark.parametrize(
    "name", ["ETSForecaster", "ARIMARegressor-seasonal", "StructuralForecaster"]
)
def test_arrays_that_do_not_fit_are_never_read_beyond_their_end(name):
    """Empty each array of a stored model in turn. The process must survive them all."""
    stored, errors = pickle.dumps(fitted("one", name).__getstate__()), []

    def arrays(value):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        for key, item in items:
            if isinstance(item, np.ndarray) and item.ndim and not isinstance(value, tuple):
                yield value, key
            elif isinstance(item, dict | list | tuple):
                yield from arrays(item)

    for number in range(len(list(arrays(pickle.loads(stored))))):
        state, model = pickle.loads(stored), clone(FORECASTERS[name])
        holder, key = list(arrays(state))[number]
        holder[key] = holder[key][..., :0].copy()
        try:
            model.__setstate__(state)
            model.update(None, test_stored.Y[48:52]).forecast_interval(3)
        except Exception as error:
            errors.append(str(error))
    assert "index is out of bounds" in errors
