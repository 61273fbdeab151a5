"""Dataclasses on disk: the structure in JSON, the arrays in an npz beside it.

Reading follows the type that the caller asks for, so a file never chooses what gets built.
"""

import json
import zlib
from dataclasses import fields, is_dataclass
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints
from zipfile import BadZipFile

import numpy as np

from ..errors import KinerigError

T = TypeVar("T")

STRUCTURE, ARRAYS = "record.json", "arrays.npz"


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


def read_record(folder: Path, kind: type[T], take: Path) -> T:
    try:
        structure = json.loads(inside(take, folder / STRUCTURE).read_bytes())
        with inside(take, folder / ARRAYS).open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            return _decode(structure, kind, arrays, take)
    except (FileNotFoundError, EOFError, ValueError, KeyError, TypeError, BadZipFile, zlib.error) as error:
        raise KinerigError(f"The take is damaged: delete {folder} and reconstruct again.") from error


def inside(take: Path, path: Path | str) -> Path:
    """`path` within `take`. Takes get passed around, and one must not pull a private file into an export."""
    if not (take / path).resolve().is_relative_to(take.resolve()):
        raise KinerigError(f"The take {take} names a file outside itself ({path}).")
    return take / path


def _decode(stored: Any, kind: Any, arrays: Any, take: Path) -> Any:
    origin, arguments = get_origin(kind) or kind, get_args(kind)
    if origin in (Union, UnionType):
        if stored is None and NoneType in arguments:
            return None
        # Dataclasses are told apart by the names of their fields.
        options = (
            each for each in arguments if not is_dataclass(each) or set(stored) <= {f.name for f in fields(each)}
        )
        (present,) = (option for option in options if option is not NoneType)
        return _decode(stored, present, arrays, take)
    if origin is Literal:
        return arguments[arguments.index(stored)]
    if origin in (tuple, list):
        kinds = arguments[:1] * len(stored) if origin is list or arguments[-1] is ... else arguments
        return origin(_decode(item, each, arrays, take) for item, each in zip(stored, kinds, strict=True))
    if origin is np.ndarray:
        return arrays[stored]
    if origin is Path:
        return inside(take, stored)
    if is_dataclass(origin):
        hints = get_type_hints(kind)
        return kind(**{name: _decode(item, hints[name], arrays, take) for name, item in dict(stored).items()})
    return None if kind is NoneType else kind(stored)
