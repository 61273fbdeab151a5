"""The table and the contact sheet that sum up a batch."""

import csv
import io
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any, Literal, get_args
from urllib.parse import quote

from ..workspace import PREVIEW
from .layout import EXPORTS, TABLE, TAKES, Record

Status = Literal["failed", "doubtful", "done", "waiting"]  # in the sheet's order: what needs a look comes first

COLUMNS = ["clip", "status", "summary", "error", "frames", "hinges", "slides", "free parts", "confidence"]
COLUMNS += ["doubts", "notes", "seconds", "take", "exports"]
FORMULA_STARTS = tuple("=+-@\t\r\n")

STYLE = """
:root { color-scheme: light dark; font: 14px/1.35 system-ui, sans-serif }
body { margin: 0 16px 16px }
h1 { font-size: 20px; margin: 16px 0 4px; overflow-wrap: anywhere }
h2 { font-size: 16px; margin: 0; padding: 16px 0 8px; text-transform: capitalize }
nav { position: sticky; top: 0; z-index: 1; padding: 8px 0; background: Canvas }
nav a { margin-right: 16px }
section { scroll-margin-top: 24px }
section > div { display: grid; gap: 12px; grid-template-columns: repeat(auto-fill, minmax(300px, 1fr)) }
figure { margin: 0; border-top: 4px solid var(--mark); background: #8882; overflow-wrap: anywhere }
figure { content-visibility: auto; contain-intrinsic-size: auto 200px; break-inside: avoid }
img { display: block; width: 100%; aspect-ratio: 7 / 3; object-fit: contain; background: #222 }
figcaption { padding: 6px 8px }
figcaption > * { display: block }
summary { display: list-item; cursor: pointer; opacity: 0.7 }
#failed { --mark: #d33 } #doubtful { --mark: #e90 } #done { --mark: #2a5 } #waiting { --mark: #888 }
"""
POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


@dataclass(frozen=True)
class Row:
    clip: str
    name: str  # of its take
    record: Record | None = None  # where the take is that of the clip's present file and options
    error: str = ""
    exports: tuple[str, ...] = ()  # the files' names

    @property
    def status(self) -> Status:
        if self.error or self.record is None:
            return "failed" if self.error else "waiting"
        return "doubtful" if self.record.facts.get("doubts") else "done"

    def cells(self) -> dict[str, Any]:
        cells: dict[str, Any] = {"clip": self.clip, "status": self.status, "error": self.error}
        if record := self.record:
            cells |= record.facts | {"notes": " ".join(record.notes), "seconds": round(record.seconds, 1)}
            cells |= {"take": f"{TAKES}/{self.name}", "exports": " | ".join(f"{EXPORTS}/{x}" for x in self.exports)}
        return cells


def table(rows: Sequence[Row]) -> bytes:
    """With a byte order mark, without which Excel does not read UTF-8."""
    writer = csv.DictWriter(text := io.StringIO(), COLUMNS, extrasaction="ignore", quoting=csv.QUOTE_NONNUMERIC)
    writer.writeheader()
    writer.writerows({column: _as_text(cell) for column, cell in row.cells().items()} for row in rows)
    return text.getvalue().encode("utf-8-sig", "backslashreplace")


def _as_text(cell: object) -> object:
    is_formula = isinstance(cell, str) and (cell.startswith(FORMULA_STARTS) or cell.lstrip().startswith(FORMULA_STARTS))
    return f"'{cell}" if is_formula else cell


def sheet(title: str, rows: Sequence[Row], thumbnails: Sequence[Path]) -> bytes:
    """One page with its pictures inside it and no script. A browser draws only the tiles that are in view."""
    groups: dict[Status, list[str]] = {status: [] for status in get_args(Status)}
    for row, thumbnail in zip(rows, thumbnails, strict=True):
        groups[row.status].append(_tile(row, thumbnail))
    groups = {status: tiles for status, tiles in groups.items() if tiles}
    lines = [
        '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">',
        f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">',
        f"<title>{escape(title)}</title><style>{STYLE}</style><h1>{escape(title)}</h1><nav>",
        *(f'<a href="#{status}">{len(tiles)} {status}</a>' for status, tiles in groups.items()),
        f'<a href="{TABLE}">Table</a></nav>',
    ]
    for status, tiles in groups.items():
        lines += [f'<section id="{status}"><h2>{status}</h2><div>', *tiles, "</div></section>"]
    return "\n".join(lines).encode("utf-8", "backslashreplace")


def _tile(row: Row, thumbnail: Path) -> str:
    cells, picture = row.cells(), ""
    if row.record and thumbnail.is_file():
        image = f'<img alt="Preview" src="data:image/jpeg;base64,{b64encode(thumbnail.read_bytes()).decode()}">'
        link = quote(f"{TAKES}/{row.name}/{PREVIEW}")
        picture = f'<a href="{link}">{image}</a>'
    words = [f"<b dir=auto>{escape(row.clip)}</b>"]
    words += [f"<span>{escape(cells[column])}</span>" for column in ("summary", "error") if cells.get(column)]
    words += [
        f"<details><summary>{column.title()}</summary>{escape(cells[column])}</details>"
        for column in ("doubts", "notes")
        if cells.get(column)
    ]
    return f"<figure>{picture}<figcaption>{''.join(words)}</figcaption></figure>"
