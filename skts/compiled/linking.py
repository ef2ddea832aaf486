"""A quicker way through LLVM for the functions that only compiled code calls.

numba optimises each function fully and makes machine code of it, and then does both again in every
caller that it is linked into. Here that is done once, in the kernel at the top.
"""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _LinkedOnly(JITCodeLibrary):
    """Holds a function's LLVM code for its callers, and never runs it."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    @property
    def codegen(self) -> SimpleNamespace:
        return SimpleNamespace(set_env=lambda name, environment: None)


class HelperCompiler(Compiler):
    """numba's compiler, which writes into such a library."""

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = _LinkedOnly(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)
