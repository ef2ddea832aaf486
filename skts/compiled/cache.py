"""Compiled kernels on disk.

numba's own cache watches only a function's file, though its callees are compiled into it; reads
no folder that it cannot write; and serves old code if it wrote the index but failed at the data.
"""

import hashlib
import inspect
import os
import pickle
import re
import sys
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps
from numba.misc.appdirs import AppDirs

from skts.parallel import is_watched

unsaved: set[str] = set()
"""The kernels that could be written to no folder."""


class KernelCache(NullCache):
    """One file for each signature and processor, written whole or not at all."""

    def __init__(self, function: Callable[..., Any]) -> None:
        source = Path(inspect.getfile(function))
        self.name = f"{source.stem}.{function.__name__}"
        self.stamp = _fingerprint(function.__module__)
        chosen = numba.config.CACHE_DIR  # type: ignore[attr-defined]
        shared = f"{source.parent.name}_{_digest(source.parent)}"
        self.folders = [
            Path(chosen, shared) if chosen else source.parent / "__pycache__",
            Path(AppDirs("numba", False).user_cache_dir, shared),
        ]

    def _paths(self, signature: Any, codegen: Any) -> list[Path]:
        key = _digest(signature, codegen.magic_tuple(), sys.implementation.cache_tag)
        return [folder / f"{self.name}.{key}.nbc" for folder in self.folders]

    def _seal(self, data: bytes) -> bytes:
        """What a file begins with, unless it is damaged or was made from other source code."""
        return hashlib.sha256(self.stamp.encode() + data).hexdigest().encode()

    def load_overload(self, signature: Any, context: Any) -> CompileResult | None:
        context.refresh()
        for path in self._paths(signature, context.codegen()):
            with suppress(OSError):
                seal, _, data = path.read_bytes().partition(b" ")
                if seal == self._seal(data):
                    return CompileResult._rebuild(context, *pickle.loads(data))
        _announce()
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # Its addresses hold in this process only.
            return
        data = dumps(result._reduce())
        for path in self._paths(signature, result.codegen):
            draft = path.with_suffix(f".{uuid.uuid4().hex}")
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                draft.write_bytes(self._seal(data) + b" " + data)
                os.replace(draft, path)
                return
            except OSError:  # A folder that is read-only, or a full disk.
                with suppress(OSError):
                    draft.unlink()
        unsaved.add(self.name)


def _digest(*parts: object) -> str:
    return hashlib.sha256("".join(map(str, parts)).encode()).hexdigest()[:20]


def _fingerprint(module: str) -> str:
    """A hash of a module's source, and of every module of its package that it depends on."""
    modules = [module]
    for name in modules:
        modules += [other for other in _source(name)[1] if other not in modules]
    return _digest(numba.__version__, *(_source(name)[0] for name in modules))


@cache
def _source(module: str) -> tuple[str, list[str]]:
    """A module's source, and the modules of its package that it imports from."""
    source = inspect.getsource(sys.modules[module])
    imported = re.findall(rf"^from ({module.partition('.')[0]}\.[\w.]+) import", source, re.M)
    return source, list(dict.fromkeys(imported))


@cache
def _announce() -> None:
    """Explain the wait, once, if a person is watching."""
    if is_watched():
        print("skts: compiling for first use, which takes some seconds.", file=sys.stderr)
