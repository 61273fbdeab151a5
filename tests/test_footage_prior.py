import json
import shutil
import socket
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from depth_model import tiny_model
from kinerig.backend.errors import KinerigError
from kinerig.backend.footage.depth_prior import guess_depth
from kinerig.backend.footage.weights import check_depth_model
from scenes import make_scene


@pytest.fixture(scope="module")
def footage(tmp_path_factory):
    scene = make_scene()
    masks = replace(scene.masks, frames=np.array([0, 3, 5, 8, 11, 14, 17, 19, 20, 21, 23]))
    return scene.write_frames(tmp_path_factory.mktemp("frames")), masks


@pytest.mark.parametrize("kind", ["relative", "metric"])
def test_the_prior_is_the_saved_models_nearness_on_some_masked_frames(footage, tmp_path, kind):
    model, (frames, masks), done = tiny_model(tmp_path, depth_estimation_type=kind), footage, []
    check_depth_model(tmp_path)
    prior = guess_depth(frames, masks, tmp_path, done.append)
    assert prior.frames.tolist() == [0, 5, 11, 17, 20, 23] and done[-1] == 1
    assert (prior.nearness.shape, prior.nearness.dtype) == ((6, 448, 602), np.float32)

    picture = torch.tensor(frames.rgb(23) / 255, dtype=torch.float32)
    picture = ((picture - torch.tensor([0.485, 0.456, 0.406])) / torch.tensor([0.229, 0.224, 0.225])).permute(2, 0, 1)
    with torch.no_grad():
        direct = model(torch.nn.functional.interpolate(picture[None], (448, 602), mode="bicubic")).predicted_depth
    expected = (direct if kind == "relative" else 1 / direct.clamp(min=1e-3)).numpy()
    assert np.corrcoef(prior.nearness[-1].ravel(), expected.ravel())[0, 1] > 0.98


def edit_config(folder, **entries):
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | entries))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (shutil.rmtree, "no config.json"),
        (lambda folder: (folder / "model.safetensors").rename(folder / "pytorch_model.bin"), "no model.safetensors"),
        (lambda folder: (folder / "config.json").write_text("[]"), "does not hold"),
        (lambda folder: edit_config(folder, model_type="custom", auto_map={"AutoModel": "own.Model"}), "does not hold"),
        (lambda folder: edit_config(folder, backbone_config=None, backbone="someone/else"), "does not hold"),
        (lambda folder: (folder / "model.safetensors").write_bytes(bytes(99)), "damaged"),
        (lambda folder: edit_config(folder, head_hidden_size=3), "do not fit"),
        (lambda folder: edit_config(folder, neck_hidden_sizes=[4] * 3, reassemble_factors=[1] * 3), "do not fit"),
    ],
)
def test_a_bad_folder_is_refused(footage, tmp_path, spoil, cause):
    tiny_model(tmp_path / "model")
    spoil(tmp_path / "model")
    with pytest.raises(KinerigError, match=cause):
        check_depth_model(tmp_path / "model")
        guess_depth(*footage, tmp_path / "model", lambda fraction: None)


def test_a_hub_that_never_answers_is_given_up_on(monkeypatch, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        code = (
            "import sys; from kinerig.backend.footage import weights; weights.PATIENCE = 0.2\n"
            "try: weights.model_folder(weights.DEPTH)\n"
            "except weights.KinerigError as error: print(error, 'torch' in sys.modules)"
        )
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{silent.getsockname()[1]}")
        monkeypatch.setenv("HF_HOME", str(tmp_path))
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True, timeout=60)
    assert "could not be downloaded (ReadTimeout)" in result.stdout and result.stdout.endswith("False\n")
