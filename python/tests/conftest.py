from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import unsee

ROOT = Path(__file__).resolve().parents[2]


def make_jets(rows, seed=0):
    """`a` is `2 mass` plus a standard normal number, and `b` is 3 for heavy jets plus another."""
    rng = np.random.default_rng(seed)
    mass, kind = rng.normal(size=rows), rng.choice(["light", "heavy"], rows)
    columns = {"a": 2 * mass + rng.normal(size=rows), "b": 3 * (kind == "heavy") + rng.normal(size=rows)}
    ids = np.uint64(2**63) + np.arange(1, rows + 1, dtype=np.uint64)
    return pd.DataFrame({"objid": ids, **columns, "mass": mass, "kind": kind}, index=np.arange(rows)[::-1] * 3)


@pytest.fixture(scope="session")
def jets():
    return make_jets(3000)


@pytest.fixture(scope="session")
def density(jets):
    return unsee.Density(["mass", "kind"]).fit(jets)


@pytest.fixture(scope="session")
def eraser(jets):
    return unsee.Eraser(["mass", "kind"], steps=600).fit(jets)
