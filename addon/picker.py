"""Asking the user to mark something on the footage, as one step of a job."""

from collections.abc import Callable
from pathlib import Path

import bpy
import gpu
import numpy as np

from .gestures import Gesture
from .jobs import Job, Progress
from .outlines import Outlines
from .overlay import BACKDROP, Placement, caption, draw_picture, fill, mask_texture, place
from .running import status

STEPS = {"LEFT_ARROW": -1, "RIGHT_ARROW": 1, "WHEELUPMOUSE": -1, "WHEELDOWNMOUSE": 1}
JUMP = 10  # frames for each step while Shift is held


class Picker:
    """A frame of the footage over the 3D view, which takes the mouse and the keys until its gesture is done."""

    def __init__(self, gesture: Gesture, frames: range, frame: int, outlines: Outlines | None = None) -> None:
        self.gesture, self.frames, self.outlines = gesture, frames, outlines
        self.frame = self.wanted = frame
        self.area, self.mouse = bpy.context.area, (-1.0, -1.0)
        self.view = [region for region in self.area.regions if region.type == "WINDOW"][-1]
        self.image: bpy.types.Image | None = None
        self.shade: gpu.types.GPUTexture | None = None

    def ask(self, fetch: Callable[[int], Job[Path]], size: tuple[int, int] | None = None) -> Job[None]:
        """`fetch` gives a frame's file. `size` is the footage's as displayed, if those files may be smaller."""
        self.image = bpy.data.images.load(str((yield from fetch(self.frame))))
        self.size = np.array(size or self.image.size)
        space, window = self.area.spaces.active, bpy.context.window
        handler = bpy.types.SpaceView3D.draw_handler_add(self.paint, (), "WINDOW", "POST_PIXEL")
        had_gizmos, space.show_gizmo = space.show_gizmo, False
        window.cursor_modal_set("CROSSHAIR")
        status.listener = self.handle
        try:
            while not self.gesture.done:
                if (frame := self.wanted) != self.frame:
                    self.image.filepath = str((yield from fetch(frame)))
                    self.frame, self.shade = frame, None
                    self.view.tag_redraw()
                yield Progress("Waiting for your mark", 0)
        finally:
            status.listener = None
            bpy.types.SpaceView3D.draw_handler_remove(handler, "WINDOW")
            bpy.data.images.remove(self.image)
            space.show_gizmo, self.shade = had_gizmos, None
            window.cursor_modal_restore()
            self.area.tag_redraw()

    def placement(self) -> Placement:
        return place(self.size, self.area, self.view)

    def handle(self, event: bpy.types.Event) -> None:
        shown, gesture = self.placement(), self.gesture
        self.mouse = shown.in_picture((event.mouse_x - self.view.x, event.mouse_y - self.view.y))
        self.view.tag_redraw()
        if gesture.done:
            return
        if event.type == "LEFTMOUSE" and event.value == "PRESS":
            gesture.press(self.frame, self.mouse, shown, event.ctrl)
        elif event.type == "LEFTMOUSE" and event.value == "RELEASE":
            gesture.release(self.frame, self.mouse, shown)
        elif event.type in STEPS and event.value == "PRESS":
            self.wanted = self.stepped(STEPS[event.type], event.shift)
        elif event.value == "PRESS":
            gesture.key(event.type)

    def stepped(self, step: int, shift: bool) -> int:
        """Where there are masks to judge, steps go from one to the next, and Shift reaches the frames between."""
        if self.outlines is not None and not shift:
            return self.outlines.next_frame(self.wanted, step)
        stride = JUMP if shift and self.outlines is None else 1
        return int(np.clip(self.wanted + stride * step, self.frames[0], self.frames[-1]))

    def paint(self) -> None:
        if bpy.context.region != self.view:
            return
        shown, mask = self.placement(), None if self.outlines is None else self.outlines.on(self.frame)
        fill(BACKDROP, 0, 0, self.view.width, self.view.height)
        draw_picture(gpu.texture.from_image(self.image), shown)
        gpu.state.blend_set("ALPHA")
        if mask is not None:
            self.shade = self.shade or mask_texture(mask)
            draw_picture(self.shade, shown)
        self.gesture.paint(self.frame, self.mouse, shown)
        gpu.state.blend_set("NONE")
        caption([self.gesture.prompt, self.whereabouts(mask is not None), f"{self.gesture.keys}Esc: cancel."], shown)

    def whereabouts(self, has_mask: bool) -> str:
        if len(self.frames) == 1:
            return f"Frame {self.frame}."
        where = f"Frame {self.frame} of {self.frames[0]} to {self.frames[-1]}"
        if self.outlines is None:
            return f"{where}.  Wheel or arrows: another frame, with Shift {JUMP} at a time."
        return f"{where}{'' if has_mask else ', with no mask yet'}.  Wheel or arrows: next mask, with Shift next frame."
