"""Long work in another process, followed without threads. Needs no bpy.

A job is a generator that never blocks. Each `next` gives its latest progress, and closing it ends its process.
"""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from ..backend.errors import KinerigError

T = TypeVar("T")

POLL_SECONDS = 0.1  # between looks at a job: smooth for a progress bar, and no load to speak of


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
    # Files, unlike pipes, never block the reader or the writer on any system.
    with tempfile.TemporaryDirectory(prefix="kinerig-", ignore_cleanup_errors=True) as scratch:
        output, errors = Path(scratch, "output"), Path(scratch, "errors")
        # What a killed process leaves among its temporary files then goes with the folder.
        process = start(command, clean_variables() | {"TMPDIR": scratch} | dict(variables), output, errors)
        try:
            while process.poll() is None:
                yield describe(read(output).split("\n")[:-1])
        finally:
            stop(process)
        return Exit(process.returncode, read(output).splitlines(), read(errors).splitlines())


def read(log: Path) -> str:
    return log.read_text(encoding="utf-8", errors="replace")


def start(command: Sequence[str | Path], variables: dict[str, str], output: Path, errors: Path) -> subprocess.Popen:
    with output.open("wb") as stdout, errors.open("wb") as stderr:
        try:
            return subprocess.Popen(
                command,
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
        except OSError as error:
            raise KinerigError(f"{command[0]} could not be started: {error.strerror}.") from error


def stop(process: subprocess.Popen) -> None:
    """End the process and all that it started, at once. A take's stages are atomic, so nothing needs time to finish."""
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):  # the group has gone; macOS says so with the latter
            os.killpg(process.pid, signal.SIGKILL)
    elif process.poll() is None:
        tree = ["taskkill", "/T", "/F", "/PID", str(process.pid)]
        subprocess.run(tree, capture_output=True, creationflags=subprocess.CREATE_NO_WINDOW)
    process.wait()


def failure(what: str, ended: Exit) -> KinerigError:
    """One sentence for a process that gave none. All that it said goes to the console."""
    print(*ended.complaints, sep="\n", file=sys.stderr)
    said = list(filter(None, map(str.strip, ended.complaints)))
    said = [line for line in said if line.startswith("ERROR: ")] or said  # pip follows its errors with advice
    if ended.code < 0 or not said:
        return KinerigError(f"{what} stopped with code {ended.code}, perhaps for lack of memory.")
    return KinerigError(f"{what} failed: {said[-1].removeprefix('ERROR: ').rstrip('.')}.")
