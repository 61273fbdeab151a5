"""The tags in a QuickTime file's tracks. An iPhone states its lens there, and FFmpeg passes on only the file's own."""

from collections.abc import Iterator
from io import SEEK_END, BytesIO
from typing import BinaryIO

TEXT, SIGNED, UNSIGNED = 1, 21, 22  # QuickTime's codes for the type of a value


def track_values(file: BinaryIO, key: str) -> Iterator[str]:
    """What each track states under `key`, where that is text or a whole number."""
    for table in _contents(file, b"moov", b"trak", b"meta"):
        # After a version and a count, the keys are laid out as boxes of one kind.
        keys = [name for listed in _within(table, b"keys") for name in _within(listed[8:], b"mdta")]
        if key.encode() in keys:
            number = keys.index(key.encode()) + 1
            for data in _within(table, b"ilst", number.to_bytes(4), b"data"):
                kind, value = int.from_bytes(data[:4]), data[8:]
                if kind == TEXT:
                    yield value.decode(errors="replace")
                elif kind in (SIGNED, UNSIGNED):
                    yield str(int.from_bytes(value[:8]))


def _within(boxes: bytes, *kinds: bytes) -> Iterator[bytes]:
    return _contents(BytesIO(boxes), *kinds)


def _contents(file: BinaryIO, kind: bytes, *inner: bytes) -> Iterator[bytes]:
    """Of every box that the kinds lead to, from the outermost in. A size that makes no sense ends the search."""
    start, end = 0, file.seek(0, SEEK_END)
    while start < end:
        file.seek(start)
        size, found = int.from_bytes(file.read(4)), file.read(4)
        start += int.from_bytes(file.read(8)) if size == 1 else size or end - start
        if not file.tell() <= start <= end:
            return
        if found == kind:
            content = file.read(start - file.tell())
            yield from _within(content, *inner) if inner else [content]
