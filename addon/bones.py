"""Where a take's bones go, as plain data: one per part, in the parts' order."""

from dataclasses import dataclass

import numpy as np

from ..backend.geometry.rigid import frame_about, invert, pose
from ..backend.take.types import Joint, Take

SHORTEST_BONE = 0.15  # of the object's diagonal: a shorter bone is hard to click
ROOT_LENGTH = 0.3  # of the object's diagonal
OFF_AXIS = 0.01  # of the object's diagonal: a part centred nearer its hinge than this has no side to point to


@dataclass(frozen=True)
class Bone:
    """A hinge turns about its bone's X and a slide moves along its Y, which runs from head to tail."""

    name: str
    rest_from_bone: np.ndarray  # (4, 4)
    length: float
    joint: Joint | None  # None for the root

    def in_own_frame(self, motion: np.ndarray) -> np.ndarray:
        """(frames, 4, 4) motion of the rest frame, as the bone's own pose."""
        return invert(self.rest_from_bone) @ motion @ self.rest_from_bone


def diagonal(take: Take) -> float:
    return float(np.linalg.norm(np.ptp(take.surface.vertices, axis=0)))


def plan_bones(take: Take) -> list[Bone]:
    surface, size = take.surface, diagonal(take)
    quad_part = take.primitives.part[surface.quad_primitive]
    low, high = surface.vertices.min(0), surface.vertices.max(0)
    foot = np.append((low + high)[:2] / 2, low[2])
    bones = [Bone("Base", pose(np.eye(3), foot), ROOT_LENGTH * size, None)]
    for part, joint in enumerate(take.skeleton.joints, 1):
        points = surface.vertices[np.unique(surface.quads[quad_part == part])]
        bones.append(joint_bone(f"{joint.kind.title()} {part}", joint, points if len(points) else foot[None], size))
    return bones


def joint_bone(name: str, joint: Joint, points: np.ndarray, size: float) -> Bone:
    """Lay the bone through its part, so that dragging it feels like dragging the part."""
    centre = points.mean(0)
    across = np.eye(3)[np.argmin(np.abs(joint.axis))]
    if joint.kind == "free":  # it turns about its middle, and its channels are the world's axes
        frame = pose(np.eye(3), centre)
    elif joint.kind == "slide":  # every parallel line is a slide's axis
        frame = pose(frame_about(joint.axis, across)[:, [2, 0, 1]], centre)
    else:
        head = joint.origin + joint.axis * ((centre - joint.origin) @ joint.axis)
        has_side = np.linalg.norm(centre - head) > OFF_AXIS * size
        frame = pose(frame_about(joint.axis, centre - head if has_side else across), head)
    reach = np.max((points - frame[:3, 3]) @ frame[:3, 1])
    return Bone(name, frame, max(float(reach), SHORTEST_BONE * size), joint)
