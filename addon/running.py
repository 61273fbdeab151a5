"""Operators that follow a job while the user keeps working, and the passing state that the panel shows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import bpy

from ..backend.errors import KinerigError, sentence_for
from .jobs import POLL_SECONDS, Job, Progress, wait

MAIN = "main"  # the first panel
LEFT_BEHIND = "Stopped the job of the last file. What it had finished is kept for the next run."


@dataclass(frozen=True)
class Outcome:
    message: str = ""
    is_doubtful: bool = False


@dataclass
class Status:
    job: Job[Outcome] | None = None
    timer: Any = None
    listener: Callable[[bpy.types.Event], None] | None = None  # takes every event while the job asks for a mark
    progress: Progress | None = None
    message: str = ""
    failed: bool = False
    panel: str = MAIN  # the one that shows all this, beside the button that it is about

    def is_running(self, panel: str) -> bool:
        """Its bar then replaces the buttons that start it: greyed, the one under the mouse would stay so after Esc."""
        return self.job is not None and self.panel == panel

    def end(self, message: str = "", failed: bool = False) -> None:
        """The one way out of a job, however it ends."""
        if self.job is not None:
            self.job.close()
            bpy.context.window_manager.event_timer_remove(self.timer)
        self.job, self.timer, self.progress, self.message, self.failed = None, None, None, message, failed
        redraw()


status = Status()


def redraw() -> None:
    """Only the sidebars: drawing a heavy scene ten times a second would take the job's processor time."""
    for window in bpy.context.window_manager.windows:
        for area in window.screen.areas:
            for region in area.regions:
                if (area.type, region.type) == ("VIEW_3D", "UI"):
                    region.tag_redraw()


def refuse(operator: type[bpy.types.Operator], reason: str) -> bool:
    """For `poll`: the greyed button's tooltip gives the reason."""
    operator.poll_message_set(reason)
    return False


def is_idle(operator: type[bpy.types.Operator]) -> bool:
    return status.job is None or refuse(operator, "Kinerig is busy with another job")


class QuickOperator:
    """Mixed into an operator that is done at once."""

    def run(self, context: bpy.types.Context) -> str | None:
        """Returns what to tell the user, if anything."""
        raise NotImplementedError

    def execute(self: bpy.types.Operator, context: bpy.types.Context) -> set[str]:
        try:
            if message := self.run(context):
                self.report({"INFO"}, message)
        except (KinerigError, OSError) as error:
            self.report({"ERROR"}, sentence_for(error))
            return {"CANCELLED"}
        return {"FINISHED"}


class JobOperator:
    """Mixed into an operator. A button follows `work` from a timer; a script's call blocks until it is done."""

    panel = MAIN
    is_from_button = False  # so there is a user to ask, and to wait for

    def work(self) -> Job[Outcome]:
        raise NotImplementedError

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return is_idle(cls)

    def execute(self, context: bpy.types.Context) -> set[str]:
        try:
            return succeed(self, wait(self.work()))
        except (KinerigError, OSError) as error:
            return fail(self, error)

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        self.is_from_button = True
        self.job = status.job = self.work()
        status.timer = context.window_manager.event_timer_add(POLL_SECONDS, window=context.window)
        status.progress, status.message, status.panel = Progress("Starting", 0), "", self.panel
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        if status.job is not self.job:  # the Cancel button ended it
            return {"CANCELLED", "PASS_THROUGH"}
        if event.value == "PRESS" and event.type in cancelling_keys(context):
            status.end("" if status.listener else "Cancelled.")
            return {"CANCELLED"}
        if status.listener is not None and not event.type.startswith("TIMER"):
            status.listener(event)
            return {"RUNNING_MODAL"}
        if event.type == "TIMER":
            try:
                progress = next(self.job)
            except StopIteration as done:
                return succeed(self, done.value)
            except (KinerigError, OSError) as error:
                return fail(self, error)
            except Exception:
                status.end()
                raise
            if progress != status.progress:
                status.progress = progress
                redraw()
        return {"PASS_THROUGH"}

    def cancel(self, context: bpy.types.Context) -> None:
        """Blender calls this when the window closes or another file is opened."""
        if status.job is self.job:
            status.end(LEFT_BEHIND)


def cancelling_keys(context: bpy.types.Context) -> tuple[str, ...]:
    if status.listener is not None:
        return "ESC", "RIGHTMOUSE"
    return () if context.screen.is_animation_playing else ("ESC",)


def succeed(operator: bpy.types.Operator, outcome: Outcome) -> set[str]:
    status.end(outcome.message)
    status.panel = operator.panel
    if outcome.message:
        operator.report({"WARNING" if outcome.is_doubtful else "INFO"}, outcome.message)
    return {"FINISHED"}


def fail(operator: bpy.types.Operator, error: KinerigError | OSError) -> set[str]:
    status.end(sentence_for(error), failed=True)
    status.panel = operator.panel
    operator.report({"ERROR"}, sentence_for(error))
    return {"CANCELLED"}
