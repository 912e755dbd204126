"""The models that unsee is compared with, in PyTorch and zuko."""

from typing import Any

import torch
import zuko
from torch import Tensor, nn
from torch.nn import functional


def softly_within(x: Tensor, limit: float) -> Tensor:
    return x * torch.rsqrt(1 + (x / limit) ** 2)


class Velocity(nn.Module):
    """unsee's velocity network, with the same parameter names."""

    def __init__(self, features: int, context: int, width: int, blocks: int, gates: int, embedding: int):
        super().__init__()
        self.embedding = nn.Linear(context + 4, embedding)
        self.input = nn.Linear(features, width)
        sizes = {"film": (embedding, 2 * gates), "up": (width, 2 * gates), "down": (gates, width)}
        self.blocks = nn.ModuleList(
            nn.ModuleDict({name: nn.Linear(*size) for name, size in sizes.items()}) for _ in range(blocks)
        )
        self.output = nn.Linear(width, features)

    def forward(self, x: Tensor, context: Tensor, t: Tensor) -> Tensor:
        time = torch.cos(torch.arange(1, 5) * torch.acos(2 * t - 1))
        embedding = functional.hardswish(self.embedding(torch.cat([context, time], 1)))
        stream = self.input(softly_within(x, 12))
        for block in self.blocks:
            gain, shift = block["film"](embedding).chunk(2, 1)
            gate, value = block["up"](stream).chunk(2, 1)
            stream = stream + block["down"](functional.silu((1 + gain) * gate + shift) * softly_within(value, 2))
        return x * (2 * t - 1) / (t**2 + (1 - t) ** 2) + self.output(stream)

    def batch(self, rows: int) -> list[Tensor]:
        """The arguments of `loss`."""
        widths = [self.input.in_features] * 2 + [self.embedding.in_features - 4]
        return [*(torch.randn(rows, width) for width in widths), torch.rand(rows, 1)]

    def loss(self, x: Tensor, noise: Tensor, context: Tensor, t: Tensor) -> Tensor:
        return (self(noise + t * (x - noise), context, t) - (x - noise)).square().mean()


def paper_network() -> nn.Module:
    """The MLP of "What We Don't C". Its FiLM is left out, which only makes it faster."""
    layers = [nn.Linear(65, 256), nn.Linear(256, 256), nn.Linear(256, 256)]
    return nn.Sequential(*(part for layer in layers for part in (layer, nn.GELU())), nn.Linear(256, 64))


def spline_flow(features: int, activation: type[nn.Module] = nn.Hardswish, context: int = 0) -> Any:
    """Six 8-bin spline couplings. These are faster than `zuko.flows.NSF(passes=2)`, which masks its MLPs."""
    return zuko.flows.NICE(
        features,
        context,
        transforms=6,
        randmask=True,
        univariate=zuko.transforms.MonotonicRQSTransform,
        shapes=[(8,), (8,), (7,)],
        hidden_features=(64, 64),
        activation=activation,
    )


def autoregressive_flow(features: int) -> Any:
    """Six 8-bin masked autoregressive spline layers."""
    return zuko.flows.NSF(features, transforms=6, bins=8, hidden_features=(64, 64), activation=nn.Hardswish)


def response(targets: int, context: int) -> Any:
    """The layers of the default unfolder."""
    options = {"hidden_features": (64, 64), "activation": nn.Hardswish}
    splines = zuko.flows.NSF(targets, context, transforms=4, bins=8, **options)
    gaussian = zuko.flows.ElementWiseTransform(targets, context, **options)
    return zuko.flows.Flow([gaussian, *splines.transform.transforms], splines.base)


def conv_net(channels: int) -> nn.Module:
    layers = ((nn.GroupNorm(8, channels), nn.SiLU(), nn.Conv2d(channels, channels, 3, padding=1)) for _ in range(8))
    return nn.Sequential(*(part for layer in layers for part in layer))
