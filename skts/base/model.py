"""The arithmetic that a forecaster supplies, on arrays."""

from typing import Any, Self

import numpy as np

from skts.arrays import after_observed
from skts.distributions import Distribution, Gathered, Paths
from skts.estimator import Estimator
from skts.history import Needs, Panel, owners


class Model(Estimator):
    """What a subclass of ``BaseForecaster`` fills in.

    ``data`` is a Segment or, if the model has a ``series_id``, a Panel. The *state* is whatever
    the model needs to know about the steps before ``data``, and is never changed in place. A state
    of None is the initial state: ``data`` then begins at each series' first value, which is
    observed.
    """

    freq: Any

    _n_warmup: Any = 1
    """The steps of history that a forecast needs: a number, or an array by series' number."""
    _uses_covariates = False
    _fits_panels = False
    """Whether a Panel may stand for a Segment, and each series then gets what it would alone."""

    @property
    def _needs(self) -> Needs:
        """How to read the data. It follows from the parameters, which may still be invalid."""
        own = vars(self)
        series_id, missing_rows = own.get("series_id"), own.get("missing_rows", "unknown")
        return Needs(self.freq, series_id, missing_rows, self._uses_covariates)

    @property
    def _has_intervals(self) -> bool:
        own = type(self)
        return own._simulate is not Model._simulate or own._distribution is not Model._distribution

    def _fit(self, data: Any) -> Any:
        """Estimate the parameters, and return the state after ``data``, whose ends are observed."""
        raise NotImplementedError

    def _advance(self, state: Any, data: Any) -> Any:
        """The state after ``data``."""
        raise NotImplementedError

    def _forecast(self, state: Any, data: Any, origins: np.ndarray, horizon: int) -> np.ndarray:
        """Forecast ``horizon`` rows from each origin, reading ``data.y`` only before it.

        ``origins`` are increasing rows of ``data``, which reaches to the last row forecast.
        The result has shape (n_origins, horizon).
        """
        raise NotImplementedError

    def _distribution(
        self, state: Any, data: Any, origins: np.ndarray, horizon: int
    ) -> Distribution:
        """What may follow each origin; its ``mean`` is the result of ``_forecast``.

        The step before each origin is observed: ``_distribution_across_holes`` sees to that.
        """
        return Paths(
            self._forecast(state, data, origins, horizon),
            lambda rows, shocks: self._simulate(state, data, origins[rows], shocks),
        )

    def _simulate(
        self, state: Any, data: Any, origins: np.ndarray, shocks: np.ndarray
    ) -> np.ndarray:
        """The simplest way to a distribution: paths (origin, path, step) from normal shocks."""
        raise NotImplementedError

    def _with_series(self, data: Panel) -> Self:
        """A copy that also serves these whole series, which ``fit`` never saw.

        A series may be passed again when it has grown, and is then fitted anew.
        """
        raise ValueError(
            f"The series {data.ids[data.series][:5].tolist()} are unknown: fit never saw these "
            f"ids, and {type(self).__name__} cannot add them. Leave them out, or fit again."
        )

    # Built on the methods above. A subclass need not override these.

    def _warmups(self, series: np.ndarray) -> np.ndarray:
        """The warm-up of each of these series. The last entry serves any with a higher number."""
        return np.take(self._n_warmup, series, mode="clip")

    def _distribution_across_holes(
        self, state: Any, data: Any, origins: np.ndarray, horizon: int
    ) -> Distribution:
        """``_distribution``, also for origins in a hole.

        Such an origin is moved back to just after the last observed value, its horizon is made
        longer by as much, and those extra steps are dropped from the result.
        """
        own = owners(data, origins)
        warmup = self._warmups(data.series[own]) if state is None else 0
        earliest = np.minimum(data.bounds[own] + warmup, origins)
        moved = np.maximum(after_observed(data.y, origins), earliest)
        if not (skipped := origins - moved).any():
            return self._distribution(state, data, origins, horizon)
        starts, start = np.unique(moved, return_inverse=True)
        reach = np.zeros(len(starts), np.intp)
        np.maximum.at(reach, start, skipped + horizon)
        lengths, part = np.unique(reach, return_inverse=True)
        parts, row = [], np.empty(len(starts), np.intp)
        for length in lengths:
            chosen = reach == length
            row[chosen] = np.arange(chosen.sum())
            parts.append(self._distribution(state, data, starts[chosen], int(length)))
        result = Gathered(parts, Gathered.Source(part[start], row[start], skipped), horizon)
        result.mean = self._forecast(state, data, origins, horizon)
        return result

    def _results(
        self, state: Any, data: Any, origins: np.ndarray, horizon: int, levels: np.ndarray | None
    ) -> np.ndarray:
        """Shape (origin, step, 1 + level): the forecast, then any quantiles."""
        if levels is None:
            return self._forecast(state, data, origins, horizon)[..., None]
        if not self._has_intervals:
            raise ValueError(
                f"This {type(self).__name__} has no intervals or quantiles. Wrap it in "
                "ConformalForecaster."
            )
        distribution = self._distribution_across_holes(state, data, origins, horizon)
        increasing, position = np.unique(levels, return_inverse=True)
        # Rounding must not make quantiles cross.
        values = np.maximum.accumulate(distribution.quantiles(increasing), axis=1)
        stacked = np.concatenate([distribution.mean[:, None], values[:, position]], axis=1)
        return stacked.swapaxes(1, 2)
