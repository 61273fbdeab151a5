"""The `kinerig` command. Heavy libraries load inside the commands, so that help and refusals are quick."""

import ctypes
import os
import platform
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from .backend.errors import KinerigError
from .backend.folders import make_folder, remove_if_empty
from .backend.quality import DEFAULT, PRESETS
from .backend.take.words import parse_hints
from .backend.terminal import JsonLines, Terminal

app = typer.Typer(
    help="Turn a video of a thing that opens, folds or slides into a rigged, keyed, textured model.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


Display = TypeVar("Display", bound=Terminal | JsonLines)


class Style(StrEnum):
    bar = "bar"
    json = "json"


Preset = StrEnum("Preset", list(PRESETS))  # type: ignore[misc]  # its members come from the one list of presets

# Typer's own check of a path would answer with a usage message instead of one sentence.
Footage = Annotated[
    Path,
    typer.Argument(
        metavar="INPUT", readable=False, help="A video, a folder of images, or a transforms.json that names its images."
    ),
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace the file if it exists.")]
EDIT_HELP = (
    "Correct joint N, counted from 1: N:hinge, N:slide, N:free, N:flip, N:remove or N:line:FRAME,X0,Y0,X1,Y1. "
    "add:FRAME,X,Y asks for a joint that moves that place. Repeatable, and applied in order."
)


@app.command()
def reconstruct(
    footage: Footage,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="TAKE", readable=False, help="A new or empty folder, or a take.")
    ],
    box: Annotated[
        str | None,
        typer.Option(metavar="X0,Y0,X1,Y1", help="The object, in pixels of the first frame. Default: what moves."),
    ] = None,
    cameras: Annotated[
        Path | None, typer.Option(metavar="FILE", readable=False, help="A transforms.json or a COLMAP model.")
    ] = None,
    masks: Annotated[
        Path | None, typer.Option(metavar="DIR", readable=False, help="An image per frame, white on the object.")
    ] = None,
    depth: Annotated[
        Path | None, typer.Option(metavar="DIR", readable=False, help="An image per frame, in 16-bit millimetres.")
    ] = None,
    depth_model: Annotated[
        Path | None,
        typer.Option(metavar="DIR", readable=False, help="A Depth Anything model. Default: downloaded, if it can be."),
    ] = None,
    keep: Annotated[
        list[str] | None, typer.Option(metavar="FRAME,X,Y", help="A place on the object. Repeatable.")
    ] = None,
    drop: Annotated[
        list[str] | None, typer.Option(metavar="FRAME,X,Y", help="A place that is not the object. Repeatable.")
    ] = None,
    frames: Annotated[
        str | None, typer.Option(metavar="FIRST,LAST", help="Use only these frames, counted from 0.")
    ] = None,
    focal: Annotated[
        str | None, typer.Option(metavar="MM", help="35 mm equivalent focal length. Default: the file's, or a guess.")
    ] = None,
    length: Annotated[
        str | None, typer.Option(metavar="METRES", help="The object's longest side in the first frame.")
    ] = None,
    edit: Annotated[list[str] | None, typer.Option("--edit", metavar="EDIT", help=EDIT_HELP)] = None,
    quality: Annotated[Preset, typer.Option(help="How long the shape and the look are refined.")] = Preset[DEFAULT],
    progress: Annotated[Style, typer.Option(help="A bar, or JSON lines on standard output.")] = Style.bar,
) -> None:
    """Find the object's parts, joints, shape and texture, and store them in a take."""
    with reporting(JsonLines() if progress is Style.json else Terminal()) as display:
        hints = parse_hints(keep or (), drop or (), frames, focal, length, edit or ())
        from .backend import pipeline
        from .backend.footage.box import parse_box
        from .backend.footage.inputs import Request

        request = Request(footage, None if box is None else parse_box(box), cameras, masks, depth, depth_model, hints)
        take = pipeline.reconstruct(request, output, display.update, PRESETS[quality], display.note)
        display.finish(output.absolute(), take)


