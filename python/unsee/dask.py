"""Models on a Dask cluster. Install `unsee[dask]`.

`data` is a Dask DataFrame, or the path of a table that every worker can read, such as a Parquet folder or a HATS
catalogue. The rows of a path are indexed by their number in it.

A model is one task of the graph. So it travels once to each worker, and a worker that dies loses nothing. Each task
takes one thread, unless the estimator's `n_jobs` says otherwise.
"""

import copy
import os
from collections.abc import Iterable
from itertools import pairwise
from typing import Any, TypeAlias, TypeVar

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import KFold

from . import _native
from ._call import call
from ._density import Density
from ._eraser import Eraser
from ._estimator import Estimator
from ._results import to_pandas
from ._tables import is_path

__all__ = ["cross_scores", "fit", "fit_many", "residuals", "sample_rows", "scores", "top"]

Data: TypeAlias = Any
_Model = TypeVar("_Model", bound=Estimator)

# About how many rows of a path one task takes, and how many a fit does.
_PARTITION_ROWS = 500_000
_SAMPLE_ROWS = 500_000

_delayed: Any = dask.delayed  # type: ignore[attr-defined]
_compute: Any = dask.compute  # type: ignore[attr-defined]
_frames: Any = dd


def _single_threaded(estimator: _Model) -> _Model:
    own = copy.copy(estimator)
    own.n_jobs = estimator.n_jobs or 1
    return own


def _runs_of_rows(path: str | os.PathLike[str], partition_rows: int) -> list[tuple[int, int]]:
    with call() as run:
        rows = _native.count_rows(path, run)
    return list(pairwise([*range(0, max(rows, 1), partition_rows), rows]))


def _read(rows: tuple[int, int], path: str) -> pd.DataFrame:
    with call(n_jobs=1) as run:
        return to_pandas(_native.read(path, rows, run), pd.RangeIndex(*rows))


def _of_rows(estimator: Eraser | Density, path: str, rows: tuple[int, int]) -> pd.DataFrame:
    return to_pandas(estimator._run(estimator._task(), path, rows=rows), pd.RangeIndex(*rows))


def _of_partition(partition: pd.DataFrame, estimator: Eraser | Density) -> pd.DataFrame:
    table = estimator._run(estimator._task(), partition)
    # Row numbers that stand in for ruined ids would start over in each partition.
    made_up = {"row_number"} & set(table.column_names) - set(partition.columns)
    return to_pandas(table.drop_columns(list(made_up)), partition.index)


def _apply(estimator: Eraser | Density, data: Data, partition_rows: int) -> Data:
    own = _single_threaded(estimator)
    model = _delayed(own, traverse=False)
    if not is_path(data):
        meta = _of_partition(data._meta, own)
        return data.map_partitions(_of_partition, model, meta=meta, enforce_metadata=False)
    path = os.path.abspath(data)
    tasks = [_delayed(_of_rows)(model, path, rows) for rows in _runs_of_rows(path, partition_rows)]
    return _frames.from_delayed(tasks, meta=_of_rows(own, path, (0, 0)), verify_meta=False)


def residuals(eraser: Eraser, data: Data, *, partition_rows: int = _PARTITION_ROWS) -> Data:
    """`Eraser.residuals` as a lazy Dask DataFrame. A path is cut into runs of `partition_rows`."""
    return _apply(eraser, data, partition_rows)


def scores(density: Density, data: Data, *, partition_rows: int = _PARTITION_ROWS) -> Data:
    """`Density.scores` as a lazy Dask DataFrame. A path is cut into runs of `partition_rows`."""
    return _apply(density, data, partition_rows)


def _strangest(k: int, *parts: pd.DataFrame) -> pd.DataFrame:
    rows = pd.concat([part.nsmallest(k, "p_value", keep="all") for part in parts]).dropna(subset="p_value")
    return rows.sort_values(["p_value", "score"], ascending=[True, False], kind="stable").head(k)


