"""Running compiled kernels on PyTorch's own threads.

After each operation those threads spin for a while, waiting for the next. A second pool, such as numba's, would have
to fight them for the cores. Work that is handed to them starts at once, and obeys `torch.set_num_threads`.
"""

import ctypes
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch

_LIBRARY = {"win32": "torch_cpu.dll", "darwin": "libtorch_cpu.dylib"}.get(sys.platform, "libtorch_cpu.so")
_Task = ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_int64, ctypes.c_void_p)
# Part of PyTorch's stable C interface.
_parallel_for = ctypes.CDLL(str(Path(torch.__file__).parent / "lib" / _LIBRARY)).torch_parallel_for
_parallel_for.argtypes = [ctypes.c_int64, ctypes.c_int64, ctypes.c_int64, _Task, ctypes.c_void_p]


@contextmanager
def threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def repeatable(count: int) -> Iterator[None]:
    """On the CPU. PyTorch sums in an order that depends on the number of threads, and in places on which is first."""
    before = torch.get_deterministic_debug_mode()
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    torch.set_deterministic_debug_mode("error")
    try:
        with threads(count):
            yield
    finally:
        torch.set_deterministic_debug_mode(before)


def arrays_of(*tensors: torch.Tensor) -> list[np.ndarray]:
    """For a kernel. Each shares its memory with its tensor, if that is contiguous."""
    return [tensor.detach().contiguous().numpy() for tensor in tensors]


def on_every_thread(kernel: Callable[..., None], *arguments: Any) -> None:
    """Call `kernel(worker, workers, *arguments)` for each of `torch.get_num_threads()` workers at once."""
    workers = torch.get_num_threads()
    # No exception can cross C. A worker that leaves no outcome at all was interrupted as it began.
    outcomes: list[BaseException | None] = [KeyboardInterrupt()] * workers

    def work(first: int, end: int, _context: None) -> None:
        for worker in range(first, end):
            try:
                kernel(worker, workers, *arguments)
                outcomes[worker] = None
            except BaseException as error:
                outcomes[worker] = error

    _parallel_for(0, workers, 1, _Task(work), None)
    for outcome in filter(None, outcomes):
        raise outcome
