"""What happens on a Dask worker: checking that it is fit for a run, and minding a task while its runner works."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from dask.system import CPU_COUNT
from distributed import get_worker

from ..errors import KinerigError
from ..workspace import code_digests
from .runner import Crashed, Job, own_runner, warm_runner

T = TypeVar("T")

TELL_SECONDS = 0.5  # between one task's reports of progress, which all pass through the scheduler


class Unfit(KinerigError):
    """A worker that would fail every task, so the whole run stops."""


@dataclass(frozen=True)
class Terms:
    """What a run asks of each worker."""

    topic: str  # of its events
    code: list[str] | None = None  # digests of the backend; None where the worker is the command's own process
    paths: tuple[Path, ...] = ()  # that it must see
    slots: dict[str, int] = field(default_factory=dict)  # tasks that each host runs at once, and which share its cores


def unfitness(terms: Terms) -> str | None:
    if terms.code is not None and terms.code != code_digests():
        return "has another version of Kinerig: install the same one on every machine"
    for path in terms.paths:
        if not os.access(path, os.R_OK):
            return f"cannot see {path}: every machine needs the same files under the same paths"
    return None


class Bench:
    """A task's way to run jobs. Their progress and notes go to the command."""

    def __init__(self, terms: Terms, number: int) -> None:
        self._worker, self._topic, self._number = get_worker(), terms.topic, number
        self._key, self._told, self._stage = self._worker.get_current_task(), 0.0, None
        self._threads = max(CPU_COUNT // terms.slots.get(self._worker.ip, self._worker.state.nthreads), 1)
        self.notes: list[str] = []

    def run(self, job: Job, alone: bool = False) -> Any:
        """A job that is `alone` has a process to itself. One that crashes gets a second try, in a new process."""
        with suppress(Crashed), (own_runner if alone else warm_runner)(self._threads) as runner:
            return runner.run(job, self._hear)
        with own_runner(self._threads) as runner:
            return runner.run(job, self._hear)

    def _hear(self, line: dict[str, Any]) -> None:
        # Dask cannot stop a task that has begun, and only marks it when its client has gone.
        task = self._worker.state.tasks.get(self._key)
        if task is None or task.state == "cancelled" or self._worker.status.name in ("closing", "closed"):
            raise InterruptedError
        if "note" in line and line["note"] not in self.notes:
            self.notes.append(line["note"])
        if "stage" in line and (line["stage"] != self._stage or time.monotonic() - self._told >= TELL_SECONDS):
            self._told, self._stage = time.monotonic(), line["stage"]
            self._worker.log_event(self._topic, {"task": self._number, **line})


def perform(task: Callable[[Bench], T], terms: Terms, number: int) -> T | Exception:
    """An error is returned, so that it is not mistaken for one of the cluster's own."""
    if reason := unfitness(terms):  # it may have joined since the run began
        return Unfit(f"The worker {get_worker().address} {reason}.")
    try:
        return task(Bench(terms, number))
    except (KinerigError, OSError) as error:
        return error
    except Exception as error:
        return KinerigError(f"Kinerig has a fault that this task brings out ({error!r}).")
