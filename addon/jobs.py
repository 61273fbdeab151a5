"""Long work in another process, followed without threads. Needs no bpy.

A job is a generator that never blocks. Each `next` gives its latest progress, and closing it ends its process.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from ..backend.errors import KinerigError
from . import guard

T = TypeVar("T")

POLL_SECONDS = 0.1  # between looks at a job: smooth for a progress bar, and no load to speak of
WINDOWS_CRASH = 0xC0000000  # exit codes from here up are what signals are elsewhere


@dataclass(frozen=True)
class Progress:
    stage: str
    fraction: float  # of the whole job
    seconds_left: float | None = None
    notes: tuple[str, ...] = ()  # all so far


Job = Generator[Progress, None, T]


@dataclass(frozen=True)
class Exit:
    code: int
    lines: list[str]  # standard output
    complaints: list[str]  # standard error


def wait(job: Job[T], show: Callable[[Progress], object] = lambda _: None) -> T:
    with closing(job):
        while True:
            try:
                show(next(job))
            except StopIteration as end:
                return end.value
            time.sleep(POLL_SECONDS)


def clean_variables() -> dict[str, str]:
    """This process's variables, less those that would let Blender's or the user's packages into another Python."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    return kept | {"PYTHONNOUSERSITE": "1", "PYTHONSAFEPATH": "1", "PYTHONUTF8": "1", "PYTHONUNBUFFERED": "1"}


def run(
    command: Sequence[str | Path], describe: Callable[[list[str]], Progress], variables: Mapping[str, str] = {}
) -> Job[Exit]:
    """`describe` is given the whole lines printed so far."""
    with ExitStack() as stack:
        scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="kinerig-", ignore_cleanup_errors=True))
        # Files, unlike pipes, never block the reader or the writer on any system.
        output, errors = Path(scratch, "output"), Path(scratch, "errors")
        # What a killed process leaves among its temporary files then goes with the folder.
        variables = clean_variables() | {"TMPDIR": scratch} | dict(variables)
        with output.open("wb") as stdout, errors.open("wb") as stderr:
            process = start(command, env=variables, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr)
        stack.callback(stop, process)
        watch = [sys.executable, "-I", "-S", guard.__file__, str(process.pid), scratch]
        watcher = stack.enter_context(start(watch, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL))
        stack.callback(watcher.kill)
        log, unfinished = stack.enter_context(output.open("rb")), b""
        lines: list[str] = []
        while process.poll() is None:
            *whole, unfinished = (unfinished + log.read()).split(b"\n")
            lines += (line.decode(errors="replace") for line in whole)
            yield describe(lines)
        return Exit(process.returncode, read(output), read(errors))


def read(log: Path) -> list[str]:
    """Text's own `splitlines` would also cut at characters that a file's name can hold."""
    return [line.decode(errors="replace") for line in log.read_bytes().splitlines()]


def start(command: Sequence[str | Path], **options: Any) -> subprocess.Popen:
    try:
        hidden = getattr(subprocess, "CREATE_NO_WINDOW", 0)
        return subprocess.Popen(command, start_new_session=True, creationflags=hidden, **options)
    except OSError as error:
        raise KinerigError(f"{command[0]} could not be started: {error.strerror}.") from error


def stop(process: subprocess.Popen) -> None:
    """End the process and all that it started. A group outlives its leader, but Windows finds a tree by its root."""
    if sys.platform != "win32" or process.poll() is None:
        guard.kill_tree(process.pid)
    process.wait()


def failure(what: str, ended: Exit) -> KinerigError:
    """One sentence for a process that gave none. All that it said goes to the console."""
    print(*ended.complaints, sep="\n", file=sys.stderr)
    said = list(filter(None, map(str.strip, ended.complaints)))
    said = [line for line in said if line.startswith("ERROR: ")] or said  # pip follows its errors with advice
    if not 0 <= ended.code < WINDOWS_CRASH:
        return KinerigError(f"{what} stopped with code {ended.code}, perhaps for lack of memory.")
    if not said:
        return KinerigError(f"{what} stopped with code {ended.code} and no word, perhaps for lack of disk space.")
    return KinerigError(f"{what} failed: {said[-1].removeprefix('ERROR: ').rstrip('.')}.")
