"""What a rig remembers of its take, so that the panel needs no file and undo brings back the right corrections."""

from collections.abc import Callable, Sequence
from pathlib import Path

import bpy
from bpy.props import (
    BoolProperty,
    CollectionProperty,
    EnumProperty,
    FloatProperty,
    IntProperty,
    PointerProperty,
    StringProperty,
)

from ..backend.errors import KinerigError
from ..backend.take.capture import Capture, SplatSet
from ..backend.take.edits import LABELS
from ..backend.take.hints import SURE, Recipe
from ..backend.take.soft import SoftTake
from ..backend.take.store import AnyTake
from ..backend.take.types import Joint, Take
from ..backend.terminal import measure_travel
from .editing.riders import SPLATS, STAND_IN
from .keys import Timing
from .recipes import read_recipe, recipe_text
from .settings import Tuning, path_field

WHOLE = -1  # in place of a joint's number
UNKNOWN = -1.0  # in place of a confidence
TOOLS = [
    ("none", "None", "It is no tool"),
    ("crop", "Crop", "Keep only what is inside the box"),
    ("remove", "Remove", "Remove what is inside the box"),
    ("bend", "Bend", "Bend the take as the lattice is bent"),
]


def label_field(description: str) -> object:
    items = [(label, label.title(), f"What is labelled {label}") for label in LABELS]
    return EnumProperty(description=description, items=items, options={"ENUM_FLAG"})


class JointRow(bpy.types.PropertyGroup):
    kind: StringProperty(description="hinge, slide or free")
    travel: StringProperty(description="How far it moves in the footage")
    confidence: FloatProperty(description="From 0 to 1", default=UNKNOWN)


class Remark(bpy.types.PropertyGroup):
    joint: IntProperty(description="The joint that it is about, counted from 0", default=WHOLE)
    text: StringProperty(description="What was noticed")
    advice: StringProperty(description="What to do about it")


class Record(bpy.types.PropertyGroup):
    """On every object. An armature's or a capture's is filled in; meshes and camera are only marked."""

    is_member: BoolProperty(description="Whether Kinerig made this object")
    is_soft: BoolProperty(description="Whether this empty carries a soft subject, rather than a static capture")
    is_field: BoolProperty(description="Whether this capture is a radiance field, and so has no splats")
    is_cut_out: BoolProperty(description="Whether the footage was transparent round what it shows")
    tool: EnumProperty(description="What this box or lattice does to the take that it is parented to", items=TOOLS)
    labels: label_field("What the take tells apart")
    removed: label_field("What the user has left out of renders")
    kept: label_field("What the user has kept in renders, whichever other takes they show")
    take: path_field("Take", "The folder that this rig came from", "DIR_PATH")
    video: path_field("Video", "The footage that this rig was made from", "FILE_PATH")
    recipe_json: StringProperty(description="What made the rig")
    first_recipe_json: StringProperty(description="What made the rig before any correction")
    joints: CollectionProperty(type=JointRow, description="In the order of the parts that they move")
    doubts: CollectionProperty(type=Remark, description="Why the result may be wrong")
    notes: CollectionProperty(type=Remark, description="What else the backend said")
    tuning: PointerProperty(type=Tuning, description="The settings for the next Apply")
    clip_start: FloatProperty(description="The scene frame on which the video's frame 0 falls")
    step: FloatProperty(description="Scene frames for each frame of the video")
    first_frame: IntProperty(description="The first frame of the video that the rig uses")
    last_frame: IntProperty(description="The last frame of the video that the rig uses")
    fingerprint: StringProperty(description="Of the rig as it was built, to tell whether it has been edited")

    def fill(self, take: AnyTake, folder: Path, timing: Timing, notes: Sequence[str]) -> None:
        self.take, self.step, self.last_frame = str(folder), timing.step, take.clip.first_frame + timing.count - 1
        self.clip_start = timing.first - timing.step * take.clip.first_frame
        self.first_frame, self.is_soft, self.labels = take.clip.first_frame, isinstance(take, SoftTake), set(LABELS)
        if isinstance(take, Capture):
            self.is_field, self.is_cut_out = not isinstance(take.set, SplatSet), take.set.is_cut_out
            self.labels = {"set", "object"} if has_object(take) else set()
        if isinstance(take, Take):
            self._list_joints(take)
        for row, confidence in zip(self.joints, take.assessment.confidence, strict=False):
            row.confidence = confidence
        for doubt in take.assessment.doubts:
            row = self.doubts.add()
            row.joint, row.text, row.advice = WHOLE if doubt.joint is None else doubt.joint, doubt.reason, doubt.advice
        for note in notes:
            self.notes.add().text = note
        if take.recipe is not None:
            self.video = take.recipe.footage
            self.recipe_json = self.first_recipe_json = recipe_text(take.recipe)
            self.tuning.first, self.tuning.last = take.clip.first_frame, self.last_frame
            self.tuning.show(take.recipe)

    def _list_joints(self, take: Take) -> None:
        for index, joint in enumerate(take.skeleton.joints):
            row = self.joints.add()
            row.name, row.kind, row.travel = f"{joint.kind.title()} {index + 1}", joint.kind, travel_text(take, joint)

    def recipe(self) -> Recipe:
        return read_recipe(self.recipe_json)

    def doubts_about(self, joint: int) -> list[Remark]:
        return [doubt for doubt in self.doubts if doubt.joint == joint]

    def is_doubtful(self) -> bool:
        return bool(self.doubts) or any(0 <= row.confidence < SURE for row in self.joints)

    def is_sure(self) -> bool:
        """A take that was not assessed is neither sure nor doubtful."""
        return bool(self.joints) and not self.doubts and all(row.confidence >= SURE for row in self.joints)

    def timing(self, take: Take) -> Timing:
        """Every frame of the video stays where it is on the timeline, whichever of them `take` uses."""
        return Timing(round(self.clip_start + self.step * take.clip.first_frame), self.step, take.clip.frame_count)


