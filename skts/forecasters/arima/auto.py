"""ARIMA of an order that the data chooses."""

from collections.abc import Iterator, Sequence
from itertools import chain, repeat

import numpy as np
import pandas as pd
from scipy.special import expit

from skts.adjust.logarithm import Logarithm, Positive, suits_logarithms
from skts.adjust.outliers import outliers_of, robustly
from skts.base.adjustment import NO_ORIGINS, Adjustment, Parts, no_forecasts
from skts.base.parts import averaged, usual_values, with_seasons
from skts.distributions import Mixture, weighted_mean
from skts.forecasters.arima.average import MAX_MEMBERS, Average, AverageState
from skts.forecasters.arima.differencing import choose_differences
from skts.forecasters.arima.inference import BaseARIMA
from skts.forecasters.arima.order import MAX_DIFFERENCES, MAX_STATE, Order, check_size
from skts.forecasters.arima.regression import Regression
from skts.forecasters.arima.search import Candidate, search_orders
from skts.hints import Freq
from skts.history import Data, Segment
from skts.seasons.finder import find_season
from skts.validation import check_choice, check_int, check_length

_LEVEL = Order(((), (), (), ()), 0, 0, 1, (0,))
_EVEN_LEAD = 10.0
"""The lead in the criterion at which the models of logarithms get half the weight. They must win
clearly, since their errors of growth compound. This value was the most accurate on M3."""
_MIN_SHARE = 0.01
_logarithm = Logarithm().of

States = list[AverageState]


