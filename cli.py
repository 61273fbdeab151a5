"""The `kinerig` command, and the settings of its process."""

import atexit
import ctypes
import gc
import os
import platform
import signal

import typer

from .commands.batch import batch, runner
from .commands.export import export
from .commands.pretrain import pretrain
from .commands.reconstruct import first_frame, reconstruct
from .commands.render import render

app = typer.Typer(
    help="Turn a video of a thing that opens, folds or slides into a rigged, keyed, textured model.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(reconstruct)
app.command()(export)
app.command()(render)
app.command()(batch)
app.command(hidden=True)(runner)
app.command()(first_frame)
app.command()(pretrain)


@app.command()
def warm_up() -> None:
    """Compile a rig's kernels now, so that the first job need not."""
    from .backend.toy import reconstruct_toy

    reconstruct_toy()


def keep_freed_memory() -> None:
    """glibc hands each large array back to the system, and a third of the model's time goes to faulting it in again."""
    if platform.libc_ver()[0] == "glibc":
        mallopt, trim_threshold, mmap_threshold = ctypes.CDLL(None).mallopt, -1, -3
        mallopt(mmap_threshold, 32 << 20)
        mallopt(trim_threshold, 256 << 20)


def main() -> None:
    # Python's handler would wait for compiled code to return. Every write is atomic, so dying at once is safe.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # On macOS, torch and pycolmap each bring an OpenMP runtime, and the second to load aborts without this.
    os.environ.setdefault("KMP_DUPLICATE_LIB_OK", "TRUE")
    # Threads that spin for long while they wait make the model four times slower beside a busy Blender.
    os.environ.setdefault("GOMP_SPINCOUNT", "5000")
    # The solver's matrices are too small to share out, and it runs threads of its own.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # The libraries bring a million lasting objects, which the collector would walk again and again, and at the exit.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    keep_freed_memory()
    app(prog_name="kinerig")