@app.command()
def export(
    take: Annotated[Path, typer.Argument(metavar="TAKE", readable=False, help="A folder made by reconstruct.")],
    output: Annotated[Path, typer.Argument(metavar="OUT.blend", readable=False, help="The file to write.")],
    overwrite: Overwrite = False,
) -> None:
    """Write a take as a Blender file."""
    with reporting(Terminal()) as display:
        from .backend.take.store import read_take

        with new_file(output, ".blend", overwrite) as draft:
            result = read_take(take)
            try:
                from .addon.blend_file import write_blend
            except ModuleNotFoundError as error:
                if error.name != "bpy":
                    raise
                raise KinerigError(
                    'Writing a .blend needs bpy: run pip install ".[blender]" in Kinerig\'s folder, '
                    "with Python 3.11 or 3.13."
                ) from error
            write_blend(result, draft)
        display.say(f"Wrote {output}")


@app.command()
def first_frame(
    footage: Footage,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE.png", readable=False, help="The file to write.")
    ],
    frame: Annotated[int, typer.Option(metavar="N", help="Another frame, counted from 0.")] = 0,
    overwrite: Overwrite = False,
) -> None:
    """Save a frame as displayed: the picture that the box and the clicks are in pixels of."""
    with reporting(Terminal()):
        from PIL import Image

        from .backend.footage.decode import displayed_picture, open_source

        picture = displayed_picture(open_source(footage), frame)
        with new_file(output, ".png", overwrite) as draft:
            Image.fromarray(picture).save(draft, compress_level=1)


@contextmanager
def reporting(display: Display) -> Iterator[Display]:
    try:
        yield display
    except KinerigError as error:
        display.fail(str(error))
    except OSError as error:
        display.fail(f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror or error}.")
    except MemoryError:
        display.fail("There is not enough memory for this clip: try a shorter one.")
    except Exception as error:
        display.fail(f"Kinerig has a fault that this input brings out ({type(error).__name__}: {error}).")
        raise
    else:
        return
    raise typer.Exit(1)


@contextmanager
def new_file(path: Path, ending: str, overwrite: bool) -> Iterator[Path]:
    """A draft that becomes `path` once whole. It lies beside it, so that relative paths in it stay true."""
    if path.suffix.lower() != ending:
        raise KinerigError(f"{path} must end in {ending}.")
    if path.is_dir():
        raise KinerigError(f"{path} is a folder.")
    if os.path.lexists(path) and not overwrite:
        raise KinerigError(f"{path} already exists: choose another name, or pass --overwrite.")
    created = make_folder(path.parent)
    draft = path.with_name(f".kinerig-{os.getpid()}{ending}")
    try:
        yield draft
        draft.replace(path)
    except BaseException:
        draft.unlink(missing_ok=True)
        remove_if_empty(*created)
        raise


def keep_freed_memory() -> None:
    """glibc hands each large array back to the system, and a third of the model's time goes to faulting it in again."""
    if platform.libc_ver()[0] == "glibc":
        mallopt, trim_threshold, mmap_threshold = ctypes.CDLL(None).mallopt, -1, -3
        mallopt(mmap_threshold, 32 << 20)
        mallopt(trim_threshold, 256 << 20)


def main() -> None:
    # Python's handler would wait for compiled code to return. Every write is atomic, so dying at once is safe.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # On macOS, torch and pycolmap each bring an OpenMP runtime, and the second to load aborts without this.
    os.environ.setdefault("KMP_DUPLICATE_LIB_OK", "TRUE")
    # Threads that spin for long while they wait make the model four times slower beside a busy Blender.
    os.environ.setdefault("GOMP_SPINCOUNT", "5000")
    # The solver's matrices are too small to share out, and it runs threads of its own.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    keep_freed_memory()
    app(prog_name="kinerig")
