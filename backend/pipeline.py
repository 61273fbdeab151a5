"""The whole job: footage in, take out, each stage cached under a key of its inputs."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, astuple, dataclass, replace
from pathlib import Path
from typing import TypeVar

import numpy as np
from PIL import Image

from .errors import KinerigError
from .footage.box import stored_box
from .footage.decode import store_frames, stored_size
from .footage.depth_prior import guess_depth
from .footage.given_maps import read_depths, read_masks
from .footage.inputs import Inputs, Request, open_inputs
from .footage.types import DepthPrior, Depths, Frames, Masks, Tracks
from .footage.weights import DEPTH, FILES, model_folder
from .progress import Progress, Update
from .quality import DEFAULT, PRESETS, Quality
from .take.hints import Recipe
from .take.records import read_record, write_record
from .take.scaling import with_length
from .take.store import read_take
from .take.types import Clip, Surface, Take
from .workspace import PREVIEW, Workspace, file_digest, open_workspace, stage_name

T = TypeVar("T")
Report = Callable[[float], None]

TEXTURE = "texture.png"


@dataclass(frozen=True)
class Step:
    title: str
    seconds: float  # on two cores, plus the next for each frame; only the estimate of the time left uses them
    seconds_per_frame: float = 0.0


STEPS = {
    "frames": Step("Reading frames", 0.2, 0.008),
    "masks": Step("Finding the object", 12),
    "tracks": Step("Tracking", 1, 0.02),
    "lens": Step("Checking the lens", 1),
    "prior": Step("Guessing depth", 6),
    "motion": Step("Finding joints", 4),
    "corrected": Step("Correcting joints", 4),
    "shape": Step("Fitting the shape", 5),
    "refined": Step("Refining", 1.5),
    "look": Step("Baking the texture", 2),
    "preview": Step("Drawing the preview", 0.5, 0.015),
}
SECONDS_PER_STEP = 0.015  # of refinement
GIVEN_MASKS = Step("Reading masks", 2)
NO_PRIOR = f"The depth model {DEPTH} could not be downloaded, so the job goes on without it."
CLIP_PREFIX = len("frames-") + 8  # characters of a frames stage's name that depend on the footage alone


def reconstruct(
    request: Request,
    folder: Path,
    listener: Callable[[Update], None],
    quality: Quality = PRESETS[DEFAULT],
    note: Callable[[str], None] = print,
) -> Take:
    inputs = open_inputs(request)
    with open_workspace(folder) as workspace:
        for path in (request.footage, request.cameras, request.masks, request.depth, request.depth_model):
            if path and path.resolve().is_relative_to(workspace.stages.resolve()):
                raise KinerigError(f"{path} is a part of the take that would be replaced: choose another output.")
        job = _Job(workspace, inputs, quality, listener)
        # A cached job, as when only the length is new, need not even load the solver.
        while not job.is_cached and (straightened := _run_stages(job, inputs, note)):
            note("The lens bends the picture, so the job starts again on straightened frames.")
            inputs, job = straightened, _Job(workspace, straightened, quality, listener)
        _publish(job, inputs)
        return read_take(folder)


class _Job:
    def __init__(
        self, workspace: Workspace, inputs: Inputs, quality: Quality, listener: Callable[[Update], None]
    ) -> None:
        self.workspace, self.quality, self.depth_model = workspace, quality, _depth_model(inputs)
        self.names = _stage_names(inputs, quality, self.depth_model)
        self._steps = STEPS | ({"masks": GIVEN_MASKS} if inputs.mask_files else {})
        training = SECONDS_PER_STEP * (quality.rounds * quality.round_steps + quality.look_steps)
        self._steps["refined"] = replace(STEPS["refined"], seconds=STEPS["refined"].seconds + training)
        plan = {
            step.title: step.seconds + step.seconds_per_frame * inputs.expected_count
            for stage, step in self._steps.items()
            if stage in self.names and not workspace.has(self.names[stage])
        }
        self._progress, self.is_cached = Progress(plan, listener), not plan

    def folder(self, stage: str) -> Path:
        return self.workspace.stages / self.names[stage]

    def run(self, stage: str, kind: type[T], compute: Callable[[Path, Report], T]) -> T:
        """Always read back from disk, so that a resumed run sees just what a fresh one does."""
        take, title = self.workspace.folder, self._steps[stage].title

        def write(draft: Path) -> None:
            write_record(draft, compute(draft, self._progress.begin(title)), take)

        return read_record(self.workspace.stage(self.names[stage], write), kind, take)


def _wants_prior(inputs: Inputs) -> bool:
    return not (inputs.cameras or inputs.depth_files)


def _depth_model(inputs: Inputs) -> Path | None:
    if _wants_prior(inputs):
        with suppress(KinerigError):
            return inputs.request.depth_model or model_folder(DEPTH)
    return None


def _stage_names(inputs: Inputs, quality: Quality, depth_model: Path | None) -> dict[str, str]:
    """Of the stages that this job has."""

    def digests(files: list[Path]) -> list[str]:
        return [file_digest(file) for file in files]

    # Results of other code are not reused. The frames are exempt, since exported files refer to their folder.
    code = digests(sorted(Path(__file__).parent.rglob("*.py")))
    cameras = inputs.cameras and (inputs.cameras.world_from_camera.tolist(), inputs.cameras.lens.tolist())
    lenses = [lens and astuple(lens) for lens in inputs.distortions] if any(inputs.distortions) else None
    hints, footage = asdict(inputs.hints), digests(inputs.source.files)
    optional = {"prior": depth_model and digests([depth_model / file for file in FILES]), "corrected": hints["edits"]}
    optional["lens"] = not inputs.distortions
    own_inputs = optional | {
        "masks": (code, inputs.request.box, digests(inputs.mask_files), hints["keep"], hints["drop"]),
        "motion": (cameras, digests(inputs.depth_files), inputs.focal),
        "refined": astuple(quality),
    }
    previous = stage_name("frames", footage)[:CLIP_PREFIX] + stage_name("frames", hints["frames"], lenses)[CLIP_PREFIX:]
    names = {"frames": previous}
    for stage in list(STEPS)[1:]:
        if optional.get(stage, True):
            names[stage] = previous = stage_name(stage, previous, own_inputs.get(stage))
    return names


def _run_stages(job: _Job, inputs: Inputs, note: Callable[[str], None]) -> Inputs | None:
    """Stops early, with the inputs to start again from, if the tracks show that the lens distorts."""
    frames = _frames(job, inputs)
    inputs.check_decoded(frames.count)
    depths = read_depths(inputs.depth_files, frames, inputs.lenses(frames.count)) if inputs.depth_files else None
    masks = job.run("masks", Masks, lambda _, report: _masks(inputs, frames, report))
    # Imported only now, so that bad input is refused without waiting for the compiler to load.
    from .footage.tracks import find_tracks
    from .solve.distortion import Lens, find_lens

    tracks = job.run("tracks", Tracks, lambda _, report: find_tracks(frames, masks, report))
    if "lens" in job.names and (bent := job.run("lens", Lens, lambda *_: find_lens(frames, tracks)).distortion):
        return inputs.seen_through(bent, frames.count)
    if missing := inputs.source.missing:
        note(f"Left out {len(missing)} of the frames, whose images do not exist, such as {missing[0]}.")
    if _wants_prior(inputs) and not job.depth_model:
        note(NO_PRIOR)
    _solve(job, inputs, frames, masks, tracks, depths)
    return None


def _frames(job: _Job, inputs: Inputs) -> Frames:
    def store(draft: Path, report: Report) -> int:
        return store_frames(inputs.source, inputs.distortions, draft, report, inputs.used).count

    return Frames(job.folder("frames"), job.run("frames", int, store), stored_size(inputs.source.size))


def _masks(inputs: Inputs, frames: Frames, report: Report) -> Masks:
    lenses = inputs.lenses(frames.count)
    if inputs.mask_files:
        return read_masks(inputs.mask_files, frames, lenses, report)
    from .footage.masks import find_masks

    box = inputs.request.box and stored_box(inputs.request.box, inputs.source.size, frames.size, lenses[0])
    return find_masks(frames, box, inputs.hints.keep, inputs.hints.drop, report)


def _prior(job: _Job, frames: Frames, masks: Masks) -> DepthPrior | None:
    if (model := job.depth_model) is None:
        return None
    return job.run("prior", DepthPrior, lambda _, report: guess_depth(frames, masks, model, report))


def _solve(job: _Job, inputs: Inputs, frames: Frames, masks: Masks, tracks: Tracks, depths: Depths | None) -> None:
    from .fit.refine import Refined, refine
    from .fit.shape import Model, fit_shape
    from .fit.surface import mesh_primitives
    from .fit.texture import bake_texture
    from .preview import write_preview
    from .solve.motion import Motion, solve_motion

    source = inputs.source
    given = inputs.cameras.resized(frames.size) if inputs.cameras else None
    prior = _prior(job, frames, masks)

    def solve(_: Path, report: Report) -> Motion:
        return solve_motion(frames, masks, tracks, given, depths, inputs.focal, prior, report)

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
        with Image.open(texture) as image:
            colours = np.array(image.convert("RGB"))
        write_preview(draft / PREVIEW, frames, source.fps, cameras, skeleton, primitives, surface, colours, report)
        return Take(
            clip=Clip(source.name, frames.count, source.fps, source.size, inputs.used.start or 0),
            cameras=cameras.resized(source.size),
            skeleton=skeleton,
            primitives=primitives,
            surface=surface,
            texture=texture,
            frames=frames.folder,
            preview=job.workspace.folder / PREVIEW,
            gaussians=refined.gaussians,
            assessment=model.assessment,
        )

    job.run("preview", Take, draw)


def _publish(job: _Job, inputs: Inputs) -> None:
    """The last stage's take, with what no stage depends on: its name, its recipe and its real size."""
    name, recipe, length = inputs.source.name, _recipe(inputs.request, job.quality), inputs.hints.length
    take = read_record(job.folder("preview"), Take, job.workspace.folder)
    take = replace(with_length(take, length) if length else take, clip=replace(take.clip, name=name), recipe=recipe)
    # A .blend may still show another range of the same clip behind its camera.
    job.workspace.spare(*job.names.values(), job.names["frames"][:CLIP_PREFIX] + "*")
    result = stage_name("result", job.names["preview"], name, astuple(recipe))
    job.workspace.publish(result, take, job.folder("preview") / PREVIEW)


def _recipe(request: Request, quality: Quality) -> Recipe:
    paths = request.cameras, request.masks, request.depth, request.depth_model
    cameras, masks, depth, depth_model = (str(path.absolute()) if path else None for path in paths)
    preset = next((name for name, settings in PRESETS.items() if settings == quality), None)
    footage = str(request.footage.absolute())
    return Recipe(footage, request.box, cameras, masks, depth, depth_model, preset, request.hints)
