"""The forecaster of a hierarchy."""

from collections.abc import Callable, Iterator
from copy import copy
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, clone

from skts.adjust.bounds import Bounds, bounded_parts, stated_bounds
from skts.arrays import chunks, groups
from skts.base import Runner
from skts.base.adjustment import Parts, total
from skts.base.explaining import Split, Splitter
from skts.base.results import Levels as QuantileLevels
from skts.base.results import width_of
from skts.base.wrapper import Wrapper, fit_member, forecaster_of
from skts.clock import key_names
from skts.compose.hierarchy.covariance import ErrorSummary
from skts.compose.hierarchy.level_models import LevelModel, one_step_errors, warmups
from skts.compose.hierarchy.reconciliation import METHODS, Reconciler
from skts.compose.hierarchy.sampling import JointPaths
from skts.compose.hierarchy.structure import KeysOfLevels, Structure, read_levels
from skts.compose.hierarchy.totals import HierarchyTotals, SummedHistory
from skts.compose.per_series import PerSeriesForecaster
from skts.distributions import Distribution
from skts.forecasters.naive import NaiveForecaster
from skts.hints import Freq, SeriesId
from skts.history import Needs, Panel, Record
from skts.history.record import Request
from skts.validation import check_cells, check_choice, quietly


class _BaseForecasts(NamedTuple):
    """The base forecasts of all the series from one origin."""

    mean: np.ndarray
    floor: np.ndarray
    """The least value of each series: its lower bound, or 0 if it has never been negative."""
    reconcile: Reconciler
    parts: list[tuple[np.ndarray, Distribution, np.ndarray]]
    """For each level, if more is wanted: its series, a distribution, and their rows in that."""


