"""The steps after the LagFeaturizer, as one model of a float table."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from sklearn import linear_model
from sklearn.base import BaseEstimator
from sklearn.linear_model import LinearRegression, Ridge

from skts.base.steps import Steps
from skts.distributions import Quantiles
from skts.history.segment import with_categories
from skts.pipeline.fit_options import Examples, FitOptions
from skts.pipeline.parts import cached, unfitted_copy
from skts.pipeline.regressors import (
    held_out_share,
    predicts_variance,
    quantile_levels,
    validation_params,
)
from skts.pipeline.ridge import fit_plain_ridge
from skts.pipeline.table_steps import Table, TableStep, check_row_by_row
from skts.preprocessing.base import SeriesTransformer

# Exact types only: a subclass may predict in another way.
_LINEAR = {
    getattr(linear_model, name)
    for name in ("LinearRegression", "Ridge", "RidgeCV", "Lasso", "LassoCV", "ElasticNet",
                 "ElasticNetCV", "HuberRegressor", "QuantileRegressor")
}  # fmt: skip


@dataclass
class TableColumns:
    """What the columns of the float table mean: the lags, then the covariates."""

    names: list[str]
    n_lags: int = 0
    categories: dict[str, pd.Index] = field(default_factory=dict)
    dtypes: dict[str, str] = field(default_factory=dict)
    """The dtype in which each covariate came, where that was not float."""

    def frame(self, table: np.ndarray | pd.DataFrame) -> Any:
        """The table, with each covariate as the user gave it."""
        if isinstance(table, pd.DataFrame) or not self.names:
            return table
        return as_given(with_categories(table, self.names, self.categories), self.dtypes)


def as_given(frame: pd.DataFrame, dtypes: dict[Any, str]) -> pd.DataFrame:
    """Give columns their own dtypes back, where that changes no value."""
    for name, dtype in dtypes.items():
        values = frame[name].to_numpy()
        if dtype == "object":
            frame[name] = values
        elif not np.isnan(values).any() and (values.astype(dtype) == values).all():
            frame[name] = values.astype(dtype)
    return frame


class TableModel:
    """Fitted copies of the later steps and the regressor."""

    def __init__(self, steps: Steps, columns: TableColumns) -> None:
        self.columns = columns
        self.steps = [TableStep(name, unfitted_copy(step)) for name, step in steps]
        self.names_out: list[str] | None = columns.names or None
        """The names of the regressor's features, if they have any."""
        self.levels = quantile_levels(self.regressor)
        """Those of the quantiles that the regressor predicts, if it predicts several."""

    @property
    def regressor(self) -> BaseEstimator:
        """The last step."""
        return self.steps[-1].estimator

    @property
    def is_linear(self) -> bool:
        """Whether a prediction is a weighted sum of the table's columns."""
        plain = len(self.steps) == 1 and not self.columns.categories
        return plain and type(self.regressor) in _LINEAR

    def fit(
        self, rows: Examples, options: FitOptions, validation: Examples | None = None
    ) -> "TableModel":
        """Fit each step. A booster stops early on ``validation``, or else on the last rows."""
        last, regressor = self.steps[-1], self.regressor
        share = held_out_share(
            regressor, options.params.get(last.name, {}), options.validation_fraction
        )
        if share and validation is None:
            rows, validation = rows.split_in_time(share)
        params = options.of_step(last.name, rows)
        if rows.weight is not None:
            params["sample_weight"] = rows.weight

        def fit(features: Table) -> None:
            is_plain = not params and validation is None
            if is_plain and fit_plain_ridge(regressor, features, rows.target):
                return
            more = {}
            if validation is not None:
                held_out = self.features(validation.table)
                held_out = np.asarray(held_out) if isinstance(features, np.ndarray) else held_out
                more = validation_params(regressor, held_out, validation.target, validation.weight)
            # The table is ours to overwrite, and copying it is a third of a linear fit. Only these
            # two are known to give the same result without the copy: LassoCV, for one, does not.
            copies = type(regressor) in (Ridge, LinearRegression) and regressor.copy_X is True
            if copies:
                regressor.copy_X = False
            regressor.fit(features, rows.target, **more | params)
            if copies:
                regressor.copy_X = True

        last.fit(fit, self._fit_transformers(rows, options), self.names_out, is_last=True)
        return self

    def _fit_transformers(self, rows: Examples, options: FitOptions) -> Any:
        own = self.columns
        floats = not own.categories and not own.dtypes and self.steps[0].ignores_names(own.names)
        data, lags = rows.table if floats else own.frame(rows.table), set(own.names[: own.n_lags])
        for at, step in enumerate(self.steps[:-1]):
            fit, names = cached(_fit_transform, options.memory), self.names_out
            latest = data[-10:].copy() if isinstance(data, pd.DataFrame | np.ndarray) else None
            step, data = fit(step, data, names, rows.target, options.of_step(step.name, rows))
            if latest is not None and not step.takes_array:
                check_row_by_row(f"the step {step.name!r}", step.estimator, step.prepare(latest))
            step.check_keeps(lags, names or [])
            self.steps[at], self.names_out = step, step.names_out(data, names)
        return data

    def predict(self, table: np.ndarray | pd.DataFrame) -> np.ndarray:
        """The regressor's outputs for each row."""
        if self.is_linear and isinstance(table, np.ndarray):
            return table @ self.regressor.coef_.T + self.regressor.intercept_
        return np.asarray(self.steps[-1].call("predict", self._transformed(table)), float)

    def predict_point(self, table: np.ndarray | pd.DataFrame) -> np.ndarray:
        """Forecasts of shape (row, step); of several quantiles, the median."""
        if (levels := self.levels) is None or hasattr(self.regressor, "predict_quantiles"):
            outputs = self.predict(table).reshape(len(table), -1)
            return outputs[:, :1] if predicts_variance(self.regressor) else outputs
        weights = [np.interp(0.5, levels, one) for one in np.eye(len(levels))]
        return self.predict_quantiles(table).swapaxes(1, 2) @ weights

    def predict_quantiles(self, table: np.ndarray | pd.DataFrame) -> np.ndarray:
        """Quantiles of shape (row, level, step), which never cross."""
        method = "predict_quantiles" if hasattr(self.regressor, "predict_quantiles") else "predict"
        values = np.asarray(self.steps[-1].call(method, self._transformed(table)), float)
        return np.sort(values.reshape(len(table), -1, values.shape[-1])).swapaxes(1, 2)

    def at_scores(self, quantiles: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """The values at normal scores, between and beyond the results of ``predict_quantiles``."""
        assert self.levels is not None
        return Quantiles(quantiles[:, 0], self.levels, quantiles).at(quantiles, scores)

    def features(self, table: np.ndarray | pd.DataFrame) -> Any:
        """The table as the regressor sees it."""
        return self.steps[-1].prepare(self._transformed(table))

    def _transformed(self, table: np.ndarray | pd.DataFrame) -> Any:
        data: Any = table if self.steps[0].takes_array else self.columns.frame(table)
        for step in self.steps[:-1]:
            data = step.call("transform", data)
            if np.ndim(data) == 1 == len(table):  # As SparsePCA gives for one row.
                data = np.reshape(data, (1, -1))
        return data


def _fit_transform(
    step: TableStep,
    data: Table,
    names: list[str] | None,
    target: np.ndarray,
    params: dict[str, Any],
) -> tuple[TableStep, Any]:
    transformer = step.estimator
    # Given y, a series step would keep a copy of its lags, which only a bare Pipeline needs.
    y = None if isinstance(transformer, SeriesTransformer) else target

    def fit(features: Table) -> Any:
        if hasattr(transformer, "fit_transform"):
            return transformer.fit_transform(features, y, **params)
        return transformer.fit(features, y, **params).transform(features)

    return step, step.fit(fit, data, names, is_last=False)
