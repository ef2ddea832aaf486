"""Refuse a bare ``Pipeline`` that would hand its regressor each row's own target.

A step sees only its own input, so it cannot tell that a ``FeatureUnion`` passes ``y`` beside it.
It therefore looks up the call stack for the ``Pipeline`` that is being fitted, and tries a copy of
its transformers on two values of one row's target. Nothing of the pipeline itself is changed.
A union with ``n_jobs`` fits its branches in other threads or processes, where this finds nothing.
"""

import inspect
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.pipeline import Pipeline

from skts.base import BaseForecaster
from skts.clock.rows import is_foreign, like_input, to_pandas
from skts.history.copies import resemblance
from skts.preprocessing.levels import numeric_targets
from skts.preprocessing.panels import read_series_rows
from skts.validation import quietly

_SHARES = 0.0137, 0.9863
"""Where the two values lie in the column's range: far apart, and unlikely to be in the data."""


def check_no_leak() -> None:
    """Raise if the pipeline that is fitting the calling step lets a row see its own target."""
    if (found := _fit_in_progress()) is None:
        return
    (*steps, final), X, y = found
    inside = [final, *final.get_params().values()] if hasattr(final, "get_params") else []
    if any(map(_hides_own_row, [*steps, *inside])):
        return
    columns = []
    # If the trial cannot run, the real fit that follows gives the better message.
    with quietly(), suppress(ValueError, TypeError):
        columns = _leaking_columns(steps, X, y)
    if columns:
        raise ValueError(
            f"Column {columns[0]!r} of X is the target, and this pipeline would hand "
            f"{type(final).__name__} each row's own value of it. Every path from that column must "
            "pass a LagFeaturizer: put one after the other steps, or end each branch of a union "
            "with one, as in make_pipeline(Differencer(), LagFeaturizer(3)). To keep covariates "
            "unlagged, select them by name in a ColumnTransformer."
        )


def check_lags_are_read(many_series: bool) -> None:
    """Raise if the pipeline ends in a forecaster that would ignore its lags, or mix its series."""
    found = _fit_in_progress()
    if found is None or not isinstance(final := found[0][-1], BaseForecaster):
        return
    needs = final._needs
    if not needs.covariates or (many_series and needs.series_id is None):
        problem = "would read these many series as one" if needs.covariates else "ignores lags"
        raise ValueError(
            f"{type(final).__name__} {problem} after a LagFeaturizer. Remove the LagFeaturizer, "
            "since a forecaster reads the series itself, or end the pipeline with a regressor."
        )


def _hides_own_row(step: object) -> bool:
    return isinstance(step, BaseForecaster) or getattr(step, "reads_only_the_past", False) is True


def _fit_in_progress() -> tuple[list[BaseEstimator], Any, Any] | None:
    """The steps, ``X`` and ``y`` of the nearest ``Pipeline.fit`` that ends in a predictor."""
    frame = inspect.currentframe()
    while frame and frame.f_globals is globals():
        frame = frame.f_back
    while frame:
        module = frame.f_globals.get("__name__", "")
        if module == __name__ or module.startswith("skts.compose."):
            break  # This is the trial, or a forecaster that runs the steps in its own way.
        if module == Pipeline.__module__ and frame.f_code.co_name == "fit":
            call = frame.f_locals
            steps = _flat(call["self"]) if isinstance(call.get("self"), Pipeline) else []
            if steps and (hasattr(steps[-1], "predict") or isinstance(steps[-1], RegressorMixin)):
                return steps, call.get("X"), call.get("y")
        frame = frame.f_back
    return None


def _flat(step: Any) -> list[BaseEstimator]:
    if isinstance(step, Pipeline):
        return [leaf for _, part in step.steps for leaf in _flat(part)]
    return [] if step is None or isinstance(step, str) else [step]


def _leaking_columns(steps: list[BaseEstimator], X: Any, y: Any) -> list[Any]:
    """The columns of ``X`` that are ``y``, if the latest row's features depend on them."""
    frame = pd.DataFrame(to_pandas(X))
    targets = numeric_targets(y, len(frame)).T
    numbers = frame.select_dtypes(["number", "bool"]).astype(float)
    copies = [
        name
        for name, column in numbers.items()
        if any(resemblance(column.to_numpy(), target) for target in targets)
    ]
    if not copies:
        return []
    times = read_series_rows(X, None, None).times
    latest = len(frame) - 1 if times is None else int(times.argmax())
    earlier = np.arange(len(frame)) != latest
    low, high = numbers[copies].min(), numbers[copies].max()
    tables = [frame[earlier], *(frame.iloc[[latest]].copy() for _ in _SHARES)]
    for row, share in zip(tables[1:], _SHARES):
        row[copies] = [(low + share * (high - low)).tolist()]
    if not isinstance(X, pd.DataFrame | pd.Series):
        tables = [like_input(t, X) if is_foreign(X) else t.to_numpy() for t in tables]
    train, *rows = tables
    target = y[earlier] if isinstance(y, pd.Series | pd.DataFrame) else np.asarray(y)[earlier]
    for step in map(clone, steps):
        train = step.fit_transform(train, target)
        rows = [step.transform(row) for row in rows]
        one, other = (
            pd.DataFrame(r.toarray() if sparse.issparse(r) else to_pandas(r)) for r in rows
        )
        if one.equals(other):
            return []
    return copies
