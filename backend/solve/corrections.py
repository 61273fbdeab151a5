"""A user's corrections to the joints, made one after another on the solved motion."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..errors import KinerigError
from ..footage.types import Depths, Masks, Tracks
from ..geometry.camera import unproject
from ..geometry.rigid import invert, rotate, transform, unit
from ..take.hints import Click, JointEdit
from ..take.types import Joint, JointKind
from .adjust import adjust, cost_of
from .contest import contest, same_way
from .estimate import Estimate
from .evidence import everything
from .guesses import Sweep, joint_along, random_joint, sweep_of, with_random_boxes
from .joints import joint_at
from .membership import EXPLAINED, Search, decisive_parts, part_errors, with_neighbours
from .motion import Motion, track_priors
from .one_side import Detail, OneSide
from .pins import FlipPin, LinePin, Pin
from .revise import absorbing, part_centre
from .screws import joint_from
from .setting import Setting
from .single_view import first_guesses, frozen, lead_of, track_guesses

NEAR_CLICK = 0.3  # object radii in the picture, within which tracks count as on the clicked part
GUESSES = 60


@dataclass(frozen=True)
class _Told:
    """What the edits so far have said of one joint."""

    kind: JointKind | None = None
    pins: tuple[Pin, ...] = ()
    lead: float = 2.0


@dataclass
class _Corrector:
    motion: Motion
    masks: Masks
    tracks: Tracks
    depths: Depths | None
    told: list[_Told] = field(default_factory=list)

    @property
    def pins(self) -> tuple[Pin, ...]:
        return tuple(replace(pin, joint=index) for index, told in enumerate(self.told) for pin in told.pins)

    def side(self) -> OneSide:
        return OneSide.of(self.motion.setting, self.masks, self.tracks, self.motion.relief, self.pins)

    def search(self, estimate: Estimate) -> Search:
        setting = self.motion.setting
        priors = replace(track_priors(setting, 1.0), pins=self.pins)
        return Search(setting.sightings(self.tracks, self.depths, estimate), priors, self.motion.base_moves)

    def cost(self, estimate: Estimate) -> float:
        if self.motion.measured:
            return self.search(estimate).cost_of(estimate)
        return cost_of(estimate, replace(self.side(), pins=()).evidence(Detail()))


def correct_motion(
    masks: Masks,
    tracks: Tracks,
    motion: Motion,
    depths: Depths | None,
    edits: Sequence[JointEdit],
    report: Callable[[float], None],
) -> Motion:
    """Clicks are in pixels of the stored frames."""
    estimate = motion.estimate
    leads = motion.leads if estimate.joints and not motion.measured else [2.0] * len(estimate.joints)
    corrector = _Corrector(motion, masks, tracks, depths, [_Told(lead=lead) for lead in leads])
    before = corrector.cost(estimate)
    for done, edit in enumerate(_without_double_flips(edits), 1):
        if edit.action == "add":
            estimate = _added(corrector, estimate, edit.clicks[0])
        elif edit.joint >= len(estimate.joints):
            raise KinerigError(f"There is no joint {edit.joint + 1} to correct: the rig has {len(estimate.joints)}.")
        elif edit.action == "remove":
            estimate = frozen(estimate, edit.joint)
            del corrector.told[edit.joint]
        else:
            corrector.told[edit.joint] = _telling(corrector.told[edit.joint], edit, motion.setting, estimate)
            estimate = (_retracked if motion.measured else _reguessed)(
                corrector, estimate, edit.joint, edit.action == "flip"
            )
        report(done / len(edits))
    return replace(
        motion,
        estimate=estimate,
        base_moves=motion.base_moves or not motion.measured,
        leads=tuple(told.lead for told in corrector.told) or (2.0,),
        lines=tuple(pin for pin in corrector.pins if isinstance(pin, LinePin)),
        flips=tuple(pin for pin in corrector.pins if isinstance(pin, FlipPin)),
        worsened=corrector.cost(estimate) / (before + 1e-9),
    )


def _without_double_flips(edits: Sequence[JointEdit]) -> list[JointEdit]:
    kept: list[JointEdit] = []
    for edit in edits:
        kept = kept[:-1] if edit.action == "flip" and kept[-1:] == [edit] else [*kept, edit]
    return kept


def _rays(setting: Setting, clicks: Sequence[Click]) -> np.ndarray:
    """In the camera's frame, at unit depth."""
    return unproject(setting.cameras.lens[clicks[0].frame], np.array([(click.x, click.y) for click in clicks]))


