"""Every feature through the command line, Rust and Python, beside the fastest script."""

import subprocess
import sys
import tempfile
import warnings
from argparse import Namespace
from collections.abc import Iterator
from contextlib import chdir
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import scripts
import timing
import torch
from pyarrow import csv, parquet
from scripts import TARGETS, Peer
from timing import Work, command, duration, once_or_median, task
from torch import Tensor

import unsee

SIZES = ["1000x12", "100000x2", "100000x12", "10000x1024", "10000000x12"]
LABELS = 200
# The steps of a model that is only applied.
FEW_STEPS = 50
# The most rows that an audit takes the residuals of.
AUDITED = 14_000
ROLES = "--features x* --known k"


class Feature(NamedTuple):
    name: str
    words: str
    """Of the command, which writes `out`; or none."""
    rust: str
    python: float | None
    peer: Peer | None


def make_table(rows: int, columns: int) -> pa.Table:
    """Each feature bends with a known factor and with three hidden ones, which are the truth for unfolding."""
    random = np.random.default_rng(0)
    causes = random.standard_normal((1 + TARGETS, rows), np.float32)
    mixes = random.standard_normal((columns, 1 + TARGETS), np.float32) / 2
    features = {
        f"x{j}": np.sinh(mix @ causes / 2) + random.standard_normal(rows, np.float32) / 3 for j, mix in enumerate(mixes)
    }
    return pa.table({"k": causes[0], **{f"z{j}": cause for j, cause in enumerate(causes[1:])}, **features})


def conversions(table: pa.Table, columns: int) -> tuple[float, float]:
    """What a script takes to bring the features into a standardised tensor, and to bring one back."""
    names, ones = table.column_names[-columns:], torch.ones(columns, 1)

    def tensor() -> Tensor:
        return torch.as_tensor(np.stack([table[name].to_numpy() for name in names])).sub_(ones).div_(ones).T

    def arrow(x: Tensor) -> pa.Table:
        return pa.table(list(x.T.contiguous().mul_(ones).add_(ones).cpu().numpy()), names)

    return once_or_median(tensor), once_or_median(partial(arrow, tensor().contiguous()))


