"""One render, split by frame range among workers."""

from __future__ import annotations

import pickle
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

from ..progress import Progress, Update
from ..take.shot import Rendered
from ..take.store import AnyTake, read_result
from ..views.ledger import DRAFTS, OWN, open_ledger, sharing
from ..views.render import Order, render
from ..views.shots import check_shot
from .choice import check_choice
from .runner import Listener, Note

if TYPE_CHECKING:
    from .cluster import Cluster
    from .tasks import Bench

RENDERING = "Rendering"
FULL_SHARE = 100  # pictures, beside which the few that the inpainter draws first for each range cost little
SHARES_PER_WORKER = 4  # at most; more than one lets a fast machine do more than a slow one


class Share(Order):
    """A range of an order. It draws a video's frames, and leaves them for the whole order to put together."""

    @property
    def video(self) -> None:
        return None


class _Ready(Exception):
    """Stops a render that has made its checks and built what it needs."""


@dataclass(frozen=True)
class _Render:
    """A job that gives how many pictures it found finished, or None if it stopped on purpose."""

    take: Path
    order: Order
    folder: Path
    updates: int | None = None  # of the drawing, after which it stops

    def __call__(self, listener: Listener, note: Note) -> int | None:
        heard = 0

        def listen(update: Update) -> None:
            nonlocal heard
            listener(update)
            heard += update.stage == RENDERING
            if heard == self.updates:
                raise _Ready

        try:
            with sharing():
                return render(self.take, read_result(self.take), self.order, self.folder, listen, note).reused
        except _Ready:
            return None


def render_split(
    take_folder: Path,
    take: AnyTake,
    order: Order,
    folder: Path,
    listener: Listener,
    note: Note,
    workers: int | None,
    scheduler: str | None,
) -> Rendered:
    """What `render` does, with the same files. Either of them resumes what the other began."""
    check_choice(workers, scheduler)
    check_shot(order.shot, take)
    from .cluster import open_cluster

    order, count = replace(order, inserts=order.inserts and order.inserts.absolute()), len(order.wanted)
    whole, front = _Render(take_folder.absolute(), order, folder.absolute()), _Front(listener, note)
    names = [order.video] if order.video else [order.files(index)[0] for index in order.wanted]
    files = tuple(whole.folder / name for name in names)
    with (
        open_ledger(folder),
        open_cluster(workers, scheduler, count, whole.take, whole.folder / OWN / DRAFTS, note) as cluster,
    ):
        # One worker goes first. If the render may be finished, it goes on until a drawn picture shows that it is not.
        first = replace(whole, updates=2 if all(map(Path.exists, files)) else 1)
        earlier = _times(whole)
        (reused,) = front.run(cluster, [first], lambda _, update: front.tell(update))
        if reused is None:
            _draw(cluster, whole, front)
            reused = len(earlier & _times(whole))
            if order.video:
                front.run(cluster, [whole], lambda *_: front.tell(Update("Writing the video", 1, 0)))
    return Rendered(files, count, reused)


def split(wanted: range, slots: int) -> list[range]:
    """Ranges of one length, as many for each of the `slots`."""
    each = min(max(len(wanted) // (slots * FULL_SHARE), 1), SHARES_PER_WORKER)
    count = min(slots * each, len(wanted))
    return [wanted[start:end] for start, end in pairwise(len(wanted) * k // count for k in range(count + 1))]


class _Front:
    """Many jobs' progress and notes, told as one job's."""

    def __init__(self, listener: Listener, note: Note) -> None:
        self._listener, self._note, self._noted = listener, note, set[str]()
        self.last = Update(RENDERING, 0, 1)

    def tell(self, update: Update) -> None:
        self.last = replace(update, fraction=max(update.fraction, self.last.fraction))
        self._listener(self.last)

    def run(self, cluster: Cluster, jobs: list[_Render], listener: Callable[[int, Update], None]) -> list[int | None]:
        """If one fails, the others still finish their pictures."""
        results, errors = [], []
        for _, outcome in cluster.run([partial(_run, pickle.dumps(job)) for job in jobs], listener):
            if isinstance(outcome, Exception):
                errors.append(outcome)
                continue
            results.append(outcome[0])
            for sentence in (each for each in outcome[1] if each not in self._noted):
                self._noted.add(sentence)
                self._note(sentence)
        if errors:
            raise errors[0]
        return results


def _draw(cluster: Cluster, whole: _Render, front: _Front) -> None:
    before, ranges = front.last, split(whole.order.wanted, max(cluster.slots, 1))

    def tell(update: Update) -> None:
        front.tell(replace(update, fraction=before.fraction + (1 - before.fraction) * update.fraction))

    report = Progress({RENDERING: max(before.seconds_left, 1)}, tell).begin(RENDERING)
    fractions = [0.0] * len(ranges)

    def hear(number: int, update: Update) -> None:
        fractions[number] = update.fraction
        report(sum(fractions) / len(ranges))

    shares = [replace(whole, order=replace(Share(**vars(whole.order)), wanted=each)) for each in ranges]
    front.run(cluster, shares, hear)


def _times(job: _Render) -> set[tuple[Path, int]]:
    """When each picture was written. Jobs cannot tell an earlier run's pictures from a dead worker's."""
    files = (job.folder / job.order.files(index)[0] for index in job.order.wanted)
    return {(file, file.stat().st_mtime_ns) for file in files if file.is_file()}


def _run(job: bytes, bench: Bench) -> tuple[int | None, list[str]]:
    """The job comes pickled because Dask would look through every array and name of its shot."""
    return bench.run(pickle.loads(job)), bench.notes
