"""The pixels that a field learns from, at several sizes, drawn most often where it is still wrong."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from ..layers.view import View
from .space import Space

SIZES = {1: 0.86, 2: 0.07, 4: 0.05, 8: 0.02}  # by how much a picture is shrunk, and the share of the rays from those
TILE = 8  # pixels along the side of a square that has one error
WITH_DEPTH = 0.06  # share of the rays that go to pixels of known depth, however few those are
UNLABELLED = 255
FIRST_ERROR, LEAST_ERROR, FORGETTING = 0.05, 0.002, 0.3  # of a tile, in colour; and the weight of each new ray in it


@dataclass(frozen=True)
class Lesson:
    view: View
    pixels: np.ndarray  # (height, width, 4) uint8: the colours over white, and alpha
    known: np.ndarray | None = None  # (height, width) bool: false where something else hides the field
    depth: np.ndarray | None = None  # (height, width) float32, 0 for unknown
    labels: np.ndarray | None = None  # (height, width) uint8 places in `LABELS`
    moment: int = 0  # of the space
    time: float = 0.0  # from 0 to 1


@dataclass(frozen=True)
class Batch:
    rays: Tensor
    tile: Tensor
    lesson: Tensor
    colour: Tensor  # (n, 4) from 0 to 1: over white, and alpha
    distance: Tensor  # along the ray, 0 for unknown
    label: Tensor


class Pool:
    def __init__(self, lessons: Sequence[Lesson], space: Space, near: float) -> None:
        self.space, self.near = space, near
        sheets = [(number, shrink) for shrink in SIZES for number in range(len(lessons))]
        views = [_shrunk(lessons[number].view, shrink) for number, shrink in sheets]
        self.cameras = torch.stack(
            [space.camera(view, lessons[number].moment) for view, (number, _) in zip(views, sheets, strict=True)]
        )
        self.lesson = torch.tensor([number for number, _ in sheets])
        self.moment = torch.tensor([lessons[number].moment for number, _ in sheets])
        self.sizes = torch.tensor([view.size for view in views])
        self.starts = self.sizes.prod(1).cumsum(0) - self.sizes.prod(1)
        # A pixel is its colour and alpha, whether it is known, and its label.
        self.pixels = torch.empty(int(self.sizes.prod(1).sum()), 6, dtype=torch.uint8)
        tiles, shares, depths = [], [], []
        for sheet, ((number, shrink), view) in enumerate(zip(sheets, views, strict=True)):
            lesson, start = lessons[number], int(self.starts[sheet])
            pixels = _pixels(lesson, view.size)
            self.pixels[start : start + pixels[..., 0].size] = torch.as_tensor(pixels.reshape(-1, 6))
            known = pixels[..., 4].astype(np.float32)
            for axis in (0, 1):
                known = np.add.reduceat(known, range(0, known.shape[axis], TILE), axis)
            rows, columns = np.nonzero(known)
            tiles.append(np.column_stack([np.full(len(rows), sheet), columns * TILE, rows * TILE]))
            shares.append(known[rows, columns] * SIZES[shrink] * shrink**2)
            if shrink == 1 and lesson.depth is not None:
                depths.append((start + np.flatnonzero(lesson.depth), lesson.depth[lesson.depth != 0]))
        self.tiles, self.shares = (torch.as_tensor(np.concatenate(each)) for each in (tiles, shares))
        self.errors = torch.full_like(self.shares, FIRST_ERROR)
        self.deep, self.depths = (
            torch.as_tensor(np.concatenate(each)) for each in zip(*depths, (np.zeros(0, int), np.zeros(0)), strict=True)
        )
        self.focus(None)

    def focus(self, moments: Tensor | None) -> None:
        """Take the errors into account. Where `moments` are given, only their lessons are drawn from."""
        odds = self.shares * (self.errors + LEAST_ERROR)
        if moments is not None:
            odds *= torch.isin(self.moment, moments)[self.tiles[:, 0]]
        self.cumulative = odds.double().cumsum(0)

    def draw(self, count: int, generator: torch.Generator) -> Batch:
        chance = (torch.arange(count) + torch.rand(count, generator=generator).double()) / count
        tile = torch.searchsorted(self.cumulative, chance * self.cumulative[-1]).clamp(max=len(self.tiles) - 1)
        sheet, corner = self.tiles[tile].split([1, 2], 1)
        sheet, room = sheet[:, 0], (self.sizes[sheet[:, 0]] - corner).clamp(max=TILE)
        place = corner + (torch.rand(count, 2, generator=generator) * room).long()
        index = self.starts[sheet] + place[:, 1] * self.sizes[sheet, 0] + place[:, 0]
        if len(self.deep):
            extra = self.deep[torch.randint(len(self.deep), (round(WITH_DEPTH * count),), generator=generator)]
            index, tile = torch.cat([index, extra]), torch.cat([tile, torch.full_like(extra, -1)])
        return self._batch(*(each[self.pixels[index, 4] > 0] for each in (index, tile)))

    def note(self, batch: Batch, errors: Tensor) -> None:
        drawn = batch.tile >= 0
        tiles, own, counts = batch.tile[drawn].unique_consecutive(return_inverse=True, return_counts=True)
        means = own.bincount(errors.cpu()[drawn], len(tiles)) / counts
        self.errors[tiles] = self.errors[tiles].lerp(means, FORGETTING)

    def _batch(self, index: Tensor, tile: Tensor) -> Batch:
        device, sheet = self.cameras.device, torch.searchsorted(self.starts, index, right=True) - 1
        within, width, depth = index - self.starts[sheet], self.sizes[sheet, 0], torch.zeros(len(index))
        place = torch.stack([within % width, within // width], 1)
        if len(self.deep):
            nearest = torch.searchsorted(self.deep, index).clamp(max=len(self.deep) - 1)
            depth = (self.depths[nearest] * (self.deep[nearest] == index)).float()
        sheet, place, moment, lesson, depth, pixels = (
            each.to(device)
            for each in (sheet, place, self.moment[sheet], self.lesson[sheet], depth, self.pixels[index])
        )
        rays, reach = self.space.rays(self.cameras[sheet], place, moment, self.near, np.inf)
        return Batch(rays, tile, lesson, pixels[:, :4] / 255, depth * reach, pixels[:, 5])


def _shrunk(view: View, shrink: int) -> View:
    return view.resized((max(view.size[0] // shrink, 1), max(view.size[1] // shrink, 1)))


def _pixels(lesson: Lesson, size: tuple[int, int]) -> np.ndarray:
    pixels = np.empty((*size[::-1], 6), np.uint8)
    pixels[..., :4], pixels[..., 4:] = cv2.resize(lesson.pixels, size, interpolation=cv2.INTER_AREA), (1, UNLABELLED)
    if lesson.known is not None:
        pixels[..., 4] = cv2.resize(lesson.known * np.uint8(255), size, interpolation=cv2.INTER_AREA) == 255
    if lesson.labels is not None:
        pixels[..., 5] = cv2.resize(lesson.labels, size, interpolation=cv2.INTER_NEAREST_EXACT)
    return pixels
