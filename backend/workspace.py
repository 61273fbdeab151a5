"""A take while a job writes to it: the lock, the cached stages, and publishing the result."""

import hashlib
import json
import re
import secrets
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from .errors import KinerigError
from .folders import make_folder, remove_if_empty
from .take.files import check_links, inside, read_json
from .take.records import write_record
from .take.store import FORMAT, HEADER, KINDS, VERSION, AnyTake, read_header

PREVIEW = "preview.mp4"
STAGES = "stages"
STAGE_NAME = re.compile(r"[a-z]+-[0-9a-f]{16}")
MANIFEST = "stage.json"  # each file that the stage wrote, with its digest: nothing else is ever deleted
LOCK = ".kinerig-lock"
SCRATCH = ".kinerig-partial"
# File browsers leave the last three in folders that look empty.
HARMLESS = {LOCK, SCRATCH, ".DS_Store", "Thumbs.db", "desktop.ini"}


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def code_digests(package: str = "") -> list[str]:
    """Of the backend's source, or of one package of it. Results of other code are not reused."""
    return [file_digest(file) for file in sorted((Path(__file__).parent / package).rglob("*.py"))]


def stage_name(stage: str, *inputs: object) -> str:
    """A folder name that changes whenever one of `inputs`, which JSON can hold, does."""
    return f"{stage}-{hashlib.sha256(json.dumps(inputs).encode()).hexdigest()[:16]}"


def resting_on(result: str, stage: str) -> str:
    """A pattern for the names of a stage that rendering adds to a result. Its star stands for half of a key."""
    return f"{stage}-{result[-16:-8]}*"


class Workspace:
    """Made by `open_workspace`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.stages = inside(folder, STAGES)
        # A name of its own, since what an earlier job or the take's sender left there may refuse to go.
        self.scratch = inside(folder, SCRATCH) / secrets.token_hex(4)
        self.used: set[Path] = set()
        self.added: set[Path] = set()

    def has(self, name: str) -> bool:
        check_links(self.folder, self.stages / name)
        files = _manifest(self.stages / name)
        return bool(files) and all((self.stages / name / file).is_file() for file in files)

    def stage(self, name: str, write: Callable[[Path], object]) -> Path:
        """The folder of stage `name`, which `write` fills unless an earlier run did."""
        target = inside(self.folder, self.stages / name)
        self.used.add(target)
        if self.has(name):
            return target
        draft = self.scratch / name
        draft.mkdir(parents=True)
        write(draft)
        digests = {file.name: file_digest(file) for file in sorted(draft.iterdir())}
        (draft / MANIFEST).write_text(json.dumps(digests, indent=1), encoding="utf-8")
        self.stages.mkdir(exist_ok=True)
        if not target.exists():
            draft.rename(target)
            self.added.add(target)
            return target
        # The user has taken files from this stage, or their own files outlived it. Those stay.
        _remove_own_files(target)
        for file in digests:
            if not (target / file).exists():
                (draft / file).rename(target / file)
        (draft / MANIFEST).replace(target / MANIFEST)
        return target

    def spare(self, *patterns: str) -> None:
        """Keep the stages whose names match when publishing, even those that this job has not opened."""
        self.used.update(stage for pattern in patterns for stage in self.stages.glob(pattern))

    def drop_others(self, pattern: str) -> None:
        """Remove the stages whose names match, but for those that this job has opened."""
        _remove_stages(set(self.stages.glob(pattern)) - self.used)

    def publish(self, name: str, take: AnyTake, preview: Path) -> None:
        """Make `take` the result, and drop the stages that it does not rest on."""
        result = self.stage(name, lambda folder: write_record(folder, take, self.folder))
        self.check_preview()
        self.scratch.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(preview, self.scratch / PREVIEW).replace(self.folder / PREVIEW)
        subject = KINDS[type(take)].subject
        self.write_header(result=f"{STAGES}/{result.name}", subject=subject, preview=file_digest(preview))
        self.drop_others("*")

    def write_header(self, **entries: str) -> None:
        self.scratch.mkdir(parents=True, exist_ok=True)
        header = {"format": FORMAT, "version": VERSION} | entries
        (self.scratch / HEADER).write_text(json.dumps(header, indent=1), encoding="utf-8")
        (self.scratch / HEADER).replace(self.folder / HEADER)

    def check_inputs(self, *paths: Path | None) -> None:
        for path in filter(None, paths):
            if any(path.resolve().is_relative_to(own.resolve()) for own in (self.stages, self.folder / PREVIEW)):
                raise KinerigError(f"{path} is a part of the take that would be replaced: choose another output.")

    def check_preview(self) -> None:
        preview = self.folder / PREVIEW
        # A run killed while publishing leaves a preview that only its stage knows of.
        known = [_manifest(stage).get(PREVIEW) for stage in self.stages.glob("*")]
        known.append((read_header(self.folder) or {}).get("preview"))
        if preview.exists() and not (preview.is_file() and file_digest(preview) in known):
            raise KinerigError(f"{preview} is not the preview that Kinerig wrote: move it, so that it is not replaced.")


@contextmanager
def open_workspace(folder: Path, wait: bool = False) -> Iterator[Workspace]:
    """Hold the take for one job. If another job holds it, `wait` for that one to end, or else refuse.

    Bad input leaves the take as it was found; any other stop keeps the finished stages.
    """
    folder = folder.absolute()
    _check_output(folder)
    created = make_folder(folder)
    workspace, lock = Workspace(folder), FileLock(inside(folder, LOCK))
    try:
        lock.acquire(blocking=wait)
    except Timeout:
        raise KinerigError(f"Another job is already working on {folder}.") from None
    is_new = leave_no_trace = False
    try:
        is_new = read_header(folder) is None
        shutil.rmtree(workspace.scratch.parent, ignore_errors=True)
        if is_new:
            workspace.write_header()
        yield workspace
    except KinerigError:
        _remove_stages(workspace.added)
        if leave_no_trace := is_new:
            (folder / HEADER).unlink()
        raise
    finally:
        shutil.rmtree(workspace.scratch.parent, ignore_errors=True)
        lock.release()
        if leave_no_trace:
            (folder / LOCK).unlink(missing_ok=True)
            remove_if_empty(workspace.stages, *created)


def _check_output(folder: Path) -> None:
    if not folder.exists():
        return
    if not folder.is_dir():
        raise KinerigError(f"{folder} is a file, and a take needs a folder.")
    others = sorted(entry.name for entry in folder.iterdir() if entry.name not in HARMLESS)
    if others and read_header(folder) is None:
        raise KinerigError(f"{folder} holds other files (such as {others[0]}): choose a new or empty folder.")


def _manifest(stage: Path) -> dict[str, str]:
    try:
        return {str(file): digest for file, digest in dict(read_json(stage / MANIFEST)).items()}
    except (OSError, ValueError, TypeError):
        return {}


def _remove_own_files(stage: Path) -> None:
    digests = _manifest(stage)
    for file in stage.iterdir():
        if file.name in digests and file.is_file() and file_digest(file) == digests[file.name]:
            file.unlink()


def _remove_stages(stages: Iterable[Path]) -> None:
    for stage in stages:
        # A folder that the user copied or linked here has a manifest too, but not a stage's name.
        if stage.is_symlink() or not STAGE_NAME.fullmatch(stage.name) or not _manifest(stage):
            continue
        # A file that another program holds open goes next time.
        with suppress(PermissionError):
            _remove_own_files(stage)
            (stage / MANIFEST).unlink()
            remove_if_empty(stage)
