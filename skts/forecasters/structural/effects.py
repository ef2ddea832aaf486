"""The fitted effects, for other models to take out of a series, and for people to read."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import ndtri
from sklearn.utils.validation import check_is_fitted

from skts.arrays import marked
from skts.base import BaseForecaster, Director, Runner
from skts.base.adjustment import NO_ORIGINS, Adjustment, Predict, Removal
from skts.base.wrapper import fit_member
from skts.clock.keys import TARGET, key_columns
from skts.distributions import Distribution, Mapped
from skts.forecasters.structural.closures import stay_closed
from skts.forecasters.structural.covariates import N_ECHOES
from skts.forecasters.structural.design import Frame
from skts.forecasters.structural.forecaster import StructuralForecaster
from skts.forecasters.structural.regression import posterior_of
from skts.forecasters.structural.scales import Scale, SeriesFit, take
from skts.forecasters.structural.structure import Parameters
from skts.forecasters.structural.traits import Traits
from skts.hints import Ids
from skts.history import Data, Panel
from skts.history.sparse import SPARSE
from skts.validation import interval_levels

_CURVE_POINTS = 21
_LEAST_FACTOR = 0.15
"""A row whose effects leave less of it says too little about the rest."""


@dataclass
class StructuralEffects(Adjustment[tuple[np.ndarray, np.ndarray]]):
    """Takes a fitted model's effects out of a series, for another model to forecast the rest.

    They are those of the covariates, the holidays and the calendar. The level and the short seasons
    stay. Closed rows become missing, and are forecast as 0. The state holds the covariates' echoes,
    and the counts of sales in closed cells.
    """

    name = "calendar"
    reads_covariates = True
    model: StructuralForecaster
    longest: float = np.inf
    """Seasons of more steps than this are taken out too."""
    keeps_nights: bool = False
    """Whether closed times within a day stay 0, for a model that learns the day's shape."""

    def fit(self, data: Data) -> Removal:
        if not hasattr(self.model, "structure_"):
            self.model = fit_member(self.model, data)[0]
        return super().fit(data)

    def with_series(self, data: Panel) -> Self:
        return replace(self, model=Runner(self.model).with_series(data))

    def remove(
        self,
        state: tuple[np.ndarray, np.ndarray] | None,
        data: Data,
        origins: np.ndarray,
        predict: Predict,
    ) -> Removal:
        structure, names = self.model.structure_, self._names()
        if not names and not structure.parameters.traits.closed.any():
            return Removal(data)
        seen, rest = Runner(self.model).own_columns(data), np.empty(len(data))
        n_dates = structure.design.timetable.n_dates
        echoes, states, parts = None if state is None else state[0], [], []
        for frame, own, some in structure.frames(seen, self.model.holidays, echoes):
            offset, factor = _offset_and_factor(structure.scales, frame, own, names)
            y = (frame.y - offset) / np.where(factor > _LEAST_FACTOR, factor, np.nan)
            if self.keeps_nights and data.layout.is_intraday:
                y[np.isnan(frame.y) & (frame.data.y == 0)] = 0
            if state is None:  # A series must begin with a value.
                firsts, usual = frame.data.bounds[:-1], own.traits.unit * ~own.traits.signed
                y[firsts] = np.where(np.isnan(y[firsts]), usual, y[firsts])
            rest[data.bounds[some.start] : data.bounds[some.stop]] = y
            before = np.zeros(own.traits.closed.shape, np.int8) if state is None else state[1][some]
            sales = before.copy()
            stay_closed(frame.data.y.copy(), frame.cell, frame.owner, sales, n_dates, NO_ORIGINS, 0)
            states.append((frame.echoes, sales))
            if not len(origins):  # The parts are several times as large as the data.
                continue
            known = [
                fit.known @ s.terms.named(*names)
                for s, (fit, *_) in zip(structure.scales, own.estimates)
            ]
            fitted = own.additive.fit.habits.n_fitted
            # The effects have absorbed some of the noise, and add their own errors to a forecast.
            wider = 1 / np.maximum(1 - np.max(known, axis=0) / (fitted + 1), 0.1)
            wider[own.traits.counts] = 1  # Their zeros must stay.
            parts.append((offset, factor, frame.cell, before, wider))
        after = tuple(map(np.concatenate, zip(*states)))
        if not parts:
            return Removal(replace(data, y=rest), state=after)
        offset, factor, cell, before, wider = map(np.concatenate, zip(*parts))
        owner = np.arange(len(wider)).repeat(data.lengths)

        def restore(forecast: Distribution) -> Distribution:
            horizon = forecast.mean.shape[1]
            is_open = ~stay_closed(
                data.y.copy(), cell, owner, before.copy(), n_dates, origins, horizon
            )
            ahead = origins[:, None] + np.arange(horizon)
            plus, times = np.where(is_open, offset[ahead], 0), factor[ahead] * is_open
            extra = (wider[owner[origins], None] - 1) * times
            times, plus = times + extra, plus - extra * forecast.mean
            return Mapped(forecast, lambda rows, x: x * times[rows, None] + plus[rows, None])

        return Removal(replace(data, y=rest), restore, after)

    def _names(self) -> list[Hashable]:
        """Those of the effects that are taken out."""
        structure = self.model.structure_
        periods = structure.design.timetable.periods
        staying = [f"season_{period:g}" for period in periods if period <= self.longest]
        names = [name for scale in structure.scales for name in scale.terms.effect_names()]
        return [name for name in names if name not in staying]


