"""The solver's current belief, on the frames that it works with."""

from dataclasses import dataclass, field, fields, replace

import numpy as np
from scipy.interpolate import PchipInterpolator, make_interp_spline
from scipy.spatial.transform import Rotation, Slerp

from ..geometry.polytopes import BOX
from ..geometry.rigid import invert, pose, rotate, transform
from ..take.types import Joint, Primitives, part_poses
from .screws import joint_from


def boxes(part: int, centre: np.ndarray, rotation: np.ndarray, half_size: np.ndarray) -> Primitives:
    centre = np.reshape(centre, (-1, 3)).astype(float)
    shaped = (np.reshape(rotation, (-1, 3, 3)).astype(float), np.reshape(half_size, (-1, 3)).astype(float))
    return Primitives(np.full(len(centre), part), centre, *shaped, np.tile(BOX, (len(centre), 1)))


def no_solids() -> Primitives:
    return boxes(0, np.zeros(0), np.zeros(0), np.zeros(0))


def joined(*groups: Primitives) -> Primitives:
    return Primitives(*(np.concatenate([getattr(group, each.name) for group in groups]) for each in fields(Primitives)))


def chosen(solids: Primitives, which: np.ndarray | list[int]) -> Primitives:
    return Primitives(*(getattr(solids, each.name)[which] for each in fields(Primitives)))


def carried(solids: Primitives, poses: np.ndarray) -> Primitives:
    """The solids, each moved by its part's pose out of (parts, 4, 4)."""
    own = poses[solids.part]
    return replace(solids, centre=transform(own, solids.centre), rotation=own[:, :3, :3] @ solids.rotation)


def corners_of(solids: Primitives) -> np.ndarray:
    """(n, 8, 3) of each solid's bounding box."""
    signs = np.indices((2, 2, 2)).reshape(3, -1).T * 2 - 1
    return solids.centre[:, None] + (signs * solids.half_size[:, None]) @ solids.rotation.swapaxes(1, 2)


def walls_of(box: Primitives, thickness: float) -> Primitives:
    """The six sides of one box as plates: +x, +y, +z, -x, -y, -z."""
    outward = np.vstack([np.eye(3), -np.eye(3)])
    centres = box.centre + (outward * (box.half_size - thickness / 2)) @ box.rotation[0].T
    return replace(chosen(box, [0] * 6), centre=centres, half_size=np.where(outward, thickness / 2, box.half_size))


