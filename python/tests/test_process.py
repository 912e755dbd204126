"""Errors, signals, threads, pickles, and the command."""

import copy
import multiprocessing
import os
import pickle
import runpy
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from sklearn.exceptions import NotFittedError

import unsee


def command(*words):
    return subprocess.run([Path(sys.executable).with_name("unsee"), *map(str, words)], capture_output=True, text=True)


def test_the_command_shares_its_model_files(jets, density, tmp_path):
    jets.to_parquet(data := tmp_path / "jets.parquet", index=False)
    assert command("fit", "density", data, "--known", "mass,kind", "-o", tmp_path / "theirs").returncode == 0
    density.save(tmp_path / "ours")
    assert (tmp_path / "ours").read_bytes() == (tmp_path / "theirs").read_bytes()
    assert unsee.Density.load(tmp_path / "theirs").scores(jets).equals(density.scores(jets))
    failed = command("residual", tmp_path / "ours", data, "-o", tmp_path / "out.csv")
    assert failed.returncode == 1 and "no eraser" in failed.stderr


def test_a_model_pickles_and_works_in_a_forked_process(jets, density):
    right = density.scores(jets)
    for other in (pickle.loads(pickle.dumps(density)), copy.deepcopy(density)):
        assert other.scores(jets).equals(right) and repr(other.summary_) == repr(density.summary_)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(density.scores, [jets]).get(60).equals(right)


def test_errors_are_pythons_own_and_name_the_remedy(jets, density, tmp_path):
    (tmp_path / "broken.parquet").write_text("no")
    cases = [
        (FileNotFoundError, "absent.csv", lambda: density.scores(tmp_path / "absent.csv")),
        (ValueError, "broken.parquet", lambda: density.scores(tmp_path / "broken.parquet")),
        (ValueError, "broken.parquet.*damaged", lambda: unsee.Density.load(tmp_path / "broken.parquet")),
        (
            ValueError,
            "no column 'mass'; the closest names are mss",
            lambda: density.scores(jets.rename(columns={"mass": "mss"})),
        ),
        (ValueError, "row 2, column 'a'", lambda: density.scores(jets[:2].assign(a=["1", "x"]))),
        (ValueError, "features=", lambda: unsee.Density().fit(jets[["objid"]])),
        (ValueError, "steps", lambda: unsee.Density(steps="many").fit(jets)),
        (ValueError, "at least 20 rows", lambda: unsee.Density().fit(np.eye(5))),
        (NotFittedError, "fit", lambda: unsee.Eraser().transform(jets)),
    ]
    for kind, message, work in cases:
        with pytest.raises(kind, match=message):
            work()


def test_ctrl_c_stops_a_fit_while_other_threads_run(jets):
    # A shell's background job starts with Ctrl-C ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # The timer can only fire if the fit has released the GIL.
    threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        unsee.Eraser("mass", steps=10**9).fit(jets)


def test_progress_and_notes_reach_python(jets, monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with pytest.warns(UserWarning, match="max_rows="):
        unsee.Eraser("mass", max_rows=2000).fit(jets)
    assert "eraser" in capsys.readouterr().err


def test_threads_change_nothing(jets):
    one, three = (unsee.Density("mass", steps=30, n_jobs=count).fit(jets).scores(jets) for count in (1, 3))
    pd.testing.assert_frame_equal(one, three, check_exact=True)


def test_a_device_that_is_not_there_is_named(jets):
    with pytest.raises(ValueError, match="no device 'tpu'"):
        unsee.Density("mass", device="tpu").fit(jets)


def test_it_needs_no_pytorch_and_its_command_no_scikit_learn():
    check = "from sys import modules as m; import unsee.__main__; assert 'sklearn' not in m; unsee.Eraser"
    check += "; assert 'torch' not in m"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


@pytest.mark.parametrize("name", ["astronomy", "collider"])
def test_the_tutorials_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    results = runpy.run_path(str(ROOT / f"examples/tutorials/{name}.py"))
    if name == "astronomy":
        assert results["binaries_found"] >= 15
    else:
        assert results["auc"] > 0.65 and results["bins"].unfolded.sum() > 0
