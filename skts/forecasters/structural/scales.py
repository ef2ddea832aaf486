"""One regression for each series, on its values or on their logarithms."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from skts.arrays import chunks
from skts.forecasters.structural.design import MOST_ROWS, Frame, Selection, Terms
from skts.forecasters.structural.knobs import K
from skts.forecasters.structural.noise import Rhythm
from skts.forecasters.structural.regression import Batch, Effort, Fit, Prior, fit_batch, run, straightened
from skts.forecasters.structural.spread import learn_shapes, reaches
from skts.forecasters.structural.tracking import Rows
from skts.forecasters.structural.traits import Traits

_BATCH_CELLS = 600_000

Record = TypeVar("Record", bound=tuple)


class Estimates(NamedTuple):
    """What is known of each series on one scale."""

    fit: Fit
    shapes: np.ndarray
    lift: np.ndarray
    """What turns the centre of the forecast into its mean, but for outliers."""
    evidence: np.ndarray
    """The log likelihood of the one-step errors, over the root of their number."""


@dataclass
class Scale:
    """What all series share on one scale."""

    logs: bool
    selection: Selection
    terms: Terms
    prior: Prior
    effort: Effort

    def batch(self, frame: Frame, traits: Traits, series: np.ndarray) -> tuple[np.ndarray, Batch]:
        """The latest rows of some series of the frame, and their batch."""
        lengths = np.minimum(frame.data.lengths[series], MOST_ROWS)[:, None]
        steps = np.arange(lengths.max())
        rows = frame.data.bounds[1:][series, None] - lengths + np.minimum(steps, lengths - 1)
        values = traits.scaled(frame.y[rows], series[:, None], self.logs)
        values[steps >= lengths] = np.nan
        columns = frame.columns(self.selection, rows.ravel()).reshape(*rows.shape, -1)
        columns[..., 0] = steps - lengths / 2
        return rows, Batch(values, columns, frame.slots.take(rows, axis=0), traits.activity[series])

    def batches(self, frame: Frame, traits: Traits) -> Iterator[tuple[np.ndarray, np.ndarray, Batch]]:
        """Series of like length, few enough for the processor's cache; their rows; their batch."""
        lengths = np.minimum(frame.data.lengths, MOST_ROWS)
        left = np.argsort(-lengths, kind="stable")
        while len(left):
            size = max(_BATCH_CELLS // (lengths[left[0]] * (len(self.terms.size) + 10)), 1)
            series, left = left[:size], left[size:]
            yield series, *self.batch(frame, traits, series)

    def estimate(self, frame: Frame, traits: Traits) -> Estimates:
        """Fit each series of the frame."""
        rhythm, order, parts = frame.design.timetable.rhythm, [], []
        for series, _, batch in self.batches(frame, traits):
            fit, rows, _ = fit_batch(batch, self.prior, rhythm, self.effort)
            order.append(series)
            parts.append(self.assess(batch, fit, rows, rhythm))
        return take(joined(parts), np.argsort(np.concatenate(order)))

    def assess(self, batch: Batch, fit: Fit, rows: Rows, rhythm: Rhythm) -> Estimates:
        """Forecast the training rows from many origins, to learn how the errors are spread."""
        (n_series, length), ends = batch.values.shape, reaches(rhythm.pace)
        fit = straightened(fit, rows.values.reshape(n_series, length)) if self.logs else fit
        horizon, seen = min(ends[-1], length // 2), ~np.isnan(batch.values)
        spans = length - seen[:, ::-1].argmax(axis=1)
        n_origins = min(self.effort.origins, length // 2)
        # Uneven, so that the origins do not all fall at one time of a season.
        shares = np.sort(np.arange(1, n_origins + 1) * 0.618034 % 1)
        starts = (spans[:, None] * (0.2 + 0.8 * shares)).astype(np.intp)
        origins, back = np.unique(starts + rows.bounds[:-1, None], return_inverse=True)
        track = run(rows, fit, rhythm, origins, horizon)
        ahead = origins[:, None] % length + np.arange(horizon)
        actual = rows.values[origins[:, None] // length * length + np.minimum(ahead, length - 1)]
        missed = actual - track.level - bent(track.growth, fit.bend[origins // length, None]) - track.seasons.sum(axis=2)
        later = (missed / np.sqrt(np.where(ahead < length, track.variance, np.nan)))[back.ravel()]
        later = later.reshape(n_series, n_origins, horizon)
        errors = track.errors.reshape(seen.shape)
        spreads = np.where(track.spreads > 0, track.spreads, np.nan).reshape(seen.shape)
        first, count = errors / np.sqrt(spreads), np.maximum(seen.sum(axis=1) - 1, 1)
        samples = [first, *(later[..., a:b].reshape(n_series, -1) for a, b in zip(ends, ends[1:]))]
        counts = [count, *(np.minimum(K("NEFF", 3) * count / end, 4 * n_origins) for end in ends[1:])]
        freedom = fit.known.sum(axis=1)
        # Errors on the rows that were fitted are smaller than those on new ones.
        optimism = 1 + np.array([K("OPT1", 1), K("OPT2", 1.3), K("OPT3", 2)]) * ((freedom + 2) / count)[:, None]
        shapes = learn_shapes(samples, counts) * optimism[..., None]
        costs = 3 * np.log1p(first**2 / 4) + np.log(spreads) / 2 + self.logs * batch.values
        evidence = -np.nansum(costs, axis=1) - count * np.log(fit.sigma) - freedom
        most = 3 / np.sqrt(fit.activity)[:, None]
        usual = np.nan_to_num(first.clip(-most, most) * np.sqrt(spreads)) * fit.sigma[:, None]
        lift = (np.expm1(usual) if self.logs else usual).sum(axis=1) / count
        lift = np.log1p(lift) if self.logs else lift
        return Estimates(fit, shapes.astype(np.float32), lift, evidence / np.sqrt(count))

    def effects(self, frame: Frame, fit: Fit, chosen: np.ndarray | bool = True) -> np.ndarray:
        """The sum of the chosen columns' effects at each row."""
        timed, shared, driven = self.selection
        edges = np.cumsum([1, len(timed), shared.shape[1]])
        _, own, borrowed, slopes = np.split(fit.coefficients * chosen, edges, axis=1)
        result = np.zeros(len(frame.at))
        for some in chunks(len(result) * bool(np.any(chosen)), 1, 10_000):
            owner, at = frame.owner[some], frame.at[some]
            series, (table, back) = slice(owner[0], owner[-1] + 1), frame.table(at)
            weights = borrowed[series] @ shared.T
            weights[:, timed] += own[series]
            first = back.min()
            result[some] = (weights @ table[first : back.max() + 1].T)[owner - owner[0], back - first]
            if len(driven) and slopes.any():
                columns = frame.driven(self.selection, frame.features[some], at)
                result[some] += np.einsum("ij,ij->i", columns, slopes[owner])
        return result


def bent(growth: np.ndarray, bend: np.ndarray) -> np.ndarray:
    """Growth of the logarithm, slowed as that of a straight line slows."""
    return np.minimum(growth, 0) + np.log1p(np.maximum(growth, 0) * bend) / bend


def take(record: Record, series: np.ndarray) -> Record:
    """Some rows of each array in a nested record."""
    return type(record)(*(take(x, series) if isinstance(x, tuple) else x[series] for x in record))


def joined(records: list[Record]) -> Record:
    """The rows of nested records, end to end."""
    return type(records[0])(
        *(joined(list(x)) if isinstance(x[0], tuple) else np.concatenate(x) for x in zip(*records))
    )
