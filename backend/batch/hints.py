"""The table that gives single clips options of their own. Its columns are named after those of `reconstruct`."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import charset_normalizer

from ..errors import KinerigError
from .clips import folded, without_ending
from .keys import Options

CLIP = "clip"
REMARKS = {"note", "notes", "comment", "comments", "remark", "remarks"}  # columns that are the user's own
DELIMITERS = ",;\t"
BETWEEN_VALUES = re.compile(r"\s*;\s*|(?<![,:\s])\s+(?![,:\s])")  # but not the spaces in "12, 340, 215"
DECIMAL_COMMA = re.compile(r"\d+,\d+")
AMOUNTS = {"focal", "length"}


@dataclass(frozen=True)
class Column:
    is_path: bool
    repeats: bool


def read_hints(path: Path, columns: Mapping[str, Column], clips: Sequence[str]) -> dict[str, Options]:
    """By clip. A mistake in the table stops the batch before it starts; a wrong value only fails its clip."""
    if not path.is_file():
        raise KinerigError(f"The table of hints {path} does not exist.")
    delimiter, names, rows = _read_table(path)
    for name in filter(None, names):
        if name not in {CLIP, *REMARKS, *columns}:
            raise KinerigError(f"{path} has a column {name!r}, which is none of clip, {', '.join(columns)} and notes.")
        if names.count(name) > 1:
            raise KinerigError(f"{path} has two columns named {name}.")
    exact, spellings, hints = set(clips), _spellings(clips), dict[str, Options]()
    for line, cells in rows:
        where = f"Line {line} of {path}"
        if any(cell and not name for name, cell in zip(names + [""] * len(cells), cells, strict=False)):
            raise KinerigError(f'{where} has a cell under no heading: put values with commas in quotes, as in "1,2".')
        row = {name: cell for name, cell in zip(names, cells, strict=False) if cell}
        typed = row.get(CLIP, "")
        found = [typed] if typed in exact else spellings.get(_spelling(typed), [])
        if len(found) != 1:
            what = f"both {found[0]} and {found[1]}" if found else "no clip in the folder"
            raise KinerigError(f"{where} is about {typed!r}, which names {what}.")
        if found[0] in hints:
            raise KinerigError(f"{where} is the second about {found[0]}.")
        hints[found[0]] = {
            name: _values(name, cell, columns[name], path.absolute().parent, delimiter)
            for name, cell in row.items()
            if name in columns
        }
    return hints


def _read_table(path: Path) -> tuple[str, list[str], list[tuple[int, list[str]]]]:
    """The delimiter, the headings, and the rows beneath them that are not empty, each with its line."""
    encodings = ["utf_8", "utf_16", "cp1252"]  # what spreadsheets save; among more, a short table is misjudged
    text = str(charset_normalizer.from_bytes(path.read_bytes(), threshold=1, cp_isolation=encodings).best() or "")
    for delimiter in DELIMITERS:
        rows = _rows(text, delimiter, path)
        for _, cells in rows:
            names = [re.sub("[ _]", "-", cell.lower()).removeprefix("--") for cell in cells]
            if CLIP in names:
                return delimiter, names, list(rows)
    raise KinerigError(f"{path} is not a CSV table with a column named {CLIP}.")


def _rows(text: str, delimiter: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield reader.line_num, cells
    except csv.Error as error:
        raise KinerigError(f"Line {reader.line_num} of {path} is not CSV ({error}).") from error


def _spellings(clips: Sequence[str]) -> dict[str, list[str]]:
    """A clip may be named without its ending, and in another case."""
    spellings = defaultdict(list)
    for clip in clips:
        for spelling in {_spelling(clip), _spelling(without_ending(clip))}:
            spellings[spelling].append(clip)
    return spellings


def _spelling(name: str) -> str:
    """A name that was copied from the batch's own table may start with its guard against formulas."""
    return folded(name).replace("\\", "/").removeprefix("'").removeprefix("./").rstrip("/").strip()


def _values(name: str, cell: str, column: Column, folder: Path, delimiter: str) -> list[str | Path]:
    if column.is_path:
        return [folder / cell.replace("\\", "/")]
    if name in AMOUNTS and delimiter == ";" and DECIMAL_COMMA.fullmatch(cell):
        return [cell.replace(",", ".")]
    return [value for value in BETWEEN_VALUES.split(cell) if value] if column.repeats else [cell]
