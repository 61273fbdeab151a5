"""Make a small take of each kind in the current format, from the synthetic scenes: python tests/make_kept_takes.py

Run it when a version of the format is released. The takes of earlier versions stay as they are, and must still open.
"""

import json
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import av
import still_scenes
from kept_takes import KEPT
from kinerig.backend.capture.pipeline import capture
from kinerig.backend.footage.inputs import Request
from kinerig.backend.pipeline import reconstruct
from kinerig.backend.quality import EFFORTS, PRESETS
from kinerig.backend.soft.pipeline import reconstruct_soft
from kinerig.backend.take.records import STRUCTURE
from kinerig.backend.take.store import HEADER, VERSION, read_header
from kinerig.backend.workspace import MANIFEST, PREVIEW, file_digest
from PIL import Image
from scenes import make_scene

QUALITY = replace(PRESETS["draft"], gaussians=400, soft_steps=30, look_side=64)
EFFORT = replace(EFFORTS["draft"], steps=(200, 200), gaussians=400)
LARGEST = 400_000  # bytes


def silent(_):
    pass


def filmed(scene, folder):
    scene.write_frames(folder / "images")
    masks, depth = scene.write_masks(folder / "masks"), scene.write_depth(folder / "depth")
    return Request(scene.write_transforms(folder / "transforms.json"), masks=masks, depth=depth)


def make_rig(footage, take):
    request = filmed(make_scene(orbit_degrees=30, frame_count=12, size=(192, 144)), footage)
    assert reconstruct(replace(request, depth=None), take, silent, QUALITY).skeleton.joints


def make_soft(footage, take):
    scene = make_scene("figure", orbit_degrees=0, frame_count=4, size=(96, 72))
    reconstruct_soft(filmed(scene, footage), take, silent, QUALITY)


def make_capture(footage, take, model="gaussians"):
    poses, size = [still_scenes.camera(45 * k) for k in range(8)], (48, 36)
    still_scenes.write_photos(footage, still_scenes.scene(False), poses, size)
    request = Request(still_scenes.write_cameras(footage / "transforms.json", poses, size), model=model)
    capture(request, take, silent, EFFORT)


def shrink(take):
    """The preview and the texture have least sizes whatever the footage has, and frames are barely compressed."""
    with av.open(take / PREVIEW) as video:
        frames = [frame.to_ndarray(width=128, height=64, format="rgb24") for frame in video.decode(video=0)]
    with av.open(take / PREVIEW, "w") as video:
        stream = video.add_stream("libx264", 24, width=128, height=64)
        for frame in frames:
            video.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        video.mux(stream.encode())
    (take / HEADER).write_text(json.dumps(read_header(take) | {"preview": file_digest(take / PREVIEW)}, indent=1))
    for texture in take.glob("stages/*/texture.png"):
        Image.open(texture).resize((128, 128)).save(texture)
    for frame in take.glob("stages/*/*.jpg"):
        Image.open(frame).copy().save(frame, quality=50)


def pack(take, archive):
    """Only the stages that the result names: the others are a cache. Its recipe loses this machine's paths."""
    result = take / read_header(take)["result"]
    record = (result / STRUCTURE).read_text().replace(json.dumps(str(take.parent))[1:-1], "/footage")
    (result / STRUCTURE).write_text(record)
    stages = [stage for stage in take.glob("stages/*") if stage == result or stage.name in record]
    for stage in stages:
        digests = {file.name: file_digest(file) for file in sorted(stage.iterdir()) if file.name != MANIFEST}
        (stage / MANIFEST).write_text(json.dumps(digests, indent=1))
    with ZipFile(archive, "w") as packed:
        for file in sorted([take / HEADER, take / PREVIEW, *(file for stage in stages for file in stage.iterdir())]):
            packed.writestr(ZipInfo(file.relative_to(take).as_posix()), file.read_bytes(), ZIP_DEFLATED)
    print(f"{archive.name}: {archive.stat().st_size:,} bytes")
    assert archive.stat().st_size < LARGEST


if __name__ == "__main__":
    KEPT.mkdir(exist_ok=True)
    makers = {
        "rig": make_rig,
        "soft": make_soft,
        "capture": make_capture,
        "field": partial(make_capture, model="field"),
    }
    for kind, make in makers.items():
        with tempfile.TemporaryDirectory() as scratch:
            footage, take = Path(scratch, kind), Path(scratch, "take")
            footage.mkdir()
            make(footage, take)
            shrink(take)
            pack(take, KEPT / f"{kind}-{VERSION}.zip")
