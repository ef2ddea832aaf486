"""The root of every skts estimator."""

import inspect
from typing import Any

from sklearn.base import BaseEstimator


class Estimator(BaseEstimator):
    """A scikit-learn estimator whose signature is worked out once.

    ``clone`` and ``set_params`` inspect it on every call, which costs as much as a small fit.
    """

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if init := vars(cls).get("__init__"):
            init.__signature__ = inspect.signature(init)
