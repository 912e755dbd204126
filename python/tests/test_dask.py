"""A real cluster of processes on loopback gives the values of one process."""

import os
import signal
import time
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from conftest import make_jets
from distributed import Client, LocalCluster

import unsee
import unsee.dask

same = pd.testing.assert_frame_equal


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture(scope="module")
def rows():
    table = make_jets(6000, seed=2)
    table.iloc[::500, 1] = np.nan
    return table


@pytest.fixture(scope="module")
def frame(rows):
    """Its first, its last and one other partition are empty."""
    cuts = [0, 0, 100, 2500, 2500, 2501, 6000, 6000]
    return dd.from_map(lambda part: part, [rows[a:b] for a, b in zip(cuts, cuts[1:], strict=False)], meta=rows[:0])


def test_scores_residuals_and_the_top(client, rows, frame, density, eraser):
    scores = unsee.dask.scores(density, frame)
    same(scores.compute(), density.scores(rows), check_exact=True)
    same(unsee.dask.residuals(eraser, frame).compute(), eraser.residuals(rows), check_exact=True)
    ranked = density.scores(rows).dropna(subset="p_value").sort_values(["p_value", "score"], ascending=[True, False])
    same(unsee.dask.top(scores.repartition(npartitions=40), 25), ranked[:25])
    assert len(unsee.dask.top(scores, 10_000)) == len(ranked)


def test_a_parquet_folder(client, rows, density, tmp_path):
    for index, (start, end) in enumerate([(0, 1500), (1500, 1500), (1500, 6000)]):
        rows[start:end].to_parquet(tmp_path / f"part{5 * index}.parquet", index=False)
    plain = rows.reset_index(drop=True)
    same(unsee.dask.scores(density, tmp_path, partition_rows=700).compute(), density.scores(plain), check_exact=True)
    same(unsee.dask.sample_rows(tmp_path), plain, check_dtype=False)


def test_a_fit_takes_a_uniform_sample_of_all_partitions(client, rows, frame):
    sample = unsee.dask.sample_rows(frame, 3000)
    places = rows.index.get_indexer(sample.index)
    assert len(sample) == 3000 and (np.diff(places) > 0).all()
    assert np.histogram(places, [0, 100, 2500, 6000])[0] == pytest.approx([50, 1200, 1750], abs=60)
    fitted = unsee.dask.fit(unsee.Density("mass", steps=20), frame, rows=3000)
    same(fitted.scores(rows), unsee.Density("mass", steps=20).fit(rows.take(places)).scores(rows), check_exact=True)


def test_seeds_bootstraps_and_folds(client, rows, frame):
    density = unsee.Density("mass", steps=20)
    for seed, fitted in zip([3, 4], unsee.dask.fit_many(density, frame, [3, 4]), strict=True):
        same(fitted.scores(rows), unsee.Density("mass", steps=20, random_state=seed).fit(rows).scores(rows))
    [resampled] = unsee.dask.fit_many(density, rows, [4], bootstrap=True)
    assert resampled.score(rows) != fitted.score(rows) and resampled.score(rows) == pytest.approx(
        fitted.score(rows), abs=0.1
    )
    crossed = unsee.dask.cross_scores(density, frame, folds=3)
    assert crossed.objid.equals(rows.objid) and (crossed.p_value < 0.2).mean() == pytest.approx(0.2, abs=0.04)


def test_the_model_travels_once_to_each_worker(client, rows, density, tmp_path):
    def arrive(folder):
        with open(Path(folder) / str(os.getpid()), "a") as log:
            log.write("x")

    class Tracer:
        def __reduce__(self):
            return arrive, (str(tmp_path),)

    traced = unsee.Density._of(density._model)
    traced.tracer = Tracer()
    scores = unsee.dask.scores(traced, dd.from_pandas(rows, 30, sort=False))
    same(scores.compute(), density.scores(rows))
    arrivals = [
        (tmp_path / str(pid)).read_text() for pid in client.run(os.getpid).values() if (tmp_path / str(pid)).exists()
    ]
    assert arrivals and set(arrivals) == {"x"}


def test_a_worker_that_is_killed_loses_nothing(client, rows, density, tmp_path):
    def fatal(part):
        time.sleep(0.05)
        if rows.index[4000] in part.index and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return part

    frame = dd.from_pandas(rows, 12, sort=False)
    scores = unsee.dask.scores(density, frame.map_partitions(fatal, meta=frame._meta))
    same(scores.compute(), density.scores(rows), check_exact=True)
    assert (tmp_path / "killed").exists()
