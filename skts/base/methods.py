"""Decorators of a forecaster's public methods."""

from collections.abc import Callable
from functools import update_wrapper, wraps
from typing import Any, TypeVar, cast

from skts.base.recipe import source_of
from skts.base.runner import Runner

Method = TypeVar("Method", bound=Callable[..., Any])


def through_steps(method: Method) -> Method:
    """After series steps in a bare ``Pipeline``, let their ``PipelineForecaster`` answer.

    After a fit to several targets, ``Targets`` answers.
    """

    @wraps(method)
    def answer(self: Any, *args: Any, **options: Any) -> Any:
        if self._targets is not None:
            return self._targets.answer(method, *args, **options)
        if self._pipeline is None:
            return method(self, *args, **options)
        options = {name: source_of(value) for name, value in options.items()}
        return method(self._pipeline, *map(source_of, args), **options)

    return cast(Method, answer)


class IfIntervals:
    """A method that only a model with intervals has. Unlike ``available_if``, it names the fix."""

    def __init__(self, method: Callable[..., Any]) -> None:
        self.method = method
        update_wrapper(self, method)  # type: ignore[arg-type]

    def __get__(self, model: Any, owner: type) -> Any:
        if model is not None and not Runner(model).has_intervals:
            raise AttributeError(
                f"This {owner.__name__!r} has no attribute {self.method.__name__!r}, since it "
                "forecasts one value for each step. Wrap it in ConformalForecaster."
            )
        return self.method.__get__(model, owner)
