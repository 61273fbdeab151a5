"""SAM 2.1 following one object from picture to picture. The only part of footage that needs torch."""

from functools import cache
from typing import Any

import cv2
import numpy as np
import torch
import transformers
from PIL import Image
from transformers import Sam2VideoConfig, Sam2VideoInferenceSession, Sam2VideoModel

from ..device import best_device
from .weights import SAM, model_folder

SIDE = 512  # pixels; half of what it was trained on, for much the same masks in a ninth of the time
MEMORIES = 3  # the first picture and the latest two; attending to the usual seven costs as much as the encoder
PROMPTED_MEMORIES = 2  # the latest pictures in which the model was told the object
MOST_GAIN = 2  # times the remembered area; a fresh answer that is larger has taken in the background
SURE = 0.5  # the model's own estimate of a mask's overlap with the truth
MEAN, SPREAD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)
BOX_CORNERS, ON_OBJECT = (2, 3), 1  # the model's labels for prompt points


class Follower:
    """Points are in pixels of the latest picture, and answers are masks of its size."""

    def __init__(self) -> None:
        self._model = _load_model()
        device = self._model.device
        self._session = Sam2VideoInferenceSession(
            inference_device=device, inference_state_device=device, dtype=self._model.dtype
        )
        self._session.obj_id_to_idx(0)
        self._index = -1

    def start(self, rgb: np.ndarray, corners: np.ndarray) -> np.ndarray:
        self._show(rgb)
        return self._prompt(corners, BOX_CORNERS)

    def advance(self, rgb: np.ndarray) -> np.ndarray:
        self._show(rgb)
        return self._answer()

    def insist(self, corners: np.ndarray, points: np.ndarray) -> np.ndarray:
        """The latest picture again, with the object known to fill a box and to hold `points`."""
        prompt = np.vstack([corners, points]), BOX_CORNERS + (ON_OBJECT,) * len(points)
        # With its memories the model keeps parts that look unrelated; without them it takes in newly opened insides.
        mask = self._prompt(*prompt)
        del self._session.frames_tracked_per_obj[0][self._index]
        del self._session.output_dict_per_obj[0]["non_cond_frame_outputs"][self._index]
        afresh = self._prompt(*prompt)
        if afresh.sum() < MOST_GAIN * mask.sum():
            mask |= afresh
        self._session.remove_point_inputs(0, self._index)
        self._session.add_mask_inputs(0, self._index, torch.from_numpy(mask)[None, None])
        self._session.obj_with_new_inputs = [0]
        self._answer()
        return mask

    def things_at(self, rgb: np.ndarray, points: np.ndarray) -> list[np.ndarray]:
        """What each point may belong to, from a detail to a whole, where the model is fairly sure of it."""
        self._show(rgb)
        answers: list[Any] = []
        with self._model.mask_decoder.register_forward_hook(lambda _module, _inputs, output: answers.append(output)):
            for point in points:
                self._prompt(point[None], (ON_OBJECT,))
        return [self._mask(logits) for masks, scores, *_ in answers for logits in masks[scores > SURE]]

    def _show(self, rgb: np.ndarray) -> None:
        self._index += 1
        self._size = rgb.shape[1], rgb.shape[0]
        square = Image.fromarray(rgb).resize((SIDE, SIDE), Image.Resampling.BICUBIC)
        pixels = (np.asarray(square, np.float32) / 255 - MEAN) / SPREAD
        self._session.add_new_frame(torch.from_numpy(pixels).permute(2, 0, 1), self._index)

    def _prompt(self, points: np.ndarray, labels: tuple[int, ...]) -> np.ndarray:
        prompt = {
            "point_coords": torch.tensor(points * SIDE / self._size - 0.5, dtype=torch.float32)[None, None],
            "point_labels": torch.tensor(labels, dtype=torch.int32)[None, None],
        }
        self._session.add_point_inputs(0, self._index, prompt)
        self._session.obj_with_new_inputs = [0]
        return self._answer()

    def _answer(self) -> np.ndarray:
        return self._mask(self._model(self._session, frame_idx=self._index).pred_masks[0, 0])

    def _mask(self, logits: torch.Tensor) -> np.ndarray:
        return cv2.resize(logits.float().cpu().numpy(), self._size, interpolation=cv2.INTER_CUBIC) > 0


@cache
def _load_model() -> Any:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    folder = model_folder(SAM)
    config: Any = Sam2VideoConfig.from_pretrained(folder)
    config.image_size = config.prompt_encoder_config.image_size = SIDE
    config.vision_config.backbone_config.image_size = [SIDE, SIDE]
    config.vision_config.backbone_feature_sizes = [[SIDE // stride] * 2 for stride in (4, 8, 16)]
    config.memory_attention_rope_feat_sizes = [SIDE // 16] * 2
    device = best_device()
    # Where bfloat16 is only emulated it is the slower of the two, and an accelerator is quick enough without it.
    has_bfloat16 = device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16")
    model: Any = Sam2VideoModel.from_pretrained(
        folder, config=config, dtype=torch.bfloat16 if has_bfloat16 else torch.float32
    )
    model.num_maskmem = MEMORIES
    model.config.max_cond_frame_num = PROMPTED_MEMORIES
    return model.to(device).eval()
