"""The process in which a worker runs its jobs. A crash ends only that, and its libraries stay loaded between jobs.

Jobs reach it as pickles on its standard input. It answers in the JSON lines of the commands, and ends each job with a
line that has an `ended`.
"""

import json
import os
import pickle
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from threading import Thread, Timer
from typing import Any

from ..errors import KinerigError
from ..progress import Update

Listener = Callable[[Update], None]
Note = Callable[[str], None]
Job = Callable[[Listener, Note], object] | list[str]  # a function whose result JSON can hold, or a command's words

LOOK_SECONDS = 0.2  # between looks at whether the work is still wanted
IDLE_SECONDS = 5.0  # for which a runner keeps its memory, in case another job comes
EXIT_SECONDS = 5.0  # in which bpy removes its temporary folder
MOST_JOBS = 50  # for one process, so that whatever a library leaks cannot add up over a thousand clips
THREAD_COUNTS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")


class Crashed(KinerigError):
    """The process died, so the fault may not be the job's."""


class Runner:
    def __init__(self, threads: int) -> None:
        # The very Kinerig that this process has, whatever lies in the working folder.
        variables = {"PYTHONPATH": os.pathsep.join(sys.path), "PYTHONUTF8": "1"}
        variables |= dict.fromkeys(THREAD_COUNTS, str(threads))
        self.threads, self.jobs_done, self._complaints = threads, 0, tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "kinerig", "runner", str(os.getpid())],
            env=os.environ | variables,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._complaints,
        )
        self._lines: SimpleQueue[bytes | None] = SimpleQueue()
        Thread(target=self._read, daemon=True).start()

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def run(self, job: Job, hear: Callable[[dict[str, Any]], None]) -> Any:
        """`hear` gets each line of progress, and an empty one in a silence. If it raises, the process is ended."""
        assert self._process.stdin
        start, error = self._complaints.seek(0, os.SEEK_END), None
        try:
            with suppress(OSError):  # it has died, which its output will show
                self._process.stdin.write(pickle.dumps(job))
                self._process.stdin.flush()
            while (line := self._next_line()) is not None and "ended" not in line:
                error = line.get("error", error)
                hear(line)
        except BaseException:
            self.close()
            raise
        self.jobs_done += 1
        if line is None:
            code = self._process.wait()
            if error:
                raise KinerigError(error)
            said = f": {self._last_complaint(start)}" if code > 0 else ", perhaps for lack of memory."
            raise Crashed(f"The process crashed with code {code}{said}")
        if line["ended"]:
            raise KinerigError(error or self._last_complaint(start))
        return line["result"]

    def close(self, grace: float = 0.0) -> None:
        """Every write is atomic, so no job needs time to finish. `grace` is seconds for a library to tidy up."""
        assert self._process.stdin
        with suppress(OSError, subprocess.TimeoutExpired):
            self._process.stdin.close()
            self._process.wait(grace)
        self._process.kill()
        self._process.wait()
        self._complaints.close()

    def _read(self) -> None:
        assert self._process.stdout
        with self._process.stdout as lines:
            for line in lines:
                self._lines.put(line)
        self._lines.put(None)

    def _next_line(self) -> dict[str, Any] | None:
        try:
            line = self._lines.get(timeout=LOOK_SECONDS)
            return None if line is None else dict(json.loads(line))
        except (Empty, ValueError, TypeError):  # `export` answers in plain words
            return {}

    def _last_complaint(self, start: int) -> str:
        self._complaints.seek(start)
        return self._complaints.read().decode(errors="replace").strip().rpartition("\n")[2]


_idle: list[tuple[Runner, int]] = []  # each with its count of jobs, which tells one rest from the next


@contextmanager
def own_runner(threads: int) -> Iterator[Runner]:
    runner = Runner(threads)
    try:
        yield runner
    finally:
        runner.close(EXIT_SECONDS)


@contextmanager
def warm_runner(threads: int) -> Iterator[Runner]:
    """One that an earlier job of this worker has left, or else a new one."""
    runner = _take_idle(threads) or Runner(threads)
    try:
        yield runner
    finally:
        if runner.is_alive and runner.jobs_done < MOST_JOBS:
            _idle.append(rest := (runner, runner.jobs_done))
            timer = Timer(IDLE_SECONDS, _retire, [rest])
            timer.daemon = True
            timer.start()
        else:
            runner.close()


def close_idle() -> None:
    for rest in list(_idle):
        _retire(rest)


def _take_idle(threads: int) -> Runner | None:
    with suppress(IndexError):
        while True:
            runner, _ = _idle.pop()
            if runner.is_alive and runner.threads == threads:
                return runner
            runner.close()
    return None


def _retire(rest: tuple[Runner, int]) -> None:
    with suppress(ValueError):  # a job has taken it
        _idle.remove(rest)
        rest[0].close()


def serve(parent: int, perform: Callable[[Job], tuple[int, object]]) -> None:
    """The runner's own side. `perform` gives a job's exit status and its result."""
    Thread(target=_die_with, args=[parent], daemon=True).start()
    answers = os.dup(1)
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]  # it is buffered
        os.dup2(answers, 1)  # each command takes standard output for itself
        status, result = perform(pickle.load(sys.stdin.buffer))
        with open(answers, "w", closefd=False) as out:
            print(f"\n{json.dumps({'ended': status, 'result': result})}", file=out)


def _die_with(parent: int) -> None:
    import psutil

    with suppress(psutil.NoSuchProcess):
        worker = psutil.Process(parent)
        while worker.is_running() and worker.status() != psutil.STATUS_ZOMBIE:
            time.sleep(LOOK_SECONDS)
    os._exit(1)
