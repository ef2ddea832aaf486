"""Stock scikit-learn transformers as series steps: each value on its own, with an inverse.

A ``wide`` array has time on its first axis, and one series in each column of its last.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone


def fit_pointwise(name: str, original: BaseEstimator, wide: np.ndarray) -> tuple[Any, np.ndarray]:
    """Fit a clone, check that it is pointwise and can be undone, and return it with its output."""
    if not hasattr(original, "inverse_transform"):
        raise ValueError(
            f"The step {name!r} has no inverse_transform, so a forecast cannot return to the units "
            "of y. Put it after the LagFeaturizer, or pass it as covariates."
        )
    with np.errstate(all="ignore"):
        step = clone(original).fit(wide[~np.isnan(wide).all(axis=1)])
        result = transform_pointwise(name, step, wide)
        sample = slice(len(wide) // 3, None, -max(len(wide) // 30, 2))
        if not close(transform_pointwise(name, step, wide[sample]), result[sample]):
            raise ValueError(
                f"The step {name!r} is not pointwise: its result for a value depends on other "
                "rows. Implement skts.preprocessing.StepWithMemory for it."
            )
        if not close(undo_pointwise(step, result), wide):
            raise ValueError(
                f"The inverse_transform of the step {name!r} does not give the series back. "
                "For a FunctionTransformer, pass the matching inverse_func."
            )
    return step, result


def close(a: np.ndarray, b: np.ndarray) -> bool:
    """Whether ``a`` equals ``b``, where that is known, to a millionth of its column's size."""
    slack = 1e-6 * np.fmax.reduce(np.abs(b), axis=0, initial=0) + 1e-300
    return bool(((np.abs(a - b) <= slack) | np.isnan(b)).all())


def transform_pointwise(name: str, step: BaseEstimator, wide: np.ndarray) -> np.ndarray:
    """Transform an array whose last axis is the columns; losing a value is an error."""
    with np.errstate(all="ignore"):
        result = _by_rows(step.transform, wide)
    if (lost := np.isfinite(wide) & ~np.isfinite(result)).any():
        raise ValueError(
            f"The step {name!r} turns the value {wide[lost][0]:g} into {result[lost][0]}. Use a "
            "transform that suits these values; a log, for one, needs positive values and must "
            "come before any differencing."
        )
    return result


def _by_rows(method: Callable[..., Any], values: np.ndarray) -> np.ndarray:
    """Apply a pointwise method, which may refuse NaN, to the rows that have any value."""
    table = values.reshape(-1, values.shape[-1])
    used = ~np.isnan(table).all(axis=1)
    result = np.full(table.shape, np.nan)
    if used.any():
        output = np.asarray(method(table[used]), dtype=float)
        if output.shape != (used.sum(), table.shape[1]):
            raise ValueError(
                f"{method.__self__!r} changes the number of columns, so it cannot transform the "  # type: ignore[attr-defined]
                "series. Put it after the LagFeaturizer, or pass it as covariates."
            )
        result[used] = output
    return result.reshape(values.shape)


def undo_pointwise(step: BaseEstimator, values: np.ndarray) -> np.ndarray:
    """The inverse of an array whose last axis is the columns."""
    return _by_rows(step.inverse_transform, np.where(np.isinf(values), np.nan, values))


def invertible_range(step: BaseEstimator, low: float, high: float) -> tuple[float, float]:
    """How far beyond its training outputs a step's inverse stays finite and keeps its direction.

    An interval can reach further, as below zero on a square-root scale. It then ends at the edge.
    """
    ends = undo_pointwise(step, np.array([[low], [high]])).ravel()
    direction = np.sign(ends[1] - ends[0])

    def edge(start: float, side: int) -> float:
        points = start + side * (high - low) * np.append(0, np.geomspace(1e-3, 1e3, 200))
        for refined in range(4):
            values = undo_pointwise(step, points[:, None]).ravel()
            sound = np.isfinite(values[1:]) & (direction * side * np.diff(values) >= 0)
            if sound.all():
                return points[-1] if refined else side * np.inf
            last = sound.argmin()
            points = np.linspace(points[max(last - 1, 0)], points[last + 1], 200)
        return points[0]

    return (edge(low, -1), edge(high, 1)) if direction else (-np.inf, np.inf)
