"""Refuse a bare ``Pipeline`` that would hand its regressor each row's own target.

A step sees only its own input, so it cannot tell that a ``FeatureUnion`` passes ``y`` beside it.
It therefore tries a copy of the pipeline's transformers on two values of one row's target.
"""

from contextlib import suppress
from contextvars import ContextVar
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, clone

from skts.base import BaseForecaster, Runner
from skts.base.steps import fit_in_progress, in_parallel_branch, nested, target_columns
from skts.clock.rows import is_foreign, like_input, to_pandas
from skts.hints import TableLike
from skts.preprocessing.panels import read_series_rows
from skts.validation import quietly

_IN_TRIAL = ContextVar("in_trial", default=False)
_SHARES = 0.0137, 0.9863
"""Where the two values lie in the column's range: far apart, and unlikely to be in the data."""


def check_no_leak(X: TableLike, y: TableLike) -> None:
    """Raise if the pipeline that is fitting a step to these lets a row see its own target."""
    if in_parallel_branch() and any(target_columns(X, y).values()):
        raise ValueError(
            "X holds the target, and a FeatureUnion or ColumnTransformer with n_jobs hides whether "
            "another branch hands the regressor each row's own value. Remove its n_jobs, which "
            "changes no result; a search around the pipeline may keep its own."
        )
    steps, X, y = fit_in_progress()
    if not steps or _IN_TRIAL.get():
        return
    *steps, final = steps
    if any(map(_hides_own_row, [*steps, *nested(final)])):
        return
    columns, token = [], _IN_TRIAL.set(True)
    try:
        # If the trial cannot run, the real fit that follows gives the better message.
        with quietly(), suppress(ValueError, TypeError):
            columns = _leaking_columns(steps, X, y)
    finally:
        _IN_TRIAL.reset(token)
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
    steps = fit_in_progress()[0]
    if not steps or not isinstance(final := steps[-1], BaseForecaster):
        return
    needs = Runner(final).needs
    if not needs.covariates or (many_series and needs.series_id is None):
        problem = "would read these many series as one" if needs.covariates else "ignores lags"
        raise ValueError(
            f"{type(final).__name__} {problem} after a LagFeaturizer. Remove the LagFeaturizer, "
            "since a forecaster reads the series itself, or end the pipeline with a regressor."
        )


def _hides_own_row(step: object) -> bool:
    return isinstance(step, BaseForecaster) or getattr(step, "reads_only_the_past", False) is True


def _leaking_columns(steps: list[BaseEstimator], X: TableLike, y: TableLike) -> list[Any]:
    """The columns of ``X`` that are ``y``, if the latest row's features depend on them."""
    copies = [name for name, kind in target_columns(X, y).items() if kind]
    if not copies:
        return []
    frame, times = pd.DataFrame(to_pandas(X)), read_series_rows(X, None, None).times
    latest = len(frame) - 1 if times is None else int(times.argmax())
    earlier = np.arange(len(frame)) != latest
    low, high = frame[copies].min().astype(float), frame[copies].max().astype(float)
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
