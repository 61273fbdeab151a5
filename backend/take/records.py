"""Dataclasses on disk: the structure in JSON, the arrays in an npz beside it.

Reading follows the type that the caller asks for, so a file never chooses what gets built.
Each dataclass is then checked against its layout.
"""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

import numpy as np

from ..errors import KinerigError, sentence_for
from .files import inside, read_json
from .layouts import check

T = TypeVar("T")

STRUCTURE, ARRAYS = "record.json", "arrays.npz"
# What an archive may unpack to: masks shrink a thousandfold, and other arrays hardly at all.
ALLOWANCE, SHRINKAGE = 2**29, 20  # bytes, and times its own size
LONGEST_CAUSE = 100  # characters; it may quote the file


def write_record(folder: Path, value: object, take: Path) -> None:
    """Paths in `value` must lie in `take`, and are stored relative to it."""
    arrays: dict[str, Any] = {}

    def encode(item: Any, name: str) -> Any:
        if is_dataclass(item):
            return {f.name: encode(getattr(item, f.name), f"{name}.{f.name}".lstrip(".")) for f in fields(item)}
        if isinstance(item, tuple | list):
            return [encode(element, f"{name}.{index}") for index, element in enumerate(item)]
        if isinstance(item, np.ndarray):
            if item.dtype.hasobject:
                raise TypeError(f"{name} holds Python objects, which only pickle could store")
            arrays[name] = item
            return name
        if isinstance(item, Path):
            return item.relative_to(take).as_posix()
        return item.item() if isinstance(item, np.generic) else item

    (folder / STRUCTURE).write_text(json.dumps(encode(value, ""), indent=1), encoding="utf-8")
    np.savez_compressed(folder / ARRAYS, **arrays)


def read_record(folder: Path, kind: type[T], take: Path, sizes: Mapping[str, int] = {}) -> T:
    """`sizes` has the "frames", "width" and "height" of the stored footage, for a record that must fit it."""
    folder, take = folder.absolute(), take.absolute()
    with open_arrays(inside(take, folder / ARRAYS)) as array:
        return _decode(read_json(inside(take, folder / STRUCTURE)), kind, array, take, sizes)


@contextmanager
def open_arrays(file: Path) -> Iterator[Callable[[str], np.ndarray]]:
    """Gives a function that reads each array of an npz once, by name. Whatever goes wrong means that it is damaged."""
    try:
        if not file.is_file():
            raise ValueError(f"{file.name} is missing")
        with ZipFile(file) as archive:
            unread = {member.filename: member for member in archive.infolist()}
            if sum(member.file_size for member in unread.values()) > ALLOWANCE + SHRINKAGE * file.stat().st_size:
                raise ValueError("its arrays would unpack to far more than a take holds")
            # Python unpacks the other methods without regard to the stated size.
            if any(member.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for member in unread.values()):
                raise ValueError("its arrays are packed in an unknown way")

            def array(name: str) -> np.ndarray:
                with archive.open(unread.pop(f"{name}.npy")) as member:
                    return np.lib.format.read_array(member, allow_pickle=False)

            yield array
    except KinerigError:
        raise
    except PermissionError as error:
        raise KinerigError(sentence_for(error)) from error
    except Exception as error:  # zipfile and numpy raise a dozen kinds, from RuntimeError to tokenize's own
        cause = " ".join(str(error).split())[:LONGEST_CAUSE]
        raise KinerigError(f"The take is damaged ({cause}): delete {file.parent} and reconstruct again.") from error


def _decode(
    stored: Any, kind: Any, array: Callable[[str], np.ndarray], take: Path, sizes: Mapping[str, int] = {}
) -> Any:
    origin, arguments = get_origin(kind) or kind, get_args(kind)
    if origin in (Union, UnionType):
        if stored is None and NoneType in arguments:
            return None
        # Dataclasses are told apart by the names of their fields.
        options = (
            each for each in arguments if not is_dataclass(each) or set(stored) <= {f.name for f in fields(each)}
        )
        (present,) = (option for option in options if option is not NoneType)
        return _decode(stored, present, array, take, sizes)
    if origin is Literal:
        return arguments[arguments.index(stored)]
    if origin in (tuple, list):
        kinds = arguments[:1] * len(stored) if origin is list or arguments[-1] is ... else arguments
        return origin(_decode(item, each, array, take) for item, each in zip(stored, kinds, strict=True))
    if origin is np.ndarray:
        return array(stored)
    if origin is Path:
        return inside(take, _decode(stored, str, array, take))
    if is_dataclass(origin):
        hints = get_type_hints(kind)
        record = kind(**{name: _decode(item, hints[name], array, take) for name, item in dict(stored).items()})
        check(record, sizes)
        return record
    if kind is NoneType:
        return None
    # Neither a command line nor Blender can take text with a null in it.
    if not isinstance(stored, str if kind is str else int | float) or "\0" in str(stored):
        raise ValueError(f"{stored!r} is no {kind.__name__}")
    return kind(stored)
