"""How numerical kernels are compiled by numba, and called from Python."""

import gc
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Any, NoReturn

import numba
from numba.core.registry import CPUDispatcher

from skts.compiled.cache import KernelCache
from skts.compiled.linking import HelperCompiler

_FITTING_ONLY = ("compiled.optimize", "ets.search", "likelihood", "arima.solution")
"""The modules that get no array of a stored model. All others check every index."""


def compiled(function: Callable[..., Any]) -> Any:
    """Compile on first use, and keep the result on disk if any cache folder is writable."""
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        return wraps(function)(lambda *args: _refuse())
    kernel = _Kernel(function, targetoptions=_options(function) | {"nogil": True})
    kernel.as_helper = helper(function)
    with suppress(OSError, KeyError):  # With no source to watch, each process compiles.
        kernel._cache = KernelCache(function)
    return kernel


def helper(function: Callable[..., Any], **options: Any) -> Any:
    """Mark a function that compiled code may call. Called from Python, it runs as Python."""
    options |= _options(function) | {"no_cpython_wrapper": True}
    return _Helper(function, targetoptions=options, pipeline_class=HelperCompiler)


def borrower(function: Callable[..., Any]) -> Any:
    """A ``helper`` that neither makes nor returns an array, and so need not count references."""
    return helper(function, _nrt=False)


def _options(function: Callable[..., Any]) -> dict[str, Any]:
    return {
        "nopython": True,
        "error_model": "numpy",
        "fastmath": {"contract", "reassoc"},
        "no_cfunc_wrapper": True,
        "boundscheck": not str(function.__module__).endswith(_FITTING_ONLY),
    }


def _refuse() -> NoReturn:
    raise RuntimeError(
        "This model needs numba's compiler, since its arithmetic uses vector instructions that "
        "Python lacks. Unset the environment variable NUMBA_DISABLE_JIT."
    )


class _Helper(CPUDispatcher):
    def __call__(self, *args: Any, **options: Any) -> Any:
        return self.py_func(*args, **options)

    def get_call_template(self, args: Any, kws: Any) -> Any:
        # Otherwise it is compiled again for each constant that it is called with.
        return super().get_call_template(tuple(map(numba.types.unliteral, args)), kws)


class _Kernel(CPUDispatcher):
    _cache: Any
    as_helper: Any

    @property
    def _numba_type_(self) -> Any:
        """What another kernel calls in its place, with no conversion of Python objects."""
        return self.as_helper._numba_type_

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
        was_collecting = gc.isenabled()
        gc.disable()  # Scanning the compiler's many objects would take a tenth of its time.
        try:
            return super().compile(sig)
        finally:
            if was_collecting:
                gc.enable()
