"""The ``covariates`` transformer, run on a frame of the covariates outside the recursion."""

from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone

from skts.arrays import forward_fill
from skts.clock import Columns, Rows, read_rows
from skts.clock.rows import to_pandas
from skts.compose.pipeline.parts import mentions, nested
from skts.history import Layout, Panel, Segment
from skts.history.segment import steps_of
from skts.validation import check_cells


class Encoder:
    """Turns the covariates that are known in advance into the model's columns."""

    def __init__(self, transformer: Any, layout: Layout, past: list[Any]) -> None:
        if transformer is not None and not hasattr(transformer, "transform"):
            raise ValueError(
                f"covariates must be a transformer, such as CalendarFeaturizer(); got "
                f"{transformer!r}. Every column of X is a covariate without being listed."
            )
        self.transformer: Any = None if transformer is None else clone(transformer)
        self.known = [at for at, name in enumerate(layout.names) if name not in past]
        self.names = [layout.names[at] for at in self.known]
        self.categories = {k: v for k, v in layout.categories.items() if k not in past}
        self.n_warmup = 0
        """The earlier rows that the transformer reads."""

    def fit_transform(self, data: Segment | Panel) -> np.ndarray:
        """Fit the transformer, and return the columns of each row."""
        if self.transformer is None:
            return data.X[:, self.known]
        self._inputs = self.names, self.categories
        self._time_column = mentions(self.transformer, [data.layout.time_name])
        frame = self._frame(data.X, steps_of(data), data.layout)
        try:
            rows = self._rows(self.transformer.fit_transform(frame, forward_fill(data.y)), frame)
        except (ValueError, KeyError) as error:
            raise ValueError(
                f"The covariates transformer failed on a frame of the columns {list(frame)}, "
                f"which are those of X less the target and the past covariates: {error}"
            ) from error
        self._seen = SimpleNamespace()
        self._columns, table = Columns.fit(self._seen, rows)
        self.names, self.categories = self._columns.names, self._columns.categories
        self.n_warmup = sum(
            getattr(step, "n_warmup_", 0) for step in _fitted_inside(self.transformer)
        )
        self._start = data.starts.min()
        return table

    def transform(self, data: Segment | Panel, before: np.ndarray | None) -> np.ndarray:
        """The columns of each row; ``before`` holds the covariates of the steps before them."""
        if self.transformer is None:
            return data.X[:, self.known]
        X, steps = data.X, steps_of(data)
        if before is not None and (extra := min(self.n_warmup, steps[0] - self._start)) > 0:
            X, steps = (
                np.vstack([before[0, -extra:], X]),
                np.arange(steps[0] - extra, steps[-1] + 1),
            )
        frame = self._frame(X, steps, data.layout)
        table = self._columns.read(self._seen, self._rows(self.transformer.transform(frame), frame))
        return np.empty((len(data), 0)) if table is None else table[len(X) - len(data) :]

    def _frame(self, X: np.ndarray, steps: np.ndarray, layout: Layout) -> pd.DataFrame:
        layout = replace(layout, names=self._inputs[0], categories=self._inputs[1])
        return layout.frame(X[:, self.known], steps, self._time_column)

    def _rows(self, output: Any, frame: pd.DataFrame) -> Rows:
        output = to_pandas(output)
        if not isinstance(output, pd.DataFrame):
            check_cells("The encoded covariates", output.shape[0] * output.shape[1])
            output = pd.DataFrame(output.toarray() if sparse.issparse(output) else output)
            if all(hasattr(step, "get_feature_names_out") for step in nested(self.transformer)):
                output.columns = self.transformer.get_feature_names_out()
        return read_rows(output.set_axis(frame.index))


def _fitted_inside(transformer: Any) -> list[Any]:
    """A fitted transformer and its fitted parts, which a ColumnTransformer keeps as clones."""
    for attribute in ("transformers_", "transformer_list", "steps"):
        if hasattr(transformer, attribute):
            return [
                leaf for part in getattr(transformer, attribute) for leaf in _fitted_inside(part[1])
            ]
    return [transformer]
