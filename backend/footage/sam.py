"""SAM 2.1: what it makes of a picture, given prompts or memories of other pictures. Only this needs torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import cv2
import numpy as np
import torch
import transformers
from PIL import Image
from torch import Tensor
from transformers import AttentionInterface, Sam2VideoConfig, Sam2VideoModel
from transformers.models.sam2_video.modeling_sam2_video import get_1d_sine_pe

from ..device import best_device
from .weights import SAM, model_folder, normalised

SIDE = 512  # pixels; half of what it was trained on, for much the same masks in a ninth of the time
PADDING, INSIDE, BOX_CORNERS = -1, 1, (2, 3)  # the model's labels for prompt points
SPILL = 0.05  # of an answer's area, by which it may overrun a region that holds it
NO_PROMPT = np.zeros((1, 2)), (PADDING,)


@dataclass(frozen=True)
class Answer:
    logits: np.ndarray  # (SIDE / 4, SIDE / 4) over the view, positive on the object
    score: float  # the model's own estimate of its overlap with the truth

    @property
    def cells(self) -> np.ndarray:
        return self.logits > 0

    def is_within(self, cells: np.ndarray) -> bool:
        return (self.cells & ~cells).sum() <= SPILL * self.cells.sum()


@dataclass(frozen=True)
class Memory:
    features: Tensor  # (cells, 1, channels)
    positions: Tensor  # the same shape
    pointer: Tensor  # (4, 1, channels): what the object is like, wherever it is


class View:
    """A window on a frame, encoded once. Points and masks are in pixels of the whole frame."""

    @torch.inference_mode()
    def __init__(self, rgb: np.ndarray, corners: np.ndarray) -> None:
        self._model = _load_model()
        self.corners, self.frame_size = corners, (rgb.shape[1], rgb.shape[0])
        (left, top), (right, bottom) = corners
        self._window, self._size = np.s_[top:bottom, left:right], (int(right - left), int(bottom - top))
        square = Image.fromarray(rgb[self._window]).resize((SIDE, SIDE), Image.Resampling.BICUBIC)
        self.thumbnail = np.asarray(square.reduce(4))  # laid out as an answer's logits are
        pixels = self._tensor(normalised(np.asarray(square))).permute(2, 0, 1)
        encoded = self._model.get_image_features(pixels[None], return_dict=True)
        *self._details, self._features = (_as_map(level) for level in encoded.fpn_hidden_states)
        self._positions = encoded.fpn_position_encoding[-1]
        self._fresh = self._features + self._model.no_memory_embedding.view(1, -1, 1, 1)
        self._recalled = self._fresh

    def mask(self, answer: Answer) -> np.ndarray:
        mask = np.zeros(self.frame_size[::-1], bool)
        mask[self._window] = cv2.resize(answer.logits, self._size, interpolation=cv2.INTER_CUBIC) > 0
        return mask

    def coarse(self, mask: np.ndarray) -> np.ndarray:
        """As an answer's logits are laid out."""
        return self._resampled(mask, SIDE // 4) > 0.5

    def place(self, cell: np.ndarray) -> np.ndarray:
        """Where a column and a row of an answer's logits lie in the frame."""
        return self.corners[0] + (cell + 0.5) * self._size / (SIDE // 4)

    @torch.inference_mode()
    def recall(self, taught: Sequence[Memory], recent: Sequence[Memory]) -> Answer:
        """The object of the memories, with `recent` running from the latest back."""
        model = self._model
        aged = [(0, memory) for memory in taught] + list(enumerate(recent, 1))
        ages = torch.tensor([age or len(recent) + 1 for age, _ in aged], device=model.device)
        times = get_1d_sine_pe(ages / (model.config.max_object_pointers_in_encoder - 1), model.hidden_dim)
        times = model.temporal_positional_encoding_projection_layer(times.to(model.dtype))
        pointers = torch.cat([memory.pointer for _, memory in aged])
        positions = [memory.positions + model.memory_temporal_positional_encoding[age - 1] for age, memory in aged]
        recalled = model.memory_attention(
            current_vision_features=self._features.flatten(2).permute(2, 0, 1),
            current_vision_position_embeddings=self._positions,
            memory=torch.cat([*(memory.features for _, memory in aged), pointers]),
            memory_posision_embeddings=torch.cat(
                [*positions, times.repeat_interleave(len(pointers) // len(aged), dim=0)[:, None]]
            ),
            num_object_pointer_tokens=len(pointers),
        )
        self._recalled = _as_map(recalled.reshape(-1, 1, model.hidden_dim))
        logits, scores, _, presence = self._decode(self._recalled, *NO_PROMPT, several=True)
        if presence <= 0:
            logits = -logits.abs()
        return max(_answers(logits, scores), key=lambda answer: answer.score)

    def in_box(self, corners: np.ndarray) -> list[Answer]:
        """The thing that fills a box: the model's one answer, then three from a detail to a whole."""
        return [
            answer
            for several in (False, True)
            for answer in _answers(*self._decode(self._fresh, corners, BOX_CORNERS, several)[:2])
        ]

    def holding(self, corners: np.ndarray, points: np.ndarray) -> tuple[Answer, Answer]:
        """The thing that fills a box and holds the points: with the memories last recalled, and without."""
        prompt = np.vstack([corners, points]), BOX_CORNERS + (INSIDE,) * len(points)
        recalling, afresh = (
            _answers(*self._decode(features, *prompt, several=False)[:2])[0]
            for features in (self._recalled, self._fresh)
        )
        return recalling, afresh

    def at_point(self, point: np.ndarray) -> list[Answer]:
        """Three things that it may belong to, from a detail to a whole."""
        return _answers(*self._decode(self._fresh, point[None], (INSIDE,), several=True)[:2])

    @torch.inference_mode()
    def remember(self, mask: np.ndarray) -> Memory:
        model = self._model
        cover = self._tensor(self._resampled(mask, SIDE))[None, None]
        scaled = cover * model.config.sigmoid_scale_for_mem_enc + model.config.sigmoid_bias_for_mem_enc
        features, positions = (
            each.flatten(2).permute(2, 0, 1) for each in model.memory_encoder(self._features, scaled)
        )
        _, scores, tokens, _ = self._decode(
            self._features, *NO_PROMPT, several=True, outline=model.mask_downsample(cover)
        )
        pointer = model.object_pointer_proj(tokens[0, 0, scores.argmax()])
        return Memory(features, positions.to(model.dtype), pointer.view(-1, 1, model.mem_dim))

    @torch.inference_mode()
    def _decode(
        self,
        features: Tensor,
        points: np.ndarray,
        labels: tuple[int, ...],
        several: bool,
        outline: Tensor | None = None,
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        model = self._model
        places = (points - self.corners[0]) * SIDE / self._size - 0.5
        sparse, dense = model.prompt_encoder(
            input_points=torch.tensor(places, dtype=torch.float32, device=model.device)[None, None],
            input_labels=torch.tensor(labels, dtype=torch.int32, device=model.device)[None, None],
            input_boxes=None,
            input_masks=outline,
        )
        return model.mask_decoder(
            image_embeddings=features,
            image_positional_embeddings=model.get_image_wide_positional_embeddings(),
            sparse_prompt_embeddings=sparse,
            dense_prompt_embeddings=dense,
            multimask_output=several,
            high_resolution_features=self._details,
        )

    def _resampled(self, mask: np.ndarray, side: int) -> np.ndarray:
        return cv2.resize(mask[self._window].astype(np.float32), (side, side), interpolation=cv2.INTER_AREA)

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self._model.device, self._model.dtype)


def _as_map(cells: Tensor) -> Tensor:
    """From (side², 1, channels) to (1, channels, side, side)."""
    side = round(len(cells) ** 0.5)
    return cells.permute(1, 2, 0).unflatten(2, (side, side))


def _answers(logits: Tensor, scores: Tensor) -> list[Answer]:
    return list(map(Answer, logits[0, 0].float().cpu().numpy(), scores[0, 0].tolist()))


def _attend(
    _module: Any, query: Tensor, key: Tensor, value: Tensor, *, scaling: float, **_options: Any
) -> tuple[Tensor, None]:
    """In bfloat16 on a CPU, two plain products take a third of the time of PyTorch's fused kernel."""
    weights = ((query * scaling) @ key.contiguous().transpose(2, 3)).softmax(dim=-1)
    return (weights @ value.contiguous()).transpose(1, 2).contiguous(), None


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
    AttentionInterface.register("plain_products", _attend)
    options = {"dtype": torch.bfloat16, "attn_implementation": "plain_products"}
    model: Any = Sam2VideoModel.from_pretrained(
        folder, config=config, **(options if has_bfloat16 else {"dtype": torch.float32})
    )
    backbone = model.vision_encoder.backbone
    backbone._get_pos_embed = cache(backbone._get_pos_embed)  # the same for every picture, and a twentieth of its time
    return model.to(device).eval()
