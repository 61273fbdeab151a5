"""The shapes, ranges and indices that each stored type must have. Every record that is read passes through here.

Compiled kernels and Blender index with these numbers unchecked. To cover another type, add a function under its name.
A record is checked after those that it holds, so its layout need only tie them together. Types go by name, since
importing some of them would load PyTorch.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..limits import LONGEST_SIDE, MOST_FRAMES, MOST_JOINTS, MOST_SOURCE_FRAMES
from ..quality import PRESETS
from .checker import LARGEST, SMALLEST, Checker
from .edits import LABELS
from .field import FEATURES, LEVELS

Layout = Callable[[Checker], None]
LAYOUTS: dict[str, Layout] = {}

RATES = (1e-3, 1e4)  # frames a second
CHART_SIDE, SWATCH_SIDE = 192, 768  # the kernels of the room and of the inpainter are compiled for these
FINEST_GRID = 2**16  # cells across a level of a field
COLOUR_BINS = 16 * 64 * 64


def check(record: Any, sizes: Mapping[str, int] = {}) -> None:
    """Raises a ValueError. `sizes` holds what is known from elsewhere of "frames", "width" and "height"."""
    if found := LAYOUTS.get(type(record).__name__):
        found(Checker(record, sizes))


def layout(*names: str) -> Callable[[Layout], Layout]:
    def register(function: Layout) -> Layout:
        LAYOUTS.update(dict.fromkeys(names, function))
        return function

    return register


@layout("Clip")
def _clip(it: Checker) -> None:
    it.text("name")
    it.within("frame_count", 1, MOST_FRAMES)
    it.within("first_frame", 0, MOST_SOURCE_FRAMES)
    it.within("fps", *RATES)
    it.within("size", 1, LONGEST_SIDE)


@layout("Cameras")
def _cameras(it: Checker) -> None:
    it.poses("world_from_camera", "frames")
    it.reals("lens", "frames", 4)
    it.require("lens", (it["lens"][:, :2] > SMALLEST).all(), "has no focal length")
    it.within("size", 1, LONGEST_SIDE)


@layout("Joint")
def _joint(it: Checker) -> None:
    it.reals("axis", 3)
    it.require("axis", it["kind"] == "free" or it["axis"].any(), "has no direction")
    it.reals("origin", 3)
    it.reals("values", "frames", *[6] * (it["kind"] == "free"))


def _joints(it: Checker, frames: str) -> None:
    it.require("joints", len(it["joints"]) <= MOST_JOINTS, "are too many")
    for index, joint in enumerate(it.each("joints")):
        it.within(f"{joint}.parent", 0, index)
        it.size(f"{joint}.values", frames, len(it[f"{joint}.values"]))


@layout("Skeleton")
def _skeleton(it: Checker) -> None:
    it.poses("world_from_base", "frames")
    it.filled("frames")
    _joints(it, "frames")


@layout("Primitives")
def _primitives(it: Checker) -> None:
    it.indices("part", "n")
    it.reals("centre", "n", 3)
    it.rotations("rotation", "n", 3, 3)
    it.reals("half_size", "n", 3, low=SMALLEST)
    it.reals("roundness", "n", 2, low=0.01, high=2)


@layout("Surface")
def _surface(it: Checker) -> None:
    it.reals("vertices", "vertices", 3)
    it.indices("quads", "quads", 4, into="vertices")
    it.reals("uv", "quads", 4, 2)
    it.indices("quad_primitive", "quads")
    it.filled("quads")
    it.require("vertices", (it["vertices"] != it["vertices"][0]).any(), "are all in one place")


@layout("Gaussians")
def _gaussians(it: Checker) -> None:
    it.indices("part", "n")
    it.reals("centre", "n", 3)
    it.reals("wxyz", "n", 4)
    it.reals("scale", "n", 3, low=0)
    it.reals("opacity", "n", low=0, high=1)
    it.reals("harmonics", "n", "terms", 3)
    it.require("harmonics", it.sizes["terms"] in (1, 4, 9, 16), "has no whole degree")


@layout("StandIn")
def _stand_in(it: Checker) -> None:
    it.reals("vertices", "vertices", 3)
    it.indices("quads", "quads", 4, into="vertices")
    it.reals("colours", "vertices", 3)


@layout("Doubt")
def _doubt(it: Checker) -> None:
    it.text("reason")
    it.text("advice")
    it.within("joint", 0, MOST_JOINTS)


@layout("Assessment")
def _assessment(it: Checker) -> None:
    it.within("confidence", 0, 1)


@layout("Click")
def _click(it: Checker) -> None:
    it.within("frame", 0, MOST_SOURCE_FRAMES)
    it.within("x")
    it.within("y")


@layout("JointEdit")
def _joint_edit(it: Checker) -> None:
    it.within("joint", 0, MOST_JOINTS)
    it.size("clicks", {"line": 2, "add": 1}.get(it["action"], 0), len(it["clicks"]))


@layout("Recipe")
def _recipe(it: Checker) -> None:
    it.require("quality", it["quality"] in (None, *PRESETS), "is no preset")
    it.text("footage", "surrogateescape")  # as Python holds a file's name that is not UTF-8
    for path in ("box", "hints.focal", "hints.length"):
        it.within(path)
    it.within("hints.frames", 0, MOST_SOURCE_FRAMES)


def _filmed(it: Checker) -> None:
    it.size("clip.frame_count", "frames", it["clip.frame_count"])
    it.shaped("cameras.lens", "frames", 4)


def _rigged(it: Checker, *riders: str) -> None:
    it.shaped("skeleton.world_from_base", "frames", 4, 4)
    it.size("skeleton.joints", "parts", len(it["skeleton.joints"]) + 1)
    for rider in riders:
        it.index(f"{rider}.part", "parts")


@layout("Take")
def _take(it: Checker) -> None:
    _filmed(it)
    _rigged(it, "primitives", "gaussians")
    it.shaped("primitives.part", "primitives")
    it.index("surface.quad_primitive", "primitives")


@layout("Span")
def _span(it: Checker) -> None:
    it.reals("poses", "frames", "nodes", 4, 4)
    it.reals("onward", "nodes", 4, 4)
    it.indices("gaussians.part", "n", into="nodes")
    it.shaped("is_seen", "n", kinds="b")
    it.shaped("skin.vertices", "vertices", 3)
    it.indices("skin_node", "vertices", into="nodes")
    it.filled("frames", "nodes")


def _runs(it: Checker, path: str) -> None:
    """That every frame is in just one of them."""
    end = 0
    for run in it.each(path):
        it.size(f"{run}.first", end, it[f"{run}.first"])
        end += len(it[f"{run}.poses"])
    it.size(path, "frames", end)


@layout("SoftTake")
def _soft_take(it: Checker) -> None:
    _filmed(it)
    _runs(it, "spans")
    for span, cubes in zip(it.each("spans"), it.each("field.cubes"), strict=True) if it["field"] else ():
        it.shaped(cubes, it[f"{span}.poses"].shape[1])
    it.reals("centre", 3)


@layout("SplatSet")
def _splat_set(it: Checker) -> None:
    it.within("gaussians.part", 0, 0)
    it.shaped("gaussians.part", "n")
    it.within("near", SMALLEST)
    it.indices("labels", "n")
    it.within("labels", 0, len(LABELS) - 1)


@layout("Field")
def _field(it: Checker) -> None:
    it.size("resolutions", LEVELS, len(it["resolutions"]))
    it.within("resolutions", 1, FINEST_GRID)
    it.require("most_entries", it["most_entries"] > 1 and it["most_entries"].bit_count() == 1, "is no power of two")
    it.reals("table", "entries", FEATURES)
    it.reals("weights", "n")


@layout("FieldSet")
def _field_set(it: Checker) -> None:
    it.reals("centre", 3)
    it.shaped("occupied", "side", "side", "side", kinds="b")
    it.filled("side")
    for path in ("radius", "near"):
        it.within(path, SMALLEST)


@layout("SoftField")
def _soft_field(it: Checker) -> None:
    it.within("radius", SMALLEST)
    for cubes in it.each("cubes"):
        it.shaped(cubes, cubes, kinds="i")
        it.within(cubes, 0, MOST_FRAMES * MOST_JOINTS)


@layout("Capture")
def _capture(it: Checker) -> None:
    _filmed(it)
    it.reals("centre", 3)


# What a render builds the set from, and what it stores.


def _some_frames(it: Checker) -> None:
    it.indices("frames", "k", into="frames")
    it.ascending("frames")


@layout("Masks")
def _masks(it: Checker) -> None:
    _some_frames(it)
    for path in ("subject", "occluder"):
        it.shaped(path, "k", "height", "width", kinds="b")
    it.filled("k", "height", "width")


@layout("DepthPrior")
def _depth_prior(it: Checker) -> None:
    _some_frames(it)
    it.reals("nearness", "k", "rows", "columns")
    it.filled("rows", "columns")


@layout("Tracks")
def _tracks(it: Checker) -> None:
    it.indices("first", "n", into="frames")
    it.shaped("on_subject", "n", kinds="b")
    it.shaped("pixels", "sightings", 2, kinds="f")
    it.shaped("covariances", "sightings", 3, kinds="f")
    it.require("pixels", not (np.abs(it["pixels"]) > LARGEST).any(), "is out of range")  # NaN where it is hidden
    it.indices("offsets", it.sizes["n"] + 1)
    it.within("offsets", 0, it.sizes["sightings"])
    lengths = np.diff(it["offsets"].astype(int))
    last = it.sizes.get("frames", MOST_FRAMES)
    it.require("offsets", ((lengths >= 0) & (it["first"] + lengths <= last)).all(), "runs outside the clip")


@layout("Room")
def _room(it: Checker) -> None:
    it.reals("chart_from_world", "planes", 3, 4)
    it.reals("charts", "planes", CHART_SIDE, CHART_SIDE, 4)
    it.filled("planes")


@layout("Lamp")
def _lamp(it: Checker) -> None:
    it.reals("towards", 3, low=-1.01, high=1.01)
    it.require("towards", it["towards"].any(), "has no direction")
    it.within("spread", 0, np.pi)
    it.reals("shadow", 3)


@layout("Passers")
def _passers(it: Checker) -> None:
    _some_frames(it)
    it.shaped("masks", "k", "rows", "columns", kinds="b")
    it.reals("palette", COLOUR_BINS)


@layout("Scenery")
def _scenery(it: Checker) -> None:
    it.index("passers.frames", "frames")
    it.shaped("seen_texels", "rows", "columns", kinds="i")


@layout("Swatches")
def _swatches(it: Checker) -> None:
    it.reals("swatch_from_world", "n", 4, 4)
    it.reals("texture", "n", SWATCH_SIDE, SWATCH_SIDE, 3)


# What Blender stores for the backend. views/shots.py checks a shot's pictures against its take.


@layout("Mesh")
def _mesh(it: Checker) -> None:
    it.reals("vertices", "vertices", 3)
    it.indices("triangles", "triangles", 3, into="vertices")
    it.reals("normals", "triangles", 3, 3)
    it.reals("uv", "triangles", 3, 2)


@layout("Asset")
def _asset(it: Checker) -> None:
    _rigged(it, "primitives", "gaussians", *it.each("meshes"))
    it.size("part_names", "parts", len(it["part_names"]))
    it.shaped("limits", it.sizes["parts"] - 1, 2)
    it.within("fps", *RATES)


@layout("Box")
def _box(it: Checker) -> None:
    it.reals("cube_from_world", 4, 4)


@layout("Lattice")
def _lattice(it: Checker) -> None:
    _box(it)
    it.reals("shifts", "x", "y", "z", 3)
    it.require("shifts", min(it["shifts"].shape) >= 2, "needs two along each axis")


# The stages that a rerun or a correction starts from.


@layout("LensCheck")
def _lens_check(it: Checker) -> None:
    it.shaped("cameras.lens", "frames", 4)


@layout("Estimate")
def _estimate(it: Checker) -> None:
    _some_frames(it)
    it.poses("camera_from_base", "k")
    it.filled("k")
    _joints(it, "k")
    it.within("solids.part", 0, len(it["joints"]))
    it.within("zoom", SMALLEST)


@layout("Motion")
def _motion(it: Checker) -> None:
    it.shaped("setting.cameras.lens", "frames", 4)
    it.reals("setting.centre", 3)
    it.within("setting.radius", SMALLEST)
    it.reals("setting.noise", "frames", low=0)
    it.index("estimate.frames", "frames")
    it.indices("relief.frames", "k", into="frames")
    it.reals("relief.samples", "k", "samples", 3)
    for pin in it.each("lines") + it.each("flips"):
        it.within(f"{pin}.joint", 0, len(it["estimate.joints"]) - 1)


@layout("Model")
def _model(it: Checker) -> None:
    it.shaped("cameras.lens", "frames", 4)
    _rigged(it, "primitives", "landmarks")
    it.shaped("landmarks.part", "n", kinds="i")
    for path in ("landmarks.points", "landmarks.eyes"):
        it.shaped(path, "n", 3)


@layout("Refined")
def _refined(it: Checker) -> None:
    _rigged(it, "primitives", "gaussians")
