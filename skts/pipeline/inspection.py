"""A fitted pipeline's steps and table, in the forms that other tools take."""

from collections.abc import Sequence
from copy import copy, deepcopy
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.preprocessing import FunctionTransformer

from skts.arrays import marked
from skts.base import BaseForecaster, Director, Runner
from skts.base.steps import Steps, nested
from skts.clock import Columns
from skts.clock.keys import keyed_index
from skts.clock.rows import to_pandas
from skts.hints import TableLike
from skts.history import Data, Record, owners
from skts.history.table import read_observations
from skts.pipeline.fit_options import Examples
from skts.pipeline.lag_table import LagTable
from skts.pipeline.level_effects import EffectEngine
from skts.pipeline.parts import Parts
from skts.pipeline.table_model import TableModel
from skts.pipeline.table_steps import TableStep, accepts_frames, as_frame
from skts.preprocessing.invertible import SeriesStep
from skts.preprocessing.lags import LagFeaturizer


class FittedLags(LagFeaturizer):
    """The lag step of a ``PipelineForecaster``. It reads each input as a series of its own.

    It lags the series and the past covariates, and puts any further columns after their lags.
    """

    _lagged: list[str]

    @classmethod
    def of(cls, table: LagTable) -> "FittedLags":
        """The step that makes this table's lags."""
        step, own = cls(**table.lags.get_params() | {"series_id": None}), table.columns
        parts = (name.rpartition("_lag_") for name in own.names[: own.n_lags])
        step._lagged = list(dict.fromkeys(column for column, _, lag in parts if lag.isdigit()))
        step.plan_, step.n_warmup_ = table.lags.plan_, table.lags.plan_.n_warmup
        return step

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> np.ndarray:
        """Name the lags, and then any further columns."""
        names = [] if input_features is None else list(input_features)
        others = [name for name in names if name not in self._lagged_among(names)]
        return np.array([*self.plan_.names(self._lagged), *others], dtype=object)

    def fit(self, X: TableLike, y: TableLike = None) -> Self:
        """Lag all the columns of ``X``. A clone is fitted this way, and knows of no others."""
        own = LagFeaturizer(**self.get_params()).fit(X)
        self.plan_, self.n_warmup_ = own.plan_, own.n_warmup_
        self._lagged = list(map(str, own._columns.names))
        return self

    def fit_transform(self, X: TableLike, y: TableLike = None) -> pd.DataFrame:
        """Fit, and transform the same rows."""
        return self.fit(X).transform(X)

    def _lagged_among(self, names: list[Any]) -> list[Any]:
        return self._lagged if set(self._lagged) <= set(names) else names[: len(self._lagged)]

    def transform(self, X: TableLike) -> pd.DataFrame:
        """The table of one series, whose columns are named as in ``fit`` or else come first."""
        frame = pd.DataFrame(to_pandas(X))
        lagged = self._lagged_among(list(frame))
        own = LagFeaturizer(**self.get_params())
        table = own.fit_transform(frame[lagged].set_axis(self._lagged, axis=1))
        return pd.concat([table, frame.drop(columns=lagged).rename(columns=str)], axis=1)


def fitted_steps(engine: Any, parts: Parts, record: Record) -> Steps:
    """The fitted steps of any engine, in order."""
    target = record.layout.target if isinstance(record.layout.target, str) else "y"
    engines = [engine, engine := engine.inner] if isinstance(engine, EffectEngine) else [engine]
    groups = [own.steps.groups for own in engines] if parts.series and record.is_lone else []
    steps = _callable_on_frames([step for own in groups if own for step in own[0].steps], target)
    if not hasattr(engine, "models"):
        return [*steps, (parts.final[0], engine.member)]
    steps += [(name, FittedLags.of(engine.table)) for name, _ in parts.lags]
    return steps + _passing_names(engine.models[0].steps)


def effects(engine: EffectEngine, record: Record) -> pd.Series | pd.DataFrame:
    """The slopes by their covariates' names; for many series, a row for each."""
    own, ids = engine.encoder, record.history.clock.ids
    names = [
        own.names[at] if code is None else f"{own.names[at]}={own.categories[own.names[at]][code]}"
        for at, code in engine.columns
    ]
    if ids is None:
        return pd.Series(engine.slopes[0], names, copy=True)
    return pd.DataFrame(engine.slopes, ids[: len(engine.slopes)], names, copy=True)


def _passing_names(steps: list[TableStep]) -> Steps:
    """Table steps that hand each other the column names with which they were fitted."""
    result: Steps = [(steps[0].name, steps[0].estimator)]
    for before, step in pairwise(steps):
        if step.columns is not None and _can_give_frames(before.estimator) and not step.levels:
            result[-1] = before.name, deepcopy(before.estimator).set_output(transform="pandas")
        elif step.columns is not None:
            naming = FunctionTransformer(step.prepare, feature_names_out=partial(_own_names, step))
            result.append((f"{step.name}_columns", naming))
        result.append((step.name, step.estimator))
    return result


def _own_names(step: TableStep, *_: object) -> list[str] | None:
    return step.columns


def _can_give_frames(transformer: BaseEstimator) -> bool:
    sparse = any(getattr(part, "sparse_output", False) for part in nested(transformer))
    return accepts_frames(transformer) and hasattr(transformer, "set_output") and not sparse


def _callable_on_frames(steps: Steps, target: str) -> Steps:
    """Series steps, which were fitted on arrays, as if they had been fitted on ``y.to_frame()``."""
    result, gets_frame = [], True
    for name, step in steps:
        if gets_frame:
            step = copy(step)
            step.feature_names_in_ = np.array([target], dtype=object)
        if gets_frame := gets_frame and isinstance(step, SeriesStep):
            step._columns = Columns([target])
        result.append((name, step))
    return result


def with_rows(
    model: BaseForecaster, record: Record, X: TableLike, y: TableLike
) -> tuple[Record, Data, np.ndarray]:
    """The record after these rows; its data, as the model reads it; and which rows they are."""
    rows, values = read_observations(X, y, Runner(model).needs.series_id)
    history = replace(record.history, clock=record.history.clock.with_new_ids(rows))
    record = replace(record, history=history)
    batch = Director(model).place(record, rows, values, new=True)
    record = record.updated(batch)[0]
    clock, (series, steps) = record.history.clock, batch.placed[:2]
    data = record.history.read(record.first, clock.ends, record.layout)
    record.covariates.fill(data, None)
    read = steps >= record.first[series]
    offsets = (data.bounds[:-1] - data.starts)[data.series.searchsorted(series[read])]
    return record, record.view(data), marked(offsets + steps[read], len(data))


def as_frames(
    model: TableModel, rows: Examples, data: Data, record: Record
) -> tuple[pd.DataFrame, Any]:
    """The regressor's features and target, indexed by the series and time of the target."""
    clock = record.history.clock
    if clock.ids is None:
        index = clock.grid.keys(rows.steps)
    else:
        at, steps = pd.factorize(rows.steps, sort=True)
        index = keyed_index(
            clock.ids, data.series[owners(data, rows.rows)], clock.grid.keys(steps), at
        )
    features = as_frame(model.features(rows.table), model.names_out).set_axis(index)
    if rows.target.ndim == 1:
        return features, pd.Series(rows.target, index, name=data.layout.target)
    return features, pd.DataFrame(
        rows.target, index, pd.RangeIndex(1, rows.target.shape[1] + 1, name="step")
    )
