"""Small synthetic clips whose cameras, joints, shape and texture are known.

    scene = make_scene("hinge", orbit_degrees=0)
    video = scene.write_video(tmp_path / "box.mp4")

The object is about a metre across and stands on the floor of a room, at the origin, with Z up and its front to -Y.
Scenes are cached and shared between tests: copy an array before changing it.
"""

import json
from dataclasses import dataclass, replace
from functools import cache

import av
import cv2
import numpy as np
from kinerig.backend.fit.samples import Landmarks
from kinerig.backend.fit.surface import mesh_primitives
from kinerig.backend.footage.types import DepthPrior, Depths, Frames, Masks
from kinerig.backend.geometry import rigid
from kinerig.backend.geometry.camera import unproject
from kinerig.backend.raster.draw import Model
from kinerig.backend.take.types import Cameras, Clip, Joint, Primitives, Skeleton, Surface, Take
from PIL import Image
from scipy.spatial.transform import Rotation

FPS = 24
SUPERSAMPLING = 2
FIELD_OF_VIEW = np.radians(62)  # across the longer side


@dataclass(frozen=True)
class Scene:
    cameras: Cameras
    skeleton: Skeleton
    primitives: Primitives
    surface: Surface
    texture: np.ndarray  # RGB uint8, top row first
    images: np.ndarray  # (frames, height, width, 3) RGB uint8
    parts: np.ndarray  # (frames, height, width) the part that each pixel shows, -1 for the room
    depths: Depths

    @property
    def masks(self):
        return Masks(np.arange(len(self.images)), self.parts >= 0, np.zeros(self.parts.shape, bool))

    @property
    def box(self):
        """X0, Y0, X1, Y1 round the object in the first frame."""
        rows, columns = np.nonzero(self.parts[0] >= 0)
        return int(columns.min()), int(rows.min()), int(columns.max()) + 1, int(rows.max()) + 1

    def write_frames(self, folder):
        """Stored frames, which also serve as a folder of images."""
        _write_images(folder, self.images, "jpg")
        return Frames(folder, len(self.images), self.cameras.size)

    def write_masks(self, folder):
        return _write_images(folder, self.masks.subject.astype(np.uint8) * 255, "png")

    def write_depth(self, folder):
        return _write_images(folder, np.rint(self.depths.metres * 1000).astype(np.uint16), "png")

    def write_video(self, path):
        with av.open(str(path), "w") as container:
            stream = container.add_stream("libx264", FPS, options={"crf": "14", "preset": "veryfast"})
            stream.width, stream.height = self.cameras.size
            for image in self.images:
                container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
            container.mux(stream.encode())
        return path

    def write_transforms(self, path, images="images"):
        """A nerfstudio file that names the pictures of `write_frames(path.parent / images)`."""
        header = dict(zip(("fl_x", "fl_y", "cx", "cy"), self.cameras.lens[0].tolist(), strict=True))
        header["w"], header["h"] = self.cameras.size
        entries = [
            {"file_path": f"{images}/{frame:05}.jpg", "transform_matrix": (pose * (1, -1, -1, 1)).tolist()}
            for frame, pose in enumerate(self.cameras.world_from_camera)
        ]
        path.write_text(json.dumps({**header, "frames": entries}))
        return path

    def take(self, folder, name="box"):
        """The true take. Its texture, its frames and the footage, in place of a preview, are written to `folder`."""
        frames = self.write_frames(folder / "frames")
        Image.fromarray(self.texture).save(folder / "texture.png", compress_level=1)
        preview = self.write_video(folder / "preview.mp4")
        clip = Clip(name, frames.count, FPS, frames.size)
        return Take(
            clip,
            self.cameras,
            self.skeleton,
            self.primitives,
            self.surface,
            folder / "texture.png",
            frames.folder,
            preview,
        )


@cache
def make_scene(kind="hinge", orbit_degrees=60, moving_base=False, frame_count=24, size=(320, 240)):
    """`kind` is "hinge" (a lid opens 70 degrees), "slide" (a drawer comes out 0.4), "chain" (a lid with a flap on it),
    "lifted" (a lid is taken off and tilted in the air), "figure" (two limbs that wave and twist), "rigid" or "pot"
    (hollow, with a ball on a thin arm).
    An orbit of 0 is a still camera. Joints rest for the first fifth of the clip."""
    time = np.linspace(0, 1, frame_count)
    primitives, joints = _build_object(kind, (1 - np.cos(np.pi * np.clip((time - 0.2) / 0.8, 0, 1))) / 2)
    drift = time[:, None] * moving_base
    base = rigid.pose(Rotation.from_rotvec(drift * (0, 0, -0.35)).as_matrix(), drift * (0.2, 0.1, 0))
    skeleton, cameras = Skeleton(base, joints), _orbit(np.radians(orbit_degrees) * (time - 0.5), size)
    surface, texture = mesh_primitives(primitives), _speckle(512, tint=(1.15, 0.9, 0.6))
    return Scene(
        cameras,
        skeleton,
        primitives,
        surface,
        texture,
        *_film(Model.of(primitives, surface), texture, skeleton, cameras),
    )


