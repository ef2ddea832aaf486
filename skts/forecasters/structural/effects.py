"""The fitted effects, for other models to take out of a series, and for people to read."""

from collections.abc import Hashable, Iterator

import numpy as np
import pandas as pd

from skts.clock.grids import DAY, YEAR
from skts.forecasters.structural.covariates import N_ECHOES
from skts.forecasters.structural.design import Frame, Terms
from skts.forecasters.structural.forecaster import StructuralForecaster
from skts.forecasters.structural.regression import Fit, refitted
from skts.forecasters.structural.scales import Scale, take
from skts.forecasters.structural.traits import Traits
from skts.history import Data

_CURVE_POINTS = 21
_FOLDS = 5


def known_effects(
    model: StructuralForecaster, data: Data, leave_out: bool = False
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The offset, the factor, and whether it is closed, for each row.

    ``(y - offset) / factor`` lacks the covariates, the holidays, the calendar, and the yearly season
    of daily or finer data. The level and the other seasons stay. A covariate's echoes begin at the
    first row of ``data``. With ``leave_out``, ``data`` must be the training rows, and each gets the
    effects that would have been fitted without it, by cross-validation.
    """
    structure, results = model.structure_, []
    timetable = structure.design.timetable
    yearly = [m for m in timetable.periods if timetable.step < 2 * DAY and m * timetable.step > YEAR / 2]
    staying = ["level", *(f"season_{m:g}" for m in timetable.periods if m not in yearly)]
    for frame, own, _ in structure.frames(data, model.holidays):
        traits, owner = own.traits, frame.owner
        offset, factor = np.zeros(len(owner)), np.ones(len(owner))
        for scale, (fit, *_), weight in zip(structure.scales, own.estimates, own.weights[owner].T):
            chosen = ~np.any([scale.terms.named(name) for name in staying], axis=0)
            effects = scale.effects(frame, fit, chosen)
            if leave_out:
                effects -= _own_pull(scale, frame, traits, fit, chosen)
            change = weight * (np.expm1(effects) if scale.logs else effects)
            factor += change * scale.logs
            offset += change * traits.unit[owner] * (traits.offset[owner] if scale.logs else 1)
        results.append((offset, factor, frame.cell >= 0))
    offset, factor, closed = map(np.concatenate, zip(*results))
    return offset, factor, closed


def _own_pull(scale: Scale, frame: Frame, traits: Traits, fit: Fit, chosen: np.ndarray) -> np.ndarray:
    """How far the chosen effects at each row fall when its fold is left out."""
    pull, rhythm = np.zeros(len(frame.owner)), frame.design.timetable.rhythm
    for series, rows, batch in scale.batches(frame, traits):
        # Whole days or weeks, since neighbours share their errors.
        folds = np.arange(rows.shape[1]) // rhythm.slots[0] % _FOLDS
        _, *moves = refitted(batch, take(fit, series), rhythm, [folds != k for k in range(_FOLDS)])
        moved = batch.columns @ np.stack([move * chosen for move, _ in moves], axis=2)
        seen = ~np.isnan(batch.values)
        pull[rows[seen]] = -moved[:, np.arange(len(folds)), folds][seen]
    return pull


def learned_effects(model: StructuralForecaster, data: Data) -> pd.DataFrame:
    """Each holiday's effect, and points on each covariate's curve, with their standard errors.

    ``data`` is the training rows of some series. The effects are in the units of ``y``, at the
    series' mean. A covariate's is that of a value that lasts, against its usual value.
    """
    table, structure = [], model.structure_
    for frame, own, _ in structure.frames(data, model.holidays):
        traits, rhythm = own.traits, structure.design.timetable.rhythm
        for scale, (fit, *_), weights in zip(structure.scales, own.estimates, own.weights.T):
            for series, _, batch in scale.batches(frame, traits):
                for i, root in zip(series, next(refitted(batch, take(fit, series), rhythm, []))[1]):
                    for effect, value, columns in _contrasts(scale, frame, traits, i):
                        size = columns @ fit.coefficients[i]
                        error = np.linalg.norm(columns @ root)
                        worth = weights[i] * traits.unit[i]
                        if scale.logs:
                            worth *= 1 + traits.offset[i]
                            size, error = np.expm1(size), error * np.exp(size)
                        table.append((frame.data.series[i], effect, value, worth * size, worth * error))
    names = ["series", "effect", "value", "estimate", "standard_error"]
    return pd.DataFrame(table, columns=names).groupby(names[:3], sort=False).sum().reset_index()


def _contrasts(
    scale: Scale, frame: Frame, traits: Traits, i: int
) -> Iterator[tuple[Hashable, object, np.ndarray]]:
    """The mean columns of each holiday's rows, and those of some values of each covariate."""
    terms: Terms = scale.terms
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
        values = each.levels if each.kind in ("flag", "category") else np.linspace(low, high, _CURVE_POINTS)
        standard = values if each.kind == "category" else (values - mean) / spread
        if each.kind == "category":
            values = frame.data.layout.categories[each.name][values]
        # A week of rows evens out what varies with the time of the day or week.
        week = rows[-max(frame.design.timetable.rhythm.slots) :]
        for value, feature in zip(np.exp(values) if each.kind == "elasticity" else values, standard):
            features = np.full((len(week), len(traits.seen.mean[i]), 1 + N_ECHOES), float(feature))
            features[..., 1:] *= each.kind != "flag"
            columns = frame.columns(scale.selection, week, features).mean(axis=0)
            yield each.name, value, columns * terms.named(each.name)
