"""One forecaster for each series of a panel, fitted in parallel batches."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from joblib import effective_n_jobs
from sklearn.utils.parallel import Parallel, delayed

from skts.evaluation.fitting import fit_member, for_member
from skts.history import Panel, Segment
from skts.validation import MAX_HORIZON, TooShortError, check_int, warn

_BATCHES_PER_JOB = 4
_LARGEST_BATCH = 500


class _Fit(NamedTuple):
    model: Any
    error: str
    least: int
    """The observations that the model needs, if that was the error."""


class Members:
    """The state is an object array of the members' own states."""

    def fit(
        self, estimator: Any, data: Panel, freq: Any, fallback: Any = None, n_jobs: Any = None
    ) -> Any:
        """Fit a clone of ``estimator`` to each series, or of ``fallback`` where that fails."""
        size, candidates = len(data.series), [estimator] + [fallback] * (fallback is not None)
        if n_jobs is not None:
            check_int("n_jobs", n_jobs, -MAX_HORIZON)
        n_batches = max(_BATCHES_PER_JOB * effective_n_jobs(n_jobs), size // _LARGEST_BATCH)
        batches = Parallel(n_jobs)(
            delayed(_fit_batch)(candidates, [data.segment(number) for number in batch], freq)
            for batch in np.array_split(np.arange(size), min(n_batches, size))
        )
        for message, kind in dict.fromkeys(each for _, raised in batches for each in raised):
            warnings.warn(message, kind, stacklevel=2)
        results = [result for batch, _ in batches for result in batch]
        self._report(dict(zip(data.ids[data.series].tolist(), results)))
        self.models = {number: fit.model for number, fit in zip(data.series.tolist(), results)}
        self.n_warmup = np.ones(len(data.ids), np.intp)
        self.n_warmup[data.series] = [model._n_warmup for model in self.models.values()]
        return _boxed([model._record.state for model in self.models.values()])

    def _report(self, results: dict[Any, _Fit]) -> None:
        self.failures = {name: fit.error for name, fit in results.items() if fit.error}
        if lost := [name for name, fit in results.items() if fit.model is None]:
            message = (
                f"{self._describe(lost)} Drop them, or give PerSeriesForecaster a fallback that "
                "suits them, such as NaiveForecaster()."
            )
            least = results[lost[0]].least
            raise TooShortError(message, least) if least else ValueError(message)
        if self.failures:
            warn(f"{self._describe(list(self.failures))} The fallback answers for them.")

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
            model = self.models[data.series[number]]
            segment = for_member(model, data.segment(number))
            own = origins[edges[number] : edges[number + 1]] - data.bounds[number]
            try:
                results.append(call(model, state and state[0][number], segment, own))
            except ValueError as error:
                name = data.ids.tolist()[data.series[number]]
                raise ValueError(f"Series {name!r}: {error}") from error
        return results


def _fit_batch(candidates: list[Any], segments: list[Segment], freq: Any) -> tuple[list, list]:
    """The fit of each series, and the warnings, which a worker would hide."""
    with warnings.catch_warnings(record=True, action="default") as raised:
        results = [_fit_one(candidates, segment, freq) for segment in segments]
    return results, [(str(warning.message), warning.category) for warning in raised]


def _fit_one(candidates: list[Any], segment: Segment, freq: Any) -> _Fit:
    model, errors, least = None, [], 0
    for candidate in candidates:
        try:
            model = fit_member(candidate, segment, freq)
            break
        except Exception as error:
            errors.append(f"{type(error).__name__}: {error}")
            least = getattr(error, "least", 0)
    return _Fit(model, " Then the fallback: ".join(errors), least)


def _boxed(states: list[Any]) -> tuple[np.ndarray]:
    return (np.fromiter(states, object, len(states)),)
