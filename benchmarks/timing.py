"""How the benchmarks time unsee and PyTorch."""

import statistics
import subprocess
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

ROOT = Path(__file__).resolve().parent.parent
ROUND_SECONDS = 0.3
PEERS = ["PyTorch eager", "PyTorch compiled", "JAX"]
DEVICE = "cpu"

Work = Callable[..., Any]


class Row(NamedTuple):
    """Seconds for one piece of work. The peer's are those of `PEERS` in turn, without the time to compile."""

    work: str
    ours: float
    peer: list[float]

    def __str__(self) -> str:
        cells = " | ".join([*map(duration, (self.ours, *self.peer)), "", ""][: 1 + len(PEERS)])
        return f"| {self.work} | {cells} | {min(self.peer) / self.ours:.1f}x |"


def duration(seconds: float) -> str:
    return (
        f"{seconds:,.0f} s"
        if seconds >= 100
        else f"{seconds:.3g} s"
        if seconds >= 0.9995
        else f"{1000 * seconds:.3g} ms"
    )


def show(rows: Iterable[Row]) -> None:
    print(f"| Work | unsee | {' | '.join(PEERS)} | Ratio |\n|" + "---|" * (3 + len(PEERS)))
    for row in rows:
        print(row, flush=True)


def _program(name: str, words: Iterable[object]) -> list[str]:
    return [str(ROOT / "target/release" / name), "--device", DEVICE, *map(str, words)]


def rust(*words: object) -> float:
    """The seconds of a network's work."""
    return float(subprocess.check_output(_program("examples/timings", words)))


def task(*words: object) -> float:
    """The seconds of a task through the Rust interface."""
    return float(subprocess.check_output(_program("examples/tasks", words)))


def command(*words: object) -> tuple[float, float]:
    """The seconds of a whole command, and its peak megabytes by GNU time."""
    peaks = []

    def run() -> None:
        done = subprocess.run(["time", "-f", "%M", *_program("unsee", words)], check=True, capture_output=True)
        peaks.append(int(done.stderr.split()[-1]) / 1000)

    return once_or_median(run), max(peaks)


def seconds(work: Work, calls: int = 1) -> float:
    begun = time.perf_counter()
    for _ in range(calls):
        work()
    if DEVICE == "cuda":
        torch.cuda.synchronize()
    return (time.perf_counter() - begun) / calls


def median(work: Work) -> float:
    """The seconds of one call: the median of five rounds, after two calls to warm up."""
    work()
    calls = 1 + int(ROUND_SECONDS / seconds(work))
    return statistics.median(seconds(work, calls) for _ in range(5))


def once_or_median(work: Work) -> float:
    """Work of over ten seconds is timed once, and of over one twice."""
    first = seconds(work)
    if first > 1:
        return first if first > 10 else min(first, seconds(work))
    return statistics.median(seconds(work, 1 + int(0.1 / first)) for _ in range(5))


def compiled(work: Work) -> Any:
    torch.compiler.reset()
    return torch.compile(work, dynamic=False)


def descend(optimiser: Any, loss: Work, *batch: Tensor) -> None:
    optimiser.zero_grad()
    loss(*batch).backward()
    optimiser.step()


def step_times(model: nn.Module, loss: Work, *batch: Tensor) -> list[float]:
    """The peer's step is given its batch ready-made, and does no clipping."""
    optimiser = torch.optim.AdamW(model.parameters(), 1e-4, fused=True)
    return [median(partial(descend, optimiser, work, *batch)) for work in (loss, compiled(loss))]


def best_batch(time_of: Callable[[int], float], rows: int) -> tuple[float, int]:
    """The time for all rows at the best of three batch sizes, and that size."""
    return min((time_of(size) * rows / size, size) for size in (rows // parts for parts in (200, 50, 10)))


@torch.no_grad()
def batch_times(work: Work, rows: Tensor) -> list[float]:
    """The time for all rows, at the batch size that suits the eager peer best."""
    eager, size = best_batch(lambda size: median(partial(work, rows[:size])), len(rows))
    return [eager, median(partial(compiled(work), rows[:size])) * len(rows) / size]
