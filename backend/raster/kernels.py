"""Which implementation draws on which device."""

import warnings
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from types import ModuleType

import torch

from . import silhouettes_cpu, silhouettes_reference, splats_cpu, splats_reference

OLDEST_CUDA = 8  # compute capability that Triton supports


@dataclass(frozen=True)
class Kernels:
    splats: ModuleType  # with `project` and `composite`
    silhouettes: ModuleType  # with `blend`

    def workplace(self, home: torch.device) -> torch.device:
        """Where these kernels need the tensors that live on `home`."""
        return torch.device("cpu") if self is NUMBA else home


REFERENCE = Kernels(splats_reference, silhouettes_reference)
NUMBA = Kernels(splats_cpu, silhouettes_cpu)


def triton_kernels() -> Kernels:
    from . import silhouettes_triton, splats_triton

    return Kernels(splats_triton, silhouettes_triton)


@cache
def kernels_for(device: torch.device) -> Kernels:
    """An accelerator without Triton borrows the CPU's kernels, which need only the inputs and pictures copied."""
    if device.type != "cuda" or not find_spec("triton") or torch.cuda.get_device_capability(device)[0] < OLDEST_CUDA:
        return NUMBA
    try:
        from triton.runtime import driver

        driver.active.get_current_target()  # builds Triton's launcher, for which it needs a C compiler
    except Exception as error:
        warnings.warn(f"Triton cannot run here, so the CPU draws: {error}", stacklevel=1)
        return NUMBA
    return triton_kernels()