def top(scores: Data, k: int = 100) -> pd.DataFrame:
    """The `k` strangest rows of some `scores`, by p-value and then by score. No partition gives up more than `k`."""
    best = [_delayed(_strangest)(k, part) for part in scores.to_delayed()]
    while len(best) > 1:
        best = [_delayed(_strangest)(k, *best[first : first + 16]) for first in range(0, len(best), 16)]
    return best[0].compute()


def _sample(data: Data, rows: int, random_state: int | None, partition_rows: int = _PARTITION_ROWS) -> Any:
    if is_path(data):
        runs = _runs_of_rows(data, partition_rows)
        parts, lengths = [_delayed(_read)(own, os.path.abspath(data)) for own in runs], [b - a for a, b in runs]
    elif isinstance(data, pd.DataFrame):
        parts, lengths = [_delayed(data)], [len(data)]
    else:
        parts = data.to_delayed()
        lengths = _compute(*map(_delayed(len), parts))
    starts = np.cumsum([0, *lengths])
    chosen = np.sort(np.random.default_rng(random_state).choice(starts[-1], min(rows, starts[-1]), replace=False))
    each = np.split(chosen, np.searchsorted(chosen, starts[1:-1]))
    return _delayed(pd.concat)([part.take(own - start) for part, own, start in zip(parts, each, starts, strict=False)])


def sample_rows(data: Data, rows: int = _SAMPLE_ROWS, *, random_state: int | None = 0) -> pd.DataFrame:
    """So many rows in their order, drawn uniformly from all partitions; or all, if there are fewer."""
    return _sample(data, rows, random_state).compute()


def _fitted(estimator: _Model, table: pd.DataFrame, rows: Any = None) -> _Model:
    own = _single_threaded(clone(estimator)).fit(table if rows is None else table.take(rows))
    own.n_jobs = estimator.n_jobs
    return own  # type: ignore[no-any-return]


def _refitted(estimator: _Model, table: pd.DataFrame, seed: int, bootstrap: bool) -> _Model:
    rows = np.sort(np.random.default_rng(seed).integers(len(table), size=len(table))) if bootstrap else None
    return _fitted(clone(estimator).set_params(random_state=seed), table, rows)  # type: ignore[no-any-return]


def fit(estimator: _Model, data: Data, *, rows: int = _SAMPLE_ROWS, random_state: int | None = 0) -> _Model:
    """Fits the estimator in this process, with all its cores, to `sample_rows` of the data."""
    return estimator.fit(sample_rows(data, rows, random_state=random_state))  # type: ignore[no-any-return]


def fit_many(
    estimator: _Model,
    data: Data,
    seeds: Iterable[int],
    *,
    bootstrap: bool = False,
    rows: int = _SAMPLE_ROWS,
    random_state: int | None = 0,
) -> list[_Model]:
    """A clone for each seed, each fitted by its own task to one `sample_rows` of the data, which may be pandas'.

    With `bootstrap`, each draws its rows from that sample with replacement.
    """
    table, model = _sample(data, rows, random_state), _delayed(estimator, traverse=False)
    return list(_compute(*(_delayed(_refitted)(model, table, seed, bootstrap) for seed in seeds)))


def _fold_scores(density: Density, table: pd.DataFrame, splitter: KFold, fold: int) -> tuple[Any, pd.DataFrame]:
    others, own = list(splitter.split(table))[fold]
    return own, _of_partition(table.take(own), _single_threaded(_fitted(density, table, others)))


def cross_scores(
    density: Density, data: Data, folds: int = 5, *, rows: int = _SAMPLE_ROWS, random_state: int = 0
) -> pd.DataFrame:
    """The scores of `sample_rows` of the data, each fold by a task that fits a clone to the other folds."""
    table, model = _sample(data, rows, random_state), _delayed(density, traverse=False)
    splitter = KFold(folds, shuffle=True, random_state=random_state)
    places, parts = zip(
        *_compute(*(_delayed(_fold_scores)(model, table, splitter, fold) for fold in range(folds))), strict=True
    )
    return pd.concat(parts).take(np.argsort(np.concatenate(places)))
