"""The embedded video model: a U-Net over each sketch, with attention over space and over time kept apart."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..device import fastest_type
from . import guess

WIDTHS = 32, 48, 80, 112  # channels at a half, a quarter, an eighth and a sixteenth of a sketch's size
HEAD = 16  # channels of one head of attention
SPREAD = 0.1  # of sRGB: how far the truth usually lies from the base. The model works in this unit
OUTPUTS = 3, 3, 1, guess.GUESSES + 1  # a colour of its own, a touch, its trust in the noisy sketch, and votes
FREEDOM = 0.6  # SPREADs by which it may depart from a mix of the guesses


def zeroed(layer: nn.Conv2d | nn.Linear) -> nn.Module:
    for each in layer.parameters():
        nn.init.zeros_(each)
    return layer


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(width, width, 3, padding=1)
        self.second = zeroed(nn.Conv2d(width, width, 3, padding=1, bias=False))

    def forward(self, features: Tensor) -> Tensor:
        return features + self.second(self.first(features).relu_())


class Attention(nn.Module):
    """Among the pixels of one frame, or with `over_time` among the frames at one pixel."""

    def __init__(self, width: int, over_time: bool) -> None:
        super().__init__()
        self.over_time = over_time
        self.norm, self.mix = nn.LayerNorm(width), nn.Linear(width, 3 * width)
        self.out = zeroed(nn.Linear(width, width))

    def forward(self, features: Tensor, frames: int) -> Tensor:
        count, width, rows, columns = features.shape
        tokens = features.permute(0, 2, 3, 1).reshape(count // frames, frames, rows * columns, width)
        mixed = self.mix(self.norm(tokens))
        mixed = mixed.transpose(1, 2) if self.over_time else mixed
        query, key, value = mixed.flatten(0, 1).unflatten(2, (3, -1, HEAD)).permute(2, 0, 3, 1, 4).float()
        with torch.autocast(features.device.type, enabled=False):
            found = functional.scaled_dot_product_attention(query, key, value)
        found = found.transpose(1, 2).reshape(*mixed.shape[:3], width)
        found = found.transpose(1, 2) if self.over_time else found
        return features + self.out(found).view(count, rows, columns, width).permute(0, 3, 1, 2)


class Denoiser(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Conv2d(guess.CHANNELS + 4, WIDTHS[0], 2, stride=2)
        self.encode = nn.ModuleList(Block(width) for width in WIDTHS)
        self.down = nn.ModuleList(nn.Conv2d(fine, coarse, 2, stride=2) for fine, coarse in pairwise(WIDTHS))
        self.attend = nn.ModuleList(Attention(WIDTHS[-1], over_time) for over_time in (False, True))
        self.up = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in pairwise(WIDTHS))
        self.decode = nn.ModuleList(Block(width) for width in WIDTHS)
        self.head = zeroed(nn.Conv2d(WIDTHS[0], 4 * sum(OUTPUTS), 1))

    def forward(self, noisy: Tensor, signal: Tensor, condition: Tensor) -> Tensor:
        """The clean difference from the base, in SPREADs, from `signal` times it plus noise.

        `noisy` is (clips, frames, height, width, 3), `condition` likewise, and `signal` (clips, 1, 1, 1, 1).
        """
        base, others = condition[..., guess.BASE], condition[..., guess.OTHERS] / SPREAD
        unknown = 1 - condition[..., guess.KNOWN]
        evidence = noisy * signal * unknown
        colours = (base - 0.5) * 4, others
        inputs = torch.cat([evidence, (2 * signal - 1) * unknown, *colours, condition[..., guess.KNOWN.start :]], -1)
        with fastest_type(noisy.device):
            features, skips = self.stem(inputs.flatten(0, 1).permute(0, 3, 1, 2)), []
            for encode, down in zip(self.encode, self.down, strict=False):
                skips.append(encode(features))
                features = down(skips[-1])
            features = self.encode[-1](features)
            for attend in self.attend:
                features = attend(features, noisy.shape[1])
            features = self.decode[-1](features)
            for level in reversed(range(len(skips))):
                coarse = functional.interpolate(self.up[level](features), scale_factor=2.0)
                features = self.decode[level](skips[level] + coarse)
            out = functional.pixel_shuffle(self.head(features), 2)
        own, touch, trust, votes = out.float().contiguous().split(OUTPUTS, 1)
        # Mostly it mixes the guesses. That is learnt sooner than painting, and cannot overshoot on strange footage.
        base, others = (each.flatten(0, 1).permute(0, 3, 1, 2).contiguous() for each in (base, others))
        shares = votes.softmax(1)
        mixed = (shares[:, 2:, None] * others.unflatten(1, (-1, 3))).sum(1) + FREEDOM * touch.tanh()
        mixed = mixed + shares[:, 1:2] * (own.sigmoid() - base) / SPREAD
        mixed, trust = (each.permute(0, 2, 3, 1).unflatten(0, noisy.shape[:2]) for each in (mixed, trust))
        return (mixed + trust * evidence) * unknown
