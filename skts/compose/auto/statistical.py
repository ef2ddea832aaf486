"""ARIMA, exponential smoothing and Theta for one series, on its own scale and on logarithms."""

from typing import Any

import numpy as np

from skts.adjust.adjusted import Adjusted
from skts.adjust.logarithm import Logarithm, suits_logarithms
from skts.base import BaseForecaster, Runner
from skts.base.wrapper import fit_member
from skts.compose.auto.structural_break import TemporaryMember, with_break_members
from skts.compose.combination import Combination
from skts.compose.effects import AfterCovariates
from skts.distributions.uncertainty import regression_inflation
from skts.forecasters.arima import AutoARIMARegressor
from skts.forecasters.arima.order import MAX_STATE
from skts.forecasters.ets import ETSForecaster
from skts.forecasters.ets.estimate import window
from skts.forecasters.theta import ThetaForecaster
from skts.hints import Freq
from skts.history import Segment

_SHARES = {"arima": 3, "ets": 2, "theta": 2, "log_ets": 1, "log_theta": 1}
"""A third for each method. ARIMA blends the two scales by itself."""
_TOLERATED = 2.0
"""A member keeps its share while its errors are within this multiple of the best one's. Smaller
gaps in the training data say more about overfitting than about the future."""
_N_JUDGED = 40
_MIN_ERROR = 1e-9
"""Smaller errors, as a share of the series' size, all count as an exact fit."""
_MIN_ODDS = 0.01


class Statistical(Combination):
    """The three methods count equally, unless one forecasts the series far worse than another.

    With covariates, ARIMA estimates their effect, and the other members forecast what it leaves.
    Without, naive forecasts join them after an upheaval.
    """

    _uses_covariates = True

    def __init__(
        self, season_length: int, horizon: int, arima: bool = True, *, freq: Freq = None
    ) -> None:
        self.season_length = season_length
        self.horizon = horizon
        self.arima = arima
        self.freq = freq

    def _fit(self, data: Segment) -> tuple:
        season, n_covariates = self.season_length, data.X.shape[1]
        # The effect of covariates is added, which rules out logarithms.
        on_logs = not n_covariates and suits_logarithms(data.y)
        if not n_covariates:  # A covariate may be rare, so then all rows count.
            data = data[np.flatnonzero(~np.isnan(data.y))[-window(season) :][0] :]
        fits: dict[str, tuple[Any, Any]] = {}
        if n_covariates or (self.arima and data.n_observed > 1):
            reachable = season if season < MAX_STATE and self.arima else 1
            arima = AutoARIMARegressor(
                reachable, log=False if n_covariates else "auto", outliers=False
            )
            fits["arima"] = fit_member(arima, data)
        smoothers: dict[str, Any] = {
            "ets": ETSForecaster(season, outliers=False),
            "theta": ThetaForecaster(season, outliers=False),
        }
        if n_covariates:
            best = fits["arima"][0]._model
            count = sum(row >= len(best.order.powers) for row in best.kept)
            effect = (
                best.slopes[-n_covariates:],
                regression_inflation(best.n_observed, count, count),
            )
            smoothers = {name: AfterCovariates(model, *effect) for name, model in smoothers.items()}
        elif on_logs:
            smoothers |= {
                f"log_{name}": Adjusted(model, [Logarithm(season, relative=True)])
                for name, model in smoothers.items()
            }
        fits |= {name: fit_member(model, data) for name, model in smoothers.items()}
        seasons = {name: unwrapped(member).season_length_ for name, (member, _) in fits.items()}
        if seasons.get("arima") == 1 < seasons["theta"]:  # A season too long for ARIMA to see.
            del fits["arima"]
        errors = _errors({name: member for name, (member, _) in fits.items()}, data, self.horizon)
        state = self._keep(fits, _odds(errors, on_logs))
        return with_break_members(self, state, data, season, self.horizon)


def unwrapped(member: Any) -> Any:
    """The model inside a member that only changes its scale, or when it answers."""
    return (
        member.estimator_
        if isinstance(member, Adjusted | AfterCovariates | TemporaryMember)
        else member
    )


def _odds(errors: dict[str, float], on_logs: bool) -> dict[str, float]:
    """The shares of the members that count."""
    allowed = _TOLERATED * min(errors.values())
    odds = {
        name: (_SHARES[name] if on_logs else 1) * (allowed / max(error, allowed)) ** 2
        for name, error in errors.items()
    }
    # Keep one member that needs no logarithm, in case an update brings a zero.
    reserve = min(errors.keys() & {"arima", "ets", "theta"}, key=lambda name: (errors[name], name))
    least = _MIN_ODDS * max(odds.values())
    return {name: x for name, x in odds.items() if x >= least or name == reserve}


def _errors(members: dict[str, BaseForecaster], data: Segment, horizon: int) -> dict[str, float]:
    """Each member's mean absolute error up to ``horizon`` steps ahead, as a share of the size."""
    errors, warmup = (
        dict.fromkeys(members, _MIN_ERROR),
        max(Runner(m).n_warmup for m in members.values()),
    )
    horizon = max(min(horizon, (len(data) - warmup) // 3), 1)
    origins = np.arange(warmup, len(data) - horizon + 1)[-_N_JUDGED * horizon :]
    origins = origins[:: -(len(origins) // _N_JUDGED | 1)][::-1]
    actual = data.y[origins[:, None] + np.arange(horizon)]
    known, size = ~np.isnan(actual), np.nanmax(np.abs(data.y)) or 1.0
    for name, member in members.items() if known.any() else ():
        forecasts = Runner(member).forecast(None, data, origins, horizon)
        errors[name] += float(np.abs(forecasts / size - actual / size)[known].mean())
    return errors
