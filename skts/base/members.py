"""One forecaster for each series of a panel, fitted in parallel batches."""

from collections.abc import Callable
from copy import copy
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from skts.base.adjustment import Parts
from skts.base.forecaster import BaseForecaster
from skts.base.parts import in_turn
from skts.base.runner import Runner
from skts.base.wrapper import fit_member
from skts.clock.keys import TARGET, name_of
from skts.distributions import Distribution, Gathered, Normal, floored
from skts.history import Panel, Segment
from skts.history.states import boxed, each_series
from skts.parallel import map_in_batches
from skts.validation import ParameterError, TooShortError, warn

Result = TypeVar("Result")


class _Fit(NamedTuple):
    model: BaseForecaster | None
    state: Any
    error: str
    least: int
    """The observations that the model needs, if that was the error."""


class Members:
    """The loop that lets a model of one series serve a panel. The state boxes the members' own."""

    def __init__(self) -> None:
        self.models: dict[int, BaseForecaster] = {}
        self.failures: dict[Any, str] = {}
        self.n_warmup = np.ones(0, np.intp)

    def fit(self, candidates: list[Any], data: Panel, n_jobs: int | None = None) -> np.ndarray:
        """Fit the first candidate that suits each of these series, and keep any other series."""
        segments = [data.segment(number) for number in range(len(data.series))]
        fits = map_in_batches(partial(_fit_first, candidates), segments, n_jobs, "series")
        self._admit(data)
        self._report(dict(zip(data.ids[data.series].tolist(), fits)), data.ids)
        models = {number: fit.model for number, fit in zip(data.series.tolist(), fits) if fit.model}
        self.models |= models
        self.n_warmup[data.series] = [_longest(Runner(model).n_warmup) for model in models.values()]
        return boxed([fit.state for fit in fits])

    def _admit(self, data: Panel) -> None:
        """Clear a place for each series of ``data``; share nothing that changes with a copy."""
        added = np.ones(len(data.ids) - len(self.n_warmup), np.intp)
        self.n_warmup, numbers = np.append(self.n_warmup, added), set(data.series.tolist())
        self.models = {number: own for number, own in self.models.items() if number not in numbers}
        if self.failures:
            names = set(data.ids[data.series].tolist())
            self.failures = {name: why for name, why in self.failures.items() if name not in names}

    def numbers(self) -> list[int]:
        """The series that are served."""
        return list(self.models)

    def model(self, number: int) -> BaseForecaster:
        """The model of a series."""
        return self.models[number]

    def with_series(
        self, candidates: list[Any], data: Panel, n_jobs: int | None = None
    ) -> "Members":
        """A copy that has models of these series too."""
        members = copy(self)
        members.fit(candidates, data, n_jobs)
        return members

    def _report(self, fits: dict[Any, _Fit], ids: pd.Index) -> None:
        failed = {name: fit.error for name, fit in fits.items() if fit.error}
        if lost := [name for name, fit in fits.items() if fit.model is None]:
            message = (
                f"{_describe(lost, failed, ids)} Drop them, or give PerSeriesForecaster a "
                "fallback that suits them, such as NaiveForecaster()."
            )
            least = fits[lost[0]].least
            raise TooShortError(message, least) if least else ValueError(message)
        if failed:
            warn(f"{_describe(list(failed), failed, ids)} The fallback answers for them.")
        self.failures = self.failures | failed

    def advance(self, state: np.ndarray | None, data: Panel) -> np.ndarray:
        """The state after ``data``."""
        return boxed(
            self._each(state, data, data.bounds[:-1], lambda m, s, d, _: Runner(m).advance(s, d))
        )

    def forecast(
        self, state: np.ndarray | None, data: Panel, origins: np.ndarray, horizon: int
    ) -> np.ndarray:
        """Forecasts from rows of ``data``."""
        return np.concatenate(
            self._each(
                state, data, origins, lambda m, s, d, at: Runner(m).forecast(s, d, at, horizon)
            )
        )

    def parts(
        self, state: np.ndarray | None, data: Panel, origins: np.ndarray, horizon: int
    ) -> Parts:
        """The parts of the forecasts from rows of ``data``."""
        return in_turn(
            self._each(state, data, origins, lambda m, s, d, at: Runner(m).parts(s, d, at, horizon))
        )

    def distribution(
        self, state: np.ndarray | None, data: Panel, origins: np.ndarray, horizon: int
    ) -> Distribution:
        """The distribution from rows of ``data``."""

        def distribution(
            model: BaseForecaster, own: Any, part: Any, some: np.ndarray
        ) -> Distribution:
            try:
                return Runner(model).distribution(own, part, some, horizon)
            except TooShortError:
                if len(data.ids) == 1:
                    raise
                return _vague(Runner(model).forecast(own, part, some, horizon))

        return Gathered.in_turn(self._each(state, data, origins, distribution))

    def _each(
        self,
        state: np.ndarray | None,
        data: Panel,
        origins: np.ndarray,
        call: Callable[..., Result],
    ) -> list[Result]:
        results = []
        for number, own, segment, some in each_series(state, data, origins):
            model = self.model(number)
            try:
                results.append(call(model, own, segment, some))
            except ValueError as error:
                raise ValueError(f"{name_of(data.ids, number)}: {error}") from error
        return results


def _vague(mean: np.ndarray) -> Distribution:
    """For a series that is too short to show any noise, so that it does not stop the others."""
    std = np.where(mean, np.abs(mean), 1.0)
    normal = Normal(mean, std, lambda rows, shocks: mean[rows, None] + std[rows, None] * shocks)
    return floored(normal, np.where(mean.min(axis=1) >= 0, 0.0, -np.inf))


def _longest(warmup: Any) -> int:
    return warmup.max() if isinstance(warmup, np.ndarray) else warmup


def _describe(names: list[Any], errors: dict[Any, str], ids: pd.Index) -> str:
    kind = "target(s)" if TARGET in ids.names else "series"
    return (
        f"{len(names)} {kind} could not be fitted, such as {names[:5]}. "
        f"{name_of(ids, ids.tolist().index(names[0]))}: {errors[names[0]]}"
    )


def _fit_first(candidates: list[Any], segment: Segment) -> _Fit:
    model, state, errors, least = None, None, [], 0
    for candidate in candidates:
        try:
            model, state = fit_member(candidate, segment)
            break
        except ParameterError:
            raise
        except Exception as error:
            errors.append(f"{type(error).__name__}: {error}")
            least = getattr(error, "least", 0)
    return _Fit(model, state, " Then the fallback: ".join(errors), least)
