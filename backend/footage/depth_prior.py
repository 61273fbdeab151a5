"""A depth model's guess at a few frames. Torch loads only once there is a model to run."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ..errors import KinerigError
from .glimpse import evenly
from .types import DepthPrior, Frames, Masks
from .weights import normalised

VIEWS = 6  # frames; each costs a second or so, and a still camera shows little new in more
PIXELS = 518 * 518  # in the model's input, as in its training; attention's cost grows with the square of this


def guess_depth(frames: Frames, masks: Masks, folder: Path, report: Callable[[float], None]) -> DepthPrior:
    import torch

    model = _load_model(folder)
    chosen = masks.frames[evenly(len(masks.frames), VIEWS)]
    size = _input_size(frames.size, model.config.patch_size)
    maps = []
    for frame in chosen:
        picture = Image.fromarray(frames.rgb(frame)).resize(size, Image.Resampling.BICUBIC)
        pixels = torch.from_numpy(normalised(np.asarray(picture))).permute(2, 0, 1)
        with torch.inference_mode():
            maps.append(model(pixels[None].to(model.device)).predicted_depth[0].cpu().numpy())
        report(len(maps) / len(chosen))
    guess = np.stack(maps)
    is_metric = model.config.depth_estimation_type == "metric"
    return DepthPrior(chosen, 1 / np.maximum(guess, np.float32(1e-3)) if is_metric else guess)


def _input_size(size: tuple[int, int], patch: int) -> tuple[int, int]:
    scale = (PIXELS / (size[0] * size[1])) ** 0.5
    return patch * round(size[0] * scale / patch), patch * round(size[1] * scale / patch)


def _load_model(folder: Path) -> Any:
    import torch
    import transformers

    from ..device import best_device

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    damaged = KinerigError(f"The depth model in {folder} is damaged, or its weights do not fit its config.json.")
    loader: Any = transformers.DepthAnythingForDepthEstimation
    try:
        model, found = loader.from_pretrained(
            folder, use_safetensors=True, local_files_only=True, dtype=torch.float32, output_loading_info=True
        )
    except Exception as error:  # the config's checks, safetensors and torch each have errors of their own
        raise damaged from error
    if found["missing_keys"]:  # they would be left random
        raise damaged
    return model.to(best_device()).eval()
