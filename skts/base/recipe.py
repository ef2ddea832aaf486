"""How the series steps of a bare ``Pipeline`` reach the forecaster at its end.

A ``Pipeline`` hands on only ``X``, and never transforms ``y``. So the output of a step that was
fitted with ``y`` carries the *recipe* that made it, and the forecaster runs that recipe as a
``PipelineForecaster``. A copy or a part of the output carries nothing.
"""

from collections.abc import Callable
from functools import wraps
from importlib import import_module
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import make_pipeline

from skts.clock.rows import to_pandas

Step = TypeVar("Step", bound=type)
_ATTRIBUTE = "skts_recipe"


class Recipe(NamedTuple):
    """What made a table."""

    source: ArrayLike
    """The ``X`` that the first step was given."""
    steps: tuple[BaseEstimator, ...]
    keys: list[Any] | None
    """The columns or index levels by which they tell series apart."""
    target: bytes
    """The checksum of the ``y`` that the steps were fitted with."""
    output: bytes
    """The checksum of the table, which shows if a later step has changed it in place."""

    def forecaster(self, last: BaseEstimator) -> Any:
        """The unfitted ``PipelineForecaster`` of these steps and ``last``."""
        # It is built on this package, and so cannot be imported before it is needed.
        wrapper = import_module("skts.pipeline").PipelineForecaster
        return wrapper(clone(make_pipeline(*self.steps, last)), series_id=self.keys)


class _Carrier(np.ndarray):
    """An array that can hold a recipe, also through the cache of ``Pipeline(memory=...)``."""

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return np.asarray(array)[()]

    def __reduce_ex__(self, protocol: Any) -> Any:
        return _carrying, (np.asarray(self), getattr(self, _ATTRIBUTE, None))

    def __repr__(self) -> str:
        return repr(np.asarray(self))


def _carrying(table: Any, recipe: Recipe | None) -> Any:
    if isinstance(table, np.ndarray):
        table = table.view(_Carrier)
    elif isinstance(table, pd.DataFrame):
        # pandas pickles what is listed here. Unlike attrs, it goes to no file and no other frame.
        object.__setattr__(table, "_metadata", [_ATTRIBUTE])
    object.__setattr__(table, _ATTRIBUTE, recipe)
    return table


def _checksum(data: Any) -> bytes:
    """The length of a table or series, and a sum over the bits of each numeric column."""
    if isinstance(data := to_pandas(data), pd.DataFrame):
        numeric = [dtype.kind in "fiub" for dtype in data.dtypes]
        data = (data if all(numeric) else data.loc[:, numeric]).to_numpy(float, na_value=np.nan)
    values = np.asarray(data)
    if values.dtype.kind not in "fiub":
        values = pd.to_numeric(values.ravel(), errors="coerce")
    bits = np.asarray(values, float).view(np.uint64)
    return np.append(bits.sum(axis=0), np.uint64(len(bits))).tobytes()


def recipe_of(X: object, y: ArrayLike | None = None) -> Recipe | None:
    """The recipe that made ``X``, if it carries one; given ``y``, only if it was meant for that."""
    recipe = getattr(X, "__dict__", {}).get(_ATTRIBUTE)
    if recipe is None or recipe.output != _checksum(X):
        return None
    return recipe if y is None or recipe.target == _checksum(y) else None


def source_of(X: Any) -> Any:
    """``X`` as it was before the steps that made it."""
    return X if (recipe := recipe_of(X)) is None else recipe.source


def carries_recipe(cls: Step) -> Step:
    """Make a transformer's output carry its recipe.

    A class decorator comes after ``set_output``'s own wrapping, which may build a new table.
    """

    def marked(step: Any, X: Any, output: Any) -> Any:
        if (target := getattr(step, "_target_checksum", None)) is None:
            return output
        source, steps = (recipe_of(X) or (X, ()))[:2]
        keys = None if step._ids is None else list(step._ids.names)
        return _carrying(output, Recipe(source, (*steps, step), keys, target, _checksum(output)))

    def fitting(method: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(method)
        def fit(self: Any, X: Any, y: Any = None) -> Any:
            result = method(self, X, y)
            self._target_checksum = None if y is None else _checksum(y)
            return result if result is self else marked(self, X, result)

        return fit

    plain: Any = cls
    method = plain.transform
    plain.transform = wraps(method)(lambda self, X: marked(self, X, method(self, X)))
    plain.fit, plain.fit_transform = fitting(plain.fit), fitting(plain.fit_transform)
    return cls
