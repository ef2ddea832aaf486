"""One regression for each series, on its values or on their logarithms."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, TypeVar

import numpy as np
from scipy.special import exprel

from skts.arrays import chunks
from skts.forecasters.structural.design import MOST_ROWS, Frame, Selection, Terms
from skts.forecasters.structural.regression import FitRecipe, SeriesFit, Solver, Stack, run
from skts.forecasters.structural.spread import learn_shapes, reaches
from skts.forecasters.structural.tracking import Habits
from skts.forecasters.structural.traits import Traits

_STACK_CELLS = 600_000

Nested = TypeVar("Nested", bound=tuple)


class Estimates(NamedTuple):
    """What is known of each series on one scale."""

    fit: SeriesFit
    shapes: np.ndarray
    lift: np.ndarray
    """What turns the centre of the forecast into its mean, but for outliers."""
    evidence: np.ndarray
    """The log likelihood of the one-step errors, tempered by the root of their number."""


@dataclass
class Scale:
    """What all series share on one scale."""

    logs: bool
    selection: Selection
    terms: Terms
    recipe: FitRecipe

    def stack(self, frame: Frame, traits: Traits, series: np.ndarray) -> tuple[np.ndarray, Stack]:
        """The latest rows of some series of the frame, and their stack."""
        lengths = np.minimum(frame.data.lengths[series], MOST_ROWS)[:, None]
        steps = np.arange(lengths.max())
        rows = frame.data.bounds[1:][series, None] - lengths + np.minimum(steps, lengths - 1)
        values = traits.scaled(frame.y[rows], series[:, None], self.logs)
        values[steps >= lengths] = np.nan
        columns = frame.columns(self.selection, rows.ravel()).reshape(*rows.shape, -1)
        columns[..., 0] = steps - lengths / 2
        slots = frame.slots.take(rows, axis=0)
        return rows, Stack(values, columns, slots, traits.activity[series], frame.rhythm)

    def stacks(
        self, frame: Frame, traits: Traits
    ) -> Iterator[tuple[np.ndarray, np.ndarray, Stack]]:
        """Series of like length, few enough for the processor's cache; their rows; their stack."""
        lengths = np.minimum(frame.data.lengths, MOST_ROWS)
        left = np.argsort(-lengths, kind="stable")
        while len(left):
            size = max(_STACK_CELLS // (lengths[left[0]] * (len(self.terms.size) + 10)), 1)
            series, left = left[:size], left[size:]
            yield series, *self.stack(frame, traits, series)

    def estimate(self, frame: Frame, traits: Traits) -> Estimates:
        """Fit each series of the frame."""
        stacks = self.stacks(frame, traits)
        order, parts = zip(
            *((series, self.assess(Solver(stack, self.recipe))) for series, _, stack in stacks)
        )
        return take(joined(list(parts)), np.argsort(np.concatenate(order)))

    def assess(self, solver: Solver) -> Estimates:
        """Fit, and forecast the training rows from many origins, to learn how errors are spread."""
        fit, stack, rows, count = solver.result(), solver.stack, solver.rows, solver.count
        (n_series, length), ends = stack.values.shape, reaches(stack.rhythm.pace)
        if self.logs:
            fit = fit._replace(
                habits=_straightened(fit, rows.values.reshape(n_series, -1), solver.spans)
            )
        horizon, n_origins = min(ends[-1], length // 2), min(self.recipe.n_origins, length // 2)
        # Uneven, so that the origins do not all fall at one time of a season.
        shares = 0.2 + 0.8 * (np.arange(1, n_origins + 1) * 0.618034 % 1)
        starts = (solver.spans * shares).astype(np.intp) + rows.bounds[:-1, None]
        origins, back = np.unique(starts.ravel(), return_inverse=True)
        track = run(rows, fit.habits, stack.rhythm, origins, horizon)
        actual = rows.values.take(origins[:, None] + np.arange(horizon), mode="clip")
        deviation = np.sqrt(np.where(track.variance > 0, track.variance, np.nan))
        later = ((actual - track.forecast) / deviation)[back].reshape(n_series, n_origins, horizon)
        spread = np.sqrt(np.where(track.spreads > 0, track.spreads, np.nan)).reshape(n_series, -1)
        first = track.errors.reshape(n_series, -1) / spread
        samples = [first, *(later[..., a:b].reshape(n_series, -1) for a, b in pairwise(ends))]
        counts = [count, *(np.minimum(1.5 * count / end, 4 * n_origins) for end in ends[1:])]
        # Errors on the rows that were fitted are smaller than those on new ones.
        freedom = fit.known.sum(axis=1)
        optimism = 1 + np.outer((freedom + 2) / count, [1, 1.5, 2.5])
        shapes = learn_shapes(samples, counts, stack.rhythm.pace) * optimism[..., None]

        spread *= fit.sigma[:, None]
        costs = 3 * np.log1p(first**2 / 4) + (logs := np.log(spread)) + self.logs * stack.values
        evidence = -(np.nansum(costs, axis=1) + freedom) / np.sqrt(count)
        most = 3 / np.sqrt(stack.activity)[:, None]
        # At the usual spread, or the large errors of a recovery would lift all later forecasts.
        usual = first.clip(-most, most) * np.exp(np.nansum(logs, axis=1) / count)[:, None]
        lift = np.nansum(np.expm1(usual) if self.logs else usual, axis=1) / count
        return Estimates(fit, shapes.astype("f4"), np.log1p(lift) if self.logs else lift, evidence)

    def effects(self, frame: Frame, fit: SeriesFit, chosen: np.ndarray | bool = True) -> np.ndarray:
        """The sum of the chosen columns' effects at each row."""
        return self.each_effect(frame, fit, [chosen])[0]

    def each_effect(
        self, frame: Frame, fit: SeriesFit, choices: Sequence[np.ndarray | bool]
    ) -> np.ndarray:
        """``effects`` for several choices. The covariates' columns are built once for all."""
        timed, shared, driven = self.selection
        edges = np.cumsum([1, len(timed), shared.shape[1]])
        results = np.zeros((len(choices), len(frame.at)))
        for some in chunks(len(frame.at) * any(map(np.any, choices)), 1, 10_000):
            owner, at, columns = frame.owner[some], frame.at[some], None
            series, (table, back) = slice(owner[0], owner[-1] + 1), frame.table(at)
            for result, chosen in zip(results, choices):
                _, own, borrowed, slopes = np.split(fit.coefficients[series] * chosen, edges, 1)
                weights = borrowed @ shared.T
                weights[:, timed] += own
                sums = weights @ table[(first := back.min()) : back.max() + 1].T
                result[some] = sums.take((owner - owner[0]) * sums.shape[1] + back - first)
                if len(driven) and slopes.any():
                    if columns is None:
                        columns = frame.driven(self.selection, frame.features[some], at)
                    result[some] += np.einsum("ij,ij->i", columns, slopes[owner - owner[0]])
        return results


def _straightened(fit: SeriesFit, values: np.ndarray, spans: np.ndarray) -> Habits:
    """Let the growth of logarithms slow down as it has so far, at most as a straight line's does.

    The power is that of a Box-Cox transform under which the thirds of the level lie in line.
    """
    third = np.where(np.isnan(values), -1, 3 * np.arange(values.shape[1]) // spans)
    means = [values.sum(1, where=third == k) / np.maximum((third == k).sum(1), 1) for k in range(3)]
    early, late = np.maximum(np.diff(means, axis=0), 0) + 0.3
    total = np.maximum(fit.coefficients[:, 0] * spans[:, 0], 1e-9)
    power = np.clip(3 * np.log(early / late) / total, 0, 1)
    habits, slower = fit.habits, exprel(-power * total)
    return habits._replace(
        drift=habits.drift * slower,
        drift_variance=habits.drift_variance * slower**2,
        bend=np.maximum(power, 0.2) * fit.sigma,
    )


def take(record: Nested, series: np.ndarray) -> Nested:
    """Some rows of each array in a nested record."""
    return type(record)(*(take(x, series) if isinstance(x, tuple) else x[series] for x in record))


def joined(records: list[Nested]) -> Nested:
    """The rows of nested records, end to end."""
    return type(records[0])(
        *(joined(list(x)) if isinstance(x[0], tuple) else np.concatenate(x) for x in zip(*records))
    )
