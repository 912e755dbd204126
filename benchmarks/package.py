"""The Python package: beside zuko, beside Rust, and on a Dask cluster."""

import statistics
import tempfile
from argparse import Namespace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import peers
import pyarrow as pa
import torch
from distributed import Client, LocalCluster
from timing import ROOT, Row, batch_times, median, seconds, show, task

import unsee
import unsee.dask

JETS = ["j1_*", "j2_*"]


def repeated(events: pd.DataFrame, rows: int) -> pd.DataFrame:
    return events.take(np.arange(rows) % len(events)).reset_index(drop=True)


def posterior(events: pd.DataFrame, folder: Path) -> Row:
    """The peer has the default unfolder's layers and context, and leaves out its changes of coordinates."""
    unsee.Unfolder("parton_*", features=JETS, steps=200).fit(events).save(folder / "unfolder")
    events.to_parquet(folder / "events.parquet")
    flow = peers.response(3, 36)
    draws = torch.randn(len(events) * 100, 36)
    peer = batch_times(lambda context: flow(context).transform.inv(torch.randn(len(context), 3)), draws)
    ours = task("unfold", folder / "events.parquet", folder / "unfolder")
    return Row(f"100 posterior draws for each of {len(events):,} events", ours, peer)


def overhead(density: unsee.Density, events: pd.DataFrame, folder: Path) -> None:
    print("\n| Scores of | Rust | NumPy | Arrow | pandas |\n|---|---|---|---|---|")
    density.save(folder / "density")
    for rows in (1, 100_000):
        frame = repeated(events, rows)
        frame.to_parquet(folder / "rows.parquet")
        works = [partial(density.scores, form) for form in (frame.to_numpy(), pa.table(frame), frame)]
        # They take turns, so that a slow spell of the machine meets all alike.
        rounds = [[task("score", folder / "rows.parquet", folder / "density"), *map(median, works)] for _ in range(3)]
        print(
            f"| {rows:,} row{'s' * (rows > 1)} |",
            *(f"{1000 * statistics.median(own):.3g} ms |" for own in zip(*rounds, strict=True)),
        )


def scaling(density: unsee.Density, events: pd.DataFrame, rows: int, folder: Path) -> None:
    part = repeated(events, rows // 40)
    (folder / "parts").mkdir()
    for index in range(40):
        part.to_parquet(folder / f"parts/{index}.parquet")

    def time_with(workers: int) -> float:
        options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
        with LocalCluster(n_workers=workers, **options) as cluster, Client(cluster) as client:
            client.run(lambda: unsee.dask.__name__)
            return seconds(lambda: unsee.dask.top(unsee.dask.scores(density, folder / "parts")))

    one, two = time_with(1), time_with(2)
    print(f"\nThe top 100 of {rows:,} rows take one worker {one:.1f} s and two {two:.1f} s: {one / two:.2f}x.")


def main(_: Namespace) -> None:
    events = pd.read_parquet(ROOT / "examples/data/partons.parquet")
    jets = events.filter(regex="^j[12]_")
    density = unsee.Density("j1_mass").fit(jets)
    with tempfile.TemporaryDirectory() as folder:
        show([posterior(events, Path(folder))])
        overhead(density, jets, Path(folder))
        scaling(density, jets, 20_000_000, Path(folder))
