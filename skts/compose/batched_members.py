"""One forecaster for each batch of a panel's series, where it treats each as it would alone."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from skts.base import BaseForecaster, Runner
from skts.base.members import Members, Result
from skts.base.wrapper import fit_long_enough, fit_member
from skts.history import Panel
from skts.history.states import box_rows, unbox_rows
from skts.parallel import map_in_batches

_BATCH_ROWS = 30_000
"""Enough to repay a batch's fixed cost. A large panel gets batches up to four times as long."""
_ALONE = -1


class BatchedMembers(Members):
    """Threads fit the batches, in compiled code. A series gets its own model only on request.

    A series that is too short, and those of a batch that fails, go through the ordinary loop,
    which names the series at fault and finds its fallback.
    """

    def __init__(self, estimator: BaseForecaster) -> None:
        super().__init__()
        self.estimator = estimator
        self.batches: dict[int, tuple[BaseForecaster, Panel]] = {}
        """Each model and its training data."""
        self.places = np.zeros((0, 2), np.intp)
        """By a series' number: its batch, and its number within that."""

    def fit(self, candidates: list[Any], data: Panel, n_jobs: int | None = None) -> np.ndarray:
        self._admit(data)
        self.places = np.vstack(
            [self.places, np.full((len(data.ids) - len(self.places), 2), _ALONE)]
        )
        self.places[data.series] = _ALONE
        state = np.empty(len(data.series), object)
        longer = data.only(Runner(self.estimator).fits_together(data))
        size = int(np.clip(len(longer) // 16, _BATCH_ROWS, 4 * _BATCH_ROWS))
        batches = longer.batches(size) if len(longer) else []
        fit = partial(_fit_batch, self.estimator)
        for fitted in map_in_batches(fit, batches, n_jobs, "batches of series", "threads"):
            if fitted is not None:
                model, batch, own = fitted
                state[data.series.searchsorted(batch.series)] = own
                self.places[batch.series, 0] = number = next(reversed(self.batches), 0) + 1
                self.places[batch.series, 1] = np.arange(len(batch.series))
                self.n_warmup[batch.series] = Runner(model).n_warmup
                self.batches = self.batches | {number: (model, batch)}
        used = set(self.places[:, 0].tolist())  # Series that were fitted again have left theirs.
        self.batches = {number: own for number, own in self.batches.items() if number in used}
        if (alone := self.places[data.series, 0] == _ALONE).any():
            state[alone] = super().fit(candidates, data.only(alone), n_jobs)
        return state

    def numbers(self) -> list[int]:
        return sorted({*self.models, *np.flatnonzero(self.places[:, 0] != _ALONE).tolist()})

    def model(self, number: int) -> BaseForecaster:
        if number in self.models:
            return self.models[number]
        batch, position = self.places[number]
        return fit_member(self.estimator, self.batches[batch][1].segment(position))[0]

    def advance(self, state: np.ndarray | None, data: Panel) -> np.ndarray:
        return np.concatenate(
            [
                Members.advance(self, own, part)
                if model is None
                else box_rows(Runner(model).advance(own, part))
                for model, own, part, _ in self._runs(state, data, data.bounds[:-1])
            ]
        )

    def _each(
        self,
        state: np.ndarray | None,
        data: Panel,
        origins: np.ndarray,
        call: Callable[..., Result],
    ) -> list[Result]:
        results = []
        for model, own, part, some in self._runs(state, data, origins):
            if model is None:
                results += super()._each(own, part, some, call)
            else:
                results.append(call(model, own, part, some))
        return results

    def _runs(self, state: np.ndarray | None, data: Panel, origins: np.ndarray) -> Iterator[tuple]:
        """For each run of series that share a batch: its model or None, state, data and origins."""
        batches, positions = self.places[data.series].T
        edges = origins.searchsorted(data.bounds)
        for first, stop in pairwise([0, *np.flatnonzero(np.diff(batches)) + 1, len(batches)]):
            if edges[first] == edges[stop]:
                continue
            own, part = state if state is None else state[first:stop], data.view(first, stop)
            some = origins[edges[first] : edges[stop]] - data.bounds[first]
            if batches[first] == _ALONE:
                yield None, own, part, some
            else:
                model = self.batches[batches[first]][0]
                part = Runner(model).own_columns(replace(part, series=positions[first:stop]))
                yield model, own if own is None else unbox_rows(own), part, some


def _fit_batch(
    estimator: BaseForecaster, batch: Panel
) -> tuple[BaseForecaster, Panel, np.ndarray] | None:
    """The model, the series that are long enough for it, and their states; None if it fails."""

    def fit(kept: Panel) -> tuple[BaseForecaster, Panel, np.ndarray]:
        size = len(kept.series)
        numbered = replace(kept, series=np.arange(size), ids=pd.RangeIndex(size))
        model, state = fit_member(estimator, numbered)
        del model._trained_on  # The batch is kept beside it, and nobody uses it on its own.
        return model, kept, box_rows(state)

    with suppress(ValueError):
        return fit_long_enough(fit, batch)
    return None
