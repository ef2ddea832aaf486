"""One step after the LagFeaturizer, and the kind of table that it is given."""

import copy
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.compose import ColumnTransformer
from sklearn.preprocessing import FunctionTransformer

from skts.compose.pipeline.parts import mentions, nested
from skts.compose.pipeline.regressors import (
    BOOSTERS,
    acceptable,
    acceptable_names,
    library,
)


@dataclass
class TableStep:
    """A step gets what it would get in a stock Pipeline, with column names where they can help."""

    name: str
    estimator: Any
    columns: list[str] | None = None
    """The names to put on its input, if that lacks them."""
    levels: dict[str, list[Any]] = field(default_factory=dict)
    """For the regressor, the categories of each column of text."""
    takes_array: bool = False
    """Whether it needs no names to predict. A frame costs more than a small prediction does."""

    def fit(self, fit: Any, data: Any, names: list[str] | None, is_last: bool) -> Any:
        """Choose the kind of input, and return the result of ``fit(input)``."""
        named = isinstance(data, pd.DataFrame)
        if not names or not (named or isinstance(data, np.ndarray)):
            return fit(data)
        if not (named or is_familiar(self.estimator) or mentions(self.estimator, set(names))):
            try:
                return fit(data)
            except (AttributeError, IndexError, KeyError):
                pass  # The user's own step reads columns by name, which a scaler has stripped.
        self.columns = acceptable_names(self.estimator, names)
        frame = self.prepare(data)
        numeric = frame.dtypes.map(lambda dtype: dtype.kind in "fiub")
        if is_last and not numeric.all() and is_familiar(self.estimator):
            self.levels = {
                name: pd.Categorical(frame[name]).categories.tolist()
                for name in numeric.index[~numeric]
            }
            frame = self.prepare(data)
        self.takes_array = bool(numeric.all()) and _ignores_names(self.estimator, names)
        return fit(frame)

    def prepare(self, data: Any) -> Any:
        """The output of the step before, as this step was given it in training."""
        if self.columns is None:
            return data
        if isinstance(data, pd.DataFrame):
            frame = data if list(data) == self.columns else data.set_axis(self.columns, axis=1)
        else:
            frame = pd.DataFrame(data, columns=self.columns, copy=False)
            frame = frame.infer_objects() if data.dtype == object else frame
        for name, levels in self.levels.items():
            if not isinstance(frame[name].dtype, pd.CategoricalDtype):
                codes = pd.Index(levels).get_indexer(frame[name])
                frame = frame.assign(**{name: pd.Categorical.from_codes(codes, levels)})
        return acceptable(self.estimator, frame) if self.levels else frame

    def call(self, method: str, data: Any) -> Any:
        """Transform or predict the output of the step before."""
        if self.takes_array and isinstance(data, np.ndarray):
            nameless = copy.copy(self.estimator)
            vars(nameless).pop("feature_names_in_", None)
            return getattr(nameless, method)(data)
        return getattr(self.estimator, method)(self.prepare(data))

    def names_out(self, output: Any, names: list[str] | None) -> list[str] | None:
        """The names of the columns of a fitted transformer's output, if it has any."""
        if hasattr(output, "columns"):
            given = list(output.columns)
        else:
            try:
                given = list(self.estimator.get_feature_names_out(names))
            except AttributeError:  # A composite has the method even if one of its parts has not.
                return None
        fits = len(set(given)) == output.shape[1] and all(isinstance(n, str) for n in given)
        return given if fits else None

    def check_keeps(self, lags: set[str], names: list[str]) -> None:
        """Refuse a fitted ColumnTransformer that selects none of the lag columns before it."""
        if not isinstance(self.estimator, ColumnTransformer) or not lags & set(names):
            return
        table, used = pd.Series(names, names), set[str]()
        for _, part, columns in self.estimator.transformers_:
            if not (isinstance(part, str) and part == "drop"):
                by_name = mentions(getattr(columns, "stop", columns), names) or mentions(
                    getattr(columns, "start", None), names
                )
                used.update(np.atleast_1d((table.loc if by_name else table.iloc)[columns]))
        if not used & lags:
            raise ValueError(
                f"The ColumnTransformer {self.name!r} drops every lag, since it keeps only the "
                "columns that it lists. Set remainder='passthrough', or move it out of the "
                "pipeline: PipelineForecaster(pipe, covariates=the_column_transformer)."
            )


def as_frame(data: Any, names: list[str] | None) -> pd.DataFrame:
    """Any step's output as a pandas frame."""
    if isinstance(data, pd.DataFrame):
        return data
    return pd.DataFrame(
        data.toarray() if sparse.issparse(data) else np.asarray(data), columns=names
    )


def is_familiar(step: Any) -> bool:
    """Whether a step is known to take a frame wherever it takes an array."""
    return all(
        library(part) in ("sklearn", "skts", *BOOSTERS)
        and not isinstance(part, FunctionTransformer)
        for part in nested(step)
    )


def _ignores_names(step: Any, names: list[str]) -> bool:
    lone = len(nested(step)) == 1 and not isinstance(step, ColumnTransformer | FunctionTransformer)
    return lone and library(step) == "sklearn" and not mentions(step, set(names))
