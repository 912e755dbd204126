"""The AutoencoderKL and the UNet, beside those of diffusers and TorchCFM."""

from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import torch
from diffusers import AutoencoderKL
from timing import Row, Work, compiled, descend, median, rust, show
from torch import Tensor, nn
from torchcfm.models.unet.unet import UNetModelWrapper


def peer(
    model: nn.Module, work: Work, images: Tensor, trains: bool, modes: Sequence[Callable[[Work], Work]]
) -> list[float]:
    """For each mode, the better of PyTorch's two memory layouts."""

    def seconds(layout: torch.memory_format, mode: Callable[[Work], Work]) -> float:
        model.to(memory_format=layout)
        batch, optimiser = (
            images.contiguous(memory_format=layout),
            torch.optim.AdamW(model.parameters(), 1e-5, fused=True),
        )
        with torch.set_grad_enabled(trains):
            return median(partial(descend, optimiser, mode(work), batch) if trains else partial(mode(work), batch))

    return [min(seconds(layout, mode) for layout in (torch.contiguous_format, torch.channels_last)) for mode in modes]


def all_rows(side: int, modes: Sequence[Callable[[Work], Work]]) -> Iterator[Row]:
    blocks = {"down_block_types": ["DownEncoderBlock2D"] * 4, "up_block_types": ["UpDecoderBlock2D"] * 4}
    vae = AutoencoderKL(block_out_channels=[32, 64, 128, 256], layers_per_block=4, norm_num_groups=4, **blocks)
    options = {"channel_mult": (1, 2, 2, 2), "attention_resolutions": "16", "class_cond": True, "num_classes": 11}
    unet = UNetModelWrapper((4, 32, 32), 64, 1, **options)
    times, classes = torch.rand(16), torch.randint(11, (16,))

    def loss(x: Tensor) -> Tensor:
        posterior = vae.encode(x).latent_dist
        return (vae.decode(posterior.sample()).sample - x).square().mean() + 1e-6 * posterior.kl().mean()

    images, latents = torch.randn(4, 3, side, side), torch.randn(16, 4, 32, 32)
    cases = {
        ("autoencoder", "step"): (vae, loss, images),
        ("autoencoder", "encode"): (vae, lambda x: vae.encode(x).latent_dist.mean, images),
        ("autoencoder", "decode"): (vae, lambda z: vae.decode(z).sample, torch.randn(4, 4, side // 8, side // 8)),
        ("unet", "step"): (unet, lambda x: (unet(times, x, classes) - x).square().mean(), latents),
        ("unet", "velocity"): (unet, lambda x: unet(times, x, classes), latents),
    }
    for (model, task), (net, work, batch) in cases.items():
        name = f"AutoencoderKL, 4 images of {side}×{side}" if net is vae else "UNet, 16 latents of 32×32×4"
        ours = rust(model, task, side) if net is vae else rust(model, task)
        yield Row(f"{name}: {task}", ours, peer(net, work, batch, task == "step", modes))


def main(options: Namespace) -> None:
    show(all_rows(options.side, [lambda work: work, compiled][: 1 + options.compile_images]))
