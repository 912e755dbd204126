"""The main job."""

import os
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

from . import _native
from ._autoencoder import Autoencoder
from ._call import Seed, call
from ._density import Density
from ._discovery import Discovery
from ._eraser import Eraser
from ._estimator import for_fit, model_of
from ._options import Column, Columns, Flow, has_positions, options
from ._results import like
from ._summary import Summary
from ._tables import TableLike, as_arrow, is_path, joined


def discover(
    data: TableLike,
    known: Columns = None,
    *,
    features: Columns = None,
    join: TableLike | None = None,
    output: str | os.PathLike[str] | None = None,
    id: Column | None = None,
    keep: Columns = None,
    weight: Column | None = None,
    truth: Column | None = None,
    categorical: Columns = None,
    continuous: Columns = None,
    periodic: Mapping[Column, float] | None = None,
    sentinels: Sequence[float] | None = None,
    flow: Flow = None,
    autoencoder: Autoencoder | None = None,
    steps: int | None = None,
    max_rows: int | None = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    device: str = "cpu",
) -> Discovery:
    """Removes the known factors from a table, audits that, and ranks every row by how strange it is given them.

    `join` is a second table with further columns, matched by id or else by position. `output` is a folder for the
    files of `unsee discover`. The other parameters are those of `Density`.
    """
    parameters = {"known": known, "features": features, "id": id, "keep": keep, "weight": weight, "truth": truth}
    parameters |= {"categorical": categorical, "continuous": continuous}
    settings = {
        **parameters,
        "periodic": periodic,
        "sentinels": sentinels,
        "flow": flow,
        "steps": steps,
        "max_rows": max_rows,
    }
    given = data if is_path(data) else as_arrow(data)
    table, names = for_fit(given, has_positions(settings))
    with (
        TemporaryDirectory() if output is None else nullcontext(output) as place,
        call(random_state, n_jobs, device) as run,
    ):
        folder, both = Path(place), joined(table, join)
        text = _native.discover(both, options(settings, names), model_of(autoencoder), folder, run)
        scores, residuals = (_native.read(folder / f"{own}.parquet", None, run) for own in ("scores", "residuals"))
        contents, report = ((folder / name).read_text("utf-8") for name in ("summary.json", "report.html"))
        model = _native.Model((folder / "model.safetensors").read_bytes())
    eraser, density = Eraser._of(model), Density._of(model)
    used = {**settings, "autoencoder": autoencoder, "random_state": random_state, "n_jobs": n_jobs, "device": device}
    for own in (eraser, density):
        own.set_params(**{key: used[key] for key in own.get_params(deep=False) if key in used})._note_columns(given)
    summary, tables = Summary._of(contents, text, report), (table, join, scores, residuals)
    return Discovery(like(scores, data), like(residuals, data), summary, eraser, density, tables)
