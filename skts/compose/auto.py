"""The default forecast: a combination of ARIMA, exponential smoothing and Theta."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from skts.base import BaseForecaster
from skts.forecasters.arima import AutoARIMARegressor
from skts.forecasters.arima.average import logarithm
from skts.forecasters.arima.order import MAX_STATE
from skts.forecasters.ets import ETSForecaster
from skts.forecasters.ets.estimate import window
from skts.forecasters.mixture import mixed_bounds, mixed_paths
from skts.forecasters.theta import ThetaForecaster
from skts.history import Segment

_SHARES = {"arima": 3, "ets": 2, "theta": 2, "log_ets": 1, "log_theta": 1}
"""A third for each method. ARIMA blends the two scales by itself."""
_TOLERATED = 2.0
"""A member keeps its share while its errors are within this multiple of the best one's. Smaller
gaps in the training data say more about overfitting than about the future."""
_N_JUDGED = 1000
_LEAST_ERROR = 1e-9
"""Smaller errors, as a share of the series' size, all count as an exact fit."""
_LEAST_ODDS = 0.01


class State(NamedTuple):
    """The extremes of the series so far, and each member's state."""

    lowest: float
    highest: float
    members: dict[str, Any]


_OPENING = State(np.inf, -np.inf, {})


class AutoForecaster(BaseForecaster):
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
    def weights_(self) -> pd.Series:
        """The weight of each member."""
        self._fitted_record()
        return pd.Series(self._weights, name="weight")

    def _fit(self, data: Segment) -> State:
        season = data.season_length(self.season_length)
        extremes = np.nanmin(data.y), np.nanmax(data.y)
        self._unit = extremes[1]
        self.members_ = self._new_members(data, season, extremes[0] > 0)
        self._slopes, self._centre, states = np.zeros(0), np.zeros(0), {}
        if not data.X.shape[1]:  # A covariate may be rare, so then all rows count.
            data = data[np.flatnonzero(~np.isnan(data.y))[-window(season) :][0] :]
        for name, member in self.members_.items():
            states[name] = member._fit_segment(self._view(name, data))
            if name == "arima" and data.X.shape[1]:
                self._slopes = member._model.slopes[-data.X.shape[1] :]
                self._centre = data.X.mean(axis=0)
        seasons = {name: member.season_length_ for name, member in self.members_.items()}
        if seasons.get("arima") == 1 < seasons["theta"]:  # A season too long for ARIMA to see.
            del self.members_["arima"]
        self._n_warmup = max(member._n_warmup for member in self.members_.values())
        self._weights = self._weigh(data)
        self.members_ = {name: self.members_[name] for name in self._weights}
        return State(*extremes, {name: states[name] for name in self.members_})

    def _new_members(self, data: Segment, season: int, positive: bool) -> dict[str, Any]:
        plain = bool(data.X.shape[1])  # The effect of covariates is added, which rules out logs.
        reachable = season if season < MAX_STATE else 1
        arima = AutoARIMARegressor(reachable, log=False if plain else "auto")
        members = {"arima": arima} if plain or data.n_observed > 1 else {}
        for prefix in ("", "log_") if positive and not plain else ("",):
            members[f"{prefix}ets"] = ETSForecaster(season)
            members[f"{prefix}theta"] = ThetaForecaster(season)
        return members

    def _weigh(self, data: Segment) -> dict[str, float]:
        """The weights of the members that count."""
        odds = {name: float(_SHARES[name]) for name in self.members_}
        if "log_ets" not in odds:
            odds = dict.fromkeys(odds, 1.0)
        errors = self._errors(data)
        allowed = _TOLERATED * min(errors.values())
        odds = {name: x * (allowed / max(errors[name], allowed)) ** 2 for name, x in odds.items()}
        # Someone must answer if the series stops being positive.
        reserve = min((name for name in odds if not _on_logs(name)), key=errors.__getitem__)
        least = _LEAST_ODDS * max(odds.values())
        return _normalized({name: x for name, x in odds.items() if x >= least or name == reserve})

    def _errors(self, data: Segment) -> dict[str, float]:
        """Each member's mean absolute one-step error, as a share of the series' size."""
        rows = np.flatnonzero(~np.isnan(data.y))
        rows = rows[rows >= self._n_warmup][-_N_JUDGED:]
        size = np.nanmax(np.abs(data.y)) or 1.0
        errors = dict.fromkeys(self.members_, _LEAST_ERROR)
        for name in errors if len(rows) else ():
            fitted = self._ask(name, "_forecast", _OPENING, data, rows, 1)[:, 0]
            errors[name] += float(np.abs(fitted / size - data.y[rows] / size).mean())
        return errors

    def _advance(self, state: Any, data: Segment) -> State:
        state = state or _OPENING
        lowest, highest = (x[0] for x in _extremes(state, data, np.array([len(data)])))
        states = {
            name: self.members_[name]._advance(state.members.get(name), self._view(name, data))
            for name in self._voters(lowest > 0)
        }
        return State(lowest, highest, states)

    def _forecast(self, state: Any, data: Segment, origins: np.ndarray, horizon: int) -> np.ndarray:
        def mean(weights: dict[str, float], *where: Any) -> Any:
            return sum(w * self._ask(n, "_forecast", *where, horizon) for n, w in weights.items())

        return self._combine(mean, state, data, origins)

    def _bounds(
        self, state: Any, data: Segment, origins: np.ndarray, horizon: int, coverage: float
    ) -> np.ndarray:
        def each(names: Any, *where: Any) -> Iterator[tuple[np.ndarray, np.ndarray]]:
            for name in names:
                forecast = self._ask(name, "_forecast", *where, horizon)
                yield forecast, self._ask(name, "_bounds", *where, horizon, coverage)

        def ends(weights: dict[str, float], *where: Any) -> np.ndarray:
            return mixed_bounds(list(weights.values()), each(weights, *where), coverage)

        return self._combine(ends, state, data, origins)

    def _simulate(
        self, state: Any, data: Segment, origins: np.ndarray, shocks: np.ndarray
    ) -> np.ndarray:
        def paths(weights: dict[str, float], *where: Any) -> np.ndarray:
            def simulate(member: int, own: np.ndarray) -> np.ndarray:
                return self._ask(list(weights)[member], "_simulate", *where, own)

            return mixed_paths(list(weights.values()), simulate, len(where[-1]), shocks)

        return self._combine(paths, state, data, origins)

    def _combine(
        self, mix: Callable[..., np.ndarray], state: Any, data: Segment, origins: np.ndarray
    ) -> np.ndarray:
        """Mix the members that each origin's past allows, and keep to its sign."""
        state = state or _OPENING
        lowest = _extremes(state, data, origins)[0]
        groups = (True, origins[lowest > 0]), (False, origins[lowest <= 0])
        result = np.concatenate(
            [mix(self._voters(sign), state, data, some) for sign, some in groups if len(some)]
        )
        never_negative = result[: np.count_nonzero(lowest >= 0)]
        np.maximum(never_negative, 0, out=never_negative)
        return result

    def _voters(self, positive: bool) -> dict[str, float]:
        """The weights, without the logarithms unless the series has stayed positive."""
        return _normalized({n: w for n, w in self._weights.items() if positive or not _on_logs(n)})

    def _view(self, name: str, data: Segment) -> Segment:
        """The series as a member sees it."""
        if _on_logs(name):
            # Never positive in the fit, whatever the units, so that the models are all additive.
            return logarithm(replace(data, y=data.y / self._unit))
        if name == "arima" or not len(self._slopes):
            return data
        return replace(data, y=data.y - self._effect(data), X=data.X[:, :0])

    def _effect(self, data: Segment) -> np.ndarray:
        return ((data.X - self._centre) * self._slopes).sum(axis=1)

    def _ask(
        self, name: str, method: str, state: State, data: Segment, origins: np.ndarray, *args: Any
    ) -> np.ndarray:
        """A member's forecasts, bounds or paths, in the units of the series."""
        call = getattr(self.members_[name], method)
        result = call(state.members.get(name), self._view(name, data), origins, *args)
        if _on_logs(name):
            highest = _extremes(state, data, origins)[1]
            return _exp_then_line(
                result + np.log(self._unit), highest.reshape(-1, *[1] * (result.ndim - 1))
            )
        if name != "arima" and len(self._slopes):
            by_step = result.swapaxes(1, 2) if method == "_simulate" else result
            effect = self._effect(data)[origins[:, None] + np.arange(by_step.shape[1])]
            by_step += effect if result.ndim == 2 else effect[..., None]
        return result


def _on_logs(name: str) -> bool:
    return name.startswith("log_")


def _normalized(odds: dict[str, float]) -> dict[str, float]:
    total = sum(odds.values())
    return {name: x / total for name, x in odds.items()}


def _extremes(state: State, data: Segment, origins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and the highest value before each origin."""
    past = data.y[: origins[-1]]
    lowest = np.fmin.accumulate(np.concatenate([[state.lowest], past]))
    highest = np.fmax.accumulate(np.concatenate([[state.highest], past]))
    return lowest[origins], highest[origins]


def _exp_then_line(logs: np.ndarray, highest: np.ndarray) -> np.ndarray:
    """Undo a logarithm up to the highest value seen. Beyond it, growth does not compound."""
    excess = logs - np.log(highest)
    return highest * (np.exp(np.minimum(excess, 0)) + np.maximum(excess, 0))
