"""False discoveries and power of `findings.outlier_count` on synthetic tables."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from command_line import CommandLine
from numpy.random import Generator

SHAPE = (2000, 6)
TRIAL_COUNT = 5


def draw_with_outliers(rng: Generator, outlier_count: int, distance: float, is_cluster: bool) -> Any:
    """Returns Gaussian rows, of which the first `outlier_count` lie `distance` standard deviations from the mean."""
    table = rng.normal(size=SHAPE)
    directions = rng.normal(size=(1 if is_cluster else outlier_count, SHAPE[1]))
    positions = distance * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    table[:outlier_count] = positions + 0.1 * table[:outlier_count]
    return table


# Each kind of table, with its number of true outliers.
TABLES: dict[str, tuple[Callable[[Generator], Any], int]] = {
    "Gaussian": (lambda rng: rng.normal(size=SHAPE), 0),
    "log-normal": (lambda rng: rng.lognormal(size=SHAPE), 0),
    "Student's t, 3 degrees of freedom": (lambda rng: rng.standard_t(3, SHAPE), 0),
    "1 row at 12 sigma": (lambda rng: draw_with_outliers(rng, 1, 12, False), 1),
    "20 scattered rows at 7 sigma": (lambda rng: draw_with_outliers(rng, 20, 7, False), 20),
    "a cluster of 20 at 9 sigma": (lambda rng: draw_with_outliers(rng, 20, 9, True), 20),
    "a cluster of 100 at 12 sigma": (lambda rng: draw_with_outliers(rng, 100, 12, True), 100),
}


def evaluate_findings(unsee: CommandLine) -> pd.DataFrame:
    """The mean numbers of true and false outliers that `discover` reports."""
    rng, results = np.random.default_rng(unsee.seed), {}
    for name, (draw_table, outlier_count) in TABLES.items():
        trials = [unsee.run_discover(pd.DataFrame(draw_table(rng)))[0]["is_outlier"] for _ in range(TRIAL_COUNT)]
        counts = np.array(trials, float).mean(axis=0)
        results[name] = {"true": counts[:outlier_count].sum(), "false": counts[outlier_count:].sum()}
    return pd.DataFrame(results).T
