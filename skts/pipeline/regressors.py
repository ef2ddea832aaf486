"""What differs between the libraries of regressors: early stopping, quantiles and column names."""

import re
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.utils.validation import has_fit_parameter

from skts.hints import TableLike

BOOSTERS = ("lightgbm", "xgboost", "catboost")
_PATIENCE = (
    "early_stopping_rounds", "early_stopping_round", "early_stopping", "n_iter_no_change",
    "od_wait", "od_pval",
)  # fmt: skip


def library(estimator: BaseEstimator) -> str:
    """The package that an estimator's class comes from."""
    return type(estimator).__module__.partition(".")[0]


def booster(regressor: BaseEstimator) -> str | None:
    """Which of ``BOOSTERS`` a regressor, or a class that it extends, comes from."""
    kind: type = type(regressor)
    return _booster_of(kind)


@lru_cache
def _booster_of(kind: type) -> str | None:
    libraries = (base.__module__.partition(".")[0] for base in kind.__mro__)
    return next((name for name in libraries if name in BOOSTERS), None)


def held_out_share(regressor: BaseEstimator, params: dict[str, Any], default: float) -> float:
    """The share, or number, of rows on which a regressor wants to stop early; 0 if it does not."""
    if "eval_set" in params or "X_val" in params or "eval_X" in params:
        return 0
    if isinstance(regressor, HistGradientBoostingRegressor):
        stops = regressor.early_stopping is True and has_fit_parameter(regressor, "X_val")
        return (regressor.validation_fraction or 0) if stops else 0
    if not booster(regressor):
        return 0
    settings = regressor.get_params() | params
    callbacks = [type(callback).__name__ for callback in settings.get("callbacks") or ()]
    stops = any(map(settings.get, _PATIENCE)) or any("EarlyStopping" in name for name in callbacks)
    return default if stops else 0


def validation_params(
    regressor: BaseEstimator, X: TableLike, y: np.ndarray, weight: np.ndarray | None
) -> dict[str, Any]:
    """The fit parameters that make a regressor stop early on these rows."""
    weights = None if weight is None else [weight]
    match booster(regressor):
        case "xgboost":
            return {"eval_set": [(X, y)], "sample_weight_eval_set": weights, "verbose": False}
        case "lightgbm" if has_fit_parameter(regressor, "eval_X"):
            return {"eval_X": (X,), "eval_y": (y,), "eval_sample_weight": weights}
        case "lightgbm":
            return {"eval_set": [(X, y)], "eval_sample_weight": weights}
        case "catboost":
            return {"eval_set": [(X, y)]}
    return {"X_val": X, "y_val": y, "sample_weight_val": weight}


def quantile_levels(regressor: BaseEstimator) -> np.ndarray | None:
    """The levels of a regressor that is set to predict several quantiles, in rising order."""
    levels: Any = None
    match booster(regressor):
        case "xgboost" if regressor.objective == "reg:quantileerror":
            levels = regressor.get_params().get("quantile_alpha")
        case "catboost":
            if found := re.match(r"MultiQuantile:.*alpha=([^;]+)", _loss(regressor)):
                levels = found[1].split(",")
        case None if library(regressor) == "skts":
            levels = getattr(regressor, "quantiles", None)
    return np.sort(np.array(levels, float)) if np.size(levels) > 1 else None


def predicts_variance(regressor: BaseEstimator) -> bool:
    """Whether each prediction is followed by its variance."""
    return booster(regressor) == "catboost" and "RMSEWithUncertainty" in _loss(regressor)


def _loss(catboost: BaseEstimator) -> str:
    settings = catboost.get_params()
    return str(settings.get("objective") or settings.get("loss_function"))


def predict_array(regressor: BaseEstimator, table: np.ndarray) -> np.ndarray:
    """LightGBM's or XGBoost's ``predict``, without the check of names that costs most of it."""
    if booster(regressor) == "xgboost":
        return regressor.predict(table, validate_features=False)
    return regressor.booster_.predict(table, num_threads=max(regressor.n_jobs or 0, 0))


def with_valid_categories(regressor: BaseEstimator, frame: pd.DataFrame) -> pd.DataFrame:
    """The frame, with a category for missing values if the regressor's library refuses them."""
    kind = booster(regressor)
    if kind == "catboost":
        for name in frame.select_dtypes("category"):
            if frame[name].hasnans:  # A level that fit never saw.
                column = frame[name].cat.add_categories("<unseen>").fillna("<unseen>")
                frame = frame.assign(**{name: column})
    return frame


def valid_names(regressor: BaseEstimator, names: list[str]) -> list[str]:
    """The names, without the characters that this regressor's library refuses."""
    refused = {"lightgbm": r'[][{}":,\s]', "xgboost": "[][<]"}.get(booster(regressor) or "")
    if refused is None:
        return names
    plain = [re.sub(refused, "_", name) for name in names]
    if len(set(plain)) < len(plain):
        plain = [
            new if new == old else f"{new}_{at}" for at, (new, old) in enumerate(zip(plain, names))
        ]
    return plain
