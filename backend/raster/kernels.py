"""Which implementation draws on which device."""

from dataclasses import dataclass
from functools import cache
from types import ModuleType

import torch

from . import silhouettes_cpu, silhouettes_reference, splats_cpu, splats_reference


@dataclass(frozen=True)
class Kernels:
    splats: ModuleType  # with `project` and `composite`
    silhouettes: ModuleType  # with `blend`


REFERENCE = Kernels(splats_reference, silhouettes_reference)
NUMBA = Kernels(splats_cpu, silhouettes_cpu)


@cache
def kernels_for(device: torch.device) -> Kernels:
    return NUMBA if device.type == "cpu" else REFERENCE
