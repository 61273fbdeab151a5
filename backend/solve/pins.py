"""What a user has said about where a joint's axis lies, as residuals."""

from dataclasses import dataclass

import numpy as np

from ..geometry.rigid import unit

STIFFNESS = 50.0  # residual of missing a pin by the object's radius, or by a radian


@dataclass(frozen=True)
class Pin:
    """In the rest frame. The axis meets every ray from `eye`, and lies closer to `towards` than to `away`."""

    joint: int
    eye: np.ndarray
    rays: np.ndarray  # (n, 3)
    towards: np.ndarray | None = None
    away: np.ndarray | None = None

    def residuals(self, axis: np.ndarray, origin: np.ndarray, radius: float) -> np.ndarray:
        axis = unit(axis)
        misses = unit(np.cross(axis, self.rays) + 1e-9) @ (origin - self.eye) / radius
        if self.towards is not None and self.away is not None:
            lead = (1 - abs(self.towards @ self.away)) / 2
            misses = np.append(misses, max(0.0, abs(axis @ self.away) - abs(axis @ self.towards) + lead))
        return STIFFNESS * misses

    def linearised(self, unknowns: np.ndarray, radius: float) -> tuple[np.ndarray, np.ndarray]:
        """The residuals, and their (6, n) slopes by the axis and the origin."""
        nudged = np.array([self.residuals(*each.reshape(2, 3), radius) for each in unknowns + 1e-6 * np.eye(7, 6)])
        return nudged[6], (nudged[:6] - nudged[6]) / 1e-6
