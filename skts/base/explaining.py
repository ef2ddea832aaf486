"""From a fitted model to the components of its forecasts."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from skts.arrays import distinct, groups
from skts.base.adjustment import Parts, added, total
from skts.base.director import Director
from skts.base.parts import usual_values
from skts.base.results import index_of
from skts.base.runner import Runner
from skts.clock.keys import keyed_index
from skts.distributions import Distribution
from skts.hints import Ids, TableLike
from skts.history import Data, Record, owners
from skts.history.record import Request
from skts.validation import check_cells

_APART = 61
"""The least steps between origins whose covariates are changed in one run. It is a prime, so that
they do not all fall at one time of a season."""


class Explainer(Director):
    """Gives the parts of forecasts as a frame, with a column for each."""

    def explain_ahead(self, horizon: int, X: TableLike, ids: Ids) -> pd.DataFrame:
        """The components of the next steps."""
        _, record, request = self._next_steps(horizon, X, None, ids)
        index, order = index_of(record, request)
        parts = self._explain(record, request)
        return _frame({name: part[order].ravel() for name, part in parts.items()}, index)

    def explain_rows(self, X: TableLike) -> pd.DataFrame:
        """The components of ``predict``. A row in the warm-up has only a level."""
        record = self.record
        batch, clock = self.read(record, X, None, new=False), record.history.clock
        (series, steps), ends = batch.placed[:2], clock.ends[batch.placed.series]
        ready = steps >= np.minimum(record.first[series] + self.warmups(series), ends)
        found: Parts = {"level": np.zeros(len(steps))}
        if not ready.all():
            early = batch.only(~ready)
            found["level"][~ready] = self.predict_batch(record, early, None)[:, 0]
        for chosen in filter(np.any, [ready & (steps < ends), steps >= ends]):
            wanted, origins = (series[chosen], steps[chosen]), np.minimum(steps, ends)[chosen]
            ahead, stride = wanted[1] - origins, int(origins.max()) + 1
            codes, position = distinct(wanted[0] * stride + origins)
            pairs, horizon = np.divmod(codes, stride), int(ahead.max()) + 1
            request = Request(*pairs, horizon, wanted, batch.on_missing("warn"))
            for name, part in self._explain(record.with_rows(batch.only(chosen)), request).items():
                column = found.setdefault(name, np.zeros(len(steps)))
                column[chosen] = part[np.arange(len(codes))[position], ahead]
        at, steps = pd.factorize(steps, sort=True)
        times = clock.grid.keys(steps)
        index = times[at] if clock.ids is None else keyed_index(clock.ids, series, times, at)
        return _frame(found, index)

    def _explain(self, record: Record, request: Request) -> Parts:
        check_cells("The forecasts", len(request.series) * request.horizon)
        self._check_horizon(request.horizon)
        if "level" in set(record.covariates.names) - set(record.covariates.static):
            raise ValueError(
                "The covariate 'level' has a component's name. Rename it and fit again."
            )
        with np.errstate(all="ignore"):
            parts = self.model._explain(record, request)
        self._check_finite(total(parts), record, request.series)
        return parts


class Split(Distribution):
    """A point forecast with its parts."""

    def __init__(self, parts: Parts) -> None:
        self.parts, self.mean = parts, total(parts)


class Splitter:
    """Splits a model's forecasts. If it cannot name its covariates' parts, they are measured.

    A covariate's part is then the change when it takes its usual value from the origin on. What
    several add only together is shared in proportion to the sizes of those changes.
    """

    def __init__(self, record: Record, series: np.ndarray) -> None:
        self.record, self.series, own = record, series, record.covariates
        self.changing = {
            at: name
            for at, name in enumerate(own.names)
            if not own.past[at] and name not in own.static
        }

    @cached_property
    def _usual(self) -> np.ndarray:
        """A row for each series, by its number."""
        data = self.record.data(np.isin(np.arange(len(self.record.first)), self.series))
        usual = np.empty((len(self.record.first), data.X.shape[1]))
        usual[data.series] = usual_values(data)
        return usual

    def split(
        self, model: Runner, state: object, data: Data, origins: np.ndarray, horizon: int
    ) -> Split:
        """Takes the arguments of ``Runner.forecast``."""
        if model.splits_covariates or not self.changing:
            return Split(model.parts(state, data, origins, horizon))
        whole, found = model.forecast(state, data, origins, horizon), Parts()
        # One origin's future is a later one's past, which must stay as it was.
        since_first = origins - origins[origins.searchsorted(data.bounds[owners(data, origins)])]
        memory = np.max(model.n_warmup)
        # A model that finds its seasons in its forecast runs on for a cycle, with usual values too.
        reach = max(horizon, memory + 1, data.layout.season_length() + 1)
        for some in groups(since_first % max(memory + reach, _APART)):
            parts = self._measure(model, state, data, origins[some], whole[some], reach)
            for name, part in parts.items():
                found.setdefault(name, np.zeros(whole.shape))[some] = part
        return Split(found)

    def _measure(
        self,
        model: Runner,
        state: object,
        data: Data,
        origins: np.ndarray,
        whole: np.ndarray,
        reach: int,
    ) -> Parts:
        own, horizon = owners(data, origins), whole.shape[1]
        rows = np.minimum(origins[:, None] + np.arange(reach), data.bounds[own + 1, None] - 1)
        columns, plain = list(self.changing), data.X.copy()
        plain[rows] = self._usual[data.series[own], None]

        def with_usual(chosen: int | list[int]) -> Data:
            X = data.X.copy()
            X[:, chosen] = plain[:, chosen]
            return replace(data, X=X)

        rest = model.parts(state, with_usual(columns), origins, horizon)
        joint = whole - total(rest)
        changes = joint[None]
        if len(self.changing) > 1:
            runs = (model.forecast(state, with_usual([x]), origins, horizon) for x in self.changing)
            changes = whole - np.array(list(runs))
        sizes = np.abs(changes)
        # Where no covariate matters alone, those that are unusual share equally.
        only_together = ~changes.any(axis=0)
        at = rows[:, :horizon][only_together]
        sizes[:, only_together] = (data.X[at] != plain[at])[:, columns].T
        changes = changes + sizes * np.nan_to_num(
            (joint - changes.sum(axis=0)) / sizes.sum(axis=0), posinf=0, neginf=0
        )
        unshared: Parts = {"level": joint - changes.sum(axis=0)}
        return added(rest, dict(zip(self.changing.values(), changes)), unshared)


def _frame(parts: Parts, index: pd.Index) -> pd.DataFrame:
    """The level comes first, and then the seasons."""
    names = sorted(parts, key=lambda name: (name != "level", not str(name).startswith("season_")))
    return pd.DataFrame({name: parts[name] for name in names}, index)
