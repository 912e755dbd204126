"""What the four estimators share."""

import os
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from . import _native
from ._call import Seed, call
from ._options import has_positions, options, position, to_json
from ._results import matrix
from ._summary import Summary
from ._tables import TableLike, as_arrow, is_path, joined, named, optional_parts, positions


def for_fit(data: TableLike, by_columns: bool) -> tuple[TableLike, list[str]]:
    """A path or an Arrow table, and its columns. An array is one column, as a .npy file is, unless `by_columns`."""
    if is_path(data):
        return data, []
    table = as_arrow(data)
    if isinstance(table, np.ndarray):
        whole = "embedding" if table.ndim == 2 else "image"
        table = named(table, positions(table) if by_columns and table.ndim == 2 else whole)
    return table, table.column_names


def model_of(autoencoder: "Estimator | None") -> _native.Model | None:
    return None if autoencoder is None else autoencoder._fitted()


class Estimator(BaseEstimator):
    """A model with scikit-learn's interface, whose file is the command line's."""

    _kind: ClassVar[str]
    random_state: Seed
    n_jobs: int | None
    device: str

    summary_: Summary
    """How the fit went. A model that was loaded has none."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_clone__(self) -> Self:
        # An autoencoder among the parameters is a fitted part, and stays fitted.
        clone = super().__sklearn_clone__()
        vars(clone).update({key: own for key, own in vars(self).items() if isinstance(own, Estimator)})
        return clone  # type: ignore[no-any-return]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the model file, which the command line reads too."""
        self._fitted().save(path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Reads this kind of model from a file that `save` or the command line wrote.

        Of its parameters, only the features, the known factors and the targets are restored.
        """
        try:
            return cls._of(_native.Model(Path(path).read_bytes()))
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None

    @classmethod
    def _of(cls, model: _native.Model) -> Self:
        estimator = cls()
        estimator._model = model
        # A clone should at least be fitted to the same columns.
        roles = estimator._roles() | {"features": estimator._features()}
        return estimator.set_params(**{key: own for key, own in roles.items() if own})  # type: ignore[no-any-return]

    def _roles(self) -> dict[str, list[str]]:
        return {"known": self._fitted().columns(self._kind)[1]}

    def _fitted(self) -> _native.Model:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet; call fit, or load")
        return self._model

    def _features(self) -> list[str]:
        """The columns that it reads and writes, which are an autoencoder's if it has one."""
        model = self._fitted()
        return model.columns("autoencoder" if model.latent() else self._kind)[0]

    def _fit(self, X: TableLike, join: TableLike | None, other: TableLike | None = None, **changed: Any) -> Self:
        parameters = self.get_params(deep=False) | changed
        work = call(parameters.pop("random_state"), parameters.pop("n_jobs"), parameters.pop("device"))
        autoencoder = model_of(parameters.pop("autoencoder", None))
        table = X if is_path(X) else as_arrow(X)
        data, names = for_fit(table, has_positions(parameters) or self._kind == "unfolder")
        with work as run:
            both, settings = joined(data, join), options(parameters, names)
            self._model, account = _native.fit(self._kind, both, optional_parts(other), settings, autoencoder, run)
        self.summary_ = Summary._of(*account)
        self._note_columns(table)
        return self

    def _note_columns(self, table: TableLike) -> None:
        for name in ("n_features_in_", "feature_names_in_"):
            if hasattr(self, name):
                delattr(self, name)
        if not is_path(table):
            self.n_features_in_: int = table.shape[1]
        if isinstance(table, pa.Table):
            self.feature_names_in_ = np.array(table.column_names, dtype=object)

    def _table(self, X: TableLike) -> TableLike:
        """A path or an Arrow table. The columns of an array are taken to be those of the fit."""
        table = X if is_path(X) else as_arrow(X)
        is_of_array = hasattr(self, "n_features_in_") and not hasattr(self, "feature_names_in_")
        if is_of_array and isinstance(table, pa.Table) and not set(self._features()) & set(table.column_names):
            table = matrix(table, table.column_names)
        if not isinstance(table, np.ndarray):
            return table
        features, places = self._features(), [position(name) for name in self._features()]
        by_place = [place for place in places if place is not None]
        read = by_place + [position(name) or 0 for name in self._roles()["known"]]
        width = getattr(self, "n_features_in_", max(read) + 1 if by_place else table.shape[1])
        if table.shape[1] != width and table.ndim == 2:
            name = type(self).__name__
            raise ValueError(f"X has {table.shape[1]} features, but {name} is expecting {width} features as input")
        if hasattr(self, "feature_names_in_") and table.ndim == 2:
            return named(table, list(self.feature_names_in_))
        if sorted(by_place) == places:
            return named(table, positions(table))
        if len(features) > 1:
            raise ValueError(f"the model reads {', '.join(features)} by name; pass a table with those columns")
        return named(table, features[0])

    def _run(
        self,
        task: dict[str, Any],
        table: TableLike,
        join: TableLike | None = None,
        rows: tuple[int, int] | None = None,
    ) -> pa.Table:
        model = self._fitted()
        with call(self.random_state, self.n_jobs, self.device) as run:
            return model.apply(to_json(task), joined(table, join), rows, run)
