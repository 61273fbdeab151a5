"""The most that Kinerig takes in. docs/faults.md lists these beside what people bring."""

from pathlib import Path

from .errors import KinerigError

MOST_FRAMES = 100_000  # in use: ten minutes at 120 a second are 72,000, and stored frames have five digits
MOST_SOURCE_FRAMES = 1_000_000  # in footage that a range is taken from: nine hours at 30 a second
MOST_JOINTS = 255  # far above any rig; each has a pose in every frame
MOST_PIXELS = 160_000_000  # in a picture: 8K has 33 million, and a medium format camera 150
LONGEST_SIDE = 32_000  # pixels; OpenCV warps nothing longer
LARGEST_VIDEO = 500 * 10**9  # bytes: ten minutes of 4K ProRes at 60 a second take 130 GB
LARGEST_IMAGE = 2 * 10**9  # bytes: the largest picture with four 16-bit channels, uncompressed
LARGEST_TEXT = 200 * 10**6  # bytes of JSON: the most frames, each with a camera of its own


def check_bytes(path: Path, most: int) -> None:
    if (size := path.stat().st_size) > most:
        raise KinerigError(f"{path} takes {size / 1e9:.3g} GB, and the limit for such a file is {most / 1e9:g} GB.")


def check_pixels(path: Path, size: tuple[int, int]) -> None:
    if size[0] * size[1] > MOST_PIXELS or max(size) > LONGEST_SIDE:
        raise too_many_pixels(path)


def too_many_pixels(path: Path) -> KinerigError:
    return KinerigError(
        f"{path} is larger than the limit of {MOST_PIXELS // 10**6} megapixels "
        f"and {LONGEST_SIDE:,} pixels a side: scale it down."
    )


def check_source_frames(path: Path, count: int) -> None:
    if count > MOST_SOURCE_FRAMES:
        raise KinerigError(f"{path} has more frames than the limit of {MOST_SOURCE_FRAMES:,}: cut it shorter.")
