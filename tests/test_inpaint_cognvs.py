"""CogNVS's interface, on a tiny random model of the same classes."""

import shutil

import numpy as np
import pytest
import torch
from filmed_room import examples, true_view, with_holes
from kinerig.backend.errors import KinerigError
from kinerig.backend.inpaint import cognvs
from kinerig.backend.inpaint.choice import open_inpainter
from safetensors.torch import save

FRAMES = 9


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    from diffusers import AutoencoderKLCogVideoX, CogVideoXDDIMScheduler, CogVideoXTransformer3DModel
    from transformers import T5Config, T5EncoderModel

    torch.manual_seed(0)
    sizes = {"sample_width": 6, "sample_height": 4, "sample_frames": FRAMES, "max_text_seq_length": 4}
    widths = {"num_attention_heads": 2, "attention_head_dim": 16, "time_embed_dim": 8, "text_embed_dim": 8}
    positions = {"use_rotary_positional_embeddings": True, "use_learned_positional_embeddings": True}
    parts = {
        "transformer": CogVideoXTransformer3DModel(
            in_channels=8, out_channels=4, num_layers=1, **sizes, **widths, **positions
        ),
        "vae": AutoencoderKLCogVideoX(
            block_out_channels=(4, 4, 4, 4), latent_channels=4, layers_per_block=1, norm_num_groups=2
        ),
        "text_encoder": T5EncoderModel(T5Config(vocab_size=8, d_model=8, d_kv=4, d_ff=8, num_layers=1, num_heads=2)),
        "scheduler": CogVideoXDDIMScheduler(
            prediction_type="v_prediction", rescale_betas_zero_snr=True, snr_shift_scale=1.0, clip_sample=False
        ),
    }
    folder = tmp_path_factory.mktemp("cognvs")
    for name, part in parts.items():
        part.save_pretrained(folder / name)
    return folder


def colours(inpainter, pictures, wanted):
    return [each.colour for each in inpainter.finish(pictures.__getitem__, len(pictures), wanted)]


def test_long_shots_are_filled_alike_whichever_pictures_are_wanted(folder):
    inpainter = cognvs.CogNvs(folder, sampling_steps=2)
    pictures = [with_holes(true_view(0.5 + 0.01 * k, (60, 44))) for k in range(FRAMES + 3)]
    whole, seen = colours(inpainter, pictures, range(len(pictures))), pictures[8].seen > 0
    assert np.array_equal(whole[8][seen], pictures[8].colour[seen]) and whole[8][~seen].mean() > 0.1
    assert np.array_equal(colours(inpainter, pictures, [8])[0], whole[8])


def test_sampling_equals_the_pipeline_of_diffusers_with_the_whole_video_as_its_image(folder):
    """The published pipeline is that one with this change, guidance of 6 and empty prompts."""
    from diffusers import CogVideoXDPMScheduler, CogVideoXImageToVideoPipeline
    from kinerig.backend.inpaint.cogvideo import CogVideo

    model, video = CogVideo(folder / "transformer", folder), np.random.default_rng(0).random((FRAMES, 32, 48, 3), "f4")
    pixels = torch.from_numpy(video).permute(3, 0, 1, 2)[None] * 2 - 1

    class Pipeline(CogVideoXImageToVideoPipeline):
        def prepare_latents(self, *_):
            encoded = self.vae.encode(pixels).latent_dist.sample(random).transpose(1, 2)
            return torch.randn(encoded.shape, generator=random), encoded * self.vae.config.scaling_factor

    random, prompt = torch.Generator().manual_seed(5), model._prompt
    scheduler = CogVideoXDPMScheduler.from_pretrained(folder / "scheduler", timestep_spacing="trailing")
    pipeline = Pipeline(None, None, model._vae, model.transformer, scheduler)
    settings = {"num_frames": FRAMES, "num_inference_steps": 3, "guidance_scale": 6, "output_type": "np"}
    expected = pipeline(
        pixels[:, :, 0] / 2 + 0.5, prompt_embeds=prompt, negative_prompt_embeds=prompt, generator=random, **settings
    )
    assert np.allclose(model.sample(video, 3, seed=5), expected.frames[0], atol=1e-3)


def test_holes_are_black_and_grown_by_two_pixels():
    seen = np.ones((32, 48), np.float32)
    seen[10, 20] = 0
    black = cognvs.with_black_holes(np.ones((32, 48, 3), np.float32), seen, (48, 32))[..., 0] == 0
    assert black.sum() == 25 and black[8:13, 18:23].all()


def test_an_adapter_changes_the_fill_and_can_be_loaded_again(folder, tmp_path):
    tuned, loaded = (cognvs.CogNvs(folder, sampling_steps=2, tuning_steps=3) for _ in range(2))
    shot = [with_holes(true_view(0.5, (60, 44)))]
    before = colours(tuned, shot, [0])
    tuned.tune(examples(), tmp_path, lambda _: None)
    for _ in range(2):
        loaded.load_tuning(tmp_path)
    after = colours(tuned, shot, [0])
    assert not np.array_equal(before, after) and np.array_equal(colours(loaded, shot, [0]), after)


@pytest.mark.parametrize("content", [b"cut short", save({"other": torch.zeros(1)})], ids=["torn", "foreign"])
def test_a_damaged_adapter_is_named(folder, tmp_path, content):
    (tmp_path / cognvs.ADAPTER).write_bytes(content)
    with pytest.raises(KinerigError, match="not a whole tuning"):
        cognvs.CogNvs(folder).load_tuning(tmp_path)


def test_what_cannot_run_is_refused_with_its_cause(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(cognvs, "best_device", lambda: torch.device("cpu"))
    with pytest.raises(KinerigError, match="CUDA GPU with at least"):
        open_inpainter("cognvs")
    with pytest.raises(KinerigError, match="no folder named transformer"):
        open_inpainter("cognvs", tmp_path)
    broken = shutil.copytree(folder, tmp_path / "broken")
    (broken / "vae" / "config.json").unlink()
    with pytest.raises(KinerigError, match="incomplete or damaged"):
        colours(open_inpainter("cognvs", broken), [true_view(0)], [0])
    monkeypatch.setattr(cognvs, "find_spec", lambda _: None)
    with pytest.raises(KinerigError, match=r"pip install .*cognvs"):
        open_inpainter("cognvs", folder)
