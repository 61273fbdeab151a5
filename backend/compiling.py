"""How kernels are compiled: each as one function, with everything that it calls written into it.

numba keeps two copies of a function that is really called, the second optimised again along with its caller. Free to
reorder arithmetic, they round differently, and a first run would use one and a cached run the other.
"""

from typing import Any

from numba import njit

ANY_ORDER = {"contract", "reassoc", "arcp", "nsz"}  # the liberties with arithmetic that leave infinity and NaN alone
OPTIONS = {"error_model": "numpy", "fastmath": ANY_ORDER, "no_cfunc_wrapper": True}


def compiled(function: Any, **options: Any) -> Any:
    """For Python to call. It is compiled at first use, and cached."""
    return njit(cache=True, nogil=True, **OPTIONS | options)(function)


def inlined(function: Any, **options: Any) -> Any:
    """For kernels alone to call. It makes no array, so it need not count references, which threads would queue for."""
    return njit(forceinline=True, no_cpython_wrapper=True, **OPTIONS | {"_nrt": False} | options)(function)


def inlined_with_arrays(function: Any) -> Any:
    """The same for one that makes arrays."""
    return inlined(function, _nrt=True)
