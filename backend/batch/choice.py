"""Checking where work is to run, before Dask is loaded."""

from importlib.util import find_spec

from ..errors import KinerigError

EXTRA = ("distributed", "cryptography", "charset_normalizer")


def check_choice(workers: int | None, scheduler: str | None) -> None:
    if not all(map(find_spec, EXTRA)):
        raise KinerigError('Batches and split renders need Dask: run pip install ".[batch]" in Kinerig\'s folder.')
    if workers is not None and scheduler is not None:
        raise KinerigError("--workers is for a local cluster, and a scheduler has its own: give only one of them.")
    if workers is not None and workers < 1:
        raise KinerigError(f"The number of workers must be at least 1, not {workers}.")
