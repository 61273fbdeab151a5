"""`kinerig reconstruct`, and the frame that its hints are in pixels of."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from ..backend.quality import DEFAULT, EFFORTS, PRESETS
from ..backend.take.hints import Model, Subject
from ..backend.take.words import parse_hints
from ..backend.terminal import JsonLines, Terminal
from .common import Overwrite, Style, new_file, reporting

Preset = StrEnum("Preset", list(PRESETS))  # type: ignore[misc]  # its members come from the one list of presets

Footage = Annotated[
    Path,
    typer.Argument(
        metavar="INPUT", readable=False, help="A video, a folder of images, or a transforms.json that names its images."
    ),
]
EDIT_HELP = (
    "Correct joint N, counted from 1: N:hinge, N:slide, N:free, N:flip, N:remove or N:line:FRAME,X0,Y0,X1,Y1. "
    "add:FRAME,X,Y asks for a joint that moves that place. Repeatable, and applied in order."
)


def reconstruct(
    footage: Footage,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="TAKE", readable=False, help="A new or empty folder, or a take.")
    ],
    subject: Annotated[
        Subject, typer.Option(help="An object with rigid parts, a soft one that bends, or none for a still scene.")
    ] = "rig",
    model: Annotated[Model, typer.Option(help="What holds the look of the set and of a soft subject.")] = "gaussians",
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
    correction: Annotated[bool, typer.Option(hidden=True, help="Refuse all but the take's own footage.")] = False,
) -> None:
    """Find the object's parts, joints, shape and texture, or capture a soft subject or a still scene, in a take."""
    with reporting(JsonLines() if progress is Style.json else Terminal()) as display:
        hints = parse_hints(keep or (), drop or (), frames, focal, length, edit or ())
        from ..backend import pipeline
        from ..backend.capture.pipeline import capture
        from ..backend.footage.box import parse_box
        from ..backend.footage.inputs import Request
        from ..backend.soft.pipeline import reconstruct_soft

        request = Request(
            footage,
            None if box is None else parse_box(box),
            cameras,
            masks,
            depth,
            depth_model,
            hints,
            model,
            correction,
        )
        moving = reconstruct_soft if subject == "soft" else pipeline.reconstruct
        take = (
            capture(request, output, display.update, EFFORTS[quality], display.note)
            if subject == "none"
            else moving(request, output, display.update, PRESETS[quality], display.note)
        )
        display.finish(output.absolute(), take)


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

        from ..backend.footage.decode import displayed_picture, open_source

        picture = displayed_picture(open_source(footage), frame)
        with new_file(output, ".png", overwrite) as draft:
            Image.fromarray(picture).save(draft, compress_level=1)
