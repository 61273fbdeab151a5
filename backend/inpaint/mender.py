"""A small network at full resolution that mends seams and splat artefacts in what was seen."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ..device import fastest_type
from ..views.types import Picture
from .network import Block, zeroed
from .pairs import noise, shifted
from .sketch import Sketch

WIDTH = 32
INPUTS = 6  # colour, how much was seen, the matte, and how steeply depth changes
REACH = 8  # pixels that an output depends on, each way
STRIP = 1 << 19  # pixels mended at once, which bounds the memory
UNIT = 0.05  # of sRGB: a plainly visible fault


class Mender(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2d(INPUTS + 3, WIDTH, 4, stride=2, padding=1),
            Block(WIDTH),
            zeroed(nn.Conv2d(WIDTH, 12, 1)),
            nn.PixelShuffle(2),
        )

    def forward(self, maps: Tensor) -> Tensor:
        """The change of colour for `maps` (n, height, width, INPUTS + 3), whose sides are even."""
        with fastest_type(maps.device):
            return self.layers(maps.permute(0, 3, 1, 2)).permute(0, 2, 3, 1).float() * UNIT


def maps_of(colour: np.ndarray, seen: np.ndarray, matte: np.ndarray, depth: np.ndarray) -> np.ndarray:
    square = np.ones((3, 3), np.uint8)
    steep = np.minimum(cv2.morphologyEx(depth, cv2.MORPH_GRADIENT, square) / depth * 10, 1)
    return cv2.merge([colour - 0.5, (colour - cv2.blur(colour, (3, 3))) / UNIT, 1 - seen, matte, steep])


def mending_pair(picture: Picture, truth: np.ndarray) -> Tensor:
    """(height, width, channels): the maps, the change that is wanted, and how much each pixel counts."""
    maps = maps_of(picture.colour, picture.seen, picture.matte, picture.depth)
    return torch.from_numpy(cv2.merge([maps, truth - picture.colour, picture.seen])).half()


def mending_loss(mender: Mender, pairs: Sequence[Tensor], device: torch.device) -> Tensor:
    maps, wanted, counts = torch.stack(list(pairs)).to(device, torch.float32).split([INPUTS + 3, 3, 1], -1)
    return functional.huber_loss(mender(maps) * counts / UNIT, wanted * counts / UNIT)


@torch.no_grad()
def mending(mender: Mender, colour: np.ndarray, picture: Picture) -> np.ndarray:
    """What to add to `colour`, which is the picture's with its holes filled."""
    height, width = picture.depth.shape
    device, rows = next(mender.parameters()).device, 2 * (STRIP // width // 2 + 1)
    change = np.empty_like(colour)
    for top in range(0, height, rows):
        start = max(top - REACH, 0)
        strip = [each[start : top + rows + REACH] for each in (colour, picture.seen, picture.matte, picture.depth)]
        maps = maps_of(*strip)
        maps = cv2.copyMakeBorder(maps, 0, len(maps) % 2, 0, width % 2, cv2.BORDER_REPLICATE)
        found = mender(torch.from_numpy(maps)[None].to(device))[0].cpu().numpy()
        change[top : top + rows] = found[top - start :][: min(rows, height - top), :width]
    return change


def splatted(frame: Sketch, random: np.random.Generator) -> Picture:
    """A clean frame with the faults of drawn splats: ragged and fringed edges in depth, strays and cracks."""
    shape = frame.depth.shape
    matte, seen = frame.moving.astype(np.float32), np.ones(shape, np.float32)
    edges = cv2.GaussianBlur((maps_of(frame.colour, seen, matte, frame.depth)[..., -1] > 0.9) * seen, (0, 0), 1)
    ragged = noise(random, shape, random.uniform(0.6, 1.5), 2) * edges[..., None] * random.uniform(0, 1)
    strays = noise(random, shape, 0.6) + 1.5 * edges > random.uniform(3, 6)
    colour = shifted(frame.colour, np.where(strays[..., None], 4 * noise(random, shape, 2, 2), ragged))
    cracks = (noise(random, shape, 1) + 2 * edges - random.uniform(2, 5)).clip(0, 1)
    colour += (cv2.blur(colour, (5, 5)) - colour) * cracks[..., None]
    return Picture(
        colour, frame.depth, matte, seen - cracks, frame.moving, frame.view.camera_from_world, frame.view.lens
    )
