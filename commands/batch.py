"""`kinerig batch`, and the process that its workers run their jobs in."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_args, get_origin, get_type_hints

import typer

from ..backend.export.formats import ENDINGS
from ..backend.terminal import JsonLines, Terminal
from .common import Style, reporting
from .reconstruct import reconstruct

if TYPE_CHECKING:
    from ..backend.batch.hints import Column
    from ..backend.batch.run import Outcome
    from ..backend.batch.runner import Job
    from ..backend.batch.summary import Row

SOME_FAILED = 3  # exit status; 1 is a batch that could not run, and 2 a usage error
NO_HINTS = ("footage", "output", "progress", "correction")  # parameters that the batch sets, or only the add-on

Export = StrEnum("Export", ["blend", *(ending[1:] for ending in ENDINGS)])  # type: ignore[misc]  # from the one list
EXPORT_HELP = f"Also export each take, as {', '.join(Export)}. Repeatable."


class BatchLines(JsonLines):
    def clip(self, row: Row) -> None:
        self._line(clip=row.clip, status=row.status, **({"reason": row.error} if row.error else {}))

    def sum_up(self, outcome: Outcome) -> None:
        counts = {status: outcome.counts[status] for status in ("done", "doubtful", "failed")}
        self._line(table=str(outcome.table), sheet=str(outcome.sheet), **counts, reused=outcome.reused)


class BatchTerminal(Terminal):
    def clip(self, row: Row) -> None:
        line = f"{row.clip}: {row.error or row.cells()['summary']}"
        self.note("".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in line))

    def sum_up(self, outcome: Outcome) -> None:
        counts = ", ".join(f"{count} {status}" for status, count in sorted(outcome.counts.items()))
        kept = f" ({outcome.reused} kept from an earlier run)" if outcome.reused else ""
        self.say(f"Clips: {counts}{kept}\nTable: {outcome.table}\nContact sheet: {outcome.sheet}")


def with_options_of_reconstruct(*names: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Typer then shows and checks them as it does there, and they arrive among the command's keywords."""

    def add(command: Any) -> Callable[..., None]:
        *own, _ = inspect.signature(command).parameters.values()
        borrowed = [inspect.signature(reconstruct).parameters[name] for name in names]
        command.__signature__ = inspect.Signature([*own[:2], *borrowed, *own[2:]])
        command.__annotations__ |= {name: get_type_hints(reconstruct, include_extras=True)[name] for name in names}
        return command

    return add


@with_options_of_reconstruct("subject", "model", "quality", "focal", "depth_model")
def batch(
    folder: Annotated[
        Path, typer.Argument(metavar="FOLDER", readable=False, help="Videos and folders of images, at any depth.")
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", readable=False, help="A new or empty folder, or a batch.")
    ],
    hints: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE.csv",
            readable=False,
            help="Single clips' options: a column named clip, and one for box or any other option of reconstruct. "
            "Default: FOLDER/hints.csv, if it exists.",
        ),
    ] = None,
    export: Annotated[list[Export] | None, typer.Option(metavar="FORMAT", help=EXPORT_HELP)] = None,
    workers: Annotated[
        int | None, typer.Option(metavar="N", help="Clips at once. Default: what the cores and the memory allow.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler whose workers see the same files.")
    ] = None,
    progress: Annotated[Style, typer.Option(help="A bar, or JSON lines on standard output.")] = Style.bar,
    **general: object,
) -> None:
    """Make a take of every clip in a folder. Run it again to resume."""
    chosen: BatchLines | BatchTerminal = BatchLines() if progress is Style.json else BatchTerminal()
    with reporting(chosen) as display:
        from ..backend.batch.choice import check_choice

        check_choice(workers, scheduler)
        from ..backend.batch.run import Batch, run_batch

        options: dict[str, list[str | Path]] = {
            name.replace("_", "-"): [value.absolute() if isinstance(value, Path) else str(value)]
            for name, value in general.items()
            if value is not None
        }
        endings = tuple(f".{name}" for name in Export if name in (export or ()))
        asked = Batch(folder, options, hints, hint_columns(), endings, workers, scheduler)
        outcome = run_batch(asked, output, display.update, display.note, display.clip)
        display.sum_up(outcome)
    if outcome.counts["failed"]:
        raise typer.Exit(SOME_FAILED)


def hint_columns() -> dict[str, Column]:
    from ..backend.batch.hints import Column

    return {
        name.replace("_", "-"): Column(Path in get_args(kind), any(get_origin(each) is list for each in get_args(kind)))
        for name, kind in get_type_hints(reconstruct).items()
        if name not in (*NO_HINTS, "return")
    }


def runner(context: typer.Context, worker: int) -> None:
    """Do the jobs that the process `worker` sends."""
    from ..backend.batch.runner import serve

    def perform(job: Job) -> tuple[int, object]:
        try:
            if isinstance(job, list):
                context.find_root().command.main(job, "kinerig")
            else:
                with reporting(JsonLines()) as display:
                    return 0, job(display.update, display.note)
        except typer.Exit as end:
            return end.exit_code, None
        except SystemExit as end:
            return int(end.code or 0), None
        return 0, None

    serve(worker, perform)
