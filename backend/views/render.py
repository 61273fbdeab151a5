"""From a shot to files on disk: what is left to do, and writing each picture while the next is drawn."""

import os
import shutil
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from ..errors import KinerigError
from ..progress import Update
from ..take.shot import Delivery, Rendered, Shot
from ..take.store import AnyTake, read_header
from .formats import colour_pixels, open_video, read_png, write_exr, write_pass, write_png
from .inserts import UNCLIPPED, Insert, read_insert, with_insert
from .ledger import OWN, Ledger, Origin, digest, open_ledger
from .shots import check_shot
from .types import Picture

T = TypeVar("T")

SPOOL = f"{OWN}/frames"  # a video's frames wait here as PNG until it is whole, so that it can be resumed
WRITERS = min(os.cpu_count() or 1, 4)  # threads, and so pictures held in memory


@dataclass(frozen=True)
class Order:
    """A shot, and the files that are asked of it."""

    shot: Shot
    delivery: Delivery
    wanted: range
    inserts: Path | None  # a folder with an EXR of other objects for each picture

    def size(self, index: int) -> tuple[int, int]:
        width, height = self.shot.sizes[index].tolist()
        return width, height

    def insert(self, index: int) -> Insert | None:
        if self.inserts is None:
            return None
        return read_insert(self.inserts / f"{self.shot.names[index]}.exr", self.size(index))

    def files(self, index: int) -> list[str]:
        """The colour's first, and then one for each pass."""
        name = self.shot.names[index]
        if self.delivery.format == "exr":
            return [f"{name}.exr"]
        colour = f"{SPOOL}/{name}.png" if self.delivery.format == "video" else f"{name}.png"
        return [colour, *(f"{each}/{name}.{'exr' if each == 'flow' else 'png'}" for each in self.delivery.passes)]

    @property
    def video(self) -> str | None:
        """Such as "orbit_0001-0250.mp4"."""
        first, last = self.shot.names[self.wanted[0]], self.shot.names[self.wanted[-1]]
        shared = first.rstrip("0123456789")
        return f"{first}-{last.removeprefix(shared)}.mp4" if self.delivery.format == "video" else None


def render(
    take_folder: Path,
    take: AnyTake,
    order: Order,
    folder: Path,
    listener: Callable[[Update], None],
    note: Callable[[str], None],
) -> Rendered:
    """Every refusal comes before the set is built. Files that an earlier run of the same order finished are kept."""
    shot, delivery, wanted, video = order.shot, order.delivery, order.wanted, order.video
    check_shot(shot, take)
    if video:
        _check_video(order, note)
    folders = [take_folder, *(Path(guest.take) for guest in shot.guests)]
    whole = digest([(read_header(each) or {}).get("result") for each in folders], _placeless(shot), _look(delivery))
    requests = {index: digest(whole, order.insert(index)) for index in wanted}
    film = digest(list(requests.values()))

    with open_ledger(folder) as ledger:
        claims = {
            file: ledger.claim(file, requests[index], delivery.overwrite)
            for index in wanted
            for file in order.files(index)
        }
        filmed = ledger.claim(video, film, delivery.overwrite) if video else set()

        def missing(is_made: Callable[[set[str]], bool]) -> list[int]:
            start = 1 if is_made(filmed) else 0  # a finished video no longer needs its frames
            return [index for index in wanted if not all(is_made(claims[file]) for file in order.files(index)[start:])]

        from .studio import RENDERING, Options, open_studio

        options, count = Options(delivery.inpainter, delivery.tune, delivery.model), max(len(missing(bool)), 1)
        studio = open_studio(take_folder, options, listener, count, shot)
        todo, report = missing(lambda studios: studio.key in studios), studio.progress.begin(RENDERING)
        motion = delivery.format == "exr" or "flow" in delivery.passes
        pictures = studio.pictures(shot, todo, delivery.subject, delivery.movers, motion) if todo else iter(())
        is_filming = video is not None and studio.key not in filmed

        def write(index: int, picture: Picture | None) -> np.ndarray | None:
            if picture is None:
                return read_png(folder / order.files(index)[0])
            return _write(ledger, order, index, picture, Origin(requests[index], studio.key))

        with ExitStack() as stack:
            append = None
            if video and is_filming:
                draft = stack.enter_context(ledger.adding(video, Origin(film, studio.key)))
                fps = shot.fps or take.clip.fps
                append = stack.enter_context(open_video(draft, order.size(wanted[0]), fps, shot.pixel_aspect))
            steps, fresh = wanted if is_filming else todo, set(todo)
            jobs = ((index, next(pictures) if index in fresh else None) for index in steps)
            drawn = 0
            for index, colour in zip(steps, _overlapped(write, jobs), strict=True):
                if append and colour is not None:
                    append(colour)
                drawn += index in fresh
                report(drawn / max(len(todo), 1))
        if video:
            shutil.rmtree(folder / SPOOL, ignore_errors=True)
    files = [video] if video else [order.files(index)[0] for index in wanted]
    return Rendered(tuple(folder.absolute() / file for file in files), len(wanted), len(wanted) - len(todo))


def _look(delivery: Delivery) -> object:
    """What changes the pixels. Asking for more passes later, or to overwrite, makes no finished file stale."""
    return replace(delivery, format="png", passes=(), model=None, overwrite=False), str(delivery.model)


def _placeless(shot: Shot) -> Shot:
    """A guest that has been moved to another folder is still the same."""
    return replace(shot, guests=tuple(replace(guest, take="") for guest in shot.guests))


def _check_video(order: Order, note: Callable[[str], None]) -> None:
    if len(np.unique(order.shot.sizes[order.wanted], axis=0)) > 1:
        raise KinerigError("A video needs pictures of one size, and these cameras have several.")
    width, height = order.size(order.wanted[0])
    if width % 2 or height % 2:
        note(f"A video needs even sides, so {width}x{height} is padded to {width + width % 2}x{height + height % 2}.")


def _write(ledger: Ledger, order: Order, index: int, picture: Picture, origin: Origin) -> np.ndarray | None:
    """Returns the 8-bit colour, where the format has one."""
    if insert := order.insert(index):
        clipping = order.shot.clipping
        picture = with_insert(picture, insert, UNCLIPPED if clipping is None else clipping[index])
    files = order.files(index)
    if order.delivery.format == "exr":
        with ledger.adding(files[0], origin) as draft:
            write_exr(draft, picture, order.shot.pixel_aspect)
        return None
    colour = colour_pixels(picture, order.delivery.format == "png")
    with ledger.adding(files[0], origin) as draft:
        write_png(draft, colour)
    for file, name in zip(files[1:], order.delivery.passes, strict=True):
        with ledger.adding(file, origin) as draft:
            write_pass(draft, picture, name, order.shot.pixel_aspect)
    return colour


def _overlapped(work: Callable[..., T], jobs: Iterable[Sequence[object]]) -> Iterator[T]:
    """Results in order. The next job is made while the last few run, and no further ahead than that."""
    with ThreadPoolExecutor(WRITERS) as pool:
        running: deque[Future[T]] = deque()
        for job in jobs:
            running.append(pool.submit(work, *job))
            while running and (len(running) > WRITERS or running[0].done()):
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
