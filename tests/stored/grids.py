"""Models on every kind of grid, and the other objects that users pickle.

A case that a release has stored must stay as it is.
"""

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import skts
from skts.evaluation import PanelTimeSeriesSplit, forecast_scorer, rolling_scorer

N, SEEN = 90, 80
T = np.arange(N)
PRICE = np.cos(T**2.0)
VALUES = 50 + T / 3 + 5 * np.sin(T * np.pi / 6) + np.sin(T**2.0)
HOLES = [0, 20, 21, 55, SEEN - 1]
GRIDS = {
    "zoned hours": pd.date_range("2021-03-26", periods=N, freq="h", tz="Europe/Paris"),
    "days": pd.date_range("2020-01-01", periods=N),
    "zoned days": pd.date_range("2020-02-01", periods=N, tz="America/New_York"),
    "business days": pd.bdate_range("2020-01-01", periods=N),
    "working week": pd.bdate_range("2020-01-05", periods=N, freq="C", weekmask="1111001"),
    "business hours": pd.date_range("2020-01-06 09:00", periods=N, freq="bh"),
    "weeks": pd.date_range("2020-01-01", periods=N, freq="W-WED"),
    "quarter ends": pd.date_range("2000-01-01", periods=N, freq="QE"),
    "mid-month": pd.date_range("2000-01-15", periods=N, freq=pd.DateOffset(months=1)),
    "periods": pd.period_range("2000-01", periods=N, freq="M"),
    "labels": pd.Index(1900 + 5 * T),
    "rows": pd.DatetimeIndex(pd.Timestamp("2020-01-01") + pd.to_timedelta(T**2, "h")),
}


def lags(**options):
    pipe = make_pipeline(skts.Differencer(), skts.LagFeaturizer(3), Ridge())
    return skts.PipelineForecaster(pipe, **options)


def long_frame():
    one = pd.DataFrame({"day": GRIDS["days"], "price": PRICE, "y": VALUES + 3 * PRICE})
    other = one[10:].drop(index=30).assign(y=lambda frame: 2 * frame.y)
    return pd.concat([one.assign(id="a"), other.assign(id="b")], ignore_index=True)


def cases():
    """By name: an unfitted model, its X and y, and which rows it is fitted to."""
    found = {}
    for name, index in GRIDS.items():
        y, freq = pd.Series(VALUES, index, name="y"), "rows" if name == "rows" else None
        found[f"naive on {name}"] = skts.NaiveForecaster("drift", freq=freq), index, y, T < SEEN
        found[f"lags on {name}"] = lags(freq=freq), y.to_frame(), y, T < SEEN
        found[f"auto on {name}"] = skts.AutoForecaster(freq=freq), index, y, T < SEEN
        found[f"mstl on {name}"] = skts.MSTLForecaster(freq=freq), index, y, T < SEEN
    days = pd.Series(VALUES, GRIDS["days"], name="y")
    holed, X = days.mask(np.isin(T, HOLES)), pd.DataFrame({"price": PRICE}, days.index)
    for model in skts.AutoForecaster(), skts.ARIMARegressor(), skts.ETSForecaster():
        found[f"{model} with holes"] = model, days.index, holed, (T < SEEN) & (T != 40)
    for model in skts.AutoForecaster(), skts.ARIMARegressor(), lags():
        found[f"{type(model).__name__} with a covariate"] = model, X, days + 3 * PRICE, T < SEEN
    kinds = pd.DataFrame({"kind": np.where(PRICE > 0, "up", "down")}, days.index)
    found["text"] = lags(covariates=OneHotEncoder(sparse_output=False)), kinds, days, T < SEEN
    found["boosted"] = skts.BoostedForecaster(), X.join(kinds), days + 3 * PRICE, T < SEEN
    found["arrays"] = skts.ARIMARegressor(), PRICE[:, None], VALUES, T < SEEN
    frame = long_frame()
    panel = frame, frame.y, (frame.day < GRIDS["days"][SEEN]).to_numpy()
    found["conformal panel"] = skts.ConformalForecaster(lags(series_id="id"), pooled=True), *panel
    found["auto panel"] = skts.PerSeriesForecaster(skts.AutoForecaster(), "id"), *panel
    found["search"] = (
        GridSearchCV(
            lags(series_id="id"),
            {"estimator__ridge__alpha": [1, 10]},
            cv=PanelTimeSeriesSplit(2, series_id="id", test_size=5),
            scoring={"one": forecast_scorer("mase"), "many": rolling_scorer(horizon=2)},
            refit="many",
        ),
        *panel,
    )
    return found


def fitted():
    """The models, by name."""
    return {name: m.fit(X[seen], y[seen]) for name, (m, X, y, seen) in cases().items()}


def behaviour(name, model):
    """Its fitted values, and its forecasts before and after an update."""
    _, X, y, seen = cases()[name]
    times = X.day if "day" in getattr(X, "columns", ()) else T
    later = np.asarray(times >= np.unique(times)[SEEN])
    last = np.asarray(times >= np.unique(times)[SEEN + 5])
    scores = []
    if isinstance(model, GridSearchCV):
        scores = [score(model, X[later], y[later]) for score in model.scoring.values()]
        scores += [len(test) for _, test in model.cv.split(X)]
        model = model.best_estimator_
    before = model.predict(X[seen])[-20:], model.predict(X[later])
    model.update(X[later & ~last], y[later & ~last])
    return np.concatenate([scores, *before, model.predict(X[last])])
