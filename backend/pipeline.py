"""The stages in order, from footage to a finished take."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import astuple, replace
from pathlib import Path
from types import NoneType
from typing import TypeVar

import numpy as np
from PIL import Image

from .errors import KinerigError
from .footage.box import stored_box
from .footage.decode import store_frames, stored_size
from .footage.depth_prior import guess_depth
from .footage.given_maps import read_depths, read_masks, store_depths
from .footage.images import open_image
from .footage.inputs import Inputs, Request, open_inputs
from .footage.lens import LensCheck
from .footage.types import DepthPrior, Depths, Frames, Masks, Tracks
from .footage.weights import DEPTH
from .job import Job, Report, Stages, wants_prior
from .progress import Update
from .quality import DEFAULT, PRESETS, Quality
from .take.capture import Capture
from .take.files import check_frames
from .take.hints import Recipe
from .take.records import read_record
from .take.scaling import with_length
from .take.soft import SoftTake
from .take.store import KINDS, read_result, read_take
from .take.types import Clip, Sources, Surface, Take
from .warm_up import warming_up
from .workspace import PREVIEW, open_workspace, resting_on, stage_name

Result = TypeVar("Result", Take, SoftTake, Capture)
Solve = Callable[[Job, Frames, Masks, Tracks, Depths | None], None]

TEXTURE = "texture.png"
NO_PRIOR = f"The depth model {DEPTH} could not be downloaded, so the job goes on without it."


def reconstruct(
    request: Request,
    folder: Path,
    listener: Callable[[Update], None],
    quality: Quality = PRESETS[DEFAULT],
    note: Callable[[str], None] = print,
) -> Take:
    inputs = open_inputs(request)
    with open_workspace(folder) as workspace:
        job = Job(workspace, inputs, quality, listener)
        take, length = finished(job, Take, _solve, note), inputs.hints.length
        publish(job, with_length(take, length) if length else take)
        return read_take(folder)


def finished(job: Job, kind: type[Result], solve: Solve, note: Callable[[str], None]) -> Result:
    """The result of all the stages, named and with its recipe. `solve` runs those after the depth."""
    inputs = job.inputs
    check_job(job, kind)
    # A cached job, as when only the length is new, need not even load the solver.
    while not job.is_cached and (straightened := _run_stages(job, solve, note)):
        note("The lens bends the picture, so the job works on straightened frames.")
        job.start_from(straightened)
    take = read_record(job.folder("preview"), kind, job.workspace.folder)
    preset = next((name for name, settings in PRESETS.items() if settings == job.quality), None)
    return replace(take, clip=replace(take.clip, name=inputs.source.name), recipe=recipe_of(inputs.request, preset))


def check_job(job: Stages, kind: type[Result]) -> None:
    """That it would destroy nothing. A file that was moved, or saved again in its place, is still the same clip."""
    request = job.inputs.request
    job.workspace.check_preview()
    job.workspace.check_inputs(request.footage, request.cameras, request.masks, request.depth, request.depth_model)
    try:
        earlier = read_result(job.workspace.folder)
    except KinerigError:  # an unfinished or damaged take has no result to lose
        return
    if request.is_correction and not earlier.frames.name.startswith(job.clip_key):
        raise KinerigError(f"{request.footage} is not the footage that this rig was made from: reconstruct it instead.")
    same_place = earlier.recipe and Path(earlier.recipe.footage).resolve() == request.footage.resolve()
    if not (same_place or earlier.frames.name.startswith(job.clip_key)):
        raise KinerigError(
            f"{job.workspace.folder} is the take of another clip ({earlier.clip.name}): choose a new or empty folder."
        )
    if not isinstance(earlier, kind):
        held = KINDS[type(earlier)].title
        raise KinerigError(f"{job.workspace.folder} holds {held} of this clip: choose a new or empty folder.")


def _run_stages(job: Job, solve: Solve, note: Callable[[str], None]) -> Inputs | None:
    """Stops early, with the inputs to start again from, if the tracks show that the lens distorts."""
    inputs, frames = job.inputs, stored_frames(job)
    inputs.check_decoded(frames.count)
    depths = read_depths(inputs.depth_files, frames, inputs.lenses(frames.count)) if inputs.depth_files else None
    # Only the seconds of finding masks give the compiler a head start.
    with nullcontext() if inputs.mask_files else warming_up():
        return _run_from_masks(job, frames, depths, solve, note)


def _run_from_masks(
    job: Job, frames: Frames, depths: Depths | None, solve: Solve, note: Callable[[str], None]
) -> Inputs | None:
    inputs = job.inputs
    masks = job.run("masks", Masks, lambda _, report: masks_of(inputs, frames, job.keyframes, report))
    # Imported only now, so that bad input is refused without waiting for the compiler to load.
    from .footage.tracks import find_tracks

    tracks = job.run("tracks", Tracks, lambda _, report: find_tracks(frames, masks, report))
    if (lens := _lens(job, frames, tracks)) and lens.distortion:
        return inputs.seen_through(lens.distortion, frames.count)
    if inputs.source.missing:
        note(missing_note(inputs))
    if wants_prior(inputs) and not job.depth_model:
        note(NO_PRIOR)
    _prior(job, frames, masks)
    if depths is not None:
        job.run("depth", NoneType, lambda draft, _: store_depths(depths, draft))
    solve(job, frames, masks, tracks, depths)
    return None


def missing_note(inputs: Inputs) -> str:
    missing = inputs.source.missing
    return f"Left out {len(missing)} of the frames, whose images do not exist, such as {missing[0]}."


def clip_of(inputs: Inputs, frames: Frames) -> Clip:
    source = inputs.source
    return Clip(source.name, frames.count, source.fps, source.size, inputs.used.start or 0, any(inputs.distortions))


def stored_frames(job: Stages) -> Frames:
    inputs = job.inputs

    def store(draft: Path, report: Report) -> int:
        return store_frames(inputs.source, inputs.distortions, draft, report, inputs.used).count

    frames = Frames(job.folder("frames"), job.run("frames", int, store), stored_size(inputs.source.size))
    check_frames(job.workspace.folder, frames.folder, frames.size)
    job.sizes = frames.sizes
    return frames


def masks_of(inputs: Inputs, frames: Frames, keyframes: int, report: Report) -> Masks:
    lenses = inputs.lenses(frames.count)
    if inputs.mask_files:
        return read_masks(inputs.mask_files, frames, lenses, report)
    from .footage.masks import find_masks

    box = inputs.request.box and stored_box(inputs.request.box, inputs.source.size, frames.size, lenses[0])
    return find_masks(frames, box, inputs.hints.keep, inputs.hints.drop, report, keyframes)


def _lens(job: Job, frames: Frames, tracks: Tracks) -> LensCheck | None:
    from .solve.distortion import check_lens

    if "lens" not in job.names:
        return None
    return job.run("lens", LensCheck, lambda _, report: check_lens(frames, tracks, report))


def _prior(job: Job, frames: Frames, masks: Masks) -> DepthPrior | None:
    if (model := job.depth_model) is None:
        return None
    return job.run("prior", DepthPrior, lambda _, report: guess_depth(frames, masks, model, report))


def _solve(job: Job, frames: Frames, masks: Masks, tracks: Tracks, depths: Depths | None) -> None:
    from .fit.refine import Refined, refine
    from .fit.shape import Model, fit_shape
    from .fit.surface import mesh_primitives
    from .fit.texture import bake_texture
    from .preview import write_preview
    from .solve.motion import Motion, solve_motion

    inputs, source = job.inputs, job.inputs.source
    given = inputs.cameras.resized(frames.size) if inputs.cameras else None
    prior, lens = _prior(job, frames, masks), _lens(job, frames, tracks)

    def solve(_: Path, report: Report) -> Motion:
        return solve_motion(
            frames, masks, tracks, given, depths, inputs.focal, prior, report, lens.cameras if lens else None
        )

    motion = found = job.run("motion", Motion, solve)
    if edits := inputs.hints.edits:
        from .solve.corrections import correct_motion

        motion = job.run(
            "corrected", Motion, lambda _, report: correct_motion(masks, tracks, found, depths, edits, report)
        )
    model = job.run("shape", Model, lambda _, report: fit_shape(frames, masks, tracks, motion, depths, report))
    refined = job.run("refined", Refined, lambda _, report: refine(frames, masks, model, job.quality, report))
    cameras, skeleton, primitives = model.cameras, refined.skeleton, refined.primitives

    def dress(draft: Path, report: Report) -> Surface:
        surface = mesh_primitives(primitives)
        texture = bake_texture(frames, masks, cameras, skeleton, primitives, surface, report, refined.gaussians)
        Image.fromarray(texture).save(draft / TEXTURE, compress_level=3)
        return surface

    surface = job.run("look", Surface, dress)
    texture = job.folder("look") / TEXTURE

    def draw(draft: Path, report: Report) -> Take:
        colours = np.array(open_image(texture).convert("RGB"))
        write_preview(draft / PREVIEW, frames, source.fps, cameras, skeleton, primitives, surface, colours, report)
        return Take(
            clip=clip_of(inputs, frames),
            cameras=cameras.resized(source.size),
            skeleton=skeleton,
            primitives=primitives,
            surface=surface,
            texture=texture,
            frames=frames.folder,
            preview=job.workspace.folder / PREVIEW,
            gaussians=refined.gaussians,
            assessment=model.assessment,
            sources=sources_of(job),
        )

    job.run("preview", Take, draw)


def sources_of(job: Job) -> Sources:
    prior, depth = (job.folder(stage) if stage in job.names else None for stage in ("prior", "depth"))
    return Sources(job.folder("masks"), job.folder("tracks"), prior, depth)


def publish(job: Stages, take: Result) -> None:
    """The last stage's take, with what no stage depends on: its name, its recipe and its real size."""
    # A .blend may still show another range of the same clip behind its camera.
    job.workspace.spare(*job.names.values(), f"{job.clip_key}*")
    result = stage_name("result", job.names["preview"], take.clip.name, take.recipe and astuple(take.recipe))
    job.workspace.spare(resting_on(result, "*"))
    job.workspace.publish(result, take, job.folder("preview") / PREVIEW)


def recipe_of(request: Request, preset: str | None) -> Recipe:
    paths = request.cameras, request.masks, request.depth, request.depth_model
    cameras, masks, depth, depth_model = (str(path.absolute()) if path else None for path in paths)
    footage = str(request.footage.absolute())
    return Recipe(footage, request.box, cameras, masks, depth, depth_model, preset, request.hints, request.model)
