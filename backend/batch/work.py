"""One clip's work: whether any is left, and doing it on a worker."""

from __future__ import annotations

import time
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from ..errors import KinerigError
from ..take.store import read_header
from ..workspace import LOCK, file_digest
from .facts import describe
from .keys import Options, content_keys, quick_key
from .layout import Layout, Record, load

if TYPE_CHECKING:
    from .tasks import Bench

LOCK_SECONDS = 20.0  # for the runner of a worker that has just died to let go of the take
BEGUN = "begun"  # in place of an export's result, while it is being written


@dataclass(frozen=True)
class Work:
    layout: Layout
    name: str  # of the take
    footage: Path
    options: Options  # of `reconstruct`
    endings: tuple[str, ...]  # of the exports
    key: str

    @classmethod
    def of(cls, layout: Layout, name: str, footage: Path, options: Options, endings: tuple[str, ...]) -> Work:
        return cls(layout, name, footage, options, endings, quick_key(footage, options))

    @property
    def take(self) -> Path:
        return self.layout.take(self.name)

    def record(self) -> Record:
        return load(self.layout.record(self.name), Record)

    def is_done(self) -> bool:
        record = self.record()
        return record.key == self.key and self._is_described(record) and not self._due_exports(record)

    def __call__(self, bench: Bench) -> None:
        """The record is stored after each step, so that another worker or another run goes on from there."""
        record = self.record()
        if record.key != self.key or not self._result():
            record = self._reconstruct(record, bench)
        if not self._is_described(record):  # also once the user has corrected the take, which then stays as it is
            found = bench.run(partial(describe, self.layout, self.name))
            record = self._stored(replace(record, result=self._result(), facts=found))
        errors = []
        for ending in self._due_exports(record):
            try:
                record = self._export(ending, record, bench)
            except KinerigError as error:
                errors.append(str(error))
        if errors:
            raise KinerigError(" ".join(errors))

    def _reconstruct(self, record: Record, bench: Bench) -> Record:
        started, (footage, content) = time.monotonic(), bench.run(partial(content_keys, self.footage, self.options))
        # The files were only copied or touched; or a take that had failed or been stopped has been finished since.
        if content == record.content and self._result():
            return self._stored(replace(record, key=self.key))
        if (self.take / LOCK).exists():
            with suppress(Timeout), FileLock(self.take / LOCK, timeout=LOCK_SECONDS):
                pass
        is_corrected = self._result() not in ("", record.made)
        if is_corrected or (record.footage not in ("", footage) and self.take.exists()):
            cause = "may hold corrections" if is_corrected else "was of other footage"
            bench.notes.append(f"The earlier take {cause}, so it is kept as {self.layout.put_aside(self.take)}.")
        begun = Record(footage, made=record.made) if self._result() else Record(footage, content=content)
        record = self._stored(replace(begun, exports=record.exports))
        words = [f"--{option}={value}" for option, values in self.options.items() for value in values]
        bench.run(["reconstruct", *words, f"--output={self.take}", "--progress=json", "--", str(self.footage)])
        record = replace(record, key=self.key, content=content, made=self._result(), notes=bench.notes)
        return self._stored(replace(record, seconds=time.monotonic() - started))

    def _export(self, ending: str, record: Record, bench: Bench) -> Record:
        """In a process of its own, since bpy and usd-core cannot share one."""
        path = self.layout.export(self.name, ending)
        result, digest = record.exports.get(ending, ("", ""))
        if path.is_file() and file_digest(path) != digest:
            if result != BEGUN:
                raise KinerigError(f"{path} is not as the batch wrote it: move it, so that it is not replaced.")
            self.layout.put_aside(path)  # most likely that of a run which was stopped before it could note the digest
        self._stored(replace(record, exports=record.exports | {ending: [BEGUN, digest]}))
        bench.run(["export", "--overwrite", "--", str(self.take), str(path)], alone=True)
        return self._stored(replace(record, exports=record.exports | {ending: [record.result, file_digest(path)]}))

    def _result(self) -> str:
        """Empty where the take is missing or unfinished."""
        with suppress(KinerigError, OSError):
            if result := (read_header(self.take) or {}).get("result"):
                return str(result) if (self.take / str(result)).is_dir() else ""
        return ""

    def _is_described(self, record: Record) -> bool:
        return bool(record.result) and record.result == self._result() and self.layout.thumbnail(self.name).is_file()

    def _due_exports(self, record: Record) -> list[str]:
        return [
            ending
            for ending in self.endings
            if record.result not in record.exports.get(ending, ()) or not self.layout.export(self.name, ending).exists()
        ]

    def _stored(self, record: Record) -> Record:
        self.layout.store(self.layout.record(self.name), record)
        return record
