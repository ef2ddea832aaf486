"""AutoForecaster and ConformalForecaster in format 0."""

from typing import Any

import numpy as np
from sklearn.base import clone

from skts.storage.format0.automatic import without_screen
from skts.storage.plain import build


def _auto(old: dict[str, Any]) -> None:
    """In 0.1.0 it took logarithms and the covariates' effect itself. Now wrappers of members do."""
    if "members_" not in old:
        return
    without_screen(old)
    members, unit = old.pop("members_"), old.pop("_unit")
    slopes, _ = old.pop("_slopes"), old.pop("_centre")
    for name, member in members.items():
        inner = {
            "estimator": clone(member),
            "estimator_": member,
            "_n_warmup": member._n_warmup,
            "freq": None,
        }
        if name.startswith("log_"):
            logarithm = build("Logarithm", units=np.array([unit]), relative=True)
            adjustments = {"adjustments": [logarithm], "_adjustments": (logarithm,)}
            members[name] = build("Adjusted", **inner, **adjustments)
        elif name != "arima" and len(slopes):
            old["_has_slopes"] = True
    old["_members"], old["horizon_"] = members, 1  # Its weights came from one-step errors.
    old["_selection"] = {"statistical": (1.0, np.nan, "ARIMA, ETS and Theta suit any series")}


def _conformal(old: dict[str, Any]) -> None:
    """Compute each series' mean absolute change, which 0.1.0 kept only with ``pooled=True``."""
    if "_calibration" not in old:
        return
    data = old["_calibration"].data
    old["_scales"] = scales = np.full(len(getattr(data, "ids", [None])), np.nan)
    for number, y in zip(data.series, np.split(data.y, data.bounds[1:-1])):
        changes = np.abs(np.diff(y))
        if not np.isnan(changes).all():
            scales[number] = np.nanmean(changes)


UPGRADES = {"AutoForecaster": _auto, "ConformalForecaster": _conformal}
