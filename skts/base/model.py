"""The arithmetic that a forecaster supplies, on arrays."""

from typing import Any, Generic, Self, TypeVar

import numpy as np

from skts.base.adjustment import Adjustment, Parts
from skts.distributions import Distribution, Paths
from skts.estimator import Estimator
from skts.hints import Freq
from skts.history import Needs, Panel

State = TypeVar("State")


class ForecastModel(Estimator, Generic[State]):
    """What a subclass of ``BaseForecaster`` fills in. Others call it through a ``Runner``.

    ``data`` is a Segment or, if the model has a ``series_id``, a Panel. The *state* is whatever
    the model needs to know about the steps before ``data``, and is never changed in place. A state
    of None is the initial state: ``data`` then begins at each series' first value, which is
    observed.
    """

    freq: Freq

    _n_warmup: Any = 1
    """The steps of history that a forecast needs: a number, or an array by series' number."""
    _uses_covariates = False
    _splits_covariates = False
    """Whether ``_parts`` names each covariate's part. Otherwise it is measured from outside."""
    _fits_panels = False
    """Whether a Panel may stand for a Segment, and each series then gets what it would alone."""
    _reads_targets = False
    """Whether it takes several targets as one Panel. Otherwise it is fitted to each alone."""
    _is_joint = False
    """Whether it reads across the series: also in a hole of one, and for joint paths."""
    _adjustments: tuple[Adjustment, ...] = ()
    """Those of ``_choose_adjustments``, fitted."""

    @property
    def _needs(self) -> Needs:
        """How to read the data. It follows from the parameters, which may still be invalid."""
        own = vars(self)
        series_id, missing_rows = own.get("series_id"), own.get("missing_rows", "unknown")
        return Needs(self.freq, series_id, missing_rows, self._uses_covariates)

    @property
    def _has_intervals(self) -> bool:
        return self._overrides("_simulate") or self._overrides("_distribution")

    def _overrides(self, method: str) -> bool:
        return getattr(type(self), method) is not getattr(ForecastModel, method)

    def _fit(self, data: Any) -> State:
        """Estimate the parameters, and return the state after ``data``, whose ends are observed."""
        raise NotImplementedError

    def _advance(self, state: State | None, data: Any) -> State:
        """The state after ``data``."""
        raise NotImplementedError

    def _forecast(
        self, state: State | None, data: Any, origins: np.ndarray, horizon: int
    ) -> np.ndarray:
        """Forecast ``horizon`` rows from each origin, reading ``data.y`` only before it.

        ``origins`` are increasing rows of ``data``, which reaches to the last row forecast.
        The result has shape (n_origins, horizon).
        """
        raise NotImplementedError

    def _distribution(
        self, state: State | None, data: Any, origins: np.ndarray, horizon: int
    ) -> Distribution:
        """What may follow each origin; its ``mean`` is the result of ``_forecast``.

        The step before each origin is observed: the ``Runner`` sees to that.
        """
        return Paths(
            self._forecast(state, data, origins, horizon),
            lambda rows, shocks: self._simulate(state, data, origins[rows], shocks),
        )

    def _simulate(
        self, state: State | None, data: Any, origins: np.ndarray, shocks: np.ndarray
    ) -> np.ndarray:
        """The simplest way to a distribution: paths (origin, path, step) from normal shocks."""
        raise NotImplementedError

    def _parts(self, state: State | None, data: Any, origins: np.ndarray, horizon: int) -> Parts:
        """The result of ``_forecast``, split into named parts."""
        return {"level": self._forecast(state, data, origins, horizon)}

    def _with_series(self, data: Panel) -> Self:
        """The model that also serves these whole series, which ``fit`` never saw.

        ``self`` is already a shallow copy, so set its attributes, but change no array in place.
        A series may be passed again when it has grown, and is then fitted anew.
        """
        raise ValueError(
            f"The series {data.ids[data.series][:5].tolist()} are unknown: fit never saw these "
            f"ids, and {type(self).__name__} cannot add them. Leave them out, or fit again."
        )

    def _for_scenario(self) -> Self:
        """A copy that takes any values of ``data.y`` from the origin on as given."""
        raise ValueError(
            "This model cannot tell one target from the future of another. For a scenario, use "
            "VARRegressor, or a recursive PipelineForecaster with a LagFeaturizer."
        )

    def _choose_adjustments(self, data: Any) -> list[Adjustment]:
        """What to take out of this training data first. The other methods then never see it."""
        return []

    def _fits_together(self, data: Panel) -> np.ndarray:
        """For a model that ``_fits_panels``: which of these series may be in one Panel."""
        return data.lengths > 1