def _offset_and_factor(
    scales: list[Scale], frame: Frame, own: Parameters, names: list[Hashable]
) -> tuple[np.ndarray, np.ndarray]:
    """What the named effects add to each row, and what they multiply it by."""
    traits, owner = own.traits, frame.owner
    offset, factor = np.zeros(len(owner)), np.ones(len(owner))
    for scale, (fit, *_), weight in zip(scales, own.estimates, own.weights.T):
        effects = scale.effects(frame, fit, scale.terms.named(*names))
        change = weight[owner] * (np.expm1(effects) if scale.logs else effects)
        factor += change * scale.logs
        offset += change * (traits.offset[owner] if scale.logs else 1)
    # In sparse demand all effects are factors, so that zeros stay zeros.
    sparse = (np.minimum((1 - traits.activity) / SPARSE, 1) * ~traits.signed)[owner]
    return offset * (1 - sparse) * traits.unit[owner], np.maximum(factor + sparse * offset, 0)


def learned_effects(
    model: BaseForecaster, coverage: float = 0.9, *, series: Ids = None
) -> pd.DataFrame:
    """Give each holiday's effect, and points on each covariate's curve, with intervals.

    Parameters
    ----------
    model : fitted StructuralForecaster or AutoForecaster
        The model.
    coverage : float, default=0.9
        The chance that an interval holds the effect.
    series : list, optional
        For many series, the ids, if not all.

    Returns
    -------
    DataFrame
        Indexed by any series keys, any target, and the covariate's name or ``"holidays"``.
        ``value`` is the covariate's value or the holiday's name. ``estimate``, ``lower`` and
        ``upper`` are in the units of ``y``, at the mean that it would have without that effect. A
        covariate's is that of a lasting change from its usual value.

    Examples
    --------
    >>> from skts import StructuralForecaster, learned_effects
    >>> model = StructuralForecaster(1).fit([[0], [0], [1]] * 30, [-9, -9, 21] * 30)
    >>> learned_effects(model)["estimate"].round().tolist()
    [0.0, 30.0]
    """
    check_is_fitted(model)
    if targets := getattr(model, "_targets", None):
        if type(targets.model) is not type(model):  # Each target has a model of its own.
            each = targets.model.estimators_.items()
            tables = {name: learned_effects(own, coverage, series=series) for name, own in each}
            return pd.concat(tables, names=["target"])
        ids = None if series is None else targets.with_targets(series)
        table = learned_effects(targets.model, coverage, series=ids)
        return table.rename_axis(index={TARGET: "target"})
    structural = getattr(model, "structural_", model)
    if not isinstance(structural, StructuralForecaster):
        raise ValueError(
            f"model must be a StructuralForecaster or AutoForecaster; got {type(model).__name__}. "
            "Any forecaster has forecast_components."
        )
    record = Director(model).record
    data = record.data(marked(record.numbers_of(series), len(record.first)))
    table = _effects_table(structural, Runner(structural).own_columns(data))
    reach = ndtri(interval_levels(coverage)[1]) * table.pop("standard_error")
    table = table.assign(lower=table["estimate"] - reach, upper=table["estimate"] + reach)
    numbers, ids = table.pop("series").to_numpy(np.intp), record.history.clock.ids
    keys = [] if ids is None else key_columns(ids, numbers).values()
    return table.set_index([*keys, "effect"])


