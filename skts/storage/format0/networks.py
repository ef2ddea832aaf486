"""The Keras regressors in format 0."""

from typing import Any

from skts.storage.plain import build


def _network(old: dict[str, Any]) -> None:
    """In 0.1.0 a network always standardised a flat table, and read one lag at each time step."""
    old.update(scaling="standard", lags_per_step=1, max_samples=None)
    if "_network" not in old:
        return
    parts = dict(vars(old["_network"]))
    scaling = dict(vars(parts["scaling"]))
    scaling["gain"] = scaling.pop("spread")
    parts["scaling"] = build("Scaling", **scaling)
    old["_network"] = build("Network", **parts, sample_shape=scaling["center"].shape)


UPGRADES = {"RecurrentRegressor": _network}
