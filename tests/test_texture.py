from dataclasses import replace

import cv2
import numpy as np
import pytest
from kinerig.backend.fit.refine import refine
from kinerig.backend.fit.shape import Model as Solved
from kinerig.backend.fit.surface import mesh_primitives
from kinerig.backend.fit.texels import Texels
from kinerig.backend.fit.texture import bake_texture
from kinerig.backend.footage.types import Masks
from kinerig.backend.geometry import rigid
from kinerig.backend.quality import PRESETS
from kinerig.backend.raster.draw import Model
from PIL import Image
from scenes import boxes, landmarks_of, make_scene

GREEN = (0, 255, 0)


def bake(scene, folder, masks=None, report=lambda fraction: None):
    frames = scene.write_frames(folder)
    masks = masks or scene.masks
    return bake_texture(frames, masks, scene.cameras, scene.skeleton, scene.primitives, scene.surface, report)


def redraw(scene, texture, frame):
    """The frame with the baked model painted over it."""
    canvas = scene.images[frame].copy()
    poses = rigid.invert(scene.cameras.world_from_camera[frame]) @ scene.skeleton.world_from_rest()[:, frame]
    Model.of(scene.primitives, scene.surface).draw(canvas, texture, poses, scene.cameras.lens[frame])
    return canvas


def likeness(scene, texture, frame):
    inner = cv2.erode((scene.parts[frame] >= 0).astype(np.uint8), np.ones((5, 5))) > 0
    return np.corrcoef(redraw(scene, texture, frame)[inner, 0], scene.images[frame][inner, 0])[0, 1]


def green_share(texture):
    """The object's own colours are never this much greener than red."""
    return (texture[..., 1].astype(int) - texture[..., 0] > 50).mean()


def contrast(scene, texture):
    return cv2.Laplacian(redraw(scene, texture, 23), cv2.CV_32F)[scene.parts[23] >= 0].std()


def reshaped(scene, primitives):
    return replace(scene, primitives=primitives, surface=mesh_primitives(primitives))


@pytest.mark.parametrize(("kind", "moving_base"), [("hinge", False), ("slide", True)])
def test_the_baked_model_looks_like_the_footage(tmp_path, kind, moving_base):
    scene, fractions = make_scene(kind, moving_base=moving_base), []
    texture = bake(scene, tmp_path, report=fractions.append)
    assert texture.shape == (512, 512, 3) and texture.dtype == np.uint8
    assert min(likeness(scene, texture, frame) for frame in (0, 12, 23)) > 0.85
    assert fractions == sorted(fractions) and fractions[-1] == 1


def test_sharper_footage_gets_a_larger_texture(tmp_path):
    assert bake(make_scene(frame_count=2, size=(640, 480)), tmp_path).shape == (1024, 1024, 3)


def test_a_wrong_shape_stays_sharp(tmp_path):
    scene = make_scene()
    shrunk = reshaped(scene, replace(scene.primitives, half_size=scene.primitives.half_size * 0.88))
    assert contrast(shrunk, bake(shrunk, tmp_path)) > 0.75 * contrast(scene, bake(scene, tmp_path))


def test_blurred_frames_are_passed_over(tmp_path):
    scene = make_scene("rigid", orbit_degrees=0)
    images = np.array([cv2.GaussianBlur(image, (0, 0), 2) for image in scene.images])
    images[9] = scene.images[9]
    assert likeness(scene, bake(replace(scene, images=images), tmp_path), 9) > 0.95


def test_background_and_hands_stay_out_though_shape_and_masks_are_too_large(tmp_path):
    scene = make_scene()
    hand = np.zeros(scene.parts.shape, bool)
    hand[:, 140:170, 130:180] = True
    images = scene.images.copy()
    images[(scene.parts < 0) | hand] = GREEN
    subject = np.array([cv2.dilate(mask.astype(np.uint8), np.ones((2, 2))) > 0 for mask in scene.masks.subject])
    swollen = reshaped(scene, replace(scene.primitives, half_size=scene.primitives.half_size + 0.03))
    texture = bake(replace(swollen, images=images), tmp_path, Masks(np.arange(24), subject, hand))
    assert green_share(texture) < 0.001


def test_a_still_camera_fills_the_back_from_the_front_and_the_rest_from_its_own_part(tmp_path):
    scene = make_scene(orbit_degrees=0)
    images = scene.images.copy()
    images[scene.parts == 1] = GREEN
    texture = bake(replace(scene, images=images), tmp_path)
    model = Model.of(scene.primitives, scene.surface)
    texels = Texels.of(model, len(texture))
    points, colours = texels.interpolate(model.vertices[model.triangles]), texture.reshape(-1, 3)[texels.index]
    lid = model.triangle_part[texels.face] == 1

    assert texture.max(axis=2).min() > 10
    assert (colours[lid, 1] > 200).mean() > 0.98 and (colours[~lid, 0] > colours[~lid, 1]).mean() > 0.9
    front, back = (np.flatnonzero(~lid & (side * points[:, 1] > 0.3495)) for side in (-1, 1))
    front, back = (
        np.histogram2d(*points[rows][:, ::2].T, 20, weights=colours[rows, 0])[0]
        / np.histogram2d(*points[rows][:, ::2].T, 20)[0]
        for rows in (front, back)
    )
    assert front.std() > 10 and np.corrcoef(front.ravel(), back.ravel())[0, 1] > 0.9


def test_only_frames_with_a_mask_are_read(tmp_path):
    scene, kept = make_scene(), np.array([0, 15, 23])
    frames = scene.write_frames(tmp_path)
    for frame in set(range(24)) - {0, 23}:
        Image.new("RGB", frames.size, GREEN).save(frames.path(frame))
    masks = Masks(kept, scene.masks.subject[kept], scene.masks.occluder[kept])
    masks.subject[1] = False
    texture = bake_texture(frames, masks, scene.cameras, scene.skeleton, scene.primitives, scene.surface, float)
    assert likeness(scene, texture, 23) > 0.85 and green_share(texture) == 0


def test_a_model_that_no_frame_shows_is_grey(tmp_path):
    scene = make_scene()
    assert (bake(reshaped(scene, boxes((0, (0, -9, 9), (1, 1, 1)))), tmp_path) == 128).all()
    nothing = Masks(np.arange(24), scene.masks.occluder, scene.masks.occluder)
    assert (bake(scene, tmp_path, nothing) == 128).all()


def test_the_gaussians_even_out_a_flickering_exposure(tmp_path):
    scene = make_scene("rigid")
    gains = np.random.default_rng(0).permutation(np.linspace(0.6, 1.4, 24))[:, None, None, None]
    frames = replace(scene, images=(scene.images * gains).clip(0, 255).astype(np.uint8)).write_frames(tmp_path)
    solved = Solved(scene.cameras, scene.skeleton, scene.primitives, landmarks_of(scene), True)
    gaussians = refine(frames, scene.masks, solved, replace(PRESETS["draft"], rounds=0), float).gaussians
    arguments = frames, scene.masks, scene.cameras, scene.skeleton, scene.primitives, scene.surface, float
    plain, relit = bake_texture(*arguments), bake_texture(*arguments, gaussians)

    def error(texture):
        return np.abs(redraw(scene, texture, 12).astype(int) - scene.images[12])[scene.parts[12] >= 0].mean()

    assert error(relit) < 0.85 * error(plain)
    assert likeness(scene, relit, 12) > 0.85
