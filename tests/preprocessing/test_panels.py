"""Transformers on many series, against the same transformer on each series alone."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skts import (
    ArcsinScaler,
    CalendarFeaturizer,
    Differencer,
    LagFeaturizer,
    MovingAverageDetrender,
    PipelineForecaster,
)
from skts.evaluation import PanelTimeSeriesSplit

DAYS = pd.date_range("2024-01-01", periods=40)
INVERTIBLE = [
    Differencer([1, 3]),
    MovingAverageDetrender(3, "exponential"),
    ArcsinScaler(),
    ArcsinScaler(unfold=True),
]
STEPS = [*INVERTIBLE, LagFeaturizer(2, 3, gap=1)]
FORMS = {
    "index": (lambda d: d.set_index(["store", "day"]), None),
    "unnamed": (lambda d: d.set_index(["day", "store"]).rename_axis([None, None]), None),
    "two keys": (lambda d: d.assign(k=1).set_index(["k", "day", "store"]), None),
    "columns": (lambda d: d, "store"),
    "key column": (lambda d: d.set_index("day"), "store"),
    "key index": (lambda d: d.set_index("store"), "store"),
    "polars": (lambda d: pl.DataFrame({c: d[c].to_numpy() for c in d}), "store"),
}


def long_frame(seed=0, holes=True):
    """Series of very different sizes, which begin and end at different times."""
    rng, parts = np.random.default_rng(seed), []
    for store, size, days in (7, 1e9, DAYS), (3, 1.0, DAYS[9:]), (5, 1e-3, DAYS[4:35]):
        values = size * rng.uniform(1, 2, (len(days), 2))
        part = pd.DataFrame({"a": values[:, 0], "store": store, "day": days, "b": values[:, 1]})
        if holes:
            part.loc[[0, *rng.integers(len(days), size=3)], "b"] = np.nan
            part = part.drop(rng.integers(1, len(days), size=3))
        parts.append(part)
    return pd.concat(parts, ignore_index=True)


def numbers(table):
    names = [name for name in table.columns if name not in ("store", "day")]
    return np.column_stack([table[name].to_numpy() for name in names])


@pytest.mark.parametrize("step", STEPS, ids=repr)
@settings(max_examples=15)
@given(form=st.sampled_from(list(FORMS)), seed=st.integers(0, 99))
def test_each_series_is_transformed_as_if_alone(step, form, seed):
    data, (shape, series_id) = long_frame(seed).sample(frac=1, random_state=seed), FORMS[form]
    train, test = data[data.day < DAYS[28]], data[data.day >= DAYS[30]]
    model = clone(step).set_params(series_id=series_id)
    fitted = numbers(model.fit_transform(shape(train)))
    model = pickle.loads(pickle.dumps(model))
    later = model.transform(shape(test))
    assert list(later.columns) == list(model.get_feature_names_out())
    assert_allclose(numbers(model.transform(shape(train))), fitted)
    for store in 3, 5, 7:
        own, own_later = (d[d.store == store].set_index("day")[["a", "b"]] for d in (train, test))
        alone = clone(step)
        assert_allclose(fitted[train.store == store], alone.fit_transform(own), 1e-9)
        assert_allclose(numbers(later)[test.store == store], alone.transform(own_later), 1e-9)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("step", INVERTIBLE, ids=repr)
def test_the_inverse(step, form):
    data, (shape, series_id) = long_frame().sample(frac=1, random_state=0), FORMS[form]
    train = data if getattr(step, "unfold", False) else data[data.day < DAYS[28]]
    model = clone(step).set_params(series_id=series_id).fit(shape(train), train["a"].to_numpy())
    for rows in train, data[data.day >= DAYS[30]], data[data.store == 3]:
        result = model.transform(shape(rows))
        assert_allclose(result["a_level"], rows["a"])
        restored = model.inverse_transform(result)
        assert list(restored.columns) == list(shape(rows).columns)
        assert_allclose(numbers(restored), numbers(rows), rtol=1e-7)


def test_lags_against_pandas_with_numbered_steps():
    X = long_frame(holes=False).assign(day=lambda d: d.day.dt.day_of_year)
    X = X.set_index(["store", "day"])
    step = LagFeaturizer(series_id="store").fit(X.query("day < 30 and store != 5"))
    expected = X.groupby("store").shift().dropna()
    assert_allclose(step.transform(X).loc[expected.index], expected)


def test_the_order_of_the_levels_may_change():
    X = long_frame().assign(item=1).set_index(["item", "store", "day"])
    step, later = Differencer().fit(X.query("day < '2024-02'")), X.query("day >= '2024-02'")
    assert_allclose(step.transform(later.reorder_levels([2, 1, 0])), step.transform(later))


def test_a_new_series_never_sees_its_own_value():
    X = long_frame(holes=False).set_index(["store", "day"])
    old, new = X.query("store != 5"), X.query("store == 5")
    lags, differencer = LagFeaturizer(2, 3).fit(old), Differencer().fit(old)
    assert_allclose(lags.transform(new)[1:], clone(lags).fit_transform(new)[1:])
    assert_allclose(lags.transform(new)[:1], lags.transform(2 * new)[:1])
    assert_allclose(differencer.transform(new), new.diff().fillna(0))
    with pytest.raises(ValueError, match=r"\[5\] were not in fit"):
        differencer.inverse_transform(new)
    arcsin = ArcsinScaler().fit(old)
    assert_allclose(arcsin.transform(new), ArcsinScaler().fit(old.values).transform(new.values))


@pytest.mark.parametrize("form", ["index", "columns"])
def test_cross_validation_with_a_series_that_starts_late(form):
    rng, (shape, series_id) = np.random.default_rng(0), FORMS[form]
    data = pd.concat(
        pd.DataFrame({"store": store, "day": days, "a": size + rng.normal(size=len(days)).cumsum()})
        for store, size, days in [("x", 10, DAYS), ("y", 1000, DAYS), ("z", 505, DAYS[33:])]
    )
    X = shape(data.sort_values("day", ignore_index=True))
    steps = Differencer(series_id=series_id), LagFeaturizer(2, series_id=series_id)
    pipe, cv = (
        make_pipeline(*steps, Ridge()),
        PanelTimeSeriesSplit(2, test_size=5, series_id="store"),
    )
    errors = -cross_val_score(pipe, X, X["a"], cv=cv, scoring="neg_mean_absolute_error")
    assert errors.max() < 1.5
    assert len(PipelineForecaster(pipe, series_id="store").fit(X, X["a"]).forecast(2)) == 6


def test_calendar_fields_of_a_panel():
    X = long_frame().set_index(["store", "day"])
    table = CalendarFeaturizer(["weekday"]).fit_transform(X)
    assert table.index.equals(X.index)
    assert_allclose(table["weekday"], X.index.get_level_values("day").day_of_week)


def test_lost_or_unclear_keys_are_refused():
    data = long_frame(holes=False)
    X = data.set_index(["store", "day"])
    pipe = make_pipeline(StandardScaler(), LagFeaturizer())
    with pytest.raises(ValueError, match="set_output"):
        pipe.fit(X, X["a"])
    pipe.set_output(transform="pandas").fit(X, X["a"])
    with pytest.raises(ValueError, match="which row belongs to which"):
        Differencer().fit(X).transform(X.loc[3])
    with pytest.raises(ValueError, match="fit saw one"):
        Differencer().fit(X.loc[7]).transform(X)
    with pytest.raises(ValueError, match="series_id"):
        Differencer().fit(data)
    with pytest.raises(ValueError, match="series_id='store'"):
        Differencer().fit(data.assign(store="x"))
    with pytest.raises(ValueError, match="series_id"):
        Differencer().fit(data.assign(day=data.day.dt.day_of_year).set_index(["store", "day"]))
    with pytest.raises(ValueError, match="each row is a series of its own"):
        ArcsinScaler().fit(data.set_index("store", append=True))
    for table in data, X:
        with pytest.raises(ValueError, match="shop.* must be a column"):
            Differencer(series_id="shop").fit(table)
