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
    from .take.types import Take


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

    def finish(self, take: Path, summary: str, details: list[str]) -> None:
        self._line(take=str(take), summary=summary)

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

    def finish(self, take: Path, summary: str, details: list[str]) -> None:
        self.say("\n".join([summary, *details]))

    def say(self, text: str) -> None:
        self._bar.live.stop()
        print(text, file=self._out)

    def fail(self, sentence: str) -> None:
        self._bar.live.stop()
        print(" ".join(sentence.splitlines()), file=sys.stderr)


def summarise(take: Take) -> str:
    kinds = [joint.kind for joint in take.skeleton.joints]
    counts = [f"{n} {kind}{'s' * (n > 1)}" for kind in ("hinge", "slide") if (n := kinds.count(kind))]
    return f"Found {' and '.join(counts) or 'no joint'} in {take.clip.frame_count} frames"


def describe_joints(take: Take) -> list[str]:
    length = float((take.surface.vertices.max(axis=0) - take.surface.vertices.min(axis=0)).max())
    lines = []
    for number, joint in enumerate(take.skeleton.joints, 1):
        travel = joint.limits[1] - joint.limits[0]
        if joint.kind == "hinge":
            amount = f"{math.degrees(travel):.0f} degrees"
        else:
            amount = f"{travel:.3g} units ({travel / length:.0%} of the object's length)"
        parent = f"part {joint.parent}" if joint.parent else "the base"
        lines.append(f"  Part {number}: {joint.kind} on {parent}, travel {amount}")
    return lines
