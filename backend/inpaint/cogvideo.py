"""Sampling and tuning a CogVideoX whose input is noise and a whole encoded video, joined on channels.

Videos are (frames, height, width, 3) from 0 to 1, and latents (1, frames, channels, height, width).
"""

from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import torch
from diffusers import AutoencoderKLCogVideoX, CogVideoXDPMScheduler, CogVideoXTransformer3DModel
from diffusers.models.embeddings import get_3d_rotary_pos_embed
from peft import LoraConfig, get_peft_model_state_dict, set_peft_model_state_dict
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.nn import functional
from transformers import T5EncoderModel

from ..device import best_device
from ..errors import KinerigError
from ..fit.loop import Group, train

RANK, RATE, DECAY = 64, 1e-4, (1.0, 0.3)  # an adapter that starts from nothing needs more than the published 2e-5
ADAPTED = ["to_q", "to_k", "to_v", "to_out.0"]
GRAIN = -3.0, 0.5  # mean and deviation of the log of the noise on a condition in training, as published


class CogVideo:
    def __init__(self, checkpoint: Path, base: Path) -> None:
        self._device = best_device()
        self._type = torch.bfloat16 if self._device.type == "cuda" else torch.float32
        options = {"torch_dtype": self._type, "use_safetensors": True, "local_files_only": True}
        try:
            self.transformer = CogVideoXTransformer3DModel.from_pretrained(checkpoint, **options)
            self._vae = AutoencoderKLCogVideoX.from_pretrained(base / "vae", **options)
            self._scheduler = CogVideoXDPMScheduler.from_pretrained(base / "scheduler", timestep_spacing="trailing")
            self._prompt = self._empty_prompt(base / "text_encoder")
        except (OSError, ValueError) as error:
            raise KinerigError(f"The CogNVS model in {checkpoint} and {base} is incomplete or damaged.") from error
        config, coder = self.transformer.config, self._vae.config
        if config.in_channels != 2 * coder.latent_channels or config.patch_size_t:
            raise KinerigError(f"{checkpoint} does not hold a transformer of the kind of CogVideoX-5b-I2V.")
        for network in self.transformer, self._vae:
            network.requires_grad_(False).to(self._device)
        self._vae.enable_tiling()
        shrink = 2 ** (len(coder.block_out_channels) - 1)
        self.frames, self.size = config.sample_frames, (config.sample_width * shrink, config.sample_height * shrink)
        grid = config.sample_height // config.patch_size, config.sample_width // config.patch_size
        latent_frames = (self.frames - 1) // coder.temporal_compression_ratio + 1
        self._rotary = get_3d_rotary_pos_embed(
            config.attention_head_dim, ((0, 0), grid), grid, latent_frames, device=self._device
        )

    @torch.no_grad()
    def _empty_prompt(self, folder: Path) -> Tensor:
        """An empty text is the end token and padding, so no tokenizer is needed."""
        encoder = T5EncoderModel.from_pretrained(folder, dtype=self._type, use_safetensors=True).to(self._device)
        tokens = torch.full((1, self.transformer.config.max_text_seq_length), encoder.config.pad_token_id)
        tokens[0, 0] = encoder.config.eos_token_id
        return encoder(tokens.to(self._device))[0]

    @torch.no_grad()
    def _encode(self, video: np.ndarray, random: torch.Generator, grain: float = 0.0) -> Tensor:
        pixels = torch.from_numpy(video).permute(3, 0, 1, 2)[None] * 2 - 1
        if grain:
            pixels += grain * torch.randn(pixels.shape, generator=random)
        latents = self._vae.encode(pixels.to(self._device, self._type)).latent_dist.sample(random)
        return latents.transpose(1, 2) * self._vae.config.scaling_factor

    def _velocity(self, noisy: Tensor, condition: Tensor, time: Tensor) -> Tensor:
        joined = torch.cat([noisy.to(self._type), condition], 2)
        time = time.view(1).to(self._device)
        return self.transformer(joined, self._prompt, time, image_rotary_emb=self._rotary).sample.float()

    @torch.no_grad()
    def sample(self, video: np.ndarray, steps: int, seed: int) -> np.ndarray:
        """The published guidance is between two empty prompts, and so cancels: one pass a step gives the same."""
        random = torch.Generator().manual_seed(seed)
        condition = self._encode(video, random)
        latents, clean, before = torch.randn(condition.shape, generator=random).to(self._device), None, None
        self._scheduler.set_timesteps(steps)
        for time in self._scheduler.timesteps:
            velocity = self._velocity(latents, condition, time)
            latents, clean = self._scheduler.step(velocity, clean, time, before, latents, generator=random)
            before = time
        pixels = self._vae.decode(latents.transpose(1, 2).to(self._type) / self._vae.config.scaling_factor).sample
        return (pixels[0].permute(1, 2, 3, 0).float().clamp(-1, 1) / 2 + 0.5).cpu().numpy()

    def tune(
        self, videos: Iterable[np.ndarray], truth: np.ndarray, steps: int, report: Callable[[float], None]
    ) -> None:
        """Teach a new low-rank adapter to make `truth` from each of `videos`."""
        random = torch.Generator().manual_seed(0)
        clean = self._encode(truth, random).float()
        conditions = [
            self._encode(each, random, float(torch.empty(()).log_normal_(*GRAIN, generator=random))) for each in videos
        ]

        def loss_at(step: int) -> Tensor:
            time = torch.randint(self._scheduler.config.num_train_timesteps, (1,), generator=random)
            noise = torch.randn(clean.shape, generator=random).to(self._device)
            noisy = self._scheduler.add_noise(clean, noise, time)
            found = self._velocity(noisy, conditions[step % len(conditions)], time)
            return functional.mse_loss(found, self._scheduler.get_velocity(clean, noise, time))

        self.transformer.enable_gradient_checkpointing()
        train([Group(self._new_adapter(), RATE)], loss_at, steps, DECAY, lambda step: report((step + 1) / steps))

    def _new_adapter(self) -> list[Tensor]:
        if getattr(self.transformer, "peft_config", None):
            self.transformer.delete_adapters("default")
        with torch.random.fork_rng([]):
            torch.manual_seed(0)
            self.transformer.add_adapter(LoraConfig(r=RANK, lora_alpha=RANK, target_modules=ADAPTED))
        learnt = [each for each in self.transformer.parameters() if each.requires_grad]
        for each in learnt:
            each.data = each.data.float()  # bfloat16 would round small steps away
        return learnt

    def write_adapter(self, path: Path) -> None:
        save_file(get_peft_model_state_dict(self.transformer, save_embedding_layers=False), path)

    def read_adapter(self, path: Path) -> None:
        self._new_adapter()
        expected = get_peft_model_state_dict(self.transformer, save_embedding_layers=False)
        damaged = KinerigError(f"{path} is not a whole tuning of this model: delete its folder to tune again.")
        try:
            found = load_file(path)
        except SafetensorError as error:
            raise damaged from error
        # peft passes over missing weights in silence.
        if found.keys() != expected.keys() or any(found[name].shape != expected[name].shape for name in found):
            raise damaged
        set_peft_model_state_dict(self.transformer, found)
