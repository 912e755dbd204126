"""The eraser."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils import Tags

from ._autoencoder import Autoencoder
from ._call import Seed
from ._estimator import Estimator
from ._options import Column, Columns, name_of
from ._results import features_like, like
from ._tables import TableLike, as_arrow, is_path, named, positions


class Eraser(TransformerMixin, Estimator):
    """Takes known factors out of a table, an embedding or images, by conditional flow matching.

    Parameters
    ----------
    known : the factors to remove. They are columns of the table, or of the one that is passed as `join`.
    features : the columns to model. By default every usable one.
    id, keep : the column that names each row, and others to copy to result tables.
    weight : the column that says how much each row counts.
    categorical, continuous, periodic, sentinels : how columns are read; see docs/columns.md.
    leave_out : a window such as `{"mjj": (3300, 3700)}`, whose rows the fit does not see. See `template`.
    autoencoder : a fitted one, whose latents are the features. By default images get a new one.
    guidance, time : 1 removes the known factors and 0 keeps them; and where to stop, from 1 down to 0.
    steps, max_rows : the most training steps, and the most rows to sample. By default they suit the table.
    random_state, n_jobs : the seed, and the threads. By default all cores are used.
    device : where its networks run; see docs/gpu.md.

    Attributes
    ----------
    summary_ : the audit of what was removed and what was kept.
    """

    _kind = "eraser"

    def __init__(
        self,
        known: Columns = None,
        *,
        features: Columns = None,
        id: Column | None = None,
        keep: Columns = None,
        weight: Column | None = None,
        categorical: Columns = None,
        continuous: Columns = None,
        periodic: Mapping[Column, float] | None = None,
        sentinels: Sequence[float] | None = None,
        leave_out: Mapping[Column, tuple[float, float]] | None = None,
        autoencoder: Autoencoder | None = None,
        guidance: float = 1.0,
        time: float = 0.0,
        steps: int | None = None,
        max_rows: int | None = None,
        random_state: Seed = 0,
        n_jobs: int | None = None,
        device: str = "cpu",
    ) -> None:
        self.known, self.features, self.id, self.keep, self.weight = known, features, id, keep, weight
        self.categorical, self.continuous, self.periodic, self.sentinels = categorical, continuous, periodic, sentinels
        self.leave_out, self.autoencoder, self.guidance, self.time = leave_out, autoencoder, guidance, time
        self.steps, self.max_rows, self.random_state, self.n_jobs = steps, max_rows, random_state, n_jobs
        self.device = device

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def fit(self, X: TableLike, y: object = None, *, join: TableLike | None = None) -> Self:
        """Fits and audits it. `join` is a second table, matched by id or else by position. `y` is ignored."""
        return self._fit(X, join, guidance=None, time=None)

    def fit_transform(self, X: TableLike, y: object = None, *, join: TableLike | None = None) -> TableLike:
        """`fit`, and then `transform`."""
        return self.fit(X, join=join).transform(X, join=join)

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray[Any, Any]:
        """The names of the residual's columns."""
        return np.array([f"residual_{axis}" for axis in range(self._fitted().directions())], dtype=object)

    def _task(self) -> dict[str, Any]:
        return {"residual": {"guidance": self.guidance, "time": self.time}}

    def transform(self, X: TableLike, *, join: TableLike | None = None) -> TableLike:
        """The residual of each row, as a data frame for a data frame and else an array. A row without one has NaN."""
        return features_like(self._run(self._task(), self._table(X), join), list(self.get_feature_names_out()), X)

    def residuals(self, X: TableLike, *, join: TableLike | None = None) -> TableLike:
        """The table of `unsee residual`: as `transform`, with the id, the kept columns and each `reason`."""
        return like(self._run(self._task(), self._table(X), join), X)

    def inverse_transform(self, X: TableLike, *, join: TableLike | None = None) -> TableLike:
        """The features of each residual, given the known factors in `X` or `join`, such as `{"x0": X[:, 0]}`.

        The nearly null directions are not in a residual, so they come back as their mean. `edit` keeps them.
        """
        if (self.guidance, self.time) != (1, 0):
            raise ValueError("only a whole residual can be inverted; set guidance=1 and time=0")
        table = X if is_path(X) else as_arrow(X)
        if isinstance(table, np.ndarray):
            table = named(table, positions(table, "residual_"))
        return features_like(self._run({"restore": {}}, table, join), self._features(), X)

    def edit(self, X: TableLike, changes: Mapping[Column, object], *, join: TableLike | None = None) -> TableLike:
        """Each row as it would be with other known factors, such as `{"class": "round"}`."""
        table = self._table(X)
        names = getattr(table, "column_names", [])
        texts = {
            key: str(own).lower() if isinstance(own, bool | np.bool_) else str(own) for key, own in changes.items()
        }
        pairs = [(name_of(key, names), text) for key, text in texts.items()]
        return like(self._run({"edit": {"changes": pairs}}, table, join), X)

    def template(self, X: TableLike, factor: Column, *, join: TableLike | None = None) -> TableLike:
        """Each row of the sidebands, moved to a random place in the window that `leave_out` hid from the fit."""
        return self.edit(X, {factor: "window"}, join=join)