class HierarchicalForecaster(Wrapper):
    """Forecast many series and their totals, so that the forecasts add up.

    The data holds the bottom series only. Results hold the totals too, and there a key that is
    summed over reads ``"all"``. No forecast is negative unless its series has been. Samples add up
    as the forecasts do, and quantiles are those of the samples. The estimator's ``bounds`` hold for
    the bottom series.

    Parameters
    ----------
    estimator : forecaster, or a search over one
        Gives the base forecasts. With the same ``series_id``, one copy is fitted to each level.
        With none, one is fitted to each series, and a series where that fails is forecast by its
        mean.
    levels : list of list of str
        The key columns of each level of totals, such as ``[[], ["state"], ["purpose"]]``, where
        ``[]`` is the grand total. They may nest or cross.
    series_id : str or list of str
        The columns or index levels that name each row's series.
    method : {"mint", "wls", "ols", "top_down", "bottom_up"}, default="mint"
        The first three move all the base forecasts by least squares: weighted by the shrunk
        covariance of their one-step errors, by their mean squares, or equally. ``"top_down"``
        splits the top by the proportions of the forecasts below it. ``"bottom_up"`` only adds.
    missing_rows : {"unknown", "zero"}, default="unknown"
        What a step with no row means. ``"zero"`` suits a table of sales.
    freq : str or offset, optional
        The frequency that all the series share, if it is not the commonest step.

    Attributes
    ----------
    estimators_ : dict
        The model of each level, by names such as ``"total"`` and ``"state/purpose"``.
    shrinkage_ : float
        How far the weights shrink the errors' correlations towards 0: 1 but for ``"mint"``.

    Examples
    --------
    >>> import pandas as pd
    >>> from skts import HierarchicalForecaster, NaiveForecaster
    >>> days = pd.date_range("2024-01-01", periods=2)
    >>> X = pd.DataFrame({"shop": ["north", "north", "south", "south"], "day": [*days, *days]})
    >>> model = HierarchicalForecaster(NaiveForecaster("drift"), [[]], series_id="shop")
    >>> model.fit(X, [1, 2, 10, 20]).forecast(1)
    shop   day
    all    2024-01-03    33.0
    north  2024-01-03     3.0
    south  2024-01-03    30.0
    dtype: float64
    """

    _bounds = Bounds()
    """Those of the bottom series."""

    def __init__(
        self,
        estimator: BaseEstimator,
        levels: KeysOfLevels,
        *,
        series_id: SeriesId,
        method: str = "mint",
        missing_rows: str = "unknown",
        freq: Freq = None,
    ) -> None:
        self.estimator = estimator
        self.levels = levels
        self.series_id = series_id
        self.method = method
        self.missing_rows = missing_rows
        self.freq = freq

    @property
    def _needs(self) -> Needs:
        return super()._needs._replace(totals=HierarchyTotals(self.levels, self.series_id))

    def _fit(self, data: Panel) -> tuple:
        check_choice("method", self.method, METHODS)
        kept = read_levels(self.levels, self.series_id)
        structure = Structure.of(kept, data.ids)
        if len(structure.ids) > len(data.ids):
            raise ValueError(
                "HierarchicalForecaster cannot be inside another forecaster, whose results would "
                "not add up. Make that forecaster its estimator instead."
            )
        self._bounds = next(iter(stated_bounds(self.estimator)), Bounds())
        self._bounds.fit(data.only(structure.is_bottom[data.series]))  # Refuses a value outside.
        bottom = self._for_panels(data)
        # The bottom level comes first, so that an error names one of the user's own series.
        numbers = [len(kept), *range(0 if self.method == "bottom_up" else len(kept))]
        fits = {
            at: LevelModel.fit(
                _for_totals(bottom) if at < len(kept) else bottom, structure.level == at, data
            )
            for at in numbers
        }
        self._set_levels({at: level for at, (level, _) in fits.items()}, structure)
        self._method = self.method
        # Even "bottom_up" needs the errors, to make its sampled paths move together.
        errors = one_step_errors(list(self._levels.values()), data)
        self._errors = ErrorSummary.of(errors, self.method)
        self.shrinkage_ = self._errors.shrinkage
        return tuple(state for _, state in fits.values())

    def _for_panels(self, data: Panel) -> BaseEstimator:
        """The estimator, as a model of many series."""
        needs = Runner(forecaster_of(self.estimator)).needs
        if needs.series_id is None:
            # Fit the longest series with no fallback, so that an invalid setting raises an error.
            with quietly():
                fit_member(_for_totals(self.estimator), data.segment(int(data.lengths.argmax())))
            fallback = NaiveForecaster("mean")
            return PerSeriesForecaster(self.estimator, self.series_id, fallback=fallback)
        if set(key_names(needs.series_id)) != set(key_names(self.series_id)):
            raise ValueError(
                f"The estimator has series_id={needs.series_id!r}. Give it {self.series_id!r} for "
                "one model of each level, or None for one of each series."
            )
        return self.estimator

    def _set_levels(self, levels: dict[int, LevelModel], structure: Structure) -> None:
        self._levels, self._kept = levels, structure.kept
        self._n_warmup = warmups(list(levels.values()))
        self.estimators_ = {structure.level_names[at]: levels[at].model for at in sorted(levels)}

    def _with_series(self, data: Panel) -> Self:
        model, structure = copy(self), Structure.of(self._kept, data.ids)
        levels = {at: x.with_series(structure.level == at, data) for at, x in self._levels.items()}
        model._set_levels(levels, structure)
        return model

    def _advance(self, state: tuple | None, data: Panel) -> tuple:
        states = state or [None] * len(self._levels)
        return tuple(level.advance(own, data) for level, own in zip(self._levels.values(), states))

    # Reconciling one series needs the forecasts of all the others. So this class overrides _run,
    # _draw and _explain, which see a whole request, and has no _forecast.

    def _run(self, record: Record, request: Request, levels: QuantileLevels) -> np.ndarray:
        check_cells("The forecasts", len(request.series) * request.horizon * width_of(levels))
        result = np.empty((len(request.series), request.horizon, width_of(levels)))
        how = None if levels is None else Runner.distribution_across_holes
        with np.errstate(all="ignore"):
            for pairs, base in self._base_forecasts(record, request, how):
                series = request.series[pairs]
                result[pairs, :, 0] = base.reconcile(base.mean, base.floor, self._bounds.high)[
                    series
                ]
                if levels is not None:
                    for _, distribution, _ in base.parts:
                        distribution.check(np.sort(levels))
                    paths = self._paths(base, series, None, np.random.default_rng(0))
                    for some in chunks(len(paths), paths[0].size):
                        values = np.quantile(paths[some], levels, axis=2, method="hazen")
                        result[pairs[some], :, 1:] = values.transpose(1, 2, 0)
        return result

    def _draw(
        self, record: Record, request: Request, n_samples: int, rng: np.random.Generator
    ) -> np.ndarray:
        ((_, base),) = self._base_forecasts(record, request, Runner.distribution_across_holes)
        return self._paths(base, request.series, n_samples, rng)

    def _explain(self, record: Record, request: Request) -> Parts:
        """Each part is reconciled as a forecast is, and the level takes what that leaves."""
        splitter, found = Splitter(record, np.arange(len(record.first))), Parts()
        shape = len(request.series), request.horizon
        for pairs, base in self._base_forecasts(record, request, splitter.split):
            series, parts = request.series[pairs], Parts()
            for members, split, rows in base.parts:
                assert isinstance(split, Split)
                for name, part in split.parts.items():
                    parts.setdefault(name, np.zeros(base.mean.shape))[members] = part[rows]
            parts = {name: base.reconcile(x, base.floor - np.inf) for name, x in parts.items()}
            parts["level"] = 0 * base.mean
            parts["level"] = base.reconcile(base.mean, base.floor, self._bounds.high) - total(parts)
            for name, part in parts.items():
                found.setdefault(name, np.zeros(shape))[pairs] = part[series]
        return found

    def _paths(
        self,
        base: _BaseForecasts,
        series: np.ndarray,
        n_paths: int | None,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Reconciled paths of these series; by default, enough for quantiles."""
        size, horizon = base.mean.shape
        joint = JointPaths(base.mean, self._errors.take(np.arange(size)).scores)
        for part in base.parts:
            joint.set_distribution(*part)
        paths = np.empty((len(series), horizon, n_paths or joint.n_paths))
        for some in chunks(paths.shape[2], base.mean.size):
            drawn = joint.draw(paths[..., some].shape[2], rng)
            coherent = base.reconcile(drawn.reshape(size, -1), base.floor, self._bounds.high)
            paths[..., some] = coherent.reshape(drawn.shape)[series]
        return paths

    def _base_forecasts(
        self, record: Record, request: Request, how: Callable[..., Distribution] | None
    ) -> Iterator[tuple[np.ndarray, _BaseForecasts]]:
        """For each origin, the request's pairs that have it, and the base forecasts.

        ``how`` runs a level's model, if more than its point forecasts are wanted.
        """
        history, size = record.history, len(record.first)
        assert isinstance(history, SummedHistory)
        origins, pairs = np.unique(request.origins), groups(request.origins)
        reconciler = partial(Reconciler, self._method, history.structure, self._errors)
        earliest, last_used = record.first + Runner(self).warmups(np.arange(size)), None
        for some in chunks(len(origins), size * request.horizon):
            active, latest, floor = history.status_at(origins[some])
            floor = np.maximum(floor, self._bounds.low)
            # A bottom series that no model can forecast yet stays at its latest value.
            means = np.repeat(latest[..., None], request.horizon, axis=2)
            used, parts = active & history.structure.is_bottom[:, None], []
            for at, level in enumerate(self._levels.values()):
                ready = active & level.members[:, None] & (origins[some] >= earliest[:, None])
                if ready.any():
                    series, which = ready.nonzero()
                    state, data, rows = record.window(
                        _request_for(request, series, origins[some][which])
                    )
                    own = state and state[at], data, rows, request.horizon
                    if how:
                        parts.append((series, which, how(Runner(level.model), *own)))
                    means[ready] = parts[-1][2].mean if how else Runner(level.model).forecast(*own)
                    used |= ready
            for at, asked in enumerate(pairs[some]):
                # A reconciler is costly to make, so it is reused while the same series are used.
                if last_used is None or (used[:, at] != last_used).any():
                    last_used, reconcile = used[:, at], reconciler(used[:, at])
                here = [(s[which == at], d, np.flatnonzero(which == at)) for s, which, d in parts]
                yield asked, _BaseForecasts(means[:, at], floor[:, at, None], reconcile, here)


def _for_totals(estimator: BaseEstimator) -> BaseEstimator:
    """A copy without its ``bounds``, which a sum of bounded series may well pass."""
    for part in bounded_parts(estimator := clone(estimator)):
        part.set_params(bounds=(None, None))
    return estimator


def _request_for(request: Request, series: np.ndarray, origins: np.ndarray) -> Request:
    """``request`` with other series and origins. The same steps are wanted of their forecasts."""
    request = request._replace(series=series, origins=origins)
    if request.wanted is None:
        return request
    steps = origins[:, None] + np.arange(request.horizon)
    pair, step = np.isin(steps, request.wanted[1]).nonzero()
    return request._replace(wanted=(series[pair], steps[pair, step]))
