"""Fetching a pretrained model. This loads no torch, so a missing network is reported at once."""

import errno
import json
from pathlib import Path

import huggingface_hub
import numpy as np

from ..errors import DISK_FULL, KinerigError, sentence_for

SAM = "facebook/sam2.1-hiera-tiny"
DEPTH = "depth-anything/Depth-Anything-V2-Small-hf"
FILES = ["config.json", "model.safetensors"]
MEAN, SPREAD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)  # ImageNet's, for both models
PATIENCE = 5  # seconds for the hub to answer
UNWRITABLE = (*DISK_FULL, errno.EACCES, errno.EROFS)


def model_folder(name: str) -> Path:
    """Once the model is here, nothing asks the network."""
    huggingface_hub.logging.set_verbosity_error()
    is_here = all(isinstance(huggingface_hub.try_to_load_from_cache(name, file), str) for file in FILES)
    try:
        if not is_here:  # the download's own first request would wait for ever on a network that swallows it
            huggingface_hub.model_info(name, timeout=PATIENCE)
        return Path(huggingface_hub.snapshot_download(name, allow_patterns=FILES, local_files_only=is_here))
    except Exception as error:  # the hub lets its HTTP client's own errors through
        if isinstance(error, OSError) and error.errno in UNWRITABLE:
            raise KinerigError(f"The model {name} could not be stored. {sentence_for(error)}") from error
        raise KinerigError(
            f"The model {name} could not be downloaded ({type(error).__name__}): "
            "the first run needs the network, unless you give masks."
        ) from error


def normalised(picture: np.ndarray) -> np.ndarray:
    return (picture.astype(np.float32) / 255 - MEAN) / SPREAD


def check_depth_model(folder: Path) -> None:
    for file in FILES:
        if not (folder / file).is_file():
            raise KinerigError(f"{folder} is not a depth model's folder: it has no {file}.")
    try:
        config = json.loads((folder / "config.json").read_bytes())
        # Instead of describing its backbone, a config may name one, which the loader would then look up online.
        is_known = config["model_type"] == "depth_anything" and config["backbone_config"]["model_type"] == "dinov2"
    except (ValueError, KeyError, TypeError):
        is_known = False
    if not is_known:
        raise KinerigError(f"{folder} does not hold a Depth Anything model in the format of transformers.")
