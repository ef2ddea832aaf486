"""Take a pipeline apart into the steps that act on the series and those that act on the table."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_regressor
from sklearn.pipeline import Pipeline

from skts.base import BaseForecaster
from skts.preprocessing.lags import LagFeaturizer

Steps = list[tuple[str, Any]]


class Parts(NamedTuple):
    """The named steps of a pipeline, by their role."""

    series: Steps
    lags: Steps
    """The LagFeaturizer, or nothing if the last step is a forecaster."""
    table: Steps
    final: tuple[str, Any]


def flatten(estimator: Any, name: str = "model") -> Steps:
    """The steps of nested pipelines, without those that are switched off."""
    if isinstance(estimator, Pipeline):
        return [leaf for name, step in estimator.steps for leaf in flatten(step, name)]
    return [] if estimator is None or isinstance(estimator, str) else [(name, estimator)]


def split(estimator: Any) -> Parts:
    """Give each step its role, or explain why the pipeline cannot forecast."""
    *before, final = flatten(estimator) or [("model", None)]
    found = [row for row, (_, step) in enumerate(before) if isinstance(step, LagFeaturizer)]
    if isinstance(final[1], BaseForecaster):
        if found:
            raise ValueError(
                f"{type(final[1]).__name__} is a forecaster and reads the series itself. Remove "
                "the LagFeaturizer before it, or set that step to 'passthrough'."
            )
        return Parts(before, [], [], final)
    if not found or not hasattr(final[1], "__sklearn_tags__") or not is_regressor(final[1]):
        raise ValueError(
            "The estimator must be a forecaster, or a Pipeline that ends in one, or in a regressor "
            "after a LagFeaturizer, such as make_pipeline(LagFeaturizer(12), Ridge()); "
            f"got {estimator!r}."
        )
    series, lags, table = (
        before[: found[0]],
        before[found[0] : found[0] + 1],
        before[found[0] + 1 :],
    )
    for name, step in table:
        if any(map(has_memory, nested(step))):
            raise ValueError(
                f"The step {name!r} reads earlier rows, so it cannot come after the LagFeaturizer. "
                "Move it before, where it transforms the series."
            )
    return Parts(series, lags, table, final)


def nested(estimator: Any) -> list[Any]:
    """An estimator and all the estimators inside it."""
    inside = estimator.get_params(deep=True).values()
    return [estimator, *(value for value in inside if hasattr(value, "get_params"))]


def has_memory(step: Any) -> bool:
    """Whether a transformer's output depends on other rows than its own."""
    return hasattr(step, "transform_after") or getattr(step, "_has_clock", False)


def mentions(value: Any, names: Collection[Any]) -> bool:
    """Whether an estimator's parameters refer to any of these columns."""
    if isinstance(value, str):
        return value in names
    if isinstance(value, list | tuple | set | dict):
        return any(mentions(item, names) for item in value)
    if hasattr(value, "get_params"):
        return mentions(list(value.get_params(deep=False).values()), names)
    is_labels = getattr(value, "ndim", 0) == 1 and np.asarray(value).dtype.kind in "OU"
    return is_labels and mentions(list(value), names)
