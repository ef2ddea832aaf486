"""How numerical kernels are compiled by numba, cached on disk, and called from Python."""

import hashlib
import inspect
import pickle
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from typing import Any, NoReturn

import numba
from numba.core.caching import FunctionCache, NullCache
from numba.core.registry import CPUDispatcher
from numba.extending import register_jitable

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract", "reassoc"}}
_UNREADABLE = EOFError, pickle.UnpicklingError, ImportError, AttributeError
"""From a cache that is damaged, or that names a class of another release."""

helper: Callable[[Any], Any] = register_jitable(**_OPTIONS)
"""Mark a function that only compiled code calls; it compiles faster than a ``compiled`` one."""


def compiled(function: Callable[..., Any]) -> Any:
    """Compile on first use, and keep the result on disk if any cache folder is writable."""
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        return wraps(function)(lambda *args: _refuse())
    kernel = _Kernel(function, targetoptions={"nopython": True, "nogil": True, **_OPTIONS})
    with suppress(RuntimeError, OSError):  # No folder, or no source: each process compiles.
        kernel._cache = _Cache(function)
    return kernel


def _refuse() -> NoReturn:
    raise RuntimeError(
        "This model needs numba's compiler, since its arithmetic uses vector instructions that "
        "Python lacks. Unset the environment variable NUMBA_DISABLE_JIT."
    )


class _Kernel(CPUDispatcher):
    _cache: Any

    def __call__(self, *args: Any) -> Any:
        try:
            return super().__call__(*args)
        except SystemError as error:
            # Python handles a signal while numba builds the result, and numba does not look for
            # the exception. So Ctrl-C arrives wrapped in a SystemError, or in several.
            cause: BaseException = error
            while isinstance(cause, SystemError) and cause.__cause__:
                cause = cause.__cause__
            raise cause from None

    def compile(self, sig: Any) -> Any:
        if isinstance(self._cache, NullCache):
            _announce()
        return super().compile(sig)


class _Cache(FunctionCache):
    """numba's own cache watches only a function's file, though its callees are compiled into it."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file._source_stamp = _fingerprint(function.__module__)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with suppress(OSError, *_UNREADABLE):
            if (found := super().load_overload(sig, target_context)) is not None:
                return found
        _announce()
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # Such as a full disk.
            try:
                super().save_overload(sig, data)
            except _UNREADABLE:
                self.flush()


def _fingerprint(module: str) -> str:
    """A hash of a module's source, and of every module of its package that it depends on."""
    modules = [module]
    for name in modules:
        modules += [other for other in _source(name)[1] if other not in modules]
    return hashlib.sha256("".join(_source(name)[0] for name in modules).encode()).hexdigest()


@cache
def _source(module: str) -> tuple[str, list[str]]:
    """A module's source, and the modules of its package that it imports from."""
    source = inspect.getsource(sys.modules[module])
    imported = re.findall(rf"^from ({module.partition('.')[0]}\.[\w.]+) import", source, re.M)
    return source, list(dict.fromkeys(imported))


@cache
def _announce() -> None:
    """Explain the wait, once, if a person is watching."""
    if sys.stderr and (sys.stderr.isatty() or "ipykernel" in sys.modules):
        print("skts: compiling for first use, which takes some seconds.", file=sys.stderr)
