"""Take a pipeline apart into the steps that act on the series and those that act on the table."""

from collections.abc import Callable, Collection
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_memory

from skts.base import BaseForecaster
from skts.base.steps import Steps, flatten, nested
from skts.estimator import quick_clone
from skts.preprocessing.lags import LagFeaturizer


class Parts(NamedTuple):
    """The named steps of a pipeline, by their role."""

    series: Steps
    lags: Steps
    """The LagFeaturizer, if there is one."""
    table: Steps
    final: tuple[str, BaseEstimator]
    applied: Steps = []  # noqa: RUF012
    """Series steps before ``series``, which the data has already passed."""


def split(estimator: BaseEstimator) -> Parts:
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
    # A stacking regressor has no predict until it is fitted.
    predicts = isinstance(final[1], RegressorMixin) or hasattr(final[1], "predict")
    if hasattr(final[1], "predict_proba") or isinstance(final[1], ClassifierMixin):
        raise ValueError(
            f"{type(final[1]).__name__} is a classifier, and a forecaster needs a regressor. End "
            "the pipeline in one; or leave the pipeline bare, with the series in X, and score it "
            "one step ahead with cross_val_score(pipe, X, labels, cv=TimeSeriesSplit())."
        )
    if not predicts:
        raise ValueError(
            "The estimator must be a forecaster, a regressor, or a Pipeline that ends in one, such "
            f"as make_pipeline(LagFeaturizer(12), Ridge()); got {estimator!r}."
        )
    start, stop = (found[0], found[0] + 1) if found else (0, 0)
    for name, step in before[stop:]:
        if not any(map(has_memory, nested(step))):
            continue
        raise ValueError(
            f"The step {name!r} reads earlier rows, so it cannot come after the LagFeaturizer. "
            "Move it before, where it transforms the series."
            if found
            else f"The step {name!r} reads earlier rows. To apply it to the series, put the "
            "regressor after a LagFeaturizer that is a step of the pipeline itself: one takes any "
            "lags and windows, so it needs no union. To apply it to X, pass it as covariates=."
        )
    return Parts(before[:start], before[start:stop], before[stop:], final)


def unfitted_copy(step: BaseEstimator) -> BaseEstimator:
    """A copy of a step to fit."""
    try:
        return quick_clone(step, safe=False)
    except RuntimeError:  # CatBoost copies its lists, which clone refuses and a Pipeline does not.
        return deepcopy(step)


def cached(function: Callable[..., Any], memory: object, **options: Any) -> Callable[..., Any]:
    """The function, behind the ``memory`` of a Pipeline if there is one."""
    return function if memory is None else check_memory(memory).cache(function, **options)


def has_memory(step: BaseEstimator) -> bool:
    """Whether a transformer's output depends on other rows than its own."""
    return hasattr(step, "transform_after") or getattr(step, "_has_clock", False)


def mentions(value: object, names: Collection[Any]) -> bool:
    """Whether an estimator's parameters refer to any of these columns."""
    if isinstance(value, str):
        return value in names
    if isinstance(value, list | tuple | set | dict):
        return any(mentions(item, names) for item in value)
    if hasattr(value, "get_params"):
        return mentions(list(value.get_params(deep=False).values()), names)
    is_labels = getattr(value, "ndim", 0) == 1 and np.asarray(value).dtype.kind in "OU"
    return is_labels and mentions(np.asarray(value).tolist(), names)
