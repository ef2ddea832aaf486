"""Later dates of events, which count without a new fit, wherever the fitted copies are."""

from collections.abc import Iterator, Set
from dataclasses import fields, is_dataclass
from typing import Any

from sklearn.base import BaseEstimator

from skts.base.model import ForecastModel
from skts.base.steps import nested


def pass_on_holidays(model: BaseEstimator, parameter: str, old: object) -> None:
    """Give a ``holidays`` parameter's new value to the copies that ``fit`` made of its owner."""
    path = parameter.rpartition("__")[0]
    owner = model.get_params()[path] if path else model
    given = {id(own) for own in nested(model)}  # The user's own objects stay as they are.
    for own in _reachable(model, set(path.split("__")), set(), set()):
        is_alike = isinstance(own, ForecastModel) == isinstance(owner, ForecastModel)
        is_alike &= hasattr(own, "holidays") and (own.holidays is None) == (old is None)
        if is_alike and id(own) not in given:
            own.holidays = owner.holidays


def _reachable(value: Any, path: Set[str], others: Set[str], seen: set[int]) -> Iterator[Any]:
    """The estimators that ``value`` holds, outside the named members and steps off the ``path``."""
    if id(value) in seen:
        return
    seen.add(id(value))
    parts: Any = ()
    if isinstance(value, BaseEstimator):
        yield value
        parts = vars(value).values()
        others = value.get_params().keys() - value.get_params(deep=False).keys() - path
    elif isinstance(value, dict):
        parts = [part for name, part in value.items() if name not in others]
    elif isinstance(value, list | tuple):
        parts = () if value and isinstance(value[0], str) and value[0] in others else value
    elif hasattr(value, "__dict__") and type(value).__module__.startswith("skts."):
        parts = vars(value).values()
    elif is_dataclass(value):
        parts = [getattr(value, field.name, None) for field in fields(value)]
    for part in parts:
        yield from _reachable(part, path, others, seen)
