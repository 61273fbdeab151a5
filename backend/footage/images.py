"""Image files: finding them, opening them upright, and a sequence of them as footage."""

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from io import BytesIO
from pathlib import Path, PureWindowsPath

import numpy as np
from natsort import natsorted, ns
from PIL import ExifTags, Image, ImageCms, ImageOps

from ..errors import KinerigError, sentence_for
from ..limits import LARGEST_IMAGE, check_bytes, check_pixels, check_source_frames, too_many_pixels
from ..take.words import plausible_focal

ENDINGS = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".webp", ".bmp")
NATURAL = ns.PATH | ns.IGNORECASE  # 2.png before 10.png
SEQUENCE_FPS = 30.0
# Pillow goes by a file's content, and for some other formats it would start Ghostscript.
FORMATS = ("PNG", "JPEG", "TIFF", "WEBP", "BMP", "GIF")

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # it starts below the stated limit


def list_images(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise KinerigError(f"{folder} is not a folder." if folder.exists() else f"{folder} does not exist.")
    images = [
        path
        for path in folder.iterdir()
        if path.suffix.lower() in ENDINGS and not path.name.startswith(".") and path.is_file()
    ]
    if not images:
        raise KinerigError(f"{folder} holds no PNG, JPEG, TIFF, WebP or BMP images.")
    return natsorted(images, alg=NATURAL)


def open_image(path: Path) -> Image.Image:
    """Loaded, and turned as its EXIF says."""
    try:
        check_bytes(path, LARGEST_IMAGE)
        with Image.open(path, formats=FORMATS) as image:
            check_pixels(path, image.size)
            image.load()
            image.getexif().get_ifd(ExifTags.IFD.Exif)  # kept from now on; a TIFF of several pages reads it late
            ImageOps.exif_transpose(image, in_place=True)
            return image
    except Image.DecompressionBombError as error:
        raise too_many_pixels(path) from error
    except PermissionError as error:
        raise KinerigError(sentence_for(error)) from error
    except (OSError, SyntaxError, ValueError) as error:
        raise KinerigError(f"{path} is not an image, or is damaged.") from error


def as_text(name: str) -> str:
    """A file's name may hold bytes that are no characters, which Blender refuses."""
    return name.encode(errors="replace").decode()


def bare_name(path: str | Path) -> str:
    """What pairs files with each other: "0007" for "images\\0007.jpg", and for its mask "0007.jpg.png"."""
    name = PureWindowsPath(path).name
    while name.lower().endswith(ENDINGS):
        name = name.rpartition(".")[0]
    return name


def in_frame_order(names: Sequence[str | Path], frame_names: Sequence[str]) -> list[int]:
    """Indices into `names`: by name where each frame has exactly one of its own, otherwise as they come."""
    index = {bare_name(name): position for position, name in enumerate(names)}
    distinct = len(index) == len(names) and len(set(frame_names)) == len(frame_names)
    if frame_names and distinct and index.keys() >= set(frame_names):
        return [index[name] for name in frame_names]
    return list(range(len(names)))


def _stated_focal(image: Image.Image) -> float | None:
    """Millimetres on a 36 mm sensor along the longer side. EXIF states the lens that has the same diagonal view."""
    stated = image.getexif().get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.FocalLengthIn35mmFilm)
    if not isinstance(stated, int):
        return None
    return plausible_focal(stated * math.hypot(*image.size) / max(image.size) / math.hypot(1, 24 / 36))


class ImageSequence:
    fps = SEQUENCE_FPS

    def __init__(self, path: Path, files: list[Path], missing: Sequence[str] = ()) -> None:
        self.path, self.files, self.expected_count, self.missing = path, files, len(files), missing
        check_source_frames(path, len(files))
        self.name = as_text((path if path.is_dir() else path.parent).resolve().name)
        self.names = tuple(bare_name(file) for file in files)
        first = open_image(files[0])
        self.size, self.focal = first.size, _stated_focal(first)

    def pictures(self, size: tuple[int, int]) -> Iterator[Callable[[], np.ndarray]]:
        """Per frame, a job that any thread may run for its RGB picture."""
        for file in self.files:
            yield partial(self._picture, file, size)

    def _picture(self, file: Path, size: tuple[int, int]) -> np.ndarray:
        image = open_image(file)
        if image.size != self.size:
            raise KinerigError(
                f"{file} is {image.width}x{image.height} pixels, "
                f"but {self.files[0].name} is {self.size[0]}x{self.size[1]}."
            )
        profile = image.info.get("icc_profile") if image.mode in ("RGB", "RGBA") else None
        if image.mode.startswith("I"):  # 16-bit grey, which Pillow would clip instead of scaling
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        if image.has_transparency_data:
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        image = image.convert("RGB").resize(size, Image.Resampling.BICUBIC, reducing_gap=2)
        if profile:
            try:
                ImageCms.profileToProfile(image, BytesIO(profile), ImageCms.createProfile("sRGB"), inPlace=True)
            except ImageCms.PyCMSError as error:
                raise KinerigError(f"{file} has a colour profile that cannot be read.") from error
        return np.asarray(image)
