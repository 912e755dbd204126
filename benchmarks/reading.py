"""Reading whole Parquet and CSV files, beside pyarrow."""

import tempfile
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet
from timing import duration, median, task

FORMATS = {"parquet": (parquet.write_table, parquet.read_table), "csv": (csv.write_csv, csv.read_csv)}


def shapes() -> Iterator[tuple[str, pa.Table]]:
    random = np.random.default_rng(0)

    def floats(rows: int, columns: int, dtype: str) -> dict[str, pa.Array]:
        return {f"x{i}": pa.array(random.normal(size=rows).astype(dtype)) for i in range(columns)}

    yield "1,000,000 rows of 12 float64", pa.table(floats(1_000_000, 12, "f8"))
    yield "20,000 rows of 512 float32", pa.table(floats(20_000, 512, "f4"))

    rows = 500_000
    catalogue = {
        "id": random.integers(2**62, size=rows),
        "name": [f"J{number:09}" for number in random.integers(10**9, size=rows)],
        "class": random.choice(["STAR", "GALAXY", "QSO"], rows),
        "flags": random.integers(100, size=rows),
        "redshift": pa.array(random.random(rows), mask=random.random(rows) < 0.3),
    }
    yield "500,000 rows of ids, text, gaps and 10 float32", pa.table(catalogue | floats(rows, 10, "f4"))

    embeddings = pa.FixedSizeListArray.from_arrays(floats(100_000 * 128, 1, "f4")["x0"], 128)
    yield "100,000 lists of 128 float32", pa.table({"embedding": embeddings})


def main(_: Namespace) -> None:
    print("| Table | unsee | pyarrow | Ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for shape, table in shapes():
            for extension, (write, read) in FORMATS.items():
                if extension == "csv" and "embedding" in table.column_names:
                    continue
                path = Path(scratch) / f"table.{extension}"
                write(table, path)
                ours, peer = task("read", path), median(partial(read, path))
                print(
                    f"| {shape}, .{extension} | {duration(ours)} | {duration(peer)} | {peer / ours:.1f}x |", flush=True
                )
