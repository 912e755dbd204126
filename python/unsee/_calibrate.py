"""Any score as a p-value."""

from collections.abc import Mapping, Sequence

from . import _native
from ._call import Seed, call
from ._estimator import for_fit
from ._options import Column, Columns, options
from ._results import like
from ._summary import Summary
from ._tables import TableLike, joined, optional_parts


def calibrate(
    data: TableLike,
    score: Column,
    known: Columns,
    *,
    low_is_strange: bool = False,
    reference: TableLike | None = None,
    join: TableLike | None = None,
    id: Column | None = None,
    keep: Columns = None,
    weight: Column | None = None,
    truth: Column | None = None,
    categorical: Columns = None,
    continuous: Columns = None,
    periodic: Mapping[Column, float] | None = None,
    sentinels: Sequence[float] | None = None,
    max_rows: int | None = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    device: str = "cpu",
) -> tuple[TableLike, Summary]:
    """Turns a column of scores into a `p_value` that is uniform given the known factors. See docs/decorrelation.md.

    It calibrates on the `reference`, or else on the rows of `data` that `truth` does not mark. The summary says what
    cuts do to each factor's spectrum.
    """
    roles = {"score": score, "known": known, "id": id, "keep": keep, "weight": weight, "truth": truth}
    reading = {"categorical": categorical, "continuous": continuous, "periodic": periodic, "sentinels": sentinels}
    table, names = for_fit(data, by_columns=True)
    settings = options({**roles, **reading, "low_is_strange": low_is_strange, "max_rows": max_rows}, names)
    with call(random_state, n_jobs, device) as run:
        p_values, account = _native.calibrate(joined(table, join), optional_parts(reference), settings, run)
    return like(p_values, data), Summary._of(*account)
