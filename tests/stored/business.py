"""Models of the size and kind that run in production.

A case that a release has stored must stay as it is.
"""

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import skts

N_AHEAD = 14


def noise(n, seed):
    return np.random.RandomState(seed).normal(size=n)  # This generator never changes.


def shop(n=830, seed=0):
    """Days that end over Christmas, on which it is closed; with offers and a temperature."""
    days, t = pd.date_range(end="2023-12-31", periods=n, name="day"), np.arange(n)
    frame = pd.DataFrame({"offer": noise(n, seed) > 1, "warmth": 8 * np.sin(t / 58)}, days)
    frame["warmth"] += noise(n, seed + 1)
    y = 200 + 30 * (days.day_of_week > 4) + 60 * frame.offer + frame.warmth**2 / 2
    return frame.assign(y=(y + 5 * noise(n, seed + 2)) * ~((days.month == 12) & (days.day == 25)))


def shops(n_series, n):
    frames = {(i % 2, i): shop(n, 3 * i) for i in range(n_series)}
    return pd.concat(frames, names=["region", "id"]).reset_index()


def slow_items():
    frame = shops(24, 120)[["id", "day", "y"]]
    return frame.assign(y=np.random.RandomState(0).poisson(frame.y / 400))


def hours():
    index, t = pd.date_range("2023-03-01", periods=1200, freq="h", tz="CET"), np.arange(1200)
    y = 50 + 20 * np.sin(index.hour * np.pi / 12) + 9 * (index.day_of_week < 5) + noise(len(t), 1)
    return pd.DataFrame({"y": np.where(t == 700, 400, y)}, index)


def months(change):
    t = np.arange(72 + N_AHEAD)
    y = (100 + t + 10 * np.sin(t * np.pi / 6) + 2 * noise(len(t), 2)) * change(t)
    return pd.DataFrame({"y": y}, pd.date_range("2015", periods=len(t), freq="MS"))


def cases():
    """By name: an unfitted model, and a frame whose last ``N_AHEAD`` steps it has not seen."""
    auto, keys = skts.AutoForecaster, ["region", "id"]
    lags = make_pipeline(skts.Differencer(7), skts.LagFeaturizer(7), Ridge())
    calendar = skts.CalendarFeaturizer(holidays="DE")
    shifted = months(lambda t: 1 + 2 * (t > 73) + 9 * (t == 30))
    return {
        "long days": (auto(), shop()[["y"]]),
        "long hours": (auto(), hours()),
        "undated": (auto(), hours().reset_index(drop=True)),
        "holidays": (auto(holidays="DE"), shop()[["y"]]),
        "covariates": (auto(), shop(200)),
        "holidays and covariates": (auto(holidays="US"), shop()),
        "categories": (auto(), shop(200).astype({"offer": str})),
        "break": (auto(horizon=6), months(lambda t: np.where(t < 66, 1, 0.02))),
        "shift in an update": (auto(), shifted),
        "ETS, shift": (skts.ETSForecaster(), shifted),
        "ARIMA, shift": (skts.AutoARIMARegressor(), shifted),
        "ARIMA, logarithm": (skts.AutoARIMARegressor(), months(lambda t: np.exp(t / 30))),
        "ARIMA, covariates": (skts.AutoARIMARegressor(), shop(200)),
        "MSTL": (skts.MSTLForecaster(), hours()),
        "MSTL, covariates": (skts.MSTLForecaster(), shop(200)),
        "learned": (skts.BoostedForecaster(), shop()[["y"]]),
        "trees": (skts.BoostedForecaster(series_id="id"), shops(12, 300).drop(columns="region")),
        "own regressor": (skts.BoostedForecaster(Ridge()), shop(300)),
        "panel": (auto(series_id=keys), shops(4, 200)),
        "sparse panel": (auto(series_id="id"), slow_items()),
        "lags, holidays": (skts.PipelineForecaster(lags, covariates=calendar), shop()[["y"]]),
        "hierarchy": (
            skts.HierarchicalForecaster(skts.ETSForecaster(), [[], ["region"]], series_id=keys),
            shops(4, 100)[[*keys, "day", "y"]],
        ),
        "hierarchy of the default": (
            skts.HierarchicalForecaster(auto(series_id=keys), [[], ["region"]], series_id=keys),
            shops(4, 100)[[*keys, "day", "y"]],
        ),
    }


def steps_left(frame):
    """For each row, how many steps follow it."""
    times = frame.get("day", frame.index)
    return pd.Series(times).rank(method="dense", ascending=False).to_numpy() - 1


def split(rows):
    return rows.drop(columns="y"), rows["y"]


def fitted():
    """The models, by name."""
    return {
        name: model.fit(*split(frame[steps_left(frame) >= N_AHEAD]))
        for name, (model, frame) in cases().items()
    }


def behaviour(name, model):
    """Its forecasts, and after an update its forecasts and quantiles."""
    frame = cases()[name][1]
    left = steps_left(frame)
    before = model.predict(split(frame[left < N_AHEAD])[0])
    model.update(*split(frame[(left < N_AHEAD) & (left >= 8)]))
    X = split(frame[left < 8])[0]
    quantiles = model.predict_quantiles(X).ravel() if hasattr(model, "predict_quantiles") else []
    return np.concatenate([before, model.predict(X), quantiles])
