"""Time importing a 2,000-frame take into Blender, and retargeting it live and baked. Needs bpy.

The take is the one that is named, with its motion and its camera's path played back and forth.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import bpy
import numpy as np
from kinerig import api
from kinerig.backend.take.records import write_record
from kinerig.backend.take.store import HEADER, read_take
from kinerig.backend.take.types import Skeleton
from timing import back_and_forth, print_head, print_row

FRAMES = 2000
ROUNDS = 5
PICTURES = 10
EXPORTERS = {".glb": "export_gltf", ".urdf": "export_urdf", ".usdc": "export_usd", ".ply": "export_splats"}
ENABLE = """
import os, time, bpy, kinerig
wall, processor = time.perf_counter(), time.process_time()
kinerig.register()
print(time.perf_counter() - wall, time.process_time() - processor, flush=True)
os._exit(0)
"""


def lengthen(short: Path, folder: Path) -> None:
    shutil.copytree(short, folder)
    take = read_take(folder)
    shown = back_and_forth(take.clip.frame_count, FRAMES)
    joints = tuple(replace(joint, values=joint.values[shown]) for joint in take.skeleton.joints)
    long = replace(
        take,
        clip=replace(take.clip, frame_count=FRAMES),
        cameras=replace(
            take.cameras, world_from_camera=take.cameras.world_from_camera[shown], lens=take.cameras.lens[shown]
        ),
        skeleton=Skeleton(take.skeleton.world_from_base[shown], joints),
    )
    write_record(folder / json.loads((folder / HEADER).read_text())["result"], long, folder)


def jobs(take: Path) -> Iterator[tuple[str, Callable[[], object]]]:
    """Each is timed, and what lies between them is not."""
    bpy.ops.wm.read_homefile(use_factory_startup=True)
    yield "Import", lambda: api.import_take(take)
    rig, other, door = bpy.context.object, api.import_take(take), bpy.data.objects["Cube"]
    bpy.ops.object.armature_add()
    arm = bpy.context.object
    bpy.ops.mesh.primitive_monkey_add()
    face = bpy.context.object
    face.shape_key_add(), face.shape_key_add()

    def retarget() -> None:
        api.retarget(rig, door, axis="Z", pivot=(1, 1, 0))
        for target in (other, arm, face):
            api.retarget(rig, target)

    yield "Retarget live onto a rig, an object, a bone and a shape key", retarget
    yield "Change the timing", lambda: api.retime(rig, start=10, reverse=True)
    yield "Bake all four", lambda: api.bake_retarget(rig)
    api.remove_retarget(rig)
    arm.pose.bones[0].keyframe_insert("location", frame=1)
    arm.animation_data.nla_tracks.new().strips.new("Walk", 1, arm.animation_data.action)
    arm.animation_data.action = None
    retarget()
    yield "Bake, with the bone's own NLA strip to play through", lambda: api.bake_retarget(rig)
    arm.pose.bones[0].driver_add("location", 0).driver.expression = "frame / 100"
    yield "Bake, with the bone's own driver to play through", lambda: api.bake_retarget(rig)


def backend_jobs(take: Path, folder: Path) -> Iterator[tuple[str, Callable[[], object]]]:
    bpy.ops.wm.read_homefile(use_factory_startup=True)
    yield "Import, by its operator", lambda: bpy.ops.kinerig.import_take(directory=str(take))
    rig, scene = bpy.context.object, bpy.context.scene
    for ending, operator in EXPORTERS.items():
        yield f"Export {ending}", partial(api.export_rig, rig, folder / f"api{ending}")
        export = getattr(bpy.ops.kinerig, operator)
        yield f"Export {ending}, by its operator", partial(export, filepath=str(folder / f"operator{ending}"))
    bpy.ops.kinerig.match_footage()
    scene.kinerig_render.output, scene.frame_end = str(folder / "renders"), scene.frame_start + PICTURES - 1
    yield "Add a camera", bpy.ops.kinerig.add_camera
    yield "Render a view", api.render_view
    scene.frame_set(scene.frame_end)
    yield "Render a view, by its operator", bpy.ops.kinerig.render_view
    yield f"Preview {PICTURES} frames, by its operator", bpy.ops.kinerig.preview_animation


def measured(job: Callable[[], object]) -> np.ndarray:
    """Seconds, and processor seconds with those of the backend."""

    def clocks() -> np.ndarray:
        return np.array([time.perf_counter(), sum(os.times()[:4])])

    before = clocks()
    job()
    return clocks() - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("take", type=Path, help="any take, such as the sample's")
    parser.add_argument("--backend", action="store_true", help="also export and render that take, once")
    arguments, seconds = parser.parse_args(), defaultdict(list)
    enabling = subprocess.check_output([sys.executable, "-c", ENABLE], text=True)
    seconds["Enable the add-on"].append(np.array(enabling.split()[-2:], float))
    with tempfile.TemporaryDirectory() as scratch:
        lengthen(arguments.take, long := Path(scratch, "long"))
        for _ in range(ROUNDS):
            for name, job in jobs(long):
                seconds[name].append(measured(job))
        for name, job in backend_jobs(arguments.take.absolute(), Path(scratch)) if arguments.backend else ():
            seconds[name].append(measured(job))
    print(f"Blender {bpy.app.version_string}. Importing and retargeting {FRAMES} frames are medians of {ROUNDS}.\n")
    print_head("Job", "Seconds", "Processor seconds")
    for name, rounds in seconds.items():
        print_row(name, *np.median(rounds, axis=0))


if __name__ == "__main__":
    main()
