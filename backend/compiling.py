"""How kernels are compiled and cached.

numba keeps two copies of a function that a kernel calls, the second optimised again along with that kernel. Free to
reorder arithmetic, they round differently, and a first run would call the one and a cached run the other. So each
kernel is bound to its own copies.
"""

from typing import Any

from llvmlite.binding import Linkage
from numba import njit
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

ANY_ORDER = {"contract", "reassoc", "arcp", "nsz"}  # the liberties with arithmetic that leave infinity and NaN alone
OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": ANY_ORDER, "no_cfunc_wrapper": True}


class _OwnCopies(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        super()._optimize_final_module()
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr:
                function.linkage = Linkage.internal


class _KernelCompiler(Compiler):
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _OwnCopies(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


def compiled(function: Any, **options: Any) -> Any:
    """For Python to call. It is compiled at first use, and cached."""
    return njit(cache=True, nogil=True, pipeline_class=_KernelCompiler, **OPTIONS | options)(function)


def piece(function: Any, **options: Any) -> Any:
    """For kernels alone to call, which makes it quicker to compile."""
    options["no_cpython_wrapper"] = True
    return njit(**OPTIONS | options)(function)