def _effects_table(model: StructuralForecaster, data: Data) -> pd.DataFrame:
    table, structure = [], model.structure_
    for frame, own, _ in structure.frames(data, model.holidays):
        traits = own.traits
        for scale, (fit, *_), weights in zip(structure.scales, own.estimates, own.weights.T):
            bases = _bases(scale, frame, fit, traits) if scale.logs else {}
            for series, _, stack in scale.stacks(frame, traits):
                posterior = posterior_of(stack, take(fit, series))
                for i, root in zip(series, posterior.sizes[..., None] * posterior.root):
                    for effect, value, columns, closes in _contrasts(scale, frame, traits, i):
                        size = columns @ fit.coefficients[i]
                        error = np.linalg.norm(columns @ root) * fit.sigma[i]
                        worth = weights[i] * traits.unit[i]
                        if scale.logs:
                            worth *= bases[effect][i] if effect in bases else 1 + traits.offset[i]
                            size, error = np.expm1(size), error * np.exp(size)
                        found = (-worth, 0) if closes else (worth * size, worth * error)
                        table.append((frame.data.series[i], effect, value, *found))
    names = ["series", "effect", "value", "estimate", "standard_error"]
    return pd.DataFrame(table, columns=names).groupby(names[:3], sort=False).sum().reset_index()


def _bases(
    scale: Scale, frame: Frame, fit: SeriesFit, traits: Traits
) -> dict[Hashable, np.ndarray]:
    """What each effect multiplies, by series: the mean value with that effect divided out."""
    names, known = scale.terms.effect_names(), ~np.isnan(frame.y)
    effects = scale.each_effect(frame, fit, list(map(scale.terms.named, names)))
    factors = np.add.reduceat(np.exp(effects) * known, frame.data.bounds[:-1], axis=1)
    counts = np.add.reduceat(known, frame.data.bounds[:-1], dtype=float)
    return dict(zip(names, (1 + traits.offset) * np.maximum(counts, 1) / np.maximum(factors, 1e-9)))


def _contrasts(
    scale: Scale, frame: Frame, traits: Traits, i: int
) -> Iterator[tuple[Hashable, object, np.ndarray, bool]]:
    """The mean columns of each holiday's rows, and those of some values of each covariate.

    The last entry says whether the series is always closed then.
    """
    terms, rows = scale.terms, np.arange(*frame.data.bounds[i : i + 2])
    closed = frame.cell[rows] >= 0
    first, last = frame.times.first[frame.at[rows]], frame.times.last[frame.at[rows]]
    for source in frame.times.sources:
        for name, days in source.events.items():
            if (on := days.searchsorted(last, "right") > days.searchsorted(first)).any():
                some = rows[on & (closed == (closes := closed[on].all()))]
                columns = frame.columns(scale.selection, some).mean(axis=0)
                yield "holidays", name, columns * terms.named("holidays"), closes
    for at, each in enumerate(frame.design.drivers.covariates):
        mean, spread, low, high = (part[i, at] for part in traits.seen)
        is_curve, x = each.kind not in ("flag", "category"), frame.data.X[rows, each.position]
        values = np.linspace(low, high, _CURVE_POINTS) if is_curve else each.levels
        shut = np.isin(values, x[closed]) & ~np.isin(values, x[~closed]) & (not is_curve)
        standard = values if each.kind == "category" else (values - mean) / spread
        if each.kind == "category":
            values = np.array([*frame.data.layout.categories[each.name], "(blank)"], object)[values]
        # A week of rows evens out what varies with the time of the day or week.
        week = rows[~closed][-max(frame.rhythm.slots) :]
        values = np.exp(values) if each.kind == "elasticity" else values
        for value, feature, closes in zip(values, standard, shut):
            features = np.full((len(week), len(traits.seen.mean[i]), 1 + N_ECHOES), float(feature))
            features[..., 1:] *= each.kind != "flag"
            columns = frame.columns(scale.selection, week, features).mean(axis=0)
            yield each.name, value, columns * terms.named(each.name), closes
