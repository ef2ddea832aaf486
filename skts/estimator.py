"""The root of every skts estimator."""

import inspect
from typing import Any, Self

from sklearn.base import BaseEstimator, clone

from skts.storage.form import restore, to_stored_form

_IMMUTABLE = frozenset({type(None), bool, int, float, str})


class Estimator(BaseEstimator):
    """A scikit-learn estimator that is stored as plain data, with a format number."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # clone and set_params inspect the signature on every call, at the cost of a small fit.
        if init := vars(cls).get("__init__"):
            init.__signature__ = inspect.signature(init)

    def __getstate__(self) -> dict[str, Any]:
        return to_stored_form(self.__dict__)

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A parameter that is newer than the stored form takes its default.
        for name, parameter in inspect.signature(type(self).__init__).parameters.items():
            if parameter.default is not parameter.empty:
                self.__dict__[name] = parameter.default
        restore(self, state)

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__.update(vars(self))
        return twin


def unwrap_search(estimator: BaseEstimator) -> BaseEstimator:
    """The estimator that a search such as ``GridSearchCV`` tunes, or else ``estimator`` itself."""
    is_search = hasattr(estimator, "refit") and hasattr(estimator, "estimator")
    return estimator.estimator if is_search else estimator


def quick_clone(estimator: BaseEstimator, *, safe: bool = True) -> Any:
    """``clone``, which takes as long as a small fit, unless plain copies are the same thing.

    They are for unfitted estimators of skts or scikit-learn whose parameters are such estimators,
    lists of them, or values that cannot change.
    """
    try:
        return _copied(estimator)
    except _NeedsClone:
        return clone(estimator, safe=safe)


class _NeedsClone(Exception):
    """A plain copy would not be a clone."""


def _copied(value: Any) -> Any:
    if type(value) in _IMMUTABLE:
        return value
    if type(value) in (list, tuple):
        return type(value)(map(_copied, value))
    is_known = type(value).__module__.startswith(("skts.", "sklearn."))
    if not (is_known and isinstance(value, BaseEstimator)):
        raise _NeedsClone
    if any("_" in (name[0], name[-1]) for name in vars(value)):
        raise _NeedsClone
    twin = object.__new__(type(value))
    vars(twin).update({name: _copied(own) for name, own in vars(value).items()})
    return twin
