"""Set Kinerig up in .venv, then turn the sample into a .blend and a preview video, run the tests or build the zip."""

import argparse
import importlib.util
import itertools
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
SAMPLE_BOX = "121,116,525,435"  # as sample/README.md gives it
BPY_PYTHONS = ("3.11", "3.13")  # bpy is built for no others


def set_up() -> Path:
    """The Python of .venv, which is built by the same code as the add-on's Set Up Backend."""
    spec = importlib.util.spec_from_file_location("kinerig", ROOT / "__init__.py")
    assert spec is not None
    sys.modules["kinerig"] = importlib.util.module_from_spec(spec)  # the checkout's folder may have any name
    from kinerig.addon.environment import Environment
    from kinerig.addon.jobs import Progress, wait
    from kinerig.backend.errors import KinerigError

    stages = set()

    def show(progress: Progress) -> None:
        if progress.stage not in stages:
            stages.add(progress.stage)
            print(f"{progress.stage}...", flush=True)

    environment = Environment(ROOT / ".venv", extras=("blender", "dev"), editable=True, pythons=BPY_PYTHONS)
    try:
        if not environment.is_ready():
            wait(environment.set_up(), show)
    except KinerigError as error:
        sys.exit(str(error))
    return environment.python


def run(*command: object) -> None:
    if code := subprocess.run([str(word) for word in command], cwd=ROOT).returncode:
        sys.exit(code)


def sample(python: Path, options: list[str]) -> None:
    take = Path("out", "chest.take")
    names = itertools.chain(["chest"], (f"chest-{number}" for number in itertools.count(2)))
    blend = next(path for name in names if not os.path.lexists(ROOT / (path := Path("out", f"{name}.blend"))))
    run(python, "-m", "kinerig", "reconstruct", Path("sample", "chest.mp4"), "--box", SAMPLE_BOX, "-o", take, *options)
    run(python, "-m", "kinerig", "export", take, blend)


def test(python: Path, options: list[str]) -> None:
    run(python, "-m", "pytest", *options)


def build_zip(python: Path, _: list[str]) -> None:
    run(python, Path("tools", "extension.py"), Path("dist", "kinerig.zip"))


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036 - this script is run by whichever Python the machine has
        sys.exit(f"Kinerig needs Python {' or '.join(BPY_PYTHONS)}: run this script with one of those.")
    jobs = {"sample": sample, "test": test, "zip": build_zip}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", nargs="?", choices=jobs, default="sample")
    parser.add_argument("options", nargs=argparse.REMAINDER, help="passed on to kinerig reconstruct or pytest")
    arguments = parser.parse_args()
    jobs[arguments.job](set_up(), arguments.options)


if __name__ == "__main__":
    main()
