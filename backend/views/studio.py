"""Takes made ready for rendering, and the finished pictures of a shot."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from ..capture.studio import CaptureSource
from ..errors import KinerigError
from ..footage.glimpse import size_within
from ..job import Report
from ..layers.compositing import compose
from ..layers.filmed import Filmed
from ..layers.scene import Care, Moment, Scene
from ..layers.scenery import Scenery
from ..progress import Progress, Update
from ..take.capture import Capture
from ..take.edits import UNEDITED, Edits, Label
from ..take.files import inside
from ..take.records import read_record, write_record
from ..take.shot import InpainterName, Shot
from ..take.store import AnyTake, read_header, read_result
from ..workspace import Workspace, code_digests, open_workspace, resting_on, stage_name
from .blur import blurred
from .inpainting import inpainted, unshaded
from .sources import Source, SubjectSource
from .types import Example, Inpainter, Picture

SET, TUNING, RENDERING = "Building the set", "Tuning the inpainter", "Rendering"
SET_SECONDS, TUNING_SECONDS = 30.0, 15.0  # on two cores; only the estimate of the time left uses them
SECONDS_PER_PICTURE, SECONDS_PER_PREVIEW = 0.2, 0.04
EXAMPLE_SIDE = 640  # pixels


@dataclass(frozen=True)
class Options:
    inpainter: InpainterName | None = "embedded"  # None for a quick preview
    tune: bool = True
    model: Path | None = None


class Studio:
    """Made by `open_studio`. `sources` are the take's own, and then one for each of the shot's guests."""

    def __init__(
        self, sources: Sequence[Source], care: Care, inpainter: Inpainter | None, key: str, progress: Progress
    ) -> None:
        self.sources, self.care, self.inpainter, self.key, self.progress = sources, care, inpainter, key, progress
        self.take = sources[0].take

    @property
    def scene(self) -> Scene:
        if not isinstance(host := self.sources[0], SubjectSource):
            raise KinerigError(f"{self.take.clip.name} is a static capture, and has no subject to build a set round.")
        return host.scene

    def pictures(
        self, shot: Shot, wanted: Sequence[int], subject: bool = True, movers: bool = True, motion: bool = False
    ) -> Iterator[Picture]:
        """Without `subject` or `movers`, those labels are removed from every take that has them."""
        removed: tuple[Label, ...] = ("object", "hands") if not subject else () if movers else ("hands",)
        draw = self._drawer(shot, removed, motion or shot.shutter > 0)
        done = map(draw, wanted) if self.inpainter is None else inpainted(self.inpainter, draw, len(shot), wanted)
        return map(partial(blurred, shutter=shot.shutter), done) if shot.shutter > 0 else done

    def draw(self, shot: Shot, index: int) -> Picture:
        """One picture, before inpainting."""
        return self._drawer(shot, (), False)(index)

    def examples(self) -> list[Example]:
        return _examples(self.scene)

    def _drawer(self, shot: Shot, removed: tuple[Label, ...], motion: bool) -> Callable[[int], Picture]:
        care, drawers = Care.FULL if self.inpainter else self.care, []
        for source, each in zip(self.sources, (shot, *(guest.shot for guest in shot.guests)), strict=True):
            edits = replace(each.edits, removed=(*each.edits.removed, *removed))
            drawers.append(source.drawer(replace(each, edits=edits), care, motion))
        return lambda index: compose([draw(index) for draw in drawers])


def open_studio(
    folder: Path, options: Options, listener: Callable[[Update], None], pictures: int = 1, shot: Shot | None = None
) -> Studio:
    """For the guests and edits of `shot`. The first time, this builds sets and tunes the inpainter, in the takes."""
    guests = shot.guests if shot else ()
    folders = [each.resolve() for each in (folder, *(Path(guest.take) for guest in guests))]
    takes = {each: read_result(each) for each in dict.fromkeys(folders)}
    edits = [shot.edits if shot else UNEDITED, *(guest.shot.edits for guest in guests)]
    holed = _with_holes([takes[each] for each in folders], edits)
    inpainter = None if holed is None else open_chosen_inpainter(options)

    footage = {each: Filmed(take, each) for each, take in takes.items() if not isinstance(take, Capture)}
    code = code_digests("layers") + code_digests("field")
    sets = {each: _Stage(each, "set", SET if each == folders[0] else f"{SET} of {each.name}", code) for each in footage}
    plan = {stage.title: SET_SECONDS for stage in sets.values() if not stage.is_stored}
    tuning = None
    if inpainter and options.tune and holed is not None and (tuned := folders[holed]) in sets:
        tuning = _Stage(tuned, str(options.inpainter), TUNING, sets[tuned].name, inpainter.key)
        plan |= {} if tuning.is_stored else {TUNING: TUNING_SECONDS}
    per_picture = SECONDS_PER_PICTURE if inpainter else SECONDS_PER_PREVIEW
    progress = Progress(plan | {RENDERING: per_picture * max(pictures, 1)}, listener)

    scenes = {
        each: Scene(filmed, read_record(stored, Scenery, each, filmed.frames.sizes))
        for each, filmed in footage.items()
        for stored in [sets[each].ready(partial(_build_set, filmed), progress)]
    }
    if inpainter and tuning:
        scene = scenes[tuning.take]
        inpainter.load_tuning(tuning.ready(lambda *rest: inpainter.tune(_examples(scene), *rest), progress))
    opened: dict[Path, Source] = {
        each: CaptureSource(take) for each, take in takes.items() if isinstance(take, Capture)
    }
    opened |= {each: SubjectSource(scene, sets[each].name) for each, scene in scenes.items()}
    sources = [opened[each] for each in folders]
    key = stage_name("studio", [each.key for each in sources], tuning and tuning.name, inpainter and inpainter.key)
    return Studio(sources, Care.FULL if options.inpainter else Care.QUICK, inpainter, key, progress)


def _with_holes(takes: Sequence[AnyTake], edits: Sequence[Edits]) -> int | None:
    """The take that the inpainter works for: the first whose set fills the picture, or else has a guessed room."""
    filling, guessing = [], []
    for number, (take, each) in enumerate(zip(takes, edits, strict=True)):
        if not each.leave_it_clear and not (isinstance(take, Capture) and take.set.is_cut_out):
            filling.append(number)
        elif not isinstance(take, Capture) and "set" not in each.removed:
            guessing.append(number)
    return next(iter(filling + guessing), None)


class _Stage:
    """Something that the first render adds to a take. Later ones only read it, so any number can share it."""

    def __init__(self, take: Path, kind: str, title: str, *inputs: object) -> None:
        result = (read_header(take) or {})["result"]
        self.take, self.title, self.siblings = take, title, resting_on(result, kind)
        self.name = self.siblings.replace("*", stage_name(kind, result, *inputs)[-8:])
        self.is_stored = Workspace(take).has(self.name)

    def ready(self, write: Callable[[Path, Report], None], progress: Progress) -> Path:
        """If another render is making it, this waits for that one."""
        take = self.take
        if not self.is_stored:
            report = progress.begin(self.title)
            with ExitStack() as stack:
                try:
                    workspace = stack.enter_context(open_workspace(take, wait=True))
                    workspace.scratch.mkdir(parents=True, exist_ok=True)
                except OSError as error:
                    raise KinerigError(
                        f"The first render stores its set in the take, so copy {take} to a writable place "
                        f"({error.strerror})."
                    ) from error
                workspace.stage(self.name, lambda draft: write(draft, report))
                workspace.drop_others(self.siblings)
        return inside(take, Workspace(take).stages / self.name)


def _build_set(filmed: Filmed, draft: Path, report: Report) -> None:
    from ..layers.scenery import build_scenery

    write_record(draft, build_scenery(filmed, report), filmed.folder)


def _examples(scene: Scene) -> list[Example]:
    filmed = scene.filmed
    size, examples = size_within(filmed.frames, EXAMPLE_SIDE), []
    for frame in filmed.keys.tolist():
        drawn = scene.draw(filmed.view(frame, size), Moment(frame, filmed.poses[:, frame], scene.cast()), Care.PLAIN)
        photo = unshaded(replace(drawn, colour=filmed.photo(frame, size))).colour
        examples.append(Example((photo.clip(0, 1) * 255).round().astype(np.uint8), unshaded(drawn)))
    return examples


def open_chosen_inpainter(options: Options) -> Inpainter | None:
    if options.inpainter is None:
        return None
    from ..inpaint.choice import open_inpainter

    return open_inpainter(options.inpainter, options.model)
