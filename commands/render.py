"""`kinerig render`."""

from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, get_args

import numpy as np
import typer

from ..backend.errors import KinerigError
from ..backend.geometry.rigid import pose
from ..backend.take.edits import LABELS, Box
from ..backend.take.shot import Delivery, Format, InpainterName, Pass
from ..backend.take.words import numbers_in
from ..backend.terminal import JsonLines, Terminal
from .common import Style, TakeFolder, reporting

Passes = StrEnum("Passes", get_args(Pass))  # type: ignore[misc]  # Typer takes no list of literals
Labels = StrEnum("Labels", LABELS)  # type: ignore[misc]
CORNERS = "X0,Y0,Z0,X1,Y1,Z1"


def path_option(metavar: str, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, readable=False, help=text)


def render(
    take: TakeFolder,
    output: Annotated[Path, path_option("DIR", "The folder for the pictures.", "--output", "-o")],
    cameras: Annotated[Path | None, path_option("FILE", "A transforms.json or a COLMAP model.")] = None,
    shot: Annotated[Path | None, path_option("DIR", "A stored shot, in place of --cameras.")] = None,
    format: Annotated[Format, typer.Option(help="PNG files, an H.264 video, or multilayer EXR files.")] = "png",
    passes: Annotated[
        list[Passes] | None,
        typer.Option("--pass", metavar="PASS", help="Also write depth, matte, invented or flow. Repeatable."),
    ] = None,
    frames: Annotated[
        str | None, typer.Option(metavar="FIRST,LAST", help="Only these of the cameras, counted from 0.")
    ] = None,
    preview: Annotated[bool, typer.Option("--preview", help="Quick, without inpainting.")] = False,
    hide_hands: Annotated[bool, typer.Option("--hide-hands", help="Leave out hands and other moving things.")] = False,
    clean_plate: Annotated[
        bool, typer.Option("--clean-plate", help="Leave out the object, its shadow and hands.")
    ] = False,
    remove: Annotated[
        list[Labels] | None, typer.Option(metavar="LABEL", help="Leave out the set, object or hands. Repeatable.")
    ] = None,
    remove_box: Annotated[
        list[str] | None,
        typer.Option(metavar="CORNERS", help=f"Leave out what is in the box {CORNERS} of the take. Repeatable."),
    ] = None,
    crop_box: Annotated[
        list[str] | None,
        typer.Option(metavar="CORNERS", help="Keep only what is in such a box, on transparency. Repeatable."),
    ] = None,
    shutter: Annotated[
        float | None, typer.Option(metavar="FRAMES", help="Blur motion over this long, such as 0.5. Default: no blur.")
    ] = None,
    inpainter: Annotated[InpainterName, typer.Option(help="What fills in what no frame saw.")] = "embedded",
    model: Annotated[Path | None, path_option("PATH", "The inpainter's weights. Default: its own.")] = None,
    tune: Annotated[bool, typer.Option(help="Fine-tune the inpainter on the clip, once per take.")] = True,
    inserts: Annotated[
        Path | None, path_option("DIR", "An EXR per picture, with Combined and Depth passes, to composite in.")
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace files that are not from this render.")
    ] = False,
    workers: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Share the pictures among this many processes.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Share them among the workers of this Dask scheduler.")
    ] = None,
    progress: Annotated[Style, typer.Option(help="A bar, or JSON lines on standard output.")] = Style.bar,
) -> None:
    """Film a take again, from other cameras. Run it again to resume."""
    with reporting(JsonLines() if progress is Style.json else Terminal()) as display:
        from ..backend.take.store import read_result
        from ..backend.views import render as rendering
        from ..backend.views.shots import read_shot, shot_from_cameras

        result, notes = read_result(take), list[str]()
        if cameras and not shot:
            views, notes = shot_from_cameras(cameras, result)
        elif shot and not cameras:
            views = read_shot(shot)
        else:
            raise KinerigError("Say what to render with either --cameras or --shot.")
        if model and not model.exists():
            raise KinerigError(f"{model} does not exist.")
        boxes = [
            parse_box(text, crops) for crops, texts in ((False, remove_box), (True, crop_box)) for text in texts or ()
        ]
        removed = tuple(label for label in LABELS if label in (*views.edits.removed, *(remove or ())))
        edits = replace(views.edits, boxes=(*views.edits.boxes, *boxes), removed=removed)
        views = replace(views, edits=edits, shutter=views.shutter if shutter is None else shutter)
        delivery = Delivery(
            format=format,
            passes=tuple(name for name in get_args(Pass) if name in (passes or ())),
            inpainter=None if preview else inpainter,
            tune=tune,
            model=model and model.absolute(),
            subject=not clean_plate,
            movers=not hide_hands,
            overwrite=overwrite,
        )
        order = rendering.Order(views, delivery, parse_frames(frames, len(views)), inserts)
        for note in notes:
            display.note(note)
        job = take, result, order, output, display.update, display.note
        if workers is None and scheduler is None:
            display.deliver(rendering.render(*job))
        else:
            from ..backend.batch.rendering import render_split

            display.deliver(render_split(*job, workers, scheduler))


def parse_box(text: str, crops: bool) -> Box:
    numbers = numbers_in(text)
    if len(numbers) != 6 or any(first == second for first, second in zip(numbers[:3], numbers[3:], strict=True)):
        raise KinerigError(f"The box {text!r} is not {CORNERS}: two opposite corners, which differ along every axis.")
    first, second = np.reshape(numbers, (2, 3))
    sides = np.abs(second - first)
    return Box(pose(np.diag(2 / sides), -(first + second) / sides), crops)


def parse_frames(text: str | None, count: int) -> range:
    if text is None:
        return range(count)
    match numbers_in(text):
        case [first, last] if 0 <= first <= last < count and first % 1 == last % 1 == 0:
            return range(int(first), int(last) + 1)
    raise KinerigError(f"The frames {text!r} are not FIRST,LAST within the shot, which runs from 0 to {count - 1}.")
