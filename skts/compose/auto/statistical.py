"""ARIMA, exponential smoothing and Theta for one series, on its own scale and on logarithms."""

from sklearn.base import BaseEstimator

from skts.adjust.adjusted import Adjusted
from skts.adjust.logarithm import Logarithm, suits_logarithms
from skts.base.wrapper import fit_member
from skts.compose.combination import Combination
from skts.compose.hedging import Hedge
from skts.forecasters.arima import AutoARIMARegressor
from skts.forecasters.ets import ETSForecaster
from skts.forecasters.naive import NaiveForecaster
from skts.forecasters.theta import ThetaForecaster
from skts.hints import Freq
from skts.history import Segment

_NAIVE_ODDS = 0.05


class Statistical(Combination):
    """The three methods count equally. A third of ETS and of Theta is on logarithms, if they suit.

    ARIMA blends the two scales by itself. The last value has next to no weight, unless it has
    lately done far better.
    """

    def __init__(
        self, season_length: int, horizon: int, arima: float = 1, *, freq: Freq = None
    ) -> None:
        self.season_length = season_length
        self.horizon = horizon
        self.arima = arima
        self.freq = freq

    def _fit(self, data: Segment) -> tuple:
        season, log_share = self.season_length, suits_logarithms(data.y) / 3
        models: dict[str, BaseEstimator] = {
            "arima": AutoARIMARegressor(season, outliers=False),
            "ets": ETSForecaster(season, outliers=False),
            "theta": ThetaForecaster(season, outliers=False),
            "naive": NaiveForecaster(),
        }
        odds = {
            "arima": self.arima * (data.n_observed > 1),
            "naive": _NAIVE_ODDS * (data.n_observed > 2),
        }
        odds |= dict.fromkeys(["ets", "theta"], 1 - log_share)
        for name in "ets", "theta":
            models[f"log_{name}"] = Adjusted(models[name], [Logarithm(season, relative=True)])
            odds[f"log_{name}"] = log_share
        state = self._keep({n: fit_member(models[n], data) for n, x in odds.items() if x}, odds)
        self._hedge = Hedge.of(self._members, list(self._members), data, season, self.horizon)
        return state
