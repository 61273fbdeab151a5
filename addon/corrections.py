"""The buttons that correct the active rig. Each runs its recipe again with one change, and replaces it."""

from dataclasses import replace
from pathlib import Path

import bpy
from bpy.props import CollectionProperty, EnumProperty, FloatVectorProperty, IntProperty

from ..backend.errors import KinerigError
from ..backend.take.hints import Click, EditAction, JointEdit, Recipe
from ..backend.take.store import read_take
from ..backend.take.types import Take
from .gestures import Gesture, LineGesture, MaskGesture, PlaceGesture
from .jobs import Job
from .operators import BackendOperator, fetch_frame, has_rig, ready_backend
from .outlines import Outlines, read_outlines
from .picker import Picker
from .placing import add_take, replace_rig, wait_for_user
from .recipes import corrections, first_frame, read_recipe, with_clicks
from .record import Record, active_rig, find_object
from .running import Outcome, refuse
from .settings import as_path

KINDS = {
    "hinge": "It turns about one axis",
    "slide": "It moves along one line",
    "free": "It moves and turns in any way, like a lid that is lifted off",
}


def joint_field() -> object:
    return IntProperty(name="Joint", description="Its place in the panel's list, counted from 1", default=1, min=1)


def frame_field() -> object:
    return IntProperty(name="Frame", description="Of the video, counted from 0", min=0)


def place_field(name: str) -> object:
    return FloatVectorProperty(name=name, description="In the video's pixels, from its top left", size=2)


class Place(bpy.types.PropertyGroup):
    frame: frame_field()
    place: place_field("Place")


class Subject:
    """What a correction knows of its rig, copied out before the job starts."""

    def __init__(self, record: Record) -> None:
        self.folder = as_path(record.take) or Path.cwd()
        self.take: Take = read_take(self.folder)
        self.first_recipe = read_recipe(record.first_recipe_json)
        self.recipe = replace(record.recipe(), footage=str(as_path(record.video)))
        if self.take.recipe is None or self.take.recipe.footage not in (record.recipe().footage, self.recipe.footage):
            raise KinerigError(f"{self.folder} now holds another video's take: reconstruct this one again.")
        self.joint_count, self.tuned = len(record.joints), record.tuning.applied_to(self.recipe)
        self.frames = range(first_frame(self.recipe.hints), record.last_frame + 1)
        on_timeline = round((bpy.context.scene.frame_current - record.clip_start) / record.step)
        self.frame = min(max(on_timeline, self.frames[0]), self.frames[-1])

    def outlines(self) -> Outlines | None:
        return read_outlines(self.folder, self.take.clip.first_frame)

    def picture(self, frame: int) -> Job[Path]:
        stored = self.take.frames / f"{frame - self.take.clip.first_frame:05}.jpg"
        # Clicks are on the footage as it was filmed.
        if stored.is_file() and not self.take.clip.straightened:
            return stored
        return (yield from fetch_frame(Path(self.recipe.footage), frame))

    def ask(self, gesture: Gesture, outlines: Outlines | None = None) -> Job[None]:
        frame = self.frame if outlines is None else outlines.nearest(self.frame)
        yield from Picker(gesture, self.frames, frame, outlines).ask(self.picture, self.take.clip.size)

    def edited(self, action: EditAction, number: int = 1, clicks: tuple[Click, ...] = ()) -> Recipe:
        if action != "add" and number > self.joint_count:
            raise KinerigError(f"The rig has no joint {number}.")
        hints = self.recipe.hints
        return replace(self.recipe, hints=replace(hints, edits=(*hints.edits, JointEdit(action, number - 1, clicks))))

    def with_box_moved(self, recipe: Recipe) -> Recipe:
        """The box belongs to the first frame in use, so it has to follow the object when that frame changes."""
        start = first_frame(recipe.hints)
        if recipe.box is None or start == self.frames[0]:
            return recipe
        if start == first_frame(self.first_recipe.hints):
            return replace(recipe, box=self.first_recipe.box)
        outlines = self.outlines()
        return replace(recipe, box=(outlines and outlines.box_near(start, self.take.clip.size)) or recipe.box)


class CorrectionOperator(BackendOperator):
    bl_options = {"UNDO"}
    panel = "correct"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        rig = active_rig(context)
        if rig is not None and not rig.kinerig.recipe_json:
            return refuse(cls, "This rig's take does not say what it was made from")
        return has_rig(cls, context) and super().poll(context)

    def ask(self, subject: Subject) -> Job[None]:
        """Fill in the operator's properties from the mouse, when it was started by its button."""
        yield from ()

    def corrected(self, subject: Subject) -> Recipe:
        raise NotImplementedError

    def work(self) -> Job[Outcome]:
        rig = active_rig(bpy.context)
        assert rig is not None, "poll has checked"
        subject, rig_id = Subject(rig.kinerig), rig.session_uid
        if self.is_from_button:
            yield from self.ask(subject)
        recipe = subject.with_box_moved(self.corrected(subject))
        notes = yield from ready_backend().reconstruct(recipe, subject.folder, is_correction=True)
        if self.is_from_button:
            yield from wait_for_user(rig_id)
        old = find_object(rig_id)
        return add_take(subject.folder, notes) if old is None else replace_rig(old, subject.folder, notes)