def has_object(capture: Capture) -> bool:
    return capture.set.labels is not None if isinstance(capture.set, SplatSet) else capture.set.has_labels


def travel_text(take: Take, joint: Joint) -> str:
    amount, unit, share = measure_travel(take, joint)
    if share is None:
        return f"{amount:.0f}°"
    return f"{amount:.3g} m" if unit == "m" else f"{share:.2f} \N{MULTIPLICATION SIGN} size"


def is_rig(candidate: bpy.types.Object | None) -> bool:
    return candidate is not None and candidate.type == "ARMATURE" and candidate.kinerig.is_member


def is_capture(candidate: bpy.types.Object | None) -> bool:
    """Of a still scene or of a soft subject: either is an empty, with no bones."""
    return candidate is not None and candidate.type == "EMPTY" and candidate.kinerig.is_member


def is_root(candidate: bpy.types.Object | None) -> bool:
    """Whether it carries a take: a rig's armature, or a capture's empty."""
    return is_rig(candidate) or is_capture(candidate)


def active_rig(context: bpy.types.Context) -> bpy.types.Object | None:
    """The armature of the rig that the active object belongs to, or else of the last one in view."""
    return _active(context, is_rig)


def active_root(context: bpy.types.Context) -> bpy.types.Object | None:
    """The same among rigs and captures."""
    return _active(context, is_root)


def chosen_root(root: bpy.types.Object | None) -> bpy.types.Object:
    root = root or active_root(bpy.context)
    if not is_root(root):
        raise KinerigError("Select a rig or a capture that Kinerig made.")
    return root


def find_object(session_uid: int | None) -> bpy.types.Object | None:
    """A job holds no object while it runs, since the user may delete it or undo."""
    return next((each for each in bpy.context.scene.objects if each.session_uid == session_uid), None)


def _active(context: bpy.types.Context, is_wanted: Callable[[bpy.types.Object], bool]) -> bpy.types.Object | None:
    active = context.view_layer.objects.active
    for candidate in (active, active and active.parent):
        if is_wanted(candidate):
            return candidate
    return next((each for each in reversed(context.view_layer.objects.values()) if is_wanted(each)), None)


def members(armature: bpy.types.Object) -> list[bpy.types.Object]:
    """The armature first. The user's own children of it are left out."""
    made = (child for child in armature.children if child.kinerig.is_member or child.get(STAND_IN) == SPLATS)
    return [armature, *(child for child in made if not is_root(child))]


def footage_camera(armature: bpy.types.Object) -> bpy.types.Object | None:
    return next((member for member in members(armature) if member.type == "CAMERA"), None)
