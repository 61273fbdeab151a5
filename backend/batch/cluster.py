"""A Dask cluster for one run, this machine's own or another's, and handing it tasks."""

import logging
import shutil
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, TypeVar
from uuid import uuid4

import dask
import psutil
from dask.system import CPU_COUNT
from distributed import Client, Future, KilledWorker, LocalCluster
from distributed.comm import get_address_host_port, parse_address
from distributed.system import MEMORY_LIMIT

from ..errors import KinerigError
from ..progress import Update
from ..workspace import code_digests
from .runner import close_idle
from .tasks import Bench, Terms, Unfit, perform, unfitness

T = TypeVar("T")

LOOPBACK = "127.0.0.1"
MEMORY_PER_WORKER = 3 << 30  # bytes: twice what a short clip takes, as long ones take more
GPU_WORKERS = 2  # each loads the models into the one card's memory
CONNECT_SECONDS = 10.0  # for a scheduler to answer
DESERTED_SECONDS = 120.0  # without any worker, after which a run gives up; time enough for one to be restarted
LOOK_SECONDS = 1.0  # between looks at how many workers there are
# Tasks only wait for a runner, so Dask's profiler and its watch on memory would cost time and see nothing.
LOCAL_SETTINGS = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.admin.tick.interval": "500ms",
    "distributed.diagnostics.nvml": False,
}


class Cluster:
    """Made by `open_cluster`."""

    def __init__(self, client: Client, terms: Terms, note: Callable[[str], None]) -> None:
        self._client, self._terms, self._note, self._count = client, terms, note, 0
        self._events: SimpleQueue[Future | dict[str, Any]] = SimpleQueue()
        self._looked = self._manned = time.monotonic()
        client.subscribe_topic(terms.topic, lambda event: self._events.put(event[1]))
        self._look()
        if not self.slots:
            note("The scheduler has no worker yet, so Kinerig waits for one.")
        while not self.slots:
            time.sleep(LOOK_SECONDS)
            self._look()

    @property
    def slots(self) -> int:
        """Tasks that run at once."""
        return sum(self._terms.slots.values())

    def check_workers(self) -> None:
        for worker, reason in self._client.run(unfitness, self._terms, on_error="return").items():
            if isinstance(reason, str):
                raise Unfit(f"The worker {worker} {reason}.")
            if reason and not isinstance(reason, OSError):  # one that has just died does no harm
                raise Unfit(f"The worker {worker} cannot load this Kinerig: install it on every machine.")

    def run(
        self, tasks: Sequence[Callable[[Bench], T]], listener: Callable[[int, Update], None]
    ) -> Iterator[tuple[int, T | Exception]]:
        """Each task's number and its result or error, as they end. Dask gives a dead worker's task to another.

        No more are handed out than can run, so that none waits behind a long one while a worker is idle.
        """
        first, self._count = self._count, self._count + len(tasks)
        waiting, running = deque(range(len(tasks))), dict[Future, int]()
        while waiting or running:
            while waiting and len(running) < self.slots:
                number = waiting.popleft()
                key = f"{self._terms.topic}-{first + number}"
                future = self._client.submit(perform, tasks[number], self._terms, first + number, key=key)
                future.add_done_callback(self._events.put)
                running[future] = number
            try:
                event = self._events.get(timeout=LOOK_SECONDS)
            except Empty:
                event = None
            if isinstance(event, dict) and (number := event["task"] - first) in running.values():
                listener(number, Update(event["stage"], event["fraction"], event["seconds_left"]))
            elif isinstance(event, Future) and event in running:
                yield running.pop(event), _outcome(event)
            if time.monotonic() - self._looked >= LOOK_SECONDS:
                self._look()

    def _look(self) -> None:
        try:
            workers = self._client.scheduler_info(n_workers=-1)["workers"].values()
        except (OSError, KeyError) as error:
            raise _lost() from error
        slots, self._looked = Counter[str](), time.monotonic()
        for worker in workers:
            slots[worker["host"]] += worker["nthreads"]
        self._terms = replace(self._terms, slots=dict(slots))
        if slots:
            self._manned = self._looked
        elif self._looked - self._manned > DESERTED_SECONDS:
            raise KinerigError(f"The scheduler has had no worker for {DESERTED_SECONDS:.0f} seconds.")


