"""Remove what you already know from your data, and find what is left.

`discover` does the main job. `Eraser`, `Density`, `Autoencoder` and `Unfolder` are scikit-learn estimators, and
`unsee.dask` runs them on a cluster.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from ._native import VERSION as __version__  # noqa: F401

__all__ = ["Autoencoder", "Density", "Discovery", "Eraser", "Summary", "Unfolder", "calibrate", "discover"]

if TYPE_CHECKING:
    from ._autoencoder import Autoencoder
    from ._calibrate import calibrate
    from ._density import Density
    from ._discover import discover
    from ._discovery import Discovery
    from ._eraser import Eraser
    from ._summary import Summary
    from ._unfolder import Unfolder
else:
    # The command imports this package too, and should not wait for scikit-learn.
    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module 'unsee' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"._{name.lower()}", __name__), name)
        return globals()[name]

    def __dir__():
        return [*__all__, "__version__"]
