"""Render chest.mp4 with Cycles and print its box: python sample/make_sample.py [OUT.mp4]"""

import sys
import tempfile
from pathlib import Path

import av
import bpy
import cv2
import numpy as np
from bpy_extras.object_utils import world_to_camera_view
from mathutils import Euler, Vector
from PIL import Image

FRAMES, FPS, SIZE = 60, 24, (640, 480)
WIDTH, DEPTH, HEIGHT, LID = 0.30, 0.20, 0.125, 0.026  # metres
OPENING, ARC = np.radians(80), np.radians(70)
TEXELS = 768

Triple = tuple[float, float, float]
random = np.random.default_rng(7)


def noise(columns: int, rows: int, octaves: int = 4) -> np.ndarray:
    """Smooth noise of about unit spread, with so many bumps across and down at its coarsest."""
    layers = (random.normal(size=(rows << octave, columns << octave)) * 0.55**octave for octave in range(octaves))
    return np.sum([cv2.resize(layer, (TEXELS, TEXELS), interpolation=cv2.INTER_CUBIC) for layer in layers], axis=0)


def mix(under: np.ndarray | Triple, over: np.ndarray | Triple, amount: np.ndarray) -> np.ndarray:
    amount = np.clip(amount, 0, 1)[..., None]
    return np.multiply(under, 1 - amount) + np.multiply(over, amount)


def wood(light: Triple, dark: Triple) -> np.ndarray:
    rings = (np.linspace(0, 26, TEXELS)[:, None] + 0.9 * noise(4, 7, 3)) % 1
    grain = mix(light, dark, 0.15 + 0.5 * rings**2 + 0.12 * noise(24, 160, 2) + 0.1 * noise(7, 9))
    return mix(grain, np.multiply(dark, 0.6), 1.2 * (noise(70, 130, 2) - 1.7))


def worn_paint(colour: Triple) -> np.ndarray:
    paint = np.multiply(colour, 1 + 0.07 * noise(10, 70)[..., None] + 0.06 * noise(9, 9)[..., None])
    return mix(paint, wood((0.85, 0.7, 0.48), (0.5, 0.33, 0.18)), 4 * (noise(22, 46) - 1.15))


def mottle(first: Triple, second: Triple) -> np.ndarray:
    return mix(first, second, 0.35 + 0.2 * noise(14, 14, 5) + 0.12 * noise(90, 90, 2))


def with_compass(picture: np.ndarray, centre: tuple[float, float], radius: float, dark: Triple) -> np.ndarray:
    """Draw a compass rose that comes out round on a panel of the lid's proportions."""
    u, v = np.meshgrid(*[np.linspace(0, 1, TEXELS)] * 2)
    offset = ((u - centre[0]) * WIDTH / DEPTH + 1j * (v - centre[1])) / radius
    picture = mix(picture, dark, (np.abs(np.abs(offset) - 0.74) < 0.06) * 1.0)
    for points, length, turn in ((8, 0.62, np.pi / 8), (4, 0.8, np.pi / 4), (4, 1.0, 0)):
        sector = 2 * np.pi / points
        folded = np.abs(offset) * np.exp(1j * ((np.angle(offset) - turn + sector / 2) % sector - sector / 2))
        inside = np.abs(folded.imag) < 0.2 * (length - folded.real)
        picture = mix(picture, mix((0.97, 0.9, 0.72), (0.72, 0.2, 0.13), (folded.imag > 0) * 1.0), inside * 1.0)
    return picture


def chart() -> np.ndarray:
    """A sea chart of islands that do not exist."""
    height = noise(7, 5, 6) - 0.25
    sea = mix((0.42, 0.66, 0.7), (0.76, 0.86, 0.8), 1 + height)
    land = mix((0.93, 0.83, 0.58), (0.5, 0.58, 0.3), np.floor(height * 3) / 4)
    picture = mix(mix(sea, land, 30 * height), (0.25, 0.17, 0.1), 1.4 - np.abs(height) * 16)
    picture[np.arange(TEXELS) % 128 < 3] *= 0.75
    picture[:, np.arange(TEXELS) % 85 < 2] *= 0.75
    return with_compass(picture, (0.8, 0.32), 0.24, (0.25, 0.17, 0.1))


