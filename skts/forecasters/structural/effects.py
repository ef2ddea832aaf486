"""The fitted effects, for other models to take out of a series, and for people to read."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from skts.base.adjustment import NO_ORIGINS, Adjustment, Predict, Removal
from skts.base.runner import Runner
from skts.base.wrapper import fit_member
from skts.clock.grids import DAY, YEAR
from skts.distributions import Distribution, Mapped
from skts.forecasters.structural.closures import stay_closed
from skts.forecasters.structural.covariates import N_ECHOES
from skts.forecasters.structural.design import Frame
from skts.forecasters.structural.forecaster import StructuralForecaster
from skts.forecasters.structural.regression import posterior_of
from skts.forecasters.structural.scales import Scale, take
from skts.forecasters.structural.structure import Parameters
from skts.forecasters.structural.traits import Traits
from skts.history import Data, Panel
from skts.history.sparse import SPARSE

_CURVE_POINTS = 21
_LEAST_FACTOR = 0.15
"""A row whose effects leave less of it says too little about the rest."""


@dataclass
class StructuralEffects(Adjustment[tuple[np.ndarray, np.ndarray]]):
    """Takes a fitted model's effects out of a series, for another model to forecast the rest.

    They are those of the covariates, the holidays and the calendar. The level and the short seasons
    stay. Closed rows become missing, and are forecast as 0. The state holds the covariates' echoes,
    and the runs of sales in closed cells.
    """

    reads_covariates = True
    model: StructuralForecaster
    yearly: bool = True
    """Whether the yearly season of daily or finer data is taken out too."""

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
        seen, parts = Runner(self.model).own_columns(data), []
        echoes = None if state is None else state[0]
        for frame, own, _ in structure.frames(seen, self.model.holidays, echoes):
            offset, factor = _offset_and_factor(structure.scales, frame, own, names)
            y = (frame.y - offset) / np.where(factor > _LEAST_FACTOR, factor, np.nan)
            if state is None:  # A series must begin with a value.
                firsts, usual = frame.data.bounds[:-1], own.traits.unit * ~own.traits.signed
                y[firsts] = np.where(np.isnan(y[firsts]), usual, y[firsts])
            parts.append(
                (y, offset, factor, frame.cell, frame.echoes, 0 * own.traits.closed.view(np.int8))
            )
        y, offset, factor, cell, echoes, sales = map(np.concatenate, zip(*parts))
        before, owner = (
            sales if state is None else state[1],
            np.arange(len(sales)).repeat(data.lengths),
        )

        def restore(forecast: Distribution) -> Distribution:
            horizon = forecast.mean.shape[1]
            is_open = ~stay_closed(data.y.copy(), cell, owner, before.copy(), origins, horizon)
            ahead = origins[:, None] + np.arange(horizon)
            plus, times = np.where(is_open, offset[ahead], 0), factor[ahead] * is_open
            return Mapped(forecast, lambda rows, x: x * times[rows, None] + plus[rows, None])

        stay_closed(data.y.copy(), cell, owner, sales := before.copy(), NO_ORIGINS, 0)
        return Removal(replace(data, y=y), restore, (echoes, sales))

    def _names(self) -> list[Hashable]:
        """Those of the effects that are taken out."""
        structure = self.model.structure_
        step, periods = structure.design.timetable.step, structure.design.timetable.periods
        longest = YEAR / 2 / step if self.yearly and 0 < step < 2 * DAY else np.inf
        staying = [f"season_{period:g}" for period in periods if period < longest]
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


def learned_effects(model: StructuralForecaster, data: Data) -> pd.DataFrame:
    """Each holiday's effect, and points on each covariate's curve, with their standard errors.

    ``data`` is the training rows of some series. The effects are in the units of ``y``, at the
    series' mean. A covariate's is that of a value that lasts, against its usual value.
    """
    table, structure = [], model.structure_
    for frame, own, _ in structure.frames(data, model.holidays):
        traits = own.traits
        for scale, (fit, *_), weights in zip(structure.scales, own.estimates, own.weights.T):
            for series, _, stack in scale.stacks(frame, traits):
                posterior = posterior_of(stack, take(fit, series))
                for i, root in zip(series, posterior.sizes[..., None] * posterior.root):
                    for effect, value, columns in _contrasts(scale, frame, traits, i):
                        size = columns @ fit.coefficients[i]
                        error = np.linalg.norm(columns @ root) * fit.sigma[i]
                        worth = weights[i] * traits.unit[i]
                        if scale.logs:
                            worth *= 1 + traits.offset[i]
                            size, error = np.expm1(size), error * np.exp(size)
                        table.append(
                            (frame.data.series[i], effect, value, worth * size, worth * error)
                        )
    names = ["series", "effect", "value", "estimate", "standard_error"]
    return pd.DataFrame(table, columns=names).groupby(names[:3], sort=False).sum().reset_index()


def _contrasts(
    scale: Scale, frame: Frame, traits: Traits, i: int
) -> Iterator[tuple[Hashable, object, np.ndarray]]:
    """The mean columns of each holiday's rows, and those of some values of each covariate."""
    terms = scale.terms
    rows = np.arange(*frame.data.bounds[i : i + 2])
    rows = rows[frame.cell[rows] < 0]
    first, last = frame.times.first[frame.at[rows]], frame.times.last[frame.at[rows]]
    for source in frame.times.sources:
        for name, days in source.events.items():
            if len(some := rows[days.searchsorted(last, "right") > days.searchsorted(first)]):
                columns = frame.columns(scale.selection, some).mean(axis=0)
                yield "holidays", name, columns * terms.named("holidays")
    for at, each in enumerate(frame.design.drivers.covariates):
        mean, spread, low, high = (part[i, at] for part in traits.seen)
        values = (
            each.levels
            if each.kind in ("flag", "category")
            else np.linspace(low, high, _CURVE_POINTS)
        )
        standard = values if each.kind == "category" else (values - mean) / spread
        if each.kind == "category":
            values = frame.data.layout.categories[each.name][values]
        # A week of rows evens out what varies with the time of the day or week.
        week = rows[-max(frame.rhythm.slots) :]
        for value, feature in zip(
            np.exp(values) if each.kind == "elasticity" else values, standard
        ):
            features = np.full((len(week), len(traits.seen.mean[i]), 1 + N_ECHOES), float(feature))
            features[..., 1:] *= each.kind != "flag"
            columns = frame.columns(scale.selection, week, features).mean(axis=0)
            yield each.name, value, columns * terms.named(each.name)
