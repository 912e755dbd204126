"""The time to a model that is at least as good."""

import tempfile
from argparse import Namespace
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import jax_peers
import pandas as pd
import peers
import torch
from timing import Row, command, descend, show, step_times
from torch import Tensor, nn

PAPER_STEPS = 47_000
ZUKO_STEPS = 2_000


def default_density(train: Path, test: Path, scratch: Path) -> Iterator[Row]:
    tables = [pd.read_parquet(path).filter(regex="^j[12]_") for path in (train, test)]
    x, held_out = (torch.tensor(((t - tables[0].mean()) / tables[0].std()).to_numpy()).float() for t in tables)
    flow = peers.spline_flow(x.shape[1], nn.ReLU)

    def loss(batch: Tensor) -> Tensor:
        return -flow().log_prob(batch).mean()

    optimiser = torch.optim.AdamW(flow.parameters(), 5e-3, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, ZUKO_STEPS)
    for _ in range(ZUKO_STEPS):
        descend(optimiser, loss, x[torch.randint(len(x), (512,))])
        schedule.step()
    peer_nll = loss(held_out).item() + torch.tensor(tables[0].std().to_numpy()).log().sum().item()

    model, scores = scratch / "model.safetensors", scratch / "scores.parquet"
    fit, _ = command("fit", "density", train, "--features", "j1_*,j2_*", "-o", model)
    command("score", model, test, "-o", scores)
    nll = -pd.read_parquet(scores).log_density.mean()
    in_jax = jax_peers.step_time(jax_peers.flow("coupling", x.shape[1]))
    peer_fit = [ZUKO_STEPS * step for step in [*step_times(flow, loss, x[:512]), in_jax]]
    yield Row(f"`fit density` (NLL {nll:.2f}) against 2,000 zuko steps (NLL {peer_nll:.2f})", fit, peer_fit)


def default_eraser(latents: Path, scratch: Path) -> Iterator[Row]:
    options = ["--known", "digit,red,green", "--features", "z*", "-o", scratch / "model.safetensors"]
    ours, net = command("fit", "eraser", latents, *options)[0], peers.paper_network()
    steps = step_times(net, lambda x, y: (net(x) - y).square().mean(), torch.randn(256, 65), torch.randn(256, 64))
    yield Row("`fit eraser` with its audit against the paper's 47,000 steps", ours, [PAPER_STEPS * s for s in steps])


def main(options: Namespace) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        density = default_density(options.dijets[0], options.dijets[1], Path(scratch)) if options.dijets else iter([])
        show(chain(density, default_eraser(options.latents, Path(scratch)) if options.latents else []))
