import os
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import pytest

# bpy reads this when it is first imported. Without it, the tests would install into the developer's own Blender.
BLENDER_HOME = tempfile.TemporaryDirectory()
os.environ["BLENDER_USER_RESOURCES"] = BLENDER_HOME.name

# Triton reads this when it is first imported, which PyTorch and transformers may do at any time.
if find_spec("triton"):
    import torch

    os.environ["TRITON_INTERPRET"] = "0" if torch.cuda.is_available() else "1"


@pytest.fixture(scope="session")
def extension_zip(tmp_path_factory):
    archive = tmp_path_factory.mktemp("dist") / "kinerig.zip"
    subprocess.run([sys.executable, Path(__file__).parent.parent / "tools" / "extension.py", archive], check=True)
    return archive