class CorrectMask(CorrectionOperator, bpy.types.Operator):
    bl_idname = "kinerig.correct_mask"
    bl_label = "Correct Mask"
    bl_description = "Show what was taken for the object, and click on any frame to add to it or take from it"

    keep: CollectionProperty(type=Place, description="Places on the object", options={"SKIP_SAVE"})
    drop: CollectionProperty(type=Place, description="Places that are not the object", options={"SKIP_SAVE"})

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        rig = active_rig(context)
        if rig is not None and rig.kinerig.recipe_json and rig.kinerig.recipe().masks:
            return refuse(cls, "This rig was made from your own masks: correct those files instead")
        return super().poll(context)

    def ask(self, subject: Subject) -> Job[None]:
        hints = subject.recipe.hints
        earlier = [(click, click in hints.keep) for click in hints.keep + hints.drop]
        gesture = MaskGesture("Click what the mask misses. Ctrl-click what is not the object.", earlier)
        yield from subject.ask(gesture, subject.outlines())
        for click, is_kept in gesture.clicks:
            row = (self.keep if is_kept else self.drop).add()
            row.frame, row.place = click.frame, (click.x, click.y)

    def corrected(self, subject: Subject) -> Recipe:
        keep, drop = (tuple(Click(row.frame, *row.place) for row in rows) for rows in (self.keep, self.drop))
        return replace(subject.recipe, hints=with_clicks(subject.recipe.hints, keep, drop))


class SetJointKind(CorrectionOperator, bpy.types.Operator):
    bl_idname = "kinerig.set_joint_kind"
    bl_label = "Set Joint Kind"
    bl_description = "Solve a joint again as this kind"

    joint: joint_field()
    kind: EnumProperty(
        name="Kind", description="How the part moves", items=[(kind, kind.title(), how) for kind, how in KINDS.items()]
    )

    @classmethod
    def description(cls, context: bpy.types.Context, properties: bpy.types.OperatorProperties) -> str:
        return f"{cls.bl_description}. {KINDS[properties.kind]}"

    def corrected(self, subject: Subject) -> Recipe:
        return subject.edited(self.kind, self.joint)


class DrawHinge(CorrectionOperator, bpy.types.Operator):
    bl_idname = "kinerig.draw_hinge"
    bl_label = "Draw Hinge"
    bl_description = "Draw the line that this part turns about on a frame of the video, and solve the joint again"

    joint: joint_field()
    frame: frame_field()
    start: place_field("Start")
    end: place_field("End")

    def ask(self, subject: Subject) -> Job[None]:
        gesture = LineGesture(f"Drag along the hinge of part {self.joint}, or click its two ends.")
        yield from subject.ask(gesture)
        self.frame = gesture.ends[0].frame
        self.start, self.end = ((end.x, end.y) for end in gesture.ends)

    def corrected(self, subject: Subject) -> Recipe:
        return subject.edited("line", self.joint, (Click(self.frame, *self.start), Click(self.frame, *self.end)))


class FlipJoint(CorrectionOperator, bpy.types.Operator):
    bl_idname = "kinerig.flip_joint"
    bl_label = "Flip Depth"
    bl_description = (
        "Mirror the joint's axis in depth, for a part that goes away from the camera when it should come nearer. "
        "A free part has no axis to flip"
    )

    joint: joint_field()

    def corrected(self, subject: Subject) -> Recipe:
        return subject.edited("flip", self.joint)


class RemoveJoint(CorrectionOperator, bpy.types.Operator):
    bl_idname = "kinerig.remove_joint"
    bl_label = "Remove Joint"
    bl_description = "Join this part to the one that it hangs on"

    joint: joint_field()

    def corrected(self, subject: Subject) -> Recipe:
        return subject.edited("remove", self.joint)


class AddJoint(CorrectionOperator, bpy.types.Operator):
    bl_idname = "kinerig.add_joint"
    bl_label = "Add Joint"
    bl_description = "Click a part that moves in the video but has no joint, and look for one there"

    frame: frame_field()
    place: place_field("Place")

    def ask(self, subject: Subject) -> Job[None]:
        gesture = PlaceGesture("Click the part that moves but has no joint.")
        yield from subject.ask(gesture)
        (click,) = gesture.place
        self.frame, self.place = click.frame, (click.x, click.y)

    def corrected(self, subject: Subject) -> Recipe:
        return subject.edited("add", clicks=(Click(self.frame, *self.place),))


class ApplySettings(CorrectionOperator, bpy.types.Operator):
    bl_idname = "kinerig.apply_settings"
    bl_label = "Apply"
    bl_description = "Make this rig again with these frames and settings. Its other corrections stay"

    def corrected(self, subject: Subject) -> Recipe:
        return subject.tuned


class RemoveCorrection(CorrectionOperator, bpy.types.Operator):
    bl_idname = "kinerig.remove_correction"
    bl_label = "Remove Correction"
    bl_description = "Make the rig again without this correction"

    index: IntProperty(name="Index", description="Its place in the panel's list, counted from 0", min=0)

    def corrected(self, subject: Subject) -> Recipe:
        listed = corrections(subject.recipe.hints, subject.joint_count)
        if self.index >= len(listed):
            raise KinerigError(f"The rig has no correction {self.index}: they count from 0, and it has {len(listed)}.")
        return replace(subject.recipe, hints=listed[self.index].without)
