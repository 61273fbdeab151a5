"""Boxes, lattices and the set's mesh: what the viewport shows, against what the renderer is handed."""

from dataclasses import replace

import bpy
import numpy as np
import pytest
from blender_extension import KEEPER, OBEDIENT, module, script_backend, stored_take
from blender_takes import chain_take, stored_capture, stored_soft
from kinerig.backend.fit.surface import mesh_primitives
from kinerig.backend.geometry.rigid import transform
from kinerig.backend.take.hints import Recipe
from render_scenes import imported_rig

pytest_plugins = ["blender_extension"]
pytestmark = pytest.mark.usefixtures("inputs")
STORES = {"rig": stored_take, "soft": stored_soft, "capture": stored_capture}
SET_BUILDER = """
import numpy as np, pathlib
from kinerig.backend.take.capture import StandIn
from kinerig.backend.take.records import write_record
folder = pathlib.Path(sys.argv[-1])
write_record(folder, StandIn(9 * np.eye(4, 3), np.array([(0, 1, 2, 3)]), np.eye(4, 3)), folder)
"""


def placed(tmp_path, kind="rig", **changes):
    script_backend(tmp_path, KEEPER)
    STORES[kind](tmp_path / "take", **changes)
    root = imported_rig(tmp_path / "take")
    root.location, root.rotation_euler, root.scale = (5, 1, 2), (1, 2, 3), (3, 2, 3)
    bpy.context.scene.frame_set(4)
    return root


def shown_points(root):
    """In the take's world."""
    graph = bpy.context.evaluated_depsgraph_get()
    meshes = [child.evaluated_get(graph) for child in root.children if child.type == "MESH" and not child.hide_viewport]
    take_from_world = root.matrix_world.inverted()
    positions = module("editing.arrays").positions
    return np.vstack(
        [transform(np.array(take_from_world @ each.matrix_world), positions(each.data)) for each in meshes]
    )


def unedited_points(root):
    """Of the same meshes, as finely split."""
    acting = [each for child in root.children for each in child.modifiers if each.type in ("LATTICE", "NODES")]
    for modifier in acting:
        modifier.show_viewport = False
    points = shown_points(root)
    for modifier in acting:
        modifier.show_viewport = True
    return points


def warped(root, interpolation="KEY_BSPLINE", points=(4, 4, 4), size=0.3):
    """Small enough that much of the take lies outside it."""
    lattice = module("staging.adding").add_lattice(root)
    data, lattice.location, lattice.rotation_euler = lattice.data, (0.1, 0, 0.1), (0.3, 0.2, 1)
    data.points_u, data.points_v, data.points_w = points
    data.interpolation_type_u = data.interpolation_type_v = data.interpolation_type_w = interpolation
    lattice.scale = size * np.array([1, 0.7, 1.4])
    for point, shift in zip(data.points, np.random.default_rng(0).uniform(-0.3, 0.3, (999, 3)), strict=False):
        point.co_deform = point.co + type(point.co)(shift)
    return lattice


@pytest.mark.parametrize(
    ("kind", "interpolation", "points", "tolerance"),
    [
        ("rig", "KEY_LINEAR", (2, 3, 4), 0.001),
        ("rig", "KEY_BSPLINE", (4, 4, 4), 0.01),
        ("rig", "KEY_CARDINAL", (3, 1, 5), 0.03),
        ("rig", "KEY_CATMULL_ROM", (4, 4, 4), 0.03),
        ("soft", "KEY_BSPLINE", (4, 4, 4), 0.01),
        ("capture", "KEY_BSPLINE", (4, 4, 4), 0.01),
    ],
)
def test_the_renderer_bends_as_the_viewport_does(tmp_path, handed, kind, interpolation, points, tolerance):
    root = placed(tmp_path, kind)
    warped(root, interpolation, points)
    warped(root, interpolation, points, size=0.6).hide_viewport = True
    straight = unedited_points(root)
    before, bent, shot = bpy.data.objects.keys(), shown_points(root), handed("render_view")
    bend = np.abs(bent - straight).max()
    assert bend > 0.03 and np.abs(shot.edits.bent(straight) - bent).max() < tolerance * bend
    assert shot.meshes is None and (shot.poses is None) == (kind != "rig") and shot.times.tolist() == [3]
    assert bpy.data.objects.keys() == before and shown_points(root) == pytest.approx(bent)


