"""A bare pipeline never hands its regressor a row's own target."""

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.compose import make_column_transformer as by_column
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from skts import (
    ArcsinScaler,
    ARIMARegressor,
    CalendarFeaturizer,
    Differencer,
    MovingAverageDetrender,
    NaiveForecaster,
)
from skts import LagFeaturizer as Lags

NOISE = pd.DataFrame(
    np.random.default_rng(0).normal(100, 5, (150, 2)),
    pd.date_range("2024", periods=150),
    ["y", "x"],
)
KINDS = {
    "frame": lambda d: (d, d["y"]),
    "reversed": lambda d: (d[::-1], d["y"][::-1]),
    "whole numbers": lambda d: (d.astype(int), d["y"].astype(int)),
    "array": lambda d: (d.to_numpy(), d["y"].to_numpy()),
    "polars": lambda d: (pl.DataFrame({c: d[c].to_numpy() for c in d}), pl.Series(d["y"].values)),
}
LEAKY = [
    [make_union(Lags(3), Differencer()), SimpleImputer(), Ridge()],
    [make_union(Lags(3), "passthrough"), Ridge()],
    [make_union(StandardScaler(), make_pipeline(Differencer(), Lags(3))), Ridge()],
    [make_union(Lags(3), MovingAverageDetrender()), make_pipeline(StandardScaler(), Ridge())],
    [by_column((Lags(3), [0]), (StandardScaler(), [0, 1])), Ridge()],
    [by_column((Lags(3), [1]), remainder="passthrough"), Ridge()],
    [ArcsinScaler(), by_column((Lags(3), [0]), remainder="passthrough"), Ridge()],
    [Differencer(), "passthrough", Ridge()],
]
SAFE = [
    [make_union(Lags(3), make_pipeline(Differencer(), Lags(2))), Ridge()],
    [make_union(Differencer(), "passthrough"), Lags(3), Ridge()],
    [by_column((Lags(3), [0]), remainder="passthrough"), Ridge()],
    [by_column((Lags(3), [0]), (Differencer(), [1])), Ridge()],
    [
        make_union("passthrough", Lags(1)),
        by_column(("drop", [0]), remainder="passthrough"),
        Ridge(),
    ],
    [Differencer(), TransformedTargetRegressor(make_pipeline(Lags(3), Ridge()))],
]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("steps", LEAKY)
def test_a_leak_is_refused(steps, kind):
    with pytest.raises(ValueError, match="own value.*LagFeaturizer"):
        clone(make_pipeline(*steps)).fit(*KINDS[kind](NOISE))


@pytest.mark.parametrize("kind", ["frame", "array", "polars"])
@pytest.mark.parametrize("steps", SAFE)
def test_white_noise_stays_unpredictable(steps, kind):
    X, y = KINDS[kind](NOISE[100:])
    predicted = clone(make_pipeline(*steps)).fit(*KINDS[kind](NOISE[:100])).predict(X)
    assert np.abs(predicted - np.asarray(y)).mean() > 3


def test_a_leak_is_found_inside_other_estimators():
    pipe = make_pipeline(make_union(Lags(3), CalendarFeaturizer(["weekday"])), Ridge())
    logged = TransformedTargetRegressor(pipe, func=np.log, inverse_func=np.exp)
    for model in logged, GridSearchCV(pipe, {"ridge__alpha": [1]}, cv=TimeSeriesSplit(2)):
        with pytest.raises(ValueError, match="own value"):
            model.fit(NOISE, NOISE["y"])
    with pytest.raises(ValueError, match="own value"):
        make_pipeline(CalendarFeaturizer(["weekday"]), Ridge()).fit(NOISE, NOISE["y"])


@pytest.mark.parametrize(
    "union",
    [
        make_union(Lags(3), "passthrough"),
        make_union(make_pipeline(Lags(3), StandardScaler()), Differencer()),
        by_column((Lags(3), [0]), (StandardScaler(), [0, 1])),
    ],
)
def test_parallel_branches_cannot_hide_a_leak(union):
    pipe = make_pipeline(clone(union).set_params(n_jobs=2), Ridge())
    with joblib.parallel_config("threading"):
        with pytest.raises(ValueError, match="own value. Remove its n_jobs"):
            pipe.fit(NOISE, NOISE["y"])
        covariates = NOISE[["x"]].assign(z=NOISE["x"] ** 2)
        assert pipe.fit(covariates, NOISE["y"]).score(covariates, NOISE["y"]) < 0.3


def test_a_parallel_search_may_hold_a_union():
    pipe = make_pipeline(make_union(Lags(3), Lags([7])), Ridge())
    search = GridSearchCV(pipe, {"ridge__alpha": [1]}, cv=TimeSeriesSplit(2), n_jobs=2)
    with joblib.parallel_config("threading"):
        assert search.fit(NOISE, NOISE["y"]).best_score_ < 0.3


def test_a_leak_beside_text_and_keys():
    X = pd.concat([NOISE.assign(store="a"), 2 * NOISE[:90].copy()]).fillna("b")
    X = X.rename_axis("day").reset_index()
    columns = by_column(
        (Lags(2, series_id="store"), ["day", "store", "y"]),
        (OneHotEncoder(), ["store"]),
        (StandardScaler(), ["y"]),
    )
    with pytest.raises(ValueError, match="own value"):
        make_pipeline(columns, Ridge()).fit(X, X["y"])


def test_lags_that_a_forecaster_cannot_read_are_refused():
    with pytest.raises(ValueError, match="ignores lags"):
        make_pipeline(Lags(), NaiveForecaster()).fit(NOISE, NOISE["y"])
    X = NOISE.assign(day=NOISE.index[:75].repeat(2), store=[0, 1] * 75).reset_index(drop=True)
    with pytest.raises(ValueError, match="many series as one"):
        make_pipeline(Lags(series_id="store"), ARIMARegressor()).fit(X, X["y"])


def test_the_next_value_may_be_predicted_from_this_one():
    X, y = NOISE[:-1], NOISE["y"].shift(-1)[:-1]
    assert make_pipeline(make_union(Lags(3), "passthrough"), Ridge()).fit(X, y).score(X, y) < 0.3
