"""Forecasters that hold other forecasters, their *members*, and how those are fitted."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.utils import Tags, get_tags

from skts.base.forecaster import BaseForecaster
from skts.base.model import State
from skts.base.runner import Runner
from skts.clock.keys import TARGET, key_columns, key_names
from skts.estimator import quick_clone, unwrap_search
from skts.history import Data, Needs, Panel, steps_of
from skts.parallel import Result
from skts.validation import TooShortError


class Wrapper(BaseForecaster[State]):
    """Its own ``freq``, ``series_id`` and ``missing_rows`` come before those of ``_models``."""

    estimator: Any

    @property
    def _models(self) -> list[Any]:
        """The unfitted forecasters or searches inside, the main one first."""
        return [self.estimator]

    @property
    def _forecasters(self) -> list[BaseForecaster]:
        # Parameters are unchecked until fit, and scikit-learn reads the tags before that.
        return [
            model for model in map(unwrap_search, self._models) if isinstance(model, BaseForecaster)
        ]

    @property
    def _needs(self) -> Needs:
        return Needs.of_all([super()._needs, *(Runner(model).needs for model in self._forecasters)])

    @property
    def _has_intervals(self) -> bool:
        return all(Runner(model).has_intervals for model in self._forecasters)

    @property
    def _splits_covariates(self) -> bool:  # type: ignore[override]
        return all(Runner(model).splits_covariates for model in self._forecasters)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        poor = (get_tags(model).regressor_tags.poor_score for model in self._forecasters)
        tags.regressor_tags.poor_score = any(poor)
        return tags


def forecaster_of(estimator: BaseEstimator) -> BaseForecaster:
    """The estimator itself, or the forecaster that it searches over."""
    model = unwrap_search(estimator)
    if not isinstance(model, BaseForecaster):
        raise ValueError(
            f"The estimator must be a forecaster, or a search over one; got {model!r}. Put a "
            "Pipeline or a plain regressor in PipelineForecaster. Score a classifier with "
            "cross_val_score(pipe, X, labels, cv=TimeSeriesSplit())."
        )
    return model


def frame_of(data: Data, keyed: bool) -> pd.DataFrame:
    """The ``X`` that these arrays would come from; if ``keyed``, with the series' keys."""
    X = data.layout.frame(data.X, steps_of(data), data.layout.time_name is not None)
    if keyed and isinstance(data, Panel):
        for name, column in key_columns(data.ids, data.series.repeat(data.lengths)).items():
            X[name] = column
    return X


def _by_time(X: pd.DataFrame, y: pd.Series, keys: list) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows of several targets as the user gave them, so that a splitter keeps them together."""
    X = X.set_index(keys, append=True)
    y = y.set_axis(X.index).unstack(TARGET).dropna()
    X = X.droplevel(TARGET)
    X = X[~X.index.duplicated()].loc[y.index].reset_index(keys[:-1])
    return X, y.set_axis(X.index)


def clone_best(estimator: BaseEstimator, data: Data) -> BaseForecaster:
    """An unfitted clone of a forecaster, or of the winner of a search on ``data``."""
    if isinstance(estimator, BaseForecaster):
        return quick_clone(estimator)
    search, layout, observed = clone(estimator), data.layout, ~np.isnan(data.y)
    needs = Runner(search.estimator).needs
    X = frame_of(data, keyed=needs.series_id is not None)
    if isinstance(data, Panel) and needs.totals is not None:
        # Leave out a hierarchy's totals, since each fit of the search adds them itself.
        observed &= ~needs.totals.among(data.ids)[data.series].repeat(data.lengths)
    if needs.freq is None:  # A short fold might not show the frequency.
        search.estimator.set_params(freq=layout.freq)
    if search.refit is True:
        search.set_params(refit=False)
    # Stock scorers refuse missing values.
    X, y = X[observed], pd.Series(data.y, X.index, name=layout.target)[observed]
    search.fit(*_by_time(X, y, key_names(needs.series_id)) if TARGET in X else (X, y))
    if not hasattr(search, "best_params_"):
        raise ValueError("A search with several metrics needs refit= to name the one that decides.")
    if np.isnan(getattr(search, "best_score_", 0)):
        raise ValueError(
            "No candidate of the search has a score on every fold. To see why, give the search "
            "error_score='raise'."
        )
    return clone(search.estimator).set_params(**search.best_params_)


def fit_member(estimator: BaseEstimator, data: Data) -> tuple[BaseForecaster, Any]:
    """Fit a *member*, a forecaster inside another one, to that one's arrays.

    Returns a fitted copy of ``estimator``, or of a search's best model, and its state after
    ``data``.
    """
    member = clone_best(estimator, data)
    return member, Runner(member).fit_member(data)


def fit_long_enough(fit: Callable[[Panel], Result], data: Panel) -> Result:
    """Call ``fit``, leaving out the series that the model finds too short.

    At an early cutoff some series have only just begun. How many values a model needs shows
    only when it is fitted, in an error that states the least length.
    """
    kept = data if data.ends_are_observed else _with_values(data, 1) or data
    while True:
        try:
            return fit(kept)
        except TooShortError as error:
            if not (kept := _with_values(kept, max(error.least, count_observed(kept).min() + 1))):
                raise


def _with_values(data: Panel, least: int) -> Panel:
    return data.only(count_observed(data) >= least)


def count_observed(data: Data) -> np.ndarray:
    """How many values each series has."""
    return np.add.reduceat(~np.isnan(data.y), data.bounds[:-1], dtype=np.intp)