def test_the_viewport_shows_what_the_boxes_keep_however_they_are_changed(tmp_path):
    root, add_box = placed(tmp_path), module("staging.adding").add_box
    whole, counts = shown_points(root), []

    def check():
        shown, edits = shown_points(root), module("staging.cast").read_edits(root)
        bent = edits.bent(unedited_points(root))
        assert len(shown) == pytest.approx(edits.kept(bent).sum(), rel=1e-3) and len(shown) not in counts[-1:]
        counts.append(len(shown))

    crop, hole = add_box(root, "crop"), add_box(root, "remove")
    crop.scale, crop.rotation_euler, hole.scale = (0.3, 0.5, 0.9), (0.4, 0, 1), (0.3, 0.3, 0.3)
    check()
    module("armature").select_only(crop)
    bpy.ops.object.duplicate()
    bpy.context.object.location.x += 0.4
    check()
    hole.empty_display_size = 1.3
    check()
    hole.hide_render = True
    check()
    lattice = warped(root, "KEY_LINEAR")
    check()
    bpy.data.objects.remove(lattice)
    check()
    for each in root.children:
        each.select_set(each.type == "EMPTY")
    bpy.ops.object.delete()
    check()
    assert counts[-1] == len(whole) and not bpy.data.node_groups
    assert module("fingerprint").fingerprint(root) == root.kinerig.fingerprint


def test_a_box_in_the_middle_of_a_flat_side_shows(tmp_path):
    take = chain_take(tmp_path / "chain")
    boxes = replace(take.primitives, roundness=np.full((5, 2), 0.02))
    root = placed(tmp_path, primitives=boxes, surface=mesh_primitives(boxes))
    bpy.context.scene.frame_set(1)
    hole = module("staging.adding").add_box(root, "remove")
    hole.location, hole.scale = boxes.centre[0] + boxes.rotation[0, :, 0] * boxes.half_size[0, 0], (0.04,) * 3
    assert len(shown_points(root)) < len(unedited_points(root))


def test_a_rig_is_read_for_exports_uncut_and_unbent(tmp_path):
    root = placed(tmp_path)
    root.scale, read = (2, 2, 2), module("editing.reading").read_asset
    plain = read(root, tmp_path)
    warped(root)
    bpy.ops.kinerig.add_box(cut="remove")
    cut, edited = shown_points(root), read(root, tmp_path)
    assert all(np.array_equal(a.vertices, b.vertices) for a, b in zip(plain.meshes, edited.meshes, strict=True))
    assert np.array_equal(shown_points(root), cut)


def test_what_makes_no_edit_is_refused_by_name(tmp_path, handed):
    root = placed(tmp_path, "capture")
    with pytest.raises(Exception, match="no object was marked"):
        module("staging.cast").remove_label(root, "object")
    with pytest.raises(Exception, match="not 'keep'"):
        module("staging.adding").add_box(root, "keep")
    bpy.ops.kinerig.add_lattice()
    bpy.context.object.scale.z = 0
    with pytest.raises(RuntimeError, match="Lattice has a size of zero"):
        handed("render_view")


@pytest.mark.parametrize("kind", ["rig", "soft"])
def test_the_sets_mesh_is_bent_and_never_rendered(tmp_path, kind):
    root = placed(tmp_path, kind)
    warped(root)
    script_backend(tmp_path, SET_BUILDER)
    before = set(root.children)
    bpy.ops.kinerig.add_set_mesh()
    (mesh,) = set(root.children) - before
    assert mesh.hide_render and mesh.visible_get() and [each.type for each in mesh.modifiers] == ["LATTICE"]
    assert transform(np.array(mesh.matrix_local), np.array(mesh.data.vertices[0].co)) == pytest.approx(
        (9, 0, 0), abs=1e-4
    )
    mesh.hide_render = False
    assert module("views.inserts").own_objects([root], "all", True) == [] and not bpy.ops.kinerig.add_set_mesh.poll()


def test_a_correction_takes_over_cameras_edits_and_the_model(inputs, tmp_path):
    root = placed(tmp_path, recipe=Recipe(inputs.video, model="field"))
    script_backend(tmp_path, SET_BUILDER)
    bpy.ops.kinerig.add_set_mesh()
    added = [module("views.cameras").add_camera(move) for move in ("dolly", "orbit")]
    added += [warped(root), module("staging.adding").add_box(root, "remove")]
    root.kinerig_without_hands = True
    bpy.context.view_layer.update()
    places = np.array([each.matrix_world for each in added])
    assert module("corrections").Subject(root.kinerig).tuned.model == "field"
    script_backend(tmp_path, OBEDIENT)
    bpy.ops.kinerig.set_joint_kind(joint=1, kind="hinge")
    (new,) = (each for each in bpy.data.objects if each.type == "ARMATURE")
    bpy.context.view_layer.update()
    assert set(added) < set(new.children_recursive) and bpy.context.scene.camera == added[1]
    assert np.array([each.matrix_world for each in added]) == pytest.approx(places, abs=1e-5)
    meshes = [each for each in new.children if each.type == "MESH"]
    assert len(meshes) == 5 and all([m.type for m in each.modifiers][3:] == ["LATTICE", "NODES"] for each in meshes)
    assert new.kinerig_without_hands
