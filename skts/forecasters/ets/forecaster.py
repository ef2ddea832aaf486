"""Exponential smoothing whose form is given, or chosen by AICc."""

import math
from itertools import compress, product
from typing import Any

import numpy as np
import pandas as pd

from skts.forecasters.ets.base import BaseSmoother
from skts.forecasters.ets.estimate import Sample
from skts.forecasters.ets.model import Form, Model
from skts.validation import check_choice, check_length

_CHOICES = {
    "error": ("add", "mul"),
    "trend": (None, "add", "damped"),
    "seasonal": (None, "add", "mul"),
}
_LEAD = 8.0
"""The lead in AICc that multiplies a model's weight by e. Akaike's 2 trusts one-step errors too
much for forecasts of many steps."""
_LEAST_ODDS = 0.02
_LEAST_HORIZON = 6
_TOLERATED = 1.2
"""How many times the best form's error over a season ahead another's may be; more in few cycles."""


class ETSForecaster(BaseSmoother):
    """Exponential smoothing, with the error, trend and season each fixed or chosen by AICc.

    The rates and the initial state maximise the likelihood, under weak priors that steady short
    series. The initial season comes from a classical decomposition. Covariates are ignored.

    Parameters
    ----------
    season_length : int, optional
        The steps in a season. None takes it from the frequency. A season needs two full cycles.
    error : {"auto", "add", "mul"}, default="auto"
        Whether errors have a constant size, or one in proportion to the forecast.
    trend : {"auto", None, "add", "damped"}, default="auto"
        No slope, one that goes on, or one that fades.
    seasonal : {"auto", None, "add", "mul"}, default="auto"
        No season, offsets, or factors. Anything multiplicative needs a positive series.
    average : bool, default=True
        Whether to average the best candidates, rather than use the best alone.
    outliers : bool, default=True
        Whether to set outliers aside, in ``fit`` and in ``update``.
    freq : str or offset, optional
        The frequency, if it is not the commonest step; ``"rows"`` makes each row a step.

    Attributes
    ----------
    error_, trend_, seasonal_
        The form of the best model.
    season_length_ : int
        The steps in its season; 1 for none.
    alpha_, beta_, gamma_, phi_ : float
        Its rates for the level, the slope and the season, and its damping.
    initial_level_, initial_trend_ : float
        Its state before the values that ``fit`` read: the latest 10,000, or 20 seasons if more.
    initial_seasonal_ : ndarray of shape (season_length,)
        Its offsets or factors for the first of those steps.
    sigma_, loglikelihood_, aicc_ : float
        The standard deviation of its errors, as a share if they are multiplicative; and its fit.
    candidates_ : DataFrame
        Every model fitted, with its AICc and its weight in the forecast.
    outliers_ : Series
        The values that were set aside.

    Examples
    --------
    >>> from skts import ETSForecaster
    >>> from skts.datasets import load_co2
    >>> y = load_co2()
    >>> model = ETSForecaster().fit(y.index, y)
    >>> model.trend_, model.season_length_
    ('add', 12)
    >>> model.forecast(3).round().tolist()
    [372.0, 373.0, 374.0]
    """

    def __init__(
        self,
        season_length: int | None = None,
        *,
        error: str = "auto",
        trend: str | None = "auto",
        seasonal: str | None = "auto",
        average: bool = True,
        outliers: bool = True,
        freq: Any = None,
    ) -> None:
        self.season_length = season_length
        self.error = error
        self.trend = trend
        self.seasonal = seasonal
        self.average = average
        self.outliers = outliers
        self.freq = freq

    @property
    def candidates_(self) -> pd.DataFrame:
        """Every model fitted, best first."""
        self._fitted_record()
        weights = self._weights + [0.0] * len(self._ranked)
        rows = [(m.loglikelihood, m.aicc, w) for m, w in zip(self._ranked, weights)]
        names = [model.form.name for model in self._ranked]
        return pd.DataFrame(rows, names, ["loglikelihood", "aicc", "weight"])

    @property
    def _chooses_trend(self) -> bool:
        return self.trend == "auto"

    def _choose(self, sample: Sample) -> tuple[list[Model], list[float]]:
        check_choice("average", self.average, (True, False))
        fitted = [model for form in self._forms(sample) if (model := sample.fit(form))]
        if not fitted:
            raise ValueError(
                "The mean of this multiplicative model does not stay positive on the series. "
                "Use error='add' and seasonal='add', or leave them at 'auto'."
            )
        fitted = [model for model in fitted if model.is_plausible] or fitted
        for model in fitted:  # A form that is given in full has the textbook intervals.
            model.counts_estimates = "auto" in (self.error, self.trend, self.seasonal)
        sound, unsound = _by_horizon(sorted(fitted, key=lambda model: model.aicc), sample)
        self._ranked = sound + unsound
        self._describe(self._ranked[0])
        odds = [math.exp((self.aicc_ - model.aicc) / _LEAD) for model in sound]
        odds = [x for x in odds if x >= _LEAST_ODDS] if self.average else [1.0]
        return self._ranked[: len(odds)], [x / sum(odds) for x in odds]

    def _forms(self, sample: Sample) -> list[Form]:
        """The forms that the parameters allow and the series supports, simplest first."""
        options: list[Any] = []
        for name, choices in _CHOICES.items():
            given = getattr(self, name)
            check_choice(name, given, ("auto", *choices))
            options.append(choices if given == "auto" else (given,))
        forms = [Form(*parts) for parts in product(*options)]
        self._check_simplest(forms[0], sample)
        if self.error == "auto":  # Errors of a constant size sit badly with a season that grows.
            forms = [form for form in forms if (form.error, form.seasonal) != ("add", "mul")]
        return [f for f in forms if sample.supports(f) and (sample.period > 1 or not f.seasonal)]

    def _check_simplest(self, form: Form, sample: Sample) -> None:
        if form.seasonal and sample.period == 1:
            raise ValueError(
                f"seasonal={form.seasonal!r} needs a season of at least 2 steps. Set season_length."
            )
        check_length(self, sample.n_observed, form.least_length(sample.period), "a simpler model")
        if not sample.supports(form):
            raise ValueError(
                "A multiplicative error or season needs a series that stays clear of zero, but y "
                f"holds {sample.values.min() * sample.scale:g}. Use 'add' or 'auto'."
            )

    def _describe(self, best: Model) -> None:
        self.error_, self.trend_, self.seasonal_ = best.form[:3]
        self.alpha_, self.beta_, self.gamma_, self.phi_ = best.rates
        self.initial_level_, self.initial_trend_ = (best.scale * best.initial[:2]).tolist()
        unit = 1.0 if self.seasonal_ == "mul" else best.scale
        self.initial_seasonal_: np.ndarray = unit * best.initial[2:]
        self.season_length_ = len(self.initial_seasonal_)
        self.sigma_ = best.sigma * (1.0 if self.error_ == "mul" else best.scale)
        self.loglikelihood_, self.aicc_ = best.loglikelihood, best.aicc


def _by_horizon(models: list[Model], sample: Sample) -> tuple[list[Model], list[Model]]:
    """The models that forecast a season ahead about as well as the best, and the others.

    AICc judges one step ahead. On smooth data the last slope is the best guide to that, and a
    very poor one to the next cycle.
    """
    horizon = max(sample.period, _LEAST_HORIZON)
    if len(models) == 1 or sample.n_observed < 2 * horizon:
        return models, []
    errors = [model.horizon_error(sample.y, horizon) for model in models]
    limit = min(errors) * (_TOLERATED + 1.5 * horizon / sample.n_observed) + 1e-9
    fits = [error <= limit for error in errors]
    return list(compress(models, fits)), [m for m, good in zip(models, fits) if not good]
