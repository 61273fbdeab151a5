import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

# bpy reads this when it is first imported. Without it, the tests would install into the developer's own Blender.
BLENDER_HOME = tempfile.TemporaryDirectory()
os.environ["BLENDER_USER_RESOURCES"] = BLENDER_HOME.name


@pytest.fixture(scope="session")
def extension_zip(tmp_path_factory):
    archive = tmp_path_factory.mktemp("dist") / "kinerig.zip"
    subprocess.run([sys.executable, Path(__file__).parent.parent / "tools" / "extension.py", archive], check=True)
    return archive
