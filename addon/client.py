"""The backend's command line, as jobs. Needs no bpy."""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..backend.errors import KinerigError
from .jobs import Job, Progress, failure, run


@dataclass(frozen=True)
class Backend:
    python: Path
    online: bool

    def call(self, command: str, footage: Path, **options: object) -> Job[dict[str, Any]]:
        """Options that are None are left out. The result is the backend's last message."""
        words = [f"--{name}={value}" for name, value in options.items() if value is not None]
        arguments: list[str | Path] = [self.python, "-m", "kinerig", command, *words, "--", footage]
        ended = yield from run(arguments, latest_progress, {} if self.online else {"HF_HUB_OFFLINE": "1"})
        last = last_message(ended.lines)
        if "error" in last:
            raise KinerigError(last["error"])
        if ended.code == 1 and len(ended.complaints) == 1:  # how a command with no JSON output gives its sentence
            raise KinerigError(ended.complaints[0])
        if ended.code:
            raise failure("The backend", ended)
        return last


def latest_progress(lines: list[str]) -> Progress:
    message = last_message([line for line in lines if '"stage"' in line])
    return Progress(message.get("stage", "Starting"), message.get("fraction", 0), message.get("seconds_left"))


def last_message(lines: list[str]) -> dict[str, Any]:
    """Native libraries may print between the backend's lines."""
    for line in reversed(lines):
        with suppress(ValueError):
            if isinstance(message := json.loads(line), dict):
                return message
    return {}
