"""`kinerig export`. Each format loads its own libraries, so that bpy and usd-core never share a process."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..backend.errors import KinerigError
from ..backend.export.formats import DENSITY, DENSITY_RANGE, ENDINGS, SIMULATED, side_folder
from ..backend.terminal import JsonLines, Terminal
from .common import Overwrite, TakeFolder, new_file, new_file_and_folder, reporting

if TYPE_CHECKING:
    from ..backend.take.asset import Asset
    from ..backend.take.capture import Capture, StandIn
    from ..backend.take.edits import Edits
    from ..backend.take.store import AnyTake
    from ..backend.take.types import Take

ANY_ENDING = f".blend, {', '.join(ENDINGS[:-1])} or {ENDINGS[-1]}"


def export(
    take: TakeFolder,
    output: Annotated[Path, typer.Argument(metavar="OUT", readable=False, help=f"Ends in {ANY_ENDING}.")],
    length: Annotated[
        str | None, typer.Option(metavar="METRES", help="Scale the object so that its longest side is this long.")
    ] = None,
    density: Annotated[
        float | None,
        typer.Option(metavar="KG_PER_M3", help=f"For the masses in a .urdf or .usdc. The default is {DENSITY:g}."),
    ] = None,
    frame: Annotated[
        int | None, typer.Option(metavar="N", help="The pose of a .ply, counted from 0. The default is the first.")
    ] = None,
    with_set: Annotated[
        bool, typer.Option("--set", help="A rough mesh of the set: alone in a .ply, or added to a .blend.")
    ] = False,
    overwrite: Overwrite = False,
    is_record: Annotated[bool, typer.Option("--record", hidden=True, help="OUT is the add-on's folder.")] = False,
    is_asset: Annotated[bool, typer.Option("--asset", hidden=True, help="TAKE is a rig stored by the add-on.")] = False,
    edits: Annotated[Path | None, typer.Option(hidden=True, help="Of the splats, stored by the add-on.")] = None,
) -> None:
    """Write a take for Blender, as glTF, as URDF or USD for simulators, or as splats."""
    with reporting(JsonLines() if is_record else Terminal()) as display:
        from ..backend.export.assets import asset_of
        from ..backend.take.asset import Asset
        from ..backend.take.capture import Capture
        from ..backend.take.edits import UNEDITED, Edits
        from ..backend.take.records import read_record, write_record
        from ..backend.take.soft import SoftTake
        from ..backend.take.store import read_result

        if is_record:
            write_record(output, _set_mesh(take, read_result(take), display), output)
            return
        assert isinstance(display, Terminal)
        _check_options(output, density, frame)
        changes = read_record(edits, Edits, edits) if edits else UNEDITED
        if is_asset:
            asset = read_record(take, Asset, take.absolute())
            display.say(_write(asset, output, density or DENSITY, frame or 0, overwrite, changes))
            return
        result = read_result(take)
        if with_set:
            _check_set_options(output, length, frame)
            display.say(_write_set(take, result, output, overwrite, display))
            return
        if isinstance(result, SoftTake):
            if output.suffix.lower() != ".blend" or length is not None:
                raise KinerigError("A soft subject has no parts or joints: export it as a .blend, without --length.")
            display.say(_write_blend(result, output, overwrite))
            return
        if isinstance(result, Capture):
            _check_capture_options(output, length, frame)
            display.say(_write_capture(result, changes, output, overwrite))
            return
        result = _scaled(result, length)
        if output.suffix.lower() == ".blend":
            display.say(_write_blend(result, output, overwrite))
            return
        display.say(_write(asset_of(result), output, density or DENSITY, _frame_in(result, frame), overwrite, changes))
        if output.suffix.lower() in SIMULATED and not length and (doubt := _doubt_about_size(result)):
            display.note(doubt)


def _check_options(output: Path, density: float | None, frame: int | None) -> None:
    ending, (lightest, heaviest) = output.suffix.lower(), DENSITY_RANGE
    if ending not in (".blend", *ENDINGS):
        raise KinerigError(f"{output} must end in {ANY_ENDING}.")
    if frame is not None and ending != ".ply":
        raise KinerigError(f"--frame is only for a .ply: a {ending} holds every frame.")
    if density is not None and ending not in SIMULATED:
        raise KinerigError(f"--density is only for a {' or '.join(SIMULATED)}: a {ending} holds no masses.")
    if density is not None and not lightest <= density <= heaviest:
        raise KinerigError(f"The density {density:g} is not from {lightest:g} to {heaviest:g} kg per cubic metre.")


def _check_capture_options(output: Path, length: str | None, frame: int | None) -> None:
    if (ending := output.suffix.lower()) not in (".blend", ".ply"):
        raise KinerigError(f"A static capture has no parts or joints for a {ending}: export it as a .ply or a .blend.")
    if length is not None or frame is not None:
        raise KinerigError("--length and --frame are only for a rig, and this take is a static capture.")


def _check_set_options(output: Path, length: str | None, frame: int | None) -> None:
    if output.suffix.lower() not in (".blend", ".ply") or length is not None or frame is not None:
        raise KinerigError("--set is only for a .ply or a .blend, without --length or --frame.")


def _set_mesh(folder: Path, take: AnyTake, display: Terminal | JsonLines) -> StandIn:
    from ..backend.take.capture import Capture

    if isinstance(take, Capture):
        return take.stand_in
    from ..backend.set_mesh import build_set_mesh

    return build_set_mesh(folder, display.update)


def _write_set(folder: Path, take: AnyTake, output: Path, overwrite: bool, display: Terminal) -> str:
    """The output is checked first, since the set may take a minute to build."""
    from ..backend.export.ply import write_mesh
    from ..backend.take.capture import Capture

    with new_file(output, ending := output.suffix.lower(), overwrite) as draft:
        if ending == ".ply":
            write_mesh(_set_mesh(folder, take, display), draft)
        else:
            _blend_writer()(take, draft, None if isinstance(take, Capture) else _set_mesh(folder, take, display))
    return f"Wrote {output}"


def _write_capture(capture: Capture, edits: Edits, output: Path, overwrite: bool) -> str:
    from ..backend.export.edited import edited_splats
    from ..backend.export.ply import write_splats
    from ..backend.take.capture import SplatSet
    from ..backend.take.edits import LABELS

    if output.suffix.lower() == ".blend":
        return _write_blend(capture, output, overwrite)
    if not isinstance(stored := capture.set, SplatSet):
        raise KinerigError(
            "A radiance field has no splats: pass --set for its mesh, or reconstruct it with --model gaussians."
        )
    splats = edited_splats(stored.gaussians, LABELS.index("set") if stored.labels is None else stored.labels, edits)
    with new_file(output, ".ply", overwrite) as draft:
        write_splats(splats, draft)
    return f"Wrote {output}"


def _scaled(take: Take, length: str | None) -> Take:
    from ..backend.take.scaling import with_length
    from ..backend.take.words import parse_hints

    metres = parse_hints(length=length).length
    return with_length(take, metres) if metres else take


def _frame_in(take: Take, frame: int | None) -> int:
    """The user counts in the whole clip, as with hints."""
    first, last = take.clip.first_frame, take.clip.first_frame + take.clip.frame_count - 1
    if frame is not None and not first <= frame <= last:
        raise KinerigError(f"The take has frames {first} to {last}, and no frame {frame}.")
    return 0 if frame is None else frame - first


def _doubt_about_size(take: Take) -> str | None:
    from ..backend.take.scaling import is_in_metres, longest_side

    if is_in_metres(take):
        return None
    return (
        f"The footage does not tell the object's real size, and it is written {longest_side(take):.3g} m long. "
        "If that is wrong, so are the masses: pass --length METRES."
    )


def _write(asset: Asset, output: Path, density: float, frame: int, overwrite: bool, edits: Edits) -> str:
    """Returns what to tell the user."""
    ending = output.suffix.lower()
    if ending != ".ply" and not asset.meshes:
        raise KinerigError("The rig has no mesh to export: show at least one in renders.")
    if ending in SIMULATED:
        return _write_simulated(asset, output, density, overwrite)
    with new_file(output, ending, overwrite) as draft:
        if ending == ".glb":
            from ..backend.export.gltf import write_glb

            write_glb(asset, draft)
        else:
            from ..backend.export.ply import write_ply

            write_ply(asset, draft, frame, edits)
    return f"Wrote {output}"


def _write_simulated(asset: Asset, output: Path, density: float, overwrite: bool) -> str:
    from ..backend.export.physics import physics_of

    with new_file_and_folder(output, side_folder(output), overwrite) as (draft, folder):
        physics = physics_of(asset, density)
        if output.suffix.lower() == ".urdf":
            from ..backend.export.urdf import write_urdf

            write_urdf(asset, physics, draft, folder)
        else:
            from ..backend.export.usd import write_usd

            write_usd(asset, physics, draft, folder)
    mass = sum(body.mass for body in physics.bodies)
    return f"Wrote {output} and the folder {folder.name}: {mass:.3g} kg at {density:g} kg per cubic metre"


def _write_blend(take: AnyTake, output: Path, overwrite: bool) -> str:
    with new_file(output, ".blend", overwrite) as draft:
        _blend_writer()(take, draft, None)
    return f"Wrote {output}"


def _blend_writer() -> Callable[[AnyTake, Path, StandIn | None], None]:
    try:
        from ..addon.blend_file import write_blend
    except ModuleNotFoundError as error:
        if error.name != "bpy":
            raise
        raise KinerigError(
            'Writing a .blend needs bpy: run pip install ".[blender]" in Kinerig\'s folder, with Python 3.11 or 3.13.'
        ) from error
    return write_blend
