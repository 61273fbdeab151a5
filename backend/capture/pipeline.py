"""The stages of a static capture, in order."""

from collections.abc import Callable
from dataclasses import astuple, replace
from functools import partial
from pathlib import Path

from ..errors import KinerigError
from ..footage.glimpse import size_within
from ..footage.inputs import Inputs, Request, open_inputs
from ..footage.types import Frames, Masks
from ..job import GIVEN_MASKS, STEPS, Report, Stages, Step, frames_name
from ..pipeline import check_job, clip_of, masks_of, missing_note, publish, recipe_of, stored_frames
from ..progress import Update
from ..quality import DEFAULT, EFFORTS, KEYFRAMES, Effort
from ..take.capture import Capture, StandIn
from ..take.records import read_record
from ..workspace import PREVIEW, Workspace, code_digests, file_digest, open_workspace, stage_name

TRAINING = {"gaussians": "Training Gaussians", "field": "Training the field"}
SECONDS_PER_SPLAT_STEP, SECONDS_PER_FIELD_STEP = 1.2e-7, 0.03  # on two cores; only for the estimate of the time left
MESH_VIEWS, MESH_SIDE = 24, 320  # drawn for the stand-in, and pixels along their longer side


class CaptureJob(Stages):
    def __init__(
        self, workspace: Workspace, inputs: Inputs, effort: Effort, listener: Callable[[Update], None]
    ) -> None:
        self.model = model = inputs.request.model
        self.effort, self.keeps_world = effort, inputs.cameras is not None
        per_step = SECONDS_PER_FIELD_STEP if model == "field" else SECONDS_PER_SPLAT_STEP * effort.gaussians
        steps = {
            "frames": STEPS["frames"],
            "cameras": Step("Finding cameras", 3, 0.05),
            "masks": GIVEN_MASKS if inputs.mask_files else STEPS["masks"],
            model: Step(TRAINING[model], 3 + per_step * effort.count_steps(inputs.expected_count)),
            "mesh": Step("Meshing a stand-in", 2),
            "preview": Step("Drawing the preview", 3),
        }
        super().__init__(workspace, inputs, steps, listener)

    def stage_names(self, inputs: Inputs) -> dict[str, str]:
        cameras = inputs.cameras and (inputs.cameras.world_from_camera.tolist(), inputs.cameras.lens.tolist())
        own_inputs: dict[str, object] = {"cameras": (inputs.focal, inputs.hints.focal)} if cameras is None else {}
        request, hints = inputs.request, inputs.hints
        if request.box or request.masks or hints.keep or hints.drop:
            clicks = [list(map(astuple, each)) for each in (hints.keep, hints.drop)]
            own_inputs["masks"] = request.box, list(map(file_digest, inputs.mask_files)), clicks
        own_inputs |= {self.model: (cameras, self.keeps_world, astuple(self.effort)), "mesh": (), "preview": ()}
        names = {"frames": frames_name(inputs)}
        previous = stage_name("capture", names["frames"], code_digests())
        for stage, own in own_inputs.items():
            names[stage] = previous = stage_name(stage, previous, own)
        return names


def capture(
    request: Request,
    folder: Path,
    listener: Callable[[Update], None],
    effort: Effort = EFFORTS[DEFAULT],
    note: Callable[[str], None] = print,
) -> Capture:
    _check_request(request)
    inputs = open_inputs(request)
    with open_workspace(folder) as workspace:
        job = CaptureJob(workspace, inputs, effort, listener)
        check_job(job, Capture)
        frames = _frames_with_cameras(job, note)
        if inputs.source.missing:
            note(missing_note(inputs))
        if not job.is_cached:
            _run_stages(job, frames)
        preset = next((name for name, settings in EFFORTS.items() if settings == effort), None)
        result = read_record(job.folder("preview"), Capture, workspace.folder)
        result = replace(result, clip=replace(result.clip, name=inputs.source.name), recipe=recipe_of(request, preset))
        publish(job, result)
        return result


def _check_request(request: Request) -> None:
    hints = request.hints
    of_an_object = {"length": hints.length, "edit": hints.edits, "depth": request.depth}
    for option, value in (of_an_object | {"depth-model": request.depth_model}).items():
        if value:
            raise KinerigError(f"--{option} is only for an object: leave it out, or leave out --subject none.")


def _frames_with_cameras(job: CaptureJob, note: Callable[[str], None]) -> Frames:
    """Finding the cameras may straighten the frames, or leave some out."""
    while True:
        inputs, frames = job.inputs, stored_frames(job)
        inputs.check_decoded(frames.count)
        if inputs.cameras:
            return frames
        from .cameras import Placement, place_cameras

        placement = job.run("cameras", Placement, partial(place_cameras, inputs, frames))
        if lost := sorted(set(range(frames.count)) - set(placement.placed.tolist())):
            name = inputs.source.files[inputs.used][lost[0]].name
            note(f"Left out {len(lost)} of the photos, which have too little in common with the rest, such as {name}.")
        job.start_from(placement.applied_to(inputs, frames.count))


def _run_stages(job: CaptureJob, frames: Frames) -> None:
    # Imported only now, so that bad input is refused without waiting for PyTorch to load.
    from .fitting import Fitted, fit_set
    from .photos import read_photos
    from .preview import frame_views, write_preview
    from .sets import open_set
    from .stand_in import build_stand_in

    inputs, given = job.inputs, job.inputs.cameras
    assert given is not None, "they are given or solved by now"

    masks = None
    if "masks" in job.names:
        masks = job.run("masks", Masks, lambda _, report: masks_of(inputs, frames, KEYFRAMES, report))

    def fit(_: Path, report: Report) -> Fitted:
        photos = read_photos(inputs, given, frames, masks, job.effort)
        return fit_set(photos, given, job.keeps_world, job.model, job.effort, report)

    fitted = job.run(job.model, Fitted, fit)
    layer, cameras = open_set(fitted.set), fitted.cameras
    views = frame_views(cameras, size_within(frames, MESH_SIDE), MESH_VIEWS).values()
    stand_in = job.run("mesh", StandIn, lambda *_: build_stand_in([(view, layer.draw(view)) for view in views]))

    def draw(draft: Path, report: Report) -> Capture:
        write_preview(
            draft / PREVIEW, frames, inputs.source.fps, cameras, lambda view, _: layer.draw(view), job.model, report
        )
        clip, preview = clip_of(inputs, frames), job.workspace.folder / PREVIEW
        return Capture(clip, cameras, fitted.set, stand_in, fitted.centre, frames.folder, preview, fitted.assessment)

    job.run("preview", Capture, draw)