def boxes(*rows, roundness=0.02):
    """Upright primitives from rows of part, centre and half size."""
    part, centre, half_size = (np.array(column) for column in zip(*rows, strict=True))
    rotation = np.tile(np.eye(3), (len(rows), 1, 1))
    return Primitives(part, centre.astype(float), rotation, half_size.astype(float), np.full((len(rows), 2), roundness))


def landmarks_of(scene, count=2000):
    """Exact points of the surface, as the solver would measure them."""
    pixels = np.argwhere(scene.parts >= 0)
    frame, y, x = pixels[np.random.default_rng(0).integers(len(pixels), size=count)].T
    part = scene.parts[frame, y, x].astype(int)
    rest_from_camera = (rigid.invert(scene.skeleton.world_from_rest()) @ scene.cameras.world_from_camera)[part, frame]
    seen = unproject(scene.cameras.lens[frame], np.column_stack([x, y]) + 0.5) * scene.depths.metres[frame, y, x, None]
    return Landmarks(rigid.transform(rest_from_camera, seen), rest_from_camera[:, :3, 3], part)


def bent_depth(metres, frames):
    """True depth as a depth model might guess it: inverted, under a scale and shift per frame, with 3% smooth noise."""
    rng, maps = np.random.default_rng(0), []
    for depth in metres[frames]:
        wobble = cv2.resize(rng.normal(1, 0.03, (4, 5)), depth.shape[::-1], interpolation=cv2.INTER_CUBIC)
        maps.append(rng.uniform(0.5, 20) * wobble / depth.clip(1e-3) + rng.uniform(-3, 3))
    return DepthPrior(frames, np.array(maps, np.float32))


def drifted(skeleton):
    """The "lifted" scene's skeleton as poor tracks might leave it: up to 3.5 degrees and 0.03 out on each axis."""
    (free,) = skeleton.joints
    waves = np.sin(np.outer(np.linspace(0, 1, len(free.values)), (3, 6, 4, 5, 2.5, 7)))
    return replace(
        skeleton, joints=(replace(free, values=free.values + waves * (0.06, -0.06, 0.06, -0.03, 0.03, 0.03)),)
    )


def _build_object(kind, opening):
    body, lid = (0, (0, 0, 0.22), (0.5, 0.35, 0.22)), (1, (0, 0, 0.48), (0.5, 0.35, 0.04))
    hinge = Joint("hinge", 0, np.array([-1.0, 0, 0]), np.array([0, 0.35, 0.44]), np.radians(70) * opening)
    if kind == "hinge":
        return boxes(body, lid), (hinge,)
    if kind == "chain":
        fold = Joint("hinge", 1, np.array([-1.0, 0, 0]), np.array([0, -0.35, 0.44]), np.radians(60) * opening**2)
        return boxes(body, lid, (2, (0, -0.37, 0.32), (0.4, 0.02, 0.12))), (hinge, fold)
    if kind == "lifted":
        turns = np.column_stack([0.6 * opening**2, 0.35 * np.sin(np.pi * opening) * opening, 0.7 * opening**3])
        shifts = np.column_stack([0.25 * opening**3, 0.1 * np.sin(np.pi * opening), 0.42 * opening])
        return boxes(body, lid), (Joint("free", 0, np.eye(3)[2], np.array(lid[1]), np.hstack([turns, shifts])),)
    if kind == "figure":
        limbs, joints = [(1, (-0.42, 0, 0.5), (0.2, 0.1, 0.12)), (2, (0.42, 0, 0.5), (0.2, 0.1, 0.12))], []
        for side in (-1, 1):
            wave, twist = np.sin(2 * np.pi * opening), np.cos(2 * np.pi * opening) - 1
            turns = np.column_stack([0.25 * twist, -0.6 * side * opening, 0.25 * side * wave])
            shifts = np.outer(opening**2, (0.08 * side, 0, 0.1))
            joints.append(Joint("free", 0, np.eye(3)[2], np.array([0.22 * side, 0, 0.5]), np.hstack([turns, shifts])))
        return boxes((0, (0, 0, 0.35), (0.2, 0.15, 0.35)), *limbs), tuple(joints)
    if kind == "slide":
        slide = Joint("slide", 0, np.array([0, -1.0, 0]), np.array([0, -0.1, 0.42]), 0.4 * opening)
        return boxes((0, (0, 0, 0.33), (0.45, 0.35, 0.33)), (1, (0, -0.1, 0.42), (0.36, 0.3, 0.15))), (slide,)
    if kind == "pot":
        walls = [(0, (x, 0, 0.2), (0.03, 0.35, 0.2)) for x in (-0.42, 0.42)]
        walls += [(0, (0, y, 0.2), (0.39, 0.03, 0.2)) for y in (-0.32, 0.32)]
        arm, ball = (0, (0.42, 0.3, 0.55), (0.015, 0.015, 0.15)), (0, (0.42, 0.3, 0.8), (0.12, 0.12, 0.12))
        pot = boxes(*walls, (0, (0, 0, 0.1), (0.39, 0.29, 0.03)), arm, ball)
        pot.roundness[-1] = 1
        return pot, ()
    assert kind == "rigid"
    return boxes(body, (0, (0.2, 0.05, 0.6), (0.2, 0.2, 0.16))), ()


