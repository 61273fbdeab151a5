"""What the table and the sheet say of a take."""

from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import Any

from ..take.store import read_result
from ..take.types import Take
from ..terminal import KIND_NAMES, summarise
from .layout import Layout
from .runner import Listener, Note

THUMBNAIL = (480, 240)  # pixels, at most
THUMBNAIL_QUALITY = 70  # about 15 kB each, so that the sheet of a thousand can still be mailed
SHOWN = 7 / 8  # of the way through a preview, where the joints have moved and the turntable is back near the front


def describe(layout: Layout, name: str, _listener: Listener, _note: Note) -> dict[str, Any]:
    """A runner's job. Gives the take's cells in the table, and writes its picture for the sheet."""
    take = read_result(layout.take(name))
    layout.write(layout.thumbnail(name), _thumbnail(take.preview))
    doubts, confidence = take.assessment.doubts, take.assessment.confidence
    cells: dict[str, Any] = {"summary": summarise(take), "frames": take.clip.frame_count}
    if isinstance(take, Take):
        kinds = [joint.kind for joint in take.skeleton.joints]
        cells |= {f"{title}s": kinds.count(kind) for kind, title in KIND_NAMES.items()}
    if confidence:
        cells["confidence"] = round(min(confidence), 2)
    parts = ["" if doubt.joint is None else f"Part {doubt.joint + 1}: " for doubt in doubts]
    return cells | {
        "doubts": " ".join(f"{at}{each.reason} {each.advice}" for at, each in zip(parts, doubts, strict=True))
    }


def _thumbnail(preview: Path) -> bytes:
    import av

    with av.open(str(preview)) as video:
        stream = video.streams.video[0]
        picture = next(islice(video.decode(stream), int(stream.frames * SHOWN), None)).to_image()
    picture.thumbnail(THUMBNAIL)
    picture.save(encoded := BytesIO(), "JPEG", quality=THUMBNAIL_QUALITY)
    return encoded.getvalue()
