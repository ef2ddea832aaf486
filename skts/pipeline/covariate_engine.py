"""A regressor on the covariates alone, as a forecaster."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from skts.arrays import forward_fill
from skts.base.steps import nested
from skts.distributions import Distribution, Quantiles
from skts.history import Data, Panel, steps_of
from skts.pipeline.encoding import Encoder
from skts.pipeline.fit_options import Examples, FitOptions
from skts.pipeline.parts import Parts, mentions
from skts.pipeline.table_model import TableColumns, TableModel, as_given
from skts.pipeline.table_steps import accepts_frames
from skts.preprocessing.calendar import CalendarFeaturizer


@dataclass
class CovariateEngine:
    """The steps get the covariates as a frame indexed by time. The state is the last covariates."""

    encoder: Encoder
    models: list[TableModel] = field(default_factory=list)
    as_array: bool = False
    time_column: bool = False
    complete: list[int] = field(default_factory=list)
    """The covariates that were never missing in training."""
    changing: list[int] = field(default_factory=list)
    """Those that changed within a series."""
    n_warmup: int = 1

    def fit(self, parts: Parts, data: Data, options: FitOptions) -> np.ndarray:
        """Fit the steps to the rows that have a value."""
        steps, layout = [*parts.table, parts.final], data.layout
        known, first = self.encoder.fit_transform(data), steps[0][1]
        reads_times = any(isinstance(part, CalendarFeaturizer) for part in nested(first))
        reads_any = bool(parts.table) and not accepts_frames(first)
        self.time_column = (
            layout.time_name is not None
            and self.encoder.transformer is None
            and (reads_any or mentions(steps, [layout.time_name]))
        )
        if not (known.shape[1] or reads_times or (reads_any and layout.times)):
            raise ValueError(
                "There is nothing to regress on: X has no covariates, and the pipeline no lags. "
                "Put the regressor after a LagFeaturizer, as in "
                "make_pipeline(LagFeaturizer(12), Ridge())."
            )
        numbered = self.encoder.names == list(range(known.shape[1]))
        self.as_array = numbered and bool(known.shape[1]) and not reads_times
        self.complete = np.flatnonzero(~np.isnan(known[~np.isnan(data.y)]).any(axis=0)).tolist()
        low, high = (f.reduceat(known, data.bounds[:-1]) for f in (np.fmin, np.fmax))
        self.changing = np.flatnonzero((low < high).any(axis=0)).tolist()
        rows = self._examples(data, known, np.ones(len(data), bool))
        names = [] if self.as_array else list(rows.table)
        columns = TableColumns(names if all(isinstance(name, str) for name in names) else [])
        validation = options.validation and self._examples_of(*options.validation)
        self.models = [TableModel(steps, columns).fit(rows, options, validation)]
        return self.advance(None, data)

    def examples(self, data: Data, chosen: np.ndarray, step: int) -> tuple[TableModel, Examples]:
        """The model, and its rows for the chosen targets."""
        return self.models[0], self._examples_of(data, chosen)

    def with_series(self, parts: Parts, data: Panel) -> "CovariateEngine":
        """This engine, which fits nothing to each series and so serves new ones as it is."""
        return self

    def advance(self, state: np.ndarray | None, data: Data) -> np.ndarray:
        """The state after ``data``."""
        return self.encoder.tails(data, state)

    def forecast(
        self, state: np.ndarray | None, data: Data, origins: np.ndarray, horizon: int
    ) -> np.ndarray:
        """Forecasts from rows of ``data``."""
        table, position = self._table_ahead(state, data, origins, horizon)
        return self.models[0].predict_point(table)[position, 0]

    def distribution(
        self, state: np.ndarray | None, data: Data, origins: np.ndarray, horizon: int
    ) -> Distribution:
        """The quantiles that the regressor predicts."""
        model, (table, position) = self.models[0], self._table_ahead(state, data, origins, horizon)
        assert model.levels is not None
        values = model.predict_quantiles(table)[position, :, 0].swapaxes(1, 2)
        return Quantiles(model.predict_point(table)[position, 0], model.levels, values)

    def _table_ahead(
        self, state: np.ndarray | None, data: Data, origins: np.ndarray, horizon: int
    ) -> tuple[np.ndarray | pd.DataFrame, np.ndarray]:
        """The table of the steps to forecast, and the row in it of each origin's steps."""
        rows, position = np.unique(origins[:, None] + np.arange(horizon), return_inverse=True)
        known = self.encoder.transform(data, state)
        # The steps of a gap have no row. Their forecasts go unused, but must not fail.
        missing = np.isnan(known)
        absent = missing[:, self.complete].any(axis=1) & missing[:, self.changing].all(axis=1)
        if absent.any():
            filled = np.nan_to_num(forward_fill(known, leading=True))
            known = np.where(absent[:, None], filled, known)
        table = self._table(data, known, rows)
        return table, position.reshape(len(origins), horizon)

    def _examples_of(self, data: Data, chosen: np.ndarray) -> Examples:
        return self._examples(data, self.encoder.transform(data, None), chosen)

    def _examples(self, data: Data, known: np.ndarray, chosen: np.ndarray) -> Examples:
        rows = np.flatnonzero(chosen & ~np.isnan(data.y))
        weight = None if data.weight is None else data.weight[rows]
        return Examples(
            self._table(data, known, rows), data.y[rows], weight, rows, steps_of(data)[rows]
        )

    def _table(self, data: Data, known: np.ndarray, rows: np.ndarray) -> np.ndarray | pd.DataFrame:
        if self.as_array:
            return known[rows]
        layout = self.encoder.layout(data.layout)
        return as_given(
            layout.frame(known[rows], steps_of(data)[rows], self.time_column), layout.dtypes
        )
