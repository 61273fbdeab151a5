"""Parts, joint axes and joint values, drawn over a picture."""

from collections.abc import Sequence

import cv2
import numpy as np

from ..geometry import camera, rigid
from ..take.types import Joint, JointKind
from .draw import Model
from .triangles import Fragments

# RGB, by part; a joint has the colour of the part that it moves. The first two differ for colour-blind eyes too.
COLOURS = ((70, 170, 255), (255, 150, 30), (80, 225, 130), (245, 100, 210), (250, 230, 70), (170, 140, 255))
INK, PAPER = (20, 20, 24), (255, 255, 255)
TINT = 0.3  # opacity of a part's colour: the object must show through
OUTLINE, RING_RADIUS, HEAD_LENGTH = 2, 11, 13  # pixels
FRACTION_BITS = 4  # OpenCV draws between pixels in fixed point
AXIS_PIECES, RING_PIECES = 48, 16  # each is shown, thinned or left out as a whole
SKIN = 0.01  # share of its depth by which an axis may lie under the surface and still count as on it
FONT, FONT_SCALE, LINE_HEIGHT = cv2.FONT_HERSHEY_SIMPLEX, 0.5, 22


def tint_parts(picture: np.ndarray, model: Model, fragments: Fragments) -> None:
    """Wash each part in its colour, and outline each primitive."""
    left, top, width, height = cv2.boundingRect((fragments.face >= 0).view(np.uint8))
    if not width:
        return
    window = np.s_[max(top - 1, 0) : top + height + 1, max(left - 1, 0) : left + width + 1]
    face, region = fragments.face[window], picture[window]
    colours = np.array(COLOURS, np.uint8)[model.triangle_part % len(COLOURS)].take(face, axis=0)
    covered = (face >= 0).view(np.uint8)
    cv2.copyTo(cv2.addWeighted(region, 1 - TINT, colours, TINT, 0), covered, region)
    primitive = np.append(model.triangle_primitive, -1).astype(np.int16).take(face)
    edges = cv2.morphologyEx(primitive, cv2.MORPH_GRADIENT, np.ones((2 * OUTLINE + 1,) * 2, np.uint8)) > 0
    cv2.copyTo(colours, edges.view(np.uint8) & covered, region)


def draw_axes(
    picture: np.ndarray,
    joints: Sequence[Joint],
    ends: np.ndarray,
    camera_from_rest: np.ndarray,
    lens: np.ndarray,
    depth: np.ndarray | None = None,
) -> None:
    """A line between each joint's (2, 3) rest-frame ends, with rings for a hinge and arrowheads for a slide.
    A free joint has three such lines, which cross and ride on its part.
    A line is thin where it lies behind `depth`, a map of the picture's size with 0 for nothing."""
    for index, joint in enumerate(joints):
        if joint.kind == "free":
            points = rigid.transform(camera_from_rest[index + 1], _cross_segments(ends[index]))
        else:
            points = _axis_segments(joint.kind, rigid.transform(camera_from_rest[joint.parent], ends[index]), lens[0])
        points = points[(points[..., 2] > 0).all(axis=1)]
        pixels = camera.project(lens, points)
        on_picture = ((pixels >= 0) & (pixels < picture.shape[1::-1])).all(axis=(1, 2))
        points, pixels = points[on_picture], pixels[on_picture]
        hidden = np.zeros(len(points), bool)
        if depth is not None:
            front = depth[tuple(pixels.mean(axis=1).astype(int).T[::-1])]
            hidden = (front > 0) & (front < (1 - SKIN) * points[..., 2].mean(axis=1))
        lines, colour = np.rint((pixels - 0.5) * 2**FRACTION_BITS).astype(np.int32), _joint_colour(index)
        for chosen, ink, thickness in ((hidden, colour, 1), (~hidden, INK, 4), (~hidden, colour, 2)):
            cv2.polylines(picture, list(lines[chosen]), False, ink, thickness, cv2.LINE_AA, FRACTION_BITS)


def _axis_segments(kind: JointKind, ends: np.ndarray, focal: float) -> np.ndarray:
    """(n, 2, 3) short straight pieces of an axis and the marks at its ends, all in the camera's frame."""
    strokes = [np.linspace(ends[0], ends[1], AXIS_PIECES + 1)]
    _, across, beside = np.linalg.svd(np.diff(ends, axis=0))[2]
    for end, other in (ends, ends[::-1]):
        pixel = end[2] / focal
        if kind == "hinge":
            angles = np.linspace(0, 2 * np.pi, RING_PIECES + 1)[:, None]
            strokes.append(end + RING_RADIUS * pixel * (np.cos(angles) * across + np.sin(angles) * beside))
        else:
            back = end + HEAD_LENGTH * pixel * rigid.unit(other - end)
            turn = np.arctan2(-across @ end, beside @ end)  # spreads the barbs square to the line of sight
            barb = HEAD_LENGTH * pixel / 2 * (np.cos(turn) * across + np.sin(turn) * beside)
            strokes.append(np.array([back + barb, end, back - barb]))
    return np.vstack([np.stack([stroke[:-1], stroke[1:]], axis=1) for stroke in strokes])


def _cross_segments(ends: np.ndarray) -> np.ndarray:
    """(n, 2, 3) short pieces of three lines at right angles, each as long as from one end to the other."""
    arms = np.eye(3) * np.linalg.norm(ends[1] - ends[0]) / 2
    strokes = ends.mean(axis=0) + np.linspace(-arms, arms, RING_PIECES + 1)
    return np.stack([strokes[:-1], strokes[1:]], axis=2).reshape(-1, 2, 3)


def draw_values(picture: np.ndarray, joints: Sequence[Joint], frame: int) -> None:
    """List each joint's kind and value in the top left corner."""
    for index, text in enumerate([describe(joint, frame) for joint in joints] or ["no joints"]):
        (width, _), _ = cv2.getTextSize(text, FONT, FONT_SCALE, 1)
        top = index * LINE_HEIGHT
        picture[top : top + LINE_HEIGHT, : width + 14] //= 4
        colour = _joint_colour(index) if joints else PAPER
        cv2.putText(picture, text, (7, top + LINE_HEIGHT - 7), FONT, FONT_SCALE, colour, 1, cv2.LINE_AA)


def describe(joint: Joint, frame: int) -> str:
    value = joint.values[frame]
    if joint.kind == "free":
        return f"free {np.degrees(np.linalg.norm(value[:3])):.0f} deg {np.linalg.norm(value[3:]):.3f}"
    return f"hinge {np.degrees(value):z.0f} deg" if joint.kind == "hinge" else f"slide {value:z.3f}"


def _joint_colour(index: int) -> tuple[int, int, int]:
    return COLOURS[(index + 1) % len(COLOURS)]
