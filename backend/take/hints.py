"""What a user can tell Kinerig beyond the footage, and what Kinerig says back about its own result.

Places are in pixels of the picture as displayed, and frames count from 0 in the whole clip.
"""

from dataclasses import dataclass
from typing import Literal

SURE = 0.6  # confidence from which a joint is presented as sure

Subject = Literal["rig", "soft", "none"]
Model = Literal["gaussians", "field"]
EditAction = Literal["hinge", "slide", "free", "line", "flip", "remove", "add"]


@dataclass(frozen=True)
class Click:
    frame: int
    x: float
    y: float


@dataclass(frozen=True)
class JointEdit:
    """`hinge`, `slide` and `free` set a joint's kind, `line` draws its hinge, and `add` asks for another joint."""

    action: EditAction
    joint: int = 0  # counted from 0, among the joints that the edits before it leave; unused by `add`
    clicks: tuple[Click, ...] = ()  # two on one frame for `line`; one on the moving part for `add`


@dataclass(frozen=True)
class Hints:
    keep: tuple[Click, ...] = ()  # on the object
    drop: tuple[Click, ...] = ()  # not on it
    frames: tuple[int, int] | None = None  # the first and the last to use
    focal: float | None = None  # millimetres, as on a 36 mm wide sensor along the picture's longer side
    length: float | None = None  # metres along the object's longest side in the first frame
    edits: tuple[JointEdit, ...] = ()


@dataclass(frozen=True)
class Recipe:
    """What made a take, so that it can be made again with one more hint. Paths are absolute, and only text."""

    footage: str
    box: tuple[float, float, float, float] | None = None
    cameras: str | None = None
    masks: str | None = None
    depth: str | None = None
    depth_model: str | None = None
    quality: str | None = None  # a preset's name
    hints: Hints = Hints()
    model: Model = "gaussians"


@dataclass(frozen=True)
class Doubt:
    joint: int | None  # or the result as a whole
    reason: str
    advice: str  # how to film it better, or which correction to try


@dataclass(frozen=True)
class Assessment:
    confidence: tuple[float, ...] = ()  # per joint, from 0 to 1
    doubts: tuple[Doubt, ...] = ()  # at least one for each joint below `SURE`
