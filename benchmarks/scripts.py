"""What a user's own script takes for each feature, at its fastest. These time its model, on ready-made tensors."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import jax_peers
import peers
import torch
from timing import PEERS, batch_times, once_or_median, step_times
from torch import Tensor, nn

TARGETS = 3


class Peer(NamedTuple):
    seconds: float
    name: str

    def times(self, count: float) -> "Peer":
        return Peer(self.seconds * count, self.name)

    def plus(self, seconds: float) -> "Peer":
        return Peer(self.seconds + seconds, self.name)


def _fastest(seconds: list[float], count: int = 1) -> Peer:
    return min(Peer(own / count, name) for own, name in zip(seconds, PEERS, strict=False))


def _rows(columns: int) -> int:
    return 200_000 if columns <= 12 else 20_000 if columns <= 128 else 4000


def _per_row(work: Callable[[Tensor], object], width: int, jax: Callable[[int], float] | None = None) -> Peer:
    rows = _rows(width - 1)
    return _fastest(batch_times(work, torch.rand(rows, width)) + ([jax(rows)] if jax else []), rows)


@cache
def density(task: str, columns: int) -> Peer:
    """A step of 512 rows, or one row scored or sampled, by six spline couplings that are given one factor."""
    flow, in_jax = peers.spline_flow(columns, context=1), jax_peers.flow("coupling", columns, 1)

    def score(x: Tensor) -> Tensor:
        return flow(x[:, :1]).log_prob(x[:, 1:])

    def sample(x: Tensor) -> Tensor:
        return flow(x[:, :1]).transform.inv(torch.randn_like(x[:, 1:]))

    if task == "step":
        in_torch = step_times(flow, lambda x: -score(x).mean(), torch.randn(512, columns + 1))
        return _fastest([*in_torch, jax_peers.step_time(in_jax)])
    work = score if task == "score" else sample
    return _per_row(work, columns + 1, lambda rows: jax_peers.apply_time(in_jax, task, rows))


@cache
def eraser(task: str, columns: int) -> Peer:
    """A step of 512 rows, or the velocity of one, by the network of the default eraser."""
    width = max(48, (columns + 31) // 16 * 16)
    net = peers.Velocity(columns, 1, width, 5, min(width + 64, 256), 16)
    if task == "step":
        return _fastest(step_times(net, net.loss, *net.batch(512)))
    return _per_row(lambda x: net(x[:, 2:], x[:, :1], x[:, 1:2]), columns + 2)


@cache
def posterior_draw(columns: int) -> Peer:
    flow, in_jax = peers.response(TARGETS, columns), jax_peers.flow("autoregressive", TARGETS, columns, layers=4)
    return _per_row(
        lambda x: flow(x).transform.inv(torch.randn(len(x), TARGETS)),
        columns,
        lambda rows: jax_peers.apply_time(in_jax, "sample", rows),
    )


def reranker(rows: int, columns: int, labels: int) -> Peer:
    """The Gaussian process of `rerank`: learning the labels, its mean at each row, and the order of the rows."""
    axes, labelled, p_values = torch.randn(columns, columns), torch.randn(labels, columns), torch.rand(rows)
    examples, marks = nn.functional.normalize(labelled @ axes).T.contiguous(), torch.randn(labels)

    def alike(x: Tensor) -> Tensor:
        return (nn.functional.normalize(x @ axes) @ examples - 1).exp()

    learning = once_or_median(lambda: torch.linalg.solve(alike(labelled) + torch.eye(labels), marks))
    ordering = once_or_median(lambda: torch.special.ndtri(p_values).argsort())
    return _per_row(lambda x: alike(x) @ marks, columns).times(rows).plus(learning + ordering)


@cache
def perceptron(inputs: int, outputs: int) -> Peer:
    """One row through a half of the default autoencoder of vectors."""
    net = nn.Sequential(nn.Linear(inputs, 256), nn.SiLU(), nn.Linear(256, 256), nn.SiLU(), nn.Linear(256, outputs))
    return _per_row(net, inputs)
