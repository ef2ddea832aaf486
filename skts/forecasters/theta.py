"""The Theta method, as exponential smoothing with a fixed slope and a fixed season."""

from numbers import Real
from typing import Any

import numpy as np

from skts.distributions import Distribution, Mapped
from skts.forecasters.ets.base import BaseSmoother
from skts.forecasters.ets.estimate import Sample
from skts.forecasters.ets.form import Form
from skts.forecasters.ets.model import Models
from skts.hints import Freq
from skts.history import Data, owners
from skts.seasons.significance import SIGNIFICANCE, season_p_values

_KINDS = ("add", "add"), ("add", "mul"), ("mul", "mul"), ("add", None), ("mul", None)
"""The errors and seasons among which the likelihood chooses."""
_IS_SEASONAL = np.array([bool(seasonal) for _, seasonal in _KINDS])


class ThetaForecaster(BaseSmoother):
    """Smooth the level of the seasonally adjusted series, and continue part of its long-run slope.

    The method is that of Assimakopoulos and Nikolopoulos (2000), in the form that Hyndman and
    Billah (2003) found for it: simple exponential smoothing, with a drift of ``1 - 1 / theta``
    times the slope of the regression line. Covariates are ignored.

    Parameters
    ----------
    season_length : int, optional
        The steps in a season. None takes it from the frequency or, without dates, from the values.
        It is used if the series has two full cycles, and an F test finds it at the 5% level.
    theta : float, optional
        At least 1. The classic method is 2, which continues half the slope. None starts there, and
        moves as far as the data warrants, so that a straight line goes on straight.
    outliers : bool, default=True
        Whether to set outliers aside, in ``fit`` and in ``update``.
    freq : str or offset, optional
        The frequency, if it is not the commonest step; ``"rows"`` makes each row a step.

    Attributes
    ----------
    alpha_, drift_ : float
        The smoothing rate of the level, and the slope of the forecast per step.
    seasonal_ : {None, "add", "mul"}
        Whether the season is absent, offsets or factors.
    season_length_ : int
        The steps in the season; 1 for none.
    seasonal_p_value_ : float
        The result of the test; 1 if the series has no season to test.
    outliers_ : Series
        The values that were set aside.

    Examples
    --------
    >>> from skts import ThetaForecaster
    >>> ThetaForecaster().fit(None, range(20)).forecast(2).round(2).tolist()
    [20.0, 21.0]
    >>> ThetaForecaster(theta=2).fit(None, range(20)).forecast(2).round(2).tolist()
    [19.5, 20.0]
    """

    _fits_panels = True

    def __init__(
        self,
        season_length: int | None = None,
        *,
        theta: float | None = None,
        outliers: bool = True,
        freq: Freq = None,
    ) -> None:
        self.season_length = season_length
        self.theta = theta
        self.outliers = outliers
        self.freq = freq

    @property
    def _chooses_trend(self) -> bool:
        return self.theta is None

    def _choose(self, sample: Sample) -> Models:
        theta: Any = self.theta
        if theta is not None and not (isinstance(theta, Real) and float(theta) >= 1):
            raise ValueError(f"theta must be None or a number of at least 1, got {theta!r}.")
        forms = tuple(Form(error, "theta", seasonal, self.theta) for error, seasonal in _KINDS)
        supported = sample.supports(forms)
        p_values = season_p_values(sample.y, sample.bounds, sample.period, supported[:, 0].copy())
        wanted = supported & ((p_values <= SIGNIFICANCE)[:, None] == _IS_SEASONAL)
        models = sample.fit(forms, wanted)[0]
        best = models.plausible().argmax(axis=1)
        self.seasonal_p_value_, self.alpha_ = p_values.item(0), models.rates.item(0, best[0], 0)
        self.drift_ = models.scale.item(0) * models.initial.item(0, best[0], 1)
        self._is_positive = sample.lowest >= 0
        self.seasonal_ = models.forms[best[0]].seasonal
        self.season_length_ = sample.period if self.seasonal_ else 1
        return models._replace(weights=np.eye(len(models.forms))[best])

    def _distribution(
        self, state: np.ndarray | None, data: Data, origins: np.ndarray, horizon: int
    ) -> Distribution:
        """Where a falling drift takes a positive series towards 0, raise the upper quantiles.

        The floor at 0 cuts off the lower half of the interval, which would leave it too narrow.
        """
        source = super()._distribution(state, data, origins, horizon)
        models, series = self._models, data.series[owners(data, origins)]
        drift = models.scale[series] * (models.weights * models.initial[..., 1]).sum(axis=1)[series]
        if drift.min() >= 0:
            return source
        fall = (self._is_positive[series] * (-drift).clip(0))[:, None, None] * np.arange(horizon)

        def stretch(rows: np.ndarray, values: np.ndarray) -> np.ndarray:
            mean = source.mean[rows, None]
            return values + np.clip(values - mean - mean.clip(0), 0, fall[rows])

        return Mapped(source, stretch)
