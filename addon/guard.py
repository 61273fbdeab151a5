"""Ending a job's processes. As a script, it does that once the program that started it has died, however it died.

It waits for the end of its standard input, a pipe that the system closes with that program.
"""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress


def kill_tree(pid: int) -> None:
    """At once. A take's stages are atomic, so nothing needs time to finish."""
    if sys.platform == "win32":
        tree = [os.path.expandvars(r"%SystemRoot%\System32\taskkill.exe"), "/T", "/F", "/PID", str(pid)]
        subprocess.run(tree, capture_output=True, creationflags=subprocess.CREATE_NO_WINDOW)
    else:
        with suppress(ProcessLookupError, PermissionError):  # the group has gone; macOS says so with the latter
            os.killpg(pid, signal.SIGKILL)


if __name__ == "__main__":
    _, job, scratch = sys.argv
    sys.stdin.buffer.read()
    kill_tree(int(job))
    shutil.rmtree(scratch, ignore_errors=True)
