"""Fit a forecaster, or a search over one, to the data before a cutoff."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from skts.base import BaseForecaster

_TOO_SHORT = re.compile(r"at least (\d+) (?:\w+ )?observations")


def forecaster_of(estimator: Any) -> BaseForecaster:
    """The estimator itself, or the forecaster that it searches over."""
    is_search = hasattr(estimator, "refit") and hasattr(estimator, "estimator")
    model = estimator.estimator if is_search else estimator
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


def least_length(error: ValueError) -> int:
    """The observations that a model's error says it needs, or 0 if the error is another."""
    stated = _TOO_SHORT.search(str(error))
    return int(stated[1]) if stated else 0


def fit_long_enough(fit: Callable[[np.ndarray], Any], counts: np.ndarray) -> tuple[Any, np.ndarray]:
    """Call ``fit(mask of series)``, leaving out the series that the model finds too short.

    At an early cutoff some series have only just begun. How many values a model needs shows
    only when it is fitted, in an error that states the least length.
    """
    kept = counts > 0
    while True:
        try:
            return fit(kept), kept
        except ValueError as error:
            if not (least := least_length(error)):
                raise
            kept = counts >= max(least, counts[kept].min() + 1)
            if not kept.any():
                raise
