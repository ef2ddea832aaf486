"""The steps after the LagFeaturizer, as one model of a float table."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn import linear_model
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from skts.compose.pipeline.parts import Steps, mentions, nested
from skts.history.segment import with_categories

# Exact types only: a subclass may predict in another way.
_LINEAR = {
    getattr(linear_model, name)
    for name in ("LinearRegression", "Ridge", "RidgeCV", "Lasso", "LassoCV", "ElasticNet",
                 "ElasticNetCV", "HuberRegressor", "QuantileRegressor")
}  # fmt: skip


class TableModel:
    """Clones of the later steps and the regressor. They get column names only if they need them,
    since a frame costs scikit-learn more than a small prediction does."""

    def __init__(self, steps: Steps, names: list[str], categories: dict[Any, pd.Index]) -> None:
        self.steps = [(name, clone(step)) for name, step in steps]
        self.regressor = self.steps[-1][1]
        self.is_linear = len(steps) == 1 and type(self.regressor) in _LINEAR and not categories
        self.is_stateful = bool(getattr(self.regressor, "stateful", False))
        self.categories, self.names = categories, None
        if not self.is_linear and (
            categories or any(_needs_names(step, names) for _, step in steps)
        ):
            self.names = pd.Index(names)
        self.head = Pipeline(self.steps[:-1]) if len(steps) > 1 else None
        if self.head is not None and self.names is not None:
            self.head.set_output(transform="pandas")

    def fit(self, table: np.ndarray, target: np.ndarray, weight: np.ndarray | None) -> "TableModel":
        """Fit to a table that may be overwritten."""
        features = self._named(table)
        if self.head is not None:
            features = self.head.fit_transform(features, target)
        copies = self.is_linear and getattr(self.regressor, "copy_X", False)
        if copies:  # The table is ours, and is the largest thing in memory.
            self.regressor.copy_X = False
        self.regressor.fit(
            features, target, **({} if weight is None else {"sample_weight": weight})
        )
        if copies:
            self.regressor.copy_X = True
        return self

    def predict(self, table: np.ndarray) -> np.ndarray:
        """Predict each row."""
        if self.is_linear:
            return table @ self.regressor.coef_.T + self.regressor.intercept_
        return np.asarray(self.regressor.predict(self.features(table)))

    def features(self, table: np.ndarray) -> Any:
        """The table as the regressor sees it."""
        return self._named(table) if self.head is None else self.head.transform(self._named(table))

    def _named(self, table: np.ndarray) -> Any:
        return table if self.names is None else with_categories(table, self.names, self.categories)


def _needs_names(step: Any, names: list[str]) -> bool:
    return mentions(step, set(names)) or any(
        isinstance(part, ColumnTransformer | FunctionTransformer)
        or not type(part).__module__.startswith("sklearn.")
        for part in nested(step)
    )
