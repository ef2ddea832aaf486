"""A weighted combination of forecasters that the user lists."""

from collections.abc import Sequence
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from skts.adjust.bounds import Floor, stated_bounds
from skts.base import Adjustment, Runner
from skts.base.wrapper import Wrapper, fit_member, forecaster_of
from skts.clock import key_names
from skts.compose.combination import Combination
from skts.compose.per_series import PerSeriesForecaster
from skts.compose.weighing import weigh
from skts.evaluation.calibration import Calibration
from skts.evaluation.scales import mase_scales
from skts.hints import Freq, SeriesId
from skts.history import Data
from skts.validation import check_jobs

_N_FITS = 2
_MAX_ORIGINS = 200
_WANTED_HORIZONS = 8
"""The backtest for the weights covers this many horizons, or the last third if that is less."""


class EnsembleForecaster(Wrapper, Combination):
    """A weighted average of forecasters, which is itself a full forecaster.

    It has quantiles if all its members do. Their disagreement widens them. No result leaves a
    member's ``bounds``, or is negative unless its series has been.

    Parameters
    ----------
    estimators : list of (str, forecaster)
        The members, or searches over one. ``set_params`` reaches them by name, as in
        ``VotingRegressor``, and ``"drop"`` leaves one out.
    weights : sequence of float or "backtest", optional
        One for each member; None gives equal weights. ``"backtest"`` finds those with the least
        absolute error ``horizon`` steps ahead, on the end of the training data.
    horizon : int, optional
        For ``"backtest"``, how far ahead to judge. None takes it from the frequency.
    series_id : str or list of str, optional
        The key columns of a long frame, if no member has them. A member that has none is fitted to
        each series, and all series share the weights.
    n_jobs : int, optional
        The joblib workers that fit such a member.
    missing_rows : {"unknown", "zero"}, default="unknown"
        What a step with no row means.
    freq : str or offset, optional
        The frequency, if it is not a member's or the commonest step.

    Attributes
    ----------
    members_ : dict
        The members that have any weight, as ``fit`` left them.
    weights_ : Series
        Their weights, which sum to 1.

    Examples
    --------
    >>> from skts import EnsembleForecaster, NaiveForecaster
    >>> members = [("last", NaiveForecaster()), ("drift", NaiveForecaster("drift"))]
    >>> EnsembleForecaster(members).fit(None, [0, 2, 4]).forecast(2).tolist()
    [5.0, 6.0]
    """

    def __init__(
        self,
        estimators: Sequence[tuple[str, Any]],
        weights: Sequence[float] | str | None = None,
        *,
        horizon: int | None = None,
        series_id: SeriesId = None,
        n_jobs: int | None = None,
        missing_rows: str = "unknown",
        freq: Freq = None,
    ) -> None:
        self.estimators = estimators
        self.weights = weights
        self.horizon = horizon
        self.series_id = series_id
        self.n_jobs = n_jobs
        self.missing_rows = missing_rows
        self.freq = freq

    @property
    def _named(self) -> dict[str, Any]:
        listed = self.estimators if isinstance(self.estimators, list | tuple) else ()
        pairs = [pair for pair in listed if isinstance(pair, list | tuple) and len(pair) == 2]
        return {name: model for name, model in pairs if isinstance(name, str)}

    @property
    def _models(self) -> list[Any]:
        return list(self._named.values())

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Give the parameters and, if ``deep``, each member and its parameters by its name."""
        params = super().get_params(deep=False)
        for name, model in self._named.items() if deep else ():
            inner = model.get_params() if hasattr(model, "get_params") else {}
            params |= {name: model} | {f"{name}__{key}": value for key, value in inner.items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters, members by their names, or their parameters as ``name__parameter``."""
        self.estimators = params.pop("estimators", self.estimators)
        if params.keys() & self._named.keys():
            self.estimators = [(name, params.pop(name, model)) for name, model in self.estimators]
        return super().set_params(**params)

    def _choose_adjustments(self, data: Data) -> list[Adjustment]:
        """The members' disagreement widens the quantiles, which must stay possible values."""
        members = self._checked_members().values()
        return [*(bounds for member in members for bounds in stated_bounds(member)), Floor()]

    def _fit(self, data: Data) -> tuple:
        members, horizon = self._checked_members(), data.layout.horizon(self.horizon)
        if isinstance(self.weights, str) and self.weights == "backtest":
            weights = dict(zip(members, _backtest_weights(list(members.values()), data, horizon)))
        else:
            weights = self._given_weights(members)
        fits = {name: fit_member(members[name], data) for name, x in weights.items() if x > 0}
        return self._keep(fits, weights)

    def _checked_members(self) -> dict[str, BaseEstimator]:
        named, series_id = self._named, self._needs.series_id
        taken = [name for name in named if "__" in name or name in self.get_params(deep=False)]
        members = {n: m for n, m in named.items() if not (isinstance(m, str) and m == "drop")}
        if not members or len(named) != len(self.estimators) or taken:
            raise ValueError(
                "estimators must be a list of (name, forecaster), with different names that hold "
                f"no '__' and are not parameters of the ensemble; got {self.estimators!r}."
            )
        check_jobs(self.n_jobs)
        for name, model in members.items():
            keys = key_names(Runner(forecaster_of(model)).needs.series_id)
            if keys and keys != key_names(series_id):
                raise ValueError(
                    f"The member {name!r} has series_id={keys}, but others have {series_id!r}."
                )
            if not keys and series_id is not None:
                members[name] = PerSeriesForecaster(model, series_id, self.n_jobs)
        return members

    def _given_weights(self, members: dict[str, BaseEstimator]) -> dict[str, float]:
        given: Any = [1] * len(self._named) if self.weights is None else self.weights
        listed = list(given) if np.iterable(given) else []
        weights = {name: x for name, x in zip(self._named, listed) if name in members}
        numbers = all(isinstance(x, Real) and 0 <= float(x) < np.inf for x in listed)
        if len(listed) != len(self._named) or not numbers or not any(weights.values()):
            raise ValueError(
                "weights must be None, 'backtest', or one number for each member, none negative "
                f"and not all 0; got {self.weights!r}."
            )
        return weights


def _backtest_weights(members: list[BaseEstimator], data: Data, horizon: int) -> np.ndarray:
    """Errors are divided by their series' mean absolute change, so that no series dominates."""
    spans = np.minimum(data.lengths // 3, _WANTED_HORIZONS * horizon)
    most = max(_MAX_ORIGINS // len(spans), _N_FITS)
    backtests = [Calibration(m, data, data.lengths - spans, _N_FITS, most) for m in members]
    if failed := [backtest.failure for backtest in backtests if not backtest.fits]:
        raise ValueError(
            f"{failed[0] or 'The series is too short.'} This was the fit of a member to the first "
            "two thirds of the data, which weights='backtest' needs."
        )
    scales = mase_scales(data.y, data.bounds[:-1], data.bounds[1:], 1)[:, None, None]
    errors = np.array([(backtest.errors(horizon) / scales).ravel() for backtest in backtests])
    return weigh(errors, spans.sum() / horizon)
