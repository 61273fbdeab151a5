"""From a splat in the world to its footprint and colour in the picture.

The formulas deal in single numbers and use nothing but arithmetic, `sqrt`, `log`, `clamp` and `>`. Given tensors with
an entry per splat they run in PyTorch. Given `tape.Number`s they become the kernels, gradients included.
"""

from collections.abc import Sequence
from functools import cache, reduce
from math import pi, sqrt
from operator import add, mul
from typing import Any

from .tape import Number, gradients

Vector = Sequence[Any]
Table = list[Number]  # the columns of an array with a row per splat

# A footprint's columns. At (dx, dy) from its centre a splat's alpha is
# OPACITY * exp(-(ACROSS * dx + SHEAR * dy)^2 - (DOWN * dy)^2), which unlike a conic stays exact for long thin ones.
X, Y, ACROSS, SHEAR, DOWN, OPACITY, RED, GREEN, BLUE, DEPTH, REACH_X, REACH_Y = range(12)
COLUMNS = 12
SLOPED = 10  # the reaches, which are pixels from the centre to where the splat ends, have no gradients
# A camera's columns: three rows of a pose, fx, fy, cx, cy, width, height, near, and 1 if backs are drawn or else 0.
CAMERA_COLUMNS, CAMERA_SLOPED = 20, 16

BLUR = 0.3  # square pixels; a splat that is at least this wide weighs the same wherever it falls between pixels
MOST_OPAQUE = 0.999  # gradients divide by the light that a splat lets through
FAINTEST = 1 / 255  # alpha below which a splat ends
DARKEST = 1e-4  # share of light below which a kernel may ignore whatever lies further back
MARGIN = 0.15  # picture sizes; further out than this, perspective stops stretching a splat
EDGE_ON = 1e-12  # pixels^4; keeps the slope of a flat splat's area finite when it is seen edge on
CONSTANT_HARMONIC = sqrt(1 / pi) / 2


def footprint(
    mean: Vector, rotation: Vector, scale: Vector, opacity: Any, harmonics: Vector, camera: Vector
) -> list[Any]:
    """Matrices come row by row."""
    *pose, fx, fy, cx, cy, width, height, near, two_sided = camera
    turn = [pose[0:3], pose[4:7], pose[8:11]]
    centre = [_dot(row, mean) + shift for row, shift in zip(turn, pose[3:12:4], strict=True)]
    depth = centre[2].clamp(min=near)
    nearness = 1 / depth
    x, y = fx * centre[0] * nearness + cx, fy * centre[1] * nearness + cy

    # How far each of the splat's axes spans along a row, and down a column, of the picture.
    axes = [rotation[k::3] for k in range(3)]
    spans = []
    for row, pixel, focal, middle, extent in ((turn[0], x, fx, cx, width), (turn[1], y, fy, cy, height)):
        off_centre = pixel.clamp(min=-MARGIN * extent, max=(1 + MARGIN) * extent) - middle
        slope = [(focal * side - off_centre * ahead) * nearness for side, ahead in zip(row, turn[2], strict=True)]
        spans.append([_dot(slope, axis) * length for axis, length in zip(axes, scale, strict=True)])
    along, down = spans
    minors = [along[k - 1] * down[k] - along[k] * down[k - 1] for k in range(3)]
    sharp_determinant = _dot(minors, minors) + EDGE_ON
    sharp_variance_x, variance_y = _dot(along, along), _dot(down, down) + BLUR
    per_determinant = 1 / (sharp_determinant + BLUR * (sharp_variance_x + variance_y))
    per_variance_y = 1 / variance_y
    across = (0.5 * variance_y * per_determinant).sqrt()
    shape = across, -across * _dot(along, down) * per_variance_y, (0.5 * per_variance_y).sqrt()

    sight = [_dot([row[k] for row in turn], [centre[0], centre[1], depth]) for k in range(3)]  # in the world
    is_drawn = (centre[2] > near) * (two_sided + (-_dot(sight, axes[2]) > 0) > 0)
    # Blurring spreads a splat without adding to it, so a far one fades instead of swelling.
    peak = MOST_OPAQUE * opacity * (sharp_determinant * per_determinant).sqrt() * is_drawn
    squared_radius = 2 * (peak * (1 / FAINTEST)).clamp(min=1).log()
    reach = ((squared_radius * variance).sqrt() for variance in (sharp_variance_x + BLUR, variance_y))
    return [x, y, *shape, peak, *_shade(harmonics, sight), depth, *reach]


@cache
def recorded(terms: int, is_backward: bool) -> tuple[list[Table], list[Table]]:
    """What a kernel reads and writes, for splats with this many harmonics. Its first table holds the cameras.

    Forward, it writes footprints. Backward, it also reads their slopes, and writes a table of slopes for each input.
    """
    inputs = [[Number() for _ in range(width)] for width in (CAMERA_COLUMNS, 3, 9, 3, 1, 3 * terms)]
    camera, mean, rotation, scale, (opacity,), harmonics = inputs
    results = footprint(mean, rotation, scale, opacity, harmonics, camera)
    if not is_backward:
        return inputs, [results]
    slopes = [Number() for _ in range(COLUMNS)]
    sloped = [camera[:CAMERA_SLOPED], *inputs[1:]]
    found = iter(gradients(results[:SLOPED], slopes[:SLOPED], [number for table in sloped for number in table]))
    return [*inputs, slopes], [[next(found) for _ in table] for table in sloped]


def _shade(harmonics: Vector, sight: Vector) -> list[Any]:
    basis: list[Any] = [CONSTANT_HARMONIC]
    if len(harmonics) > 3:
        per_length = 1 / _dot(sight, sight).sqrt()
        x, y, z = (component * per_length for component in sight)
        basis += [_weight(3, 4) * term for term in (-y, z, -x)]
    if len(harmonics) > 12:
        xx, yy, zz, xy = x * x, y * y, z * z, x * y
        basis += [
            _weight(15, 4) * xy,
            -_weight(15, 4) * y * z,
            _weight(5, 16) * (3 * zz - 1),
            -_weight(15, 4) * x * z,
            _weight(15, 16) * (xx - yy),
        ]
    if len(harmonics) > 27:
        band = _weight(21, 32) * (1 - 5 * zz)
        basis += [
            _weight(35, 32) * y * (yy - 3 * xx),
            _weight(105, 4) * xy * z,
            band * y,
            _weight(7, 16) * z * (5 * zz - 3),
            band * x,
            _weight(105, 16) * z * (xx - yy),
            _weight(35, 32) * x * (3 * yy - xx),
        ]
    return [(_dot(basis, harmonics[channel::3]) + 0.5).clamp(min=0) for channel in range(3)]


def _weight(numerator: int, denominator: int) -> float:
    return sqrt(numerator / (denominator * pi))


def _dot(first: Vector, second: Vector) -> Any:
    return reduce(add, map(mul, first, second))
