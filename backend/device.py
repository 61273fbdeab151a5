"""Where PyTorch does its work."""

import torch


def best_device() -> torch.device:
    """This machine's accelerator, or else its CPU. Not Apple's, which lacks the float64 that cameras come in."""
    found = torch.accelerator.current_accelerator(check_available=True)
    return found if found and found.type != "mps" else torch.device("cpu")


def fastest_type(device: torch.device) -> torch.autocast:
    """bfloat16 where the hardware has it. Elsewhere it is emulated, and far slower than float32."""
    if device.type == "cpu":
        native = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    else:
        native = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.autocast(device.type, torch.bfloat16, enabled=native)
