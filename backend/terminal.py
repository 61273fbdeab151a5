"""What the command line shows: a bar for people, or JSON lines for programs."""

from __future__ import annotations

import json
import math
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from .progress import Update
    from .take.shot import Rendered
    from .take.store import AnyTake
    from .take.types import Joint, JointKind, Take

KIND_NAMES: dict[JointKind, str] = {"hinge": "hinge", "slide": "slide", "free": "free part"}


def claim_stdout() -> TextIO:
    """The real standard output. Whatever a library prints from now on, even in C, goes to standard error."""
    sys.stdout.flush()
    claimed = open(os.dup(1), "w", buffering=1, encoding=sys.stdout.encoding, errors="backslashreplace")  # noqa: SIM115
    os.dup2(2, 1)
    return claimed


class JsonLines:
    def __init__(self) -> None:
        self._out = claim_stdout()

    def update(self, update: Update) -> None:
        self._line(stage=update.stage, fraction=round(update.fraction, 4), seconds_left=round(update.seconds_left, 1))

    def note(self, sentence: str) -> None:
        self._line(note=sentence)

    def finish(self, folder: Path, take: AnyTake) -> None:
        self._line(take=str(folder), summary=summarise(take), doubtful=bool(take.assessment.doubts))

    def deliver(self, rendered: Rendered) -> None:
        self._line(files=list(map(str, rendered.files)), pictures=rendered.pictures, reused=rendered.reused)

    def fail(self, sentence: str) -> None:
        self._line(error=" ".join(sentence.splitlines()))

    def _line(self, **entries: object) -> None:
        print(json.dumps(entries), file=self._out)


class Terminal:
    """Progress and errors go to standard error, results to standard output."""

    def __init__(self) -> None:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

        self._out = claim_stdout()
        columns = TextColumn("{task.description:<20}"), BarColumn(), TaskProgressColumn(), "{task.fields[left]}"
        self._bar = Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=4)
        self._task = self._bar.add_task("", total=1, left="")
        self._stage = ""

    def update(self, update: Update) -> None:
        minutes, seconds = divmod(math.ceil(update.seconds_left), 60)
        left = f"{minutes}:{seconds:02} left"
        if self._bar.console.is_interactive:
            self._bar.update(self._task, description=update.stage, completed=update.fraction, left=left)
            if not self._stage:
                self._bar.start()
                self._bar.console.show_cursor()  # Ctrl-C leaves no chance to bring it back
        elif update.stage != self._stage:
            print(f"{update.stage} ({update.fraction:.0%}, {left})", file=sys.stderr)
        self._stage = update.stage

    def note(self, sentence: str) -> None:
        self._bar.console.print(sentence, markup=False, emoji=False, highlight=False, soft_wrap=True)

    def finish(self, folder: Path, take: AnyTake) -> None:
        self.say("\n".join([summarise(take), *describe_joints(take), f"Preview: {take.preview}"]))

    def deliver(self, rendered: Rendered) -> None:
        self.say(rendered.summary)

    def say(self, text: str) -> None:
        self._bar.live.stop()
        print(text, file=self._out)

    def fail(self, sentence: str) -> None:
        self._bar.live.stop()
        print(" ".join(sentence.splitlines()), file=sys.stderr)


def summarise(take: AnyTake) -> str:
    from .take.capture import Capture, SplatSet
    from .take.soft import SoftTake

    doubt = ", but the result is doubtful" if take.assessment.doubts else ""
    if isinstance(take, Capture):
        held = f"{len(take.set.gaussians.part):,} Gaussians" if isinstance(take.set, SplatSet) else "a radiance field"
        return f"Captured {take.clip.frame_count} frames as {held}{doubt}"
    if isinstance(take, SoftTake):
        spans = f"{len(take.spans)} span{'s' * (len(take.spans) > 1)}"
        return f"Followed a soft subject through {take.clip.frame_count} frames, in {spans}{doubt}"
    kinds = [joint.kind for joint in take.skeleton.joints]
    counts = [f"{n} {name}{'s' * (n > 1)}" for kind, name in KIND_NAMES.items() if (n := kinds.count(kind))]
    return f"Found {' and '.join(counts) or 'no joint'} in {take.clip.frame_count} frames{doubt}"


def describe_joints(take: AnyTake) -> list[str]:
    """A line per joint with its doubts beneath, and then the doubts about the whole."""
    from .take.types import Take

    def doubts(about: int | None) -> list[str]:
        indent = "  " if about is None else "    "
        return [f"{indent}Doubt: {each.reason} {each.advice}" for each in take.assessment.doubts if each.joint == about]

    if not isinstance(take, Take):
        return doubts(None)
    lines, confidence = [], take.assessment.confidence
    for index, joint in enumerate(take.skeleton.joints):
        parent = f"part {joint.parent}" if joint.parent else "the base"
        facts = [f"{joint.kind} on {parent}"]
        if joint.kind != "free":
            facts.append(f"travel {_travel(take, joint)}")
        if index < len(confidence):
            facts.append(f"confidence {confidence[index]:.0%}")
        lines += [f"  Part {index + 1}: {', '.join(facts)}", *doubts(index)]
    return lines + doubts(None)


def _travel(take: Take, joint: Joint) -> str:
    amount, unit, share = measure_travel(take, joint)
    return f"{amount:.0f} {unit}" if share is None else f"{amount:.3g} {unit} ({share:.0%} of the object's length)"


def measure_travel(take: Take, joint: Joint) -> tuple[float, str, float | None]:
    """How far it moves, in "degrees", "m" or "units"; and, but for a hinge, that as a share of the object's length."""
    from .take.scaling import is_in_metres, longest_side

    if joint.kind == "free":
        travel = max(math.hypot(*shift) for shift in joint.values[:, 3:])
    else:
        travel = joint.limits[1] - joint.limits[0]
    if joint.kind == "hinge":
        return math.degrees(travel), "degrees", None
    unit = "m" if is_in_metres(take) else "units"
    return travel, unit, travel / longest_side(take)
