"""The tests' own libraries would hide one that the product imports and an ordinary install lacks."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

from kinerig.addon.environment import source_files

ROOT = Path(__file__).parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
BLENDERS = {"blf", "bmesh", "bpy", "bpy_extras", "gpu", "gpu_extras", "mathutils"}
BROUGHT_ALONG = {"dask", "triton"}  # by distributed, and by torch's CUDA build


def imported(file):
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module


def plain(requirement):
    return re.match(r"[\w-]+", requirement)[0].lower().replace("_", "-")


def test_every_library_that_the_product_imports_is_declared():
    extras = [need for name, needs in PROJECT["optional-dependencies"].items() if name != "dev" for need in needs]
    declared, providers = set(map(plain, PROJECT["dependencies"] + extras)), packages_distributions()
    files = [ROOT / name for name in source_files(ROOT) if name.endswith(".py")]
    libraries = {name.partition(".")[0] for file in files for name in imported(file)}
    libraries -= {*sys.stdlib_module_names, *BLENDERS, *BROUGHT_ALONG, "kinerig"}
    assert "numpy" in libraries
    assert not [name for name in libraries if declared.isdisjoint(map(plain, providers.get(name, [name])))]
