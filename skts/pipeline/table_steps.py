"""One step after the LagFeaturizer, and the kind of table that it is given."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer
from sklearn.preprocessing import FunctionTransformer

from skts.base.steps import nested
from skts.pipeline.parts import mentions
from skts.pipeline.regressors import (
    BOOSTERS,
    booster,
    library,
    predict_array,
    valid_names,
    with_valid_categories,
)

Table: TypeAlias = np.ndarray | pd.DataFrame | sparse.spmatrix
"""What one step hands to the next."""


@dataclass
class TableStep:
    """A step gets what it would get in a stock Pipeline, with column names where they can help."""

    name: str
    estimator: BaseEstimator
    columns: list[str] | None = None
    """The names to put on its input, if that lacks them."""
    levels: dict[str, list[Any]] = field(default_factory=dict)
    """For the regressor, the categories of each column of text."""
    takes_array: bool = False
    """Whether it needs no names to predict. A frame costs more than a small prediction does."""

    def fit(
        self, fit: Callable[[Any], Any], data: Table, names: list[str] | None, is_last: bool
    ) -> Any:
        """Choose the kind of input, and return the result of ``fit(input)``."""
        named = isinstance(data, pd.DataFrame)
        if not names or not (named or isinstance(data, np.ndarray)):
            return fit(data)
        ignores_names = self.ignores_names(names)
        if not (
            named
            or ignores_names
            or accepts_frames(self.estimator)
            or mentions(self.estimator, names)
        ):
            try:
                return fit(data)
            except (AttributeError, IndexError, KeyError):
                pass  # The user's own step reads columns by name, which a scaler has stripped.
        self.columns = valid_names(self.estimator, names)
        if ignores_names and not named and data.dtype != object:
            # Only a step that is set to give a frame needs the names, for its output.
            if not hasattr(output := fit(data), "columns"):
                vars(self.estimator)["feature_names_in_"] = np.array(names, dtype=object)
                self.takes_array = True
                return output
            ignores_names = False
        frame = self.prepare(data)
        text = [name for name, dtype in zip(frame, frame.dtypes) if dtype.kind not in "fiub"]
        if is_last and text and accepts_frames(self.estimator):
            self.levels = {name: pd.Categorical(frame[name]).categories.tolist() for name in text}
            frame = self.prepare(data)
        output = fit(frame)
        quick = is_last and library(self.estimator) in ("lightgbm", "xgboost")
        self.takes_array = not text and (ignores_names or quick) and not hasattr(output, "columns")
        return output

    def ignores_names(self, names: list[str]) -> bool:
        """Whether this is a plain scikit-learn estimator, to which a frame is just an array."""
        step = self.estimator
        if library(step) != "sklearn" or isinstance(step, ColumnTransformer | FunctionTransformer):
            return False
        values = [v for v in vars(step).values() if not isinstance(v, int | float | None)]
        in_place = vars(step).get("copy") is False  # It may have to read the table twice.
        return not (in_place or any(map(_holds_estimator, values)) or mentions(values, set(names)))

    def prepare(self, data: Table) -> Any:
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
        return with_valid_categories(self.estimator, frame) if self.levels else frame

    def call(self, method: str, data: Table) -> Any:
        """Transform or predict the output of the step before."""
        if not (self.takes_array and isinstance(data, np.ndarray)):
            return getattr(self.estimator, method)(self.prepare(data))
        if booster(self.estimator):
            return predict_array(self.estimator, data)
        nameless = object.__new__(type(self.estimator))  # Far quicker than copy.copy.
        vars(nameless).update(vars(self.estimator))
        vars(nameless).pop("feature_names_in_", None)
        return getattr(nameless, method)(data)

    def names_out(self, output: Table, names: list[str] | None) -> list[str] | None:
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
        table, listed, used = pd.Series(names, names), set[str](), set[str]()
        for name, part, columns in self.estimator.transformers_:
            own = set(names) - listed if name == "remainder" else _selected(table, columns)
            listed |= own
            used |= set() if isinstance(part, str) and part == "drop" else own
        if not used & lags:
            raise ValueError(
                f"The ColumnTransformer {self.name!r} drops every lag, since it keeps only the "
                "columns that it lists. Set remainder='passthrough', or move it out of the "
                "pipeline: PipelineForecaster(pipe, covariates=the_column_transformer)."
            )


def check_row_by_row(name: str, transformer: BaseEstimator, data: Table) -> None:
    """Refuse a user's own fitted transformer whose result for a row depends on those before it."""
    if accepts_frames(transformer) or not isinstance(data, pd.DataFrame | np.ndarray):
        return

    def last_row(count: int) -> pd.DataFrame:
        rows = (data.iloc if isinstance(data, pd.DataFrame) else data)[-count:].copy()
        return as_frame(transformer.transform(rows), None).select_dtypes("number").iloc[-1:]

    alone, again, together = last_row(1), last_row(1), last_row(10)
    if alone.equals(again) and alone.shape == together.shape:  # A random step cannot be judged.
        a, b = (row.to_numpy(float, na_value=np.nan) for row in (alone, together))
        if not np.allclose(a, b, rtol=1e-3, atol=1e-6, equal_nan=True):
            raise ValueError(
                f"The result of {name} for a row depends on other rows, which a forecast does not "
                "have. To lag a covariate, use covariates=LagFeaturizer(...) or past_covariates."
            )


def as_frame(data: Table, names: list[str] | None) -> pd.DataFrame:
    """Any step's output as a pandas frame."""
    if isinstance(data, pd.DataFrame):
        return data
    dense = sparse.csr_array(data).toarray() if sparse.issparse(data) else np.asarray(data)
    return pd.DataFrame(dense, columns=names)


def accepts_frames(step: BaseEstimator) -> bool:
    """Whether a step is known to take a frame wherever it takes an array."""
    return all(
        library(part) in ("sklearn", "skts", *BOOSTERS)
        and not isinstance(part, FunctionTransformer)
        for part in nested(step)
    )


def _holds_estimator(value: object) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_holds_estimator, value))
    return hasattr(value, "fit")


def _selected(names: pd.Series, columns: object) -> set[str]:
    """The names that a ColumnTransformer's selection stands for, by label or by position."""
    labels = [columns.start, columns.stop] if isinstance(columns, slice) else columns
    return set(np.atleast_1d((names.loc if mentions(labels, names) else names.iloc)[columns]))
