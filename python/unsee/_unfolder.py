"""The unfolder."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

import numpy as np
import pyarrow as pa
from sklearn.base import TransformerMixin

from ._call import Seed, call
from ._estimator import Estimator, for_fit
from ._options import Column, Columns, Flow, name_of, to_json
from ._results import features_like, like
from ._tables import TableLike, as_arrow, is_path, joined, named, positions


def _truth(y: TableLike, names: Sequence[str] | None = None) -> pa.Table:
    """The columns of an array are y0, y1, ..., unless they have `names`."""
    is_vector = isinstance(y, list | np.ndarray) and np.ndim(y) == 1 and np.asarray(y).dtype.names is None
    table = as_arrow(np.reshape(y, (-1, 1)) if is_vector else y)
    return named(table, names or positions(table, "y")) if isinstance(table, np.ndarray) else table


class Unfolder(TransformerMixin, Estimator):
    """A stochastic map from what is observed to the truth behind it, and back. See docs/unfolding.md.

    Parameters
    ----------
    target : the columns of the truth, unless `fit` gets them as `y`.
    features : what is observed. By default every other usable column.
    known : factors that both ways are given, such as the pile-up.
    id, keep : the column that names each row, and others to copy to result tables.
    weight : the column that says how much each simulated row counts.
    categorical, periodic, sentinels : how columns are read; see docs/columns.md.
    method : two conditional flows, which is the default, or one funnel.
    anchors : such as `{"parton_pt": "j1_pt"}`. With them, the rows of `X` and `y` do not belong together.
    flow : your own layers for the conditional flows; see docs/flows.md.
    held_out : the share of the rows that is left to the closure tests. By default a fifth.
    steps, max_rows : the most training steps, and the most rows to sample. By default they suit the table.
    random_state, n_jobs : the seed of the fit and of the draws, and the threads. By default all cores are used.
    device : where its networks run; see docs/gpu.md.

    Attributes
    ----------
    summary_ : the closure tests.
    """

    _kind = "unfolder"

    def __init__(
        self,
        target: Columns = None,
        *,
        features: Columns = None,
        known: Columns = None,
        id: Column | None = None,
        keep: Columns = None,
        weight: Column | None = None,
        categorical: Columns = None,
        periodic: Mapping[Column, float] | None = None,
        sentinels: Sequence[float] | None = None,
        method: Literal["conditional", "funnel"] | None = None,
        anchors: Mapping[str, str] | None = None,
        flow: Flow = None,
        held_out: float | None = None,
        steps: int | None = None,
        max_rows: int | None = None,
        random_state: Seed = 0,
        n_jobs: int | None = None,
        device: str = "cpu",
    ) -> None:
        self.target, self.features, self.known, self.id, self.keep = target, features, known, id, keep
        self.weight, self.categorical, self.periodic, self.sentinels = weight, categorical, periodic, sentinels
        self.method, self.anchors, self.flow, self.held_out = method, anchors, flow, held_out
        self.steps, self.max_rows, self.random_state, self.n_jobs = steps, max_rows, random_state, n_jobs
        self.device = device

    def fit(self, X: TableLike, y: TableLike | None = None, *, join: TableLike | None = None) -> Self:
        """Fits both ways to a simulation, and tests their closure. The truth is `y`, or the `target` columns of `X`."""
        if y is None:
            return self._fit(X, join)
        truth = y if is_path(y) else _truth(y)
        target = getattr(truth, "column_names", None) if self.target is None else self.target
        if self.anchors:
            return self._fit(X, join, truth, target=target)
        if is_path(X) or is_path(y):
            raise ValueError("a file is paired with its truth by `join`; pass that instead of y, and name the target")
        observed = as_arrow(X)
        table, names = for_fit(observed, by_columns=True)
        table = table.drop_columns([name for name in names if name in truth.column_names])
        self._fit(
            pa.table([*table.columns, *truth.columns], [*table.column_names, *truth.column_names]), join, target=target
        )
        self._note_columns(observed)
        return self

    def _features(self) -> list[str]:
        return self._fitted().columns("folder")[0]

    def _roles(self) -> dict[str, list[str]]:
        target, given = self._fitted().columns("unfolder")
        return {"target": target, "known": [name for name in given if name not in self._features()]}

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray[Any, Any]:
        """The names of the targets."""
        return np.array(self._fitted().columns("unfolder")[0], dtype=object)

    def transform(self, X: TableLike) -> TableLike:
        """One draw of each row's truth, as a data frame for a data frame and else an array."""
        return features_like(self._run({"unfold": {"draws": 1}}, self._table(X)), list(self.get_feature_names_out()), X)

    def inverse_transform(self, X: TableLike) -> TableLike:
        """One draw of what would be observed of each true row."""
        return features_like(self._fold(X, 1, None), self._features(), X)

    def sample(self, X: TableLike, draws: int = 100) -> np.ndarray[Any, Any]:
        """Draws of each row's truth under the simulation's prior, as `rows × draws × targets`."""
        table = self._run({"unfold": {"draws": draws}}, self._table(X))
        columns = [features_like(table, [name], None) for name in self.get_feature_names_out()]
        return np.stack(columns, axis=-1)

    def unfold(
        self,
        X: TableLike,
        draws: int = 100,
        *,
        iterations: int = 1,
        weight: Column | None = None,
        join: TableLike | None = None,
    ) -> TableLike:
        """The table of `unsee unfold`, with a list of draws for each row and target.

        With more `iterations` than one, the simulation's prior gives way to that of all rows, counted by `weight`.
        """
        table = self._table(X)
        spectra = None if iterations == 1 else _spectra(table, weight, iterations=iterations, replicas=0)
        return like(self._run({"unfold": {"draws": draws, "spectra": spectra}}, table, join), X)

    def fold(self, X: TableLike, draws: int = 1, *, join: TableLike | None = None) -> TableLike:
        """The table of `unsee fold`."""
        return like(self._fold(X, draws, join), X)

    def _fold(self, X: TableLike, draws: int, join: TableLike | None) -> pa.Table:
        truth = X if is_path(X) else _truth(X, list(self.get_feature_names_out()))
        return self._run({"fold": {"draws": draws}}, truth, join)

    def histograms(
        self,
        X: TableLike,
        *,
        bins: int | Mapping[str, Sequence[float]] | None = None,
        iterations: int | None = None,
        replicas: int | None = None,
        weight: Column | None = None,
        join: TableLike | None = None,
    ) -> TableLike:
        """The unfolded histogram of each target with its bootstrap covariance, beside iterative Bayes': a row a bin.

        `bins` is their number, or the edges of some targets. By default there are 20, 4 iterations and 200 replicas.
        """
        model, table = self._fitted(), self._table(X)
        binning = {"edges": list(bins.items())} if isinstance(bins, Mapping) else {"bins": bins}
        settings = to_json(_spectra(table, weight, iterations=iterations, replicas=replicas, **binning))
        with call(self.random_state, self.n_jobs, self.device) as run:
            return like(model.spectra(joined(table, join), settings, run), X, keeps_index=False)


def _spectra(table: TableLike, weight: Column | None, **settings: Any) -> dict[str, Any]:
    settings["weight"] = None if weight is None else name_of(weight, getattr(table, "column_names", []))
    return {key: value for key, value in settings.items() if value is not None}
