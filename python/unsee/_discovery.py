"""The results of the main job."""

import os
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ._call import call
from ._density import Density
from ._eraser import Eraser
from ._results import has_index, like
from ._summary import Summary
from ._tables import TableLike, joined, parts


@dataclass(repr=False, eq=False)
class Discovery:
    """What `discover` found. It shows its report in Jupyter."""

    scores: TableLike
    """The score and the p-value of each row, from a density that did not train on it."""
    residuals: TableLike
    """What is left of each row once the known factors are removed."""
    summary: Summary
    """The audit, the calibration and the `candidates`."""
    eraser: Eraser
    density: Density
    """One of the densities. It shares its model file with the eraser."""
    _tables: tuple[TableLike, TableLike | None, TableLike, TableLike]
    """The data, the joined table, the scores and the residuals, as Rust had them."""

    def rerank(
        self, labels: TableLike | Mapping[int | str, bool | str], *, report: str | os.PathLike[str] | None = None
    ) -> TableLike:
        """Each row's new `rank` and `interest`, given some labels. `report` is a page to write of the next rows.

        `labels` is the file that a report saved, or such a table, or a dict that says which rows are interesting. Its
        keys are ids. Without an id column they are those of a pandas index, or else positions from 0.
        """
        if isinstance(labels, Mapping) and "label" not in labels:
            rows = self.scores.index.get_indexer_for(list(labels)) if has_index(self.scores) else labels
            columns = {
                "id": labels,
                "row": rows if len(rows) == len(labels) else [""] * len(labels),
                "label": labels.values(),
            }
            labels = {name: np.array([str(cell) for cell in cells], str) for name, cells in columns.items()}
        data, join, *results = self._tables
        with call(0, self.eraser.n_jobs, self.eraser.device) as run:
            both = joined(data, join)
            table = self.eraser._fitted().rerank(both, [parts(own) for own in results], parts(labels), report, run)
        return like(table, self.scores)

    def __repr__(self) -> str:
        return repr(self.summary)

    def _repr_html_(self) -> str:
        return self.summary._repr_html_()