def features(table: pa.Table, columns: int) -> Iterator[Feature]:
    """Later ones use what the commands of earlier ones wrote."""
    rows, device, (into, back) = len(table), timing.DEVICE, conversions(table, columns)
    read = Peer(once_or_median(lambda: parquet.read_table("table.parquet")), "pyarrow")
    yield Feature("read", "", "read table.parquet", None, read)

    def fitted(name: str, model: unsee.Density | unsee.Eraser, step: Peer) -> Feature:
        seconds = once_or_median(lambda: model.fit(table))
        model.save(name)
        training = model.summary_[name]["training"]
        steps = (training[0] if isinstance(training, list) else training)["steps"]
        words, peer = f"fit {name} table.parquet {ROLES}", step.times(steps).plus(into)
        return Feature(f"fit {name}, {steps:,} steps", words, f"fit-{name} table.parquet", seconds, peer)

    density, eraser = unsee.Density("k", features="x*", device=device), unsee.Eraser("k", features="x*", device=device)
    yield fitted("density", density, scripts.density("step", columns))
    fit = fitted("eraser", eraser, scripts.eraser("step", columns))
    journey = scripts.eraser("velocity", columns).times(2 * eraser.summary_["eraser"]["solver"]["steps"])
    yield fit._replace(peer=fit.peer and fit.peer.plus(journey.seconds * min(rows, AUDITED)))

    def applied(name: str, model: str, options: str, python: Work, peer: Peer, data: str = "table.parquet") -> Feature:
        return Feature(name, f"{name} {model} {data} {options}", f"{name} {data} {model}", once_or_median(python), peer)

    yield applied("residual", "eraser", "", lambda: eraser.residuals(table), journey.times(rows).plus(into + back))
    yield applied(
        "edit", "eraser", "--set k=0", lambda: eraser.edit(table, {"k": 0}), journey.times(2 * rows).plus(into + back)
    )
    yield applied(
        "score", "density", "", lambda: density.scores(table), scripts.density("score", columns).times(rows).plus(into)
    )
    sample = applied(
        "sample", "density", "", lambda: density.sample(rows), scripts.density("sample", columns).times(rows).plus(back)
    )
    yield sample._replace(words=f"sample density -n {rows}")

    options: dict[str, Any] = {"features": "x*", "steps": FEW_STEPS, "device": device}
    some, draws = table[:10_000], min(100, 1 + 999_999 // rows)
    unfolder, autoencoder = unsee.Unfolder("z*", **options).fit(some), unsee.Autoencoder(**options).fit(some)
    unfolder.save("unfolder")
    drawing = scripts.posterior_draw(columns).times(rows * draws).plus(into)
    unfold = applied("unfold", "unfolder", f"-n {draws}", lambda: unfolder.unfold(table, draws), drawing)
    yield unfold._replace(name=f"unfold, -n {draws}", rust=f"{unfold.rust} --count {draws}")

    autoencoder.save("vae")
    latents = autoencoder.encode(table)
    parquet.write_table(latents, "latents.parquet")
    size = len(latents["latent"][0])
    yield applied(
        "encode",
        "vae",
        "",
        lambda: autoencoder.encode(table),
        scripts.perceptron(columns, 2 * size).times(rows).plus(into),
    )
    decoding = scripts.perceptron(size, columns).times(rows).plus(back)
    yield applied("decode", "vae", "", lambda: autoencoder.decode(latents), decoding, "latents.parquet")

    found = unsee.discover(table, "k", output="found", **options)
    labels = pa.table({"row": np.arange(LABELS), "label": np.arange(LABELS) % 2})
    csv.write_csv(labels, "found/labels.csv")
    words, files = "rerank found table.parquet --labels found/labels.csv", "table.parquet found/model.safetensors"
    ranking = scripts.reranker(rows, columns, LABELS).plus(into)
    yield Feature("rerank", words, f"rerank {files}", once_or_median(lambda: found.rerank(labels)), ranking)
    report = once_or_median(lambda: found.rerank(labels, report="next.html"))
    yield Feature("rerank with a report", f"{words} --report next.html", f"report {files}", report, None)


@cache
def start_time() -> float:
    return once_or_median(lambda: subprocess.run([sys.executable, "-c", "import torch, pyarrow.parquet"], check=True))


def file_time(feature: Feature) -> float:
    """What pyarrow takes to read the command's table, and to write what it wrote."""
    tables = [word for word in feature.words.split() if word.endswith(".parquet")]
    output = None if feature.words.startswith("fit") else parquet.read_table("out.parquet")
    reading = sum(once_or_median(lambda name=name: parquet.read_table(name)) for name in tables)
    return reading + (0 if output is None else once_or_median(lambda: parquet.write_table(output, "copy.parquet")))


def line(feature: Feature) -> str:
    def cell(ours: float | None, extra: float = 0) -> str:
        ratio = f" ({(feature.peer.seconds + extra) / ours:.1f}x)" if ours and feature.peer else ""
        return duration(ours) + ratio if ours else ""

    cells = ["", ""]
    if feature.words:
        seconds, megabytes = command(
            *feature.words.split(), "-o", "out" if feature.words.startswith("fit") else "out.parquet"
        )
        cells = [cell(seconds, start_time() + file_time(feature)), f"{megabytes:.0f} MB"]
    peer = f"{duration(feature.peer.seconds)}, {feature.peer.name}" if feature.peer else "none"
    return " | ".join([feature.name, *cells, cell(task(*feature.rust.split())), cell(feature.python), peer])


def main(options: Namespace) -> None:
    warnings.filterwarnings("ignore", "using a uniform sample")
    print("| Table | Feature | Command line | Its memory | Rust | Python | Fastest peer |" + "\n|" + "---|" * 7)
    for size in options.sizes or SIZES:
        rows, columns = map(int, size.split("x"))
        with tempfile.TemporaryDirectory() as folder, chdir(Path(folder)):
            table, title = make_table(rows, columns), f"{rows:,} × {columns:,}"
            parquet.write_table(table, "table.parquet")
            for feature in features(table, columns):
                print(f"| {title} | {line(feature)} |", flush=True)
                title = ""
