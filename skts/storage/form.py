"""The stored form of an estimator: a format number and plain data."""

from importlib import import_module
from typing import Any

from sklearn.base import BaseEstimator

from skts.storage import format0
from skts.storage.plain import PlainDecoder, PlainEncoder

FORMAT = 2
_KEY = "skts_format"


def to_stored_form(attributes: dict[str, Any]) -> dict[str, Any]:
    """What ``pickle``, ``joblib`` and ``skops`` store of an estimator with these attributes."""
    return {_KEY: FORMAT, "attributes": PlainEncoder().encode(attributes)}


def restore(estimator: BaseEstimator, stored: dict[str, Any]) -> None:
    """Give an estimator its attributes, from the stored form of any release so far."""
    kind, version = type(estimator), stored.get(_KEY, 0)
    if version > FORMAT:
        raise ValueError(
            f"This {kind.__name__} was stored by a newer skts, in format {version}, and this "
            f"one reads up to format {FORMAT}. Upgrade skts."
        )
    if version == FORMAT:
        vars(estimator).update(PlainDecoder().decode(stored["attributes"]))
        return
    if version == 0:
        stored = to_stored_form(format0.upgraded(dict(stored), kind))
    # It converts models, which are built on this package.
    import_module("skts.upgrade").from_format_1(estimator, stored["attributes"])
