"""The steps of a stock ``Pipeline``, and which pipeline is being fitted.

A step is told nothing of its neighbours, so it looks up the call stack for the pipeline. That
serves only to refuse a mistake: no result depends on it, and the pipeline is never changed.
"""

import inspect
from collections.abc import Iterator
from types import FrameType
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.pipeline import Pipeline

from skts.clock.rows import to_pandas
from skts.hints import TableLike
from skts.history.copies import resemblance

Steps = list[tuple[str, BaseEstimator]]


def flatten(estimator: BaseEstimator) -> Steps:
    """The steps of nested pipelines, without those that are switched off, under distinct names."""
    leaves = _leaves(estimator, ())
    names = [path[-1] for path, _ in leaves]
    return [
        (path[-1] if names.count(path[-1]) == 1 else "-".join(path), step) for path, step in leaves
    ]


def paths(estimator: BaseEstimator) -> list[str]:
    """What the parameters of each step of ``flatten`` begin with."""
    return ["__".join(path) for path, _ in _leaves(estimator, ())]


def _leaves(estimator: BaseEstimator, path: tuple[str, ...]) -> list[tuple[tuple[str, ...], Any]]:
    leaves = []
    for name, step in (
        estimator.steps if isinstance(estimator, Pipeline) else [("model", estimator)]
    ):
        if Pipeline in type(step).__mro__:  # isinstance is slow on an abstract class.
            leaves += _leaves(step, (*path, name))
        elif step is not None and not isinstance(step, str):
            leaves.append(((*path, name), step))
    return leaves


def nested(estimator: BaseEstimator) -> list[Any]:
    """An estimator and all the estimators inside it."""
    inside = estimator.get_params(deep=True).values() if hasattr(estimator, "get_params") else ()
    return [estimator, *(value for value in inside if hasattr(value, "get_params"))]


def _callers() -> Iterator[tuple[str, FrameType]]:
    """The calls in progress with their modules, innermost first."""
    frame = inspect.currentframe()
    while frame:
        yield frame.f_globals.get("__name__", ""), frame
        frame = frame.f_back


def fit_in_progress() -> tuple[list[BaseEstimator], TableLike, TableLike]:
    """The steps, ``X`` and ``y`` of the nearest ``Pipeline.fit`` that ends in a predictor."""
    for module, frame in _callers():
        inside = module.startswith(("skts.compose.", "skts.pipeline."))
        if inside and module != "skts.pipeline.forecaster":
            break  # A forecaster is running its own steps.
        if module == Pipeline.__module__ and frame.f_code.co_name == "fit":
            call = frame.f_locals
            own = call.get("self")
            steps = [step for _, step in flatten(own)] if isinstance(own, Pipeline) else []
            if steps and (hasattr(steps[-1], "predict") or isinstance(steps[-1], RegressorMixin)):
                return steps, call.get("X"), call.get("y")
    return [], None, None


def in_parallel_branch() -> bool:
    """Whether a union with ``n_jobs`` has sent this call to another thread or process."""
    # There, the outermost call into these modules is a plain function, and not the union's method.
    modules = Pipeline.__module__, "sklearn.compose."
    frames = [frame for module, frame in _callers() if module.startswith(modules)]
    return bool(frames) and "self" not in frames[-1].f_code.co_varnames


def numeric_targets(y: TableLike, n_rows: int) -> np.ndarray:
    """``y`` as one column of floats for each target; none unless it has numbers for each row."""
    target = np.asarray(to_pandas(y))
    if target.dtype.kind not in "fiu" or target.shape[:1] != (n_rows,) or np.isinf(target).any():
        return np.empty((n_rows, 0))
    return target.reshape(n_rows, -1).astype(float)


def target_columns(X: TableLike, y: TableLike) -> dict[Any, str | None]:
    """For each numeric column, whether it is a target: "same", "rescaled" or None."""
    numbers = pd.DataFrame(to_pandas(X)).select_dtypes(["number", "bool"]).astype(float)
    targets = numeric_targets(y, len(numbers)).T
    return {
        name: next(filter(None, (resemblance(column.to_numpy(), own) for own in targets)), None)
        for name, column in numbers.items()
    }


def check_steps_have_effect(model: BaseEstimator, X: TableLike, y: TableLike) -> None:
    """Refuse stock steps that hand a forecaster nothing but a rescaled ``y``, which it ignores."""
    steps = fit_in_progress()[0]
    if len(steps) < 2 or steps[-1] is not model or X is None:
        return
    if set(target_columns(X, y).values()) == {"rescaled"}:
        raise ValueError(
            f"{type(steps[-2]).__name__} transforms X, but {type(model).__name__} reads y, so the "
            "step would have no effect. Wrap the pipeline: PipelineForecaster(pipe).fit(X, y)."
        )
