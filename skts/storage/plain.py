"""Turn an estimator's attributes into plain data, and back.

Numbers, strings, numeric arrays, lists, tuples and other estimators stay as they are. Anything
else that skts makes becomes a dict, whose entry ``"@"`` says what it was. For one of skts's own
classes that is its name in ``names.RECORDS``. A field that was added after the model was stored
takes its default.
"""

from dataclasses import MISSING, fields, is_dataclass
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from skts.storage import times_and_tables
from skts.storage.names import RECORDS, record_class

_PLAIN = frozenset({type(None), bool, int, float, str, bytes, np.float64, np.int64})
_CONTAINERS: dict[str, type] = {"set": set, "frozenset": frozenset, "dict": dict}


class PlainEncoder:
    """Encodes each object once, so that what was shared stays shared."""

    def __init__(self) -> None:
        self._done: dict[int, tuple[Any, Any]] = {}

    def encode(self, value: Any) -> Any:
        """The plain data of any value. An object of an unknown class is left to the pickler."""
        kind = type(value)
        if kind in _PLAIN or (kind is np.ndarray and value.dtype.kind != "O"):
            return value
        if id(value) not in self._done:
            # Keep a reference to the value, or Python could reuse its id for another object.
            self._done[id(value)] = value, self._encode(value, kind)
        return self._done[id(value)][1]

    def _encode(self, value: Any, kind: type) -> Any:
        if kind in (list, tuple):
            return kind(map(self.encode, value))
        if kind is dict and all(type(key) is str for key in value) and "@" not in value:
            return {key: self.encode(item) for key, item in value.items()}
        if (described := _describe(value, kind)) is None:
            return value
        return {"@": described[0]} | {key: self.encode(item) for key, item in described[1].items()}


def _describe(value: Any, kind: type) -> times_and_tables.Description | None:
    """The tag and the fields that a value is stored as, or None if it is stored as it is."""
    if kind in _CONTAINERS.values():
        return kind.__name__, {"items": list(value.items() if kind is dict else value)}
    if kind is np.ndarray:
        return "objects", {"items": value.ravel().tolist(), "shape": value.shape}
    if kind is SimpleNamespace:
        return "namespace", vars(value)
    name = kind.__name__
    if RECORDS.get(name) != kind.__module__ or isinstance(value, BaseEstimator):
        return times_and_tables.describe(value)
    if isinstance(value, tuple):
        return name, value._asdict()  # type: ignore[attr-defined]
    slots = (slot for base in kind.__mro__ for slot in getattr(base, "__slots__", ()))
    own = {slot: getattr(value, slot) for slot in slots if hasattr(value, slot)}
    return name, own | getattr(value, "__dict__", {})


class PlainDecoder:
    """Undoes ``PlainEncoder``. It builds only containers, pandas' objects and listed records."""

    def __init__(self) -> None:
        self._done: dict[int, Any] = {}

    def decode(self, data: Any) -> Any:
        """The value that this plain data stands for."""
        if type(data) not in (list, tuple, dict):
            return data
        if id(data) not in self._done:
            self._done[id(data)] = self._decode(data)
        return self._done[id(data)]

    def _decode(self, data: Any) -> Any:
        if not isinstance(data, dict):
            return type(data)(map(self.decode, data))
        parts = {key: self.decode(item) for key, item in data.items()}
        if (tag := parts.pop("@", None)) is None:
            return parts
        if tag in _CONTAINERS:
            return _CONTAINERS[tag](parts["items"])
        if tag == "objects":
            return np.fromiter(parts["items"], object, len(parts["items"])).reshape(parts["shape"])
        if tag == "namespace":
            return SimpleNamespace(**parts)
        return times_and_tables.BUILDERS.get(tag, partial(build, tag))(**parts)


def build(record: str, /, **values: Any) -> Any:
    """An object of one of the listed classes, with these fields."""
    kind: Any = record_class(record)
    if issubclass(kind, tuple):
        return kind(**values)
    for field in fields(kind) if is_dataclass(kind) else ():
        if field.default_factory is not MISSING:
            values.setdefault(field.name, field.default_factory())
        elif field.default is not MISSING:
            values.setdefault(field.name, field.default)
    result: Any = object.__new__(kind)
    for name, value in values.items():
        object.__setattr__(result, name, value)
    return result
