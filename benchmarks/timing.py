"""What the benchmarks of speed share. Timing the command needs Linux or macOS."""

import os
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple

import numpy as np

MEMORY_UNIT = 1 if sys.platform == "darwin" else 1024  # bytes, in which the system gives a process's peak


class Cost(NamedTuple):
    seconds: float
    processor_seconds: float
    gigabytes: float  # at the peak


def kinerig(*words: object, **environment: str) -> Cost:
    command = [sys.executable, "-m", "kinerig", *map(str, words)]
    with tempfile.TemporaryFile("w+") as log:
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=log, stderr=log, env=os.environ | environment)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        if process.returncode:
            log.seek(0)
            sys.exit(f"{command} failed:\n{log.read()[-2000:]}")
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * MEMORY_UNIT / 2**30)


def back_and_forth(count: int, length: int) -> np.ndarray:
    """Which of `count` frames each of `length` shows."""
    return count - 1 - np.abs(np.arange(length) % (2 * count - 2) - (count - 1))


def print_head(*titles: str) -> None:
    print_row(*titles)
    print("|---" * len(titles) + "|")


def print_row(*cells: object) -> None:
    print("|", *(f"{cell:.2f} |" if isinstance(cell, float) else f"{cell} |" for cell in cells), flush=True)
