"""The public estimator."""

from collections.abc import Hashable, Mapping, Sequence
from copy import copy
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import softmax

from skts.adjust.adjusted import Adjusted
from skts.adjust.bounds import Bounds, Floor, Limits
from skts.adjust.counts import Counts
from skts.adjust.tracking import Tracking
from skts.base import Adjustment, BaseForecaster
from skts.base.adjustment import Parts, added, total
from skts.base.wrapper import fit_member
from skts.compose.auto.candidates import (
    MANY_SERIES,
    REASONS,
    UNDATED_PACE,
    Amount,
    Task,
    adjustments_for,
    member,
    prior_odds,
)
from skts.compose.auto.leads import Leads
from skts.compose.auto.selection import Evidence, farness, gather_evidence
from skts.compose.auto.statistical import Statistical
from skts.compose.combination import Combination
from skts.compose.hedging import Hedge
from skts.distributions.combined import Weight
from skts.forecasters.structural import StructuralForecaster
from skts.forecasters.structural.effects import StructuralEffects
from skts.hints import Freq, SeasonLengths, SeriesId
from skts.history import Data, Needs, Panel, owners
from skts.parallel import progress_bar
from skts.seasons.finder import find_seasons
from skts.seasons.significance import supported_seasons
from skts.validation import as_list, check_flag, check_jobs

_FADING = 3
"""Beyond the horizon, a member that was made for it fades as this power of the step."""
_MADE_FOR_HORIZON = "boosted", "analogs", "climatology"
_HEDGED = "structural", "statistical", "climatology"
"""The members whose errors on training rows are a fair test."""
_LEAST_WEIGHT = 0.02
"""This much is taken off each weight, so that a member with less is not fitted at all."""


