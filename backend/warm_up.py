"""Compiling the kernels ahead of a first job, on a toy: the real stages ask for exactly the right ones."""

import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def is_warm() -> bool:
    """Whether the costliest kernel has ever been cached."""
    from .solve.terms.tracks import track_terms

    return any(Path(track_terms.stats.cache_path).glob(f"*.{track_terms.__name__}-*.nbi"))


@contextmanager
def warming_up() -> Iterator[None]:
    """Meanwhile, in a process of its own, since the compiler would hold up this one's Python. If that fails, each
    kernel is compiled when it is needed."""
    if is_warm():
        yield
        return
    command = [sys.executable, "-P", "-m", __name__]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as helper:
        try:
            yield
        finally:
            helper.kill()


def _end_with_the_job() -> None:
    """However the job dies, its end of the pipe closes."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


if __name__ == "__main__":
    threading.Thread(target=_end_with_the_job, daemon=True).start()
    from .toy import reconstruct_toy

    reconstruct_toy()
