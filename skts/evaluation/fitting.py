"""Fit a forecaster, or a search over one, to the data before a cutoff."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from skts.base import BaseForecaster
from skts.history import Panel
from skts.history.segment import steps_of
from skts.validation import TooShortError


def searched(estimator: Any) -> Any:
    """The estimator that a search such as ``GridSearchCV`` tunes, or else ``estimator`` itself."""
    is_search = hasattr(estimator, "refit") and hasattr(estimator, "estimator")
    return estimator.estimator if is_search else estimator


def forecaster_of(estimator: Any) -> BaseForecaster:
    """The estimator itself, or the forecaster that it searches over."""
    model = searched(estimator)
    if not isinstance(model, BaseForecaster):
        raise ValueError(
            f"The estimator must be a forecaster, or a search over one; got {model!r}. Put a "
            "Pipeline in PipelineForecaster, with a LagFeaturizer before a plain regressor."
        )
    return model


def best_candidate(search: Any, X: pd.DataFrame | None, y: pd.Series, freq: Any) -> BaseForecaster:
    """The unfitted winner of a search on the observed rows; stock scorers refuse the others."""
    search, observed = clone(search), y.notna().to_numpy()
    if search.estimator._freq is None:
        search.estimator.set_params(freq=freq)
    if search.refit is True:
        search.set_params(refit=False)
    search.fit((y.index if X is None else X)[observed], y[observed])
    if not hasattr(search, "best_params_"):
        raise ValueError("A search with several metrics needs refit= to name the one that decides.")
    if np.isnan(getattr(search, "best_score_", 0)):
        raise ValueError(
            "No candidate of the search has a score on every fold. To see why, give the search "
            "error_score='raise'."
        )
    return clone(search.estimator).set_params(**search.best_params_)


def for_member(model: BaseForecaster, data: Any) -> Any:
    """A Segment or Panel without its covariates, if the model takes none."""
    return data if model._uses_covariates or not data.X.shape[1] else replace(data, X=data.X[:, :0])


def fit_member(estimator: Any, data: Any, freq: Any = None) -> BaseForecaster:
    """A clone of a forecaster, or the best one that a search finds, fitted to prepared arrays."""
    if not isinstance(estimator, BaseForecaster):
        X = data.layout.frame(data.X, steps_of(data), data.layout.time_name is not None)
        if isinstance(data, Panel):
            X[estimator.estimator._series_id] = data.ids[data.series].repeat(np.diff(data.bounds))
        y = pd.Series(data.y, X.index, name=data.layout.target)
        estimator = best_candidate(estimator, X, y, freq)
    member = clone(estimator)
    member._fit_segment(for_member(member, data))
    return member


def fit_long_enough(fit: Callable[[np.ndarray], Any], counts: np.ndarray) -> tuple[Any, np.ndarray]:
    """Call ``fit(mask of series)``, leaving out the series that the model finds too short.

    At an early cutoff some series have only just begun. How many values a model needs shows
    only when it is fitted, in an error that states the least length.
    """
    kept = counts > 0
    while True:
        try:
            return fit(kept), kept
        except TooShortError as error:
            kept = counts >= max(error.least, counts[kept].min() + 1)
            if not kept.any():
                raise
