"""The default forecast: a combination of ARIMA, exponential smoothing and Theta."""

from typing import Any

import numpy as np

from skts.base import BaseForecaster
from skts.base.signs import advance_signs, floors
from skts.compose.combination import Combination
from skts.compose.effects import AfterCovariates
from skts.compose.logs import OnLogarithms
from skts.distributions import Distribution, floored
from skts.evaluation.fitting import fit_member
from skts.forecasters.arima import AutoARIMARegressor
from skts.forecasters.arima.order import MAX_STATE
from skts.forecasters.ets import ETSForecaster
from skts.forecasters.ets.estimate import window
from skts.forecasters.theta import ThetaForecaster
from skts.history import Segment
from skts.storage.format0 import former_classes

__getattr__ = former_classes("State")

_SHARES = {"arima": 3, "ets": 2, "theta": 2, "log_ets": 1, "log_theta": 1}
"""A third for each method. ARIMA blends the two scales by itself."""
_TOLERATED = 2.0
"""A member keeps its share while its errors are within this multiple of the best one's. Smaller
gaps in the training data say more about overfitting than about the future."""
_N_JUDGED = 1000
_LEAST_ERROR = 1e-9
"""Smaller errors, as a share of the series' size, all count as an exact fit."""
_LEAST_ODDS = 0.01


class AutoForecaster(Combination):
    """An accurate forecast with nothing to tune: ARIMA, exponential smoothing and Theta, averaged.

    The three methods count equally, unless one fits the series far worse than
    another. For as long as a series stays positive, its logarithm is modelled too. A
    series that has never been negative is not forecast negative.

    With covariates, ARIMA estimates their effect, and the other members forecast what it leaves.

    Parameters
    ----------
    season_length : int, optional
        The steps in a season. None takes it from the frequency.
    freq : str or offset, optional
        The frequency, if it is not the commonest step; ``"rows"`` makes each row a step.

    Attributes
    ----------
    members_ : dict
        The forecasters that count, as ``fit`` left them: ``"arima"``, ``"ets"`` and ``"theta"``,
        and ``"log_ets"`` and ``"log_theta"``, which forecast the logarithm.
    weights_ : Series
        Their weights, which sum to 1.

    Examples
    --------
    >>> from skts import AutoForecaster
    >>> from skts.datasets import load_co2
    >>> y = load_co2()
    >>> model = AutoForecaster().fit(y.index, y)
    >>> list(model.members_)
    ['arima', 'ets', 'theta', 'log_ets', 'log_theta']
    >>> model.forecast(3).round().tolist()
    [372.0, 373.0, 374.0]
    """

    _uses_covariates = True

    def __init__(self, season_length: int | None = None, *, freq: Any = None) -> None:
        self.season_length = season_length
        self.freq = freq

    @property
    def members_(self) -> dict[str, Any]:
        """The fitted members, by name."""
        self._fitted_record()
        return {name: getattr(m, "estimator_", m) for name, m in self._members.items()}

    def _fit(self, data: Segment) -> tuple:
        season, signs = data.season_length(self.season_length), advance_signs(None, data)
        plain = bool(data.X.shape[1])  # The effect of covariates is added, which rules out logs.
        on_logs = not plain and np.nanmin(data.y) > 0
        if not plain:  # A covariate may be rare, so then all rows count.
            data = data[np.flatnonzero(~np.isnan(data.y))[-window(season) :][0] :]
        fits: dict[str, tuple[Any, Any]] = {}
        if plain or data.n_observed > 1:
            arima = AutoARIMARegressor(
                season if season < MAX_STATE else 1, log=False if plain else "auto"
            )
            fits["arima"] = fit_member(arima, data)
        smoothers: dict[str, Any] = {"ets": ETSForecaster(season), "theta": ThetaForecaster(season)}
        if plain:
            slopes = fits["arima"][0]._model.slopes[-data.X.shape[1] :]
            smoothers = {name: AfterCovariates(model, slopes) for name, model in smoothers.items()}
        elif on_logs:
            smoothers |= {f"log_{name}": OnLogarithms(model) for name, model in smoothers.items()}
        fits |= {name: fit_member(model, data) for name, model in smoothers.items()}
        seasons = {
            name: getattr(m, "estimator_", m).season_length_ for name, (m, _) in fits.items()
        }
        if seasons.get("arima") == 1 < seasons["theta"]:  # A season too long for ARIMA to see.
            del fits["arima"]
        members = {name: member for name, (member, _) in fits.items()}
        return self._keep(fits, _odds(members, data, on_logs)), signs

    def _advance(self, state: Any, data: Any) -> tuple:
        members, signs = state or (None, None)
        return super()._advance(members, data), advance_signs(signs, data)

    def _forecast(self, state: Any, data: Any, origins: np.ndarray, horizon: int) -> np.ndarray:
        members, signs = state or (None, None)
        forecasts = super()._forecast(members, data, origins, horizon)
        return np.maximum(forecasts, floors(signs, data, origins)[:, None])

    def _distribution(
        self, state: Any, data: Any, origins: np.ndarray, horizon: int
    ) -> Distribution:
        members, signs = state or (None, None)
        return floored(
            super()._distribution(members, data, origins, horizon), floors(signs, data, origins)
        )


def _odds(members: dict[str, BaseForecaster], data: Segment, on_logs: bool) -> dict[str, float]:
    """The shares of the members that count."""
    errors = _errors(members, data)
    allowed = _TOLERATED * min(errors.values())
    odds = {
        name: (_SHARES[name] if on_logs else 1) * (allowed / max(error, allowed)) ** 2
        for name, error in errors.items()
    }
    # Keep one member that needs no logarithm, in case an update brings a zero.
    plain = [name for name, member in members.items() if not isinstance(member, OnLogarithms)]
    reserve, least = min(plain, key=errors.__getitem__), _LEAST_ODDS * max(odds.values())
    return {name: x for name, x in odds.items() if x >= least or name == reserve}


def _errors(members: dict[str, BaseForecaster], data: Segment) -> dict[str, float]:
    """Each member's mean absolute one-step error, as a share of the series' size."""
    rows = np.flatnonzero(~np.isnan(data.y))
    rows = rows[rows >= max(member._n_warmup for member in members.values())][-_N_JUDGED:]
    size, errors = np.nanmax(np.abs(data.y)) or 1.0, dict.fromkeys(members, _LEAST_ERROR)
    for name, member in members.items() if len(rows) else ():
        fitted = member._forecast(None, data, rows, 1)[:, 0]
        errors[name] += float(np.abs(fitted / size - data.y[rows] / size).mean())
    return errors
