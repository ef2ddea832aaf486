"""The paths under which earlier releases stored their classes, so that those still load.

``import skts`` runs this module, so it imports nothing heavy.
"""

import sys
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any, Self

from skts.storage.names import RECORDS, record_class

RENAMED = {
    "skts.clock.ledger:Ledger": "LookupGrid",
    "skts.compose.boosted.covariates:Covariates": "CovariateFeatures",
    "skts.compose.boosted.learner:Fit": "Learners",
    "skts.compose.boosted.network:Network": "GatedNetwork",
    "skts.compose.boosted.summary:Settings": "WindowSettings",
    "skts.compose.logs:OnLogarithms": "Adjusted",
    "skts.forecasters.pyramid.estimator:State": "PyramidState",
    "skts.clock.placement:Clock": "",
    "skts.neural.table:Scaling": "",
}
"""Today's name of a class, unless it has kept its own. An empty one stands for none."""

_MODULES = """
    clock.ledger clock.placement history.log history.panel history.series neural.table
    compose.auto.local compose.auto.structural_break compose.boosted compose.boosted.forecaster
    compose.effects compose.logs compose.members compose.mstl
    compose.pipeline compose.pipeline.covariate_engine compose.pipeline.encoding
    compose.pipeline.forecaster compose.pipeline.inspection compose.pipeline.lag_engine
    compose.pipeline.member_engine compose.pipeline.series_steps compose.pipeline.table_model
"""
"""Those that pickles name, and that are gone."""


class Holder:
    """Has the old object's fields as attributes or, for a named tuple, as ``items``."""

    def __new__(cls, *items: Any) -> Self:
        holder = super().__new__(cls)
        vars(holder)["items"] = items
        return holder

    def __setstate__(self, state: Any) -> None:
        for fields in state if isinstance(state, tuple) else [state]:  # A tuple if it had slots.
            vars(self).update(fields or {})


def name_of(path: str) -> str:
    """Today's name of the class that was stored as ``module:Class``."""
    return RENAMED.get(path, path.rpartition(":")[2])


def former_classes(*names: str) -> Callable[[str], type]:
    """The ``__getattr__`` of a module that used to define these classes."""

    def find(name: str) -> type:
        if name not in names:
            raise AttributeError(name)
        return Holder

    return find


def _find(module: str, name: str) -> type:
    if not name[0].isupper():
        raise AttributeError(name)
    if name == "BoostedForecaster":
        _stand_in_for_the_loss_of_trees()
    name, package = name_of(f"{module}:{name}"), sys.modules["skts"]
    if name in package.__all__:
        return getattr(package, name)
    return record_class(name) if name in RECORDS else Holder


def _stand_in_for_the_loss_of_trees() -> None:
    """Trees that scikit-learn 1.8 pickled name a module ``_loss``, which later versions lack."""
    import sklearn.ensemble  # noqa: F401  Up to 1.8, this brings the real one.

    stand_in = ModuleType("_loss")
    vars(stand_in)["CyAbsoluteError"] = Holder
    sys.modules.setdefault("_loss", stand_in)


for _name in _MODULES.split():
    sys.modules[f"skts.{_name}"] = _module = ModuleType(f"skts.{_name}")
    vars(_module)["__getattr__"] = partial(_find, _module.__name__)
