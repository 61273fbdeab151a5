"""A clip with what is known of it, and longer or larger copies of that."""

import argparse
import json
import shutil
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import av
import cv2
import numpy as np
from kinerig.backend.footage.decode import open_source, store_frames
from kinerig.backend.footage.images import list_images
from timing import back_and_forth

SAMPLE, SAMPLE_BOX = Path(__file__).parent.parent / "sample" / "chest.mp4", (121, 116, 525, 435)
IN_PIXELS = ("fl_x", "fl_y", "cx", "cy", "w", "h")  # the entries of a transforms.json


@dataclass(frozen=True)
class Clip:
    video: Path
    box: tuple[float, ...]
    cameras: Path | None = None
    masks: Path | None = None
    depth: Path | None = None

    @classmethod
    def in_folder(cls, folder: Path) -> "Clip":
        box = tuple(json.loads((folder / "prompt.json").read_bytes())["box"])
        given = (folder / name for name in ("transforms.json", "masks", "depth"))
        return cls(folder / "video.mp4", box, *(path if path.exists() else None for path in given))

    @property
    def name(self) -> str:
        return self.video.parent.name

    @property
    def bare(self) -> list[object]:
        """The words for `kinerig reconstruct`."""
        return [self.video, "--box", ",".join(map(str, self.box))]

    @property
    def posed(self) -> list[object]:
        depth = ["--depth", self.depth] if self.depth else []
        return [self.video, "--cameras", self.cameras, "--masks", self.masks, *depth]


def add_clips(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "clips",
        nargs="*",
        type=lambda folder: Clip.in_folder(Path(folder)),
        default=[Clip(SAMPLE, SAMPLE_BOX)],
        help='folders with video.mp4, prompt.json as {"box": [x0, y0, x1, y1]}, and perhaps transforms.json, masks/ '
        "and depth/. Default: the sample",
    )


def remade(clip: Clip, folder: Path, times: int = 1, width: int | None = None) -> Clip:
    """Played back and forth for `times` its length, and enlarged to `width` pixels."""
    folder.mkdir(parents=True)
    source = open_source(clip.video)
    zoom = width / source.size[0] if width else 1
    with tempfile.TemporaryDirectory() as scratch, av.open(str(video := folder / "video.mp4"), "w") as container:
        frames = store_frames(source, [], Path(scratch), lambda _: None)
        shown, size = back_and_forth(frames.count, times * frames.count), [2 * round(zoom * n / 2) for n in source.size]
        stream = container.add_stream("libx264", round(source.fps), options={"crf": "15", "preset": "superfast"})
        stream.width, stream.height = size
        for frame in shown:
            picture = cv2.resize(frames.rgb(frame), size, interpolation=cv2.INTER_CUBIC).view(np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        container.mux(stream.encode())

    def maps(old: Path | None) -> Path | None:
        """At their own resolution, which need not be the video's."""
        if old is None:
            return None
        (new := folder / old.name).mkdir()
        files = list_images(old)
        for number, frame in enumerate(shown):
            shutil.copyfile(files[frame], new / f"{number:05}{files[frame].suffix}")
        return new

    cameras = clip.cameras and folder / "transforms.json"
    if clip.cameras and cameras:
        given = _zoomed(json.loads(clip.cameras.read_bytes()), zoom)
        entries = [
            _zoomed(given["frames"][frame], zoom) | {"file_path": f"{number:05}", "time": number / (len(shown) - 1)}
            for number, frame in enumerate(shown)
        ]
        cameras.write_text(json.dumps(given | {"frames": entries}))
    box = tuple(round(zoom * side) for side in clip.box)
    return replace(clip, video=video, box=box, cameras=cameras, masks=maps(clip.masks), depth=maps(clip.depth))


def _zoomed(entry: dict, zoom: float) -> dict:
    return entry | {key: entry[key] * zoom for key in IN_PIXELS if key in entry}
