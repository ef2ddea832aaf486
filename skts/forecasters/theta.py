"""The Theta method, as exponential smoothing with a fixed slope and a fixed season."""

from numbers import Real
from typing import Any

from skts.forecasters.ets.base import BaseSmoother
from skts.forecasters.ets.estimate import Sample
from skts.forecasters.ets.model import Form, Model
from skts.forecasters.seasonal import season_p_value

_SIGNIFICANCE = 0.05


class ThetaForecaster(BaseSmoother):
    """Smooth the level of the seasonally adjusted series, and continue part of its long-run slope.

    The method is that of Assimakopoulos and Nikolopoulos (2000), in the form that Hyndman and
    Billah (2003) found for it: simple exponential smoothing, with a drift of ``1 - 1 / theta``
    times the slope of the regression line. Covariates are ignored.

    Parameters
    ----------
    season_length : int, optional
        The steps in a season. None takes it from the frequency. The season is used if the series
        has two full cycles, and an F test finds it at the 5% level.
    theta : float, optional
        At least 1. The classic method is 2, which continues half the slope. None starts there, and
        moves as far as the data warrants, so that a straight line goes on straight.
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

    Examples
    --------
    >>> from skts import ThetaForecaster
    >>> ThetaForecaster().fit(None, range(20)).forecast(2).round(2).tolist()
    [20.0, 21.0]
    >>> ThetaForecaster(theta=2).fit(None, range(20)).forecast(2).round(2).tolist()
    [19.5, 20.0]
    """

    def __init__(
        self, season_length: int | None = None, *, theta: float | None = None, freq: Any = None
    ) -> None:
        self.season_length = season_length
        self.theta = theta
        self.freq = freq

    def _choose(self, sample: Sample) -> tuple[list[Model], list[float]]:
        theta: Any = self.theta
        if theta is not None and not (isinstance(theta, Real) and float(theta) >= 1):
            raise ValueError(f"theta must be None or a number of at least 1, got {theta!r}.")
        forms = [Form(error, "theta", kind, self.theta) for error, kind in self._kinds(sample)]
        fitted = [model for form in forms if sample.supports(form) and (model := sample.fit(form))]
        best = max(fitted, key=lambda model: model.loglikelihood)
        self.alpha_, self.drift_ = best.rates[0], float(best.scale * best.initial[1])
        self.seasonal_, self.season_length_ = best.form.seasonal, len(best.initial) - 2
        return [best], [1.0]

    def _kinds(self, sample: Sample) -> list[tuple[str, str | None]]:
        """The kinds of error and season among which the likelihood chooses."""
        testable = sample.period > 1 and sample.supports(Form("add", "theta", "add"))
        self.seasonal_p_value_ = season_p_value(sample.y, sample.period) if testable else 1.0
        if self.seasonal_p_value_ > _SIGNIFICANCE:
            return [("add", None), ("mul", None)]
        return [("add", "add"), ("add", "mul"), ("mul", "mul")]
