"""Where each part stands before the camera. Hinges and slides are fixed; the deformation network moves free parts."""

from dataclasses import replace

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor, nn

from ..geometry import rigid
from ..take.types import Joint, part_poses
from .deformation import Deformation
from .solids import array, rigid_pose, tensor

PLACE_OCTAVES, TIME_OCTAVES = 2, 4  # the fastest correction has four waves in the clip; tracks supply what is faster


class Articulation(nn.Module):
    """A free part's step is the tracked one, after the network's increment about the part's middle."""

    def __init__(
        self,
        camera_from_base: np.ndarray,
        joints: tuple[Joint, ...],
        middles: dict[int, np.ndarray],
        device: torch.device,
    ) -> None:
        """`middles` holds the rest position of each part that the network is to move."""
        super().__init__()
        self.joints, self.free = joints, list(middles)
        self.tracked = tensor(part_poses(camera_from_base, joints).swapaxes(0, 1), device)
        self.steps = [tensor(joint.steps(), device) for joint in joints]
        self.middles = tensor(np.reshape(list(middles.values()), (-1, 3)).astype(float), device)
        self.times = torch.linspace(0, 1, len(camera_from_base), device=device)
        self.network = Deformation(PLACE_OCTAVES, TIME_OCTAVES).to(device)
        self.inverse = Deformation(PLACE_OCTAVES, TIME_OCTAVES).to(device)

    def forward(self, frames: Tensor) -> Tensor:
        """(frames, parts, 4, 4) camera from rest"""
        if not self.free:
            return self.tracked[frames]
        increments, poses = self._increments(frames), [self.tracked[frames, 0]]
        for part, (joint, steps) in enumerate(zip(self.joints, self.steps, strict=True), 1):
            pose = poses[joint.parent] @ steps[frames]
            poses.append(pose @ increments[:, self.free.index(part)] if part in self.free else pose)
        return torch.stack(poses, 1)

    def carried_back(self, points: Tensor, part: int, frame: int) -> Tensor:
        """The rest positions of (n, 3) points in the camera's frame, if they ride on `part`."""
        joint = self.joints[part - 1] if part in self.free else None
        if joint is None:
            pose = self(torch.tensor([frame]))[0, part]
            return (points - pose[:3, 3]) @ pose[:3, :3]
        step, middle = self.steps[part - 1][frame], self.middles[self.free.index(part)]
        points = (self.carried_back(points, joint.parent, frame) - step[:3, 3]) @ step[:3, :3]
        moved = middle + self.network(middle, self.times[frame])[1]
        rotation, shift = self.inverse(moved, self.times[frame])
        return (points - moved) @ rotation.T + moved + shift

    @torch.no_grad()
    def baked(self) -> tuple[Joint, ...]:
        """The joints, with the network's increments in the free ones' values."""
        joints, increments = list(self.joints), array(self._increments(torch.arange(len(self.times))))
        for column, part in enumerate(self.free):
            joint = joints[part - 1]
            steps = joint.steps() @ increments[:, column]
            turns = _continued(Rotation.from_matrix(steps[:, :3, :3]).as_rotvec(), joint.values[:, :3])
            shifts = rigid.transform(steps, joint.origin) - joint.origin
            joints[part - 1] = replace(joint, values=np.hstack([turns, shifts]))
        return tuple(joints)

    def _increments(self, frames: Tensor) -> Tensor:
        """(frames, free parts, 4, 4)"""
        rotation, shift = self.network(self.middles, self.times[frames, None])
        return rigid_pose(rotation, self.middles + shift - (rotation * self.middles[:, None]).sum(-1))


def _continued(turns: np.ndarray, near: np.ndarray) -> np.ndarray:
    """The same rotation vectors, each with as many whole turns added as bring it nearest to `near`."""
    axes = turns / np.maximum(np.linalg.norm(turns, axis=1, keepdims=True), np.finfo(float).tiny)
    return turns + 2 * np.pi * axes * np.round(((near - turns) * axes).sum(1, keepdims=True) / (2 * np.pi))
