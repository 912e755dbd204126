"""The density."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import DensityMixin

from ._autoencoder import Autoencoder
from ._call import Seed, call
from ._estimator import Estimator
from ._options import Column, Columns, Flow
from ._results import has_index, like, matrix, numbers
from ._tables import TableLike, optional_parts


class Density(DensityMixin, Estimator):
    """A funnel flow of the features given the known factors: likelihoods, p-values and new rows.

    Parameters
    ----------
    known : the factors to condition on. They are columns of the table, or of the one that is passed as `join`.
    features : the columns to model. By default every usable one.
    id, keep : the column that names each row, and others to copy to result tables.
    weight : the column that says how much each row counts.
    truth : a column that marks real finds, to judge the score by. No model sees it.
    categorical, continuous, periodic, sentinels : how columns are read; see docs/columns.md.
    flow : your own layers, such as `[{"couplings": {"count": 4}}, "lu"]`; see docs/flows.md.
    leave_out : a window such as `{"mjj": (3300, 3700)}`, whose rows the fit does not see.
    autoencoder : a fitted one, whose latents are the features.
    steps, max_rows : the most training steps, and the most rows to sample. By default they suit the table.
    random_state, n_jobs : the seed, and the threads. By default all cores are used.
    device : where its networks run; see docs/gpu.md.

    Attributes
    ----------
    summary_ : the held-out likelihood, and any comparison with the baselines.
    """

    _kind = "density"

    def __init__(
        self,
        known: Columns = None,
        *,
        features: Columns = None,
        id: Column | None = None,
        keep: Columns = None,
        weight: Column | None = None,
        truth: Column | None = None,
        categorical: Columns = None,
        continuous: Columns = None,
        periodic: Mapping[Column, float] | None = None,
        sentinels: Sequence[float] | None = None,
        flow: Flow = None,
        leave_out: Mapping[Column, tuple[float, float]] | None = None,
        autoencoder: Autoencoder | None = None,
        steps: int | None = None,
        max_rows: int | None = None,
        random_state: Seed = 0,
        n_jobs: int | None = None,
        device: str = "cpu",
    ) -> None:
        self.known, self.features, self.id, self.keep, self.weight = known, features, id, keep, weight
        self.categorical, self.continuous, self.periodic, self.sentinels = categorical, continuous, periodic, sentinels
        self.truth, self.flow, self.leave_out, self.autoencoder = truth, flow, leave_out, autoencoder
        self.steps, self.max_rows, self.random_state, self.n_jobs = steps, max_rows, random_state, n_jobs
        self.device = device

    def fit(self, X: TableLike, y: object = None, *, join: TableLike | None = None) -> Self:
        """Fits and calibrates it. `join` is a second table, matched by id or else by position. `y` is ignored."""
        return self._fit(X, join)

    def _task(self) -> dict[str, Any]:
        return {"score": {}}

    def scores(self, X: TableLike, *, join: TableLike | None = None) -> TableLike:
        """The table of `unsee score`. Rank its rows by `p_value`, and then by `score`, in which higher is stranger."""
        return like(self._run(self._task(), self._table(X), join), X)

    def score_samples(self, X: TableLike, *, join: TableLike | None = None) -> Any:
        """The log-density of each row in nats, in which lower is stranger. It is a Series for a pandas table."""
        table = self._run(self._task(), self._table(X), join)
        if has_index(X):
            import pandas as pd

            return pd.Series(numbers(table["log_density"]), X.index, name="log_density", copy=True)
        return numbers(table["log_density"]).copy()

    def score(self, X: TableLike, y: object = None, *, join: TableLike | None = None) -> float:
        """The mean log-density of the rows that have one."""
        return float(np.nanmean(self.score_samples(X, join=join)))

    def sample(self, n_samples: int | None = None, *, given: TableLike | None = None, random_state: Seed = None) -> Any:
        """New rows, for the known factors in `given`, or else for those of training rows.

        By default there is one for each row of `given`, and the seed is the estimator's. After a fit to an array, the
        result is an array of the features and known factors. Else it is a table, of the kind of `given` or Arrow's.
        """
        model = self._fitted()
        if n_samples is not None and n_samples < 0:
            raise ValueError("n_samples must not be negative")
        with call(self.random_state if random_state is None else random_state, self.n_jobs, self.device) as run:
            table = model.sample(n_samples, optional_parts(given), run)
        if hasattr(self, "n_features_in_") and not hasattr(self, "feature_names_in_"):
            in_place = [f"x{index}" for index in range(self.n_features_in_) if f"x{index}" in table.column_names]
            return matrix(table, in_place or self._features())
        return like(table, given, keeps_index=given is not None and has_index(given) and len(given) == len(table))