def _telling(told: _Told, edit: JointEdit, setting: Setting, estimate: Estimate) -> _Told:
    joint, world_from_camera = estimate.joints[edit.joint], setting.cameras.world_from_camera
    if edit.action == "line":
        frame = edit.clicks[0].frame
        pin = LinePin(
            edit.joint, frame, rotate(world_from_camera[frame], _rays(setting, edit.clicks)), world_from_camera
        )
        return _Told("hinge", (pin, *(other for other in told.pins if isinstance(other, FlipPin))))
    if edit.action == "flip":
        if joint.kind == "free":
            raise KinerigError(f"Joint {edit.joint + 1} is a free part, which has no axis to flip.")
        middle = len(estimate.frames) // 2
        frame, pose = int(estimate.frames[middle]), estimate.camera_from_parts()[joint.parent, middle]
        axis, sight = rotate(pose, joint.axis), unit(transform(estimate.camera_from_base[middle], setting.centre))
        towards, away = rotate(world_from_camera[frame], np.array([axis - 2 * sight * (sight @ axis), axis]))
        flip = FlipPin(edit.joint, frame, towards, away, world_from_camera)
        return _Told(joint.kind, (*(other for other in told.pins if isinstance(other, LinePin)), flip))
    assert edit.action in ("hinge", "slide", "free")
    return _Told(edit.action, told.pins if edit.action == joint.kind else ())


def _mirrored(estimate: Estimate, index: int, pin: Pin) -> Joint:
    """The joint as the flip asks for it. A mirror also reverses the sense of a turn."""
    assert isinstance(pin, FlipPin)
    joint, at = estimate.joints[index], int(np.searchsorted(estimate.frames, pin.frame))
    axis = rotate(
        invert(pin.world_from_camera[pin.frame] @ estimate.camera_from_parts()[joint.parent, at]), pin.towards
    )
    return replace(joint, axis=axis, values=-joint.values if joint.kind == "hinge" else joint.values)


def _retracked(corrector: _Corrector, estimate: Estimate, index: int, flips: bool) -> Estimate:
    """Where depth is measured, the part's own tracks settle the joint again."""
    estimate, search, told = estimate.resting_at(0), corrector.search(estimate), corrector.told[index]
    joint, errors = estimate.joints[index], part_errors(estimate, search.tracks)
    owners = with_neighbours(search.tracks, decisive_parts(errors), errors.min(0) > EXPLAINED, index + 1)
    starts = [_mirrored(estimate, index, told.pins[-1]) if flips else joint]
    if told.kind and told.kind != joint.kind:  # by way of a free part, since a slide holds no hint of a hinge's axis
        centre = part_centre(search, estimate, owners, index + 1)
        loose = estimate.with_joint(index, joint_from("free", joint.parent, joint.steps(), centre))
        steps = (
            replace(search, priors=track_priors(corrector.motion.setting))
            .coaxed(loose, owners, index + 1)
            .joints[index]
            .steps()
        )
        starts = [joint_from(told.kind, joint.parent, steps, centre)]
        starts += [
            found
            for found in corrector.motion.estimate.resting_at(0).joints
            if (found.kind, found.parent) == (told.kind, joint.parent)
        ]
    fitted = [search.coaxed(estimate.with_joint(index, start), owners, index + 1) for start in starts]
    return min(fitted, key=search.cost_of).resting_at(0)