def _orbit(swing, size):
    azimuth = np.radians(30) + swing
    position = np.column_stack([1.9 * np.sin(azimuth), -1.9 * np.cos(azimuth), 1.35 + 0.15 * np.sin(3 * swing)])
    forward = rigid.unit((0, 0, 0.45) - position)
    right = rigid.unit(np.cross(forward, (0, 0, 1)))
    focal = max(size) / 2 / np.tan(FIELD_OF_VIEW / 2)
    lens = np.tile([focal, focal, size[0] / 2, size[1] / 2], (len(swing), 1))
    return Cameras(rigid.pose(np.stack([right, np.cross(forward, right), forward], axis=-1), position), lens, size)


@cache
def _speckle(side, tint):
    """Noise with corners to track at several scales."""
    random = np.random.default_rng(side)
    image = np.full((side, side, 3), 120, np.float32)
    for cell, contrast in ((4, 20), (9, 26), (28, 16)):
        count = side // cell
        noise = random.normal(size=(count, count, 1)) + 0.3 * random.normal(size=(count, count, 3))
        image += cv2.resize(noise.astype(np.float32) * contrast, (side, side), interpolation=cv2.INTER_CUBIC)
    return np.clip(image * np.float32(tint), 0, 255).astype(np.uint8)


def _film(model, texture, skeleton, cameras):
    walls = boxes((0, (0, 0, 1.5), (2.5, 2.5, 1.5)))
    room, room_texture = Model.of(walls, mesh_primitives(walls)), _speckle(2048, tint=(0.7, 0.9, 1.1))
    fine = cameras.resized((cameras.size[0] * SUPERSAMPLING, cameras.size[1] * SUPERSAMPLING))
    camera_from_world = rigid.invert(cameras.world_from_camera)
    camera_from_rest = camera_from_world @ skeleton.world_from_rest()
    images, parts, depths = [], [], []
    for frame, lens in enumerate(cameras.lens):
        canvas = np.zeros((*fine.size[::-1], 3), np.uint8)
        room.draw(canvas, room_texture, camera_from_world[frame, None], fine.lens[frame])
        lamp = rigid.rotate(camera_from_world[frame], np.array([0.05, -0.15, 0.25]))
        model.draw(canvas, texture, camera_from_rest[:, frame], fine.lens[frame], lamp)
        images.append(cv2.resize(canvas, cameras.size, interpolation=cv2.INTER_AREA))
        subject = model.rasterise(camera_from_rest[:, frame], lens, cameras.size)
        behind = room.rasterise(camera_from_world[frame, None], lens, cameras.size)
        parts.append(np.where(subject.face >= 0, model.triangle_part[subject.face], -1).astype(np.int8))
        depths.append(np.where(subject.face >= 0, subject.depth, behind.depth))
    return np.stack(images), np.stack(parts), Depths(np.stack(depths))


def _write_images(folder, images, ending):
    folder.mkdir(parents=True, exist_ok=True)
    for frame, image in enumerate(images):
        Image.fromarray(image).save(folder / f"{frame:05}.{ending}", quality=95, compress_level=1)
    return folder
