"""Hints as the words of the command line, and back. In words, joints count from 1, as the parts that they move do."""

import math
from collections.abc import Sequence
from typing import cast

from ..errors import KinerigError
from ..limits import MOST_JOINTS, MOST_SOURCE_FRAMES
from .hints import Click, EditAction, Hints, JointEdit, Recipe

PLAIN_EDITS = ("hinge", "slide", "free", "flip", "remove")
FOCAL_RANGE = (8, 1000)  # millimetres; below it lie the true focal lengths of phones, which are easily typed by mistake
LENGTH_RANGE = (0.001, 1000)  # metres
SHORTEST_LINE = 4  # pixels; a shorter one has no direction


def recipe_words(recipe: Recipe) -> list[str]:
    """The options of `reconstruct` that give this recipe. Its footage and the output go with them."""
    options = {
        "box": recipe.box and _text(*recipe.box),
        "cameras": recipe.cameras,
        "masks": recipe.masks,
        "depth": recipe.depth,
        "depth-model": recipe.depth_model,
        "quality": recipe.quality,
        "model": recipe.model != "gaussians" and recipe.model,
    }
    return [f"--{name}={value}" for name, value in options.items() if value] + hint_words(recipe.hints)


def hint_words(hints: Hints) -> list[str]:
    return [
        *(f"--keep={click_text(click)}" for click in hints.keep),
        *(f"--drop={click_text(click)}" for click in hints.drop),
        *([f"--frames={_text(*hints.frames)}"] if hints.frames else []),
        *([f"--focal={_text(hints.focal)}"] if hints.focal else []),
        *([f"--length={_text(hints.length)}"] if hints.length else []),
        *(f"--edit={edit_text(edit)}" for edit in hints.edits),
    ]


def click_text(click: Click) -> str:
    return _text(click.frame, click.x, click.y)


def edit_text(edit: JointEdit) -> str:
    if edit.action == "add":
        return f"add:{click_text(edit.clicks[0])}"
    if edit.action == "line":
        start, end = edit.clicks
        return f"{edit.joint + 1}:line:{click_text(start)},{_text(end.x, end.y)}"
    return f"{edit.joint + 1}:{edit.action}"


def parse_hints(
    keep: Sequence[str] = (),
    drop: Sequence[str] = (),
    frames: str | None = None,
    focal: str | None = None,
    length: str | None = None,
    edit: Sequence[str] = (),
) -> Hints:
    """Each argument holds the text of the option of that name."""
    return Hints(
        keep=tuple(map(parse_click, keep)),
        drop=tuple(map(parse_click, drop)),
        frames=None if frames is None else _parse_range(frames),
        focal=None if focal is None else _parse_amount(focal, "focal length", FOCAL_RANGE, "mm (35 mm equivalent)"),
        length=None if length is None else _parse_amount(length, "length", LENGTH_RANGE, "metres"),
        edits=tuple(map(parse_edit, edit)),
    )


def parse_click(text: str) -> Click:
    match numbers_in(text):
        case [frame, x, y] if _is_frame(frame):
            return Click(int(frame), x, y)
    raise KinerigError(f"The click {text!r} is not FRAME,X,Y with frames counted from 0, such as 12,340,215.")


def parse_edit(text: str) -> JointEdit:
    match [word.strip().lower() for word in text.split(":")]:
        case ["add", place]:
            return JointEdit("add", clicks=(parse_click(place),))
        case [number, action] if action in PLAIN_EDITS:
            return JointEdit(cast(EditAction, action), _parse_joint(number, text))
        case [number, "line", ends]:
            return JointEdit("line", _parse_joint(number, text), _parse_line(ends))
    raise KinerigError(
        f"The edit {text!r} is none of {', '.join(f'N:{action}' for action in PLAIN_EDITS)}, "
        "N:line:FRAME,X0,Y0,X1,Y1 and add:FRAME,X,Y."
    )


def numbers_in(text: str) -> list[float]:
    """Empty unless the text is finite numbers with commas between them."""
    try:
        numbers = [float(word) for word in text.strip("()[] ").split(",")]
    except ValueError:
        return []
    return numbers if all(map(math.isfinite, numbers)) else []


def plausible_focal(millimetres: float) -> float | None:
    """For a value from a file's tags, where 0 means unknown."""
    return millimetres if FOCAL_RANGE[0] <= millimetres <= FOCAL_RANGE[1] else None


def _parse_joint(number: str, edit: str) -> int:
    if not number.isdecimal() or not 1 <= float(number) <= MOST_JOINTS:
        raise KinerigError(f"The edit {edit!r} does not start with a joint's number, counted from 1.")
    return int(float(number)) - 1


def _parse_line(text: str) -> tuple[Click, Click]:
    match numbers_in(text):
        case [frame, x0, y0, x1, y1] if _is_frame(frame):
            if math.dist((x0, y0), (x1, y1)) < SHORTEST_LINE:
                raise KinerigError(f"The line {text} is too short: its ends must be {SHORTEST_LINE} pixels apart.")
            return Click(int(frame), x0, y0), Click(int(frame), x1, y1)
    raise KinerigError(f"The line {text!r} is not FRAME,X0,Y0,X1,Y1, such as 12,200,310,480,290.")


def _parse_range(text: str) -> tuple[int, int]:
    match numbers_in(text):
        case [first, last] if _is_frame(first) and _is_frame(last) and first < last:
            return int(first), int(last)
    raise KinerigError(
        f"The frames {text!r} are not FIRST,LAST, a frame counted from 0 and a later one, such as 10,90."
    )


def _parse_amount(text: str, name: str, bounds: tuple[float, float], unit: str) -> float:
    match numbers_in(text):
        case [amount] if bounds[0] <= amount <= bounds[1]:
            return amount
    raise KinerigError(f"The {name} {text!r} is not a number from {bounds[0]} to {bounds[1]} {unit}.")


def _is_frame(number: float) -> bool:
    return 0 <= number <= MOST_SOURCE_FRAMES and number.is_integer()


def _text(*numbers: float) -> str:
    """Exact, since a rerun reuses a stage only if its inputs are the very same."""
    return ",".join(repr(float(number)).removesuffix(".0") for number in numbers)
