"""A static capture in the scene: an empty that carries the solved camera and a coloured stand-in."""

import hashlib
import math

import bpy
import numpy as np

from ..backend.take.capture import Capture, SplatSet, StandIn
from ..backend.take.soft import SoftTake
from ..backend.take.store import AnyTake
from .armature import select_only
from .camera import build_camera, extent
from .editing.gaussians import SOURCE
from .editing.riders import SET, STAND_IN
from .editing.splats import has_splats, splat_cloud
from .keys import Timing
from .meshes import shader_nodes
from .rig import leave_modes

CORNERS = ((0, 0), (1, 0), (1, 1), (0, 1))  # of a quad, in its square of texels


def capture_key(take: Capture | SoftTake) -> str:
    mesh = take.stand_in if isinstance(take, Capture) else take.spans[0].skin
    return hashlib.sha256(mesh.vertices.tobytes() + take.centre.tobytes()).hexdigest()


def build_capture(capture: Capture, timing: Timing) -> tuple[bpy.types.Object, bpy.types.Object]:
    """Add a collection, and return the empty and the camera. Where Blender has splats, they show for the stand-in."""
    name = capture.clip.name
    root, camera = build_root(capture, timing)
    stand_in = _add_mesh(root, f"{name} stand-in", capture.stand_in, capture.centre)
    if has_splats() and isinstance(capture.set, SplatSet):
        adopt(root, bpy.data.objects.new(f"{name} splats", splat_cloud(f"{name} splats", capture.set.gaussians)))
        stand_in.hide_render = True
        stand_in.hide_set(True)
    return root, camera


def build_set(root: bpy.types.Object, take: AnyTake, stored: StandIn) -> bpy.types.Object:
    """It is never rendered: the only rendered meshes under an armature are the object's."""
    stand_in = _add_mesh(root, f"{take.clip.name} set", stored, extent(take)[0])
    stand_in[STAND_IN], stand_in.hide_render = SET, True
    return stand_in


def _add_mesh(root: bpy.types.Object, name: str, stored: StandIn, origin: np.ndarray) -> bpy.types.Object:
    made = bpy.data.objects.new(name, coloured_mesh(name, stored, origin))
    made.location = origin
    adopt(root, made)
    return made


def build_root(take: Capture | SoftTake, timing: Timing) -> tuple[bpy.types.Object, bpy.types.Object]:
    """A new collection with the empty that carries the take, and its camera."""
    scene, name = bpy.context.scene, take.clip.name
    leave_modes()
    collection = bpy.data.collections.new(name)
    scene.collection.children.link(collection)
    root, camera = bpy.data.objects.new(name, None), build_camera(take, timing, scene)
    root[SOURCE], root.empty_display_size = capture_key(take), extent(take)[1] / 2
    collection.objects.link(root)
    adopt(root, camera)
    select_only(root)
    if scene.camera is None:
        scene.camera = camera
    return root, camera


def adopt(root: bpy.types.Object, member: bpy.types.Object) -> None:
    member.parent = root
    root.users_collection[0].objects.link(member)


def coloured_mesh(name: str, stored: StandIn, origin: np.ndarray) -> bpy.types.Mesh:
    """Its colours are a texture with a square of four texels for each quad, so that it shows wherever a rig's does."""
    mesh, across = bpy.data.meshes.new(name), math.isqrt(len(stored.quads)) + 1
    mesh.from_pydata((stored.vertices - origin).tolist(), [], stored.quads.tolist(), shade_flat=False)
    texels = 2 * np.column_stack(np.divmod(np.arange(len(stored.quads)), across))[:, None] + CORNERS
    mesh.uv_layers.new().data.foreach_set("uv", np.float32((texels + 0.5) / (2 * across)).ravel())
    pixels = np.ones((2 * across, 2 * across, 4), np.float32)
    pixels[texels[..., 1], texels[..., 0], :3] = stored.colours[stored.quads]
    image = bpy.data.images.new(name, 2 * across, 2 * across)
    image.pixels.foreach_set(pixels.ravel())
    image.pack()
    mesh.materials.append(_glowing(image))
    return mesh


def _glowing(image: bpy.types.Image) -> bpy.types.Material:
    """The colours hold the filmed light already, and a room's own walls would shut any other out."""
    material = bpy.data.materials.new(image.name)
    material.roughness, material.specular_intensity = 1, 0  # for Solid shading
    tree = shader_nodes(material)
    texture, output = tree.nodes.new("ShaderNodeTexImage"), tree.get_output_node("ALL")
    texture.image, texture.location = image, (output.location.x, output.location.y + 2 * texture.height)
    tree.links.new(texture.outputs["Color"], output.inputs["Surface"])
    tree.nodes.active = texture
    return material
