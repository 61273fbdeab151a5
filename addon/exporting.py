"""Exporting a rig with the user's edits. The add-on reads the rig back, and the backend writes the file."""

import itertools
import os
import re
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import bpy
from bpy.props import BoolProperty, FloatProperty, StringProperty
from bpy_extras.io_utils import ExportHelper

from ..backend.errors import KinerigError
from ..backend.export.assets import scaled
from ..backend.export.edited import scaled_edits
from ..backend.export.formats import DENSITY, DENSITY_RANGE, ENDINGS, SIMULATED, side_folder
from ..backend.take.asset import Asset
from ..backend.take.records import write_record
from .editing.reading import own_scale, read_asset
from .jobs import wait
from .keys import Timing
from .panel import draw_status
from .record import Record, active_root, is_capture, is_root
from .rig_panels import RootPanel
from .running import Outcome, fail, is_idle, refuse, status, succeed
from .settings import as_path, backend
from .staging.cast import read_edits
from .takes import root_take
from .widgets import paragraph


def export_rig(
    rig: bpy.types.Object,
    path: str | Path,
    *,
    density: float = DENSITY,
    frame: int | None = None,
    overwrite: bool = False,
) -> Path:
    """Write the rig, with its edits, to a .glb, .urdf, .usdc or .ply, and return the file's absolute path.

    `density` is in kg/m³, for a .urdf or .usdc. `frame` is the scene frame of a .ply, by default the current one.
    """
    file, writer = as_path(os.fspath(path)), backend()
    if file is None or (ending := file.suffix.lower()) not in ENDINGS:
        raise KinerigError(f"The file {os.fspath(path)!r} must end in {', '.join(ENDINGS[:-1])} or {ENDINGS[-1]}.")
    if not is_root(rig):
        raise KinerigError("Only the armature of a Kinerig rig, or the empty of a capture, can be exported.")
    if writer is None:
        raise KinerigError("Exporting needs the backend: press Set Up Backend first.")
    for taken in [file, *[side_folder(file)] * (ending in SIMULATED)]:
        if os.path.lexists(taken) and not overwrite:
            raise KinerigError(f"{taken} already exists: choose another name, or pass overwrite=True.")
    words = [*["--overwrite"] * overwrite, *[f"--density={density}"] * (ending in SIMULATED)]
    with TemporaryDirectory(prefix="kinerig-", ignore_cleanup_errors=True) as scratch:
        source, unit = Path(scratch), _metres_per_unit()
        if ending == ".ply":
            (folder := source / "edits").mkdir()
            write_record(folder, scaled_edits(read_edits(rig), 1 if is_capture(rig) else unit * own_scale(rig)), folder)
            words.append(f"--edits={folder}")
        if is_capture(rig):
            source = root_take(rig)[0]
        else:
            asset = (
                _splats(rig, source, frame) if ending == ".ply" else replace(read_asset(rig, source), gaussians=None)
            )
            write_record(source, scaled(asset, unit), source)
            words.append("--asset")
        wait(writer.call("-m", "kinerig", "export", *words, "--", source, file))
    return file


def _splats(rig: bpy.types.Object, folder: Path, frame: int | None) -> Asset:
    asset = read_asset(rig, folder, timing=Timing(bpy.context.scene.frame_current if frame is None else frame, 1, 1))
    if asset.gaussians is None:
        raise KinerigError(f"The splats of {rig.name} are kept in its take, which has moved or changed since.")
    return replace(asset, meshes=())


def _metres_per_unit() -> float:
    units = bpy.context.scene.unit_settings
    return 1.0 if units.system == "NONE" else units.scale_length


def free_name(file: Path) -> Path:
    stem = re.sub(r"-\d{1,2}$", "", file.stem)
    numbered = (file.with_stem(f"{stem}-{number}") for number in itertools.count(2))
    return next(each for each in itertools.chain([file], numbered) if not os.path.lexists(each))


