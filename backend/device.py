"""Where PyTorch does its work."""

import torch


def best_device() -> torch.device:
    """This machine's accelerator, or else its CPU."""
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