def tiles() -> np.ndarray:
    """Glazed tiles, no two alike."""
    count = 12
    u, v = np.meshgrid(*[np.abs(np.linspace(0, count, TEXELS, endpoint=False) % 1 - 0.5)] * 2)
    shade = np.kron(random.uniform(0, 1, (count, count)), np.ones((TEXELS // count,) * 2))
    glaze = mix((0.93, 0.9, 0.84), (0.66, 0.68, 0.68), 0.7 * shade + 0.14 * noise(50, 50, 3))
    return mix(glaze, (0.45, 0.42, 0.38), (np.maximum(u, v) > 0.475) * 1.0)


def material(picture: np.ndarray, metallic: float = 0.0) -> bpy.types.Material:
    """`picture` is sRGB from 0 to 1, bottom row first."""
    image = bpy.data.images.new("Picture", TEXELS, TEXELS)
    image.pixels.foreach_set(np.dstack([picture.clip(0, 1), np.ones((TEXELS, TEXELS))]).astype(np.float32).ravel())
    image.pack()
    result = bpy.data.materials.new("Material")
    result.use_nodes = True
    shader, texture = result.node_tree.nodes["Principled BSDF"], result.node_tree.nodes.new("ShaderNodeTexImage")
    texture.image, texture.extension = image, "MIRROR"
    result.node_tree.links.new(texture.outputs["Color"], shader.inputs["Base Color"])
    shader.inputs["Metallic"].default_value = metallic
    shader.inputs["Roughness"].default_value = 0.55
    shader.inputs["Specular IOR Level"].default_value = 0.15
    return result


def block(centre: Triple, size: Triple, look: bpy.types.Material, span: float | None = 0.4) -> bpy.types.Object:
    """A bevelled box. The picture covers `span` metres, or with None fits each side."""
    bpy.ops.mesh.primitive_cube_add(size=1, location=centre)
    thing, shift = bpy.context.object, random.uniform(0.3, 0.7, 2)
    mesh = thing.data
    for polygon in mesh.polygons:
        axes = np.delete(np.arange(3), np.abs(polygon.normal).argmax())
        for loop, vertex in zip(polygon.loop_indices, polygon.vertices, strict=True):
            corner = np.array(mesh.vertices[vertex].co)
            mesh.uv_layers[0].data[loop].uv = (corner * size)[axes] / span + shift if span else corner[axes] + 0.5
    for vertex in mesh.vertices:
        vertex.co *= Vector(size)
    bevel = thing.modifiers.new("Bevel", "BEVEL")
    bevel.width, bevel.segments = 0.0014, 2
    mesh.materials.append(look)
    return thing


def ball(centre: Triple, radii: Triple, look: bpy.types.Material) -> bpy.types.Object:
    bpy.ops.mesh.primitive_uv_sphere_add(segments=24, ring_count=12, location=centre, scale=radii)
    bpy.ops.object.shade_smooth()
    bpy.context.object.data.materials.append(look)
    return bpy.context.object


def build_chest() -> bpy.types.Object:
    """Returns the hinge, which carries the lid."""
    paint, walnut = material(worn_paint((0.1, 0.42, 0.47))), material(wood((0.55, 0.33, 0.17), (0.27, 0.14, 0.07)))
    brass = material(mottle((0.95, 0.76, 0.36), (0.55, 0.38, 0.14)), metallic=0.45)
    wall, trim, middle = 0.012, 0.022, HEIGHT + LID / 2
    for side in (-1, 1):
        for level in (1 / 6, 3 / 6, 5 / 6):
            block((0, side * (DEPTH - wall) / 2, level * HEIGHT), (WIDTH - 2 * wall, wall, HEIGHT / 3), paint)
            block((side * (WIDTH - wall) / 2, 0, level * HEIGHT), (wall, DEPTH - 2 * wall, HEIGHT / 3), paint)
        for end in (-1, 1):
            x, y = side * (WIDTH - trim + 0.004) / 2, end * (DEPTH - trim + 0.004) / 2
            block((x, y, HEIGHT / 2), (trim, trim, HEIGHT + 0.0004), brass)
            for z in np.array([1, 3, 5]) * HEIGHT / 6:
                ball((x, y + end * trim / 2, z), (0.004, 0.002, 0.004), walnut)
                ball((x + side * trim / 2, y, z), (0.002, 0.004, 0.004), walnut)
        block((side * WIDTH / 2, 0, HEIGHT * 0.62), (0.007, 0.075, 0.016), brass)
    block((0, -DEPTH / 2, HEIGHT - 0.028), (0.042, 0.006, 0.046), brass)
    ball((0, -DEPTH / 2 - 0.003, HEIGHT - 0.024), (0.005, 0.001, 0.005), walnut)
    block((0, -DEPTH / 2 - 0.003, HEIGHT - 0.033), (0.005, 0.001, 0.014), walnut)

    velvet = material(mottle((0.62, 0.1, 0.13), (0.3, 0.03, 0.07)))
    block((0, 0, HEIGHT - 0.018), (WIDTH - wall, DEPTH - wall, 0.01), velvet)
    gems = [material(mottle(colour, (0.9, 0.9, 0.9))) for colour in ((0, 0.5, 0.2), (0, 0.15, 0.7), (0.9, 0.9, 0.8))]
    for index in range(95):
        x, y = random.uniform(-0.5, 0.5, 2) * (WIDTH - 0.055, DEPTH - 0.055)
        look, radii = (brass, (0.012, 0.012, 0.0018)) if index % 5 else (gems[index % 3], (0.009, 0.007, 0.005))
        ball((x, y, HEIGHT - random.uniform(0.005, 0.011)), radii, look).rotation_euler = random.normal(0, 0.15, 3)

    top = material(with_compass(worn_paint((0.1, 0.42, 0.47)), (0.5, 0.5), 0.44, (0.92, 0.74, 0.36)))
    lid = [
        block((0, 0, middle), (WIDTH + 0.004, DEPTH + 0.004, LID), walnut),
        block((0, 0, HEIGHT + LID), (WIDTH - 0.05, DEPTH - 0.036, 0.002), top, span=None),
        block((0, 0, HEIGHT), (WIDTH - 0.042, DEPTH - 0.042, 0.001), material(chart()[::-1]), span=None),
        block((0, -DEPTH / 2 - 0.001, middle), (0.03, 0.005, LID - 0.006), brass),
    ]
    for side, end in ((-1, -1), (-1, 1), (1, -1), (1, 1)):
        lid.append(block((side * (WIDTH / 2 - 0.01), end * (DEPTH / 2 - 0.01), middle), (0.027, 0.027, 0.028), brass))
    bpy.ops.object.empty_add(location=(0, DEPTH / 2 + 0.002, HEIGHT))
    hinge = bpy.context.object
    for piece in lid:
        piece.parent = hinge
        piece.location -= hinge.location
    return hinge


def build_room() -> None:
    oak = material(wood((0.87, 0.72, 0.52), (0.6, 0.42, 0.25)))
    for row in range(-5, 4):
        block((0, row * 0.16, -0.015), (4.6, 0.159, 0.03), oak, span=0.75)
    wall = material(tiles())
    block((0, 0.57, 0.4), (4.6, 0.02, 0.9), wall, span=1.1)
    paper = material(wood((0.95, 0.92, 0.82), (0.75, 0.7, 0.58)))
    for level, colour in enumerate(((0.5, 0.13, 0.12), (0.16, 0.23, 0.42), (0.75, 0.55, 0.2))):
        z, cover, turn = 0.018 + 0.036 * level, material(worn_paint(colour)), random.normal(0.2, 0.2)
        for height, size, look in ((-0.016, 0.004, cover), (0, 0.028, paper), (0.016, 0.004, cover)):
            inset = 0.008 * (look is paper)
            block((-0.4, 0.33, z + height), (0.22 - inset, 0.16 - inset, size), look).rotation_euler.z = turn
    peel = material(mottle((0.98, 0.58, 0.08), (0.88, 0.36, 0.04)))
    for x, y in ((0.36, 0.27), (0.45, 0.31), (0.38, 0.37)):
        ball((x, y, 0.034), (0.037, 0.037, 0.034), peel)
    ball((-0.72, 0.12, 0.07), (0.075, 0.075, 0.075), material(chart()))
    for index in range(5):
        height, look = random.uniform(0.17, 0.23), material(worn_paint(tuple(random.uniform(0.2, 0.6, 3))))
        block((0.62 + 0.036 * index, 0.48, height / 2), (0.034, 0.15, height), look)

    world = bpy.context.scene.world = bpy.data.worlds.new("Sky")
    world.color = (0.58, 0.62, 0.7)
    bpy.ops.object.light_add(type="SUN", rotation=np.radians((54, 0, -42)))
    sun = bpy.context.object.data
    sun.energy, sun.angle, sun.color = 2.7, np.radians(16), (1, 0.95, 0.86)


def set_up_render(scene: bpy.types.Scene) -> None:
    bpy.ops.object.camera_add()
    scene.camera = bpy.context.object
    scene.camera.data.lens = 33
    scene.render.engine, scene.render.use_persistent_data = "CYCLES", True
    scene.render.resolution_x, scene.render.resolution_y = SIZE
    scene.view_settings.view_transform = "Standard"
    scene.cycles.samples, scene.cycles.max_bounces, scene.cycles.filter_width = 5, 2, 1.3
    scene.cycles.denoising_prefilter, scene.cycles.denoising_quality = "NONE", "FAST"


def pose(camera: bpy.types.Object, hinge: bpy.types.Object, time: float) -> None:
    """`time` runs from 0 to 1. Slow sines stand for the sway of a hand."""
    hinge.rotation_euler.x = -OPENING * (1 - np.cos(np.pi * np.clip((time - 0.2) / 0.76, 0, 1))) / 2
    sway = np.sin(np.outer((7, 11, 9), (1, 2.3)) * time + np.arange(6).reshape(3, 2)) @ (1, 0.4)
    azimuth, distance = ARC * (time - 0.5), 0.51 + 0.07 * time
    camera.location = np.array([distance * np.sin(azimuth), -distance * np.cos(azimuth), 0.37]) + 0.005 * sway
    aim = (Vector((0, 0, 0.085 + 0.055 * time)) - camera.location).to_track_quat("-Z", "Y")
    camera.rotation_euler = (aim @ Euler(0.007 * sway[::-1]).to_quaternion()).to_euler()
    bpy.context.view_layer.update()


def box_round_chest(scene: bpy.types.Scene) -> str:
    corners = [(x * WIDTH, y * DEPTH, z) for x in (-0.52, 0.52) for y in (-0.52, 0.52) for z in (0, HEIGHT + LID)]
    seen = np.array([world_to_camera_view(scene, scene.camera, Vector(corner)).xy for corner in corners])
    pixels = (seen * (1, -1) + (0, 1)) * SIZE
    return ",".join(f"{value:.0f}" for value in (*pixels.min(axis=0), *pixels.max(axis=0)))


def main(path: Path) -> None:
    bpy.ops.wm.read_factory_settings(use_empty=True)
    scene, hinge = bpy.context.scene, build_chest()
    build_room()
    set_up_render(scene)
    with tempfile.TemporaryDirectory() as folder, av.open(str(path), "w", options={"movflags": "faststart"}) as video:
        scene.render.filepath = str(Path(folder) / "frame.png")
        stream = video.add_stream("libx264", FPS, options={"crf": "22.5", "preset": "slow"})
        stream.width, stream.height = SIZE
        for time in np.linspace(0, 1, FRAMES):
            pose(scene.camera, hinge, time)
            bpy.ops.render.render(write_still=True)
            with Image.open(scene.render.filepath) as image:
                video.mux(stream.encode(av.VideoFrame.from_image(image)))
        video.mux(stream.encode())
    pose(scene.camera, hinge, 0)
    print("--box", box_round_chest(scene))


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).with_name("chest.mp4"))
