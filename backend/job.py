"""Which stages a job has, the key that each is cached under, and running those that the take lacks."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, astuple, dataclass, replace
from pathlib import Path
from typing import TypeVar

from .errors import KinerigError
from .footage.inputs import Inputs
from .footage.weights import DEPTH, FILES, model_folder
from .progress import Progress, Update
from .quality import KEYFRAMES, Quality
from .take.records import read_record, write_record
from .workspace import Workspace, code_digests, file_digest, stage_name

T = TypeVar("T")
Report = Callable[[float], None]
STILL_CAMERAS = 0.94  # the cosine of 20°, within which given cameras all look the same way


@dataclass(frozen=True)
class Step:
    title: str
    seconds: float  # on two cores, plus the next for each frame; only the estimate of the time left uses them
    seconds_per_frame: float = 0.0


STEPS = {
    "frames": Step("Reading frames", 0.2, 0.008),
    "masks": Step("Finding the object", 7, 0.025),
    "tracks": Step("Tracking", 1, 0.02),
    "lens": Step("Checking the lens", 1),
    "prior": Step("Guessing depth", 6),
    "depth": Step("Storing depth", 0.1, 0.003),
    "motion": Step("Finding joints", 4),
    "corrected": Step("Correcting joints", 4),
    "shape": Step("Fitting the shape", 5),
    "refined": Step("Refining", 1.5),
    "look": Step("Baking the texture", 2),
    "preview": Step("Drawing the preview", 0.5, 0.015),
}
SECONDS_PER_STEP = 0.015  # of refinement
GIVEN_MASKS = Step("Reading masks", 2)
CLIP_PREFIX = len("frames-") + 8  # characters of a frames stage's name that depend on the footage alone


class Stages(ABC):
    """A job for any subject."""

    def __init__(
        self, workspace: Workspace, inputs: Inputs, steps: dict[str, Step], listener: Callable[[Update], None]
    ) -> None:
        self.workspace, self._steps, self._progress = workspace, steps, Progress({}, listener)
        self.start_from(inputs)

    @abstractmethod
    def stage_names(self, inputs: Inputs) -> dict[str, str]:
        """Of the stages that this job has."""

    def start_from(self, inputs: Inputs) -> None:
        self.inputs, self.names = inputs, self.stage_names(inputs)
        self.sizes: dict[str, int] = {}  # of the frames, once they are stored
        plan = {
            step.title: step.seconds + step.seconds_per_frame * inputs.expected_count
            for stage, step in self._steps.items()
            if stage in self.names and not self.workspace.has(self.names[stage])
        }
        self._progress.follow(plan)
        self.is_cached = not plan

    @property
    def clip_key(self) -> str:
        """How the name of every frames stage of this footage starts, whatever its range and lens."""
        return self.names["frames"][:CLIP_PREFIX]

    def folder(self, stage: str) -> Path:
        return self.workspace.stages / self.names[stage]

    def run(self, stage: str, kind: type[T], compute: Callable[[Path, Report], T]) -> T:
        """Always read back from disk, so that a resumed run sees just what a fresh one does."""
        take, title = self.workspace.folder, self._steps[stage].title

        def write(draft: Path) -> None:
            write_record(draft, compute(draft, self._progress.begin(title)), take)

        return read_record(self.workspace.stage(self.names[stage], write), kind, take, self.sizes)


class Job(Stages):
    """For a rig."""

    def __init__(
        self, workspace: Workspace, inputs: Inputs, quality: Quality, listener: Callable[[Update], None]
    ) -> None:
        self.quality, self.depth_model = quality, _depth_model(inputs)
        super().__init__(workspace, inputs, self.steps(inputs), listener)

    @property
    def keyframes(self) -> int:
        """On which the object is outlined, unless the clip is long."""
        return KEYFRAMES

    def steps(self, inputs: Inputs) -> dict[str, Step]:
        quality, steps = self.quality, STEPS | ({"masks": GIVEN_MASKS} if inputs.mask_files else {})
        training = SECONDS_PER_STEP * (quality.rounds * quality.round_steps + quality.look_steps)
        steps["refined"] = replace(STEPS["refined"], seconds=STEPS["refined"].seconds + training)
        return steps

    def stage_names(self, inputs: Inputs) -> dict[str, str]:
        return _stage_names(inputs, self.quality, self.depth_model, self.keyframes)


def wants_prior(inputs: Inputs) -> bool:
    """Not where depth is given, or given cameras go round the object."""
    aheads = inputs.cameras.world_from_camera[:, :3, 2] if inputs.cameras else None
    return not inputs.depth_files and (aheads is None or (aheads @ aheads[0]).min() > STILL_CAMERAS)


def _depth_model(inputs: Inputs) -> Path | None:
    if wants_prior(inputs):
        with suppress(KinerigError):
            return inputs.request.depth_model or model_folder(DEPTH)
    return None


def frames_name(inputs: Inputs) -> str:
    lenses = [lens and astuple(lens) for lens in inputs.distortions] if any(inputs.distortions) else None
    footage = stage_name("frames", [file_digest(file) for file in inputs.source.files])
    return footage[:CLIP_PREFIX] + stage_name("frames", inputs.hints.frames, lenses)[CLIP_PREFIX:]


def _stage_names(inputs: Inputs, quality: Quality, depth_model: Path | None, keyframes: int) -> dict[str, str]:
    def digests(files: list[Path]) -> list[str]:
        return [file_digest(file) for file in files]

    code = code_digests()  # the frames do not depend on it, since exported files refer to their folder
    cameras = inputs.cameras and (inputs.cameras.world_from_camera.tolist(), inputs.cameras.lens.tolist())
    hints = asdict(inputs.hints)
    optional = {"prior": depth_model and digests([depth_model / file for file in FILES]), "corrected": hints["edits"]}
    optional |= {"lens": not inputs.distortions, "depth": digests(inputs.depth_files)}
    own_inputs = optional | {
        "masks": (code, inputs.request.box, digests(inputs.mask_files), hints["keep"], hints["drop"], keyframes),
        "motion": (cameras, inputs.focal),
        "refined": astuple(quality),
    }
    previous = frames_name(inputs)
    names = {"frames": previous}
    for stage in list(STEPS)[1:]:
        if optional.get(stage, True):
            names[stage] = previous = stage_name(stage, previous, own_inputs.get(stage))
    return names