@contextmanager
def open_cluster(
    workers: int | None, scheduler: str | None, tasks: int, reads: Path, scratch: Path, note: Callable[[str], None]
) -> Iterator[Cluster]:
    """Workers must see `reads`, and the output's `scratch` folder, which its owner clears."""
    topic = f"kinerig-{uuid4().hex}"
    if scheduler is None:
        with _quiet(), _local_client(min(workers or default_workers(), tasks), scratch / topic) as client:
            yield Cluster(client, Terms(topic), note)
        return
    with _quiet(), _connect(scheduler) as client:
        proof = scratch / topic  # only a shared file system shows a new file to the workers
        proof.touch()
        cluster = Cluster(client, Terms(topic, code_digests(), (reads, proof)), note)
        cluster.check_workers()
        yield cluster


def default_workers() -> int:
    """A job gains less from a second core than a second job does."""
    memory = min(MEMORY_LIMIT, psutil.virtual_memory().available)
    most = GPU_WORKERS if shutil.which("nvidia-smi") else CPU_COUNT
    return max(min(CPU_COUNT, memory // MEMORY_PER_WORKER, most), 1)


@contextmanager
def _local_client(workers: int, scratch: Path) -> Iterator[Client]:
    """All of it lives in this process, so nothing outlasts a kill.

    Whoever reaches a scheduler can run code through it, so it takes a key that this run alone has.
    """
    web = f"{LOOPBACK}:0"
    with (
        dask.config.set(LOCAL_SETTINGS | {"temporary-directory": str(scratch)}),
        LocalCluster(
            n_workers=1,
            threads_per_worker=workers,
            processes=False,
            host=LOOPBACK,
            protocol="tls://",
            security=True,
            memory_limit=None,
            dashboard_address=web,
            worker_dashboard_address=None,
            scheduler_kwargs={"dashboard": False},
            silence_logs=False,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        for server in (cluster.scheduler, *cluster.workers.values()):
            cluster.loop.add_callback(server.http_server.stop)
        shutil.rmtree(scratch, ignore_errors=True)  # Dask insists on making it, and has nothing to put there
        try:
            yield client
        finally:
            close_idle()


def _connect(address: str) -> Client:
    """A client that fails for any reason but silence hangs as it is collected, so the address is checked first."""
    try:
        is_address = 0 < get_address_host_port(address)[1] < 1 << 16
    except ValueError:
        is_address = False
    if not is_address:
        raise KinerigError(f"{address!r} is not a scheduler's address, such as tcp://HOST:8786.")
    if parse_address(address)[0] in ("tls", "wss") and not dask.config.get("distributed.comm.tls.client.cert"):
        raise KinerigError(f"{address} needs a certificate: set distributed.comm.tls in Dask's configuration.")
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except OSError as error:
        raise KinerigError(f"No Dask scheduler answers at {address}.") from error


@contextmanager
def _quiet() -> Iterator[None]:
    """What matters in Dask's log reaches the user as a sentence."""
    loggers = {logger: logger.level for logger in map(logging.getLogger, ("distributed", "distributed.client"))}
    for logger in loggers:
        logger.setLevel(logging.CRITICAL + 1)
    try:
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1GB"}):
            yield
    finally:
        for logger, level in loggers.items():
            logger.setLevel(level)


def _outcome(future: Future) -> Any:
    try:
        outcome = future.result()
    except KilledWorker:
        return KinerigError("Each worker that tried it died, perhaps for lack of memory.")
    except (CancelledError, OSError) as error:
        raise _lost() from error
    except (ImportError, RuntimeError) as error:
        raise Unfit("The scheduler or a worker cannot load this Kinerig: install it on every machine.") from error
    if isinstance(outcome, Unfit):
        raise outcome
    return outcome


def _lost() -> KinerigError:
    return KinerigError("The connection to the scheduler was lost: run the same command again to resume.")
