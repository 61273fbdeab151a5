"""The backend's own Python environment. Set Up Backend and quickstart.py both build theirs here. Needs no bpy."""

import hashlib
import platform
import shutil
import sys
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ..backend.errors import KinerigError
from .jobs import Exit, Job, Progress, failure, run

PROJECT = Path(__file__).parent.parent
SOURCES = ("pyproject.toml", "README.md", "LICENSE", "*.py", "addon/**/*", "backend/**/*", "commands/*.py")
BACKEND_PYTHONS = ("3.11", "3.12", "3.13", "3.14")  # those that torch, numba and pycolmap are all built for
TORCH_INDEX = "https://download.pytorch.org/whl/{build}"
CUDA_BUILD = "cu130"
HALFWAY_LINES = 60  # pip prints about this many lines before a stage is half done
PIP_GAVE_UP = "Retrying (Retry(total=0"  # with no network, its last word is only that it found no such package
FETCH_MODEL = (
    "from kinerig.backend.footage.weights import DEPTH, SAM, model_folder; model_folder(SAM); model_folder(DEPTH)"
)


@dataclass(frozen=True)
class Stage:
    name: str
    start: float  # fractions of the whole set-up
    end: float

    def describe(self, lines: list[str]) -> Progress:
        return Progress(self.name, self.start + (self.end - self.start) * len(lines) / (len(lines) + HALFWAY_LINES))

    def check(self, ended: Exit) -> None:
        if ended.code and any(PIP_GAVE_UP in line for line in ended.complaints):
            raise KinerigError(f"{self.name} failed because the download was cut off: check the internet connection.")
        if ended.code:
            raise failure(self.name, ended)


PYTHON = Stage("Preparing Python", 0, 0.05)
TORCH = Stage("Installing PyTorch", 0.05, 0.3)
LIBRARIES = Stage("Installing libraries", 0.3, 0.85)
MODEL = Stage("Fetching the models", 0.85, 1)


@dataclass(frozen=True)
class Environment:
    folder: Path
    project: Path = PROJECT
    extras: tuple[str, ...] = ()
    editable: bool = False  # runs the project where it lies instead of a copy
    pythons: tuple[str, ...] = BACKEND_PYTHONS

    @property
    def python(self) -> Path:
        return self.folder / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")

    @property
    def stamp(self) -> Path:
        return self.folder / "kinerig-installed"

    @cached_property
    def recipe(self) -> str:
        """Changes with whatever would be installed, so that an updated add-on never talks to an old backend."""
        digest = hashlib.sha256(repr((self.extras, self.editable and self.project)).encode())
        for file in ["pyproject.toml"] if self.editable else source_files(self.project):
            digest.update((self.project / file).read_bytes())
        return digest.hexdigest()

    def is_ready(self) -> bool:
        return self.python.exists() and self.stamp.exists() and self.stamp.read_text() == self.recipe

    def set_up(self) -> Job[None]:
        """Safe to stop and to repeat: what is already installed stays, and the stamp comes last."""
        check_machine(sys.platform, platform.machine())
        scratch = self.folder / "scratch"
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            self.stamp.write_text("")  # also finds a folder that cannot be written, before anything is fetched
            self.forget_half_installed()
            yield from self.create()
            shutil.rmtree(scratch, ignore_errors=True)
            scratch.mkdir()
            yield from self.install_torch(scratch)
            yield from self.install_project(scratch)
            # Not checked: given masks need no model, and a job that does need it tries again and says why it cannot.
            yield from run([self.python, "-c", FETCH_MODEL], MODEL.describe)
            self.stamp.write_text(self.recipe)
        except OSError as error:
            raise KinerigError(f"The backend could not be installed in {self.folder}: {error.strerror}.") from error
        finally:
            shutil.rmtree(scratch, ignore_errors=True)

    def forget_half_installed(self) -> None:
        """A stopped pip can leave a package that looks installed. It writes INSTALLER only after the last file."""
        packages = "Lib/site-packages" if sys.platform == "win32" else "lib/*/site-packages"
        for record in self.folder.glob(f"{packages}/*.dist-info"):
            if not (record / "INSTALLER").exists():
                shutil.rmtree(record)

    def create(self) -> Job[None]:
        if self.python.exists() and not (yield from run([self.python, "-c", "import pip"], PYTHON.describe)).code:
            return
        base = yield from find_python(self.pythons)
        self.python.unlink(missing_ok=True)  # a link to a Python that has since been removed
        PYTHON.check((yield from run([base, "-m", "venv", self.folder], PYTHON.describe)))

    def pip(self, stage: Stage, scratch: Path, *words: str) -> Job[Exit]:
        options = ["--no-input", "--disable-pip-version-check", "--no-compile"]
        # The system's temporary folder is often in memory, and too small for CUDA's wheels.
        return run([self.python, "-m", "pip", "install", *options, *words], stage.describe, {"TMPDIR": str(scratch)})

    def install_torch(self, scratch: Path) -> Job[None]:
        """Try pip's own sources, then PyTorch's. If neither has the build, the plain one comes with the libraries."""
        build = torch_build(sys.platform, has_nvidia=shutil.which("nvidia-smi") is not None)
        if build is None:
            return
        needs = tomllib.loads((self.project / "pyproject.toml").read_text(encoding="utf-8"))["project"]["dependencies"]
        (pin,) = (need for need in needs if need.startswith("torch=="))
        for source in ([], ["--index-url", TORCH_INDEX.format(build=build)]):
            if not (yield from self.pip(TORCH, scratch, "--no-deps", *source, f"{pin}+{build}")).code:
                return

    def install_project(self, scratch: Path) -> Job[None]:
        project = self.project
        if not self.editable:  # pip builds inside the project, and an extension's folder may be read-only
            project = scratch / "project"
            for file in source_files(self.project):
                (project / file).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(self.project / file, project / file)
        target = f"{project}[{','.join(self.extras)}]" if self.extras else str(project)
        LIBRARIES.check((yield from self.pip(LIBRARIES, scratch, *["--editable"] * self.editable, target)))


def source_files(project: Path) -> list[str]:
    files = (file for pattern in SOURCES for file in project.glob(pattern))
    names = (file.relative_to(project).as_posix() for file in files if file.is_file())
    return sorted(name for name in names if "__pycache__" not in name)


def check_machine(system: str, machine: str) -> None:
    """pip would only say that it finds no such package."""
    if (system, machine) == ("darwin", "x86_64"):
        raise KinerigError(
            "PyTorch is no longer built for Intel Macs: reconstruct elsewhere, and use Import Take here."
        )


def torch_build(system: str, has_nvidia: bool) -> str | None:
    """None where the plain package suits: it has CUDA on Linux, Metal on macOS and no GPU support on Windows."""
    if system == "linux" and not has_nvidia:
        return "cpu"  # gigabytes smaller
    return CUDA_BUILD if system == "win32" and has_nvidia else None


def find_python(versions: Sequence[str]) -> Job[str]:
    """This Python if it can make an environment, else one on the PATH. Debian's cannot without python3-venv."""
    probe = "import ensurepip, venv, sysconfig; print(sysconfig.get_python_version())"
    for python in filter(None, [sys.executable, *(shutil.which(f"python{version}") for version in versions)]):
        ended = yield from run([python, "-c", probe], PYTHON.describe)
        if ended.lines and ended.lines[-1] in versions:
            return python
    raise KinerigError(
        f"No Python {' or '.join(versions)} with its venv module was found: "
        "install one (on Debian or Ubuntu, the package python3-venv) and try again."
    )