class AutoARIMARegressor(BaseARIMA):
    """ARIMA whose differences, order and scale are chosen from the data.

    Tests choose the differences. A search then fits candidates by exact maximum likelihood, to the
    series and to its logarithm, and the forecast is a weighted average of the best. With
    ``average=False, log=False, outliers=False`` it is the single best model, as in R's
    ``auto.arima``.

    Parameters
    ----------
    season_length : int, optional
        The steps in a season. None takes it from the frequency or, without dates, from the values.
        A series of fewer than two seasons and four steps is fitted without one.
    d, D : int, optional
        The numbers of plain and seasonal differences. By default the KPSS test chooses ``d``, and
        the strength of the season ``D``.
    max_p, max_q : int, default=5
        The most AR and MA lags.
    max_P, max_Q : int, default=2
        The most seasonal AR and MA lags.
    criterion : {"aicc", "aic", "bic"}, default="aicc"
        What ranks the candidates.
    stepwise : bool, default=True
        Whether to move from model to neighbouring model, rather than fit them all.
    average : bool, default=True
        Whether to average the best candidates, rather than use the best alone.
    log : "auto" or bool, default="auto"
        Whether to model the logarithm, in which case forecasts are medians. ``"auto"`` weighs the
        two scales by the criterion, for as long as the series stays positive and clear of token
        values.
    outliers : bool, default=True
        Whether to set outliers aside, in ``fit`` and in ``update``.
    freq : str or offset, optional
        The frequency, if it is not the commonest step; ``"rows"`` makes each row a step.

    Attributes
    ----------
    order_, seasonal_order_, trend_
        The best model, as parameters of :class:`ARIMARegressor`.
    log_ : bool
        Whether that is a model of the logarithm.
    season_length_ : int
        The season that the search used; 1 for none.
    candidates_ : DataFrame
        Every model fitted, with its criterion and its weight in the forecast.
    outliers_ : Series
        The values that were set aside.
    params_, standard_errors_, residuals_, sigma2_, loglikelihood_, aic_, aicc_, bic_
        Those of the best model, on its own scale; see :class:`ARIMARegressor`.

    Examples
    --------
    >>> from skts import AutoARIMARegressor
    >>> from skts.datasets import load_co2
    >>> y = load_co2()
    >>> model = AutoARIMARegressor().fit(y.index, y)
    >>> model.season_length_, model.order_[1], model.seasonal_order_[1]
    (12, 1, 1)
    >>> model.forecast(3).round().tolist()
    [372.0, 373.0, 374.0]
    """

    def __init__(
        self,
        season_length: int | None = None,
        *,
        d: int | None = None,
        D: int | None = None,
        max_p: int = 5,
        max_q: int = 5,
        max_P: int = 2,
        max_Q: int = 2,
        criterion: str = "aicc",
        stepwise: bool = True,
        average: bool = True,
        log: bool | str = "auto",
        outliers: bool = True,
        freq: Freq = None,
    ) -> None:
        self.season_length = season_length
        self.d = d
        self.D = D
        self.max_p = max_p
        self.max_q = max_q
        self.max_P = max_P
        self.max_Q = max_Q
        self.criterion = criterion
        self.stepwise = stepwise
        self.average = average
        self.log = log
        self.outliers = outliers
        self.freq = freq

    @property
    def candidates_(self) -> pd.DataFrame:
        """Every model fitted, heaviest first. Likelihoods are all in the units of the series."""
        self._fitted_record()
        table = pd.DataFrame([order.arguments() | row for order, row in self._candidates])
        return table.sort_values("weight", ascending=False, kind="stable", ignore_index=True)

    @property
    def outliers_(self) -> pd.Series:
        """The values that were set aside, by time, those of updates included."""
        return outliers_of(self._adjustments, self._fitted_record())

    def _choose_adjustments(self, data: Segment) -> list[Adjustment]:
        self._check_parameters()
        season = find_season(data, self.season_length)
        self.season_length_ = self._usable_season(data, season)
        self._needs_logs = self.log not in ("auto", False)
        limits_trend = self.d is None and not self._needs_logs
        checks = [Positive()] if self._needs_logs else []
        return [*checks, *robustly(data, [season], self.outliers, limits_trend)]

    def _fit(self, data: Segment) -> States:
        modelled = _logarithm(data) if self._needs_logs else data
        base = self._choose_differences(modelled)
        rankings = {self._needs_logs: self._search(modelled, base, self._needs_logs)}
        self._log_share = float(self._needs_logs)
        if self.log == "auto" and suits_logarithms(data.y):
            # Two differences of a logarithm forecast growth that speeds up without end.
            once = base if self.d is not None else base._replace(d=min(base.d, 1))
            shortlist = rankings[False][:MAX_MEMBERS] if once == base else []
            rankings[True] = self._search(_logarithm(data), once, True, shortlist)
            self._log_share = self._weigh_logs(rankings[False][0], rankings[True][0])
        self._averages, states = [], []
        for on_logs, ranked in rankings.items():
            if self._log_share or not on_logs:  # Plain models take over if y reaches 0.
                share = self._log_share if on_logs else 1.0
                # A scale that has little weight gets few models, to save time.
                count = 1 + round((MAX_MEMBERS - 1) * min(1.5 * share, 1)) * self.average
                leaders = [c for c in ranked[:count] if c.admissible]
                logarithm = Logarithm(base.season, self._needs_logs) if on_logs else None
                average, state = Average.of(leaders, logarithm, data)
                self._averages.append(average)
                states.append(state)
        self._describe(rankings, data)
        return states

    def _check_parameters(self) -> None:
        check_choice("criterion", self.criterion, ("aicc", "aic", "bic"))
        check_choice("log", self.log, ("auto", True, False))
        for name in "stepwise", "average":
            check_choice(name, getattr(self, name), (True, False))
        for name in "d", "D":
            if getattr(self, name) is not None:
                check_int(name, getattr(self, name), 0, MAX_DIFFERENCES)
        for name in "max_p", "max_q", "max_P", "max_Q":
            check_int(name, getattr(self, name), 0, 50)

    def _usable_season(self, data: Segment, season: int) -> int:
        if len(data) < 2 * season + 4 or data.n_observed < season + 4:
            return 1
        if self.season_length is not None or self.D:
            check_size(_LEVEL._replace(seasonal_d=1, season=season))
        return season if season < MAX_STATE else 1

    def _choose_differences(self, data: Segment) -> Order:
        """Test what a regression on the covariates leaves of the series."""
        season = self.season_length_
        level = Regression(data.y, _LEVEL.design(data), _LEVEL)
        given_D = self.D if season > 1 else 0
        d, D = choose_differences(level.levels[-1], season, self.d, given_D)
        if self.d is None and level.is_exact and level.kept in ([], [0]):
            d = 1  # So that the forecast of a constant series follows later updates.
        needed = 1 + len(level.kept)
        if data.n_observed <= d + D * season + needed:  # Too short to lose rows to differences.
            d, D = self.d or 0, given_D or 0
        if data.n_observed < needed:
            needed = 2 + data.X.shape[1]
        check_length(
            self, data.n_observed, d + D * season + needed, "fewer covariates" * (needed > 2)
        )
        base = _LEVEL._replace(d=d, seasonal_d=D, season=season)
        check_size(base)
        return base

    def _search(
        self, data: Segment, base: Order, on_logs: bool, shortlist: Sequence[Candidate] = ()
    ) -> list[Candidate]:
        seasonal = (self.max_P, self.max_Q) if base.season > 1 else (0, 0)
        most = self.max_p, self.max_q, *seasonal
        return search_orders(data, base, most, self.criterion, self.stepwise, on_logs, shortlist)

    def _weigh_logs(self, plain: Candidate, logged: Candidate) -> float:
        """The share of the forecast that goes to logs, given the best model on each scale."""
        if plain.regression.is_exact or plain.score == np.inf:
            return 0.0
        # With one difference fewer, logs have one more observation to explain.
        ratio = plain.regression.n_observed / logged.regression.n_observed
        lead = plain.score - logged.score - 2 * (1 - ratio) * logged.loglikelihood
        share = float(expit(lead / _EVEN_LEAD - 1))
        if logged.regression.is_exact or not self.average:
            return float(logged.regression.is_exact or share > 0.5)
        return share if _MIN_SHARE < share < 1 - _MIN_SHARE else float(round(share))

    def _describe(self, rankings: dict[bool, list[Candidate]], data: Segment) -> None:
        """Set the attributes of the best model and the table of candidates."""
        self.log_ = self._log_share > 0.5
        best = self._averages[-1 if self.log_ else 0].models[0]
        self._keep(best, _logarithm(data) if self.log_ else data)
        self._n_warmup = max(self._averages[0].models[0].order.n_lost, 1)
        self.order_, self.seasonal_order_, self.trend_ = best.order.arguments().values()
        weights = {bool(average.logarithm): average.weights for average in self._averages}
        self._candidates = []
        for on_logs, ranked in rankings.items():
            share = self._log_share if on_logs else 1 - self._log_share
            for fit, weight in zip(ranked, chain(weights.get(on_logs, []), repeat(0.0))):
                row = {
                    "log": on_logs,
                    "loglikelihood": fit.loglikelihood,
                    self.criterion: fit.score,
                    "admissible": fit.admissible,
                    "weight": share * weight,
                }
                self._candidates.append((fit.order, row))

    def _modelled(self) -> Segment:
        outliers = self._adjustments[-1]
        data = outliers.remove(None, super()._modelled(), NO_ORIGINS, no_forecasts).data
        return _logarithm(data.segment(0)) if self.log_ else data.segment(0)

    def _each(self, state: States | None) -> Iterator[tuple[Average, AverageState | None]]:
        return zip(self._averages, state or repeat(None))

    @property
    def _shares(self) -> list[float]:
        """The weight of each average. The plain one's is never 0: it answers if logs abstain."""
        return [max(1 - self._log_share, 1e-12), self._log_share][: len(self._averages)]

    def _advance(self, state: States | None, data: Segment) -> States:
        return [average.advance(own, data) for average, own in self._each(state)]

    def _forecast(
        self, state: States | None, data: Segment, origins: np.ndarray, horizon: int
    ) -> np.ndarray:
        each = (x.forecast(own, data, origins, horizon) for x, own in self._each(state))
        return weighted_mean(self._shares, each)

    def _parts(
        self, state: States | None, data: Segment, origins: np.ndarray, horizon: int
    ) -> Parts:
        usual = usual_values(self._training)[0]
        seasons = {m for x in self._averages for model in x.models for m in model.order.seasons}

        def split(data: Data, origins: np.ndarray, horizon: int) -> Parts:
            asked = data.segment(0), origins, horizon, usual
            return averaged(self._shares, [x.parts(own, *asked) for x, own in self._each(state)])

        return with_seasons(split, sorted(seasons), data, origins, horizon)

    def _distribution(
        self, state: States | None, data: Segment, origins: np.ndarray, horizon: int
    ) -> Mixture:
        each = [x.distribution(own, data, origins, horizon) for x, own in self._each(state)]
        return Mixture(self._shares, each)
