"""Build the extension zip named on the command line and validate it, with the builder that comes with bpy."""

import subprocess
import sys
from pathlib import Path

import bpy

ROOT = Path(__file__).resolve().parent.parent
BUILDER = Path(bpy.utils.resource_path("LOCAL"), "scripts", "addons_core", "bl_pkg", "cli", "blender_ext.py")

archive = Path(sys.argv[1])
archive.parent.mkdir(parents=True, exist_ok=True)
subprocess.run([sys.executable, BUILDER, "build", "--source-dir", ROOT, "--output-filepath", archive], check=True)
subprocess.run([sys.executable, BUILDER, "validate", archive], check=True)
