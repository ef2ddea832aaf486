"""The transformers in a stock Pipeline, fitted on ``y.to_frame(), y``."""

from itertools import permutations

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skts import (
    ArcsinScaler,
    ARIMARegressor,
    Differencer,
    LagFeaturizer,
    MovingAverageDetrender,
    PipelineForecaster,
    PyramidalExtrapolator,
)
from skts.datasets import load_co2, load_sunspots
from skts.history.derived import derived_columns

CO2 = load_co2()[-200:]
STEPS = {
    "D": Differencer(),
    "Y": Differencer([1, 12]),
    "M": MovingAverageDetrender(),
    "A": ArcsinScaler(),
    "S": StandardScaler(),
    "L": LagFeaturizer(12),
}


def pipeline(letters, *last):
    return make_pipeline(*(clone(STEPS[letter]) for letter in letters), *last)


def as_kind(y, kind):
    return {
        "frame": (y.to_frame(), y),
        "unnamed": (y.rename(None).to_frame(), y),
        "array": (y.to_numpy()[:, None], y.to_numpy()),
    }[kind]


@pytest.mark.parametrize("kind", ["frame", "array"])
@pytest.mark.parametrize(
    "letters", [*map("".join, permutations("DAL")), "SDAL", "DSAL", "DASL", "LSD", "MYL"]
)
def test_any_order_follows_a_trend(letters, kind):
    X, y = as_kind(CO2, kind)
    model = pipeline(letters, Ridge(0.01)).fit(X[:160], y[:160])
    assert model[-1].n_features_in_ == 24
    error = np.abs(model.predict(X[160:]) - y[160:]).mean()
    assert error < 0.5 * CO2.diff()[160:].abs().mean()


@pytest.mark.parametrize("kind", ["frame", "unnamed", "array"])
@pytest.mark.parametrize("letters", ["D", "A", "DA", "AD", "MAY"])
def test_the_level_is_kept_untouched_and_undone(letters, kind):
    X, y = as_kind(CO2, kind)
    steps = pipeline(letters).fit(X[:160], y[:160])
    for rows in X[:160], X[160:]:
        result = steps.transform(rows)
        alone = pipeline(letters).fit(X[:160]).transform(rows)
        assert_array_equal(result, np.hstack([alone, rows]))
        restored = steps.inverse_transform(result)
        assert_allclose(restored, rows)
        if kind != "array":
            assert list(result) == list(steps.get_feature_names_out())
            assert list(restored) == list(rows)


@pytest.mark.parametrize("output", ["pandas", "polars"])
def test_names(output):
    X = pd.DataFrame({"day": CO2.index, "sea_level": CO2.to_numpy(), "x": np.sin(np.arange(200))})
    steps = make_pipeline(Differencer(), ArcsinScaler()).set_output(transform=output)
    result = steps.fit_transform(X, X["sea_level"])
    assert list(result.columns) == ["day", "sea_level", "x", "sea_level_level"]
    assert list(steps.inverse_transform(result).columns) == list(X)
    late = make_pipeline(LagFeaturizer(2), Differencer()).fit(CO2.to_frame(), CO2)
    assert list(late.get_feature_names_out()[2:]) == ["co2_level_lag_2", "co2_level_lag_1"]
    frame = pl.DataFrame({"co2": CO2.to_numpy()})
    assert Differencer().fit_transform(frame, frame["co2"]).columns == ["co2", "co2_level"]


def test_other_columns_of_an_array_do_not_pass_for_a_difference():
    t = np.arange(200)
    for x in np.sin(t * np.pi / 6), np.random.default_rng(0).normal(size=200), t:
        y = 5 * x + np.random.default_rng(1).normal(size=200).cumsum()
        X = np.c_[x, y]
        assert derived_columns([0, 1], X, 1) == []
        assert_array_equal(
            Differencer().fit_transform(X, y), np.c_[Differencer().fit_transform(X), y]
        )


def test_another_target_changes_nothing():
    X, other = CO2.to_frame(), np.random.default_rng(0).normal(size=200)
    step = Differencer().fit(X, CO2)
    assert step.fit_transform(X, other).equals(Differencer().fit_transform(X))


def test_shuffled_rows_and_holes_keep_the_level():
    y = CO2.drop(CO2.index[[30, 31, 90]])
    mixed = y.sample(frac=1, random_state=0)
    for letters in "DAL", "LDA", "LAD":
        expected = pipeline(letters).fit_transform(y.to_frame(), y)
        assert "co2_level_lag_1" in expected
        assert (
            pipeline(letters).fit_transform(mixed.to_frame(), mixed).sort_index().equals(expected)
        )
    with pytest.raises(ValueError, match="not in time order.*set_output"):
        pipeline("SL").fit(mixed.to_frame(), mixed)


@given(st.permutations("DASL"), st.integers(0, 39), st.sampled_from(["frame", "array"]))
def test_no_row_depends_on_its_own_value(letters, row, kind):
    changed = CO2.copy()
    changed.iloc[160 + row] += 50
    steps = pipeline(letters).set_output(transform="pandas" if kind == "frame" else None)
    steps.fit(*as_kind(CO2[:160], kind))
    before, after = (steps.transform(as_kind(y[160:], kind)[0]) for y in (CO2, changed))
    assert_array_equal(before[: row + 1], after[: row + 1])


