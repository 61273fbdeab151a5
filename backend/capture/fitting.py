"""From photos with cameras to a trained set, in its final world, and what is doubtful about it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..errors import KinerigError
from ..fit.placing import camera_up
from ..footage.glimpse import evenly
from ..geometry.rigid import frame_about, pose, transform
from ..layers.layer import Layer, blend
from ..quality import Effort
from ..take.capture import SplatSet
from ..take.field import FieldSet
from ..take.hints import Assessment, Doubt, Model
from ..take.types import Cameras
from .field import train_field
from .labels import with_labels
from .photos import Photo, are_cut_out
from .seeds import Seeds, find_seeds, pixel_width, pixels_of
from .sets import open_set
from .training import train_splats

CHECKED = 12  # photos that the result is compared with
POOR_FIT = 22.0  # dB
MIDDLE = 0.25  # share of a picture's sides, round its centre, that counts as what the camera looks at
AGREEING = 0.75  # share of the most cameras that look at any one point
NO_DEPTH = Doubt(
    None,
    "The camera hardly moves from its place, so the set's depth is unknown.",
    "Walk round or past the scene while you film, rather than turning on the spot.",
)
MISFIT = Doubt(
    None,
    "The result does not match the footage well: something moved, or the cameras are wrong.",
    "Film a scene in which nothing moves, slowly and in steady light.",
)


@dataclass(frozen=True)
class Fitted:
    cameras: Cameras
    set: SplatSet | FieldSet
    centre: np.ndarray
    assessment: Assessment


def fit_set(
    photos: list[Photo],
    cameras: Cameras,
    keeps_world: bool,
    model: Model,
    effort: Effort,
    report: Callable[[float], None],
) -> Fitted:
    """Unless the world is kept, Z is up, and what the cameras look at is on the origin and about one unit away."""
    is_cut_out = are_cut_out(photos)
    seeds = find_seeds(photos, is_cut_out)
    centre = np.median(seeds.centre, axis=0) if is_cut_out else _looked_at(photos, seeds.centre)
    if not keeps_world:
        turn = frame_about(camera_up(cameras), cameras.world_from_camera[0, :3, 0])[:, [1, 2, 0]].T
        scale = 1 / float(np.median(np.linalg.norm(cameras.world_from_camera[:, :3, 3] - centre, axis=1)))
        photos, cameras, seeds = _moved(photos, cameras, seeds, pose(turn, -turn @ centre), scale)
        centre = np.zeros(3)
    _check_precision(photos, seeds)
    trained = (
        train_field(photos, seeds, centre, is_cut_out, effort, report)
        if model == "field"
        else with_labels(train_splats(photos, seeds, is_cut_out, effort, report), photos)
    )
    layer, checked = open_set(trained), [photos[index] for index in evenly(len(photos), CHECKED)]
    is_poor = np.median([psnr(layer.draw(photo.view), photo) for photo in checked]) < POOR_FIT
    doubts = tuple(doubt for doubt, holds in ((NO_DEPTH, not seeds.has_depth), (MISFIT, is_poor)) if holds)
    return Fitted(cameras, trained, centre, Assessment(doubts=doubts))


def _check_precision(photos: list[Photo], seeds: Seeds) -> None:
    """Splats, meshes and Blender all hold places in single precision."""
    views = [photo.view for photo in photos]
    away = max(float(np.abs(view.eye).max()) for view in views)
    if np.spacing(np.float32(away)) > pixel_width(seeds, views):
        raise KinerigError(
            f"The cameras are {away:,.0f} units from their world's origin, too far for a scene of this size: "
            "shift them all so that the origin lies in the scene."
        )


def over_white(layer: Layer) -> np.ndarray:
    return blend(np.ones_like(layer.colour), layer.colour, layer.alpha)


def psnr(layer: Layer, photo: Photo) -> float:
    return float(-10 * np.log10(np.mean((over_white(layer) - photo.pixels[..., :3] / 255) ** 2) + 1e-10))


def _looked_at(photos: list[Photo], points: np.ndarray) -> np.ndarray:
    """The middle of the points that most cameras have near the centre of their picture."""
    votes = np.zeros(len(points))
    for view in (photos[index].view for index in evenly(len(photos), CHECKED)):
        shown, rows, columns, _ = pixels_of(view, points)
        votes += shown & (np.abs(np.column_stack([rows, columns]) / view.shape - 0.5) < MIDDLE / 2).all(1)
    return np.median(points[votes >= AGREEING * votes.max()], axis=0)


def _moved(
    photos: list[Photo], cameras: Cameras, seeds: Seeds, new_from_old: np.ndarray, scale: float
) -> tuple[list[Photo], Cameras, Seeds]:
    """Into a new world, which is then scaled about its origin."""

    def moved(world_from_camera: np.ndarray) -> np.ndarray:
        turned = new_from_old @ world_from_camera
        return pose(turned[..., :3, :3], scale * turned[..., :3, 3])

    def moved_photo(photo: Photo) -> Photo:
        camera_from_world = np.linalg.inv(moved(np.linalg.inv(photo.view.camera_from_world)))
        return replace(photo, view=replace(photo.view, camera_from_world=camera_from_world))

    return (
        list(map(moved_photo, photos)),
        replace(cameras, world_from_camera=moved(cameras.world_from_camera)),
        replace(
            seeds,
            centre=scale * transform(new_from_old, seeds.centre),
            width=scale * seeds.width,
            landmarks=scale * transform(new_from_old, seeds.landmarks),
        ),
    )
