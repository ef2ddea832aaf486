"""The root of every skts estimator."""

import inspect
from copy import copy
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
    """``clone``, which takes as long as a small fit, unless a plain copy is the same thing.

    It is for an unfitted estimator of skts or scikit-learn whose parameters cannot change.
    """
    if type(estimator).__module__.startswith(("skts.", "sklearn.")):
        own = vars(estimator)
        if _is_fixed(tuple(own.values())) and not any("_" in (n[0], n[-1]) for n in own):
            return copy(estimator)
    return clone(estimator, safe=safe)


def _is_fixed(value: Any) -> bool:
    return type(value) in _IMMUTABLE or (type(value) is tuple and all(map(_is_fixed, value)))
