"""Exponential smoothing whose form is given, or chosen by AICc."""

from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from skts.forecasters.ets.base import BaseSmoother
from skts.forecasters.ets.estimate import Sample
from skts.forecasters.ets.form import Form
from skts.forecasters.ets.model import Models
from skts.hints import Freq
from skts.validation import check_choice, check_length

_CHOICES = {
    "error": ("add", "mul"),
    "trend": (None, "add", "damped"),
    "seasonal": (None, "add", "mul"),
}
_LEAD = 8.0
"""The lead in AICc that multiplies a model's weight by e. Akaike's 2 trusts one-step errors too
much for forecasts of many steps."""
_MIN_ODDS = 0.02
_MIN_HORIZON = 6
_TOLERATED = 1.2
"""A form gets no weight if its error a season ahead is over this many times the best form's."""


class ETSForecaster(BaseSmoother):
    """Exponential smoothing, with the error, trend and season each fixed or chosen by AICc.

    The rates and the initial state maximise the likelihood, under weak priors that steady short
    series. The initial season comes from a classical decomposition. Covariates are ignored.
    A form that forecasts a whole season badly gets no weight. The variance of a multiplicative
    form is a first-order approximation.

    Parameters
    ----------
    season_length : int, optional
        The steps in a season. None takes it from the frequency or, without dates, from the values.
        A season needs two full cycles.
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

    _fits_panels = True

    def __init__(
        self,
        season_length: int | None = None,
        *,
        error: str = "auto",
        trend: str | None = "auto",
        seasonal: str | None = "auto",
        average: bool = True,
        outliers: bool = True,
        freq: Freq = None,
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
        models = self._models
        columns = {"loglikelihood": models.loglikelihood, "aicc": models.aicc}
        columns = {name: rows[0] for name, rows in (columns | {"weight": models.weights}).items()}
        table = pd.DataFrame(columns, [form.name for form in models.forms])
        table = table[table["loglikelihood"] > -np.inf]
        return table.sort_values(["weight", "aicc"], ascending=[False, True])

    @property
    def _chooses_trend(self) -> bool:
        return self.trend == "auto"

    def _choose(self, sample: Sample) -> Models:
        check_choice("average", self.average, (True, False))
        given = self.error, self.trend, self.seasonal
        for (name, choices), value in zip(_CHOICES.items(), given):
            check_choice(name, value, ("auto", *choices))
        forms, horizon = _forms(given), max(sample.period, _MIN_HORIZON)
        supported = sample.supports(forms)
        if not supported[:, 0].all():
            self._refuse(forms[0], sample)
        models, errors = sample.fit(forms, supported, horizon)
        if not models.weights.any(axis=1).all():
            raise ValueError(
                "The mean of this multiplicative model does not stay positive on the series. "
                "Use error='add' and seasonal='add', or leave them at 'auto'."
            )
        # A form that is given in full has the textbook intervals.
        models = models._replace(loglikelihood=models.plausible(), counts_estimates="auto" in given)
        aicc = models.aicc
        sound = np.where(_forecasts_well(models, errors, horizon), aicc, np.inf)
        odds = np.exp((sound.min(axis=1, keepdims=True) - sound) / _LEAD)
        best = sound.argmin(axis=1)
        odds *= odds >= _MIN_ODDS if self.average else np.arange(odds.shape[1]) == best[:, None]
        self._describe(models, best[0])
        self.aicc_ = aicc.item(0, best[0])
        return models._replace(weights=odds / odds.sum(axis=1, keepdims=True))

    def _refuse(self, form: Form, sample: Sample) -> None:
        """Say why a series does not support even the simplest form allowed."""
        if form.seasonal and sample.period == 1:
            raise ValueError(
                f"seasonal={form.seasonal!r} needs a season of at least 2 steps. Set season_length."
            )
        least = int(form.least_length(sample.period))
        check_length(self, sample.n_observed.min(), least, "a simpler model")
        raise ValueError(
            "A multiplicative error or season needs a series that stays clear of zero, but y "
            f"holds {(sample.lowest * sample.scale).min():g}. Use 'add' or 'auto'."
        )

    def _describe(self, models: Models, best: int) -> None:
        """Set the attributes, from the first series."""
        form, scale, initial = models.forms[best], models.scale.item(0), models.initial[0, best]
        self.error_, self.trend_, self.seasonal_ = form[:3]
        self.alpha_, self.beta_, self.gamma_, self.phi_ = models.rates[0, best].tolist()
        self.initial_level_, self.initial_trend_ = (scale * initial[:2]).tolist()
        seasons = initial[2 : None if form.seasonal else 3]
        self.initial_seasonal_: np.ndarray = (1.0 if form.scales else scale) * seasons
        self.season_length_ = len(seasons)
        self.sigma_ = models.sigma.item(0, best) * (1.0 if form.error == "mul" else scale)
        self.loglikelihood_ = models.loglikelihood.item(0, best)


@lru_cache
def _forms(given: tuple[str | None, ...]) -> tuple[Form, ...]:
    """The forms that this error, trend and season allow, simplest first."""
    options: Any = [all_ if x == "auto" else [x] for x, all_ in zip(given, _CHOICES.values())]
    forms = [Form(*parts) for parts in product(*options)]
    # Additive errors with a multiplicative season are unstable, so "auto" leaves that pair out.
    return tuple(f for f in forms if not (given[0] == "auto" and f.error == "add" and f.scales))


def _forecasts_well(models: Models, errors: np.ndarray, horizon: int) -> np.ndarray:
    """Whether each candidate forecasts a season ahead about as well as the best of its series.

    AICc judges one step ahead. On smooth data the last slope is the best guide to that, and a
    very poor one to the next cycle.
    """
    errors, n = np.where(models.loglikelihood > -np.inf, errors, np.inf), models.n_observed[:, None]
    limit = errors.min(axis=1, keepdims=True) * (_TOLERATED + 1.5 * horizon / n) + 1e-9
    return (errors <= limit) | (n < 2 * horizon)