class Export(ExportHelper):
    """Mixed into an operator. It takes about a second, so it blocks as Blender's own exporters do."""

    filename_ext: str
    panel = "export"

    overwrite: BoolProperty(
        name="Overwrite", description="Replace the file if it exists", options={"HIDDEN", "SKIP_SAVE"}
    )

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        if (root := active_root(context)) is None:
            return refuse(cls, "There is no Kinerig rig in the scene")
        if root.kinerig.is_soft:
            return refuse(cls, "A soft subject has no parts or joints: export its meshes with Blender's own exporters")
        if is_capture(root) and root.kinerig.is_field:
            return refuse(cls, "A radiance field has no splats or parts: export its mesh with Blender's own exporters")
        if is_capture(root) and cls.filename_ext != ".ply":
            return refuse(cls, "A static capture has no parts or joints, and is exported only as splats")
        return is_idle(cls) if backend() else refuse(cls, "Press Set Up Backend in the Kinerig tab first")

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        # The browser offers a free name, so a file is replaced only if the user picks it, and sees it turn red.
        last = as_path(self.properties.filepath or bpy.data.filepath) or Path.home() / "untitled"
        self.filepath, self.overwrite = str(free_name(last.with_suffix(self.filename_ext))), True
        return super().invoke(context, event)

    def draw(self, context: bpy.types.Context) -> None:
        if rig := active_root(context):
            self.layout.label(text=rig.name, icon="ARMATURE_DATA", translate=False)
        if self.filename_ext in SIMULATED:
            self.layout.prop(self, "density")
        if self.filename_ext == ".ply" and not is_capture(rig):
            self.layout.label(text=f"As posed on frame {context.scene.frame_current}", icon="TIME")

    def execute(self, context: bpy.types.Context) -> set[str]:
        density = getattr(self, "density", DENSITY)
        try:
            if not self.filepath.lower().endswith(self.filename_ext):
                raise KinerigError(f"The file's name must end in {self.filename_ext}.")
            file = export_rig(active_root(context), self.filepath, density=density, overwrite=self.overwrite)
        except KinerigError as error:
            return fail(self, error)
        beside = f" and the folder {side_folder(file).name}" if self.filename_ext in SIMULATED else ""
        return succeed(self, Outcome(f"Wrote {file.name}{beside}."))


class SimulatorExport(Export):
    density: FloatProperty(
        name="Density (kg/m³)",
        description="Kilograms per cubic metre, which give the parts' masses: pine 500, plastic 1100, steel 7800",
        default=DENSITY,
        min=DENSITY_RANGE[0],
        max=DENSITY_RANGE[1],
        precision=0,
        step=1000,
    )


def shown_files(ending: str) -> object:
    return StringProperty(default=f"*{ending}", description="The files that the browser lists", options={"HIDDEN"})


class ExportGltf(Export, bpy.types.Operator):
    bl_idname = "kinerig.export_gltf"
    bl_label = "Export glTF"
    bl_description = "Write the active rig with its textures and animation as one file, for game engines and the web"
    title, filename_ext = "glTF", ".glb"
    filter_glob: shown_files(filename_ext)


class ExportUrdf(SimulatorExport, bpy.types.Operator):
    bl_idname = "kinerig.export_urdf"
    bl_label = "Export URDF"
    bl_description = (
        "Write the active rig for robot simulators: joints, masses, collision shapes, and its motion as CSV"
    )
    title, filename_ext = "URDF", ".urdf"
    filter_glob: shown_files(filename_ext)


class ExportUsd(SimulatorExport, bpy.types.Operator):
    bl_idname = "kinerig.export_usd"
    bl_label = "Export USD"
    bl_description = "Write the active rig with its textures, animation, physics joints, masses and collision shapes"
    title, filename_ext = "USD", ".usdc"
    filter_glob: shown_files(filename_ext)


class ExportSplats(Export, bpy.types.Operator):
    bl_idname = "kinerig.export_splats"
    bl_label = "Export Splats"
    bl_description = "Write the Gaussian splats of the active capture, or of the active rig as it is posed now"
    title, filename_ext = "Splats", ".ply"
    filter_glob: shown_files(filename_ext)


EXPORTS = (ExportGltf, ExportUrdf, ExportUsd, ExportSplats)


def draw_file_menu(menu: bpy.types.Menu, context: bpy.types.Context) -> None:
    for export in EXPORTS:
        menu.layout.operator(export.bl_idname, text=f"Kinerig {export.title} ({export.filename_ext})")


class ExportPanel(RootPanel, bpy.types.Panel):
    bl_idname = "KINERIG_PT_export"
    bl_label = "Export"
    bl_order = 40
    bl_options = {"DEFAULT_CLOSED"}

    @classmethod
    def register(cls) -> None:
        bpy.types.TOPBAR_MT_file_export.append(draw_file_menu)

    @classmethod
    def unregister(cls) -> None:
        bpy.types.TOPBAR_MT_file_export.remove(draw_file_menu)

    def draw_rig(self, context: bpy.types.Context, record: Record) -> None:
        buttons = self.layout.grid_flow(row_major=True, columns=2, even_columns=True, align=True)
        for export in EXPORTS:
            buttons.operator(export.bl_idname, text=export.title, icon="EXPORT")
        if not is_capture(record.id_data):
            paragraph(self.layout, "Simulators take the rig's size as real: scale it, or give its Real Length.", "INFO")
        if status.panel == "export":
            draw_status(self.layout)


CLASSES = (*EXPORTS, ExportPanel)
