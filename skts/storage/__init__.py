"""The stored form of an estimator: a format number and plain data."""

from typing import Any

from skts.storage import format0
from skts.storage.plain import Decoder, Encoder

FORMAT = 1
_KEY = "skts_format"


def to_stored_form(attributes: dict[str, Any]) -> dict[str, Any]:
    """What ``pickle``, ``joblib`` and ``skops`` store of an estimator with these attributes."""
    return {_KEY: FORMAT, "attributes": Encoder().encode(attributes)}


def from_stored_form(stored: dict[str, Any], kind: type) -> dict[str, Any]:
    """The attributes of an estimator of this class, from the stored form of any release so far."""
    if _KEY not in stored:
        stored = to_stored_form(format0.upgraded(dict(stored), kind))
        format0.rename(stored)
    if stored[_KEY] > FORMAT:
        raise ValueError(
            f"This {kind.__name__} was stored by a newer skts, in format {stored[_KEY]}, and this "
            f"one reads up to format {FORMAT}. Upgrade skts."
        )
    return Decoder().decode(stored["attributes"])
