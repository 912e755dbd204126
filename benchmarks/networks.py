"""Flow matching, spline flows and convolutions, beside the same architectures."""

from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from typing import Any

import jax_peers
import peers
import torch
from timing import Row, batch_times, rust, seconds, show, step_times
from torch import Tensor

KINDS = {"coupling": peers.spline_flow, "autoregressive": peers.autoregressive_flow}
# zuko inverts an autoregressive layer in one pass for each column, and compiling unrolls them all.
MOST_UNROLLED = 2


def field_step(features: int, width: int, gates: int, batch: int) -> Row:
    net, name = (
        peers.Velocity(features, 16, width, 5, gates, 16),
        f"Flow-matching step, {features} columns, batch {batch}",
    )
    return Row(name, rust("field", features, width, gates, batch), step_times(net, net.loss, *net.batch(batch)))


def flow(kind: str, features: int) -> Iterator[Row]:
    count = 200_000 if features <= 12 else 20_000 if features <= 128 else 4000
    model, rows, name = KINDS[kind](features), torch.randn(count, features), f"{kind.title()}, {features} columns"

    def ours(task: str) -> float:
        return rust("flow", kind, task, features, count)

    in_jax = jax_peers.flow(kind, features)
    times = step_times(model, lambda x: -model().log_prob(x).mean(), rows[:512])
    yield Row(f"{name}: step", ours("step"), [*times, jax_peers.step_time(in_jax)])
    times = batch_times(lambda x: model().log_prob(x), rows)
    yield Row(f"{name}: score {count:,}", ours("score"), [*times, jax_peers.apply_time(in_jax, "score", count)])

    def sample(x: Tensor) -> Any:
        return model().transform.inv(torch.randn_like(x))

    if kind == "coupling" or features <= MOST_UNROLLED:
        times = [*batch_times(sample, rows), jax_peers.apply_time(in_jax, "sample", count)]
    else:
        # One batch is timed once, and multiplied up: at 784 columns a row takes about a second.
        fewer = min(4000, max(20, 2_000_000 // features**2))
        times = [seconds(partial(torch.no_grad()(sample), rows[:fewer])) * count / fewer]
    yield Row(f"{name}: sample {count:,}", ours("sample"), times)


def convolution(side: int, channels: int, batch: int) -> Row:
    """The peer takes the better of its two memory layouts."""

    def times(layout: torch.memory_format) -> list[float]:
        net = peers.conv_net(channels).to(memory_format=layout)
        images = torch.randn(batch, channels, side, side).contiguous(memory_format=layout)
        return step_times(net, lambda x: net(x).mean(), images)

    peer = map(min, times(torch.contiguous_format), times(torch.channels_last))
    name = f"Convolutions, {side}×{side}×{channels}, batch {batch}: step"
    return Row(name, rust("convolution", side, channels, batch), list(peer))


def all_rows(columns: list[int]) -> Iterator[Row]:
    yield from (field_step(*sizes) for sizes in [(28, 48, 112, 512), (128, 144, 208, 256)])
    yield from (row for kind in KINDS for features in columns for row in flow(kind, features))
    yield from (convolution(*sizes) for sizes in [(32, 64, 16), (14, 32, 128)])


def main(options: Namespace) -> None:
    show(all_rows(options.columns))
