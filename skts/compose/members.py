"""One forecaster for each series of a panel, fitted in parallel batches."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from sklearn.base import clone
from sklearn.utils.parallel import Parallel, delayed

from skts.base import BaseForecaster
from skts.history import Panel, Segment
from skts.history.segment import steps_of
from skts.validation import MAX_HORIZON, check_int, warn

_BATCHES_PER_JOB = 4
_LARGEST_BATCH = 500


class Members:
    """The state is an object array of the members' own states."""

    def fit(self, estimator: Any, data: Panel, fallback: Any = None, n_jobs: Any = None) -> Any:
        """Fit a clone of ``estimator`` to each series, or of ``fallback`` where that fails."""
        size = len(data.series)
        if n_jobs is not None:
            check_int("n_jobs", n_jobs, -MAX_HORIZON)
        n_batches = max(_BATCHES_PER_JOB * effective_n_jobs(n_jobs), size // _LARGEST_BATCH)
        batches = Parallel(n_jobs)(
            delayed(_fit_batch)(estimator, fallback, [data.segment(number) for number in batch])
            for batch in np.array_split(np.arange(size), min(n_batches, size))
        )
        for message, kind in dict.fromkeys(each for _, raised in batches for each in raised):
            warnings.warn(message, kind, stacklevel=2)
        results = [result for batch, _ in batches for result in batch]
        ids = data.ids[data.series].tolist()
        self.failures = {name: error for name, (_, error) in zip(ids, results) if error}
        if lost := [name for name, (model, _) in zip(ids, results) if model is None]:
            raise ValueError(
                f"{self._describe(lost)} Drop them, or give PerSeriesForecaster a fallback that "
                "suits them, such as NaiveForecaster()."
            )
        if self.failures:
            warn(f"{self._describe(list(self.failures))} The fallback answers for them.")
        self.models = {number: model for number, (model, _) in zip(data.series.tolist(), results)}
        self.n_warmup = np.ones(len(data.ids), np.intp)
        self.n_warmup[data.series] = [model._n_warmup for model in self.models.values()]
        return _boxed([model._record.state for model in self.models.values()])

    def _describe(self, names: list[Any]) -> str:
        return (
            f"{len(names)} series could not be fitted, such as {names[:5]}. "
            f"Series {names[0]!r}: {self.failures[names[0]]}"
        )

    def advance(self, state: Any, data: Panel) -> Any:
        """The state after ``data``."""
        return _boxed(
            self._each(state, data, data.bounds[:-1], lambda m, s, d, _: m._advance(s, d))
        )

    def forecast(self, state: Any, data: Panel, origins: np.ndarray, horizon: int) -> np.ndarray:
        """Forecasts from rows of ``data``."""
        return self.results(state, data, origins, horizon, None)[..., 0]

    def bounds(self, state: Any, data: Panel, origins: np.ndarray, *request: Any) -> np.ndarray:
        """Interval ends from rows of ``data``."""
        return self.results(state, data, origins, *request)[..., 1:]

    def results(self, state: Any, data: Panel, origins: np.ndarray, *request: Any) -> np.ndarray:
        """What each member's ``_results`` gives for its own origins."""
        return np.concatenate(
            self._each(state, data, origins, lambda model, *own: model._results(*own, *request))
        )

    def _each(self, state: Any, data: Panel, origins: np.ndarray, call: Callable[..., Any]) -> list:
        edges, results = origins.searchsorted(data.bounds), []
        for number in np.flatnonzero(np.diff(edges)).tolist():
            model, segment = self.models[data.series[number]], data.segment(number)
            if not model._uses_covariates:
                segment.X = segment.X[:, :0]
            own = origins[edges[number] : edges[number + 1]] - data.bounds[number]
            try:
                results.append(call(model, state and state[0][number], segment, own))
            except ValueError as error:
                name = data.ids.tolist()[data.series[number]]
                raise ValueError(f"Series {name!r}: {error}") from error
        return results


def fit_member(estimator: Any, data: Any) -> BaseForecaster:
    """A clone of a forecaster, or the best one that a search finds, fitted to ``data``."""
    if not isinstance(estimator, BaseForecaster):
        search = clone(estimator).set_params(refit=False)
        observed = ~np.isnan(data.y)
        frame = data.layout.frame(data.X, steps_of(data))[observed]
        search.fit(frame, data.y[observed])
        estimator = clone(search.estimator).set_params(**search.best_params_)
    member = clone(estimator)
    member._fit_segment(data)
    return member


def _fit_batch(estimator: Any, fallback: Any, segments: list[Segment]) -> tuple[list, list]:
    """For each series its model and its error, if any; and the warnings, which a worker hides."""
    results = []
    with warnings.catch_warnings(record=True) as raised:
        warnings.simplefilter("default")
        for segment in segments:
            model, errors = None, []
            for candidate in [estimator] if fallback is None else [estimator, fallback]:
                try:
                    model = fit_member(candidate, segment)
                    break
                except Exception as error:
                    errors.append(f"{type(error).__name__}: {error}")
            results.append((model, " Then the fallback: ".join(errors)))
    return results, [(str(warning.message), warning.category) for warning in raised]


def _boxed(states: list[Any]) -> tuple[np.ndarray]:
    return (np.fromiter(states, object, len(states)),)
