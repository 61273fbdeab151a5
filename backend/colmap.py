"""pycolmap, loaded so that it leaves the rest of the process alone. Import it from here."""

import signal
import threading
import zlib  # noqa: F401  pycolmap exports a zlib of its own; if it loads first, writing a PNG corrupts the heap

_on_terminate = signal.getsignal(signal.SIGTERM)

import pycolmap  # noqa: E402

# Its logger takes over SIGTERM to print a stack trace, which can deadlock.
if _on_terminate is not None and threading.current_thread() is threading.main_thread():
    signal.signal(signal.SIGTERM, _on_terminate)
pycolmap.logging.minloglevel = int(pycolmap.logging.FATAL)  # it logs each error that it also raises

__all__ = ["pycolmap"]
