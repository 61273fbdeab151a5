"""The stages of a soft subject, in order. Up to the depth, they are a rig's."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from ..errors import KinerigError
from ..footage.inputs import Inputs, Request, open_inputs
from ..footage.types import Depths, Frames, Masks, Tracks
from ..job import Job, Report, Step
from ..pipeline import clip_of, finished, publish, sources_of
from ..progress import Update
from ..quality import DEFAULT, PRESETS, Quality
from ..take.field import SoftField
from ..take.soft import SoftTake, Span
from ..workspace import PREVIEW, open_workspace, stage_name

SHARED = ("frames", "masks", "tracks", "lens", "prior", "depth")
FIELD_STEPS = 2.5  # for each step of the Gaussians
SECONDS_PER_STEP, SECONDS_PER_FIELD_STEP = 0.02, 0.05  # on two cores; only the estimate of the time left uses them


class SoftJob(Job):
    @property
    def keyframes(self) -> int:
        return self.quality.soft_masks

    def steps(self, inputs: Inputs) -> dict[str, Step]:
        steps = {stage: step for stage, step in super().steps(inputs).items() if stage in SHARED}
        if not inputs.mask_files:
            steps["masks"] = replace(steps["masks"], seconds=0.5 * min(self.keyframes, inputs.expected_count))
        return steps | {
            "start": Step("Following the subject", 15),
            "gaussians": Step("Training Gaussians", 3 + SECONDS_PER_STEP * self.quality.soft_steps),
            "field": Step("Training the field", 5 + SECONDS_PER_FIELD_STEP * FIELD_STEPS * self.quality.soft_steps),
            "preview": Step("Drawing the preview", 3),
        }

    def stage_names(self, inputs: Inputs) -> dict[str, str]:
        of_a_rig = super().stage_names(inputs)
        names = {stage: name for stage, name in of_a_rig.items() if stage in SHARED}
        # The last of a rig's stages depends on every input.
        own = ("start", "gaussians", *["field"] * (inputs.request.model == "field"))
        names |= {stage: stage_name(stage, "soft", of_a_rig["preview"]) for stage in own}
        return names | {"preview": stage_name("preview", names[own[-1]])}


def reconstruct_soft(
    request: Request,
    folder: Path,
    listener: Callable[[Update], None],
    quality: Quality = PRESETS[DEFAULT],
    note: Callable[[str], None] = print,
) -> SoftTake:
    for option, value in {"length": request.hints.length, "edit": request.hints.edits}.items():
        if value:
            raise KinerigError(f"--{option} is only for a rig: leave it out, or leave out --subject soft.")
    inputs = open_inputs(request)
    with open_workspace(folder) as workspace:
        job = SoftJob(workspace, inputs, quality, listener)
        take = finished(job, SoftTake, _solve, note)
        publish(job, take)
        return take


def _solve(job: Job, frames: Frames, masks: Masks, tracks: Tracks, depths: Depths | None) -> None:
    # Imported only now, so that bad input is refused without waiting for PyTorch to load.
    from ..capture.preview import write_preview
    from ..field.soft import Fielded, lessons_of, train_soft_field
    from ..layers.soft import SoftLayer
    from .start import Start, find_start
    from .training import Trained, train_spans

    inputs, quality = job.inputs, job.quality
    given = inputs.cameras.resized(frames.size) if inputs.cameras else None

    def begin(_: Path, report: Report) -> Start:
        return find_start(frames, masks, tracks, given, depths, inputs.focal, quality, report)

    start = job.run("start", Start, begin)
    trained = job.run("gaussians", Trained, lambda _, report: train_spans(frames, masks, start, quality, report))

    def assemble(spans: tuple[Span, ...], field: SoftField | None) -> SoftTake:
        return SoftTake(
            clip=clip_of(inputs, frames),
            cameras=start.cameras.resized(inputs.source.size),
            spans=spans,
            centre=spans[0].vertices(0).mean(0),
            frames=frames.folder,
            preview=job.workspace.folder / PREVIEW,
            assessment=trained.assessment,
            sources=sources_of(job),
            field=field,
        )

    take = assemble(trained.spans, None)
    if "field" in job.names:

        def teach(_: Path, report: Report) -> Fielded:
            lessons, steps = lessons_of(frames, masks, start.cameras, quality), round(FIELD_STEPS * quality.soft_steps)
            bodies = [sketch.body for sketch in start.sketches]
            return train_soft_field(lessons, trained.spans, bodies, SoftLayer(take).whole, steps, report)

        fielded = job.run("field", Fielded, teach)
        take = assemble(fielded.spans, fielded.field)

    def draw(draft: Path, report: Report) -> SoftTake:
        write_preview(
            draft / PREVIEW,
            frames,
            inputs.source.fps,
            start.cameras,
            SoftLayer(take).whole,
            inputs.request.model,
            report,
        )
        return take

    job.run("preview", SoftTake, draw)
