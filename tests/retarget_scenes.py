"""Rigs whose motion is known in closed form, things to put it on, and all that a retarget could disturb."""

import importlib
import os
import subprocess
import sys
from dataclasses import replace

import bpy
import numpy as np
from blender_extension import EXTENSION, module, stored_take
from blender_takes import chain_take
from kinerig.backend.take.types import Cameras, Joint, Skeleton
from mathutils import Matrix

LID_FRAMES = 25
LID_TRAVEL = 1.9


def kinerig():
    return importlib.import_module(f"{EXTENSION}.api")


def lid_share(frame):
    """Eases open, and then sinks back a little. It is linear between the filmed frames, which count from 0."""
    filmed = np.sin(np.linspace(0, 2, LID_FRAMES)) ** 2
    return np.interp(frame, np.arange(LID_FRAMES), filmed / filmed.max())


def add_rig(folder, joints, fps=24, base=None, name="chest"):
    take, count = chain_take(folder / f"{name} plain", parts=range(len(joints) + 1)), len(joints[0].values)
    still = np.tile(np.eye(4), (count, 1, 1))
    stored_take(
        folder / name,
        clip=replace(take.clip, name=name, frame_count=count, fps=fps),
        cameras=Cameras(still, np.tile(take.cameras.lens[0], (count, 1)), take.cameras.size),
        skeleton=Skeleton(still if base is None else base, tuple(joints)),
        primitives=take.primitives,
        surface=take.surface,
    )
    return kinerig().import_take(folder / name)


def joint(kind, travel, parent=0, axis=(1, 0, 0), origin=(0, 0.3, 0.4)):
    values = np.multiply.outer(lid_share(np.arange(LID_FRAMES)), travel)
    return Joint(kind, parent, np.array(axis, float), np.array(origin, float), values)


def add_chest(folder, travel=LID_TRAVEL, **changes):
    return add_rig(folder, [joint("hinge", travel)], **changes)


def add_box(name, sides, **settings):
    bpy.ops.mesh.primitive_cube_add(size=1)
    box = bpy.context.object
    box.name = name
    box.data.transform(Matrix.Diagonal((*sides, 1)))
    for key, value in settings.items():
        setattr(box, key, value)
    bpy.context.view_layer.update()
    return box


def add_armature(bones):
    """From name: (head, tail, parent)."""
    bpy.ops.object.armature_add(enter_editmode=True)
    made = bpy.context.object.data.edit_bones
    made.remove(made[0])
    for name, (head, tail, parent) in bones.items():
        bone = made.new(name)
        bone.head, bone.tail, bone.roll, bone.parent = head, tail, 0.4, parent and made[parent]
    bpy.ops.object.mode_set(mode="OBJECT")
    return bpy.context.object


GENERATE = """
import os, sys, bpy
bpy.ops.preferences.addon_enable(module="rigify")
bpy.ops.object.armature_add()
bpy.context.object.pose.bones[0].rigify_type = "basic.super_copy"
bpy.ops.object.mode_set(mode="EDIT")
bpy.ops.armature.metarig_sample_add(metarig_type="limbs.arm")
bpy.ops.object.mode_set(mode="OBJECT")
layers = bpy.context.object.data.collections
(layers.values() or [layers.new("All")])[0].rigify_ui_row = 1
bpy.ops.pose.rigify_generate()
bpy.ops.wm.save_as_mainfile(filepath=sys.argv[1])
os._exit(0)
"""


def open_rigify_arm(folder):
    """Generated in another process, since Rigify's panels keep bpy alive past Python's end."""
    variables = os.environ | {"BLENDER_USER_RESOURCES": str(folder)}
    subprocess.run([sys.executable, "-c", GENERATE, folder / "arm.blend"], env=variables, check=True)
    bpy.ops.wm.open_mainfile(filepath=str(folder / "arm.blend"), use_scripts=False)
    return bpy.context.object


def shown(thing):
    """The world matrix of an object or a pose bone, as Blender draws it."""
    whole = thing.id_data.evaluated_get(bpy.context.evaluated_depsgraph_get())
    return np.array(whole.matrix_world @ (Matrix() if thing == thing.id_data else whole.pose.bones[thing.name].matrix))


def over(frames, read):
    seen = []
    for frame in frames:
        bpy.context.scene.frame_set(int(frame))
        seen.append(read())
    bpy.context.scene.frame_set(1)
    return np.array(seen)


def turn(angle, axis, pivot=(0, 0, 0)):
    return np.array(Matrix.Translation(pivot) @ Matrix.Rotation(angle, 4, axis) @ Matrix.Translation(pivot).inverted())


def snapshot():
    """What is in the file, how it is animated, and where everything is."""
    bpy.context.scene.frame_set(1)
    state = {"actions": sorted(bpy.data.actions.keys())}
    for block in (*bpy.data.objects, *bpy.data.shape_keys):
        animation = block.animation_data
        state[block.name, "custom"] = [name for name in block.keys() if name.startswith("kinerig_")]  # noqa: SIM118
        state[block.name, "animation"] = animation and (
            animation.action and animation.action.name,
            [
                (each.data_path, [tuple(key.co) for key in each.keyframe_points])
                for each in module("keys").curves(block)
            ],
            [(each.data_path, each.array_index, each.mute, each.driver.expression) for each in animation.drivers],
            [(track.name, track.mute, track.strips.keys()) for track in animation.nla_tracks],
        )
        state[block.name, "values"] = [each.value for each in getattr(block, "key_blocks", ())]
    for each in bpy.data.objects:
        for body in (each, *(each.pose.bones if each.pose else ())):
            state[each.name, body.name] = body.constraints.keys(), np.array(body.matrix_basis).round(6).tolist()
    return state
