"""The ``covariates`` transformer, run on a frame of the covariates outside the recursion."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from types import SimpleNamespace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin, clone

from skts.arrays import forward_fill, ranges
from skts.base.steps import nested
from skts.clock import Columns, Rows, read_rows
from skts.clock.rows import to_pandas
from skts.estimator import Estimator
from skts.hints import TableLike
from skts.history import Data, Layout, Panel, steps_of
from skts.pipeline.parts import mentions
from skts.pipeline.table_model import as_given
from skts.pipeline.table_steps import Table, as_frame, check_row_by_row
from skts.preprocessing.invertible import InvertibleFilter
from skts.preprocessing.lag_plan import LagPlan
from skts.preprocessing.lags import LagFeaturizer
from skts.validation import check_cells

Selection = slice | np.ndarray


@dataclass
class Encoder:
    """Turns the covariates that are known in advance into the model's columns."""

    transformer: Any
    known: list[int]
    """The positions of the covariates that are known in advance."""
    names: list[Any]
    categories: dict[Any, pd.Index]
    dtypes: dict[Any, str] = field(default_factory=dict)
    """These three describe the result. ``_inputs`` holds them for the transformer's input."""
    keys: dict[Any, pd.Index] = field(default_factory=dict)
    """The levels of the id columns that a step reads. They follow the covariates."""
    n_warmup: int = 0
    """The earlier rows that the transformer reads."""
    _inputs: Any = None
    _time_column: bool = False
    _seen: Any = None
    """Holds scikit-learn's ``*_in_`` attributes of the transformer's output, for ``_columns``."""
    _columns: Any = None
    _start: int = 0

    @classmethod
    def of(
        cls, transformer: BaseEstimator, data: Data, past: list[Any], keys: list[Any]
    ) -> "Encoder":
        """An unfitted encoder of the covariates that are not ``past``, and of these ``keys``."""
        if transformer is not None and not hasattr(transformer, "transform"):
            raise ValueError(
                f"covariates must be a transformer, such as CalendarFeaturizer(); got "
                f"{transformer!r}. Every column of X is a covariate without being listed."
            )
        layout = data.layout
        known = [at for at, name in enumerate(layout.names) if name not in past]
        names = [layout.names[at] for at in known]
        levels = {
            key: data.ids.unique(key).sort_values() for key in keys if isinstance(data, Panel)
        }
        categories = {k: v for k, v in layout.categories.items() if k in names} | levels
        dtypes = {k: v for k, v in layout.dtypes.items() if k in names}
        dtypes |= {
            key: "int64" if own.dtype.kind in "iu" else "object" for key, own in levels.items()
        }
        transformer = None if transformer is None else clone(transformer)
        return cls(transformer, known, [*names, *levels], categories, dtypes, levels)

    def layout(self, whole: Layout) -> Layout:
        """What the columns of the result mean."""
        return replace(whole, names=self.names, categories=self.categories, dtypes=self.dtypes)

    def fit_transform(self, data: Data) -> np.ndarray:
        """Fit the transformer, and return the columns of each row."""
        if self.transformer is None:
            return self.transform(data, None)
        self._inputs, self._start = (self.names, self.categories, self.dtypes), data.starts.min()
        self._time_column = mentions(self.transformer, [data.layout.time_name])
        if isinstance(data, Panel):
            self.transformer, self.n_warmup = _in_row_order(self.transformer)
        frame, source, own = self._frame(data, None)
        try:
            rows = self._rows(
                self.transformer.fit_transform(frame, forward_fill(data.y)[source]), frame
            )
        except (ValueError, KeyError) as error:
            raise ValueError(
                f"The covariates transformer failed on a frame of the columns {list(frame)}, "
                f"which are those of X less the target and the past covariates: {error}"
            ) from error
        self._seen = SimpleNamespace()
        self._columns, table = Columns.fit(self._seen, rows)
        self.names, self.categories = self._columns.names, self._columns.categories
        self.dtypes = self._columns.dtypes
        self.n_warmup += sum(
            getattr(step, "n_warmup_", 0) for step in _fitted_inside(self.transformer)
        )
        if not self.n_warmup:
            check_row_by_row("the covariates transformer", self.transformer, frame)
        return table[own]

    def transform(self, data: Data, before: np.ndarray | None) -> np.ndarray:
        """The columns of each row; ``before`` holds the covariates before each series."""
        if self.transformer is None:
            return self._matrix(data, data.X, data.lengths)
        frame, _, own = self._frame(data, before)
        table = self._columns.read(self._seen, self._rows(self.transformer.transform(frame), frame))
        return np.empty((len(data), 0)) if table is None else table[own]

    def tails(self, data: Data, before: np.ndarray | None) -> np.ndarray:
        """Each series' last ``n_warmup`` rows of covariates: the ``before`` of later data."""
        X = self._with_earlier(data, before, self.n_warmup)[0]
        ends = np.cumsum(data.lengths + self.n_warmup)
        return X[ends[:, None] + np.arange(-self.n_warmup, 0)]

    def _matrix(self, data: Data, X: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        if not (self.keys and isinstance(data, Panel)):
            return X[:, self.known]
        ids = data.ids[data.series]
        codes = [own.get_indexer(ids.get_level_values(key)) for key, own in self.keys.items()]
        return np.hstack([X[:, self.known], np.transpose(codes).repeat(lengths, axis=0)])

    def _with_earlier(
        self, data: Data, before: np.ndarray | None, extra: int
    ) -> tuple[np.ndarray, Selection, Selection]:
        """The covariates, with ``extra`` rows put before each series.

        Also returns the row of ``data`` that each of these rows comes from, and which of them are
        not extra.
        """
        if not extra:
            return data.X, slice(None), slice(None)
        firsts, lengths = data.bounds[:-1], data.lengths + extra
        source = np.maximum(ranges(firsts - extra, lengths), firsts.repeat(lengths))
        X, starts = data.X[source], np.cumsum(lengths) - lengths
        if before is not None:
            X[starts[:, None] + np.arange(extra)] = before[:, -extra:]
        return X, source, ranges(starts + extra, data.lengths)

    def _frame(
        self, data: Data, before: np.ndarray | None
    ) -> tuple[pd.DataFrame, Selection, Selection]:
        """The transformer's input, with the last two results of ``_with_earlier``."""
        extra = self.n_warmup
        if not isinstance(data, Panel):  # Its steps remember the training data themselves.
            extra = 0 if before is None else max(min(extra, data.start - self._start), 0)
        X, source, own = self._with_earlier(data, before, extra)
        steps = (
            steps_of(data)[source]
            if isinstance(data, Panel)
            else data.start + np.arange(-extra, len(data))
        )
        names, categories, dtypes = self._inputs
        layout = replace(data.layout, names=names, categories=categories)
        frame = layout.frame(self._matrix(data, X, data.lengths + extra), steps, self._time_column)
        return as_given(frame, dtypes), source, own

    def _rows(self, output: Table, frame: pd.DataFrame) -> Rows:
        output = to_pandas(output)
        if not isinstance(output, pd.DataFrame):
            check_cells("The encoded covariates", output.shape[0] * output.shape[1])
            output = as_frame(output, None)
            if all(hasattr(step, "get_feature_names_out") for step in nested(self.transformer)):
                output.columns = self.transformer.get_feature_names_out()
        return read_rows(output.set_axis(frame.index))


class InRowOrder(TransformerMixin, Estimator):
    """Runs a step with memory down the rows, whatever their times, as a panel needs."""

    def __init__(self, step: BaseEstimator) -> None:
        self.step = step

    def fit(self, X: TableLike, y: TableLike = None) -> Self:
        """Learn the names of the columns."""
        self.step_ = clone(self.step).set_params(freq=None, series_id=None).fit(self._numbered(X))
        return self

    def transform(self, X: TableLike) -> Any:
        """Transform the rows, with no history before the first."""
        result = clone(self.step_).fit_transform(self._numbered(X))
        return result.set_axis(X.index) if isinstance(X, pd.DataFrame) else result

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> np.ndarray:
        """The names that the step gives."""
        return self.step_.get_feature_names_out(input_features)

    def _numbered(self, X: TableLike) -> Any:
        return X.reset_index(drop=True) if isinstance(X, pd.DataFrame) else X


def _in_row_order(transformer: BaseEstimator) -> tuple[Any, int]:
    """The transformer with its steps with memory wrapped, and the earlier rows that they read."""
    if isinstance(transformer, LagFeaturizer):
        return InRowOrder(transformer), LagPlan.of(transformer).n_warmup
    if isinstance(transformer, InvertibleFilter):
        return InRowOrder(transformer), clone(transformer).count_warmup()
    total = 0
    for name, part in transformer.get_params().items():
        if isinstance(part, LagFeaturizer | InvertibleFilter):
            wrapped, warmup = _in_row_order(part)
            transformer.set_params(**{name: wrapped})
            total += warmup
    return transformer, total


def _fitted_inside(transformer: BaseEstimator) -> list[Any]:
    """A fitted transformer and its fitted parts, which a ColumnTransformer keeps as clones."""
    for attribute in ("transformers_", "transformer_list", "steps"):
        if hasattr(transformer, attribute):
            return [
                leaf for part in getattr(transformer, attribute) for leaf in _fitted_inside(part[1])
            ]
    return [transformer]