def poses_at(poses: np.ndarray, known: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Poses between the frames `known`, held before the first and after the last."""
    wanted = wanted.clip(known[0], known[-1])
    turns = Slerp(known, Rotation.from_matrix(poses[:, :3, :3]))(wanted).as_matrix()
    return pose(turns, make_interp_spline(known, poses[:, :3, 3], k=1)(wanted))


def _moved(joint: Joint, poses: np.ndarray) -> Joint:
    values = rotate(poses, joint.values.reshape(-1, 3)).reshape(-1, 6) if joint.kind == "free" else joint.values
    return replace(joint, axis=rotate(poses, joint.axis), origin=transform(poses, joint.origin), values=values)


def _zeroed(joint: Joint, index: int) -> Joint:
    if joint.kind != "free":
        return replace(joint, values=joint.values - joint.values[index])
    steps = joint.steps()
    return joint_from("free", joint.parent, steps @ invert(steps[index]), transform(steps[index], joint.origin))


def _reversed(joint: Joint) -> Joint:
    if joint.kind != "free":
        return replace(joint, values=-joint.values)
    return joint_from("free", joint.parent, invert(joint.steps()), joint.origin)


@dataclass(frozen=True)
class Estimate:
    frames: np.ndarray  # (k,) ascending frames of the clip
    camera_from_base: np.ndarray  # (k, 4, 4)
    joints: tuple[Joint, ...] = ()
    solids: Primitives = field(default_factory=no_solids)
    zoom: float = 1.0  # the focal length over the one that the evidence was measured with

    def camera_from_parts(self) -> np.ndarray:
        return part_poses(self.camera_from_base, self.joints)

    def during(self, which: slice | np.ndarray) -> "Estimate":
        joints = tuple(replace(joint, values=joint.values[which]) for joint in self.joints)
        return replace(self, frames=self.frames[which], camera_from_base=self.camera_from_base[which], joints=joints)

    def at(self, frames: np.ndarray) -> "Estimate":
        inside = frames.clip(self.frames[0], self.frames[-1])
        joints = tuple(replace(j, values=PchipInterpolator(self.frames, j.values)(inside)) for j in self.joints)
        return replace(
            self, frames=frames, camera_from_base=poses_at(self.camera_from_base, self.frames, frames), joints=joints
        )

    def extended(self, other: "Estimate") -> "Estimate":
        """With the frames of the same model at other times."""
        frames = np.append(self.frames, other.frames)
        joints = tuple(
            replace(own, values=np.concatenate([own.values, more.values]))
            for own, more in zip(self.joints, other.joints, strict=True)
        )
        poses = np.concatenate([self.camera_from_base, other.camera_from_base])
        return replace(self, frames=frames, camera_from_base=poses, joints=joints).during(np.argsort(frames))

    def with_joint(self, index: int, joint: Joint) -> "Estimate":
        """With that joint replaced, or added if it is the next."""
        return replace(self, joints=(*self.joints[:index], joint, *self.joints[index + 1 :]))

    def bare(self) -> "Estimate":
        """The base alone."""
        return Estimate(self.frames, self.camera_from_base, zoom=self.zoom)

    def chain(self, part: int) -> list[int]:
        """The moving parts from the base down to this one."""
        return [*self.chain(self.joints[part - 1].parent), part] if part else []

    def is_leaf(self, part: int) -> bool:
        return all(joint.parent != part for joint in self.joints)

    def rehung(self, part: int, joint: Joint) -> tuple["Estimate", np.ndarray]:
        """With the part's joint replaced by one on any parent, and each part's new number."""
        loose = self.with_joint(part - 1, joint)
        order = sorted(range(len(self.joints) + 1), key=lambda each: len(loose.chain(each)))
        numbers = np.argsort(order)
        joints = tuple(
            replace(j, parent=int(numbers[j.parent])) for j in (loose.joints[each - 1] for each in order[1:])
        )
        return replace(self, joints=joints, solids=replace(self.solids, part=numbers[self.solids.part])), numbers

    def without_joint(self, index: int) -> "Estimate":
        """The joint's part becomes one with its parent."""
        renumbered = np.arange(len(self.joints) + 1)
        renumbered[index + 1 :] -= 1
        renumbered[index + 1] = self.joints[index].parent
        joints = tuple(replace(j, parent=int(renumbered[j.parent])) for k, j in enumerate(self.joints) if k != index)
        return replace(self, joints=joints, solids=replace(self.solids, part=renumbered[self.solids.part]))

    def resting_at(self, index: int) -> "Estimate":
        """The same motion, with every joint's value zero at that frame."""
        poses = part_poses(np.eye(4)[None], self.during(np.array([index])).joints)[:, 0]
        joints = tuple(_moved(_zeroed(joint, index), poses[joint.parent]) for joint in self.joints)
        return replace(self, joints=joints, solids=carried(self.solids, poses))

    def in_frame(self, new_from_old: np.ndarray) -> "Estimate":
        """The same, with the rest frame moved."""
        joints = tuple(_moved(joint, new_from_old) for joint in self.joints)
        solids = carried(self.solids, np.tile(new_from_old, (len(joints) + 1, 1, 1)))
        return replace(
            self, camera_from_base=self.camera_from_base @ invert(new_from_old), joints=joints, solids=solids
        )

    def rooted_at(self, root: int) -> "Estimate":
        """The same motion, with another part as the base."""
        order, joints = [root], []
        for number, part in enumerate(order):  # grows as the tree is walked
            for child, joint in enumerate(self.joints, 1):
                if joint.parent == part and child not in order:
                    order.append(child)
                    joints.append(replace(joint, parent=number))
                elif child == part and joint.parent not in order:
                    order.append(joint.parent)
                    joints.append(replace(_reversed(joint), parent=number))
        solids = replace(self.solids, part=np.argsort(order)[self.solids.part])
        return replace(self, camera_from_base=self.camera_from_parts()[root], joints=tuple(joints), solids=solids)
