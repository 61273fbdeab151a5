"""A body for a subject that is seen from one side: its outline, blown up as if each limb were round."""

import cv2
import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve
from scipy.spatial.transform import Rotation

from ..footage.glimpse import grow, resize_mask
from ..geometry.rigid import frame_about, unit
from ..layers.layer import window_round
from ..layers.movers import FLATNESS
from ..layers.view import View
from ..raster.projection import CONSTANT_HARMONIC
from ..raster.spread import spread
from ..take.types import Gaussians

CELLS = 2.0  # of the grid, at most, for each Gaussian: where there is little detail, four share one
PLAIN = 2 / 255  # standard deviation of four cells' colours, under which they always do
BACK_STRIDE = 4  # cells across a Gaussian of the back, which has the front's colours without its detail
BULGE_CELLS = 2500  # within the outline, on which its thickness is worked out
STEEPEST = 2.5  # depth per unit across, with which the two sides close at the rim
WIDTH, LONGEST = 0.62, 4.0  # standard deviations, in grid steps: on a level stretch, and at most
THINNESS, OPACITY = 0.15, 0.95
RIM = 2  # grid steps along the outline, whose colours and given depths may be those of what lies behind


def blow_up(
    view: View, photo: np.ndarray, mask: np.ndarray, plane: np.ndarray, given: np.ndarray | None, most: int
) -> tuple[Gaussians, np.ndarray]:
    """Gaussians, whose `part` is 0 in front and 1 behind; and for each, the point midway between the two sides.

    That lies on `plane`, unless depth is `given` for the front. `photo` and `mask` are of the view's size.
    """
    rows, columns = np.nonzero(mask)
    step = max(1.0, np.sqrt(len(rows) / (CELLS * most)))
    window = window_round(columns, rows, view.size, round(BACK_STRIDE * step))
    assert window is not None, "the mask lies in the picture"
    window = _in_whole_blocks(window[0], view.size[1]), _in_whole_blocks(window[1], view.size[0])
    grid = view.cropped(window)
    width, height = (BACK_STRIDE * max(round(side / step / BACK_STRIDE), 2) for side in grid.size)
    grid = grid.resized((width, height))
    cover = cv2.resize(mask[window].astype(np.float32), grid.size, interpolation=cv2.INTER_AREA)
    inside = cover >= min(0.5, cover.max())
    core = grow(inside, -RIM) if grow(inside, -RIM).any() else inside
    colour = cv2.resize(photo[window], grid.size, interpolation=cv2.INTER_AREA) * np.float32(1 / 255)
    colour = spread(colour, core.astype(np.float32))

    nearness = grid.nearness_map(grid.plane_nearness(plane))
    middle = 1 / np.maximum(nearness, np.abs(nearness).max() / 10)
    bulge = _bulge(inside) / np.float32(grid.lens[0])
    if given is not None:
        sensed = cv2.resize(given, view.size, interpolation=cv2.INTER_NEAREST)[window]
        sensed = cv2.resize(sensed, grid.size, interpolation=cv2.INTER_NEAREST)
        if (known := core & (sensed > 0)).any():
            middle = spread(sensed[..., None], known.astype(np.float32))[..., 0] * (1 + bulge)

    fronts, backs, middles = (grid.points(depth) for depth in (middle / (1 + bulge), middle * (1 + bulge), middle))
    is_plain = _plain_blocks(colour, inside, most - inside.sum() // BACK_STRIDE**2)
    layers = (
        (fronts, inside & ~is_plain.repeat(2, 0).repeat(2, 1), 1, 0),
        (fronts, is_plain, 2, 0),
        (backs, _pooled(cover, BACK_STRIDE) >= 0.5, BACK_STRIDE, 1),
    )
    pieces = [
        (*vars(_side(_pooled(points, by), where, _pooled(colour, by), is_back)).values(), _pooled(middles, by)[where])
        for points, where, by, is_back in layers
        if where.any()
    ]
    *joined, between = map(np.concatenate, zip(*pieces, strict=True))
    return Gaussians(*joined), between


def _in_whole_blocks(stretch: slice, side: int) -> slice:
    """Widened, so that cells of a pixel each lie just on the pixels and blur none."""
    length = min(stretch.stop - stretch.start + (stretch.start - stretch.stop) % BACK_STRIDE, side)
    return slice(start := min(stretch.start, side - length), start + length)


def _pooled(values: np.ndarray, by: int) -> np.ndarray:
    return cv2.resize(values, None, fx=1 / by, fy=1 / by, interpolation=cv2.INTER_AREA)


def _plain_blocks(colour: np.ndarray, inside: np.ndarray, most: int) -> np.ndarray:
    """Which blocks of four cells get one Gaussian: all without detail, and as many more as keep the front to `most`."""
    variance = (_pooled(colour**2, 2) - _pooled(colour, 2) ** 2).mean(2)
    is_inner = _pooled(grow(inside, -1).astype(np.float32), 2) == 1
    needed = max(inside.sum() - most, 0) // 3
    limit = np.sort(variance[is_inner])[:needed].max(initial=PLAIN**2)
    return is_inner & (variance <= limit)


def _bulge(inside: np.ndarray) -> np.ndarray:
    """Half the thickness, in cells. Where the Laplacian of u is -1, the root of 2u is a circle across any strip."""
    scale = min(1, np.sqrt(BULGE_CELLS / inside.sum()))
    width, height = (max(round(side * scale), 1) for side in inside.shape[::-1])
    cells, heights = np.flatnonzero(resize_mask(inside, (width, height))), np.zeros(width * height, np.float32)
    if len(cells):
        across, down = (
            sparse.diags([-1.0, 2.0, -1.0], [-1, 0, 1], (side + 1, side + 1), "csr")[:-1, :-1]
            for side in (width, height)
        )
        heights[cells] = spsolve(sparse.kronsum(across, down, "csr")[cells][:, cells], np.ones(len(cells)))
    rounded = np.sqrt(2 * cv2.resize(heights.reshape(height, width), inside.shape[::-1])) * np.float32(FLATNESS / scale)
    inset = cv2.distanceTransform(np.pad(inside, 1).view(np.uint8), cv2.DIST_L2, 5)[1:-1, 1:-1]
    return cv2.GaussianBlur(np.minimum(rounded, STEEPEST * np.maximum(inset - 1, 0)), (3, 3), 0)


def _side(points: np.ndarray, where: np.ndarray, colour: np.ndarray, is_back: int) -> Gaussians:
    """Flat Gaussians on a map of points, drawn out along its slopes so that a view from the side finds no gaps."""
    down, across = (each[where].astype(float) for each in np.gradient(points, axis=(0, 1)))
    angle = np.arctan2(2 * (across * down).sum(1), (across**2 - down**2).sum(1))[:, None] / 2
    long, short = across * np.cos(angle) + down * np.sin(angle), down * np.cos(angle) - across * np.sin(angle)
    turns = Rotation.from_matrix(frame_about(unit(long), short if is_back else -short)).as_quat(scalar_first=True)
    widths = np.linalg.norm(short, axis=1)
    lengths = np.minimum(np.linalg.norm(long, axis=1), LONGEST * widths)
    scales = np.column_stack([lengths, widths, THINNESS * widths]) * WIDTH
    harmonics = (colour[where, None] - 0.5) / CONSTANT_HARMONIC
    columns = points[where], turns, scales, np.full(len(turns), OPACITY), harmonics
    return Gaussians(np.full(len(turns), is_back), *(column.astype(np.float32) for column in columns))
