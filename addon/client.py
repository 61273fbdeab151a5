"""The backend's command line, as jobs. Needs no bpy."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..backend.errors import KinerigError
from ..backend.take.hints import Recipe, Subject
from ..backend.take.shot import Delivery, Rendered
from ..backend.take.words import recipe_words
from .jobs import Job, Progress, failure, run

MEASURE = """
import json, pathlib, sys
from kinerig.backend.footage.decode import open_source
from kinerig.backend.errors import KinerigError
try:
    source = open_source(pathlib.Path(sys.argv[1]))
    print(json.dumps({"frame_count": source.expected_count, "size": source.size}))
except KinerigError as error:
    print(json.dumps({"error": str(error)}))
"""


@dataclass(frozen=True)
class Backend:
    python: Path
    online: bool

    def reconstruct(
        self, recipe: Recipe, take: Path, subject: Subject = "rig", is_correction: bool = False
    ) -> Job[tuple[str, ...]]:
        """Returns the backend's notes."""
        words = [f"--output={take}", *recipe_words(recipe), "--progress=json"]
        words += [f"--subject={subject}"] * (subject != "rig") + ["--correction"] * is_correction
        return notes((yield from self.call("-m", "kinerig", "reconstruct", *words, "--", recipe.footage)))

    def save_frame(self, footage: Path, frame: int, picture: Path) -> Job[None]:
        words = [f"--output={picture}", f"--frame={frame}", "--overwrite"]
        yield from self.call("-m", "kinerig", "first-frame", *words, "--", footage)

    def render(self, take: Path, shot: Path, delivery: Delivery, inserts: Path | None, folder: Path) -> Job[Rendered]:
        values = {"output": folder, "shot": shot, "inserts": inserts, "progress": "json"}
        values |= {"format": delivery.format, "inpainter": delivery.inpainter, "model": delivery.model}
        switches = {
            "preview": delivery.inpainter is None,
            "no-tune": not delivery.tune,
            "clean-plate": not delivery.subject,
            "hide-hands": not delivery.movers,
            "overwrite": delivery.overwrite,
        }
        words = [f"--{name}={value}" for name, value in values.items() if value]
        words += [f"--{name}" for name, is_on in switches.items() if is_on]
        words += [f"--pass={name}" for name in delivery.passes]
        *_, answer = messages((yield from self.call("-m", "kinerig", "render", *words, "--", take)), "files")
        return Rendered(tuple(map(Path, answer["files"])), answer["pictures"], answer["reused"])

    def measure(self, footage: Path) -> Job[tuple[int, tuple[int, int]]]:
        """The number of frames and their size as displayed. Blender's own count trusts the file's header."""
        *_, answer = messages((yield from self.call("-c", MEASURE, footage)), "frame_count")
        return answer["frame_count"], tuple(answer["size"])

    def call(self, *arguments: str | Path) -> Job[list[str]]:
        """Returns the lines that it printed."""
        variables = {} if self.online else {"HF_HUB_OFFLINE": "1"}
        ended = yield from run([self.python, *arguments], latest_progress, variables)
        if errors := list(messages(ended.lines, "error")):
            raise KinerigError(errors[-1]["error"])
        if ended.code == 1 and len(ended.complaints) == 1:  # how a command with no JSON output gives its sentence
            raise KinerigError(ended.complaints[0])
        if ended.code:
            raise failure("The backend", ended)
        return ended.lines


def latest_progress(lines: list[str]) -> Progress:
    last: dict[str, Any] = next(messages(reversed(lines), "stage"), {})
    return Progress(last.get("stage", "Starting"), last.get("fraction", 0), last.get("seconds_left"), notes(lines))


def notes(lines: list[str]) -> tuple[str, ...]:
    return tuple(message["note"] for message in messages(lines, "note"))


def messages(lines: Iterable[str], key: str) -> Iterator[dict[str, Any]]:
    """Those that have this key. Native libraries may print between the backend's lines."""
    quoted = f'"{key}"'
    for line in (line for line in lines if quoted in line):
        with suppress(ValueError):
            if isinstance(message := json.loads(line), dict) and key in message:
                yield message
