"""The autoencoder."""

import os
from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils import Tags

from ._call import Seed
from ._estimator import Estimator
from ._options import Column, Columns
from ._results import features_like, like, matrix
from ._tables import TableLike, as_arrow, is_path, named, positions


class Autoencoder(TransformerMixin, Estimator):
    """A β-VAE of images, or of long vectors such as spectra.

    Parameters
    ----------
    features : the column of images, or the numbers. By default the table's images, or every usable column.
    id, keep : the column that names each row, and others to copy to result tables.
    architecture, latent, beta : see docs/images.md. By default a small network that suits the data.
    augment : whether images are mirrored and turned at random, which suits those that have no up.
    from_diffusers : a folder with diffusers' AutoencoderKL, to start from. `steps=0` takes it as it is.
    sentinels : the numbers that mean "no measurement". By default they are found.
    steps : the most training steps. By default it grows with the rows.
    random_state, n_jobs : the seed, and the threads. By default all cores are used.
    device : where its networks run; see docs/gpu.md.
    """

    _kind = "autoencoder"

    def __init__(
        self,
        *,
        features: Columns = None,
        id: Column | None = None,
        keep: Columns = None,
        architecture: Literal["small", "kl", "vgg", "mlp"] | None = None,
        latent: int | None = None,
        beta: float | None = None,
        augment: bool = False,
        from_diffusers: str | os.PathLike[str] | None = None,
        sentinels: Sequence[float] | None = None,
        steps: int | None = None,
        random_state: Seed = 0,
        n_jobs: int | None = None,
        device: str = "cpu",
    ) -> None:
        self.features, self.id, self.keep, self.sentinels = features, id, keep, sentinels
        self.architecture, self.latent, self.beta, self.augment = architecture, latent, beta, augment
        self.from_diffusers, self.steps, self.random_state, self.n_jobs = from_diffusers, steps, random_state, n_jobs
        self.device = device

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def fit(self, X: TableLike, y: object = None) -> Self:
        """Fits it to every row. An array of images is `rows × height × width`, with any channels first or last."""
        return self._fit(X, None)

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray[Any, Any]:
        """The names of the columns of `transform`."""
        size = int(np.prod(self._fitted().latent() or 0))
        return np.array([f"latent_{index}" for index in range(size)], dtype=object)

    def _task(self) -> dict[str, Any]:
        return {"encode": {}}

    def encode(self, X: TableLike) -> TableLike:
        """The table of `unsee encode`, with `latent` and `latent_log_variance`. An `Eraser` takes it as it is."""
        return like(self._run(self._task(), self._table(X)), X)

    def decode(self, X: TableLike) -> TableLike:
        """A table with the features that each `latent` stands for in its place."""
        return like(self._run({"decode": {}}, X), X)

    def transform(self, X: TableLike) -> TableLike:
        """The mean of each row's posterior, flattened: a data frame for a data frame, and else an array."""
        names = list(self.get_feature_names_out())
        means = matrix(self._run(self._task(), self._table(X)), ["latent"]).reshape(-1, len(names))
        return features_like(named(means, names), names, X)

    def inverse_transform(self, X: TableLike) -> TableLike:
        """What each row of `transform` stands for."""
        table = X if is_path(X) else as_arrow(X)
        if isinstance(table, np.ndarray):
            table = named(table, positions(table, "latent_"))
        return features_like(self._run({"decode": {}}, table), self._features(), X)
