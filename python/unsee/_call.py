"""One call into Rust: its seed and threads, its progress bar and its messages."""

import operator
import os
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np
from tqdm.auto import tqdm

from . import _native

Seed: TypeAlias = int | np.random.RandomState | np.random.Generator | None


class _Watcher:
    """Rust tells it of work that lasts over a tenth of a second."""

    def __init__(self) -> None:
        self.bar: Any = None

    def progress(self, stage: str, done: int, total: int) -> None:
        if self.bar is None:
            is_seen = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
            self.bar = tqdm(leave=False, disable=not is_seen, miniters=0, bar_format="{l_bar}{bar}| {elapsed}")
        self.bar.desc, self.bar.total = stage, total
        self.bar.update(done - self.bar.n)

    def note(self, text: str) -> None:
        warnings.warn(_in_keywords(text.removeprefix("warning: ")), stacklevel=2)


def _in_keywords(message: str) -> str:
    """A message of the command line, with `--max-rows` as `max_rows=`."""
    return re.sub(r"(?<=[\s(])--([a-z][a-z-]*)", lambda option: option[1].replace("-", "_") + "=", " " + message)[1:]


def _seed(random_state: Seed) -> int:
    if isinstance(random_state, np.random.RandomState | np.random.Generator | None):
        return int.from_bytes((random_state or np.random.default_rng()).bytes(8))
    if not 0 <= operator.index(random_state) < 2**64:
        raise ValueError("random_state must be from 0 to 2**64 - 1")
    return int(random_state)


@contextmanager
def call(random_state: Seed = 0, n_jobs: int | None = None, device: str = "cpu") -> Iterator[_native.Call]:
    """`n_jobs` counts as in scikit-learn, except that None is all cores."""
    threads = 0 if n_jobs in (None, -1) else n_jobs
    if threads is not None and threads < 0:
        threads = max(1, (os.cpu_count() or 1) + 1 + threads)
    watcher = _Watcher()
    try:
        yield _native.Call(_seed(random_state), threads or 0, device, watcher)
    except ValueError as error:
        error.args = (_in_keywords(str(error)),)
        raise
    finally:
        if watcher.bar is not None:
            watcher.bar.close()