@pytest.mark.parametrize("kind", ["frame", "array"])
@pytest.mark.parametrize("letters", ["L", "DAL", "LD"])
def test_an_unknown_future_is_refused(letters, kind):
    X, y = as_kind(CO2, kind)
    model = pipeline(letters, Ridge()).fit(X[:160], y[:160])
    with pytest.raises(ValueError, match=r"PipelineForecaster\(pipe\)"):
        model.predict(X[160:] * np.nan)
    assert_allclose(model.predict(X[160:161] * np.nan), model.predict(X[160:161]))


def test_distant_lags_reach_further():
    model = make_pipeline(LagFeaturizer([12]), Ridge()).fit(CO2[:160].to_frame(), CO2[:160])
    future = CO2[160:172].to_frame()
    assert_allclose(model.predict(future * np.nan), model.predict(future))


@pytest.mark.parametrize("kind", ["frame", "unnamed", "array", "frame, and y as an array"])
@pytest.mark.parametrize("letters", ["D", "A", "Y", "M", "DA", "AD", "DAM"])
def test_a_forecaster_after_series_steps_predicts_as_when_wrapped(letters, kind):
    X, y = (CO2.to_frame(), CO2.to_numpy()) if "y as" in kind else as_kind(CO2, kind)
    model = pipeline(letters, ARIMARegressor((1, 1, 0))).fit(X[:160], y[:160])
    wrapped = PipelineForecaster(model).fit(None, y[:160])
    assert_allclose(model.predict(X[160:]), wrapped.forecast(40))


@pytest.mark.parametrize("letters", ["", "D", "A", "DA", "AD"])
@pytest.mark.parametrize(
    "last", [ARIMARegressor((2, 1, 0)), PyramidalExtrapolator(), Ridge()], ids=repr
)
def test_the_same_pipeline_runs_bare_and_wrapped(letters, last):
    pipe = pipeline(letters + "L" * isinstance(last, Ridge), clone(last))
    train, test = CO2[:160], CO2[160:162]
    bare = clone(pipe).fit(train.to_frame(), train).predict(test.to_frame())
    wrapped = PipelineForecaster(pipe).fit(train.to_frame(), train).predict(test.to_frame())
    assert_allclose([bare, wrapped], [test, test], atol=5)


def test_lags_serve_a_forecaster_as_covariates():
    model = pipeline("DL", ARIMARegressor((0, 0, 0))).set_params(lagfeaturizer__lags=[1, 12])
    predicted = model.fit(CO2[:160].to_frame(), CO2[:160]).predict(CO2[160:].to_frame())
    assert (predicted - CO2[160:]).abs().mean() < 0.6 * CO2.diff()[160:].abs().mean()


@pytest.mark.parametrize(
    ("source", "most"),
    [(load_co2, 0.5), (load_sunspots, 1.02), ("airline-passengers.csv", 0.5), ("UNRATE.csv", 1.02)],
)
def test_real_series_against_the_last_value(source, most, shared_data):
    if callable(source):
        y = source()
    else:
        y = pd.read_csv(shared_data(source), index_col=0, parse_dates=True).iloc[:, 0]
    cut, grid = 4 * len(y) // 5, {"ridge__alpha": [0.1, 1]}
    search = GridSearchCV(pipeline("DAL", Ridge()), grid, cv=TimeSeriesSplit(3))
    predicted = search.fit(y[:cut].to_frame(), y[:cut]).predict(y[cut:].to_frame())
    assert (predicted - y[cut:]).abs().mean() < most * y.diff()[cut:].abs().mean()


@pytest.mark.parametrize(
    "column",
    [
        CO2.round(),
        CO2.mask(np.arange(200) % 70 == 50).ffill(),
        CO2.shift(1, fill_value=CO2.iloc[0] - 1),
    ],
    ids=["rounded", "filled", "a step earlier"],
)
def test_a_column_that_is_nearly_y_keeps_the_level(column):
    X = column.to_frame()
    predicted = pipeline("DAL", Ridge()).fit(X[:160], CO2[:160]).predict(X[160:])
    assert (predicted - CO2[160:]).abs().mean() < CO2.diff()[160:].abs().mean()


@pytest.mark.parametrize("as_arrays", [False, True])
def test_each_of_several_targets_keeps_its_level(as_arrays):
    Y = CO2.to_frame().assign(other=50 + np.random.default_rng(0).normal(size=200).cumsum())
    naive, Y = Y.diff()[160:].abs().mean(), Y.to_numpy() if as_arrays else Y
    model = pipeline("DAL", Ridge()).fit(Y[:160], Y[:160])
    assert model[-1].n_features_in_ == 48
    assert (np.abs(model.predict(Y[160:]) - Y[160:]).mean(axis=0) < [0.6, 1.5] * naive).all()


@pytest.mark.parametrize("wrap", [False, True])
def test_the_unfolded_arcsin_can_be_tuned(wrap):
    noise = np.random.default_rng(0).normal(0, 2, 100)
    y = pd.Series(100 * np.sin(np.linspace(0.1, 2.4, 100)) + noise, name="n")
    pipe, name = make_pipeline(ArcsinScaler(unfold=True), LagFeaturizer(3), Ridge()), "ridge__alpha"
    model, name = (PipelineForecaster(pipe), f"estimator__{name}") if wrap else (pipe, name)
    search = GridSearchCV(model, {name: [1e-3, 1e3]}, cv=TimeSeriesSplit(5)).fit(y.to_frame(), y)
    assert np.ptp(search.cv_results_["mean_test_score"]) > 0
