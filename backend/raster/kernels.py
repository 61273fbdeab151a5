"""Which implementation draws on which device."""

import warnings
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from types import ModuleType

import torch

from ..device import best_device
from . import silhouettes_cpu, silhouettes_reference, splats_cpu, splats_reference

OLDEST_CUDA = 8  # compute capability that Triton supports


@dataclass(frozen=True)
class Kernels:
    splats: ModuleType  # with `project` and `composite`
    silhouettes: ModuleType  # with `blend`


REFERENCE = Kernels(splats_reference, silhouettes_reference)
NUMBA = Kernels(splats_cpu, silhouettes_cpu)


def triton_kernels() -> Kernels:
    from . import silhouettes_triton, splats_triton

    return Kernels(splats_triton, silhouettes_triton)


def drawing_device() -> torch.device:
    """Where to keep what is drawn: on an accelerator that has kernels, or else on the CPU, which has its own."""
    device = best_device()
    return torch.device("cpu") if kernels_for(device) is REFERENCE else device


@cache
def kernels_for(device: torch.device) -> Kernels:
    if device.type == "cpu":
        return NUMBA
    if device.type != "cuda" or not find_spec("triton") or torch.cuda.get_device_capability(device)[0] < OLDEST_CUDA:
        return REFERENCE
    try:
        from triton.runtime import driver

        driver.active.get_current_target()  # builds Triton's launcher, for which it needs a C compiler
    except Exception as error:
        warnings.warn(f"Triton cannot run here, so drawing is slower: {error}", stacklevel=1)
        return REFERENCE
    return triton_kernels()
