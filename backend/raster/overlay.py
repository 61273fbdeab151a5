"""Parts, joint axes and joint values, drawn over a picture."""

from collections.abc import Sequence

import cv2
import numpy as np

from ..geometry import camera, rigid
from ..take.types import Joint
from .draw import Model
from .triangles import Fragments

# RGB, by part; a joint has the colour of the part that it moves. The first two differ for colour-blind eyes too.
COLOURS = ((70, 170, 255), (255, 150, 30), (80, 225, 130), (245, 100, 210), (250, 230, 70), (170, 140, 255))
INK, PAPER = (20, 20, 24), (255, 255, 255)
TINT = 0.3  # opacity of a part's colour: the object must show through
RING_RADIUS, HEAD_LENGTH = 11, 13  # pixels
FRACTION_BITS = 4  # OpenCV draws between pixels in fixed point
NEAREST = 0.05  # share of an axis's far depth at which it is cut off as it passes the camera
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
    edges = cv2.morphologyEx(primitive, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > 0
    cv2.copyTo(colours, edges.view(np.uint8) & covered, region)


def draw_axes(
    picture: np.ndarray, joints: Sequence[Joint], ends: np.ndarray, camera_from_rest: np.ndarray, lens: np.ndarray
) -> None:
    """A line between each joint's (2, 3) rest-frame ends, with rings for a hinge and arrowheads for a slide."""
    for index, joint in enumerate(joints):
        near, far = sorted(rigid.transform(camera_from_rest[joint.parent], ends[index]), key=lambda end: end[2])
        if far[2] <= 0:
            continue
        if near[2] < NEAREST * far[2]:
            near = far + (near - far) * (1 - NEAREST) * far[2] / (far[2] - near[2])
        strokes = [np.array([near, far])]
        _, across, beside = np.linalg.svd((far - near)[None])[2]
        for end, other in ((near, far), (far, near)):
            pixel = end[2] / lens[0]
            if joint.kind == "hinge":
                angles = np.linspace(0, 2 * np.pi, 25)[:, None]
                strokes.append(end + RING_RADIUS * pixel * (np.cos(angles) * across + np.sin(angles) * beside))
            else:
                back = end + HEAD_LENGTH * pixel * rigid.unit(other - end)
                barb = HEAD_LENGTH * pixel / 2 * rigid.unit(np.cross(other - end, end + pixel * across))
                strokes.append(np.array([back + barb, end, back - barb]))
        reach = 100 * max(picture.shape)  # far enough off the picture, and well within 32 bits
        lines = [
            np.rint((camera.project(lens, stroke) - 0.5).clip(-reach, reach) * 2**FRACTION_BITS).astype(np.int32)
            for stroke in strokes
        ]
        for colour, thickness in ((INK, 4), (_joint_colour(index), 2)):
            cv2.polylines(picture, lines, False, colour, thickness, cv2.LINE_AA, FRACTION_BITS)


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
    return f"hinge {np.degrees(value):z.0f} deg" if joint.kind == "hinge" else f"slide {value:z.3f}"


def _joint_colour(index: int) -> tuple[int, int, int]:
    return COLOURS[(index + 1) % len(COLOURS)]
