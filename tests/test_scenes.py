import cv2
import numpy as np
import pytest
from kinerig.backend.geometry import camera, rigid
from scenes import make_scene


@pytest.mark.parametrize(("kind", "moving_base"), [("hinge", False), ("slide", True)])
def test_the_truth_explains_the_pictures(kind, moving_base):
    scene, before, after = make_scene(kind, moving_base=moving_base), 14, 16
    rows, columns = np.nonzero(scene.parts[before] == 1)
    lens = scene.cameras.lens[0]
    points = camera.unproject(lens, np.column_stack([columns, rows]) + 0.5)
    points *= scene.depths.metres[before, rows, columns, None]
    camera_from_rest = rigid.invert(scene.cameras.world_from_camera) @ scene.skeleton.world_from_rest()[1]
    moved = rigid.transform(camera_from_rest[after] @ rigid.invert(camera_from_rest[before]), points)
    pixels = (camera.project(lens, moved) - 0.5).astype(np.float32)
    found = cv2.remap(scene.images[after], pixels[None], None, cv2.INTER_LINEAR)[0]
    colours = scene.images[before, rows, columns].astype(float)
    assert np.median(np.abs(found - colours)) < 0.3 * colours.std(axis=0).min()
