"""Read the pickles of version 0.1.0, which have no format number.

Such a pickle names skts's internal classes. Those that are gone load as a ``Holder`` of their
fields, and are converted here, together with the attributes of each estimator that has changed.
A converted record has no state, so the model runs through its data again when it is next used.
"""

from typing import Any

from skts.storage.format0 import automatic, combinations, networks, pipelines, records

_UPGRADES = {
    **automatic.UPGRADES,
    **combinations.UPGRADES,
    **pipelines.UPGRADES,
    **networks.UPGRADES,
}
"""By the name of a class: a function that converts the attributes of its instances in place."""


def upgraded(attributes: dict[str, Any], kind: type) -> dict[str, Any]:
    """The attributes of an estimator of this class, as format 1 would have them."""
    records.upgrade(attributes)
    for base in kind.__mro__:
        if base.__module__.startswith("skts.") and base.__name__ in _UPGRADES:
            _UPGRADES[base.__name__](attributes)
    return attributes
