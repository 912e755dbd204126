"""Results in the kind of table that went in."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from ._tables import TableLike, is_a


def has_index(source: TableLike) -> bool:
    return is_a(source, "pandas", "DataFrame") or is_a(source, "pandas", "Series")


def numbers(column: pa.ChunkedArray) -> np.ndarray[Any, Any]:
    """A column of numbers, of lists or of images, with NaN for what is missing."""
    array, shape = column.combine_chunks(), ()
    if isinstance(array.type, pa.FixedShapeTensorType):
        array, shape = array.storage, array.type.shape
    if pa.types.is_fixed_size_list(array.type):
        size, rows = array.type.list_size, len(array)
        cells = array.values.slice(array.offset * size, rows * size).to_numpy(zero_copy_only=False)
        cells = cells.reshape(rows, *(shape or (size,)))
        if array.null_count and cells.dtype.kind != "O":
            cells = cells.astype(np.promote_types(cells.dtype, np.float32))
            cells[array.is_null().to_numpy(zero_copy_only=False)] = np.nan
        return np.asarray(cells)
    return np.asarray(array.to_numpy(zero_copy_only=False))


def matrix(table: pa.Table, names: Sequence[str]) -> np.ndarray[Any, Any]:
    """These columns side by side. A single column of lists or images keeps its shape."""
    columns = [numbers(table[name]) for name in names]
    if len(columns) == 1 and columns[0].ndim > 1:
        return np.require(columns[0], requirements="W")
    return np.stack(columns).T if all(own.ndim == 1 for own in columns) else np.column_stack(columns)


def to_pandas(table: pa.Table, index: Any = None) -> Any:
    """Whole numbers with gaps stay whole, or an id would lose its last digits."""
    import pandas as pd

    def column(own: pa.ChunkedArray) -> Any:
        if pa.types.is_integer(own.type) and own.null_count:
            return pd.arrays.IntegerArray(own.fill_null(0).to_numpy().copy(), own.is_null().to_numpy().copy())
        if pa.types.is_floating(own.type) or pa.types.is_integer(own.type):
            return np.require(own.to_numpy(), requirements="W")
        if pa.types.is_string(own.type):
            return pd.arrays.ArrowStringArray(own)
        return own.to_pandas().array

    columns = {name: column(own) for name, own in zip(table.column_names, table.columns, strict=True)}
    return pd.DataFrame(columns, index=index, copy=False)


def _to_astropy(table: pa.Table) -> Any:
    def column(own: pa.ChunkedArray) -> Any:
        is_text = pa.types.is_string(own.type) or pa.types.is_large_string(own.type)
        if not is_text and not (pa.types.is_integer(own.type) and own.null_count):
            return numbers(own)
        values = numbers(own.fill_null("" if is_text else 0))
        return np.ma.array(values.astype(str) if is_text else values, mask=numbers(own.is_null()))

    result = sys.modules["astropy.table"].Table([column(own) for own in table.columns], names=table.column_names)
    for field in table.schema:
        if unit := (field.metadata or {}).get(b"unit"):
            result[field.name].unit = unit.decode()
    return result


def like(table: pa.Table, source: TableLike, keeps_index: bool = True) -> TableLike:
    """For pandas, Polars and astropy their own kind of table, and for anything else Arrow's."""
    if has_index(source):
        return to_pandas(table, source.index if keeps_index else None)
    if is_a(source, "polars", "DataFrame"):
        return sys.modules["polars"].from_arrow(table)
    return _to_astropy(table) if is_a(source, "astropy.table", "Table") else table


def features_like(table: pa.Table, names: Sequence[str], source: TableLike) -> TableLike:
    """Only these columns: a data frame for a data frame, and for anything else an array."""
    if has_index(source) or is_a(source, "polars", "DataFrame"):
        return like(table.select(names), source)
    return matrix(table, names)
