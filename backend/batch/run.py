"""A take for every clip in a folder."""

import math
import os
import time
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..errors import KinerigError, sentence_for
from ..progress import Progress, Update
from .clips import find_clips, name_takes
from .hints import Column, read_hints
from .keys import Options
from .layout import SHEET, TABLE, Layout, Memory, load, open_layout
from .runner import Listener, Note
from .summary import Row, Status, sheet, table
from .work import Work

HINTS = "hints.csv"  # in the folder of clips, where no other table is named
STAGE = "Reconstructing"
SECONDS_PER_CLIP = 60.0  # on one core; only the first estimate of the time left uses it
SUMMARY_SECONDS = 20.0  # at least, between rewrites of the table and the sheet while the batch runs


@dataclass(frozen=True)
class Batch:
    folder: Path
    options: Options  # for every clip
    hints: Path | None
    columns: Mapping[str, Column]  # that the table of hints may have
    endings: tuple[str, ...]  # of the exports
    workers: int | None
    scheduler: str | None


@dataclass(frozen=True)
class Outcome:
    counts: Counter[Status]
    reused: int  # clips that an earlier run had finished
    table: Path
    sheet: Path


def run_batch(batch: Batch, output: Path, listener: Listener, note: Note, tell: Callable[[Row], None]) -> Outcome:
    """`tell` gets each clip as it ends. Whatever becomes of one clip, the others go on."""
    folder, options = batch.folder.absolute(), _clips_and_options(batch)
    with open_layout(output) as layout:
        memory = load(layout.memory, Memory)
        if os.path.isdir(memory.source) and not folder.samefile(memory.source):
            raise KinerigError(f"{output} holds the batch of {memory.source}: choose a new or empty folder.")
        memory.source, memory.names = str(folder), name_takes(options, memory.names)
        works = {
            clip: Work.of(layout, memory.names[clip], folder / clip, own, batch.endings)
            for clip, own in options.items()
        }
        todo = {clip: work for clip, work in works.items() if not work.is_done()}
        rows = {clip: Row(clip, work.name) if clip in todo else _row(clip, work) for clip, work in works.items()}
        books = _Books(layout, memory, rows, note)
        if todo:
            _work_through(todo, batch, books, listener, tell)
        books.write()
    counts = Counter(row.status for row in rows.values())
    return Outcome(counts, len(works) - len(todo), layout.folder / TABLE, layout.folder / SHEET)


def _clips_and_options(batch: Batch) -> dict[str, Options]:
    clips, path = find_clips(batch.folder), batch.hints or batch.folder / HINTS
    hints = read_hints(path, batch.columns, clips) if batch.hints or path.exists() else {}
    values = (value for options in hints.values() for values in options.values() for value in values)
    maps = {os.path.realpath(value) for value in values if isinstance(value, Path)}
    # Masks and depth maps are folders of images too.
    clips = [clip for clip in clips if clip in hints or os.path.realpath(batch.folder / clip) not in maps]
    return {clip: batch.options | hints.get(clip, {}) for clip in clips}


@dataclass
class _Books:
    layout: Layout
    memory: Memory
    rows: dict[str, Row]
    note: Note
    written: float = -math.inf
    is_behind: bool = True

    def write(self) -> None:
        rows, layout = list(self.rows.values()), self.layout
        page = sheet(Path(self.memory.source).resolve().name, rows, [layout.thumbnail(row.name) for row in rows])
        for name, content in ((SHEET, page), (TABLE, table(rows))):
            if place := layout.write_summary(name, content, self.memory):
                self.note(f"{name} had been changed, so it is kept as {place}.")
        self.is_behind = False

    def keep_up(self) -> None:
        if self.is_behind and time.monotonic() - self.written >= SUMMARY_SECONDS:
            self.written = time.monotonic()
            with suppress(OSError):  # on Windows, a spreadsheet that shows the table also locks it
                self.write()


def _work_through(
    todo: dict[str, Work], batch: Batch, books: _Books, listener: Listener, tell: Callable[[Row], None]
) -> None:
    from .cluster import open_cluster

    clips, layout, fractions = list(todo), books.layout, [0.0] * len(todo)
    folder = batch.folder.absolute()
    with open_cluster(batch.workers, batch.scheduler, len(todo), folder, layout.scratch, books.note) as cluster:
        layout.store(layout.memory, books.memory)
        books.keep_up()
        report = Progress({STAGE: SECONDS_PER_CLIP * len(todo) / min(cluster.slots, len(todo))}, listener).begin(STAGE)

        def advance(number: int, fraction: float) -> None:
            fractions[number] = fraction
            report(sum(fractions) / len(fractions))
            books.keep_up()

        def hear(number: int, update: Update) -> None:
            advance(number, update.fraction)

        for number, error in cluster.run(list(todo.values()), hear):
            clip = clips[number]
            books.rows[clip], books.is_behind = _row(clip, todo[clip], error), True
            tell(books.rows[clip])
            advance(number, 1.0)


def _row(clip: str, work: Work, error: Exception | None = None) -> Row:
    record, sentence = work.record(), sentence_for(error) if isinstance(error, OSError) else str(error or "")
    sentence = " ".join(sentence.replace(str(work.footage), clip).splitlines())
    if record.key != work.key or not record.result:
        return Row(clip, work.name, None, sentence)
    made = [ending for ending, (result, _) in record.exports.items() if result == record.result]
    paths = [work.layout.export(work.name, ending) for ending in made]
    return Row(clip, work.name, record, sentence, tuple(path.name for path in paths if path.exists()))
