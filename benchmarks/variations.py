"""The acceptance benchmark's real clips reversed, mirrored, and with their boxes a tenth too loose.

python benchmarks/variations.py BENCH OUT      then: python BENCH/run.py real --data OUT/reversed --out RESULTS
"""

import json
import sys
import tempfile
from pathlib import Path

import av
import numpy as np
from kinerig.backend.footage.decode import open_source, store_frames
from kinerig.backend.footage.types import Frames
from PIL import Image, ImageOps


def write_video(path: Path, frames: Frames, order: range, mirror: bool) -> None:
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 30, options={"crf": "15", "preset": "superfast"})
        stream.width, stream.height = frames.size
        for frame in order:
            picture = np.ascontiguousarray(frames.rgb(frame)[:, :: -1 if mirror else 1])
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        container.mux(stream.encode())


def box_round(outline: Image.Image) -> list[float]:
    return (
        (np.divide(outline.getbbox() or (0, 0, *outline.size), outline.size * 2) + np.array([-0.01, -0.01, 0.01, 0.01]))
        .clip(0, 1)
        .tolist()
    )


def main(real: Path, out: Path) -> None:
    labels = json.loads((real / "labels.json").read_text())
    varied: dict[str, dict] = {"reversed": {}, "mirrored": {}, "loosened": {}}
    for kind in varied:
        (out / kind / "outlines").mkdir(parents=True)
    for name, label in labels.items():
        last, video, (x0, y0, x1, y1) = label["frames"] - 1, f"{name}.mp4", label["box"]
        outlines = {int(path.stem.split("-")[1]): Image.open(path) for path in real.glob(f"outlines/{name}-*.png")}
        with tempfile.TemporaryDirectory() as scratch:
            frames = store_frames(open_source(real / video), [], Path(scratch), lambda _: None)
            write_video(out / "reversed" / video, frames, range(last, -1, -1), False)
            write_video(out / "mirrored" / video, frames, range(last + 1), True)
        (out / "loosened" / video).symlink_to((real / video).absolute())
        for frame, outline in outlines.items():
            outline.save(out / f"reversed/outlines/{name}-{last - frame}.png")
            ImageOps.mirror(outline).save(out / f"mirrored/outlines/{name}-{frame}.png")
            outline.save(out / f"loosened/outlines/{name}-{frame}.png")
        end_box = box_round(outlines[last]) if last in outlines else label["box"]
        varied["reversed"][name] = label | {"size": frames.size, "frame": last - label["frame"], "box": end_box}
        varied["mirrored"][name] = label | {
            "size": frames.size,
            "box": [1 - x1, y0, 1 - x0, y1],
            "points": [(1 - x, y) for x, y in label["points"]],
        }
        slack = np.array([x0 - x1, y0 - y1, x1 - x0, y1 - y0]) / 20
        varied["loosened"][name] = label | {"box": (slack + label["box"]).clip(0, 1).tolist()}
    for kind, entries in varied.items():
        (out / kind / "labels.json").write_text(json.dumps(entries))


if __name__ == "__main__":
    main(Path(sys.argv[1]) / "real", Path(sys.argv[2]))