def _reguessed(corrector: _Corrector, estimate: Estimate, index: int, flips: bool) -> Estimate:
    """From one side, the contest is held again among guesses that keep to what was said."""
    side, told, joint = corrector.side(), corrector.told[index], estimate.joints[index]
    if told.kind == "free":
        centre = estimate.solids.centre[estimate.solids.part == index + 1].mean(0)
        freed = estimate.with_joint(index, joint_from("free", joint.parent, joint.steps(), centre))
        return adjust(freed, side.evidence(Detail()), everything(freed, True, True), 25)[0]

    def propose(sweep: Sweep, rng: np.random.Generator) -> Joint:
        guess = random_joint(sweep, rng, told.kind)
        axis, origin = guess.axis, guess.origin
        for pin in told.pins:
            if isinstance(pin, FlipPin):
                axis = unit(pin.towards + 0.2 * rng.normal(size=3))
            else:
                eye = pin.world_from_camera[pin.frame, :3, 3]
                across = unit(np.cross(*pin.rays) + 1e-12) * (
                    np.linalg.norm(np.diff(pin.rays, axis=0)) > 0.2 * side.outlines.radius
                )
                axis, origin = (
                    unit(axis - across * (across @ axis)),
                    eye + unit(pin.rays.mean(0)) * np.linalg.norm(origin - eye),
                )
        return replace(joint_along(sweep, rng, guess.kind, axis, origin), parent=joint.parent)

    if len(estimate.joints) == 1:
        guesses = first_guesses(side, propose)
    else:
        sweep, rng = (
            sweep_of(estimate, side.outlines, side.setting.centre, side.setting.radius),
            np.random.default_rng(0),
        )
        course = joint.values.reshape(len(joint.values), -1)[:, 0]
        sweep = replace(sweep, progress=course / (np.ptp(course) + 1e-9))
        guesses = [estimate.with_joint(index, propose(sweep, rng)) for _ in range(GUESSES)]
    guesses += [estimate] * (joint.kind == told.kind)
    wanted = _mirrored(estimate, index, told.pins[-1]) if flips else None

    def obeys(guess: Estimate) -> bool:
        return wanted is None or same_way(guess.joints[index], wanted)

    guesses += [estimate.with_joint(index, wanted)] if wanted else []
    ranked = contest(side, list(filter(obeys, guesses)), lambda _: None, index)
    ranked = [each for each in ranked if obeys(each.estimate)] or ranked
    corrector.told[index] = replace(told, lead=lead_of(side, ranked, index))
    return ranked[0].estimate


def _added(corrector: _Corrector, estimate: Estimate, click: Click) -> Estimate:
    setting, search = corrector.motion.setting, corrector.search(estimate)
    ray, frame = _rays(setting, [click])[0], int(np.abs(estimate.frames - click.frame).argmin())
    gaps = np.nan_to_num(np.linalg.norm(search.tracks.seen[:, frame, :2] - ray[:2], axis=1), nan=np.inf)
    near = gaps < NEAR_CLICK * setting.radius * search.tracks.expected[frame]
    if corrector.motion.measured:
        found = joint_at(search, estimate, frame, np.argsort(gaps)[: near.sum()])
        if found is None:
            raise KinerigError(
                f"Nothing near the click on frame {click.frame} moves by itself: click on a part while it moves."
            )
        corrector.told.append(_Told())
        return absorbing(search, found, len(found.joints)).resting_at(0)

    side = corrector.side()
    rng, index = np.random.default_rng(0), len(estimate.joints)
    sweep = sweep_of(estimate, side.outlines, setting.centre, setting.radius)
    clicked = transform(invert(estimate.camera_from_base[frame]), ray / search.tracks.expected[frame])
    guesses = track_guesses(side, estimate, search.tracks.pick(near), random_joint)
    for _ in range(GUESSES):
        joint = random_joint(sweep, rng)
        cloud = transform(invert(joint.steps()[frame]), clicked + 0.1 * setting.radius * rng.normal(size=(20, 3)))
        guesses.append(with_random_boxes(estimate.with_joint(index, joint), sweep, rng, cloud))
    ranked = contest(side, guesses + (first_guesses(side, random_joint) if not index else []), lambda _: None)
    corrector.told.append(_Told(lead=lead_of(side, ranked)))
    return ranked[0].estimate
