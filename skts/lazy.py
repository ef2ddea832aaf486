"""Export names on first use, so that an import never pays for numba or TensorFlow early."""

from collections.abc import Callable
from importlib import import_module
from typing import Any


def exports(package: str, **modules: list[str]) -> tuple[Callable[[str], Any], list[str]]:
    """The ``__getattr__`` and ``__all__`` of a package whose names live in ``modules``."""
    homes = {name: module for module, names in modules.items() for name in names}

    def load(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        value = getattr(import_module(f"{package}.{homes[name]}"), name)
        setattr(import_module(package), name, value)
        return value

    return load, sorted(homes)
