"""A user's hints against the footage: checked, and moved to the stored frames' pixels and numbering."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..errors import KinerigError
from ..take.hints import Click, Hints
from ..take.words import click_text
from .lens import Distortion, undistort_point

Size = tuple[int, int]


def check_places(hints: Hints, size: Size, frame_count: int) -> None:
    first, last = hints.frames or (0, frame_count - 1)
    if last >= frame_count:
        raise KinerigError(f"The frames {first},{last} pass the clip's end: its frames are 0 to {frame_count - 1}.")
    for click in (*hints.keep, *hints.drop, *(click for edit in hints.edits for click in edit.clicks)):
        if not first <= click.frame <= last:
            raise KinerigError(f"The click {click_text(click)} is outside the frames in use, {first} to {last}.")
        if not (0 <= click.x <= size[0] and 0 <= click.y <= size[1]):
            raise KinerigError(
                f"The click {click_text(click)} is off the picture, which is {size[0]}x{size[1]} pixels."
            )
    if both := [click for click in hints.keep if click in hints.drop]:
        raise KinerigError(f"The click {click_text(both[0])} is both kept and dropped.")


def stored_hints(hints: Hints, size: Size, stored: Size, distortions: Sequence[Distortion | None]) -> Hints:
    """`distortions` are of the frames in use, or empty. Every click lands inside a pixel of the stored frame."""
    first = hints.frames[0] if hints.frames else 0

    def moved(clicks: Sequence[Click]) -> tuple[Click, ...]:
        return tuple(map(move, clicks))

    def move(click: Click) -> Click:
        frame = click.frame - first
        share = undistort_point(np.divide((click.x, click.y), size), distortions[frame] if distortions else None)
        x, y = np.clip(share * stored, 0.5, np.subtract(stored, 0.5)).tolist()
        return Click(frame, x, y)

    edits = tuple(replace(edit, clicks=moved(edit.clicks)) for edit in hints.edits)
    return replace(hints, keep=moved(hints.keep), drop=moved(hints.drop), edits=edits)