class AutoForecaster(Combination):
    """An accurate forecast with nothing to tune, for one series or many.

    A :class:`StructuralForecaster` finds the effects of the calendar, the holidays and the
    covariates. Other models forecast what those leave: ARIMA, exponential smoothing and Theta on
    short series, the learned model on long series and panels, and others where they suit. Their
    weights follow from the amount of data, and from their errors on its end.

    Parameters
    ----------
    season_length : float or list of float, optional
        The steps in each season, such as ``12`` or ``[7, 365.25]``. None takes them from the
        frequency or, without dates, from the data.
    horizon : int, optional
        How far ahead to train and to judge the members. None takes it from the frequency. Any
        horizon can still be forecast.
    series_id : str or list of str, optional
        The columns or index levels that name each row's series.
    holidays : str, dates, dict, table or list of these, optional
        Countries such as ``"US"``, and your own events, as in ``["US", events]``.
    effects : dict, optional
        What you know of a covariate's effect: ``"linear"``, ``"positive"``, ``"negative"`` or
        ``"elasticity"``.
    bounds : (low, high), optional
        Limits that no value and no forecast passes. Either may be None.
    past_covariates : list of str, optional
        Columns of ``X`` that are known only up to the origin.
    outliers : bool, default=True
        Whether to set outliers aside, in ``fit`` and in ``update``.
    missing_rows : {"unknown", "zero"}, default="unknown"
        What a step with no row means. ``"zero"`` suits a table of sales.
    n_jobs : int, optional
        The joblib workers for the members that are fitted to each series of a panel.
    progress : bool, default=True
        Show a progress bar once the fit has taken two seconds.
    freq : str or offset, optional
        The frequency, if it is not the commonest step; ``"rows"`` makes each row a step.

    Attributes
    ----------
    selection_ : DataFrame
        For each kind of member: its weight, its error on the end of the data, and what it suits.
    members_ : dict
        The forecasters that count, as ``fit`` left them. For one series the statistical ones are
        ``"arima"``, ``"ets"`` and ``"theta"``, and ``"log_ets"`` and ``"log_theta"``, which
        forecast the logarithm.
    weights_ : Series
        Their mean weights, which sum to 1.
    seasons_ : list of float
        The seasons that a test finds in the longest series.
    structural_ : StructuralForecaster
        The member that finds the effects, which :func:`learned_effects` lists.
    horizon_ : int
        The horizon that it trained for.
    outliers_ : Series
        The values that were set aside, those of updates included.

    Examples
    --------
    >>> from skts import AutoForecaster
    >>> from skts.datasets import load_co2
    >>> y = load_co2()
    >>> AutoForecaster().fit(y.index, y).forecast(3).round().tolist()
    [372.0, 373.0, 374.0]
    """

    _uses_covariates = _splits_covariates = _reads_targets = True
    _disagreement = 0.5, 0.125  # A member that is far wider than the rest is usually wrong.
    _odds: np.ndarray
    """By (series' number, member, near or far)."""

    def __init__(
        self,
        season_length: SeasonLengths = None,
        *,
        horizon: int | None = None,
        series_id: SeriesId = None,
        holidays: object = None,
        effects: Mapping[Hashable, str] | None = None,
        bounds: Limits | None = None,
        past_covariates: Sequence[Hashable] | None = None,
        outliers: bool = True,
        missing_rows: str = "unknown",
        n_jobs: int | None = None,
        progress: bool = True,
        freq: Freq = None,
    ) -> None:
        self.season_length = season_length
        self.horizon = horizon
        self.series_id = series_id
        self.holidays = holidays
        self.effects = effects
        self.bounds = bounds
        self.past_covariates = past_covariates
        self.outliers = outliers
        self.missing_rows = missing_rows
        self.n_jobs = n_jobs
        self.progress = progress
        self.freq = freq

    @property
    def members_(self) -> dict[str, BaseForecaster]:
        """The fitted members, by name."""
        return {name: model for name, (model, _) in self._flattened().items()}

    @property
    def weights_(self) -> pd.Series:
        """The mean weight of each member."""
        return pd.Series({name: x for name, (_, x) in self._flattened().items()}, name="weight")

    @property
    def selection_(self) -> pd.DataFrame:
        """What was chosen, and why. An error is the pinball loss, in units of the usual change."""
        self._fitted_record()
        columns = ["weight", "error", "reason"]
        table = pd.DataFrame.from_dict(self._selection, "index", columns=columns)
        table.update(super().weights_)
        return table.rename_axis("member")

    @property
    def seasons_(self) -> list[float]:
        """The seasons that an F test finds in the longest series."""
        data = self._fitted_record().data()
        longest = data.segment(int(data.lengths.argmax()))
        return supported_seasons(longest.y, find_seasons(data, self.season_length))

    @property
    def outliers_(self) -> pd.Series:
        """The values that the effects do not explain, by time, those of updates included."""
        record = self._fitted_record()
        data = record.data()
        cleaned: Data = data
        for step in adjustments_for("statistical", self._task, self._structural, data):
            seen, cleaned = cleaned, copy(step).fit(cleaned).data
        rows = np.flatnonzero(np.abs(seen.y - cleaned.y) > 0)
        return record.values_at(data, rows)

    @property
    def _needs(self) -> Needs:
        past = () if self.past_covariates is None else dict.fromkeys(as_list(self.past_covariates))
        return super()._needs._replace(categories=True, text=True, past=tuple(past))

    @property
    def _structural(self) -> StructuralForecaster:
        model = self._members["structural"]
        assert isinstance(model, StructuralForecaster)
        return model

    @property
    def structural_(self) -> StructuralForecaster:
        """The member that finds the effects."""
        self._fitted_record()
        return self._structural

    def _parts(self, state: tuple | None, data: Data, origins: np.ndarray, horizon: int) -> Parts:
        """The structural model's parts, and how the other members change its forecast.

        The mean of that change over the latest cycle belongs to the level, and the rest is "other".
        """
        structural, own = next(self._each(state))
        parts = structural.parts(own, data, origins, horizon)
        change = self._forecast(state, data, origins, horizon) - total(parts)
        cycle, sums = self._task.season, change.cumsum(axis=1)
        sums[:, cycle:] -= sums[:, :-cycle]
        lasting = sums / np.minimum(np.arange(1, horizon + 1), cycle)
        return added(parts, {"level": lasting, "other": change - lasting})

    def _flattened(self) -> dict[str, tuple[BaseForecaster, float]]:
        """Each model and its weight, where a lone series' statistical models stand by name."""
        self._fitted_record()
        found: dict[str, tuple[BaseForecaster, float]] = {}
        for name, weight in super().weights_.items():
            if isinstance(model := _unwrapped(self._members[name]), Statistical):
                shares = model.weights_
                found |= {n: (_unwrapped(x), weight * shares[n]) for n, x in model.members_.items()}
            else:
                found[name] = model, weight
        return found

    def _choose_adjustments(self, data: Data) -> list[Adjustment]:
        bounds = [] if self.bounds is None else [Bounds.of(self.bounds, self.effects)]
        leads = [Leads(self._new_structural())] if Leads.may_exist(data) else []
        return [*bounds, Counts(), Floor(), Tracking(), *leads]

    def _new_structural(self) -> StructuralForecaster:
        names = "season_length", "holidays", "effects", "outliers", "series_id"
        return StructuralForecaster(**{name: getattr(self, name) for name in names})

    def _fit_structural(self, data: Data) -> tuple[BaseForecaster, object]:
        """Fit the first member, whose seasons go into the task of the others."""
        model, state = fit_member(self._new_structural(), data)
        self._members = {"structural": model}
        timetable = self._structural.structure_.design.timetable
        self._task = Task(
            self._structural.season_lengths_,
            self.horizon_,
            self.outliers,
            list(self.effects or ()),
            list(self._needs.past),
            self.series_id,
            self.n_jobs,
            timetable.pace if timetable.step else UNDATED_PACE,
        )
        return model, state

    def _fit(self, data: Data) -> tuple:
        check_jobs(self.n_jobs)
        self._hedge = None
        self.horizon_ = data.layout.horizon(self.horizon)
        title = "AutoForecaster" if check_flag("progress", self.progress) else None
        with progress_bar(title, 4) as bar:
            fits, task = {"structural": self._fit_structural(data)}, self._task
            self._amount = Amount.of(opened := self._while_open(data))
            priors = {n: x for n, x in prior_odds(task, opened, self._amount).items() if x.any()}
            bar.update()
            if "boosted" in priors:
                fits["boosted"] = fit_member(member("boosted", task, self._structural, data), data)
            bar.update()
            evidence = Evidence.none(len(priors))
            # On a short series a backtest says too little to repay its time.
            if priors.keys() & _MADE_FOR_HORIZON:
                fitted = {name: model for name, (model, _) in fits.items()}
                evidence = gather_evidence(list(priors), task, fitted, data)
            weights = self._weigh(priors, evidence, data)
            bar.update()
            for name in [name for name, x in weights.items() if x and name not in fits]:
                fits[name] = fit_member(member(name, task, self._structural, data), data)
            state = self._keep(fits, weights)
            names = [name for name in self._members if name in _HEDGED]
            if len(names) > 1 and len(data.series) < MANY_SERIES:
                self._hedge = Hedge.of(self._members, names, data, task.season, task.horizon)
        return state

    def _while_open(self, data: Data) -> Data:
        """``data`` without the zeros of closed days, which do not make a series sparse."""
        return StructuralEffects(self._structural).fit(data).data if (data.y == 0).any() else data

    def _weigh(
        self, priors: dict[str, np.ndarray], evidence: Evidence, data: Data
    ) -> dict[str, float]:
        """Set the odds of the members that count, and return the mean weight of each."""
        shifts = np.tile(evidence.shared, (len(data.series), 1, 1))
        shifts[data.series.searchsorted(evidence.series)] += evidence.own
        odds = _shares(np.column_stack(list(priors.values())), shifts)
        kept = odds.any(axis=(0, 2))
        self._shifts, self._odds = (
            evidence.shared[kept],
            np.ones((data.series[-1] + 1, kept.sum(), 2)),
        )
        self._odds[data.series] = odds[:, kept]
        weights = dict(
            zip(priors, (odds.mean(axis=(0, 2)) / odds.mean(axis=(0, 2)).sum()).tolist())
        )
        errors = dict(zip(priors, evidence.errors.tolist()))
        self._selection = {
            name: (weights.get(name, 0.0), errors.get(name, np.nan), reason)
            for name, reason in REASONS.items()
        }
        return weights

    def _with_series(self, data: Panel) -> Self:
        return super()._with_series(data)._with_odds(self._odds, data)

    def _with_odds(self, odds: np.ndarray, data: Panel) -> Self:
        """Add those of new series, which get the evidence that all series share."""
        priors = prior_odds(self._task, self._while_open(data), self._amount)
        self._odds = np.pad(odds, ((0, max(data.series[-1] + 1 - len(odds), 0)), (0, 0), (0, 0)))
        table = pd.DataFrame(priors).reindex(columns=list(self._members), fill_value=0)
        self._odds[data.series] = _shares(table.to_numpy(), self._shifts)
        return self

    def _odds_at(self, data: Data, origins: np.ndarray, horizon: int) -> list[Weight]:
        near, far = self._odds[data.series[owners(data, origins)]].T[..., None]
        weights = near + (far - near) * farness(horizon, self.horizon_)
        fading = np.minimum(self.horizon_ / np.arange(1, horizon + 1), 1) ** _FADING
        return [
            x * fading if name in _MADE_FOR_HORIZON else x
            for name, x in zip(self._members, weights)
        ]


def _shares(priors: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """Odds by (series, member, near or far). The structural model, the first, never drops out."""
    with np.errstate(divide="ignore"):
        shares = softmax(np.log(priors)[..., None] + shifts, axis=1) - _LEAST_WEIGHT
    shares[:, 0] = np.maximum(shares[:, 0], _LEAST_WEIGHT / 2)
    return np.maximum(shares, 0)


def _unwrapped(model: BaseForecaster) -> BaseForecaster:
    return model.estimator_ if isinstance(model, Adjusted) else model
