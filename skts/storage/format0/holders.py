"""Placeholders that let ``pickle`` load the classes that are gone."""

import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any, Self


class Holder:
    """Has the old object's fields as attributes or, for a named tuple, as ``items``."""

    def __new__(cls, *items: Any) -> Self:
        holder = super().__new__(cls)
        vars(holder)["items"] = items
        return holder

    def __setstate__(self, state: Any) -> None:
        for fields in state if isinstance(state, tuple) else [state]:  # A tuple if it had slots.
            vars(self).update(fields or {})


def former_classes(*names: str) -> Callable[[str], type]:
    """The ``__getattr__`` of a module that used to define these classes."""

    def find(name: str) -> type:
        if name not in names:
            raise AttributeError(name)
        return Holder

    return find


def stand_in_for(module: str, *names: str) -> None:
    """Let ``pickle`` import a module that is gone."""
    sys.modules[module] = ModuleType(module)
    vars(sys.modules[module]).update(dict.fromkeys(names, Holder))


def stand_in_for_moved(path: str) -> None:
    """Let ``pickle`` load a class from a module that is gone. Its objects keep that old path."""
    module, name = path.split(":")
    stand_in_for(module)
    vars(sys.modules[module])[name] = type(name, (), {"__module__": module})
