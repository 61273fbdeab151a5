"""The inpainter that comes with Kinerig."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch

from ..footage.glimpse import evenly
from ..take.layouts import check
from ..take.records import open_arrays
from ..views.types import Example, Picture
from . import guess
from .anchors import anchored, world_noise
from .diffusion import sample
from .mender import mending
from .model import SHIPPED, Model
from .paint import Painter
from .sketch import Sketch, sketch_of
from .swatches import Swatches, crispest, cut_swatches, source_of
from .tuning import STEPS, filmed, fine_tune
from .windows import Reel, cross_faded

METHOD = 5  # raised when the same weights would give other pictures or another tuning
SPAN, OVERLAP = 4, 2  # pictures in a window, and shared with the next
ANCHORS = 8  # pictures, spread over a shot, that are filled first and that all others follow
SOURCES = 12  # frames of the clip whose surfaces a tuning remembers
WEIGHTS, SURFACES = "weights.safetensors", "surfaces.npz"


class Embedded:
    def __init__(self, weights: Path = SHIPPED, tuning_steps: int = STEPS) -> None:
        self._weights, self._steps, self._model = weights, tuning_steps, Model()
        self._model.read(weights)
        self._key = f"embedded-{METHOD}-{tuning_steps}-{hashlib.sha256(weights.read_bytes()).hexdigest()[:12]}"
        self._samples = np.empty((0, guess.SAMPLE_COLUMNS), np.float32)
        self._swatches: Swatches | None = None

    @property
    def key(self) -> str:
        return self._key

    def tune(self, examples: Sequence[Example], folder: Path, report: Callable[[float], None]) -> None:
        """Besides the weights, it keeps the colours and textures of the clip's surfaces, which a shot may not show."""
        model = Model()
        model.read(self._weights)
        fine_tune(model, examples, self._steps, report)
        sources = [source_of(filmed(examples[k])) for k in evenly(len(examples), SOURCES)]
        swatches = cut_swatches(sources)
        folder.mkdir(parents=True, exist_ok=True)
        model.write(folder / WEIGHTS)
        np.savez(
            folder / SURFACES,
            samples=guess.seen_samples([each.sketch for each in sources]),
            swatch_from_world=swatches.swatch_from_world,
            texture=swatches.texture.astype(np.float16),
        )
        self.load_tuning(folder)

    def load_tuning(self, folder: Path) -> None:
        self._model.read(folder / WEIGHTS)
        with open_arrays(folder / SURFACES) as array:
            self._samples = array("samples").astype(np.float32).reshape(-1, self._samples.shape[1])
            self._swatches = Swatches(array("swatch_from_world"), array("texture").astype(np.float32))
            check(self._swatches)

    def finish(self, draw: Callable[[int], Picture], count: int, wanted: Sequence[int]) -> Iterator[Picture]:
        if not len(wanted):
            return
        reel = Reel(draw, wanted)
        sources = {0: source_of(reel.picture(0))}
        size = sources[0].sketch.view.size
        sources |= {k: source_of(reel.picture(k, for_long=True), size) for k in evenly(count, ANCHORS)[1:].tolist()}
        swatches = cut_swatches(list(sources.values()))
        painter = Painter(crispest(swatches, self._swatches) if self._swatches else swatches)
        anchors = [each.sketch for each in sources.values()]
        samples = np.concatenate([self._samples, guess.seen_samples(anchors)])
        fills = self._fill(anchors, [guess.condition_of(each, samples) for each in anchors])
        anchors = [replace(each, colour=fill) for each, fill in zip(anchors, fills, strict=True)]

        @lru_cache(2 * SPAN)
        def prepared(index: int) -> tuple[Sketch, np.ndarray]:
            sketch = sources[index].sketch if index in sources else sketch_of(reel.picture(index), size)
            return sketch, guess.condition_of(anchored(sketch, anchors), samples)

        def fill_window(window: range) -> np.ndarray:
            return self._fill([prepared(k)[0] for k in window], [prepared(k)[1] for k in window])

        for index, filled in zip(wanted, cross_faded(fill_window, count, wanted, SPAN, OVERLAP), strict=True):
            sketch = prepared(index)[0]
            picture = reel.take(index)
            colour = painter.paint(picture, sketch, filled)
            colour += mending(self._model.mender, colour, picture) * picture.seen[..., None]
            yield replace(picture, colour=colour.clip(0, 1))

    def _fill(self, sketches: Sequence[Sketch], conditions: Sequence[np.ndarray]) -> np.ndarray:
        condition, noise = (
            torch.from_numpy(np.stack(each)).to(self._model.device)
            for each in (conditions, [world_noise(sketch) for sketch in sketches])
        )
        return sample(self._model.denoiser, condition, noise).cpu().numpy()
